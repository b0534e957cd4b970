"""Run one packet on a symbolic state, as the machine would.

Effects are evaluated on demand, because a `new` read, or a load that a store forwards to, needs another
operation's result first.
"""

from typing import Literal

from isa.forms import Op
from isa.semantics import (
    HERE,
    RETURN_ADDRESS,
    SCALAR,
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Jump,
    Load,
    Read,
    Store,
    Symbolic,
    Trap,
    Write,
    substitute,
    unrounded,
    walk,
)
from isa.values import Immediate, Register, Unit
from isa.vectors import bits, scalar
from ppca.check.proof.calls import label_of
from ppca.check.proof.side import Side
from ppca.check.proof.state import EPOCH, Access, Branch, Event, Location, State, Undecided, is_slot
from ppca.check.symbolic.algebra import bitwise, both, concat, extract, invert, operate
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.linear import displace
from ppca.check.symbolic.memory import size_of
from ppca.check.symbolic.terms import Term


class Issue:
    """One packet as it issues. `path` is the condition on which it runs at all."""

    def __init__(self, side: Side, state: State, position: int, facts: Facts, path: Term) -> None:
        self.side, self.state, self.position, self.facts, self.path = side, state, position, facts, path
        self.pool = side.pool
        self.ops = [op for op in side.listing.ops(position) if not op.form.settings.closer]
        self.terms: dict[int, Term] = {}
        self.allowed: dict[Op, Term] = {}  # of a closer: that nothing before it has jumped
        self.here: Term | None = None
        self.packet = object()
        self.wide: dict[Op, Access] = {}  # the accesses that are taken apart into lanes
        self.rounding: set[Op] = set()  # those of them that would ignore the low bits of an address
        self.derived: list[Expr] = []  # kept, since `terms` goes by their identities
        self.spilled: dict[range, Term] = {}  # the vectors that it stores in its own frame
        self.events: dict[tuple[Op, str, Term], Event] = {}

    def run(self) -> None:
        state, slots = self.state, self.side.listing.slots(self.position)
        jumps = tuple(branch for op in self.ops if op.form.transfers_control for branch in self._branches(op))
        delayed = [(wait - 1, branches) for wait, branches in state.delayed] + [(slots, jumps)] * bool(jumps)
        state.branches = tuple(branch for wait, branches in delayed if not wait for branch in branches)
        state.delayed = tuple(waiting for waiting in delayed if waiting[0])
        if self.side.machine.controllers:
            self._close_loops()
        results = self._results()
        memory = self._memory_after(self.ops)
        self._extend_trace(memory)
        state.memory = memory
        self._keep_slots()
        for unit, term in results.items():
            if term is None:
                state.values.pop(unit, None)
            else:
                state.values[unit] = term

    # ---- Control

    def _branches(self, op: Op) -> list[Branch]:
        found = []
        for effect in op.effects:
            if isinstance(effect, Jump | Trap):
                guard, conditional = self._term(effect.guard, op, self.pool.true), effect.guard != TRUE
                if isinstance(effect, Trap):
                    found.append(Branch(guard, self.side.addresses.of_symbol("a trap"), "trap", conditional))
                    continue
                target = self._term(effect.target, op, guard)
                if isinstance(effect.target, Symbolic) and effect.target.value.through_stub:
                    target = self.side.addresses.of_symbol(
                        label_of(self.side.listing, effect.target) or str(effect.target.value)
                    )
                if op.form.settings.call:
                    found.append(Branch(guard, target, "call", conditional))
                else:
                    returns = not isinstance(effect.target, Symbolic) and self.side.listing.is_return(op)
                    found.append(Branch(guard, target, "return" if returns else "jump", conditional))
        return found

    def _close_loops(self) -> None:
        side, state = self.side, self.state
        written = dict(side.listing.closers(self.position))
        for controller in side.machine.controllers:
            closer, end = (
                written.get(controller),
                controller.end and state.values.get(controller.end.units[0]),
            )
            if closer and end and end.op != "const" and side.addresses.locate(end) is None and not _is_foreign(end):
                raise Undecided("the end of a hardware loop is not known")
            if controller.end:
                closer = controller.closer if end and side.addresses.locate(end) == self.position else None
            if closer:
                self.here = end or self.here
                idle = [invert(branch.condition) for branch in state.branches]
                self.allowed[closer] = bitwise("and", [self.pool.true, *idle])
                state.branches += tuple(self._branches(closer))
                for effect in closer.effects:
                    self._guard(effect, closer)  # now, while `here` is spelt as its end register has it
                self.ops.append(closer)

    # ---- Registers

    def _results(self) -> dict[Unit, Term | None]:
        """The new value of each unit that is written, or None where it is dead."""
        side = self.side
        live, masks = side.routine.live.after.get(self.position, -1), side.routine.bits
        results: dict[Unit, Term | None] = {}
        for op in self.ops:
            side.written |= op.written_units
            for effect in op.effects:
                if not isinstance(effect, Write):
                    continue
                assert isinstance(effect.target, Read)
                if op.form.settings.load:
                    self._value(effect.value, effect, op)  # a dead load still touches memory
                for unit in () if op.is_passing(effect) else effect.target.register.units:
                    if unit not in results:
                        results[unit] = self._after(unit) if live & masks.get(unit, -1) else None
        for controller in side.machine.controllers:
            end = controller.end and results.get(controller.end.units[0])
            if end and end.op not in ("const", "var") and side.addresses.locate(end) is None:
                raise Undecided("the end of a hardware loop is computed")
        return results

    def _after(self, unit: Unit, reader: Op | None = None) -> Term | None:
        side, result, certain = self.side, None, False
        writers = [op for op in self.ops if unit in op.written_units and op is not reader]
        if len(writers) > 1:
            writers.sort(key=lambda op: (op.form.settings.transient, op.form.settings.priority))
        for op in writers:
            for effect in op.effects:
                if not (isinstance(effect, Write) and isinstance(effect.target, Read)):
                    continue
                if reader is None and op.is_passing(effect):
                    continue
                register = effect.target.register
                if unit not in register.units:
                    continue
                guard, value = self._guard(effect, op), self._value(effect.value, effect, op)
                if len(register.units) > 1:
                    value = extract(value, *side.machine.parts(register)[register.units.index(unit)][1:])
                if guard is not self.pool.true:
                    value = side.choose(guard, value, result or side.unit(self.state, unit, value.width))
                elif result and certain and (unit in side.machine.conjoined or self._conjoins(register)):
                    value = bitwise("and", (result, value))
                result, certain = value, certain or effect.guard == TRUE
        return result

    def _conjoins(self, variable: Register) -> bool:
        machine = self.side.machine
        return variable.virtual and machine.classes[variable.kind].registers[0].units[0] in machine.conjoined

    def _guard(self, effect: Effect, op: Op) -> Term:
        true = self.pool.true
        guard = true if effect.guard is TRUE else self._term(effect.guard, op, true)
        if self.allowed:
            guard = both(guard, self.allowed.get(op, true))
        if guard is not true and (lanes := self.side.watch.lanes) and op.written_units & self.side.machine.sticky:
            guard = self.pool.false if lanes.value(guard) is self.pool.false else guard  # a lane that cannot saturate
        return guard if guard is true else self._known(guard)

    def _known(self, condition: Term) -> Term:
        truth = self.facts.look_up(condition)
        return condition if truth is None else self.pool.const(truth, 1)

    def _value(self, node: Expr, effect: Effect, op: Op) -> Term:
        return self._term(node, op, self._guard(effect, op))

    def _term(self, node: Expr, op: Op, guard: Term) -> Term:
        term = self.terms.get(id(node))
        if term is None:
            term = self.terms[id(node)] = self._evaluate(node, op, guard)
        return term

    def _evaluate(self, node: Expr, op: Op, guard: Term) -> Term:
        side = self.side
        if side.spreads and isinstance(node, Apply) and (node.width > SCALAR or node.op == "lane"):
            return self._spread(node, op, guard)
        if isinstance(node, Read):
            if op.form.settings.volatile and node.register in self._shared_registers(op) and not node.width % 8:
                return self._observe(side.read(self.state, node.register), self._barrier_symbol(op), guard)
            if op.ignored_units and op.ignored_units.issuperset(node.register.units):
                return self.pool.const(0, node.width)  # the two programs may hold anything there
            if not node.new:
                return side.read(self.state, node.register)
            layout = side.machine.parts(node.register)
            return concat([self._after(u, op) or side.unit(self.state, u, width) for u, _, width in layout])
        if isinstance(node, Const):
            return self.pool.const(node.value, node.width)
        if isinstance(node, Load):
            if slot := self._vector_slot(node.address, node.width, op, guard):
                return side.unit(self.state, _vector_name(slot), node.width)
            address = self._term(self._pointer(node.address, node.width, op), op, guard)
            return self._load(side.under(guard, address), node.width, op, guard)
        if isinstance(node, Symbolic):
            return extract(side.addresses.value(node.value, self._here()), 0, node.width)
        assert isinstance(node, Apply)
        if node.op == HERE and any(isinstance(effect, Write) and effect.value is node for effect in op.effects):
            return side.addresses.of_counter(self.position)
        if node.op == HERE:
            return self.here or self._here()
        if node.op == RETURN_ADDRESS:
            return side.addresses.of_return(self.position)
        args = tuple([self._term(arg, op, guard) for arg in node.args])
        if node.op == "select" and not args[1].op == args[2].op == "const":
            return side.choose(self._known(args[0]), args[1], args[2])
        return operate(node.op, args, node.width) if args else self.pool.named("input", node.op, node.width)

    def _spread(self, node: Apply, op: Op, guard: Term) -> Term:
        """A constant that steers a shuffle is put in first, so that each lane follows just one way."""
        scalars = {each: self._term(each, op, guard) for each in walk(node) if isinstance(each, Read)}
        steered = substitute(node, {r: Const(t.data, t.width) for r, t in scalars.items() if t.op == "const"})
        if node.width <= SCALAR:
            if isinstance(word := scalar(steered), Apply) and word.op == "lane":
                raise Undecided("a lane is chosen by a value")
            self.derived.append(word)
            return self._term(word, op, guard)
        size = self.side.machine.word
        self.derived += (words := [bits(steered, low, size) for low in range(0, node.width, size)])
        return concat([self._term(each, op, guard) for each in words])

    def _pointer(self, address: Expr, width: int, op: Op) -> Expr:
        """Where vectors are spread, an access that would round its address is shown not to need that."""
        if self.side.spreads and (pointer := unrounded(address, width // 8)) is not address:
            self.rounding.add(op)
            return pointer
        return address

    def _here(self) -> Term:
        return self.side.addresses.of_packet(self.position)

    # ---- Memory

    def _load(self, address: Term, width: int, op: Op, guard: Term) -> Term:
        side = self.side
        if len(lanes := self._lanes(address, width, op)) > 1:
            pieces = [self._load(each, width // len(lanes), op, guard) for each in lanes]
            return concat(pieces if side.memory.endian == "little" else pieces[::-1])
        slots = self._slots(address, width)
        if slots and (self._is_private(address) or all(slot in self.state.values for slot in slots)):
            return concat([side.unit(self.state, slot, address.width) for slot in slots])
        address, table = self._relocate(address), side.addresses.table_at(address)
        side.note_region(self.state, op, self.position, address)
        if table:
            value = side.addresses.read_table(table, address, width)
        else:
            forwarding = any(other.form.settings.forwards for other in self.ops)
            memory = self._memory_after(self.ops[: self.ops.index(op)]) if forwarding else self.state.memory
            value = side.memory.load(memory, address, width)
            value = self._observe(value, address, guard) if side.watch.may_change(op) else value
        if table not in side.own_data:
            self._touch("load", op, address, value, both(self.path, guard))
        return value

    def _lanes(self, address: Term, width: int, op: Op) -> list[Term]:
        """The addresses of the source's elements, if this access of a packed output covers several."""
        watch, size = self.side.watch, width // 8
        if width > SCALAR and not self.side.spreads:
            return [address]
        if self.side.is_source:
            watch.note_element(op, address, size)
        step = size if self.side.is_source else watch.element(address, size)
        if step < size:
            alignment = size if width <= SCALAR or op in self.rounding else 1
            self.wide[op] = Access(address, alignment, self.path, bool(op.form.settings.store))
        elif width > SCALAR and op in self.rounding:
            raise Undecided("a vector is not made of the source's elements")
        return [displace(address, offset) for offset in range(0, size, step)]

    def _observe(self, value: Term, address: Term, guard: Term) -> Term:
        side, epoch = self.side, self.state.values.get(EPOCH)
        if epoch is None or side.memory.is_private(address):
            return value
        events = (event for event in (*self.state.trace, *self.events.values()) if event.address is address)
        before = [event._replace(guard=self._known(event.guard)) for event in events]
        return side.memory.observe(value, address, side.time_of(address, epoch, before, both(self.path, guard)))

    def _stores(self, ops: list[Op]) -> list[tuple[Op, Term, Term, Term]]:
        found = []
        for op in ops:
            for effect in op.effects if op.form.settings.store else ():
                if isinstance(effect, Store):
                    guard = both(self.path, self._guard(effect, op))
                    if guard is self.path and (
                        slot := self._vector_slot(effect.address, effect.value.width, op, guard)
                    ):
                        self.spilled[slot] = self._value(effect.value, effect, op)
                        continue
                    pointer = self._pointer(effect.address, effect.value.width, op)
                    address, value = (self._value(node, effect, op) for node in (pointer, effect.value))
                    address, value = self.side.under(guard, address), self.side.under(guard, value)
                    lanes = self._lanes(address, value.width, op)
                    width = value.width // len(lanes)
                    for number, at in enumerate(lanes if self.side.memory.endian == "little" else lanes[::-1]):
                        found.append((op, at, extract(value, number * width, width), guard))
        return found

    def _memory_after(self, ops: list[Op]) -> Term:
        memory = self.state.memory
        for op, address, value, guard in self._stores(ops):
            if not self._is_private(address, value):
                address = self._relocate(address)
                self.side.note_escape(value, None if self.side.memory.is_private(address) else self.position)
                if self.side.addresses.table_at(address) in self.side.listing.jump_tables:
                    raise Undecided("a table of labels is written")
                self.side.note_region(self.state, op, self.position, address)
                self._touch("store", op, address, value, guard)
                memory = self.side.memory.store(memory, address, value, guard)
        return memory

    def _keep_slots(self) -> None:
        """Private words of the stack are kept beside the registers, and are never compared."""
        side, values = self.side, self.state.values
        for _, address, value, guard in self._stores(self.ops):
            private, word = self._is_private(address, value), address.width
            for index, slot in enumerate(self._slots(address, value.width)):
                if private:
                    old = side.unit(self.state, slot, word) if guard is not self.path else value
                    part = extract(value, index * word, word)
                    values[slot] = part if guard is self.path else side.choose(guard, part, old)
                else:
                    values.pop(slot, None)
            if (offset := side.memory.provenance.stack_offset(address)) is not None and not side.is_source:
                self._forget_vectors(range(offset, offset + size_of(value)))
        for span, value in self.spilled.items():
            self._forget_vectors(span, size_of(value))
            for offset in span:
                values.pop(f"[{offset}]", None)
            values[_vector_name(span)] = value

    def _vector_slot(self, address: Expr, width: int, op: Op, guard: Term) -> range | None:
        """The part of the output's own frame within which an access that rounds its address lies."""
        side, size = self.side, width // 8
        if side.is_source or (pointer := unrounded(address, size)) is address:
            return None
        offset = side.memory.provenance.stack_offset(self._term(pointer, op, guard))
        slack = size - side.machine.convention.stack_alignment
        return range(offset - slack, offset + size) if offset and slack - side.shift <= offset <= -size else None

    def _forget_vectors(self, span: range, size: int = 0) -> None:
        """Those that a store within `span` may reach. Rounding keeps apart the vectors that are a `size` apart."""
        for name in [name for name in self.state.values if is_slot(name) and ".." in name]:
            start, stop = map(int, name[1:-1].split(".."))
            in_step = size and stop - start == len(span) and (start - span.start) % size == 0
            if start < span.stop and span.start < stop and not in_step:
                del self.state.values[name]

    def _slots(self, address: Term, width: int) -> list[str]:
        """The words of the stack that an access covers, the least significant first."""
        offset, step = self.side.memory.provenance.stack_offset(address), size_of(address)
        if offset is None or width % address.width or offset % (width // 8):
            return []
        slots = [f"[{at}]" for at in range(offset, offset + width // 8, step)]
        return slots if self.side.memory.endian == "little" else slots[::-1]

    def _is_private(self, address: Term, value: Term | None = None) -> bool:
        """The output's own slots are, and so is a return address: each program has its own."""
        side = self.side
        offset = side.memory.provenance.stack_offset(address)
        if offset is None or (value and not self._slots(address, value.width)):
            return False
        if not side.is_source and -side.shift <= offset < 0:
            return True
        words = value.args if value and value.op == "cat" else (value,) if value else ()
        return any(word in side.addresses.return_addresses for word in words)

    def _relocate(self, address: Term) -> Term:
        """Arguments on the stack stay where the caller put them, though the source starts lower."""
        side = self.side
        offset = side.memory.provenance.stack_offset(address) if side.is_source and side.shift else None
        return displace(address, side.shift) if offset is not None and offset >= -side.shift else address

    # ---- The trace

    def _touch(self, kind: Literal["load", "store"], op: Op, address: Term, value: Term, guard: Term) -> None:
        if guard is not self.pool.false:
            laps = self.side.laps(self.state, self.position)
            event = Event(kind, address, size_of(value), guard, (value,), op, self.position, self.packet, laps=laps)
            self.events[op, kind, address] = event = event._replace(whole=self.wide.get(op))
            self.side.record(self.state, event)

    def _extend_trace(self, memory: Term) -> None:
        """In a packet the loads come first, unless it forwards its stores to them."""
        events = list(self.events.values())
        for op in self.ops:
            if op.form.settings.volatile or (op.form.transfers_control and not op.jump):
                memories = self.state.memory, memory
                symbol, inputs = self._barrier_symbol(op), self._inputs(op)
                events.append(Event("barrier", symbol, 0, self.path, inputs, op, self.position, self.packet, memories))
        if len(events) > 1:
            forwarding = any(op.form.settings.forwards for op in self.ops)
            events.sort(key=lambda e: (e.kind != "load" and not forwarding, self.ops.index(e.op), e.kind))
        self.state.trace += tuple(events)

    def _shared_registers(self, op: Op) -> list[Register]:
        """The operands that make an ordinary operation a barrier."""
        control = self.side.routine.calls.control
        return [arg for arg in op.args if isinstance(arg, Register) and not control.isdisjoint(arg.units)]

    def _barrier_symbol(self, op: Op) -> Term:
        shared = ", ".join(sorted({register.name for register in self._shared_registers(op)}))
        return self.pool.named(
            "symbol", f"an access to `{shared}`" if shared else f"`{op.form}`", self.side.machine.word
        )

    def _inputs(self, op: Op) -> tuple[Term, ...]:
        side, true = self.side, self.pool.true
        if shared := self._shared_registers(op):
            writes = (e for e in op.effects if isinstance(e, Write) and e.target in [*map(Read, shared)])
            return tuple(self._value(write.value, write, op) for write in writes)
        reads = (Read(access.register, access.new) for access in op.reads if access.operand is not None)
        numbers = (side.addresses.value(arg, self._here()) for arg in op.args if isinstance(arg, Immediate))
        return *(self._evaluate(read, op, true) for read in reads), *numbers


def _vector_name(span: range) -> Location:
    return f"[{span.start}..{span.stop}]"


def _is_foreign(end: Term) -> bool:
    """Whether it was set by a caller or a callee, and so is no place in this routine."""
    return end.op == "var" and not end.is_variable("parameter")
