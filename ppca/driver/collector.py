"""Spare a build Python's search for garbage: it makes millions of small objects and next to no cycles."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 600_000  # more than the build of a kernel keeps


@contextmanager
def rare_collections() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def collect_rarely_until_exit() -> None:
    """For a command. Going back to the usual rate would start a search at once, and the interpreter's exit another."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
