"""HVX as users meet it: sources with vector variables, hand-written files, calls, spills and runs."""

import json
import re

import numpy as np
import pytest

import ppca
from bench import toolchain
from isa.assembly.reader import read_text
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.support import vector_programs
from tests.support.toolchain import require_toolchain

PASSED = {"proof": "passed", "simulation": "passed"}
BYTES = np.arange(1024).astype(np.uint8) * 7


def read(text, name="k.p"):
    return read_text(text, name, "hexagon")


def checked(text, level="2", name="k.p", **options):
    result = build(read(text, name), Options(level, effort=1, **options))
    assert result.report["checks"] == PASSED and not result.module.untouched
    return result.text


def call(text, *arguments, routine="f"):
    return Program([read(text, "k.s")]).call(routine, *arguments)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sweep(every=3)
def test_generated_routines_do_what_their_sources_do(seed):
    crowded = seed % 4 == 3
    text = vector_programs.routine(seed, 45 if crowded else 8)
    output = checked(text, "0122s3"[seed % 6], spill=crowded)
    for count in (1, 2, 3, 7):
        before, after = vector_programs.buffers(count), vector_programs.buffers(count)
        Program([read(text)]).call("f", *before, count)
        call(output, *after, count)
        np.testing.assert_array_equal(after, before)


DOUBLING = """
        .globl f
        .reg v x
f:      .restrict r0, r1
        loop0(.Lnext,r2)
.Lnext: x = vmem(r0++#1)
        x.b = vadd(x.b,x.b)
        { vmem(r1++#1) = x }:endloop0
        jumpr r31
        .uexit
"""


def test_a_load_an_addition_and_a_store_take_one_cycle_a_vector():
    output, out = checked(DOUBLING), np.zeros(1024, np.uint8)
    assert call(output, BYTES, out, 8).cycles - call(output, BYTES, out, 4).cycles == 4
    np.testing.assert_array_equal(out, BYTES * 2)


