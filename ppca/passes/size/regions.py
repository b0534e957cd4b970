"""Which regions of code are similar, and in what they differ (De, Zhang and Linthicum).

A region is a run of steps. Its signature holds its flow of control, the shape of each step and, for each
operand, the step that made the value. So it is blind to constants and to the names of local registers, and
regions are grouped by hashing it. One region can stand for another with its signature if, wherever control
leaves or joins, each register that the other needs holds the same value in both.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

from isa.values import Unit, Units
from ppca.passes.size.shapes import Constant
from ppca.passes.size.steps import Step

Column = tuple[Constant, ...]  # one difference: its value in each region
State = dict[Unit, Hashable]  # where the value in each written register came from
T = TypeVar("T")
MODELS_TRIED = 3


@dataclass(frozen=True, eq=False)
class Region:
    steps: tuple[Step, ...]

    @cached_property
    def constants(self) -> tuple[Constant, ...]:
        return tuple(constant for step in self.steps for constant in step.shape.constants)

    @property
    def signature(self) -> Hashable:
        return self._trace[0]

    @cached_property
    def lives(self) -> list[Units]:
        """What is live before each step, and after the last."""
        found = [self.steps[-1].live]
        for step in reversed(self.steps):
            found.append(step.live_before(found[-1] if step.is_plain else step.live))
        return found[::-1]

    def stands_for(self, other: "Region") -> bool:
        return all(
            ours.get(unit) == theirs.get(unit)
            for (ours, _), (theirs, live) in zip(self._trace[1], other._trace[1], strict=True)
            for unit in live & (ours.keys() | theirs.keys())
        )

    @cached_property
    def _trace(self) -> tuple[Hashable, list[tuple[State, Units]]]:
        inner = {step.label: number for number, step in enumerate(self.steps) if step.label}
        state: State = {}
        signature, borders = [], []
        for number, step in enumerate(self.steps):
            written = [unit for register in step.shape.writes for unit in register.units]
            read = [unit for register in step.shape.reads for unit in register.units or ("",)]
            read += (unit for unit in written if unit not in step.kills)
            targets = tuple(inner.get(target, target) for target in step.targets)
            signature.append((step.shape.key, tuple(state.get(unit, unit) for unit in read), targets))
            state |= {unit: (number, unit) for unit in step.writes}
            state |= {unit: (number, place) for place, unit in enumerate(written)}
            if not step.is_plain or number == len(self.steps) - 1:
                borders.append((dict(state), step.live))
            if step.label or step.call or not step.falls:
                state = {}
        return tuple(signature), borders


class Varying(Protocol):
    @property
    def constants(self) -> Sequence[Constant]: ...


def similar(items: Iterable[T], region: Callable[[T], Region]) -> Iterator[list[T]]:
    """Families of two or more, in each of which the first can stand for all."""
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        groups[region(item).signature].append(item)
    for rest in groups.values():
        for _ in range(MODELS_TRIED):
            if len(rest) < 2:
                break
            fits = [region(rest[0]).stands_for(region(item)) for item in rest]
            if sum(fits) > 1:
                yield [item for item, fit in zip(rest, fits, strict=True) if fit]
            rest = [item for item, fit in zip(rest, fits, strict=True) if not fit]


def columns_of(regions: Sequence[Varying]) -> list[Column]:
    return list(zip(*(region.constants for region in regions), strict=True))


def differences(regions: Sequence[Varying]) -> list[Column]:
    """The difference class of a family. Constants that always agree with each other count once."""
    return [column for column in dict.fromkeys(columns_of(regions)) if len(set(column)) > 1]


def subclasses(family: list[T], region: Callable[[T], Region]) -> Iterator[list[T]]:
    """The family, and then ever smaller parts of it with ever fewer differences."""
    while len(family) > 1:
        yield family
        columns = differences([region(item) for item in family])
        if not columns:
            return
        modes = ((column, *Counter(column).most_common(1)[0]) for column in columns)
        column, value, _ = max(modes, key=lambda mode: mode[2])
        family = [item for item, each in zip(family, column, strict=True) if each == value]
