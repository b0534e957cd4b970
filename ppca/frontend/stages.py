"""A build that stops between passes prints a stage: a program whose `ppca:` comments hold all that the passes knew.

Lifting the bare code would lose much of that, such as a loop's bounds and which accesses cannot overlap. So each
routine, block and operation has a record, from which the module is rebuilt exactly. The last record has a digest of the
code and of the others. If either has been edited the records may be false, and the code is lifted like any other.
"""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

from isa.assembly.hints import FLOW_KINDS
from isa.assembly.printer import BLOCK_MARK, HINT_MARK, print_program
from isa.assembly.program import Comment, Hint, Label, Packet, Program, Statement
from isa.diagnostics import Error, Span
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.select.matching import select
from isa.values import Immediate, Register, Scope, Unit, Value
from ppca.analysis.calls import summarise_callees
from ppca.ir.emission import variables_of
from ppca.ir.lifting.linkage import printable
from ppca.ir.module import Module
from ppca.ir.records import Record, print_record, read_record, record_of
from ppca.ir.routine import Block, Bundle, Routine
from ppca.ir.sections import is_directive
from ppca.version import VERSION

OURS = f"{HINT_MARK} "  # starts every comment that a stage adds, so that the next build can drop them
STAGE, ROUTINE, BLOCK, OPERATION = f"{OURS}stage ", f"{OURS}routine ", f"{BLOCK_MARK} ", f"{OURS}op"


def with_records(routine: Routine, machine: Machine, built: Container[Op]) -> tuple[Routine, list[Comment]]:
    """The routine with a record on each operation, and one for each block. A nop that is not in `built` is padding."""
    variables = variables_of(routine, machine)
    names = {variable.units: variable.name for variable in variables}
    closers = [controller.closer.form if controller.end else None for controller in machine.controllers]

    def is_padding(op: Op) -> bool:
        return op.form is machine.packing.nop.form and op not in built

    def is_respelled(arg: Value) -> bool:
        """Might the text give it another name? Coalesced variables share one, and a sum loses its parentheses."""
        if isinstance(arg, Register):
            return arg.virtual and names.get(arg.units) != arg.name
        return arg.text.startswith("(")

    def recorded(op: Op) -> Op:
        record = record_of(op, ("form", "args", "at", "comments"))
        if others := tuple((index, str(arg)) for index, arg in enumerate(op.args) if is_respelled(arg)):
            record["names"] = others
        record |= {"form": op.form.rank} if op.is_chosen_transient or len(_written_alike(op, machine)) != 1 else {}
        record |= {"at": (op.at.line, op.at.text.strip())} if op.at else {}
        text = print_record({"padding": True} if is_padding(op) else record)
        return replace(op, comments=(*op.comments, f"{OPERATION} {text}".rstrip()))

    def mark(block: Block) -> Comment:
        record = record_of(block, ("packets", "header", "footer", "measured"))
        extra = {
            "footer": tuple(each for each in block.footer if isinstance(each, Hint)),
            "unnamed": not any(isinstance(each, Label) and each.name == block.label for each in block.header),
            "closers": tuple(closers.index(op.form) for op in block.ops if op.form in closers),
            "bound": block.with_packets(tuple(op for op in p if not is_padding(op)) for p in block.packets).bound,
        }
        return Comment(BLOCK + print_record(record | {name: value for name, value in extra.items() if value}))

    own = Comment(ROUTINE + print_record(record_of(routine, ("blocks", "notes")) | {"variables": variables}))
    return routine.map_ops(recorded), [own, *map(mark, routine.blocks)]


def stage_line(program: Program, module: Module, passes: tuple[str, ...]) -> str:
    """What ends the stage `program`, as it was read back."""
    places = (op.at.file for routine in module.routines for op in routine.ops if op.at)
    source = module.source
    record = {"after": passes, "file": next(places, source.file), "serial": source.serial, "ordinary": source.ordinary}
    text = print_record(record | {"digest": _digest(program, record)})
    return print_program(Program(program.machine, (Comment(STAGE + text),), serial=False))


def _digest(program: Program, record: Record) -> str:
    def counts(statement: Statement) -> bool:
        if isinstance(statement, Comment):
            return _starts(statement, ROUTINE) or _starts(statement, BLOCK)
        return not (isinstance(statement, Hint) and statement.kind == "target") and not is_directive(statement, ".end")

    text = print_program(Program(program.machine, tuple(filter(counts, program.statements)), serial=False))
    return sha256(repr((VERSION, program.machine.name, record, text)).encode()).hexdigest()[:16]


def _starts(statement: Statement, mark: str) -> bool:
    return isinstance(statement, Comment) and (statement.text or "").startswith(mark)


def stage_of(program: Program) -> Record | None:
    """Its last record; an empty one if it is a stage no longer; None if it never was."""
    texts = [str(each.text) for each in program.statements if isinstance(each, Comment) and _starts(each, STAGE)]
    if not texts:
        return None
    with suppress(ValueError):
        record = read_record(texts[-1].removeprefix(STAGE))
        if record.pop("digest", None) == _digest(program, record):
            return record
    return {}


