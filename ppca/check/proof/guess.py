"""Guess an invariant from the arrivals at a join. Nothing here has to be right: `Invariant.covers` decides.

The guess makes one parameter of the values that vary together, and keeps the affine relations among them
(Karr, 1976). What one program has computed early is written as the other is about to compute it. As a rule
the output is the early one. At a pipelined kernel it is the source, whose trips the output has yet to drain.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby, islice
from operator import or_
from typing import NamedTuple

from isa.machine import units_of
from isa.semantics import SCALAR, signed
from ppca.check.proof.invariant import OUTPUT, SOURCE, Arrival, Invariant, Place, partly_undefined, refines
from ppca.check.proof.side import Side
from ppca.check.proof.state import PASSES, Location, State
from ppca.check.symbolic.algebra import both, concat, equal, extract, invert, operate, select, sign_extend, within
from ppca.check.symbolic.conjunctions import conjuncts
from ppca.check.symbolic.linear import displace, parts, split, subtract, total
from ppca.check.symbolic.memory import Overlay
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.origins import Origins
from ppca.check.symbolic.terms import Term, subterms

LANES = (8, 16)  # that are narrower than a word
ALIGNMENTS = (1, 2, 3)  # in bits
MOST_LIKE = 3  # values that are put to z3, to stand for one vector

Vector = tuple[Term, ...]  # the values of one location, one for each arrival
Row = dict[tuple[int, Term | None], int]  # how a vector differs from its first value, by arrival and atom
Future = dict[tuple[int, Location], Term]  # what a program computes next, by packet and location


class Evidence(NamedTuple):
    arrivals: Sequence[Arrival]
    # The arrivals that settled this loop when it was last entered. They show what varies, so that an inner
    # loop is not discovered anew for each guess at the loops round it.
    precedent: Sequence[Arrival]
    early: int  # `SOURCE` or `OUTPUT`
    future: Callable[[Arrival], Future]  # of the other one


class _Pivot(NamedTuple):
    lead: tuple[int, Term | None]
    row: Row
    change: Term  # the term that varies as `row` does


class Guess:
    def __init__(self, evidence: Evidence, side: Side, oracle: Oracle) -> None:
        self.evidence, self.side, self.oracle = evidence, side, oracle
        self.arrivals, self.columns = evidence.arrivals, [*evidence.arrivals, *evidence.precedent]
        self.memory, self.pool = side.memory, side.pool
        self.vectors = [self._vectors([each.states[which] for each in self.columns]) for which in (SOURCE, OUTPUT)]
        self.undefined = self._fill_undefined()
        self.places = {
            vector: Place(which, at) for which in (SOURCE, OUTPUT) for at, vector in self.vectors[which].items()
        }
        self.rows = {vector: row for vector in self.places if (row := self._row(vector))}
        self.terms = {vector: vector[0] for vector in self.places if vector not in self.rows}
        self.parameters: dict[Term, Place] = {}
        self.values: dict[Term, Vector] = {}  # of each parameter
        self.integers, self.respelt = oracle.integers, set[Location]()
        self.pivots: list[_Pivot] = []
        controllers = side.machine.controllers
        counters = units_of([register for each in controllers for register in (each.start, each.end, each.count)])
        self.modes = (
            frozenset().union(*(each.closer.read_units - each.closer.written_units for each in controllers)) - counters
        )
        self.shared_memory = self._memory()
        self.facts = self.arrivals[0].facts.shared_with(each.facts for each in self.arrivals[1:])

    def invariant(self, look_ahead: bool) -> Invariant:
        early, passes = self.evidence.early, self.vectors[OUTPUT].get(PASSES)
        varying = self.shared_memory is not self.arrivals[0].source.memory
        if look_ahead and varying:
            self._reload()
        shared = {*self.vectors[1 - early].values(), passes}
        alone = [v for v in self.rows if v not in shared and not self._is_counter(v)]
        for vector in self._in_order():
            if vector not in alone:
                self._relate(vector)
        if look_ahead:
            self._take_from_future([vector for vector in alone if any(term.op != "var" for term in vector)])
        for vector in sorted(alone, key=lambda vector: vector[0].serial):
            if vector not in self.terms and not (look_ahead and self._compose(vector)):
                self._relate(vector)
        state = Arrival(self._state(SOURCE), self._state(OUTPUT), self.facts)
        respelt = self.modes.union(self.respelt, state.source.values if early == SOURCE else ())
        invariant = Invariant(state, self.parameters, varying, respelt)
        return replace(invariant, claims=tuple(self._claims(invariant)))

    # ---- Vectors

    def _in_order(self) -> list[Vector]:
        """Those that vary, each after any that it may be a multiple of."""
        passes = self.vectors[OUTPUT].get(PASSES)
        return sorted(self.rows, key=lambda vector: (vector != passes, _twos(*self.rows[vector].values())))

    def _is_counter(self, vector: Vector) -> bool:
        """Only whole words are related by their steps. A byte that is cut from one steps too, but is computed."""
        return vector[0].width == self.side.machine.word and not any(atom for _, atom in self.rows[vector])

    def _vectors(self, states: Sequence[State]) -> dict[Location, Vector]:
        widths = {at: term.width for state in states for at, term in state.values.items()}
        return {
            at: tuple([self.side.unit(state, at, width) for state in states])
            for at, width in widths.items()
            if at[0] == "%" or all(at in state.values for state in states)
        }

    def _fill_undefined(self) -> dict[Location, Term]:
        """Where the source has no value, let it have the output's. Return those that never have one."""
        never, (source, output) = {}, self.vectors
        for at, vector in list(source.items()):
            if len(set(vector)) == 1 and not vector[0].chooses:
                continue
            if all(term.is_variable("undefined") for term in vector):
                never[at] = self.pool.fresh("undefined", at, source.pop(at)[0].width)
            elif any(map(partly_undefined, vector)):
                for other in (output.get(at), *output.values()):
                    if other and all(
                        a.width == b.width and refines(self.memory, a, b) for a, b in zip(vector, other, strict=True)
                    ):
                        source[at] = other
                        break
        return never

    def _row(self, vector: Vector) -> Row:
        row: Row = {}
        for index, term in enumerate(vector):
            first = vector[0 if index < len(self.arrivals) else len(self.arrivals)]
            if term is not first:
                change = subtract(term, first)
                constant, atoms = parts(self.columns[index].facts.chosen(change) if first.chooses else change)
                row |= {(index, atom): times for atom, times in ((None, constant), *atoms) if times}
        return row

    def _state(self, which: int) -> State:
        first = self.arrivals[0].states[which]
        values = {at: self.terms[vector] for at, vector in self.vectors[which].items() if vector in self.terms}
        values |= self.undefined if which == SOURCE else {}
        return State(first.position, values, self.shared_memory, first.last, heads=first.heads)

    def _instances(self) -> list[Callable[[Term], Term]]:
        """For each arrival, what puts its values for the parameters so far."""
        values = self.values | {self.shared_memory: tuple(each.source.memory for each in self.arrivals)}
        columns = range(len(self.arrivals))
        return [self.memory.substitution({a: b[n] for a, b in values.items() if a is not b[n]}) for n in columns]

    def _simplified(self, vector: Vector) -> Vector:
        return tuple(each.facts.simplify(term) for each, term in zip(self.columns, vector, strict=False))

    # ---- Ways to write a vector

    def _relate(self, vector: Vector) -> None:
        """Express a vector through the parameters so far, or else give it its own."""
        (term, row), place = self._eliminated(vector), self.places[vector]
        if not row:
            self.terms[vector] = term
            return
        if self.oracle.has_lanes and (narrow := self._narrowed(vector, lambda part: self._parameter(part, place))):
            self.terms[vector] = narrow  # a packed loop may come to rely on its range
            self.respelt |= {at for side in self.vectors for at, each in side.items() if each == vector}
            return
        parameter = self.terms[vector] = self._parameter(vector, place)
        if place.location in self.modes:
            self.terms[vector] = _with_common_bits(vector, parameter)
        elif parameter.width == self.memory.provenance.stack.width:
            self.pivots.append(_Pivot(min(row, key=lambda key: _twos(row[key])), row, subtract(parameter, term)))

    def _related(self, vector: Vector) -> Term | None:
        term, row = self._eliminated(vector)
        return None if row else term

    def _eliminated(self, vector: Vector) -> tuple[Term, Row]:
        """As much of it as the parameters so far explain, and the rest."""
        width, term, row = vector[0].width, vector[0], self.rows.get(vector) or self._row(vector)
        for pivot in self.pivots:
            if pivot.lead not in row or pivot.change.width != width:
                continue
            if _twos(row[pivot.lead]) >= (twos := _twos(pivot.row[pivot.lead])):
                size = 1 << (width - twos)
                times = (row[pivot.lead] >> twos) * pow(pivot.row[pivot.lead] >> twos, -1, size) % size
                times = signed(times, width - twos)
                row = {key: (row.get(key, 0) - times * pivot.row.get(key, 0)) % (1 << width) for key in row | pivot.row}
                row = {key: value for key, value in row.items() if value}
                term = total(((term, 1), (pivot.change, times)))
        return term, row

    def _parameter(self, vector: Vector, place: Place) -> Term:
        parameter = self.pool.fresh("parameter", place.location, vector[0].width)
        self.parameters[parameter], self.values[parameter] = place, vector
        self.memory.provenance.parameters[parameter] = self._origins(vector)
        return parameter

    def _narrowed(self, vector: Vector, write: Callable[[Vector], Term]) -> Term | None:
        """As an extension of its low bits. A sum that is still small will not stay so, nor will a constant."""
        if vector[0].width > SCALAR:
            return None
        kinds = {self.integers.value(term).op for term in vector}
        for width, extend in (
            islice(self._extensions(vector), 1, None) if "sum" not in kinds and kinds != {"const"} else ()
        ):
            return extend(write(fields(vector, 0, width)))
        return None

    def _extensions(self, vector: Vector) -> Iterator[tuple[int, Callable[[Term], Term]]]:
        """The widths from which it is an extension, each with that. Its own comes first."""
        yield (whole := vector[0].width), lambda term: term
        for width in (each for each in LANES if each < whole):
            ends = [end for term in vector for end in self.integers.range(self.integers.value(term))]
            if min(ends) >= 0 and not max(ends) >> width:
                yield width, lambda term: concat((term, self.pool.const(0, whole - term.width)))
            elif -(1 << width - 1) <= min(ends) <= max(ends) < 1 << width - 1:
                yield width, lambda term: sign_extend(term, whole)

    def _origins(self, vector: Vector) -> Origins:
        origins = [self.memory.provenance.of(term) for term in vector]
        own, earlier = origins[: len(self.arrivals)], origins[len(self.arrivals) :]
        return frozenset().union(*own, *(each - earlier[0] for each in earlier))

    def _take_from_future(self, vectors: list[Vector]) -> None:
        if not vectors:
            return
        futures = [self.evidence.future(each) for each in self.columns]
        coming: dict[Vector, tuple[int, Location]] = {}
        drains = self.evidence.early == SOURCE
        # Of equal values in a kernel the last is the one that the next trip reads.
        for key in reversed(futures[0]) if drains else futures[0]:
            if all(key in future for future in futures):
                coming.setdefault(tuple([future[key] for future in futures]), key)
        found = {vector: coming.get(vector) or (self._alike(vector, coming) if drains else None) for vector in vectors}
        if drains or any(found.values()):
            general = self.evidence.future(Arrival(self._state(SOURCE), self._state(OUTPUT), self.facts))
            self.terms |= {vector: general[key] for vector, key in found.items() if key and key in general}
            for vector in vectors:
                if vector not in self.terms and (bit := self._gathered(vector, general)):
                    self.terms[vector] = bit

    def _alike(self, vector: Vector, coming: dict[Vector, tuple[int, Location]]) -> tuple[int, Location] | None:
        """The same values, computed in another way."""
        own = self._simplified(vector)

        def all_are(related: Callable[[Term, Term], bool], other: Vector) -> bool:
            pairs = list(zip(self.columns, own, other, strict=True))
            return all(related(a, each.facts.simplify(b)) for each, a, b in reversed(pairs))

        likely = [other for other in coming if other[0].width == own[0].width and all_are(self.oracle.resemble, other)]
        # Samples seldom carry into a high word, so those of a long sum all look alike. Their inputs tell them apart.
        likely.sort(key=lambda other: len(_inputs(own) ^ _inputs(self._simplified(other))))
        return next((coming[other] for other in likely[:MOST_LIKE] if all_are(self.oracle.same, other)), None)

    def _gathered(self, vector: Vector, future: Future) -> Term | None:
        """Sticky bits gather from several trips at once. Of all that may come to set them, take what has."""
        location = self.places[vector][1]
        later = [term for (_, at), term in future.items() if at == location]
        if location not in self.side.machine.sticky or not later:
            return None
        instances, (raised, otherwise) = self._instances(), _raised(later[-1])
        cleared = [set(self._cleared(_raised(term)[0])) for term in self._simplified(vector)]

        def has_come(part: Term) -> bool:
            values = self._simplified(tuple(instance(part) for instance in instances))
            return all(
                held.issuperset(self._cleared(invert(each))) for each, held in zip(values, cleared, strict=False)
            )

        kept = filter(has_come, conjuncts(invert(raised)))
        return select(reduce(both, kept, self.pool.true), otherwise, self.pool.const(-1, otherwise.width))

    def _cleared(self, bit: Term) -> Sequence[Term]:
        """The conditions that all hold where it is clear."""
        return conjuncts(invert(bit))

    def _compose(self, vector: Vector) -> bool:
        """Try a vector as one function of the others, as a hoisted invariant is."""
        instances = self._instances()
        for n in range(min(len(instances), 3)) if len(instances) > 1 else ():
            known = {other[n]: term for other, term in self.terms.items() if other[n].op != "const"}
            candidate = self.memory.substitution({a: b for a, b in known.items() if a is not b})(vector[n])
            if all(instance(candidate) is term for instance, term in zip(instances, vector, strict=False)):
                self.terms[vector] = candidate
                return True
        return False

    # ---- Memory

    def _memory(self) -> Term:
        groups = [[each.source.memory for each in group] for group in (self.arrivals, self.evidence.precedent) if group]
        if all(len(set(group)) == 1 for group in groups):
            return groups[0][0]
        varying, overlays = self.pool.fresh("parameter", "memory", 0), [self._overlay(group) for group in groups]
        if overlays[0] and overlays[-1]:
            self.memory.overlays[varying] = Overlay(overlays[0].beneath, overlays[0].origins | overlays[-1].origins)
        return varying

    def _overlay(self, memories: list[Term]) -> Overlay | None:
        memories = list(dict.fromkeys(memories))
        if not (common := set.intersection(*(set(self.memory.ancestors(memory)) for memory in memories))):
            return None
        beneath = max(common, key=lambda term: term.serial)
        return Overlay(beneath, frozenset().union(*(self.memory.written_since(m, beneath) or () for m in memories)))

    def _reload(self) -> None:
        """What only the output holds of memory was hoisted, and is what the source would load now."""
        ours = set(self.vectors[SOURCE].values())
        hoisted = {vector: term for vector, term in self.terms.items() if term.op != "const" and vector not in ours}
        if not hoisted:
            return
        known, reloaded = set(_parts(term for vector, term in self.terms.items() if vector in ours)), {}
        held = [(term.args[1], term.width) for term in _parts(hoisted.values()) if term.op == "load"]
        for address, width in dict.fromkeys([*held, *((a.address, 8 * a.size) for a in self.arrivals[0].fetched)]):
            value, *others = (self.memory.load(each.source.memory, address, width) for each in self.arrivals)
            if value.op != "const" and value not in known and set(others) <= {value}:
                reloaded[value] = self.memory.load(self.shared_memory, address, width)
        self.terms |= zip(hoisted, map(self.memory.substitution(reloaded), hoisted.values()), strict=True)

    # ---- Claims

    def _claims(self, invariant: Invariant) -> Iterator[Term]:
        instances = [(each.facts, invariant.instance(each)) for each in self.arrivals]
        for claim in self._last_test():
            if all(instance and facts.look_up(instance(claim)) for facts, instance in instances):
                yield claim
        promises = (each.hint.kind for own in self.side.listing.promises.values() for each in own)
        lasting = self._alignments() if self.oracle.has_lanes and "aligned" in promises else ()
        ranges = self._ranges() if any(each.counted for each in self.columns) else ()
        for claim in dict.fromkeys((*ranges, *lasting)):
            if all(instance and self.oracle.implies(facts, instance(claim)) for facts, instance in instances):
                yield claim
        for claim in (
            self._unsaturated(invariant.state) if self.oracle.has_lanes and not self.oracle.has_vector_lanes else ()
        ):
            if all(instance and self.oracle.is_evident(facts, instance(claim)) for facts, instance in instances):
                yield claim

    def _alignments(self) -> Iterator[Term]:
        for parameter, place in self.parameters.items():
            if (
                parameter.width == self.side.machine.word
                and place.location != PASSES
                and not self._is_data(self.values[parameter])
            ):
                yield from (within(extract(parameter, 0, bits), (0, 1)) for bits in ALIGNMENTS)

    def _is_data(self, vector: Vector) -> bool:
        """Or else a pointer or a count, which may also have been loaded."""
        atoms = [atom for _, atom in self.rows.get(vector) or self._row(vector) if atom]
        return (
            any(part.op == "load" or part.width < LANES[0] for part in subterms(*atoms))
            or vector[0].width != self.side.machine.word
        )

    def _unsaturated(self, state: Arrival) -> Iterator[Term]:
        """No value in flight will set a sticky bit. A parameter has lost the range that showed it."""
        sticky, future = self.side.machine.sticky, self.evidence.future
        if any(step >= 0 and at in sticky for step, at in future(self.arrivals[0])):
            later = {at: term for (_, at), term in future(state).items() if at in sticky and term.width == 1}
            yield from (part for term in later.values() for part in conjuncts(invert(term)))

    def _last_test(self) -> Iterator[Term]:
        """The count of a later loop may rely on the branch that leads to it."""
        column = min(1, len(self.arrivals) - 1)  # always the same, so that a claim that fails stays dropped
        tested = self.arrivals[column].tested
        if tested and not self.facts.look_up(tested):
            general = {}
            for vector in self.rows:
                base, offset = split(vector[column])
                if base.op != "const":
                    general[base] = displace(self.terms[vector], -offset)
            yield self.memory.substitution(general)(tested)

    def _ranges(self) -> Iterator[Term]:
        """A counter of the output's own has not run out, nor wrapped round."""
        passes, ours = self.terms[self.vectors[OUTPUT][PASSES]], set(self.vectors[SOURCE].values())
        controllers = {each.count.units[0]: each for each in self.side.machine.controllers}
        for at, vector in self.vectors[OUTPUT].items():
            count, controller = self.terms[vector], controllers.get(at)
            counts_down = count.width == passes.width and count is subtract(vector[0], passes)
            if vector in self.rows and (controller or (counts_down and vector not in ours)):
                if counts_down:
                    yield invert(operate("ult", (vector[0], passes), 1))
                if not (controller and controller.extra_passes):
                    yield invert(equal(count, self.pool.const(0, count.width)))
            elif vector in self.rows and vector not in ours and _is_positive(vector, self.arrivals[0]):
                yield operate("slt", (self.pool.const(0, count.width), count), 1)  # a distance that is left
                yield invert(operate("slt", (vector[0], count), 1))


