"""What holds each time both programs come to one pair of places: an invariant, guessed and then verified.

The guess makes one parameter of the values that vary together, keeps the affine relations among them
(Karr, 1976), and writes what the output has computed early as the source is about to compute it.
Only `Invariant.covers` has to be right.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isa.semantics import signed
from ppca.check.proof.state import Location, State
from ppca.check.proof.walker import Walker
from ppca.check.symbolic.facts import Facts, given
from ppca.check.symbolic.linear import parts, subtract, total
from ppca.check.symbolic.memory import Memory, Overlay
from ppca.check.symbolic.terms import Term

Vector = tuple[Term, ...]  # the values of one location, one for each arrival
Row = dict[tuple[int, Term | None], int]  # how a vector differs from its first value, by arrival and atom
Place = tuple[int, Location]  # 0 for the source and 1 for the output


class Arrival(NamedTuple):
    """Two settled states with the same memory."""

    source: State
    output: State
    facts: Facts


def refines(memory: Memory, source: Term, output: Term) -> bool:
    """Whether `output` is `source`, except where that is undefined."""
    if source is output or source.is_variable("undefined"):
        return True
    if source.op != "select" or source.deciding is None or not _partly_undefined(source):
        return False
    condition, a, b = source.args
    return refines(memory, a, given(memory, condition)(output)) and refines(
        memory, b, given(memory, condition, False)(output)
    )


def _partly_undefined(term: Term) -> bool:
    pending, seen = [term], {term}
    while pending:
        term = pending.pop()
        if term.is_variable("undefined"):
            return True
        if term.op == "select":
            pending += [arm for arm in term.args[1:] if arm not in seen]
            seen.update(term.args[1:])
    return False


@dataclass
class Invariant:
    state: Arrival
    parameters: dict[Term, Place] = field(default_factory=dict)  # each is the whole value of its place
    varying_memory: bool = False

    def covers(self, arrival: Arrival) -> bool:
        """Whether the arrival is this state, for some values of the parameters."""
        memory, own = self.state.facts.memory, self.state.source.memory
        states = arrival.source, arrival.output
        values = {}
        for parameter, (side, location) in self.parameters.items():
            value = values[parameter] = states[side].values.get(location, parameter)
            if not memory.provenance.of(value) <= memory.provenance.of(parameter):
                return False
        if self.varying_memory:
            values[own] = arrival.source.memory
            if overlay := memory.overlays.get(own):
                written = memory.written_since(arrival.source.memory, overlay.beneath)
                if written is None or not written <= overlay.origins:
                    return False
        elif own is not arrival.source.memory:
            return False
        instance = memory.substitution(values)
        for side, general in enumerate((self.state.source, self.state.output)):
            for location, term in general.values.items():
                actual, expected = states[side].values.get(location), instance(term)
                if actual is None:
                    if location[0] != "%":  # a variable that was never written may hold anything
                        return False
                elif actual is not expected and not self._excused(side, actual, expected):
                    return False
        return arrival.facts.include(self.state.facts)

    def _excused(self, side: int, actual: Term, expected: Term) -> bool:
        return side == 0 and refines(self.state.facts.memory, actual, expected)


def generalise(arrivals: Sequence[Arrival], walker: Walker) -> Invariant | None:
    """An invariant that covers the arrivals. `walker` is the source's."""
    if len(arrivals) == 1:
        return Invariant(arrivals[0])
    guesses = (_Guess(arrivals, walker).invariant(look_ahead) for look_ahead in (True, False))
    return next((guess for guess in guesses if all(map(guess.covers, arrivals))), None)


class _Pivot(NamedTuple):
    lead: tuple[int, Term | None]
    row: Row
    change: Term  # the term that varies as `row` does


