"""Assemble a Machine from the entries of its description."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Literal, cast

from isa.description.derivation import Grammar, settings_of
from isa.description.entries import Entries, number, only_attributes, subject
from isa.description.functions import Term
from isa.description.functions import number as constant
from isa.description.instructions import InstructionSet
from isa.description.meaning import Evaluator, Globals, Names
from isa.description.registers import RegisterFile
from isa.description.resolving import resolve_grammar
from isa.description.tree import Declaration, Node, Rule, Word, fault
from isa.description.variants import Parameters
from isa.forms import Op
from isa.machine import Controller, Convention, Helper, Machine, Modes, System, Timing, units_of
from isa.packets import Always, Demand, Encoder, Groups, Matrix, Numbers, PacketRule, Packing
from isa.semantics import Read
from isa.values import Register, Unit


def build_machine(
    entries: Entries,
    origin: str,
    parameters: Parameters,
    encoders: Callable[[str], Encoder | None],
    base: Machine | None = None,
) -> Machine:
    """`base` is the machine of the first entries, if the rest are its extension."""
    title = entries.last("machine")
    if not title.words:
        raise fault(entries.start, "a description starts with `machine NAME`")
    word = int(entries.choice("word", 32))
    file = RegisterFile(entries, word)
    if not file.classes:
        raise fault(title.at, "a machine needs a class of variables, as in `variables r = r0..r15`")
    instructions = InstructionSet(
        resolve_grammar(entries, file, word), cast(InstructionSet, base and base.instructions)
    )

    def units(keyword: str) -> frozenset[Unit]:
        return units_of(_listed(entries, file, keyword))

    timing = entries.last("timing")
    only_attributes(timing, "stages")
    return Machine(
        name=str(title.words[0]),
        origin=origin,
        parameters=parameters,
        summary=" ".join(map(str, title.words[1:])),
        dialect=cast(Literal["ti", "gnu"], entries.choice("syntax", "ti", "gnu")),
        endian=cast(Literal["little", "big"], entries.choice("endian", "little", "big")),
        word=word,
        registers=file.registers,
        widths=file.widths,
        classes=file.classes,
        flags=units("flags"),
        sticky=units("sticky"),
        conjoined=units("conjoined"),
        controllers=tuple(_controller(line, file, instructions) for line in entries.all("controller")),
        convention=_convention(entries, file),
        timing=Timing(
            entries.choice("timing", "interlocked", "exposed") == "exposed",
            max(1, number(timing, "stages", 1)),
        ),
        instructions=instructions,
        packing=_packing(entries, instructions, units("sticky") | units("conjoined"), encoders),
        properties={name: number(line, name) for line in entries.all("property") for name in line.attributes},
        modes=next((_modes(line, file) for line in reversed(entries.all("split"))), Modes()),
        base=base,
    )


def _modes(line: Declaration, file: RegisterFile) -> Modes:
    only_attributes(line, "mask")
    settings = tuple(word for word in line.words[1:] if isinstance(word, int))
    if not settings or len(settings) < len(line.words) - 1:
        raise fault(
            line.at, "`split` needs a register and the values that it may be given", "write `split sr 0x24 0x2d`"
        )
    return Modes(
        file.lookup(line.words[:1], line.at)[0], settings, file.lookup(line.attributes.get("mask", ()), line.at)
    )


def _listed(entries: Entries, file: RegisterFile, keyword: str) -> tuple[Register, ...]:
    return tuple(register for line in entries.all(keyword) for register in file.lookup(line.words, line.at))


def _attribute(line: Declaration, file: RegisterFile, name: str) -> Register:
    found = file.lookup(line.attributes.get(name, ()), line.at)
    if len(found) != 1:
        raise fault(line.at, f"`{line.keyword}` needs `[{name}=REGISTER]`")
    return found[0]


def _convention(entries: Entries, file: RegisterFile) -> Convention:
    def helper(line: Declaration) -> Helper:
        only_attributes(line, "reads", "writes")
        reads, writes = (file.lookup(line.attributes.get(role, ()), line.at) for role in ("reads", "writes"))
        return Helper("".join(map(str, line.words)), reads, writes)

    def system(line: Declaration) -> System:
        calls = {number(line, name): name for name in line.attributes if name != "number"}
        return System(_attribute(line, file, "number"), calls)

    return Convention(
        stack=next(iter(_listed(entries, file, "stack")), None),
        link=next(iter(_listed(entries, file, "link")), None),
        arguments=_listed(entries, file, "arguments"),
        results=_listed(entries, file, "results"),
        saved=_listed(entries, file, "saved"),
        control=_listed(entries, file, "control"),
        stack_alignment=number(entries.last("stack"), "align", 8),
        helpers=tuple(map(helper, entries.all("helper"))),
        code={str(line.words[0]): tuple(map(str, line.words[1:])) for line in entries.all("inline") if line.words},
        system=next(map(system, entries.all("system")), None),
        abi=next(map(subject, reversed(entries.all("abi"))), ""),
    )


def _controller(line: Declaration, file: RegisterFile, instructions: InstructionSet) -> Controller:
    only_attributes(line, "start", "end", "count", "extra", "clears")
    start = _attribute(line, file, "start")
    rules = [rule for rule in instructions.grammar.instructions if "closer" in rule.attributes and not rule.holes]
    closers = (op for op in map(Op, instructions.covering(rules)) if op.jump and op.jump.target == Read(start))
    if (closer := next(closers, None)) is None:
        raise fault(line.at, f"no instruction marked `[closer]` jumps to `{start}`")
    end = _attribute(line, file, "end") if "end" in line.attributes else None
    cleared = file.lookup(line.attributes.get("clears", ()), line.at)
    return Controller(start, end, _attribute(line, file, "count"), number(line, "extra", 0), closer, cleared)


def _packing(
    entries: Entries,
    instructions: InstructionSet,
    merged: frozenset[Unit],
    encoders: Callable[[str], Encoder | None],
) -> Packing:
    grammar = instructions.grammar
    idle = [rule for rule in grammar.instructions if not (rule.action or rule.holes or "suffix" in rule.attributes)]
    if not idle:
        raise fault(entries.last("machine").at, "a machine needs an instruction that does nothing, such as `nop`")
    encoder = None
    for line in entries.all("encoder"):
        if (encoder := encoders(subject(line))) is None:
            raise fault(line.at, f"no built-in target has an encoder called `{subject(line)}`")
    return Packing(
        families={f.name: Demand(f.name, f.slots, settings_of(f.attributes)) for f in grammar.families.values()},
        model=_model(entries, grammar),
        resources={subject(line): number(line, "limit") for line in entries.all("resource")},
        rules=tuple(_packet_rule(rule, grammar.known) for rule in entries.rules),
        merged=merged,
        fixed_size=number(entries.last("packet"), "size", 0),
        longest=number(entries.last("packet"), "longest", 0),
        nop=Op(instructions.covering(idle[:1])[0]),
        encoder=encoder,
    )


def _model(entries: Entries, grammar: Grammar) -> Always | Matrix | Groups:
    for line in entries.all("apart") + entries.all("group"):
        for name in (*line.words, *filter(None, [line.name])):
            if name not in grammar.families:
                raise fault(line.at, f"there is no instruction class `{name}`")
    match entries.choice("parallel", "always", "matrix", "groups"):
        case "matrix":
            pairs = (frozenset((line.name, str(other))) for line in entries.all("apart") for other in line.words)
            return Matrix(frozenset(pairs), number(entries.last("parallel"), "width"))
        case "groups":
            return Groups(tuple(tuple(map(str, line.words)) for line in entries.all("group")))
    return Always()


class _RuleEvaluator(Evaluator):
    """A rule's expression, in which `count`, `total` and `distinct` range over a packet's operations."""

    OVER: Mapping[str, Callable[[list[int]], int]] = {
        "count": lambda values: sum(map(bool, values)),
        "total": sum,
        "distinct": lambda values: len(set(values) - {0}),
    }

    def __init__(self, known: Globals, packet: Sequence[Numbers]) -> None:
        super().__init__(known, {})
        self.packet = packet

    def call(self, node: Node, names: Names) -> Term | None:
        if node.word not in self.OVER:
            return super().call(node, names)
        each = (Evaluator(self.known, settings).value(node.parts[0], names) for settings in self.packet)
        return self.OVER[str(node.word)](list(map(constant, each)))


def _packet_rule(rule: Rule, known: Globals) -> PacketRule:
    """A rule names few settings, so it tells few packets apart."""
    names = sorted(known.settings & _words(rule.condition, known))

    @cache
    def holds(*packet: tuple[int | None, ...]) -> bool:
        settings = [{name: value or 0 for name, value in zip(names, each, strict=True)} for each in packet]
        return bool(_RuleEvaluator(known, settings).value(rule.condition, {}))

    return PacketRule(rule.message, lambda packet: holds(*[tuple(map(each.get, names)) for each in packet]))


def _words(root: Node, known: Globals) -> set[Word]:
    """With those of the definitions that it uses."""
    found, pending = set[Word](), [root]
    while pending:
        node = pending.pop()
        pending += node.parts
        if node.word not in found and (definition := known.definitions.get(str(node.word))):
            pending += filter(None, (definition.action, definition.value))
        found.add(node.word)
    return found
