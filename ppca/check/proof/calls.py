"""Which transfers are events, with the registers that each reads and changes, and which are followed."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from isa.machine import Machine, units_of
from ppca.check.contract import Contract
from ppca.check.listing import Listing


class Calls:
    def __init__(self, machine: Machine, contracts: Mapping[str, Contract]) -> None:
        self.convention = convention = machine.convention
        self.contracts = contracts  # by every label of their routines
        self.control, self.stack = units_of(convention.control), units_of([convention.stack])
        self.link = units_of([convention.link])
        results = units_of(convention.results) | self.control
        reads = units_of(convention.arguments) | self.control
        self.usual = Contract("", reads, results, machine.caller_saved | results)
        number = units_of([convention.system.number if convention.system else None])
        self.trap = Contract("the system", reads | number, units_of(convention.results), results - self.control)

    def event(self, listing: Listing, label: str | None, calls: bool) -> Contract | None:
        """The effects of calling, or jumping to, `label` or an unknown address. None if it is followed."""
        if label is None:
            return self.usual
        if contract := self.contracts.get(label):
            if not (calls or label in listing.functions):
                return None
            results = contract.results | self.control
            return Contract(label, contract.reads | self.control, results, contract.writes - self.stack)
        if label in listing.labels:
            public = label in listing.exported and (calls or label in listing.functions)
            return self.usual if public else None
        for helper in self.convention.helpers:
            if fnmatchcase(label, helper.pattern):
                writes = units_of(helper.writes)
                return Contract(label, units_of(helper.reads), writes, writes)
        return self.usual
