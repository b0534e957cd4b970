"""Zeroing idioms read a register, and need no value in it."""

from random import Random

import numpy as np
import pytest

import ppca
from isa.forms import Op, RegisterOperand
from isa.semantics import SCALAR, inputs
from isa.targets import load_machine
from isa.values import Immediate
from isa.vectors import bits
from tests.support.trees import evaluate

PASSED = {"proof": "passed", "simulation": "passed"}


def on_one_register(form):
    def operand(kind):
        if isinstance(kind, RegisterOperand):
            return min(kind.registers, key=lambda register: (not register.units, register.name))
        return Immediate(max(kind.low, 0))

    return Op(form, tuple(map(operand, form.operands)))


def words(op):
    """All that it computes. A vector shows its two ends."""
    for tree in (tree for effect in op.effects for tree in inputs(effect)):
        yield from [tree] if tree.width <= SCALAR else [bits(tree, 0, 32), bits(tree, tree.width - 32, 32)]


@pytest.mark.parametrize("target", ["hexagon-hvx", "c80", "vliw3", "dsp2"])
def test_no_result_depends_on_what_is_ignored(target):
    random, ops = Random(0), map(on_one_register, load_machine(target).instructions.covering())
    idioms = [op for op in ops if op.ignored_units]
    assert idioms
    for op in idioms:
        state = {access.register: random.getrandbits(access.register.width) for access in op.reads}
        ignored = [register for register in state if op.ignored_units.issuperset(register.units)]
        states = [state | {register: random.getrandbits(register.width) for register in ignored} for _ in range(8)]
        assert len({tuple(evaluate(tree, each) for tree in words(op)) for each in states}) == 1, op


@pytest.mark.parametrize("level", "0123s")
def test_an_idiom_may_be_a_variable_s_first_write(level):
    source = """
        .target hexagon-hvx
        .reg r sum, word
        .reg p always
        .reg v zeros
        .globl f
f:      sum = xor(sum,sum)
        always = or(always,!always)
        zeros.h = vsub(zeros.h,zeros.h)
        loop0(.Lnext,r2)
.Lnext: word = memw(r0++#4)
        { if (always) sum = add(sum,word) }:endloop0
        vmemu(r1+#0) = zeros
        r0 = sum
        jumpr r31
"""
    result, out = ppca.optimize(source, level=level, effort=1), np.ones(128, np.uint8)
    assert result.report["checks"] == PASSED
    assert ppca.load(result).call("f", np.arange(10, dtype=np.int32), out, 10).value == 45
    assert not out.any()


def test_a_variable_that_does_not_cancel_must_still_be_written():
    with pytest.raises(ppca.Error, match="`x` is read here, but never written"):
        ppca.optimize(".target hexagon\n.reg r x\nf: r0 = add(x,x)\n jumpr r31\n")
