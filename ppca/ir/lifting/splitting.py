"""Cut a program's statements into basic blocks, which know nothing of each other yet."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from isa.assembly.hints import FLOW_KINDS
from isa.assembly.placement import FIRST_SECTION
from isa.assembly.program import (
    Align,
    Comment,
    Data,
    Hint,
    Label,
    Packet,
    Program,
    Section,
    Statement,
    Unmodelled,
    Verbatim,
)
from isa.diagnostics import Diagnostic
from isa.machine import units_of
from isa.values import Unit
from ppca.ir.lifting.controllers import LoopMarks
from ppca.ir.routine import Bundle
from ppca.ir.sections import flow_order, is_directive, with_sections
from ppca.ir.symbols import Symbols


@dataclass(eq=False)
class Draft:
    """A block in the making."""

    section: str
    opening: str  # the section in which its header starts
    source: list[Statement] = field(default_factory=list)  # all its statements, from its header on
    header: list[Statement] = field(default_factory=list)
    packets: list[Bundle] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)  # of its packets in the program
    promises: list[tuple[int, Hint]] = field(default_factory=list)  # each with the packet that it precedes
    flow: list[Hint] = field(default_factory=list)
    end_labels: list[str] = field(default_factory=list)
    locked: frozenset[Unit] = frozenset()
    frozen: bool = False
    faults: list[Diagnostic] = field(default_factory=list)  # flow that ppca cannot express
    obstacles: list[Diagnostic] = field(default_factory=list)  # code that is right as it stands, and must stay so

    @property
    def own_header(self) -> list[Statement]:
        """Without what goes to other sections."""
        return [s for s, section in with_sections(self.header, self.opening) if section == self.section]

    @cached_property
    def labels(self) -> list[str]:
        """Those on its first packet, and not on data before it."""
        names: list[str] = []
        for statement in self.own_header:
            if isinstance(statement, Label):
                names.append(statement.name)
            elif isinstance(statement, Data):
                names = []
        return names

    @property
    def is_understood(self) -> bool:
        return not (self.faults or self.obstacles)

    def hint(self, kind: str) -> Hint | None:
        return next((s for s in reversed(self.header) if isinstance(s, Hint) and s.kind == kind), None)


def split_blocks(program: Program, symbols: Symbols, loops: LoopMarks, alone: Container[int] = ()) -> list[Draft]:
    """The last draft has no packets: its header is whatever follows the code.

    The packets at the positions in `alone` become frozen blocks, with their delay slots.
    """
    splitter, regimes = _Splitter(symbols, loops), list(_regimes(program.statements))
    for position in flow_order(program.statements, symbols.functions | symbols.called):
        statement = program.statements[position]
        if isinstance(statement, Packet | Unmodelled):
            splitter.add_packet(position, statement, regimes[position], position in alone)
        else:
            splitter.add_other(statement)
    return splitter.finish()


class _Regime(NamedTuple):
    locked: frozenset[Unit] = frozenset()
    frozen: bool = False


def _regimes(statements: Iterable[Statement]) -> Iterator[_Regime]:
    """What `.lock` and `.nopack` say of each statement."""
    regime = _Regime()
    for statement in statements:
        if isinstance(statement, Hint):
            named = units_of([item.register for item in statement.items])
            match statement.kind:
                case "lock":
                    regime = regime._replace(locked=regime.locked | named)
                case "free":
                    regime = regime._replace(locked=regime.locked - named)
                case "pack" | "nopack":
                    regime = regime._replace(frozen=statement.kind == "nopack")
        yield regime


class _Splitter:
    def __init__(self, symbols: Symbols, loops: LoopMarks) -> None:
        self.symbols, self.loops = symbols, loops
        self.drafts: list[Draft] = []
        self.waiting: list[Statement] = []  # since the last packet
        self.section = self.opening = FIRST_SECTION.name  # now, and before those
        self.regime = _Regime()
        self.closed = True  # the next packet starts a block
        self.slots = 0  # packets that the block must still take

    def add_other(self, statement: Statement) -> None:
        if isinstance(statement, Hint) and statement.kind in FLOW_KINDS and self.drafts:
            self._add_flow(statement)
            return
        if isinstance(statement, Section):
            self.section = statement.name
        self.waiting.append(statement)

    def _add_flow(self, hint: Hint) -> None:
        if self.slots:
            message = f"`.{hint.kind}` stands among delay slots"
            self.drafts[-1].faults.append(Diagnostic(message, hint.at, help="put it after the last of them"))
        self.drafts[-1].flow.append(hint)
        self.drafts[-1].source.append(hint)
        self.closed = True

    def add_packet(self, position: int, packet: Packet | Unmodelled, regime: _Regime, alone: bool) -> None:
        moved_on = regime != self.regime or self.section != self.opening
        self.regime = regime
        if not self.slots:
            self._split_off_promises()
        ends = [s.name for s in self.waiting if isinstance(s, Label) and s.name in self.loops.end_labels]
        before = [s for s in self.waiting if not (isinstance(s, Label) and s.name in ends)]
        own = [s for s, section in with_sections(before, self.opening) if section == self.section]
        leads = position in self.loops.starts or any(map(self._is_entered, own))
        if self.slots and leads:
            self._refuse(packet, "control can enter this packet, which is a delay slot or part of a loop's set-up")
        elif self.slots and any(isinstance(statement, Data) for statement in own):
            self._refuse(packet, "data cannot stand in a delay slot or in a loop's set-up")
        if leads or (not self.slots and (self.closed or alone or moved_on or any(map(_separates, own)))):
            self._open()
        draft = self.drafts[-1]
        _take(draft, before)
        draft.source += (*self.waiting, packet)
        draft.end_labels += ends
        draft.frozen |= alone
        self.waiting, self.opening = [], self.section
        if isinstance(packet, Unmodelled):
            draft.faults.append(packet.why)
            self.closed = True
        else:
            self._add_ops(position, packet)
            self.closed |= alone

    def _open(self) -> None:
        self.drafts.append(Draft(self.section, self.opening, locked=self.regime.locked, frozen=self.regime.frozen))
        self.slots = 0

    def _split_off_promises(self) -> None:
        """An `.entry` or a `.restrict` above a label that is jumped to belongs to the way in, not to the jump."""
        waiting = self.waiting
        sections = [section for _, section in with_sections(waiting, self.opening)]
        promised = next(
            (n for n, s in enumerate(waiting) if isinstance(s, Hint) and s.kind in ("entry", "restrict")), None
        )
        labels = (n for n, s in enumerate(waiting) if sections[n] == self.section and self._is_entered(s))
        inner = (n for n in labels if promised is not None and n > promised and _is_local(waiting[n], self.symbols))
        split = next(inner, None)
        if split is None or any(isinstance(s, Hint) and s.kind == "entry" for s in waiting[split:]):
            return
        measured = self.drafts and any(
            op.form.settings.delay and not op.jump for p in self.drafts[-1].packets for op in p
        )
        if not measured:  # a set-up that counts the packets to its loop must stay the block before it
            self._open()
        _take(self.drafts[-1], waiting[:split])
        self.drafts[-1].source += waiting[:split]
        self.waiting, self.opening = waiting[split:], self.section

    def _add_ops(self, position: int, packet: Packet) -> None:
        ops = self.loops.complete(position, packet)
        self.drafts[-1].packets.append(ops)
        self.drafts[-1].positions.append(position)
        ending = [op for op in ops if op.ends_block]
        closers = [op for op in ending if op.form.settings.closer]
        if ending and self.slots:
            self._refuse(packet, "a branch or a loop's end cannot stand in a delay slot or in a loop's set-up")
        elif closers and len(closers) < len(ending):
            self._refuse(packet, "the last packet of a hardware loop cannot branch")
        self.closed = bool(ending) or self.slots == 1
        measured = [op.form.settings.delay for op in ending if not op.form.transfers_control]
        self.slots = max([packet.slots, *measured]) if ending else max(0, self.slots - 1)

    def finish(self) -> list[Draft]:
        if self.slots:
            branch = next(op for packet in self.drafts[-1].packets for op in packet if op.ends_block)
            advice = "write them out, or put `.nodelay` before the branch or `.linear` at the top"
            self.drafts[-1].faults.append(Diagnostic("the file ends inside delay slots", branch.at, help=advice))
        return [*self.drafts, Draft(self.section, self.opening, self.waiting, self.waiting)]

    def _refuse(self, packet: Packet | Unmodelled, message: str) -> None:
        advice = "delay slots are spelled out, unless `.nodelay` or `.linear` comes first"
        self.drafts[-1].faults.append(Diagnostic(message, packet.at, help=advice))

    def _is_entered(self, statement: Statement) -> bool:
        if isinstance(statement, Label):
            return statement.name in self.symbols.targeted or statement.name in self.symbols.taken
        return isinstance(statement, Hint) and statement.kind == "entry"


def _take(draft: Draft, statements: list[Statement]) -> None:
    for statement in statements:
        if isinstance(statement, Hint) and statement.kind in ("restrict", "independent", "aligned", "live"):
            draft.promises.append((len(draft.packets), statement))
        elif not (draft.packets and statement == Comment(None)):
            draft.header.append(statement)


def _is_local(label: Statement, symbols: Symbols) -> bool:
    return isinstance(label, Label) and label.name not in symbols.functions


def _separates(statement: Statement) -> bool:
    """Whether code must not move across it."""
    if isinstance(statement, Hint):
        return statement.kind in ("lock", "free", "pack", "nopack")
    if isinstance(statement, Verbatim):
        return not is_directive(statement, ".loc", ".file")
    return isinstance(statement, Data | Align)
