"""TI's rule for dummies: a result that nobody wants goes where a write of higher priority will cover it."""

from itertools import product

from isa.forms import Op
from isa.machine import Machine
from isa.semantics import TRUE
from isa.values import Units
from ppca.analysis.liveness import Liveness
from ppca.ir.routine import Bundle, Routine


def hide_dummies(routine: Routine, machine: Machine) -> Routine:
    """The routine itself, if it has none to hide."""
    liveness, hidden = Liveness(routine), dict[Op, Op]()
    for index in range(len(routine.blocks)):
        for step, live in liveness.backwards(index):
            packet = step.ops
            for op in step.ops if len(packet) > 1 else ():
                if covered := _covered(op, packet, live, machine):
                    hidden[op] = covered
                    packet = tuple(hidden.get(each, each) for each in packet)
    return routine.map_ops(lambda op: hidden.get(op, op)) if hidden else routine


def _covered(op: Op, packet: Bundle, live: Units, machine: Machine) -> Op | None:
    wanted = live.union(*(other.read_units for other in packet))
    dummies = [a for a in op.writes if a.register.virtual and wanted.isdisjoint(a.register.units)]
    stronger = [other for other in packet if other.form.settings.priority > op.form.settings.priority > 0]
    for other in sorted(stronger, key=lambda other: -other.form.settings.priority):
        for dummy, cover in product(dummies, other.writes):
            if cover.guard == TRUE and cover.register.kind == dummy.register.kind:
                covered = op.with_args(cover.register if a == dummy.register else a for a in op.args)
                trial = [covered if each is op else each for each in packet]
                if covered.form.accepts(covered.args) and not machine.packing.fault(trial):
                    return covered
    return None
