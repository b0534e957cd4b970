"""Quick guesses at bytes and cycles, to rank the families that are worth pricing exactly."""

from collections.abc import Sequence

from ppca.passes.size.editor import Editor
from ppca.passes.size.packing import pack_tightly
from ppca.passes.size.regions import Region, differences
from ppca.passes.size.steps import Step
from ppca.schedule.graph import BlockGraph
from ppca.schedule.list.restarts import best_schedule

PIECE = 8  # steps


class Estimator:
    def __init__(self, editor: Editor) -> None:
        self.context, self.packing = editor.context, editor.machine.packing
        self.word = self.packing.size([self.packing.nop])
        self._known: dict[tuple[str, ...], int] = {}

    def saving(self, regions: Sequence[Region], each: int, once: int) -> int:
        """Of sharing `regions`, when it costs so many bytes at `each` site and so many `once`."""
        varying = len(differences(regions))
        overhead = len(regions) * (each + min(varying, 2) * self.word) + once + varying * self.word // 2
        loose = sum(self.packing.size(step.ops) for region in regions[1:] for step in region.steps)
        if loose <= overhead:
            return loose - overhead
        return sum(map(self._packed, regions[1:])) - overhead

    def _packed(self, region: Region) -> int:
        """In pieces, which overlapping regions share."""
        ends = range(len(region.steps), 0, -PIECE)
        return sum(self._packed_piece(region.steps[max(0, end - PIECE) : end]) for end in ends)

    def _packed_piece(self, steps: Sequence[Step]) -> int:
        key = tuple(step.spelling for step in steps)
        if key not in self._known:
            packed = pack_tightly(tuple(step.ops for step in steps), steps[-1].live, lambda _: 0, self.context)
            self._known[key] = packed.size if packed else 0
        return self._known[key]


def cycles_lost(region: Region, path: Sequence[Step], editor: Editor) -> int:
    """When the straight way through `path` takes the place of `region`, both list-scheduled."""
    return _cycles(path, editor) - _cycles(region.steps, editor)


def _cycles(steps: Sequence[Step], editor: Editor) -> int:
    total, run = 0, []
    for place, step in enumerate(steps, 1):
        run += [step.ops] * bool(step.ops)
        if run and (not step.is_plain or place == len(steps)):
            graph = BlockGraph(editor.context, run, step.live)
            total += len(best_schedule(graph) or run)
            run = []
    return total
