"""Choose a recipe for each pack that a pass needs, so that the busiest unit has the least to do.

The first choice is by area flow, as in mapping logic to gates: each user of a pack pays for its share of it. Then one
recipe at a time is exchanged for as long as the whole cover gets cheaper.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

from ppca.passes.vectorizing.packs import Pack, Use
from ppca.passes.vectorizing.recipes import Node, Recipe, Recipes, Span

MOST_NODES = 6000
ROUNDS = 4
RIVALS = 5  # that are tried for one pack in a round
REGISTER = 0.2  # what one that is held throughout the loop is worth, in operations
OPERATION = 0.03  # and what one that no unit waits for is worth, in cycles


class Cover(NamedTuple):
    recipes: Mapping[Node, Recipe]  # each after those that it needs
    cycles: float
    cost: float

    def source(self, use: Use) -> Use:
        """Past the recipes that only name a part of another pack."""
        while (recipe := self.recipes[use.pack]).kind == "same":
            half = recipe.uses[0].half
            use = Use(recipe.uses[0].pack, use.half if half is None else half)
        return Use(use.pack, use.half)


class Coverer:
    def __init__(self, recipes: Recipes, roots: Sequence[Node]) -> None:
        self.roots = roots
        self.options: dict[Node, Sequence[Recipe]] = dict(self._explored(recipes))
        self.flow: dict[Node, float] = {}
        self.choice: dict[Node, Recipe] = {}

    def cover(self) -> Cover | None:
        self._settle({})
        while useless := [r for r in self.choice.values() if r.kind == "history" and r.uses[0].pack not in self.flow]:
            self.options = {node: [r for r in own if r not in useless] for node, own in self.options.items()}
            self._settle({})
        best = self._evaluated()
        for _ in range(ROUNDS):
            if not best or (better := self._improved(best)) is best:
                break
            best = better
        return best

    def _explored(self, recipes: Recipes) -> Iterator[tuple[Node, Sequence[Recipe]]]:
        """Most nodes come after those that they need."""
        seen, pending = set[Node](), [(root, False) for root in self.roots]
        while pending:
            node, finished = pending.pop()
            if finished:
                yield node, recipes.of(node)
            elif node not in seen and len(seen) < MOST_NODES:
                seen.add(node)
                needed = (
                    each for recipe in recipes.of(node) for each in (*(u.pack for u in recipe.uses), *recipe.parts)
                )
                pending += (node, True), *((each, False) for each in dict.fromkeys(needed) if each not in seen)

    def _price(self, recipe: Recipe) -> float:
        flow = self.flow
        if recipe.kind in ("invariant", "history"):
            return REGISTER
        own = 2 * REGISTER if recipe.kind == "halves" else 1 + 1 / len(recipe.op.form.slots or "1") if recipe.op else 0
        for use in {*recipe.uses}:
            own += flow.get(use.pack, inf) * use.share
        return own + sum(flow.get(part, inf) for part in recipe.parts)

    def _settle(self, fixed: Mapping[Node, Recipe]) -> None:
        """Find the cheapest recipe for every node, where those in `fixed` cost nothing more."""
        self.flow, self.choice, changed = dict.fromkeys(fixed, 0), dict(fixed), True
        while changed:
            changed = False
            for node, recipes in self.options.items():
                for recipe in recipes if node not in fixed else ():
                    price = self._price(recipe)
                    if price < self.flow.get(node, inf) * 0.99 and not self._leads_to(recipe, node):
                        self.flow[node], self.choice[node], changed = price, recipe, True

    def _leads_to(self, recipe: Recipe, node: Node) -> bool:
        """Only moves can go round in a circle."""
        pending, seen = [recipe], set[Node]()
        while pending:
            for need in () if (recipe := pending.pop()).computes else recipe.needs:
                if need == node:
                    return True
                if need not in seen and need in self.choice:
                    seen.add(need)
                    pending.append(self.choice[need])
        return False

    def _improved(self, best: Cover) -> Cover:
        self._settle(best.recipes)
        for node in list(best.recipes):
            rivals = sorted((r for r in self.options[node] if self._price(r) < inf), key=self._price)
            for rival in rivals[:RIVALS] if node in best.recipes else ():
                old, self.choice[node] = self.choice[node], rival
                if rival is not old and (trial := self._evaluated()) and trial.cost < best.cost - 1e-9:
                    best = trial
                else:
                    self.choice[node] = old
        return best

    def _evaluated(self) -> Cover | None:
        """None if some node has no recipe, or needs itself."""
        found: dict[Node, Recipe] = {}
        roots, opened = list(self.roots), set[Node]()

        def visit(node: Node) -> bool:
            if node in opened or node not in self.choice:
                return node in found
            opened.add(node)
            recipe = self.choice[node]
            if recipe.kind == "history":
                roots.append(recipe.uses[0].pack)
            if all(map(visit, recipe.needs)):
                found[node] = recipe
            return node in found

        return _costed(found) if all(map(visit, roots)) else None


def _costed(recipes: Mapping[Node, Recipe]) -> Cover:
    cover, steps = Cover(recipes, 0, 0), dict[object, tuple[str, ...]]()
    spent = set[Pack]()  # registers that have been given to another pack
    held = copies = 0

    def may_take(use: Use) -> bool:
        source = cover.source(use)
        free = source.pack not in spent and recipes[source.pack].kind != "invariant" and source.half is None
        spent.add(source.pack)
        return free

    for node, recipe in recipes.items():
        held += recipe.kind in ("invariant", "history")
        if recipe.kind == "halves":
            moved = [not may_take(use) for use in recipe.uses if any(use.pack)]
            steps |= {node: recipe.op.form.slots} if recipe.op and any(moved) else {}
        elif recipe.op:
            steps[recipe.step] = recipe.op.form.slots
            if overwritten := recipe.overwritten:
                copies += not may_take(
                    Use(cover.source(overwritten).pack) if len(node) > 4 and not isinstance(node, Span) else overwritten
                )
    uses = Counter(map(frozenset, steps.values()))
    everywhere = frozenset[str]().union(*uses)
    uses[everywhere] += copies
    cycles = max(sum(n for own, n in uses.items() if own <= units) / max(1, len(units)) for units in uses)
    return Cover(recipes, cycles, cycles + OPERATION * (uses.total() + held))
