"""Find the code that must stay byte for byte as it is: raw words, and what is reached by arithmetic on a label.

A raw word is an instruction of unknown effects. Arithmetic on an address of code counts on the sizes of the packets
after it. Either gives its block an obstacle, as does a loop that is set up across a call, and lifting then leaves the
whole function alone.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from isa.assembly.layout import HERE as DOT
from isa.assembly.program import Data, Define, Label, Statement
from isa.diagnostics import Diagnostic, Span
from isa.forms import Op
from isa.machine import units_of
from isa.semantics import HERE, TRUE, Apply, Expr, Load, Read, Symbolic, Write, children
from isa.values import Immediate, Unit
from ppca.ir.graphs import propagate, reachable, undirected
from ppca.ir.lifting.controllers import bounds_loop
from ppca.ir.lifting.edges import Departure, Edges
from ppca.ir.lifting.markers import reads_position
from ppca.ir.lifting.splitting import Draft
from ppca.ir.sections import is_directive, with_sections
from ppca.ir.symbols import Symbols, symbols_of


def find_obstacles(edges: Edges, trailer: Draft) -> None:
    for index, draft in enumerate([*edges.drafts, trailer]):
        _raw_words(edges, index, draft)
    for index, at in [*_displacements(edges), *_Pointers(edges).arithmetic(), *_unnamed_entries(edges)]:
        message = "an address in it is computed from a label, so its layout matters"
        advice = "jump through a table of labels instead"
        edges.drafts[index].obstacles.append(Diagnostic(message, at, help=advice))
    for index, at in _distant_set_ups(edges):
        message, advice = "a hardware loop is set up across a call", "set it up in the routine that runs it"
        edges.drafts[index].obstacles.append(Diagnostic(message, at, help=advice))


def _distant_set_ups(edges: Edges) -> Iterator[tuple[int, Span | None]]:
    """Both the set-up and the packet that it points to, where no edges join them: the loop's own edge is missing."""
    neighbours = undirected(edges.successors())
    holder = {position: index for index, draft in enumerate(edges.drafts) for position in draft.positions}
    for position, target, at in edges.loops.pointers:
        if {position, target} <= holder.keys() and holder[target] not in reachable(neighbours, [holder[position]]):
            yield from ((holder[position], at), (holder[target], at))


def _raw_words(edges: Edges, index: int, draft: Draft) -> None:
    """Data in the header of `draft` that control can get into, from the block before or by a label."""
    symbols, placed = edges.symbols, list(with_sections(draft.header, draft.opening))
    if not any(isinstance(statement, Data) for statement in draft.header):
        return
    before = edges.drafts[index - 1] if index else None
    following = [statement for statement, section in placed if before and section == before.section]
    if before and (word := _run_into(following, edges.departures[index - 1], symbols)):
        before.obstacles.append(_unknown_word(word.at))
    on_data = {s.name for s, _ in placed if isinstance(s, Label)} & symbols.tables.keys() - symbols.functions
    for jumper, way in zip(edges.drafts, edges.departures, strict=True):
        if not on_data.isdisjoint(way.tail_callees):
            jumper.obstacles.append(_unknown_word(jumper.packets[-1][0].at))
    # Data that is entered, or that code follows with no label between, runs on into the block.
    entered, leading = not draft.labels, None
    for statement in draft.own_header:
        if isinstance(statement, Label):
            entered |= statement.name in symbols.targeted and statement.name not in draft.labels
        elif isinstance(statement, Data) and entered:
            leading = statement
    if leading and symbols.functions.isdisjoint(draft.labels):
        draft.obstacles.append(_unknown_word(leading.at))


def _run_into(following: Iterable[Statement], way: Departure, symbols: Symbols) -> Data | None:
    for statement in following if way.falls or way.runs_off else ():
        if isinstance(statement, Data):
            return statement
        # A last call with a named object after it evidently does not return.
        named = isinstance(statement, Label) and (statement.name in symbols.functions or symbols.program.serial)
        if way.runs_off and (is_directive(statement, ".size") or (way.call and named)):
            break
    return None


