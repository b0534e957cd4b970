"""Code that only a device's answers lead to, and accesses that may pass a device's."""

import pytest

import ppca
from isa.assembly.reader import read_text
from ppca.check.proof import prove

# On steady memory the count is always 64, and an unrolled loop has no trips left over.
SOURCE = """\
 .target vliw3
 .reg r p, port, gain, count, x
 .globl f, device
f: MOVE p,r0
 .restrict p
 MVC port,device
 MVC gain,-1
 STORE (port+4),gain
 LOAD gain,(port+4)
 AND count,gain,63
 ADD count,count,1
next: LOAD x,(p+0)
 MUL x,x,gain
 STORE (p+0),x
 ADD p,p,4
 LOAD gain,(port+8)
 SUB count,count,1
 BTRUE count,next
 RETURN
"""


def test_the_trips_that_are_left_over_are_proved_with_changing_values():
    result = ppca.optimize(SOURCE)
    assert result.report["routines"][0]["loops"][0]["unrolling"] > 1
    assert result.report["checks"]["proof"] == "passed"


def test_a_fault_in_those_trips_is_found():
    before, _, after = ppca.optimize(SOURCE).text.rpartition("+8)")
    assert prove(read_text(SOURCE), read_text(f"{before}+12){after}", "output.s")).failed


# The store through `p` may wait for its product, and so come after those to the device.
ACCESSES = " t = *p++\n t = t * d3\n *p =h t\n port = device\n *port = d3\n *port = d3\n d5 = *port\n"


@pytest.mark.parametrize("before, within, after", [(" p = q + 8\n", ACCESSES, ""), ("", " p = q + 8\n", ACCESSES)])
def test_a_restricted_pointer_is_followed_through_a_subroutine_that_shares_it(before, within, after):
    head = " .linear\n .globl f, device\n .reg ga p, q, port\n .reg d t\nf: *--sp = iprs\n q = d1\n .restrict q\n"
    source = f"{head}{before} call = sub\n{after} iprs = *sp++\n br = iprs\nsub:{within} br = iprs\n"
    assert ppca.optimize(source, level="1").report["checks"] == {"proof": "passed", "simulation": "passed"}
