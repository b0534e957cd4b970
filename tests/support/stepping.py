"""Step through a Hexagon program in QEMU, to see it as an unwinder or a device would.

The rules for unwinding are llvm-dwarfdump's, and the instructions llvm-objdump's.
"""

import re
import subprocess
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench import toolchain

SAVED = {f"r{n}": 0x5A00 + n for n in range(16, 28)}
WINDOW = 1024  # bytes of the stack. What a routine saved is still there after its return.
DEVICE = 0x800000  # where the section `.device` goes
DRIVER = """
        .globl main
main:   {marks}
        r0 = #{argument}
        call {routine}
resumed:
        r0 = #1; r1 = add(r29,#-{window}); r2 = #{window}; r6 = #64
        trap0(#1)
        r0 = #0; r6 = #93
        trap0(#1)
"""


def frameless(*names):
    """Routines that do nothing, and say so."""
    return "".join(f".globl {n}\n{n}: .cfi_startproc\n.cfi_def_cfa r29,0\njumpr r31\n.cfi_endproc\n" for n in names)


def unwind_everywhere(sources, routine, argument=0, skipped=range(0)):
    """Assert that the caller's registers are found from each packet, but those at the `skipped` offsets of `routine`.

    Returns the number of packets.
    """
    marks = "\n".join(f"{name} = #{value}" for name, value in SAVED.items())
    driver = DRIVER.format(marks=marks, argument=argument, routine=routine, window=WINDOW)
    program = toolchain.link([*sources, driver], "--entry=main")
    addresses, (listing, states, stack) = (
        toolchain.symbols(program),
        _stepped(program, "llvm-dwarfdump-22", "--eh-frame"),
    )
    rows = _rows(listing)
    first, last = (next(n for n, s in enumerate(states) if s["pc"] == addresses[name]) for name in (routine, "resumed"))
    caller, inside = states[last], [s for s in states[first:last] if s["pc"] - addresses[routine] not in skipped]
    assert SAVED.items() <= caller.items()
    for state in inside:
        frame, place = dict(state), state["pc"]
        for _ in range(4):
            if frame["pc"] != caller["pc"]:
                frame = _unwound(frame, _row(rows, place), stack, caller["r29"] - WINDOW)
                place = frame["pc"] - 1
        for name in ("pc", "r29", "r30", *SAVED):
            assert frame[name] == caller[name], f"{name} from {routine}+{state['pc'] - addresses[routine]}"
    return len(inside)


class Access(NamedTuple):
    stores: bool
    width: str
    address: int
    stack: int  # the stack pointer before a load's packet, and after a store's


def accesses(sources, routine, argument):
    """Those that `routine` makes at a register plus an offset, in order."""
    driver = DRIVER.format(marks="", argument=argument, routine=routine, window=0)
    program = toolchain.link([*sources, driver], "--entry=main", f"--section-start=.device={DEVICE:#x}")
    listing, states, _ = _stepped(program, "llvm-objdump-22", "-d", "--no-show-raw-insn", "--no-print-imm-hex")
    packets = {int(at, 16): text for at, text in re.findall(r"(\w+):\s+\{(.*?)\}", listing, re.DOTALL)}
    for state, after in pairwise(states):
        made = re.findall(r"(= )?mem(u?\w)\((r\d+)\+(#?#?-?\w+)(?:<<#(\d))?\)", packets[state["pc"]])
        for loads, width, base, offset, shift in sorted(made, key=lambda each: not each[0]):
            distance = state[offset] << int(shift or 0) if offset in state else int(offset.lstrip("#"))
            yield Access(not loads, width, state[base] + distance, (state if loads else after)["r29"])


def _stepped(program, *tool):
    """What `tool` prints of the program, the registers before each packet, and the program's output."""
    with TemporaryDirectory() as folder:
        path, log = Path(folder, "program"), Path(folder, "log")
        path.write_bytes(program)
        path.chmod(0o700)
        commands = (
            [*tool, path],
            ["qemu-hexagon", "-singlestep", "-d", "cpu,nochain", "-D", log, path],
        )
        listing, stack = (subprocess.run(each, capture_output=True, check=True, cwd=folder).stdout for each in commands)
        return listing.decode(), _states(log.read_text()), stack


def _states(log):
    dumps = (re.findall(r"^ +(r\d+|pc) = 0x(\w+)", dump, re.MULTILINE) for dump in log.split("General Purpose")[1:])
    return [{name: int(value, 16) for name, value in dump} for dump in dumps]


def _rows(listing):
    found = []
    for description in listing.split(" FDE ")[1:]:
        end = int(re.search(r"pc=\w+\.\.\.(\w+)", description)[1], 16)
        found += ((int(at, 16), end, row) for at, row in re.findall(r"0x(\w+): (CFA=.*)", description))
    return sorted(found, key=lambda row: row[0])


def _row(rows, address):
    covering = [row for start, end, row in rows if start <= address < end]
    assert covering, f"nothing describes {address:#x}"
    return covering[-1].lower()


def _unwound(frame, row, stack, bottom):
    base, offset = re.match(r"cfa=(r\d+)([+-]\d+)?", row).groups("0")
    address = frame[base] + int(offset)
    outer = frame | {"r29": address}
    for name, distance in re.findall(r"(r\d+)=\[cfa([+-]\d+)\]", row):
        outer[name] = int.from_bytes(stack[address + int(distance) - bottom :][:4], "little")
    return outer | {"pc": outer["r31"]}
