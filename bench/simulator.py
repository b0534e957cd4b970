"""The simulator's packets a second against QEMU's on the twelve kernels, stb and the HVX samples; the check's cost.

    python -m bench.simulator [KERNEL..]

Each kernel is compiled by clang at -O2 and called again and again, for about 200 million packets; stb for five times
that, and vectors for a hundredth. Times are CPU times, less that of a run with no calls, and include the translation of
hot code. The exit status is 1 if the two disagree on a packet count, or if a goal is missed.
"""

import argparse
import resource
import sys
import time
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean

from bench import post_pass, toolchain
from bench.dsp_kernels import linked
from isa.assembly.reader import read_file, read_text
from ppca.check.simulation import simulate_both
from ppca.tools.run.running import Program

KERNELS = Path(__file__).parent / "kernels"
VECTOR_KERNELS = Path(__file__).parent / "hvx"
SAMPLES = Path(__file__).parents[1] / "samples"
PACKETS, TRIES = 200_000_000, 2
GOALS, VECTOR_GOALS = (3, 1.5), (1, 0)  # the geometric mean of the ratios, and the least
CALLS = {
    "dot": "dot(A, B, 1024)",
    "fir": "fir(A, B, Y, 256, 16)",
    "biquad": "biquad(A, Y, B, S, 1024)",
    "sad": "sad(P, Q, 1024)",
    "conv3x3": "conv3x3(P, O, (const i8 *)Q, 34, 34)",
    "median3x3": "median3x3(P, O, 34, 34)",
    "satadd": "satadd(A, A + 1024, Y, 1024)",
    "cmul": "cmul(A, B, Y, 1024)",
    "dct8": "dct8(B, Y, 128)",
    "crc32": "crc32(P, T, 1024)",
    "histogram": "histogram(P, T, 1024)",
    "matmul": "matmul(A, B, M, 16)",
}
VECTOR_CALLS = {
    "binarize": "binarize(A8, Y8, 4000, 100)",
    "blend": "blend(A8, B8, A8 + 2048, Y8, 16)",
    "blur": "blur(A8, Y8, 1024, 7, 2)",
    "correlate": "correlate(A, B, 32)",
    "gemm": "gemm((const i8 *)A, B8, (i32 *)Y, 16, 128)",
    "gray": "gray(A8, Y8, 8)",
    "lookup": "lookup(A8, Y8, B8, 32)",
    "maxpool": "maxpool(A8, Y8, 8, 1)",
    "median": "median(A8, Y8, 1024, 7, 2)",
    "requantize": "requantize((const i32 *)A, Y8, 8, 1 << 30, 20, 128)",
    "sobel": "sobel(A8, Y8, 1024, 7, 2)",
}
DRIVER = """
#include "k.h"
__attribute__((aligned(128))) i16 A[2112], B[2112], Y[2112];
u8 *const A8 = (u8 *)A, *const B8 = (u8 *)B, *const Y8 = (u8 *)Y;
u8 P[1156], Q[1156], O[1156]; u32 T[256]; i32 M[256], S[4];
volatile int calls = {calls};
int main(void) {{
  u32 seed = 1;
  for (int i = 0; i < 2112; i++) {{
    seed = seed * 1664525u + 1013904223u;
    A[i] = seed >> 16; B[i] = (i16)(seed >> 8) >> 6; P[i / 2] = seed >> 24; Q[i / 2] = seed >> 12;
  }}
  for (int n = calls; n; n--) {call};
  return 0;
}}
"""
STB = {"stb_sprintf": "", "stb_image": "used = 0, stbi_set_flip_vertically_on_load(0),"}  # what makes each start afresh
REPEATED = """
#define main once
#define write discard
{driver}
#undef main
long discard(int descriptor, const void *bytes, size_t size) {{ return size; }}
volatile int calls = {calls};
int main(void) {{
  for (int n = calls; n; n--) {reset} once();
  return 0;
}}
"""
STB_IMAGE = """
#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_HDR
#define STBI_NO_THREAD_LOCALS
#define STBI_ASSERT(x)
#include <stb/stb_image.h>
"""
HEADERS = (
    "-nostdlibinc",
    "-isystem",
    "/usr/include/newlib",
    "-idirafter",
    "/usr/include",
    "-D__IEEE_LITTLE_ENDIAN",
)


