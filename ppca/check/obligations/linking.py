"""The linker may do with the output whatever it could do with the source.

It may replace a weak symbol, drop a section group, and load position-independent code anywhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from isa.assembly.placement import exported_names
from isa.assembly.program import Define, Label, Program, Reserve, Verbatim
from isa.assembly.sections import RELOCATED_CONSTANTS
from isa.diagnostics import Diagnostic, Span
from isa.forms import ImmediateOperand
from isa.values import Immediate
from ppca.check.flow import Flow
from ppca.check.interface import entries
from ppca.check.symbols import UNWINDER_TABLES, Reference, declared, in_sections, public_names, references

VISIBILITIES = (".hidden", ".protected", ".internal")


def keeps_symbols(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    """Both define the same symbols for other files, with the same binding and visibility."""
    ours, theirs = _symbol_table(source), _symbol_table(output)
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            was, now = (table.get(name, "not exported") for table in (ours, theirs))
            at = _definitions(output.listing.program).get(name) or _definitions(source.listing.program).get(name)
            yield Diagnostic(f"`{name}` is {was} in the source and {now} in the output", at)


def _symbol_table(flow: Flow) -> dict[str, str]:
    """In words, what other files see of each symbol that is not an ordinary private or undefined one."""
    program = flow.listing.program
    defined = _definitions(program)
    traits: dict[str, set[str]] = defaultdict(set)
    for name in flow.listing.weak | (exported_names(program) & defined.keys()):
        traits[name] = {"weak" if name in flow.listing.weak else "global", *(() if name in defined else ["undefined"])}
    for _, section, statement in in_sections(program):
        if isinstance(statement, Verbatim) and statement.text.startswith(VISIBILITIES):
            directive, *names = re.split(r"[\s,]+", statement.text.strip())
            for name in names:
                traits[name].add(directive[1:])
        elif isinstance(statement, Label) and statement.name in traits and section.group:
            traits[statement.name].add(f"in the group `{section.group}`")
        elif isinstance(statement, Define) and statement.name in traits:
            traits[statement.name].add(f"equal to `{Immediate(statement.value.constant, statement.value.symbols)}`")
    return {name: ", ".join(sorted(words)) for name, words in traits.items()}


def _definitions(program: Program) -> dict[str, Span | None]:
    return {s.name: s.at for s in program.statements if isinstance(s, Label | Reserve | Define)}


def keeps_routines_apart(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    """Whoever can take the addresses of two routines can compare them. Two entries of one routine may meet."""
    ours, theirs = source.listing.labels, output.listing.labels
    firsts: dict[int, str] = {}
    for name in sorted(public_names(source.listing.program) & ours.keys() & theirs.keys()):
        first = firsts.setdefault(theirs[name], name)
        a, b = ours[first], ours[name]
        if a != b and source.reach([a]).isdisjoint(source.reach([b])):
            at = output.listing.packets[theirs[name]].at
            yield Diagnostic(f"`{first}` and `{name}` have one address in the output and two in the source", at)


def keeps_routines_in_their_sections(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    """A linker script places code by its section, and a symbol's type decides how others may call it."""
    ours, theirs = _routine_table(source), _routine_table(output)
    for name in sorted(ours.keys() & output.listing.labels.keys()):
        if (was := ours[name]) != (now := theirs.get(name, "a plain label")):
            at = _definitions(output.listing.program)[name]
            yield Diagnostic(f"`{name}` is {was} in the source and {now} in the output", at)


def _routine_table(flow: Flow) -> dict[str, str]:
    listing, typed = flow.listing, declared(flow.listing.program, "function")
    routines = (listing.functions | listing.exported) & listing.labels.keys()
    return {
        label.name: f"{'a function' if label.name in typed else 'untyped'} in `{section.name}`"
        for _, section, label in in_sections(listing.program)
        if isinstance(label, Label) and label.name in routines
    }


def keeps_weak_references(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    """A call that the linker may send elsewhere is not resolved, and no other call becomes one."""
    ours, theirs = _replaceable(source), _replaceable(output)
    running = source.reach((entry.position for entry in entries(source.listing.program)), into_calls=True)
    for name, found in ours.items():
        if name not in theirs and any(each.is_branch and each.position in running for each in found):
            yield Diagnostic(f"the linker may replace `{name}`, and the output does not let it", found[0].at)
    for name in sorted(theirs.keys() & output.listing.weak - ours.keys()):
        yield Diagnostic(f"only the output refers to the weak symbol `{name}`", theirs[name][0].at)


def _replaceable(flow: Flow) -> dict[str, list[Reference]]:
    found = defaultdict(list)
    for reference in references(flow.listing.program):
        for name in reference.names:
            if name in flow.listing.weak or reference.value.through_stub:
                found[name].append(reference)
    return found


def keeps_groups_apart(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    """The private labels of a group vanish with it, so only the group itself may name them."""
    allowed = {crossing for crossing, _ in _crossings(source.listing.program)}
    for (outside, group, name), reference in _crossings(output.listing.program):
        if (outside, group, name) not in allowed:
            yield Diagnostic(f"`{name}` lies in the group `{group}`, which the linker may drop", reference.at)


def _crossings(program: Program) -> Iterator[tuple[tuple[str, str, str], Reference]]:
    exported = exported_names(program)
    groups = {s.name: at.group for _, at, s in in_sections(program) if isinstance(s, Label) and at.group}
    for reference in references(program) if groups else ():
        for name in reference.names:
            if name not in exported and groups.get(name, reference.section.group) != reference.section.group:
                yield (reference.section.group, groups[name], name), reference


def stays_position_independent(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    """The loader cannot mend an address in code or in a read-only table. Only ELF has shared libraries."""
    if source.machine.dialect == "gnu" and not any(map(_is_absolute, references(source.listing.program))):
        for reference in filter(_is_absolute, references(output.listing.program)):
            message = f"the source could go into a shared library, and `{reference.value}` is an absolute address"
            yield Diagnostic(message, reference.at)


def _is_absolute(reference: Reference) -> bool:
    value, op, section = reference.value, reference.op, reference.section
    if op is None and (section.writable or section.name.startswith((*UNWINDER_TABLES, RELOCATED_CONSTANTS))):
        return False
    operands = zip(op.form.operands, op.args, strict=True) if op else ()
    if any(arg is value and isinstance(kind, ImmediateOperand) and kind.reach for kind, arg in operands):
        return False
    return sum(times for name, times in value.symbols if "@" not in name) != 0
