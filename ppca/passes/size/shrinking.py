"""-Os: the whole file in the fewest bytes, text plus tables.

Each routine starts from its source with registers allocated and nothing moved, where similar code still
looks similar. It is packed for size and its regions are merged. If the -O1 build of a routine is smaller
still, that is treated instead. Subroutines are then abstracted from all routines together.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from isa.assembly.placement import place
from isa.assembly.program import Comment, Statement, Verbatim
from isa.diagnostics import Error
from isa.machine import Machine, units_of
from isa.semantics import TRUE
from isa.values import NOTHING, Units
from ppca.analysis.calls import with_clobbers, written_by
from ppca.analysis.stack import NoFrame
from ppca.ir.context import Context
from ppca.ir.editing import without
from ppca.ir.emission import emit_module
from ppca.ir.module import Module
from ppca.ir.routine import Block, Routine
from ppca.ir.symbols import symbols_of
from ppca.passes.size.cascades import roll_cascades
from ppca.passes.size.editor import Editor
from ppca.passes.size.linkage import Linkage, table_section
from ppca.passes.size.outlining import outline_repeats
from ppca.passes.size.references import References
from ppca.passes.size.repacking import repack
from ppca.passes.size.switches import merge_cases
from ppca.passes.size.tables import alignment
from ppca.passes.size.tails import merge_tails
from ppca.passes.straightening import straighten_jumps, thread_jumps
from ppca.regalloc.assignment import colour_registers
from ppca.regalloc.coalescing import coalesce_copies
from ppca.regalloc.fitting import fit_registers
from ppca.regalloc.unwinding import Rules, frame_rules
from ppca.regalloc.webs import split_live_ranges
from ppca.schedule.hazards import pad_hazards


def shrink(module: Module, context: Context, fast: Module) -> Module:
    """`fast` is the module at -O1. The result is never larger, and its routines change no more registers."""
    source, writes = module.source, fast.clobbers
    editor = Editor(fast.routines, module.untouched, Linkage(source, module.summaries), References(source), context)
    for number in editor.open:
        _shrink_routine(number, with_clobbers(module.routines[number], writes), writes, editor)
    outline_repeats(editor)
    return min(fast, _finished(fast, editor), key=_bytes)


def _shrink_routine(number: int, source: Routine, writes: Mapping[str, Units], editor: Editor) -> None:
    fast = _prepared(editor.routines[number], writes, editor.machine)
    try:
        plain = _prepared(_allocated(_guarded(source, writes, editor.machine), editor.context), writes, editor.machine)
    except Error:
        plain = fast
    marks = editor.mark()
    size = _merged(number, plain, editor)
    if size > editor.measure(repack(fast, editor) if source.symbolic else fast).size:
        editor.undo(marks)
        _merged(number, fast, editor)


def _allocated(routine: Routine, context: Context) -> Routine:
    allocating = split_live_ranges, fit_registers, coalesce_copies
    for step in (*allocating, straighten_jumps, thread_jumps, colour_registers, pad_hazards):
        routine = step(routine, context)
    return routine


def _merged(number: int, routine: Routine, editor: Editor) -> int:
    """Returns the bytes of the routine and of the tables that it gained."""
    first = len(editor.changes)
    editor.install(number, routine)
    editor.improve(number, "packing", repack)
    for merge in (merge_cases, roll_cascades, merge_tails):
        merge(number, editor)
    return editor.layout(number).size + sum(change.table_bytes for change in editor.changes[first:])


def _guarded(routine: Routine, writes: Mapping[str, Units], machine: Machine) -> Routine:
    """What a subroutine's contract does not let it change is live at its exits."""
    kept = NOTHING.union(*(machine.widths.keys() - writes[label] for label in routine.position.keys() & writes))
    return routine.with_blocks(
        replace(block, exit=replace(block.exit, implied=block.exit.implied | kept)) if block.exit else block
        for block in routine.blocks
    )


