"""A contract claims no more than its routine keeps, and asks for no more than it needs."""

from isa.assembly.reader import read_text
from ppca.check.certificates import contracts_of
from ppca.driver.build import build
from ppca.driver.options import Options

COMPILED = '.ident "a compiler"\n'


def contracts(source):
    result = build(read_text(source + COMPILED, "k.s", "hexagon"), Options())
    assert result.report["checks"]["proof"] == "passed"
    return {claim.label: claim for claim in contracts_of(result.program)}


def test_a_result_must_outlast_a_tail_call():
    """`first` leaves r2 unread where it returns, but nobody asks `last` to keep it."""
    claims = contracts("""
        .globl f
        .type first,@function
        .type last,@function
f:      jump first
first:  p0 = cmp.eq(r1,#0)
        if (p0) jump last
        r2 = #7
        jumpr r31
last:   allocframe(#0)
        call other
        r2 = memw(r0+#0)
        r0 = mpyi(r1,r2)
        dealloc_return
""")
    assert "r0" in claims["first"].results
    assert "r2" not in claims["first"].results | claims["last"].results


def test_what_a_global_routine_leaves_alone_is_no_argument_of_it():
    claims = contracts("""
        .globl f, outer, inner
f:      allocframe(#0)
        call local
        call other
        dealloc_return
local:  allocframe(#0)
        call other
        call outer
        dealloc_return
outer:  allocframe(#0)
        call inner
        dealloc_return
inner:  r0 = add(r0,#1)
        jumpr r31
""")
    assert "r0" in claims["local"].reads
    assert claims["local"].reads.isdisjoint({"r9", "p2", "lc1"})


def test_a_zeroing_idiom_makes_no_argument_of_a_scratch_register():
    claims = contracts("""
        .globl f
f:      allocframe(#0)
        call local
        dealloc_return
local:  p2 = or(p2,!p2)
        r0 = mux(p2,r0,r1)
        jumpr r31
""")
    assert "r1" in claims["local"].reads
    assert "p2" not in claims["local"].reads
