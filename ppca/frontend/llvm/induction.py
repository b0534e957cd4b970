"""Strength reduction: indexing becomes stepping pointers, and an index that only counts becomes a count of the trips.

A value in a loop is read as a polynomial in what the loop leaves alone and in its basic induction variables. One that
is linear in the latter moves by a fixed stride. Those that differ only by a constant share one new variable. Inner
loops come first, so that the start of an inner pointer becomes a pointer of the outer loop.
"""

from collections.abc import Iterator, Mapping
from functools import partial, reduce

from isa.select.conditions import split_test
from isa.semantics import TRUE, Apply, Const, Expr, Load, Read, Store, Symbolic, equal, negate, plus, signed, walk
from isa.values import Immediate, Register
from ppca.analysis.loops import Loop
from ppca.frontend.llvm.promises import GREATEST, facts_at, multiple_of, range_of, trip_counts
from ppca.frontend.llvm.selection import word
from ppca.frontend.llvm.ssa import Block, Step, variables_in
from ppca.frontend.llvm.syntax import WORD
from ppca.frontend.llvm.words import ZERO, Words

Monomial = tuple[Expr, ...]  # the atoms that it multiplies; none for the constant
Polynomial = Mapping[Monomial, int]
MOST_TERMS = 8


def _sum(*parts: Polynomial) -> Polynomial:
    total: dict[Monomial, int] = {}
    for term, factor in (each for part in parts for each in part.items()):
        total[term] = signed((total.get(term, 0) + factor) % (1 << WORD), WORD)
    return {term: factor for term, factor in total.items() if factor}


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    return _sum(*({tuple(sorted(a + b, key=repr)): m * n} for a, m in left.items() for b, n in right.items()))


def _scaled(value: Polynomial, factor: int) -> Polynomial:
    return _product(value, {(): factor})


def _varying(value: Polynomial) -> Polynomial:
    return {term: factor for term, factor in value.items() if term}


def addresses(step: Step) -> list[Expr]:
    if isinstance(step.effect, Store):
        return [step.effect.address]
    return [node.address for node in walk(step.value) if isinstance(node, Load)] if step.target else []


def reduce_strength(words: Words) -> None:
    graph = words.graph
    predecessors, done = graph.predecessors, dict[Loop, Block]()
    for loop in graph.loops():
        ways_in = [
            (before, index) for index in loop.blocks for before in predecessors[index] if before not in loop.blocks
        ]
        latches = [before for before in predecessors[loop.header] if before in loop.blocks]
        if len(ways_in) == len(latches) == 1 and len(graph.blocks[ways_in[0][0]].targets) == 1:
            inner = [(before, graph.blocks[each.header]) for each, before in done.items() if each.blocks < loop.blocks]
            done[loop] = graph.blocks[ways_in[0][0]]
            _Reduction(words, loop, done[loop], graph.blocks[latches[0]], inner).run()


