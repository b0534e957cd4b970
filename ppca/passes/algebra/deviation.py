"""The numerical guard: how far a program with inexact forms strays from the source, on test vectors.

An input that is loaded from a byte or a halfword takes that type's values. Any other is taken to be a 16-bit sample.
"""

from random import Random

from isa.description.rules import WORD
from isa.select.ranges import signed_range
from isa.semantics import Apply, Load, Write, signed
from ppca.passes.algebra.fitness import Program, express
from ppca.passes.algebra.pool import MASK
from ppca.passes.algebra.regions import Input, Region
from ppca.passes.algebra.terms import evaluate

VECTORS = 24


class Guard:
    def __init__(self, region: Region) -> None:
        self.region, random = region, Random(0)
        ranges = {gene: self._range(source) for gene, source in region.inputs.items()}
        self.vectors = [
            {
                gene: random.choice([each[0], each[-1], random.choice(each), random.choice(each)]) & MASK
                for gene, each in ranges.items()
            }
            for _ in range(VECTORS)
        ]
        self.expected = [self._results(express(region, {}), vector) for vector in self.vectors]

    def _range(self, source: Input) -> range:
        for op in self.region.places[source.place].ops if source.place >= 0 else ():
            match op.effects[-1:]:
                case (Write(_, Apply("zext" | "sext", (Load(),)) as value),):
                    low, high = signed_range(value)
                    return range(low, high + 1)
        return range(-(1 << 15), 1 << 15)

    def _results(self, program: Program, vector: dict[int, int]) -> list[int]:
        values = dict(vector)
        for gene, allele in program.items():
            values[gene] = evaluate(allele.tree, [values[arg] for arg in allele.args])
        return [values[root] for root in self.region.roots]

    def deviation(self, program: Program) -> int:
        if not any(allele.inexact for allele in program.values()):
            return 0
        return max(
            abs(signed((ours - theirs) & MASK, WORD))
            for vector, expected in zip(self.vectors, self.expected, strict=True)
            for ours, theirs in zip(self._results(program, vector), expected, strict=True)
        )
