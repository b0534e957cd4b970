"""Do independent parts of a build on several processes.

A worker is forked, so it has the program and the machine already. Only a task's argument and its result are copied.
"""

import gc
import io
import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from graphlib import TopologicalSorter
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

from isa.bypassing import variant
from isa.diagnostics import Diagnostic, Error
from isa.forms import Form, Op
from isa.machine import Machine
from ppca.ir.context import Progress
from ppca.ir.routine import Block, Routine

Given = TypeVar("Given")
Made = TypeVar("Made")
PATIENCE = 1.0  # seconds before there is a progress bar
_task: Callable[[Any], bytes]  # in a worker


class _Pickler(pickle.Pickler):
    """Forms compare by identity, so the parent is told which of its own is meant. It needs none of the analyses."""

    def __init__(self, file: io.BytesIO, machine: Machine) -> None:
        super().__init__(file)
        self.machine = machine

    def persistent_id(self, obj: Any) -> object:
        return self.machine.instructions.number_of(obj) if isinstance(obj, Form) and not obj.plain else None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Form):
            return variant, (obj.plain, obj.bypassed)
        if isinstance(obj, Op | Block | Routine):
            return type(obj), tuple(getattr(obj, field.name) for field in fields(obj))
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, machine: Machine) -> None:
        super().__init__(file)
        self.machine = machine

    def persistent_load(self, number: Any) -> Form:
        return self.machine.instructions.by_number(number)


def _start(function: Callable[[Any], object], machine: Machine) -> None:
    def task(given: object) -> bytes:
        _Pickler(file := io.BytesIO(), machine).dump(function(given))
        return file.getvalue()

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _task
    _task = task
    gc.freeze()  # or a search for garbage would copy every page that it shares with the parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends its workers
    Thread(target=end_with_parent, daemon=True).start()


def _run(given: object) -> bytes:
    return _task(given)


class Workers:
    """With one job, everything is done in this process, and not before it is asked for."""

    def __init__(self, jobs: int, machine: Machine, progress: Progress) -> None:
        self.jobs = jobs if "fork" in multiprocessing.get_all_start_methods() else 1
        self.machine, self.progress, self.began = machine, progress, monotonic()
        self._pools: list[ProcessPoolExecutor] = []

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Whatever is still running at its end is no longer wanted."""
        others = set(multiprocessing.active_children())
        try:
            yield
        except BrokenProcessPool:
            raise Error(Diagnostic("a worker process was killed", help="if memory ran out, try `-j1`")) from None
        finally:
            for process in set(multiprocessing.active_children()) - others:
                process.kill()
            while self._pools:
                self._pools.pop().shutdown()

    def _submitter(self, function: Callable[[Any], object], tasks: int) -> Callable[[object], Future[bytes]]:
        forking = multiprocessing.get_context("fork")
        self._pools.append(
            pool := ProcessPoolExecutor(min(self.jobs, tasks), forking, _start, (function, self.machine))
        )
        return lambda given: pool.submit(_run, given)

    def _result(self, future: Future[bytes]) -> Any:
        return _Unpickler(io.BytesIO(future.result()), self.machine).load()

    def _report(self, what: str, done: int, total: int) -> None:
        if total > 1 and monotonic() - self.began > PATIENCE:
            self.progress(what, done, total)

    def map(self, function: Callable[[Given], Made], items: Sequence[Given], what: str = "Checking") -> Iterator[Made]:
        """The workers begin at once."""
        results: Iterator[Made] = map(function, items)
        if self.jobs > 1 and len(items) > 1:
            submit = self._submitter(lambda index: function(items[index]), len(items))
            results = map(self._result, [submit(index) for index in range(len(items))])

        def reported() -> Iterator[Made]:
            for done, result in enumerate(results, 1):
                self._report(what, done, len(items))
                yield result

        return reported()

    def standby(
        self, prepare: Callable[[], object], function: Callable[..., Made]
    ) -> Callable[..., Callable[[], Made]]:
        """A worker that `prepare`s at once. Calling the result starts `function` there, and gives a way to wait."""
        submit = self._submitter(lambda given: prepare() if given is None else function(*given), 1)
        submit(None)
        return lambda *given: partial(self._result, submit(given))

    def in_order(
        self,
        function: Callable[[Given], Made],
        needs: Mapping[int, Sequence[int]],
        given: Callable[[int], Given],
        sizes: Sequence[int],
    ) -> Iterator[tuple[int, Made]]:
        """Each task with its result, once those that it `needs` have been taken from here. `needs` lists them first."""
        if self.jobs == 1 or len(needs) == 1:
            for done, number in enumerate(needs, 1):
                yield number, function(given(number))
                self._report("Optimizing", done, len(needs))
            return
        submit, order = self._submitter(function, len(needs)), TopologicalSorter(needs)
        heights, ready, running = _heights(needs, sizes), list[int](), dict[Future[bytes], int]()
        order.prepare()
        for done in range(1, len(needs) + 1):
            ready = sorted([*ready, *order.get_ready()], key=heights.__getitem__)
            while ready and len(running) <= self.jobs:  # one waits, so that no worker has to
                number = ready.pop()
                running[submit(given(number))] = number
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            yield running[future], self._result(future)
            order.done(running.pop(future))
            self._report("Optimizing", done, len(needs))


def _heights(needs: Mapping[int, Sequence[int]], sizes: Sequence[int]) -> list[int]:
    """As in list scheduling: the longest chain of work that each task begins."""
    heights = list(sizes)
    for number in reversed([*needs]):
        for earlier in needs[number]:
            heights[earlier] = max(heights[earlier], sizes[earlier] + heights[number])
    return heights
