"""Answer a scheduling problem: solve its model, test the answer exactly, cut off what fails, and repeat.

The solver has one worker and counts its own work, so the answer does not depend on the clock. It runs in a
thread only so that an interrupt reaches Python.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from isa.forms import Op
from isa.machine import Machine
from ppca.schedule.exact.problem import Placed, Problem

if TYPE_CHECKING:
    from ortools.sat.python.cp_model import CpSolver

    from ppca.schedule.exact.model import Model, Option

Fault = Callable[[Sequence[Op]], str | None]

WORK_PER_EFFORT = 0.01  # of the solver's deterministic seconds
WORK_PER_VARIABLE = 2e-5  # for building and loading a model, which the solver does not count
WORK_PER_RUN = 0.01
MOST_REFUSALS = 4
ECONOMY_EFFORT = 15


@dataclass
class Budget:
    """The work that some searches may share."""

    effort: float

    def spend(self, work: float) -> None:
        self.effort -= work / WORK_PER_EFFORT

    @contextmanager
    def part(self, most: float) -> Iterator["Budget"]:
        """A smaller budget, which is paid from this one."""
        lent = min(most, self.effort)
        part = Budget(lent)
        yield part
        self.effort -= lent - part.effort


class Outcome(NamedTuple):
    """With no placement and no proof, the budget ran out."""

    placement: list[Placed] | None = None
    impossible: bool = False


def solve(
    problem: Problem,
    machine: Machine,
    budget: Budget,
    fault: Fault | None = None,
    accepts: Callable[[list[Placed]], bool] = lambda _: True,
    economical: bool = False,
) -> Outcome:
    """`fault` tests a row's packet. `accepts` tests a whole schedule, as by colouring its registers.

    An `economical` schedule keeps its values as briefly as a little more search allows.
    """
    if budget.effort <= 0:
        return Outcome()
    from ppca.schedule.exact.model import Model

    model, fault = Model(problem, machine), fault or machine.packing.fault
    for refusals in range(MOST_REFUSALS):
        placement, impossible = _legal_schedule(model, budget, fault)
        if placement is None:
            # A refusal cuts off all forms at those cycles, which is too much for a proof.
            return Outcome(impossible=impossible and not refusals)
        if economical:
            model.economise(placement)
            with budget.part(ECONOMY_EFFORT) as part:
                placement = _legal_schedule(model, part, fault).placement or placement
        if accepts(placement):
            return Outcome(placement)
        model.forbid_schedule(placement)
    return Outcome()


def _legal_schedule(model: "Model", budget: Budget, fault: Fault) -> Outcome:
    from ortools.sat.python import cp_model

    while budget.effort > 0:
        solver = cp_model.CpSolver()
        status = _run(solver, model, budget)
        assert status != cp_model.MODEL_INVALID, model.sat.validate()
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            return Outcome(impossible=status == cp_model.INFEASIBLE)
        placement = model.read(solver)
        faulty = [_cut(model, row, fault) for row in _rows(model.problem, placement)]
        if not any(faulty):
            return Outcome(placement)
    return Outcome()


def _run(solver: "CpSolver", model: "Model", budget: Budget) -> object:
    settings = solver.parameters
    settings.num_workers = 1
    settings.max_deterministic_time = budget.effort * WORK_PER_EFFORT
    settings.catch_sigint_signal = False
    settings.linearization_level = 0
    settings.cp_model_probing_level = 0
    settings.max_presolve_iterations = 1
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(solver.solve, model.sat)
        try:
            status = running.result()
        finally:
            solver.stop_search()
    budget.spend(solver.deterministic_time + WORK_PER_RUN + WORK_PER_VARIABLE * len(model.sat.proto.variables))
    return status


def _rows(problem: Problem, placement: Sequence[Placed]) -> list[list["Option"]]:
    """In each, older iterations come first, and then the order is the source's."""
    rows: list[list[Option]] = [[] for _ in range(problem.rows)]
    for index, (cycle, choice) in sorted(enumerate(placement), key=lambda each: -each[1].cycle):
        rows[cycle % problem.rows].append((index, problem.choices[index].index(choice)))
    return rows


def _cut(model: "Model", row: list["Option"], fault: Fault) -> bool:
    """If a row is illegal, forbid as few of its members as show the same fault."""

    def ops(members: Sequence["Option"]) -> list[Op]:
        return [model.ops[member] for member in members]

    message = fault(ops(row)) if row else None
    if message is None:
        return False
    core = row
    for member in row:
        rest = [other for other in core if other != member]
        core = rest if rest and fault(ops(rest)) == message else core
    culprits = ops(core)
    if any(fault([op]) for op in culprits):
        model.forbid(row, even_with_others=False)  # another partner might mend it
    elif model.machine.packing.form_fault(culprits) and len({op.form.signature for op in culprits}) == len(core):
        model.forbid_kinds(culprits)
    else:
        model.forbid(core, even_with_others=True)
    return True
