"""Small sources for the allocator's tests, and a way to hold a build against the simulator."""

from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program

OPERATIONS = {
    "hexagon": ("r", "{v} = add(r0,#{n})", "r0 = add(r0,{v})", "jumpr r31"),
    "vliw3": ("r", "ADD {v},r0,{n}", "ADD r0,r0,{v}", "RET"),
    "c80": ("d", "{v} = d5 + {n}", "d5 = d5 + {v}", "br = iprs"),
}


def source(target, *lines):
    return "".join(f"{line}\n" if line.endswith(":") else f"\t{line}\n" for line in _file(target, lines))


def _file(target, lines):
    export = ".global f" if target == "c80" else ".globl f"
    return [f".target {target}", ".linear", export, *(line for text in lines for line in text.split("\n"))]


def crowd(target, count):
    """Declarations, code that makes `count` values from the result register, and code that sums them."""
    kind, make, use, _ = OPERATIONS[target]
    names = [f"v{n}" for n in range(count)]
    making = "\n".join(make.format(v=name, n=n + 1) for n, name in enumerate(names))
    return f".reg {kind} {', '.join(names)}", making, "\n".join(use.format(v=name) for name in names)


def crowded(target, count):
    declarations, making, using = crowd(target, count)
    return source(target, declarations, "f:", making, using, OPERATIONS[target][3])


def built(text, level="1", **options):
    return build(read_text(text, "k.p"), Options(level, **options))


def operations(result):
    return [op for routine in result.routines for op in routine.ops]


def run_both(text, result, **settings):
    """The output's run, which agrees with the source's and gives back the callee-saved registers."""
    convention = result.source.machine.convention
    marks = {r.name: 0x5A000 + number for number, r in enumerate(convention.saved) if r.kind}
    before, after = (Program([p]).run("f", marks | settings) for p in (read_text(text), result.program))
    assert after.value == before.value
    for name in (*marks, convention.stack.name):
        assert after.registers[name] == before.registers[name], name
    return after
