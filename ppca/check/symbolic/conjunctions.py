"""Take apart the condition that no lane has saturated, however it was gathered, so that lanes compare one by one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from ppca.check.symbolic.algebra import as_test, bitwise, extract, is_choice_of_constants, select, within
from ppca.check.symbolic.integers import Integers
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.terms import Term, subterms

ZERO = (0, 1)


def conjuncts(condition: Term) -> Sequence[Term]:
    return condition.args if condition.op == "and" else () if condition is condition.pool.true else (condition,)


def by_lane(condition: Term, memory: Memory, integers: Integers) -> dict[frozenset[Term], Term]:
    """Conditions that all hold just where it does, each under the loads and variables that it depends on."""
    groups = defaultdict(list)
    for whole in conjuncts(condition):
        tested, members = as_test(plain := _unchosen(whole, memory))
        for part in (within(each, ZERO) for each in _zero_parts(tested)) if members == ZERO else [plain]:
            leaves = (
                each
                for each in subterms(integers.value(part), within=lambda t: t.op != "load")
                if each.op in ("load", "var")
            )
            groups[frozenset(leaves)].append(part)
    joined = {leaves: bitwise("and", parts) for leaves, parts in groups.items()}
    return {leaves: each for leaves, each in joined.items() if each is not condition.pool.true}


def _unchosen(condition: Term, memory: Memory) -> Term:
    """One that depends only on a choice between two constants, as a test of what chooses."""
    found = subterms(condition, within=lambda term: not is_choice_of_constants(term))
    choices = [each for each in found if is_choice_of_constants(each) or each.op == "var"]
    if not choices or any(each.op == "var" or each.args[0] is not choices[0].args[0] for each in choices):
        return condition
    arms = (memory.substitution({each: each.args[n] for each in choices})(condition) for n in (1, 2))
    return select(choices[0].args[0], *arms)


def _zero_parts(term: Term) -> Iterator[Term]:
    """It is zero just where they all are."""
    joined = next((each for each in term.args if each.op == "cat"), None)
    if term.op in ("or", "cat"):
        parts = list(term.args)
    elif term.op == "slice" and term.args[0].op in ("or", "xor"):
        parts = [bitwise(term.args[0].op, [extract(each, term.data, term.width) for each in term.args[0].args])]
    elif term.op == "xor" and joined:
        edges = pairwise((0, *accumulate(piece.width for piece in joined.args)))
        parts = [bitwise("xor", [extract(each, low, high - low) for each in term.args]) for low, high in edges]
    else:
        yield term
        return
    for part in parts:
        yield from _zero_parts(part)
