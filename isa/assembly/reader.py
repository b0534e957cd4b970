"""Read assembly into a `Program`, or raise an `Error` that holds every fault of the file.

The stages: `source` sets comments apart, `expansion` runs macros and splits lines into `clauses`,
`grouping` forms packets, and `building` gives them their meaning.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TypeGuard

from isa.assembly import limits, source
from isa.assembly.building import Builder
from isa.assembly.clauses import Clause
from isa.assembly.expansion import Expander
from isa.assembly.faults import Faults
from isa.assembly.gnu_macros import GnuExpander
from isa.assembly.grouping import Unit, group
from isa.assembly.layout import UNLOADED
from isa.assembly.program import Define, Hint, Packet, Program, Statement
from isa.assembly.slots import with_slots
from isa.assembly.source import Line
from isa.assembly.symbols import Anchors, Symbols
from isa.assembly.ti_macros import TiExpander
from isa.assembly.unwritten import never_written
from isa.diagnostics import Diagnostic, Error, Span, raise_errors
from isa.machine import Machine
from isa.semantics import SCALAR
from isa.targets import DEFAULT, load_machine
from isa.values import Immediate

_NO_DEFINES: Mapping[str, str] = MappingProxyType({})
_MOST_BUILDS = 5
_TARGET = re.compile(
    r"""^\ufeff?[ \t]*+(?:(?:;|//|/?\*|\#)[ \t]*ppca:[ \t]*)?"""
    r"""\.target[ \t]+("[^"\r\n]+"|(?:(?!//|/\*)[^\s;])+)""",
    re.I | re.M,
)


def read_file(
    path: str | Path,
    target: str | Machine | None = None,
    include_dirs: Sequence[str | Path] = (),
    defines: Mapping[str, str] = _NO_DEFINES,
) -> Program:
    return read_text(source.load(Path(path)), str(path), target, include_dirs, defines)


def read_text(
    text: str,
    name: str = "<source>.p",
    target: str | Machine | None = None,
    include_dirs: Sequence[str | Path] = (),
    defines: Mapping[str, str] = _NO_DEFINES,
) -> Program:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    machine = machine_of(text, name, target)
    read = partial(_read, text, name, target is None, include_dirs, defines)
    if not machine.extended:
        return read(machine, False)
    with suppress(Error):
        return read(machine, True)
    try:
        program = read(machine.extended(), False)
    except Error as larger:
        raise min(_faults_of(read, machine) or larger, larger, key=lambda error: len(error.diagnostics)) from None
    return program if _has_vectors(program) else read(machine, False)


def on_one_machine(programs: Sequence[Program]) -> list[Program]:
    """If one of them needs its machine's extension, the others get that too."""
    larger = {each.machine.base: each.machine for each in programs if each.machine.base}
    return [replace(each, machine=larger[each.machine]) if each.machine in larger else each for each in programs]


def _faults_of(read: Callable[[Machine, bool], Program], machine: Machine) -> Error | None:
    try:
        read(machine, False)
    except Error as error:
        return error
    return None


def _has_vectors(program: Program) -> bool:
    """Or anything else that only the extension describes."""
    base = program.machine.base
    assert base
    ops = (op for each in program.statements if isinstance(each, Packet) for op in each.ops)
    listed = (item.register for each in program.statements if isinstance(each, Hint) for item in each.items)
    return any(op.form.family not in base.packing.families for op in ops) or any(r.width > SCALAR for r in listed)


def _read(
    text: str,
    name: str,
    names_target: bool,
    include_dirs: Sequence[str | Path],
    defines: Mapping[str, str],
    machine: Machine,
    hasty: bool,
) -> Program:
    """A `hasty` reading ends at the first thing that it does not understand."""
    serial = not name.endswith((".s", ".S"))
    faults = Faults(hasty=hasty)
    dialect = GnuExpander if machine.dialect == "gnu" else TiExpander
    expander = dialect(machine, [Path(folder) for folder in include_dirs], faults)
    expander.measure = partial(_measure, expander)
    try:
        expander.expand([*_definitions(defines, machine), *source.scan(text, name, machine.dialect)])
        statements = _build(group(expander.clauses, machine.dialect, faults), expander, serial, faults)
    except limits.Fatal as fatal:
        raise Error(*dict.fromkeys(faults.errors), *fatal.diagnostics) from None
    if names_target:
        faults.errors += _ignored_targets(statements, text)
    if faults.errors:
        raise_errors([*faults.errors, *never_written(statements, faults.errors)])
    statements = [replace(s, words=(machine.origin,)) if _names_target(s) else s for s in statements]
    slotted = tuple(with_slots(statements, machine.packing.nop.form))
    program = Program(machine, slotted, serial, name, tuple(faults.warnings), tuple(dict.fromkeys(expander.includes)))
    return replace(program, ordinary=bool(program.hints("ordinary")))


def machine_of(text: str, file: str, target: str | Machine | None) -> Machine:
    """It decides how the rest is scanned, so it is found first."""
    if isinstance(target, Machine):
        return target
    at, folder = None, Path()
    if target is None and (found := _TARGET.search(text)):
        row = text[found.start() :].partition("\n")[0]
        at = Span(
            file,
            text.count("\n", 0, found.start()) + 1,
            found.start(1) - found.start() + 1,
            row,
            len(found[1]),
        )
        target, folder = found[1].strip('"'), Path(file).parent
    try:
        return load_machine(target or DEFAULT, folder)
    except Error as error:
        raise Error(*(replace(fault, at=fault.at or at) for fault in error.diagnostics)) from None


def _names_target(statement: Statement) -> TypeGuard[Hint]:
    return isinstance(statement, Hint) and statement.kind == "target"


def _ignored_targets(statements: Sequence[Statement], text: str) -> Iterator[Diagnostic]:
    first = _TARGET.search(text)
    used = first[1].strip('"') if first else DEFAULT
    for hint in filter(_names_target, statements):
        if hint.words[0].lower() != used.lower():
            advice = "the first `.target` that starts a line of the main file decides"
            yield Diagnostic(f"the target is already `{used}`", hint.at, help=advice)


def _definitions(defines: Mapping[str, str], machine: Machine) -> Iterator[Line]:
    """`-D` as the first lines of the file, so that the output holds them too."""
    for number, (name, value) in enumerate(defines.items(), 1):
        code = f".set {name}, {value or 1}" if machine.dialect == "gnu" else f"{name} .set {value or 1}"
        yield Line(code, Span("<command line>", number, 1, code))


def _measure(expander: Expander, clauses: Sequence[Clause], name: str) -> Immediate | None:
    """Faults are dropped here, since the whole file's build finds them again."""
    statements = _build(group(clauses, expander.machine.dialect, Faults()), expander, False, Faults())
    return next((s.value for s in reversed(statements) if isinstance(s, Define) and s.name == name), None)


def _build(units: Sequence[Unit], expander: Expander, serial: bool, faults: Faults) -> list[Statement]:
    """Build again while that changes a distance in data, since one may be used before it is known."""
    machine = expander.machine
    anchors: Anchors = {}
    for _ in range(_MOST_BUILDS):
        symbols = Symbols(machine.dialect, expander.outline, anchors)
        builder = Builder(machine, symbols, serial, expander.commands, faults.hasty)
        try:
            builder.build(units)
        except limits.Fatal:
            faults.errors += builder.faults.errors
            raise
        found = {name: at for name, at in builder.anchors.items() if not at.section.startswith(UNLOADED)}
        if all(found.get(name) == anchors.get(name) for name in symbols.measured):
            faults.errors += builder.faults.errors
            return builder.statements
        anchors = found
    raise limits.Fatal(Diagnostic("the sizes of the data depend on themselves", expander.clauses[0].at))
