"""What must be equal when both programs call or leave, and the search for values on which it is not."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import Literal, NamedTuple

from isa.semantics import SCALAR
from isa.values import Register
from ppca.check.proof.invariant import refines
from ppca.check.proof.state import EPOCH, Access
from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import both, either, equal, extract, invert, within
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.linear import displace, from_parts, parts, split, subtract
from ppca.check.symbolic.memory import Memory, links
from ppca.check.symbolic.oracle import Answer, Oracle
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term

BYTES_SHOWN = 64
Seen = tuple[Register, Register] | Literal["memory", "accesses", "target"] | None


class Obligation(NamedTuple):
    """Two values that must be equal; or, with no `source`, a condition that must be false."""

    what: str  # a `{}` in it stands for `address`
    source: Term | None
    output: Term
    address: Term | None = None
    # Where a run in the simulator shows it broken. With None, it is enough that the run comes this way.
    seen: Seen = None
    when: Term | None = None  # the condition on which it holds at all


def of_memory(memory: Memory, source: Term, output: Term) -> Iterator[Obligation]:
    """Two chains on one root are equal if they are wherever either has a store."""
    (ours, root), (theirs, other_root) = links(source), links(output)
    assert root is other_root
    shared = set(ours).intersection(theirs)
    stores = (link for link in (*reversed(ours), *reversed(theirs)) if link not in shared)
    for address, width in dict.fromkeys((link.args[1], link.args[2].width) for link in stores):
        a, b = memory.load(source, address, width), memory.load(output, address, width)
        yield Obligation("memory at {}", a, b, address, "memory")


def of_accesses(
    facts: Facts, source: Iterable[Access], output: Iterable[Access], oracle: Oracle
) -> Iterator[Obligation]:
    """The output may touch only the stack and the bytes that the source touches, and is aligned where that is."""
    memory, touched = facts.memory, {access[:3] for access in source}
    extra = [a for a in output if a[:3] not in touched and not _is_in_frame(memory, a)]
    if not extra:
        return

    def simplified(accesses: Iterable[Access]) -> list[tuple[Term, int, Term]]:
        return list(dict.fromkeys((facts.simplify(a.address), a.size, settled(facts, a.guard)) for a in accesses))

    allowed = simplified(source)
    by_base: dict[Term, list[tuple[Term, int, Term]]] = {}
    for access in allowed:
        by_base.setdefault(split(access[0])[0], []).append(access)
    for address, size, guard in simplified(extra):
        near = by_base.get(split(address)[0], [])
        if _uncovered(address, size, guard, near) is not memory.pool.false:
            what = "the output makes an access at {} that the source does not"
            yield Obligation(what, None, _uncovered(address, size, guard, allowed), address, "accesses")
        alike = [on for at, n, on in near if n >= size and (split(address)[1] - split(at)[1]) % size == 0]
        if not _must_be_aligned(size) or guard in alike:
            continue
        if memory.provenance.stack in memory.provenance.of(address) and _is_multiple(facts, address, size, oracle):
            continue
        aligned = reduce(either, alike, _aligned(address, size))
        if (misaligned := both(guard, invert(aligned))) is not memory.pool.false:
            yield Obligation("the output's access at {} is misaligned", None, misaligned, address, "accesses")


def of_alignment(facts: Facts, access: Access, oracle: Oracle) -> Iterator[Obligation]:
    """Of a wide access, which the guards of its loop must have seen to."""
    if not _is_multiple(facts, facts.simplify(access.address), access.size, oracle):
        misaligned = both(access.guard, invert(_aligned(access.address, access.size)))
        yield Obligation("the output's access at {} is misaligned", None, misaligned, access.address, "accesses")


def _is_multiple(facts: Facts, address: Term, size: int, oracle: Oracle) -> bool:
    """Only the low bits count, and the convention tells those of the entry's stack pointer."""
    memory, (constant, atoms) = facts.memory, parts(address)
    rest = {atom: times % size for atom, times in atoms if times % size}
    if memory.provenance.stack in rest and memory.stack_alignment > 1:
        facts = facts.assuming(_aligned(memory.provenance.stack, memory.stack_alignment))
    return oracle.implies(facts, _aligned(from_parts(memory.pool, constant % size, rest, address.width), size))


def _is_in_frame(memory: Memory, access: Access) -> bool:
    offset = memory.provenance.stack_offset(access.address)
    return offset is not None and offset % access.size == 0


def settled(facts: Facts, guard: Term) -> Term:
    truth = facts.decide(guard)
    return facts.simplify(guard) if truth is None else guard.pool.const(truth, 1)


