"""-Os, and the frames that ppca adds, keep what linkers, unwinders, interrupts and devices rely on."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from bench import toolchain
from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.regalloc.programs import crowd
from tests.support.stepping import DEVICE, accesses, frameless, unwind_everywhere
from tests.support.toolchain import require_toolchain

HERE = Path(__file__).parent
LINUX = "--target=hexagon-unknown-linux-musl"
SWITCH = """
void put(int, int, int);
INLINE void pick(unsigned x) {
    switch (x) {
        case 0: put(11, 205, 3); break; case 1: put(17, 906, 4); break; case 2: put(23, 107, 9); break;
        case 3: put(91, 308, 1); break; case 4: put(45, 509, 7); break; case 5: put(37, 710, 2); break;
        case 6: put(71, 911, 8); break; case 7: put(13, 112, 5); break; case 8: ONCE(19, 313, 6); break;
    }
}
"""
CATCHING = ("__cxa_begin_catch", "__cxa_end_catch", "__gxx_personality_v0")
CALLS = [(100 + n * n * 7, 70000 + n * n * n * 13) for n in range(12)]


@pytest.fixture(autouse=True)
def _tools():
    require_toolchain()


def compiled(name, *flags):
    return toolchain.compile_c(HERE / "unsafe" / name, *flags)


def small(text, name="input.s", ordinary=False):
    return build(replace(read_text(text, name, "hexagon"), ordinary=ordinary), Options("s"))


def kinds(result):
    return {change.kind for change in result.module.changes}


def linked(folder, sources, *flags):
    """Without the runtime. A link that fails, or that needs the loader to write into code, raises."""
    paths = [folder / f"{number}.o" for number in range(len(sources))]
    for path, text in zip(paths, sources, strict=True):
        path.write_bytes(toolchain.assemble(text))
    done = subprocess.run(["ld.lld-22", "-z", "text", *flags, *paths, "-o", "-"], capture_output=True, check=False)
    assert not done.returncode, done.stderr.decode()
    return done.stdout


def printing(statements, *prototypes):
    """A `main` of these statements, and a `put` that prints its arguments."""
    return toolchain.compile_c(
        f"""long write(int, const void *, unsigned long); {" ".join(prototypes)}
        void put(int a, int b, int c) {{ int all[] = {{a, b, c}}; write(1, all, sizeof all); }}
        int main(void) {{ {statements}; return 0; }}""",
        "-O1",
    )


def assert_same_output(source, output, *others):
    before, after = (toolchain.run([text, *others]) for text in (source, output))
    assert before.output
    assert (after.status, after.output) == (before.status, before.output)


# The linker


def test_groups_share_no_subroutine(tmp_path):
    source, other = (compiled("comdat.cpp", "-Os", "-fno-exceptions", *flags) for flags in ((), ("-DOTHER",)))
    assert "_Z3twoPi" in toolchain.symbols(linked(tmp_path, [other, small(source).text]))


def test_a_table_is_dropped_with_its_group(tmp_path):
    flags = ("-O2", "-fno-exceptions", "-DONCE(a,b,c)=put(a,b,c),put(c,b,a)", "-DINLINE=__attribute__((used)) inline")
    (path := tmp_path / "pick.cpp").write_text(SWITCH)
    source = toolchain.compile_c(path, *flags)
    result = small(source)
    assert "switch cases" in kinds(result)
    rest = ".globl _start, _Z3putiii\n_start:\n_Z3putiii: jumpr r31\n"
    once, twice = (linked(tmp_path, [source, *more, rest], "-s") for more in ((), (result.text,)))
    assert len(twice) == len(once)


def test_a_table_is_collected_with_its_routine(tmp_path):
    text = SWITCH.replace("ONCE", "missing") + SWITCH.replace("pick", "_start").replace("ONCE", "put")
    result = small(
        toolchain.compile_c("void missing(int, int, int);" + text, "-O2", "-DINLINE=", "-ffunction-sections")
    )
    assert [change.routine for change in result.module.changes if change.kind == "switch cases"] == ["pick", "_start"]
    assert "pick" not in toolchain.symbols(linked(tmp_path, [result.text, frameless("put")], "--gc-sections"))


@pytest.mark.parametrize("callee", ["put", "put@PLT"])
def test_a_file_without_absolute_addresses_still_makes_a_shared_library(tmp_path, callee):
    source = compiled("shared_library.c", "-O2", "-fPIC").replace(" g\n", f" {callee}\n")
    result = small(source, ordinary=True)
    assert any(change.table_bytes for change in result.module.changes)
    assert set(re.findall(r"put\S*", result.text)) == {callee}
    linked(tmp_path, [result.text], "-shared")
    assert_same_output(source, result.text, printing("f(0)", "void f(int);"))


def test_a_shared_library_keeps_callees_and_strings_out_of_its_tables(tmp_path):
    calls = "".join(f'{"put" if n % 2 else "other"}("{n:02}"[x], {a}, {b});' for n, (a, b) in enumerate(CALLS))
    text = f"void put(int, int, int); void other(int a, int b, int c) {{ put(c, a, b); }} void f(int x) {{ {calls} }}"
    source = toolchain.compile_c(text, "-O2", "-fPIC", "-fno-inline")
    result = small(source)
    linked(tmp_path, [result.text], "-shared")
    assert_same_output(source, result.text, printing("f(0); f(1)", "void f(int);"))


def test_a_table_of_callees_goes_where_the_loader_may_write(tmp_path):
    callees = ["other", "put", "third"]
    rows = ((a, b, a * n, callees[a % 3]) for n, (a, b) in enumerate(CALLS * 2))
    calls = "".join("r0 = #{}\nr1 = #{}\nr2 = #{}\ncall {}\n".format(*row) for row in rows)
    source = f".globl f\nf: allocframe(#0)\n{calls}dealloc_return\n"
    result = small(source)
    assert ".data.rel.ro" in result.text
    linked(tmp_path, [result.text], "-shared")
    others = "void f(void), put(int, int, int); void third(int a) { put(a, a, 0); }"
    others += "void other(int a, int b, int c) { put(c, a, b); }"
    assert_same_output(source, result.text, printing("f()", others))


def test_no_new_jump_goes_by_a_weak_name():
    tail = "r0 = mpyi(r0,r0)\nr0 = brev(r0)\nr0 = add(r0,##70001)\nr0 = xor(r0,r1)\n"
    source = f""".globl f\n.weak g
        f: p0 = cmp.eq(r0,#0)\nif (p0) jump .Lzero\nr1 = #5\n{tail}jump .Lend\n.Lzero: r1 = mpyi(r1,r1)\n{tail}
        g:\n.Lend: r0 = add(r0,#1)\njumpr r31\n"""
    driver = printing("put(f(0, 3), f(1, 3), g())", "int f(int, int); int g(void) { return 7; }")
    assert_same_output(source, small(source).text, driver)


def test_a_subroutine_is_not_added_beyond_the_label_that_ends_its_section():
    run = "r0 = mpyi(r0,r0)\nr0 = brev(r0)\nr0 = add(r0,##70001)\nr0 = xor(r0,r1)\nr0 = add(r0,##80001)\n"
    body = "".join(f".globl {name}\n{name}: allocframe(#0)\n{run}dealloc_return\n" for name in "fgh")
    assert "procedural abstraction" in kinds(small(body))
    output = small(f"{body}.globl end\nend:\n").text
    assert toolchain.symbols(toolchain.assemble(output))["end"] == toolchain.text_bytes(output)


# Addresses of code and of tables


def switch(after=""):
    cases = "".join(f".Lc{n}: r0 = #{a}\nr1 = ##{b}\nr2 = #3\njump put\n" for n, (a, b) in enumerate(CALLS))
    table = ", ".join(f".Lc{n}" for n in range(len(CALLS)))
    dispatch = f"p0 = cmp.gtu(r0,#{len(CALLS) - 1})\nif (p0) jumpr r31\nr3 = memw(r0<<#2+##.Lcases)\njumpr r3\n"
    start = ".section .rodata\n.p2align 2\n.Lbefore: .word 1"
    return f".globl f\nf: {dispatch}{cases}{start}\n.Lcases: .word {table}\n.Lafter: .word 2\n{after}\n"


@pytest.mark.parametrize(
    ("word", "use"),
    [
        (".Lc3", "((void (*)(void))word)()"),
        (".Lcases", "((void (**)(void))word)[2]()"),
        (".Lbefore+8", "(*(void (**)(void))word)()"),
        (".Lafter-.Lbefore", "put(word, 0, 0)"),
    ],
)
def test_what_other_data_names_in_a_switch_stays(word, use):
    assert "switch cases" in kinds(small(switch(), ordinary=True))
    source = switch(f".data\n.globl word\nword: .word {word}")
    driver = printing(f"f(3); f(4); {use}", "void f(int); extern int word;")
    assert_same_output(source, small(source, ordinary=True).text, driver)


def test_a_jump_table_that_may_be_written_is_still_read():
    result = small(switch().replace(".section .rodata", ".data"))
    assert "switch cases" not in kinds(result)


# Unwinding


def call_ranges(assembly):
    """The start, the end and the landing pad of each row of the first routine's table."""
    rows = " ".join(re.findall(r"\.uleb128 (\S+)", assembly))
    return re.findall(r"(\S+)-\.Lfunc_begin0 (\S+)-\1 (\S+)-\.Lfunc_begin0", rows)


def test_a_call_stays_in_its_try_block():
    output = small(compiled("try_scopes.cpp", "-O2", LINUX)).text
    # `may` throws as an unwinder would: it finds its return address in the table, and resumes at that landing pad.
    search = "".join(
        f"p0 = cmp.gtu(r31,##{start})\np1 = cmp.gtu(r31,##{end})\np0 = and(p0,!p1)\nif (p0) jump {pad}\n"
        for start, end, pad in call_ranges(output)[:2]
    )
    mock = f".text\n.globl may\nmay: {search}jumpr r31\n"
    mock += frameless(*CATCHING)
    outcome = toolchain.run([output + mock, printing("put(f(3, 0, 0), f(2, 0, 0), 0)", "int f(int, int, int);")])
    assert outcome.output[::4] == bytes([111, 222, 0])


def test_a_landing_pad_finds_its_registers(tmp_path):
    output = small(compiled("landing_pad.cpp", "-O2", LINUX)).text
    mock = (HERE / "unsafe" / "landing_pad_mock.s").read_text()
    assert toolchain.execute(linked(tmp_path, [output, mock])).returncode == 42


def test_similar_calls_within_one_range_still_reach_their_landing_pad(tmp_path):
    calls = "".join(f"put({a}, p[0] * p[1], p[2] + 70001);" for a, _ in CALLS)
    text = "void put(int, int, int); int f(int *p, int a, int b) { try { CALLS } catch (...) { return a; } return b; }"
    (path := tmp_path / "range.cpp").write_text(text.replace("CALLS", calls))
    result = small(toolchain.compile_c(path, "-O2", LINUX))
    (start, end, pad), *_ = call_ranges(result.text)
    within = f"p0 = cmp.gtu(r31,##{start})\np1 = cmp.gtu(r31,##{end})\np0 = and(p0,!p1)\n"
    throwing = f"p1 = cmp.eq(r0,##{CALLS[7][0]})\np0 = and(p0,p1)\nif (p0) jump {pad}\njumpr r31\n"
    output = f"{result.text}.text\n_Z3putiii: {within}{throwing}{frameless(*CATCHING)}"
    driver = printing("int p[3] = {0}; put(_Z1fPiii(p, 42, 7), 0, 0)", "int _Z1fPiii(int *, int, int);")
    assert toolchain.run([output, driver]).output[0] == 42


def test_compiled_frames_stay_described():
    result = small(compiled("unwinding.cpp", "-O2", LINUX))
    own = range(toolchain.text_bytes(result.text))  # clang's directives hold only at calls
    assert unwind_everywhere([result.text, frameless("_Z3putii")], "_Z1fv", skipped=own) == 10


FRAME = "allocframe(#8)\n.cfi_def_cfa r30, 8\n.cfi_offset r31, -4\n.cfi_offset r30, -8\n"
OPENING = ".cfi_startproc\n.cfi_def_cfa r29, 0\n"


@pytest.mark.parametrize("framed", [True, False])
def test_an_unwinder_gets_through_new_subroutines(framed):
    run = "r0 = mpyi(r0,r0)\nr0 = brev(r0)\nr0 = add(r0,##70001)\nr0 = xor(r0,r1)\nr0 = add(r0,##80001)\n"
    body = "".join(f"{run}{other}\n" for other in ("r1 = brev(r0)", "r1 = abs(r0)", "r1 = cl0(r0)", "r1 = ct0(r0)"))
    code = f"{FRAME}{body}dealloc_return" if framed else f"{body}jumpr r31"
    result = small(f".globl f\nf: {OPENING}{code}\n.cfi_endproc\n", ordinary=True)
    assert ("procedural abstraction" in kinds(result)) == framed
    assert unwind_everywhere([result.text], "f") > 20


DESCRIBED = {
    "leaf": "{making}\nif (p0) jumpr r31\n{using}\njumpr r31",
    "frame pointer": f"{FRAME}{{making}}\ncall g\nif (p0) dealloc_return\n{{using}}\ndealloc_return",
    "stack pointer": """r29 = add(r29,#-ROOM)\n.cfi_adjust_cfa_offset ROOM\nmemw(r29+#4) = r31\n.cfi_rel_offset lr, 4
        {making}\ncall g\nif (!p0) jump .Lon\nr31 = memw(r29+#4)\n.cfi_remember_state\n.cfi_restore 31
        r29 = add(r29,#ROOM)\n.cfi_def_cfa_offset 0\njumpr r31\n.cfi_restore_state
        .Lon: {using}\nr31 = memw(r29+#4)\nr29 = add(r29,#ROOM)\n.cfi_def_cfa_offset 0\n.cfi_restore r31\njump g""",
}


def described(shape, count):
    declarations, making, using = crowd("hexagon", count)
    test = "p0 = cmp.eq(v0,#1)\nif ("
    code = DESCRIBED[shape].format(making=making, using=using).replace("if (", test)
    return f".target hexagon\n.set ROOM, 16\n{declarations}\n.globl f\nf: {OPENING}{code}\n.cfi_endproc\n"


@pytest.mark.parametrize("level", "02s")
@pytest.mark.parametrize(("shape", "count"), [("leaf", 20), ("leaf", 31), ("frame pointer", 14), ("stack pointer", 3)])
def test_saves_and_spills_get_their_directives(shape, count, level):
    result = build(read_text(described(shape, count), "k.p"), Options(level, spill=True))
    assert ".cfi_offset r16" in result.text
    for argument in (0, 1):
        assert unwind_everywhere([result.text, frameless("g")], "f", argument) > 4


def test_a_directive_that_is_not_understood_rules_out_a_frame():
    text = described("leaf", 20).replace(OPENING, f"{OPENING}.cfi_escape 0x0c, 29, 0\n")
    with pytest.raises(Error, match="out of registers") as caught:
        build(read_text(text, "k.p"), Options("1"))
    assert any(".cfi_escape" in note for _, note in caught.value.diagnostics[0].notes)


def test_the_call_of_a_new_subroutine_has_the_line_of_its_site(tmp_path):
    call = "put(p[1] * p[2] + p[3], p[4] ^ p[5] * p[6], p[7] * p[8] - p[9])"
    uses = ("p[0] = {};", "p[11] *= {};", "p[{}] = 1;", "p[33] >>= {};")
    text = "\n".join(["int put(int, int, int);", "void f(int *p) {", *(use.format(call) for use in uses), "}"])
    result = small(toolchain.compile_c(text, "-O1", "-g"), ordinary=True)
    assert "procedural abstraction" in kinds(result)
    (path := tmp_path / "f.o").write_bytes(toolchain.assemble(result.text))
    code = subprocess.run(["llvm-objdump-22", "-d", path], capture_output=True, text=True, check=True).stdout
    calls = re.findall(r"^ *(\w+):.*\bcall", code, re.MULTILINE)
    found = subprocess.run(["llvm-addr2line-22", "-e", path, *calls], capture_output=True, text=True, check=True).stdout
    assert list(dict.fromkeys(re.findall(r":(\d+)", found))) == ["3", "4", "5", "6"]


def test_a_register_that_is_saved_without_a_directive_is_not_used():
    calls = "".join(f"r0 = #{a}\nr1 = ##{b}\ncall put\n" for a, b in CALLS)
    code = f"{FRAME}memd(r29+#0) = r17:16\n{calls}r17:16 = memd(r29+#0)\ndealloc_return"
    result = small(f".globl f\nf: {OPENING}{code}\n.cfi_endproc\n")
    assert "cascade" in kinds(result)
    assert unwind_everywhere([result.text, frameless("put")], "f") > 40


# Observed accesses


@pytest.mark.parametrize(
    ("kind", "between"), [("cascade", [""]), ("procedural abstraction", ["", "r5 = brev(r5)\n"] * 2)]
)
def test_a_device_sees_the_same_accesses_from_shared_code(kind, between):
    def transfer(n):
        """The order of the loads is the opposite of that in which they are needed, and one is never used."""
        reads = f"r2 = memub(r0+#{n + 64})\nr3 = memh(r0+#8)\nr4 = memw(r0+#12)\nr1 = memw(r0+#16)\n"
        sums = "r1 = mpyi(r1,r1)\nr1 = add(r1,r3)\nr1 = xor(r1,r2)\nr5 = add(r5,r1)\n"
        return f"{reads}{sums}memw(r0+#4) = r1\nmemb(r0+#0) = r2\n{between[n % len(between)] * n}"

    code = f"allocframe(#0)\nr5 = #0\n{''.join(map(transfer, range(8)))}r0 = r5\ndealloc_return"
    source = f".globl f\nf:\n// ppca: .entry r0\n{code}\n// ppca: .uexit r0\n"
    result, device = small(source), '.section .device,"aw"\n.space 256\n'
    assert kind in kinds(result)
    before, after = (
        [access[:3] for access in accesses([text, device], "f", DEVICE) if 0 <= access.address - DEVICE < 256]
        for text in (source, result.text)
    )
    assert len(before) == 8 * 6
    assert after == before


def test_a_frame_is_made_with_its_first_stores_and_freed_after_its_last_load():
    run = "r0 = mpyi(r0,r0)\nr0 = brev(r0)\nr0 = add(r0,##70001)\nr0 = xor(r0,r16)\nr0 = add(r0,##80001)\n"
    opening = "{ memd(r29+#-16) = r17:16; r16 = r0; allocframe(#8) }\n"
    closing = "r2 = r29\nr1 = mpyi(r0,#0)\nr2 = add(r2,r1)\n{ r17:16 = memd(r2+#0); deallocframe }\njumpr r31\n"
    result = small("".join(f".globl {name}\n{name}: {opening}{run}{closing}" for name in "fgh"), ordinary=True)
    assert "procedural abstraction" in kinds(result)
    made = list(accesses([result.text], "g", 3))
    assert [access.stores for access in made] == [True, False]
    assert all(access.address >= access.stack for access in made)


# Registers


def test_a_cascade_beside_a_local_callee_with_a_frame():
    calls = "".join(f"r0 = #{a}\nr1 = ##{b}\nr2 = #0\ncall put\n" for a, b in CALLS)
    local = "local: allocframe(#0)\ncall put\ndealloc_return\n"
    source = f".globl f\nf: allocframe(#0)\ncall local\n{calls}dealloc_return\n{local}"
    assert_same_output(source, small(source).text, printing("f(1, 2, 3)", "void f(int, int, int);"))


def test_a_callee_that_is_known_to_spare_registers_is_called_by_name():
    names = [f"g{n}" for n in range(len(CALLS))]
    calls = "".join(f"r1 = #{a}\nr2 = ##{b}\ncall {name}\n" for name, (a, b) in zip(names, CALLS, strict=True))
    callees = "".join(f".globl {name}\n{name}: r0 += mpyi(r1,r2)\nr6 = #1\njumpr r31\n" for name in names)
    source = f".globl f\nf: allocframe(#0)\n{calls}r0 = add(r0,r3)\nr1 = ##g0\ndealloc_return\n{callees}"
    driver = printing("put(f(1, 2, 3, 4), 0, 0)", "int f(int, int, int, int);")
    assert_same_output(source, small(source).text, driver)


def test_a_shared_tail_gets_the_registers_that_it_reads():
    source = (HERE / "refused" / "shared_tail.s").read_text()
    assert_same_output(source, small(source).text, printing("put(f(5), g(6), 0)", "int f(int), g(int);"))


@pytest.mark.parametrize("ordinary", [False, True])
def test_a_label_that_is_both_called_and_jumped_to(ordinary):
    run = "r0 = mpyi(r0,r7)\nr0 = brev(r0)\nr0 = add(r0,##70001)\nr0 = xor(r0,r7)\nr0 = add(r0,##80001)\n"
    source = f""".globl f, g
        f: allocframe(#0)\nr7 = #3\nr8 = r0\ncall step\n{run}r0 = add(r0,r8)\ncall step\n{run}dealloc_return
        g: r7 = #5\n{run}p0 = tstbit(r0,#3)\nif (p0) jump step\nr7 = #9\n{run}jump step
        step: {run}jumpr r31\n"""
    driver = printing("for (int i = 0; i < 9; i++) put(f(i), g(i), 0)", "int f(int), g(int);")
    assert_same_output(source, small(source, ordinary=ordinary).text, driver)


def test_a_file_of_data_alone():
    source = ".data\n.globl t\nt: .word 1, 2, 3\n"
    assert toolchain.assemble(small(source).text) == toolchain.assemble(source)


def test_the_address_of_a_jump_table_is_no_argument_of_a_tail_call():
    names = [f"sort{number}" for number in range(6)]
    cases = "".join(f"case {number}: {name}(how, data, n); break;" for number, name in enumerate(names))
    source = "".join(f"void {name}(unsigned char *, int *, int);" for name in names)
    source += f"void sort(unsigned char *how, int *data, int n) {{ switch (*how) {{ {cases} }} }}"
    result = small(toolchain.compile_c(source, "-O2", "-fPIC"))
    assert kinds(result) - {"packing"}
    assert result.report["checks"] == {"proof": "passed", "simulation": "passed"}


def test_a_run_may_end_in_a_call_to_a_local_routine_with_a_frame():
    run = "r0 = mpyi(r0,r0)\nr0 = brev(r0)\nr1 = add(r0,##70001)\nr0 = xor(r0,r1)\ncall step\n"
    callers = "".join(
        f"{name}: allocframe(#0)\nr0 = add(r0,#{n})\n{run}dealloc_return\n" for n, name in enumerate("fgh")
    )
    source = f".globl f, g, h\n{callers}step: allocframe(#0)\nr0 = add(r0,r1)\ndealloc_return\n"
    result = small(source, ordinary=True)
    assert "call step" not in result.text
    assert_same_output(source, result.text, printing("put(f(5), g(6), h(7))", "int f(int), g(int), h(int);"))
