"""Find the packets that something outside the code points at, and that must therefore stay where they are.

A table may name a label to say something of the operation there: that it may fault, or that a range of calls with a
landing pad starts. It may as well send control there. `.cfi_*` directives say what the packet before them has done.
"""

from collections.abc import Iterator, Sequence

from isa.assembly.program import Define, Label, Statement, Verbatim
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import HERE, Apply
from isa.values import NOTHING, Units
from ppca.ir.graphs import reachable
from ppca.ir.lifting.controllers import bounds_loop
from ppca.ir.lifting.edges import Edges
from ppca.ir.lifting.splitting import Draft
from ppca.ir.sections import is_directive
from ppca.ir.symbols import symbols_of

_FRAME_BOUNDS = (".cfi_startproc", ".cfi_endproc", ".cfi_sections", ".cfi_personality", ".cfi_lsda")


def reads_position(op: Op) -> bool:
    return any(isinstance(node, Apply) and node.op == HERE for node in op.form.nodes)


class Markers:
    """The blocks whose first packet a table or an operand names. Some are also ways in."""

    def __init__(self, edges: Edges) -> None:
        symbols, serial = edges.symbols, edges.symbols.program.serial
        blocks = {
            label: i for i, draft in enumerate(edges.drafts) if draft.positions for label in _opening_labels(draft)
        }
        inner = {each for after in edges.successors() for each in after}
        inner |= {blocks[name] for name in symbols.functions & blocks.keys()}
        self.entries = {blocks[name] for name in _named_by_code(edges) & blocks.keys()} & inner
        self.blocks = set(self.entries)
        for table in (table for table in symbols.runs if edges.followed.isdisjoint(table.labels)):
            names = blocks.keys() & table.names
            named = {blocks[name] for name in names}
            # A table of routines alone is for calling them.
            if names - symbols.functions and not (serial and inner.isdisjoint(named)):
                self.blocks |= named
                # Variables have no place that outside code could know, so a serial source's handler stands apart.
                self.entries |= set() if serial and named <= inner else named
        if not (serial or symbols.program.ordinary):
            # Another file's table may name a global label that stands in the middle of a function.
            exported = (blocks[name] for name in symbols.exported & blocks.keys())
            self.blocks.update(index for index in exported if index and edges.departures[index - 1].falls)


def continuations(edges: Edges) -> dict[int, Units]:
    """For each block, the registers that code may read if the block's exit leads there, and not to a caller.

    An operand that names a label may be making a return address. A packet that ppca cannot read may be a call.
    """
    successors = edges.successors()
    onward = [
        [*after, *(edges.block_of[name] for name in way.tail_callees if name in edges.block_of)]
        for after, way in zip(successors, edges.departures, strict=True)
    ]
    called = (edges.block_of[name] for name in edges.symbols.mentioned & edges.block_of.keys())
    found = dict.fromkeys(reachable(onward, called), frozenset(edges.machine.widths) - edges.machine.flags)
    labels = _named_by_code(edges) & edges.block_of.keys()
    for index, draft in enumerate(edges.drafts if labels else ()):
        ops = [op for packet in draft.packets for op in packet if _is_plain(op, edges.machine)]
        if resumed := [edges.block_of[name] for op in ops for name in symbols_of(op) if name in labels]:
            packets = (packet for each in reachable(successors, resumed) for packet in edges.drafts[each].packets)
            read = NOTHING.union(*(op.old_units for packet in packets for op in packet)) & edges.machine.caller_saved
            found |= {each: found.get(each, NOTHING) | read for each in reachable(onward, [index])}
    return found


def _named_by_code(edges: Edges) -> set[str]:
    symbols = edges.symbols
    definitions = (s for s in symbols.program.statements if isinstance(s, Define))
    names = {name for op in _plain_operations(edges) for name in symbols_of(op)}
    names.update(symbols.mentioned, (name for each in definitions for name, _ in each.value.symbols))
    return names - symbols.functions - edges.followed


def _plain_operations(edges: Edges) -> Iterator[Op]:
    ops = (op for draft in edges.drafts for packet in draft.packets for op in packet)
    return (op for op in ops if _is_plain(op, edges.machine))


def _is_plain(op: Op, machine: Machine) -> bool:
    return not op.form.transfers_control and not bounds_loop(op, machine)


def _opening_labels(draft: Draft) -> set[str]:
    """Without a label that only ends the function before."""
    found: set[str] = set()
    for statement in draft.own_header:
        if is_directive(statement, ".size", ".cfi_endproc"):
            found.clear()
        elif isinstance(statement, Label):
            found.add(statement.name)
    return found.intersection(draft.labels)


def unwound_blocks(drafts: Sequence[Draft]) -> set[int]:
    """Those between `.cfi_startproc` and `.cfi_endproc`."""
    found, described = set(), False
    for index, draft in enumerate(drafts):
        for statement in draft.header:
            if is_directive(statement, ".cfi_startproc", ".cfi_endproc"):
                described = is_directive(statement, ".cfi_startproc")
        found |= {index} if described else set()
    return found


def describes_frame(statement: Statement) -> bool:
    is_cfi = isinstance(statement, Verbatim) and statement.text.lstrip().lower().startswith(".cfi_")
    return is_cfi and not is_directive(statement, *_FRAME_BOUNDS)


def pinned_packets(edges: Edges) -> set[int]:
    """The positions of the packets that no operation may join, leave or cross."""
    drafts, stack = edges.drafts, units_of([edges.machine.convention.stack])
    pinned = {drafts[index].positions[0] for index in Markers(edges).blocks}
    bare = {op for op in _plain_operations(edges) if reads_position(op) and not any(symbols_of(op))}
    unwound = unwound_blocks(drafts)
    for index, draft in enumerate(drafts):
        for position, packet in zip(draft.positions, draft.packets, strict=True):
            # Compilers describe no epilogue, so what is true until the frame goes must stay true as long.
            moves_stack = index in unwound and any(stack & op.written_units and not op.ends_block for op in packet)
            if moves_stack or not bare.isdisjoint(packet):
                pinned.add(position)
        if index and edges.departures[index - 1].falls and any(map(describes_frame, draft.header)):
            pinned.update(drafts[index - 1].positions[-1:])
    return pinned
