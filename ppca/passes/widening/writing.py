"""Write a column's cover on whole vectors, with what carries bytes between the columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from itertools import product

from isa.forms import Op
from isa.select.columns import Move, deal, extract, is_scalar, slide, splat
from isa.select.covering import Inexpressible
from isa.select.shuffles import with_registers
from isa.semantics import FALSE, TRUE, Expr, Load, Operand, Read, Store, Write, apply, const, equal, rounded, substitute
from isa.values import Register
from ppca.passes.vectorizing.assembling import Assembler
from ppca.passes.vectorizing.packs import Cell, Pack, Use
from ppca.passes.vectorizing.planning import Plan
from ppca.passes.vectorizing.recipes import Node, Recipe, Span
from ppca.passes.vectorizing.values import Stream
from ppca.passes.vectorizing.writing import Code, Holder, Writer
from ppca.passes.widening.accumulators import Accumulator
from ppca.passes.widening.planning import packs_of
from ppca.passes.widening.recipes import ColumnPacks


class Mover:
    """Writes the instructions that cross columns. Each method raises `Inexpressible` if the machine has none."""

    def __init__(self, assembler: Assembler) -> None:
        self.builder, self.machine = assembler.builder, assembler.machine

    def splat(self, *words: Register) -> Register:
        vectors = [self._moved(splat(self.machine), "held", each) for each in words]
        return self.pair(*vectors) if len(vectors) > 1 else vectors[0]

    def pair(self, low: Register, high: Register) -> Register:
        pair = self.builder.variable(low.name, self.machine.kinds(2 * low.width)[0])
        for half, each in zip(self.machine.halves(pair), (low, high), strict=True):
            self.builder.assign(half, Read(each))
        return pair

    def extract(self, vector: Register, column: int) -> Register:
        return self._moved(extract(self.machine, column), "word", vector)

    def slide(self, earlier: Register, vector: Register, back: int) -> Register:
        return self._moved(slide(self.machine, back), "slid", earlier, vector)

    def dealt(self, vectors: Sequence[Register]) -> Sequence[Register]:
        """From the order of memory, so that each column has consecutive words: its first in the first vector."""
        if len(vectors) == 1:
            return vectors
        pairs = (self._dealing(False, *vectors[n : n + 2]) for n in range(0, len(vectors), 2))
        even, odd = map(self.dealt, zip(*pairs, strict=True))
        return [each for both in zip(even, odd, strict=True) for each in both]

    def shuffled(self, vectors: Sequence[Register]) -> Sequence[Register]:
        """Back to the order of memory."""
        if len(vectors) == 1:
            return vectors
        both = zip(self.shuffled(vectors[::2]), self.shuffled(vectors[1::2]), strict=True)
        return [each for even, odd in both for each in self._dealing(True, even, odd)]

    def _dealing(self, inverse: bool, *vectors: Register) -> tuple[Register, Register]:
        return self.machine.halves(self._moved(deal(self.machine, inverse), "words", *vectors))

    def _moved(self, move: Move | None, name: str, *operands: Register) -> Register:
        if not move:
            raise Inexpressible
        given = dict(zip(move.operands, operands, strict=True))
        given |= {each: self.builder.hold(const(n, each.width), "amount") for each, n in move.controls.items()}
        given[move.result] = self.builder.variable(name, move.result.kind)
        self.builder.append(with_registers(move.op, given))
        return given[move.result]


class ColumnWriter(Writer):
    packs: ColumnPacks

    def __init__(
        self,
        gathered: Sequence[Accumulator],
        splats: Mapping[Pack, Register],
        plan: Plan,
        assembler: Assembler,
        pointers: Mapping[Stream, Expr],
        holder: Holder,
    ) -> None:
        super().__init__(plan, assembler, pointers, holder)
        self.gathered, self.mover, self.registers = gathered, Mover(assembler), dict(splats.items())
        self.size, self._loaded = plan.columns * self.packs.word, cache(self._load)
        self.stored = defaultdict[Span, dict[int, Register]](dict)
        self.earlier: dict[Use, Register] = {}  # of each vector that slides: what it was in the pass before

    def write(self, kept: Mapping[Register, Pack]) -> Code:
        builder, assembler, mover = self.builder, self.assembler, self.mover
        endings = self._endings()
        for use, cells in endings.items():
            self.earlier[use] = mover.splat(assembler.assembled(cells, self._first_origin, self.trip.graph.known))
        for each in self.gathered:
            identity = sum(each.identity % (1 << each.width) << n for n in range(0, self.machine.word, each.width))
            for pack in packs_of(each, self.packs):
                self.registers[pack] = self._filled(identity)
        before, body = builder.take(), self._pass()
        carried = {
            self.registers[p]: self.cover.recipes[p].uses[0] for a in self.gathered for p in packs_of(a, self.packs)
        }
        carried |= {register: use for use, register in self.earlier.items()}
        for register, copy in [(register, self._copy(self._register(use))) for register, use in carried.items()]:
            builder.assign(register, Read(copy))
        body += builder.take()
        for each in self.gathered:
            self._fold(each)
        after, last = builder.take(), self.plan.columns - 1
        origin = assembler.origin_among([(cells, mover.extract(self.earlier[u], last)) for u, cells in endings.items()])
        for register, value in self.trip.delays.items():
            builder.assign(register, Read(assembler.assembled(self.packs.of(value, 0), origin, {})))
        return Code(before, body, after, builder.take())

    def _endings(self) -> dict[Use, Pack]:
        """The history that the last column of each sliding vector stands for."""
        found = defaultdict[Use, list[Cell | None]](lambda: [None] * self.packs.word)
        for pack, recipe in self.cover.chosen:
            for place, cell in enumerate(pack[: recipe.back], -recipe.back) if not isinstance(pack, Span) else ():
                cells = found[self.cover.source(recipe.uses[0])]
                cells[place] = cell or cells[place]
        return {use: tuple(cells) for use, cells in found.items()}

    def _filled(self, word: int) -> Register:
        if word:
            return self.mover.splat(self.builder.hold(const(word, self.machine.word), "held"))
        return self.builder.hold(const(0, 8 * self.size), "partial")

    # ---- The pass

    def _make(self, node: Node, recipe: Recipe) -> None:
        if recipe.kind == "slide":
            use = self.cover.source(recipe.uses[0])
            self.registers[node] = self.mover.slide(self.earlier[use], self._register(use), recipe.back)
        elif not (recipe.access and (block := self.packs.block_of(recipe.access))):
            super()._make(node, recipe)
        elif recipe.kind == "store":
            words = self.stored[block]
            words[recipe.access.offset] = self._register(recipe.uses[0])
            complete = len(words) * self.packs.word == block.size
            for n, each in enumerate(self.mover.shuffled([words[at] for at in sorted(words)]) if complete else ()):
                self.builder.store(Store(self._vector_address(block, n), Read(each)))
        else:
            self.registers[node] = self._loaded(block)[(recipe.access.offset - block.offset) // self.packs.word]

    def _load(self, block: Span) -> Sequence[Register]:
        loads = (Load(self._vector_address(block, n), 8 * self.size) for n in range(block.size // self.packs.word))
        return self.mover.dealt([self.builder.hold(each, "loaded") for each in loads])

    def _vector_address(self, block: Span, number: int) -> Expr:
        address = self._address(block._replace(offset=block.offset + number * self.size))
        is_aligned = self.plan.alignments.get(block.stream) == (self.size, block.offset)
        return rounded(address, self.size) if is_aligned else address

    def _operands(self, recipe: Recipe) -> dict[Register, Register]:
        return {
            stand_in: self.assembler.invariants[use.pack] if is_scalar(stand_in, self.machine) else self._register(use)
            for stand_in, use in zip(recipe.operands, recipe.uses, strict=True)
        }

    def _register(self, use: Use) -> Register:
        pack = self.cover.source(use).pack
        if not any(pack):
            return self.builder.hold(const(0, 8 * len(pack) * self.plan.columns), "held")
        return super()._register(use)

    def _variable(self, name: str, width: int) -> Register:
        return super()._variable(name, width * self.plan.columns)

    # ---- After the loop

    def _fold(self, accumulator: Accumulator) -> None:
        """Each step joins every column with the one that is half as far on as before."""
        builder, word, (target, _, _, fold, width, extension, *_) = self.builder, self.machine.word, accumulator

        def joined(first: Register, second: Register) -> Register:
            return self._joined(accumulator, first, second)

        vector = reduce(joined, (self.registers[pack] for pack in packs_of(accumulator, self.packs)))
        for back in (self.size >> n for n in range(1, self.plan.columns.bit_length())):
            vector = joined(vector, self.mover.slide(vector, vector, back))
        last = Read(self.mover.extract(vector, 0))
        if isinstance(target, Op):
            return self._saturate_unless(target, equal(last, const(0, word)))
        for low in range(0, word, width):
            lane = builder.hold(apply(extension, (apply("slice", (last, const(low, 32)), width),), word), "lane")
            builder.assign(target, substitute(fold, {Operand(0, word): Read(target), Operand(1, word): Read(lane)}))
        return None

    def _joined(self, accumulator: Accumulator, *vectors: Register) -> Register:
        graph, word = self.trip.graph, self.machine.word
        own = accumulator.partial
        other = graph.leaf("carried", Register("other", word, ()), word, own.range)
        value = graph.slice(graph.of_tree(accumulator.fold, (own, other)), 0, accumulator.width)
        for (op, result, width, lanes, *_), *_ in self.plan.matcher.lane_wise(value):
            operands = [field.register for field in lanes[0]]
            in_place = all(f[1:] == (n * width, width) for n, lane in enumerate(lanes) for f in lane)
            plain = all(each.kind == vectors[0].kind for each in (result, *operands)) and result not in operands
            if in_place and plain and len(operands) == 2:
                total = self.builder.variable("partial", vectors[0].kind)
                self.builder.append(with_registers(op, {**dict(zip(operands, vectors, strict=True)), result: total}))
                return total
        raise Inexpressible

    def _saturate_unless(self, op: Op, calm: Expr) -> None:
        """By the source's own operation, on operands that make it saturate, or else on zeros."""
        builder, word, sticky = self.builder, self.machine.word, self.machine.sticky
        writes = (e for e in op.effects if isinstance(e, Write) and isinstance(e.target, Read))
        guard = next(e.guard for e in writes if isinstance(e.target, Read) and sticky >= {*e.target.register.units})
        operands = list(dict.fromkeys(each.register for each in op.reads if each.operand is not None))
        halves = 1 << word - 1 | 1 << word // 2 - 1

        def saturates(values: Sequence[int]) -> Expr:
            return substitute(guard, {Read(r): const(n, r.width) for r, n in zip(operands, values, strict=True)})

        trials = product((halves, ~halves, 0), repeat=len(operands))
        values = next((each for each in trials if saturates(each) == TRUE), None)
        if not values or saturates([0] * len(operands)) != FALSE or any(each.width != word for each in operands):
            raise Inexpressible
        held = {
            n: builder.hold(apply("select", (calm, const(0, word), const(n, word)), word), "extreme") for n in {*values}
        }
        given = {
            each.register: builder.variable("saturated", each.register.kind)
            for each in op.writes
            if each.register.virtual
        }
        self.builder.append(
            with_registers(op, given | {each: held[n] for each, n in zip(operands, values, strict=True)})
        )
