"""Compute an analysis once, and keep it on the routine or block that it describes.

Both are immutable, so a result never goes stale, and it is freed with its subject. A pass shares the blocks that it
leaves alone with its input, and so keeps what is known about them.
"""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

from ppca.ir.routine import Block, Routine

Analysis = TypeVar("Analysis", bound=Callable[..., Any])


def cached(analysis: Analysis) -> Analysis:
    """For a function of a routine or a block, and of further hashable arguments such as the machine.

    Callers share the result, and must not change it. It must not refer to its subject: that cycle would keep every
    discarded candidate in memory until Python next looks for garbage. A class that needs both is a cheap view.
    """
    name = f"{analysis.__module__}.{analysis.__qualname__}"

    @wraps(analysis)
    def look_up(subject: Routine | Block, *arguments: Hashable) -> Any:
        known, key = subject.analyses, (name, *arguments)
        if key not in known:
            known[key] = analysis(subject, *arguments)
        return known[key]

    return cast(Analysis, look_up)
