"""Faults planted in the loop passes, of the kinds that show only late or at an edge, and damaged certificates."""

from dataclasses import replace
from unittest.mock import patch

from isa.assembly.program import Comment
from isa.semantics import apply, const
from ppca.check.certificates import Pace, contracts_of, paces_of
from ppca.passes.loops import counting
from ppca.passes.loops.counting import CountedLoop
from ppca.passes.pipelining import rebuilding
from ppca.passes.pipelining.expansion import Expansion
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.pipelining.versioning import Versioning
from ppca.passes.unrolling import unrolling


def _wrapping(owner, name, change):
    """`change` is given what the function returned, and its arguments."""
    right = getattr(owner, name)
    return patch.object(owner, name, lambda *args, **more: change(right(*args, **more), *args))


def count_of_16_bits():
    return _wrapping(CountedLoop, "trips", lambda n, *_: apply("and", (n, const(0xFFFF, n.width)), n.width))


def guard_off_by_one():
    return patch.object(
        Rebuilder, "_too_few", lambda self, plan: self.counted.fewer_than(plan.filling + plan.period - 1)
    )


def stage_too_few():
    def shortened(code, expansion, *_):
        drained, interval = (expansion.schedule.stages - 1) * expansion.schedule.interval, expansion.schedule.interval
        return code._replace(epilogue=code.epilogue[: max(0, drained - interval)] + code.epilogue[drained:])

    return _wrapping(Expansion, "code", shortened)


def nothing_left_over():
    return patch.object(Rebuilder, "_left_over", lambda *_: 0)


def counter_never_wraps():
    """Nor starts beyond its limit. A counter may be a pointer."""
    return _wrapping(counting, "count_trips", lambda count, *_: count and count._replace(exceptions=(), may_wrap=False))


def one_trip_promise_for_all():
    return patch.object(rebuilding, "without_passing_promises", lambda block, _: block)


def distance_untested():
    return _wrapping(Versioning, "guards", lambda guards, *_: guards._replace(tests=()))


def trip_too_few_unrolled():
    return _wrapping(unrolling, "replicated", lambda packets, body, _: packets[: -len(body)])


FAULTS = (
    count_of_16_bits,
    guard_off_by_one,
    stage_too_few,
    nothing_left_over,
    counter_never_wraps,
    one_trip_promise_for_all,
    distance_untested,
)


def with_false_certificate(program, random):
    """None if it has no certificate."""
    changes = [
        (pace.comment, other.comment)
        for pace in paces_of(program).values()
        for lead, period in ((1, 1), (-1, 1), (pace.period, 1), (0, 2), (0, 0.5), (-pace.lead, 1 / pace.period))
        if (other := Pace(max(0, pace.lead + lead), max(1, int(pace.period * period)))) != pace
    ]
    changes += (
        (claim.comment, replace(claim, **{field: units - {random.choice(sorted(units))}}).comment)
        for claim in contracts_of(program)
        for field, units in (("reads", claim.reads), ("results", claim.results), ("writes", claim.writes))
        if units
    )
    if not changes:
        return None
    old, new = random.choice(changes)
    statements = (new if isinstance(each, Comment) and each == old else each for each in program.statements)
    return replace(program, statements=tuple(statements))
