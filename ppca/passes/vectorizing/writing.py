"""Write a cover as code: what fills its history, the pass itself, and what hands the history back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from isa.select.shuffles import with_registers
from isa.semantics import Apply, Expr, Load, Read, Store, apply, plus, substitute, walk
from isa.values import Register
from ppca.ir.routine import Bundle
from ppca.passes.vectorizing.assembling import Assembler, Origin, word_of
from ppca.passes.vectorizing.packs import Cell, Pack, Use
from ppca.passes.vectorizing.planning import Plan
from ppca.passes.vectorizing.recipes import Node, Recipe, Span
from ppca.passes.vectorizing.values import Stream

Holder = Callable[[Register, int], Register]  # of what the source carries in a register, for one lane


class Code(NamedTuple):
    before: Sequence[Bundle]
    body: Sequence[Bundle]
    after: Sequence[Bundle]
    delays: Sequence[Bundle]  # gives the source's delays their values


class Writer:
    def __init__(self, plan: Plan, assembler: Assembler, pointers: Mapping[Stream, Expr], holder: Holder) -> None:
        """`pointers` has the base of each stream at the start of a pass."""
        self.plan, self.assembler, self.pointers, self.holder = plan, assembler, pointers, holder
        self.cover, self.packs, self.trip = plan.cover, plan.packs, plan.packs.trip
        self.builder, self.machine = assembler.builder, assembler.machine
        self.registers = dict[Node, Register](assembler.invariants.items())
        self.results: dict[object, dict[Register, Register]] = {}  # of each step, by stand-in
        self.latest: object = None  # the step whose mask is in a control register

    def write(self, kept: Mapping[Register, Pack]) -> Code:
        """`kept` has the packs that some registers are to hold after the last pass."""
        builder, assembler, recipes = self.builder, self.assembler, self.cover.recipes
        history = {
            pack: recipe for pack, recipe in recipes.items() if recipe.kind == "history" and not isinstance(pack, Span)
        }
        self.registers |= {
            pack: assembler.assembled(pack, self._first_origin, self.trip.graph.known) for pack in history
        }
        before, body = builder.take(), self._pass()
        onward = {pack: self._copy(self._register(recipe.uses[0])) for pack, recipe in history.items()}
        # A recurrence ends in its own history, which spares a register that would only hold a copy.
        lasting = {self.cover.source(recipe.uses[0]): self.registers[pack] for pack, recipe in history.items()}
        last = {}
        for register, pack in kept.items():
            source = self.cover.source(Use(pack))
            whole = lasting.get(Use(source.pack))
            held = word_of(self.machine, whole, source.half or 0) if whole else lasting.get(source)
            last[register] = held or self._copy(self._register(source))
        for pack, register in onward.items():
            builder.assign(self.registers[pack], Read(register))
        body += builder.take()
        for register, result in last.items():
            builder.assign(register, Read(result))
        after, last_origin = builder.take(), assembler.origin_among((pack, self.registers[pack]) for pack in history)
        for register, value in self.trip.delays.items():
            builder.assign(register, Read(assembler.assembled(self.packs.of(value, 0), last_origin, {})))
        return Code(before, body, after, builder.take())

    def _pass(self) -> list[Bundle]:
        body, recipes = list[Bundle](), self.cover.recipes
        for node in self._ordered():
            self._make(node, recipes[node])
            body += self._placed(recipes[node])
        return body

    def _ordered(self) -> Iterator[Node]:
        """What frees registers goes first. What overwrites a pack waits for its users, and a store for all loads."""
        cover = self.cover
        pending = {
            node: r for node, r in cover.recipes.items() if r.kind in ("halves", "operation", "slide", "sum", "store")
        }
        needs = {node: {cover.source(use).pack for use in recipe.uses} for node, recipe in pending.items()}
        masks = {r.step for r in pending.values() if r.result and not r.result.virtual}

        lasting = {cover.source(r.uses[0]).pack for r in cover.recipes.values() if r.kind == "history"}
        lasting |= {
            node for node, recipe in cover.recipes.items() if recipe.kind == "invariant" and not isinstance(node, Span)
        }

        def reluctance(node: Node) -> tuple[int, int]:
            recipe = pending[node]
            wanted = lasting.union(*(needs[each] for each in pending if each != node))
            growth = len(node) * (recipe.kind != "store") - sum(map(len, needs[node] - wanted))
            if recipe.kind == "store":
                return 3 * any(each.access and each.kind != "store" for each in pending.values()), growth
            spoils = recipe.overwritten and cover.source(recipe.overwritten).pack in wanted - lasting
            return 2 if spoils else recipe.step in masks, min(growth, 1)

        while pending:
            node = min((node for node in pending if needs[node].isdisjoint(pending)), key=reluctance)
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
                builder.assign(pair, Apply("cat", (Read(halves[0]), Read(halves[1])), pair.width))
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
        given = self._operands(recipe)
        line = self.trip.graph.lines.get(recipe.computes) if recipe.computes else None
        name = next((each.register.name for each in line.writes if each.register.virtual), "lanes") if line else "lanes"
        for access in (each for each in op.writes if each.register.virtual):
            result = builder.variable(name.partition(".")[0], access.register.kind)
            if access.register in given:
                builder.assign(result, Read(given[access.register]))
            given[access.register] = result
        if recipe.access and recipe.value:
            loads: dict[Expr, Expr] = {
                each: Load(self._address(recipe.access), each.width)
                for each in walk(recipe.value)
                if isinstance(each, Load)
            }
            builder.assign(
                given[recipe.result],
                substitute(recipe.value, {**loads, Read(recipe.result): Read(given[recipe.result])}),
            )
        else:
            builder.append(with_registers(op, given))
        self.results.setdefault(recipe.step, given)
        if any(each.register in self.machine.modes.masks for each in op.writes):
            self.latest = recipe.step

    def _operands(self, recipe: Recipe) -> dict[Register, Register]:
        return {stand_in: self._register(use) for stand_in, use in zip(recipe.operands, recipe.uses, strict=True)}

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
        pack, half, *_ = self.cover.source(use)
        if not any(pack):  # anything will do, and a constant ties up no register
            return self.assembler.assembled(pack, self._first_origin, {})
        return self.registers[pack] if half is None else word_of(self.machine, self.registers[pack], half)

    def _variable(self, name: str, width: int) -> Register:
        return self.builder.variable(name, self.machine.kinds(width)[0])

    def _copy(self, register: Register) -> Register:
        copy = self.builder.variable(register.name.partition(".")[0], register.kind)
        self.builder.assign(copy, Read(register))
        return copy

    def _first_origin(self, cell: Cell) -> Origin | None:
        """None for history that no trip reads."""
        source = cell.source
        if cell in self.packs.first_values:
            register, byte = self.packs.first_values[cell]
            return Origin(Read(register), byte)
        if isinstance(source, Stream):
            shifts = (lane * source.stride for lane in range(self.packs.lanes))
            spans = (range(each.start + n, each.stop + n) for n in shifts for each in source.accesses.values())
            span = next(each for each in spans if cell.place in each)
            load = Load(self._address(Span(source, span.start, len(span))), 8 * len(span))
            return Origin(apply("zext", (load,), self.machine.word), self.packs.in_order(span).index(cell.place))
        if source and isinstance(source.detail, Register):
            return Origin(Read(self.holder(source.detail, cell.place)), cell.byte)
        return self.assembler.origin_of_invariant(cell)
