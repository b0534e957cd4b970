"""Code that the proof cannot follow, and so compares as text.

An instruction that is not modelled, or a raw word, may do anything. A jump to a distance from a label may
land anywhere after it. ppca must leave such code as it is.
"""

from collections.abc import Iterable, Iterator

from isa.assembly.program import Unmodelled
from isa.diagnostics import Diagnostic
from isa.values import Immediate
from ppca.check.listing import RAW, Listing
from ppca.check.proof.routine import Routine
from ppca.check.verdict import Verdict, failed, not_checked, partial


def compare_unmodelled(name: str, source: Routine, output: Routine, must_stay: bool) -> Verdict | None:
    """None if the routine has no such code. With `must_stay`, to have changed it is a failure."""
    if not any(isinstance(source.listing.packets[position], Unmodelled) for position in source.flows):
        return None
    why = f"{name} holds an instruction that is not modelled"
    if _text(source.listing, sorted(source.flows)) == _text(output.listing, sorted(output.flows)):
        return partial(f"{why}, and is unchanged")
    kept = [_shape(output.listing, stretch) for stretch in _stretches(output)]
    for stretch in _stretches(source) if must_stay else ():
        if not any(_holds(shape, _shape(source.listing, stretch)) for shape in kept):
            return failed(
                Diagnostic(f"{why}, and the output changes the code round it", source.listing.packets[stretch[0]].at)
            )
    return not_checked(why)


def compare_layout(name: str, source: Routine, output: Routine, base: int, must_stay: bool) -> Verdict:
    """For a routine that jumps to a distance from the packet at `base`."""
    why, ours, theirs = f"{name} computes a jump's target from a label", source.listing, output.listing
    label = ours.names.get(base, "")
    twin = theirs.labels.get(label) or (output.start if base == source.start else None)
    if twin is None:
        return not_checked(why)
    landing = list(_rest_of_routine(ours, base))
    copy = [position for position, _ in zip(_onward(theirs, twin), landing, strict=False)]
    offsets = [ours.offset(at) - ours.offset(base) for at in landing]
    if _shape(ours, landing) != _shape(theirs, copy) or offsets != [
        theirs.offset(at) - theirs.offset(twin) for at in copy
    ]:
        message = f"{why}, and the output changes the code after `{label}`"
        return failed(Diagnostic(message, theirs.packets[twin].at)) if must_stay else not_checked(message)
    same = _text(ours, sorted({*source.flows, *landing})) == _text(theirs, sorted({*output.flows, *copy}))
    return partial(f"{why}, and is unchanged") if same else not_checked(why)


def _onward(listing: Listing, position: int | None) -> Iterator[int]:
    while position is not None:
        yield position
        position = listing.following.get(position)


def _rest_of_routine(listing: Listing, start: int) -> Iterator[int]:
    called = {listing.labels.get(name) for name in listing.only_called}
    for position in _onward(listing, start):
        if position != start and (position in called or listing.routine_of(position) != listing.routine_of(start)):
            return
        yield position


def _stretches(routine: Routine) -> Iterator[list[int]]:
    """The runs of packets that fall into one another, of which one is not modelled."""
    listing, stretch = routine.listing, list[int]()
    for position in sorted(routine.flows):
        stretch.append(position)
        following = listing.following.get(position)
        if following not in routine.flows[position].successors or _may_start_anew(listing, position, following):
            if any(isinstance(listing.packets[at], Unmodelled) for at in stretch) and not _is_pool(listing, stretch[0]):
                yield stretch
            stretch = []


def _may_start_anew(listing: Listing, position: int, following: int | None) -> bool:
    if following is None:
        return True
    return listing.routine_of(following) != listing.routine_of(position) or _is_pool(listing, following)


def _is_pool(listing: Listing, position: int) -> bool:
    """Whether it is data after a call, which may well be one that never comes back."""
    packet = listing.packets[position]
    return position in listing.after_calls and isinstance(packet, Unmodelled) and packet.why is RAW


def _holds(whole: list[object], part: list[object]) -> bool:
    return any(whole[start : start + len(part)] == part for start in range(len(whole)))


def _text(listing: Listing, positions: Iterable[int]) -> list[str]:
    packets = (listing.packets[position] for position in positions)
    return [packet.text.strip() if isinstance(packet, Unmodelled) else str(packet.ops) for packet in packets]


def _shape(listing: Listing, positions: Iterable[int]) -> list[object]:
    """The text without its spelling and its symbols, which printing may change."""

    def shape(position: int) -> object:
        packet = listing.packets[position]
        if isinstance(packet, Unmodelled):
            return packet.text.split() if packet.why is RAW else None
        return [
            (op.form.effects, [None if isinstance(arg, Immediate) and arg.symbols else arg for arg in op.args])
            for op in packet.ops
        ]

    return [shape(position) for position in positions]
