"""Translate a run of packets from micro-operations to LLVM IR, as a function that goes on to the next by a tail call.

Within it slots are values, and are stored only where control leaves, so that unread flags cost nothing. It never faults
or stops by itself: it returns the micro-operation at which the engine is to go on, and the engine does that one again.
So both have one account of every fault. It needs flat memory on a little-endian host.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from sim.lowering import Executable
from sim.memory import page_bits
from sim.microcode import MAX_DELAY, MICRO_OP, NATIVE_FIELD, STATUS, Code
from sim.slots import mask

Value = int | str  # a constant, or the name of a 64-bit value
Row = Sequence[int]

SIGNATURE = "ptr %slots, i64 {}, i64 {}, ptr %memory, ptr %limits, ptr %status"
DECLARATIONS = (
    "".join(
        f"declare i64 @llvm.{name}.i64(i64{more})\n"
        for name, more in (
            ("ctlz", ", i1"),
            ("ctpop", ""),
            ("bitreverse", ""),
            ("umin", ", i64"),
            ("usub.sat", ", i64"),
        )
    )
    + '!0 = !{!"branch_weights", i32 1, i32 100000}\n'
)
UNTRANSLATED = (Code.SCRAMBLE, Code.COPY, Code.NATIVE, Code.LOAD_VECTOR, Code.STORE_VECTOR, Code.UPDATE_VECTOR)
ALL = mask(64)
_FOLDED = {
    "add": int.__add__,
    "sub": int.__sub__,
    "mul": int.__mul__,
    "and": int.__and__,
    "or": int.__or__,
    "xor": int.__xor__,
    "shl": int.__lshift__,
    "lshr": int.__rshift__,
}


def translate(executable: Executable, name: str, start: int, end: int) -> str:
    """The micro-operations from `start` to before `end`, which are whole packets."""
    return _Translator(executable, start).function(name, executable.program[start:end].tolist())


class _Translator:
    def __init__(self, executable: Executable, start: int) -> None:
        self.executable, self.machine = executable, executable.machine
        self.constants, self.temporaries = executable.slots.constant_values, executable.slots.temporaries
        self.longest_delay = executable.longest_delay
        self.lines: list[str] = []
        self.names = (f"%v{number}" for number in count())
        self.values: dict[int, Value] = {}
        self.unstored: dict[int, None] = {}
        self.cycles: Value = "%cycles"  # but for `elapsed`
        self.elapsed = self.issued = self.packet = 0
        self.marks: dict[int, tuple[Value, int]] = {}  # by slot: `cycles` then, and the stages from there to the result
        self.deferred: set[int] = set()  # the values of `issued` at which a jump of this function may be due
        self.pc = start

    def function(self, name: str, rows: Sequence[Row]) -> str:
        self.tallies = {each: self._field(each, "ptr") for each in ("issued", "stalls", "due")}
        for code, *fields, _ in rows:
            self._micro_op(Code(code), *fields)
            self.pc += 1
        self._go(min(self.pc, len(self.executable.program) - 1))
        signature = SIGNATURE.format("%cycles", "%packets")
        return "\n".join([f"define i64 @{name}({signature}) nounwind {{", *self.lines, "}"])

    def _emit(self, text: str) -> str:
        self.lines.append(f"{(name := next(self.names))} = {text}")
        return name

    def _op(self, name: str, left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int) and name in _FOLDED:
            return _FOLDED[name](left, right) & ALL
        if right == (ALL if name == "and" else 1 if name in ("mul", "udiv") else 0):
            return left
        return self._emit(f"{name} i64 {left}, {right}")

    def _call(self, name: str, *args: Value) -> Value:
        return self._emit(
            f"call i64 @llvm.{name}.i64({', '.join(f'i64 {arg}' for arg in args)}{', i1 0' * (name == 'ctlz')})"
        )

    def _test(self, relation: str, left: Value, right: Value) -> str:
        if isinstance(left, int) and isinstance(right, int):
            return str({"eq": left == right, "ne": left != right, "ult": left < right}[relation]).lower()
        return self._emit(f"icmp {relation} i64 {left}, {right}")

    def _choice(self, test: str, then: Value, otherwise: Value) -> Value:
        if test in ("true", "false"):
            return then if test == "true" else otherwise
        return self._emit(f"select i1 {test}, i64 {then}, i64 {otherwise}")

    def _at(self, base: str, offset: Value) -> str:
        return self._emit(f"getelementptr i8, ptr {base}, i64 {offset}")

    def _load(self, base: str, offset: Value, kind: str = "i64") -> str:
        return self._emit(f"load {kind}, ptr {self._at(base, offset)}")

    def _store(self, base: str, offset: Value, value: Value) -> None:
        self.lines.append(f"store i64 {value}, ptr {self._at(base, offset)}")

    def _field(self, name: str, kind: str = "i64") -> str:
        return self._load("%status", _offset(name), kind)

    def _tally(self, name: str, amount: Value) -> None:
        table, offset = self.tallies[name], 8 * self.packet
        self._store(table, offset, self._op("add", self._load(table, offset), amount))

    def _read(self, slot: int) -> Value:
        if slot in self.constants:
            return self.constants[slot]
        if slot not in self.values:
            self.values[slot] = self._load("%slots", 8 * slot)
        return self.values[slot]

    def _write(self, slot: int, value: Value) -> None:
        self.values[slot] = value
        if slot not in self.temporaries:
            self.unstored[slot] = None

    def _aside(self, test: str, rare: bool = False) -> Iterator[None]:
        """Once, for code that runs where `test` holds and does not come back. It may read no new slot."""
        if test == "false":
            return
        taken, onward = next(self.names), next(self.names)
        self.lines += [f"br i1 {test}, label {taken}, label {onward}" + ", !prof !0" * rare, f"{taken[1:]}:"]
        yield
        self.lines.append(f"{onward[1:]}:")

    def _store_slots(self, slots: Sequence[int]) -> None:
        for slot in (each for each in slots if each not in self.constants):
            self._store("%slots", 8 * slot, self.values[slot])

    def _counts(self) -> tuple[Value, Value]:
        return self._op("add", self.cycles, self.elapsed), self._op("add", "%packets", self.issued)

    def _leave(self, operands: Sequence[int] = ()) -> None:
        """For the engine to do this micro-operation, which reads `operands`."""
        self._store_slots(operands)
        for name, value in zip(("cycles", "packets", "packet"), (*self._counts(), self.packet), strict=True):
            self._store("%status", _offset(name), value)
        self.lines.append(f"ret i64 {self.pc}")

    def _fault(self, test: str, *operands: int) -> None:
        """The run ends, so no other slot matters."""
        for _ in self._aside(test, rare=True):
            self._leave(operands)

    def _go(self, pc: Value, operands: Sequence[int] = (), due: Value | None = None) -> None:
        """To the function for `pc`, if there is one and it cannot pass the cycle limit."""
        self._store_slots(list(self.unstored))
        program = f"inttoptr (i64 {self.executable.program.ctypes.data + NATIVE_FIELD} to ptr)"
        function, (cycles, packets) = self._load(program, self._op("mul", pc, MICRO_OP.itemsize)), self._counts()
        until = self._choice(self._test("eq", function, 0), 0, self._field("native_until"))
        for _ in self._aside(self._test("uge", cycles, until), rare=True):
            self._leave(operands)
        if due is not None:
            self._store(self.tallies["due"], due, 0)
        callee = self._emit(f"inttoptr i64 {function} to ptr")
        self.lines.append(f"ret i64 {self._emit(f'musttail call i64 {callee}({SIGNATURE.format(cycles, packets)})')}")

    def _go_to_address(self, target: Value, operands: Sequence[int] = (), due: Value | None = None) -> None:
        """The last landing is that of a barrier, which has no function, so it stands for all that are none."""
        executable = self.executable
        offset = self._call("umin", self._op("sub", target, executable.code_base), len(executable.landings) - 1)
        landing = self._load(
            f"inttoptr (i64 {executable.landings.ctypes.data} to ptr)", self._op("shl", offset, 2), "i32"
        )
        self._go(
            self._call("umin", self._emit(f"zext i32 {landing} to i64"), len(executable.program) - 1), operands, due
        )

    def _micro_op(self, code: Code, d: int, a: int, b: int, c: int, e: int, g: int) -> None:
        read, op = self._read, self._op
        match code:
            case Code.PACKET:
                self.packet, self.issued, self.elapsed = a, self.issued + 1, self.elapsed + 1
                self._tally("issued", 1)
            case Code.LOAD | Code.STORE:
                self._access(code, d, a, b, c, e, g)
            case Code.BRANCH:
                for _ in self._aside(self._test("eq", op("and", read(a), read(b)), read(c))):
                    self._go(d, (a, b, c))
            case Code.JUMP:
                target = read(d)
                for _ in self._aside(self._test("eq", op("and", read(a), read(b)), read(c))):
                    self._go_to_address(target, (a, b, c, d))
            case Code.DEFER:
                self.deferred.add(self.issued + e)
                turn = self._turn(e)
                earlier = self._load(self.tallies["due"], turn)
                wanted = self._choice(self._test("eq", op("and", read(a), read(b)), read(c)), op("add", read(d), 1), 0)
                self._store(self.tallies["due"], turn, self._choice(self._test("eq", earlier, 0), wanted, earlier))
            case Code.ARRIVE if self.issued <= self.longest_delay or self.issued in self.deferred:
                target = self._load(self.tallies["due"], turn := self._turn(0))
                for _ in self._aside(self._test("ne", target, 0)):
                    self._go_to_address(op("sub", target, 1), due=turn)
            case Code.MARK:
                self.marks[d] = self.cycles, self.elapsed * c + b
                self._write(d, op("add", op("mul", self.cycles, c), self.elapsed * c + b))
                if self.machine.timing.exposed:
                    self._write(d + 1, self.pc)
            case Code.WAIT:
                self._wait(a, b, c, e, g)
            case Code.STOP:
                for _ in self._aside(self._test("ne", read(g), 0), rare=True):
                    self._store_slots([*self.unstored, *(slot for slot in self.values if slot in self.temporaries)])
                    self._leave()
            case _ if code != Code.ARRIVE:
                self._write(d, self._computed(code, a, b, c, e, g))

    def _turn(self, delay: int) -> Value:
        return self._op("shl", self._op("and", self._op("add", "%packets", self.issued + delay), MAX_DELAY), 3)

    def _computed(self, code: Code, a: int, b: int, c: int, e: int, g: int) -> Value:
        read, op, first = self._read, self._op, self._read(a)
        match code:
            case Code.MOVE:
                return first
            case Code.ADD | Code.SUB:
                return op("and", op(code.name.lower(), first, read(b)), read(e))
            case Code.MULTIPLY_ADD:
                return op("and", op("add", op("mul", first, read(b)), read(c)), read(e))
            case Code.AND | Code.OR | Code.XOR:
                return op(code.name.lower(), first, read(b))
            case Code.FIELD:
                return op("and", op("ashr", op("shl", first, b), c), read(e))
            case Code.SHIFT_LEFT | Code.SHIFT_RIGHT:
                shifted = op("shl" if code == Code.SHIFT_LEFT else "lshr", first, op("and", read(b), 63))
                within = self._choice(self._test("ult", read(b), 64), shifted, 0)
                return op("and", within, read(e)) if code == Code.SHIFT_LEFT else within
            case Code.SHIFT_SIGNED:
                return op("and", op("ashr", first, self._choice(self._test("ult", read(b), 64), read(b), 63)), read(e))
            case Code.ROTATE:
                amount = op("urem", read(b), c)
                lower = op("lshr", op("lshr", first, 1), op("sub", c - 1, amount))
                return op("and", op("or", op("shl", first, amount), lower), read(e))
            case Code.EQUAL:
                return self._choice(self._test("eq", first, read(b)), read(c), read(e))
            case Code.LESS:
                sides = op("xor", first, read(g)), op("xor", read(b), read(g))
                return self._choice(self._test("ult", *sides), read(c), read(e))
            case Code.SELECT:
                return self._choice(self._test("ne", op("and", first, read(b)), 0), read(c), read(e))
            case Code.LEADING_ZEROS:
                return op("sub", self._call("ctlz", first), 64 - b)
            case Code.COUNT_ONES:
                return self._call("ctpop", first)
        assert code == Code.REVERSE
        return op("lshr", self._call("bitreverse", first), 64 - b)

    def _access(self, code: Code, d: int, a: int, b: int, size: int, e: int, g: int) -> None:
        """One whose guard is false goes to a spare slot, so that it needs no branch."""
        read, op, stores, kind = self._read, self._op, code == Code.STORE, f"i{8 * size}"
        made, address = self._test("ne", read(g), 0), op("and", op("add", read(a), read(b)), mask(self.machine.word))
        limit = self._load("%limits", op("add", op("shl", op("lshr", address, page_bits(self.machine)), 4), 8 * stores))
        wrong = self._test("ult", limit, op("add", address, size))
        if size > 1:
            wrong = self._emit(f"or i1 {wrong}, {self._test('ne', op('and', address, size - 1), 0)}")
        self._fault(wrong if made == "true" else self._emit(f"and i1 {made}, {wrong}"), a, b, g)
        place = self._at("%memory", op("xor", address, (8 - size) * (self.machine.endian == "big")))
        if made != "true":
            place = self._emit(f"select i1 {made}, ptr {place}, ptr {self._at('%status', _offset('spare'))}")
        if stores:
            value = read(d) if size == 8 else self._emit(f"trunc i64 {read(d)} to {kind}")
            self.lines.append(f"store {kind} {value}, ptr {place}")
        else:
            loaded = self._emit(f"load {kind}, ptr {place}")
            whole = op("and", loaded if size == 8 else self._emit(f"sext {kind} {loaded} to i64"), read(e))
            self._write(d, whole if made == "true" else self._choice(made, whole, read(d)))

    def _wait(self, ready: int, stage: int, stages: int, faults: int, guard: int) -> None:
        """Most results are known to be ready: they were marked in this function, or too long before it."""
        now, op, (base, marked) = self.elapsed * stages + stage, self._op, self.marks.get(ready, (None, 0))
        if marked <= now if base else self.elapsed >= self.machine.longest_wait:
            return
        if base == self.cycles and self._read(guard) == 1 and not faults:
            self.elapsed += (stall := -((now - marked) // stages))
            self._tally("stalls", stall)
            return
        late = self._call("usub.sat", self._read(ready), op("add", op("mul", self.cycles, stages), now))
        late = self._choice(self._test("ne", self._read(guard), 0), late, 0)
        if faults:
            self._read(ready + 1)
            self._fault(self._test("ne", late, 0), ready, ready + 1, guard)
        else:
            self._tally("stalls", waited := op("udiv", op("add", late, stages - 1), stages))
            self.cycles = op("add", self.cycles, waited)


def _offset(field: str) -> int:
    assert STATUS.fields
    return int(STATUS.fields[field][1])
