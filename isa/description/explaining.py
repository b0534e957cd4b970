"""Say why a text is no instruction: a wrong operand if there is one, and otherwise the nearest form."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches

from isa.description.derivation import Grammar
from isa.description.matching import TOKEN, Argument
from isa.description.tree import Alternative
from isa.diagnostics import Diagnostic, Span
from isa.forms import Form, ImmediateOperand, RegisterOperand
from isa.values import Immediate, Register, Scope

_PLACEHOLDER = re.compile(r"<\w+>")


def wrong_operand(attempts: Sequence[tuple[Form, Sequence[Argument]]], at: Span) -> Diagnostic:
    """Explain the attempt that came closest: fewest wrong operands, then the widest range."""

    def wrong(form: Form, arguments: Sequence[Argument]) -> list[int]:
        return [i for i, kind in enumerate(form.operands) if not kind.accepts(arguments[i].value)]

    def room(form: Form) -> int:
        return sum(k.high - k.low if isinstance(k, ImmediateOperand) else len(k.registers) for k in form.operands)

    form, arguments = min(attempts, key=lambda attempt: (len(wrong(*attempt)), -room(attempt[0])))
    if indices := wrong(form, arguments):
        kind, (value, start, end) = form.operands[indices[0]], arguments[indices[0]]
        message = _range(kind, value) if isinstance(kind, ImmediateOperand) else _class(kind, value)
        return Diagnostic(message, at.within(start, end - start), help=f"the form is `{form}`")
    constraint = form.unmet(tuple(argument.value for argument in arguments))
    assert constraint
    named = [arguments[index] for index in constraint.operands]
    listed = " and ".join(f"`{argument.value}`" for argument in named)
    if named and all(isinstance(argument.value, Immediate) for argument in named):
        message = f"the immediate {listed} is out of range"
    else:
        message = f"this instruction cannot take {listed or 'these operands'}"
    place = at.within(named[-1].start, named[-1].end - named[-1].start) if named else at
    return Diagnostic(message, place, help=f"`{form}` needs {constraint.text}")


def _range(kind: ImmediateOperand, value: Register | Immediate) -> str:
    step = f", in steps of {kind.scale}" if kind.scale > 1 else ""
    if isinstance(value, Immediate) and kind.direct and value.through_stub:
        return f"this instruction cannot reach `{value}` through the linker's stub"
    if isinstance(value, Immediate) and value.symbols:
        return f"`{value}` is not a declared variable or a known constant from {kind.low} to {kind.high}"
    return f"the immediate `{value}` is out of range: this operand takes {kind.low} to {kind.high}{step}"


def _class(kind: RegisterOperand, value: Register | Immediate) -> str:
    classes = [f"class {name}" for name in sorted(kind.kinds) if name]
    others = sorted(register.name for register in kind.registers if not register.kind)
    taken = ", ".join(classes + others[:4]) + (" and others" if others[4:] else "")
    held = f", of class {value.kind}," if isinstance(value, Register) and value.kind else ""
    return f"`{value}`{held} cannot stand here: this operand takes {taken}"


def nearest_form(grammar: Grammar, text: str, scope: Scope) -> str:
    outline = "".join(
        "_" if token[0].isdigit() or scope.register(token) else token.lower() for token in TOKEN.findall(text)
    )
    chosen: dict[str, str] = {}

    def overlap(fragment: str) -> float:
        bare = "".join(_PLACEHOLDER.sub("_", fragment).lower().split())
        common = SequenceMatcher(None, bare, outline).find_longest_match().size
        return 2.5 * common - len(bare)

    def hole(kind: str) -> str:
        if kind not in chosen:
            chosen[kind] = max(map(spell, grammar.modes[kind]), key=overlap) if kind in grammar.modes else f"<{kind}>"
        return chosen[kind]

    def spell(alternative: Alternative) -> str:
        return "".join(p if isinstance(p, str) else hole(p.kind) for p in alternative.spellings[0])

    readable = (rule for rule in grammar.instructions if "hidden" not in rule.attributes)
    forms = {
        "".join(_PLACEHOLDER.sub("_", form).lower().split()): form for form in reversed(list(map(spell, readable)))
    }
    nearest = get_close_matches(outline, forms, n=1) or get_close_matches(outline, forms, n=1, cutoff=0)
    return " ".join(forms[nearest[0]].split())
