"""Inputs for which the passes made wrong code or refused: each output is judged by QEMU, ld.lld or LLVM's tools."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ppca
from bench import toolchain
from isa.assembly.reader import read_text
from ppca.check.comparison import compare
from ppca.driver.build import build
from ppca.driver.manager import Rejected
from ppca.driver.options import Options
from tests.support.loops import laid_out
from tests.support.toolchain import require_toolchain

FAULTS = Path(__file__).parent
LEVELS = ["1", "2", "s"]
EXIT = "r6 = #93\ntrap0(#1)\n"
WORDS = ".data\n.p2align 3\nwords: .word 1,2,3,4,5,6,7,8\n"


@pytest.fixture(autouse=True)
def tools():
    require_toolchain()


def built(text, level, name="k.s"):
    return build(read_text(text, name, "hexagon"), Options(level=level))


def fault(path, level, *flags):
    source = FAULTS / path
    if source.suffix == ".c":
        return built(toolchain.compile_c(source, *flags), level)
    return built(source.read_text(), level, source.name)


def linked(text, start, *flags):
    return toolchain.link([f".text\n.globl main\nmain:\n{start}\n{EXIT}{WORDS}", text], *flags)


def status(text, start):
    return toolchain.execute(linked(text, start)).returncode


def executed(program, folder):
    """The packets that QEMU runs, each as its address and llvm-objdump's instructions."""
    path, log = folder / "program", folder / "log"
    path.write_bytes(program)
    path.chmod(0o700)
    command = ["qemu-hexagon", "-singlestep", "-d", "exec,nochain", "-D", log, path]
    subprocess.run(command, capture_output=True, cwd=folder, timeout=60)
    listing = subprocess.check_output(["llvm-objdump-22", "-d", "--no-show-raw-insn", path], text=True)
    packets = {int(at, 16): body for at, body in re.findall(r"(\w+):\s+\{(.*?)\}", listing, re.S)}
    addresses = (int(at, 16) for at in re.findall(r"Trace.*?/(\w+)/", log.read_text()))
    return [(at, packets[at]) for at in addresses]


def accesses(trace):
    return [found for _, packet in trace for found in re.findall(r"mem\w+\([^)]*\)(?: = \S+)?", packet)]


@pytest.mark.parametrize("level", LEVELS)
def test_a_device_gets_its_stores_in_order(level, tmp_path):
    text = fault("unsafe/device_order.c", level, "-O1").text
    device = '.section .device,"aw"\n.space 16\n'
    start = "r0 = #3\nr1 = #5\ncall dma\nr0 = ##words\nr1 = #2\ncall publish"
    trace = executed(linked(text + device, start, "--section-start=.device=0x40000000"), tmp_path)
    stores = accesses(trace)
    assert [re.search(r"#(\w+)", store)[1] for store in stores[:3]] == ["0x0", "0x4", "0x8"]
    assert len(stores) == 5 and stores[-1].endswith("#0x1")


@pytest.mark.parametrize("level", LEVELS)
def test_a_status_word_is_read_on_every_trip(level, tmp_path):
    text = fault("unsafe/device_poll.c", level, "-Os").text
    trace = executed(linked(text, "r0 = ##words\nr1 = #7\ncall poll"), tmp_path)
    assert len([access for access in accesses(trace) if "r29" not in access]) == 7


@pytest.mark.parametrize("level", LEVELS)
def test_a_flag_is_read_no_later_than_its_data(level, tmp_path):
    text = fault("unsafe/device_poll.c", level, "-Os").text
    trace = executed(linked(text, "r0 = ##words\nr1 = ##words+4\nr2 = #2\ncall acquire"), tmp_path)
    flag, data = ([at for at, packet in trace if f"memw({base}+" in packet] for base in ("r0", "r1"))
    assert flag and flag <= data


SERIAL_POLL = """
        .globl f
        .reg r device, out, n, v
f:      device = r0
        out = r1
        n = r2
        {promises}
        loop0(.Lnext,n)
.Lnext: v = memw(device+#0)
        {{ memw(out++#4) = v }}:endloop0
        jumpr r31
        .uexit
"""


@pytest.mark.parametrize(
    ("promises", "loads"), [("", 6), (".restrict device, out", 1), (".restrict device, out\n.volatile device", 6)]
)
def test_only_a_plain_load_leaves_its_loop(promises, loads, tmp_path):
    text = built(SERIAL_POLL.format(promises=promises), "2", "k.p").text
    for output in (text, built(text, "2").text):
        trace = executed(linked(output, "r0 = ##words\nr1 = ##words+4\nr2 = #6\ncall f"), tmp_path)
        assert len([access for access in accesses(trace) if "=" not in access and "r29" not in access]) == loads