def _unknown_word(at: Span | None) -> Diagnostic:
    advice = "write the instruction out, or move the data to a section of its own"
    return Diagnostic("control can reach this data, and ppca cannot tell what it does as code", at, help=advice)


def _displacements(edges: Edges) -> Iterator[tuple[int, Span | None]]:
    """A label of code plus a constant. A loop's set-up is followed to its packet, and may say what it likes."""
    values: list[tuple[Immediate, Span | None]] = []
    for index, draft in enumerate(edges.drafts):
        for op in (op for packet in draft.packets for op in packet if not bounds_loop(op, edges.machine)):
            values += ((arg, op.at) for arg in op.args if isinstance(arg, Immediate) and arg.constant and arg.symbols)
            if any(isinstance(arg, Immediate) and arg.symbol == DOT for arg in op.args):
                yield index, op.at
    for statement, section in with_sections(edges.symbols.program.statements):
        if isinstance(statement, Define):
            values.append((statement.value, statement.at))
        elif isinstance(statement, Data) and not section.startswith(".debug"):
            values += ((value, statement.at) for value in statement.values)
    for value, at in values:
        for name, times in value.symbols if value.constant else ():
            if times > 0 and name in edges.block_of:
                yield edges.block_of[name], at
    for index, draft in enumerate(edges.drafts):
        for statement in draft.own_header:
            if isinstance(statement, Define) and statement.value.symbol == DOT:
                yield index, statement.at


def _unnamed_entries(edges: Edges) -> Iterator[tuple[int, Span | None]]:
    """Code that no label names and nothing falls into, after a label whose address is a value."""
    successors = edges.successors()
    taken = edges.symbols.taken.keys() - edges.symbols.functions - edges.followed
    named = edges.symbols.targeted | edges.symbols.taken.keys()
    starts = [i for i, draft in enumerate(edges.drafts) if draft.hint("entry") or not named.isdisjoint(draft.labels)]
    reached = reachable(successors, starts)
    base = None
    for index, draft in enumerate(edges.drafts):
        if not taken.isdisjoint(draft.labels) and edges.loops.starts.isdisjoint(draft.positions):
            base = index
        elif not named.isdisjoint(draft.labels):
            base = None
        if base is not None and index not in reached and not draft.labels and draft.packets:
            yield base, draft.packets[0][0].at


class Pointer(NamedTuple):
    """A value that may be an address of code, or lead to one."""

    block: int = -1
    table: str = ""  # it points into this table of labels instead
    displaced: bool = False
    # Tables hold numbers beside labels, and compiled code hashes pointers to functions: only a jump settles it.
    doubtful: bool = False


State = Mapping[Unit, frozenset[Pointer]]
NONE: frozenset[Pointer] = frozenset()
_COPIES = ("select", "cat", "slice", "zext", "sext")