def fields(vector: Vector, low: int, width: int) -> Vector:
    return tuple(extract(term, low, width) for term in vector)


def _raised(sticky: Term) -> tuple[Term, Term]:
    """The condition on which all its bits are set, and what they hold otherwise."""
    pool, ones = sticky.pool, sticky.pool.const(-1, sticky.width)
    if sticky.width == 1:
        return sticky, pool.false
    if sticky.op != "select" or ones not in sticky.args[1:]:
        return pool.false, sticky
    condition, a, b = sticky.args
    return (condition, b) if a is ones else (invert(condition), a)


def _with_common_bits(vector: Vector, parameter: Term) -> Term:
    """A register that enables loops has a field for each, and an inner loop leaves the outer's alone."""
    pieces, low = [], 0
    for common, bits in groupby(len({extract(term, bit, 1) for term in vector}) == 1 for bit in range(parameter.width)):
        width = len(list(bits))
        pieces.append(extract(vector[0] if common else parameter, low, width))
        low += width
    return concat(pieces)


def _is_positive(vector: Vector, arrival: Arrival) -> bool:
    """At first. A constant counts only if it then falls, since any pointer or index may start at one."""
    first = vector[0]
    if first.op == "const":
        return any(term.op == "const" and 0 < term.data < signed(first.data, first.width) for term in vector)
    return first.width > 1 and arrival.facts.shows(operate("slt", (first.pool.const(0, first.width), first), 1))


def _parts(terms: Iterable[Term]) -> Iterator[Term]:
    """What the values are computed from, other than by way of memory or a device."""
    return subterms(*terms, within=lambda term: term.op != "observed" and bool(term.width))


def _inputs(terms: Iterable[Term]) -> set[Term]:
    return {term for term in _parts(terms) if term.op in ("load", "var")}


def _twos(*numbers: int) -> int:
    """The highest power of two that divides them all, as its exponent."""
    bits = reduce(or_, numbers)
    return (bits & -bits).bit_length() - 1
