"""The meaning of every Hexagon form against QEMU, on random and edge operands.

    python -m bench.judge_forms [--states N] [--seed N]

Each form becomes a packet, with a producer for each new value that it reads. One program holds them all:
it reads a state from its input, runs the packet that the state names, and writes the state back. Our side
evaluates the form's register-transfer trees. The exit status is 1 if the two differ.
"""

import argparse
import re
import struct
import sys
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from bench import toolchain
from bench.instances import Operands, all_forms, edge_or_random
from isa.forms import Form, ImmediateOperand, Op
from isa.select.matching import assign
from isa.semantics import (
    HERE,
    OPAQUE,
    RETURN_ADDRESS,
    Apply,
    Const,
    Expr,
    Jump,
    Load,
    Read,
    Store,
    Symbolic,
    Trap,
    Write,
    compute,
    walk,
)
from isa.targets import load_machine
from isa.values import Immediate, Register, Unit

MACHINE = load_machine("hexagon")
ARENA, ARENA_BYTES, WATCHED = 0x40000000, 0x10000, 48
CONTROL = ("usr", "predicates", "sa0", "lc0", "sa1", "lc1", "m0", "m1", "cs0", "cs1", "gp", "ugp")
CONTROL += ("frame_limit", "frame_key")
SPELLED = {"predicates": "p3:0", "frame_limit": "framelimit", "frame_key": "framekey"}
# QEMU 7.2 lacks the first three, and lld cannot link the load that the assembler makes of the last.
BEYOND_QEMU = re.compile(r"trace|diag|:deprecated|CONST")
STATE = (*(f"r{n}" for n in range(32)), *CONTROL)  # r28 is the harness's: it says whether the packet jumped
RECORD = struct.Struct(f"<{len(STATE)}I II {WATCHED}s")  # then the packet, and an address with the bytes there
PACKET_AT, WATCH_AT = 4 * len(STATE), 4 * len(STATE) + 4

State = dict[Unit, int]


class Case(NamedTuple):
    ops: tuple[Op, ...]
    label: str

    def __str__(self) -> str:
        inside = "; ".join(str(op) for op in self.ops if not op.form.settings.suffix) or "nop"
        return f"{{ {inside} }}" + "".join(str(op) for op in self.ops if op.form.settings.suffix)


class _Apart(Operands):
    """Keeps clear of the harness's register, and lets any address be steered into the arena."""

    def op(self, form: Form) -> Op:
        while True:
            op = super().op(form)
            units = [unit for arg in op.args if isinstance(arg, Register) for unit in arg.units]
            steered = op.memory or form.settings.branch or form.settings.new
            if "r28" not in units and not (steered and len(set(units)) < len(units)):
                return op

    def immediate(self, form: Form, kind: ImmediateOperand) -> Immediate:
        if kind.symbolic and (form.settings.load or form.settings.store):
            offset = 8 * self.random.randrange(4, 1000)
            # lld cannot link an address relative to gp, so the text of one is the offset that it would get.
            return Immediate(ARENA + offset, text="" if form.settings.own("extended") else str(offset))
        return super().immediate(form, kind)


def is_computed(form: Form) -> bool:
    opaque = any(isinstance(node, Apply) and node.op.startswith(OPAQUE) for node in form.nodes)
    traps = any(isinstance(effect, Trap) for effect in form.effects)
    return not (opaque or traps or BEYOND_QEMU.search(str(form)))


def cases(forms: Sequence[Form], random: Random) -> list[Case]:
    operands = _Apart(random, "jumped")
    found = []
    for number, op in enumerate(map(operands.op, forms)):
        fresh = dict.fromkeys(read.register for read in op.reads if read.new)
        producers = [assign(MACHINE, r, Read(MACHINE.registers["p1" if r.kind == "p" else "r9"])) for r in fresh]
        found.append(Case((*producers, op), f"case{number}"))
    return found


