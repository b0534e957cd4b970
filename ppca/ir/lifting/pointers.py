"""Follow addresses of code through registers and memory, to the arithmetic that is done on them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from isa.assembly.layout import HERE as DOT
from isa.diagnostics import Span
from isa.forms import Op
from isa.machine import units_of
from isa.semantics import (
    HERE,
    TRUE,
    Apply,
    Const,
    Expr,
    Load,
    Read,
    Store,
    Symbolic,
    Write,
    children,
    signed,
    units_read,
)
from isa.values import Unit
from ppca.ir.graphs import propagate
from ppca.ir.lifting.controllers import bounds_loop
from ppca.ir.lifting.edges import Edges
from ppca.ir.lifting.markers import reads_position
from ppca.ir.symbols import symbols_of


class Slot(NamedTuple):
    """A place in memory, as a function spells it."""

    function: int
    base: Expr
    offset: int


class Pointer(NamedTuple):
    """A value that may be an address of code, or lead to one."""

    block: int = -1
    table: str = ""  # it points into this table of labels instead
    displaced: bool = False
    # Tables hold numbers beside labels, and compiled code hashes pointers to functions: only a jump settles it.
    doubtful: bool = False
    slot: Slot | None = None  # it is the address of this, and of no code


State = Mapping[Unit, frozenset[Pointer]]
NONE: frozenset[Pointer] = frozenset()
_COPIES = ("select", "cat", "slice", "zext", "sext")


class Pointers:
    def __init__(self, edges: Edges) -> None:
        self.edges = edges
        self.tables = {
            label: blocks
            for table in edges.symbols.runs
            if (blocks := {edges.block_of[v.symbol] for v in table.values if v.symbol in edges.block_of})
            for label in table.labels
        }
        self.found: dict[int, Span | None] = {}
        self.stored: dict[Slot, frozenset[Pointer]] = {}  # at any time, since a later call may load it
        # Memory is followed only in the few functions that name an inner label, or a table of them that is no switch's.
        inner = edges.block_of.keys() - edges.symbols.functions
        inner |= {name for name in self.tables.keys() - edges.followed if inner & set(edges.symbols.tables[name])}
        self.storing = {
            edges.function_of[index]
            for index, draft in enumerate(edges.drafts)
            for op in chain(*draft.packets)
            if not inner.isdisjoint(symbols_of(op)) and self._makes_pointer(op)
        }

    def arithmetic(self) -> Iterator[tuple[int, Span | None]]:
        edges = self.edges
        successors = edges.successors()
        seeds: dict[int, State] = {index: {} for index in range(len(successors))}
        link = units_of([edges.machine.convention.link])
        for site, way in enumerate(edges.departures):
            if way.falls and way.callee in edges.block_of:
                returning = dict.fromkeys(link, frozenset({Pointer(site + 1, doubtful=True)}))
                seeds[edges.block_of[way.callee]] = _join(seeds[edges.block_of[way.callee]], returning)
        known = None
        while known != self.stored:
            known = dict(self.stored)
            propagate(successors, dict(seeds), self._run, _join)
        return iter(self.found.items())

    def _run(self, index: int, arriving: State) -> State:
        state, storing = dict(arriving), self.edges.function_of[index] in self.storing
        for packet in self.edges.drafts[index].packets:
            changes: dict[Unit, frozenset[Pointer]] = {}
            for op in packet:
                if not storing and state.keys().isdisjoint(op.read_units) and not self._makes_pointer(op):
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
        storing = self.edges.function_of[index] in self.storing
        for effect in op.effects:
            if storing and isinstance(effect, Store) and (value := self._value(effect.value, index, state)):
                for slot in self._slots(effect.address, index, state):
                    self.stored[slot] = self.stored.get(slot, NONE) | {p._replace(doubtful=True) for p in value}
            # A difference that goes to no register is a comparison.
            if isinstance(effect, Write) and isinstance(effect.target, Read) and effect.target.register.units:
                value = self._value(effect.value, index, state)
                self._fix(op, (each for each in value if each.displaced and not each.doubtful))
                if storing and (place := self._spelt(effect.value, index)):
                    value |= {Pointer(slot=place)}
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

    def _spelt(self, address: Expr, index: int) -> Slot | None:
        match address:
            case Apply("add", (Read() as base, Const(offset))):
                return Slot(self.edges.function_of[index], base, signed(offset, address.width))
            case Read() | Symbolic():
                return Slot(self.edges.function_of[index], address, 0)
        return None

    def _slots(self, address: Expr, index: int, state: State) -> list[Slot]:
        """As it is spelt; and as its register was computed, as from a frame pointer."""
        if not (own := self._spelt(address, index)):
            return []
        bases = (each.slot for unit in units_read(own.base) for each in state.get(unit, NONE) if each.slot)
        computed = [base._replace(offset=base.offset + own.offset) for base in bases]
        return [own, *computed] if own.offset else computed or [own]

    def _value(self, node: Expr, index: int, state: State) -> frozenset[Pointer]:
        match node:
            case Read(register):
                return frozenset(each for unit in register.units for each in state.get(unit, NONE) if not each.slot)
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
                listed = frozenset(Pointer(block, doubtful=True) for table in tables for block in self.tables[table])
                slots = self._slots(address, index, state) if self.stored else ()
                return listed.union(*(self.stored.get(slot, NONE) for slot in slots))
            case Apply(op) if node.width > 1:
                parts = NONE.union(*(self._value(child, index, state) for child in children(node)))
                return (
                    parts if op in _COPIES else frozenset(p if p.table else p._replace(displaced=True) for p in parts)
                )
        return NONE


def _join(a: State, b: State) -> State:
    return {unit: a.get(unit, NONE) | b.get(unit, NONE) for unit in a.keys() | b.keys()}
