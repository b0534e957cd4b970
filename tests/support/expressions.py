"""Kernels that are mostly arithmetic, stated once as formulas and spelled for each target in the order written.

A kernel is `f(x, n)`. A loop reads the next words of `x` on each of `n` trips and updates `s`; a block does so once.
"""

import ast
from itertools import count
from random import Random
from typing import NamedTuple

import numpy as np

TRIPS = 32
OPERATORS = {
    ast.Add: 0,
    ast.Sub: 1,
    ast.Mult: 2,
    ast.BitAnd: 3,
    ast.BitOr: 4,
    ast.BitXor: 5,
    ast.LShift: 6,
    ast.RShift: 7,
}
EVERYWHERE = ("hexagon", "c80", "vliw3")
LARGER = ("hexagon", "vliw3")  # with a full multiply, and more than eight registers


class Spelling(NamedTuple):
    head: str
    operations: str  # in the order of OPERATORS
    operation: str
    constant: str
    load: str
    tail: str
    repeat: str


SPELLINGS = {
    "hexagon": Spelling(
        " .globl f\n .reg r x, n, {names}\n .reg p more\nf: x = r0\n n = r1",
        "add sub mpyi and or xor asl lsr", "{d} = {op}({a},{b})", "{d} = #{value}", "{d} = memw(x+#{offset})",
        " r0 = s\n jumpr r31\n .uexit r0",
        " x = add(x,#{size})\n n = add(n,#-1)\n more = cmp.gt(n,#0)\n if (more) jump next",
    ),
    "c80": Spelling(
        " .linear\n .reg la x\n .reg d n, {names}\nf: .entry x, n",
        "+ - * & | ^ << >>u", "{d} = {a} {op} {b}", "{d} = {value}", "{d} = *(x + {offset})",
        " br = iprs\n .uexit s",
        " x = x + {size}\n n = n - 1\n br =[nz] next",
    ),
    "vliw3": Spelling(
        " .reg r x, n, {names}\nf: .entry x, n",
        "ADD SUB MUL AND OR XOR SHL SHRu", "{op} {d},{a},{b}", "MVC {d},{value}", "LOAD {d},(x+{offset})",
        " RETURN\n .uexit s",
        " ADD x,x,{size}\n SUB n,n,1\n BTRUE n,next",
    ),
}  # fmt: skip


class Kernel(NamedTuple):
    name: str
    formulas: str  # Python statements over s and w0, w1, ..
    words: int
    loops: bool
    targets: tuple = EVERYWHERE

    def inputs(self):
        return np.random.default_rng(0).integers(0, 2**32, self.words * TRIPS, np.uint32)

    def reference(self, words):
        names = {"s": np.ones(1, np.uint32)}
        for trip in range(TRIPS if self.loops else 1):
            names |= {f"w{n}": words[trip * self.words + n :][:1] for n in range(self.words)}
            exec(self.formulas, names)
        return int(names["s"][0])

    def source(self, target):
        spelling, temporaries, lines, names = SPELLINGS[target], count(), [], {"s": None}

        def value(node, into=None, immediate=False):
            if isinstance(node, ast.Constant) and immediate:
                return "#" * (target == "hexagon") + str(node.value)
            if isinstance(node, ast.Name) and node.id in names:
                return node.id
            name = node.id if isinstance(node, ast.Name) else into or f"t{next(temporaries)}"
            if isinstance(node, ast.BinOp):
                op = spelling.operations.split()[OPERATORS[type(node.op)]]
                takes_constant = not (target == "hexagon" and op in ("sub", "xor"))
                a, b = value(node.left), value(node.right, immediate=takes_constant)
                lines.append(spelling.operation.format(d=name, op=op, a=a, b=b))
            elif isinstance(node, ast.Constant):
                lines.append(spelling.constant.format(d=name, value=node.value))
            else:
                lines.append(spelling.load.format(d=name, offset=4 * int(name[1:])))
            names[name] = None
            return name

        for statement in ast.parse(self.formulas).body:
            value(statement.value, statement.targets[0].id)
        head = spelling.head.format(names=", ".join(names)) + "\n " + spelling.constant.format(d="s", value=1)
        repeat = [spelling.repeat.format(size=4 * self.words)] * self.loops
        return "\n".join([head, "next:", *(f" {line}" for line in lines), *repeat, spelling.tail, ""])


def chain(operator, words, first="s"):
    return "s = " + f" {operator} ".join([first, *(f"w{n}" for n in range(words))])


def long_block(size):
    random = Random(size)
    steps = (f"s = s {random.choice('++-')} w{n} * {random.choice([3, 5, 10, 100])}" for n in range(size // 3))
    return Kernel("long", "\n".join(steps), size // 3, loops=False)


BUTTERFLIES = """
a = w0 + w1 + w2 + w3
b = w0 - w1 + w2 - w3
c = w0 + w1 - w2 - w3
d = w0 - w1 - w2 + w3
s = s ^ a ^ b ^ c ^ d
"""
CRC16 = """
t = ((s >> 8) ^ w0) & 255
t = t ^ (t >> 4)
s = ((s << 8) ^ (t << 12) ^ (t << 5) ^ t) & 65535
"""
KERNELS = [
    Kernel("sum16", chain("+", 16), 16, loops=False),
    Kernel("running sum", chain("+", 4), 4, loops=True),
    Kernel("parity", chain("^", 6), 6, loops=True),
    Kernel("times 31 hash", "s = (s << 5) - s + w0 + w1", 2, loops=True),
    Kernel("crc16", CRC16, 1, loops=True),
    Kernel("horner", "s = (((w1 * w0 + w2) * w0 + w3) * w0 + w4) * w0 + w5", 6, False, LARGER),
    Kernel("polynomial hash", "s = ((s * 31 + w0) * 31 + w1) * 31 + w2", 3, True, LARGER),
    Kernel("constant multiplies", "s = w0 * 5 + w1 * 5 + w2 * 10 + w3 * 10 + w0 * 3", 4, False, LARGER),
    Kernel("colour", "s = s + ((w0 * 77 + w1 * 150 + w2 * 29 + 128) >> 8)", 3, True, LARGER),
    Kernel("butterflies", BUTTERFLIES, 4, True, LARGER),
]
