"""Compile trees that involve vectors to the host's own vector code, through LLVM.

The engine calls one function for each such tree. It takes the slots, and a table of where in them the result goes and
each `Operand` lies. So every operation of one form shares a function, which is compiled once in a process.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from llvmlite import binding, ir

from isa.select.conditions import evaluate
from isa.select.normalising import normal
from isa.semantics import SCALAR, Apply, Const, Expr, Lanes, Operand, substitute, walk
from isa.vectors import INDEX

Value = Any  # llvmlite has no annotations
BIT, BYTE, WORD, SLOT = (ir.IntType(width) for width in (1, 8, 32, 64))
_BINARY = {"add": "add", "sub": "sub", "mul": "mul", "and": "and_", "or": "or_", "xor": "xor"}
_SHIFTS = {"shl": "shl", "lsr": "lshr", "asr": "ashr"}
_COUNTS = {"clz": "ctlz", "popcount": "ctpop", "reverse": "bitreverse"}


@cache
def address_of(tree: Expr) -> int:
    """Of the function for `tree`."""
    module, engine = ir.Module(), _shared_engine()
    name = f"vector{address_of.cache_info().currsize}"
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [SLOT.as_pointer()] * 2), name)
    _Function(function).store(tree)
    engine.add_module(binding.parse_assembly(str(module)))
    engine.finalize_object()
    return int(engine.get_function_address(name))


@cache
def _shared_engine() -> Any:
    return compiled("")


def compiled(text: str) -> Any:
    """An LLVM engine with that module's functions, which last as long as it does."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target, cpu, features = (
        binding.Target.from_default_triple(),
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features(),
    )
    machine = target.create_target_machine(cpu, features.flatten(), opt=1, jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(text), machine)
    engine.finalize_object()
    return engine