def test_ordinary_lets_a_load_leave_its_loop(tmp_path):
    source = toolchain.compile_c(FAULTS / "unsafe/device_poll.c", "-Os")
    (tmp_path / "k.s").write_text(source)
    text = ppca.optimize(tmp_path / "k.s", "hexagon", ordinary=True).text
    assert len(accesses(executed(linked(text, "r0 = ##words\nr1 = #7\ncall poll"), tmp_path))) == 1


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("path", "start", "expected"),
    [
        ("unsafe/computed_jump.s", "r1 = #3\ncall f", 2),
        ("unsafe/raw_instruction.s", "r0 = ##words+8\ncall f", 116),
        ("refused/table_of_jumps.s", "r0 = #0\ncall f", 6),
        ("refused/table_of_jumps.s", "r0 = #2\ncall f", 8),
    ],
)
def test_what_is_not_understood_is_left_alone(path, start, expected, level):
    result = fault(path, level)
    assert status(result.text, start) == expected
    assert [each.severity for each in result.diagnostics if "left as it is" in each.message] == ["warning"]


FIXED_LAYOUTS = {
    "a label plus a constant": "r1 = ##.La+8\njumpr r1\n.La: r0 = #1\nr0 = #2\nr0 = add(r0,#7)\njumpr r31",
    "a table that names one": "r1 = memw(##t)\njumpr r1\n.La: r0 = #1\nr0 = #2\nr0 = add(r0,#7)\njumpr r31\n"
    ".data\nt: .word .La+8",
    "arithmetic after a table": "r1 = memw(##t)\nr1 = add(r1,#8)\njumpr r1\n"
    ".La: r0 = #1\nr0 = #2\nr0 = add(r0,#7)\njumpr r31\n.data\nt: .word .La",
    "arithmetic after a spill": "allocframe(#8)\nr2 = add(r30,#-4)\nmemw(r2+#0) = ##.La\nr1 = memw(r30+#-4)\n"
    "r1 = add(r1,#8)\nmemw(r30+#-8) = r1\nr3 = memw(r30+#-8)\ndeallocframe\njumpr r3\n"
    ".La: r0 = #1\nr0 = #2\nr0 = add(r0,#7)\njumpr r31",
    "arithmetic on a variable": "r1 = ##.La\nmemw(##v) = r1\nr2 = memw(##v)\nr2 = add(r2,#8)\njumpr r2\n"
    ".La: r0 = #1\nr0 = #2\nr0 = add(r0,#7)\njumpr r31\n.data\nv: .word 0",
    "a distance from here": "r1 = add(pc,#16)\njumpr r1\nr0 = #1\nr0 = #2\nr0 = add(r0,#7)\njumpr r31",
    "arithmetic in a callee": "r1 = ##.La\njump g\n.La: r0 = #1\njumpr r31\nr0 = add(r0,#7)\njumpr r31\n"
    ".globl g\ng: r1 = add(r1,#8)\njumpr r1",
    "a row of functions": "r1 = ##g\nr1 = add(r1,#12)\njumpr r1\n"
    ".globl g, h\ng: r0 = #1\nr2 = #1\njumpr r31\nh: r0 = add(r0,#7)\njumpr r31",
    "a jump into another function": "jump g+8\n.globl g\ng: r0 = #1\nr2 = #2\nr0 = add(r0,#7)\njumpr r31",
    "a return that skips": "r2 = r31\ncall g\nr0 = #1\nr0 = add(r0,#3)\nr1 = #4\nr0 = add(r0,r1)\njumpr r2\n"
    "g: r31 = add(r31,#4)\njumpr r31",
    "a raw word first": ".word 0x7800c0e2\nr3 = add(r0,#1)\nr3 = mpyi(r3,r3)\nr0 = add(r0,r2)\njumpr r31",
    "a raw return": "r0 = add(r0,#3)\nr0 = add(r0,#4)\n.word 0x529fc000",
}


@pytest.mark.parametrize("kind", FIXED_LAYOUTS)
def test_code_that_is_reached_by_arithmetic_keeps_its_layout(kind):
    source, start = f".text\n.globl f\nf:\n{FIXED_LAYOUTS[kind]}\n", "r0 = #30\ncall f"
    result = built(source, "2")
    assert result.module.untouched
    assert status(result.text, start) == status(source, start) == 37


