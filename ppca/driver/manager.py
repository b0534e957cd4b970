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
from isa.values import NOTHING
from ppca.analysis.calls import callees, with_clobbers, written_units
from ppca.driver.tables import PASSES, Pass, level_passes
from ppca.ir.context import Context
from ppca.ir.graphs import post_order
from ppca.ir.module import Module
from ppca.ir.routine import Routine
from ppca.ir.verifier import broken_invariants
from ppca.regalloc.saving import restored_units


class Rejected(Error):
    """ppca refused its own output: a fault in ppca or in the description, not in the input."""


@dataclass
class PassManager:
    context: Context
    watched: Collection[str] = ()
    show: Callable[[Module], object] | None = None  # is given the module as each run of a watched pass left it
    seconds: dict[str, float] = field(default_factory=dict)  # by pass, over all its runs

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
        calls = [[summaries[each].routine for each in callees(routine) if each in summaries] for routine in routines]
        for number in post_order(calls, range(len(routines))):
            routine = with_clobbers(routines[number], clobbers)
            for step, row in enumerate(() if number in module.untouched else rows):
                try:
                    routine = self._run_on_routine(routine, row)
                except Rejected:
                    raise
                except Error as error:  # the other routines may have faults to report too
                    faults += error.diagnostics
                    reached = min(reached, step)
                    break
                if step in snapshots:
                    snapshots[step][number] = routine
            for label in routine.position.keys() & summaries.keys():
                changed = written_units(routine, machine) - restored_units(routine, machine)
                clobbers[label] = clobbers.get(label, NOTHING) | summaries[label].writes | changed
            routines[number] = routine

        def after(steps: int, routines: Sequence[Routine]) -> Module:
            passes = (*module.passes, *(row.name for row in rows[:steps]))
            return replace(module, routines=tuple(routines), clobbers=clobbers, passes=passes)

        for step, snapshot in snapshots.items():
            if self.show and step < reached and not any(each.severity == "error" for each in module.diagnostics):
                self.show(after(step + 1, snapshot))
        raise_errors(faults)
        return after(len(rows), routines)

    def _run_on_routine(self, routine: Routine, row: Pass) -> Routine:
        with self.timing(row.name):
            result: Routine = row.load()(routine, self.context)
        self._verify(row, [routine], result)
        return result

    def _verify(self, row: Pass, before: Sequence[Routine], after: Routine) -> None:
        broken = None if after in before else next(broken_invariants(after), None)
        if broken and not any(any(broken_invariants(each)) for each in before):
            raise Rejected(Diagnostic(f"the pass `{row.name}` broke `{after.name}`: {broken.message}", broken.at))
