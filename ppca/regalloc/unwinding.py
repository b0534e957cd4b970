"""Keep `.cfi_*` directives true of a routine that gains a frame of ppca's.

The directives are read as rules for each block: how to compute the frame's address (the stack pointer at the
entry), and where each register is saved. Prologues and epilogues are cut into blocks wherever those change,
and all directives are then written anew, as the differences from one block to the next.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import groupby, pairwise
from re import match

from isa.assembly.program import Statement, Verbatim
from isa.forms import Op
from isa.machine import Machine
from isa.values import Immediate, Register
from ppca.analysis.affine import Affine
from ppca.analysis.stack import NoFrame, Place, StackMap
from ppca.ir.routine import Block, Routine

BRACKETS = ("startproc", "endproc")
NEUTRAL = ("sections", "personality", "lsda", "signal_frame", "return_column", "label")  # they state no rule


@dataclass(frozen=True)
class Rules:
    base: str | None = None  # None while it is the assembler's default
    offset: Affine = field(default_factory=Affine)
    registers: Mapping[str, tuple[str, Affine | str | None]] = field(default_factory=dict)  # directive and operand


class Stage(Enum):
    """What has become of ppca's frame when a packet starts."""

    ABSENT = auto()
    EMPTY = auto()
    FILLED = auto()  # and the source's own frame is gone
    LEFT = auto()


def directive(statement: Statement) -> str | None:
    """The word after `.cfi_`."""
    found = match(r"\s*\.cfi_(\w+)", statement.text.lower()) if isinstance(statement, Verbatim) else None
    return found[1] if found else None


def frame_rules(routine: Routine, machine: Machine) -> list[Rules | None]:
    """For each block; None outside `.cfi_startproc`. Raises `NoFrame` at a directive that is not understood."""
    reader, found = _Reader(machine, Rules() if routine.unwound else None), []
    for statements in _directives(routine).values():
        for statement in statements:
            reader.read(statement)
        found.append(reader.rules)
    return found


def _directives(routine: Routine) -> dict[str, list[Verbatim]]:
    """Those before each block. What stands above `.cfi_startproc` or `.cfi_endproc` is of the routine before."""
    found = {}
    between: Sequence[Statement] = ()
    for block in routine.blocks:
        own = [s for s in (*between, *block.header) if isinstance(s, Verbatim) and directive(s) not in (None, *NEUTRAL)]
        found[block.label] = own[max((n for n, s in enumerate(own) if directive(s) in BRACKETS), default=0) :]
        between = block.footer
    return found


class _Reader:
    def __init__(self, machine: Machine, rules: Rules | None) -> None:
        self.machine, self.rules = machine, rules
        self.remembered: list[Rules] = []

    def read(self, statement: Verbatim) -> None:
        word = directive(statement)
        if word in BRACKETS:
            self.rules = Rules() if word == "startproc" else None
        elif self.rules:
            operands = [each.strip() for rest in statement.text.split(None, 1)[1:] for each in rest.split(",")]
            if (rules := self._after(self.rules, word or "", operands)) is None:
                raise NoFrame(f"ppca cannot keep `.cfi_{word}` true of a larger frame", statement.at)
            self.rules = rules

    def _after(self, rules: Rules, word: str, operands: Sequence[str]) -> Rules | None:
        def saying(register: str, word: str, operand: Affine | str | None = None) -> Rules:
            return replace(rules, registers={**rules.registers, self._name(register): (word, operand)})

        match word, operands:
            case "def_cfa", [base, offset]:
                return replace(rules, base=self._name(base), offset=_number(offset))
            case "def_cfa_register", [base]:
                return replace(rules, base=self._name(base))
            case "def_cfa_offset", [offset]:
                return replace(rules, offset=_number(offset))
            case "adjust_cfa_offset", [amount]:
                return replace(rules, offset=rules.offset.plus(_number(amount)))
            case "offset" | "val_offset", [register, offset]:
                return saying(register, word, _number(offset))
            case "rel_offset", [register, offset]:
                return saying(register, "offset", _number(offset).plus(rules.offset, -1))
            case "register", [register, holder]:
                return saying(register, word, holder)
            case "undefined" | "same_value", [register]:
                return saying(register, word)
            case "restore", [register]:
                return replace(rules, registers={r: v for r, v in rules.registers.items() if r != self._name(register)})
            case "remember_state", []:
                self.remembered.append(rules)
                return rules
            case "restore_state", [] if self.remembered:
                return self.remembered.pop()
        return None

    def _name(self, written: str) -> str:
        """DWARF numbers the first registers as the description lists them."""
        units = list(self.machine.widths)
        if written.isdigit() and int(written) < len(units):
            return units[int(written)]
        return str(self.machine.registers.get(written.lower(), written))


def _number(text: str) -> Affine:
    try:
        return Affine(constant=int(text, 0))
    except ValueError:
        return Affine.unknown(f"({text})")


