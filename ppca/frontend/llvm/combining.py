"""Merge steps where one instruction does both, as a product and its sum, or an index and its access.

A step is tried inside its only user (Davidson and Fraser, 1984), from the top of each block down, so that a merged step
may merge again. An added constant goes into every access that can take it as an offset.
"""

from isa.semantics import Apply, Const, Effect, Expr, Jump, Load, Read, map_inputs, plus, transform, walk
from isa.values import Register
from ppca.frontend.llvm.induction import addresses
from ppca.frontend.llvm.selection import Selector
from ppca.frontend.llvm.ssa import Block, Graph, Step, variables_in
from ppca.frontend.llvm.syntax import WORD


def propagate_copies(graph: Graph) -> None:
    copies: dict[Register, Expr] = {}
    for step in (step for block in graph.blocks for step in block.steps if step.target):
        if step.target and isinstance(step.value, Read) and step.value.register.virtual:
            copies[step.target] = source = copies.get(step.value.register, step.value)
            if step.target in graph.names and isinstance(source, Read):
                graph.names.setdefault(source.register, graph.names[step.target])
    graph.substitute(copies)
    graph.prune()


def combine_steps(graph: Graph, selector: Selector) -> None:
    _Combiner(graph, selector).run()
    graph.prune()


def _with_one_offset(effect: Effect) -> Effect:
    def summed(node: Expr) -> Expr:
        match node:
            case Apply("add", (Apply("add", (_, Const())) as inner, Const(amount))):
                return plus(inner, amount)
        return node

    return map_inputs(effect, lambda tree: transform(tree, summed))


class _Combiner:
    def __init__(self, graph: Graph, selector: Selector) -> None:
        self.graph, self.selector, self.uses = graph, selector, graph.uses()
        self.homes = {step: block for block in graph.blocks for step in block.steps}
        self.depths = dict(zip(graph.blocks, graph.depths(), strict=True))
        self.several_classes = len(graph.machine.kinds(WORD)) > 1
        # Where operands must first be moved to the right class, one instruction is never enough.
        self.needs_moves = not selector.has(Apply("add", (selector.sample("a"), selector.sample("b")), WORD))

    def run(self) -> None:
        for block in self.graph.blocks:
            for step in (step for step in block.steps if not (step.observed or isinstance(step.effect, Jump))):
                while any(self._merge(variable, step, block) for variable in reversed(step.reads)):
                    pass

    def _merge(self, variable: Register, user: Step, block: Block) -> bool:
        source = self.graph.definitions.get(variable)
        if source is None or source.pinned or any(isinstance(node, Load) for node in walk(source.value)):
            return False
        merged = _with_one_offset(user.reading({variable: source.value}))
        if not self._pays(variable, source, user, block, merged):
            return False
        self.uses.subtract(user.reads)
        user.effect = merged
        self.uses.update(user.reads)
        self.uses.subtract(source.reads if not self.uses[variable] else ())
        return True

    def _pays(self, variable: Register, source: Step, user: Step, block: Block, merged: Effect) -> bool:
        selector, kinds, home = self.selector, self.graph.kinds, self.homes[source]
        indexes = variable in variables_in(*addresses(user))
        match source.value:
            case Read(base) | Apply("add", (Read(base), Const())) if not base.virtual or indexes:
                # Out of a loop, the pointer from before its last step would have to be kept.
                if self.depths[home] <= self.depths[block] or not base.virtual:
                    free = selector.is_single([merged], kinds)
                    return free or (indexes and selector.cost(merged, kinds) <= selector.cost(user.effect, kinds))
        if self.uses[variable] != 1 or home is not block:
            return False
        if selector.is_single([merged], kinds):
            return True
        if not (self.needs_moves or (indexes and self.several_classes and self.depths[block])):
            return False
        apart = selector.cost(source.effect, kinds) + selector.cost(user.effect, kinds)
        return selector.cost(merged, kinds) < apart + indexes / 2
