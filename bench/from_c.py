"""C kernels through ppca, against the host's results and against their twins in serial assembly.

    python -m bench.from_c [--target FILE.isa].. [results] [twins] [convolution] [time] [--only KERNEL]..

results      The twelve kernels give on each machine, in the simulator, what they give on this computer.
twins        The C of bench/twins against the C80's samples, both at -O2, in cycles for about 256 elements.
convolution  The ARMOR paper's convolution in C against its samples, in packets.
time         The whole command at -O2, for an ADPCM kernel in C and for its twin of 53 lines; the best of five.

bench.dsp_kernels --from-c holds the twelve against clang, in QEMU.
The exit status is 1 if a result differs or a goal is missed.
"""

import argparse
import ctypes
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np

import ppca
from bench import toolchain

BENCH = Path(__file__).parent
SAMPLES = BENCH.parent / "samples"
TWIN_CYCLES, TWINS_WITHIN, BUILD_TIME = 1.2, 10, 1.5
TIMED = BENCH / "obvious" / "adpcm"
N = 256


def data(kind: type, size: int = 4 * N + 64, shift: int = 0) -> np.ndarray:
    limits = np.iinfo(kind)
    return np.random.default_rng(size + shift).integers(limits.min, limits.max, size, kind, endpoint=True) >> shift


def pixels(seed: int = 0) -> np.ndarray:
    return data(np.uint8, 4 * N + seed)


def kernel_arguments() -> dict[str, tuple]:
    loud, soft, room = data(np.int16), data(np.int16, shift=6), np.zeros(2 * N, np.int16)
    return {
        "biquad": (soft, room, np.array([1100, 2200, 1100, -18700, 6760], np.int16), np.arange(4, dtype=np.int32), 99),
        "cmul": (loud, soft, room, 77),
        "conv3x3": (pixels(), pixels(1), data(np.int8, 9, 3), 21, 9),
        "crc32": (pixels(), data(np.uint32, 256), 101),
        "dct8": (loud, room, 5),
        "dot": (loud, soft, 103),
        "fir": (loud, soft, room, 37, 13),
        "histogram": (pixels(), data(np.uint32, 256), 300),
        "matmul": (loud, soft, np.zeros(N, np.int32), 11),
        "median3x3": (pixels(), pixels(1), 21, 9),
        "sad": (pixels(), pixels(1), 203),
        "satadd": (loud, loud[::-1].copy(), room, 131),
    }


def twin_arguments() -> dict[str, tuple]:
    words, halves = data(np.uint32), data(np.int16, shift=6)
    return {
        "blend": (pixels(), pixels(1), pixels(2), N, 46),
        "clamp": (halves, pixels(), N, 60),
        "dilate": (pixels(), pixels(1), pixels(2), pixels(3), N),
        "dot": (halves, data(np.int16), N),
        "erode": (words, data(np.uint32, N), N),
        "fir": (data(np.int16), halves, data(np.int16, N), 64, 16),
        "halve": (pixels(), pixels(1), 32, 8),
        "histogram": (pixels(), words, N),
        "lookup": (pixels(), pixels(1), pixels(2), N),
        "luminance": (pixels(), pixels(1), N),
        "resample": (pixels(), pixels(1), N, 600),
        "rgb565": (words, data(np.uint16), N),
        "sad": (pixels(), pixels(1), 40),
        "sobel": (pixels(), pixels(1), pixels(2), pixels(3), N),
        "stencil": (words, data(np.uint32, N), data(np.uint32, N + 1), data(np.uint32, N + 2), N),
        "threshold": (pixels(), pixels(1), N, 120),
        "transpose": (pixels(), pixels(1), 32, 8),
    }


def copies(arguments: tuple) -> list:
    return [np.copy(each) if isinstance(each, np.ndarray) else each for each in arguments]


def simulated(source: Path, target: str, arguments: tuple):
    """The run of its build, and all that it leaves."""
    own = copies(arguments)
    run = ppca.load(ppca.optimize(source, target)).call(source.stem, *own)
    return run, (run.value, [np.asarray(each).tolist() for each in own])


