"""Seeded random loops over narrow elements, `f(x, y, z, n, k)`, of the kinds that -O3 packs.

Each buffer ends with the last byte that the source touches, so the simulator faults on a stray access. The data are
mostly the extremes of their type, and the runs take every alignment and every count round a few widths.
"""

import struct
from functools import cache
from random import Random

import numpy as np

from bench import toolchain
from isa.diagnostics import Error
from ppca.tools.run.running import Program
from ppca.tools.run.settings import Pointer
from tests.support.loops import laid_out
from tests.support.toolchain import require_toolchain

TARGETS = ("hexagon", "c80", "hexagon-hvx")
SHAPES = ("map", "sum", "window", "pairs", "in place", "extreme", "delay", "filter", "rows", "indexed")
COUNTS = (*range(1, 20), 23, 24, 25, 31, 32, 33, 40, 47, 48, 49, 63, 64, 65, 100)
VECTOR_COUNTS = (1, 9, 31, 32, 33, 63, 64, 65, 127, 128, 129, 200, 256, 257, 384, 511, 640, 705)
EXTREMES = np.array([0, 0, 1, 0x7F, 0x80, 0x80, 0xFF, 0xFF, 0xFE, 0x55], np.uint8)
FACTORS = (0, 1, 3, 100, 255, 256, -7, 32767, -32768, 70000)
ROWS, TAPS = 3, 5

HEXAGON_WORK = (  # on `a`, with `b` and `k` at hand
    "a = add(a,b)",
    "a = sub(b,a)",
    "a = xor(a,b)",
    "a = and(a,b)",
    "a = min(a,b)",
    "a = max(a,b)",
    "a = max(a,k)",
    "a = add(a,k)",
    "a = add(a,#9)",
    "a = sub(a,b); a = abs(a)",
    "a = add(a,b); a = asr(a,#1)",
    "a = add(a,b); a = add(a,#1); a = asr(a,#1)",
    "a = asl(a,#2)",
    "a = asr(a,#3)",
    "a = mpyi(a,b); a = asr(a,#8)",
    "a = mpyi(a,k); a = asr(a,#6)",
    "t = mpyi(a,#3); t += mpyi(b,#5); a = asr(t,#3)",
    "a = add(a,b); a = satub(a)",
    "a = sub(a,b); a = sath(a)",
    "p = cmp.gt(a,b); a = mux(p,b,#0)",
    "p = cmp.eq(a,b); if (p) a = #7",
    "p = cmp.gt(a,#20); if (!p) a = sub(b,a)",
)
C80_WORK = (
    "a = a + b",
    "a = b - a",
    "a = a ^ b",
    "a = a + k",
    "a15 = a - b; a =[lt] b",
    "a15 = a - b; a =[gt] b",
    "t = a - b; t =[lt] b - a; a = t",
    "t = 255; a = a + b; a15 = a - t; a =[gt] t",
    "t = 0; a = a - b; a =[lt] t",
    "t = 0; a15 = a - k; a =[le] t",
)