class _Reduction:
    def __init__(
        self, words: Words, loop: Loop, preheader: Block, latch: Block, inner: list[tuple[Block, Block]]
    ) -> None:
        """`inner` has the preheader and the header of each loop within."""
        self.inner = inner
        self.words, self.graph, self.loop, self.preheader, self.latch = words, words.graph, loop, preheader, latch
        self.blocks = [self.graph.blocks[index] for index in sorted(loop.blocks)]
        self.header = self.graph.blocks[loop.header]
        self.inside = {each for block in self.blocks for each in (*block.phis, *(step.target for step in block.steps))}
        self._polynomials: dict[Expr, Polynomial] = {}
        self.strides: dict[Expr, Polynomial] = {}  # of the basic induction variables
        for phi, incoming in self.header.phis.items():
            stride = _sum(self._polynomial(incoming[latch]), {(Read(phi),): -1})
            if phi.width == WORD and stride and not any(map(self._changes, (a for term in stride for a in term))):
                self.strides[Read(phi)] = stride
        # The variable for each varying part, and the constant that it has beside that.
        self.variables: dict[frozenset[object], tuple[Expr, int]] = {
            frozenset({((each,), 1)}): (each, 0) for each in self.strides
        }

    def run(self) -> None:
        self.words.at = self.latch.at
        wanted = {address for step in self._steps() for address in addresses(step)}
        wanted |= {each[before] for before, block in self.inner for each in block.phis.values()}
        for step in self._steps():
            if step.target and Read(step.target) in wanted and not (self.inner and self._is_near(step.value)):
                self._reduce(step, Read(step.target))
        self.graph.prune()
        for step in self._steps():
            if step.target and isinstance(step.value, Apply) and step.value.op == "mul":
                self._reduce(step, Read(step.target))
        self._count_trips()
        self.graph.prune()
        self._step_last()

    def _steps(self) -> list[Step]:
        return [step for block in self.blocks for step in block.steps]

    def _is_near(self, value: Expr) -> bool:
        """A few additions from a pointer that steps already, which is not worth a register through an inner loop."""
        if isinstance(value, Read) and value in self.strides:
            return not isinstance(self.header.phis[value.register][self.preheader], Const)
        changing = list(filter(self._changes, value.args)) if isinstance(value, Apply) and value.op == "add" else []
        return len(changing) == 1 and self._is_near(self.graph.defining(changing[0]) or changing[0])

    def _changes(self, atom: Expr) -> bool:
        return isinstance(atom, Read) and atom.register in self.inside

    def _polynomial(self, atom: Expr) -> Polynomial:
        if atom not in self._polynomials:
            found = self._expanded(atom)
            self._polynomials[atom] = found if found is not None and len(found) <= MOST_TERMS else {(atom,): 1}
        return self._polynomials[atom]

    def _expanded(self, atom: Expr) -> Polynomial | None:
        """What is computed before the loop stays whole, but for a constant that is added."""
        match self.graph.defining(atom) or atom:
            case Const(value, width) if width == WORD:
                return _sum({(): value})
            case Symbolic(address):
                return _sum({(Symbolic(Immediate(0, address.symbols), WORD),): 1, (): address.constant})
            case Apply("add", (Read(), Const()) as args):
                return _sum(*map(self._polynomial, args))
            case Read(register) as source if source != atom and register.width == WORD:
                return self._polynomial(source)
            case Apply("add" | "sub" | "mul" | "shl" as op, args, width) if self._changes(atom) and width == WORD:
                if any(isinstance(each, Apply) for each in args):
                    return None
                left, right = map(self._polynomial, args)
                if op == "shl":
                    return None if _varying(right) else _scaled(left, 1 << right.get((), 0) % WORD)
                return _product(left, right) if op == "mul" else _sum(left, _scaled(right, 1 if op == "add" else -1))
        return None

    def _evolution(self, value: Polynomial) -> tuple[Polynomial, Polynomial] | None:
        """Its value in the first trip, and its stride."""
        starts, strides = list[Polynomial](), list[Polynomial]()
        for term, factor in value.items():
            changing, steady = (
                [a for a in term if self._changes(a)],
                {tuple(a for a in term if not self._changes(a)): factor},
            )
            match changing:
                case []:
                    starts.append(steady)
                case [Read(phi) as basic] if basic in self.strides:
                    starts.append(_product(steady, self._polynomial(self.header.phis[phi][self.preheader])))
                    strides.append(_product(steady, self.strides[basic]))
                case _:
                    return None
        return (_sum(*starts), stride) if (stride := _sum(*strides)) else None

    def _before(self, value: Polynomial) -> Expr:
        """Computed before the loop."""
        words, total = self.words, ZERO
        words.block = self.preheader
        for term, factor in sorted(value.items(), key=lambda each: (not each[0], each[1] < 0)):
            factors: list[Expr] = [*term, word(abs(factor))]
            part = reduce(partial(words.op, "mul"), factors)
            total = words.op("add" if factor > 0 else "sub", total, part)
        return total

    def _stepping(self, start: Polynomial, stride: Polynomial, name: str) -> tuple[Read, Read]:
        """A new variable, and its value for the next trip."""
        variable, first, pace = Read(self.words.variable(name=name)), self._before(start), self._before(stride)
        self.words.block = self.latch
        following = self.words.define(Apply("add", (variable, pace), WORD))
        self.header.phis[variable.register] = {self.preheader: first, self.latch: following}
        self.inside |= {variable.register, following.register}
        self.strides[variable] = stride
        return variable, following

    def _reduce(self, step: Step, atom: Read) -> None:
        if not (evolution := self._evolution(value := self._polynomial(atom))):
            return
        if (key := frozenset(_varying(value).items())) not in self.variables:
            self.variables[key] = self._stepping(*evolution, self._name(value))[0], value.get((), 0)
        variable, own = self.variables[key]
        self.words.rewrite(step, plus(variable, value.get((), 0) - own))

    def _name(self, value: Polynomial) -> str:
        """That of the array."""
        atom = next((term[0] for term, factor in value.items() if len(term) == factor == 1), None)
        return self.graph.array_of(atom) or "at"

    def _count_trips(self) -> None:
        latch = self.latch
        comparison, holds = split_test(latch.condition)
        if not (isinstance(comparison, Apply) and comparison.op in ("eq", "slt", "ult") and comparison.width == 1):
            return
        stays = holds == (latch.targets[0] is self.header)
        left, right = map(self._polynomial, comparison.args)
        evolution = self._evolution(_sum(right, _scaled(left, -1)))
        if evolution is None or _varying(evolution[1]) or stays == (comparison.op == "eq"):
            return
        gap, stride = evolution[0], evolution[1][()]
        span = _sum(_scaled(gap, 1 if stride < 0 else -1), {(): abs(stride)})  # from a step before the first test
        if comparison.op == "eq" or (stride < 0 and self._starts_at_or_above_zero(left, right, -stride)):
            self._promise(span, abs(stride), exact=comparison.op == "eq")
        if comparison.op == "eq" and abs(stride) == 1 and self._only_counts():
            _, fewer = self._stepping(span, {(): -1}, "trips")
            done = equal(fewer, ZERO)
            latch.condition = done if holds else negate(done)

    def _starts_at_or_above_zero(self, counter: Polynomial, limit: Polynomial, stride: int) -> bool:
        """Then no wrapping spoils the distance between the two. The limit must be a plain invariant."""
        evolution = self._evolution(counter)
        plain = list(limit.values()) == [1] and not self._evolution(limit)
        return plain and evolution is not None and evolution[0] == {(): stride}

    def _only_counts(self) -> bool:
        condition, self.latch.condition = self.latch.condition, TRUE
        needed, self.latch.condition = self.graph.needed(), condition
        compared = (atom for each in variables_in(condition) for term in self._polynomial(Read(each)) for atom in term)
        return not any(isinstance(a, Read) and a in self.strides and a.register in needed for a in compared)

    @property
    def _exits(self) -> list[Block]:
        return [block for block in self.blocks if any(target not in self.blocks for target in block.targets)]

    def _promise(self, span: Polynomial, stride: int, exact: bool) -> None:
        match list(_varying(span).items()):
            case [((count,), factor)] if self._exits == [self.latch] and (
                facts := facts_at(self.graph, self.loop.header)
            ):
                least, most = sorted(factor * end + span.get((), 0) for end in range_of(self.words, count, facts))
                multiple = factor * multiple_of(self.graph, count, facts)
                if most <= GREATEST:
                    self.header.trip = trip_counts((least, most), multiple, span.get((), 0), stride, exact)

    def _step_last(self) -> None:
        """Then a variable and its next value are never live together, and can be one."""
        uses = self.graph.uses()
        for phi, incoming in self.header.phis.items():
            following = incoming[self.latch]
            step = self.graph.definitions.get(following.register) if isinstance(following, Read) else None
            if not (Read(phi) in self.strides and step and step.target) or any(self._early_uses(step.target)):
                continue
            if self._exits == [self.latch] or uses[step.target] == 1:
                next(block for block in self.blocks if step in block.steps).steps.remove(step)
                self.latch.steps.append(step)

    def _early_uses(self, variable: Register) -> Iterator[bool]:
        for block in self.blocks:
            yield from (variable in step.reads for step in block.steps)
            yield block is not self.latch and variable in variables_in(block.condition)
            yield from (Read(variable) in each.values() for each in block.phis.values() if block is not self.header)
