"""Procedural abstraction: a run that occurs in several places of a section becomes a subroutine.

Nothing is pushed, so stack offsets hold. The call overwrites the link register; where that is live, the site
keeps it in a free register meanwhile. A run that ends in a call needs neither that nor a return: the
subroutine jumps to the callee, which returns to the site. So no subroutine has a frame, and every call
returns to where an unwinder expects it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from isa.assembly.program import Label
from isa.machine import units_of
from isa.select.covering import Inexpressible
from isa.semantics import RETURN_ADDRESS, Apply, Effect, Jump, Read, Write
from isa.values import NOTHING, Register, Units
from ppca.ir.builder import address
from ppca.ir.renaming import rename_op
from ppca.ir.routine import Block, Call, Port, Routine
from ppca.ir.symbols import symbols_of
from ppca.passes.size.editor import Edit, Editor, Replacements
from ppca.passes.size.estimates import Estimator, cycles_lost
from ppca.passes.size.pairs import as_move
from ppca.passes.size.regions import Region, differences
from ppca.passes.size.repeats import LIKENESSES, Family, Site, best_first, grow
from ppca.passes.size.sharing import Sharing, cheapest, live_before, sharings
from ppca.passes.size.sizes import DISTANT
from ppca.passes.size.snapshots import Snapshot, scopes_of
from ppca.passes.size.splicing import finish
from ppca.passes.size.steps import Step, as_steps
from ppca.regalloc.assignment import find_assignment
from ppca.regalloc.wrapping import runs_off

MOST_ROUNDS = 2
PIECED = (".init", ".fini")  # the linker makes one routine of each. Elsewhere a last call does not return
FRAME_DESCRIPTION = 20  # bytes of the one that all new subroutines of a section share


def outline_repeats(editor: Editor) -> None:
    if link := editor.machine.convention.link:
        outliner = _Outliner(editor, link)
        for _ in range(MOST_ROUNDS):
            if not outliner.run():
                break


class _Outliner:
    def __init__(self, editor: Editor, link: Register) -> None:
        self.editor, self.link, self.machine = editor, link, editor.machine
        self.numbers = [number for number in editor.open if not _has_ranges(editor.routines[number])]
        self.closed = editor.references.bounded | _open_ended(editor)
        self.estimator = Estimator(editor)
        self.link_units, self.stack_units = units_of([link]), units_of([self.machine.convention.stack])
        self.refused: set[Hashable] = set()

    def run(self) -> bool:
        editor, before = self.editor, len(self.editor.changes)
        for family in best_first(self._runs(), self._estimate, lambda site: editor.is_current(site.line.block)):
            key = tuple((site.line, site.members) for site in family)
            regions = [site.region for site in family]
            makers = (partial(self._edit, family, share) for share in sharings(regions, editor))
            if key not in self.refused and (proposal := cheapest(makers, editor)):
                cycles = cycles_lost(regions[0], proposal.edit.path, editor)
                editor.accept(proposal, "procedural abstraction", len(family), len(differences(regions)), cycles)
            self.refused.add(key)
        return len(editor.changes) > before

    def _runs(self) -> Iterator[Family]:
        ends = [
            Site(snapshot, line, index + 1, (index,))
            for snapshot in map(self.editor.snapshot, self.numbers)
            for line in filter(None, snapshot.lines)
            if snapshot.scope(line.block.label).section not in self.closed
            for index, step in enumerate(line.steps)
            if index and (self._may_move(step) or self._may_end(step))
            if not self._hides_return(step, snapshot.link_saved.get(line.block.label))
        ]
        for likeness in LIKENESSES:
            seeds = defaultdict(list)
            for site in ends:
                section, step = _section(site), site.line.steps[site.end - 1]
                seeds[section, likeness(step), self._needs_keeping(step)].append(site)
            for sites in seeds.values():
                if len(sites) > 1:
                    ends_in_call = sites[0].line.steps[sites[0].end - 1].call
                    allowed = self._may_precede_callee if ends_in_call else self._may_move
                    yield from (run for run in grow(sites, likeness, allowed) if len(run[0].members) > 1)

    def _may_move(self, step: Step) -> bool:
        spares = self.link_units.isdisjoint(step.reads | step.writes) and self.stack_units.isdisjoint(step.writes)
        return step.is_plain and spares

    def _may_precede_callee(self, step: Step) -> bool:
        """Such a subroutine stands in for its callee, and so keeps the registers that a callee must."""
        return self._may_move(step) and step.writes.isdisjoint(units_of(self.machine.convention.saved))

    def _may_end(self, step: Step) -> bool:
        simple = len(step.ops) == 1 and step.ops[0].written_units == self.link_units
        relaxable = any("@" in name for op in step.ops for name in symbols_of(op))  # the linker may rewrite the call
        if step.call and not step.call.callee and self.stack_units & step.call.clobbers:
            return False  # a helper that ends the frame also reloads the return address
        return bool(step.call and step.call.certain and simple and not step.reads and not relaxable)

    def _hides_return(self, last: Step, saved: bool | None) -> bool:
        """Would a call here overwrite the return address where `.cfi_*` directives say that it is?"""
        return saved is not None and not last.call and (not saved or self._needs_keeping(last))

    def _needs_keeping(self, last: Step) -> bool:
        return not last.call and not self.link_units.isdisjoint(last.live)

    def _estimate(self, regions: Sequence[Region]) -> int:
        last, word = regions[0].steps[-1], self.estimator.word
        return self.estimator.saving(
            regions, word * (3 if self._needs_keeping(last) else 1), 0 if last.call else word // 2
        )

    def _edit(self, family: Family, share: Callable[[], Sharing]) -> Edit:
        editor, sharing, label = self.editor, share(), self.editor.label("shared")
        live = live_before([site.region for site in family], -1) | self.link_units
        body, last = self._with_return(sharing.body), sharing.body[-1]
        *set_ups, body = self._coloured([*sharing.set_ups, body], live)
        packets = tuple(step.ops for step in body)
        block = Block(
            label,
            packets,
            (Label(label),),
            falls=False,
            entry=Port(),
            exit=Port(implied=live, tail=bool(last.call)),
        )
        (block,) = finish([block], {label}, lambda _: NOTHING, lambda _: DISTANT, editor.context)
        call = _effects_of([Step(packet) for packet in block.packets], last.call, label)
        calls = {site: self._calling(site, set_up, call) for site, set_up in zip(family, set_ups, strict=True)}
        blocks: dict[Snapshot, Replacements] = defaultdict(dict)
        for _, sites in groupby(family, key=lambda site: site.line):
            first, *_ = together = list(sites)
            steps = [*_replaced(together, calls), *editor.jump(first.snapshot.onward(first.line))]
            blocks[first.snapshot] |= editor.rebuilt(first.line.block, steps)
        unwound = any(site.line.block.label in site.snapshot.link_saved for site in family)
        subroutine = Routine(label, (block,), unwound=unwound)
        overhead = FRAME_DESCRIPTION * (unwound and self._lacks_description(_section(family[0])))
        return Edit(blocks, [*calls[family[0]], *body], sharing.table, subroutine=subroutine, overhead=overhead)

    def _lacks_description(self, section: str) -> bool:
        described = (routine.unwound for routine in self.editor.subroutines().get(section, ()))
        return self.editor.references.loads_frames and not any(described)

    def _with_return(self, body: list[Step]) -> list[Step]:
        *rest, last = body
        jump = last.ops[0].jump if last.call else Jump(Read(self.link))
        assert jump
        return [
            *(rest if last.call else body),
            *self._steps([jump], Step(exit=Port(), falls=False), last.live),
        ]

    def _steps(self, effects: Sequence[Effect], last: Step, live: Units) -> list[Step]:
        return as_steps(self.editor.selector.cover(effects, live, live), last)

    def _coloured(self, parts: list[list[Step]], live: Units) -> list[list[Step]]:
        """The set-ups and the body must agree on registers, so they are coloured as one block."""
        packets = tuple(step.ops for part in parts for step in part)
        routine = Routine("", (Block("", packets, falls=False, exit=Port(implied=live)),))
        if not routine.symbolic:
            return parts
        if (given := find_assignment(routine, self.machine)) is None:
            raise Inexpressible

        def renamed(step: Step) -> Step:
            return replace(step, ops=tuple(rename_op(self.machine, op, given, given) for op in step.ops))

        return [[step for step in map(renamed, part) if not _is_idle(step)] for part in parts]

    def _calling(self, site: Site, set_up: list[Step], call: Call) -> list[Step]:
        word, link, last = self.machine.word, Read(self.link), site.region.steps[-1]
        effects: list[Effect] = [
            Write(link, Apply(RETURN_ADDRESS, (), word)),
            Jump(address(call.callee or "", self.machine)),
        ]
        *steps, calling = [*set_up, *self._steps(effects, Step(call=call), site.region.lives[0])]
        steps.append(replace(calling, ops=tuple(replace(op, line=last.ops[0].line) for op in calling.ops)))
        if not self._needs_keeping(last):
            return steps
        keeper = self.editor.selector.variable()
        saving = self._steps([Write(Read(keeper), link)], Step(), site.region.lives[0])
        return [*saving, *steps, *self._steps([Write(link, Read(keeper))], Step(), last.live)]


def _section(site: Site) -> str:
    return site.snapshot.scope(site.line.block.label).section


def _has_ranges(routine: Routine) -> bool:
    """A table may speak of all the code between two marks, as an unwinder's does of the calls there."""
    return sum(block.marked for block in routine.blocks) > 1


