"""Random packets of random trees run as a plain reading of `isa.semantics` says that they should."""

from random import Random

import numpy as np
import pytest

from isa.assembly.layout import link
from isa.assembly.program import Hint, Packet, Program
from isa.forms import Form, Op, Settings
from isa.semantics import OPERATORS, TRUE, Apply, Const, Load, Read, Store, Write, compute, const
from isa.targets import load_machine
from sim.execution import Execution
from sim.lowering import lower

WIDTHS = (1, 5, 8, 16, 32, 33, 64)
BUFFER = 32
REGISTERS = {
    "hexagon": ("r0", "r1", "r2", "r3", "r1:0", "r3:2", "p0", "p1"),
    "c80": ("d1", "d2", "d3", "sr", "sr_z", "a15"),
}


def edgy(random, width):
    edges = (0, 1, -1, 1 << width - 1, (1 << width - 1) - 1, random.randrange(70))
    return random.choice((*edges, random.getrandbits(64), random.getrandbits(64))) % (1 << width)


class Trees:
    def __init__(self, random, registers, base):
        self.random, self.registers, self.base = random, registers, base
        self.used = set()

    def resize(self, node, width):
        if node.width > width:
            return Apply("slice", (node, const(self.random.randint(0, node.width - width), 32)), width)
        return node if node.width == width else Apply(self.random.choice(("zext", "sext")), (node,), width)

    def address(self, size, depth):
        offset = Apply("and", (self.tree(32, depth), const(BUFFER - size, 32)), 32)
        return Apply("add", (const(self.base, 32), offset), 32)

    def tree(self, width, depth):
        random = self.random
        if depth <= 0:
            constant = random.random() < 0.3
            return (
                const(edgy(random, width), width)
                if constant
                else self.resize(Read(random.choice(self.registers)), width)
            )
        op, other = random.choice([*OPERATORS, "load"]), random.choice(WIDTHS)
        self.used.add(op)

        def below(*widths):
            return tuple(self.tree(each, depth - random.randint(1, 2)) for each in widths)

        if op == "load":
            size = random.choice((1, 2, 4, 8))
            return self.resize(Load(self.address(size, depth - 2), 8 * size), width)
        if op == "lane":
            size = random.choice((1, 8, 16))
            return self.resize(Apply(op, (*below(random.choice((32, 64)), 32), const(size, 32)), size), width)
        if op in ("eq", "ult", "slt"):
            return self.resize(Apply(op, below(other, other), 1), width)
        if op in ("zext", "sext", "slice") or (op == "cat" and width == 1):
            return self.resize(*below(other), width)
        low = random.randint(1, max(1, width - 1))
        shapes = {"select": (1, width, width), "cat": (low, width - low)}
        shapes |= dict.fromkeys(("not", "clz", "popcount", "reverse"), (width,))
        shapes |= dict.fromkeys(("shl", "lsr", "asr", "rotl"), (width, other))
        return Apply(op, below(*shapes.get(op, (width, width))), width)

    def operation(self, priority):
        random = self.random
        guard = self.tree(1, 1) if random.random() < 0.3 else TRUE
        if random.random() < 0.25:
            size = random.choice((1, 2, 4, 8))
            effect = Store(self.address(size, 0), self.tree(8 * size, 2), guard)
        else:
            target = random.choice(self.registers)
            effect = Write(Read(target), self.tree(target.width, random.randint(0, 3)), guard)
        return Op(
            Form("test", ("test",), (), (effect,), (), Settings.of({"load": 1, "priority": priority}, frozenset()))
        )


class Reference:
    def __init__(self, machine, base, memory):
        self.machine, self.base, self.memory = machine, base, bytearray(memory)
        self.units = {}

    def value(self, node):
        if isinstance(node, Const):
            return node.value
        if isinstance(node, Read):
            return sum(self.units[unit] << low for unit, low, _ in self.machine.parts(node.register))
        if isinstance(node, Load):
            at = self.value(node.address) - self.base
            return int.from_bytes(self.memory[at : at + node.width // 8], self.machine.endian)
        return compute(node, [self.value(arg) for arg in node.args])

    def run(self, ops):
        stores, writes, conjoined = [], {}, set()
        for op in ops:
            (effect,) = op.effects
            if isinstance(effect, Store) and self.value(effect.guard):
                content = self.value(effect.value).to_bytes(effect.value.width // 8, self.machine.endian)
                stores.append((self.value(effect.address) - self.base, content))
        for op in sorted(ops, key=lambda op: op.form.settings.priority):
            (effect,) = op.effects
            if isinstance(effect, Write) and self.value(effect.guard):
                for unit, low, width in self.machine.parts(effect.target.register):
                    value = self.value(effect.value) >> low & (1 << width) - 1
                    writes[unit] = value & writes[unit] if unit in conjoined and effect.guard == TRUE else value
                    conjoined |= {unit} & self.machine.conjoined if effect.guard == TRUE else set()
        self.units |= writes
        for at, content in stores:
            self.memory[at : at + len(content)] = content


def execution_of(machine, packets):
    statements = (*(Packet(ops) for ops in packets), Hint("uexit"))
    return Execution(lower(link([Program(machine, statements, serial=True)])), [("buffer", BUFFER)])


@pytest.mark.parametrize("target", REGISTERS)
def test_random_packets_agree_with_the_reference(target, monkeypatch):
    machine, random = load_machine(target), Random(1)
    monkeypatch.setattr(type(machine.packing), "size", lambda *_, **__: 8)  # the forms are made up
    registers = [machine.registers[name] for name in REGISTERS[target]]
    base = execution_of(machine, [(machine.packing.nop,)]).buffers[0].address
    trees = Trees(random, registers, base)
    for _ in range(400):
        packets = [tuple(trees.operation(random.randrange(3)) for _ in range(random.randint(1, 4))) for _ in range(2)]
        execution, memory = execution_of(machine, packets), random.randbytes(BUFFER)
        reference = Reference(machine, base, memory)
        execution.memory.write(base, memory)
        for register in registers:
            execution.processor.write(register, edgy(random, register.width))
        for unit, slot in execution.processor.executable.slots.units.items():
            reference.units[unit] = int(execution.processor.values[slot])

        execution.run(execution.processor.executable.code_base, 10, print)
        for ops in packets:
            reference.run(ops)

        assert [execution.processor.read(r) for r in registers] == [reference.value(Read(r)) for r in registers]
        assert execution.memory.read(base, BUFFER) == reference.memory
    assert trees.used >= set(OPERATORS)


@pytest.mark.parametrize(("target", "order"), [("hexagon", "<"), ("c80", ">")])
def test_memory_keeps_bytes_at_any_offset(target, order):
    machine = load_machine(target)
    execution = execution_of(machine, [(machine.packing.nop,)])
    base = execution.buffers[0].address
    execution.memory.write(base, bytes(range(1, 17)))
    execution.memory.write(base + 6, b"abc")
    expected = bytes([1, 2, 3, 4, 5, 6, *b"abc", *range(10, 17)])
    assert execution.memory.read(base + 1, 14) == expected[1:15]
    assert execution.memory.words[base // 8] == np.frombuffer(expected, f"{order}u8")[0]
