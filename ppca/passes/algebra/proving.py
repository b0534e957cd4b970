"""Prove a rewrite rule for all 32-bit values with z3, or give values on which it is false.

No solver gets through the bits of two 32-bit multipliers. So both sides are first compared as polynomials,
with a left shift written as a product; and a rule with one constant that few values allow, for each of them.
"""

import z3

from isa.description.rules import WORD, Rule
from isa.description.tree import fault
from isa.select.bitvectors import Vector, to_vector

SOLVER_STEPS = 10_000_000
MOST_CASES = 300


def prove_rule(rule: Rule) -> None:
    """Raises `Error` if the rule is false, or if z3 cannot tell."""
    variables = [z3.BitVec(name, WORD) for name in rule.variables]
    products = [to_vector(side, variables, shifts_as_products=True) for side in (rule.left, rule.right)]
    if _is_zero(products[0] - products[1]):
        return
    left, right, where = (to_vector(tree, variables) for tree in (rule.left, rule.right, rule.where))
    constants = [variable for index, variable in enumerate(variables) if rule.is_constant(index)]
    if len(constants) == 1 and _holds_case_by_case(products[0] - products[1], where, constants[0]):
        return
    solver = z3.SolverFor("QF_BV")
    solver.set("rlimit", SOLVER_STEPS)
    solver.add(where == 1, left != right)
    answer = solver.check()
    if answer == z3.unknown:
        advice = "split it into smaller rules, or narrow it with `where`"
        raise fault(rule.at, f"z3 cannot decide the rule `{rule.name}`, so it is refused", advice)
    if answer == z3.sat:
        model = solver.model()
        *values, ours, theirs = (model.eval(v, model_completion=True).as_long() for v in (*variables, left, right))
        example = ", ".join(f"{name} = {value:#x}" for name, value in zip(rule.variables, values, strict=True))
        raise fault(rule.at, f"the rule `{rule.name}` is false: with {example}, {ours:#x} would become {theirs:#x}")


def _is_zero(difference: Vector) -> bool:
    return bool(z3.simplify(difference, som=True, bv_sort_ac=True).eq(z3.BitVecVal(0, WORD)))


def _holds_case_by_case(difference: Vector, where: Vector, constant: Vector) -> bool:
    solver = z3.SolverFor("QF_BV")
    solver.set("rlimit", SOLVER_STEPS)
    solver.add(where == 1)
    for _ in range(MOST_CASES):
        if (answer := solver.check()) != z3.sat:
            return bool(answer == z3.unsat)
        value = solver.model().eval(constant, model_completion=True)
        if not _is_zero(z3.substitute(difference, (constant, value))):
            return False
        solver.add(constant != value)
    return False
