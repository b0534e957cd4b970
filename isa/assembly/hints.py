"""Read ppca's own directives. Whether they agree with the code is for the passes to judge."""

import re
from typing import get_args

from isa.assembly.clauses import Clause, Field
from isa.assembly.faults import Faults, suggestion
from isa.assembly.names import Names
from isa.assembly.program import Hint, HintKind, Item
from isa.diagnostics import Error
from isa.values import Register

HINT_KINDS: dict[str, HintKind] = {f".{kind}": kind for kind in get_args(HintKind)}
GREATEST_ALIGNMENT = 1 << 16
FLOW_KINDS = ("ujump", "cjump", "uexit", "cexit")


def read_hint(clause: Clause, names: Names, faults: Faults) -> Hint:
    """Any but `.target`. A fault in one member of a list does not lose the others."""
    kind = HINT_KINDS[clause.word]
    if kind in ("reg", "dummy"):
        return _declaration(clause, kind, names, faults)
    if kind in ("ujump", "cjump"):
        return Hint(kind, words=tuple(label.name() for label in clause.arguments(1)), at=clause.at)
    if kind == "parameters":
        routine, *members = clause.arguments(1)
        return Hint(kind, words=(routine.symbol(), *(_parameter(each, names) for each in members)), at=clause.at)
    if kind == "trip":
        return Hint(kind, numbers=_trip_counts(clause, names), at=clause.at)
    if kind in ("linear", "nodelay", "pack", "nopack", "independent", "ordinary", "spill"):
        clause.arguments(0, 0)
        return Hint(kind, at=clause.at)
    items, members = [], clause.arguments(2 if kind == "aligned" else kind not in ("entry", "uexit", "cexit"))
    numbers = (_alignment(members[0], names),) if kind == "aligned" else ()
    for member in members[len(numbers) :]:
        try:
            items.append(_item(member, names, physical=kind in ("lock", "free")))
        except Error as error:
            faults.add(error, clause.called_at)
    return Hint(kind, tuple(items), numbers=numbers, at=clause.at)


def _parameter(member: Field, names: Names) -> str:
    name, equals, listed = member.text.partition("=")
    places, machine = [each.strip().lower() for each in listed.split(":")], names.machine
    words = {register.name for register in machine.convention.arguments if register.width == machine.word}
    if not equals or not all(each in words or re.fullmatch("[0-9]{1,6}", each) for each in places):
        advice = "write `name=REGISTER`, `name=OFFSET` for the stack, or `name=HIGH:LOW`"
        raise member.error("a parameter is in argument registers or on the stack", advice)
    return f"{member.part(0, len(name)).name()}={':'.join(places)}"


def _alignment(member: Field, names: Names) -> int:
    if names.register(member.text):
        raise member.error("`.aligned` takes the number of bytes first", "write `.aligned 8, a, b`")
    if not 0 < (size := names.symbols.constant(member)) <= GREATEST_ALIGNMENT or size.bit_count() != 1:
        raise member.error(f"an alignment is a power of two, up to {GREATEST_ALIGNMENT}")
    return size


def _declaration(clause: Clause, kind: HintKind, names: Names, faults: Faults) -> Hint:
    classes, rest = names.machine.classes, clause.operands
    chosen = next(iter(classes))
    if kind == "reg":
        first = re.match(r"([^\s,]*)\s*,?", rest.text)
        assert first
        word, rest = rest.part(*first.span(1)), rest.part(first.end())
        spellings = {name.lower(): name for name in classes}
        chosen = spellings.get(word.text.lower(), chosen)  # declared all the same, or every use is an error too
        if word.text.lower() not in spellings:
            message = f"unknown class `{word.text}`" if word.text else "`.reg` needs a class"
            faults.add(word.error(message, f"the classes are {', '.join(classes)}"), clause.called_at)
    if clause.subject and rest.text:
        raise rest.error(f"`{clause.word}` takes one name before it, or a list after it")
    items = []
    for member in [clause.subject] if clause.subject else rest.members() or [rest]:
        try:
            joins = kind == "reg" and "=" in member.text
            variable = _joined(member, chosen, names) if joins else names.declare(member, chosen, dummy=kind == "dummy")
            items.append(Item(variable.name, variable, member.at))
        except Error as error:
            faults.add(error, clause.called_at)
    return Hint(kind, tuple(items), (chosen,) if kind == "reg" else (), at=clause.at)


def _joined(member: Field, kind: str, names: Names) -> Register:
    """`pair=high:low` names two variables as a pair."""
    pairs, name = names.machine.classes[kind], member.part(0, member.text.index("="))
    halves = [names.register(half.strip()) for half in reversed(member.text.partition("=")[2].split(":"))]
    units = tuple(half.units[0] for half in halves if half and half.virtual and half.kind == pairs.halves)
    if not len(halves) == len(set(units)) == 2:
        raise member.error("a pair is joined from two variables of its halves' class", "write `pair=high:low`")
    names.bind(name, pair := Register(name.name(), pairs.width, units, kind))
    return pair


def _item(member: Field, names: Names, physical: bool) -> Item:
    equals = member.text.find("=")
    place = member.part(equals + 1)
    own = names.machine.registers.get(place.text.lower())  # a list may also name flags
    register = names.register(place.text) or own
    if physical and (register is None or register.virtual):
        raise place.error(f"`{place.text}` is not a register", suggestion(place.text, names.machine.visible))
    if register is None:
        place.name()
        raise Error(names.undeclared(place))
    if equals >= 0:
        return Item(member.part(0, equals).name(), register, member.at)
    return Item(register.name if register == own or register.virtual else place.text, register, member.at)


def _trip_counts(clause: Clause, names: Names) -> tuple[int, ...]:
    members = clause.arguments(1, 3)
    least, *rest = counts = tuple(map(names.symbols.constant, members))
    if least < 0:
        raise members[0].error("a trip count cannot be negative")
    if rest and rest[0] < least:
        raise members[1].error(f"the maximum is below the minimum of {least}")
    if len(rest) == 2 and (rest[1] < 1 or rest[0] // rest[1] * rest[1] < least):
        raise members[2].error(f"no count from {least} to {rest[0]} is a positive multiple of {rest[1]}")
    return counts
