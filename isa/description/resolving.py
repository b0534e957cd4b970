"""Resolve the operands, classes, modes and instructions of a description into a Grammar."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from isa.description.derivation import DERIVED_SETTINGS, Family, Grammar, ImmediateKind
from isa.description.entries import Entries, number, only_attributes, subject, suggestion
from isa.description.meaning import Globals
from isa.description.registers import RegisterFile
from isa.description.tree import Alternative, Attributes, Declaration, Hole, Mode, Node, fault
from isa.diagnostics import Span
from isa.forms import RegisterOperand


def resolve_grammar(entries: Entries, file: RegisterFile, word: int) -> Grammar:
    families = {subject(line): _family(line) for line in entries.all("class")}
    operands: dict[str, RegisterOperand | ImmediateKind] = {}
    modes = list(entries.modes)
    for line in entries.all("operand"):
        operands[line.name] = _register_operand(line, file)
    for line in entries.all("immediate"):
        kind = _immediate(line, word)
        operands[kind.name] = kind
        if "else" in line.attributes:
            modes.append(_extensible(line, kind))
    alternatives = _merge_modes(modes)
    spelled = [*entries.instructions, *(a for each in alternatives.values() for a in each)]
    for alternative in spelled:
        _check_alternative(alternative, [*operands, *alternatives], families)
        for spelling in alternative.spellings:
            if any(spelling.count(hole) > 1 for hole in alternative.holes if hole.kind in alternatives):
                raise fault(alternative.at, "an operand may be spelled twice, but a mode may not")
    _check_no_cycle(modes, alternatives)

    holders: list[Alternative | Family] = [*spelled, *families.values()]
    settings = frozenset(name for holder in holders for name in holder.attributes).union(DERIVED_SETTINGS)
    known = Globals(word, file.registers, {d.name: d.body for d in entries.definitions}, settings)
    flags = tuple(r.name for line in entries.all("flags") for r in file.lookup(line.words, line.at))
    return Grammar(known, file.codes, flags, families, operands, alternatives, tuple(entries.instructions))


def _family(line: Declaration) -> Family:
    _check_settings(line.attributes, line.at)
    if "latency" not in line.attributes:
        raise fault(line.at, f"class `{subject(line)}` has no timing", "give it one, as in `[latency=1]`")
    return Family(subject(line), tuple(map(str, line.words)) if line.name else (), line.attributes, line.at)


def _register_operand(line: Declaration, file: RegisterFile) -> RegisterOperand:
    only_attributes(line, "read", "write")
    registers = file.lookup(line.words, line.at)
    if not line.name or len({register.width for register in registers}) != 1:
        raise fault(line.at, "write `operand NAME = REGISTERS`, with registers of one width")
    read, write = (number(line, stage) if stage in line.attributes else None for stage in ("read", "write"))
    halves = next((file.classes[register.kind].halves for register in registers if register.kind), "")
    turned = (register for word in line.words for register in file.reversed.get(str(word), ()))
    return RegisterOperand(line.name, frozenset((*registers, *turned)), read, write, halves)


def _immediate(line: Declaration, word: int) -> ImmediateKind:
    only_attributes(
        line, "signed", "unsigned", "any", "scale", "symbolic", "reach", "direct", "width", "else", "prefix", "sets"
    )
    if not word <= (width := number(line, "width", word)) <= 64:
        raise fault(line.at, f"an immediate's `width` is from {word} to 64 bits")
    if "any" in line.attributes or "reach" in line.attributes:
        low, high, symbolic = -(1 << word - 1), (1 << word) - 1, True
    else:
        sign = "signed" if "signed" in line.attributes else "unsigned"
        if not 1 <= (bits := number(line, sign)) <= width:
            raise fault(line.at, f"an immediate has from 1 to {width} bits")
        low = -(1 << bits - 1) if sign == "signed" else 0
        high, symbolic = low + (1 << bits) - 1, "symbolic" in line.attributes
    (scale, *_) = line.attributes.get("scale") or (1,)
    if isinstance(scale, int) and scale < 1:
        raise fault(line.at, "a scale is at least 1")
    name = subject(line).lower() if "else" in line.attributes else subject(line)
    return ImmediateKind(name, width, low, high, scale, symbolic, number(line, "reach", 0), "direct" in line.attributes)


def _extensible(line: Declaration, short: ImmediateKind) -> Mode:
    """`[else=Wide prefix="#" sets=tag]` makes a mode: the short immediate, or the wide one with a tag."""
    if short.name == subject(line):
        raise fault(line.at, "the name of an immediate with `else` needs a capital letter")
    wide = Hole("value", "".join(map(str, line.attributes["else"])))
    prefix = "".join(map(str, line.attributes.get("prefix", ())))
    tags = dict.fromkeys(map(str, line.attributes.get("sets", ())), (1,))
    value = Node("name", (), line.at, "value")
    fitting = Alternative(line.at, ((Hole("value", short.name),),), {}, value)
    extended = Alternative(line.at.within(1), ((prefix, wide), (wide,)), tags, value)
    return Mode(subject(line), (fitting, extended), line.at)


def _merge_modes(modes: Iterable[Mode]) -> dict[str, tuple[Alternative, ...]]:
    """A mode that is declared again gains alternatives."""
    merged: dict[str, tuple[Alternative, ...]] = {}
    for mode in modes:
        merged[mode.name] = merged.get(mode.name, ()) + mode.alternatives
    return merged


def _check_settings(attributes: Attributes, at: Span) -> None:
    for name, words in attributes.items():
        if name != "on" and (len(words) != 1 or not isinstance(words[0], int)):
            raise fault(at, f"the setting `{name}` needs a number")


def _check_alternative(alternative: Alternative, kinds: list[str], families: Mapping[str, Family]) -> None:
    at, holes = alternative.at, alternative.holes
    _check_settings(alternative.attributes, at)
    if alternative.family and alternative.family not in families:
        advice = suggestion(alternative.family, list(families)) or "declare it: `class NAME [latency=1]`"
        raise fault(at, f"there is no instruction class `{alternative.family}`", advice)
    if len({hole.name for hole in holes}) < len(holes):
        raise fault(at, "two operands have one name", "to tie two operands, write `where a == b`")
    for hole in holes:
        if hole.kind not in kinds:
            raise fault(at, f"there is no operand kind or mode `{hole.kind}`", suggestion(hole.kind, kinds))
    for spelling in alternative.spellings[1:]:
        if {piece for piece in spelling if isinstance(piece, Hole)} != set(holes):
            raise fault(at, "all the spellings of a form need the same operands")


def _check_no_cycle(modes: list[Mode], alternatives: Mapping[str, tuple[Alternative, ...]]) -> None:
    uses = {name: [hole.kind for a in each for hole in a.holes] for name, each in alternatives.items()}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        cycle = error.args[1]
        at = next(mode.at for mode in modes if mode.name == cycle[0])
        raise fault(at, "a mode contains itself: " + " in ".join(cycle)) from None
