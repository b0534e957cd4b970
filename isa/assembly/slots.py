"""Count the delay slots that a source spells out after each branch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from isa.assembly.hints import FLOW_KINDS
from isa.assembly.program import Comment, Hint, Packet, Statement
from isa.forms import Form


def with_slots(statements: Sequence[Statement], nop: Form) -> Iterator[Statement]:
    linear = nodelay = False
    for index, statement in enumerate(statements):
        if isinstance(statement, Hint):
            linear |= statement.kind == "linear"
            nodelay |= statement.kind == "nodelay"
        elif isinstance(statement, Packet):
            delays = [op.form.settings.delay for op in statement.ops if op.form.transfers_control]
            delay = max(delays, default=0)
            if delay and not linear and (not nodelay or _padded(statements, index, delay, nop)):
                statement = replace(statement, slots=delay)
            nodelay &= not delays
        yield statement


def _padded(statements: Sequence[Statement], branch: int, delay: int, nop: Form) -> bool:
    """Whether just enough nops lie between a branch and its flow directive."""
    rest = (statements[index] for index in range(branch + 1, len(statements)))
    following = list(islice((s for s in rest if not isinstance(s, Comment)), delay + 1))
    nops = [isinstance(s, Packet) and all(op.form is nop for op in s.ops) for s in following]
    return nops == [True] * delay + [False] and isinstance(following[-1], Hint) and following[-1].kind in FLOW_KINDS
