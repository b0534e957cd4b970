"""Prove a rewrite rule for all 32-bit values with z3, or give values on which it is false.

No solver gets through the bits of two 32-bit multipliers. So both sides are first compared as polynomials,
with a left shift written as a product; and a rule with one constant that few values allow, for each of them.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import z3

from isa.description.rules import WORD, Rule
from isa.description.tree import fault
from isa.semantics import Apply, Const, Expr, Operand

Vector = Any  # z3 has no annotations
SOLVER_STEPS = 10_000_000
MOST_CASES = 300


def prove_rule(rule: Rule) -> None:
    """Raises `Error` if the rule is false, or if z3 cannot tell."""
    variables = [z3.BitVec(name, WORD) for name in rule.variables]
    products = [_vector(side, variables, shifts_as_products=True) for side in (rule.left, rule.right)]
    if _is_zero(products[0] - products[1]):
        return
    left, right, where = (_vector(tree, variables) for tree in (rule.left, rule.right, rule.where))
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


def _vector(tree: Expr, variables: Sequence[Vector], shifts_as_products: bool = False) -> Vector:
    if isinstance(tree, Operand):
        return variables[tree.index]
    if isinstance(tree, Const):
        return z3.BitVecVal(tree.value, tree.width)
    assert isinstance(tree, Apply)
    args = [_vector(arg, variables, shifts_as_products) for arg in tree.args]
    a, b, width = args[0], args[-1], tree.width
    match tree.op:
        case "shl" if shifts_as_products:
            return a * _shifted("shl", z3.BitVecVal(1, width), b)
        case "shl" | "lsr" | "asr" | "rotl":
            return _shifted(tree.op, a, b)
        case "eq" | "ult" | "slt":
            truth = a == b if tree.op == "eq" else z3.ULT(a, b) if tree.op == "ult" else a < b
            return z3.If(truth, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))
        case "select":
            return z3.If(a == 1, args[1], b)
        case "zext" | "sext":
            return (z3.ZeroExt if tree.op == "zext" else z3.SignExt)(width - a.size(), a)
        case "slice":
            return z3.Extract(b.as_long() + width - 1, b.as_long(), a)
        case "cat":
            return z3.Concat(b, a)
        case "clz" | "popcount" | "reverse":
            return _counted(tree.op, [z3.Extract(n, n, a) for n in range(width)])
    return {"add": a + b, "sub": a - b, "mul": a * b, "and": a & b, "or": a | b, "xor": a ^ b, "not": ~a}[tree.op]


def _shifted(op: str, value: Vector, amount: Vector) -> Vector:
    width = value.size()
    wide = max(width, amount.size(), 8)
    amount = z3.ZeroExt(wide - amount.size(), amount)
    if op == "rotl":
        return z3.RotateLeft(value, z3.Extract(width - 1, 0, z3.URem(amount, width)))
    value = (z3.SignExt if op == "asr" else z3.ZeroExt)(wide - width, value)
    return z3.Extract(
        width - 1,
        0,
        value << amount if op == "shl" else value >> amount if op == "asr" else z3.LShR(value, amount),
    )


def _counted(op: str, bits: list[Vector]) -> Vector:
    width = len(bits)
    if op == "reverse":
        return reduce(z3.Concat, bits)
    if op == "popcount":
        return sum(z3.ZeroExt(width - 1, bit) for bit in bits)
    return reduce(lambda rest, n: z3.If(bits[n] == 1, width - 1 - n, rest), range(width), z3.BitVecVal(width, width))
