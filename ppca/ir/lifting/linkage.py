"""Give each block its entry, call and exit, by the directives and the calling convention."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from isa.assembly.program import WHOLE_FILE, Data, Hint, Statement
from isa.machine import units_of
from isa.semantics import TRUE
from isa.values import NOTHING, Units
from ppca.ir.graphs import reachable
from ppca.ir.lifting.edges import Departure, Edges
from ppca.ir.lifting.markers import Markers, continuations
from ppca.ir.lifting.splitting import Draft
from ppca.ir.routine import Block, Call, Port, Trip


def finish_blocks(edges: Edges) -> tuple[Block, ...]:
    return _Linkage(edges).build()


class _Linkage:
    def __init__(self, edges: Edges) -> None:
        self.edges, self.machine = edges, edges.machine
        convention = self.machine.convention
        self.always = units_of([convention.stack, *convention.control])
        self.arguments, self.results = units_of(convention.arguments), units_of(convention.results)
        self.saved, self.link = units_of(convention.saved), units_of([convention.link])
        self.markers = Markers(edges)
        self.labels = [self._label(index, draft) for index, draft in enumerate(edges.drafts)]

    def _label(self, index: int, draft: Draft) -> str:
        made = f".Lppca{index}" if self.machine.dialect == "gnu" else f"ppca{index}"
        while made in self.edges.symbols.defined:
            made += "_"
        # A label that only ends the function before comes first, and says nothing of this block.
        symbols = self.edges.symbols
        return max(draft.labels, key=lambda name: (name in symbols.functions, name in symbols.targeted), default=made)

    def build(self) -> tuple[Block, ...]:
        edges, successors = self.edges, self.edges.successors()
        entries = self._entries(successors)
        conventional = [i for i in entries if not (edges.drafts[i].hint("entry") and self._entry_frees_saved)]
        keeps_saved = reachable(successors, conventional)
        resumed = continuations(edges)
        return tuple(
            Block(
                self.labels[index],
                tuple(draft.packets),
                printable(draft.header),
                tuple(hint for hint in draft.flow if hint.words),
                tuple(dict.fromkeys(self.labels[target] for target in way.targets)),
                way.falls,
                self._call(draft, way),
                self._entry(index) if index in entries else None,
                self._exit(way, index in keeps_saved, resumed.get(index, NOTHING)) if way.leaves else None,
                tuple(draft.end_labels),
                _trip(draft.hint("trip")),
                draft.locked,
                draft.frozen,
                marked=index in self.markers.blocks,
                adjoins=not any(isinstance(s, Data) for s in draft.own_header) and draft.section == draft.opening,
            )
            for index, (draft, way) in enumerate(zip(edges.drafts, edges.departures, strict=True))
        )

    @property
    def _entry_frees_saved(self) -> bool:
        return bool(self.machine.properties.get("entry_frees_saved"))

    def _entries(self, successors: Sequence[Sequence[int]]) -> set[int]:
        edges = self.edges
        called = {way.callee for way in edges.departures} | edges.symbols.functions | edges.symbols.mentioned
        entries = {i for i, draft in enumerate(edges.drafts) if draft.hint("entry") or called & set(draft.labels)}
        entries |= self.markers.entries
        reached = reachable(successors, entries)
        for index in range(len(edges.drafts)):
            if index not in reached:
                entries.add(index)
                reached |= reachable(successors, [index], fence=reached)
        return entries

    def _entry(self, index: int) -> Port:
        draft, marked = self.edges.drafts[index], index in self.markers.blocks
        implied = self.always | self.link | self.saved | draft.locked
        if hint := draft.hint("entry"):
            return Port(hint.items, implied, hint)
        symbols = self.edges.symbols
        keeps_convention = symbols.program.serial if marked else not symbols.exported.isdisjoint(draft.labels)
        if not keeps_convention:
            return Port((), frozenset(self.machine.widths))  # its callers may pass anything
        # A result that it never sets is handed back as it came.
        return Port((), implied | self.arguments | self.results)

    def _exit(self, way: Departure, keeps_saved: bool, resumed: Units) -> Port:
        implied = self.always | resumed | (self.saved if keeps_saved else NOTHING)
        helpers = [self._helper(name) for name in way.tail_callees]
        if way.leaves == "tail":
            implied |= self.link.union(*(helper.reads for helper in helpers if helper))
            if not way.exit_hint and not (helpers and all(helpers)):
                implied |= self.arguments
        items = way.exit_hint.items if way.exit_hint else ()
        callees = tuple(filter(None, (self._actual(name, way) for name in way.tail_callees)))
        homes = tuple(filter(None, (self._home(name, way) for name in way.tail_callees)))
        # A callee that keeps the convention makes its own results. Any other may pass these on.
        replaced = way.hands_over and not (callees or any(helpers))
        implied |= frozenset() if way.exit_hint or replaced else self.results
        return Port(items, implied, way.exit_hint, tail=way.leaves == "tail", callees=callees, homes=homes)

    def _actual(self, name: str | None, way: Departure) -> str | None:
        """The block of a callee that the calling convention does not bind, and that the linker cannot replace."""
        index = self.edges.block_of.get(name or "")
        if index is None or name in way.replaceable:
            return None
        bound = name in self.edges.symbols.exported and not self.edges.drafts[index].hint("entry")
        return None if bound else self.labels[index]

    def _home(self, name: str | None, way: Departure) -> str | None:
        """The block of any other callee in this file."""
        index = self.edges.block_of.get(self.edges.symbols.aliases.get(name or "", name or ""))
        return None if index is None or self._actual(name, way) else self.labels[index]

    def _call(self, draft: Draft, way: Departure) -> Call | None:
        everything = frozenset(self.machine.widths)
        if draft.faults:
            return Call(everything, everything, certain=False)
        if way.call is None:
            return None
        certain = all(effect.guard == TRUE for effect in way.call.effects) and not (way.targets or way.tail_callees)
        if way.call.jump is None:
            system = self.machine.convention.system
            return Call(
                self.arguments | self.always | units_of([system.number] if system else []),
                self.results,
                False,
            )
        if helper := self._helper(way.callee):
            return replace(helper, certain=False)
        reads = units_of(self.edges.symbols.program.arguments_of(way.callee)) | self.always | self.link
        actual, home = self._actual(way.callee, way), self._home(way.callee, way)
        interposed = bool(home and self._actual(way.callee, Departure()))
        return Call(reads, self.machine.caller_saved, certain, actual, home, interposed)

    def _helper(self, name: str | None) -> Call | None:
        for helper in self.machine.convention.helpers:
            if name and fnmatchcase(name, helper.pattern):
                return Call(units_of(helper.reads) | self.always | self.link, units_of(helper.writes))
        return None


def printable(statements: Sequence[Statement]) -> tuple[Statement, ...]:
    """Without the directives that say nothing about an output, or that emission writes anew."""
    spent = ("target", "linear", "nodelay", "reg", "dummy", "restrict", "independent", "aligned", "volatile", "live")
    return tuple(s for s in statements if not (isinstance(s, Hint) and s.kind in (*spent, *WHOLE_FILE)))


def _trip(hint: Hint | None) -> Trip | None:
    return Trip(*hint.numbers) if hint else None
