"""Leave single assignment: phis become copies, and values that are never live together become one variable.

Each phi gets a variable of its own, which its predecessors set (Sreedhar et al., 1999), so no edge is split. Then the
ends of copies are merged, those in deep loops first, and last the values of one C variable, which only helps the
reader.
"""

from collections import defaultdict
from itertools import combinations, count

from isa.semantics import Apply, Expr, Read, Write
from isa.values import Register
from ppca.frontend.llvm.ssa import Block, Graph, Step

MOST_NAMESAKES = 16


def eliminate_phis(graph: Graph) -> None:
    for block in graph.blocks:
        arrivals = []
        for phi, incoming in block.phis.items():
            carrier = graph.variable(phi.kind)
            graph.kinds[carrier] = graph.kinds.get(phi, phi.kind)
            arrivals.append(Step(Write(Read(phi), Read(carrier)), block.steps[0].at if block.steps else block.at))
            for before, value in incoming.items():
                before.steps.append(Step(Write(Read(carrier), value), before.at))
        block.phis, block.steps = {}, arrivals + block.steps
    _coalesce(graph)
    _skip_empty_blocks(graph)


def _copied(step: Step) -> Register | None:
    return step.value.register if step.target and isinstance(step.value, Read) and step.value.register.virtual else None


def _changed_in_place(value: Expr) -> list[Register]:
    """The `x` of `x + a * b`, or either value of a choice: an instruction may well have its result there."""
    nested = isinstance(value, Apply) and any(isinstance(arg, Apply) for arg in value.args)
    args = value.args if isinstance(value, Apply) and nested else ()
    return [arg.register for arg in args if isinstance(arg, Read) and arg.register.virtual]


def _conflicts(graph: Graph) -> dict[Register, set[Register]]:
    conflicts: dict[Register, set[Register]] = defaultdict(set)
    for _, step, live in graph.liveness():
        if target := step.target:
            for other in live - {target, _copied(step)}:
                conflicts[other].add(target)
                conflicts[target].add(other)
    return conflicts


def _coalesce(graph: Graph) -> None:
    conflicts, merged = _conflicts(graph), dict[Register, Register]()

    def leader(variable: Register) -> Register:
        while variable in merged:
            variable = merged[variable]
        return variable

    blocks = sorted(zip(graph.depths(), count(), graph.blocks), key=lambda each: (-each[0], each[1]))
    steps = [step for *_, block in blocks for step in block.steps if step.target]
    pairs = [(step.target, _copied(step)) for step in steps if _copied(step)]
    pairs += ((step.target, source) for step in steps for source in _changed_in_place(step.value))
    namesakes: dict[str, list[Register]] = defaultdict(list)
    for variable in dict.fromkeys(step.target for block in graph.blocks for step in block.steps):
        if variable in graph.names:
            namesakes[graph.names[variable]].append(variable)
    pairs += (pair for each in namesakes.values() for pair in combinations(each[:MOST_NAMESAKES], 2))
    order = {variable: number for number, variable in enumerate(graph.names)}  # the parameters come first
    for pair in pairs:
        kept, gone = sorted(map(leader, filter(None, pair)), key=lambda each: order.get(each, len(order)))
        alike = graph.kinds.get(kept, kept.kind) == graph.kinds.get(gone, gone.kind)
        if kept != gone and alike and gone not in conflicts[kept]:
            merged[gone] = kept
            for other in conflicts.pop(gone, ()):
                conflicts[other].add(kept)
                conflicts[kept].add(other)
    graph.substitute({variable: Read(leader(variable)) for variable in merged})
    for block in graph.blocks:
        for step in (step for step in block.steps if step.target):
            step.effect = Write(Read(leader(step.target)), step.value) if step.target else step.effect
        block.steps = [step for step in block.steps if not (step.target and _copied(step) == step.target)]
    graph.restricted = list(map(leader, graph.restricted))
    graph.aligned = {leader(variable): size for variable, size in graph.aligned.items()}


def _skip_empty_blocks(graph: Graph) -> None:
    """But for a latch that gathers several ways round its loop."""
    position, predecessors = {block: index for index, block in enumerate(graph.blocks)}, graph.predecessors
    onward: dict[Block, Block] = {}
    for index, block in reversed(list(enumerate(graph.blocks))[1:]):
        if not block.steps and len(block.targets) == 1 and not block.trip:
            forwards = position[block.targets[0]] > index
            if forwards or (len(predecessors[index]) == 1 and block.targets[0] is not block):
                onward[block] = onward.get(block.targets[0], block.targets[0])
    for block in graph.blocks:
        block.targets = [onward.get(target, target) for target in block.targets]
    graph.lay_out()
