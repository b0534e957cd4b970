"""The promises that might free a loop's accesses, each with the body as it would then be.

The pipeliner tries each, so that advice states what a build would reach. A promise that the code shows to be false or
unlikely is not offered: two pointers into one array, or trips that index one table with their data.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from isa.forms import Op
from isa.values import Unit
from ppca.analysis.affine import Affine
from ppca.analysis.aliasing import independence
from ppca.analysis.loops import loop_depths
from ppca.ir.routine import Block
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.pipelining.versioning import Stream, Versioning


class Promise(NamedTuple):
    directive: str
    pointers: tuple[str, ...]
    body: Block


def likely_promises(rebuilder: Rebuilder) -> Iterator[Promise]:
    versioning, body, volatile = rebuilder.versioning, rebuilder.body, rebuilder.routine.volatile
    pointers = {stream.op: unit for stream in versioning.streams if (unit := _pointer(stream, versioning))}
    blocked = [stream.op for hazard in versioning.hazards for stream in hazard]
    blocked += [op for op in pointers if op.observed]
    devices = {pointers[op] for op in pointers if op.observed and volatile}  # any may be the `.volatile` one
    named = list(dict.fromkeys(pointers[op] for op in pointers if op in blocked and pointers[op] not in devices))
    written = {pointers.get(stream.op) for stream in versioning.streams if stream.extent.stores}
    if named and not any(written & {*pair} and _in_one_array(pair, versioning) for pair in combinations(named, 2)):

        def restricted(op: Op) -> Op:
            if pointers.get(op) not in named:
                return op
            return replace(op, region=op.region | {("advice", pointers[op])}, observed=False)

        yield Promise(".restrict", tuple(versioning.registers[unit].name for unit in named), body.map_ops(restricted))
    if versioning.hazards and all(h.later.stride and h.earlier.stride and h.is_guess for h in versioning.hazards):
        region = independence(loop_depths(rebuilder.routine)[rebuilder.index])
        yield Promise(".independent", (), body.map_ops(lambda op: replace(op, region=op.region | region)))


def _pointer(stream: Stream, versioning: Versioning) -> Unit | None:
    """The one register at the loop's start that the address is computed from, other than by scaling or counting."""
    added = (name for name, factor in stream.extent.address.terms if factor == 1 and name in versioning.registers)
    units = [str(unit) for unit in added if versioning.at_entry(Affine.unknown(unit)).terms]
    return units[0] if len(units) == 1 else None


def _in_one_array(pointers: tuple[Unit, ...], versioning: Versioning) -> bool:
    first, second = (versioning.at_entry(Affine.unknown(unit)).terms for unit in pointers)
    return any(factor == 1 for _, factor in first & second)
