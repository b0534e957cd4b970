"""Damage a program in the ways that a faulty pass might."""

from dataclasses import replace

import numpy as np

from isa.assembly.program import Packet
from isa.diagnostics import Error
from isa.forms import RegisterOperand
from isa.values import Immediate
from ppca.tools.run.running import Program
from tests.support.hexagon_references import KERNELS
from tests.support.references import REFERENCES, Draw

JUDGES = REFERENCES | {f"hexagon/{name}": reference for name, reference in KERNELS.items()}


def mutants(program, random):
    """Endless (description, program) pairs. Some happen to compute the same as `program`."""
    positions = [index for index, s in enumerate(program.statements) if isinstance(s, Packet)]
    while True:
        position = random.choice(positions)
        damage = random.choice((wrong_register, wrong_register, wrong_constant, dropped_operation, swapped))
        if changes := damage(program, position, random):
            statements = [changes.get(index, s) for index, s in enumerate(program.statements)]
            line = program.statements[position].at.line
            what = f"{damage.__name__} at line {line}: {changes[position].ops}"
            yield what, replace(program, statements=tuple(statements))


def changes_results(name, mutant):
    """Whether a mutant of a sample's output fails on the inputs of its NumPy reference."""
    runnable = Program([mutant])
    for seed in range(8):
        example = JUDGES[name](Draw(seed))
        arguments = [np.copy(value) if np.ndim(value) else value for value in example.arguments]
        try:
            run = runnable.call(name.partition("/")[2], *arguments, max_cycles=100_000)
        except Error:
            return True
        expected = [example.written.get(place, value) for place, value in enumerate(example.arguments)]
        results = [int(result) % 2**32 for result in example.results]
        if list(run.results.values())[: len(results)] != results or not all(
            np.array_equal(np.ravel(a), np.ravel(b)) for a, b in zip(arguments, expected, strict=True)
        ):
            return True
    return False


def wrong_register(program, position, random):
    used = {arg for s in program.statements if isinstance(s, Packet) for op in s.ops for arg in op.args}

    def others(kind, _):
        return sorted(kind.registers & used) if isinstance(kind, RegisterOperand) else []

    return _change_operand(program, position, random, others)


def wrong_constant(program, position, random):
    def others(kind, arg):
        if not isinstance(arg, Immediate) or arg.symbols:
            return []
        return [Immediate(arg.constant + step * kind.scale) for step in (-1, 1)]

    return _change_operand(program, position, random, others)


def dropped_operation(program, position, random):
    packet, nop = program.statements[position], program.machine.packing.nop
    op = random.choice(packet.ops)
    if op.form.transfers_control or not op.effects:
        return None
    return {position: replace(packet, ops=tuple(other for other in packet.ops if other is not op) or (nop,))}


def swapped(program, position, random):
    """Two packets, of which the second reads what the first writes."""
    first, second = program.statements[position], program.statements[position + 1 :][:1]
    if not (second and isinstance(second[0], Packet)):
        return None
    ops = first.ops + second[0].ops
    dependent = any(a.written_units & b.read_units for a in first.ops for b in second[0].ops)
    if not dependent or any(op.form.transfers_control or op.form.settings.delay for op in ops):
        return None
    return {position: second[0], position + 1: first}


def _change_operand(program, position, random, others):
    packet = program.statements[position]
    op = random.choice(packet.ops)
    choices = [
        (*op.args[:index], other, *op.args[index + 1 :])
        for index, (kind, arg) in enumerate(zip(op.form.operands, op.args, strict=True))
        for other in others(kind, arg)
        if other != arg
    ]
    if not choices or not op.form.accepts(args := random.choice(choices)):
        return None
    return {position: replace(packet, ops=tuple(op.with_args(args) if o is op else o for o in packet.ops))}
