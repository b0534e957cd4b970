"""Each inner loop of a finished routine against its bounds."""

from typing import Any

from ppca.flow.routine import Routine
from ppca.options import Context


def describe_loops(routine: Routine, context: Context) -> list[dict[str, Any]]:
    return []
