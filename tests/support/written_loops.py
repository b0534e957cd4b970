"""Seeded random loops as people write them, `f(x, y, n, k)`: nests, strides, updates in place, and no promises.

`x` and `y` point into one buffer, near each other or far apart, so a guard that lets too much through shows.
"""

from random import Random

import numpy as np

from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.tools.run.running import Program
from ppca.tools.run.settings import Pointer
from tests.support.loop_dialects import DIALECTS
from tests.support.loops import laid_out

TARGETS = ("hexagon", "c80", "vliw3")
SHAPES = ("plain", "column", "halves", "rows", "stages", "stepping")
WORDS, MIDDLE = 4096, 8192  # of the buffer, and the offset of `x` in it
COUNTS = (1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 19, 33)
GAPS = (-1600, -16, -8, -4, 0, 4, 8, 12, 24, 64, 1600)
STRIDES = (-40, -8, -4, 0, 4, 8, 12, 40)


class WrittenLoop:
    def __init__(self, target, seed):
        self.target, self.say, self.dice = target, DIALECTS[target], Random(f"written {target} {seed}")
        self.shape, self.labels = SHAPES[seed % len(SHAPES)], 0
        self.independent = self.shape == "plain" and self.dice.random() < 0.4
        say, kinds = self.say, self.say.classes
        names = {"x": "x, base", "y": "y", "value": "a, b, sum", "count": "n, k, i, j"}
        lines = [f".target {target}", *(f".reg {kinds[kind]} {each}" for kind, each in names.items())]
        lines += [line + ", k" * (".entry" in line) for line in say.enter()] + ["k = r3"] * (target == "hexagon")
        lines += [*say.constant("sum", 5), *getattr(self, f"_{self.shape}")(), *say.leave("sum")]
        self.text = laid_out(lines)

    def _label(self):
        self.labels += 1
        return f"at{self.labels}"

    def _work(self):
        """On `a`, with `b` at hand."""
        say, dice, lines = self.say, self.dice, []
        for _ in range(dice.randint(1, 3)):
            skip, other, done = self._label(), self._label(), self._label()
            holds, sides = dice.choice((True, False)), dice.sample(("a", "b"), 2)
            test = say.branch(sides[0], "<", sides[1], skip, holds)
            mixing = say.combine(dice.choice(("add", "sub", "xor")), "a", "a", dice.choice(("b", "sum")))
            summing = say.combine(dice.choice(("add", "xor")), "sum", "sum", "a")
            second = say.branch("a", "<", "sum", dice.choice((skip, other)), dice.choice((True, False)))
            lines += dice.choice(
                (
                    mixing,
                    summing,
                    [*test, *say.copy("a", "b"), f"{skip}:"],
                    [
                        *test,
                        *dice.choice(say.operators[:5]).format(d="a", a="a", b="b").split("\n"),
                        *summing,
                        f"{skip}:",
                    ],
                    [*test, *mixing, *say.jump(done), f"{skip}:", *say.combine("sub", "a", "b", "a"), f"{done}:"],
                    [*test, *second, *mixing, f"{other}:", *summing * (dice.random() < 0.5), f"{skip}:"],
                    [*test, *say.access(False, "a", "x", 4, 0 if self.independent else -4, 0), f"{skip}:"],
                )
            )
        return lines

    def _trip(self, step=4):
        say, size = self.say, self.dice.choice((4, 4, 2))
        loads = [*say.access(False, "a", "x", size, 0, 0), *say.access(False, "b", "y", size, 0, 0)]
        stores = self.dice.choice((["x"], ["y"], ["y"], ["x", "y"]))
        lines = [*loads, *self._work(), *(line for to in stores for line in say.access(True, "a", to, size, 0, 0))]
        return lines + (say.advance("x", step) + say.advance("y", step) if step else [])

    def _repeat(self, count, body, counter="i"):
        say, label = self.say, self._label()
        start = say.constant(counter, count) if isinstance(count, int) else say.copy(counter, count)
        if counter == "i" and "hardware" in say.closings and self.dice.random() < 0.6:
            return start + say.hardware(counter, label, body)
        return [*start, f"{label}:", *body, *say.advance(counter, -1), *say.branch(counter, "!=", 0, label)]

    def _add_to(self, pointer, amount):
        return self.say.combine("add", pointer, pointer, amount)

    def _plain(self):
        return self._repeat("n", [".independent"] * self.independent + self._trip())

    def _column(self):
        other = self.dice.choice((self._add_to("y", "k"), self.say.advance("y", 4)))
        return self._repeat("n", self._trip(0) + self._add_to("x", "k") + other)

    def _halves(self, count="n"):
        apart = self.say.copy("y", "x") + self._add_to("y", count) * self.dice.choice((4, 4, 4, 8))
        return apart + self._repeat(count, self._trip())

    def _rows(self):
        row = self._repeat(self.dice.choice((2, 3, 4, 8)), self._trip())
        return self._repeat("n", row + self._add_to("x", "k") * (self.dice.random() < 0.5), "j")

    def _stages(self):
        say = self.say
        groups = self._repeat(self.dice.randint(2, 9), [*self._halves("k"), *say.copy("x", "y")], "j")
        doubled = [*say.combine("add", "k", "k", "k"), *say.branch("k", "<", "n", "stage")]
        return [*say.copy("base", "x"), *say.constant("k", 1), "stage:", *say.copy("x", "base"), *groups, *doubled]

    def _stepping(self):
        say, by = self.say, self.dice.choice((3, 5, "k"))
        step = say.combine("add", "i", "i", by) if by == "k" else say.advance("i", by)
        return [*say.constant("i", 0), "next:", *self._trip(), *step, *say.branch("i", "<", "n", "next")]

    def inputs(self):
        dice, names = Random(self.text), (*self.say.arguments, "r3" if self.target == "hexagon" else "k")
        data = np.random.default_rng(1).integers(-9, 9, WORDS, np.int32) * 0x01010101
        for count in COUNTS * 3:
            gap = dice.choice((-1600, 1600) if self.independent else GAPS)
            stride = dice.choice((1, 2, 3) if self.shape == "stepping" else STRIDES)
            values = (
                Pointer("xs", MIDDLE),
                Pointer("xs", MIDDLE + gap),
                min(count, 17) if self.shape == "stages" else count,
                stride,
            )
            yield {"xs": data, **dict(zip(names, values, strict=True))}

    def mismatch(self, result):
        source, output = Program([read_text(self.text)]), Program([result.program])
        for settings in self.inputs():
            shown = {name: value for name, value in settings.items() if name != "xs"}
            expected = source.run("f", settings)
            try:
                run = output.run("f", settings)
            except Error as error:
                return f"a fault for {shown}: {error}"
            if run.value != expected.value or not np.array_equal(run.buffers["xs"], expected.buffers["xs"]):
                return f"wrong results for {shown}"
        return None


class ScatteredLoop(WrittenLoop):
    """The same loop with jumps that lead nowhere new: to the next line, round a jump, and by way of the file's end."""

    def __init__(self, target, seed):
        super().__init__(target, seed)
        lines = [line.strip() for line in self.text.splitlines()]
        first, last = lines.index(*self.say.constant("sum", 5)), len(lines) - len(self.say.leave("sum"))
        self.names, self.detours = {line[:-1] for line in lines if line.endswith(":")}, []
        body = [each for line in lines[first:last] for each in self._scattered(line)]
        self.text = laid_out([*lines[:first], *body, *lines[last:], *self.detours])

    def _scattered(self, line):
        jump, chance, via, on = self.say.jump, self.dice.random(), self._label(), self._label()
        aim = line.replace(",", " ").split()[-1]
        if aim not in self.names:
            is_attached = line[0] in ".|" or line.endswith((":", "nop"))
            return [*jump(on), f"{on}:", line] if chance < 0.2 and not is_attached else [line]
        sent = line.removesuffix(aim) + via
        if chance < 0.5 or [line] == jump(aim):
            self.detours += [f"{via}:", *jump(aim)]
            return [sent]
        return [sent, *jump(on), f"{via}:", *jump(aim), f"{on}:"]