def _uncovered(address: Term, size: int, guard: Term, others: Sequence[tuple[Term, int, Term]]) -> Term:
    pool = address.pool
    if (address, size, guard) in others or (address, size, pool.true) in others:
        return pool.false
    missing = pool.false
    for byte in (displace(address, index) for index in range(size)):
        holders = (both(on, within(subtract(byte, start), (0, length))) for start, length, on in others)
        missing = either(missing, invert(reduce(either, holders, pool.false)))
    return both(guard, missing)


def evidently_met(obligation: Obligation, facts: Facts, oracle: Oracle) -> bool:
    source, output = obligation.source, obligation.output
    if source is None:
        return facts.decide(output) is False
    if refines(facts.memory, source, output):
        return True
    source, output = facts.simplify(source), facts.simplify(output)
    return refines(facts.memory, source, output) or oracle.same(source, output)


def breach(
    obligation: Obligation, facts: Facts, accesses: Sequence[Access], oracle: Oracle, also: Sequence[Term] = ()
) -> Answer:
    """Values that lead down this path, keep the source's promises, and break the obligation."""
    source, output = obligation.source, obligation.output
    wanted = [output if source is None else both(_defined(source), invert(equal(source, output))), *also]
    wanted += [obligation.when] if obligation.when else []
    wanted += [either(invert(a.guard), _aligned(a.address, a.size)) for a in accesses if _must_be_aligned(a.size)]
    pointers = {atom for access in accesses for atom, times in parts(access.address)[1] if times == 1}
    answer = oracle.example(facts, wanted, pointers)
    separations = list(_separations(facts.memory, accesses)) if isinstance(answer, Sample) else []
    if isinstance(answer, Sample) and not all(answer[condition] for condition in separations):
        answer = oracle.example(facts, wanted + separations, pointers)
        return answer if isinstance(answer, Sample) else "unknown"
    return answer


def _defined(term: Term, depth: int = 8) -> Term:
    if term.op == "select" and depth:
        condition, a, b = term.args
        return either(both(condition, _defined(a, depth - 1)), both(invert(condition), _defined(b, depth - 1)))
    return term.pool.const(not term.is_variable("undefined"), 1)


def _must_be_aligned(size: int) -> bool:
    """A vector's instruction either rounds its address, or takes any."""
    return 1 < size <= SCALAR // 8


def _aligned(address: Term, size: int) -> Term:
    return within(extract(address, 0, (size - 1).bit_length()), (0, 1))


def _separations(memory: Memory, accesses: Sequence[Access]) -> Iterator[Term]:
    """The terms took some accesses to be disjoint by their origins. A counter-example must keep them so."""
    provenance, width = memory.provenance, memory.provenance.stack.width
    extents: dict[Term, tuple[int, int, bool]] = {}
    for access in accesses:
        base, offset = split(access.address)
        offset -= offset >> (width - 1) << width
        low, high, stores = extents.get(base, (offset, offset, False))
        extents[base] = min(low, offset), max(high, offset + access.size), stores or access.stores
    for (a, (a_low, a_high, a_stores)), (b, (b_low, b_high, b_stores)) in combinations(extents.items(), 2):
        if (distance := provenance.distance(a, b)) is not None:
            yield equal(displace(a, distance), b)
        elif (a_stores or b_stores) and provenance.apart(provenance.of(a), provenance.of(b)):
            overlap = ranges.interval(a_low - b_high + 1, a_high - a_low + b_high - b_low - 1, width)
            yield invert(within(subtract(b, a), overlap))


def describe(obligation: Obligation, sample: Sample) -> str:
    what = obligation.what.format(hex(sample[obligation.address])) if obligation.address else obligation.what
    if obligation.source is None:
        return what
    ours, theirs = sample[obligation.source], sample[obligation.output]
    return f"{what} is {ours:#x} in the source and {theirs:#x} in the output"


def inputs_of(sample: Sample) -> list[tuple[str, str]]:
    """The entry values, call results and bytes of memory that a sample has been asked for."""
    variables = [term for term in sample.values if term.op == "var" and term.width and term.data.name != EPOCH]
    shown = [(term.data.name, hex(sample[term])) for term in sorted(variables, key=lambda term: term.serial)]
    runs: list[tuple[Term, int, list[int]]] = []
    for (root, address), byte in sorted(sample.bytes_read.items(), key=lambda i: (i[0][0].serial, i[0][1])):
        if root is sample.memory.noise:
            continue
        if not runs or runs[-1][0] is not root or runs[-1][1] + len(runs[-1][2]) != address:
            runs.append((root, address, []))
        runs[-1][2].append(byte)
    for root, address, content in runs:
        text = bytes(content[:BYTES_SHOWN]).hex(" ") + " ..." * (len(content) > BYTES_SHOWN)
        shown.append((f"{root.data.name} at {address:#x}", text))
    return shown