class PackableLoop:
    def __init__(self, target, seed):
        self.target, self.dice = target, Random(f"packable {target} {seed}")
        dice, on_hexagon = self.dice, target != "c80"
        self.width, self.counts = (128, VECTOR_COUNTS) if target == "hexagon-hvx" else (8, COUNTS)
        self.shape = SHAPES[seed % len(SHAPES)] if on_hexagon else dice.choice(("map", "map", "sum", "in place"))
        self.size = dice.choice((1, 1, 2, 2, 4) if on_hexagon and self.shape != "filter" else (1, 1, 2))
        self.stored = dice.choice((self.size, self.size, self.size, 1, 2)) if on_hexagon else self.size
        self.signed = dice.random() < (0.8 if self.size > 1 else 0.15) and on_hexagon
        self.restricted = self.shape in ("filter", "rows") or dice.random() < 0.8
        self.aligned = dice.random() < 0.15
        self.step = 2 if self.shape == "pairs" else 1
        self.arguments = ("r0", "r1", "r2", "r3", "r4") if on_hexagon else ("x", "y", "z", "n", "k")
        lines = self._hexagon() if on_hexagon else self._c80()
        self.text = laid_out(line for each in lines for line in each.split("; ") if line)

    def _promises(self, width):
        return [".restrict x, y, z" * self.restricted, f".aligned {width}, x, y, z" * self.aligned]

    def _hexagon(self):
        dice, shape, size = self.dice, self.shape, self.size
        load = {1: "memub", 2: "memuh", 4: "memw"}[size].replace("u", "" if self.signed else "u")
        put, stored = {1: "memb", 2: "memh", 4: "memw"}, self.stored
        work = dice.sample(HEXAGON_WORK, dice.choice((1, 1, 2)))
        x, y, store = f"a = {load}(x++#{size})", f"b = {load}(y++#{size})", f"{put[stored]}(z++#{stored}) = a"
        at, put_at = (f"+c<<#{each.bit_length() - 1})" for each in (size, stored))
        indexed = [f"a = {load}(x{at}", f"b = {load}(y{at}", *work, f"{put[stored]}(z{put_at} = a", "c = add(c,#1)"]
        before, body = {
            "indexed": (["c = #0"], indexed),
            "sum": ([], [x, y, *work[:1], dice.choice(("sum = add(sum,a)", "sum += mpyi(a,b)", "sum = sub(sum,a)"))]),
            "window": ([], [f"b = {load}(x+#{size})", x, *work, store]),
            "pairs": ([], [x, f"b = {load}(x++#{size})", *work, store]),
            "in place": ([], [f"a = {load}(x+#0)", y, *work, f"{put[size]}(x++#{size}) = a"]),
            "extreme": ([], [x, y, *work[:1], f"sum = {dice.choice(('max', 'min', 'xor'))}(sum,a)"]),
            "delay": ([f"c = {load}(x++#{size})"], ["b = c", f"c = {load}(x++#{size})", "a = c", *work, store]),
            "filter": ([], [f"a = {load}(s++#{size})", f"b = {load}(t++#{size})", "c += mpyi(a,b)"]),
        }.get(shape, ([], [x, y, *work, store]))
        if shape == "filter":
            loop = ["k = and(k,#3); k = add(k,#2); loop1(row,n); row:; s = x; t = y; c = #0; loop0(next,k); next:"]
            loop += [*body, "{ nop }:endloop0", f"x = add(x,#{size}); a = asr(c,#4)", store, "{ nop }:endloop1"]
        elif dice.random() < 0.7:
            loop = [*before, "loop0(next,n)", "next:", *body, "{ nop }:endloop0"]
        else:
            loop = [*before, "s = n", "next:", *body, "s = add(s,#-1); q = cmp.gt(s,#0); if (q) jump next"]
        if shape == "rows":
            loop = [f"loop1(row,#{ROWS})", "row:", *loop, "{ nop }:endloop1"]
        head = [f'.target "{self.target}"', ".globl f; .reg r x, y, z, n, k, a, b, c, s, t, sum; .reg p p, q; f:"]
        head += [
            "x = r0; y = r1; z = r2; n = r3; k = r4",
            *self._promises(self.width),
            dice.choice(("", "k = zxtb(k)")),
        ]
        guard = ["sum = #3; p = cmp.gt(n,#0); if (!p) jump done"]
        return [*head, *guard, *loop, "done:; r0 = sum; jumpr r31; .uexit r0"]

    def _c80(self):
        letter = "bh"[self.size - 1]
        ending = {"sum": "sum = sum + a", "in place": f"*x++ ={letter} a"}.get(self.shape, f"*z++ ={letter} a")
        return [
            ".target c80; .linear; .reg la x, z; .reg ga y; .reg d n, k, a, b, t, sum; f:; .entry x, y, z, n, k",
            *self._promises(4),
            "sum = 3; next:",
            f"a =u{letter} *x{'++' * (self.shape != 'in place')}; b =u{letter} *y++",
            self.dice.choice(C80_WORK),
            ending,
            "n = n - 1; br =[nz] next; br = iprs; .uexit sum",
        ]

    def lengths(self, count):
        """The bytes of each buffer that a run may touch."""
        trips = count * (ROWS if self.shape == "rows" else 1)
        beyond = {"window": 1, "delay": 1, "filter": TAPS - 1}.get(self.shape, 0)
        second = TAPS if self.shape == "filter" else trips
        return (trips * self.step + beyond) * self.size, second * self.size, trips * self.stored

    def inputs(self):
        dice, random = Random(self.text), np.random.default_rng(1)
        sizes = self.size, self.size, self.stored
        for number, count in enumerate(self.counts * 3):
            skews = [number % 8] * 3 if number % 3 else [dice.randrange(self.width) for _ in sizes]
            skews = [0] * 3 if self.width > 8 and number % 5 == 1 else skews
            offsets = [0 if self.aligned else skew * size % self.width for skew, size in zip(skews, sizes, strict=True)]
            lengths = [offset + length for offset, length in zip(offsets, self.lengths(count), strict=True)]
            buffers = {name: random.choice(EXTREMES, length) for name, length in zip("abc", lengths, strict=True)}
            if number % 4 == 0:
                buffers = {name: random.integers(0, 256, len(each), np.uint8) for name, each in buffers.items()}
            pointers = [Pointer(f"{name}s", offset) for name, offset in zip("abc", offsets, strict=True)]
            if not self.restricted and number % 2:  # the output lies in the first input
                buffers["a"] = random.choice(EXTREMES, 8 * self.width + max(lengths))
                gap = self.width * dice.randrange(5) if self.aligned else max(sizes) * dice.randrange(self.width + 1)
                pointers[0], pointers[2] = Pointer("as", 2 * self.width), Pointer("as", gap)
                del buffers["c"]
            values = (*pointers, count, 3 if self.shape == "filter" and number % 2 else dice.choice(FACTORS))
            yield {f"{name}s": each for name, each in buffers.items()} | dict(zip(self.arguments, values, strict=True))

    def mismatch(self, result):
        source, output = Program([result.source]), Program([result.program])
        for settings in self.inputs():
            shown = {name: value for name, value in settings.items() if not isinstance(value, np.ndarray)}
            expected = _outcome(source.run("f", settings))
            try:
                if _outcome(output.run("f", settings)) != expected:
                    return f"wrong results for {shown}"
            except Error as error:
                return f"a fault for {shown}: {error}"
        return None


