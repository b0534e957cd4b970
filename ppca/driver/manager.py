"""Run passes on a module: time each, verify what it returns, and show the module after those that are watched.

Routine passes that follow each other run together, a routine at a time and callees first, so that a caller is built
knowing which registers its callees really change.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from time import perf_counter

from isa.diagnostics import Diagnostic, Error, raise_errors
from isa.values import NOTHING, Units
from ppca.analysis.calls import callees, with_clobbers, written_units
from ppca.driver.tables import PASSES, Pass, level_passes
from ppca.driver.workers import Workers
from ppca.ir.context import Context
from ppca.ir.graphs import post_order
from ppca.ir.module import Module
from ppca.ir.routine import Routine
from ppca.ir.verifier import broken_invariants
from ppca.regalloc.saving import restored_units


class Rejected(Error):
    """ppca refused its own output: a fault in ppca or in the description, not in the input."""


@dataclass
class _Built:
    routine: Routine
    stages: dict[int, Routine] = field(default_factory=dict)  # as each watched pass left it
    seconds: list[float] = field(default_factory=list)  # of each pass that it has been through
    faults: Sequence[Diagnostic] = ()


@dataclass
class PassManager:
    context: Context
    watched: Collection[str] = ()
    show: Callable[[Module], object] | None = None  # is given the module as each run of a watched pass left it
    seconds: dict[str, float] = field(default_factory=dict)  # by pass, over all its runs
    jobs: int = 1

    @property
    def workers(self) -> Workers:
        return Workers(self.jobs, self.context.machine, self.context.progress)

    def run(self, module: Module, names: Sequence[str]) -> Module:
        for whole_file, rows in groupby(map(PASSES.__getitem__, names), key=lambda row: row.whole_file):
            if whole_file:
                for row in rows:
                    module = self._run_on_file(module, row)
            else:
                module = self._run_on_routines(module, list(rows))
        return module

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0) + perf_counter() - began

    def _run_on_file(self, module: Module, row: Pass) -> Module:
        baseline = [self.run(module, level_passes(row.baseline))] if row.baseline else []
        with self.timing(row.name):
            result: Module = replace(row.load()(module, self.context, *baseline), passes=(*module.passes, row.name))
        for number, routine in enumerate(result.routines):
            if number not in result.untouched:
                self._verify(row, module.routines[number : number + 1], routine)
        if self.show and row.name in self.watched:
            self.show(result)
        return result

    def _run_on_routines(self, module: Module, rows: Sequence[Pass]) -> Module:
        machine, summaries = self.context.machine, module.summaries
        routines, clobbers, faults = list(module.routines), dict(module.clobbers), list(module.diagnostics)
        snapshots = {step: list(routines) for step, row in enumerate(rows) if row.name in self.watched}
        reached = len(rows)  # by every routine
        called = [[each for each in callees(routine) if each in summaries] for routine in routines]
        order = list(post_order([[summaries[each].routine for each in own] for own in called], range(len(routines))))
        turn = {number: position for position, number in enumerate(order)}
        # In a circle of calls, a routine does not wait for those that come after it, nor learn from them.
        known = {n: [each for each in called[n] if turn[summaries[each].routine] < turn[n]] for n in order}

        def given(number: int) -> tuple[int, dict[str, Units]]:
            return number, {**module.clobbers, **{label: clobbers[label] for label in known[number]}}

        def build(task: tuple[int, dict[str, Units]]) -> _Built:
            routine = with_clobbers(module.routines[task[0]], task[1])
            return self._run_on_routine(routine, () if task[0] in module.untouched else rows)

        needs = {number: [summaries[label].routine for label in own] for number, own in known.items()}
        sizes = [sum(len(block.packets) for block in routine.blocks) for routine in routines]
        with (workers := self.workers).at_work():
            for number, built in workers.in_order(build, needs, given, sizes):
                routines[number] = routine = built.routine
                faults += built.faults
                reached = min(reached, len(built.seconds)) if built.faults else reached
                for step, stage in built.stages.items():
                    snapshots[step][number] = stage
                for row, seconds in zip(rows, built.seconds, strict=False):
                    self.seconds[row.name] = self.seconds.get(row.name, 0) + seconds
                for label in routine.position.keys() & summaries.keys():
                    changed = written_units(routine, machine) - restored_units(routine, machine)
                    clobbers[label] = clobbers.get(label, NOTHING) | summaries[label].writes | changed

        def after(steps: int, routines: Sequence[Routine]) -> Module:
            passes = (*module.passes, *(row.name for row in rows[:steps]))
            return replace(module, routines=tuple(routines), clobbers=clobbers, passes=passes)

        for step, snapshot in snapshots.items():
            if self.show and step < reached and not any(each.severity == "error" for each in module.diagnostics):
                self.show(after(step + 1, snapshot))
        raise_errors(faults)
        return after(len(rows), routines)

    def _run_on_routine(self, routine: Routine, rows: Sequence[Pass]) -> _Built:
        built = _Built(routine)
        for step, row in enumerate(rows):
            before, began = built.routine, perf_counter()
            try:
                built.routine = row.load()(before, self.context)
            except Rejected:
                raise
            except Error as error:  # the other routines may have faults to report too
                built.faults = error.diagnostics
                break
            built.seconds.append(perf_counter() - began)
            self._verify(row, [before], built.routine)
            built.stages |= {step: built.routine} if row.name in self.watched else {}
        return built

    def _verify(self, row: Pass, before: Sequence[Routine], after: Routine) -> None:
        broken = None if after in before else next(broken_invariants(after), None)
        if broken and not any(any(broken_invariants(each)) for each in before):
            raise Rejected(Diagnostic(f"the pass `{row.name}` broke `{after.name}`: {broken.message}", broken.at))