def harness(packets: Sequence[Case]) -> str:
    slots = [(SPELLED.get(name, name), f"memw(r28+#{4 * n})") for n, name in enumerate(STATE)]
    general, control, flag = slots[:28] + slots[29:32], slots[32:], slots[28][1]

    def system_call(number: int, descriptor: int) -> list[str]:
        return [
            f"{{ r0 = #{descriptor}; r1 = ##record }}",
            f"{{ r2 = #{RECORD.size}; r6 = #{number} }}",
            "trap0(#1)",
        ]

    def copy(source: str, target: str) -> Iterator[str]:
        yield f"{{ r0 = memw(r28+#{WATCH_AT}); r1 = ##record+{WATCH_AT + 4} }}"
        for offset in range(0, WATCHED, 8):
            yield from (f"r3:2 = memd({source}+#{offset})", f"memd({target}+#{offset}) = r3:2")

    lines = [
        *(
            ".globl main",
            "main: r28 = ##record",
            *system_call(63, 0),
            "{ p0 = cmp.eq(r0,#0); if (p0.new) jump:nt finish }",
        ),
        *copy("r1", "r0"),
        *(line for name, slot in control for line in (f"r0 = {slot}", f"{name} = r0")),
        *(f"{name} = {slot}" for name, slot in general),
        *(f"r28 = memw(r28+#{PACKET_AT})", "jumpr r28"),
        *(line for case in packets for line in (f"{case.label}: {case}", f"{case.label}_end: jump ##fell")),
        *(
            "jumped: r28 = ##record",
            f"{{ {flag} = #1; jump save }}",
            "fell: r28 = ##record",
            f"{flag} = #0",
            "save:",
        ),
        *(f"{slot} = {name}" for name, slot in general),
        *(line for name, slot in control for line in (f"r0 = {name}", f"{slot} = r0")),
        *copy("r0", "r1"),
        *(*system_call(64, 1), "jump main", "finish: r6 = #93", "trap0(#1)"),
        *(f".comm record, {RECORD.size}, 8", '.section .arena,"aw"', f".space {ARENA_BYTES} + 0x1234", "datum:"),
    ]
    return "\n".join(lines) + "\n"


