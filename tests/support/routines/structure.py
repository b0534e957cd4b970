"""Write a random routine: its loops, branches, calls and frame. A subclass spells the operations.

The routine is valid by construction. Every variable is written before it is read, every loop is counted,
every access is aligned and near its pointer's start, and no address reaches a result. Unless the plan has a
surplus, there are never more variables at once than registers, so a shortage is the optimizer's fault. Each
routine favours a few kinds of statement, which finds more faults than an even mix does.
"""

import re
from dataclasses import dataclass, field
from random import Random

from isa.assembly.reader import read_text
from isa.diagnostics import Error
from tests.support.routines.reliances import Reliances, library_data

EDGES = (0, 1, -1, 2, 31, 32, 255, 256, 0x7FFF, -0x8000, 0xFFFF, 0x7FFFFFFF, -0x80000000)
RELATIONS = ("==", "!=", "<", "<=", ">", ">=")
MOST_TRIPS = (8, 8, 2)  # by depth
FRAME = 256
FLOW = {"branch_loop": 1, "hardware_loop": 2, "choice": 1, "leave": 0.4, "switch": 0.1, "unpacked": 0.1}


class Dice(Random):
    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def number(self):
        return self.pick(self.choice(EDGES), self.randint(-8, 40), self.randint(-(2**31), 2**31 - 1))

    def favouring(self, weights):
        """The weights, with some dropped and some raised. The first always stays."""
        return {
            name: weight * self.pick(1, 3, *(0, 0) * bool(place))
            for place, (name, weight) in enumerate(weights.items())
        }

    def weighted(self, weights):
        return self.choices(list(weights), list(weights.values()))[0]


@dataclass
class Plan:
    """Each part of a program has dice of its own, so leaving one out does not disturb the rest."""

    seed: int
    omitted: frozenset = frozenset()
    surplus: int = 0  # values beyond what the registers hold
    reliances: bool = True  # devices, section switches, weak symbols, marked labels and kept scratch registers
    ordinary: bool = False
    parts: list = field(default_factory=list)


