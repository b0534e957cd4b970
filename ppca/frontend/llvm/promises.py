"""Turn `__builtin_assume` into `.trip`: what the assumptions and the branches before a loop say of its count."""

from collections.abc import Iterator
from math import gcd

from isa.semantics import Apply, Const, Expr, Read, negate, signed
from ppca.frontend.llvm.ssa import Graph, Range
from ppca.frontend.llvm.syntax import WORD
from ppca.frontend.llvm.words import Words
from ppca.ir.graphs import reachable

GREATEST = (1 << WORD - 1) - 1


def facts_at(graph: Graph, index: int) -> list[Expr]:
    """Comparisons that hold on the way into a block, if any assumption is among them."""
    if not any(block.assumed for block in graph.blocks):
        return []
    successors, predecessors, assumed, tested = graph.successors, graph.predecessors, [], []
    for number, block in enumerate(graph.blocks[1:index], 1):
        if index not in reachable(successors, [0], fence=[number]):
            assumed += block.assumed
            before = graph.blocks[predecessors[number][0]]
            if len(predecessors[number]) == 1 and len(before.targets) == 2:
                tested.append(before.condition if before.targets[0] is block else negate(before.condition))
    return [part for fact in (*assumed, *tested) for part in _conjuncts(fact)] if assumed else []


def _conjuncts(fact: Expr) -> Iterator[Expr]:
    match fact:
        case Apply("and", parts):
            yield from (each for part in parts for each in _conjuncts(part))
        case Apply("not", (Apply("or", parts),)):
            yield from (each for part in parts for each in _conjuncts(negate(part)))
        case _:
            yield fact


def multiple_of(graph: Graph, value: Expr, facts: list[Expr]) -> int:
    return max((size for fact in facts for each, size in graph.multiples(fact) if each == value), default=1)


def range_of(words: Words, value: Expr, facts: list[Expr]) -> Range:
    least, most = words.range(value)
    for fact in facts * 2:  # an unsigned bound counts only once the sign is known
        holds = not (isinstance(fact, Apply) and fact.op == "not")
        match fact if holds else negate(fact):
            case Apply("eq", (left, Const(0))) if left == value and not holds:
                least += least == 0
            case Apply("slt" | "ult" as relation, (Read() as left, Const(bound))) if holds:
                added = _added(words.graph, left, value)
                if relation == "ult" and added is not None and bound <= GREATEST and 0 <= -added <= GREATEST - bound:
                    least, most = max(least, -added), min(most, bound - 1 - added)
                elif relation == "slt" and left == value:
                    most = min(most, signed(bound, WORD) - 1)
            case Apply("slt" | "ult" as relation, (left, right)) if relation == "slt" or least >= 0:
                limit = next((signed(each.value, WORD) for each in (left, right) if isinstance(each, Const)), None)
                if limit is None or value not in (left, right) or (relation == "ult" and limit < 0):
                    continue
                if (right == value) == holds:
                    least = max(least, limit + holds)
                else:
                    most = min(most, limit)
    return least, most


def _added(graph: Graph, total: Expr, value: Expr) -> int | None:
    match graph.defining(total):
        case Apply("add", (first, Const(amount))) if first == value:
            return signed(amount, WORD)
    return 0 if total == value else None


def trip_counts(span: Range, multiple: int, offset: int, stride: int, exact: bool) -> tuple[int, ...]:
    """For a counter with `offset` plus a multiple to go, within `span`. If `exact`, it may not step over its end."""
    grain = gcd(multiple, offset)
    least, most = span[0] + -span[0] % grain, span[1] - span[1] % grain
    if not 0 < least <= most <= GREATEST or (grain % stride and (exact or most > GREATEST - stride)):
        return ()
    counts = -(-least // stride), -(-most // stride), 1 if grain % stride else grain // stride
    return () if least <= stride and most > GREATEST // 2 and counts[2] == 1 else counts  # that says nothing
