"""A loop's pointers that only ever step by constants, and the accesses that can cross those steps."""

from collections import Counter
from collections.abc import Mapping, Sequence

from isa.forms import Op, Settings
from isa.machine import Machine
from isa.select.matching import select
from isa.semantics import Read, plus, walk
from isa.values import Register, Unit
from ppca.analysis.pointers import accessing, pointer_use, steps
from ppca.ir.routine import Bundle


class Pointers:
    def __init__(self, machine: Machine, packets: Sequence[Bundle]) -> None:
        self.machine = machine
        ops = [op for packet in packets for op in packet]
        self.steps = {op: steps(op) for op in ops}
        self.strides: Counter[Unit] = Counter()  # in one iteration
        self.bases: dict[Op, tuple[Register, int]] = {}  # of each access that floats, with its offset from the start
        for packet in packets:
            for op in (op for op in packet if op.memory and not op.form.settings.new):
                base = next((n.register for n in walk(op.memory[0].address) if isinstance(n, Read)), None)
                use = base and len(base.units) == 1 and base.units[0] not in op.written_units and pointer_use(op, base)
                if base and use and use.offset is not None:
                    self.bases[op] = base, self.strides[base.units[0]] + use.offset
            for op in packet:
                self.strides.update(self.steps[op])
        irregular = {unit for op in ops for unit in op.written_units - self.steps[op].keys()}
        # Without edges, nothing would keep an access from coming too soon after a slow step.
        earliest = min((access.stage for op in self.bases for access in op.reads), default=0)
        slow = (a for op in ops for a in op.writes if machine.timing.distance(a.stage, earliest) > 1)
        regular = self.strides.keys() - irregular - {unit for access in slow for unit in access.register.units}
        self.bases = {op: pair for op, pair in self.bases.items() if pair[0].units[0] in regular}
        self.units = frozenset(base.units[0] for base, _ in self.bases.values())

    def floats(self, op: Op, unit: Unit) -> bool:
        return op in self.bases and self.bases[op][0].units == (unit,)

    def adjusted(self, op: Op, iteration: int, stepped: Mapping[Unit, int], like: Settings) -> list[Op]:
        """The forms of `op` for one iteration, once the pointers have moved by `stepped` since the first."""
        base, offset = self.bases[op]
        offset += iteration * self.strides[base.units[0]] - stepped.get(base.units[0], 0)
        effects = accessing(op, base, plus(Read(base), offset))
        return [
            op.rewritten(each.form, each.args)
            for each in select(self.machine, effects, self.machine.flags - op.written_units)
            if not each.form.settings.new and each.written_units == op.written_units
            if (each.form.settings.bypass, each.form.settings.transient) == (like.bypass, like.transient)
        ]