class _Pointers:
    """Follows addresses of code through the registers."""

    def __init__(self, edges: Edges) -> None:
        self.edges = edges
        self.tables = {
            label: blocks
            for table in edges.symbols.runs
            if (blocks := {edges.block_of[v.symbol] for v in table.values if v.symbol in edges.block_of})
            for label in table.labels
        }
        self.found: dict[int, Span | None] = {}

    def arithmetic(self) -> Iterator[tuple[int, Span | None]]:
        edges = self.edges
        successors = edges.successors()
        seeds: dict[int, State] = {index: {} for index in range(len(successors))}
        link = units_of([edges.machine.convention.link])
        for site, way in enumerate(edges.departures):
            if way.falls and way.callee in edges.block_of:
                returning = dict.fromkeys(link, frozenset({Pointer(site + 1, doubtful=True)}))
                seeds[edges.block_of[way.callee]] = _join(seeds[edges.block_of[way.callee]], returning)
        propagate(successors, seeds, self._run, _join)
        return iter(self.found.items())

    def _run(self, index: int, arriving: State) -> State:
        state = dict(arriving)
        for packet in self.edges.drafts[index].packets:
            changes: dict[Unit, frozenset[Pointer]] = {}
            for op in packet:
                if state.keys().isdisjoint(op.read_units) and not self._makes_pointer(op):
                    changes |= {unit: NONE for unit in op.killed_units if unit in state and unit not in changes}
                else:
                    self._execute(op, index, state, changes)
            state = {unit: pointers for unit, pointers in (state | changes).items() if pointers}
        if self.edges.departures[index].call:
            return {unit: each for unit, each in state.items() if unit not in self.edges.machine.caller_saved}
        return state

    def _makes_pointer(self, op: Op) -> bool:
        if op.form.transfers_control or bounds_loop(op, self.edges.machine):
            return False
        return reads_position(op) or any(name in self.edges.block_of or name in self.tables for name in symbols_of(op))

    def _execute(self, op: Op, index: int, state: State, changes: dict[Unit, frozenset[Pointer]]) -> None:
        for effect in op.effects:
            # A difference that goes to no register is a comparison.
            if isinstance(effect, Write) and isinstance(effect.target, Read) and effect.target.register.units:
                value = self._value(effect.value, index, state)
                self._fix(op, (each for each in value if each.displaced and not each.doubtful))
                for unit in effect.target.register.units:
                    kept = NONE if effect.guard == TRUE else state.get(unit, NONE)
                    changes[unit] = value | kept | changes.get(unit, NONE)
        for access in op.memory:
            pointers = self._value(access.address, index, state)
            self._fix(op, (each for each in pointers if not (each.table or each.doubtful)))
        if op.jump and (aims := [each for each in self._value(op.jump.target, index, state) if each.displaced]):
            self._fix(op, [*aims, Pointer(index)])
            for aim in (aim for aim in aims if self.edges.function_of[aim.block] == aim.block):
                self._fix(op, map(Pointer, self._rest_of_section(aim.block)))  # a row of functions, each of one size

    def _rest_of_section(self, first: int) -> Iterator[int]:
        drafts = self.edges.drafts
        return (index for index in range(first, len(drafts)) if drafts[index].section == drafts[first].section)

    def _fix(self, op: Op, pointers: Iterable[Pointer]) -> None:
        for pointer in pointers:
            self.found.setdefault(pointer.block, op.at)

    def _value(self, node: Expr, index: int, state: State) -> frozenset[Pointer]:
        match node:
            case Read(register):
                return NONE.union(*(state.get(unit, NONE) for unit in register.units))
            case Apply("add", (Apply(op), Symbolic() as relative)) if op == HERE:
                return self._value(relative, index, state)
            case Apply(op) if op == HERE:
                return frozenset({Pointer(index)})
            case Symbolic(value):
                names = [name for name, times in value.symbols if times > 0]
                if any(times < 0 and name != DOT for name, times in value.symbols):
                    return NONE  # a distance, which the assembler works out anew
                blocks, functions = self.edges.block_of, self.edges.symbols.functions
                code = (Pointer(blocks[name], doubtful=name in functions) for name in names if name in blocks)
                return frozenset({*code, *(Pointer(table=name) for name in names if name in self.tables)})
            case Load(address):
                tables = (each.table for each in self._value(address, index, state) if each.table)
                return frozenset(Pointer(block, doubtful=True) for table in tables for block in self.tables[table])
            case Apply(op) if node.width > 1:
                parts = NONE.union(*(self._value(child, index, state) for child in children(node)))
                return (
                    parts if op in _COPIES else frozenset(p if p.table else p._replace(displaced=True) for p in parts)
                )
        return NONE


def _join(a: State, b: State) -> State:
    return {unit: a.get(unit, NONE) | b.get(unit, NONE) for unit in a.keys() | b.keys()}