def test_a_misaligned_access_goes_to_the_vector_round_it_with_a_warning(tmp_path, capsys):
    (tmp_path / "k.p").write_text(DOUBLING)
    settings = ["r3=u8:" + ",".join(map(str, range(128))), "r0=r3+5", "r1=u8[128]", "r2=1"]
    assert main(["run", str(tmp_path / "k.p"), "--target=hexagon", "--json", *(f"--set={s}" for s in settings)]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["buffers"]["r1"] == list(range(0, 256, 2))
    assert re.search(r"k.p:6.*warning.*multiple of 128", printed.err)


LANES = ".globl f\nf: .entry v0, v1\n v0.h = vadd(v0.h,v1.h):sat\n jumpr r31\n .uexit v0\n"


def test_vectors_are_given_and_read_by_lanes(tmp_path):
    (tmp_path / "k.p").write_text(LANES)
    run = ppca.load(tmp_path / "k.p", target="hexagon").call("f", np.int16([1, 30000]), np.int16([2, 30000]))
    assert run.lanes("v0", np.int16).tolist() == [3, 32767] + [0] * 62


@pytest.mark.parametrize(("second", "status", "said"), [(-2, 0, "1 passed"), (5, 1, "lane 1 of v0 is -2, expected 5")])
def test_a_case_expects_lanes(tmp_path, capsys, second, status, said):
    (tmp_path / "k.p").write_text(".target hexagon\n" + LANES)
    (tmp_path / "k.toml").write_text(f'[[case]]\nset.v0 = "i16:1,-4"\nset.v1 = "i16:2,2"\nexpect.v0 = "i16:3,{second}"')
    assert main(["test", str(tmp_path)]) == status
    assert said in "".join(capsys.readouterr())


def test_an_operand_that_must_be_a_low_register_gets_one():
    text = """
        .globl f
        .reg r a, b, c, d, e, g, by
        .reg v x, y
f:      .irp name, a, b, c, d, e, g, by
        \\name = memub(r0++#1)
        .endr
        x = vmem(r0+#0)
        y = vmem(r0+#1)
        x = valign(y,x,by)
        vmem(r1+#0) = x
        .irp name, a, b, c, d, e, g
        r0 = add(r0,\\name)
        .endr
        jumpr r31
        .uexit r0
    """
    out = np.zeros(128, np.uint8)
    call(output := checked(text, "1"), BYTES, out)
    assert re.search(r"valign\(.*,r[0-7]\)", output)
    np.testing.assert_array_equal(out, BYTES[42:170])


def test_a_scalar_routine_may_call_a_variable_v0():
    assert (
        call(checked(".globl f\n.reg r v0\nf: v0 = add(r0,#1)\n r0 = add(v0,v0)\n jumpr r31\n.uexit r0"), 4).value == 10
    )


HAND_WRITTEN = """
        .text
        .globl f
f:      { p3 = sp1loop0(.Lnext,r2); v1 = #0 }
        dcfetch(r0+#0)
        r3 = ##0x01010101
        .balign 32
.Lnext: { v0.tmp = vmem(r0++#1); v1.uw += vrmpy(v0.ub,r3.ub); if (p3) vmem(r1++#1):nt = v1 }:endloop0
        vmem(r1) = v1
        jumpr r31
        .size f, .-f
"""


@pytest.mark.parametrize("level", "012s")
def test_hand_written_code_is_optimized(level):
    out = np.zeros(8 * 32, np.uint32)
    call(checked(HAND_WRITTEN, level, "k.s"), BYTES, out, 8)
    np.testing.assert_array_equal(out, BYTES.reshape(8, 32, 4).sum(2).cumsum(0).ravel())


@pytest.mark.parametrize(
    "lines",
    [
        "{ v0.tmp = vmem(r0+#0); vhist }",
        "{ v0.tmp = vmem(r0+#0); vwhist256:sat }",
        "m0 = r2\n { vtmp.w = vgather(r0,m0,v1.w).w; vmem(r1+#0) = vtmp.new }",
        "m0 = r2\n vscatter(r0,m0,v1.w).w = v2",
    ],
)
def test_what_is_not_computed_is_kept(lines):
    require_toolchain()
    output = build(read(f".globl f\nf: r4 = #1\n{lines}\n r0 = #0\n jumpr r31\n", "k.s"), Options()).text
    toolchain.assemble(output)
    assert re.search(r"vhist|vwhist256|vgather|vscatter", lines)[0] in output


ACROSS_CALLS = """
#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
int write(int, const void *, int);
HVX_Vector data[4];
__attribute__((noinline)) HVX_Vector mix(HVX_Vector a, HVX_Vector b, int k) {
  return Q6_Vh_vadd_VhVh(Q6_Vh_vasl_VhR(a, k), b);
}
int main(void) {
  for (int i = 0; i < 512; i++) ((volatile char *)data)[i] = i * i >> 3;
  HVX_Vector a = Q6_V_vnot_V(data[0]), b = Q6_V_vror_VR(data[1], 3);
  for (int k = 0; k < 4; k++) data[k] = a = Q6_V_vxor_VV(mix(a, b, k), a);
  write(1, data, sizeof data);
  return 0;
}
"""


@pytest.mark.parametrize("level", "12s")
def test_a_compilers_vector_arguments_and_spills(level):
    require_toolchain()
    text = toolchain.compile_c(ACROSS_CALLS, "-O2", *toolchain.HVX)
    expected = toolchain.run([text]).output
    assert len(expected) == 512 and toolchain.run([checked(text, level, "k.s")]).output == expected


def test_compare_finds_a_wrong_lane_width(tmp_path):
    for name, text in {"a.p": DOUBLING, "b.s": checked(DOUBLING), "c.s": checked(DOUBLING).replace(".b", ".h")}.items():
        (tmp_path / name).write_text(text)
    statuses = [main(["compare", str(tmp_path / "a.p"), str(tmp_path / n), "--target=hexagon"]) for n in ("b.s", "c.s")]
    assert statuses[0] == 0 != statuses[1]


WIDE_MACHINE = """
extends vliw3
machine wide "vliw3 with vectors of 32 bytes"
registers x0..x7 [width=256]
variables x = x0..x7
operand X = x
load "VLOAD {d:X},{a:Address}" d = mem256[a]
store "VSTORE {a:Address},{s:X}" mem256[a] = s
compute "VAVG {d:X},{a:X},{b:X}" d = lanes(i, 32, (zext(lane(a, i, 8), 16) + zext(lane(b, i, 8), 16) >> 1)[7:0])
"""
AVERAGE = """
        .globl f
        .reg x a, b
f:      .restrict r0, r1
next:   VLOAD a,(r0)
        VLOAD b,(r0+32)
        VAVG a,a,b
        VSTORE (r1),a
        ADD r0,r0,64
        ADD r1,r1,32
        SUB r2,r2,1
        BTRUE r2,next
        RETURN
        .uexit
"""


def test_a_users_machine_has_vectors(tmp_path):
    (tmp_path / "wide.isa").write_text(WIDE_MACHINE)
    result = build(read_text(AVERAGE, "k.p", str(tmp_path / "wide.isa")), Options("2"))
    assert result.report["checks"] == PASSED
    out = np.zeros(512, np.uint8)
    Program([result.program]).call("f", BYTES, out, 16)
    np.testing.assert_array_equal(out, BYTES.reshape(16, 2, 32).sum(1).ravel() >> 1)
