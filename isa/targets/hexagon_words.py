"""Which operations of a Hexagon packet share a word, as llvm-mc decides it.

The assembler first fuses each jump with a compare or move that can feed it (a compound), then lets two
short operations share the last word (a duplex). It does either only if the packet still finds its slots.
Both depend on registers and constants, so an operation on variables takes part in neither.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from itertools import combinations, permutations
from typing import NamedTuple

from isa.forms import Op, per_op
from isa.semantics import signed
from isa.values import Register, Value

ANY_SLOT = ("s0", "s1", "s2", "s3")
UPPER_SLOTS = ("s2", "s3")


class Group(IntEnum):
    """Of a duplex's halves. The half in slot 0 is never of an earlier group than the half in slot 1."""

    ALU = 0
    LOAD1 = 1
    LOAD2 = 2
    STORE1 = 3
    STORE2 = 4


class Instruction(NamedTuple):
    """What takes one slot: an operation, or a jump and the operation that is fused with it."""

    op: Op
    slots: tuple[str, ...]
    feeder: Op | None = None


def _among(low: int, high: int, step: int = 1) -> str:
    return f"(?:{'|'.join(map(str, range(low, high + 1, step)))})"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_R = r"r(?:[0-7]|1[6-9]|2[0-3])"
_PAIR = rf"{_R}:\d+"
_IF_P0 = r"if \(!?p0(?:\.new)?\)"
_WORD, _HALF, _BYTE = (rf"\({_R}\+#{_among(0, *last)}\)" for last in ((60, 4), (14, 2), (15, 1)))
_STACKED = rf"memw\(r29\+#{_among(0, 124, 4)}\)"

# The halves of duplexes, as patterns of an operation's text. The ALU's are in the order of their opcodes.
_ALU_HALVES = (
    rf"(?P<grown>{_R}) = add\((?P=grown),(?!#+-?1\))(?:#{_among(-64, 63)}|##.*)\)",
    rf"{_R} = (?:#{_among(0, 63)}|##(?!-1$).*)",
    rf"{_R} = add\(r29,#+{_among(0, 252, 4)}\)",
    rf"{_R} = {_R}",
    rf"{_R} = add\({_R},#+1\)",
    rf"{_R} = and\({_R},#1\)",
    rf"{_R} = add\({_R},#+-1\)",
    rf"{_R} = (?:[sz]xt[bh]\({_R}\)|and\({_R},#255\))",
    rf"(?P<sum>{_R}) = add\((?P=sum),{_R}\)",
    rf"p0 = cmp\.eq\({_R},#[0-3]\)",
    rf"{_R} = #+-1",
    rf"{_IF_P0} {_R} = #0",
    rf"{_PAIR} = (?:#[0-3]|combine\((?:#[0-3],#[0-3]|#0,{_R}|{_R},#0)\))",
)
_HALVES = {
    Group.ALU: _any_of(*_ALU_HALVES),
    Group.LOAD1: _any_of(rf"{_R} = (?:memw{_WORD}|memub{_BYTE})"),
    Group.LOAD2: _any_of(
        rf"{_R} = (?:memu?h{_HALF}|memb\({_R}\+#[0-7]\)|{_STACKED})",
        rf"{_PAIR} = memd\(r29\+#{_among(0, 248, 8)}\)",
        "deallocframe",
        rf"(?:{_IF_P0} )?(?:dealloc_return(?::nt)?|jumpr(?::nt)? r31)",
    ),
    Group.STORE1: _any_of(rf"(?:memw{_WORD}|memb{_BYTE}) = {_R}"),
    Group.STORE2: _any_of(
        rf"(?:memh{_HALF}|{_STACKED}) = {_R}",
        rf"memd\(r29\+#{_among(-256, 248, 8)}\) = {_PAIR}",
        rf"(?:memw{_WORD}|memb{_BYTE}) = #[01]",
        rf"allocframe\(#{_among(0, 248, 8)}\)",
    ),
}
_FEEDS_JUMP = _any_of(rf"{_R} = (?:#{_among(0, 63)}|{_R})")
_FEEDS_BRANCH = _any_of(
    rf"p[01] = cmp\.(?:eq|gtu?)\({_R},(?:{_R}|#{_among(-1, 31)})\)",
    rf"p[01] = cmp\.geu?\({_R},#{_among(0, 32)}\)",
    rf"p[01] = tstbit\({_R},#0\)",
)
_DIRECT_JUMP = re.compile(r"(?:if \(!?(?P<predicate>p[01])\.new\) )?jump[: ]")
_NO_OFFSET = re.compile(r"(mem\w+\(r\d+)\)")