def describe_frame(
    source: Routine,
    framed: Routine,
    machine: Machine,
    size: int,
    slots: Sequence[tuple[Register, int]],
    stages: Mapping[Op, Stage],
) -> Routine:
    """`framed` is `source` with a frame of `size` bytes. `stages` has the operations that make and undo it."""
    stack, saved = StackMap(source, machine), dict(_saves(slots, size, machine))
    bare, lowered = Rules(str(stack.pointer)), Rules(str(stack.pointer), Affine(constant=size))
    known = {
        Stage.ABSENT: bare,
        Stage.EMPTY: lowered,
        Stage.FILLED: replace(lowered, registers=saved),
        Stage.LEFT: bare,
    }
    old = {
        block.label: rules and _with_base(rules, stack, index)
        for index, (block, rules) in enumerate(zip(source.blocks, frame_rules(source, machine), strict=True))
    }
    directives = _directives(source)
    stated = {id(s) for each in directives.values() for s in each if directive(s) not in BRACKETS}

    def rest(statements: Sequence[Statement]) -> tuple[Statement, ...]:
        return tuple(statement for statement in statements if id(statement) not in stated)

    blocks, current = list[Block](), Rules()
    for index, block in enumerate(framed.blocks):
        # A block that leaves in another's place carries on from there.
        rules = old[block.label if block.label in old else framed.blocks[framed.predecessors[index][0]].label]
        block = replace(block, header=rest(block.header), footer=rest(block.footer))
        if rules is None:
            blocks.append(block)
            continue
        current = Rules() if "startproc" in map(directive, directives.get(block.label, ())) else current
        for stage, piece in _cut(block, stages, framed):
            wanted = known[stage] if stage else _displaced(rules, size, saved)
            blocks.append(replace(piece, header=(*piece.header, *_changes(current, wanted))))
            current = wanted
    if last := old[source.blocks[-1].label]:  # the next routine may lie under the same `.cfi_startproc`
        blocks[-1] = replace(blocks[-1], footer=(*_changes(current, last), *blocks[-1].footer))
    return framed.with_blocks(blocks)


def _saves(
    slots: Sequence[tuple[Register, int]], size: int, machine: Machine
) -> Iterator[tuple[str, tuple[str, Affine]]]:
    for register, offset in slots:
        units = register.units if machine.endian == "little" else register.units[::-1]
        for number, unit in enumerate(units):
            yield unit, ("offset", Affine(constant=offset - size + number * machine.widths[unit] // 8))


def _with_base(rules: Rules, stack: StackMap, index: int) -> Rules:
    """Assemblers differ in their default, so it is taken to be the register of which the rule is true."""
    if rules.base:
        return rules
    places, candidates = stack.through(index)[0], (stack.pointer, *stack.machine.convention.saved)
    fitting = (each for each in candidates if places.get(each.units[0]) == Place(-rules.offset.constant))
    return replace(rules, base=str(next(fitting, stack.pointer)))


def _displaced(rules: Rules, size: int, saved: Mapping[str, tuple[str, Affine]]) -> Rules:
    """The source's frame lies lower by `size`, and what it keeps among its arguments does not."""

    def moved(operand: Affine | str | None) -> Affine | str | None:
        if isinstance(operand, Affine) and (operand.terms or operand.constant < 0):
            return operand.plus(Affine(constant=-size))
        return operand

    registers = {name: (word, moved(operand)) for name, (word, operand) in rules.registers.items()}
    return Rules(rules.base, rules.offset.plus(Affine(constant=size)), {**registers, **saved})


def _cut(block: Block, stages: Mapping[Op, Stage], routine: Routine) -> Iterator[tuple[Stage | None, Block]]:
    """In pieces of one stage each, where None stands for the source's code.

    The last packet before a change of the rules is frozen, as in the source, so that no code crosses the directives.
    """
    found: list[Stage | None] = []
    for packet in block.packets:
        leaving = found and found[-1] in (Stage.FILLED, Stage.LEFT)
        found.append(stages.get(packet[0], Stage.LEFT if leaving else None))
    keys = [(stage, stage not in (after, Stage.LEFT)) for stage, after in pairwise([*found, None])]
    runs = groupby(zip(keys, block.packets, strict=True), lambda each: each[0])
    pieces = [(key, tuple(packet for _, packet in run)) for key, run in runs] or [((None, False), ())]
    start = Block(block.label, (), block.header, entry=block.entry, locked=block.locked, adjoins=block.adjoins)
    for number, ((stage, pinned), packets) in enumerate(pieces, 1):
        if number == len(pieces):
            start = replace(block, label=start.label, header=start.header, entry=start.entry, adjoins=start.adjoins)
        yield stage, replace(start, packets=packets, frozen=block.frozen or pinned)
        start = Block(routine.fresh_label(f"{block.label}_frame{number}"), (), locked=block.locked)


def _changes(old: Rules, new: Rules) -> Iterator[Statement]:
    def stating(word: str, *operands: Affine | str | None) -> Verbatim:
        return Verbatim(f".cfi_{word} " + ", ".join(_spelled(each) for each in operands if each is not None))

    if (old.base, old.offset) != (new.base, new.offset):
        yield stating("def_cfa", new.base, new.offset)
    yield from (stating("restore", name) for name in old.registers if name not in new.registers)
    for name, (word, operand) in new.registers.items():
        if old.registers.get(name) != (word, operand):
            yield stating(word, name, operand)


def _spelled(operand: Affine | str) -> str:
    if isinstance(operand, str):
        return operand
    return str(Immediate(operand.constant, tuple(sorted((str(name), times) for name, times in operand.terms))))
