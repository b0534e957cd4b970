"""Random routines for the C80. The flags always hold something defined, so any operation may test them."""

from typing import ClassVar

from tests.support.routines.structure import Dice, Routine, mentions

TESTS = ("p", "ls", "hi", "lt", "le", "ge", "gt", "hs", "lo", "eq", "ne", "v", "nv", "n", "nn", "z", "c")
SIGNED = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
LOADS = {1: ("b", "ub"), 2: ("h", "uh"), 4: ("", "w")}
FIELDS = ("uh0", "uh1", "sh0", "sh1", "ub0", "ub2", "sb1", "sb3", "rb", "rh")
SLOTS = 2


class C80Routine(Routine):
    singles: ClassVar = {
        "arithmetic": 4,
        "loading": 3,
        "storing": 2,
        "logic": 2,
        "multiplying": 2,
        "moving": 2,
        "comparing": 1,
        "shifting": 1,
        "shift_and_add": 1,
        "stepping": 1,
        "indexing": 0.5,
        "three_inputs": 0.5,
        "pairing": 0.5,
        "splitting": 0.5,
    }
    compounds: ClassVar = {
        "streaming": 2,
        "joined": 3,
        "selecting": 2,
        "gathering": 1,
        "pushing": 0.5,
        "extended": 0.5,
        "carrying": 0.5,
    }
    controllers = 3

    def choose_variables(self):
        dice = self.dice
        self.linear = Dice(self.plan.seed).chance(0.5)  # `.linear` holds for the whole file
        self.directed = dice.chance(0.5)  # flow directives, as TI's tool needs them
        self.guarded = dice.pick(0, 0, 0.1, 0.3)
        first, second = dice.sample(("la", "ga"), 2)
        self.declare_pointers(first, 1)
        self.declare_pointers(second, dice.randint(0, 2))
        self.declare_pointers(first, dice.pick(0, 0, 1, 3))
        self.indices = {"la": self.declare("lx", "step_l")[0], "ga": self.declare("gx", "step_g")[0]}
        self.others = list(self.indices.values())
        configures = bool(self.compound_weights["extended"])  # and so takes d0
        self.values = self.declare_values("d", 7 - self.deepest - configures, ("d3", "d5"))
        self.kept = dice.pick([], self.values[:2]) + list(self.pointers)[: dice.randint(0, 1)]

    def declarations(self, lines):
        lines = super().declarations(lines) + [".dummy unused"] * mentions(lines, "unused")
        return [".linear", *lines] if self.linear else lines

    def set_others(self, names):
        lines = [line for name in names for line in self.mask(name, self.values[0], 3)]
        return [*lines, f"a15 = {self.values[0]} - {self.values[1]}"]

    def copy(self, to, source):
        return [f"{to} = {source}"]

    constant = copy

    def add(self, to, source, number):
        return [f"{to} = {source} {signed(number)}"]

    def mask(self, to, source, bits):
        return [f"{to} = {source} & {bits}"]

    def load(self, to, base, offset):
        return [f"{to} = *({base} {signed(offset)})"]

    def store(self, base, offset, source, size=4):
        return [f"*({base} {signed(offset)}) ={LOADS[size][0]} {source}"]

    # ---- Operations

    def condition(self):
        return f"[{self.dice.choice(TESTS)}]" if self.dice.chance(self.guarded) else ""

    def alu(self, expression):
        to, condition, shield = (
            self.value(),
            self.condition(),
            self.dice.pick("ncvz", "ncvz", "c", "nz", "cv"),
        )
        shielded = f"{to} ={condition[:-1] or '['}.{shield}] {expression}"
        if self.dice.chance(self.guarded / 2) and self.may_issue(shielded):
            return shielded
        return f"{to} ={condition} {expression}"

    def operand(self):
        return self.dice.pick(self.value(), self.value(), self.dice.randrange(32), self.dice.number() % 2**32)

    def shifted(self, source):
        operator = self.dice.pick("<<", ">>u", ">>s")
        register = self.value() if operator == "<<" else f"-{self.value()}"
        return f"{source} {operator} {register if self.dice.chance(0.25) else self.dice.randrange(32)}"

    def arithmetic(self):
        a = self.value()
        plain = f"{a} {self.dice.pick('+', '-')} {self.operand()}"
        return self.alu(self.dice.pick(plain, plain, plain, f"-{a}", f"{self.dice.randrange(64)} - {a}"))

    def logic(self):
        a = self.value()
        plain = f"{a} {self.dice.pick('&', '|', '^', '^')} {self.operand()}"
        return self.alu(self.dice.pick(plain, plain, f"~{a}", f"{a} & ~{self.value()}", f"{a} & %{self.value()}"))

    def shifting(self):
        a = self.value()
        return self.alu(self.dice.pick(self.shifted(a), self.shifted(a), f"{a} \\\\ {self.value()}"))

    def shift_and_add(self):
        """The addend is the destination's companion. If they differ, the temporary's register is free."""
        to = self.value()
        addend = self.dice.pick(to, self.value()) if to in self.kinds else to
        line = f"{to} = {addend} {self.dice.pick('+', '-', '^')} ({self.shifted(self.value())})"
        return line if "^" not in line or self.may_issue(line) else line.replace("^", "+")  # not every shift is Boolean

    def three_inputs(self):
        to, b, c = self.value(), self.value(), self.value()
        f, g, n = self.dice.pick("&", "|", "^"), self.dice.pick("&", "|"), self.dice.randrange(32)
        shapes = [
            f"{to} {f} {b} {f} {c}",
            f"({b} {f} {to}) {g} ~{c}",
            f"{to} - ({b} {g} {c})",
            f"{b} + {c} + cin",
        ]
        shapes += [f"({to} & {c}) | ({b} & ~{c})", f"({to} & ~%{n}) | ({b} \\\\ {n} & %{n})", f"lmo({b})"]
        return f"{to} ={self.condition()} {self.dice.choice(shapes)}"

    def pairing(self):
        """Always the same two, as more pairs might not find room."""
        even, odd = self.values[:2]
        pair = f"{odd}[n]{even}"
        step = f"{odd} = divi({self.value()}, {even} = {pair})"
        return self.dice.pick(self.alu(pair), self.alu(f"{pair} + {self.value()}"), step)

    def splitting(self):
        to, a, b = self.value(), self.value(), self.value()
        return self.dice.pick(
            f"{to} ={self.dice.pick('m', 'mc', 'mz')} {a} {self.dice.pick('+', '-')} {b}",
            f"{to} = ({a} & @mf) | ({b} & ~@mf)",
            f"{to} =g mf",
            f"sr = {self.dice.pick(0x24, 0x2D, 0x64):#x}",
        )

    def extended(self):
        to, other = self.dice.sample(self.values, 2)
        label, product = f"{self.label()}_word", f"{self.value()} * {self.value()}"
        operation = f"{to} = ealu({label}: {self.value()} + ({self.value()} << {self.dice.randrange(32)}))"
        partner = self.dice.pick("", *(f" || {other} ={how} {product}" for how in ("", "um", "r")))
        return [f"d0 = {label}", self.single(), operation + partner]

    def comparing(self):
        sink = self.dice.pick("a15", "a15", "unused")
        return f"{sink} = {self.value()} - {self.operand()}"

    def multiplying(self):
        return f"{self.value()} ={self.dice.pick('', 's', 'u')} {self.value()} * {self.value()}"

    def moving(self):
        if self.dice.chance(0.25):
            return self.alu(self.dice.number())
        how = self.dice.pick("", "", "g", self.dice.choice(FIELDS))
        return f"{self.value()} ={how}{self.condition()} {self.value()}"

    def stepping(self):
        pointer, _, _, step = self.access()
        return f"{pointer} = {self.dice.pick('{} {}', '&*({} {})').format(pointer, signed(step))}"

    def indexing(self):
        return self.mask(self.dice.choice(list(self.indices.values())), self.value(), 3)[0]

    def address(self):
        """An access's modifier and address. Only the global unit takes a condition."""
        pointer, size, offset, step = self.access()
        kind, sign = self.kinds[pointer], "-" if step < 0 else "+"
        modes = [
            f"*{pointer}",
            f"*({pointer} {signed(offset)})",
            f"*({pointer} {sign} [{self.indices[kind]}])",
        ]
        if step:
            modes += [f"*({pointer}{sign}{sign}={abs(step)})", f"*({pointer} {sign}= {abs(step)})"]
        if step and size == self.pointers[pointer]:
            modes += [f"*{pointer}{sign}{sign}"] * 4 + [f"*{sign}{sign}{pointer}"]
            modes += [f"*({pointer}{sign}{sign}=[{self.indices[kind]}])"]
        condition = self.condition() if kind == "ga" and abs(offset) <= 7 >= abs(step) else ""
        return self.dice.choice(LOADS[size]) + condition, self.dice.choice(modes)

    def loading(self):
        modifier, address = self.address()
        return f"{self.value()} ={modifier} {address}"

    def storing(self):
        modifier, address = self.address()
        return f"{address} ={modifier} {self.value()}"

    def streaming(self):
        item, total = self.temporary("d"), self.value()
        (loader, source), (storer, destination) = self.address(), self.address()
        lines = [f"{item} ={loader.partition('[')[0]} {source}", f"{item} = {item} * {self.value()}"]
        return [*lines, self.dice.pick(f"{total} = {total} + {item}", f"{destination} ={storer} {item}")]

    def selecting(self):
        a, b, test = self.value(), self.value(), self.dice.choice(TESTS)
        swap = f"{a} =[{test}] {b} || {b} =g[{test}] {a}"
        either = f"{a} = {self.value()} + {self.value()} || {a} =g[{test}] {b}"
        between = [self.single() for _ in range(self.dice.randint(0, 2))]
        return [self.comparing(), *between, self.dice.pick(f"{a} =[{test}] {b}", swap, either)]

    def carrying(self):
        """The flags pass through a register."""
        status = self.temporary("d")
        return [f"{status} =g sr", f"{self.value()} = {status} >>u 28"]

    def gathering(self):
        pointer, size, offset, _ = self.access()
        place, distance = self.temporary(self.kinds[pointer]), self.temporary("d")
        lines = [*self.mask(distance, self.value(), 7 * size), f"{place} = {pointer} + {distance}"]
        address, modifier = f"*({place} {signed(offset)})", self.dice.choice(LOADS[size])
        value = self.value()
        return [*lines, self.dice.pick(f"{value} ={modifier} {address}", f"{address} ={modifier} {value}")]

    def pushing(self):
        return [f"*--sp = {self.value()}", self.single(), f"{self.value()} = *sp++"]

    # ---- Flow

    def delayed(self, branch, directive="", free=True):
        """A branch with its delay slots, in any of the ways to write them."""
        after = [directive] if directive and self.directed else []
        if self.linear:
            return [branch, *after]
        if self.dice.chance(0.2):
            return [".nodelay", branch, *[self.nop] * SLOTS * (bool(after) and self.dice.chance(0.5)), *after]
        filled = [self.packet() if free and self.dice.chance(0.7) else [self.nop] for _ in range(SLOTS)]
        return [branch, *filled[0], *filled[1], *after]

    def jump(self, label):
        return self.delayed(f"br = {label}", f".ujump {label}")

    def branch(self, label, test):
        return self.delayed(f"br =[{test}] {label}", f".cjump {label}")

    def jump_if(self, label, a, relation, b):
        return [f"a15 = {a} - {b}", *self.branch(label, SIGNED[relation])]

    def jump_at_random(self, label):
        return [self.comparing()] * self.dice.chance(0.7) + self.branch(label, self.dice.choice(TESTS))

    def count_and_jump(self, counter, top):
        return self.add(counter, counter, -1) + self.branch(top, self.dice.pick("nz", "gt"))

    def call(self, label, local=False):
        if local and self.dice.chance(0.2):
            return self.delayed(f"call =[{self.dice.choice(TESTS)}] {label}", f".cjump {label}")
        return self.delayed(f"call = {label}", f".ujump {label}" * local, free=local)

    def call_last(self, label):
        return self.delayed(f"br = {label}", free=False)

    def jump_through(self, table, targets):
        place, target = self.temporary("la"), self.temporary("d")
        lines = [*self.mask(target, self.value(), 12), f"{place} = {table}", f"{place} = {place} + {target}"]
        return lines + self.delayed(f"br = *{place}", f".ujump {', '.join(targets)}")

    def leave_at_random(self):
        return self.delayed(f"br =[{self.dice.choice(TESTS)}] iprs")

    def leave_routine(self, free=False):
        return self.delayed("br = iprs", free=free)

    def leave_subroutine(self):
        return self.delayed("br = iprs", f".ujump {', '.join(self.return_points)}")

    def hardware_loop(self):
        """Where loops end together the higher controller is served first, so those lie further in."""
        dice, n, count = self.dice, self.counting, self.temporary("d")
        top, last, after = self.label(), f"{self.label()}_last", self.label()
        lines = self.trips(count, least=0)
        style = dice.pick("end first", "end later", "explicit", "one word")
        if style == "one word":
            lines += [f"lrse{n} = {count}", *self.packet(), *self.packet()]
            return [*lines, f"{top}:", *self.part(self.joined, [self.nop])]
        if style == "explicit":
            writes = dice.sample([f"ls{n} = {top}", f"le{n} = {last}", f"lr{n} = {count}"], 3)
            lines += [*writes, f"lctl = {0xBA9 & (16 ** (n + 1) - 1):#x}"]
        elif style == "end first":
            lines += [f"le{n} = {last}", f"lrs{n} = {count}", *self.packet(), *self.packet()]
        else:
            lines += [f"lrs{n} = {count}", f"le{n} = {last}", *self.packet()]
        lines += [f"{top}:", *self.promise()]
        *body, final = self.counted_body(after)
        return self.landing(after, [*lines, *body, f"{last}:", final])

    def ends_loop(self, lines):
        return len(lines) > 1 and lines[-2].endswith("_last:")


def signed(number):
    return f"{'-' if number < 0 else '+'} {abs(number)}"
