"""Choose a recipe for each pack that a pass needs, so that the busiest unit has the least to do.

The first choice is by area flow, as in mapping logic to gates: each user of a pack pays for its share of it. Then one
recipe at a time is exchanged for as long as the whole cover gets cheaper.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

from ppca.passes.vectorizing.packs import Use
from ppca.passes.vectorizing.recipes import Node, Recipe, Recipes

MOST_NODES = 6000
ROUNDS = 4
RIVALS = 12  # that are tried for one pack in a round
REGISTER = 0.2  # what one that is held throughout the loop is worth, in operations
OPERATION = 0.03  # and what one that no unit waits for is worth, in cycles


@dataclass(frozen=True)
class Cover:
    chosen: Sequence[tuple[Node, Recipe]]  # each after those that it needs
    cycles: float
    cost: float

    @cached_property
    def recipes(self) -> Mapping[Node, Recipe]:
        return dict(self.chosen)

    def source(self, use: Use) -> Use:
        """Past the recipes that only name a part of another pack."""
        while (recipe := self.recipes[use.pack]).kind == "same":
            half = recipe.uses[0].half
            use = Use(recipe.uses[0].pack, use.half if half is None else half)
        return Use(use.pack, use.half)


class _Option(NamedTuple):
    """A recipe, with nodes by their numbers."""

    recipe: Recipe
    price: float
    needs: tuple[int, ...]
    shares: tuple[tuple[int, float], ...]
    hands_on: int | None


class Coverer:
    def __init__(self, recipes: Recipes, roots: Sequence[Node]) -> None:
        self.nodes = list(_explored(recipes, roots))
        self.numbers = {node: number for number, node in enumerate(self.nodes)}
        self.roots = [self.numbers[root] for root in roots]
        self.users = recipes.users
        self.options = [list(filter(None, map(self._option, recipes.of(node)))) for node in self.nodes]
        self.flow: list[float] = []
        self.choice: dict[int, _Option] = {}

    def cover(self) -> Cover | None:
        self._settle({})
        while idle := {n for n, o in self.choice.items() if o.hands_on is not None and o.hands_on not in self.choice}:
            self.options = [
                [o for o in own if o.hands_on is None or n not in idle] for n, own in enumerate(self.options)
            ]
            self._settle({})
        if not (chosen := self._reached()):
            return None
        best = self._costed(chosen)
        for _ in range(ROUNDS):
            self._settle(chosen)
            cost = best.cost
            for node in list(chosen):
                for rival in sorted(self.options[node], key=self._price)[:RIVALS] if node in chosen else ():
                    old, self.choice[node] = self.choice[node], rival
                    trial = rival is not old and self._reached()
                    if trial and (cover := self._costed(trial)).cost < best.cost - OPERATION / 8:
                        chosen, best = trial, cover
                    else:
                        self.choice[node] = old
            if best.cost == cost:
                break
        return best

    def _option(self, recipe: Recipe) -> _Option | None:
        wanted: list[Node] = [*(use.pack for use in recipe.uses), *recipe.parts]
        numbers = [self.numbers.get(node, -1) for node in wanted]
        if -1 in numbers:
            return None
        if recipe.kind == "invariant":
            return _Option(recipe, REGISTER, (), (), None)
        if recipe.kind == "history":
            return _Option(
                recipe, REGISTER, (), ((numbers[0], recipe.uses[0].share),) * bool(recipe.uses[0].share), numbers[0]
            )
        work = recipe.weight * (1 + 1 / len(recipe.slots or "1")) if recipe.op else 0
        price = 2 * REGISTER if recipe.kind == "halves" else work
        price += REGISTER / 2 * (len(recipe.result.units) - 1) if recipe.result else 0

        def fanout(use: Use) -> int:
            return max([1, *(self.users[cell.source] for cell in use.pack if cell and recipe.computes)])

        shares = dict.fromkeys(numbers, 0.0 if recipe.uses else 1.0)
        for number, use in zip(numbers, recipe.uses, strict=False):
            shares[number] = min(1, shares[number] + use.share / fanout(use))
        return _Option(recipe, price, tuple(numbers), tuple(shares.items()), None)

    def _price(self, option: _Option) -> float:
        price, flow = option.price, self.flow
        for node, share in option.shares:
            price += flow[node] * share
        return price

    def _settle(self, fixed: Mapping[int, _Option]) -> None:
        """Find the cheapest recipe for every node, where those in `fixed` cost nothing more."""
        self.flow, self.choice = [0 if node in fixed else inf for node in range(len(self.nodes))], dict(fixed)
        changed = True
        while changed:
            changed = False
            for node, options in enumerate(self.options):
                for option in options if node not in fixed else ():
                    if (price := self._price(option)) < self.flow[node] - 0.01 and not self._leads_to(option, node):
                        self.flow[node], self.choice[node], changed = price, option, True

    def _leads_to(self, option: _Option, node: int) -> bool:
        pending, seen = [option], set[int]()
        while pending and node in self.choice:
            for need in (each for each, _ in pending.pop().shares if each not in seen):
                if need == node:
                    return True
                seen.add(need)
                pending.append(self.choice[need])
        return False

    def _reached(self) -> dict[int, _Option] | None:
        """The choices that the roots need, in order. None if some node has none, or needs itself."""
        found: dict[int, _Option] = {}
        roots, opened = list(self.roots), set[int]()

        def visit(node: int) -> bool:
            if node not in opened and (option := self.choice.get(node)):
                opened.add(node)
                roots.extend([] if option.hands_on is None else [option.hands_on])
                if all(map(visit, option.needs)):
                    found[node] = option
            return node in found

        return found if all(map(visit, roots)) else None

    def _costed(self, chosen: Mapping[int, _Option]) -> Cover:
        steps: dict[object, tuple[str, ...]] = {}
        spent = set[int]()  # the nodes whose registers have gone to others
        held = copies = pairs = 0

        def may_take(node: int, whole: bool) -> bool:
            while chosen[node].recipe.kind == "same":
                whole &= chosen[node].recipe.uses[0].half is None
                (node,) = chosen[node].needs
            free = whole and node not in spent and chosen[node].recipe.kind != "invariant"
            spent.add(node)
            return free

        for node, (recipe, _, needs, *_) in chosen.items():
            held += recipe.kind in ("invariant", "history")
            pairs += bool(recipe.result and len(recipe.result.units) > 1)
            if recipe.kind == "halves":
                taken = [may_take(need, True) for need, use in zip(needs, recipe.uses, strict=True) if any(use.pack)]
                steps |= {node: recipe.slots} if recipe.op and not (all(taken) and taken[1:]) else {}
            elif recipe.op:
                steps |= {(recipe.op, needs, recipe.access, n): recipe.slots for n in range(recipe.weight)}
                if recipe.result in recipe.operands:
                    index = recipe.operands.index(recipe.result)
                    copies += not may_take(needs[index], recipe.uses[index].half is None)
        uses = Counter(map(frozenset, steps.values()))
        uses[frozenset[str]().union(*uses)] += copies
        cycles = max(sum(n for own, n in uses.items() if own <= units) / max(1, len(units)) for units in uses)
        recipes = [(self.nodes[node], option.recipe) for node, option in chosen.items()]
        return Cover(recipes, cycles, cycles + OPERATION * (uses.total() + held + pairs / 4))


def _explored(recipes: Recipes, roots: Sequence[Node]) -> Iterator[Node]:
    """Most come after those that they need."""
    seen = set[Node]()
    pending: list[tuple[Node, bool]] = [(root, False) for root in roots]
    while pending:
        node, finished = pending.pop()
        if finished:
            yield node
        elif node not in seen and (len(seen) < MOST_NODES or node in roots):
            seen.add(node)
            pending.append((node, True))
            for recipe in recipes.of(node):
                pending += ((use.pack, False) for use in recipe.uses if use.pack not in seen)
                pending += ((part, False) for part in recipe.parts)
