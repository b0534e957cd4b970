"""Trees of `isa.semantics` as z3's bit vectors. Importing this module loads z3, so only do it when needed."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import z3

from isa.semantics import Apply, Const, Expr, Operand

Vector = Any  # z3 has no annotations
MOST_STEPS = 500_000


def proved_equal(first: Expr, second: Expr, widths: Sequence[int]) -> bool:
    """For all operands of these widths. The limit is in steps and the context is new, so every run answers alike."""
    variables = [z3.BitVec(f"v{index}", width) for index, width in enumerate(widths)]
    solver = z3.SolverFor("QF_BV", ctx=z3.Context())
    solver.set("rlimit", MOST_STEPS)
    solver.add((to_vector(first, variables) != to_vector(second, variables)).translate(solver.ctx))
    return bool(solver.check() == z3.unsat)


def to_vector(tree: Expr, variables: Sequence[Vector], shifts_as_products: bool = False) -> Vector:
    """`variables` stand for the operands. A left shift as a product suits a comparison of polynomials."""
    if isinstance(tree, Operand):
        return variables[tree.index]
    if isinstance(tree, Const):
        return z3.BitVecVal(tree.value, tree.width)
    assert isinstance(tree, Apply)
    args = [to_vector(arg, variables, shifts_as_products) for arg in tree.args]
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
