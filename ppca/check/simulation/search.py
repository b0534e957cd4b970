"""Search for inputs on which one routine behaves differently in the two programs."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

from ppca.check.simulation.benign import USUAL_JUNK, BenignDifferences
from ppca.check.simulation.coverage import Coverage
from ppca.check.simulation.differences import Comparison, Difference, Tolerance, number
from ppca.check.simulation.inputs import Access, Generator, Role
from ppca.check.simulation.observing import THROW, Junk, Observation, Trial, World, observe
from ppca.check.simulation.promises import Promises
from ppca.check.simulation.routines import Routine
from ppca.check.simulation.sequences import Sequences
from ppca.check.simulation.steering import Steering
from ppca.check.simulation.subject import LONGEST_RUN, Subject
from ppca.check.verdict import PASSED, Verdict, failed, not_checked
from sim.microcode import LINE_BYTES, Indices

SHORT_RUN = 1 << 12  # cycles that the source is given at first
VECTOR_RUN = 8  # times as many, for a scalar source to fill the vectors of its output
LONG_ATTEMPTS = 4  # how often a run that does not end by then is given longer
ACCESSES_KEPT = 96
LOOK_AHEAD = 5  # packets
LOADS_SHOWN = 12
SIMPLER_VALUES = range(5)
FUTILE_RUNS = 100  # a routine is given up once so many in a row have come to code that is not understood

# Work is counted in trials of a small routine. Each of these costs about as much as one.
PACKETS_PER_TRIAL, CALLS_PER_TRIAL, LINES_PER_TRIAL, REPLAYED_PER_TRIAL = 12_000, 10, 150, 100
LEADS_KEPT = 64

SOURCE, OUTPUT = 0, 1
INTERRUPTED = "if an interrupt uses the stack below the stack pointer"


@dataclass(frozen=True)
class Twins:
    """The two programs, and what is known about them across their routines."""

    subjects: tuple[Subject, Subject]
    coverage: tuple[Coverage, Coverage]
    promises: Promises
    sequences: Sequences
    benign: BenignDifferences
    tolerance: Tolerance
    steering: Steering


class _Result(NamedTuple):
    trial: Trial
    ours: Observation
    theirs: Observation | None = None  # None if the run was discarded
    difference: Difference | None = None


class Search:
    def __init__(self, twins: Twins, routine: Routine, effort: int) -> None:
        self._twins, self._routine, self._source = twins, routine, twins.subjects[SOURCE]
        roles = [
            Role(
                width=min(pair.source.width, pair.output.width),
                read=pair.name not in routine.unread,
                resting=pair.source in routine.machine.convention.control,
            )
            for pair in routine.inputs
        ]
        self._generator = Generator(routine.machine, roles, crc32(routine.entry.name.encode()))
        self._coverage = [Coverage(subject.executable.packets) for subject in twins.subjects]
        self._visited: list[set[int]] = [set(), set()]  # by any run, compared or not
        is_widened = twins.subjects[OUTPUT].has_vectors and not self._source.has_vectors
        length = SHORT_RUN * effort * (VECTOR_RUN if is_widened else 1)
        self._max_cycles, self._long_attempts = min(length, LONGEST_RUN), LONG_ATTEMPTS
        self._obstacle = ""  # why the latest run that was discarded could not be used
        self._agreed = False
        self._futile_runs = 0
        self._leads: deque[_Result] = deque(maxlen=LEADS_KEPT)  # the latest runs, to steer from
        self._steered: Iterator[Trial] = iter(())
        self.work = 0.0
        self.last_progress = 0.0  # the work done when a packet was last reached for the first time

    def verdict(self) -> Verdict:
        """Where no failure was found."""
        name = self._routine.entry.name
        return PASSED if self._agreed else not_checked(f"no run of `{name}` can be compared: {self._obstacle}")

    @property
    def given_up(self) -> bool:
        return self._futile_runs >= FUTILE_RUNS

    def own_among(self, blocks: Sequence[set[int]]) -> int:
        """How many of these positions in the source and the output are the routine's own, and not only a callee's."""
        return sum(len(own & missed) for own, missed in zip(self._own, blocks, strict=True))

    @cached_property
    def _own(self) -> list[set[int]]:
        starts = zip(self._twins.subjects, self._routine.starts, strict=True)
        return [subject.reach(len(subject.program.statements) + start.position) for subject, start in starts]

    def advance(self, work: float, steer: bool) -> Verdict | None:
        """Make trials for so much more work. Returns the failure, if one is found."""
        limit = self.work + work
        while self.work < limit and not self.given_up:
            steered = self._next_steered() if steer else None
            result = self._try(steered or self._generator.next())
            if result.difference:
                return self._report(self._simplify(result))
            self._learn(result, steered is not None)
        for total, own in zip(self._twins.coverage, self._coverage, strict=True):
            total.merge(own)
        return None

    def _next_steered(self) -> Trial | None:
        before = self._twins.steering.work
        while (trial := next(self._steered, None)) is None and self._leads:
            lead, arguments = self._leads.pop(), self._routine.starts[SOURCE].inputs
            reached = self._twins.coverage[SOURCE].seen | self._coverage[SOURCE].seen
            self._steered = self._twins.steering.trials(lead.trial, lead.ours, arguments, reached)
        self.work += self._twins.steering.work - before
        return trial

    def _try(self, trial: Trial) -> _Result:
        twins, ours = self._twins, self._run_source(trial)
        if ours.fault:
            return self._discard(trial, ours, ours.fault.message)
        if not twins.promises.keeps_trips(ours.path):
            return self._discard(trial, ours, "it breaks its `.trip`")
        theirs = self._run_output(trial, ours)
        results = self._routine.results(ours.exit, theirs.exit)
        if trial.world.faults and self._source.detours.handlers:  # the handler may use registers of its own
            results = [pair for pair in results if pair.source not in self._routine.entry.unchanged]
        differences = Comparison(*twins.subjects, ours, theirs).differences(results)
        differences += twins.sequences.differences(ours, theirs)
        if not differences:
            return _Result(trial, ours, theirs)

        def rerun(subject: Subject, junk: Junk) -> Observation:
            return self._observe(subject, trial, 2 * self._max_cycles, junk)

        def keeps_apart() -> bool:
            self.work += len(ours.path) / REPLAYED_PER_TRIAL
            return twins.promises.keeps_apart(ours)

        remaining = twins.benign.remaining(
            differences, ours, theirs, rerun, self._generator.sampler.specials, keeps_apart
        )
        if remaining is None:
            return self._discard(
                trial, ours, "it depends on undefined values, or breaks its `.restrict` or `.independent`"
            )
        return _Result(trial, ours, theirs, next(filter(twins.tolerance.is_exceeded, remaining), None))

    def _discard(self, trial: Trial, ours: Observation, why: str) -> _Result:
        self._obstacle = why
        return _Result(trial, ours)

    def _observe(
        self,
        subject: Subject,
        trial: Trial,
        cycles: int,
        junk: Junk = USUAL_JUNK,
        like: Observation | None = None,
    ) -> Observation:
        run = observe(subject, self._routine.starts[OUTPUT if like else SOURCE], trial, junk, cycles, like)
        self.work += 0.5 + len(run.path) / PACKETS_PER_TRIAL + run.calls / CALLS_PER_TRIAL
        self.work += sum(map(len, run.memories)) / LINES_PER_TRIAL
        return run

    def _run_source(self, trial: Trial) -> Observation:
        ours = self._observe(self._source, trial, self._max_cycles)
        # A made-up count is what usually keeps a run going, but a loop of fixed length may simply be long.
        patient = ours.endless and self._long_attempts and self._generator.is_modest(trial)
        if patient and self._coverage[SOURCE].unseen(ours.path):
            self._long_attempts -= 1
            ours = self._observe(self._source, trial, LONGEST_RUN)
            if not ours.fault:
                self._max_cycles = max(self._max_cycles, min(2 * self._source.processor.cycles, LONGEST_RUN))
        self._notice(SOURCE, ours.path)
        return ours

    def _run_output(self, trial: Trial, ours: Observation) -> Observation:
        output = self._twins.subjects[OUTPUT]
        theirs = self._observe(output, trial, 4 * len(ours.path) + SHORT_RUN, like=ours)
        if theirs.endless and self._twins.promises.keeps_apart(ours):
            theirs = self._observe(output, trial, 8 * LONGEST_RUN, like=ours)
        self._notice(OUTPUT, theirs.path)
        return theirs

    def _notice(self, side: int, path: Indices) -> None:
        """Hand the generator the constants and promised counts of code that is reached for the first time."""
        constants, trips = self._twins.subjects[side].constants, self._twins.promises.trips
        for packet in self._coverage[side].unseen(path):
            if packet not in self._visited[side]:
                self._visited[side].add(packet)
                self._generator.add_constants(constants[packet])
                if side == SOURCE and packet in trips:
                    self._generator.sampler.trips += trips[packet].examples()

    def _learn(self, result: _Result, steered: bool) -> None:
        self._futile_runs = self._futile_runs + 1 if result.ours.unknown else 0
        addresses = None if result.ours.fault else result.ours.accesses[:, 2]
        if not steered:
            self._generator.learn(result.trial, result.theirs is not None, addresses)
        if result.theirs is None:
            return
        self._agreed = True
        self._leads.append(result)
        paths = result.ours.path, result.theirs.path
        before = sum(coverage.reached for coverage in self._coverage)
        news = [coverage.add(path) for coverage, path in zip(self._coverage, paths, strict=True)]
        if any(news):
            self._generator.keep(result.trial, self._accesses(result.ours))
            if sum(coverage.reached for coverage in self._coverage) > before:
                self.last_progress = self.work

    def _accesses(self, run: Observation) -> list[Access]:
        """The first that a run of the source made to memory that a trial makes up."""
        source, logged = self._source, run.accesses[: 4 * ACCESSES_KEPT]
        instances = logged[:, 1]
        columns = logged[:, 0], logged[:, 2], source.executable.sizes[instances], source.executable.stores[instances]
        found: dict[tuple[int, int, bool], Access] = {}
        for step, address, size, stores in zip(*(column.tolist() for column in columns), strict=True):
            made_up = address not in source.map.stack and not source.is_constant(address)
            if made_up and (address, size, stores) not in found and len(found) < ACCESSES_KEPT:
                following = run.path[step : step + LOOK_AHEAD].tolist()
                constants = tuple(c for packet in following for c in source.constants[packet])
                found[address, size, stores] = Access(address, size, stores, constants)
        return list(found.values())

    def _simplify(self, result: _Result) -> _Result:
        """Calm the world, separate the pointers and make the numbers small, where that still shows a difference."""
        for name, calm in World._field_defaults.items():
            calmer = self._try(replace(result.trial, world=result.trial.world._replace(**{name: calm})))
            result = calmer if calmer.difference else result
        addresses = {access.address for access in self._accesses(result.ours)}
        for index, value in enumerate(result.trial.arguments):
            if self._routine.inputs[index].name in self._routine.unread:
                continue
            buffer, is_pointer = self._source.map.buffer(index), self._generator.is_pointer(index)
            candidates = [buffer] if is_pointer or value in addresses else []
            candidates += [n for n in SIMPLER_VALUES if n < value and not is_pointer]
            before, after = result.trial.arguments[:index], result.trial.arguments[index + 1 :]
            trials = (replace(result.trial, arguments=(*before, n, *after)) for n in candidates)
            result = next((simpler for simpler in map(self._try, trials) if simpler.difference), result)
        return result

    def _report(self, result: _Result) -> Verdict:
        assert result.difference
        diagnostic = result.difference.describe()
        if result.trial.world.interrupts:
            diagnostic = replace(diagnostic, message=f"{diagnostic.message}, {INTERRUPTED}")
        message = f"from `{self._routine.entry.name}`, {diagnostic.message}"
        labelled = replace(diagnostic, message=message) if self._routine.entry.labels else diagnostic
        return failed(labelled, self._inputs(result))

    def _inputs(self, result: _Result) -> Iterator[tuple[str, str]]:
        routine, ours = self._routine, result.ours
        for pair, value in zip(routine.inputs, result.trial.arguments, strict=True):
            if pair.name not in routine.unread:
                yield pair.name, number(value, pair.source.width)
        if result.trial.world.faults and (handlers := self._source.detours.handlers):
            yield f"the access at {handlers[result.trial.world.faults % len(handlers)][0]}", "faults"
        for event in (event for event in ours.events if event.target == THROW):
            yield f"the call at line {event.at.line if event.at else '?'}", "throws"
        memory = ours.memories[0]
        loads = [a for a in self._accesses(ours) if not a.stores and a.address & -LINE_BYTES in memory]
        for address, size, *_ in loads[:LOADS_SHOWN]:
            content = memory[address & -LINE_BYTES].original[address % LINE_BYTES :][:size]
            yield (
                f"u{8 * size}[{address:#x}]",
                number(int.from_bytes(content, routine.machine.endian), 8 * size),
            )
        if len(loads) > LOADS_SHOWN:
            yield "...", "and more values that it loads"
