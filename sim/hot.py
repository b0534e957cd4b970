"""Give the code that a run keeps executing a native translation, which later runs of the executable share."""

import sys
from collections.abc import Iterator

import numpy as np

from sim.lowering import Executable
from sim.microcode import Code, Words

LONGEST_BLOCK = 48  # packets
HOT = 30_000  # executions of a packet; about a third of what its translation costs
WARMING = 1 << 21  # cycles that a run takes before any is translated
MOST_UNTRANSLATED = 0.1  # of the hot packets: beyond that, going in and out would cost more than it saves


def overshoot(executable: Executable) -> int:
    """The most cycles that one function takes."""
    return LONGEST_BLOCK * (executable.machine.longest_wait + 1)


def translate_hot_code(executable: Executable, issued: Words, hot: int = HOT) -> None:
    program = executable.program
    starts = np.flatnonzero(program["code"] == Code.PACKET)
    fresh = (issued >= hot) & ~executable.considered
    if sys.byteorder != "little" or not fresh.any():
        return
    from sim.native import compiled  # only now, since a short run needs none of LLVM
    from sim.translation import DECLARATIONS, UNTRANSLATED, translate

    executable.considered[fresh] = True
    hard = np.logical_or.reduceat(np.isin(program["code"], UNTRANSLATED), starts)
    if issued[fresh & hard].sum() > MOST_UNTRANSLATED * issued[fresh].sum() and hot:
        return
    ends = [*starts[1:].tolist(), len(program)]
    blocks = {
        int(starts[first]): ends[last] for first, last in _blocks(executable, np.flatnonzero(fresh & ~hard).tolist())
    }
    text = "\n".join(translate(executable, f"at{start}", start, end) for start, end in blocks.items())
    executable.native_code.append(code := compiled(DECLARATIONS + text))
    for start in blocks:
        program[start]["e"], program[start]["c"] = divmod(code.get_function_address(f"at{start}"), 1 << 32)


def _blocks(executable: Executable, numbers: list[int]) -> Iterator[tuple[int, int]]:
    """The first and the last packet of each run of these, which ends wherever a jump may land."""
    packets, block = executable.packets, list[int]()
    returns = {n + packets[n].slots + 1 for n in numbers if any(op.form.settings.call for op in packets[n].ops)}
    for number in numbers:
        landing = packets[number].labelled or number in returns
        if block and (landing or number != block[-1] + 1 or len(block) == LONGEST_BLOCK):
            yield block[0], block[-1]
            block = []
        block.append(number)
    yield from [(block[0], block[-1])] if block else ()
