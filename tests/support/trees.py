"""Random trees of every width, each with a function that computes it in Python's own integers."""

from typing import NamedTuple

from isa.semantics import Apply, Const, Load, Read, compute, const

EDGES = (0, 1, 2, 31, 32, 0x7F, 0x80, 0xFF, 0x7FF, 0x800, 0x7FFF, 0x8000, 0x7FFFFFFF, 0x80000000, -1, -2048, -2049)


class Drawn(NamedTuple):
    tree: object
    value: object  # of the registers' values, by register


def number(random, width=32):
    return (random.choice(EDGES) if random.random() < 0.5 else random.getrandbits(64)) % (1 << width)


def as_signed(value, width):
    return value - (1 << width) if value >> width - 1 else value


def memory(address, width):
    return (address * 0x9E3779B1 >> 7) % (1 << width)


def draw(random, registers, width=32, depth=3):
    def part(width):
        return draw(random, registers, width, depth - 1)

    def node(op, meaning, *parts):
        tree = Apply(op, tuple(each.tree for each in parts), width)
        return Drawn(tree, lambda state: int(meaning(*(each.value(state) for each in parts))) % (1 << width))

    def constant(value, width):
        return Drawn(const(value, width), lambda _: value)

    def field(whole):
        low = random.choice([0, whole.tree.width - width, random.randint(0, whole.tree.width - width)])
        return node("slice", lambda a, _: a >> low, whole, constant(low, 32))

    def extension(narrow):
        if random.random() < 0.5:
            return node("zext", lambda a: a, narrow)
        return node("sext", lambda a: as_signed(a, narrow.tree.width), narrow)

    if depth <= 0:
        register = random.choice(registers)
        word = Drawn(Read(register), lambda state: state[register])
        return word if width == 32 else field(word) if width < 32 else extension(word)
    if width == 1:
        size = random.choice([8, 16, 32, 32, 64])
        left, right = part(size), part(size) if random.random() < 0.6 else constant(number(random, size), size)
        return random.choice(
            [
                node("eq", lambda a, b: a == b, left, right),
                node("ult", lambda a, b: a < b, left, right),
                node("slt", lambda a, b: as_signed(a, size) < as_signed(b, size), left, right),
                node("not", lambda a: not a, part(1)),
                field(part(32)),
            ]
        )
    left, right = part(width), part(width) if random.random() < 0.6 else constant(number(random, width), width)
    places = constant(random.randint(1, min(width, 32) - 1), 32)
    choices = [
        node("add", int.__add__, left, right),
        node("sub", int.__sub__, left, right),
        node("mul", int.__mul__, left, right),
        node(*random.choice([("and", int.__and__), ("or", int.__or__), ("xor", int.__xor__)]), left, right),
        node("not", int.__invert__, left),
        node("select", lambda c, a, b: a if c else b, part(1), left, right),
        node("shl", int.__lshift__, left, places),
        extension(part(random.choice([each for each in (1, 8, 16, 32) if each < width]))),
    ]
    if width > 8:
        choices.append(node("cat", lambda low, high: high << width // 2 | low, part(width // 2), part(width // 2)))
    if width < 64:
        amount = random.choice([places, part(8)]) if width == 32 else places
        choices += [
            field(part(random.choice([each for each in (16, 32, 64) if each > width]))),
            node("lsr", int.__rshift__, left, amount),
            node("asr", lambda a, n: as_signed(a, width) >> n, left, amount),
        ]
        address = part(32)
        choices.append(Drawn(Load(address.tree, width), lambda state: memory(address.value(state), width)))
    if width == 32:
        choices.append(node("rotl", lambda a, n: a << n % 32 | a >> 32 - n % 32, left, random.choice([places, right])))
    return random.choice(choices)


def evaluate(tree, state):
    """By ppca's own operators. Registers that `state` lacks read zero."""
    if isinstance(tree, Const):
        return tree.value
    if isinstance(tree, Read):
        return state.get(tree.register, 0)
    if isinstance(tree, Load):
        return memory(evaluate(tree.address, state), tree.width)
    return compute(tree, [evaluate(arg, state) for arg in tree.args])
