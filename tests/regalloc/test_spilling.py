from itertools import pairwise

import pytest

from isa.diagnostics import Error
from ppca.analysis.loops import loop_depths
from ppca.analysis.stack import SLOTS
from ppca.driver.options import Options
from tests.regalloc.programs import built, crowd, crowded, operations, run_both, source
from tests.support.differential import failure, program_for
from tests.support.generators import TARGETS

LEVELS = pytest.mark.parametrize("level", "01")


def notes(result):
    return [diagnostic.message for diagnostic in result.diagnostics]


@LEVELS
@pytest.mark.parametrize(("target", "room"), [("hexagon", 27), ("vliw3", 29), ("c80", 7)])
def test_only_the_surplus_is_spilled_and_only_on_request(target, room, level):
    text = crowded(target, room + 3)
    with pytest.raises(Error, match="out of registers"):
        built(text, level)
    result = built(text, level, spill=True)
    assert len(notes(result)) == 3
    assert all("spilled to the stack" in note for note in notes(result))
    run_both(text, result)


def test_an_inner_loop_keeps_its_values():
    declare, make, use = crowd("c80", 8)
    loop = "n = 5\nagain:\nd5 = d5 + v0\nd5 = d5 ^ v1\nn = n - 1\nbr =[nz] again"
    text = source("c80", declare, ".reg d n", "f:", make, loop, use, "br = iprs")
    result = built(text, spill=True)
    (routine,) = result.routines
    depths = {d for b, d in zip(routine.blocks, loop_depths(routine), strict=True) for op in b.ops if op.memory}
    assert depths == {0}
    run_both(text, result, d5=9)


def test_a_constant_is_made_again():
    declare, make, use = crowd("c80", 7)
    text = source("c80", declare, ".reg d k", "f:", "k = 1234", make, use, "d5 = d5 + k", "br = iprs")
    result = built(text, spill=True)
    assert notes(result) == ["`k` is made again wherever it is used"]
    run_both(text, result)


@LEVELS
def test_predicates_wait_in_other_registers(level):
    making = [f"t{n} = cmp.gt(r0,#{n})" for n in range(7)]
    using = [f"if (t{n}) r1 = add(r1,#{1 << n})" for n in range(7)]
    declare = ".reg p " + ", ".join(f"t{n}" for n in range(7))
    text = source("hexagon", declare, "f:", *making, "r1 = #0", *using, "r0 = r1", "jumpr r31")
    result = built(text, level, spill=True)
    assert not any(op.memory for op in operations(result))
    assert [run_both(text, result, r0=n).value for n in (0, 3, 7)] == [0, 7, 127]


@LEVELS
def test_a_pair_is_spilled_in_one_access(level):
    making = [f"w{n} = combine(r0,#{n})" for n in range(16)]
    using = [f"r1:0 = add(r1:0,w{n})" for n in range(16)]
    declare = ".reg d " + ", ".join(f"w{n}" for n in range(16))
    text = source("hexagon", declare, "f:", *making, *using, "r0 = add(r0,r1)", "jumpr r31")
    result = built(text, level, spill=True)
    assert {a.size for op in operations(result) if op.region == SLOTS for a in op.memory} == {8}
    run_both(text, result, r0=77)


@LEVELS
def test_slots_lie_apart_from_the_sources_frame_and_its_callees(level):
    declare, make, use = crowd("hexagon", 15)
    body = ["allocframe(#8)", "memw(sp+#4) = r0", make, "call g", "r1 = memw(sp+#4)", "r0 = xor(r0,r1)", use]
    callee = ".globl g\ng:\nallocframe(#8)\nmemw(sp+#0) = #-1\nr0 = add(r0,#100)\ndealloc_return"
    text = source("hexagon", declare, "f:", *body, "dealloc_return", callee)
    run_both(text, built(text, level, spill=True), r0=6)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(2))
def test_generated_programs_with_too_many_values(target, seed):
    options = Options(str(seed % 2), spill=True, check=False)
    assert failure(program_for(target, seed, options), options) is None


def test_a_constant_that_is_used_while_flags_are_live():
    declare, make, use = crowd("c80", 7)
    choice = "a15 = d5 - 3\nd5 =g[z] k"
    text = source("c80", declare, ".reg d k", "f:", "k = -70000", make, choice, use, "br = iprs")
    result = built(text, "0", spill=True)
    for argument in (2, 3):
        run_both(text, result, d5=argument)


def test_a_value_stays_in_its_register_until_its_next_use():
    """Four chains of four values take turns, and the machine has room for two of them."""
    names = [f"v{n}" for n in range(16)]
    rounds = [names[n::4] for n in range(4)] + [names[4 * n : 4 * n + 4] for n in range(4)]
    steps = [
        f"{group[n % 4]} = {group[n % 4]} {'+^'[n % 2]} {group[(n + 1) % 4]}" for group in rounds for n in range(12)
    ]
    making, using = crowd("c80", 16)[1:]
    loop = ["n = 3", "again:", *steps, "n = n - 1", "br =[nz] again"]
    text = source("c80", f".reg d n, {', '.join(names)}", "f:", making, *loop, using, "br = iprs")
    result = built(text, "0", spill=True)
    ops = operations(result)
    for first, second in pairwise(ops):
        if first.form.settings.store and second.form.settings.load:
            assert first.memory[0].address != second.memory[0].address
    (body,) = (block for block in result.routines[0].blocks if block.label == "again")
    assert sum(bool(op.form.settings.load) for op in body.ops) <= 4 * len(rounds) + 1
    run_both(text, result, d5=9)
