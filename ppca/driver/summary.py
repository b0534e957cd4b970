"""The report of a build, as the dictionary that `--report` writes. Keys may be added, never removed."""

from typing import Any

from isa.assembly.layout import link
from isa.assembly.program import Program
from ppca.check.verify import Checks
from ppca.driver.listing.blocks import measure_blocks
from ppca.driver.listing.comments import scope
from ppca.driver.listing.loops import describe_loops
from ppca.driver.listing.registers import count_registers
from ppca.ir.context import Context
from ppca.ir.module import Module

Json = dict[str, Any]


def summarise(module: Module, output: Program, checks: Checks, context: Context, level: str, deviation: int) -> Json:
    image = link([output])
    return {
        "target": context.machine.name,
        "level": level,
        "text_bytes": image.text_bytes,
        "data_bytes": image.data_bytes,
        "checks": {"proof": str(checks.proof), "simulation": str(checks.simulation)},
        **({"checked": scope(module.source)} if module.source.compiled else {}),
        "routines": [_routine(module, number, context) for number in range(len(module.routines))],
        "changes": [change._asdict() | {"at": change.at and change.at.line} for change in module.changes],
        "worst_deviation": deviation,
    }


def _routine(module: Module, number: int, context: Context) -> Json:
    routine, untouched = module.routines[number], number in module.untouched
    packets = [packet for block in routine.blocks for packet in block.packets]
    return {
        "name": routine.name,
        "optimized": not untouched,
        "packets": len(packets),
        "bytes": sum(map(context.machine.packing.size, packets)),
        "registers": count_registers(routine, context),
        "variables": [{"name": name, "register": register.name} for name, register in routine.allocation],
        "blocks": [] if untouched else [figures._asdict() for figures in measure_blocks(routine, context)],
        "loops": [] if untouched else describe_loops(routine, context, module.passes),
    }
