"""Random routines for the two processors of the ARMOR paper."""

from typing import ClassVar

from tests.support.routines.structure import Routine

SUFFIXES = {1: ("b", "ub"), 2: ("h", "uh"), 4: ("",)}


class PaperRoutine(Routine):
    """What the two spell alike."""

    nop = "NOP"
    loader: str
    storer: str

    def copy(self, to, source):
        return [f"MOVE {to},{source}"]

    def constant(self, to, number):
        return [f"MVC {to},{number}"]

    def load(self, to, base, offset, size=4):
        return [f"{self.loader}{self.dice.choice(SUFFIXES[size])} {to},({base}{offset:+})"]

    def store(self, base, offset, source, size=4):
        return [f"{self.storer}{SUFFIXES[size][0]} ({base}{offset:+}),{source}"]

    def jump(self, label):
        return [f"BRANCH {label}"]

    def call(self, label, local=False):
        return [f"CALL {label}"]

    def leave_routine(self, free=False):
        return ["RETURN"]

    def moving(self):
        to = self.value()
        return self.dice.pick(self.copy(to, self.value()), self.constant(to, self.dice.number()))[0]

    def loading(self):
        pointer, size, offset, _ = self.access()
        return self.load(self.value(), pointer, offset, size)[0]

    def storing(self):
        pointer, size, offset, _ = self.access()
        return self.store(pointer, offset, self.value(), size)[0]

    def operand(self):
        return self.dice.pick(self.value(), self.value(), self.dice.number())


class Vliw3Routine(PaperRoutine):
    loader, storer = "LOAD", "STORE"
    singles: ClassVar = {"computing": 4, "loading": 2, "storing": 2, "moving": 1, "stepping": 1}
    compounds: ClassVar = {"streaming": 2, "joined": 2, "gathering": 1}

    def choose_variables(self):
        self.declare_pointers("r", self.dice.randint(1, 3))
        self.values = self.declare_values("r", 29 - len(self.pointers) - self.deepest, ("r7", "r12"))
        candidates = [name for name in [*self.pointers, *self.values] if name in self.kinds]
        self.kept = candidates[: self.dice.randint(0, 10)]

    def add(self, to, source, number):
        return [f"SUB {to},{source},{-number}" if number < 0 else f"ADD {to},{source},{number}"]

    def mask(self, to, source, bits):
        return [f"AND {to},{source},{bits}"]

    def jump_if(self, label, a, relation, b):
        test = self.temporary("r")
        if relation in ("==", "!="):
            lines, holds = [f"EQUAL {test},{a},{b}"], relation == "=="
        elif relation in ("<", ">="):
            lines, holds = [f"LESS {test},{a},{b}"], relation == "<"
        else:
            lines = self.constant(test, b) if isinstance(b, int) else self.copy(test, b)
            lines, holds = [*lines, f"LESS {test},{test},{a}"], relation == ">"
        if b == 0 and relation in ("==", "!=") and self.dice.chance(0.7):
            lines, test, holds = [], a, not holds
        return [*lines, f"{'BTRUE' if holds else 'BFALSE'} {test},{label}"]

    def jump_through(self, table, targets):
        target = self.temporary("r")
        lines = [*self.mask(target, self.value(), 12), f"ADD {target},{target},{table}"]
        return [*lines, f"LOAD {target},({target})", f"JUMP {target}"]

    def computing(self):
        dice, to, a = self.dice, self.value(), self.value()
        operator = dice.pick("ADD", "ADD", "SUB", "MUL", "AND", "OR", "XOR", "XOR", "LESS", "LESSu", "EQUAL")
        shift = f"{dice.pick('SHL', 'SHRu', 'SHRi')} {to},{a},{dice.pick(self.value(), dice.randrange(32))}"
        plain = f"{operator} {to},{a},{self.operand()}"
        return dice.pick(plain, plain, plain, shift, f"SELECT {to},{a},{self.value()},{self.value()}")

    def stepping(self):
        return self.advance()[0]

    def streaming(self):
        (pointer, size, offset, step), item, total = self.access(), self.temporary("r"), self.value()
        lines = [*self.load(item, pointer, offset, size), f"MUL {item},{item},{self.operand()}"]
        lines += self.dice.pick([f"ADD {total},{total},{item}"], self.store(pointer, 0, item, size))
        return lines + self.add(pointer, pointer, step)

    def gathering(self):
        (pointer, size, offset, _), place = self.access(), self.temporary("r")
        lines = [*self.mask(place, self.value(), 7 * size), f"ADD {place},{place},{pointer}"]
        value = self.value()
        return lines + self.dice.pick(self.load(value, place, offset, size), self.store(place, 0, value, size))


class Dsp2Routine(PaperRoutine):
    loader, storer = "LD", "ST"
    singles: ClassVar = {"loading": 2, "storing": 2, "moving": 2}
    compounds: ClassVar = {"computing": 5, "advance": 2, "accumulating": 2, "joined": 2, "gathering": 1}

    def choose_variables(self):
        self.declare_pointers("ar", self.dice.randint(1, 3))
        self.values = self.declare_values("y", max(2, 4 - self.deepest), ("y3",))
        self.deepest = min(self.deepest, 2)
        self.factors = self.declare_values("x", 4, ("x2",))
        self.values += self.factors
        self.kept = list(self.pointers)[: self.dice.randint(0, 2)]

    def through_accumulator(self, operator, to, source, operand):
        total = self.temporary("a")
        if source in self.pointers:
            return [*self.copy(total, source), f"{operator} {total},{total},{operand}", *self.copy(to, total)]
        return [f"{operator} {total},{source},{operand}", *self.copy(to, total)]

    def add(self, to, source, number):
        return self.through_accumulator("SUB" if number < 0 else "ADD", to, source, abs(number))

    def mask(self, to, source, bits):
        return self.through_accumulator("AND", to, source, bits)

    def jump_if(self, label, a, relation, b):
        name = {"==": "EQ", "!=": "NE", "<": "INF", "<=": "LE", ">": "SUP", ">=": "GE"}[relation]
        test = self.temporary("a")
        return [*self.copy(test, a), f"BRANCH_{name} {test},{b},{label}"]

    def computing(self):
        operator = self.dice.pick("ADD", "ADD", "SUB", "AND", "OR", "XOR", "SHL", "SHRu", "SHRi")
        operand = self.dice.randrange(32) if operator.startswith("SH") else self.operand()
        return self.through_accumulator(operator, self.value(), self.value(), operand)

    def accumulating(self):
        def factors():
            weights = [value for value in self.values if value not in self.factors]
            return f"{self.dice.choice(self.factors)},{self.dice.choice(weights)}"

        total = self.temporary("a")
        lines = [f"MUL {total},{factors()}"]
        for _ in range(self.dice.randint(0, 2)):
            lines += [self.single(), f"MULACC {total},{total},{factors()}"]
        return lines + self.copy(self.value(), total)

    def gathering(self):
        (pointer, size, offset, _), place = self.access(), self.temporary("ar")
        lines = self.add(place, pointer, size * self.dice.randint(0, 3))
        value = self.value()
        return lines + self.dice.pick(self.load(value, place, offset, size), self.store(place, 0, value, size))
