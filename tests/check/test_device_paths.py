"""Code that only a device's answers lead to, and accesses that may pass a device's."""

import pytest

import ppca
from isa.assembly.reader import read_text
from ppca.check.proof import attempts, prove
from ppca.check.proof.state import Undecided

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


# Paths join before the loop, so the proof sees the first store to `port+4` under a guard that it cannot settle.
JOINS = """\
 .target vliw3
 .global device
 .reg r p, a, b, c, d, e, port, test, count
main: .entry p, a
 .restrict p
 SUB sp,sp,256
 STORE (sp+0),r31
 LOAD b,(p+44)
 LOAD d,(p+0)
 SUB c,b,b
 MVC port,device
 STORE (port+4),b
 CALL helper
 MOVE c,r2
 MVC test,13
 LESS test,test,b
 BTRUE test,rare
 .sect "cold"
rare: ADD e,a,d
 BRANCH join
 .text
 MVC port,device
 LOAD c,(port+8)
 STORE (port+0),c
join: LESS test,d,c
 BTRUE test,poll
 .sect "cold"
poll: MVC port,device
 STORE (port+4),d
 LOADh c,(p-2)
 LOAD b,(port+0)
 BRANCH rejoin
 .text
 LOADub e,(p+1)
rejoin: AND count,c,7
next: BFALSE count,done
 STORE (port+4),e
 LOAD b,(port+8)
 LOADb c,(p-1)
 SUB count,count,1
 BRANCH next
done: STORE (sp+16),c
 LOAD r31,(sp+0)
 ADD sp,sp,256
 RETURN
 .globl helper
helper: RETURN
"""


def test_a_guarded_store_is_not_passed_over_for_a_later_one_to_its_address():
    assert ppca.optimize(JOINS, level="1").report["checks"] == {"proof": "passed", "simulation": "passed"}


# The loop parts a plain load of `at+4` from an observed one, unless the proof has to do without joins.
PLAIN_THEN_OBSERVED = """\
 .target hexagon
 .reg r at, other, first, base, second, n, x
 .reg p t
 .globl f, helper
f: allocframe(#0)
 at = r0
 other = r1
 .restrict at, other
 first = memw(at+#4)
 r7 = #1
 n = r2
loop: x = memw(other++#4)
 first = add(first,x)
 n = add(n,#-1)
 t = cmp.gt(n,#0)
 if (t) jump loop
 r0 = at
 call helper
 r0 = add(first,r7)
 dealloc_return
helper: base = r0
 second = memw(base+#4)
 memw(base+#0) = second
 jumpr r31
"""


def test_a_plain_load_does_not_use_up_an_answer_of_the_device(monkeypatch):
    output, attempt = ppca.optimize(PLAIN_THEN_OBSERVED, check=False).text, attempts._Proof._attempt

    def without_joins_once_values_change(proof, joining, trips):
        if proof.watch.keeps_time and joining != "nowhere":
            raise Undecided("no invariant was found")
        return attempt(proof, joining, trips)

    monkeypatch.setattr(attempts._Proof, "_attempt", without_joins_once_values_change)
    assert prove(read_text(PLAIN_THEN_OBSERVED), read_text(output, "output.s")).status == "partial"