class Routine(Reliances):
    """Methods that write code return lines, each a label, a directive or one whole packet.

    A subclass adds `choose_variables`, the methods that its weights name, and the spellings `copy`,
    `constant`, `add`, `mask`, `load`, `store`, `jump`, `jump_if`, `call` and `leave_routine`. With
    `controllers` it also adds `hardware_loop` and `ends_loop`.
    """

    singles: dict  # the weights of the methods that return the text of one operation
    compounds: dict  # and of those that return several lines with no label
    nop = "nop"
    constants = ".data"  # the section for jump tables
    controllers = 0  # how many zero-overhead loops can nest

    def __init__(self, machine, plan, name, leaf=False):
        self.machine, self.plan, self.name, self.leaf = machine, plan, name, leaf
        self.path, self.children = name, 0
        self.dice = dice = Dice(f"{plan.seed} {name}")
        self.kinds = {}  # of the variables
        self.labels = 0
        self.by_convention = leaf or dice.chance(0.4)
        self.restricted = not leaf and dice.chance(0.3)
        self.deepest = dice.pick(0, 1, 1) if leaf else dice.pick(0, 1, 1, 2, 2, 3)
        self.single_weights = dice.favouring(self.singles)
        self.compound_weights = dice.favouring(self.compounds)
        self.calls = {} if leaf or dice.chance(0.65) else dice.favouring({"call_away": 0.5, "call_local": 1})
        self.flow = dice.favouring(FLOW)
        self.loops, self.counters, self.frozen = [], [], []  # of the loops that are open
        self.counting = 0  # how many of those are zero-overhead loops
        self.return_points, self.tables = [], []
        self.values, self.pointers, self.others, self.kept = [], {}, [], []
        self.choose_variables()
        self.passed = list(self.pointers)[: 1 if leaf else 3]
        self.inputs = self.passed + self.values[: 1 if leaf else dice.randint(1, 2)]
        self.outputs = dice.sample(self.values, 2)
        self.choose_reliances(Dice(f"{plan.seed} {name} reliances"))

    def declare(self, kind, *names):
        self.kinds.update(dict.fromkeys(names, kind))
        return list(names)

    def declare_values(self, kind, room, physical):
        """Often all that there is room for. The last few may be registers called by name."""
        count = self.dice.pick(room, self.dice.randint(2, room), self.dice.randint(2, min(room, 5)))
        count = room + self.plan.surplus if self.plan.surplus else count
        named = list(physical[: min(count - 2, self.dice.pick(0, 0, 1, 2))])
        return self.declare(kind, *(f"v{n}_{kind}" for n in range(count - len(named)))) + named

    def declare_pointers(self, kind, count, alignments=(1, 2, 4, 4)):
        for name in self.declare(kind, *(f"at{len(self.pointers) + n}_{kind}" for n in range(count))):
            self.pointers[name] = self.dice.choice(alignments) if self.pointers else max(alignments)

    def temporary(self, kind):
        return self.declare(kind, f"t{self.dice.randrange(6)}_{kind}")[0]

    def value(self):
        return self.dice.choice(self.values)

    def access(self):
        """A pointer, the size of an access through it, an offset, and a step that keeps it aligned."""
        pointer = self.dice.choice(list(self.pointers))
        alignment = self.pointers[pointer]
        size = self.dice.choice([size for size in (1, 2, 4, alignment) if size <= alignment])
        step = 0 if pointer in self.frozen else alignment * self.dice.pick(1, 1, 1, 2, -1, -2)
        return pointer, size, size * self.dice.pick(0, 0, 1, 2, 3, -1, -2, 9), step

    def label(self):
        self.labels += 1
        return f"{self.name}_{self.labels}"

    def part(self, write, otherwise=()):
        self.children += 1
        path = f"{self.path}.{self.children}"
        if path in self.plan.omitted:
            return list(otherwise)
        self.plan.parts.append(path)
        outer = self.path, self.children, self.dice
        self.path, self.children, self.dice = path, 0, Dice(f"{self.plan.seed} {path}")
        lines = write()
        self.path, self.children, self.dice = outer
        return lines

    # ---- Straight code

    def single(self):
        return getattr(self, self.dice.weighted(self.single_weights))()

    def packet(self):
        return self.part(lambda: [self.single()], [self.nop])

    def straight(self):
        devices = [name for name in self.reliances if name.endswith("device")]
        if devices and self.dice.chance(0.1):
            return getattr(self, self.dice.choice(devices))()
        if self.dice.chance(0.6):
            return [self.single()]
        return getattr(self, self.dice.weighted(self.compound_weights))()

    def advance(self):
        pointer, _, _, step = self.access()
        return self.add(pointer, pointer, step)

    def joined(self):
        members = [self.single()]
        for _ in range(self.dice.randint(2, 6)):
            wider = [*members, self.single()]
            members = wider if self.may_issue(self.join(wider)) else members
        return [self.join(members)]

    def join(self, operations):
        return " || ".join(operations)

    def may_issue(self, line):
        """Is the packet legal, and its meaning sure? Only priorities may decide between two writes."""
        try:
            program = read_text("\n ".join(["", *self.declarations([line]), line]), target=self.machine)
        except Error:
            return False
        ops = program.statements[-1].ops
        unranked = [unit for op in ops if not op.form.settings.priority for unit in op.written_units]
        return len(set(unranked)) == len(unranked) and sum(op.form.settings.store for op in ops) < 2

    # ---- Flow

    def block(self, most, flat=False):
        write = self.straight if flat else self.statement
        return [line for _ in range(self.dice.randint(1, most)) for line in self.part(write)]

    def statement(self):
        weights = {"straight": 5 + 2 * self.path.count(".") ** 2, **self.flow, **self.calls, **self.reliance_weights()}
        if len(self.loops) >= self.deepest:
            weights["branch_loop"] = weights["hardware_loop"] = 0
        if self.counting >= self.controllers:
            weights["hardware_loop"] = 0
        if self.counting:
            weights["call_away"] = 0  # it would clobber the controllers
        return getattr(self, self.dice.weighted(weights))()

    def jump_at_random(self, label):
        other = self.dice.pick(self.value(), self.dice.randint(0, 30))
        return self.jump_if(label, self.value(), self.dice.choice(RELATIONS), other)

    def choice(self):
        otherwise, end = self.label(), self.label()
        lines = self.jump_at_random(otherwise) + self.block(4)
        if self.dice.chance(0.5):
            return [*lines, f"{otherwise}:"]
        return [*lines, *self.jump(end), f"{otherwise}:", *self.block(4), f"{end}:"]

    def leave(self):
        """Break out of a loop, or return early."""
        if self.loops and self.dice.chance(0.7):
            return self.jump_at_random(self.dice.choice(self.loops))
        if not (self.calls or self.by_convention) and (lines := self.leave_at_random()):
            return [*lines, f".cexit {', '.join(self.outputs)}"]
        stay = self.label()
        return [*self.jump_at_random(stay), *self.epilogue(), f"{stay}:"]

    def leave_at_random(self):
        """A conditional return, if the machine has one."""
        return []

    def switch(self):
        table, end, arms = self.label(), self.label(), [self.label(), self.label()]
        self.tables += [f"{table}:", f".word {', '.join([*arms, end, arms[0]])}"]
        lines = self.jump_through(table, [*arms, end])
        lines += [f"{arms[0]}:", *self.block(3), *self.jump(end), f"{arms[1]}:", *self.block(3)]
        return [*lines, f"{end}:"]

    def jump_through(self, table, targets):
        """To the word of `table` that the low two bits of a value pick. Without indirect jumps, nowhere."""
        return self.jump_at_random(targets[1])

    def unpacked(self):
        return [".nopack", *self.block(3, flat=True), ".pack"]

    def trips(self, counter, least=1):
        most = MOST_TRIPS[len(self.loops)]
        if self.dice.chance(0.3):
            return self.constant(counter, self.dice.randrange(most) + least)
        return self.mask(counter, self.value(), most - 1) + (self.add(counter, counter, 1) if least else [])

    def promise(self):
        return [f".trip 1, {MOST_TRIPS[len(self.loops)]}"] * self.dice.chance(0.2)

    def loop_body(self, after):
        self.loops.append(after)
        lines = self.block(10, flat=True) if self.dice.chance(0.4) else self.block(5)
        self.loops.pop()
        return lines

    def branch_loop(self):
        (counter,) = self.declare(self.kinds[self.values[0]], f"count{len(self.loops)}")
        top, after = self.label(), self.label()
        shape = self.dice.pick(self.count_down, self.count_down, self.count_up, self.test_first, self.to_end)
        self.counters.append(counter)
        lines = shape(counter, top, after)
        self.counters.pop()
        return [*lines, f"{after}:"]

    def count_down(self, counter, top, after):
        lines = [*self.trips(counter), f"{top}:", *self.promise(), *self.loop_body(after)]
        return lines + self.count_and_jump(counter, top)

    def count_and_jump(self, counter, top):
        return self.add(counter, counter, -1) + self.jump_if(top, counter, self.dice.pick("!=", ">"), 0)

    def count_up(self, counter, top, after):
        limit = self.dice.randint(1, MOST_TRIPS[len(self.loops)])
        lines = [
            *self.constant(counter, 0),
            f"{top}:",
            *self.loop_body(after),
            *self.add(counter, counter, 1),
        ]
        return lines + self.jump_if(top, counter, self.dice.pick("!=", "<"), limit)

    def test_first(self, counter, top, after):
        lines = [*self.trips(counter, least=0), f"{top}:", *self.jump_if(after, counter, "==", 0)]
        return lines + self.loop_body(after) + self.add(counter, counter, -1) + self.jump(top)

    def to_end(self, end, top, after):
        """Until a pointer, which nothing else then moves, meets its end."""
        pointer, _, _, step = self.access()
        if not step or self.calls.get("call_local"):
            return self.count_down(end, top, after)
        self.frozen.append(pointer)
        lines = self.add(end, pointer, step * self.dice.randint(1, MOST_TRIPS[len(self.loops)]))
        lines += [f"{top}:", *self.loop_body(after), *self.add(pointer, pointer, step)]
        lines += self.jump_if(top, pointer, "!=", end)
        self.frozen.pop()
        return lines

    def counted_body(self, after):
        """The body of a zero-overhead loop. Its last line is a packet, which an inner loop may end on too."""
        self.counting += 1
        lines = self.loop_body(after)
        self.loops.append(after)
        if len(self.loops) < self.deepest and self.counting < self.controllers and self.dice.chance(0.5):
            lines += self.part(self.hardware_loop)
        self.loops.pop()
        shared = lines and self.ends_loop(lines) and self.dice.chance(0.6)
        last = self.packet()
        self.counting -= 1
        return lines if shared else lines + last

    def landing(self, after, lines):
        return [*lines, f"{after}:"] if mentions(lines, after) else lines

    # ---- Calls. What no callee-saved register is left for waits in the frame.

    def pass_arguments(self):
        pointer, value, *rest = self.arguments()
        lines = self.copy(value, self.value()) + self.copy(pointer, self.passed[0])
        return lines + [line for register in rest for line in self.constant(register, self.dice.randint(0, 9))]

    def call_away(self, callee=None, kept=None):
        """The result is the callee's, or else what the caller `kept` in a scratch register."""
        variables = [*self.values, *self.pointers, *self.counters]
        slots = {name: 4 + 4 * n for n, name in enumerate(variables) if name not in self.kept}
        lines = [line for name, offset in slots.items() for line in self.store("sp", offset, name)]
        lines += self.pass_arguments() + (self.constant(kept, self.dice.number()) if kept else [])
        lines += self.call(callee or self.dice.pick("external", "sibling"))
        result = self.value()
        lines += self.copy(result, kept or str(self.machine.convention.results[0]))
        slots.pop(result, None)
        lines += [line for name, offset in slots.items() for line in self.load(name, "sp", offset)]
        return lines + self.set_others(self.others)

    def call_last(self, label):
        return self.jump(label)

    def call_local(self):
        self.return_points.append(self.label())
        return [*self.call(f"{self.name}_local", local=True), f"{self.return_points[-1]}:"]

    def subroutine(self):
        return [f"{self.name}_local:", *self.block(4, flat=True), *self.leave_subroutine()]

    def leave_subroutine(self):
        return self.leave_routine()

    # ---- The whole routine

    def set_others(self, names):
        """Give values to what is neither a value nor a pointer: flags, predicates, indices, pairs."""
        return []

    def open_frame(self):
        return self.add("sp", "sp", -FRAME) + self.store("sp", 0, str(self.machine.convention.link))

    def close_frame(self):
        return self.load(str(self.machine.convention.link), "sp", 0) + self.add("sp", "sp", FRAME)

    def epilogue(self):
        """Make most of what the routine holds visible, the pointers by storing through them."""
        lines = []
        for place, value in enumerate(self.values):
            if self.dice.chance(0.7):
                lines += self.part(lambda place=place, value=value: self.store(self.passed[0], 4 * place, value))
        for pointer in list(self.pointers)[1:]:
            lines += self.part(lambda pointer=pointer: self.store(pointer, 0, self.outputs[0], size=1))
        lines += self.close_frame() if self.calls else []
        if not self.by_convention:
            return [*lines, *self.leave_routine(free=True), f".uexit {', '.join(self.outputs)}"]
        if not self.leaf and self.dice.chance(0.1):
            return lines + self.pass_arguments() + self.call_last(self.dice.pick("external", "sibling"))
        for register, value in zip(self.machine.convention.results, self.outputs, strict=False):
            lines += self.copy(str(register), value)
        return lines + self.leave_routine()

    def prologue(self, body):
        lines = [f".globl {self.name}" if self.by_convention else "", f"{self.name}:"]
        if self.by_convention:
            bound = zip(self.inputs, self.arguments(), strict=False)
            lines += [line for name, register in bound for line in self.copy(name, register)]
        else:
            lines.append(f".entry {', '.join(self.inputs)}")
        lines += [f".restrict {', '.join(self.passed)}"] * self.restricted
        lines += self.open_frame() if self.calls else []
        others = self.set_others([name for name in self.others if mentions(body, name)])
        for name in [*self.pointers, *self.values]:
            if name not in self.arrivals() and mentions(body + others, name):
                lines += self.first_write(name, Dice(f"{self.plan.seed} {self.name} {name}"))
        return lines + others

    def arguments(self):
        return [str(register) for register in self.machine.convention.arguments]

    def arrivals(self):
        """The inputs that there are argument registers for, each with the name that a run sets."""
        return dict(zip(self.inputs, self.arguments() if self.by_convention else self.inputs, strict=False))

    def first_write(self, name, dice):
        if name in self.pointers:
            return self.add(name, self.passed[0], 8 * dice.randint(0, 2))
        if dice.chance(0.3):
            return self.constant(name, dice.number())
        return self.load(name, self.passed[0], 4 * dice.randint(-4, 12))

    def declarations(self, lines):
        used = [name for name in self.kinds if mentions(lines, name)]
        kinds = dict.fromkeys(self.kinds[name] for name in used)
        return [f".reg {kind} {', '.join(n for n in used if self.kinds[n] == kind)}" for kind in kinds]

    def write(self):
        body = self.block(3 if self.leaf else self.dice.pick(6, 12, 20)) + self.epilogue()
        body += self.subroutine() if self.return_points else []
        lines = self.prologue(body) + body
        lines += [self.constants, ".align 4", *self.tables, ".text"] if self.tables else []
        lines = [".global device"] * mentions(lines, "device") + self.declarations(lines) + lines
        return [line for line in lines + self.definitions(lambda name: mentions(lines, name)) if line]

    def write_external(self):
        """A callee that changes memory, and spoils all that the convention lets it."""
        convention, (pointer, value, *_) = self.machine.convention, self.arguments()
        base, result = self.declare(self.kinds[self.passed[0]], "given")[0], convention.results[0]
        lines = [".globl external, hook", "external:", "hook:", *self.copy(base, pointer)]
        lines += self.store(base, 0, value) + self.load(result.name, base, 4)
        for kind in self.machine.classes.values():
            spoilt = [r for r in kind.registers if r != result and r not in convention.saved]
            lines += [line for r in spoilt if r.width == self.machine.word for line in self.constant(r, 77)]
        return self.declarations(lines) + lines + self.leave_routine() + library_data()


def mentions(lines, name):
    return bool(re.search(rf"\b{name}\b", "\n".join(lines)))
