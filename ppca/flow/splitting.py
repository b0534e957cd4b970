"""Cut a program's statements into basic blocks, which know nothing of each other yet."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from isa.assembly.program import (
    Align,
    Comment,
    Data,
    Declare,
    Define,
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
from isa.forms import Op
from isa.machine import units_of
from isa.values import Immediate, Unit
from ppca.flow.controllers import LoopMarks
from ppca.flow.routine import Bundle

FLOW_HINTS = ("ujump", "cjump", "uexit", "cexit")


@dataclass(eq=False)
class Draft:
    """A block in the making."""

    first: int  # its statements in the program, from its header on
    section: str
    header: list[Statement] = field(default_factory=list)
    packets: list[Bundle] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)  # of its packets in the program
    promises: list[tuple[int, Hint]] = field(default_factory=list)  # `.restrict` and `.live`, before a packet
    flow: list[Hint] = field(default_factory=list)
    end_labels: list[str] = field(default_factory=list)
    locked: frozenset[Unit] = frozenset()
    frozen: bool = False
    faults: list[Diagnostic] = field(default_factory=list)  # what ppca cannot model here

    @property
    def labels(self) -> list[str]:
        """Those on its first packet, and not on data before it."""
        names: list[str] = []
        for statement in self.header:
            if isinstance(statement, Label):
                names.append(statement.name)
            elif isinstance(statement, Data | Section):
                names = []
        return names

    def hint(self, kind: str) -> Hint | None:
        return next((s for s in reversed(self.header) if isinstance(s, Hint) and s.kind == kind), None)


class Symbols:
    """How a program uses its labels."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def _declared(self, what: str) -> set[str]:
        declarations = (s for s in self.program.statements if isinstance(s, Declare) and s.what == what)
        return {name for declaration in declarations for name in declaration.names}

    @cached_property
    def exported(self) -> set[str]:
        return self._declared("global")

    @cached_property
    def functions(self) -> set[str]:
        return self.exported | self._declared("function")

    @cached_property
    def defined(self) -> set[str]:
        return {s.name for s in self.program.statements if isinstance(s, Label | Define)}

    @cached_property
    def tables(self) -> dict[str, list[str]]:
        """The symbols in the data that follows each label."""
        found: dict[str, list[str]] = {}
        current: list[str] = []
        for statement in self._loaded():
            if isinstance(statement, Label):
                current = found[statement.name] = []
            elif isinstance(statement, Data):
                current += (name for value in statement.values for name, _ in value.symbols)
            elif isinstance(statement, Packet):
                current = []
        return found

    @cached_property
    def taken(self) -> Counter[str]:
        """How often each symbol's address becomes a value."""
        found: Counter[str] = Counter()
        for statement in self._loaded():
            if isinstance(statement, Packet):
                found.update(n for op in statement.ops if not op.form.transfers_control for n in symbols_of(op))
            elif isinstance(statement, Data | Define):
                values = statement.values if isinstance(statement, Data) else (statement.value,)
                found.update(name for value in values for name, _ in value.symbols)
        return found

    @cached_property
    def targeted(self) -> set[str]:
        found = set(self.functions)
        for statement in self.program.statements:
            if isinstance(statement, Packet):
                found.update(name for op in statement.ops if op.form.transfers_control for name in symbols_of(op))
            elif isinstance(statement, Hint) and statement.kind in FLOW_HINTS:
                found.update(statement.words)
        return found

    def _loaded(self) -> Iterator[Statement]:
        """Debugging data names every line, and no jump reads it."""
        debugging = False
        for statement in self.program.statements:
            if isinstance(statement, Section):
                debugging = statement.name.startswith(".debug")
            if not debugging:
                yield statement


def symbols_of(op: Op) -> Iterator[str]:
    return (name for arg in op.args if isinstance(arg, Immediate) for name, _ in arg.symbols)


def split_blocks(program: Program, symbols: Symbols, loops: LoopMarks) -> list[Draft]:
    """The last draft has no packets: its header is whatever follows the code."""
    splitter = _Splitter(symbols, loops)
    for position, statement in enumerate(program.statements):
        if isinstance(statement, Packet | Unmodelled):
            splitter.add_packet(position, statement)
        else:
            splitter.add_other(position, statement)
    return splitter.finish(len(program.statements))


