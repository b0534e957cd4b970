"""Code that only a device's answers lead to."""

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
