"""Put packs together outside a loop, from the bytes of scalars; and hold those that no trip changes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.expansions import of
from isa.select.matching import assign
from isa.select.shuffles import Byte, Shuffle
from isa.semantics import Apply, Const, Expr, Read, apply, const
from isa.values import Register
from ppca.analysis.magnitudes import State, known_of
from ppca.ir.builder import Builder
from ppca.passes.vectorizing.packs import ZERO, Cell, Pack, Packs
from ppca.passes.vectorizing.values import Value


class Origin(NamedTuple):
    """Where a byte can be had."""

    word: Expr
    byte: int


Wanted = Sequence[tuple[Cell, Origin | None] | None]  # a constant has no origin


def word_of(machine: Machine, register: Register, number: int) -> Register:
    return machine.halves(register)[number] if len(register.units) > 1 else register


class Assembler:
    def __init__(self, builder: Builder, shuffles: Sequence[Shuffle]) -> None:
        self.builder, self.shuffles, self.machine = builder, shuffles, builder.machine
        self.invariants: dict[Pack, Register] = {}

    def hold(self, packs: Iterable[Pack], known: State) -> None:
        for pack in (each for each in packs if any(each) and each not in self.invariants):
            self.invariants[pack] = self.assembled(pack, self.origin_of_invariant, known)

    def origin_of_invariant(self, cell: Cell) -> Origin | None:
        word, tree = self.machine.word, cell.source.tree if isinstance(cell.source, Value) else None
        if tree and tree.width > word:
            number, byte = divmod(cell.byte, word // 8)
            return Origin(apply("slice", (tree, const(number * word, 32)), word), byte)
        return Origin(apply("zext", (tree,), word), cell.byte) if tree else None

    def origin_among(self, held: Iterable[tuple[Pack, Register]]) -> Callable[[Cell], Origin | None]:
        size = self.machine.word // 8
        places = ((cell, register, *divmod(n, size)) for pack, register in held for n, cell in enumerate(pack))
        return {
            cell: Origin(Read(word_of(self.machine, register, word)), byte) for cell, register, word, byte in places
        }.get

    def recovered(self, packs: Packs) -> Iterator[tuple[Register, Register]]:
        """Copies of the scalars that the invariant packs hold whole, so that those need not be kept as well."""
        origin_of, word = self.origin_among(self.invariants.items()), self.machine.word
        values = (cell.source for pack in self.invariants for cell in pack if cell and isinstance(cell.source, Value))
        for value in dict.fromkeys(values):
            match value.tree:
                case Apply("asr", (Read(register), Const(places))) if known_of(
                    Read(register), packs.graph.known
                ).is_multiple(1 << places):
                    pass
                case Read(register):
                    places = 0
                case _:
                    continue
            cells = packs.of(value, 0)
            if register.width == word and all(origin_of(c._replace(sign=False)) for c in cells if c and c.source):
                copy = self.builder.variable(register.name, register.kind)
                self.builder.assign(copy, of("shl", Read(self.assembled(cells, origin_of, {})), places))
                yield register, copy

    def assembled(self, pack: Pack, origin_of: Callable[[Cell], Origin | None], known: State) -> Register:
        register, size = self.builder.variable("held", self.machine.kinds(8 * len(pack))[0]), self.machine.word // 8
        origins = [origin_of(cell._replace(sign=False)) if cell and cell.source else None for cell in pack]
        wanted = [
            (cell, origin) if cell and (origin or not cell.source) else None
            for cell, origin in zip(pack, origins, strict=True)
        ]
        if not any(origins) and (op := assign(self.machine, register, _constant(wanted), self.builder.dead)):
            self.builder.append(op)
        elif field := _as_field(wanted, size):
            self.builder.assign(register, field)
        elif not self._by_one_shuffle(register, wanted):
            for low in range(0, len(pack), size):
                word, own = word_of(self.machine, register, low // size), wanted[low : low + size]
                if low and own == wanted[:size] and any(origins):
                    self.builder.assign(word, Read(word_of(self.machine, register, 0)))
                elif not (len(pack) > size and self._by_one_shuffle(word, own)):
                    self._by_pieces(word, own, known)
        return register

    def _by_one_shuffle(self, result: Register, wanted: Wanted) -> bool:
        for shuffle in (each for each in self.shuffles if len(each.bytes) == len(wanted) and not each.load):
            operands: dict[Register, Expr] = {}
            if (
                all(
                    not want or self._gives(byte, *want, operands)
                    for byte, want in zip(shuffle.bytes, wanted, strict=True)
                )
                and operands
            ):
                given = {each: self.builder.hold(tree, "held") for each, tree in operands.items()} | {
                    shuffle.result: result
                }
                spare = next(iter(given.values()))
                args = (given.get(arg, spare) if isinstance(arg, Register) else arg for arg in shuffle.op.args)
                self.builder.append(Op(shuffle.op.form, tuple(args)))
                return True
        return False

    def _gives(self, byte: Byte | None, cell: Cell, origin: Origin | None, operands: dict[Register, Expr]) -> bool:
        if not (byte and byte.register and origin):
            return byte is None and cell == ZERO
        same = (byte.number, byte.sign, byte.register.width) == (origin.byte, cell.sign, self.machine.word)
        return same and operands.setdefault(byte.register, origin.word) == origin.word

    def _by_pieces(self, result: Register, wanted: Wanted, known: State) -> None:
        """Each run of bytes from one word is cut out and shifted to its place."""
        builder, word = self.builder, self.machine.word
        total = _constant(wanted)
        runs = groupby(
            enumerate(wanted),
            lambda e: e[1] and e[1][1] and (e[1][1].word, e[1][1].byte - e[0] * (not e[1][0].sign), e[1][0].sign),
        )
        for key, members in runs:
            places = [index for index, _ in members]
            if key:
                whole, distance, sign = key
                held = whole if isinstance(whole, Read) else Read(builder.hold(whole, "held"))
                low, width = (8 * distance + 7, 1) if sign else (8 * (distance + places[0]), 8 * len(places))
                piece = apply("sext", (apply("slice", (held, const(low, 32)), width),), 8 * len(places))
                least, most, *_ = known_of(whole, known)
                is_clean = not low and (places[-1] + 1 == len(wanted) or (least >= 0 and not most >> width))
                cut = held if is_clean else Read(builder.hold(apply("zext", (piece,), word), "held"))
                total = Read(builder.hold(of("or", total, of("shl", cut, 8 * places[0])), "held"))
        builder.assign(result, total)


def _as_field(wanted: Wanted, size: int) -> Expr | None:
    """If it is a word that extends some consecutive bytes of another."""
    if len(wanted) != size or not (wanted[0] and (first := wanted[0][1])):
        return None
    run = [
        want for n, want in enumerate(wanted) if want and want[1] == (first.word, first.byte + n) and not want[0].sign
    ]
    field = apply("slice", (first.word, const(8 * first.byte, 32)), 8 * len(run))
    for extension, fill in (("zext", ZERO), ("sext", run[-1][0].signs)) if run and [*wanted[: len(run)]] == run else ():
        if all(not want or want[0] == fill for want in wanted[len(run) :]):
            return apply(extension, (field,), 8 * size)
    return None


def _constant(wanted: Wanted) -> Expr:
    return const(sum(want[0].place << 8 * n for n, want in enumerate(wanted) if want and not want[1]), 8 * len(wanted))
