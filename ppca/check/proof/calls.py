"""Which transfers are events, with the registers that each reads and changes, and which are followed."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from isa.machine import units_of
from isa.semantics import Expr, Symbolic
from isa.values import Unit
from ppca.check.certificates import Contract
from ppca.check.listing import Listing
from ppca.check.saves import helper_named
from ppca.check.symbols import public_names

Units = frozenset[Unit]
STUB = "@PLT"  # a call through the linker's stub goes to a symbol of its own, outside the file


class Effects(NamedTuple):
    """What a call that is not followed does to the registers."""

    kind: Literal["external", "global", "contract", "helper", "trap"]
    reads: Units
    results: Units
    writes: Units
    start: int | None = None  # of a callee in the file, in the source
    unusual_reads: Units = frozenset()  # of a global one, beside the arguments
    unsaved: Units = frozenset()  # callee-saved, and yet it seems to change them
    unwritten: Units = frozenset()  # results that it never writes


def label_of(listing: Listing, target: Expr) -> str | None:
    if not (isinstance(target, Symbolic) and target.value.symbol):
        return None
    return target.value.symbol + STUB if target.value.through_stub else listing.resolve(target.value.symbol)


class Calls:
    def __init__(self, source: Listing, contracts: Mapping[int, Contract]) -> None:
        """`contracts` are by the position of their routines."""
        self.source, self.contracts, machine = source, contracts, source.machine
        self.convention = convention = machine.convention
        self.control, self.stack = units_of(convention.control), units_of([convention.stack])
        self.link, self.arguments = units_of([convention.link]), units_of(convention.arguments)
        results, reads = units_of(convention.results) | self.control, self.arguments | self.control
        self.usual = Effects("external", reads, results, machine.caller_saved | results)
        number = units_of([convention.system.number if convention.system else None])
        self.trap = Effects("trap", reads | number, units_of(convention.results), results - self.control)
        self.public = public_names(source.program)
        self.globals: dict[int, Effects] = {}  # of the global routines that the file calls; see `callees`
        self.declared: frozenset[int] = frozenset()  # those with an `.entry`, which the convention does not bind
        self.followed: frozenset[int] = frozenset()  # callees whose effects are too blunt for one proof

    def outside(self, label: str | None) -> Effects:
        """Of a routine that keeps the convention, and reads no more than its `.parameters`."""
        return self.usual._replace(reads=units_of(self.source.program.arguments_of(label)) | self.control)

    def event(self, listing: Listing, label: str | None, calls: bool) -> Effects | None:
        """The effects of calling, or jumping to, `label` or an unknown address. None if it is followed."""
        if label is None or label in listing.weak:
            return self.outside(label)
        if label not in listing.labels:
            helper = helper_named(listing.machine, label.removesuffix(STUB))
            writes = units_of(helper.writes) if helper else frozenset()
            return Effects("helper", units_of(helper.reads), writes, writes) if helper else self.outside(label)
        start = self.source.labels.get(label, -1)
        # A jump to a label that the source only calls is a tail call of the output's making.
        if start in self.followed or not (calls or label in listing.functions or label in self.source.only_called):
            return None
        if claim := self.contracts.get(start):
            reads, results = claim.reads | self.control, claim.results | self.control
            return Effects("contract", reads, results, claim.writes - self.stack, start)
        is_public = label in listing.exported or label in self.public
        return self.globals.get(start, self.usual) if is_public and start not in self.declared else None
