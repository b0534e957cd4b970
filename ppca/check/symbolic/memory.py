"""Memory as a chain of guarded stores, in a normal form.

Stores that cannot overlap are kept in one order, whichever came first, and a store that is overwritten
goes. A load sees only the stores that may overlap it. So accesses that were reordered rightly give the
same terms, and those that were reordered wrongly do not.

Constant data lies outside the chain: no store and no call changes it, however its address is come by.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from isa.machine import Machine
from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import both, concat, extract, invert, rebuild, select, within
from ppca.check.symbolic.linear import parts, split, subtract, total
from ppca.check.symbolic.origins import Origins, Provenance
from ppca.check.symbolic.terms import Pool, Term, bottom_up


class Overlay(NamedTuple):
    """What is known of a memory that varies at a join: it is `beneath`, written only through `origins`."""

    beneath: Term
    origins: Origins


def size_of(value: Term) -> int:
    return value.width // 8


def overlap(a: Term, a_size: int, b: Term, b_size: int) -> Term:
    return within(subtract(b, a), ranges.interval(1 - b_size, a_size + b_size - 1, a.width))


def links(memory: Term) -> tuple[list[Term], Term]:
    """The stores of a chain, the latest first, and the variable beneath them."""
    stores = []
    while memory.op == "store":
        stores.append(memory)
        memory = memory.args[0]
    return stores, memory


class Memory:
    def __init__(self, machine: Machine) -> None:
        self.pool = Pool()
        self.endian, self.stack_alignment = machine.endian, machine.convention.stack_alignment
        self.initial = self.pool.named("input", "memory", 0)
        self.provenance = Provenance(self.pool.named("input", "the stack pointer", machine.word))
        self.overlays: dict[Term, Overlay] = {}
        self.noise = self.pool.named("input", "what devices change", 0)
        # The bytes at a symbol, if they are constant and both programs have the same.
        self.constant: Callable[[Term], tuple[Term, ...] | None] = lambda symbol: None
        self._excludes: Callable[[Term], bool] | None = None

    def where(self, excludes: Callable[[Term], bool]) -> "Memory":
        """A view that also parts accesses whose meeting is excluded. Its terms are right only where that is."""
        view = copy(self)
        view._excludes = excludes
        return view

    def store(self, memory: Term, address: Term, value: Term, guard: Term) -> Term:
        if guard is self.pool.false:
            return memory
        size, rank = size_of(value), _rank(address, guard)
        passed: list[Term] = []
        depth = 0  # how many of the passed stores go above the new one
        while memory.op == "store":
            _, earlier, old, old_guard = memory.args
            if earlier is address and old.width == value.width and guard in (old_guard, self.pool.true):
                return self.store(self._stack(memory.args[0], passed), address, value, guard)
            if self._independent(memory, address, size, guard):
                passed.append(memory)
                depth = len(passed) if _rank(earlier, old_guard) > rank else depth
                memory = memory.args[0]
            elif earlier is address and old.width == value.width and self._all_disjoint(passed, address, size):
                merged = select(guard, value, old)
                either = invert(both(invert(guard), invert(old_guard)))
                return self.store(self._stack(memory.args[0], passed), address, merged, either)
            else:
                break
        memory = self.pool.make("store", (passed[depth] if passed[depth:] else memory, address, value, guard), 0)
        for link in reversed(passed[:depth]):
            memory = self.pool.make("store", (memory, *link.args[1:]), 0)
        return memory

    def load(self, memory: Term, address: Term, width: int) -> Term:
        if self.is_constant(address):
            return self._load_constant(address, width)
        size = width // 8
        seen: list[Term] = []
        while True:
            if memory.op == "store":
                if not self._independent(memory, address, size, self.pool.true):
                    if not seen and (value := self._forward(memory, address, width)):
                        return value
                    seen.append(memory)
                memory = memory.args[0]
                continue
            overlay = self.overlays.get(memory)
            if not overlay or not self.provenance.apart(overlay.origins, self.provenance.of(address)):
                return self.pool.make("load", (self._stack(memory, seen), address), width)
            memory = overlay.beneath

    def is_constant(self, address: Term) -> bool:
        return all(isinstance(root, Term) and self.constant(root) is not None for root in self.provenance.of(address))

    def _load_constant(self, address: Term, width: int) -> Term:
        pointers = [atom for atom, times in parts(address)[1] if times == 1 and self.is_constant(atom)]
        if len(pointers) == 1 and (content := self.constant(pointers[0])) is not None:
            return self.look_up(content, subtract(address, pointers[0]), width)
        if len(pointers) == 1 and pointers[0].op == "select" and not any(arm.chooses for arm in pointers[0].args[1:]):
            condition, *arms = pointers[0].args
            addresses = (total(((address, 1), (pointers[0], -1), (arm, 1))) for arm in arms)
            return select(condition, *(self.load(self.initial, each, width) for each in addresses))
        return self.pool.make("load", (self.initial, address), width)

    def is_private(self, address: Term) -> bool:
        """Whether it is in the stack or in constant data, where no device is."""
        origins = self.provenance.of(address)
        in_stack = self.provenance.stack in origins and (len(origins) == 1 or not address.chooses)
        return in_stack or self.is_constant(address)

    def observe(self, value: Term, address: Term, time: Term) -> Term:
        """What a load gives if others may have changed `value`. Two at different times need not agree."""
        return self._observed(value, self.noise_at(address, time, value.width), address)

    def noise_at(self, address: Term, time: Term, width: int) -> Term:
        return self.pool.make("load", (self.noise, total(((address, 1), (time, 1)))), width)

    def _observed(self, value: Term, noise: Term, address: Term) -> Term:
        return value if self.is_private(address) else self.pool.make("observed", (value, noise, address), value.width)

    def look_up(self, content: tuple[Term, ...], offset: Term, width: int) -> Term:
        """A load from constant data."""
        size = width // 8
        if offset.op == "const" and offset.data + size <= len(content):
            cells = content[offset.data : offset.data + size]
            return concat(cells if self.endian == "little" else cells[::-1])
        return self.pool.make("table", (offset,), width, content)

    def without(self, memory: Term, unwanted: Callable[[Term], bool]) -> Term:
        """`memory` less the stores to the addresses that are `unwanted`."""
        stores, root = links(memory)
        kept = [link for link in stores if not unwanted(link.args[1])]
        return memory if len(kept) == len(stores) else self._stack(root, kept)

    def written_since(self, memory: Term, beneath: Term) -> Origins | None:
        """The origins of all that `memory` adds to `beneath`, if it is built on that."""
        origins: Origins = frozenset()
        while memory is not beneath:
            if memory.op == "store":
                memory, written = memory.args[0], self.provenance.of(memory.args[1])
            elif memory in self.overlays:
                memory, written = self.overlays[memory]
            else:
                return None
            origins |= written
        return origins

    def ancestors(self, memory: Term) -> list[Term]:
        found = [memory]
        while memory.op == "store" or memory in self.overlays:
            memory = memory.args[0] if memory.op == "store" else self.overlays[memory].beneath
            found.append(memory)
        return found

    def refresher(self) -> Callable[[Term], Term]:
        """A rewriter for terms that were built before some addresses were known to be apart."""
        done: dict[Term, Term] = {}

        def compute(term: Term) -> Term:
            args = tuple([done[arg] for arg in term.args])
            return self._build(term, args) if term.op in ("load", "store") else self.rebuild(term, args)

        return lambda term: bottom_up(term, done, compute) if self.provenance.regions.used or self._excludes else term

    def rebuild(self, term: Term, args: tuple[Term, ...]) -> Term:
        return term if args == term.args else self._build(term, args)

    def _build(self, term: Term, args: tuple[Term, ...]) -> Term:
        match term.op:
            case "store":
                return self.store(*args)
            case "load" if args[0] is self.noise:
                return self.pool.make("load", args, term.width)
            case "observed":
                return self._observed(*args)
            case "load":
                return self.load(args[0], args[1], term.width)
            case "table":
                return self.look_up(term.data, args[0], term.width)
        return rebuild(term, args)

    def substitution(self, replacements: Mapping[Term, Term]) -> Callable[[Term], Term]:
        done = dict(replacements)
        oldest = min((term.serial for term in replacements), default=len(self.pool.terms))

        def children(term: Term) -> Sequence[Term]:
            return term.args if term.serial > oldest else ()

        def compute(term: Term) -> Term:
            return self.rebuild(term, tuple([done[arg] for arg in term.args])) if children(term) else term

        return lambda term: done.get(term) or bottom_up(term, done, compute, children)

    def _independent(self, link: Term, address: Term, size: int, guard: Term) -> bool:
        self.pool.steps += 1
        _, other, value, other_guard = link.args
        if self.provenance.disjoint(address, size, other, size_of(value)):
            return True
        if other is address:
            return False
        guards = both(guard, other_guard)
        if guards is self.pool.false or not self._excludes:
            return guards is self.pool.false
        meeting = overlap(other, size_of(value), address, size)
        return self._excludes(meeting) or (guards is not self.pool.true and self._excludes(both(guards, meeting)))

    def _all_disjoint(self, stores: list[Term], address: Term, size: int) -> bool:
        return all(self._independent(link, address, size, self.pool.true) for link in stores)

    def _forward(self, link: Term, address: Term, width: int) -> Term | None:
        """What a load gets from a store that holds all of its bytes."""
        beneath, stored_at, value, guard = link.args
        (base, offset), (stored_base, start) = split(address), split(stored_at)
        low = (offset - start) % (1 << address.width) * 8
        if base is not stored_base or low + width > value.width:
            return None
        part = extract(value, low if self.endian == "little" else value.width - low - width, width)
        return part if guard is self.pool.true else select(guard, part, self.load(beneath, address, width))

    def _stack(self, memory: Term, stores: list[Term]) -> Term:
        for link in reversed(stores):
            memory = link if link.args[0] is memory else self.store(memory, *link.args[1:])
        return memory


def _rank(address: Term, guard: Term) -> tuple[int, int, int]:
    base, offset = split(address)
    return base.serial, offset, guard.serial