class Evaluation:
    """One packet, run by the book: every effect reads the state from before, except through a new read."""

    def __init__(self, case: Case, before: State, symbols: dict[str, int], watch: int, memory: bytes) -> None:
        self.case, self.before, self.symbols, self.watch, self.memory = case, before, symbols, watch, memory
        self.after, self.stored, self.jumped = dict(before), bytearray(memory), False
        self.known: dict[int, int] = {}

    def run(self) -> bytes:
        for effect in (effect for op in self.case.ops for effect in op.effects if self.value(effect.guard)):
            match effect:
                case Write(Read(register), value):
                    write(self.after, register, self.value(value))
                case Store(address, value):
                    start, size = self.value(address) - self.watch, value.width // 8
                    self.stored[start : start + size] = self.value(value).to_bytes(size, "little")
                case Jump(target):
                    self.jumped = self.value(target) == self.symbols["jumped"]
        return record(self.after | {"r28": self.jumped}, self.symbols[self.case.label], self.watch, self.stored)

    def value(self, node: Expr) -> int:
        if id(node) not in self.known:
            self.known[id(node)] = self._compute(node)
        return self.known[id(node)]

    def _compute(self, node: Expr) -> int:
        match node:
            case Const(value):
                return value
            case Symbolic(value):
                return value.resolve(self.symbols)
            case Read(register, new):
                return read(self.after if new else self.before, register)
            case Load(address, width):
                start = self.value(address) - self.watch
                return int.from_bytes(self.memory[start : start + width // 8], "little")
        assert isinstance(node, Apply)
        if node.op in (HERE, RETURN_ADDRESS):
            return self.symbols[self.case.label + ("" if node.op == HERE else "_end")]
        return compute(node, [self.value(arg) for arg in node.args])


def read(state: State, register: Register) -> int:
    value = 0
    for unit in reversed(register.units):
        value = value << MACHINE.widths[unit] | state[unit]
    return value


def write(state: State, register: Register, value: int) -> None:
    for unit in register.units:
        value, state[unit] = divmod(value, 1 << MACHINE.widths[unit])


def record(state: State, packet: int, watch: int, memory: bytes) -> bytes:
    return RECORD.pack(*(read(state, MACHINE.registers[name]) for name in STATE), packet, watch, bytes(memory))


def draw_word(random: Random) -> int:
    """Made of lanes of one size, each often at an edge."""
    width = random.choice((8, 16, 32, 32))
    lanes = (edge_or_random(random, -(1 << width - 1), (1 << width - 1) - 1) for _ in range(32 // width))
    return sum(lane % (1 << width) << width * n for n, lane in enumerate(lanes))


def draw(case: Case, symbols: dict[str, int], random: Random) -> Evaluation:
    """A state in which the packet's access lies in the arena and its jump goes to `jumped`."""
    op = case.ops[-1]
    state = {unit: random.getrandbits(width) for unit, width in MACHINE.widths.items()}
    constants = [arg.constant for arg in op.args if isinstance(arg, Immediate)]
    near = random.choice([draw_word(random), *constants])  # so that compares come out both ways
    for unit in sorted({unit for each in case.ops for unit in each.read_units}):
        word = near + random.choice((0, 0, 1, -1)) if random.random() < 0.3 else draw_word(random)
        state[unit] = word % (1 << MACHINE.widths[unit])
    # QEMU 7.2 wrongly adds gp to an absolute address, so gp is 0 wherever one is used.
    state |= {"usr_overflow": 0, "usr_modes": 0, "gp": ARENA if "gp" in str(op) or not op.memory else 0}
    if op.memory:  # the description takes frames to be neither scrambled nor limited
        state |= {"frame_limit": 0, "frame_key": 0}
    state["usr_filling"] = random.randrange(4) if op.form.settings.variant else 0
    if op.jump and isinstance(op.jump.target, Read):
        write(state, op.jump.target.register, symbols["jumped"])
    address = ARENA + 8
    for access in op.memory[:1]:
        wanted = ARENA + 64 + access.size * random.randrange(1000)
        address = steer(case, state, symbols, access.address, wanted)
        if "circ" in str(op):
            length = random.choice((2, 8, 24, 64))
            modifier = random.getrandbits(32) & 0xF0FE0000 | random.choice((0, 0, 3)) << 24 | length
            start = wanted - random.randrange(length)
            state |= {"m0": modifier, "m1": modifier, "cs0": start, "cs1": start}
    memory = b"".join(draw_word(random).to_bytes(4, "little") for _ in range(WATCHED // 4))
    if op.jump and op.memory:
        memory = (memory[:4] + symbols["jumped"].to_bytes(4, "little")) * (WATCHED // 8)
    return Evaluation(case, state, symbols, (address & -8) - 8, memory)


def steer(case: Case, state: State, symbols: dict[str, int], address: Expr, wanted: int) -> int:
    """Change one register so that `address` comes to `wanted`, or near it. Returns what it comes to."""

    def current() -> int:
        return Evaluation(case, state, symbols, 0, b"").value(address)

    reversed_low = wanted & ~0xFFFF | int(f"{wanted & 0xFFFF:016b}"[::-1], 2)
    for (unit,) in (node.register.units for node in walk(address) if isinstance(node, Read)):
        state[unit] = 0
        gap = (wanted - current()) % 2**32
        for state[unit] in (gap, gap >> 1, gap >> 2, gap >> 3, reversed_low):
            if current() in (wanted, wanted & -2, wanted & -4, wanted & -8):
                return current()
    return current()


def judge(forms: Sequence[Form], states: int, seed: int) -> list[str]:
    """One line for each form on which QEMU disagrees."""
    random = Random(seed)
    packets = cases(forms, random)
    program = toolchain.link([harness(packets)], f"--section-start=.arena={ARENA:#x}")
    symbols = toolchain.symbols(program)
    runs = [draw(case, symbols, random) for case in packets for _ in range(states)]
    given = b"".join(record(run.before, symbols[run.case.label], run.watch, run.memory) for run in runs)
    output = toolchain.execute(program, given).stdout
    theirs = [output[start : start + RECORD.size] for start in range(0, len(output), RECORD.size)]
    faults = {
        run.case: _difference(run, ours, got)
        for run, got in zip(runs, theirs, strict=False)
        if (ours := run.run()) != got
    }
    return [*faults.values(), *(f"{run.case}: QEMU stopped" for run in runs[len(theirs) :][:1])]


def _difference(run: Evaluation, ours: bytes, theirs: bytes) -> str:
    sources = dict.fromkeys(access.register for op in run.case.ops for access in op.reads)
    given = ", ".join(f"{register}={read(run.before, register):#x}" for register in sources)
    fields = zip((*STATE, "packet", "watch", "memory"), RECORD.unpack(ours), RECORD.unpack(theirs), strict=True)
    return f"{run.case} with {given}: " + ", ".join(
        f"{name} is {_hexadecimal(a)} for us and {_hexadecimal(b)} in QEMU" for name, a, b in fields if a != b
    )


def _hexadecimal(value: int | bytes) -> str:
    return value.hex() if isinstance(value, bytes) else hex(value)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--states", type=int, default=100, help="for each form")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    forms = list(filter(is_computed, all_forms(MACHINE)))
    faults = judge(forms, args.states, args.seed)
    print(*faults, f"{len(forms)} forms, {args.states} states each: {len(faults)} disagree", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
