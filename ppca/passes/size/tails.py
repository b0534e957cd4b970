"""Tail merging: blocks that end alike and lead to one place keep one copy of their end.

Where the ends differ in constants, each block first sets those in registers, or picks a row of a table. A
merge that empties a block makes its predecessors lead to one place, so merging goes on until nothing changes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from ppca.ir.routine import Block
from ppca.passes.jumps import retargeted
from ppca.passes.size.editor import Edit, Editor, Replacements
from ppca.passes.size.estimates import Estimator, cycles_lost
from ppca.passes.size.regions import differences
from ppca.passes.size.repeats import LIKENESSES, Family, Site, best_first, grow
from ppca.passes.size.sharing import Sharing, cheapest, sharings
from ppca.passes.size.snapshots import Snapshot
from ppca.passes.size.steps import Step

MOST_ROUNDS = 12


def merge_tails(number: int, editor: Editor) -> None:
    estimator = Estimator(editor)
    refused: set[tuple[object, ...]] = set()
    for _ in range(MOST_ROUNDS):
        snapshot = editor.snapshot(number)
        estimate = partial(estimator.saving, each=0, once=0)
        for family in best_first(_runs(snapshot), estimate, lambda site: editor.is_current(site.line.block)):
            key = tuple((site.line, site.members) for site in family)
            if key not in refused and not _merge(family, editor):
                refused.add(key)
        if editor.routines[number] is snapshot.routine:
            break


def _runs(snapshot: Snapshot) -> Iterator[Family]:
    leading_to = defaultdict(list)
    for line in filter(None, snapshot.lines):
        if line.steps:
            place = snapshot.destination(snapshot.onward(line)), line.block.locked, snapshot.scope(line.block.label)
            leading_to[place].append(Site(snapshot, line, len(line.steps)))
    for sites in leading_to.values():
        for likeness in LIKENESSES if len(sites) > 1 else ():
            yield from grow(sites, likeness, lambda _: True)


def _merge(family: Family, editor: Editor) -> bool:
    regions = [site.region for site in family]
    host = max(family, key=_merit)
    makers = (partial(_edit, family, host, share, editor) for share in sharings(regions, editor))
    if proposal := cheapest(makers, editor):
        cycles = cycles_lost(regions[0], proposal.edit.path, editor)
        editor.accept(proposal, "tail merging", len(family), len(differences(regions)), cycles)
    return proposal is not None


def _merit(site: Site) -> tuple[bool, bool]:
    """The copy that stays should need no jump after it, and be worth no jump before it."""
    onward = site.snapshot.onward(site.line)
    direct = site.line.block.falls and site.snapshot.destination(onward) == onward
    return direct, len(site.members) < len(site.line.steps)


def _edit(family: Family, host: Site, share: Callable[[], Sharing], editor: Editor) -> Edit:
    snapshot, sharing, label = host.snapshot, share(), editor.label("tail")
    onward = editor.jump(snapshot.destination(snapshot.onward(host.line)))
    blocks: Replacements = {}
    emptied = []
    for site, set_up in zip(family, sharing.set_ups, strict=True):
        own = [*site.line.steps[: site.start], *site.passed, *set_up]
        rest = [Step(label=label), *sharing.body, *onward] if site is host else editor.jump(label)
        blocks |= editor.rebuilt(site.line.block, [*own, *rest])
        emptied += [site] * (not own and site is not host)
    for site in emptied:
        _bypass(site, label, blocks, editor)
    return Edit({snapshot: blocks}, [*sharing.set_ups[0], *editor.jump(label), *sharing.body], sharing.table)


def _bypass(site: Site, label: str, blocks: Replacements, editor: Editor) -> None:
    """Send the jumps to a block that now only jumps straight on."""
    routine, old = site.snapshot.routine, site.line.block
    for index in routine.predecessors[routine.position[old.label]]:
        block = routine.blocks[index]
        if editor.is_current(block):
            run = blocks.get(block.label, [block])
            blocks[block.label] = [_redirected(each, old, label) for each in run]
            if blocks[block.label] == [block]:
                del blocks[block.label]


def _redirected(block: Block, old: Block, label: str) -> Block:
    """A jump that also compares has too short a reach to be sent further."""
    fixed = block.pinned or old.entry or any(op.writes or not op.jump for op in block.terminators)
    if fixed or old.label not in block.targets or label in block.targets:
        return block
    return retargeted(block, old, label) or block
