"""Other operations for a block, which may pack into fewer bytes than its own."""

from collections.abc import Iterator

from ppca.flow.liveness import Units
from ppca.options import Context
from ppca.shrink import pairs
from ppca.shrink.packing import Distance, Packed, Packets, pack_tightly

NEARBY = 4  # packets
MOST_TRIALS = 12


def pack_smallest(packets: Packets, live_out: Units, distance: Distance, context: Context) -> Packed | None:
    """Try rewrites one at a time, and go on from each that saves bytes."""
    best = pack_tightly(packets, live_out, distance, context)
    trials, rewrites = 0, _rewrites(packets, context)
    while best and trials < MOST_TRIALS and (rewritten := next(rewrites, None)):
        trials += 1
        found = pack_tightly(rewritten, live_out, distance, context)
        if found and found.size < best.size:
            best, trials, rewrites = found, 0, _rewrites(rewritten, context)
    return best


def _rewrites(packets: Packets, context: Context) -> Iterator[Packets]:
    yield from _fusions(packets, context)
    for packet in packets:
        for op in packet:
            if len(halves := pairs.split(op, context.machine)) > 1:
                yield tuple(tuple(each for o in p for each in (halves if o is op else [o])) for p in packets)


def _fusions(packets: Packets, context: Context) -> Iterator[Packets]:
    """Two moves as one, in the packet of either."""
    moves = [
        (n, op)
        for n, packet in enumerate(packets)
        for op in packet
        if len(op.written_units) == 1 and not op.memory
    ]
    for place, (first, a) in enumerate(moves):
        for second, b in moves[place + 1 : place + 4 * NEARBY]:
            if second - first > NEARBY or not (both := pairs.fused(a, b, context.machine)):
                continue
            around = [op for packet in packets[first : second + 1] for op in packet if op not in (a, b)]
            if any(op.form["new"] and op.read_units & both.written_units for op in around):
                continue
            for moved, stays in ((a, b), (b, a)):
                crossed = [op for op in (*around, stays) if first < second]
                if not any(
                    op.written_units & (moved.read_units | moved.written_units)
                    or op.read_units & moved.written_units
                    for op in crossed
                ):
                    kept = (
                        tuple(both if op is stays else op for op in p if op is not moved) for p in packets
                    )
                    yield tuple(filter(None, kept))
                    break