def timed(action):
    start = time.process_time()
    return action(), time.process_time() - start


@cache
def stb_files(name):
    return list(post_pass.compile_subject(name, "-O2").values())


def sources(name, calls):
    if name in STB:
        driver = post_pass.image_driver_text() if name == "stb_image" else '#include "sprintf_driver.c"'
        return [post_pass.compile_c(REPEATED.format(driver=driver, calls=calls, reset=STB[name])), *stb_files(name)]
    folder, flags = (KERNELS, ()) if name in CALLS else (VECTOR_KERNELS, toolchain.HVX)
    driver = DRIVER.format(calls=calls, call=(CALLS | VECTOR_CALLS)[name])
    return [toolchain.compile_c(each, "-O2", f"-I{folder}", *flags) for each in (driver, folder / f"{name}.c")]


def in_simulator(texts):
    programs = (linked({str(number): text for number, text in enumerate(texts)}) for _ in range(TRIES))
    runs = [timed(partial(program.run, "main", max_cycles=1 << 40)) for program in programs]
    return runs[0][0].packets, min(seconds for _, seconds in runs)


def in_qemu(texts):
    program = toolchain.link(texts)

    def seconds():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        assert toolchain.execute(program).returncode == 0
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return toolchain.run(texts).counts["main"].packets, min(seconds() for _ in range(TRIES))


def compare_rates(kernels, packets_each, goals):
    print(f"{'kernel':12} {'packets':>11} {'ours, M/s':>10} {'QEMU, M/s':>10} {'ratio':>6}")
    ratios, agreed = [], True
    for name in kernels:
        idle = sources(name, 0)
        per_call = in_simulator(sources(name, 1))[0] - in_simulator(idle)[0]
        busy = sources(name, packets_each * (5 if name in STB else 1) // per_call)
        counts, rates = [], []
        for measure in (in_simulator, in_qemu):
            (packets, seconds), (idle_packets, idle_seconds) = measure(busy), measure(idle)
            counts.append(packets - idle_packets)
            rates.append(counts[-1] / (seconds - idle_seconds) / 1e6)
        ratios.append(rates[0] / rates[1])
        agreed &= counts[0] == counts[1]
        remark = "" if counts[0] == counts[1] else f"  QEMU counts {counts[1]:,}"
        print(f"{name:12} {counts[0]:>11,} {rates[0]:>10.1f} {rates[1]:>10.1f} {ratios[-1]:>6.2f}{remark}")
    print(f"geometric mean of the ratios: {geometric_mean(ratios):.2f} (goal: {goals[0]}); least {min(ratios):.2f}")
    return agreed and geometric_mean(ratios) >= goals[0] and min(ratios) >= goals[1]


def time_the_check():
    samples = [read_file(path) for path in sorted(SAMPLES.rglob("*.p"))]
    times = sorted(timed(lambda p=program: simulate_both(p, p))[1] for program in samples)
    print(f"check of a sample against itself: median {times[len(times) // 2]:.3f} s, longest {times[-1]:.3f} s")
    text = toolchain.compile_c(STB_IMAGE, "-Oz", *HEADERS)
    lowered, source, output = (read_text(text, "stb_image.s", "hexagon") for _ in range(3))
    _, seconds = timed(lambda: Program([lowered]))
    print(f"stb_image at -Oz, {len(text.splitlines()):,} lines: linked and lowered in {seconds:.1f} s")
    verdict, seconds = timed(lambda: simulate_both(source, output))
    print(f"checked against itself in {seconds:.1f} s: {verdict}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help="only the rates of these")
    parser.add_argument("--packets", type=int, default=PACKETS, metavar="N", help="of a kernel's run")
    args = parser.parse_args()
    kernels = args.kernels
    if unknown := set(kernels) - {*CALLS, *STB, *VECTOR_CALLS}:
        parser.error(f"there is no kernel {min(unknown)}")
    if toolchain.missing_tools():
        sys.exit(f"this needs: {toolchain.INSTALL}")
    met = True
    for calls, packets, goal in (CALLS | STB, args.packets, GOALS), (VECTOR_CALLS, args.packets // 100, VECTOR_GOALS):
        if chosen := [name for name in kernels or calls if name in calls]:
            met &= compare_rates(chosen, packets, goal)
    if not kernels:
        time_the_check()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
