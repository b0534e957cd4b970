"""A function's frame, and the steps with which it is entered, calls others and returns.

    incoming arguments | variables over a recursive call | locals | outgoing arguments        (addresses fall)

The return address is a variable like any other, which the allocator saves or spills.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from isa.diagnostics import Span
from isa.semantics import Expr, Jump, Load, Read, Store, Write, plus, walk
from isa.values import Register
from ppca.frontend.llvm.accesses import Accesses, Place
from ppca.frontend.llvm.calling import Argument, Signature, Slot
from ppca.frontend.llvm.integers import LONG, joined
from ppca.frontend.llvm.ssa import Block, Step
from ppca.frontend.llvm.syntax import WORD, WORD_BYTES, Passing, Type, refusal
from ppca.regalloc.frames import aligned

MOST_STACK_STEPS = 32


class Frame:
    def __init__(self, accesses: Accesses) -> None:
        self.accesses, self.integers, self.words = accesses, accesses.integers, accesses.words
        self.machine = self.words.graph.machine
        self._locals: dict[Step, int] = {}  # the steps that give their addresses, with their offsets
        self._size = self._outgoing = 0
        self._calls = False
        self._reentrant: list[Step] = []  # the calls that may come back to this function
        self._returns: list[Block] = []

    @property
    def _stack(self) -> Read:
        if self.machine.convention.stack is None:
            raise refusal(f"this for {self.machine.name}, whose description names no `stack`", self.words.at)
        return Read(self.machine.convention.stack)

    def local(self, size: int, alignment: int) -> Expr:
        """The address of new room. A double word needs no more than a word's alignment if it moves as two."""
        natural, stack = self.machine.convention.stack_alignment, self._stack
        realigned = alignment > natural and not self.accesses.widest < alignment == LONG // 8
        start = aligned(self._size, min(alignment, natural))
        self._size = start + size + (alignment - natural) * realigned
        address = self.words.define(stack)
        self._locals[self.words.block.steps[-1]] = start
        op = self.words.op
        return op("and", op("add", address, alignment - natural), -alignment) if realigned else address

    def receive(self, slot: Slot) -> list[Expr]:
        """The words of an argument, in the order of their registers or addresses."""
        sources: list[Expr] = [*map(Read, slot.registers)]
        sources += (Load(plus(self._stack, slot.offset + n), WORD) for n in range(0, slot.size, WORD_BYTES))
        return [self.words.define(source, pinned=True) for source in sources]

    def parameter(self, received: Sequence[Expr], slot: Slot, kind: Type, passing: Passing) -> Expr:
        """An aggregate is copied, since ppca's own slots come between the locals and the incoming arguments."""
        if not passing.copied:
            return self._joined(received[::-1] if slot.size and self.machine.endian == "big" else received, kind)
        address = self.local(slot.size, max(WORD_BYTES, passing.alignment))
        for number, value in enumerate(received):
            self.accesses.store(Place(self.words.op("add", address, number * WORD_BYTES), WORD_BYTES), value, WORD)
        return address

    def _joined(self, parts: Sequence[Expr], kind: Type) -> Expr:
        if kind.bits > WORD:
            return joined(parts)
        return self.words.op("and", parts[0], 1) if kind.bits == 1 else parts[0]

    def _filled(self, value: Expr, kind: Type, passing: Passing) -> Expr:
        return self.integers.extended(value, kind.bits, passing.extension) if passing.extension else value

    def _parts(self, registers: Sequence[Register], value: Expr) -> list[Write]:
        parts = self.integers.parts(value)
        return [Write(Read(register), part) for register, part in zip(registers, parts, strict=True)]

    def call(
        self,
        callee: Expr,
        called: Signature,
        result: Type,
        arguments: Sequence[Argument],
        values: Sequence[Expr],
        reentrant: bool,
    ) -> Expr | None:
        words, accesses, writes = self.words, self.accesses, []
        self._calls, self._outgoing = True, max(self._outgoing, called.stack_bytes)
        if called.indirect:
            answer = Place(self.local(result.size, result.alignment), min(result.alignment, WORD_BYTES))
            arguments, values = [(Type.scalar(WORD), Passing()), *arguments], [answer.address, *values]
        for slot, (kind, passing), value in zip(called.slots, arguments, values, strict=True):
            if slot.registers:
                writes += self._parts(slot.registers, self._filled(value, kind, passing))
                continue
            place = Place(words.op("add", self._stack, slot.offset), slot.alignment)
            if passing.copied:
                accesses.copy(place, Place(value, passing.alignment), passing.copied.size)
            else:
                accesses.store(place, self._filled(value, kind, passing), value.width)
        for write in writes:
            words.perform(write)
        self._reentrant += [words.perform(Jump(callee))] * reentrant
        if called.indirect:
            return accesses.load(answer, aligned(result.bits, WORD))
        return self._joined(self.receive(Slot(called.results)), result) if called.results else None

    def leave(self, registers: Sequence[Register], value: Expr | None, kind: Type, passing: Passing) -> None:
        for write in self._parts(registers, self._filled(value, kind, passing)) if value and registers else ():
            self.words.perform(write)
        self._returns.append(self.words.block)

    def place_locals(self) -> None:
        """Now that all calls are known."""
        words, link = self.words, self.machine.convention.link
        bottom = aligned(self._outgoing, self.machine.convention.stack_alignment)
        self._size = aligned(bottom + self._size, WORD_BYTES)
        for step, offset in self._locals.items():
            words.rewrite(step, plus(step.value, bottom + offset))
        if link and self._calls:
            words.block, words.at = words.graph.blocks[0], words.graph.blocks[0].at
            back = words.define(Read(link), pinned=True)
            words.graph.names[back.register] = "return_address"
            for words.block in self._returns:
                words.at = words.block.at
                words.perform(Write(Read(link), back))

    def close(self) -> None:
        """Needs a graph without phis. All calls of a routine share its variables, so recursion must save them."""
        words, slots = self.words, dict[Register, Expr]()
        order = {variable: number for number, variable in enumerate(words.graph.made)}
        calls = [
            (b, step, sorted(live, key=order.__getitem__))
            for b, step, live in words.graph.liveness()
            if step in self._reentrant
        ]
        for block, call, variables in calls:
            for variable in (each for each in variables if each not in slots):
                start = aligned(self._size, variable.width // 8)
                slots[variable], self._size = plus(self._stack, start), start + variable.width // 8
            saves = (Step(Store(slots[each], Read(each)), call.at) for each in variables)
            restores = (Step(Write(Read(each), Load(slots[each], each.width)), call.at) for each in variables)
            position = block.steps.index(call)
            block.steps[position : position + 1] = [*saves, call, *restores]
        size = aligned(self._size, self.machine.convention.stack_alignment)
        words.graph.blocks[0].steps += self._moving_stack(-size, words.graph.blocks[0].at)
        for block in self._returns if size else ():
            # Before the results take their registers, since the machine may have to add in one of them.
            end = len(block.steps) - len(list(takewhile(self._hands_over, reversed(block.steps))))
            block.steps[end:end] = self._moving_stack(size, block.at)

    def _hands_over(self, step: Step) -> bool:
        is_result = isinstance(step.effect, Write) and not step.target
        return is_result and not any(node == self._stack for node in walk(step.value))

    def _moving_stack(self, amount: int, at: Span | None) -> Iterator[Step]:
        """By immediates if a few will do, so that the depth of the stack stays evident."""
        pace = abs(amount)
        while pace * MOST_STACK_STEPS > abs(amount):
            if all(self.words.selector.is_single([self._stack_step(each)], {}) for each in (pace, -pace)):
                break
            pace = 1 << (pace - 1).bit_length() - 1 if pace > 1 else 0
        else:
            pace = abs(amount)
        while amount:
            yield Step(self._stack_step(step := max(-pace, min(pace, amount))), at)
            amount -= step

    def _stack_step(self, amount: int) -> Write:
        return Write(self._stack, plus(self._stack, amount))
