"""C as a user meets it: the commands, the messages, the promises, and the convention that clang's code relies on."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import ppca
from bench import toolchain
from ppca.cli.main import main
from tests.support.toolchain import require_toolchain

SCALE = """\
#include <stdint.h>
#include "gain.h"

int32_t scale(const int16_t *restrict x, int16_t *restrict y, int n, int16_t bias, int shift) {
  int32_t total = 0;
  for (int i = 0; i < n; i++) {
    y[i] = (x[i] * GAIN + bias) >> shift;
    total += y[i];
  }
  return total;
}
"""
INPUTS = ["--set", "x=i16:1,2,-30", "--set", "y=i16[3]", "--set", "n=3", "--set", "bias=-2", "--set", "shift=1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    require_toolchain()
    monkeypatch.chdir(tmp_path)
    Path("my headers").mkdir()
    Path("my headers/gain.h").write_text("#ifndef GAIN\n#define GAIN 6\n#endif\n")
    Path("gain.h").symlink_to("my headers/gain.h")
    Path("scale.c").write_text(SCALE)


@pytest.fixture
def command(capsys):
    def run(*arguments, status=0):
        found, said = main(list(map(str, arguments))), capsys.readouterr()
        assert found == status, said.err
        return said

    return run


def serial(command, c, target="hexagon"):
    Path("k.c").write_text(c)
    return command("k.c", "--target", target, "--serial").out


@pytest.mark.parametrize("target", ["c80", "hexagon"])
def test_a_build_runs_under_the_names_of_its_c(command, target):
    command("scale.c", "--target", target, "-o", "scale.s", "--report", "r.json")
    for file in ("scale.c", "scale.s"):
        ran = json.loads(command("run", file, "--target", target, *INPUTS, "--json").out)
        assert (ran["buffers"]["y"], ran["registers"]["result"]) == ([2, 5, -91], -84 % 2**32)
    report = json.loads(Path("r.json").read_text())
    assert report["checks"]["proof"] == "passed"
    assert "serial routine" in report["checked"]
    assert "total" in {variable["name"] for variable in report["routines"][0]["variables"]}
    assert re.search(r"loop \S*scale_line6", Path("scale.s").read_text())


def test_the_profile_shows_lines_of_c(command):
    assert re.search(r"scale.c:8 +total \+= y\[i\];", command("run", "scale.c", *INPUTS, "--profile").out)


def test_includes_and_defines_reach_clang_and_the_depfile(command):
    Path("gain.h").unlink()
    command("scale.c", "-I", "my headers", "-o", "scale.s", "--depfile", "scale.d", "-O0")
    assert Path("scale.d").read_text().startswith("scale.s: scale.c my\\ headers/gain.h\n")
    y = np.zeros(1, np.int16)
    program = ppca.load("scale.c", "vliw3", includes="my headers", defines={"GAIN": 50})
    assert program.call("scale", np.int16([-3]), y, 1, 0, 0).signed_value == y[0] == -150


def test_the_serial_source_builds_alone_to_the_same_code(command):
    command("scale.c", "--serial", "-o", "scale.p")
    assert "7: y[i] = (x[i] * GAIN + bias) >> shift;" in Path("scale.p").read_text()
    sizes = [ppca.optimize(file).report["text_bytes"] for file in ("scale.c", "scale.p")]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    "saved", [lambda c: "\ufeff" + c.replace("\n", "\r\n"), lambda c: c.replace("  ", "\t").rstrip()]
)
def test_a_file_as_editors_save_it_gives_the_same_text(command, saved):
    assert serial(command, saved(SCALE)) == serial(command, SCALE)


def test_parameters_whose_names_are_spelt_alike_stay_apart():
    Path("k.c").write_text("long long f(int result, int a$b, int a_b) { return (long long)result * a$b - a_b; }")
    program, product = ppca.load(ppca.optimize("k.c", "c80")), np.zeros(1, np.int64)
    program.call("f", product, -70_000, 90_000, 3)
    assert product[0] == -70_000 * 90_000 - 3
    with pytest.raises(ppca.Error, match="4 arguments, not 3: result, result_, a_b, a_b_"):
        program.call("f", -70_000, 90_000, 3)


def test_a_name_in_capitals_is_c_too(command):
    Path("OLD.C").write_text("int twice(int class) { return 2 * class; }")
    assert "result = 42" in command("run", "OLD.C", "--set", "class=21").out


def test_cases_stand_beside_c(command):
    case = (
        '[[case]]\nname = "one"\nset = { x = "i16:4", y = "i16[1]", n = 1, bias = 0, shift = 2 }\nexpect.result = %d\n'
    )
    Path("scale.toml").write_text(case % 6)
    assert "1 passed" in command("test", "scale.c", "--target", "vliw3").out
    assert "result is 9, expected 6" in command("test", ".", "--target", "vliw3", "-DGAIN=9", status=1).out


def test_assembly_is_compared_with_its_c(command):
    Path("clip.c").write_text("int clip(int x) { return x > 255 ? 255 : x < 0 ? 0 : x; }\n")
    tuned = ".globl clip\nclip: { r1 = #%d; r2 = #0 }\n r0 = min(r0,r1)\n { r0 = max(r0,r2); jumpr r31 }\n"
    Path("clip.s").write_text(tuned % 255)
    assert "compute the same" in command("compare", "clip.c", "clip.s", "--target", "hexagon").out
    Path("clip.s").write_text(tuned % 254)
    assert "differ" in command("compare", "clip.c", "clip.s", "--target", "hexagon", status=1).out


def test_one_suggested_rotation_serves_every_amount(command):
    rounds = "".join(f"a += b; b ^= a; b = b << {n} | b >> {32 - n};" for n in (16, 12, 8, 7))
    Path("arx.c").write_text(f"unsigned arx(unsigned a, unsigned b, int n) {{ while (n--) {{ {rounds} }} return b; }}")
    given = "--set", "a=1", "--set", "b=2", "--set", "n=9", "--inputs", 1, "--outputs", 1, "--json"
    report = json.loads(command("suggest", "arx.c", "--target", "vliw3", *given).out)
    assert [(each["uses"], "k0" in each["semantics"]) for each in report["elected"]] == [(4, True)]
    assert report["simulated"][0]["speed_up"] > 1.2


@pytest.mark.parametrize(
    ("c", "message"),
    [
        ("int f(int x) {\n  return x * 0.37;\n}", "floating point"),
        ("int g(int, ...);\nint f(int x) { return g(1, x); }", "variable arguments"),
        ("\nint f(int x, ...) { return x; }", "variable arguments"),
        ("int g(int *);\nint f(int n) { int a[n]; return g(a); }", "arrays of variable length"),
        ('int f(int x) {\n  __asm__ volatile("nop"); return x; }', "inline assembly"),
        ("int f(int *x) {\n  return __atomic_fetch_add(x, 1, 0); }", "atomic"),
        ("\n_Thread_local int x; int f(void) { return x++; }", "thread-local"),
        ("typedef int v __attribute__((vector_size(16)));\nvoid f(v *x) { *x += *x; }", "vector"),
        ("\nint f(int (*g)(void)) { return g() + 1; }", "vliw3 has no instructions for a call by pointer"),
    ],
)
def test_what_cannot_be_compiled_is_an_error_at_its_line(command, c, message):
    Path("k.c").write_text(c)
    said = command("k.c", "--target", "vliw3", "-o", "k.s", status=1).err
    assert re.match(rf"k\.c:2:\d+: error: .*{message}", said)
    assert not Path("k.s").exists()


def test_clang_is_heard_as_it_speaks(command):
    Path("k.c").write_text("int f(int x) { x == 1; return x; }\n")
    assert command("k.c").err.startswith("k.c:1:18: warning: equality comparison result unused")
    Path("k.c").write_text("int f(int x) { return y; }\n")
    assert command("k.c", status=1).err.startswith("k.c:1:23: error: use of undeclared identifier 'y'")


def test_only_c_needs_clang(command, monkeypatch):
    monkeypatch.setenv("PPCA_CLANG", "no-such-clang")
    assert "PPCA_CLANG names `no-such-clang`" in command("scale.c", status=1).err
    monkeypatch.delenv("PPCA_CLANG")
    monkeypatch.setenv("PATH", "")
    assert "install" in command("scale.c", status=1).err
    Path("k.ll").write_text("define i32 @third(i32 %x, i32 %y) {\n  %q = sdiv i32 %x, %y\n  ret i32 %q\n}\n")
    assert ppca.load(ppca.optimize("k.ll", "c80")).call("third", -100, 3).signed_value == -33


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ndefine i32 @f() { ret i33 }\n", r"k\.ll:2:\d+: error"),
        ('target datalayout = "e-i64:64"\n', "32-bit pointers"),
    ],
)
def test_faulty_ir_is_refused(command, text, message):
    Path("k.ll").write_text(text)
    assert re.search(message, command("k.ll", "--target", "hexagon", status=1).err)


@pytest.mark.parametrize(
    ("assumed", "step", "promise"),
    [
        ("__builtin_assume(n >= 16 && n <= 64); __builtin_assume(n % 8 == 0);", 1, ".trip 16, 64, 8"),
        ("__builtin_assume(n % 4 == 0);", 1, ".trip 4, 2147483644, 4"),
        ("__builtin_assume(n > 8 && n < 100);", 2, ".trip 5, 50, 1"),
        ("x = __builtin_assume_aligned(x, 8);", 1, ".aligned 8, x"),
        ("__builtin_assume((unsigned long)x % 16 == 0);", 1, ".aligned 16, x"),
        ("if (n == 77) __builtin_assume((unsigned long)x % 16 == 0);", 1, None),
    ],
)
def test_assumptions_become_promises(command, assumed, step, promise):
    text = serial(
        command, f"void f(short *restrict x, int n) {{ {assumed} for (int i = 0; i < n; i += {step}) x[i] *= 3; }}"
    )
    assert ".restrict x" in text
    assert re.findall(r"\.(?:trip|aligned) .*", text) == ([promise] if promise else [])


def test_exactly_the_volatile_accesses_are_observed():
    c = "int f(%s int *port, int *other, int n) { int s = 0; while (n--) s += *port + *other; return s; }"
    observed = []
    for qualifier in ("volatile", "_Atomic", ""):
        Path("k.c").write_text(c % qualifier)
        (routine,) = ppca.optimize("k.c", "hexagon", 1).routines
        observed.append(sum(op.observed for op in routine.ops))
    assert observed == [1, 2, 0]  # a sequentially consistent load orders the other too


def test_files_may_call_each_other_back(command):
    Path("a.c").write_text("int b(int); int a(int n) { return n ? b(n - 1) * 2 + n : 1; }")
    Path("b.c").write_text("int a(int); int b(int n) { return n ? a(n - 1) * 3 + n : 1; }")
    assert f"result = {(((1 * 3 + 1) * 2 + 2) * 3 + 3) * 2 + 4} " in command("run", "a.c", "b.c", "--set", "n=4").out


def test_globals_can_be_set_and_read(command):
    Path("k.c").write_text("int x[3], y; void f(void) { y = x[0] + x[2]; }")
    assert "buffer y = 12" in command("run", "k.c", "--set", "x=i32:5,6,7", "--set", "y=i32[1]").out
    assert "`y` is 4 bytes" in command("run", "k.c", "--set", "y=i32[2]", status=1).err


def test_hexagon_code_calls_and_is_called_by_clangs():
    """Each function of the program is compiled by ppca in turn, and the others by clang."""
    programs = Path(__file__).parent / "programs"
    c = (programs / "calls.c").read_text().replace("static ", "")
    declarations = re.sub(r"(?ms)^(OPAQUE [^{]*)\{(?:[^\n]*\}$|.*?^\})", r"\1;", c)
    callees, caller = c[: c.index("uint32_t run(")], declarations
    main = "unsigned run(unsigned, unsigned); long write(int, void *, long);"
    main += "int main(void) { unsigned r[] = {run(0x87654321, 0xfedcba98), run(6, 3)}; write(1, r, 8); return 0; }"
    expected = toolchain.run_on_host([programs / "calls.c", main], "-fwrapv")
    for ours, theirs in ((callees, caller), (caller, callees)):
        Path("ours.c").write_text(ours)
        built = ppca.optimize("ours.c", "hexagon", includes=programs).text
        others = (toolchain.compile_c(each, "-O1", f"-I{programs}") for each in (theirs, main))
        assert toolchain.run([built, *others]).output == expected


def test_a_table_of_static_functions_is_no_jump_table():
    Path("k.c").write_text("static int a(int x) { return x + 1; } int (*hook)(int) = a; void clear(void) { hook = 0; }")
    assert ppca.optimize("k.c", "c80").checks.proof.status == "passed"


def test_a_count_that_would_overrun_a_local_array_does_not_reject_the_build():
    Path("k.c").write_text(
        "void stop(void) __attribute__((noreturn));"
        "int f(int n) { int a[2] = {0}, *p = a; for (; n > 0; n--) *p++ = n; if (a[1] != 1) stop(); return a[0]; }"
    )
    assert ppca.load(ppca.optimize("k.c", "vliw3")).call("f", 2).value == 2