def instructions(ops: Sequence[Op]) -> list[Instruction]:
    """The packet once its compounds are formed."""
    packet = [Instruction(op, op.form.slots or ANY_SLOT) for op in ops if not op.form.settings.suffix]
    if any(op.form.settings.own("alu32_above") for op in ops):  # it takes slot 0, and leaves slot 1 to that class alone
        packet = [
            each if each.op.form.family == "alu32" or each.op.form.settings.own("alu32_above") else _upper(each)
            for each in packet
        ]
    accepted = packet
    for jump in [op for op in ops if op.form.settings.branch]:
        if fusion := next(_fusions(jump, packet), None):
            kept = (each for each in packet if each.op is not fusion.feeder)
            packet = [fusion if each.op is jump else each for each in kept]
            if seated(packet) or not seated(accepted):
                accepted = packet
    return accepted


def seated(packet: Sequence[Instruction]) -> bool:
    """Does each find a slot? Of two branches the first needs the higher one."""
    branches = tuple(index for index, each in enumerate(packet) if each.op.form.settings.branch)
    return _seated(tuple(each.slots for each in packet), branches)


def has_duplex(packet: Sequence[Instruction], in_order: bool) -> bool:
    """`in_order` says that memory is accessed in the order written."""
    halves = [each for each in packet if not each.feeder and _group(_text(each.op)) is not None]
    for first, second in combinations(halves, 2):
        rest = [each for each in packet if each is not first and each is not second]
        if _pair(first.op, second.op, in_order) and seated([_upper(each) for each in rest]):
            return True
    return False


def _fusions(jump: Op, packet: Sequence[Instruction]) -> Iterator[Instruction]:
    if not (found := _DIRECT_JUMP.match(_text(jump))):
        return
    predicate, slots = found["predicate"], next(each.slots for each in packet if each.op is jump)
    for each in packet:
        text = _text(each.op)
        if predicate and text.startswith(predicate) and _FEEDS_BRANCH.fullmatch(text):
            yield Instruction(jump, slots, each.op)
        elif not predicate and _FEEDS_JUMP.fullmatch(text):
            yield Instruction(jump, UPPER_SLOTS, each.op)


def _upper(each: Instruction) -> Instruction:
    return each._replace(slots=tuple(slot for slot in each.slots if slot in UPPER_SLOTS))


@cache
def _seated(wishes: tuple[tuple[str, ...], ...], branches: tuple[int, ...]) -> bool:
    return any(
        all(map(tuple.__contains__, wishes, seats)) and all(seats[a] > seats[b] for a, b in combinations(branches, 2))
        for seats in permutations(ANY_SLOT, len(wishes))
    )


def _pair(first: Op, second: Op, in_order: bool) -> bool:
    """The assembler has by now moved whatever must take slot 0 to the end of the packet."""
    if _frames(first) or (_accesses(first) and not _accesses(second)):
        first, second = second, first
    if in_order or (first.form.settings.store and second.form.settings.store):
        return _stacks(first, second)
    return any(_stacks(*pair) and _sorted(*pair) for pair in ((first, second), (second, first)))


def _stacks(upper: Op, lower: Op) -> bool:
    """Can `upper` be the half in slot 1, and `lower` the half in slot 0?"""
    above, below = _group(_text(upper)), _group(_text(lower))
    assert above is not None and below is not None
    return not (above > below or lower.form.settings.own("extended") or _frames(upper) or "jumpr" in _text(upper))


def _sorted(upper: Op, lower: Op) -> bool:
    """Within a group the lower opcode takes slot 1. That only matters to a half that cannot take slot 0."""
    rivals = upper.form.settings.own("extended") and _group(_text(lower)) == Group.ALU
    return not rivals or _opcode(upper) <= _opcode(lower)


def _accesses(op: Op) -> bool:
    return bool(op.form.settings.load or op.form.settings.store)


def _opcode(op: Op) -> int:
    return next(rank for rank, pattern in enumerate(_ALU_HALVES) if re.fullmatch(pattern, _text(op)))


def _frames(op: Op) -> bool:
    return _text(op).startswith("allocframe")


@lru_cache(maxsize=1 << 16)
def _group(text: str) -> Group | None:
    return next((group for group, pattern in _HALVES.items() if pattern.fullmatch(text)), None)


@per_op
def _text(op: Op) -> str:
    """One spelling for all that assemble alike: registers by number, constants in decimal."""
    words = (piece if isinstance(piece, str) else _word(op.args[piece]) for piece in op.form.syntax)
    return _NO_OFFSET.sub(r"\1+#0)", "".join(words).strip())


def _word(value: Value) -> str:
    if isinstance(value, Register):
        return "variable" if value.virtual else value.name
    return "symbol" if value.symbols else str(signed(value.constant % 2**32, 32))