def _open_ended(editor: Editor) -> set[str]:
    """Sections whose code runs on into the next file's, and so would run into a subroutine."""
    last = {
        scope.section: block
        for routine, section in zip(editor.routines, editor.sections, strict=True)
        for block, scope in zip(routine.blocks, scopes_of(routine, section), strict=False)
    }
    return {name for name, block in last.items() if runs_off(block) and (not block.call or name in PIECED)}


def _is_idle(step: Step) -> bool:
    move = len(step.ops) == 1 and as_move(step.ops[0])
    return bool(move and move[1] == Read(move[0]))


def _effects_of(body: Sequence[Step], onward: Call | None, label: str) -> Call:
    """Whatever a call may leave as it was counts as read, so that the rest is surely overwritten."""
    written = NOTHING.union(*(step.writes for step in body))
    reads = written | (onward.reads if onward else NOTHING)
    for step in reversed(body):
        reads = step.live_before(reads)
    return Call(reads, written | (onward.clobbers if onward else NOTHING), callee=label)


def _replaced(sites: Sequence[Site], calls: dict[Site, list[Step]]) -> Iterator[Step]:
    """A line with calls in place of its `sites`, which are in order."""
    steps, done = sites[0].line.steps, 0
    for site in sites:
        yield from (*steps[done : site.start], *site.passed, *calls[site])
        done = site.end
    yield from steps[done:]
