"""Seeded random programs for every built-in machine, with inputs on which they end.

A program's entry is `main`. It may call `sibling`, a global routine of its own file, and `external`, which
is in `Generated.library`. Leaving out any of its `parts` gives a smaller program that is as valid.
Most programs also hold something that others rely on; see routines/reliances.py.
"""

from typing import NamedTuple

import numpy as np

from isa.targets import load_machine
from ppca.tools.run.settings import Pointer
from tests.support.routines.c80 import C80Routine
from tests.support.routines.hexagon import HexagonRoutine
from tests.support.routines.paper import Dsp2Routine, Vliw3Routine
from tests.support.routines.structure import Dice, Plan, mentions

ROUTINES = {"c80": C80Routine, "vliw3": Vliw3Routine, "dsp2": Dsp2Routine, "hexagon": HexagonRoutine}
TARGETS = tuple(ROUTINES)
BUFFER_WORDS = 1 << 14
RUNS = 6


class Generated(NamedTuple):
    text: str
    library: str
    inputs: list  # of settings for `Program.run`
    preserved: list  # the registers that a run must leave as the source does, beside its results
    parts: list
    marks: list  # the labels that a table names
    ordinary: bool  # it is to be built with --ordinary


def generate(target, seed, omitted=frozenset(), surplus=0, reliances=True):
    ordinary = reliances and Dice(f"{seed} ordinary").chance(0.25)
    machine, plan = load_machine(target), Plan(seed, omitted, surplus, reliances, ordinary)
    main = ROUTINES[target](machine, plan, "main")
    lines = [f".target {target}", *main.write()]
    if mentions(lines, "sibling"):
        lines += ROUTINES[target](machine, plan, "sibling", leaf=True).write()
    library = [f".target {target}", *ROUTINES[target](machine, plan, "external", leaf=True).write_external()]
    convention = machine.convention
    preserved = [convention.stack, *convention.control, *(convention.saved if main.by_convention else ())]
    inputs = [_inputs(main, Dice(f"{seed} run {run}")) for run in range(RUNS)]
    names = [register.name for register in preserved if register.name in machine.visible]
    return Generated(_laid_out(lines), _laid_out(library), inputs, names, plan.parts, main.marks, ordinary)


def _laid_out(lines):
    return "".join(f"{line}\n" if line.endswith(":") else f"        {line}\n" for line in lines)


def _inputs(routine, dice):
    """Unless `.restrict` forbids it, the pointers start a few bytes apart in one buffer."""
    settings = {}
    if routine.by_convention:
        registers = (r for kind in routine.machine.classes.values() for r in kind.registers)
        settings |= {r.name: dice.number() for r in registers if r.width == routine.machine.word}
    names = routine.arrivals()
    for place, pointer in enumerate(routine.passed):
        buffer = f"memory{place if routine.restricted else 0}"
        settings[buffer] = _memory(dice)
        settings[names[pointer]] = Pointer(buffer, 2 * BUFFER_WORDS + 8 * dice.randint(0, 2))
    return settings | {name: dice.number() for held, name in names.items() if held not in routine.passed}


def _memory(dice):
    random = np.random.default_rng(dice.getrandbits(32))
    return random.integers(0, dice.pick(4, 2**32, 2**32), BUFFER_WORDS, np.uint32)