class _Guess:
    def __init__(self, arrivals: Sequence[Arrival], walker: Walker) -> None:
        self.arrivals, self.walker = arrivals, walker
        self.memory, self.pool = walker.side.memory, walker.pool
        self.output = self._vectors([arrival.output for arrival in arrivals])
        self.source = self._vectors([arrival.source for arrival in arrivals])
        self.terms: dict[Vector, Term] = {}
        self.parameters: dict[Term, Place] = {}
        self.values: dict[Term, Vector] = {}  # of each parameter
        self.pivots: list[_Pivot] = []

    def invariant(self, look_ahead: bool) -> Invariant:
        first = self.arrivals[0]
        undefined = self._fill_undefined()
        places: dict[Vector, Place] = {vector: (0, at) for at, vector in self.source.items()}
        alone = [vector for vector in dict.fromkeys(self.output.values()) if vector not in places]
        places |= {vector: (1, at) for at, vector in self.output.items()}
        self.terms = {vector: vector[0] for vector in places if len(set(vector)) == 1}
        computed = [v for v in alone if v not in self.terms and any(term.op != "var" for term in v)]
        early = self._computed_early(computed) if look_ahead else {}
        rows = {vector: _row(vector) for vector in places if vector not in self.terms and vector not in early}
        later = [vector for vector in alone if any(atom for _, atom in rows.get(vector, ()))]
        for vector in sorted((v for v in rows if v not in later), key=lambda v: _twos(*rows[v].values())):
            self._relate(vector, rows[vector], places[vector])

        memory = self._memory()
        values = {at: self.terms[vector] for at, vector in self.source.items()} | undefined
        source = State(first.source.position, values, memory, first.source.last)
        for vector in sorted(later, key=lambda vector: vector[0].serial):
            if not self._compose(vector):
                self._relate(vector, rows[vector], places[vector])
        ahead = self.walker.preview(source) if early else []
        for vector, (step, at) in early.items():
            if step < len(ahead) and at in ahead[step].values:
                self.terms[vector] = ahead[step].values[at]
            else:
                self._relate(vector, _row(vector), places[vector])
        values = {at: self.terms[vector] for at, vector in self.output.items()}
        output = State(first.output.position, values, memory, first.output.last)
        facts = first.facts.shared_with(arrival.facts for arrival in self.arrivals[1:])
        return Invariant(Arrival(source, output, facts), self.parameters, memory is not first.source.memory)

    def _vectors(self, states: Sequence[State]) -> dict[Location, Vector]:
        widths = {at: term.width for state in states for at, term in state.values.items()}
        return {
            at: tuple([self.walker.side.unit(state, at, width) for state in states])
            for at, width in widths.items()
            if at[0] == "%" or all(at in state.values for state in states)
        }

    def _fill_undefined(self) -> dict[Location, Term]:
        """Where the source has no value, let it have the output's. Return those that never have one."""
        never = {}
        for at, vector in list(self.source.items()):
            if len(set(vector)) == 1 and not vector[0].chooses:
                continue
            if all(term.is_variable("undefined") for term in vector):
                never[at] = self.pool.fresh("undefined", at, self.source.pop(at)[0].width)
            elif any(map(_partly_undefined, vector)):
                for other in (self.output.get(at), *self.output.values()):
                    if other and all(
                        a.width == b.width and refines(self.memory, a, b) for a, b in zip(vector, other, strict=True)
                    ):
                        self.source[at] = other
                        break
        return never

    def _computed_early(self, vectors: list[Vector]) -> dict[Vector, tuple[int, Location]]:
        """For values that the source will come to in its next few packets: when, and where."""
        if not vectors:
            return {}
        wanted, found = set(vectors), {}
        previews = [self.walker.preview(arrival.source) for arrival in self.arrivals]
        for step, states in enumerate(zip(*previews, strict=False)):
            for at in states[0].values:
                vector = tuple([state.values.get(at, self.pool.false) for state in states])
                if vector in wanted and vector not in found:
                    found[vector] = step, at
        return found

    def _relate(self, vector: Vector, row: Row, place: Place) -> None:
        """Express a vector through the parameters so far, or else give it its own."""
        width, term = vector[0].width, vector[0]
        for pivot in self.pivots:
            twos = _twos(pivot.row[pivot.lead])
            if pivot.change.width == width and pivot.lead in row and _twos(row[pivot.lead]) >= twos:
                size = 1 << (width - twos)
                times = (row[pivot.lead] >> twos) * pow(pivot.row[pivot.lead] >> twos, -1, size) % size
                times = signed(times, width - twos)
                row = {key: (row.get(key, 0) - times * pivot.row.get(key, 0)) % (1 << width) for key in row | pivot.row}
                row = {key: value for key, value in row.items() if value}
                term = total(((term, 1), (pivot.change, times)))
        if not row:
            self.terms[vector] = term
            return
        parameter = self.terms[vector] = self.pool.fresh("parameter", place[1], width)
        self.parameters[parameter], self.values[parameter] = place, vector
        provenance = self.memory.provenance
        provenance.parameters[parameter] = frozenset().union(*map(provenance.of, vector))
        if width == provenance.stack.width:
            self.pivots.append(_Pivot(min(row, key=lambda key: _twos(row[key])), row, subtract(parameter, term)))

    def _compose(self, vector: Vector) -> bool:
        """Try a vector as one function of the others, as a hoisted invariant is."""
        count = len(vector)
        instances: list[Callable[[Term], Term]] = [
            self.memory.substitution({parameter: values[n] for parameter, values in self.values.items()})
            for n in range(count)
        ]
        for n in range(min(count, 3)):
            known = {other[n]: term for other, term in self.terms.items() if other[n].op != "const"}
            candidate = self.memory.substitution({a: b for a, b in known.items() if a is not b})(vector[n])
            if all(instance(candidate) is term for instance, term in zip(instances, vector, strict=True)):
                self.terms[vector] = candidate
                return True
        return False

    def _memory(self) -> Term:
        memories = list(dict.fromkeys(arrival.source.memory for arrival in self.arrivals))
        if len(memories) == 1:
            return memories[0]
        varying = self.pool.fresh("parameter", "memory", 0)
        common = set.intersection(*(set(self.memory.ancestors(memory)) for memory in memories))
        if common:
            beneath = max(common, key=lambda term: term.serial)
            written = (self.memory.written_since(memory, beneath) or () for memory in memories)
            self.memory.overlays[varying] = Overlay(beneath, frozenset().union(*written))
        return varying


def _row(vector: Vector) -> Row:
    row: Row = {}
    for index, term in enumerate(vector):
        if term is not vector[0]:
            constant, atoms = parts(subtract(term, vector[0]))
            row |= {(index, atom): times for atom, times in ((None, constant), *atoms) if times}
    return row


def _twos(*numbers: int) -> int:
    """The highest power of two that divides them all, as its exponent."""
    return min((number & -number).bit_length() - 1 for number in numbers)
