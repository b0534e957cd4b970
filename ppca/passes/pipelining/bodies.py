"""Other ways to write a loop's body, which mean the same and may pipeline better."""

from collections.abc import Sequence
from dataclasses import replace

from isa.forms import Op
from isa.values import Units
from ppca.analysis.liveness import Liveness
from ppca.ir.context import Context
from ppca.ir.routine import Block, Bundle, Port, Routine
from ppca.passes.offsets import with_steps_merged


def replicated(packets: Sequence[Bundle], replicas: int) -> Sequence[Bundle]:
    copies = (tuple(replace(op, comments=()) for op in packet) for _ in range(1, replicas) for packet in packets)
    return [*packets, *copies]


def stepping_once(packets: Sequence[Bundle], live_out: Units, context: Context) -> Sequence[Bundle]:
    """Replicas that step each pointer and counter once for all."""
    return with_steps_merged(_liveness(packets, live_out), 0, context.machine).packets


def sparing_flags(packets: Sequence[Bundle], live_out: Units, context: Context) -> Sequence[Bundle] | None:
    """Operations that set flags for nobody leave them alone, and so may come between a test and its use.

    None if that changes nothing.
    """
    flags = context.machine.flags
    if flags.isdisjoint(live_out.union(*(op.read_units for packet in packets for op in packet))):
        return None

    def spared(op: Op, live: Units) -> Op:
        if flags.isdisjoint(op.written_units) or flags & op.written_units & live:
            return op
        forms = (each for each in context.equivalents.of(op, flags - live) if not each.form.settings.new)
        return next((each for each in forms if flags.isdisjoint({*each.written_units, *each.form.disturbs})), op)

    lives = (live for _, live in _liveness(packets, live_out).forwards(0))
    found = [tuple(spared(op, live) for op in packet) for packet, live in zip(packets, lives, strict=False)]
    return None if found == list(packets) else found


def _liveness(packets: Sequence[Bundle], live_out: Units) -> Liveness:
    return Liveness(Routine("", (Block("", tuple(packets), falls=False, exit=Port(implied=live_out)),)))
