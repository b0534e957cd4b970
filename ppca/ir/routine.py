"""The one form in which every pass sees code.

A block is a list of packets, each a parallel assignment that sees all earlier ones. Control leaves only at
a block's end. A jump reads its operands where it stands, which is earlier if the source gave it delay
slots; of several jumps the first taken wins. A call's effects, and an exit, follow the last packet. A
hardware loop ends in its controller's closer, an operation like any other jump.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import count
from typing import NamedTuple

from isa.assembly.program import Hint, Item, Label, Statement
from isa.diagnostics import Diagnostic, Span
from isa.forms import Form, Op
from isa.records import record
from isa.values import Register, Unit
from ppca.ir.graphs import transposed

Bundle = tuple[Op, ...]


@dataclass(frozen=True)
class Port:
    """An entry or an exit, and what is live there."""

    items: tuple[Item, ...] = ()  # as listed; a variable among them gets a register of ppca's choosing
    implied: frozenset[Unit] = frozenset()  # by the calling convention
    hint: Hint | None = None
    restricted: tuple[Item, ...] = ()  # the values at an entry that a `.restrict` speaks of
    aligned: tuple[Item, ...] = ()  # and those that an `.aligned` does, before any branch
    alignments: tuple[int, ...] = ()  # of each
    tail: bool = False  # the exit jumps to another routine, which returns in this one's place
    callees: tuple[str, ...] = ()  # of a tail call: blocks of this file that have their actual effects
    homes: tuple[str, ...] = ()  # of a tail call: blocks of this file that the convention binds

    @cached_property
    def units(self) -> frozenset[Unit]:
        return self.implied.union(*(item.register.units for item in self.items))


@dataclass(frozen=True)
class Call:
    reads: frozenset[Unit]
    clobbers: frozenset[Unit]
    certain: bool = True  # False if it may not happen, and so leaves what it clobbers alive
    callee: str | None = None  # a block of this file, where the call has that routine's actual effects
    home: str | None = None  # a block of this file that the convention binds, or that the linker may replace
    interposed: bool = False  # only the linker's stub or a weak symbol keeps it from having its actual effects

    def reading(self, units: frozenset[Unit]) -> "Call":
        return self if units <= self.reads else replace(self, reads=self.reads | units)


class Bound(NamedTuple):
    """No schedule of some operations takes fewer packets."""

    packets: int
    reason: str


class Promised(NamedTuple):
    """A directive that the source lacks, and the cycles per iteration that a build reaches with it."""

    directive: str
    pointers: tuple[str, ...]
    cycles: Fraction


@dataclass(frozen=True)
class LoopFacts:
    """The bounds on a loop's cycles per iteration of the source, and what became of it."""

    label: str
    resource: Fraction = Fraction(0)
    busiest: str = ""
    recurrence: Fraction = Fraction(0)
    variables: tuple[str, ...] = ()  # on the slowest recurrence
    lines: tuple[int, ...] = ()
    advice: str = ""  # on the slowest recurrence
    promise: Promised | None = None
    tested: bool = False  # accesses overtake others on the strength of its guards
    failures: tuple[tuple[Fraction, str], ...] = ()  # the intervals that were tried in vain, and why
    stages: int = 1
    filling: int = 0  # iterations that the prologue starts
    iterations: int = 1  # in one pass of the kernel
    proved: Fraction = Fraction(0)  # a search found that nothing quicker exists
    shortest_pass: int = 0  # of a loop that ends in a branch and can be unrolled no further, the fewest cycles


class Packing(NamedTuple):
    """What the vectorizer has made of a loop."""

    lanes: int = 1  # trips of the source that the block does at once
    instructions: tuple[str, ...] = ()
    obstacle: str = ""  # why it was left
    jammed: bool = False  # they are trips of the loop round it, each of which runs this one
    tested: bool = False  # its loads pass stores on the strength of its guards
    wide: bool = False  # its lanes are those of vectors
    not_wide: str = ""  # why they are not, on a machine that offers them
    possible: bool = False  # it was not tried, and nothing is seen to stand in the way


UNPACKED = Packing()


class Trip(NamedTuple):
    least: int = 1
    most: int | None = None
    multiple: int = 1


class Analysed:
    @cached_property
    def analyses(self) -> dict[Hashable, object]:
        """Filled by `ppca.analysis.cache`. It is no field, so a changed copy starts with none.

        That is why the `with_` methods make no copy where nothing changes.
        """
        return {}


