"""What holds each time both programs come to one pair of places. `guess` proposes it, and `covers` verifies it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from ppca.check.proof.state import Access, Location, State
from ppca.check.symbolic.algebra import both, extract
from ppca.check.symbolic.facts import Facts, given
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.terms import Term

SOURCE, OUTPUT = 0, 1


class Place(NamedTuple):
    side: int  # `SOURCE` or `OUTPUT`
    location: Location
    low: int = 0  # of a lane, its lowest bit


class Arrival(NamedTuple):
    """Two settled states with the same memory."""

    source: State
    output: State
    facts: Facts
    # Only for the guess:
    tested: Term | None = None  # what the source's last decision established
    fetched: tuple[Access, ...] = ()  # the output's loads on the way here
    counted: bool = False  # the two went round a loop on different tests

    @property
    def states(self) -> tuple[State, State]:
        return self.source, self.output


def refines(memory: Memory, source: Term, output: Term) -> bool:
    """Whether `output` is `source`, except where that is undefined."""
    if source is output or source.is_variable("undefined"):
        return True
    if source.op != "select" or source.deciding is None or not partly_undefined(source):
        return False
    condition, a, b = source.args
    return refines(memory, a, given(memory, condition)(output)) and refines(
        memory, b, given(memory, condition, False)(output)
    )


def partly_undefined(term: Term) -> bool:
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
    parameters: dict[Term, Place] = field(default_factory=dict)  # each is the value at its place
    varying_memory: bool = False
    respelt: frozenset[Location] = frozenset()  # whose terms may be right in another form than an arrival's
    claims: tuple[Term, ...] = ()  # conditions on the parameters

    @property
    def facts(self) -> Facts:
        return reduce(Facts.assuming, self.claims, self.state.facts)

    def covers(self, arrival: Arrival, oracle: Oracle) -> bool:
        """Whether the arrival is this state, for some values of the parameters that meet the claims."""
        instance = self.instance(arrival)
        if instance is None or not arrival.facts.include(self.state.facts):
            return False
        for side, (general, actual) in enumerate(zip(self.state.states, arrival.states, strict=True)):
            for location, term in general.values.items():
                value, expected = actual.values.get(location), instance(term)
                if value is None:
                    if location[0] != "%":  # a variable that was never written may hold anything
                        return False
                elif value is not expected and not self._agree(Place(side, location), value, expected, arrival, oracle):
                    return False
        claims = (claim for claim in map(instance, self.claims) if not oracle.is_evident(arrival.facts, claim))
        return oracle.implies(arrival.facts, reduce(both, claims, oracle.memory.pool.true))

    def instance(self, arrival: Arrival) -> Callable[[Term], Term] | None:
        """Puts the arrival's values for the parameters. None if they may point elsewhere than those do."""
        memory, own = self.state.facts.memory, self.state.source.memory
        values = {}
        for parameter, (side, location, low) in self.parameters.items():
            held = arrival.states[side].values.get(location)
            value = values[parameter] = extract(held, low, parameter.width) if held else parameter
            if not memory.provenance.of(value) <= memory.provenance.of(parameter):
                return None
        if self.varying_memory:
            values[own] = arrival.source.memory
            if overlay := memory.overlays.get(own):
                written = memory.written_since(arrival.source.memory, overlay.beneath)
                if written is None or not written <= overlay.origins:
                    return None
        elif own is not arrival.source.memory:
            return None
        return memory.substitution(values)

    def _agree(self, place: Place, value: Term, expected: Term, arrival: Arrival, oracle: Oracle) -> bool:
        (side, location, _), facts = place, arrival.facts
        if side == SOURCE and refines(facts.memory, value, expected):
            return True
        if facts.chosen(value) is facts.chosen(expected):
            return True
        if location not in self.respelt:
            return False
        return oracle.same(*(facts.simplify(oracle.choices.rechosen(term)) for term in (value, expected)))
