"""Select new code for a file that is being shrunk, taking only addresses that its linkage allows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from isa.forms import Op
from isa.machine import Machine
from isa.select.covering import Coverer, Inexpressible
from isa.select.expansions import SHIFTS
from isa.select.matching import Accepts, assign, shift_within_word
from isa.semantics import TRUE, Apply, Effect, Expr, Load, Read, Symbolic, Write
from isa.values import Register, Units
from ppca.passes.size.linkage import Linkage, from_here, takes_absolute_address


class Selector:
    """Makes variables that are distinct from each other, for code that has none of its own."""

    def __init__(self, machine: Machine, linkage: Linkage) -> None:
        self.machine, self.linkage, self.kinds = machine, linkage, machine.kinds(machine.word)
        self._numbers = count()

    def variable(self, kind: str | None = None) -> Register:
        return self.machine.variable("shared", kind or self.kinds[0], f"shared{next(self._numbers)}")

    def pointer(self) -> Register:
        """A variable that a load can take its address from."""
        machine, target = self.machine, self.variable()
        variables = [self.variable(kind) for kind in self.kinds]
        bases = (v for v in variables if assign(machine, target, Load(Read(v), v.width), machine.flags))
        return next(bases, variables[0])

    def assign(self, target: Register, value: Expr, live: Units) -> list[Op]:
        return self.cover([Write(Read(target), value)], live, live)

    def cover(self, effects: Sequence[Effect], before: Units, after: Units) -> list[Op]:
        """`before` and `after` are live around the code, which spares the flags among them."""
        if code := _LinkedCoverer(self, self.machine.flags - before).perform(effects, self.machine.flags - after):
            return code
        raise Inexpressible

    def when(self, condition: Expr, effect: Effect, live: Units) -> list[Op]:
        if code := _LinkedCoverer(self, self.machine.flags - live).when(condition, effect):
            return code
        raise Inexpressible


class _LinkedCoverer(Coverer):
    def __init__(self, selector: Selector, dead: Units) -> None:
        super().__init__(selector.machine, lambda _, kind: selector.variable(kind), dead)
        self.linkage = selector.linkage

    def is_hopeless(self, effects: Sequence[Effect], dead: Units) -> bool:
        return False  # `instruction` finds more here than the matcher does

    def instruction(self, effects: Sequence[Effect], dead: Units, accepts: Accepts | None = None) -> Op | None:
        relative = self.linkage.position_independent
        match effects:
            case [Write(Read(target), Symbolic(value), guard)] if relative and guard == TRUE:
                op = from_here(target, value, self.machine) if self.linkage.may_point_to(value.symbol or "") else None
                return op and replace(op)
            case [Write(Read(target), Apply(name, (Read(shifted), Read(places))), guard)] if name in SHIFTS:
                if places.virtual and guard == TRUE:  # it holds what was an immediate in each of the merged regions
                    return shift_within_word(self.machine, target, name, shifted, places, dead)
        op = super().instruction(effects, dead, accepts)
        return None if op and relative and takes_absolute_address(op) else op
