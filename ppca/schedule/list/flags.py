"""Which operations that spoil a flag must issue before one of its live ranges opens.

Dead writes of flags have no edges. A range that opens early shuts them out until its last read, and if that is
the terminator's, only the delay slots are left to them. So the writer waits for those that would not fit there.
"""

from collections.abc import Callable, Mapping, Sequence

from ppca.schedule.blocks import ENTRY, FlagRange
from ppca.schedule.graph import BlockGraph

Waits = Mapping[int, Sequence[int]]  # for the writer of a range, the spoilers that it waits for


def likely_waits(graph: BlockGraph) -> list[Waits]:
    """A few ways to share the spoilers between the body and the delay slots. Any of them may get stuck."""

    def beyond(room: int) -> Waits:
        def waits_for(span: FlagRange, earlier: list[int]) -> list[int]:
            if all(graph.group_of[reader] != graph.terminator for reader in span.readers):
                return []
            bound = [i for i in earlier if all(span.flag in choice.spoils for choice in graph.choices[i])]
            by_height = sorted((graph.plain_heights[graph.group_of[index]], -index) for index in bound)
            return [-index for rank, (height, index) in enumerate(by_height) if max(height, rank + 1) > room]

        return _waits(graph, waits_for)

    found = [beyond(room) for room in (graph.delay, 0, graph.delay + 1, graph.delay - 1)]
    return [each for number, each in enumerate(found) if each not in found[:number]]


def safe_waits(graph: BlockGraph) -> Waits:
    """Every range opens after all that spoil it earlier in the source, so the first operation left can always go."""
    return _waits(graph, lambda span, earlier: [i for i in earlier if span.flag in graph.choices[i][0].spoils])


def _waits(graph: BlockGraph, waits_for: Callable[[FlagRange, list[int]], list[int]]) -> Waits:
    found: dict[int, set[int]] = {}
    for span in (span for span in graph.flag_ranges if span.writer != ENTRY):
        opening, own = graph.nodes[span.writer].packet, graph.group_of[span.writer]
        earlier = [i for i, node in enumerate(graph.nodes) if node.packet < opening and graph.group_of[i] != own]
        found.setdefault(span.writer, set()).update(waits_for(span, earlier))
    return {writer: sorted(spoilers) for writer, spoilers in found.items() if spoilers}
