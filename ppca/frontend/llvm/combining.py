"""Merge steps where one instruction does both, as a product and its sum, or an index and its access.

A step is tried inside its only user (Davidson and Fraser, 1984), from the top of each block down, so that a merged step
may merge again. An added constant goes into every access that can take it as an offset.
"""

from dataclasses import replace

from isa.select.expansions import as_choice
from isa.semantics import (
    Apply,
    Const,
    Effect,
    Expr,
    Jump,
    Read,
    Store,
    Write,
    inputs,
    map_inputs,
    plus,
    transform,
    walk,
)
from isa.values import Register
from ppca.frontend.llvm.induction import addresses
from ppca.frontend.llvm.selection import Selector
from ppca.frontend.llvm.ssa import Block, Graph, Step, variables_in
from ppca.frontend.llvm.syntax import WORD

MOST_OPERATORS = 4  # of a tree that is costed, since the ways to cover it multiply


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
                while any(self._merge([variable], step, block) for variable in reversed(step.reads)):
                    pass
                self._merge(self._update(step, block) or self._operands(step), step, block)

    def _operands(self, step: Step) -> list[Register]:
        """Both of a step that has two, since an instruction may take a half of each or of neither."""
        sources = [self.graph.definitions.get(variable) for variable in step.reads]
        is_pair = step.target and len({*step.reads}) == len(sources) == 2
        return list(step.reads) if is_pair and not any(each and addresses(each) for each in sources) else []

    def _update(self, step: Step, block: Block) -> list[Register]:
        """The changed value and the loaded one, where `step` stores back what the access before it loaded."""
        changes = variables_in(step.effect.value) if isinstance(step.effect, Store) else []
        if len(changes) != 1 or (change := self.graph.definitions.get(changes[0])) is None:
            return []
        earlier = reversed(block.steps[: block.steps.index(step)])
        load = next((each for each in earlier if addresses(each) or isinstance(each.effect, Jump)), None)
        if load and load.target in change.reads and addresses(load) == addresses(step) and not load.observed:
            return [*changes, *filter(None, [load.target])]
        return []

    def _merge(self, variables: list[Register], user: Step, block: Block) -> bool:
        """A load moves only along with the change that is stored back."""
        sources, merged = [self.graph.definitions.get(variable) for variable in variables], replace(user)
        for variable, source in zip(variables, sources, strict=True):
            if source is None or source.pinned or (addresses(source) and variable == variables[0]):
                return False
            merged.effect = _with_one_offset(merged.reading({variable: source.value}))
            if len(variables) > 1 and (self.uses[variable] != 1 or self.homes[source] is not block):
                return False
        match sources:
            case [Step() as source]:
                pays = self._pays(variables[0], source, user, block, merged.effect)
            case _:
                pays = bool(sources) and self.selector.is_single([merged.effect], self.graph.kinds)
        if pays:
            self.uses.update(merged.reads)
            self._release(user)
            user.effect = merged.effect
        return pays

    def _release(self, step: Step) -> None:
        for variable in step.reads:
            self.uses[variable] -= 1
            if not self.uses[variable] and (source := self.graph.definitions.get(variable)) and not source.observed:
                self._release(source)

    def _pays(self, variable: Register, source: Step, user: Step, block: Block, merged: Effect) -> bool:
        selector, kinds, home = self.selector, self.graph.kinds, self.homes[source]
        indexes = variable in variables_in(*addresses(user))
        match source.value:
            case Read(base) | Apply("add", (Read(base), Const())) if not base.virtual or indexes:
                # Out of a loop, the pointer from before its last step would have to be kept.
                if self.depths[home] <= self.depths[block] or not base.virtual:
                    free = selector.is_single([merged], kinds)
                    return free or (indexes and selector.cost(merged, kinds) <= selector.cost(user.effect, kinds))
        if home is not block:
            return False
        if indexes and self.several_classes and self.depths[block]:  # the index may be made in a class of its own
            return selector.is_single([merged], kinds, moving=True)
        if self.uses[variable] != 1:
            return False
        if selector.is_single([merged], kinds):
            return True
        multiplies = self.needs_moves and isinstance(source.value, Apply) and source.value.op == "mul"
        is_arm = isinstance(merged, Write) and source.value in (as_choice(merged.value) or ())[1:]
        small = sum(isinstance(node, Apply) for node in walk(*inputs(merged))) <= MOST_OPERATORS
        if not (self.depths[block] and small and (multiplies or (is_arm and not self.needs_moves))):
            return False
        return (
            selector.cost(merged, kinds) < selector.cost(source.effect, kinds) + selector.cost(user.effect, kinds) - 0.5
        )
