"""The gene pool: each gene is a value, with the forms in which it can be written.

A form refers only to genes that do not lead back to its own, and that need no input later than its own does.
So any choice of one form for each gene is a correct program, and nothing is ever repaired. Equal forms, and
equal sums of multiples, are one gene, which is how common subexpressions come to light.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isa.description.rules import WORD, Rule
from isa.semantics import Apply, Const, Expr, Operand
from ppca.passes.algebra.terms import ADD, COMMUTING, MUL, SHL, SUB, binary, evaluate, filled, top_step

MASK = (1 << WORD) - 1
ONE = -1  # stands for the constant term of a sum
Multiples = frozenset[tuple[int, int]]
Binding = dict[int, int]
_NEUTRAL = {(binary(op), 0) for op in ("add", "sub", "or", "xor", "shl", "lsr", "asr")} | {(MUL, 1)}


class Form(NamedTuple):
    template: Expr
    args: tuple[int, ...]
    inexact: bool = False


@dataclass
class Gene:
    multiples: Multiples  # its value as a sum of other genes
    latest: int  # the position of the last input that it may use
    constant: int | None = None
    forms: list[Form] = field(default_factory=list)
    below: int = 0  # the genes that its forms lead to, as bits


class Pool:
    def __init__(self) -> None:
        self.genes: list[Gene] = []
        self._by_form: dict[Form, int] = {}
        self._by_multiples: dict[Multiples, int] = {}
        self._applied: set[tuple[Rule, int, tuple[int, ...]]] = set()

    def _new(self, multiples: Multiples | None, latest: int, constant: int | None = None) -> int:
        index = len(self.genes)
        self.genes.append(Gene(frozenset({(index, 1)}) if multiples is None else multiples, latest, constant))
        self._by_multiples[self.genes[index].multiples] = index
        return index

    def leaf(self, position: int) -> int:
        return self._new(None, position)

    def constant(self, value: int) -> int:
        multiples = frozenset({(ONE, value)} if value else ())
        return self._by_multiples[multiples] if multiples in self._by_multiples else self._new(multiples, -1, value)

    def gene_of(self, tree: Expr, leaves: Callable[[Expr], int]) -> int:
        if isinstance(tree, Const):
            return self.constant(tree.value)
        if not isinstance(tree, Apply):
            return leaves(tree)
        template, operands = top_step(tree)
        return self.intern(Form(template, tuple(self.gene_of(operand, leaves) for operand in operands)))

    def intern(self, form: Form) -> int:
        form = _ordered(form)
        values = [self.genes[arg].constant for arg in form.args]
        if None not in values:
            return self.constant(evaluate(form.template, [value or 0 for value in values]))
        for kept, other in [(0, -1), (-1, 0)][: 1 + (form.template in COMMUTING)]:
            if (form.template, values[other]) in _NEUTRAL:
                return form.args[kept]
        if form not in self._by_form:
            multiples = self._multiples(form)
            if multiples is not None and all(gene == ONE for gene, _ in multiples):
                return self.constant(sum(value for _, value in multiples))
            known = None if multiples is None else self._by_multiples.get(multiples)
            latest = max(self.genes[arg].latest for arg in form.args)
            if known is None or self.genes[known].latest > latest:
                known = self._new(multiples, latest)
            self._by_form[form] = known
            self.add_form(known, form)
        return self._by_form[form]

    def add_form(self, index: int, form: Form) -> None:
        gene, form = self.genes[index], _ordered(form)
        is_input = gene.constant is not None or (not gene.forms and index < len(self.genes) - 1)
        if not is_input and form not in gene.forms and self.link(index, form.args):
            gene.forms.append(form)

    def link(self, index: int, args: Sequence[int]) -> bool:
        """Note that a gene may be computed from `args`; unless they lead back to it, or come too late."""
        gene, below = self.genes[index], 0
        for arg in args:
            below |= 1 << arg | self.genes[arg].below
        if below >> index & 1 or any(self.genes[arg].latest > gene.latest for arg in args):
            return False
        if below & ~gene.below:
            for other in (other for other in self.genes if other is gene or other.below >> index & 1):
                other.below |= below
        return True

    def _multiples(self, form: Form) -> Multiples | None:
        first, last = (self.genes[form.args[end]] for end in (0, -1))
        if form.template in (ADD, SUB):
            parts = [(first, 1), (last, 1 if form.template == ADD else -1)]
        elif form.template in (MUL, SHL) and last.constant is not None:
            parts = [(first, last.constant if form.template == MUL else 1 << min(last.constant, WORD))]
        elif form.template == MUL and first.constant is not None:
            parts = [(last, first.constant)]
        else:
            return None
        total: dict[int, int] = {}
        for gene, times in parts:
            for term, factor in gene.multiples:
                total[term] = (total.get(term, 0) + times * factor) & MASK
        return frozenset(term for term in total.items() if term[1])

    def apply_rule(self, rule: Rule, index: int, forms_of: Callable[[int], Sequence[Form]]) -> None:
        """Give a gene what `rule` makes of it, where its operands are written as `forms_of` says."""
        for binding in list(self._matches(rule, rule.left, index, {}, forms_of)):
            args = tuple(binding.get(number, 0) for number in range(len(rule.variables)))
            if (rule, index, args) in self._applied:
                continue
            self._applied.add((rule, index, args))
            operands = [Operand(a, WORD) if (c := self.genes[a].constant) is None else Const(c, WORD) for a in args]
            if filled(rule.where, operands) == Const(1, 1):
                self._rewrite(index, filled(rule.right, operands), rule.inexact)

    def _rewrite(self, index: int, tree: Expr, inexact: bool) -> None:
        def leaves(node: Expr) -> int:
            assert isinstance(node, Operand)
            return node.index

        if isinstance(tree, Apply):
            template, operands = top_step(tree)
            form = Form(template, tuple(self.gene_of(operand, leaves) for operand in operands), inexact)
        else:
            form = Form(Operand(0, WORD), (self.gene_of(tree, leaves),), inexact)
        self.add_form(index, form)
        if not inexact:
            self._by_form.setdefault(_ordered(form), index)

    def _matches(
        self,
        rule: Rule,
        pattern: Expr,
        index: int,
        binding: Binding,
        forms_of: Callable[[int], Sequence[Form]],
    ) -> Iterator[Binding]:
        constant = self.genes[index].constant
        if isinstance(pattern, Operand):
            if binding.get(pattern.index, index) == index and (
                constant is not None or not rule.is_constant(pattern.index)
            ):
                yield {**binding, pattern.index: index}
        elif isinstance(pattern, Apply):
            template, operands = top_step(pattern)
            for form in (form for form in forms_of(index) if form.template == template):
                for args in dict.fromkeys((form.args, form.args[::-1] if template in COMMUTING else form.args)):
                    bindings = [binding]
                    for operand, arg in zip(operands, args, strict=True):
                        bindings = [more for b in bindings for more in self._matches(rule, operand, arg, b, forms_of)]
                    yield from bindings
        elif isinstance(pattern, Const) and pattern.value == constant:
            yield binding


def _ordered(form: Form) -> Form:
    return form._replace(args=tuple(sorted(form.args))) if form.template in COMMUTING else form
