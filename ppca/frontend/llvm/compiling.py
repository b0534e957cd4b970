"""From LLVM IR to a serial program for a machine, which from there is a source like any other."""

import re
from collections.abc import Iterator, Sequence

from isa.assembly.program import Align, Comment, Declare, Hint, Program, Statement, Verbatim
from isa.diagnostics import Diagnostic, Error, Span, raise_errors
from isa.machine import Machine
from ppca.frontend.llvm.banks import avoid_moves, place_pointers
from ppca.frontend.llvm.calling import Signature
from ppca.frontend.llvm.combining import combine_steps, propagate_copies
from ppca.frontend.llvm.data import binding, definition, section
from ppca.frontend.llvm.demands import ignore_unneeded_bits
from ppca.frontend.llvm.emission import emit_routine
from ppca.frontend.llvm.induction import reduce_strength
from ppca.frontend.llvm.lowering import Lowering, runtime
from ppca.frontend.llvm.phis import eliminate_phis
from ppca.frontend.llvm.products import expand_products
from ppca.frontend.llvm.reading import read_module
from ppca.frontend.llvm.selection import selector_for
from ppca.frontend.llvm.symbols import Symbols, identifier
from ppca.frontend.llvm.syntax import WORD, Function, Module, addresses_in
from ppca.ir.graphs import reachable


def compile_ir(text: str, file: str, machine: Machine, called_back: bool = False) -> Program:
    """It is `called_back` if it is to run, as it stands, with a file that it calls and that calls it."""
    check_layout(text, file, machine)
    module = read_module(text, file)
    symbols, faults = Symbols(module, machine), list[Diagnostic]()
    callers = _callers(module, called_back)
    code: list[Statement] = []
    callees: dict[str, Signature] = {}
    pending = [each for each in module.functions.values() if each.blocks and "available_externally" not in each.linkage]
    for function in pending:
        try:
            lowering = Lowering(function, module, symbols, selector_for(machine), callers.get(function.name, ()))
            code += _routine(lowering)
        except Error as error:  # the other functions may have faults to report too
            faults += error.diagnostics
            continue
        callees |= lowering.callees
        pending += (each for name in lowering.callees if (each := runtime().get(name)) and each not in pending)
    raise_errors(faults)
    data = [s for each in module.variables if each.initial is not None for s in definition(each, symbols)]
    promises = (Hint("target", words=(machine.origin,)), Hint("linear"), Hint("ordinary"), Hint("spill"))
    statements = (
        *promises,
        *_externals(module, pending, symbols, callees),
        *code,
        *[Comment(None)] * bool(data),
        *data,
    )
    return Program(machine, statements, True, file, tuple(symbols.warnings), ordinary=True, compiled=True)


def _callers(module: Module, called_back: bool) -> dict[str, set[str]]:
    """Of each function, those from which calls lead to it. A call by pointer, which has no name, may lead to any
    whose address is taken."""
    names = ["", *module.functions]
    position = {name: number for number, name in enumerate(names)}
    values = [each.initial for each in module.variables if each.initial is not None]
    values += (each for function in module.functions.values() for each in function.instructions)
    taken = {symbol for value in values for symbol in addresses_in(value)}
    callers = [[0] * (called_back or name in taken) for name in names]
    for function in module.functions.values():
        callees = (each.callee for each in function.instructions if each.opcode == "call")
        for callee in callees if function.blocks else [""] * (called_back and not function.name.startswith("llvm.")):
            callers[position.get(callee, 0)].append(position[function.name])
    return {name: {names[each] for each in reachable(callers, [position[name]])} for name in module.functions}


def _routine(lowering: Lowering) -> Iterator[Statement]:
    function, selector, machine = lowering.function, lowering.selector, lowering.symbols.machine
    graph = lowering.lower()
    ignore_unneeded_bits(graph)
    reduce_strength(lowering.words)
    expand_products(lowering.words)
    propagate_copies(graph)
    place_pointers(graph, selector)
    combine_steps(graph, selector)
    eliminate_phis(graph)
    lowering.frame.close()
    avoid_moves(graph, selector)

    name, gnu, called = graph.name, machine.dialect == "gnu", lowering.signature
    names = ["result"] * called.indirect + [function.names.get(each.name, each.name) for each, _ in function.parameters]
    yield Comment(None)
    yield section(function.section, True, False, gnu)
    yield from binding(name, function.linkage, gnu)
    if gnu:
        yield Align(size := machine.packing.size([machine.packing.nop]), f".balign {size}")
        yield Declare("function", (name,), f".type {name},@function")
    yield _parameters(name, called, names, machine)
    yield from emit_routine(graph, selector, lowering.symbols, called.results)
    yield from [Verbatim(f".size {name}, .-{name}")] * gnu


def _parameters(routine: str, called: Signature, names: Sequence[str], machine: Machine) -> Hint:
    places = (
        f"{identifier(n)}={slot.spelled(machine)}" for n, slot in zip(names, called.slots, strict=True) if any(slot[:3])
    )
    return Hint("parameters", words=(routine, *places))


def _externals(
    module: Module, defined: Sequence[Function], symbols: Symbols, callees: dict[str, Signature]
) -> Iterator[Statement]:
    machine = symbols.machine
    own = {each.name for each in defined} | {each.name for each in module.variables if each.initial is not None}
    linkages = {each.name: each.linkage for each in module.symbols}
    for name in (name for name in symbols.used if name not in own):
        if "extern_weak" in linkages[name]:
            yield from binding(symbols[name], linkages[name], machine.dialect == "gnu")
        elif machine.dialect == "ti":
            yield Declare("external", (symbols[name],), f".ref {symbols[name]}")
        if called := callees.get(name):
            yield _parameters(symbols[name], called, [f"argument{n + 1}" for n in range(len(called.slots))], machine)


def check_layout(text: str, file: str, machine: Machine) -> None:
    """IR is made for one size of pointer, one byte order and one alignment of a double word."""
    if found := re.search(r'^target datalayout = "(.*)"', text, re.M):
        parts = found[1].split("-")
        pointers = any(part.startswith(f"p:{WORD}:") for part in parts)
        if ("E" in parts) != (machine.endian == "big") or not pointers or not {"i64:64", "i64:64:64"} & set(parts):
            at = (
                Span(file, text.count("\n", 0, found.start()) + 1, 1, found[0])
                if file.lower().endswith(".ll")
                else None
            )
            needs = f"{machine.endian}-endian data, {WORD}-bit pointers, and double words aligned to 8 bytes"
            advice = f"give ppca the C, or compile it with `clang --target={triple(machine)}`"
            raise Error(Diagnostic(f"this IR is not laid out for {machine.name}, which has {needs}", at, help=advice))


def triple(machine: Machine, plain: bool = False) -> str:
    """The `plain` ones pass every structure in memory, and bring no transformations of their own."""
    usual = "powerpc-unknown-none" if machine.endian == "big" else "powerpcle-unknown-none"
    return usual if plain else machine.convention.abi or usual
