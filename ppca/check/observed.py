"""Which accesses of a source are plain by its text, so that the output may drop, move or merge them.

All others are observed, but for those to the frame and to constant data, which each check knows by their
addresses. In doubt an access is plain: the optimizer takes the other side, so a right output always passes.
"""

from collections.abc import Callable, Iterator
from operator import and_, or_

from isa.assembly.program import Hint
from isa.forms import Op
from isa.machine import units_of
from isa.semantics import TRUE, Expr, Load, Read, Write, children, walk
from isa.values import Unit, is_virtual
from ppca.check.flow import Flow, flow_of
from ppca.check.listing import Listing

Units = frozenset[Unit]


def plain_accesses(listing: Listing) -> frozenset[Op]:
    program = listing.program
    hinted = any(isinstance(s, Hint) and s.kind == "restrict" for s in program.statements)
    if not (program.ordinary or program.serial or hinted):
        return program.plain
    flow = flow_of(program)
    if program.ordinary:
        plain = {op for position in listing.packets for op in listing.ops(position) if op.memory}
    else:
        plain = {*program.plain, *_through(flow, "restrict", or_), *(_stepping(flow) if program.serial else ())}
    return frozenset(plain.difference(_through(flow, "volatile", and_)))


def computed_from(node: Expr) -> Units:
    """The units that a value is computed from, other than by loading."""
    if isinstance(node, Read):
        return frozenset(node.register.units)
    return Units() if isinstance(node, Load) else Units().union(*map(computed_from, children(node)))


def derived(ops: tuple[Op, ...], before: Units, join: Callable[[Units, Units], Units] = or_) -> Units:
    """What holds a value computed from those in `before`, once a packet has run."""
    after = before
    for op in ops:
        feeding = before & op.read_units
        for write in (effect for effect in op.effects if isinstance(effect, Write)):
            assert isinstance(write.target, Read)
            units = frozenset(write.target.register.units)
            made = after | units if feeding and feeding & computed_from(write.value) else after - units
            after = made if write.guard == TRUE else join(after, made)
    return after


def _through(flow: Flow, kind: str, join: Callable[[Units, Units], Units]) -> Iterator[Op]:
    """The accesses through the pointers of a directive: on some path, or on all, as `join` has it."""
    listing = flow.listing
    named: dict[int | None, Units] = {}
    for position, statement in enumerate(listing.program.statements):
        if isinstance(statement, Hint) and statement.kind == kind:
            at = flow.next_packet(position)
            named[at] = named.get(at, Units()) | units_of([item.register for item in statement.items])
    if not named:
        return
    variables = frozenset(filter(is_virtual, Units().union(*named.values())))

    def pointers(position: int, arriving: Units) -> Units:
        return arriving | variables | named.get(position, Units())

    def run(position: int, arriving: Units) -> Units:
        return derived(listing.ops(position), pointers(position, arriving), join)

    roots = (at for at, earlier in flow.predecessors.items() if all(other >= at for other in earlier))
    for position, arriving in flow.propagate(dict.fromkeys(roots, Units()), run, join, into_subroutines=True).items():
        held = pointers(position, arriving)
        yield from (op for op in listing.ops(position) if any(held & computed_from(a.address) for a in op.memory))


def _stepping(flow: Flow) -> Iterator[Op]:
    """The accesses whose address depends on a register that their innermost loop carries from trip to trip."""
    placed: set[int] = set()
    for head, body in sorted(flow.loops.items(), key=lambda loop: len(loop[1])):
        ops = [op for position in body for op in flow.ops(position)]
        written = Units().union(*(op.written_units for op in ops))
        if any(flow.steps[position].calls for position in body):
            written |= flow.machine.caller_saved | {unit for unit in flow.maybe_live[head] if is_virtual(unit)}
        varying = set(flow.maybe_live[head] & written)
        while fresh := {u for op in ops if op.read_units & varying for u in op.written_units} - varying:
            varying |= fresh
        for op in (op for position in body - placed for op in flow.listing.ops(position)):
            nodes = walk(*(access.address for access in op.memory))
            if any(isinstance(node, Read) and varying.intersection(node.register.units) for node in nodes):
                yield op
        placed |= body
