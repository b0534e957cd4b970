"""The instructions that compute a gene. Selecting for a form with its operands' forms in it finds fused ones."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from isa.description.rules import WORD
from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import select
from isa.semantics import Const, Expr, Operand, Read, Write, substitute, walk
from isa.values import Register
from ppca.passes.algebra.pool import Form, Pool
from ppca.passes.algebra.terms import filled

MOST_SHAPES = 40  # tried for one form
INNER_FORMS = 3  # of each operand


class Instruction(NamedTuple):
    """An operation on stand-ins: `target` for its result, and `Library.stand_ins` for its arguments."""

    op: Op
    target: Register
    tied: int | None  # the argument that it overwrites
    cycles: int


class Allele(NamedTuple):
    instruction: Instruction
    args: tuple[int, ...]
    tree: Expr  # over its arguments' numbers
    forms: tuple[tuple[int, Form], ...]  # the genes that it computes on the way, itself first

    @property
    def inexact(self) -> bool:
        return any(form.inexact for _, form in self.forms)


class Library:
    """Selection for trees over registers of one class."""

    def __init__(self, machine: Machine, kind: str) -> None:
        self.machine, self.kind = machine, kind
        self.result = machine.variable("result", kind, "=")
        self.stand_ins = [machine.variable(f"argument{n}", kind, f"={n}") for n in range(8)]
        self._known: dict[Expr, list[Instruction]] = {}

    def instructions(self, tree: Expr, arity: int) -> list[Instruction]:
        if tree not in self._known:
            value = filled(tree, [Read(register) for register in self.stand_ins])
            free = self._select(self.result, None, value)
            tied = (self._select(self.stand_ins[n], n, value) for n in range(arity if arity > 1 else 0))
            self._known[tree] = free or [found for each in tied for found in each]
        return self._known[tree]

    def _select(self, target: Register, tied: int | None, value: Expr) -> list[Instruction]:
        for op in select(self.machine, [Write(Read(target), value)], self.machine.flags):
            related = ({op.args[index] for index in constraint.operands} for constraint in op.form.constraints)
            if not op.form.settings.new and all(len(each) == 1 for each in related):
                return [Instruction(op, target, tied, cycles_of(self.machine, op))]
        return []


def cycles_of(machine: Machine, op: Op) -> int:
    """Until another operation like it can use its result."""
    read = min((access.stage for access in op.reads if access.operand is not None), default=op.form.settings.read)
    return machine.timing.distance(op.form.settings.latency, read)


class _Shape(NamedTuple):
    tree: Expr  # over genes' numbers
    forms: tuple[tuple[int, Form], ...]


def alleles_of(pool: Pool, library: Library, index: int, form: Form, usable: Sequence[bool]) -> Iterator[Allele]:
    """`usable` says which genes can be had in a register."""

    def shapes(gene: int, each: Form, depth: int) -> Iterator[_Shape]:
        for parts in product(*(list(operand_shapes(arg, depth)) for arg in each.args)):
            inner = tuple(pair for part in parts for pair in part.forms)
            yield _Shape(filled(each.template, [part.tree for part in parts]), ((gene, each), *inner))

    def operand_shapes(gene: int, depth: int) -> Iterator[_Shape]:
        if (constant := pool.genes[gene].constant) is not None:
            yield _Shape(Const(constant, WORD), ())
        if usable[gene]:
            yield _Shape(Operand(gene, WORD), ())
        for each in pool.genes[gene].forms[-INNER_FORMS:]:
            # A narrowing costs no depth, since a multiplier often does it on the way in.
            if depth > 0 or (depth == 0 and len(each.args) == 1):
                yield from shapes(gene, each, depth - 1)

    for shape in islice(sorted(shapes(index, form, 1), key=lambda shape: len(shape.forms)), MOST_SHAPES):
        args = tuple(dict.fromkeys(node.index for node in walk(shape.tree) if isinstance(node, Operand)))
        if len(args) <= 4:
            tree = renumbered(shape.tree, args)
            yield from (Allele(found, args, tree, shape.forms) for found in library.instructions(tree, len(args)))


def renumbered(tree: Expr, args: Sequence[int]) -> Expr:
    return substitute(tree, {Operand(gene, WORD): Operand(number, WORD) for number, gene in enumerate(args)})
