"""From a function's LLVM instructions to a graph of steps on words."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cache
from pathlib import Path

from isa.semantics import RETURN_ADDRESS, TRUE, Apply, Const, Effect, Expr, Jump, Read, Write, const, signed
from ppca.frontend.llvm.accesses import Accesses, Place
from ppca.frontend.llvm.calling import Signature, signature
from ppca.frontend.llvm.frames import Frame
from ppca.frontend.llvm.integers import LONG, Integers, extension_for, held_in, joined
from ppca.frontend.llvm.intrinsics import Result, computed
from ppca.frontend.llvm.reading import BINARY, CASTS, FLOATING, read_module
from ppca.frontend.llvm.selection import Selector
from ppca.frontend.llvm.ssa import Block, Graph
from ppca.frontend.llvm.symbols import Symbols
from ppca.frontend.llvm.syntax import (
    VOID,
    WORD,
    WORD_BYTES,
    Function,
    Global,
    Instruction,
    Local,
    Module,
    Number,
    Type,
    Value,
    refusal,
)
from ppca.frontend.llvm.words import ZERO, Words
from ppca.ir.builder import address
from ppca.ir.graphs import post_order

_BLOCK_MOVES = ("memcpy", "memmove", "memset", "memcpy.inline", "memset.inline")
_IGNORED = ("lifetime.", "invariant.", "experimental.noalias", "prefetch", "sideeffect", "donothing", "fake.use")
_FENCES = frozenset({"acquire", "release", "seq_cst"})
_OVERLOADS = re.compile(r"(\.[ip]\d+)*$")


@cache
def runtime() -> Mapping[str, Function]:
    """Its routines are named apart from any of C's."""
    functions = read_module(Path(__file__).with_name("runtime.ll").read_text(), "<runtime>").functions
    for function in functions.values():
        function.name, function.at = f"ppca.{function.name}", None
        for instruction in function.instructions:
            instruction.at = None
    return {function.name: function for function in functions.values() if function.blocks}


def call_effects(selector: Selector, callee: Expr) -> list[Effect]:
    link = selector.machine.convention.link
    return [*([Write(Read(link), Apply(RETURN_ADDRESS, (), WORD))] if link else []), Jump(callee)]


