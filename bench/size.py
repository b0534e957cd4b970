"""What -Os saves on Hexagon, by llvm-size, and what it costs.

    python -m bench.size [protocols] [stb] [scaling] [--routines PATTERN] [--keep FOLDER]

protocols: the routines in bench/protocols, against the smaller of the input and its -O1 build.
stb:       stb_image and stb_sprintf as clang makes them smallest, with the time and memory of the build.
scaling:   a file ten times over against the file once.

Builds are checked, and run in QEMU before and after.
The exit status is 1 if results differ or a goal is missed.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench import post_pass, toolchain
from bench.dsp_kernels import linked
from isa.assembly.reader import read_file
from ppca.build import build
from ppca.options import Options

PROTOCOLS = Path(__file__).parent / "protocols"
SMALLEST = "-Oz -mllvm -spill-func-threshold=1"
LEAST_ROUTINES, LEAST_IN_C, LEAST_TEXT, LEAST_TOTAL, LEAST_ORDINARY = 6, 3, 0.30, 0.15, 0.03
MOST_SECONDS, MOST_MEGABYTES = 120, 1024
COPIES, MOST_GROWTH = 10, 15


class Size(NamedTuple):
    text: int
    tables: int  # all read-only data


def size_of(assembly: str) -> Size:
    sections = toolchain.section_sizes(assembly)
    return Size(*(sum(n for name, n in sections.items() if name.startswith(s)) for s in (".text", ".rodata")))


def behaviour(name: str, assembly: str) -> tuple[bytes, int]:
    """What the driver prints in QEMU, and the routine's own cycles in the simulator."""
    driver = toolchain.compile_c(PROTOCOLS / "driver.c", "-O2", f"-DROUTINE={name}")
    outcome = toolchain.run([assembly, driver])
    if outcome.status:
        raise toolchain.ToolError(f"the driver of {name} ended with {outcome.status} in QEMU")
    profile = linked({name: assembly, "driver": driver}).run().profile
    return outcome.output, sum(line.cycles for line in profile if Path(line.file).stem == name)


def protocol_builds(path: Path, folder: Path) -> tuple[str, str]:
    """The baseline and the -Os build."""
    inputs = [toolchain.compile_c(path, "-Oz")] if path.suffix == ".c" else []
    if inputs:
        (path := folder / f"{path.stem}.s").write_text(inputs[0])
    fast, small = (build(read_file(path, "hexagon"), Options(level)).text for level in "1s")
    (folder / f"{path.stem}.out.s").write_text(small)
    return min([*inputs, fast], key=lambda text: sum(size_of(text))), small


def protocols(folder: Path, pattern: str = "*") -> Iterator[str]:
    print(f"{'routine':12}{'text':>20}{'text + tables':>22}{'cycles':>24}")
    reached, before, after = [], 0, 0
    for path in sorted(p for p in PROTOCOLS.glob(f"{pattern}.[cp]") if p.stem != "driver"):
        builds = protocol_builds(path, folder)
        (old, new), (was, now) = map(size_of, builds), (behaviour(path.stem, text) for text in builds)
        pairs = (old.text, new.text), (sum(old), sum(new)), (was[1], now[1])
        print(f"{path.name:12}" + "".join(f"{a:8} ->{b:6} {b / a - 1:+4.0%}" for a, b in pairs), flush=True)
        if was[0] != now[0]:
            yield f"the results of {path.stem} differ"
        reached += [path.suffix] * (new.text <= (1 - LEAST_TEXT) * old.text)
        before, after = before + sum(old), after + sum(new)
    print(f"text falls by {LEAST_TEXT:.0%} in {len(reached)}; in all {before} -> {after}, {after / before - 1:+.0%}")
    if len(reached) < LEAST_ROUTINES or reached.count(".c") < LEAST_IN_C:
        yield f"too few routines lose {LEAST_TEXT:.0%} of their text"
    if after > (1 - LEAST_TOTAL) * before:
        yield f"text plus tables fall by less than {LEAST_TOTAL:.0%}"


def stb(folder: Path) -> Iterator[str]:
    text, saved, by_kind = 0, 0, Counter[str]()
    for name in ("stb_image", "stb_sprintf"):
        ((file, source),) = post_pass.compile_subject(name, SMALLEST).items()
        built = post_pass.rebuild(source, ["-Os"], folder / f"{file}.s")
        old, new = size_of(source), size_of(built.text)
        was, now = (post_pass.run_in_qemu(name, {file: each}) for each in (source, built.text))
        print(f"{name}: text {old.text} -> {new.text}, read-only data {old.tables} -> {new.tables}")
        print(f"    packets {was[1]} -> {now[1]}; {built.seconds:.1f} s, {built.megabytes:.0f} MB")
        print(
            "".join(f"    {check}: {verdict}\n" for check, verdict in built.checks.items()),
            end="",
            flush=True,
        )
        if was[0] != now[0]:
            yield f"the results of {name} differ"
        if built.seconds > MOST_SECONDS or built.megabytes > MOST_MEGABYTES:
            yield f"{name} takes more than {MOST_SECONDS} s or {MOST_MEGABYTES} MB"
        for change in json.loads((folder / f"{file}.json").read_text())["changes"]:
            by_kind["repacking" if change["kind"] == "packing" else "merging"] += change["bytes_saved"]
        text, saved = text + old.text, saved + sum(old) - sum(new)
    print(
        f"saved {saved} bytes, {saved / text:.1%} of the text: "
        + ", ".join(f"{kind} {n / text:.1%}" for kind, n in by_kind.items())
    )
    if saved < LEAST_ORDINARY * text:
        yield f"less than {LEAST_ORDINARY:.0%} is saved"


def repeated(assembly: str, times: int) -> str:
    """Copies that differ in the names of the symbols that they define."""
    defined = set(re.findall(r"^([\w.$]+):", assembly, re.MULTILINE))
    defined |= set(re.findall(r"\.l?comm\s+([\w.$]+)", assembly))

    def copy(number: int) -> str:
        return re.sub(r"[\w.$]+", lambda m: f"{m[0]}_c{number}" if m[0] in defined else m[0], assembly)

    return "".join(map(copy, range(times)))


def scaling(folder: Path) -> Iterator[str]:
    (source,) = post_pass.compile_subject("stb_sprintf", SMALLEST).values()
    once, many = (post_pass.rebuild(repeated(source, n), ["-Os"], folder / f"times{n}.s") for n in (1, COPIES))
    print(f"stb_sprintf once: {once.seconds:.1f} s; {COPIES} times: {many.seconds:.1f} s, {many.megabytes:.0f} MB")
    if many.seconds > MOST_GROWTH * once.seconds:
        yield f"{COPIES} times the input takes over {MOST_GROWTH} times as long"


PARTS = {part.__name__: part for part in (protocols, stb, scaling)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--routines", default="*", metavar="PATTERN", help="only these of the protocols")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave inputs, outputs and reports there")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    with TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        parts = PARTS | {"protocols": partial(protocols, pattern=args.routines)}
        faults = [fault for part in args.parts or parts for fault in parts[part](folder)]
    print("".join(f"FAILED: {fault}\n" for fault in faults), end="")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
