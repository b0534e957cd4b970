"""A block as genes, and the operations around them that stay as they are.

Loads, stores, branches, conditional and saturating operations, whatever sets or stands among live flags,
and whatever the programmer joined are fixed: they keep their order, and their results are inputs to the genes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from isa.description.rules import WORD
from isa.forms import Op
from isa.select.matching import is_dead
from isa.semantics import OPERATORS, TRUE, Apply, Const, Expr, Operand, Read, Write, substitute, walk
from isa.values import Register, Unit, Units, Value
from ppca.analysis.liveness import Liveness, Step
from ppca.ir.graphs import post_order
from ppca.ir.routine import Bundle
from ppca.passes.algebra.alleles import Allele, Instruction, Library, alleles_of, cycles_of
from ppca.passes.algebra.pool import Form, Pool


@dataclass
class Place:
    """One packet of the source."""

    ops: Bundle
    gene: int | None = None  # its value, unless it is fixed
    target: Register | None = None
    needed: bool = False  # by a fixed operation, or after the block
    after: list[int] = field(default_factory=list)  # the places whose results a fixed packet reads


@dataclass(frozen=True)
class Input:
    register: Register
    place: int  # that writes it; -1 if it comes from before the block


class Region:
    def __init__(self, library: Library, liveness: Liveness, index: int) -> None:
        self.library, self.machine, self.pool = library, library.machine, Pool()
        self.places: list[Place] = []
        self.inputs: dict[int, Input] = {}
        self.alleles: list[list[Allele]] = []  # by gene; the first is the source's, if it had one
        self.live_out = liveness.after_packets(index)
        self.loops = index in liveness.routine.successors[index]
        self._writer: dict[Unit, int] = {}
        self._leaves: dict[Input, int] = {}
        self._tried: set[tuple[int, Form]] = set()
        for step, live in liveness.forwards(index)[: len(liveness.routine.blocks[index].packets)]:
            self._add(step, live)
        for unit in self.live_out & self._writer.keys():
            self.places[self._writer[unit]].needed = True
        self.carried = {
            gene: self._writer[unit]
            for gene, source in self.inputs.items()
            for unit in source.register.units
            if self.loops and source.place < 0 and unit in self._writer
        }

    @property
    def roots(self) -> Iterator[int]:
        return (place.gene for place in self.places if place.needed and place.gene is not None)

    def _add(self, step: Step, live: Units) -> None:
        place = Place(step.ops)
        if (pure := self._pure(step, live)) and self._adopt(step.ops[0], *pure, place):
            place.target = pure[0]
        else:
            kept = step.reads | (step.writes - step.kills)
            place.after = sorted({self._writer[unit] for unit in kept & self._writer.keys()})
            for earlier in place.after:
                self.places[earlier].needed = True
        self._writer |= dict.fromkeys(
            step.writes - self.machine.flags if place.target else step.writes, len(self.places)
        )
        self.places.append(place)

    def _pure(self, step: Step, live: Units) -> tuple[Register, Expr] | None:
        op, flags = step.ops[0], self.machine.flags
        registers = [access.register for access in op.reads]
        if len(step.ops) > 1 or op.memory or live & flags or any(r.kind != self.library.kind for r in registers):
            return None
        match [effect for effect in op.effects if not is_dead(effect, flags)]:
            case [Write(Read(target), value, guard)] if guard == TRUE and target.kind == self.library.kind:
                plain = (
                    isinstance(n, Read | Const) or (isinstance(n, Apply) and n.op in OPERATORS) for n in walk(value)
                )
                return (
                    (target, value)
                    if all(plain) and not (op.form.settings.inseparable or op.form.settings.defines)
                    else None
                )
        return None

    def _value_of(self, node: Expr) -> int:
        assert isinstance(node, Read)
        writer = self._writer.get(node.register.units[0], -1)
        if writer >= 0 and (gene := self.places[writer].gene) is not None:
            return gene
        source = Input(node.register, writer)
        if source not in self._leaves:
            self._leaves[source] = self.pool.leaf(writer)
            self.inputs[self._leaves[source]] = source
        return self._leaves[source]

    def _adopt(self, op: Op, target: Register, value: Expr, place: Place) -> bool:
        """Give the operation's value a gene, of which the operation itself is the first allele."""
        gene = self.pool.gene_of(value, self._value_of)
        self.grow()
        if not self.is_usable(gene):
            reads = list(dict.fromkeys(access.register for access in op.reads))
            args = tuple(self._value_of(Read(register)) for register in reads)
            stand_ins: dict[Value, Register] = dict(zip(reads, self.library.stand_ins, strict=False))
            written = {access.operand for access in op.writes} - {access.operand for access in op.reads}
            pattern = op.with_args(
                self.library.result if n in written else stand_ins.get(a) or a for n, a in enumerate(op.args)
            )
            tied = None if self.library.result in pattern.args else reads.index(target)
            if op.form.constraints or len(reads) > len(self.library.stand_ins) or not self.pool.link(gene, args):
                return False
            result = self.library.result if tied is None else stand_ins[target]
            tree = substitute(value, {Read(register): Operand(n, WORD) for n, register in enumerate(reads)})
            instruction = Instruction(pattern, result, tied, cycles_of(self.machine, op))
            self.alleles[gene].append(Allele(instruction, args, tree, ()))
        place.gene = gene
        return True

    def is_usable(self, gene: int) -> bool:
        return gene in self.inputs or bool(self.alleles[gene])

    def grow(self) -> None:
        self.alleles += ([] for _ in self.pool.genes[len(self.alleles) :])

    def find_instructions(self, genes: list[int]) -> None:
        """Add the alleles of `genes`, and of those that their forms need."""
        self.grow()
        usable = [self.is_usable(gene) for gene in range(len(self.alleles))]
        edges = [[arg for form in gene.forms for arg in form.args] for gene in self.pool.genes]
        for index in post_order(edges, genes):
            gene = self.pool.genes[index]
            if gene.constant is not None and not usable[index]:
                tree = Const(gene.constant, WORD)
                self.alleles[index] += (Allele(found, (), tree, ()) for found in self.library.instructions(tree, 0))
            for form in gene.forms:
                if (index, form) not in self._tried:
                    self._tried.add((index, form))
                    known = {(allele.tree, allele.args, allele.instruction.tied) for allele in self.alleles[index]}
                    found = alleles_of(self.pool, self.library, index, form, usable)
                    self.alleles[index] += (a for a in found if (a.tree, a.args, a.instruction.tied) not in known)
            usable[index] = self.is_usable(index)