def _outcome(run):
    control = [run.registers.get(name) for name in ("usr", "mf", "sr_mode")]
    return run.value, control, {name: each.tobytes() for name, each in run.buffers.items()}


def is_packed(result):
    return any(loop["lanes"] > 1 for routine in result.report["routines"] for loop in routine["loops"])


DRIVER = """
int read(int, void *, int), write(int, const void *, int), f(char *x, char *y, char *z, int n, int k);
static char memory[1 << 16] __attribute__((aligned(128)));
int main(void) {
    struct { int bytes, x, y, z, n, k; } call;
    while (read(0, &call, sizeof call) > 0) {
        read(0, memory, call.bytes);
        int result = f(memory + call.x, memory + call.y, memory + call.z, call.n, call.k);
        write(1, &result, sizeof result);
        write(1, memory, call.bytes);
    }
    return 0;
}
"""


def agrees_in_qemu(loop, result):
    require_toolchain()
    source, given, expected = Program([result.source]), b"", b""
    for settings in loop.inputs():
        run, starts, before, after = source.run("f", settings), {}, b"", b""
        for name, buffer in run.buffers.items():
            starts[name], padding = len(before), bytes(-len(buffer) % 128)
            before, after = before + settings[name].tobytes() + padding, after + buffer.tobytes() + padding
        *pointers, count, factor = (settings[name] for name in loop.arguments)
        offsets = (starts[each.base] + each.offset for each in pointers)
        given += struct.pack("<6i", len(before), *offsets, count, factor) + before
        expected += struct.pack("<I", run.value) + after
    ran = toolchain.run([result.text, driver()], given=given)
    assert (ran.status, ran.output) == (0, expected)


@cache
def driver():
    return toolchain.compile_c(DRIVER, "-O1")
