"""The meaning of every HVX form, as the simulator runs it, against QEMU on random and edge operands.

    python -m bench.judge_vectors [--states N] [--seed N]

One program runs in both. For each form it has a loop that fills the operands from a pool, issues the form, and
writes out all that it may have changed. A load that bypasses gets a reader, and a store of a new value a producer.
The exit status is 1 if the two outputs differ.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from bench import toolchain
from bench.instances import Operands, all_forms, edge_or_random
from bench.judge_forms import is_computed
from isa.assembly.reader import read_text
from isa.forms import Form, Op
from isa.targets import load_machine
from isa.values import Register
from ppca.tools.run.running import Program

MACHINE = load_machine("hexagon-hvx")
SIZE, POOL, ARENA = 128, 256, 20  # bytes in a vector, and vectors in the others
OURS = {"r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31", "v28", "v29", "v30", "v31"}


class _Apart(Operands):
    """Keeps clear of the harness's registers."""

    def op(self, form: Form) -> Op:
        while True:
            op = super().op(form)
            units = [unit for arg in dict.fromkeys(op.args) if isinstance(arg, Register) for unit in arg.units]
            written = [unit for access in op.writes for unit in access.register.units]
            if OURS.isdisjoint(units) and len(set(written)) == len(written):
                return op


def vector_forms() -> list[Form]:
    scalar = load_machine("hexagon").packing.families
    return [form for form in all_forms(MACHINE) if form.family not in scalar]


def computed_forms() -> list[Form]:
    return [f for f in vector_forms() if is_computed(f) and not (f.settings.volatile or f.settings.hidden)]


def pool(random: Random) -> bytes:
    """Lanes of each size, often at an edge, and often equal to those of the vector before."""
    vectors = [np.zeros(SIZE, np.uint8)]
    for _ in range(POOL):
        bits = random.choice((8, 16, 32))
        lanes = [edge_or_random(random, -(1 << bits - 1), (1 << bits - 1) - 1) for _ in range(8 * SIZE // bits)]
        drawn = np.array(lanes, f"<i{bits // 8}").view(np.uint8)
        drawn = np.frombuffer(random.randbytes(SIZE), np.uint8) if random.random() < 0.25 else drawn
        vectors.append(np.where(np.repeat([random.random() < 0.1 for _ in range(SIZE // 4)], 4), vectors[-1], drawn))
    return np.concatenate(vectors[1:]).tobytes()


def _units(op: Op) -> list[str]:
    return sorted((op.read_units | op.written_units) - {"vtmp"})


def _fill(unit: str) -> Iterator[str]:
    yield from ("r25 = add(r25,#1)", f"r25 = and(r25,#{POOL - 1})", "r28 = addasl(r26,r25,#7)")
    yield from {
        "v": [f"{unit} = vmem(r28+#0)"],
        "q": ["v31 = vmem(r28+#0)", "r28 = ##0x01010101", f"{unit} = vand(v31,r28)"],
        "r": [f"{unit} = memw(r28+#0)"],
        "p": ["r28 = memw(r28+#0)", f"{unit} = r28"],
        "m": ["r28 = memw(r28+#0)", f"{unit} = r28"],
    }[unit[0]]


def _show(unit: str) -> Iterator[str]:
    yield from {"v": [f"v31 = {unit}"], "q": ["r28 = #-1", f"v31 = vand({unit},r28)"], "r": [f"v31 = vsplat({unit})"]}[
        unit[0]
    ]
    yield "vmem(r27++#1) = v31"


def case(op: Op, number: int, states: int) -> tuple[list[str], int]:
    """The loop for one operation, and how many vectors it writes out."""
    new = next((read.register for read in op.reads if read.new), None)
    loaded = next((each.register for each in op.writes if each.register.kind == "v" and op.form.settings.bypass), None)
    beside = f"{new} = vnot(v29)" if new else f"v30 = vxor({loaded},v29)" if loaded else "nop"
    if loaded and op.form.settings.conditional:  # where it is false, QEMU shows the reader some stale vector
        beside = f"{str(op).partition(')')[0]}) v30 = {loaded}"
    base = next((read.register for read in op.reads if read.register.kind == "r"), None) if op.memory else None
    lines = [
        f"loop0(.L{number},#{states})",
        f".L{number}:",
        *(line for u in (*_units(op), "v29", "v30") for line in _fill(u)),
    ]
    lines += [f"{base} = and({base},#127)", f"{base} = add({base},r24)"] if base else []
    lines += [f"{{ {beside}; {op} }}" if beside != "nop" else str(op), *([f"{base} = sub({base},r24)"] if base else [])]
    shown = [*sorted(op.written_units - {"vtmp"}), *["v30"] * bool(loaded)]
    lines += (line for unit in shown for line in _show(unit))
    stored = range(-8, 9) if op.form.settings.store else ()
    for offset in stored:
        lines += [f"r28 = add(r24,#{SIZE * offset})", "v31 = vmem(r28+#0)", "vmem(r27++#1) = v31"]
    return [*lines, "{ nop }:endloop0"], states * (len(shown) + len(stored))


def harness(loops: Sequence[Sequence[str]], vectors: int, data: bytes) -> str:
    words = np.frombuffer(data, "<u4").reshape(-1, 8).tolist()
    lines = [
        *(
            ".text",
            ".globl main",
            "main:",
            f"r24 = ##arena+{SIZE * ARENA // 2}",
            "r25 = #0",
            "r26 = ##pool",
            "r27 = ##shown",
        ),
        *(line for loop in loops for line in loop),
        *("{ r0 = #1; r1 = ##shown }", f"{{ r2 = ##{SIZE * vectors}; r6 = #64 }}", "trap0(#1)"),
        *("{ r0 = #0; r6 = #93 }", "trap0(#1)", ".data", ".p2align 7", "arena:"),
        *(f".word {','.join(map(str, row))}" for row in words[: ARENA * SIZE // 32]),
        "pool:",
        *(f".word {','.join(map(str, row))}" for row in words),
        f".comm shown, {SIZE * vectors}, {SIZE}",
    ]
    return "\n".join(lines) + "\n"


def judge(forms: Sequence[Form], states: int, seed: int) -> list[str]:
    """One line for each form on which QEMU disagrees."""
    random = Random(seed)
    ops = list(map(_Apart(random, "main").op, forms))
    loops, counts = zip(*(case(op, number, states) for number, op in enumerate(ops)), strict=True)
    text = harness(loops, sum(counts), pool(random))
    theirs = toolchain.execute(toolchain.link([text])).stdout
    ours = Program([read_text(text, "vectors.s", "hexagon")]).run("main").output
    faults, start = [], 0
    for op, count in zip(ops, counts, strict=True):
        a, b = ours[start : start + SIZE * count], theirs[start : start + SIZE * count]
        if a != b:
            at = next((n for n, pair in enumerate(zip(a, b, strict=False)) if len(set(pair)) > 1), 0) & -4
            faults.append(f"{op}: bytes {at}.. are {a[at : at + 8].hex()} for us and {b[at : at + 8].hex()} in QEMU")
        start += SIZE * count
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--states", type=int, default=100, help="for each form")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    forms = computed_forms()
    faults = judge(forms, args.states, args.seed)
    print(*faults, f"{len(forms)} forms, {args.states} states each: {len(faults)} disagree", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