class Lowering:
    """One function, and those that it holds inline because the machine has no call."""

    def __init__(
        self, function: Function, module: Module, symbols: Symbols, selector: Selector, reentrant: Container[str]
    ) -> None:
        """`reentrant` has the callees that may call this function again. A call by pointer has no name."""
        self.reentrant = reentrant
        self.function, self.module, self.symbols, self.selector = function, module, symbols, selector
        self.graph = Graph(symbols[function.name], selector.machine)
        self.words = Words(self.graph, selector)
        self.integers = Integers(self.words, self._call_library)
        self.accesses = Accesses(self.integers)
        self.frame = Frame(self.accesses)
        self.callees: dict[str, Signature] = {}
        self.signature = signature(selector.machine, function.result, [(v.type, p) for v, p in function.parameters])
        self._open = [function]

    def lower(self) -> Graph:
        function, words, frame, slots = self.function, self.words, self.frame, self.signature.slots
        words.at = words.block.at = function.at
        _check_scalars([function.result, *(local.type for local, _ in function.parameters)], words)
        received = list(map(frame.receive, slots))
        self.go_on()
        own = zip(
            received[self.signature.indirect :], slots[self.signature.indirect :], function.parameters, strict=True
        )
        arguments = [frame.parameter(parts, slot, local.type, passing) for parts, slot, (local, passing) in own]
        for value, (local, passing) in zip(arguments, function.parameters, strict=True):
            if isinstance(value, Read) and local.type.is_pointer and not passing.copied:
                self.graph.restricted += [value.register] * passing.restricted
                self.graph.aligned[value.register] = passing.alignment

        def leave(value: Expr | None) -> None:
            if value and self.signature.indirect:
                self.accesses.store(Place(received[0][0], WORD_BYTES), value, value.width)
            frame.leave(self.signature.results, value, function.result, function.returning)

        _Body(self, function, arguments, leave).lower()
        frame.place_locals()
        self.graph.lay_out()
        return self.graph

    def go_on(self, block: Block | None = None) -> None:
        """In `block`, or a new one."""
        self.words.block.targets = [block := block or Block()]
        self.words.block = block

    def _call_library(self, name: str, values: Sequence[Expr]) -> Expr:
        function = runtime()[f"ppca.{name}"]
        function.at = self.words.at
        parameters = function.parameters
        made = Instruction("call", function.result, [*(v for v, _ in parameters), Global(VOID, function.name)])
        made.passing = [passing for _, passing in parameters]
        return self.call(made, [*values, ZERO]) or ZERO

    def call(self, call: Instruction, values: Sequence[Expr]) -> Expr | None:
        arguments = [(value.type, passing) for value, passing in zip(call.operands, call.passing, strict=False)]
        _check_scalars([call.type, *(kind for kind, _ in arguments)], self.words)
        defined = runtime().get(call.callee) or self.module.functions.get(call.callee)
        if defined and defined.blocks and not self._has_calls():
            return self._inline(defined, values[:-1])
        called = signature(self.graph.machine, call.type, arguments)
        if call.callee:
            self.callees[call.callee] = max(called, self.callees.get(call.callee, called), key=lambda s: len(s.slots))
        target = self.symbols.address(call.callee) if call.callee else values[-1]
        return self.frame.call(target, called, call.type, arguments, values[:-1], call.callee in self.reentrant)

    def _has_calls(self) -> bool:
        return self.selector.is_single(call_effects(self.selector, address("routine", self.graph.machine)), {})

    def _inline(self, function: Function, values: Sequence[Expr]) -> Expr | None:
        if function in self._open:
            raise refusal(f"recursion for {self.graph.machine.name}, which has no call", self.words.at)
        arguments, onward, at = list(values), Block(), self.words.at
        for number, (_, passing) in enumerate(function.parameters):
            if passing.copied:
                arguments[number] = self.frame.local(passing.copied.size, passing.alignment)
                places = (Place(each[number], passing.alignment) for each in (arguments, values))
                self.accesses.copy(next(places), next(places), passing.copied.size)
        result = self.phi(onward, function.result.bits) if function.result != VOID else None

        def leave(value: Expr | None) -> None:
            if result:
                self.feed(onward, result, value or const(0, result.width))
            self.go_on(onward)

        self._open.append(function)
        _Body(self, function, arguments, leave).lower()
        self._open.pop()
        self.words.block, self.words.at = onward, at
        return result

    def phi(self, block: Block, bits: int) -> Expr:
        widths = [LONG] if held_in(bits) == LONG and self.selector.pair_kind else [WORD] * (held_in(bits) // WORD)
        parts = list(map(self.words.variable, widths))
        block.phis |= {part: {} for part in parts}
        return joined(list(map(Read, parts)))

    def feed(self, block: Block, phi: Expr, value: Expr) -> None:
        """With what the current block gives it."""
        if isinstance(phi, Read):
            block.phis[phi.register][self.words.block] = self.integers.pair(value) if phi.width == LONG else value
        else:
            for half, given in zip(self.integers.parts(phi), self.integers.parts(value), strict=True):
                self.feed(block, half, given)


def _check_scalars(kinds: Sequence[Type], words: Words) -> None:
    for kind in kinds:
        if kind.foreign or (kind.size and not 0 < kind.bits <= LONG):
            raise refusal(kind.foreign or "aggregates or wider integers than 64 bits as arguments or results", words.at)


class _Body:
    def __init__(
        self, lowering: Lowering, function: Function, arguments: Sequence[Expr], leave: Callable[[Expr | None], None]
    ) -> None:
        self.lowering, self.function, self.leave = lowering, function, leave
        self.words, self.integers, self.accesses = lowering.words, lowering.integers, lowering.accesses
        self.values: dict[str, Result] = {}
        for (local, _), value in zip(function.parameters, arguments, strict=True):
            self._bind(local.name, value, named=True)
        self.blocks = {label: Block() for label in function.blocks}
        self.users: dict[str, list[Instruction]] = defaultdict(list)
        for user in function.instructions:
            for operand in (each for each in user.operands if isinstance(each, Local)):
                self.users[operand.name].append(user)
        # A compiler barrier, an acquire or a release orders plain accesses too.
        self.fenced = any(each.opcode == "barrier" or each.words & _FENCES for each in function.instructions)

    def lower(self) -> None:
        words, listed = self.words, self.function.blocks
        labels, ends = list(listed), {}
        position = {label: number for number, label in enumerate(labels)}
        order = list(post_order([[position[each] for each in listed[label][-1].labels] for label in labels], [0]))
        words.block.targets = [self.blocks[labels[0]]]
        for label in (labels[number] for number in reversed(order)):
            words.block = self.blocks[label]
            for instruction in listed[label]:
                words.at = instruction.at or words.at
                ends[label] = words.block
                if (value := self._instruction(instruction)) and instruction.name:
                    self._bind(instruction.name, value, named=instruction.opcode == "phi" and "." in instruction.name)
        self._name_elements()
        for label in ends:
            for phi in (each for each in listed[label] if each.opcode == "phi"):
                extension = self._wanted_extension(phi)
                for operand, before in zip(phi.operands, phi.labels, strict=True):
                    if before in ends:
                        words.block, words.at = ends[before], ends[before].at
                        value = self._value(operand)
                        value = self.integers.extended(value, phi.type.bits, extension) if extension else value
                        self.lowering.feed(self.blocks[label], self._value(Local(phi.type, phi.name)), value)

    def _bind(self, name: str, value: Result, named: bool) -> None:
        self.values[name] = value
        own = self.function.names.get(name) or name.partition(".")[0] * named
        parts = zip(value.args, ("_low", "_high"), strict=False) if isinstance(value, Apply) else [(value, "")]
        for part, suffix in parts:
            if own and isinstance(part, Read):
                self.lowering.graph.names.setdefault(part.register, own + suffix)

    def _name_elements(self) -> None:
        """What is loaded, and has no name in the C, is named after its array."""
        graph = self.lowering.graph
        for load in (each for each in self.function.instructions if each.opcode == "load" and each.name in self.values):
            pointer, loaded = load.operands[0], self.values[load.name]
            address = self._value(pointer) if isinstance(pointer, Local | Global) else None
            if isinstance(loaded, Read) and (array := graph.array_of(address)) and not array.endswith("_item"):
                graph.names.setdefault(loaded.register, f"{array}_item")

    def _value(self, value: Value) -> Expr:
        match value:
            case Local(_, name):
                found = self.values[name]
            case Global(_, symbol):
                return self.lowering.symbols.address(symbol)
            case Number(kind, number):
                return const(number & 1 if kind.bits == 1 else number, held_in(kind.bits or WORD))
            case Instruction():
                found = self._instruction(value) or ZERO
            case _:
                raise refusal("aggregates in registers", self.words.at)
        if isinstance(found, tuple):
            raise refusal("aggregates in registers", self.words.at)
        return found

    def _wanted_extension(self, made: Instruction) -> str:
        """How most users of a narrow value need it extended, looking through phis and choices."""
        votes, pending = list[str](), [made]
        for each in pending if 1 < made.type.bits < WORD else ():
            for user in self.users[each.name]:
                operation = next((word for word in user.words if word[1:] in ("lt", "le", "gt", "ge")), user.opcode)
                operation = user.callee.removeprefix("llvm.") if operation == "call" else operation
                if operation in ("phi", "select", "freeze"):
                    pending += [user] * (user not in pending)
                elif operation not in ("store", "add", "sub", "mul", "shl", "and", "or", "xor", "trunc"):
                    votes.append(extension_for(operation))
        return max(votes, key=votes.count, default="")

    def _instruction(self, made: Instruction) -> Result | None:
        words, integers, operands, bits = self.words, self.integers, made.operands, made.type.bits
        match made.opcode:
            case "phi":
                return self._phi(made)
            case "call":
                return self._call(made)
            case "extractvalue" if isinstance(operands[0], Local) and isinstance(operands[1], Number):
                whole = self.values[operands[0].name]
                return whole[operands[1].value] if isinstance(whole, tuple) else whole
        values = list(map(self._value, operands))
        match made.opcode:
            case opcode if opcode in BINARY:
                return integers.binary("add" if "disjoint" in made.words else opcode, values[0], values[1], bits)
            case opcode if opcode in (*CASTS, "freeze"):
                return integers.resized(values[0], operands[0].type.bits, bits, extension_for(opcode))
            case "icmp":
                (predicate,) = made.words - {"samesign"}
                return integers.compare(predicate, values[0], values[1], operands[0].type.bits)
            case "select" if bits:
                return integers.select(values[0], values[1], values[2], bits)
            case "getelementptr":
                return self._element(made, values)
            case "alloca":
                if not all(isinstance(each, Const) for each in values):
                    raise refusal("arrays of variable length", words.at)
                count = values[0].value if values and isinstance(values[0], Const) else 1
                return self.lowering.frame.local(count * made.pointee.size, made.alignment)
            case "load" if bits:
                loaded = self.accesses.load(self._place(made, values[0]), bits, self._wanted_extension(made) or "zext")
                return words.within(loaded, (0, 1)) if bits == 1 and isinstance(loaded, Read) else loaded
            case "store" if bits:
                self.accesses.store(self._place(made, values[1]), values[0], bits)
            case "br":
                self._branch([self.blocks[label] for label in made.labels], values)
            case "ret" | "unreachable":
                words.block.at = words.at
                self.leave(values[0] if values else None if self.function.result == VOID else self._zero())
            case opcode if opcode != "barrier":
                raise refusal("aggregates in registers", words.at)
        return None

    def _zero(self) -> Expr:
        return self._value(Number(self.function.result, 0))

    def _phi(self, made: Instruction) -> Expr:
        if not made.type.bits:
            raise refusal("aggregates in registers", self.words.at)
        phi, extension, bits = (
            self.lowering.phi(self.words.block, made.type.bits),
            self._wanted_extension(made),
            made.type.bits,
        )
        if isinstance(phi, Read) and (extension or bits == 1):
            least = -(1 << bits - 1) if extension == "sext" else 0
            self.words.within(phi, (least, least + (1 << bits) - 1))
        return phi

    def _place(self, access: Instruction, address: Expr) -> Place:
        if "atomic" in access.words and access.type.size > min(access.alignment, self.accesses.widest):
            raise refusal("an atomic access that the machine cannot make at once", self.words.at)
        return Place(address, access.alignment, self.fenced or bool(access.words & {"volatile", "atomic"}))

    def _element(self, made: Instruction, values: Sequence[Expr]) -> Expr:
        """The constant part is added last, where an access can take it as its offset."""
        address, offset, kind = values[0], 0, Type(element=made.pointee)
        for operand, value in zip(made.operands[1:], values[1:], strict=True):
            index = self.integers.resized(value, operand.type.bits, WORD, "sext")
            if isinstance(index, Const):
                further, kind = kind.member(signed(index.value, WORD))
                offset += further
            else:
                size, kind = kind.member(1)
                address = self.words.op("add", address, self.words.op("mul", index, size))
        return self.words.op("add", address, offset)

    def _branch(self, targets: list[Block], truth: Sequence[Expr]) -> None:
        block = self.words.block
        condition = self.words.test(truth[0], compound=True) if len(set(targets)) > 1 else TRUE
        block.at = self.words.at
        if isinstance(condition, Const):
            block.targets = [targets[not condition.value]]
        else:
            block.targets, block.condition = targets, condition

    def _call(self, call: Instruction) -> Result | None:
        words, own = self.words, self.lowering.module.functions.get(call.callee)
        name = _OVERLOADS.sub("", call.callee.removeprefix("llvm.")) if call.callee.startswith("llvm.") else ""
        if name.startswith(_IGNORED):
            return ZERO
        values = [ZERO if each is call.operands[-1] and call.callee else self._value(each) for each in call.operands]
        if name in _BLOCK_MOVES or (call.callee in _BLOCK_MOVES and own and not own.blocks and len(values) == 4):
            self._move_block(name or call.callee, call, values)
            return values[0]
        if not name:
            return self.lowering.call(call, values)
        if name == "assume":
            self._assume(call, values)
        elif name in ("trap", "debugtrap", "ubsantrap"):
            self.lowering.go_on()
            words.block.targets, words.block.at = [words.block], words.at
            words.block = Block()
        elif values[0].width <= LONG and (
            result := computed(name, self.integers, call.operands[0].type.bits, values[:-1])
        ):
            return result
        else:
            known = {"stacksave": "arrays of variable length", "fabs": FLOATING}
            raise refusal(known.get(name, f"the builtin `{name}`"), words.at)
        return None

    def _move_block(self, name: str, call: Instruction, values: Sequence[Expr]) -> None:
        observed = self.fenced or values[3] != ZERO
        to, source = (Place(values[n], call.passing[n].alignment, observed) for n in (0, 1))
        if name.startswith("memset"):
            self.accesses.fill(to, values[1], self.integers.low(values[2]))
        else:
            self.accesses.move(to, source, self.integers.low(values[2]), overlapping=name == "memmove")

    def _assume(self, call: Instruction, values: Sequence[Expr]) -> None:
        """An alignment is of use only if it holds at the entry, for an argument."""
        graph, first = self.lowering.graph, next(iter(self.function.blocks.values()))
        self.words.block.assumed.append(self.words.test(values[0], compound=True))
        if call in first and self.function is self.lowering.function:
            if any(
                each.opcode == "call" and not each.callee.startswith("llvm.") for each in first[: first.index(call)]
            ):
                return
            for pointer, alignment in [(values[1], call.alignment), *graph.multiples(self.words.block.assumed[-1])]:
                if isinstance(pointer, Read) and pointer.register in graph.aligned:
                    graph.aligned[pointer.register] = max(graph.aligned[pointer.register], alignment)
