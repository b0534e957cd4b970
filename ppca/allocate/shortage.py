"""Explain why a routine does not fit the registers."""

from isa.diagnostics import Diagnostic
from isa.machine import Machine
from ppca.allocate.interference import unit_classes
from ppca.flow.liveness import Liveness
from ppca.flow.routine import Routine


def explain_shortage(routine: Routine, machine: Machine) -> Diagnostic:
    classes, liveness = unit_classes(routine, machine), Liveness(routine)
    names = {unit: register.name for register in routine.registers for unit in register.units}
    points = []
    for index, block in enumerate(routine.blocks):
        for step, live in liveness.forwards(index):
            at = (step.ops or block.terminators or [None])[0]
            for kind, each in machine.classes.items():
                present = sorted(unit for unit in live | step.writes if classes.get(unit) == kind)
                points.append((len(present) - len(each.registers), kind, present, at.at if at else block.at))
    _, kind, present, at = max(points, key=lambda point: point[0])
    values = ", ".join(names.get(unit, unit) for unit in present)
    count = len(machine.classes[kind].registers)
    message = f"out of registers: class {kind} has {count}, and {len(present)} values are live here: {values}"
    return Diagnostic(message, at, help="shorten the life of one of them, or allow the stack with `--spill`")
