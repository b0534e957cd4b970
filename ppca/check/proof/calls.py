"""Which transfers are events, with the registers that each reads and changes, and which are followed."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from isa.machine import units_of
from ppca.check.contract import Contract
from ppca.check.listing import Listing


class Calls:
    def __init__(self, source: Listing, contracts: Mapping[str, Contract]) -> None:
        machine = source.machine
        self.callees = source.only_called  # a jump to one is a tail call of the output's making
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
        enters = calls or label in listing.functions or label in self.callees
        if contract := self.contracts.get(label):
            if not enters:
                return None
            results = contract.results | self.control
            return Contract(label, contract.reads | self.control, results, contract.writes - self.stack)
        if label in listing.labels:
            return self.usual if enters and label in listing.exported else None
        for helper in self.convention.helpers:
            if fnmatchcase(label, helper.pattern):
                writes = units_of(helper.writes)
                return Contract(label, units_of(helper.reads), writes, writes)
        return self.usual