class _Splitter:
    def __init__(self, symbols: Symbols, loops: LoopMarks) -> None:
        self.symbols, self.loops = symbols, loops
        self.drafts: list[Draft] = []
        self.waiting: list[Statement] = []  # since the last packet
        self.first = 0  # the position of the first of those
        self.section = ""
        self.locked: frozenset[Unit] = frozenset()
        self.frozen = False
        self.closed = True  # the next packet starts a block
        self.slots = 0  # packets that the block must still take

    def add_other(self, position: int, statement: Statement) -> None:
        if isinstance(statement, Section):
            self.section = statement.name
        elif isinstance(statement, Hint):
            named = units_of([item.register for item in statement.items])
            match statement.kind:
                case "lock":
                    self.locked |= named
                case "free":
                    self.locked -= named
                case "pack" | "nopack":
                    self.frozen = statement.kind == "nopack"
                case kind if kind in FLOW_HINTS and self.drafts:
                    self._add_flow(statement)
                    self.first = position + 1 if not self.waiting else self.first
                    return
        self.waiting.append(statement)

    def _add_flow(self, hint: Hint) -> None:
        if self.slots:
            message = f"`.{hint.kind}` stands among delay slots"
            self.drafts[-1].faults.append(Diagnostic(message, hint.at, help="put it after the last of them"))
        self.drafts[-1].flow.append(hint)
        self.closed = True

    def add_packet(self, position: int, packet: Packet | Unmodelled) -> None:
        if not self.slots:
            self._split_off_promises(position)
        ends = [s.name for s in self.waiting if isinstance(s, Label) and s.name in self.loops.end_labels]
        before = [s for s in self.waiting if not (isinstance(s, Label) and s.name in ends)]
        leads = position in self.loops.starts or any(map(self._is_entered, before))
        if self.slots and leads:
            self._refuse(packet, "control can enter this packet, which is a delay slot or part of a loop's set-up")
        if leads or (not self.slots and (self.closed or any(map(_separates, before)))):
            self._open()
        draft = self.drafts[-1]
        _take(draft, before)
        draft.end_labels += ends
        self.waiting, self.first = [], position + 1
        if isinstance(packet, Unmodelled):
            draft.faults.append(packet.why)
            self.closed = True
        else:
            self._add_ops(position, packet)

    def _open(self) -> None:
        self.drafts.append(Draft(self.first, self.section, locked=self.locked, frozen=self.frozen))
        self.slots = 0

    def _split_off_promises(self, position: int) -> None:
        """An `.entry` or a `.restrict` above a label that is jumped to belongs to the way in, not to the jump."""
        waiting = self.waiting
        promised = next(
            (n for n, s in enumerate(waiting) if isinstance(s, Hint) and s.kind in ("entry", "restrict")), None
        )
        labels = (n for n, s in enumerate(waiting) if isinstance(s, Label) and self._is_entered(s))
        inner = (n for n in labels if promised is not None and n > promised and _is_local(waiting[n], self.symbols))
        split = next(inner, None)
        if split is None or any(isinstance(s, Hint) and s.kind == "entry" for s in waiting[split:]):
            return
        measured = self.drafts and any(op.form["delay"] and not op.jump for p in self.drafts[-1].packets for op in p)
        if not measured:  # a set-up that counts the packets to its loop must stay the block before it
            self._open()
        _take(self.drafts[-1], waiting[:split])
        self.waiting, self.first = waiting[split:], position - len(waiting[split:])

    def _add_ops(self, position: int, packet: Packet) -> None:
        ops = self.loops.complete(position, packet)
        self.drafts[-1].packets.append(ops)
        self.drafts[-1].positions.append(position)
        ending = [op for op in ops if op.ends_block]
        closers = [op for op in ending if op.form["closer"]]
        if ending and self.slots:
            self._refuse(packet, "a branch or a loop's end cannot stand in a delay slot or in a loop's set-up")
        elif closers and len(closers) < len(ending):
            self._refuse(packet, "the last packet of a hardware loop cannot branch")
        self.closed = bool(ending) or self.slots == 1
        measured = [op.form["delay"] for op in ending if not op.form.transfers_control]
        self.slots = max([packet.slots, *measured]) if ending else max(0, self.slots - 1)

    def finish(self, end: int) -> list[Draft]:
        if self.slots:
            branch = next(op for packet in self.drafts[-1].packets for op in packet if op.ends_block)
            advice = "write them out, or put `.nodelay` before the branch or `.linear` at the top"
            self.drafts[-1].faults.append(Diagnostic("the file ends inside delay slots", branch.at, help=advice))
        return [*self.drafts, Draft(min(self.first, end), self.section, self.waiting)]

    def _refuse(self, packet: Packet | Unmodelled, message: str) -> None:
        advice = "delay slots are spelled out, unless `.nodelay` or `.linear` comes first"
        self.drafts[-1].faults.append(Diagnostic(message, packet.at, help=advice))

    def _is_entered(self, statement: Statement) -> bool:
        if isinstance(statement, Label):
            return statement.name in self.symbols.targeted or statement.name in self.symbols.taken
        return isinstance(statement, Hint) and statement.kind == "entry"


def _take(draft: Draft, statements: list[Statement]) -> None:
    for statement in statements:
        if isinstance(statement, Hint) and statement.kind in ("restrict", "live"):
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
        return not statement.text.lstrip().startswith(".loc")
    return isinstance(statement, Section | Data | Align)