def without_records(program: Program) -> Program:
    def bare(statement: Statement) -> Statement:
        if not isinstance(statement, Packet):
            return statement
        return replace(statement, ops=tuple(replace(op, comments=_remarks(op)) for op in statement.ops))

    return replace(program, statements=tuple(bare(each) for each in program.statements if not _starts(each, OURS)))


def _remarks(op: Op) -> tuple[str, ...]:
    return tuple(text for text in op.comments if not text.startswith(OURS))


def restore(program: Program, stage: Record) -> Module:
    reader = _StageReader(program.machine, stage["file"])
    for statement in program.statements:
        reader.take(statement)
    routines, summaries = summarise_callees(reader.routines(), program.machine)
    source = replace(program, serial=stage["serial"], ordinary=stage["ordinary"], plain=frozenset(reader.plain))
    return Module(source, tuple(routines), {}, reader.header(), summaries, (), stage["after"])


class _StageReader:
    def __init__(self, machine: Machine, file: str) -> None:
        self.machine, self.file = machine, file
        self.plain: list[Op] = []  # of the text: the accesses that the first build found no device to observe
        self._routines: list[tuple[Record, list[tuple[Record, list[Bundle]]]]] = []
        self._blocks: list[tuple[Record, list[Bundle]]] = []  # of the last routine
        self._packets: list[Bundle] = []  # of the last block
        self._waiting: list[Statement] = []
        self._units: dict[Unit, Unit] = {}  # as they were before they were printed
        self._names: dict[tuple[Unit, ...], str] = {}

    def take(self, statement: Statement) -> None:
        if isinstance(statement, Packet):
            self._packets.append(tuple(self._ops(statement)))
            self._waiting = []  # no more than its line, and a loop's end labels
        elif isinstance(statement, Comment) and _starts(statement, ROUTINE):
            record = read_record(str(statement.text).removeprefix(ROUTINE))
            declared = (
                each.items[0].register for each in self._waiting if isinstance(each, Hint) and each.kind == "reg"
            )
            for printed, variable in zip(declared, record.pop("variables"), strict=True):
                self._units |= zip(printed.units, variable.units, strict=True)
                self._names[variable.units] = variable.name
            self._blocks = []
            self._routines.append((record, self._blocks))
        elif isinstance(statement, Comment) and _starts(statement, BLOCK):
            record = read_record(str(statement.text).removeprefix(BLOCK))
            made = record["label"] if record.pop("unnamed", False) else None
            header = tuple(each for each in self.header() if not (isinstance(each, Label) and each.name == made))
            self._packets = []
            self._blocks.append((record | {"header": header}, self._packets))
            self._waiting = []
        else:
            self._waiting.append(statement)

    def header(self) -> tuple[Statement, ...]:
        """What waits, less all that printing writes anew."""
        kept = (each for each in printable(self._waiting) if not (isinstance(each, Hint) and each.kind in FLOW_KINDS))
        return tuple(each for each in kept if not _starts(each, OURS) and not is_directive(each, ".loc"))

    def routines(self) -> list[Routine]:
        return [Routine(blocks=tuple(self._block(*each) for each in blocks), **own) for own, blocks in self._routines]

    def _block(self, record: Record, packets: Sequence[Bundle]) -> Block:
        closers = tuple(Op(self.machine.controllers[each].closer.form) for each in record.pop("closers", ()))
        bound, (*earlier, last) = record.pop("bound", None), packets or [()]
        block = Block(packets=(), **record).with_packets((*earlier, (*last, *closers)))
        return block.with_bound(bound) if bound else block

    def _ops(self, packet: Packet) -> Iterator[Op]:
        """A suffix has no line of its own, so the records are counted off through the whole packet."""
        texts = [text for op in packet.ops for text in op.comments if text.startswith(OPERATION)]
        for op, text in zip(packet.ops, texts, strict=False):
            record = read_record(text.removeprefix(OPERATION))
            if record.pop("padding", False):
                continue
            self.plain += [op] * (not record.get("observed"))
            place, names = record.pop("at", None), dict(record.pop("names", ()))
            rank = record.pop("form", None)
            alike = _written_alike(op, self.machine) if rank and rank != op.form.rank else []
            if op.form.settings.transient:  # ppca's own form has no text of its own, and writes only its operands
                implied = units_of([each.register for each in op.writes if each.operand is None])
                alike += select(self.machine, op.effects, implied)
            formed = next((each for each in alike if each.form.rank == rank), op)
            args = tuple(self._operand(arg, names.get(index)) for index, arg in enumerate(formed.args))
            yield Op(formed.form, args, place and Span(self.file, place[0], text=place[1]), _remarks(op), **record)

    def _operand(self, printed: Value, name: str | None) -> Value:
        if isinstance(printed, Immediate):
            return replace(printed, text=name or printed.text)
        if not printed.virtual:
            return printed
        units = tuple(self._units[unit] for unit in printed.units)
        return printed._replace(name=name or self._names[units], units=units)


def _written_alike(op: Op, machine: Machine) -> list[Op]:
    """Its text may stand for several forms, as for different units."""
    registers = {**machine.visible, **{arg.name: arg for arg in op.args if isinstance(arg, Register)}}
    values = {str(arg): arg for arg in op.args if isinstance(arg, Immediate)}
    try:
        return machine.instructions.read(str(op), Span("", 1), Scope(registers.get, values.get))
    except Error:
        return []