def on_host(source: Path, arguments: tuple, returns: bool):
    with TemporaryDirectory() as folder:
        library = str(Path(folder, "kernel.so"))
        subprocess.run([toolchain.TOOLS[0], "-shared", "-fPIC", "-fwrapv", source, "-o", library], check=True)
        own = copies(arguments)
        passed = (each.ctypes.data_as(ctypes.c_void_p) if isinstance(each, np.ndarray) else each for each in own)
        value = getattr(ctypes.CDLL(library), source.stem)(*passed)
    return value % (1 << 32) if returns else None, [np.asarray(each).tolist() for each in own]


def results(args: argparse.Namespace) -> Iterator[str]:
    for target in ("hexagon", "c80", "vliw3", *args.targets):
        cycles = {}
        for name, arguments in chosen(kernel_arguments(), args):
            run, left = simulated(source := BENCH / "kernels" / f"{name}.c", target, arguments)
            cycles[name] = run.cycles
            if left != on_host(source, arguments, returns=name in ("crc32", "dot", "sad")):
                yield f"{name} on {target} does not give the host's results"
        print(f"{Path(target).stem}: " + ", ".join(f"{name} {taken}" for name, taken in cycles.items()), flush=True)


def twins(args: argparse.Namespace) -> Iterator[str]:
    ratios = []
    for name, arguments in chosen(twin_arguments(), args):
        (ours, left), (theirs, expected) = (
            simulated(source, "c80", arguments)
            for source in (BENCH / "twins" / f"{name}.c", SAMPLES / "c80" / f"{name}.p")
        )
        ratios.append(ours.cycles / theirs.cycles)
        print(f"{name:12}{ours.cycles:6} /{theirs.cycles:6} {ratios[-1]:5.2f}", flush=True)
        if left != expected:
            yield f"the twins of {name} differ"
    within, mean = sum(ratio <= TWIN_CYCLES for ratio in ratios), geometric_mean(ratios or [1])
    print(f"{within} of {len(ratios)} within {TWIN_CYCLES}; geometric mean {mean:.3f}")
    if within < min(TWINS_WITHIN, len(ratios)) or mean > TWIN_CYCLES:
        yield f"the twins are not within {TWIN_CYCLES}"


def convolution(_: argparse.Namespace) -> Iterator[str]:
    arguments = data(np.int32, 16, 18), data(np.int32, 16, 19)
    for target in ("vliw3", "dsp2"):
        sources = SAMPLES / "vliw3" / "convolution.c", SAMPLES / target / "convolution.p"
        (ours, left), (theirs, expected) = (simulated(source, target, arguments) for source in sources)
        print(f"convolution on {target}: {ours.packets} packets from C, {theirs.packets} from assembly")
        if ours.packets > theirs.packets or left != expected:
            yield f"the convolution on {target} is slower than its sample, or differs"


def build_time(_: argparse.Namespace) -> Iterator[str]:
    def seconds(suffix: str) -> float:
        command, start = (
            [sys.executable, "-m", "ppca", TIMED.with_suffix(suffix), "--target", "hexagon"],
            time.monotonic(),
        )
        subprocess.run(command, check=True, capture_output=True)
        return time.monotonic() - start

    ours, theirs = map(min, zip(*((seconds(".c"), seconds(".p")) for _ in range(5)), strict=True))
    print(f"{TIMED.name}: {ours:.2f} s from C, {theirs:.2f} s from assembly, which is {ours / theirs:.2f}")
    if ours > BUILD_TIME * theirs:
        yield f"C takes more than {BUILD_TIME} times as long"


def chosen(kernels: dict[str, tuple], args: argparse.Namespace) -> list[tuple[str, tuple]]:
    return [each for each in kernels.items() if each[0] in (args.only or kernels)]


PARTS = {"results": results, "twins": twins, "convolution": convolution, "time": build_time}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--target", dest="targets", action="append", default=[], help="a further machine for `results`")
    parser.add_argument("--only", action="append", metavar="KERNEL")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    faults = [fault for part in args.parts or PARTS for fault in PARTS[part](args)]
    print("\n".join(f"FAILED: {fault}" for fault in faults) or "passed")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
