"""Describe each packet of a run by what it wrote, under the names that its source uses."""

from collections.abc import Callable

from isa.assembly.layout import resolve
from isa.semantics import SCALAR, Apply, Expr, Lanes, Load, Read, Store, Write, compute, walk
from sim.execution import Execution
from sim.expressions import Position
from sim.linked import LinkedPacket
from sim.parallel import written
from sim.slots import mask


class Tracer:
    """An observer for `Execution.run`, to be made once the inputs are set."""

    def __init__(self, execution: Execution, show: Callable[[str], object]) -> None:
        self._processor, self._memory, self._show = execution.processor, execution.memory, show
        self._before = self._processor.values.copy()

    def __call__(self, packet: LinkedPacket, stalls: int) -> None:
        effects = (effect for op in packet.ops for effect in op.effects if isinstance(effect, Write | Store))
        done = dict.fromkeys(self._describe(e, packet) for e in effects if self._value(e.guard, packet))
        where = f"{packet.at.file}:{packet.at.line}" if packet.at else "?"
        line = f"{self._processor.cycles:>8}  {where}  {' || '.join(map(str, packet.ops))}"
        remarks = [*filter(None, done), *([f"stalled {stalls}"] if stalls else [])]
        self._show(f"{line}  -> {', '.join(remarks)}" if remarks else line)
        self._before = self._processor.values.copy()

    def _describe(self, effect: Write | Store, packet: LinkedPacket) -> str:
        if isinstance(effect, Write):
            register = written(effect)
            return f"{register}={_spelt(self._processor.read(register), effect.value)}" if register.units else ""
        address = self._value(effect.address, packet)
        return f"[{address:#x}]={_spelt(self._load(address, effect.value.width), effect.value)}"

    def _load(self, address: int, width: int) -> int:
        return int.from_bytes(self._memory.read(address, width // 8), self._processor.machine.endian)

    def _value(self, node: Expr, packet: LinkedPacket) -> int:
        """A guard or an address, as the packet saw it."""
        if isinstance(node, Read):
            return self._processor.read(node.register, None if node.new else self._before)
        if isinstance(node, Load):
            return self._load(self._value(node.address, packet), node.width)
        symbols = self._processor.executable.image.symbols[packet.program]
        position = Position(packet.address, packet.end, lambda v: resolve(v, symbols, packet.address))
        known = position.constant(node)
        if known is not None:
            return known
        assert isinstance(node, Apply)
        return compute(node, [self._value(arg, packet) for arg in node.args])


def spelt_lanes(value: int, width: int, lane: int) -> str:
    """From lane 0 up, as `--set` takes them."""
    return f"u{lane}:" + ",".join(str(value >> low & mask(lane)) for low in range(0, width, lane))


def _spelt(value: int, tree: Expr) -> str:
    """A vector is shown in the lanes that it was computed in."""
    if tree.width > SCALAR:
        lanes = (node.op.lane.width for node in walk(tree) if isinstance(node, Apply) and isinstance(node.op, Lanes))
        return spelt_lanes(value, tree.width, max(8, next(lanes, 8)))
    return str(value) if value < 1 << 16 else f"{value:#x}"
