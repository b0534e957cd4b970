"""Seeded random counted loops, `f(x, y, n)`, and their runs at every trip count.

A buffer ends where the source's accesses do, so an access of a trip that never runs is a fault.
`x` and `y` also share one buffer, at each small distance that the loop's `.restrict` allows.
In a `volatile` loop one or both point at a device, whose accesses must also come in the same order.
"""

from random import Random
from typing import NamedTuple

import numpy as np

from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.driver.build import build
from ppca.tools.run.running import Program
from ppca.tools.run.settings import Pointer
from tests.support.accesses import AccessLog
from tests.support.loop_dialects import DIALECTS

TARGETS = tuple(DIALECTS)
GAPS = (-12, -8, -4, 0, 4, 8, 12, 20)  # bytes from x to y
LAYOUTS = ("bottom", "bottom", "top", "entered", "skipping")  # where a loop has its test
MAX_CYCLES, CYCLES_PER_TRIP = 100_000, 400


class Access(NamedTuple):
    pointer: str
    offset: int  # from where the pointer stands when the iteration starts
    size: int
    stores: bool


class RandomLoop:
    def __init__(self, target, seed, volatile=False):
        self.target, self.dialect = target, DIALECTS[target]
        dice = self.dice = Random(f"{target} {seed}")
        self.flow = Random(f"flow of {target} {seed}")  # chooses the branches
        self.volatile = Random(f"device of {target} {seed}").choice(("x", "y", "xy")) if volatile else ""
        self.closing = dice.choice(self.dialect.closings)
        self.layout = "bottom" if self.closing in ("hardware", "down") else self.flow.choice(LAYOUTS)
        self.restrict = dice.choice(("before", "before", "inside", None))
        self.promise = dice.choice((None, None, None, "least", "multiple", "most", "constant"))
        self.bound = dice.randint(2, 8) if self.promise == "multiple" else dice.randint(1, 20)
        self.nested = dice.random() < 0.25
        self.values = [f"v{n}" for n in range(dice.randint(1, self.dialect.values))]
        self.temporaries, self.accesses, self.strides = [], [], {"x": 0, "y": 0}
        self.directions = {pointer: dice.choice((1, 1, -1)) for pointer in self.strides}
        body = self._body(dice.randint(1, 9))
        self.text = laid_out(self._routine(body))

    def _body(self, statements):
        kinds = [self._load] * 3 + [self._compute] * 4 + [self._update, self._store, self._shuffle]
        lines = self._access("x", False, self._fresh(), steps=True)
        for _ in range(statements):
            lines += self.dice.choice(kinds)()
        lines += self.dice.choice((self._update, self._store, self._store))()
        return lines + (self._nested_ifs() if self.flow.random() < 0.2 else [])

    def _nested_ifs(self):
        say, value, choose = self.dialect, self.flow.choice(self.values), self.flow.choice
        operands = [self.temporaries[-1], *self.values]

        def test(label):
            return say.branch(self.temporaries[-1], "<", choose(self.values), label, choose((True, False)))

        def update():
            return choose((say.copy(value, choose(operands)), say.combine("add", value, value, choose(operands))))

        if self.flow.random() < 0.3:
            self.accesses.append(Access("y", self.strides["y"], 4, True))
            return [*test("joined"), *test("joined"), *say.access(True, value, "y", 4, 0, 0), *update(), "joined:"]
        inner = [*test("joined"), *update()]
        first, second = choose(((inner, update()), (update(), inner), (inner, [*test("joined"), *update()])))
        return [*test("otherwise"), *first, *say.jump("joined"), "otherwise:", *second, "joined:"]

    def _fresh(self):
        self.temporaries.append(f"t{len(self.temporaries)}")
        return self.temporaries[-1]

    def _operand(self):
        recent = self.temporaries[-self.dialect.window :]
        return self.dice.choice([recent[-1]] * 3 + recent * 2 + self.values)

    def _access(self, pointer, stores, value, steps):
        dice, size = self.dice, self.dice.choice((4, 4, 2))
        step = steps * self.directions[pointer] * dice.choice((4, 4, 8))
        separate = step and dice.random() < 0.4
        offset = 0 if step and not separate else size * dice.randint(-3, 3)
        self.accesses.append(Access(pointer, self.strides[pointer] + offset, size, stores))
        self.strides[pointer] += step
        if separate:
            return self.dialect.access(stores, value, pointer, size, offset, 0) + self.dialect.advance(pointer, step)
        return self.dialect.access(stores, value, pointer, size, offset, step)

    def _load(self):
        return self._access(self.dice.choice("xxy"), False, self._fresh(), self.dice.random() < 0.4)

    def _store(self):
        return self._access(self.dice.choice("xyyyy"), True, self._operand(), self.dice.random() < 0.7)

    def _compute(self):
        a, b = self._operand(), self._operand()
        return self.dice.choice(self.dialect.operators).format(a=a, b=b, d=self._fresh()).split("\n")

    def _update(self):
        names = {"a": self._operand(), "b": self._operand(), "d": self.dice.choice(self.values)}
        return (
            self.dice.choice(self.dialect.updates).format(skip=f"skip{self.dice.getrandbits(24)}", **names).split("\n")
        )

    def _shuffle(self):
        """A delay line, or an exchange."""
        chain = self.dice.sample(self.values, self.dice.randint(1, len(self.values)))
        if len(chain) == 2 and self.dice.random() < 0.3:
            return self.dialect.swap(*chain)
        sources = [*chain[1:], self.temporaries[-1]]
        return [line for pair in zip(chain, sources, strict=True) for line in self.dialect.copy(*pair)]

    def _routine(self, body):
        say, dice = self.dialect, self.dice
        names = {
            "x": ["x", "first_x"],
            "y": ["y", "first_y"],
            "value": self.values,
            "temporary": self.temporaries,
            "count": ["n", "i", "rows"],
        }
        lines = [f".target {self.target}", *(f".reg {say.classes[k]} {', '.join(v)}" for k, v in names.items())]
        lines += say.enter() + [".restrict x, y"] * (self.restrict == "before")
        lines += [f".volatile {pointer}" for pointer in self.volatile]
        lines += say.constant("n", self.bound) * (self.promise == "constant")
        lines += [line for value in self.values for line in say.constant(value, dice.randint(-99, 99))]
        lines += say.constant(self.temporaries[-1], 0) * (self.layout in ("top", "entered"))  # it may not run
        loop = self._loop(self._hints(), body)
        if self.nested:
            lines += [*say.copy("first_x", "x"), *say.copy("first_y", "y"), *say.constant("rows", 2), "row:"]
            loop = [*say.copy("x", "first_x"), *say.copy("y", "first_y"), *loop, *say.advance("rows", -1)]
            loop += say.branch("rows", "!=", 0, "row")
        # What the loop leaves in its variables, and where it leaves a pointer, shows in the result.
        result, *others = self.values
        for other in [*others, self.temporaries[-1]]:
            loop += say.combine("xor", result, result, other) * (dice.random() < 0.6)
        if dice.random() < 0.5:
            loop += say.access(False, "t0", "x", 2, self.accesses[0].offset - self.strides["x"], 0)
            loop += say.combine("add", result, result, "t0")
        return lines + loop + say.leave(result)

    def _hints(self):
        trips = {"least": self.bound, "most": f"1, {self.bound}", "multiple": f"{self.bound}, 840, {self.bound}"}
        hints = [f".trip {trips[self.promise]}"] if self.promise in trips else []
        return hints + [".restrict x, y"] * (self.restrict == "inside")

    def _loop(self, hints, body):
        say = self.dialect
        if self.closing == "hardware":
            return say.hardware("n", "next", hints + body)
        if self.closing == "down":
            start, step, test = say.copy("i", "n"), say.advance("i", -1), ("i", "!=", 0)
        elif self.closing == "up":
            start, step, test = say.constant("i", 0), say.advance("i", 1), ("i", "<", "n")
        else:
            way = "add" if self.strides["x"] > 0 else "sub"
            start = say.copy("i", "x") + say.combine(way, "i", "i", "n") * abs(self.strides["x"])
            sides = ("x", "i") if way == "add" else ("i", "x")
            step, test = [], (sides[0], self.flow.choice(("!=", "<")), sides[1])
        again, leave = say.branch(*test, "next"), say.branch(*test, "done", holds=False)
        layouts = {
            "bottom": ["next:", *hints, *body, *step, *again],
            "top": ["next:", *hints, *leave, *body, *step, *say.jump("next"), "done:"],
            "entered": [*say.jump("asked"), "next:", *hints, *body, *step, "asked:", *again],
            "skipping": ["next:", *hints, *body, *step, *leave, *say.jump("next"), "done:"],
        }
        return start + layouts[self.layout]

    def counts(self, most):
        """The values of `n` that the source allows, up to `most` or its least."""
        if self.promise == "constant":
            return [self.bound]
        if self.promise:
            least, step = (1, 1) if self.promise == "most" else (self.bound, 1)
            step = self.bound if self.promise == "multiple" else step
            return range(least, self.bound + 1 if self.promise == "most" else most + least + step, step)
        tests_last = self.closing == "up" and self.layout in ("bottom", "skipping")
        runs_once = tests_last or (self.closing, self.target) == ("hardware", "hexagon")
        return range(0 if runs_once else 1, most + 1)

    def inputs(self, count):
        """Settings for `Program.run`: separate buffers, and then shared ones."""
        random, trips = np.random.default_rng(count), range(max(1, count))
        x, y, n = self.dialect.arguments

        def buffer(*reached):
            low, high = min(min(reached, default=0), 0) // 4 * 4, max(reached, default=0)
            return random.integers(0, 2**16, max(high, 0) // 2 + 1 - low // 2, np.uint16), -low

        (xs, x_start), (ys, y_start) = (buffer(*self._bytes(pointer, trips)) for pointer in "xy")
        yield {"xs": xs, "ys": ys, x: Pointer("xs", x_start), y: Pointer("ys", y_start), n: count}
        for gap in (gap for gap in GAPS if self._allows(gap, trips)):
            both, start = buffer(gap, *self._bytes("x", trips), *self._bytes("y", trips, gap))
            yield {"xs": both, x: Pointer("xs", start), y: Pointer("xs", start + gap), n: count}

    def _bytes(self, pointer, trips, start=0, stored=False):
        accesses = [a for a in self.accesses if a.pointer == pointer and a.stores >= stored]
        places = ((start + a.offset + trip * self.strides[pointer], a.size) for a in accesses for trip in trips)
        return {place + byte for place, size in places for byte in range(size)}

    def _allows(self, gap, trips):
        def apart(scope):
            x, y = self._bytes("x", scope), self._bytes("y", scope, gap)
            return not (x & self._bytes("y", scope, gap, True) or y & self._bytes("x", scope, 0, True))

        if self.restrict == "inside":
            return all(apart([trip]) for trip in trips)
        return self.restrict != "before"


def laid_out(lines):
    return "".join(f"{line}\n" if ":" in line.split()[0] else f"    {line}\n" for line in lines)


def loops_of(result):
    return [loop for routine in result.report["routines"] for loop in routine["loops"]]


def is_pipelined(result):
    return any(loop["stages"] * loop["unrolling"] > 1 for loop in loops_of(result))


def depth(result):
    """At least the iterations that fill a build's deepest pipeline, and run its kernel once."""
    return max((loop["stages"] * loop["unrolling"] + 1 for loop in loops_of(result)), default=2)


def cases(loop, result, long_count=None):
    """A long run has buffers of its own. It is made only where the source allows any count."""
    found = [settings for count in loop.counts(2 * depth(result)) for settings in loop.inputs(count)]
    return found + ([next(loop.inputs(long_count))] if long_count and loop.promise in (None, "least") else [])


def outcome(program, settings, volatile=""):
    log = AccessLog()
    count = next(value for value in settings.values() if isinstance(value, int))
    watched = volatile and count < 1000 and "ys" in settings  # in a shared buffer, an address does not tell the pointer
    run = program.run("f", settings, MAX_CYCLES + CYCLES_PER_TRIP * count, observe=log.watch if watched else None)
    devices = [buffer for name, buffer in zip("xy", log.buffers, strict=True) if name in volatile] if watched else []
    accesses = log.within(devices[0].address, devices[-1].end - devices[0].address) if devices else []
    return run.value, run.registers.get("usr"), {name: each.tolist() for name, each in run.buffers.items()}, accesses


def mismatch(loop, result, long_count=None):
    """The first input on which a build differs from its source, in words; or None."""
    source, output = Program([result.source]), Program([result.program])
    for settings in cases(loop, result, long_count):
        expected = outcome(source, settings, loop.volatile)
        shown = {name: value for name, value in settings.items() if not isinstance(value, np.ndarray)}
        try:
            if outcome(output, settings, loop.volatile) != expected:
                return f"wrong results for {shown}"
        except Error as error:
            return f"a fault for {shown}: {error}"
    return None


def built(loop, options):
    return build(read_text(loop.text), options)
