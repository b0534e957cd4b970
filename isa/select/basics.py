"""The operations that passes count on. The selector derives many of them; this finds those that it cannot."""

from itertools import count

from isa.machine import Machine
from isa.select.covering import Coverer
from isa.semantics import Apply, Expr, Jump, Load, Read, Store, Symbolic, Write, const
from isa.values import Immediate, Register

OPERATIONS = {"add": "addition", "sub": "subtraction", "mul": "multiplication", "and": "and", "or": "or", "xor": "xor"}
SHIFTS = {"shl": "left shift", "lsr": "logical right shift", "asr": "arithmetic right shift"}
BRANCHES = {"eq": "branch if equal", "slt": "branch if less", "ult": "unsigned branch if less"}


def lacking_basics(machine: Machine) -> list[str]:
    """Those that no class of registers has."""
    by_class = [_found(machine, kind) for kind in machine.kinds(machine.word)]
    if not by_class:
        return ["registers that hold a word"]
    return [name for name in by_class[0] if not any(found[name] for found in by_class)]


def _found(machine: Machine, kind: str) -> dict[str, object]:
    word, numbers = machine.word, count()

    def variable(name: str, kind: str) -> Register:
        return machine.variable(f"{name}{next(numbers)}", kind)

    coverer = Coverer(machine, variable, machine.flags)
    result, a, b = (Read(variable("operand", kind)) for _ in range(3))
    jump = Jump(Symbolic(Immediate.address_of("label"), word))
    values: dict[str, Expr] = {
        "copy": a,
        "long constant": const(0x123456789ABCDEF5 >> 64 - word, word),
        "load of a word": Load(a, word),
        **{name: Apply(op, (a, b), word) for op, name in OPERATIONS.items()},
        **{name: Apply(op, (a, const(3, word)), word) for op, name in SHIFTS.items()},
    }
    return {
        **{name: coverer.perform([Write(result, value)]) for name, value in values.items()},
        "store of a word": coverer.perform([Store(a, b)]),
        "jump": coverer.cover(lambda: [jump], ()),
        **{name: coverer.when(Apply(op, (a, b), 1), jump) for op, name in BRANCHES.items()},
    }
