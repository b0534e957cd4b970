"""Write a block again with a chosen program for its genes.

Each needed value is computed where the source finished computing it, from private copies of the inputs.
Coalescing removes the copies that turn out not to be needed.
"""

from dataclasses import replace
from itertools import count

from isa.description.printing import print_assignments
from isa.forms import Op
from isa.semantics import Expr, Read
from isa.values import NOTHING, Register, Value
from ppca.ir.editing import without
from ppca.ir.routine import Block, Bundle
from ppca.passes.algebra.fitness import Program, express
from ppca.passes.algebra.regions import Region
from ppca.passes.algebra.terms import filled
from ppca.regalloc.copies import make_copy

LONGEST_REMARK = 400


def synthesise(region: Region, program: Program, block: Block) -> Block:
    machine, library, numbers = region.machine, region.library, count()
    held: dict[int, Register] = {}
    packets: list[Bundle] = []

    def variable(name: str) -> Register:
        return machine.variable(name, library.kind, f"{block.label}={next(numbers)}")

    def copy(to: Register, source: Register, like: Op | None = None) -> Op:
        op = make_copy(machine, to, source, NOTHING if like else machine.flags)
        assert op
        return replace(op, at=like.at) if like else op

    def keep_inputs(place: int) -> None:
        for gene in (gene for gene, source in region.inputs.items() if source.place == place):
            held[gene] = variable(region.inputs[gene].register.name)
            packets.append((copy(held[gene], region.inputs[gene].register),))

    waiting, source, gone = iter(program.items()), express(region, {}), []
    keep_inputs(-1)
    for number, place in enumerate(region.places):
        packets.append(place.ops)
        keep_inputs(number)
        if place.gene is None or place.target is None:
            continue
        gone.append(original := place.ops[0])
        first_new = len(packets)
        while place.needed and place.gene not in held:
            gene, (instruction, args, _, _) = next(waiting)
            held[gene] = result = variable(place.target.name)
            actual: dict[Value, Value] = dict(zip(library.stand_ins, (held[arg] for arg in args), strict=False))
            actual[instruction.target] = result
            if instruction.tied is not None:
                packets.append((copy(result, held[args[instruction.tied]], original),))
            op = Op(instruction.op.form, tuple(actual.get(arg, arg) for arg in instruction.op.args), original.at)
            packets.append((op,))
        if place.needed:
            packets.append((copy(place.target, held[place.gene], original),))
            before, after = (_spelled(region, each, place.gene, place.target.name) for each in (source, program))
            if before != after:
                packets[first_new] = (replace(packets[first_new][0], comments=(f"was {before}", f"now {after}")),)
    return without(block.with_packets(packets), gone)


def _spelled(region: Region, program: Program, root: int, name: str) -> str:
    trees: dict[int, Expr] = {gene: Read(source.register) for gene, source in region.inputs.items()}
    leaves = {tree: region.inputs[gene].register.name for gene, tree in trees.items()}
    for gene, allele in program.items():
        trees[gene] = filled(allele.tree, [trees[arg] for arg in allele.args])
    text = print_assignments({name: trees[root]}, leaves)
    return text if len(text) <= LONGEST_REMARK else text[:LONGEST_REMARK] + " .."
