"""Guess the invariant of a packed loop, where a register of the output holds several values of the source.

The output's registers are parted into lanes, and a lane gets a parameter unless it is a load that the source will make
again. Each value of the source is then one of those lanes, or a lane of what the output is about to compute.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from isa.semantics import SCALAR
from ppca.check.proof.guess import LANES, Evidence, Guess, Vector, fields
from ppca.check.proof.invariant import OUTPUT, SOURCE, Arrival, Invariant, Place
from ppca.check.proof.side import Side
from ppca.check.symbolic.algebra import concat, extract, invert
from ppca.check.symbolic.conjunctions import conjuncts
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.terms import Term


class LaneGuess(Guess):
    def __init__(self, evidence: Evidence, side: Side, oracle: Oracle) -> None:
        super().__init__(evidence, side, oracle)
        self.lanes: dict[Vector, Term] = {}  # by their residues

    def invariant(self, look_ahead: bool) -> Invariant:
        outputs, order = set(self.vectors[OUTPUT].values()), self._in_order()
        data = [vector for vector in order if self._is_data(vector)]
        for vector in (each for each in order if each not in data):
            self._relate(vector)
        for vector in (each for each in data if each in outputs):
            if vector[0].width > SCALAR and not self.oracle.has_vector_lanes:
                self._relate(vector)
            else:
                self.terms[vector] = self._related(vector) or self._parted(vector)
        unknown = [vector for vector in data if vector not in outputs]
        self._find_in_future([vector for vector in unknown if not self._related(vector)])
        for vector in (each for each in unknown if each not in self.terms):
            self._relate(vector)
        state = Arrival(self._state(SOURCE), self._state(OUTPUT), self.facts)
        varying = self.shared_memory is not self.arrivals[0].source.memory
        invariant = Invariant(state, self.parameters, varying, frozenset({*state.source.values, *state.output.values}))
        return replace(invariant, claims=tuple(self._claims(invariant)))

    def _ranges(self) -> Iterator[Term]:
        """And a pointer that steps by a register stays aligned."""
        yield from super()._ranges()
        yield from self._alignments()

    # ---- The output

    def _parted(self, vector: Vector) -> Term:
        place = self.places[vector]
        edges = {edge for term in vector if term.op == "cat" for edge in accumulate(piece.width for piece in term.args)}
        is_mask = vector[0].width <= LANES[0]
        inner = range(vector[0].width) if is_mask else (edge for edge in edges if edge % LANES[0] == 0)
        words = range(0, vector[0].width, self.side.machine.word) if vector[0].width > SCALAR else ()
        spans = pairwise(sorted({0, vector[0].width, *inner, *words}))
        return concat([self._lane(fields(vector, low, high - low), place._replace(low=low)) for low, high in spans])

    def _lane(self, vector: Vector, place: Place) -> Term:
        if len(set(vector[: len(self.arrivals)])) == len(set(vector[len(self.arrivals) :] or vector[:1])) == 1:
            return vector[0]
        key = (self.pool.const(0, vector[0].width), *map(self.integers.residue, vector))
        if key not in self.lanes:
            self.lanes[key] = (
                (None if self.oracle.has_vector_lanes else self._reloaded(vector, vector[0].width))
                or self._narrowed(vector, lambda part: self._lane(part, place))
                or self._parameter(vector, place)
            )
        return self.lanes[key]

    def _reloaded(self, vector: Vector, width: int) -> Term | None:
        residues = [self.integers.residue(term) for term in vector]
        vector = tuple(each.args[0] if each.op == "cat" else each for each in residues)
        if any(term.op != "load" or term.width != width for term in vector):
            return None
        addresses = tuple(term.args[1] for term in vector)
        held = (
            self.memory.load(each.source.memory, at, vector[0].width)
            for each, at in zip(self.columns, addresses, strict=True)
        )
        address = self._related(addresses) if tuple(held) == vector else None
        return address and self.memory.load(self.shared_memory, address, vector[0].width)

    # ---- The source

    def _find_in_future(self, vectors: Sequence[Vector]) -> None:
        if not vectors:
            return
        futures = [self.evidence.future(each) for each in self.columns]
        general = self.evidence.future(Arrival(self._state(SOURCE), self._state(OUTPUT), self.facts))
        # Of equal values in a kernel the last is the one that the next trip reads.
        coming = [
            (tuple(f[key] for f in futures), general[key])
            for key in reversed(general)
            if all(key in f for f in futures)
        ]
        coming = [(self._simplified(vector), term) for vector, term in dict.fromkeys(coming) if term.op != "const"]
        # A byte that is owed is best written as the output will store it, and not as a lane that happens to hold it.
        coming.sort(key=lambda each: each[1].width not in LANES)
        prints = [self._print(vector) for vector, _ in coming]
        for vector in vectors:
            if found := self._among(self._simplified(vector), coming, prints) or self._gathered(vector, general):
                self.terms[vector] = found

    def _among(self, vector: Vector, coming: Sequence[tuple[Vector, Term]], prints: Sequence[list[int]]) -> Term | None:
        own = self._print(vector)
        for width, extend in self._extensions(vector):
            for (other, term), theirs in zip(coming, prints, strict=True):
                for low in range(0, term.width - width + 1, width) if (width > 1) == (term.width > 1) else ():
                    alike = all(not (a ^ b >> low) % (1 << width) for a, b in zip(own, theirs, strict=True))
                    if alike and all(map(self.oracle.same, fields(vector, 0, width), fields(other, low, width))):
                        return extend(extract(term, low, width))
        return None

    def _print(self, vector: Vector) -> list[int]:
        return [value for term in vector for value in self.oracle.values(term)]

    def _cleared(self, bit: Term) -> Sequence[Term]:
        return conjuncts(self.integers.value(invert(bit)))
