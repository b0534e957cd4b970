"""The invariants of a routine, which every pass may assume and must keep.

They are cheap, and checked after each pass, so that a broken one names the pass that broke it. Whether the code
still computes the same is for `ppca.check`.
"""

from collections import Counter
from collections.abc import Iterator

from isa.diagnostics import Diagnostic
from ppca.ir.routine import Block, Routine


def broken_invariants(routine: Routine) -> Iterator[Diagnostic]:
    for label, count in Counter(block.label for block in routine.blocks).items():
        if count > 1:
            yield Diagnostic(f"{count} blocks are called `{label}`")
    if routine.blocks[-1].falls:
        yield Diagnostic("control runs off the last block", routine.blocks[-1].at)
    # Analyses key their results by operation.
    for op, count in Counter(op for op in routine.ops if op.form.effects).items():
        if count > 1:
            yield Diagnostic(f"one operation, `{op}`, stands in {count} places", op.at)
    for block in routine.blocks:
        for target in block.targets:
            if target not in routine.position:
                yield Diagnostic(f"`{block.label}` jumps to `{target}`, which is no block of its routine", block.at)
        yield from _broken_in_block(block)


def _broken_in_block(block: Block) -> Iterator[Diagnostic]:
    if not all(block.packets):
        yield Diagnostic(f"`{block.label}` has an empty packet", block.at)
    if block.targets and not (block.terminators or block.footer):
        yield Diagnostic(f"`{block.label}` has targets, and no jump", block.at)
    # More may follow a jump than its delay slots hold, as after a copy or a spill there. `pad` sees to that.
    for op in block.ops:
        if not op.form.accepts(op.args):
            yield Diagnostic(f"`{op}` has an operand that its instruction does not take", op.at)
