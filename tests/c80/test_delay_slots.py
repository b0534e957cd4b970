"""Delay slots that cannot simply be filled. A build that its check rejects raises an error."""

import pytest

import ppca


def source(text):
    """Lines are parted by `;`."""
    return "".join(f"{'' if ':' in line else ' '}{line.strip()}\n" for line in text.split(";"))


@pytest.mark.parametrize("condition", ["ls", "hi", "le", "p", "eq"])
def test_a_copy_that_overfills_the_slots_moves_them_to_both_ways(condition):
    text = source(f""".reg ga p; .reg d a, b; .dummy unused; .globl f; f: p = d1; a = d4; b = *(p + 28);
        a15 = a - b; unused = a - 15; br =[{condition}] on; b = 48 - b; a = b ^ (b >>u 6);
        on: a15 = b - 2461580366; b =[nv] a || a =g[nv] b; d2 = b; d1 = p; d3 = 9; d4 = 8; br = g; nop; nop""")
    assert ppca.optimize(text, level="1").report["checks"] == {"proof": "passed", "simulation": "passed"}


def test_a_write_in_the_slots_of_one_table_jump_is_ready_for_the_cases_of_another():
    text = source(""".linear; .globl f; f: d2 = d2 & 4; a0 = first; br = *a0;
        one: a0 = second; a0 = a0 + d2; a1 = d3; br = *a0; two: *a0 = d4; three: d5 = d4; br = iprs;
        .data; first: .word one; second: .word two, three""")
    assert ppca.optimize(text, level="1").report["checks"]["simulation"] == "passed"