@record(eq=False, slots=False)
class Block(Analysed):
    label: str  # its first label, or a made-up one that is printed only if an operation names it
    packets: tuple[Bundle, ...]
    header: tuple[Statement, ...] = ()  # labels, directives and data, printed before it
    footer: tuple[Statement, ...] = ()  # flow directives, printed after it
    targets: tuple[str, ...] = ()  # the blocks that its jumps may reach
    falls: bool = True  # into the next block
    call: Call | None = None
    entry: Port | None = None
    exit: Port | None = None
    end_labels: tuple[str, ...] = ()  # stay on its last packet, as a hardware loop's end register needs
    trip: Trip | None = None
    locked: frozenset[Unit] = frozenset()
    frozen: bool = False  # under `.nopack`
    marked: bool = False  # a table names its label, so it stays there, once, and its code stays in it
    watched: frozenset[Unit] = frozenset()  # of a marked block: what a handler may read as it finds it here
    adjoins: bool = True  # no data or change of section parts it from the block before, so that one could fall into it
    cold: bool = False  # a fallback for rare inputs, which no pass need make fast
    version: bool = False  # one of several loops that stand for one of the source, so it must stay a loop
    usual_trips: tuple[int, ...] = ()  # a guess, where a pass has a better one than the pipeliner's
    packing: Packing = UNPACKED
    facts: LoopFacts | None = None  # of the loop that it is, if the pipeliner has looked at it
    obstacle: str = ""  # why the pipeliner could not
    measured: tuple[tuple[Form, ...], Bound] | None = None  # a bound, with the code that it was found for

    @property
    def ops(self) -> Iterator[Op]:
        return (op for packet in self.packets for op in packet)

    @property
    def labels(self) -> list[str]:
        printed = (each.name for each in self.header if isinstance(each, Label))
        return [self.label, *printed, *self.end_labels]

    @property
    def pinned(self) -> bool:
        """Must its packets stay as they are?"""
        return self.frozen or self.marked

    @cached_property
    def written_units(self) -> frozenset[Unit]:
        """By its operations, and not by its call."""
        return frozenset().union(*(op.written_units for op in self.ops))

    @property
    def terminators(self) -> list[Op]:
        return [op for op in self.ops if op.ends_block]

    @property
    def ending(self) -> int:
        """The first packet with a terminator, or else the number of packets."""
        return next((n for n, ops in enumerate(self.packets) if any(op.ends_block for op in ops)), len(self.packets))

    @property
    def callees(self) -> list[str]:
        """The blocks of this file that it calls, or goes on to in a tail call."""
        called = (self.call.callee, self.call.home) if self.call else ()
        return [*filter(None, called), *(self.exit.callees + self.exit.homes if self.exit else ())]

    @property
    def at(self) -> Span | None:
        return next((op.at for op in self.ops if op.at), None)

    @property
    def bound(self) -> Bound | None:
        """Where it is known. Other registers do not change it."""
        return self.measured[1] if self.measured and self.measured[0] == self._forms else None

    def with_bound(self, bound: Bound) -> "Block":
        return self if bound == self.bound else replace(self, measured=(self._forms, bound))

    def with_call(self, call: Call | None) -> "Block":
        return self if call == self.call else replace(self, call=call)

    @cached_property
    def _forms(self) -> tuple[Form, ...]:
        return tuple(op.form for op in self.ops)

    def leaving(self, units: frozenset[Unit]) -> "Block":
        """With `units` live at its exit too, if it has one."""
        if not self.exit or units <= self.exit.implied:
            return self
        return replace(self, exit=replace(self.exit, implied=self.exit.implied | units))

    def map_ops(self, change: Callable[[Op], Op]) -> "Block":
        return self.with_packets(tuple(map(change, packet)) for packet in self.packets)

    def with_packets(self, packets: Iterable[Bundle]) -> "Block":
        kept = tuple(filter(None, packets))
        return self if kept == self.packets else replace(self, packets=kept)


@dataclass(frozen=True, eq=False)
class Routine(Analysed):
    name: str
    blocks: tuple[Block, ...]  # in the order of the file
    allocation: tuple[tuple[str, Register], ...] = ()  # the registers that variables have been given so far
    notes: tuple[Diagnostic, ...] = ()
    inexact: bool = False  # a rewrite that --tolerance allowed may change its results
    unwound: bool = False  # `.cfi_*` directives or a table of landing pads describe its frame and its calls
    volatile: frozenset[Unit] = frozenset()  # the pointers that `.volatile` names in the source
    unrolled: tuple[str, ...] = ()  # the labels of the source's loops that are now straight-line code
    declared: bool = False  # it has `.parameters`, so it reaches those on the stack only at fixed offsets
    inlines_helpers: bool = False  # it has the code of library helpers that the source calls

    @cached_property
    def position(self) -> Mapping[str, int]:
        return {block.label: index for index, block in enumerate(self.blocks)}

    @cached_property
    def successors(self) -> tuple[tuple[int, ...], ...]:
        return tuple(
            tuple(dict.fromkeys([self.position[t] for t in block.targets] + [index + 1] * block.falls))
            for index, block in enumerate(self.blocks)
        )

    @cached_property
    def predecessors(self) -> tuple[tuple[int, ...], ...]:
        return tuple(map(tuple, transposed(self.successors)))

    @property
    def ops(self) -> Iterator[Op]:
        return (op for block in self.blocks for op in block.ops)

    @cached_property
    def registers(self) -> tuple[Register, ...]:
        """Every register and variable that an operand or a directive names."""
        ports = (port for block in self.blocks for port in (block.entry, block.exit) if port)
        named = [item.register for port in ports for item in port.items]
        named += (arg for op in self.ops for arg in op.args if isinstance(arg, Register))
        return tuple(dict.fromkeys(named))

    @cached_property
    def symbolic(self) -> bool:
        return any(register.virtual for register in self.registers)

    def with_blocks(self, blocks: Iterable[Block]) -> "Routine":
        changed = tuple(blocks)
        return self if changed == self.blocks else replace(self, blocks=changed)

    def with_block(self, index: int, block: Block) -> "Routine":
        return self.with_blocks((*self.blocks[:index], block, *self.blocks[index + 1 :]))

    def map_ops(self, change: Callable[[Op], Op]) -> "Routine":
        return self.with_blocks(block.map_ops(change) for block in self.blocks)

    def noting(self, *notes: Diagnostic) -> "Routine":
        return replace(self, notes=self.notes + notes)

    def fresh_label(self, stem: str) -> str:
        """A label for a block that a pass adds beside the block `stem`. It is also free as the stem of others."""
        kin = [f"{name}_" for block in self.blocks for name in block.labels if name.startswith(stem)]
        numbered = (f"{stem}_ppca{number}" for number in count(1))
        return next(label for label in numbered if not any(name.startswith(f"{label}_") for name in kin))
