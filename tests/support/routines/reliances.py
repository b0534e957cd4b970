"""Statements on which something outside a random routine relies: a device, the linker, a table or a caller.

The library defines `device`, and its own `hook` and `tuning` to replace the routine's weak ones.
"""

WEIGHTS = {
    "device": 2,
    "volatile_device": 2,
    "data_between": 0.5,
    "cold_code": 0.7,
    "weak_constant": 0.7,
    "weak_call": 0.7,
    "marked_access": 0.7,
    "keeping_scratch": 1,
}
DEVICE_BYTES = 16
_WEAK = ("weak_constant", "weak_call")
_CALLING = ("weak_call", "keeping_scratch")


class Reliances:
    """A part of `Routine`."""

    def choose_reliances(self, dice):
        """With `--ordinary`, only what `.volatile` marks is a device, and callers hold to the convention."""
        self.section, self.marks = ".text", []
        barred = {
            *(_WEAK if self.machine.dialect == "ti" else ()),
            *(() if self.calls else _CALLING),
            *(("device", "keeping_scratch") if self.plan.ordinary else ()),
        }
        wanted = self.plan.reliances and not self.leaf
        self.reliances = {name: w for name, w in WEIGHTS.items() if wanted and name not in barred and dice.chance(0.4)}

    def reliance_weights(self):
        """A zero-overhead loop is neither left nor called from."""
        barred = ("cold_code", *_CALLING) if self.counting else ()
        return {name: weight for name, weight in self.reliances.items() if name not in barred}

    def in_section(self, name, flags):
        return f'.sect "{name}"' if self.machine.dialect == "ti" else f'.section .{name},"{flags}",@progbits'

    def pointer_to(self, symbol, name="address"):
        kind = self.kinds[self.passed[0]]
        (pointer,) = self.declare(kind, f"{name}_{kind}")
        return pointer, self.constant(pointer, symbol)

    def device(self, volatile=False):
        """Accesses that would be dead or redundant in memory, with other work between them."""
        port, lines = self.pointer_to("device", "marked_port" if volatile else "port")
        lines += [f".volatile {port}"] * volatile
        value = self.value()
        for _ in range(self.dice.randint(2, 5)):
            offset, value = self.dice.pick(0, 0, 4, 8), self.dice.pick(value, self.value())
            lines += self.dice.pick(self.load(value, port, offset), self.store(port, offset, value))
            lines += [self.single()] * self.dice.chance(0.3)
        return lines

    def volatile_device(self):
        return self.device(volatile=True)

    def data_between(self):
        cell = self.label()
        pointer, lines = self.pointer_to(cell)
        data = [".data", ".align 4", f"{cell}:", f".word {self.dice.randrange(99)}", self.section]
        return [*lines, *data, *self.load(self.value(), pointer, 0)]

    def cold_code(self):
        if self.section != ".text":
            return self.straight()
        cold, back = self.label(), self.label()
        lines = self.jump_at_random(cold)
        self.section = self.in_section("cold", "ax")
        lines += [self.section, f"{cold}:", *self.block(3), *self.jump(back)]
        self.section = ".text"
        return [*lines, ".text", *self.straight(), f"{back}:"]

    def weak_constant(self):
        pointer, lines = self.pointer_to("tuning")
        return lines + self.load(self.value(), pointer, 0)

    def weak_call(self):
        return self.call_away("hook")

    def marked_access(self):
        """As in a kernel's table of the accesses that may fault."""
        self.marks.append(f"{self.label()}_mark")
        pointer, value, offset = self.passed[0], self.value(), 4 * self.dice.randrange(4)
        access = self.dice.pick(self.load(value, pointer, offset), self.store(pointer, offset, value))
        return [f"{self.marks[-1]}:", *access]

    def keeping_scratch(self):
        """Over a call of `helper`, in the register that an allocator would take first."""
        convention, kind = self.machine.convention, self.kinds[self.values[0]]
        taken = {*convention.saved, *convention.arguments[:2], *convention.results[:1]}
        free = [r.name for r in self.machine.classes[kind].registers if r not in taken and r.name not in self.values]
        return self.call_away("helper", kept=free[0]) if free else self.straight()

    def write_helper(self):
        """A callee that names only its two arguments, and needs more registers than those."""
        pointer, value, *_ = self.arguments()
        (base,) = self.declare(self.kinds[self.passed[0]], "helper_base")
        first, second = self.declare(self.kinds[self.values[0]], "helper_first", "helper_second")
        lines = [".globl helper", "helper:", *self.copy(base, pointer)]
        lines += self.load(first, base, 0) + self.load(second, base, 4) + self.store(base, 8, value)
        lines += self.store(base, 4, first) + self.store(base, 0, second)
        return self.declarations(lines) + lines + self.leave_routine()

    def definitions(self, used):
        """What the statements above need at the end of the file."""
        lines = self.write_helper() if used("helper") or used("hook") else []
        lines += [".weak hook", ".set hook, helper"] * used("hook")
        lines += [self.constants, ".align 4", ".weak tuning", "tuning:", ".word 1", ".text"] * used("tuning")
        return lines + [self.in_section("marks", "a"), *(f".word {mark}" for mark in self.marks), ".text"] * bool(
            self.marks
        )


def library_data():
    return [".data", ".globl device, tuning", "device:", f".space {DEVICE_BYTES}", "tuning:", ".word 2"]
