"""Edits of the jumps that end a block."""

from dataclasses import replace

from isa.assembly.program import Comment, Hint, Label, Verbatim
from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import opposite
from isa.select.covering import Inexpressible
from isa.select.matching import select
from isa.semantics import TRUE, Jump, Symbolic
from isa.values import Immediate
from ppca.analysis.effects import in_place_of
from ppca.ir.builder import Builder, address
from ppca.ir.editing import without
from ppca.ir.routine import Block, Routine


def direct_jump(block: Block) -> Op | None:
    """The unconditional jump to a label of its routine with which a block ends."""
    op = next(reversed(block.terminators), None)
    if op is None or block.call or block.exit or block.falls or not block.targets:
        return None
    plain = op.jump and op.jump.guard == TRUE and isinstance(op.jump.target, Symbolic) and not op.writes
    return op if plain else None


def jump_to(target: str, label: str, routine: Routine, machine: Machine) -> Block:
    """A block called `label` that only jumps."""
    builder = Builder(routine, machine, machine.flags)
    builder.jump(target)
    return Block(label, builder.take(), targets=(target,), falls=False)


def retargeted(block: Block, old: Block, label: str) -> Block | None:
    """Send a block's jumps to `label` instead of `old`. None unless all are plain and name where they go."""

    def turned(op: Op) -> Op:
        if op.jump is None:
            return op
        aims = (arg for arg in op.args if isinstance(arg, Immediate) and arg.symbol in old.labels)
        aim = next(aims, None)
        return op.with_args(Immediate.address_of(label) if arg == aim else arg for arg in op.args)

    if any(op.form.settings.call or not isinstance(op.jump.target, Symbolic) for op in block.terminators if op.jump):
        return None
    targets = dict.fromkeys(label if target == old.label else target for target in block.targets)
    return replace(block.map_ops(turned), targets=tuple(targets))


def inverted(block: Block, label: str, machine: Machine) -> Block:
    """With a branch to `label` where its own is not taken; so if that predicts anything, it predicts the opposite."""
    (branch,) = block.terminators
    assert branch.jump
    jump = Jump(address(label, machine), opposite(machine, branch.jump.guard))
    options = select(machine, [jump if isinstance(effect, Jump) else effect for effect in branch.effects])
    if found := in_place_of(branch, sorted(options, key=lambda op: op.form.settings.hint == branch.form.settings.hint)):
        return replace(block.map_ops(lambda op: found if op is branch else op), targets=(label,))
    raise Inexpressible


def without_jump(block: Block) -> Block:
    bare = without(block, block.terminators)
    return replace(bare, targets=(), falls=True, footer=tuple(s for s in bare.footer if not isinstance(s, Hint)))


def falling_through(block: Block, following: Block) -> Block:
    """Without its jump, if that only goes to the next block."""
    if block.falls or block.targets[-1:] != (following.label,) or block.pinned:
        return block
    jump = direct_jump(block)
    passable = (isinstance(each, Label | Comment | Hint | Verbatim) for each in (*block.footer, *following.header))
    if not jump or len(block.targets) != len(block.terminators) or not all(passable):
        return block
    return replace(without(block, [jump]), targets=block.targets[:-1], falls=True)
