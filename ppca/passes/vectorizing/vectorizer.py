"""Pack each counted inner loop whose trips are independent, and keep the loop as it was for the edges.

    guard:   too few trips?  go to `scalar`
    peel:    the source's loop, until its narrowest stream is aligned
    test:    any stream misaligned?  go to `scalar`
    packed:  several trips to a pass
             nothing left over?  go to `after`
    scalar:  the source's loop, for all the trips that are left

No byte is touched that the source leaves alone, and a sticky bit is set just where the source sets it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

from isa.machine import Machine
from isa.select.covering import Inexpressible
from isa.select.expansions import of
from isa.semantics import TRUE, Expr, Read, Write, below, const, equal, negate, plus
from isa.values import Register, Unit, is_virtual
from ppca.analysis.affine import Affine
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, find_loops, is_innermost, loop_depths
from ppca.analysis.values import Values
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.routine import Block, Packing, Routine
from ppca.passes.dead_code import sweep
from ppca.passes.loops.costs import NESTED_TRIPS, OUTERMOST_TRIPS, trip_cycles
from ppca.passes.loops.counting import CountedLoop
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.loops.ways import Way, bare_body, without_promises
from ppca.passes.pipelining.obstacles import Obstacle, opened
from ppca.passes.pipelining.versioning import times
from ppca.passes.vectorizing.covering import Cover
from ppca.passes.vectorizing.matching import Matcher
from ppca.passes.vectorizing.trips import Stream, Trip, read_trip
from ppca.regalloc.assignment import fitted
from ppca.regalloc.webs import split_live_ranges

WORTH_PACKING = 0.8  # of the cycles of a trip
LARGEST_BODY = 64  # operations


def vectorize_loops(routine: Routine, context: Context) -> Routine:
    def vectorize(current: Routine, loop: Loop) -> Routine | None:
        block = current.blocks[loop.header]
        if not is_innermost(current, loop) or block.version:
            return None
        try:
            return _vectorized(current, loop, context)
        except Obstacle as obstacle:
            return current.with_block(loop.header, replace(block, packing=Packing(obstacle=str(obstacle))))

    return rewrite_loops(routine, vectorize)


def _vectorized(original: Routine, loop: Loop, context: Context) -> Routine:
    machine, (routine, counted) = context.machine, opened(original, loop, context.machine)
    liveness, index = Liveness(routine), counted.latch
    body, live = bare_body(routine, counted, machine), liveness.live_in[index] | liveness.live_in[index + 1]
    if counted.count.step or counted.count.exceptions or len(body.packets) > LARGEST_BODY or machine.endian != "little":
        raise Obstacle(counted.closing, "closes it, and its count or its size does not suit lanes")
    trip = read_trip(body, live, _definitions(routine), machine)
    widest, narrowest = (
        max(each.width for each in machine.classes.values()) // 8,
        min(each.size for each in trip.streams),
    )
    if stream := next(_drifting(routine, counted, trip, widest, machine), None):
        raise Obstacle(stream.ops[0], "starts at another alignment in each trip of the outer loop")
    matcher, most = Matcher(trip, machine), counted.constant or (body.trip and body.trip.most)
    offers, obstacle = [], Obstacle(counted.closing, "closes it after too few trips for the lanes")
    for lanes in (widest // narrowest, widest // narrowest // 2):
        if lanes > 1 and lanes * narrowest * 8 >= machine.word and not (most and most < 2 * lanes):
            try:
                offers.append(_Rebuilder(routine, counted, trip, matcher, lanes).build(body, context))
            except (Obstacle, Inexpressible) as fault:
                obstacle = (
                    fault
                    if isinstance(fault, Obstacle)
                    else Obstacle(None, "needs a test or an access that the machine lacks")
                )
    if not offers:
        raise obstacle
    cycles, result = min(offers, key=lambda offer: offer[0])
    if cycles > WORTH_PACKING * trip_cycles(original, loop, context):
        raise Obstacle(None, "would be no faster in lanes")
    return result


def _definitions(routine: Routine) -> Mapping[Unit, Expr]:
    """The value of each variable that is written once."""
    given = (unit for block in routine.blocks if block.entry for unit in block.entry.units)
    writers = Counter([*given, *(unit for op in routine.ops for unit in op.written_units)])
    writes = (
        effect for op in routine.ops for effect in op.effects if isinstance(effect, Write) and effect.guard == TRUE
    )
    values = {each.target.register.units: each.value for each in writes if isinstance(each.target, Read)}
    return {
        units[0]: tree
        for units, tree in values.items()
        if len(units) == 1 and is_virtual(units[0]) and writers[units[0]] == 1
    }


def _drifting(routine: Routine, counted: CountedLoop, trip: Trip, widest: int, machine: Machine) -> Iterator[Stream]:
    """Streams that an outer loop moves against the others by less than a register, so that they are seldom aligned."""
    values = Values(routine, machine)
    around = [each for each in find_loops(routine) if counted.loop.blocks < each.blocks]
    if not around or len(trip.streams) < 2:
        return
    outer, arriving = min(around, key=lambda each: len(each.blocks)), values.arriving(counted.loop)
    latch = next(index for index in routine.predecessors[outer.header] if index in outer.blocks)
    entering, leaving = values.entering[outer.header], values.leaving[latch]
    steps = {
        name: leaving[unit].plus(value, -1)
        for unit, value in entering.items()
        for name, _ in value.terms
        if unit in leaving and value == Affine.unknown(name)
    }
    for stream in trip.streams:
        starts = (arriving.get(str(unit), Affine()) for unit, _ in stream.address.terms)
        moves = [steps[name] for start in starts for name, _ in start.terms if name in steps]
        if any(not move.terms and move.constant % widest for move in moves):
            yield stream


class _Rebuilder:
    def __init__(self, routine: Routine, counted: CountedLoop, trip: Trip, matcher: Matcher, lanes: int) -> None:
        self.routine, self.counted, self.trip, self.lanes = routine, counted, trip, lanes
        self.index, self.machine, liveness = counted.latch, matcher.machine, Liveness(routine)
        live = liveness.live_in[self.index] | liveness.live_in[self.index + 1]
        self.builder = Builder(routine, self.machine, live, counted.closing.at)
        self.cover = Cover(trip, matcher, lanes, self.builder)
        self.registers = {each.units[0]: each for each in routine.registers if len(each.units) == 1}

    def build(self, body: Block, context: Context) -> tuple[float, Routine]:
        """With the cycles that a trip of the source should then take."""
        routine, builder, controller, word = self.routine, self.builder, self.counted.controller, self.machine.word
        stem, after = routine.fresh_label(body.label), routine.blocks[self.index + 1].label
        way, scalar = Way(builder, stem, routine.blocks[self.index - 1]), f"{stem}_scalar"
        source = replace(without_promises(body), version=True)
        left = Read(builder.hold(self.counted.trips(), "left"))
        if not self.counted.constant:
            way.branch(below(left, const(2 * self.lanes, word)), scalar)
        self._peel(
            way,
            left,
            replace(
                source.map_ops(lambda op: replace(op, comments=())),
                label=f"{stem}_peel",
                header=(),
                footer=(),
                cold=True,
            ),
        )
        way.branch_on_any(self._misalignments(), scalar, at_once=True)
        passes = Read(builder.hold(of("lsr", left, const(self.lanes.bit_length() - 1, word)), "passes"))
        builder.assign(left.register, of("and", left, const(self.lanes - 1, word)))
        packed = self._packed(way, f"{stem}_packed", body)
        way.loop(packed, controller, passes)
        way.branch(equal(left, const(0, word)), after)
        way.start(scalar)
        way.loop(source, controller, left)
        result = routine.with_blocks(
            (*routine.blocks[: self.index - 1], *way.finish(), *routine.blocks[self.index + 1 :])
        )
        if not (fitting := fitted(split_live_ranges(sweep(routine, result, self.machine), context), self.machine)):
            raise Obstacle(None, "would run out of registers in lanes")
        index = fitting.position[packed.label]
        return trip_cycles(fitting, Loop(index, frozenset({index})), context) / self.lanes, fitting

    def _address(self, stream: Stream) -> Expr:
        terms = (
            times(Read(self.registers[str(unit)]), factor) for unit, factor in sorted(stream.address.terms, key=str)
        )
        return plus(reduce(lambda a, b: of("add", a, b), terms), stream.address.constant)

    def _peel(self, way: Way, left: Read, loop: Block) -> None:
        stream, word = min(self.trip.streams, key=lambda each: each.size), self.machine.word
        short = of(
            "and", of("sub", const(0, word), self._address(stream)), const(self.cover.access_bytes(stream) - 1, word)
        )
        places = stream.size.bit_length() - 1
        trips = Read(self.builder.hold(of("lsr", short, const(places, word)) if places else short, "peeled"))
        way.branch(equal(trips, const(0, word)), f"{way.stem}_test")
        self.builder.assign(left.register, of("sub", left, trips))
        way.loop(loop, self.counted.controller, trips)
        way.start(f"{way.stem}_test")

    def _misalignments(self) -> list[Expr]:
        word, by_size = self.machine.word, dict[int, list[Expr]]()
        for stream in self.trip.streams:
            by_size.setdefault(self.cover.access_bytes(stream), []).append(self._address(stream))
        joined = {size: reduce(lambda a, b: of("or", a, b), dict.fromkeys(each)) for size, each in by_size.items()}
        return [negate(equal(of("and", bits, const(size - 1, word)), const(0, word))) for size, bits in joined.items()]

    def _packed(self, way: Way, label: str, body: Block) -> Block:
        """An address with an index gets a pointer of its own, since the index may not fit a wide access."""
        steps: dict[Register, int] = dict(self.trip.steps)
        pointers = {stream: self._address(stream) for stream in self.trip.streams}
        for stream in (each for each in self.trip.streams if [factor for _, factor in each.address.terms] != [1]):
            steps[own := self.builder.hold(pointers[stream], "pointer")] = stream.size
            pointers[stream] = Read(own)
        way.add(())
        self.cover.write(pointers)
        way.add(self.cover.before)
        for register, step in steps.items():
            self.builder.assign(register, plus(Read(register), step * self.lanes))
        usual = body.usual_trips or (NESTED_TRIPS if loop_depths(self.routine)[self.index] > 1 else OUTERMOST_TRIPS)
        names = tuple(dict.fromkeys(str(each.op.form) for each in self.cover.packed))
        return Block(
            label,
            (*self.cover.body, *self.builder.take()),
            locked=body.locked,
            version=True,
            usual_trips=tuple(max(1, (self.counted.constant or each) // self.lanes) for each in usual),
            packing=Packing(self.lanes, names),
        )