def test_a_label_that_is_only_spilled_leaves_the_layout_free():
    spills = "allocframe(#8)\nmemw(r29+#4) = ##.La\nr0 = add(r0,#3)\nmemw(r30+#-8) = r0\nr1 = memw(r29+#4)\n"
    source = f".text\n.globl f\nf:\n{spills}jumpr r1\n.La: r0 = memw(r30+#-8)\nr0 = add(r0,#4)\ndealloc_return\n"
    result = built(source, "2")
    assert not result.module.untouched
    assert status(result.text, "r0 = #30\ncall f") == 37


def test_a_comparison_with_a_label_is_no_arithmetic_on_it():
    source = " .linear\n .global f\nf: a15 = d1 - g\n d5 = a15\n d5 =[z] 1\n br = iprs\ng: d5 = 7\n br = iprs\n"
    assert not build(read_text(source, "k.p", "c80"), Options()).module.untouched


@pytest.mark.parametrize("level", LEVELS)
def test_a_fault_happens_where_its_table_says(level, tmp_path):
    result = fault("unsafe/fault_table.s", level)
    program = linked(result.text.replace(".word .Lmay", "entry: .word .Lmay"), "r0 = ##words\nr2 = #16\ncall f")
    address, packet = executed(program, tmp_path)[-1]
    (tmp_path / "program").write_bytes(program)
    table = subprocess.check_output(["llvm-objdump-22", "-s", "-j", "__ex_table", tmp_path / "program"], text=True)
    assert bytes.fromhex(table.splitlines()[-1].split()[1]) == address.to_bytes(4, "little")
    assert "memw(r2+" in packet and not result.module.untouched


@pytest.mark.parametrize("level", LEVELS)
def test_a_frame_is_freed_after_its_last_access(level, tmp_path):
    trace = executed(linked(fault("unsafe/frame_freed_early.s", level).text, "r0 = #3\nr1 = #0\ncall g"), tmp_path)
    (freed,) = (number for number, (_, packet) in enumerate(trace) if "dealloc" in packet)
    assert len(accesses(trace[: freed + 1])) == 2 and not accesses(trace[freed + 1 :])


@pytest.mark.parametrize("level", LEVELS)
def test_a_callee_leaves_its_callers_loop_running(level):
    assert status(fault("unsafe/helper_in_a_loop.s", level).text, "r0 = #3\nr1 = ##words\ncall f") == 108


@pytest.mark.parametrize("level", LEVELS)
def test_a_handler_leaves_every_register_as_it_was(level):
    numbers = [*range(1, 16), 28]
    before = "".join(f"r{n} = #{n + 100}\n" for n in numbers)
    after = "".join(f"r{n} = add(r{n},#-{n + 100})\nr16 |= or(r{n},r{n})\n" for n in numbers)
    start = f"r16 = #0\nr0 = ##words\n{before}call isr\n{after}r0 = !cmp.eq(r16,#0)"
    assert status(fault("unsafe/interrupt_handler.s", level).text, start) == 0


@pytest.mark.parametrize("level", LEVELS)
def test_a_caller_may_know_what_its_callee_leaves_alone(level):
    text = fault("unsafe/known_clobbers.c", level, "-O1", "-mllvm", "-enable-ipra").text
    start = "r0 = ##words\nr1 = #7\nr2 = #5\nr3 = #3\nr4 = #2\nr5 = #9\ncall f"
    assert status(text, start) == (140 * 7 + 5 * 3 + 2 * 9 + 55 * 3) % 256


BUSY = "".join(f"r2 = memw(r29+#{n})\nr2 = mpyi(r2,r2)\nmemw(r29+#{n}) = r2\n" for n in (4, 8, 12))


@pytest.mark.parametrize("level", LEVELS)
def test_private_conventions_with_another_file_hold(level):
    """An argument in r28, r7 kept over the call, and a result in r3."""
    source = f""".globl f
        f: allocframe(#16)\nr28 = #5\nr7 = #20\nr4 = #1\n{BUSY}
        call helper\n{BUSY}r3 = add(r7,r0)\nr0 = #0\ndealloc_return\n"""
    start = f"call f\nr0 = r3\n{EXIT}.globl helper\nhelper: r0 = r28\njumpr r31"
    assert status(built(source, level).text, start) == 25


@pytest.mark.parametrize("level", LEVELS)
def test_a_helper_may_return_a_second_result_that_it_also_reads(level):
    source = """.globl f
        f: r2 = mpyi(r0,r0)\nr2 = mpyi(r2,r2)\nr3 = mpyi(r2,r2)\nr0 = mpyi(r3,r3)
        r2 = add(r1,#1)\nr3 = add(r2,#2)\nr1 = mpyi(r3,r2)\njumpr r31\n"""
    assert status(built(source, level).text, "r0 = #3\nr1 = #4\ncall f\nr0 = addasl(r2,r3,#4)") == 5 + 7 * 16


