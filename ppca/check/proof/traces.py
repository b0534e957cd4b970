"""Find the source's observed accesses and barriers among the output's, once each and in order.

Each is paired with the first of the output's that is like it and may come where it does. Two events whose
guards exclude each other may come in either order. Where that fails and a guard is open, both of its cases
are tried. What is left of the output's trace must be to bytes that the source touches by a plain access.
"""

from collections.abc import Iterator, Sequence
from itertools import product, takewhile

from ppca.check.proof.obligations import Obligation, Seen, evidently_met, of_accesses, of_alignment, of_memory, settled
from ppca.check.proof.state import Access, Event
from ppca.check.proof.walker import Budget
from ppca.check.proof.watch import Watch
from ppca.check.symbolic.algebra import both, invert
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.linear import split
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.terms import Term


class Traces:
    def __init__(self, watch: Watch, oracle: Oracle, budget: Budget) -> None:
        self.watch, self.oracle, self.budget = watch, oracle, budget
        self.memory, self.pool = watch.memory, watch.memory.pool

    def obligations(
        self, ours: Sequence[Event], touched: dict[Access, bool], theirs: Sequence[Event], facts: Facts
    ) -> Iterator[Obligation]:
        """Only those that are not evidently met. `touched` are the source's accesses, with which are plain."""
        plain = [access for access, is_plain in touched.items() if is_plain]
        return self._case(ours, plain, theirs, facts, self.pool.true)

    def _case(
        self, ours: Sequence[Event], plain: list[Access], theirs: Sequence[Event], facts: Facts, assumed: Term
    ) -> Iterator[Obligation]:
        self.pool.steps += len(ours) + len(theirs)
        self.budget.check()
        observed = []
        for event in self._settled(ours, facts):
            if self.watch.is_observed(event):
                observed.append(event)
            elif self.memory.provenance.stack_offset(event.address) is None:
                plain = [*plain, event.access]
        matching = _Matching(self, self._settled(theirs, facts) if observed else list(theirs), facts)
        doubts: list[Obligation] = []
        for event in observed:
            index = matching.find(event)
            if guard := matching.open_guard(event) if index is None else matching.passed_over(event, index):
                for case in (guard, invert(guard)):
                    yield from self._case(ours, plain, theirs, facts.assuming(case), both(assumed, case))
                return
            doubts += matching.stand_in(event, plain) if index is None else matching.take(event, index)
        for doubt in doubts:
            yield doubt._replace(when=both(assumed, doubt.when or self.pool.true))
        for doubt in matching.leftovers(plain):
            yield doubt._replace(when=assumed)

    def _settled(self, events: Sequence[Event], facts: Facts) -> list[Event]:
        found = []
        for event in events:
            if (guard := settled(facts, event.guard)) is not self.pool.false:
                address = facts.simplify(event.address) if event.address.chooses else event.address
                same = guard is event.guard and address is event.address
                found.append(event if same else event._replace(address=address, guard=guard))
        return found


