"""The checks that need forms to be built: widths, sizes and ambiguity."""

from collections import defaultdict
from collections.abc import Iterator

from isa.description.matching import TOKEN
from isa.diagnostics import Diagnostic, raise_errors
from isa.forms import Form, ImmediateOperand, OperandKind, RegisterOperand
from isa.machine import Machine


def check_machine(machine: Machine) -> None:
    forms = machine.instructions.covering()
    faults = [fault for form in forms for fault in _unusable(machine, form)]
    _ = machine.packing.matrix  # evaluates every rule
    raise_errors([*faults, *_ambiguities(forms)])


def _unusable(machine: Machine, form: Form) -> Iterator[Diagnostic]:
    packing = machine.packing
    if not (form.settings.size or form.settings.suffix or packing.fixed_size or packing.encoder):
        yield Diagnostic(
            "this instruction has no size",
            form.at,
            help="give its class a `size`, or write `packet [size=N]`",
        )
    for constraint in form.constraints:
        if sum(isinstance(form.operands[index], RegisterOperand) for index in constraint.operands) > 2:
            yield Diagnostic("a `where` may relate at most two registers", form.at)


def _ambiguities(forms: list[Form]) -> Iterator[Diagnostic]:
    """Two forms may be spelled alike only as different encodings of one meaning."""
    by_spelling = defaultdict(list)
    for form in forms:
        if not form.constraints and not form.settings.hidden:
            text = "".join(piece.lower() if isinstance(piece, str) else " ? " for piece in form.syntax)
            by_spelling[form.settings.closer and form.settings.variant, *TOKEN.findall(text)].append(form)
    for alike in by_spelling.values():
        for index, form in enumerate(alike):
            for earlier in alike[:index]:
                same = earlier.effects == form.effects
                repeated = same and (earlier.family, earlier.operands) == (form.family, form.operands)
                clash = not same or (repeated and earlier.at != form.at)
                if clash and all(map(_overlap, earlier.operands, form.operands)):
                    yield Diagnostic(f"the form `{form}` is ambiguous", form.at, ((earlier.at, "this reads the same"),))


def _overlap(a: OperandKind, b: OperandKind) -> bool:
    if isinstance(a, RegisterOperand) and isinstance(b, RegisterOperand):
        return not a.registers.isdisjoint(b.registers)
    if isinstance(a, ImmediateOperand) and isinstance(b, ImmediateOperand):
        return a.low <= b.high and b.low <= a.high
    return False
