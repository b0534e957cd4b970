"""Reads that see what their own packet loads, although their spelling does not say so.

It is the producer that is marked, by the setting `bypass`. Its readers get a variant of their form whose reads are
`new`, so that everything else treats them like any other reader of a new value.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from isa.forms import Form, Op, RegisterOperand, Settings
from isa.semantics import SCALAR, Apply, Expr, Half, Operand, rewrite
from isa.values import NOTHING, Register, Units


def loaded_units(op: Op) -> Units:
    """Its vector results, without a pointer that it steps."""
    return NOTHING.union(*(access.register.units for access in op.writes if access.register.width > SCALAR))


def bypassed_units(ops: Iterable[Op]) -> Units:
    return NOTHING.union(*[loaded_units(op) for op in ops if op.form.settings.bypass])


def seeing(op: Op, units: Units) -> Op:
    """`op`, with its reads of `units` bypassed. An operand that it also writes is left as it is."""
    written = {access.operand for access in op.writes}
    parts = frozenset(
        (index, part)
        for index, arg in enumerate(op.args)
        if isinstance(arg, Register) and index not in written
        for part, unit in enumerate(arg.units)
        if unit in units and unit in op.old_units
    )
    return op.rewritten(variant(op.form, parts), op.args) if parts else op


def unbypassed(op: Op) -> Op:
    return op.rewritten(op.form.plain, op.args) if op.form.plain else op


def bypass_fault(ops: Sequence[Op]) -> str | None:
    for op in ops:
        units = bypassed_units(other for other in ops if other is not op)
        for read in (each for each in op.reads if each.operand is not None):
            if not read.new and not units.isdisjoint(read.register.units):
                return f"the old value of `{read.register}` cannot be read beside its load"
            if read.new and op.form.plain and units.isdisjoint(read.register.units):
                return f"nothing in this packet bypasses `{read.register}`"
        if op.is_chosen_transient and all(op.written_units.isdisjoint(o.read_units - o.old_units) for o in ops):
            return f"nothing in this packet reads what `{op}` loads"
    return None


@cache
def variant(form: Form, parts: frozenset[tuple[int, int]]) -> Form:
    """`parts` are the units that are new, by operand and position."""

    def leaf(node: Expr) -> Expr:
        if not isinstance(node, Operand) or parts.isdisjoint({(node.index, 0), (node.index, 1)}):
            return node
        kind = form.operands[node.index]
        assert isinstance(kind, RegisterOperand)
        if not kind.halves:
            return replace(node, new=True)
        halves = (Operand(node.index, node.width // 2, (node.index, n) in parts, Half(n, kind.halves)) for n in (0, 1))
        return Apply("cat", tuple(halves), node.width)

    settings = Settings.of({**form.settings.numbers, "new": 1}, form.settings.declared)
    return replace(form, effects=rewrite(form.effects, leaf), settings=settings, plain=form, bypassed=parts)
