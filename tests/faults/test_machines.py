"""Instructions and spellings that the descriptions once lacked or had wrong, each with its right result."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from bench import toolchain
from isa.assembly.program import Unmodelled
from isa.assembly.reader import read_text
from isa.diagnostics import Error
from isa.targets import load_machine
from ppca.driver.build import build
from ppca.driver.options import LEVELS, Options
from tests.support.c80_words import encode, packets
from tests.support.toolchain import require_toolchain

FOLDER = Path(__file__).parent
# What a compiler makes of C that is ordinary, though not arithmetic.
BUILT_INS = """
__thread int own; extern __thread int other; extern int shared; int g(int);
long long wide(void) { return 0x123456789abcdefLL; }
double scaled(double x) { return x * 3.14159 + 1e100; }
int locals(void) { return own++ + other + shared + g(3); }
int atomics(int *p, long long *q) {
    __sync_synchronize();
    return __sync_fetch_and_add(p, 1) + __sync_val_compare_and_swap(q, 3, 4);
}
void ahead(char *p) { __builtin_prefetch(p + 8); }
void stop(int x) { if (x) __builtin_debugtrap(); }
long long timed(void) { long long t = __builtin_readcyclecounter(); g(1); return __builtin_readcyclecounter() - t; }
"""


def fault(name):
    return (FOLDER / name).read_text()


def optimized(text, level="2", ordinary=False):
    """The output for Hexagon, which must have been understood throughout."""
    require_toolchain()
    program = replace(read_text(text, "f.s", "hexagon"), ordinary=ordinary)
    assert not any(isinstance(statement, Unmodelled) for statement in program.statements)
    result = build(program, Options(level=level))
    assert [each.message for each in result.diagnostics if "left as it is" in each.message] == []
    toolchain.assemble(result.text)
    return result.text


def status(assembly, driver):
    return toolchain.run([assembly, toolchain.compile_c(driver, "-O1")]).status


def test_a_word_is_added_to_a_pair():
    require_toolchain()
    source = toolchain.compile_c(FOLDER / "refused/wide_sum.c", "-O2")
    assert ":raw:" in source
    driver = "long long f(long long, int); int main(void) { return f(1LL << 32, -1) == 0xffffffffLL ? 7 : 1; }"
    assert status(optimized(source), driver) == 7


@pytest.mark.parametrize("flags", [("-O2", "-G8"), ("-Oz", "-fPIC"), ("-O1", "-fPIE")])
def test_what_clang_makes_of_built_ins_is_optimized(flags):
    require_toolchain()
    output = optimized(toolchain.compile_c(BUILT_INS, *flags))
    assert [word for word in ("barrier", "memd_locked", "dcfetch", "brkpt", "c15:14") if word not in output] == []


@pytest.mark.parametrize("flags", [("-O2", "-G0"), ("-O0", "-G0")])
def test_a_compilers_symbol_may_be_spelt_like_a_register(flags):
    require_toolchain()
    source = "int fp, p1[4]; int r2(int); int f(int i) { fp = r2(p1[i]); return fp + p1[1]; }"
    driver = "extern int p1[]; int f(int); int r2(int v) { return v + 1; } int main(void) { p1[1] = 3; return f(1); }"
    assert status(optimized(toolchain.compile_c(source, *flags)), driver) == 7


@pytest.mark.parametrize("slip", ["r0 = add(r1,#r2)", "jump r31"])
def test_a_register_where_a_symbol_belongs_is_an_error_in_a_serial_source(slip):
    with pytest.raises(Error, match="unknown instruction"):
        read_text(f"f: {slip}\n", "f.p", "hexagon")


def test_pc_is_a_register():
    driver = "unsigned f(void); int main(void) { return f() == (unsigned)f ? 7 : 1; }"
    assert status(optimized(fault("refused/not_a_variable.s"), "1"), driver) == 7


def test_a_predicate_needs_no_parentheses():
    driver = "int f(int, int); int main(void) { return f(9, 20) + f(3, 20); }"
    assert status(optimized(fault("refused/spelling.s"), "1"), driver) == 4 + 23


@pytest.mark.parametrize(
    "packet",
    [
        "{ p0 = cmp.eq(r0,#0); if !p0.new jump:nt #here }",
        "if p0 dealloc_return",
        "loop0(#here,#3)",
        "{ r0.l = #LO(far+4); r1.h = #HI(far); r2.h = #-2 }",
        "lr:fp = memd(r0)",
        "r1:0 = #0xffffffff",
        "r1:0 = #-200",
        "r1:0 = ##far",
        "if (p0) r0 = memw(#far)",
        "p0 = cmpb.eq(r0,#-1)",
        "{ r0 = r1; if (cmp.gt(r0.new,#(-1))) jump:t here }",
        "r0 = asrrnd(r1,#0)",
        "r1:0 = CONST64(#0xfedcba9876543210)",
        "r1:0 = upcycle",
        "trap1(#1)",
        fault("refused/two_jumps.s").partition("f:\t")[2],
    ],
)
def test_a_spelling_is_printed_as_the_same_words(packet):
    require_toolchain()
    program = read_text(f"here: {packet}\n", "f.s", "hexagon")
    printed = "; ".join(map(str, program.statements[-1].ops))
    assert toolchain.assemble(f"here: {{ {printed} }}\n") == toolchain.assemble(f"here: {packet}\n")


def test_a_long_constant_is_not_sign_extended():
    driver = "long long f(void); int main(void) { return f() == 0xffffffffLL ? 7 : 1; }"
    assert status(optimized(".globl f\nf: r1:0 = #0xffffffff\njumpr r31\n"), driver) == 7


def test_an_address_is_built_from_halves():
    source = ".globl f\nf: r0.h = #HI(cell+4)\nr0.l = #LO(cell+4)\nr0 = memw(r0)\njumpr r31\n"
    assert status(optimized(source), "int cell[] = {1, 7}, f(void); int main(void) { return f(); }") == 7


@pytest.mark.parametrize("level", ["2", "s"])
def test_a_jump_to_a_stub_is_neither_fused_nor_made_conditional(level):
    source = ".globl f\nf: p0 = cmp.eq(r0,#0)\nif (p0) jump 1f\nr2 = #3\njump g@PLT\n1: jump h@PLT\n"
    assert optimized(source, level).count("@PLT") == 2


def test_the_linkers_stub_changes_only_what_a_callee_may():
    require_toolchain()
    library = toolchain.link([".globl main\nmain: call g@PLT\n"], "-shared", "-z", "notext")
    listing = subprocess.check_output(["llvm-objdump-22", "-d", "-j", ".plt", "-"], input=library)
    written = set(re.findall(r"\b(r\d+) [-+]?= ", listing.decode()))
    assert written == {"r14", "r15", "r28"}
    assert written <= load_machine("hexagon").caller_saved


def test_eint_shares_no_word_with_a_multiply():
    with pytest.raises(Error, match="a multiply shares its word only"):
        read_text(fault("unsafe/c80_eint.p"))


@pytest.mark.parametrize("level", LEVELS)
def test_no_boolean_operation_takes_a_signed_shift(level):
    found = packets(build(read_text(fault("unsafe/c80_signed_shift.p")), Options(level=level)).text)
    assert all(map(encode, found))
    shifts = [op for packet in found for op in packet if ">>s" in op]
    assert len(shifts) == 4
    assert not re.search(r"[&|^]", " ".join(shifts))


def test_signed_loads_are_printed_as_ti_spells_them():
    text = " .linear\nf: .entry a0, a8\n d1 =h *a0\n d2 =b *a8\n br = iprs\n .uexit d1, d2\n"
    assert {"d1 =sh *a0", "d2 =sb *a8"} <= {op for p in packets(build(read_text(text), Options()).text) for op in p}
