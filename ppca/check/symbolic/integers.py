"""A normal form in which a value is the same at any width, so that a lane meets the word that the source computes.

A term becomes an integer that is congruent to it, modulo its width: a polynomial over atoms whose ranges are known.
Where the range shows that nothing wraps round, an extension or a truncation leaves no trace. Integers are terms too,
of a width that none of them overflows.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce
from itertools import pairwise
from math import gcd
from typing import Literal

from isa.semantics import signed
from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import BITWISE, as_test, bitwise, concat, extract, invert, select, sign_extend, within
from ppca.check.symbolic.linear import displace, from_parts, multiply, parts, subtract, total
from ppca.check.symbolic.terms import Pool, Term, bottom_up, by_age

WIDE = 80
NARROW = (8, 16)
LIMIT = 1 << WIDE - 2  # an integer that might be larger has wrapped round, and has no range
Range = tuple[int, int]
Extreme = Literal["min", "max"]
ANYTHING = (-LIMIT, LIMIT)


class Integers:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.ranges: dict[Term, Range] = {}  # of the atoms
        self._values: dict[Term, Term] = {}
        self._wrapped: dict[Term, tuple[Term, int]] = {}  # an atom that is some low bits of an integer
        self._floors: dict[Term, tuple[Term, int]] = {}  # one that is an integer, shifted down
        self._extremes: dict[Term, tuple[Extreme, frozenset[Term]]] = {}
        self._exact: dict[tuple[Term, int, int], Term] = {}
        self.reduced = cache(self._reduced)

    def value(self, term: Term) -> Term:
        """An integer that is congruent to it; or, of a condition, a condition on integers."""
        return bottom_up(term, self._values, self._value, _operands)

    def residue(self, term: Term) -> Term:
        """One for many terms that are equal."""
        return self.reduced(self.value(term), term.width) if term.width > 1 else self.value(term)

    def range(self, integer: Term, assumed: Mapping[Term, Range] = {}) -> Range:
        if integer in assumed:
            return assumed[integer]
        constant, atoms = parts(integer)
        low = high = signed(constant, WIDE)
        for atom, times in atoms:
            ends = [end * signed(times, WIDE) for end in self._range_of(atom, assumed)]
            low, high = low + min(ends), high + max(ends)
        return (low, high) if -LIMIT < low <= high < LIMIT else ANYTHING

    def _range_of(self, atom: Term, assumed: Mapping[Term, Range]) -> Range:
        if assumed and atom not in assumed and atom in self._extremes:
            kind, members = self._extremes[atom]
            return _extreme_range(kind, [self.range(each, assumed) for each in members])
        if atom.op == "mul" and atom not in self.ranges:
            self.ranges[atom] = reduce(_product, map(self.range, atom.args))
        return assumed.get(atom) or self.ranges.get(atom, ANYTHING)

    def _number(self, value: int) -> Term:
        return self.pool.const(value, WIDE)

    def _atom(self, term: Term, low: int, high: int) -> Term:
        if low == high:
            return self._number(low)
        if term.op not in ("const", "sum"):
            known = self.ranges.get(term, ANYTHING)
            self.ranges[term] = max(low, known[0]), min(high, known[1])
        return term

    # ---- From terms

    def _value(self, term: Term) -> Term:
        args = [self._values[each] for each in _operands(term)]
        if _respelt(term):
            return args[0]
        if term.width == 1:
            return self._truth(term, args) if args else term
        match term.op if args or term.op == "const" else "":
            case "const":
                return self._number(signed(term.data, term.width))
            case "sum":
                factors = (signed(each, term.width) for each in term.data[1])
                return total(zip(args, factors, strict=True), signed(term.data[0], term.width))
            case "mul":  # a truth value is its own square
                return args[0] if len({*args}) == 1 and self.range(args[0]) == (0, 1) else reduce(multiply, args)
            case "sext":
                return self._extended(term.args[0], is_signed=True)
            case "cat":
                lows = [sum(piece.width for piece in term.args[:number]) for number in range(len(args))]
                return total(
                    (self._extended(piece, False), 1 << low) for piece, low in zip(term.args, lows, strict=True)
                )
            case "slice":
                return self._floor(args[0], term.data, term.width)
            case "select":
                # The arms of a minimum must be read as its comparison reads them.
                readings = (
                    [self._fitted(arm, term.width, least) for arm in args[1:]] for least in (-1 << term.width - 1, 0)
                )
                plain = self._chosen(*args)
                others = () if plain in self._extremes else (self._chosen(args[0], *arms) for arms in readings)
                return next((each for each in others if each in self._extremes), plain)
            case "and" | "or" | "xor":
                return self._bitwise(term.op, args)
        if args:  # it stays as it is, on arguments that are spelt in one way
            spelt = {old: self._narrow(new, old.width) for old, new in zip(_operands(term), args, strict=True)}
            term = self.pool.make(term.op, tuple(spelt.get(each, each) for each in term.args), term.width, term.data)
        if not term.width:
            return term
        return self._atom(concat((term, self.pool.const(0, WIDE - term.width))), 0, (1 << term.width) - 1)

    def _narrow(self, integer: Term, width: int) -> Term:
        return extract(self.reduced(integer, width), 0, width) if width > 1 else integer

    def _extended(self, term: Term, is_signed: bool) -> Term:
        value, width = self._values[term], term.width
        if width == 1:
            return self._chosen(value, self._number(-1 if is_signed else 1), self._number(0))
        return self._fitted(value, width, -(1 << width - 1) if is_signed else 0)

    def _fitted(self, value: Term, width: int, least: int) -> Term:
        """The congruent integer from `least` up."""
        key = (residue := self.reduced(value, width)), width, least
        if key not in self._exact:
            found = self._shifted_into(residue, least, width) or self._shifted_into(value, least, width)
            if not found and value.op == "select":
                found = self._chosen(value.args[0], *(self._fitted(arm, width, least) for arm in value.args[1:]))
            self._exact[key] = found or self._wrap(residue, width, least)
        return self._exact[key]

    def _shifted_into(self, integer: Term, least: int, width: int) -> Term | None:
        """A congruent one that lies between `least` and the next number that is congruent to that."""
        low, high = self.range(integer)
        turns = (low - least) >> width
        return displace(integer, -turns << width) if (high - least) >> width == turns else None

    def _wrap(self, residue: Term, width: int, least: int) -> Term:
        bits = extract(residue, 0, width)
        atom = sign_extend(bits, WIDE) if least else concat((bits, self.pool.const(0, WIDE - width)))
        if atom is not residue:
            self._wrapped.setdefault(atom, (residue, width))
        return self._atom(atom, least, least + (1 << width) - 1)

    def _truth(self, term: Term, args: list[Term]) -> Term:
        match term.op:
            case "not":
                return invert(args[0])
            case "and" | "xor":
                return bitwise(term.op, args)
            case "select":
                return select(*args)
            case "ult" | "slt":
                difference = subtract(*(self._extended(each, term.op == "slt") for each in term.args))
                return self._test(difference, lambda value: value < 0, [0])
            case "in":
                (tested,), size = term.args, 1 << term.args[0].width
                for members in (term.data, ranges.complement(term.data)):
                    if (only := ranges.only_member(members, tested.width)) is not None:
                        is_zero = self._is_zero(displace(args[0], -only), tested.width)
                        return is_zero if members is term.data else invert(is_zero)
                integer = self._shifted_into(args[0], 0, tested.width) or self._extended(tested, is_signed=True)
                points = [point - turn for point in (0, *term.data) for turn in (0, size)]
                return self._test(integer, lambda value: ranges.contains(term.data, value % size), points)
            case "slice":
                return extract(self.reduced(args[0], term.data + 1), term.data, 1)
        return term

    def _is_zero(self, integer: Term, width: int) -> Term:
        """Modulo `width` bits. A number that cannot reach a narrower modulus is tested modulo that."""
        for narrow in (each for each in NARROW if each < width):
            if max(map(abs, self.range(self.reduced(integer, width)))) < 1 << narrow:
                return self._is_zero(integer, narrow)
        residue = self.reduced(integer, width)
        small = residue if max(map(abs, self.range(residue))) < 1 << width else self._fitted(residue, width, 0)
        return self._test(small, lambda value: not value, [0, 1])

    def _test(self, integer: Term, holds: Callable[[int], bool], points: Iterable[int]) -> Term:
        """`holds` changes only at `points`. Beyond the range it stays as it is at the ends."""
        low, high = self.range(integer)
        if not (inside := [point for point in points if low < point <= high and holds(point) != holds(point - 1)]):
            return self.pool.const(holds(low), 1)
        edges = {point % (1 << WIDE) for point in (*inside, 1 << WIDE - 1)}
        return within(
            integer, ranges.sampled(edges, lambda value: holds(min(max(signed(value, WIDE), low), high)), WIDE)
        )

    # ---- Atoms

    def _floor(self, integer: Term, places: int, width: int) -> Term:
        """Only `width` bits of the result count."""
        integer = self.reduced(integer, places + width)
        if integer in self._floors:
            integer, places = self._floors[integer][0], places + self._floors[integer][1]
        constant, atoms = parts(integer)
        constant, factors = signed(constant, WIDE), {atom: signed(times, WIDE) for atom, times in atoms}
        whole = {atom: times >> places for atom, times in factors.items() if not times % (1 << places)}
        rest = {atom: times for atom, times in factors.items() if atom not in whole}
        twos = gcd(1 << places, *rest.values()).bit_length() - 1
        scaled = {atom: times >> twos for atom, times in rest.items()}
        inner, places = from_parts(self.pool, constant % (1 << places) >> twos, scaled, WIDE), places - twos
        low, high = self.range(inner)
        if (low, high) == ANYTHING:
            return self._wrap(sign_extend(extract(integer, places + twos, WIDE - places - twos), WIDE), width, 0)
        atom = self._atom(sign_extend(extract(inner, places, WIDE - places), WIDE), low >> places, high >> places)
        if atom.op != "const" and atom is not inner:
            self._floors.setdefault(atom, (inner, places))
        return total(((atom, 1), *whole.items()), constant >> places + twos)

    def _bitwise(self, name: str, args: list[Term]) -> Term:
        ends = [self.range(each) for each in args]
        if ANYTHING in ends:
            return bitwise(name, args)
        size, highs = (
            1 << max(end.bit_length() for pair in ends for end in pair),
            [high for low, high in ends if low >= 0],
        )
        if name == "and" and highs:
            return self._atom(bitwise(name, args), 0, min(highs))
        return self._atom(bitwise(name, args), 0 if len(highs) == len(args) else -size, size - 1)

    def _chosen(self, condition: Term, a: Term, b: Term) -> Term:
        if condition.op == "const" or a is b:
            return a if condition is not self.pool.false else b
        base, members = as_test(condition)
        low, high = self.range(base) if base.width == WIDE else ANYTHING

        def holds(value: int) -> bool:
            return ranges.contains(members, value % (1 << WIDE))

        points = {0, *(signed(point, WIDE) for point in members)}
        edges = [point for point in points if low < point <= high and holds(point) != holds(point - 1)]
        if (low, high) == ANYTHING or len(edges) != 1:
            ends = (*self.range(a), *self.range(b))
            return self._atom(select(condition, a, b), min(ends), max(ends))
        (edge,), (above, below) = edges, (a, b) if holds(high) else (b, a)
        if kind := _extreme_kind(base, edge, subtract(above, below)):
            return self._extreme(kind, a, b)
        ends = (*self.range(below, {base: (low, edge - 1)}), *self.range(above, {base: (edge, high)}))
        return self._atom(select(condition, a, b), min(ends), max(ends))

    def _extreme(self, kind: Extreme, a: Term, b: Term) -> Term:
        """Of all that the two are the extremes of, in one order."""
        for first, second in (a, b), (b, a):  # a clamp that only ever meets its limit
            if second.op == "const" and self.range(first)[kind == "min"] == self.range(second)[0]:
                return first
        own = (self._extremes[each][1] if self._extremes.get(each, ("",))[0] == kind else {each} for each in (a, b))
        result, *others = members = by_age(frozenset[Term]().union(*own))
        for count, other in enumerate(others, 2):
            less = self._test(subtract(result, other), lambda value: value < 0, [0])
            low, high = _extreme_range(kind, [self.range(result), self.range(other)])
            if total(((result, 1), (other, 1))) is self._number(0):  # a magnitude
                low, high = (max(low, 0), high) if kind == "max" else (low, min(high, 0))
            chosen = select(less, *((result, other) if kind == "min" else (other, result)))
            if chosen.op == "select" and chosen not in (result, other):
                self._extremes.setdefault(chosen, (kind, frozenset(members[:count])))
            result = self._atom(chosen, low, high)
        return result

    # ---- Residues

    def _reduced(self, integer: Term, width: int) -> Term:
        """A plainer one that is congruent to it."""
        constant, atoms = parts(integer)
        plainer = (
            total(((self._reduced_atom(atom, width), times) for atom, times in atoms), constant)
            if integer.op != "const"
            else integer
        )
        constant, atoms = parts(plainer)
        factors = {atom: signed(times % (1 << width), width) for atom, times in atoms}
        return from_parts(self.pool, signed(constant % (1 << width), width), factors, WIDE)

    def _reduced_atom(self, atom: Term, width: int) -> Term:
        if atom in self._wrapped:
            inner, own = self._wrapped[atom]
            return self.reduced(inner, width) if own >= width else atom
        if atom in self._floors:
            inner, places = self._floors[atom]
            return atom if self.reduced(inner, places + width) is inner else self._floor(inner, places, width)
        if atom.op == "mul":
            return reduce(multiply, (self.reduced(each, width) for each in atom.args))
        if atom.op in BITWISE:
            return self._bitwise(atom.op, [self.reduced(each, width) for each in atom.args])
        if atom.op == "select" and atom not in self._extremes:
            condition, *arms = atom.args
            plainer = [self.reduced(each, width) for each in arms]
            return atom if plainer == arms else self._chosen(condition, *plainer)
        return atom


def _respelt(term: Term) -> Term | None:
    """A field of a choice or of a bitwise operation, as that operation on fields; or with two pieces made one."""
    first = term.args[0] if term.args else term
    if term.op == "slice" and first.op in BITWISE:
        return bitwise(first.op, [extract(each, term.data, term.width) for each in first.args])
    if term.op == "slice" and first.op == "select" and term.data:
        return select(first.args[0], *(extract(each, term.data, term.width) for each in first.args[1:]))
    for index, (low, high) in enumerate(pairwise(term.args if term.op == "cat" else ())):
        if pair := _as_one(low, high):
            whole = concat((*term.args[:index], pair, *term.args[index + 2 :]))
            return whole if whole is not term else None
    return None


def _as_one(low: Term, high: Term) -> Term | None:
    """Two pieces, if the second is the sign of the first, or both are chosen alike."""
    extended = sign_extend(low, low.width + high.width)
    if low.width > 1 and high is extract(extended, low.width, high.width):
        return extended
    match [_as_choice(low), _as_choice(high)]:
        case [(test, *ours), (other, *theirs)] if test is other:
            return select(test, *map(concat, zip(ours, theirs, strict=True)))
    return None


def _as_choice(term: Term) -> tuple[Term, ...]:
    if term.op == "slice" and (whole := term.args[0]).op == "select":
        return whole.args[0], *(extract(arm, term.data, term.width) for arm in whole.args[1:])
    return term.args if term.op == "select" else ()


def _operands(term: Term) -> tuple[Term, ...]:
    if respelt := _respelt(term):
        return (respelt,)
    if any(each.width > WIDE for each in term.args):  # what is taken from a vector is an atom
        return ()
    if term.op in ("load", "store"):  # an address stays as it is
        return term.args[::2]
    return () if term.op in ("observed", "table") else term.args


def _product(a: Range, b: Range) -> Range:
    corners = [x * y for x in a for y in b]
    return (min(corners), max(corners)) if -LIMIT < min(corners) <= max(corners) < LIMIT else ANYTHING


def _extreme_range(kind: Extreme, members: list[Range]) -> Range:
    pick = min if kind == "min" else max
    return pick(low for low, _ in members), pick(high for _, high in members)


def _extreme_kind(base: Term, edge: int, difference: Term) -> Extreme | None:
    """Of a choice whose arm for `base >= edge` exceeds the other by `difference`."""
    (constant, atoms), (first, times) = parts(difference), next(iter(parts(base)[1]))
    slope = signed(dict(atoms).get(first, 0), WIDE) // signed(times, WIDE)
    if not slope or difference is not total(((base, slope),), constant):
        return None
    before, at = (slope * point + signed(constant, WIDE) for point in (edge - 1, edge))
    return None if before * at > 0 else "max" if slope > 0 else "min"
