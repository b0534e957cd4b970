"""Say why the engine stopped, at the line that caused it."""

from isa.assembly.program import Unmodelled
from isa.diagnostics import Diagnostic
from isa.forms import Op
from sim.interlocks import read_stages, write_stages
from sim.lowering import INTERCEPTED
from sim.memory import FlatMemory, Region
from sim.microcode import STORES, Stop
from sim.processor import Processor

NEAR = 4096  # bytes within which a stray address is described by the region that it missed


def explain(processor: Processor, stop: Stop) -> Diagnostic:
    executable, status = processor.executable, processor.status
    stopped, detail = int(status["next"]), int(status["detail"])
    op = executable.operation(stopped)
    match stop:
        case Stop.MISALIGNED | Stop.OUT_OF_BOUNDS | Stop.EXHAUSTED:
            return _bad_access(processor, stop, op, detail)
        case Stop.UNALIGNED:
            promise = (*processor.packet.promises, *processor.packet.parting)[executable.program[stopped]["b"]]
            name = promise.items[executable.program[stopped]["c"]].name
            return Diagnostic(f"`{name}` is not a multiple of {promise.numbers[0]}, as `.aligned` promises", promise.at)
        case Stop.HAZARD:
            return _hazard(processor, op, executable.operation(detail))
        case Stop.ILLEGAL:
            why = executable.machine.packing.fault(processor.packet.ops)
            return Diagnostic(f"illegal packet: {why}", processor.packet.at)
        case Stop.OPAQUE:
            return Diagnostic(f"`{op}` cannot be simulated: the description does not say what it computes", op.at)
        case Stop.UNMODELLED:
            statement = executable.barriers[stopped].statement
            assert isinstance(statement, Unmodelled)
            notes = ((statement.why.at, statement.why.message),)
            return Diagnostic("the run reached a packet that the description cannot read", statement.at, notes)
        case Stop.LEFT:
            return _bad_jump(processor, detail & ~INTERCEPTED)
        case Stop.NO_CODE:
            advice = "end the routine with a return, or say with `.uexit` that control leaves here"
            return Diagnostic("the run fell off the end of the code", processor.packet.at, help=advice)
    return Diagnostic(f"the run has not ended after {processor.cycles:,} cycles", processor.packet.at)


def _bad_access(processor: Processor, stop: Stop, op: Op, address: int) -> Diagnostic:
    micro_op = processor.executable.program[processor.status["next"]]
    size, stores = int(micro_op["c"]), micro_op["code"] in STORES
    access = f"{'store' if stores else 'load'} of {size} byte{'s' * (size > 1)} at {address:#x}"
    if stop == Stop.MISALIGNED:
        return Diagnostic(f"misaligned {access}", op.at)
    regions = processor.memory.regions if isinstance(processor.memory, FlatMemory) else []
    nearest = min(regions, key=lambda region: _gap(region, address), default=None)
    missing = [name for name, at in processor.executable.image.undefined.items() if 0 <= address - at < 64]
    if missing:
        where = f": `{missing[0]}` is not defined"
    elif nearest is None or _gap(nearest, address) >= NEAR:
        where = ""
    elif address < nearest.address:
        where = f": {nearest.address - address} bytes before {nearest.name}"
    elif address + size > nearest.end:
        where = f": offset {address - nearest.address} in {nearest.name}, which has {nearest.size} bytes"
    else:
        return Diagnostic(f"{access}: {nearest.name} is read-only", op.at)
    return Diagnostic(f"out-of-bounds {access}{where}", op.at)


def _gap(region: Region, address: int) -> int:
    return max(region.address - address, address - region.end, 0)


def _hazard(processor: Processor, reader: Op, writer: Op) -> Diagnostic:
    slot = processor.executable.program[processor.status["next"]]["d"]
    unit = next(unit for unit, place in processor.executable.slots.units.items() if place == slot)
    distance = processor.machine.timing.distance(write_stages([writer])[unit], read_stages([reader])[unit])
    return Diagnostic(
        f"hazard: `{unit}` is read before its new value is ready",
        reader.at if reader in processor.packet.ops else processor.packet.at,
        ((writer.at, "written here"),),
        help=f"the read must come at least {distance} packets after the write",
    )


def _bad_jump(processor: Processor, target: int) -> Diagnostic:
    jump = processor.executable.operation(int(processor.status["next"]))
    at = jump.at if jump in processor.packet.ops else processor.packet.at
    for name, address in processor.executable.image.undefined.items():
        if address == target:
            return Diagnostic(f"jump to `{name}`, which is not defined", at, help="add the file that defines it")
    return Diagnostic(f"jump to {target:#x}, where there is no packet", at)