def _prepared(routine: Routine, writes: Mapping[str, Units], machine: Machine) -> Routine:
    def prepared(block: Block) -> Block:
        nops = [op for op in block.ops if op.form is machine.packing.nop.form and not block.pinned]
        return _knowing_helpers(without(block, nops) if nops else block, machine)

    return _keeping_undescribed(routine.with_blocks(map(prepared, _guarded(routine, writes, machine).blocks)), machine)


def _keeping_undescribed(routine: Routine, machine: Machine) -> Routine:
    """An unwinder cannot restore a register that the routine saves without saying where."""
    try:
        described = list(filter(None, frame_rules(routine, machine)))
    except NoFrame:
        described = [Rules()]
    if not described:
        return routine
    saved = units_of([register for register in machine.convention.saved if register.kind]) & written_by(routine)
    hidden = saved.difference(*(rules.registers for rules in described))
    return routine.with_blocks(replace(block, locked=block.locked | hidden) for block in routine.blocks)


def _knowing_helpers(block: Block, machine: Machine) -> Block:
    """What a library routine surely restores is free before it."""
    if len(block.terminators) != 1 or not (jump := block.terminators[0].jump) or jump.guard != TRUE:
        return block
    names = list(symbols_of(block.terminators[0]))
    for helper in machine.convention.helpers:
        if any(fnmatchcase(name, helper.pattern) for name in names):
            restored = units_of(helper.writes) - units_of([*helper.reads, machine.convention.stack])
            if block.call:
                return replace(block, call=replace(block.call, certain=True))
            if block.exit:
                return replace(block, exit=replace(block.exit, implied=block.exit.implied - restored))
    return block


def _finished(module: Module, editor: Editor) -> Module:
    """With the new subroutines last, and the new tables in its trailer."""
    dropped = set(map(id, editor.dropped))

    def kept(statements: Iterable[Statement]) -> tuple[Statement, ...]:
        return tuple(statement for statement in statements if id(statement) not in dropped)

    routines = [
        routine.with_blocks(replace(b, header=kept(b.header), footer=kept(b.footer)) for b in routine.blocks)
        for routine in editor.routines[: editor.count]
    ]
    trailer = kept(module.trailer)
    for section, subroutines in editor.subroutines().items():
        opening, closing = _around(subroutines, section, editor)
        for number, routine in enumerate(subroutines):
            (block,) = routine.blocks
            header = (Comment(None), *block.header) if number else (*trailer, Comment(None), *opening, *block.header)
            routines.append(routine.with_blocks([replace(block, header=header)]))
        trailer = closing
    padded = [each if n in module.untouched else pad_hazards(each, editor.context) for n, each in enumerate(routines)]
    untouched = {number: kept(statements) for number, statements in module.untouched.items()}
    trailer = (*trailer, *_tables(editor))
    return replace(module, routines=tuple(padded), untouched=untouched, trailer=trailer, changes=tuple(editor.changes))


def _around(
    subroutines: Sequence[Routine], section: str, editor: Editor
) -> tuple[tuple[Statement, ...], tuple[Statement, ...]]:
    """The directives before and after the new subroutines of a section. None of them has a frame."""
    machine = editor.machine
    opening = editor.references.sections[section], alignment(machine.packing.size([machine.packing.nop]), machine)
    if not any(routine.unwound for routine in subroutines):
        return opening, ()
    frameless = Verbatim(".cfi_startproc"), Verbatim(f".cfi_def_cfa {machine.convention.stack}, 0")
    return (*opening, *frameless), (Verbatim(".cfi_endproc"),)


def _tables(editor: Editor) -> Iterator[Statement]:
    homes = defaultdict(list)
    for table, section in sorted(editor.tables, key=lambda each: -each[0].alignment):
        relocated = editor.linkage.is_relocated(value for _, _, value in table.entries)
        homes[table_section(editor.references.sections[section], editor.machine, relocated)].append(table)
    for home, tables in homes.items():
        yield from (Comment(None), home)
        yield from (statement for table in tables for statement in table.statements(editor.machine))


def _bytes(module: Module) -> int:
    return sum(extent.size for extent in place(emit_module(module)).extents.values())
