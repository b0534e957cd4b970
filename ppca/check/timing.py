"""Check, over every path, that packets are legal and that no value is read before it is ready.

Only an exposed pipeline has hazards. From each write, every sequence of packets that may follow is
walked for as long as the write is in flight.
"""

from collections.abc import Iterator
from functools import cached_property

from isa.assembly.program import Packet, Program
from isa.diagnostics import Diagnostic
from isa.forms import Access, Op
from isa.semantics import TRUE
from ppca.check.flow import Flow, flow_of


def timing_faults(program: Program) -> list[Diagnostic]:
    flow = flow_of(program)
    faults = [
        Diagnostic(f"illegal packet: {fault}", packet.at or packet.ops[0].at)
        for packet in flow.listing.packets.values()
        if isinstance(packet, Packet) and (fault := program.machine.packing.fault(packet.ops))
    ]
    if program.machine.timing.exposed:
        faults += _Pipeline(flow).hazards()
    return list(dict.fromkeys(faults))


class _Pipeline:
    def __init__(self, flow: Flow) -> None:
        self.listing, self.timing = flow.listing, flow.machine.timing
        self.ops = {at: flow.ops(at) for at in flow.steps}
        self.acting = {last: [each for each in acting if each[1].jump] for last, acting in flow.acting.items()}

    def hazards(self) -> Iterator[Diagnostic]:
        earliest = min((read.stage for ops in self.ops.values() for op in ops for read in op.reads), default=0)
        for position in self.listing.packets:
            for op in self.listing.ops(position):
                for write in op.writes:
                    yield from self._readers(position, op, write, self.timing.distance(write.stage, earliest))

    def _readers(self, position: int, writer: Op, write: Access, longest: int) -> Iterator[Diagnostic]:
        reached = [position]
        for distance in range(1, longest):
            reached = list(dict.fromkeys(onward for at in reached for onward in self._successors(at)))
            for at in reached:
                for op in self.ops[at]:
                    for read in op.reads:
                        needed = self.timing.distance(write.stage, read.stage)
                        if distance < needed and not read.new and set(read.register.units) & set(write.register.units):
                            yield self._hazard(writer, op, at, read, needed, distance)

    def _hazard(self, writer: Op, reader: Op, position: int, read: Access, needed: int, distance: int) -> Diagnostic:
        user = "the end of the loop reads" if reader.form.settings.closer else "this reads"
        return Diagnostic(
            f"hazard: {user} `{read.register}` before its new value is ready",
            self.listing.packets[position].at if reader.form.settings.closer else reader.at,
            ((writer.at, f"written here; the read must come {needed} packets later, and comes {distance}"),),
            "put other work or a nop between them",
        )

    def _successors(self, position: int) -> Iterator[int]:
        listing, falls = self.listing, True
        for at, op in self.acting.get(position, ()):
            assert op.jump
            target = listing.destination(op.jump.target, at)
            if target is not None:
                yield target
            elif listing.is_return(op):
                yield from self._returns.get(position, ())
            elif not op.form.settings.call:
                yield from (listing.labels[name] for name in listing.computed_targets(position))
            entered_late = any(slot in listing.names for slot in range(at + 1, position + 1))
            falls &= op.jump.guard != TRUE or entered_late
        for controller, _ in listing.closers(position):
            yield from listing.loop_starts(controller, position)
        hint = listing.exits.get(position)
        if falls and position in listing.following and not (hint and hint.kind == "uexit"):
            yield listing.following[position]

    @cached_property
    def _returns(self) -> dict[int, list[int]]:
        """For each return that a call within the file can reach, the packets after those calls."""
        listing, found = self.listing, dict[int, list[int]]()
        for last, jumps in self.acting.items():
            for at, op in jumps:
                callee = listing.destination(op.jump.target, at) if op.jump and op.form.settings.call else None
                if callee is not None and last in listing.following:
                    for position in self._body(callee):
                        found.setdefault(position, []).append(listing.following[last])
        return found

    def _body(self, start: int) -> set[int]:
        pending, seen = [start], {start}
        while pending:
            position = pending.pop()
            jumps = [op for _, op in self.acting.get(position, ())]
            if any(op.form.settings.call or self.listing.is_return(op) for op in jumps):
                ends = any(op.jump and op.jump.guard == TRUE and not op.form.settings.call for op in jumps)
                onward = [] if ends or position not in self.listing.following else [self.listing.following[position]]
            else:
                onward = list(self._successors(position))
            pending += [at for at in onward if at not in seen]
            seen.update(onward)
        return seen
