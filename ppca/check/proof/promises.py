"""What a `.trip` says about the values with which the source enters a loop.

A promise speaks of the future, and the output acts on it at once, by leaving a guard out. So one trip is run
on unknown values. If the exit test depends only on counters that step by constants, its outcome on any trip is
a term, and the promise becomes facts: the test fails on some trip that is allowed, and not on the one before.
"""

from collections.abc import Callable

from ppca.check.proof.routine import Trips
from ppca.check.proof.state import Decision, Head, Location, State
from ppca.check.proof.walker import Walker
from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import both, either, equal, invert, within
from ppca.check.symbolic.facts import Facts, given
from ppca.check.symbolic.linear import displace, split, total
from ppca.check.symbolic.terms import Term, subterms

MOST_STOPS = 200  # on the ways round one loop


def promised(walker: Walker, state: State, loop: int, foresight: int) -> list[Term]:
    """For a state that enters `loop`. The first `foresight` trips get a fact each."""
    promise, pool, word = walker.routine.promises.get(loop), walker.pool, walker.side.machine.word
    if not (promise and (stays_after := _exit_test(walker, state, loop))):
        return []
    if not walker.shapes.tests_last(loop):  # the promise may count the tests or the bodies
        promise = Trips(promise.least - 1, promise.most + 1)
    least, most, multiple = max(promise.least, 1), int(min(promise.most, (1 << word) - 1)), promise.multiple
    facts = [stays_after(pool.const(trip, word)) for trip in range(1, min(least, foresight))]
    # The multiple is a factor, so that z3 need not divide. The other factor is too small for it to wrap.
    rounds, fewest, one = pool.fresh("result", "the trips", word), -(-least // multiple), pool.const(1, word)
    trips = total([(rounds, multiple)])
    return [
        *facts,
        within(rounds, ranges.interval(fewest, most // multiple - fewest + 1, word)),
        invert(stays_after(trips)),
        either(equal(trips, one), both(stays_after(one), stays_after(displace(trips, -1)))),
    ]


def _exit_test(walker: Walker, state: State, loop: int) -> Callable[[Term], Term] | None:
    """The condition on which the loop goes on after a given trip, if it has come so far."""
    memory, oldest = walker.side.memory, len(walker.pool.terms)
    general = _havocked(walker, state, loop)
    ends = _ways_round(walker, general, loop)
    if not ends or len(tests := {test for test, _ in ends}) > 1:
        return None
    (test,), steps = tests, dict[Term, tuple[Term, int]]()
    for at, start in general.values.items():
        moves = {split(values[at]) if at in values else None for _, values in ends}
        if start is not state.values[at] and len(moves) == 1 and (move := moves.pop()) and move[0] is start:
            steps[start] = state.values[at], move[1]
    # A device may answer differently on each trip, whatever the counters.
    new = (t for t in subterms(test) if t.op == "observed" or (t.op == "var" and t.serial >= oldest))
    counters = [term for term in new if not term.is_variable("symbol")]
    if not all(each in steps and each.width == walker.side.machine.word for each in counters):
        return None

    def stays_after(trip: Term) -> Term:
        before = displace(trip, -1)
        return memory.substitution({c: total([(steps[c][0], 1), (before, steps[c][1])]) for c in counters})(test)

    return stays_after


def _havocked(walker: Walker, state: State, loop: int) -> State:
    """With unknown values for all that the loop writes."""
    general, written = state.copy(), walker.shapes.written_in(loop)
    general.values |= {
        at: walker.pool.fresh("parameter", at, t.width) for at, t in state.values.items() if at in written
    }
    general.memory = walker.pool.fresh("parameter", "memory", 0)
    walker.pass_head(general)
    return general


def _ways_round(walker: Walker, start: State, loop: int) -> list[tuple[Term, dict[Location, Term]]] | None:
    """For each: the one test that could have left the loop, and the values at the end."""
    memory, ends = walker.side.memory, list[tuple[Term, dict[Location, Term]]]()
    pending: list[tuple[State, Term | None, dict[int, State]]] = [(start.copy(), None, {loop: start})]
    for _ in range(MOST_STOPS):
        if not pending:
            return ends
        state, test, entered = pending.pop()
        match walker.run(state, Facts(memory)):
            case Head(inner, False) if inner != loop:
                general = _havocked(walker, state, inner)
                pending.append((general.copy(), test, entered | {inner: general}))
            case Head(own, True) if own in entered and _keeps_the_rest(walker, entered[own], state, own):
                if own == loop:
                    if test is None:
                        return None
                    ends.append((test, state.values))
            case Decision() as decision if decision.depth and decision.loop == loop:
                if test:
                    return None
                walker.resolve(state, decision.stays)
                state.rewrite(given(memory, decision.to_stay))
                pending.append((state, decision.to_stay, entered))
            case Decision():
                if merged := walker.merge(state, Facts(memory)):
                    pending.append((merged, test, entered))
                for truth in () if merged else (True, False):
                    pending.append((state.copy(), test, entered))
                    walker.resolve(pending[-1][0], truth)
            case _:
                return None
    return None


def _keeps_the_rest(walker: Walker, before: State, after: State, loop: int) -> bool:
    """The flow graph is only a guide, so verify that a trip has changed nothing that was left known."""
    written = walker.shapes.written_in(loop)
    return all(at in written or after.values.get(at, term) is term for at, term in before.values.items())