def _is_vector(value: Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def _like(value: Value, width: int) -> Any:
    """The type of as many lanes, of another width."""
    return ir.VectorType(ir.IntType(width), value.type.count) if _is_vector(value) else ir.IntType(width)


def _width(value: Value) -> int:
    return int((value.type.element if _is_vector(value) else value.type).width)


def _numbers(width: int, numbers: Sequence[int]) -> Value:
    return ir.Constant(ir.VectorType(ir.IntType(width), len(numbers)), list(numbers))


class _Scalars:
    """The operators of `isa.semantics`, on one number or on one in each lane."""

    def __init__(self, code: Any) -> None:
        self.code = code

    def operate(self, node: Apply, args: Sequence[Value]) -> Value:
        code, op, width = self.code, node.op, node.width
        if op in _SHIFTS:
            return self._shift(_SHIFTS[op], *args)
        if op == "select" and not _is_vector(args[0]):
            return code.select(args[0], *self._alike(args[1:]))
        a, *_, b = *(args := self._alike(args)), args[-1]
        match op:
            case "not":
                return code.xor(a, self.constant(a, -1))
            case "eq" | "ult":
                return code.icmp_unsigned("==" if op == "eq" else "<", a, b)
            case "slt":
                return code.icmp_signed("<", a, b)
            case "select":
                return code.select(*args)
            case "zext" | "sext":
                return getattr(code, op)(a, _like(a, width))
            case "slice":
                return self.resized(code.lshr(a, self.resized(b, _width(a))), width)
            case "cat":
                low, high = self.resized(a, width), self.resized(b, width)
                return code.or_(low, code.shl(high, self.constant(high, _width(a))))
            case "rotl":
                return self._intrinsic("fshl", a, a, self.resized(code.urem(b, self.constant(b, width)), width))
            case _ if op in _COUNTS:
                return self._intrinsic(_COUNTS[op], a, *[BIT(0)] * (op == "clz"))
        return getattr(code, _BINARY[op])(a, b)

    def constant(self, like: Value, number: int) -> Value:
        return _numbers(_width(like), [number] * like.type.count) if _is_vector(like) else like.type(number)

    def resized(self, value: Value, width: int) -> Value:
        return (self.code.zext if width > _width(value) else self.code.trunc)(value, _like(value, width))

    def spread(self, value: Value, count: int) -> Value:
        if _is_vector(value):
            return value
        one = self.code.insert_element(ir.VectorType(value.type, 1)(None), value, WORD(0))
        return self.picked(one, [0] * count)

    def picked(self, vector: Value, lanes: Sequence[int], more: Value = None) -> Value:
        return self.code.shuffle_vector(vector, more or vector.type(None), _numbers(32, lanes))

    def _alike(self, args: Sequence[Value]) -> list[Value]:
        count = next((arg.type.count for arg in args if _is_vector(arg)), None)
        return [self.spread(arg, count) if count else arg for arg in args]

    def _shift(self, op: str, value: Value, amount: Value) -> Value:
        """LLVM leaves a shift by the width or more undefined."""
        code, width = self.code, _width(value)
        amount = self.resized(amount, max(_width(amount), BYTE.width))
        within = code.icmp_unsigned("<", amount, self.constant(amount, width))
        amount = self.resized(code.select(within, amount, self.constant(amount, width - 1)), width)
        shifted = getattr(code, op)(*self._alike((value, amount)))
        return shifted if op == "ashr" else code.select(within, shifted, self.constant(shifted, 0))

    def _intrinsic(self, name: str, *args: Value) -> Value:
        kind, module = args[0].type, self.code.module
        name = f"llvm.{name}.{f'v{kind.count}' if _is_vector(args[0]) else ''}i{_width(args[0])}"
        signature = ir.FunctionType(kind, [arg.type for arg in args])
        return self.code.call(module.globals.get(name) or ir.Function(module, signature, name), args)


class _Function(_Scalars):
    """Outside a lane, a vector is held as bytes."""

    def __init__(self, function: Any) -> None:
        super().__init__(ir.IRBuilder(function.append_basic_block()))
        self.slots, self.table = function.args
        self.known: dict[Expr, Value] = {}

    def store(self, tree: Expr) -> None:
        value = self.value(tree)
        value = value if tree.width > SCALAR else self.resized(value, SLOT.width)
        self.code.store(value, self._place(0, value.type), align=8)
        self.code.ret_void()

    def _place(self, entry: int, kind: Any) -> Value:
        slot = self.code.load(self.code.gep(self.table, [SLOT(entry)]))
        return self.code.bitcast(self.code.gep(self.slots, [slot]), kind.as_pointer())

    def value(self, node: Expr) -> Value:
        if node not in self.known:
            self.known[node] = self._whole(node)
        return self.known[node]

    def _whole(self, node: Expr) -> Value:
        code, size, is_wide = self.code, node.width // 8, node.width > SCALAR
        match node:
            case Const(number):
                return _numbers(8, number.to_bytes(size, "little")) if is_wide else ir.IntType(node.width)(number)
            case Operand(index):
                loaded = code.load(self._place(1 + index, ir.VectorType(BYTE, size) if is_wide else SLOT), align=8)
                return loaded if is_wide else self.resized(loaded, node.width)
            case Apply(Lanes() as operator, args):
                return self._as_bytes(_Lane(self, operator.size, list(map(self.value, args))).of(operator.lane))
            case Apply("lane", (whole, index, _)):
                fields = self.as_lanes(self.value(whole), node.width)
                return code.extract_element(fields, self.wrapped(self.value(index), fields.type.count))
            case Apply("slice", (whole, Const(low))) if is_wide and low % 8 == 0:
                return self.picked(self.value(whole), range(low // 8, low // 8 + size))
            case Apply("cat", (low_part, high_part)) if low_part.width == high_part.width > SCALAR:
                return self.picked(self.value(low_part), range(size), self.value(high_part))
        assert isinstance(node, Apply)
        values = list(map(self.value, node.args))
        if node.op not in ("slice", "cat"):
            return self.operate(node, values)
        numbers = [code.bitcast(value, ir.IntType(arg.width)) for value, arg in zip(values, node.args, strict=True)]
        return code.bitcast(
            self.operate(node, numbers), ir.VectorType(BYTE, size) if is_wide else ir.IntType(node.width)
        )

    def wrapped(self, index: Value, count: int) -> Value:
        index = self.resized(index, WORD.width)
        return self.code.urem(index, self.constant(index, count))

    def as_lanes(self, value: Value, width: int) -> Value:
        bits = _width(value) * (value.type.count if _is_vector(value) else 1)
        return self.code.bitcast(value, ir.VectorType(ir.IntType(width), bits // width))

    def _as_bytes(self, lanes: Value) -> Value:
        """Hosts have lanes of one bit, but not of two or four."""
        if (width := _width(lanes)) in (2, 4):
            bits = range(width * lanes.type.count)
            repeated = self.picked(self.resized(lanes, 8), [bit // width for bit in bits])
            masked = self.code.and_(repeated, _numbers(8, [1 << bit % width for bit in bits]))
            lanes = self.code.icmp_unsigned("!=", masked, self.constant(masked, 0))
        return self.as_lanes(lanes, 8)


class _Lane(_Scalars):
    """The function of one lane, on all of them at once. What is the same in each stays a single number."""

    def __init__(self, function: _Function, count: int, args: Sequence[Value]) -> None:
        super().__init__(function.code)
        self.function, self.count, self.args = function, count, args
        self.known: dict[Expr, Value] = {}

    def of(self, lane: Expr) -> Value:
        return self.spread(self._value(normal(lane)), self.count)

    def _value(self, node: Expr) -> Value:
        if node not in self.known:
            self.known[node] = self._computed(node)
        return self.known[node]

    def _computed(self, node: Expr) -> Value:
        match node:
            case Const():
                return self.function.value(node)
            case Operand(index):
                return self.args[index]
            case _ if (numbers := self._constants(node)) is not None:
                return _numbers(node.width, numbers)
            case Apply("lane", (whole, index, _)) if INDEX not in walk(whole):
                return self._field(self._value(whole), index, node.width)
            case Apply("lane", (whole, index, _)):
                number = self.function.wrapped(self._value(index), whole.width // node.width)
                low = self.code.mul(number, self.constant(number, node.width))
                return self.resized(self._shift("lshr", self._value(whole), low), node.width)
        assert isinstance(node, Apply)
        return self.operate(node, list(map(self._value, node.args)))

    def _constants(self, node: Expr) -> list[int] | None:
        """Its value in each lane, if that depends on the index alone."""
        if any(isinstance(part, Operand) for part in walk(node)):
            return None
        tree = substitute(node, {INDEX: Operand(0, INDEX.width)})
        return [evaluate(tree, [index]) for index in range(self.count)]

    def _field(self, whole: Value, index: Expr, width: int) -> Value:
        code, fields = self.code, self.function.as_lanes(whole, width)
        count = fields.type.count
        if (numbers := self._constants(index)) is not None:
            return self.picked(fields, [number % count for number in numbers])
        held = self.resized(fields, max(8, 1 << (width - 1).bit_length()))
        table = self._in_memory(self.picked(held, [lane % count for lane in range(count + self.count)]))
        result = ir.VectorType(held.type.element, self.count)
        match index:
            case Apply("add", (first, Operand(start))) if first == INDEX and count.bit_count() == 1:
                window = code.gep(table, [self.function.wrapped(self.args[start], count)])
                return self.resized(code.load(code.bitcast(window, result.as_pointer()), align=1), width)
        places = self._in_memory(self.function.wrapped(self.spread(self._value(index), self.count), count))
        return self.resized(self._gathered(table, places, result), width)

    def _in_memory(self, vector: Value) -> Value:
        room = self.code.alloca(vector.type)
        self.code.store(vector, room)
        return self.code.bitcast(room, vector.type.element.as_pointer())

    def _gathered(self, table: Value, places: Value, kind: Any) -> Value:
        """In a loop, which compiles far sooner than a load for each lane."""
        code, found = self.code, self._in_memory(kind(None))
        before, loop, after = code.block, code.append_basic_block(), code.append_basic_block()
        code.branch(loop)
        code.position_at_end(loop)
        lane = code.phi(WORD)
        code.store(code.load(code.gep(table, [code.load(code.gep(places, [lane]))])), code.gep(found, [lane]))
        following = code.add(lane, WORD(1))
        lane.add_incoming(WORD(0), before)
        lane.add_incoming(following, loop)
        code.cbranch(code.icmp_unsigned("<", following, WORD(self.count)), loop, after)
        code.position_at_end(after)
        return code.load(code.bitcast(found, kind.as_pointer()))