class _Matching:
    """The output's trace, as the source's events take their partners from it."""

    def __init__(self, traces: Traces, events: list[Event], facts: Facts) -> None:
        self.events, self.facts = events, facts
        self.watch, self.oracle, self.memory, self.pool = traces.watch, traces.oracle, traces.memory, traces.pool
        self.taken: dict[int, Event] = {}  # the source's, by the index of their partners
        self.floor = 0  # nothing before it can be a partner any more

    def find(self, event: Event) -> int | None:
        alike = (n for n in self._free(event) if self._is_alike(event, self.events[n]) and self._is_in_order(event, n))
        first = next(alike, None)
        if first is None or event.kind != "store" or not self._differences(event, self.events[first]):
            return first
        # A plain store to the same bytes may have come first.
        later = (n for n in alike if self.events[n].op is not self.events[first].op and self.watch.plain)
        return next((n for n in later if not self._differences(event, self.events[n])), first)

    def open_guard(self, event: Event) -> Term | None:
        """One that may be why `event` has no partner."""
        free = [self.events[n] for n in self._free(event)]
        rivals = [other for other in free if self._same(event.address, other.address)] or free[:1]
        recent = [each for n, each in self.taken.items() if n >= self.floor]
        return next((each.guard for each in (event, *rivals, *recent) if each.guard.op != "const"), None)

    def passed_over(self, event: Event, index: int) -> Term | None:
        """The open guard of an earlier access, which may be the true partner. The source's may be spelt otherwise."""
        rivals = (self.events[n] for n in takewhile(lambda n: n < index, self._free(event)))
        guards = (each.guard for each in rivals if each.address is event.address and each.guard.op != "const")
        return next(guards, None) if event.guard is self.pool.true else None

    def take(self, event: Event, index: int) -> list[Obligation]:
        other = self.events[index]
        self.taken[index] = event
        self.watch.pair(event, other)
        if event.guard is self.pool.true:
            mates = (n for n, each in self.taken.items() if n >= self.floor and each.packet is event.packet)
            floor = min(mates, default=index)
            while floor and self.events[floor - 1].packet is self.events[floor].packet:
                floor -= 1
            self.floor = self.floor if self._shares_with_barrier(event) else max(self.floor, floor)
        return self._differences(event, other)

    def _shares_with_barrier(self, event: Event) -> bool:
        ops = self.watch.listing.ops(event.position)
        return len(ops) > 1 and any(op.form.settings.volatile for op in ops)

    def stand_in(self, event: Event, plain: list[Access]) -> list[Obligation]:
        """For an event without an evident partner: the likeliest, which the facts may yet show to be right."""
        same = [n for n, other in enumerate(self.events) if n not in self.taken and self._is_alike(event, other)]
        seen: Seen = None if event.kind == "barrier" or self.memory.is_private(event.address) else "accesses"
        if same:
            self.taken[same[0]] = event
            return [Obligation(f"the output has {_name(event)} out of order", None, self.pool.true, event.address)]
        touched = {access.address for access in plain}
        for index in self._free(event) if seen else ():
            other = self.events[index]
            suspect = other.address not in touched and not self.memory.is_private(other.address)
            if suspect and other.guard is event.guard and self._is_in_order(event, index):
                what = f"the address of the next observed {event.kind}"
                return [Obligation(what, event.address, other.address, event.address, seen), *self.take(event, index)]
        return [Obligation(f"the output lacks {_name(event)}", None, self.pool.true, event.address, seen)]

    def leftovers(self, plain: list[Access]) -> Iterator[Obligation]:
        spare = [event for index, event in enumerate(self.events) if index not in self.taken]
        for event in spare:
            if event.kind == "barrier" and settled(self.facts, event.guard) is not self.pool.false:
                yield Obligation(f"only the output has {_name(event)}", None, event.guard)
        accesses = [event for event in spare if event.kind != "barrier" and not self._is_folded(event)]
        respelt = [self._as_in_source(event.access, plain) for event in accesses]
        yield from of_accesses(self.facts, plain, respelt, self.oracle)
        for wide in dict.fromkeys(event.whole for event in spare if event.whole and event.whole.size > 1):
            yield from of_alignment(self.facts, wide, self.oracle)
        addresses = {event.address for event in accesses}
        for event in (*accesses, *(each for each in self.taken.values() if each.address in addresses)):
            self.watch.doubt(event.op)

    def _as_in_source(self, access: Access, plain: list[Access]) -> Access:
        """If-conversion may have spelt a choice within its address otherwise."""
        if not access.address.chooses or access in plain:
            return access
        rivals = (each for each in plain if each[1:] == access[1:])
        return next((each for each in rivals if self._same(each.address, access.address)), access)

    def _is_folded(self, event: Event) -> bool:
        return event.kind == "load" and event.values[0].op == "const" and self.memory.is_constant(event.address)

    def _free(self, event: Event) -> Iterator[int]:
        for index in range(self.floor, len(self.events)):
            other = self.events[index]
            if other.kind == event.kind and other.size == event.size and index not in self.taken and not other.whole:
                yield index

    def _is_alike(self, ours: Event, theirs: Event) -> bool:
        if theirs.whole or (ours.kind, ours.size, len(ours.values)) != (theirs.kind, theirs.size, len(theirs.values)):
            return False
        return self._same(ours.address, theirs.address) and self._same(ours.guard, theirs.guard)

    def _same(self, a: Term, b: Term) -> bool:
        if a is b or split(a)[0] is split(b)[0]:
            return a is b
        if a.width > 1 and self.memory.provenance.apart(*map(self.memory.provenance.of, (a, b))):
            return False
        a, b = self.facts.simplify(a), self.facts.simplify(b)
        return self.oracle.congruent(a, b) if a.width == 1 else self.oracle.same(a, b)

    def _is_in_order(self, event: Event, index: int) -> bool:
        packet = self.events[index].packet
        for at in range(self.floor, max(self.taken, default=-1) + 1):
            earlier, shared = self.taken.get(at), self.events[at].packet is packet
            if earlier is None or (at < index and not shared) or both(earlier.guard, event.guard) is self.pool.false:
                continue
            together = earlier.packet is event.packet
            if together and "barrier" in (earlier.kind, event.kind):
                continue
            if shared and earlier.kind == event.kind == "load":
                if not (together or self.watch.listing.program.serial):
                    return False
            elif at > index or not (together or self.watch.listing.machine.properties.get("ordered_stores")):
                return False
        return True

    def _differences(self, ours: Event, theirs: Event) -> list[Obligation]:
        if ours.kind == "load":
            return []
        if ours.kind == "store":
            seen: Seen = None if self.memory.is_private(ours.address) else "accesses"
            found = [Obligation("the value stored at {}", ours.values[0], theirs.values[0], ours.address, seen)]
        else:
            pairs = zip(ours.values, theirs.values, strict=True)
            found = [Obligation(f"an operand of {_name(ours)}", a, b) for a, b in pairs if a.width == b.width]
            # A store that shares its packet may count as before it or after.
            choices = [self._memories(a, b, ours) for a, b in dict.fromkeys(product(ours.memories, theirs.memories))]
            found += choices[0] if all(choices) else []
        return [each._replace(when=ours.guard) for each in found if not evidently_met(each, self.facts, self.oracle)]

    def _memories(self, source: Term, output: Term, barrier: Event) -> list[Obligation]:
        stores = of_memory(self.memory, source, output) if source is not output else ()
        unmet = (each for each in stores if not evidently_met(each, self.facts, self.oracle))
        shared = (each for each in unmet if each.address and not self.memory.is_private(each.address))
        return [each._replace(what=f"{each.what} at {_name(barrier)}", seen=None) for each in shared]


def _name(event: Event) -> str:
    if event.kind == "barrier":
        return str(event.address.data.name).replace("{", "{{").replace("}", "}}")
    return f"the {event.kind} of {event.size} byte{'s' * (event.size > 1)} at {{}}"
