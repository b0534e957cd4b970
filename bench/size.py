"""What -Os saves on Hexagon, by llvm-size, and what it costs.

    python -m bench.size [protocols] [stb] [scaling] [--routines PATTERN] [--keep FOLDER]

protocols: the routines in bench/protocols, against the smaller of the input and its -O1 build.
stb:       stb_image and stb_sprintf as clang makes them smallest, with the time and memory of the build.
scaling:   a file ten times over against the file once.

Builds are checked, and run in QEMU before and after. The first two parts build by default and with --ordinary.
The exit status is 1 if results differ or a goal is missed.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench import post_pass, toolchain
from bench.dsp_kernels import linked
from bench.post_pass import MODES, print_row
from isa.assembly.reader import read_file
from ppca.driver.build import build
from ppca.driver.options import Options

PROTOCOLS = Path(__file__).parent / "protocols"
SMALLEST = "-Oz -mllvm -spill-func-threshold=1"
LEAST_ROUTINES, LEAST_IN_C, LEAST_TEXT, LEAST_TOTAL, LEAST_IN_STB = 6, 3, 0.30, 0.15, 0.03
MOST_SECONDS, MOST_MEGABYTES = 120, 1024
COPIES, MOST_GROWTH = 10, 15


class Size(NamedTuple):
    text: int
    tables: int  # all read-only data


def size_of(assembly: str) -> Size:
    sections = toolchain.section_sizes(assembly)
    stems = ".text", (".rodata", ".data.rel.ro")
    return Size(*(sum(n for name, n in sections.items() if name.startswith(stem)) for stem in stems))


def behaviour(name: str, assembly: str) -> tuple[bytes, int]:
    """What the driver prints in QEMU, and the routine's own cycles in the simulator."""
    driver = toolchain.compile_c(PROTOCOLS / "driver.c", "-O2", f"-DROUTINE={name}")
    outcome = toolchain.run([assembly, driver])
    if outcome.status:
        raise toolchain.ToolError(f"the driver of {name} ended with {outcome.status} in QEMU")
    profile = linked({name: assembly, "driver": driver}).run().profile
    return outcome.output, sum(line.cycles for line in profile if Path(line.file).stem == name)


def protocol_builds(path: Path, mode: str, folder: Path) -> tuple[str, str]:
    """The baseline and the -Os build."""
    inputs = [toolchain.compile_c(path, "-Oz")] if path.suffix == ".c" else []
    if inputs:
        (path := folder / f"{path.stem}.s").write_text(inputs[0])
    source = replace(read_file(path, "hexagon"), ordinary=bool(MODES[mode]))
    fast, small = (build(source, Options(level)).text for level in "1s")
    (folder / f"{path.stem}.{mode.lstrip('-')}.out.s").write_text(small)
    return min([*inputs, fast], key=lambda text: sum(size_of(text))), small


def protocols(folder: Path, pattern: str = "*") -> Iterator[str]:
    print(" " * 12 + "".join(f"{mode:^66}" for mode in MODES))
    print(f"{'routine':12}" + f"{'text':>22}{'text + tables':>22}{'cycles':>22}" * len(MODES))
    sizes: dict[str, dict[Path, tuple[Size, Size]]] = {mode: {} for mode in MODES}
    for path in sorted(p for p in PROTOCOLS.glob(f"{pattern}.[cp]") if p.stem != "driver"):
        pairs: list[tuple[int, int]] = []
        for mode in MODES:
            baseline, small = protocol_builds(path, mode, folder)
            old, new = sizes[mode][path] = size_of(baseline), size_of(small)
            was, now = behaviour(path.stem, baseline), behaviour(path.stem, small)
            pairs += (old.text, new.text), (sum(old), sum(new)), (was[1], now[1])
            if was[0] != now[0]:
                yield f"{mode}: the results of {path.stem} differ"
        print(f"{path.name:12}" + "".join(f"{a:8} ->{b:6} {b / a - 1:+4.0%}" for a, b in pairs), flush=True)
    for mode in MODES:
        yield from judge_protocols(mode, sizes[mode])


def judge_protocols(mode: str, sizes: dict[Path, tuple[Size, Size]]) -> Iterator[str]:
    reached = [path.suffix for path, (old, new) in sizes.items() if new.text <= (1 - LEAST_TEXT) * old.text]
    before, after = (sum(map(sum, column)) for column in zip(*sizes.values(), strict=True))
    total = f"in all {before} -> {after}, {after / before - 1:+.0%}"
    print(f"{mode}: text falls by {LEAST_TEXT:.0%} in {len(reached)}; {total}")
    if len(reached) < LEAST_ROUTINES or reached.count(".c") < LEAST_IN_C:
        yield f"{mode}: too few routines lose {LEAST_TEXT:.0%} of their text"
    if after > (1 - LEAST_TOTAL) * before:
        yield f"{mode}: text plus tables fall by less than {LEAST_TOTAL:.0%}"


def stb(folder: Path, names: Sequence[str] = ("stb_image", "stb_sprintf")) -> Iterator[str]:
    text, saved = 0, {mode: Counter[str]() for mode in MODES}
    for name in names:
        ((file, source),) = post_pass.compile_subject(name, SMALLEST).items()
        paths = {mode: folder / f"{file}-{mode.lstrip('-')}.s" for mode in MODES}
        builds = {mode: post_pass.rebuild(source, ["-Os", *MODES[mode]], paths[mode]) for mode in MODES}
        versions = {"source": source} | {mode: built.text for mode, built in builds.items()}
        sizes = {version: size_of(each) for version, each in versions.items()}
        runs = {version: post_pass.run_in_qemu(name, {file: each}) for version, each in versions.items()}
        print_row(name, versions)
        print_row("text", (size.text for size in sizes.values()))
        print_row("read-only data", (size.tables for size in sizes.values()))
        print_row("packets", (packets for _, packets in runs.values()))
        text += sizes["source"].text
        for mode, built in builds.items():
            print(f"    {mode}: {built.seconds:.1f} s, {built.megabytes:.0f} MB")
            print("".join(f"        {check}: {verdict}\n" for check, verdict in built.checks.items()), end="")
            if runs[mode][0] != runs["source"][0]:
                yield f"{mode}: the results of {name} differ"
            if built.seconds > MOST_SECONDS or built.megabytes > MOST_MEGABYTES:
                yield f"{mode}: {name} takes more than {MOST_SECONDS} s or {MOST_MEGABYTES} MB"
            saved[mode]["in all"] += sum(sizes["source"]) - sum(sizes[mode])
            for change in json.loads(paths[mode].with_suffix(".json").read_text())["changes"]:
                saved[mode]["repacking" if change["kind"] == "packing" else "merging"] += change["bytes_saved"]
    for mode, kinds in saved.items():
        shares = ", ".join(f"{kind} {count / text:.1%}" for kind, count in kinds.items())
        print(f"{mode}: saved {kinds['in all']} bytes; of the text, {shares}")
        if kinds["in all"] < LEAST_IN_STB * text:
            yield f"{mode}: less than {LEAST_IN_STB:.0%} is saved"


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
