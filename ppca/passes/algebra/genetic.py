"""The genetic search: generations of selection, uniform crossover and mutation, in epochs.

Between epochs the rules are applied to the fittest programs, which gives their genes new alleles.
"""

from collections.abc import Callable, Sequence
from random import Random

from isa.description.rules import Rule
from ppca.ir.graphs import post_order
from ppca.passes.algebra.fitness import Chromosome, Program, express
from ppca.passes.algebra.pool import Form
from ppca.passes.algebra.regions import Region

POPULATION = 24
GENERATIONS = 8  # in an epoch
ELITE = 4
EXPANDED = 2  # programs that the rules are applied to
PATIENCE = 5  # epochs without a gain
MOST_GENES = 2_500


class Search:
    def __init__(self, region: Region, rules: Sequence[Rule], cost: Callable[[Program], float], seed: int) -> None:
        self.region, self.rules, self.cost, self.random = region, rules, cost, Random(seed)
        self.work = 0  # in operations evaluated
        self._costs: dict[frozenset[tuple[int, int]], float] = {}

    def evolve(self, founders: Sequence[Chromosome], work: int) -> list[Program]:
        """The best distinct programs, best first."""
        population, best, idle = self._ranked(founders), float("inf"), 0
        while self.work < work and idle < PATIENCE:
            for chromosome in population[:EXPANDED]:
                self.expand(chromosome)
            population = self.generations(population, GENERATIONS)
            cost = self._cost(population[0])
            best, idle = (cost, 0) if cost < best else (best, idle + 1)
        return [express(self.region, chromosome) for chromosome in population[:ELITE]]

    def expand(self, chromosome: Chromosome) -> None:
        pool, program = self.region.pool, express(self.region, chromosome)
        active: dict[int, Form] = {gene: form for allele in program.values() for gene, form in allele.forms}

        def forms_of(gene: int) -> list[Form]:
            forms = pool.genes[gene].forms
            return list(dict.fromkeys([active[gene], forms[-1]])) if gene in active else forms[:1] + forms[1:][-1:]

        edges = [[arg for form in forms_of(gene) for arg in form.args] for gene in range(len(pool.genes))]
        for gene in post_order(edges, program):
            for rule in self.rules if len(pool.genes) < MOST_GENES else ():
                pool.apply_rule(rule, gene, forms_of)
        before = sum(map(len, self.region.alleles))
        self.region.find_instructions(list(program))
        self.work += 20 * (len(program) + sum(map(len, self.region.alleles)) - before)

    def generations(self, population: list[Chromosome], count: int) -> list[Chromosome]:
        for _ in range(count):
            children = [self._child(self._select(population), self._select(population)) for _ in range(POPULATION)]
            population = self._ranked(population[:ELITE] + children)
        return population

    def _select(self, population: Sequence[Chromosome]) -> Chromosome:
        """A tournament of two, in a population that is in order of fitness."""
        return population[min(self.random.randrange(len(population)) for _ in range(2))]

    def _child(self, mother: Chromosome, father: Chromosome) -> Chromosome:
        random, alleles = self.random, self.region.alleles
        child = {gene: (mother if random.random() < 0.5 else father).get(gene, 0) for gene in {**mother, **father}}
        while True:
            # Only a gene that is expressed is worth mutating, and each mutation may express others.
            if mutable := [gene for gene in express(self.region, child) if len(alleles[gene]) > 1]:
                gene = random.choice(mutable)
                child[gene] = random.randrange(len(alleles[gene]))
            if random.random() < 0.5:
                return child

    def _ranked(self, chromosomes: Sequence[Chromosome]) -> list[Chromosome]:
        distinct = {self._key(chromosome): chromosome for chromosome in chromosomes}
        return sorted(distinct.values(), key=self._cost)

    def _key(self, chromosome: Chromosome) -> frozenset[tuple[int, int]]:
        return frozenset((gene, chromosome.get(gene, 0)) for gene in express(self.region, chromosome))

    def _cost(self, chromosome: Chromosome) -> float:
        key = self._key(chromosome)
        self.work += len(key) + 1
        if key not in self._costs:
            self._costs[key] = self.cost(express(self.region, chromosome))
        return self._costs[key]
