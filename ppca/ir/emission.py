"""From routines back to the statements of the programmer's file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import NamedTuple

from isa.assembly.program import (
    WHOLE_FILE,
    Comment,
    Declare,
    Define,
    Hint,
    Item,
    Label,
    Packet,
    Program,
    Reserve,
    Statement,
    Verbatim,
)
from isa.forms import Op
from isa.machine import Machine
from isa.semantics import Read, walk
from isa.values import Register, Unit
from ppca.ir.lines import with_line_directives
from ppca.ir.module import Module
from ppca.ir.routine import Block, Port, Routine
from ppca.ir.symbols import Symbols, symbols_of


class Annotation(NamedTuple):
    """What to print with a routine."""

    preamble: Sequence[Statement] = ()  # above its first label
    remarks: Sequence[Sequence[Statement]] = ()  # for each block, between its labels and its code


Annotator = Callable[[Routine, set[str]], Annotation]  # is also given the names that the file has taken


def emit_module(module: Module, annotate: Annotator = lambda routine, taken: Annotation()) -> Program:
    source, machine = module.source, module.source.machine
    taken = {*machine.registers, *_names([*source.statements, *module.trailer]), *_labels(module.routines)}
    statements: list[Statement] = [Hint("target", words=(machine.origin,))]
    statements += (Hint(kind) for kind in WHOLE_FILE if module.symbolic and source.hints(kind))
    for number, routine in enumerate(module.routines):
        if number in module.untouched:
            statements += module.untouched[number]
            continue
        routine, declarations = declare_variables(routine, machine, taken)
        preamble, remarks = annotate(routine, taken)
        statements += emit_routine(_introduced(routine, [*declarations, *preamble]), machine, remarks)
    output = Program(machine, (*statements, *module.trailer), serial=module.symbolic)
    return _with_references(source, output) if machine.dialect == "ti" else output


def _with_references(source: Program, output: Program) -> Program:
    """A name from another file needs no `.ref` while it is only jumped to, but does once it has become a value."""
    before, after = Symbols(source), Symbols(output)
    declared = {name for s in source.statements if isinstance(s, Declare) for name in s.names}
    names = sorted((before.targeted & after.taken.keys()) - before.taken.keys() - after.defined - declared)
    references = (Declare("external", (name,), f".ref {name}") for name in names)
    return replace(output, statements=(output.statements[0], *references, *output.statements[1:]))


def _introduced(routine: Routine, preamble: list[Statement]) -> Routine:
    """Put `preamble` just above the labels and directives that the routine starts with."""
    first, *rest = routine.blocks
    split = len(first.header)
    for index in reversed(range(split)):
        if isinstance(first.header[index], Label | Hint):
            split = index
        elif not isinstance(first.header[index], Comment):
            break
    return routine.with_blocks(
        [replace(first, header=(*first.header[:split], *preamble, *first.header[split:])), *rest]
    )


def _labels(routines: Iterable[Routine]) -> Iterator[str]:
    """With those that the passes have made."""
    for block in (block for routine in routines for block in routine.blocks):
        yield from (block.label, *block.end_labels, *_names([*block.header, *block.footer]))


def _names(statements: Iterable[Statement]) -> Iterator[str]:
    for statement in statements:
        match statement:
            case Label(name) | Define(name) | Reserve(name):
                yield name
            case Declare(_, names):
                yield from names
            case Verbatim(text):
                yield from text.split()[:1]
            case Packet(ops):
                yield from (name for op in ops for name in symbols_of(op))


def emit_routine(routine: Routine, machine: Machine, remarks: Sequence[Sequence[Statement]] = ()) -> list[Statement]:
    named = {name for op in routine.ops for name in symbols_of(op)}
    named |= {target for block in routine.blocks if _has_flow_hint(block) for target in block.targets}
    statements: list[Statement] = []
    for index, block in enumerate(routine.blocks):
        statements += _header(block, named)
        statements += _volatile(routine) if routine.volatile and not index else ()
        statements += remarks[index] if remarks else ()
        statements += _code(block, machine)
        statements += _footer(block)
    return list(with_line_directives(statements))


def _header(block: Block, named: set[str]) -> Iterator[Statement]:
    for statement in block.header:
        if block.entry and isinstance(statement, Hint) and statement.kind == "entry":
            statement = replace(statement, items=block.entry.items)
        yield statement
    if block.label in named and not any(isinstance(s, Label) and s.name == block.label for s in block.header):
        yield Label(block.label)
    if block.entry and block.entry.restricted:
        yield Hint("restrict", block.entry.restricted)
    for item, size in zip(block.entry.aligned, block.entry.alignments, strict=True) if block.entry else ():
        yield Hint("aligned", (item,), numbers=(size,))


def _volatile(routine: Routine) -> Iterator[Statement]:
    """For a later build of this output, whose pointers have other names than the source's."""
    addresses = walk(*(access.address for op in routine.ops if op.observed for access in op.memory))
    if pointers := dict.fromkeys(n.register for n in addresses if isinstance(n, Read) and n.register.kind):
        yield Hint("volatile", tuple(Item(register.name, register) for register in pointers))


