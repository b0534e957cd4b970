"""State a scheduling problem to CP-SAT.

One Boolean says that an operation takes a form in a row. A row's legality is stated as far as slots,
resources and pairs of forms decide it; `forbid` adds what the exact test finds later. Registers are counted
by class, so that the schedule is chosen with its allocation in view.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, combinations_with_replacement, product

from ortools.sat.python.cp_model import CpModel, CpSolver, IntVar, LinearExpr

from isa.forms import Op
from isa.machine import Machine
from isa.packets import Matrix
from ppca.schedule.exact.problem import Link, Placed, Problem, Window, delay
from ppca.schedule.modulo.lifetimes import Lifetime

Option = tuple[int, int]  # an operation and one of its forms
TURNS = 3  # of a loop, whose values are counted row by row


class Model:
    def __init__(self, problem: Problem, machine: Machine) -> None:
        self.problem, self.machine, self.sat = problem, machine, CpModel()
        self.ops = {(i, f): c.op for i, each in enumerate(problem.choices) for f, c in enumerate(each)}
        self.takes = {option: self.sat.new_bool_var("") for option in self.ops}
        self.rows: list[dict[Option, IntVar]] = [{} for _ in range(problem.rows)]
        self.row_of = [self.sat.new_int_var(0, problem.rows - 1, "") for _ in problem.choices]
        self.cycles = [self._place(index, span) for index, span in enumerate(_spans(problem, machine))]
        self.kinds = [self._fill(row) for row in self.rows]
        self.waits: list[IntVar] = []  # how long each value that is counted stays in its register
        for link in problem.links:
            self._link(link)
        for window in problem.windows:
            self._protect(window)
        for kind, registers in problem.registers.items():
            self._count_registers([each for each in problem.lifetimes if each.kind == kind], registers)
        turns = -(min([0, *problem.hint]) // problem.rows) * problem.rows  # that make it start at 0 or later
        for cycle, hinted in zip(self.cycles, problem.hint, strict=False):
            self.sat.add_hint(cycle, min(hinted + turns, problem.horizon - 1))

    def read(self, solver: CpSolver) -> list[Placed]:
        taken = (option for option, takes in self.takes.items() if solver.value(takes))
        return [Placed(solver.value(self.cycles[i]), self.problem.choices[i][form]) for i, form in taken]

    def forbid(self, members: Sequence[Option], even_with_others: bool) -> None:
        """No row holds these."""
        inside = {index for index, _ in members}
        for row in (row for row in self.rows if all(member in row for member in members)):
            others = () if even_with_others else (x for (index, _), x in row.items() if index not in inside)
            self.sat.add_bool_or([*(~row[member] for member in members), *others])

    def forbid_kinds(self, ops: Iterable[Op]) -> None:
        """No row holds forms like all of these, which are unlike each other."""
        wanted = [op.form.signature for op in ops]
        for kinds in (kinds for kinds in self.kinds if all(kind in kinds for kind in wanted)):
            self.sat.add_bool_or([~kinds[kind] for kind in wanted])

    def forbid_schedule(self, placement: Sequence[Placed]) -> None:
        self.sat.add_forbidden_assignments(self.cycles, [[placed.cycle for placed in placement]])

    def economise(self, known: Sequence[Placed]) -> None:
        """From now on, seek the schedule with the shortest iteration and the briefest values."""
        last = self.sat.new_int_var(0, max(placed.cycle for placed in known), "")
        self.sat.add_max_equality(last, self.cycles)
        self.sat.minimize(LinearExpr.sum([last, *self.waits]))
        self.sat.proto.clear_solution_hint()
        for cycle, placed in zip(self.cycles, known, strict=True):
            self.sat.add_hint(cycle, placed.cycle)

    def _place(self, index: int, span: range) -> IntVar:
        problem, sat, terms = self.problem, self.sat, []
        options = [(index, form) for form in range(len(problem.choices[index]))]
        for option in options:
            cycles = (cycle for cycle in span if cycle in problem.spans.get(option, span))
            rows = sorted({cycle % problem.rows for cycle in cycles})
            for row in (row for row in rows if problem.pinned.get(index, row) == row):
                self.rows[row][option] = sat.new_bool_var("")
                terms.append(row * self.rows[row][option])
            sat.add_exactly_one([~self.takes[option], *(row[option] for row in self.rows if option in row)])
        sat.add_exactly_one(self.takes[option] for option in options)
        cycle = sat.new_int_var(span.start, max(span.start, span.stop - 1), "")
        stage = sat.new_int_var(0, max(0, problem.stages - 1), "")
        sat.add(self.row_of[index] == LinearExpr.sum(terms))
        sat.add(cycle == self.row_of[index] + problem.rows * stage)
        return cycle

    def _fill(self, row: dict[Option, IntVar]) -> dict[str, IntVar]:
        """Limit a row, and return whether it holds a form of each signature."""
        packing, sat = self.machine.packing, self.sat
        alike: dict[str, list[IntVar]] = defaultdict(list)
        examples: dict[str, Op] = {}
        for option, placed in row.items():
            alike[self.ops[option].form.signature].append(placed)
            examples[self.ops[option].form.signature] = self.ops[option]

        def limit(weights: dict[str, int], most: int) -> None:
            sat.add(LinearExpr.sum([weight * x for kind, weight in weights.items() for x in alike[kind]]) <= most)

        for slots in _slot_sets(examples.values()):
            limit(
                {
                    k: 1 + op.form.settings.more_slots
                    for k, op in examples.items()
                    if op.form.slots and {*op.form.slots} <= {*slots}
                },
                len(slots),
            )
        for name, most in packing.resources.items():
            limit({kind: op.form.settings.numbers.get(name, 0) for kind, op in examples.items()}, most)
        if isinstance(packing.model, Matrix):
            limit({kind: 1 for kind, op in examples.items() if not op.form.settings.suffix}, packing.model.width)
        holds = {kind: sat.new_bool_var("") for kind in alike}
        for kind, members in alike.items():
            sat.add_max_equality(holds[kind], members)
        # A form that is illegal alone needs a partner, so a faulty pair says nothing about it.
        whole = [kind for kind, op in examples.items() if not packing.form_fault([op])]
        for first, second in combinations_with_replacement(whole, 2):
            if packing.form_fault([examples[first], examples[second]]):
                sat.add_at_most_one(alike[first] if first == second else (holds[first], holds[second]))
        return holds

    def _link(self, link: Link) -> None:
        source, target, distance, value, iterations = link
        gap = self.cycles[target] + iterations * self.problem.rows - self.cycles[source]
        if value is None:
            self.sat.add(gap >= distance)
            return
        writers, readers = self.problem.choices[source], self.problem.choices[target]
        delays = {
            (w, r): delay(self.machine.timing, value, writers[w], readers[r])
            for w, r in product(range(len(writers)), range(len(readers)))
        }
        least = min(delays.values())
        self.sat.add(gap >= least)
        for (w, r), needed in delays.items():
            chosen = [self.takes[source, w], self.takes[target, r]]
            if needed == 0 or needed > least:
                self.sat.add(gap >= needed if needed else gap == 0).only_enforce_if(chosen)

    def _protect(self, window: Window) -> None:
        """A form that spoils the flag comes before the window opens, or after it closes."""
        sat, opens = self.sat, -1 if window.writer is None else self.cycles[window.writer]
        for (index, form), op in self.ops.items():
            writes = window.flag in op.written_units
            excused = index == window.writer or (index in window.tolerated and not writes)
            if window.flag in self.problem.choices[index][form].spoils and not excused:
                before, after = sat.new_bool_var(""), sat.new_int_var(0, not window.live_out, "")
                sat.add_bool_or([before, after]).only_enforce_if(self.takes[index, form])
                sat.add(self.cycles[index] + writes <= opens).only_enforce_if(before)
                for reader in window.readers:
                    sat.add(self.cycles[index] >= self.cycles[reader]).only_enforce_if(after)

    def _count_registers(self, lifetimes: Sequence[Lifetime], registers: int) -> None:
        problem, sat = self.problem, self.sat
        if not lifetimes or (len(lifetimes) <= registers and not problem.stages):
            return
        longest = problem.rows * max(1, registers) if problem.stages else problem.rows + 1
        intervals, lengths = [], []
        for _, writer, readers, live_out in lifetimes:
            born = -1 if writer is None else self.cycles[writer]
            length = sat.new_int_var(writer is not None, longest, "")
            for reader, iterations in readers:
                sat.add(born + length >= self.cycles[reader] + iterations * problem.rows)
            if live_out:
                sat.add(born + length >= problem.rows)
            # In a loop, the values of the last few iterations may be alive as well.
            start = -1 if writer is None else self.row_of[writer]
            end = sat.new_int_var(-1, problem.rows + longest, "")
            for shift in range(0, problem.rows * (TURNS if problem.stages else 1), problem.rows):
                intervals.append(sat.new_interval_var(start - shift, length, end - shift, ""))
            lengths.append(length)
        self.waits += lengths
        sat.add_cumulative(intervals, [1] * len(intervals), max(0, registers))
        if problem.stages:
            sat.add(LinearExpr.sum(lengths) <= registers * problem.rows)


def _slot_sets(ops: Iterable[Op]) -> list[tuple[str, ...]]:
    """By Hall's theorem, a packet can be seated if no union of its members' slots is overfull."""
    found = {tuple(sorted(op.form.slots)) for op in ops if op.form.slots}
    while not (unions := {tuple(sorted({*a, *b})) for a, b in combinations(found, 2) if {*a} & {*b}}) <= found:
        found |= unions
    return sorted(found)


def _spans(problem: Problem, machine: Machine) -> list[range]:
    """The cycles that the chains of links leave to each operation."""

    def least(link: Link) -> int:
        pairs = product(problem.choices[link.source], problem.choices[link.target])
        delays = (delay(machine.timing, link.value, *pair) if link.value else link.distance for pair in pairs)
        return min(delays) - link.iterations * problem.rows

    count = len(problem.choices)
    first, last = [0] * count, [problem.horizon - 1] * count
    steps = [(link.source, link.target, least(link)) for link in problem.links]
    for _ in range(3):  # a few sweeps give most of the narrowing, and the solver finds the rest
        for source, target, distance in steps:
            first[target] = max(first[target], first[source] + distance)
        for source, target, distance in reversed(steps):
            last[source] = min(last[source], last[target] - distance)
    return [range(start, stop + 1) for start, stop in zip(first, last, strict=True)]
