"""Link files and run one entry in the cycle simulator."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from isa.semantics import SCALAR
from ppca.cli.arguments import add_preprocessing, reader
from ppca.cli.terminal import show, show_compilers_warnings
from ppca.tools.run.running import Program, Run
from ppca.tools.run.settings import FORMS, parse_settings
from sim.execution import MAX_CYCLES
from sim.profile import LineProfile
from sim.trace import Tracer, spelt_lanes

ELEMENTS_SHOWN = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="sources or outputs, which are linked")
    add("--target", metavar="T", help="a machine's name, or a description file")
    add("--entry", metavar="LABEL", help="where to start (default: the first `.entry` or global label)")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help=f"an input; {FORMS}")
    add("--max-cycles", type=cycle_count, default=MAX_CYCLES, metavar="N", help="default: %(default)s")
    add("--trace", action="store_true", help="print each packet with what it wrote")
    add("--profile", action="store_true", help="print the cycles and stalls of each line")
    add("--json", action="store_true", help="print the result as JSON")
    add_preprocessing(parser)


def run(args: argparse.Namespace) -> int:
    settings = parse_settings(args.set)
    programs = reader(args).linked(args.files)
    show_compilers_warnings(programs)
    trace_to = sys.stderr if args.json else sys.stdout
    result = Program(programs).run(
        args.entry,
        settings,
        args.max_cycles,
        observe=partial(Tracer, show=partial(print, file=trace_to)) if args.trace else None,
        output=None if args.json else _pass_on,
    )
    show(result.warnings)
    if args.json:
        print(json.dumps(_as_json(result, args.profile)))
    else:
        print(*_summary(result), *(_profile_table(result.profile) if args.profile else ()), sep="\n")
    return 0


def cycle_count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 1 << 56):
        raise argparse.ArgumentTypeError(f"expected a positive number of cycles, found {text!r}")
    return int(text)


def _pass_on(descriptor: int, content: bytes) -> None:
    stream = sys.stderr if descriptor == 2 else sys.stdout
    stream.flush()
    stream.buffer.write(content)
    stream.buffer.flush()


def _as_json(result: Run, with_profile: bool) -> dict[str, object]:
    figures = {
        "cycles": result.cycles,
        "packets": result.packets,
        "contention_stalls": result.contention_stalls,
        "registers": {name: _as_lanes(result, name) for name in result.registers},
        "buffers": {name: buffer.tolist() for name, buffer in result.buffers.items()},
        "output": result.output.decode(errors="replace"),
        "exit_status": result.exit_status,
    }
    if with_profile:
        figures["profile"] = [line._asdict() | {"cycles": line.cycles} for line in result.profile]
    return figures


def _as_lanes(result: Run, name: str) -> int | list[int]:
    return result.lanes(name).tolist() if result.widths[name] > SCALAR else result.registers[name]


def _shown(value: int, width: int) -> str:
    return spelt_lanes(value, width, 8) if width > SCALAR else f"{value} ({value:#x})"


def _summary(result: Run) -> Iterator[str]:
    contention = f", and {result.contention_stalls} stalls for memory contention" * bool(result.contention_stalls)
    yield f"{result.cycles} cycles, {result.packets} packets{contention}"
    if result.exit_status is not None:
        yield f"exit status {result.exit_status}"
    else:
        yield from (f"{name} = {_shown(value, result.widths[name])}" for name, value in result.results.items())
    for name, buffer in result.buffers.items():
        more = f", ... ({len(buffer)} in all; --json lists them)" * (len(buffer) > ELEMENTS_SHOWN)
        yield f"buffer {name} = {','.join(map(str, buffer[:ELEMENTS_SHOWN].tolist()))}{more}"


def _profile_table(lines: Sequence[LineProfile]) -> Iterator[str]:
    total = sum(line.cycles for line in lines)
    yield f"\n{'cycles':>10} {'share':>6} {'stalls':>8}  line"
    for line in lines:
        figures = f"{line.cycles:>10} {line.cycles / total:>6.1%} {line.stalls:>8}"
        yield f"{figures}  {line.file}:{line.line}  {line.text}"
