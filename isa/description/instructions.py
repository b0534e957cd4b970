"""A machine's instructions, looked up by their text or by what they mention. Forms are built on first use."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice, pairwise, product

from isa.description.derivation import Derivation, Grammar, build_form
from isa.description.explaining import nearest_form, wrong_operand
from isa.description.matching import Argument, Matcher, Trie
from isa.description.tree import Alternative, Hole
from isa.description.vocabulary import Vocabulary, Words
from isa.diagnostics import Diagnostic, Error, Span, raise_errors
from isa.forms import Form, ImmediateOperand, Op, OperandKind, RegisterOperand
from isa.semantics import Effect, signed
from isa.values import Immediate, Register, Scope, Unit, Value

LONGEST_OPERATION = 1000


class InstructionSet:
    def __init__(self, grammar: Grammar, base: "InstructionSet | None" = None) -> None:
        """An extension shares the forms of its `base`, so that it can take over what was read for that."""
        self.grammar = grammar
        inherited = {*base.grammar.instructions} if base else set()
        self.form: Callable[[Derivation], Form] = cache(
            lambda each: base.form(each) if base and each.alternative in inherited else build_form(grammar, each)
        )
        self._mode_trie = cache(lambda name: Trie.of(grammar.modes[name]))
        self._mentioning = cache(self._find_mentioning)
        self._all_mentioning = cache(lambda *words: tuple(map(self.form, self._mentioning(*words))))
        self._mentioned = cache(lambda required, optional: any(self._vocabulary.derivations(required, optional)))

    @cached_property
    def operand_registers(self) -> frozenset[Register]:
        kinds = self.grammar.operands.values()
        return frozenset(r for kind in kinds if isinstance(kind, RegisterOperand) for r in kind.registers)

    def number_of(self, form: Form) -> tuple[int, ...]:
        """What names it in any process that has loaded the description."""
        assert isinstance(form.derivation, Derivation)
        return tuple(map(self._numbers.__getitem__, form.derivation.alternatives()))

    def by_number(self, number: tuple[int, ...]) -> Form:
        chosen = (self._alternatives[each] for each in number)

        def derivation() -> Derivation:
            alternative = next(chosen)
            parts = (derivation() if hole.kind in self.grammar.modes else None for hole in alternative.holes)
            return Derivation(alternative, tuple(parts))

        return self.form(derivation())

    @cached_property
    def _alternatives(self) -> list[Alternative]:
        return [*self.grammar.instructions, *(each for mode in self.grammar.modes.values() for each in mode)]

    @cached_property
    def _numbers(self) -> dict[Alternative, int]:
        return {alternative: number for number, alternative in enumerate(self._alternatives)}

    def stages(self, setting: str) -> set[int]:
        """Every value that `read` or `latency` takes anywhere in the description."""
        grammar = self.grammar
        found = {int(each.attributes[setting][0]) for each in self._alternatives if setting in each.attributes}
        found |= {family.settings.get(setting, 0) for family in grammar.families.values()}
        kinds = (kind for kind in grammar.operands.values() if isinstance(kind, RegisterOperand))
        overruling = (kind.read_stage if setting == "read" else kind.write_stage for kind in kinds)
        return found | {stage for stage in overruling if stage is not None}

    def earliest_reads(self) -> dict[Unit, int]:
        """For each unit that an operand can name, the earliest stage at which one reads it."""
        usual = min(f.settings.get("read", 0) for f in self.grammar.families.values() if not f.settings.get("suffix"))
        found: dict[Unit, int] = {}
        for kind in self.grammar.operands.values():
            if isinstance(kind, RegisterOperand):
                stage = usual if kind.read_stage is None else kind.read_stage
                found |= {u: min(stage, found.get(u, stage)) for r in kind.registers for u in r.units}
        return found

    def suffixed_mnemonics(self) -> set[str]:
        """The whole operations of the form `name:suffix`."""
        texts = (rule.spellings[0] for rule in self.grammar.instructions)
        return {text[0] for text in texts if isinstance(text[0], str) and re.fullmatch(r"\w+:\w+", text[0])}

    def read(self, text: str, at: Span, scope: Scope) -> list[Op]:
        """Every operation that `text`, which starts at `at`, may be. The description's first comes first."""
        if len(text) > LONGEST_OPERATION:
            raise Error(Diagnostic(f"an operation may be at most {LONGEST_OPERATION} characters long", at))
        attempts = self._attempts(Matcher(self.grammar, self._mode_trie, text, scope))
        found = {Op(form, tuple(map(_as_encoded, form.operands, args)), at): args for form, args in attempts}
        if accepted := [op for op in found if op.form.accepts(op.args)]:
            return sorted(accepted, key=lambda op: _preference(op, found[op]))
        raise Error(self._explain(text, at, scope, attempts))

    def mentioning(self, effects: Sequence[Effect], scratch: Words = frozenset()) -> Iterator[Form]:
        """The forms worth comparing with `effects`, which may also write the registers in `scratch`."""
        required, optional = self._vocabulary.of_effects(effects)
        return map(self.form, self._mentioning(required, optional | scratch))

    def all_mentioning(self, effects: Sequence[Effect], scratch: Words) -> tuple[Form, ...]:
        """The same, for a caller that will not stop early."""
        required, optional = self._vocabulary.of_effects(effects)
        return self._all_mentioning(required, optional | scratch)

    def mentions(self, effects: Sequence[Effect], scratch: Words) -> bool:
        """Whether `mentioning` would find any, for some choice of the registers' classes."""
        (required, optional), classes = self._vocabulary.of_effects(effects), self._vocabulary.classes
        return self._mentioned(required - classes, optional | scratch | classes)

    def covering(self, rules: Sequence[Alternative] | None = None) -> list[Form]:
        """Enough forms to show each instruction with each alternative of each of its modes."""
        forms: list[Form] = []
        faults: list[Diagnostic] = []
        for rule in self.grammar.instructions if rules is None else rules:
            try:
                forms += map(self.form, self._variations(rule))
            except Error as error:
                faults += error.diagnostics
        raise_errors(faults)
        return forms

    def variants(self, wanted: Callable[[Form], bool], most: int, sense: Callable[[Form], object] | None) -> list[Form]:
        """Every form of each instruction that has no more than `most`, and whose first or last form is `wanted`.

        An instruction with more is thinned, if `sense` is given: of a mode's alternatives it keeps one for each sense.
        """
        thinned: dict[str, list[Derivation | None]] = {}
        found: list[Form] = []
        for rule in self.grammar.instructions:
            derivations = self._derivations(rule, most + 1)
            if len(derivations) > most and sense and sense(self.form(first := derivations[0])):
                for index, hole in (each for each in enumerate(rule.holes) if each[1].kind not in thinned):
                    senses: dict[object, Derivation | None] = {}
                    for part in self._options(hole, most):
                        varied = Derivation(rule, (*first.parts[:index], part, *first.parts[index + 1 :]))
                        senses.setdefault(sense(self.form(varied)), part)
                    thinned[hole.kind] = [part for meaning, part in senses.items() if meaning]
                every = product(*(thinned[hole.kind] for hole in rule.holes))
                derivations = [Derivation(rule, parts) for parts in islice(every, most + 1)]
            if 0 < len(derivations) <= most and any(wanted(self.form(derivations[n])) for n in (0, -1)):
                found += map(self.form, derivations)
        return found

    def _options(self, hole: Hole, most: int) -> list[Derivation | None]:
        modes = self.grammar.modes.get(hole.kind, ())[:most]
        return [*islice((found for each in modes for found in self._derivations(each, most)), most)] or [None]

    def _derivations(self, alternative: Alternative, most: int) -> list[Derivation]:
        every = product(*(self._options(hole, most) for hole in alternative.holes))
        return [Derivation(alternative, parts) for parts in islice(every, most)]

    def _variations(self, alternative: Alternative) -> list[Derivation]:
        choices: list[Sequence[Derivation | None]] = [
            [found for each in self.grammar.modes.get(hole.kind, ()) for found in self._variations(each)] or [None]
            for hole in alternative.holes
        ]
        plain = tuple(options[0] for options in choices)
        varied = ((*plain[:i], other, *plain[i + 1 :]) for i, options in enumerate(choices) for other in options[1:])
        return [Derivation(alternative, parts) for parts in (plain, *varied)]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.grammar)

    @cached_property
    def _trie(self) -> Trie:
        return Trie.of([rule for rule in self.grammar.instructions if "hidden" not in rule.attributes])

    def _find_mentioning(self, required: Words, optional: Words) -> tuple[Derivation, ...]:
        return tuple(self._vocabulary.derivations(required, optional))

    def _attempts(self, matcher: Matcher) -> list[tuple[Form, Sequence[Argument]]]:
        found = {
            self.form(match.derivation): match.arguments for match in matcher.whole(self._trie) if match.derivation
        }
        return list(found.items())

    def _explain(
        self, text: str, at: Span, scope: Scope, attempts: list[tuple[Form, Sequence[Argument]]]
    ) -> Diagnostic:
        matcher = Matcher(self.grammar, self._mode_trie, text, scope)
        matcher.lenient = True
        if attempts := attempts or self._attempts(matcher):
            return wrong_operand(attempts, at)
        if undeclared := self._undeclared(text, at, scope):
            return undeclared
        stop = min(matcher.furthest, max(0, len(matcher.tokens) - 2))
        return Diagnostic(
            f"unknown instruction `{text}`",
            at.within(matcher.starts[stop], len(matcher.tokens[stop]) or 1),
            help=f"the nearest form is `{nearest_form(self.grammar, text, scope)}`",
        )

    def _undeclared(self, text: str, at: Span, scope: Scope) -> Diagnostic | None:
        """An unknown name, if taking all such names for registers makes an instruction of the text."""
        stand_in = Register("?", 0, ("%?",))

        def register(name: str) -> Register | None:
            return scope.register(name) or (stand_in if name.isidentifier() else None)

        matcher = Matcher(self.grammar, self._mode_trie, text, scope)
        matcher.lenient, matcher.operand_named = True, register
        unknown = [[a for a in arguments if a.value is stand_in] for _, arguments in self._attempts(matcher)]
        if not any(unknown):
            return None
        _, start, end = min(filter(None, unknown), key=len)[0]
        name = text[start:end]
        return Diagnostic(
            f"undeclared variable `{name}`",
            at.within(start, end - start),
            help=f"declare it: `.reg CLASS {name}`",
        )


def _as_encoded(kind: OperandKind, argument: Argument) -> Value:
    """A short signed field takes 0xffffffff as -1, and an assembler may do so only if it is spelled -1."""
    value = argument.value
    if isinstance(kind, ImmediateOperand) and isinstance(value, Immediate) and not value.symbols:
        return (
            Immediate(signed(value.constant, kind.width))
            if kind.high < value.constant and kind.accepts(value)
            else value
        )
    return value


def _preference(op: Op, arguments: Sequence[Argument]) -> tuple[object, ...]:
    """Description order; but among forms that differ in which operands are tied, one that needs no copy."""
    untied = sum(len({op.args[index] for index in tie.operands}) > 1 for tie in op.form.constraints)
    reordered = bool(op.form.constraints) and any(a.start > b.start for a, b in pairwise(arguments))
    return untied, reordered, op.form.rank
