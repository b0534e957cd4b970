import numpy
import pytest

from isa.assembly.reader import read_text
from isa.targets import load_machine
from ppca.driver.listing.opcodes import opcode_table
from ppca.driver.listing.registers import dimacs_graphs
from ppca.frontend.assembly import lift
from ppca.ir.context import Context
from ppca.tools.run.running import Program
from tests.regalloc.programs import built, crowd, crowded, run_both, source

NARROW = """
machine narrow "its product must be in r1, and its factor in r2"
registers r0..r5 sp lr
variables r = r0..r5
stack sp
link lr
arguments r0
results r0
operand R = r sp
operand Product = r1
operand Factor = r2
immediate Word [any]
class any [latency=1 size=4]
parallel matrix [width=1]
any "NOP"
any "MOVE {d:R},{s:R}" d = s
any "ADD {d:R},{a:R},{i:Word}" d = a + i
any "SUB {d:R},{a:R},{b:R}" d = a - b
any "MUL {d:Product},{a:Factor},{b:R}" d = a * b
any "MULIF {d:Product},{a:Factor},{b:R}" if b != 0 then d = a * b
any "RET" jump lr
"""


def copies(result):
    return [d.message for d in result.diagnostics if d.message.startswith("inserted a copy")]


@pytest.mark.parametrize(("second", "count"), [("MUL y,b,r0", 2), ("MULIF y,b,r0", 3)])
def test_operands_narrower_than_their_class(tmp_path, second, count):
    (tmp_path / "narrow.isa").write_text(NARROW)
    body = ["ADD a,r0,1", "ADD b,r0,2", "ADD y,r0,9", "MUL x,a,r0", second, "SUB x,x,y", "SUB x,x,b"]
    text = source(f'"{tmp_path}/narrow.isa"', ".reg r a, b, x, y", "f:", *body, "MOVE r0,x", "RET")
    result = built(text)
    assert len(copies(result)) == count
    run_both(text, result, r0=0)
    assert run_both(text, result, r0=5).value == (30 - 35 - 7) % 2**32


def test_a_tie_between_halves_of_pairs():
    body = "v = combine(r0,r1)\nw.lo = or(r0,and(v.hi,#12))\nw.hi = r1\nr1:0 = add(v,w)\njumpr r31"
    text = source("hexagon", ".reg d v, w", "f:", body)
    result = built(text)
    assert 1 <= len(copies(result)) <= 2
    run_both(text, result, r0=5, r1=40)


def test_a_tied_result_that_its_packet_forwards():
    body = "x = r1\n{ r2 = add(r1,mpyi(x,r1)); memw(r0+#0) = r2.new }\nr0 = memw(r0+#0)\nr0 = add(r0,x)"
    text = source("hexagon", ".reg r x, y", "f:", body.replace("r2", "y"), "r0 = add(r0,y)", "jumpr r31")
    text = text.replace("x = r1", "x = add(r1,#1)")
    result = built(text)
    assert len(copies(result)) == 1
    assert run_both(text, result, r0=numpy.zeros(1, "u4"), r1=3).value == 15 + 4 + 15


@pytest.mark.parametrize("level", "01")
def test_a_dummy_hides_behind_a_transfer(level):
    declare, make, use = crowd("c80", 6)
    both = "junk = v0 - v1 || got = *a8\nd5 =[n] d5 + got\nd5 = d5 + got"
    text = source("c80", declare, ".reg d got", "junk .dummy", "f:", make, both, use, "br = iprs")
    text = text.replace("f:", "f:\t.entry d5, a8") + "\t.uexit d5\n"
    result = built(text, level)
    run = Program([result.program]).call("f", 1, numpy.array([100], "u4"))
    assert run.value == 1 + 200 + sum(range(2, 8))


def test_the_report_and_the_graph_agree_on_the_minimum():
    text = crowded("vliw3", 9)
    assert built(text, "0").report["routines"][0]["registers"]["r"] == {"used": 10, "minimum": 10}
    (routine,) = lift(read_text(text)).routines
    (graph,) = dimacs_graphs(routine, Context(load_machine("vliw3"))).values()
    assert "p edge 10 45" in graph


def test_the_opcode_table_counts_operations_and_packets():
    result = built(crowded("vliw3", 3), "0")
    rows = [comment.text.split() for comment in opcode_table(result.routines[0], result.source.machine)]
    assert rows[1:] == [["add", "6", "6", "of", "7"], ["control", "1", "1", "of", "7"]]
