"""Measure many points, on local processes or on a Dask cluster. One that fails loses no other."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from importlib.util import find_spec

from isa.diagnostics import Diagnostic, Error
from ppca.tools.explore.exploring import Point, Row, measure


@contextmanager
def _executor(processes: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        pool = ProcessPoolExecutor(processes)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
        return
    if find_spec("distributed") is None:
        raise Error(Diagnostic("a cluster needs Dask", help="install ppca with its `cluster` extra"))
    from distributed import Client

    try:
        client = Client(scheduler)
    except (OSError, ValueError) as fault:
        raise Error(Diagnostic(f"cannot reach the scheduler `{scheduler}`: {fault}")) from None
    with client:
        yield client.get_executor(pure=False)


def measure_all(points: Sequence[Point], processes: int, scheduler: str | None) -> Iterator[tuple[int, Row]]:
    """Each point's index and row, as they finish."""
    lost = []
    with _executor(min(processes, len(points)), scheduler) as executor:
        futures = {executor.submit(measure, point): index for index, point in enumerate(points)}
        for future in as_completed(futures):
            index, fault = futures[future], future.exception()
            if isinstance(fault, BrokenExecutor) and len(points) > 1:
                lost.append(index)
            else:
                yield index, points[index].row(f"ppca failed: {fault!r}") if fault else future.result()
    # A worker that dies takes its whole pool with it, so what was still to do gets a process of its own.
    for index in lost:
        yield from ((index, row) for _, row in measure_all([points[index]], 1, scheduler))