def _code(block: Block, machine: Machine) -> Iterator[Statement]:
    unwritten = {controller.closer.form for controller in machine.controllers if controller.end}
    # An exit belongs to the packet before it, so a block that leaves needs one.
    packets = block.packets or ([] if block.falls else [(Op(machine.packing.nop.form),)])
    for number, packet in enumerate(packets, 1):
        if number == len(packets):
            yield from map(Label, block.end_labels)
        ops = tuple(op for op in packet if op.form not in unwritten)
        slots = max((op.form.settings.delay for op in ops if op.form.transfers_control), default=0)
        yield Packet(ops, ops[0].at, slots)


def _has_flow_hint(block: Block) -> bool:
    return any(isinstance(statement, Hint) for statement in block.footer)


def _footer(block: Block) -> Iterator[Statement]:
    if _has_flow_hint(block) and block.targets:
        yield Hint("cjump" if block.falls else "ujump", words=block.targets)
    if block.exit and block.exit.hint:
        yield replace(block.exit.hint, items=block.exit.items)
    yield from (statement for statement in block.footer if not isinstance(statement, Hint))


def variables_of(routine: Routine, machine: Machine) -> tuple[Register, ...]:
    """Those that need a declaration, in its order. A half needs none, unless pairs share a half and so are joined."""
    found: dict[tuple[Unit, ...], Register] = {}
    for register in sorted((r for r in routine.registers if r.virtual), key=lambda r: -len(r.units)):
        found.setdefault(register.units, register)
    pairs = [register for units, register in found.items() if len(units) > 1]
    owners = Counter(unit for pair in pairs for unit in pair.units)
    joined = [pair for pair in pairs if any(owners[unit] > 1 for unit in pair.units)]
    halves = {half.units: half for pair in joined for half in machine.halves(pair)}
    return (*halves.values(), *(each for units, each in found.items() if len(units) > 1 or units[0] not in owners))


def declare_variables(routine: Routine, machine: Machine, taken: set[str]) -> tuple[Routine, list[Hint]]:
    """Name each variable that is left apart from all in `taken`, so that the routine can be read again."""
    if not routine.symbolic:
        return routine, []
    spelled: dict[tuple[Unit, ...], Register] = {}
    declarations = []
    for register in variables_of(routine, machine):
        stem = register.name.replace(".", "_").replace(":", "_")
        variable = declared = register._replace(name=unused_name(stem, taken))
        if (register.units[0],) in spelled:
            declared = variable._replace(name=":".join(spelled[unit,].name for unit in reversed(register.units)))
        elif len(register.units) == 2:
            spelled |= {half.units: half for half in machine.halves(variable)}
        spelled[register.units] = variable
        declarations.append(Hint("reg", (Item(variable.name, declared),), (variable.kind,)))

    def respelled(op: Op) -> Op:
        return op.with_args(spelled.get(a.units, a) if isinstance(a, Register) else a for a in op.args)

    def items(listed: Iterable[Item]) -> tuple[Item, ...]:
        found = ((item, spelled.get(item.register.units)) for item in listed)
        return tuple(item._replace(register=variable) if variable else item for item, variable in found)

    def port(each: Port | None) -> Port | None:
        return each and replace(
            each, items=items(each.items), restricted=items(each.restricted), aligned=items(each.aligned)
        )

    blocks = (replace(b, entry=port(b.entry), exit=port(b.exit)) for b in routine.map_ops(respelled).blocks)
    return routine.with_blocks(blocks), declarations


def unused_name(stem: str, taken: set[str]) -> str:
    """`stem`, or else `stem_2` and so on. The name is added to `taken`."""
    name = next(n for n in chain([stem], (f"{stem}_{i}" for i in count(2))) if n not in taken)
    taken.add(name)
    return name
