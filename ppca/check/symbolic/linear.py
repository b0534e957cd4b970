"""Arithmetic in normal form: a polynomial, modulo the width, over atoms that are not sums."""

from collections.abc import Iterable, Mapping

from ppca.check.symbolic.terms import Pool, Term, by_age

# Beyond these a product of sums is left as it is, so that repeated squaring stays small.
MOST_MONOMIALS = 256
HIGHEST_DEGREE = 24


def parts(term: Term) -> tuple[int, Iterable[tuple[Term, int]]]:
    """The constant, and each atom with its coefficient."""
    if term.op == "sum":
        return term.data[0], zip(term.args, term.data[1])  # noqa: B905, since a keyword makes the call slow
    return (term.data, ()) if term.op == "const" else (0, ((term, 1),))


def from_parts(pool: Pool, constant: int, atoms: Mapping[Term, int], width: int) -> Term:
    mask = (1 << width) - 1
    args = by_age([atom for atom, times in atoms.items() if times & mask])
    if not args:
        return pool.const(constant, width)
    data = constant & mask, tuple([atoms[atom] & mask for atom in args])
    return args[0] if data == (0, (1,)) else pool.make("sum", args, width, data)


def total(addends: Iterable[tuple[Term, int]], constant: int = 0) -> Term:
    """The sum of multiples of one or more terms."""
    atoms: dict[Term, int] = {}
    for term, times in addends:
        offset, pairs = parts(term)
        constant += offset * times
        for atom, coefficient in pairs:
            atoms[atom] = atoms.get(atom, 0) + coefficient * times
    return from_parts(term.pool, constant, atoms, term.width)


def subtract(a: Term, b: Term) -> Term:
    return total(((a, 1), (b, -1)))


def displace(term: Term, offset: int) -> Term:
    return total(((term, 1),), offset) if offset else term


def split(term: Term) -> tuple[Term, int]:
    """A base without a constant, and the constant."""
    if term.op == "const":
        return term.pool.const(0, term.width), term.data
    if term.op != "sum" or not term.data[0]:
        return term, 0
    offset, coefficients = term.data
    if coefficients == (1,):
        return term.args[0], offset
    return term.pool.make("sum", term.args, term.width, (0, coefficients)), offset


def multiply(a: Term, b: Term) -> Term:
    if a.op == "const" or b.op == "const":
        return total(((b, a.data),) if a.op == "const" else ((a, b.data),))
    left, right = _monomials(a), _monomials(b)
    degree = max(len(factors) for factors, _ in left) + max(len(factors) for factors, _ in right)
    if len(left) * len(right) > MOST_MONOMIALS or degree > HIGHEST_DEGREE:
        return a.pool.make("mul", by_age((a, b)), a.width)
    one = a.pool.const(1, a.width)

    def product(factors: tuple[Term, ...]) -> Term:
        return a.pool.make("mul", by_age(factors), a.width) if len(factors) > 1 else (*factors, one)[0]

    return total([(product(x + y), m * n) for x, m in left for y, n in right])


def _monomials(term: Term) -> list[tuple[tuple[Term, ...], int]]:
    constant, pairs = parts(term)
    found = [(atom.args if atom.op == "mul" else (atom,), times) for atom, times in pairs]
    return [*found, ((), constant)] if constant else found