@pytest.mark.parametrize("level", LEVELS)
def test_a_return_address_may_be_made_from_a_label(level):
    source = """.globl f, g\n.reg r a, b, c
        f: r28 = r31\nr31 = ##.Lback\nr6 = #5\njump g\n.Lback: r0 = add(r0,r6)\njumpr r28
        g: a = add(r0,#1)\nb = add(r0,#2)\nc = add(r0,#3)\nr0 = mpyi(r0,r1)\nr0 += add(a,b)\nr0 += add(c,r2)
        r0 += add(r3,r4)\nr0 = add(r0,r5)\njumpr r31\n"""
    start = "r0 = #2\nr1 = #3\nr2 = #0\nr3 = #0\nr4 = #0\nr5 = #0\ncall f"
    assert status(built(source, level, "k.p").text, start) == 6 + 3 + 4 + 5 + 5


@pytest.mark.parametrize("level", ["0", "2"])
def test_each_packet_has_its_own_line(level, tmp_path):
    (tmp_path / "k.o").write_bytes(toolchain.assemble(fault("unsafe/line_table.c", level, "-O2", "-g").text))
    places = subprocess.check_output(["llvm-addr2line-22", "-e", tmp_path / "k.o", "0", "8", "0x10", "0x18"], text=True)
    assert re.findall(r":(\d+)$", places, re.M) == ["4", "5", "6", "7"]


def test_a_moved_operation_takes_its_line_along(tmp_path):
    source = """.file 1 "k.c"\n.globl f
        f: .loc 1 10 0 is_stmt 0\n{ r0 = mpyi(r0,r0); r3 = mpyi(r3,r3) }\n.loc 1 11 0\nr0 = mpyi(r0,r3)
        .file 2 "k.h"\n.loc 2 12 0 is_stmt 1\nr1 = mpyi(r1,r1)\n.loc 2 13 0\nr1 = mpyi(r1,r1)
        .loc 1 14 0\nr0 = add(r0,r1)\njumpr r31\n"""
    (tmp_path / "k.o").write_bytes(toolchain.assemble(built(source, "2").text))
    table = subprocess.check_output(["llvm-dwarfdump-22", "--debug-line", tmp_path / "k.o"], text=True)
    listing = subprocess.check_output(["llvm-objdump-22", "-d", "--no-show-raw-insn", tmp_path / "k.o"], text=True)
    rows = {int(at, 16): (int(n), "is_stmt" in rest) for at, n, rest in re.findall(r"^0x(\w+) +(\d+)(.*)", table, re.M)}
    lines = {"mpyi(r0,r0)": [10], "mpyi(r3,r3)": [10], "mpyi(r0,r3)": [11], "mpyi(r1,r1)": [12, 13], "add": [14]}
    for at, packet in re.findall(r"(\w+):\s+\{(.*?)\}", listing, re.S):
        line, is_stmt = rows[max(row for row in rows if row <= int(at, 16))]
        assert any(line in own for text, own in lines.items() if text in packet) and is_stmt == (line >= 12)


@pytest.mark.parametrize("level", ["0", *LEVELS])
@pytest.mark.parametrize(
    ("name", "arguments", "expected"), [("cold", [4], 10), ("cold", [1], 9), ("first", [6, 4], 27), ("label", [20], 31)]
)
def test_flow_follows_each_section(name, arguments, expected, level):
    result = ppca.optimize(FAULTS / f"refused/{name}_section.p", level=level)
    assert ppca.load(result).call("f", *arguments).value == expected


COLD = """
        .text
        .globl f
f:      r2 = #0
        r3 = #0
.Lnext: p0 = cmp.gt(r0,r3)
        if (!p0) jump .Ldone
        p1 = tstbit(r3,#1)
        if (p1) jump .Lrare
        .pushsection .text.cold,"ax",@progbits
.Lrare: r2 = add(r2,#10)
        .pushsection .rodata
.Lk:    .word 1
        .popsection
        jump .Lback
        .popsection
        r2 = add(r2,r3)
.Lback: r4 = memw(##.Lk)
        r3 = add(r3,r4)
        jump .Lnext
        .word 0
.Ldone: r0 = r2
        jumpr r31
"""


