"""Seeded nests of any depth round a multiply-and-add loop, `f(x, y, n)`, for the machines with registers to spare."""

from random import Random

from tests.support.loop_dialects import DIALECTS
from tests.support.loops import laid_out

TARGETS = ("hexagon", "vliw3", "c80")


def nest(target, depth, seed=0):
    """Each loop counts down from `n`, from a constant, or from the counter round it; or up to one of them."""
    say, dice = DIALECTS[target], Random(f"nest of {target} {seed}")
    counters = [f"i{level}" for level in range(depth)]
    names = {"x": ["x", "p"], "y": ["y"], "value": ["total"], "temporary": ["a"], "count": ["n", *counters]}
    body = [*say.access(False, "a", "p", 4, 0, 4), *say.combine("add", "total", "total", "a")]
    body += say.access(True, "total", "y", 4, 0, 4) * dice.randint(0, 1)
    for level in reversed(range(depth)):
        counter, label = counters[level], f"level{level}"
        limit = dice.choice(["n", "n", *counters[:level][-1:], dice.randint(2, 40) if level < depth - 1 else "n"])
        if isinstance(limit, int) or dice.random() < 0.5:
            start = say.constant(counter, limit) if isinstance(limit, int) else say.copy(counter, limit)
            loop = [f"{label}:", *body, *say.advance(counter, -1), *say.branch(counter, "!=", 0, label)]
        else:
            start = say.constant(counter, 0)
            loop = [f"{label}:", *body, *say.advance(counter, 1), *say.branch(counter, "<", limit, label)]
        body = [*say.copy("p", "x") * (level == depth - 1), *start, *loop, *say.advance("x", 4) * (level > 0)]
    lines = [f".target {target}", *(f".reg {say.classes[kind]} {', '.join(each)}" for kind, each in names.items())]
    return laid_out([*lines, *say.enter(), ".restrict x, y", *say.constant("total", 0), *body, *say.leave("total")])
