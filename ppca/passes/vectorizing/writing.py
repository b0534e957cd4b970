"""Write a cover as code: what fills its invariants and its history, the pass itself, and what hands the history back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby
from typing import NamedTuple

from isa.forms import Op
from isa.select.expansions import of
from isa.select.shuffles import Byte, Shuffle
from isa.semantics import Apply, Expr, Load, Read, Store, apply, const, plus, substitute, walk
from isa.values import Register
from ppca.ir.builder import Builder
from ppca.ir.routine import Bundle
from ppca.passes.vectorizing.covering import Cover
from ppca.passes.vectorizing.packs import TRUTH, ZERO, Cell, Pack, Packs, Use
from ppca.passes.vectorizing.recipes import Node, Recipe, Span
from ppca.passes.vectorizing.values import Stream, Value

Holder = Callable[[Register, int], Register]  # of what the source carries in a register, for one lane


class Code(NamedTuple):
    before: Sequence[Bundle]
    body: Sequence[Bundle]
    after: Sequence[Bundle]


class _Origin(NamedTuple):
    """Where a byte can be had outside the loop."""

    word: Expr
    byte: int


class Writer:
    def __init__(
        self,
        cover: Cover,
        packs: Packs,
        shuffles: Sequence[Shuffle],
        builder: Builder,
        pointers: Mapping[Stream, Expr],
        holder: Holder,
    ) -> None:
        """`pointers` has the base of each stream at the start of a pass."""
        self.cover, self.packs, self.shuffles, self.builder, self.pointers, self.holder = (
            cover,
            packs,
            shuffles,
            builder,
            pointers,
            holder,
        )
        self.machine, self.trip = builder.machine, packs.trip
        self.registers: dict[Node, Register] = {}
        self.results: dict[object, dict[Register, Register]] = {}  # of each step, by stand-in
        self.latest: object = None  # the step whose mask is in a control register

    def write(self, kept: Mapping[Register, Pack]) -> Code:
        """`kept` has the packs that some registers are to hold after the last pass."""
        builder, recipes = self.builder, self.cover.recipes
        history = {
            pack: recipe for pack, recipe in recipes.items() if recipe.kind == "history" and not isinstance(pack, Span)
        }
        for pack, recipe in recipes.items():
            if recipe.kind in ("invariant", "history") and not isinstance(pack, Span):
                self.registers[pack] = self._assembled(pack, self._first_origin)
        before, body = builder.take(), list[Bundle]()
        for node in self._ordered():
            self._make(node, recipes[node])
            body += self._placed(recipes[node])
        onward = {pack: self._copy(self._register(recipe.uses[0])) for pack, recipe in history.items()}
        last = {register: self._copy(self._register(Use(pack))) for register, pack in kept.items()}
        for pack, register in onward.items():
            builder.assign(self.registers[pack], Read(register))
        body += builder.take()
        held = {cell: (pack, index) for pack in history for index, cell in enumerate(pack) if cell}

        def last_origin(cell: Cell) -> _Origin:
            word, byte = divmod(held[cell][1], self.packs.word)
            return _Origin(Read(self._word(self.registers[held[cell][0]], word)), byte)

        for register, value in self.trip.delays.items():
            last[register] = self._assembled(self.packs.of(value, 0), last_origin)
        for register, result in last.items():
            builder.assign(register, Read(result))
        return Code(before, body, builder.take())

    # ---- The pass

    def _ordered(self) -> Iterator[Node]:
        """An operation that overwrites a pack waits for its other users if it can, and a store for all the loads."""
        cover = self.cover
        pending = {node: r for node, r in cover.recipes.items() if r.kind in ("halves", "operation", "sum", "store")}
        needs = {node: {cover.source(use).pack for use in recipe.uses} for node, recipe in pending.items()}
        masks = {r.step for r in pending.values() if r.result and not r.result.virtual}

        def urgency(node: Node) -> int:
            recipe = pending[node]
            if recipe.kind == "store":
                return 3 * any(each.access and each.kind != "store" for each in pending.values())
            overwritten = recipe.overwritten and cover.source(recipe.overwritten).pack
            return 2 * any(overwritten in needs[each] for each in pending if each != node) or recipe.step in masks

        while pending:
            node = min((node for node in pending if needs[node].isdisjoint(pending)), key=urgency)
            yield node
            del pending[node]

    def _make(self, node: Node, recipe: Recipe) -> None:
        builder, word = self.builder, self.machine.word
        if recipe.kind == "operation":
            assert recipe.result
            if recipe.result.virtual and recipe.step not in self.results:
                self._issue(recipe)
            self.registers[node] = self.results[recipe.step][recipe.result] if recipe.result.virtual else recipe.result
            return
        first, *others = map(self._register, recipe.uses)
        if recipe.access and recipe.value:
            builder.store(
                Store(self._address(recipe.access), substitute(recipe.value, {Read(recipe.operands[0]): Read(first)}))
            )
        elif recipe.kind == "halves":
            pair = self.registers[node] = self._variable("lanes", 2 * word)
            halves = first, others[0]
            sources = [self.cover.source(use) for use in recipe.uses]
            if (
                any(each.half is not None or self.cover.recipes[each.pack].kind == "invariant" for each in sources)
                or first == others[0]
            ):
                builder.assign(pair, Apply("cat", (Read(halves[0]), Read(halves[1])), 2 * word))
            else:
                for half, source in zip(self.machine.halves(pair), halves, strict=True):
                    builder.assign(half, Read(source))
        else:
            both = Apply("add", tuple(map(Read, self.machine.halves(first))), word)
            total = self.registers[node] = self._copy(others[0]) if others else self._variable("sum", word)
            builder.assign(total, Apply("add", (Read(total), both), word) if others else both)

    def _issue(self, recipe: Recipe) -> None:
        assert recipe.op and recipe.result
        op, builder = recipe.op, self.builder
        for use in recipe.uses:
            mask = self.cover.recipes[use.pack]
            if mask.result and not mask.result.virtual and self.latest != mask.step:
                self._issue(mask)
        given = {stand_in: self._register(use) for stand_in, use in zip(recipe.operands, recipe.uses, strict=True)}
        line = self.trip.graph.lines.get(recipe.computes) if recipe.computes else None
        name = next((each.register.name for each in line.writes if each.register.virtual), "lanes") if line else "lanes"
        for access in (each for each in op.writes if each.register.virtual):
            result = builder.variable(name.partition(".")[0], access.register.kind)
            if access.register in given:
                builder.assign(result, Read(given[access.register]))
            given[access.register] = result
        if recipe.access and recipe.value:
            loads = {
                each: Load(self._address(recipe.access), each.width)
                for each in walk(recipe.value)
                if isinstance(each, Load)
            }
            builder.assign(
                given[recipe.result],
                substitute(recipe.value, {**loads, Read(recipe.result): Read(given[recipe.result])}),
            )
        else:
            builder.append(
                Op(op.form, tuple(given.get(arg, arg) if isinstance(arg, Register) else arg for arg in op.args))
            )
        self.results.setdefault(recipe.step, given)
        if any(each.register in self.machine.modes.masks for each in op.writes):
            self.latest = recipe.step

    def _placed(self, recipe: Recipe) -> Iterator[Bundle]:
        """The new operations stand for a line of the source, and an access keeps the promises of its stream."""
        accesses = list(recipe.access.stream.accesses) if recipe.access else []
        line = accesses[0] if accesses else self.trip.graph.lines.get(recipe.computes) if recipe.computes else None
        for (op,) in self.builder.take():
            placed = replace(op, at=line.at, line=line.line) if line else op
            yield (
                replace(placed, region=reduce(frozenset.intersection, (each.region for each in accesses)))
                if op.memory
                else placed,
            )

    def _address(self, span: Span) -> Expr:
        return plus(self.pointers[span.stream], span.offset)

    def _register(self, use: Use) -> Register:
        pack, half, _ = self.cover.source(use)
        return self.registers[pack] if half is None else self._word(self.registers[pack], half)

    def _word(self, register: Register, number: int) -> Register:
        return self.machine.halves(register)[number] if len(register.units) > 1 else register

    def _variable(self, name: str, width: int) -> Register:
        return self.builder.variable(name, self.machine.kinds(width)[0])

    def _copy(self, register: Register) -> Register:
        copy = self.builder.variable(register.name.partition(".")[0], register.kind)
        self.builder.assign(copy, Read(register))
        return copy

    # ---- Outside the loop

    def _first_origin(self, cell: Cell) -> _Origin | None:
        """None for history that no trip reads."""
        source, word = cell.source, self.machine.word
        if cell in self.packs.first_values:
            register, byte = self.packs.first_values[cell]
            return _Origin(Read(register), byte)
        if isinstance(source, Stream):
            if cell.place not in self.packs.touched[source]:
                return None
            span = next(s for s in _elements(source, self.packs.lanes) if cell.place in s)
            load = Load(self._address(Span(source, span.start, len(span))), 8 * len(span))
            return _Origin(apply("zext", (load,), word), self.packs.in_order(span).index(cell.place))
        assert isinstance(source, Value) and cell.byte != TRUTH
        if source.tree and source.width > word:
            return _Origin(
                apply("slice", (source.tree, const(cell.byte // self.packs.word * word, 32)), word),
                cell.byte % self.packs.word,
            )
        if source.tree:
            return _Origin(apply("zext", (source.tree,), word), cell.byte)
        return (
            _Origin(Read(self.holder(source.detail, cell.place)), cell.byte)
            if isinstance(source.detail, Register)
            else None
        )

    def _assembled(self, pack: Pack, origin_of: Callable[[Cell], _Origin | None]) -> Register:
        register, size = self._variable("held", 8 * len(pack)), self.packs.word
        origins = [origin_of(cell._replace(sign=False)) if cell and cell.source else None for cell in pack]
        wanted = [
            (cell, origin) if cell and (origin or not cell.source) else None
            for cell, origin in zip(pack, origins, strict=True)
        ]
        if not self._by_one_shuffle(register, wanted):
            for low in range(0, len(pack), size):
                word, own = self._word(register, low // size), wanted[low : low + size]
                if low and own == wanted[:size] and any(origins):
                    self.builder.assign(word, Read(self._word(register, 0)))
                elif not (len(pack) > size and self._by_one_shuffle(word, own)):
                    self._by_pieces(word, own)
        return register

    def _by_one_shuffle(self, result: Register, wanted: Sequence[tuple[Cell, _Origin | None] | None]) -> bool:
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

    def _gives(self, byte: Byte | None, cell: Cell, origin: _Origin | None, operands: dict[Register, Expr]) -> bool:
        if not (byte and byte.register and origin):
            return byte is None and cell == ZERO
        same = (byte.number, byte.sign, byte.register.width) == (origin.byte, cell.sign, self.machine.word)
        return same and operands.setdefault(byte.register, origin.word) == origin.word

    def _by_pieces(self, result: Register, wanted: Sequence[tuple[Cell, _Origin | None] | None]) -> None:
        """Each run of bytes from one word is cut out and shifted to its place."""
        builder, word = self.builder, self.machine.word
        total: Expr = const(sum(want[0].place << 8 * n for n, want in enumerate(wanted) if want and not want[1]), word)
        runs = groupby(
            enumerate(wanted),
            lambda e: e[1] and e[1][1] and (e[1][1].word, e[1][1].byte - e[0] * (not e[1][0].sign), e[1][0].sign),
        )
        for key, members in runs:
            places = [index for index, _ in members]
            if key:
                whole, distance, sign = key
                held = Read(builder.hold(whole, "held"))
                low, width = (8 * distance + 7, 1) if sign else (8 * (distance + places[0]), 8 * len(places))
                piece = apply("sext", (apply("slice", (held, const(low, 32)), width),), 8 * len(places))
                cut = Read(builder.hold(apply("zext", (piece,), word), "held"))
                total = Read(builder.hold(of("or", total, of("shl", cut, 8 * places[0])), "held"))
        builder.assign(result, total)


def _elements(stream: Stream, lanes: int) -> Iterator[range]:
    for lane in range(lanes):
        for span in stream.accesses.values():
            yield range(span.start + lane * stream.stride, span.stop + lane * stream.stride)