@pytest.mark.parametrize("level", LEVELS)
def test_cold_code_and_data_may_stand_in_a_routine(level):
    result = built(COLD, level)
    assert status(result.text, "r0 = #6\ncall f") == 0 + 1 + 10 + 10 + 4 + 5
    assert not result.module.untouched


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(("name", "expected"), [("call_of_an_entry", 1 + 1), ("call_through_plt", 1 + 36)])
def test_a_global_routine_with_an_entry_may_be_called(name, expected, level):
    stub = ".text\nstub: r14 = #0\nr15 = #0\nr28 = #0\njump g\n"  # what the linker's own writes
    result = fault(f"refused/{name}.p", level)
    text = result.text.replace("call g@PLT", "call stub") + stub
    assert status(text + ".data\n.space 24\n", "r0 = ##words\ncall f\nr1 = ##words\nr0 = sub(r0,r1)") == expected
    assert compare(result.source, result.program).same


@pytest.mark.parametrize("level", ["0", *LEVELS])
def test_a_full_packet_keeps_its_two_jumps(level):
    text = fault("refused/two_jumps.s", level).text
    ends = f"call f\n{EXIT}.globl nothing, scramble\nnothing: r0 = #1\njumpr r31\nscramble: r0 = #2\njumpr r31"
    assert [status(text, f"r1 = #101\nr3 = #{r3}\n{ends}") for r3 in (201, 200)] == [1, 2]


def test_a_listing_states_the_verdicts_of_its_own_build():
    once = fault("refused/shared_tail.s", "2").text
    assert once.endswith("// proof: passed\n// simulation: passed\n")
    again = build(read_text(once, "k.s"), Options(check=False)).text
    assert re.findall(r"(?:proof|simulation): .*", again) == [
        f"{check}: not checked: --no-check" for check in ("proof", "simulation")
    ]


RAW_SERIAL = """
f:      .entry a1
        .word 0x88000000, 0
        a0 = a1 + 4
        {}
        d5 = *a0
        br = iprs
        nop
        nop
        .uexit d5
"""


def test_a_serial_routine_is_left_alone_only_if_it_needs_nothing():
    assert ppca.optimize(RAW_SERIAL.format("nop")).module.untouched.keys() == {0}
    for needy in ("", ".linear\n        nop", ".reg d v\n        v = d1"):
        with pytest.raises(ppca.Error, match="control can reach this data") as caught:
            ppca.optimize(RAW_SERIAL.format(needy))
        assert not isinstance(caught.value, Rejected)


@pytest.mark.parametrize("level", LEVELS)
def test_a_table_may_mark_cold_code(level):
    result = ppca.optimize(FAULTS / "refused/marker_in_cold_code.p", level=level)
    assert [ppca.load(result).call("f", np.array([9], np.int32), d1).value for d1 in (0, 3)] == [9, 4]


def test_cold_code_does_not_join_the_routines_that_follow():
    result = built(COLD + ".globl g\ng: r0 = #1\njumpr r31\n", "1")
    assert [routine["name"] for routine in result.report["routines"]] == ["f", "g"]
    assert status(result.text, "r0 = #6\ncall f\nr16 = r0\ncall g\nr0 = add(r0,r16)") == 31


def test_labels_of_an_earlier_build_are_not_made_again():
    source = SERIAL_POLL.format(promises=".Lnext_ppca1_rest:\n.restrict device, out")
    source = source.replace("v = memw(device+#0)", "v = memw(device++#4)\nv = mpyi(v,v)")
    assert any(loop["stages"] > 1 for loop in built(source, "2", "k.p").report["routines"][0]["loops"])


def test_idioms_of_system_code_raise_no_alarm():
    result = fault("refused/idioms.c", "s", "-O2", "-w")
    assert [routine["name"] for routine in result.report["routines"] if not routine["optimized"]] == ["rel"]
    start = f"r0 = #1\ncall rel\n{EXIT}.globl g, use, setjmp\ng:\nuse:\nsetjmp: jumpr r31"
    assert status(result.text, start) == 4


def test_a_marker_keeps_no_argument_register_for_a_subroutine_that_reads_none():
    names = [f"v{number}" for number in range(6)]
    lines = [".linear", f".reg d {', '.join(names)}", "f: .entry v0", "*(sp + 0) = iprs"]
    lines += (f"d{number} = 0" for number in range(1, 5))
    lines += (f"{name} = v0 + {number}" for number, name in enumerate(names) if number)
    lines += ["mark: *(sp + 4) = v0", "call = idle", *(f"v0 = v0 ^ {name}" for name in names[1:])]
    lines += ["iprs = *(sp + 0)", "br = iprs", ".uexit v0", "idle: br = iprs", '.sect "marks"', ".word mark"]
    result = build(read_text(laid_out(lines), "k.p", "c80"), Options("0"))
    assert result.checks.simulation.status == "passed"
