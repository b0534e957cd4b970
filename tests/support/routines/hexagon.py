"""Random routines for Hexagon."""

from typing import ClassVar

from tests.support.routines.structure import Routine

LOADS = {1: ("memb", "memub"), 2: ("memh", "memuh"), 4: ("memw",), 8: ("memd",)}
BINARY = ("add", "add", "sub", "and", "or", "xor", "xor", "min", "maxu", "asr", "lsl", "vaddh", "mpyi")
ACCUMULATING = ("+= mpyi({},{})", "+= add({},{})", "^= xor({},{})", "|= and({},{})", "-= asl({},{})")
SATURATING = ("add({},{}):sat", "sub({},{}):sat", "sath({})", "satub({})")


class HexagonRoutine(Routine):
    singles: ClassVar = {
        "computing": 5,
        "loading": 3,
        "storing": 2,
        "accumulating": 2,
        "moving": 1,
        "comparing": 1,
        "predicated": 1,
        "on_pairs": 1,
        "stepping": 1,
        "saturating": 0.5,
    }
    compounds: ClassVar = {"streaming": 3, "joined": 2, "forwarding": 1, "gathering": 1}
    controllers = 2
    constants = ".section .rodata"

    def choose_variables(self):
        dice = self.dice
        self.declare_pointers("r", dice.randint(1, 3), (1, 2, 4, 4, 8))
        self.pairs = self.declare("d", *(f"pair{n}" for n in range(dice.randint(1, 3))))
        self.predicates = self.declare("p", *(f"test{n}" for n in range(dice.randint(1, 3))))
        self.others = self.pairs + self.predicates
        room = 28 - len(self.pointers) - 2 * len(self.pairs) - self.deepest
        self.values = self.declare_values("r", room, ("r7", "r12"))
        candidates = [name for name in [*self.pointers, *self.values] if name in self.kinds]
        self.kept = candidates[: dice.randint(0, 12)]

    def set_others(self, names):
        a, b = self.values[:2]
        return [f"{name} = {'combine' if name in self.pairs else 'cmp.gt'}({a},{b})" for name in names]

    def join(self, operations):
        return f"{{ {'; '.join(operations)} }}"

    def copy(self, to, source):
        return [f"{to} = {source}"]

    def constant(self, to, number):
        return [f"{to} = #{number}"]

    def add(self, to, source, number):
        return [f"{to} = add({source},#{number})"]

    def mask(self, to, source, bits):
        return [f"{to} = and({source},#{bits})"]

    def load(self, to, base, offset):
        return [f"{to} = memw({base}+#{offset})"]

    def store(self, base, offset, source, size=4):
        return [f"{LOADS[size][0]}({base}+#{offset}) = {source}"]

    # ---- Operations

    def word(self):
        """A value, or now and then half of a pair."""
        half = f"{self.dice.choice(self.pairs)}.{self.dice.pick('lo', 'hi')}"
        return half if self.single_weights["on_pairs"] and self.dice.chance(0.15) else self.value()

    def guard(self):
        return f"if ({self.dice.pick('', '!')}{self.dice.choice(self.predicates)})"

    def computing(self):
        dice, a = self.dice, self.word()
        binary = f"{dice.choice(BINARY)}({a},{self.word()})"
        expression = dice.pick(
            binary,
            binary,
            f"{dice.pick('add', 'and', 'or')}({a},#{dice.number()})",
            f"{dice.pick('asl', 'asr', 'lsr')}({a},#{dice.randrange(32)})",
            f"{dice.pick('sxth', 'zxtb', 'abs', 'neg', 'cl0')}({a})",
            f"addasl({a},{self.word()},#{dice.randrange(8)})",
        )
        return f"{self.word()} = {expression}"

    def accumulating(self):
        return f"{self.word()} {self.dice.choice(ACCUMULATING).format(self.word(), self.word())}"

    def saturating(self):
        return f"{self.word()} = {self.dice.choice(SATURATING).format(self.word(), self.word())}"

    def moving(self):
        return f"{self.word()} = {self.dice.pick(self.word(), f'#{self.dice.number()}')}"

    def comparison(self):
        other = self.dice.pick(self.word(), f"#{self.dice.randrange(200)}")
        return f"cmp.{self.dice.pick('eq', 'gt', 'gt', 'gtu')}({self.word()},{other})"

    def comparing(self):
        to, a, b = self.dice.choices(self.predicates, k=3)
        logic = f"{self.dice.pick('and', 'or', 'xor')}({a},{b})"
        return f"{to} = {self.dice.pick(self.comparison(), self.comparison(), logic)}"

    def predicated(self):
        to, a, b = self.word(), self.word(), self.word()
        expression = self.dice.pick(a, f"#{self.dice.number()}", f"add({a},{b})", f"xor({a},{b})")
        chosen = f"{to} = mux({self.dice.choice(self.predicates)},{a},{b})"
        return chosen if self.dice.chance(0.25) else f"{self.guard()} {to} = {expression}"

    def on_pairs(self):
        to, a, b = self.dice.choices(self.pairs, k=3)
        return self.dice.pick(
            f"{to} = {self.dice.pick('add', 'xor', 'vaddh')}({a},{b})",
            f"{to} = {self.dice.pick('combine', 'mpy')}({self.word()},{self.word()})",
            f"{to} += mpy({self.word()},{self.word()})",
            f"{to} = asl({a},#{self.dice.randrange(64)})",
            f"{to} = {a}",
        )

    def stepping(self):
        return self.advance()[0]

    def location(self, storing):
        """A guard, a place in memory, and a variable of its size."""
        pointer, size, offset, step = self.access()
        modes = [f"{pointer}+#{offset}"] + [f"{pointer}++#{step}"] * 2 * (0 < abs(step) < 8 * size)
        guard = self.guard() + " " if self.single_weights["predicated"] and self.dice.chance(0.2) else ""
        name = LOADS[size][0] if storing else self.dice.choice(LOADS[size])
        item = self.dice.choice(self.pairs) if size == 8 else self.word()
        return guard, f"{name}({self.dice.choice(modes)})", item

    def loading(self):
        guard, place, item = self.location(storing=False)
        return f"{guard}{item} = {place}"

    def storing(self):
        guard, place, item = self.location(storing=True)
        return f"{guard}{place} = {item}"

    def narrow_access(self):
        pointer, size, offset, step = self.access()
        return pointer, min(size, 4), offset, step

    def streaming(self):
        (pointer, size, _, step), item = self.narrow_access(), self.temporary("r")
        lines = [f"{item} = {self.dice.choice(LOADS[size])}({pointer}+#0)"]
        lines += self.dice.pick(
            [f"{self.word()} += mpyi({item},{self.word()})"],
            [
                f"{item} = add({item},{self.word()})",
                *self.store(pointer, self.dice.pick(0, step), item, size),
            ],
        )
        return lines + self.add(pointer, pointer, step)

    def forwarding(self):
        """A packet that reads one of its own results."""
        (pointer, size, offset, _), to = self.narrow_access(), self.value()
        predicate = self.dice.choice(self.predicates)
        stored = [f"{to} = add({self.word()},{self.word()})", *self.store(pointer, offset, f"{to}.new", size)]
        tested = [f"{predicate} = {self.comparison()}", f"if ({predicate}.new) {to} = {self.word()}"]
        return [self.join(self.dice.pick(stored, tested))]

    def gathering(self):
        (pointer, size, _, _), index = self.narrow_access(), self.temporary("r")
        place, value = f"{LOADS[size][0]}({pointer}+{index}<<#{size // 2})", self.word()
        return [*self.mask(index, self.word(), 7), self.dice.pick(f"{value} = {place}", f"{place} = {value}")]

    # ---- Flow

    def jump(self, label):
        return [f"jump {label}"]

    def jump_if(self, label, a, relation, b):
        test, operands = self.temporary("p"), f"{a},#{b}" if isinstance(b, int) else f"{a},{b}"
        if relation in ("<", ">="):
            operands = f"{a},#{b - 1}" if isinstance(b, int) else f"{b},{a}"
        negated = relation in ("!=", "<=", "<" if isinstance(b, int) else ">=")
        compare = f"{test} = cmp.{'eq' if relation in ('==', '!=') else 'gt'}({operands})"
        if self.dice.chance(0.3):
            return [self.join([compare, f"if ({'!' * negated}{test}.new) jump:nt {label}"])]
        return [compare, f"if ({'!' * negated}{test}) jump {label}"]

    def jump_at_random(self, label):
        jump = f"{self.guard()} jump {label}"
        joined = self.join([self.single(), jump])
        if self.dice.chance(0.6):
            return super().jump_at_random(label)
        return [joined if self.may_issue(joined) else jump]

    def call(self, label, local=False):
        return [f"{self.guard()} call {label}" if local and self.dice.chance(0.2) else f"call {label}"]

    def jump_through(self, table, targets):
        target = self.temporary("r")
        return [
            *self.mask(target, self.value(), 3),
            f"{target} = memw({target}<<#2+##{table})",
            f"jumpr {target}",
        ]

    def leave_at_random(self):
        return [f"{self.guard()} jumpr r31"]

    def leave_routine(self, free=False):
        return ["jumpr r31"]

    def open_frame(self):
        return ["allocframe(#256)"] if self.by_convention else super().open_frame()

    def close_frame(self):
        return ["deallocframe"] if self.by_convention else super().close_frame()

    def hardware_loop(self):
        """Loop 0 may lie inside loop 1, and nothing inside loop 0."""
        outer, count, top, after = self.counting, self.temporary("r"), self.label(), self.label()
        n = 0 if outer else self.dice.pick(0, 1)
        constant = [f"loop{n}({top},#{self.dice.randint(1, 2)})"]
        lines = constant if self.dice.chance(0.15) else [*self.trips(count), f"loop{n}({top},{count})"]
        lines += [*self.part(self.straight), f"{top}:", *self.promise()]
        self.counting = 1 - n
        *body, final = self.counted_body(after)
        self.counting = outer
        final = f"{final}:endloop{n}" if final.startswith("{") else f"{{ {final} }}:endloop{n}"
        return self.landing(after, [*lines, *body, final])

    def ends_loop(self, lines):
        return lines[-1].endswith(":endloop0")
