"""ppca on hand-written library code: the Hexagon routines of LLVM's compiler-rt.

    python -m bench.hand_written FOLDER [-O 1]

FOLDER holds them as plain assembly, as compiler-builtins/src/hexagon does in Rust's sources. Every file is
rebuilt with all checks. Then each routine that takes two numbers is called in QEMU, before and after, on
the same operands. The exit status is 1 if a result or a size differs.
"""

import argparse
import struct
import sys
from collections.abc import Mapping
from pathlib import Path
from random import Random

from bench import toolchain
from bench.judge_forms import draw_word
from bench.post_pass import wrong_sizes
from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options

MACROS = "func_macro.s"
TAKES_POINTERS = ("memcpy", "ldlib")
CALLS = 2000
DRIVER = """
long read(int, void *, long), write(int, const void *, long);
long long ROUTINE(long long, long long, long long);
int main(void) {
  for (long long x[3]; read(0, x, sizeof x); write(1, x, sizeof *x)) *x = ROUTINE(x[0], x[1], x[2]);
  return 0;
}
"""


def routines(assembly: str) -> list[str]:
    """One global name for each entry."""
    symbols = toolchain.symbols(toolchain.assemble(assembly), "--extern-only")
    return list({address: name for name, address in sorted(symbols.items())}.values())


def call(routine: str, library: Mapping[Path, str], operands: bytes) -> toolchain.Outcome:
    driver = toolchain.compile_c(DRIVER, "-O2", f"-DROUTINE={routine}")
    return toolchain.run([*library.values(), driver], measure=[routine], given=operands)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-O", dest="level", default="1", choices=[*"0123s"])
    args = parser.parse_args()
    random = Random(1)
    operands = b"".join(struct.pack("<I", draw_word(random)) for _ in range(6 * CALLS))
    faults, untouched = [], []
    paths = sorted(path for path in args.folder.glob("*.s") if path.name != MACROS)
    library = {path: (args.folder / MACROS).read_text() + path.read_text() for path in paths}
    for path, source in library.items():
        result = build(read_text(source, path.name, "hexagon"), Options(level=args.level))
        untouched += (number in result.module.untouched for number in range(len(result.routines)))
        faults += wrong_sizes({path.stem: source, f"{path.stem}-rebuilt": result.text})
        print(f"{path.name}: {result.report['checks']}", flush=True)
        for routine in () if any(word in path.name for word in TAKES_POINTERS) else routines(source):
            before, after = (call(routine, library | {path: text}, operands) for text in (source, result.text))
            if before.status or (after.status, after.output) != (before.status, before.output):
                faults.append(f"{routine} gives other results, or crashes")
            else:
                old, new = (outcome.counts[routine].packets for outcome in (before, after))
                print(f"    {routine}: {old} -> {new} packets")
    print(f"{untouched.count(False)} of {len(untouched)} routines optimized")
    print("\n".join(f"FAILED: {fault}" for fault in faults) or "passed")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
