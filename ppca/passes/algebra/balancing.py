"""Greedy rebalancing: rebuild each chain of one operator, always joining the two operands that are ready first.

It seeds the genetic search, which would take many epochs to get there one rotation at a time, and it is the
baseline that the search is measured against.
"""

import heapq
from collections import Counter

from ppca.passes.algebra.fitness import express
from ppca.passes.algebra.pool import Form
from ppca.passes.algebra.regions import Region
from ppca.passes.algebra.terms import ADD, COMMUTING, SUB


def balanced_chromosome(region: Region) -> dict[int, int]:
    pool, source = region.pool, express(region, {})
    first_form = {gene: pool.genes[gene].forms[0] for gene in range(len(pool.genes)) if pool.genes[gene].forms}
    uses = Counter(arg for form in first_form.values() for arg in form.args)
    uses.update(region.roots)
    # A carried value joins last, so that its chain is one operation long.
    depth = dict.fromkeys(region.carried, len(source))
    wanted: dict[int, Form] = {}

    def operands(gene: int, family: tuple[object, ...], sign: int, top: bool) -> list[tuple[int, int]]:
        form = first_form.get(gene)
        if form is None or form.template not in family or (uses[gene] > 1 and not top):
            return [(gene, sign)]
        left, right = form.args
        return operands(left, family, sign, False) + operands(
            right, family, -sign if form.template == SUB else sign, False
        )

    def rebuild(gene: int) -> int:
        if gene not in depth and (form := first_form.get(gene)):
            family = (
                (ADD, SUB) if form.template in (ADD, SUB) else (form.template,) if form.template in COMMUTING else ()
            )
            if family:
                join(
                    gene,
                    form,
                    [(rebuild(each), each, sign) for each, sign in operands(gene, family, 1, True)],
                )
            else:
                depth[gene] = 1 + max(map(rebuild, form.args))
        return depth.get(gene, 0)

    def join(gene: int, original: Form, ready: list[tuple[int, int, int]]) -> None:
        heapq.heapify(ready)
        while len(ready) > 1:
            (_, a, a_sign), (late, b, b_sign) = heapq.heappop(ready), heapq.heappop(ready)
            same = ADD if original.template == SUB else original.template
            form = Form(same, (a, b)) if a_sign == b_sign else Form(SUB, (a, b) if a_sign > 0 else (b, a))
            joined = pool.intern(form) if ready else gene
            pool.add_form(joined, form)
            wanted[joined] = form
            heapq.heappush(ready, (late + 1, joined, max(a_sign, b_sign)))
        depth[gene] = ready[0][0]

    for root in region.roots:
        rebuild(root)
    region.find_instructions(list(region.roots))
    chromosome = {}
    for gene, form in wanted.items():
        alike = (
            {(gene, form), (gene, form._replace(args=form.args[::-1]))} & set(a.forms) for a in region.alleles[gene]
        )
        chromosome[gene] = next((number for number, shared in enumerate(alike) if shared), 0)
    return chromosome
