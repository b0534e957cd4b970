"""Pack a C80 instruction, from its text, into the fields of a 64-bit word. Nothing here reads c80.isa.

A word is a data-unit format in bits 63-39 and a transfer format below. Every operand goes into its field,
and a value that is too large or a bit that is claimed twice is a `Misfit`. Function codes only reserve their
fields. The places of a move's operands and of the ALU's bank numbers are not published, so they take bits
that their formats leave free.
"""

import ast
import re
from itertools import permutations, product
from typing import NamedTuple

BANKS = {
    0: "a0 a1 a2 a3 a4 - sp a7",
    1: "a8 a9 a10 a11 a12 - a14 a15",
    2: "x0 x1 x2",
    3: "x8 x9 x10",
    4: "d0 d1 d2 d3 d4 d5 d6 d7",
    5: "- sr mf",
    7: "call br ipe iprs inten intflg comm lctl",
    12: "lc0 lc1 lc2 - lr0 lr1 lr2",
    13: "lrse0 lrse1 lrse2 - lrs0 lrs1 lrs2",
    14: "ls0 ls1 ls2 - le0 le1 le2",
}
CODES = {name: (bank, n) for bank, names in BANKS.items() for n, name in enumerate(names.split())}
DATA_BANK = 4
CONDITIONS = ["u", "p", "ls", "hi", "lt", "le", "ge", "gt", "hs", "lo", "z", "nz", "v", "nv", "n", "nn"]
SYMBOL = 2**31 + 1  # stands for any value that only the linker knows

# What each ALU class brings to ports A, B and C.
CLASSES = [
    ("src2", "src1", ("mf",)),
    ("dstc", ("rotate", "src1", "d0"), "src2"),
    ("dstc", "src1", ("mask", "src2")),
    ("dstc", ("rotate", "src1", "src2"), ("mask", "src2")),
    ("src2", ("rotate", "src1", "d0"), ("mask", "d0")),
    ("src2", ("rotate", "src1", "d0"), ("mf",)),
    ("dstc", "src1", "src2"),
    ("src1", ("rotate", 1, "src2"), "src2"),
]


class Format(NamedTuple):
    local: str | None
    other: str | None  # in the global slot
    bank_bits: int = 0  # for the data of an access
    any_operands: bool = False  # of the ALU
    conditional: bool = False


FORMATS = [
    Format("short", "short", bank_bits=3),
    Format("short", "move"),
    Format("short", "field"),
    Format("long", None, bank_bits=4),
    Format(None, "long", bank_bits=4),
    Format("short", None, any_operands=True),
    Format(None, "move", conditional=True),
    Format(None, "field", conditional=True),
    Format(None, "short", bank_bits=3, conditional=True),
    Format(None, None, any_operands=True, conditional=True),
]


class Misfit(Exception):
    pass


def require(holds, why):
    if not holds:
        raise Misfit(why)


class Word:
    def __init__(self):
        self.bits = self.taken = 0

    def put(self, high, low, value):
        field = (1 << high + 1) - (1 << low)
        require(0 <= value << low <= field, f"{value} does not fit bits {high}-{low}")
        require(not self.taken & field, f"bits {high}-{low} are taken")
        self.bits, self.taken = self.bits | value << low, self.taken | field

    def put_data(self, high, register):
        require(is_data(register), f"{register} is no D register")
        self.put(high, high - 2, CODES[register][1])


class Operation(NamedTuple):
    left: str
    modifier: str = ""
    condition: str = "u"
    shield: str = ""
    right: str = ""

    @staticmethod
    def parse(text):
        found = re.fullmatch(r"(.+?) =(\w*)(?:\[(\w*)\.?(\w*)\])? (.+)", text)
        return Operation(found[1], found[2], found[3] or "u", found[4] or "", found[5]) if found else Operation(text)

    @property
    def kind(self):
        if self.left.startswith("*") or self.right.startswith(("*", "&*")):
            return "access"
        if self.modifier == "g":
            return "move"
        if re.fullmatch(r"[us][bh]\d|r[bh]", self.modifier):
            return "field"
        return "multiply" if " * " in self.right else "alu" if self.right else "idle"

    @property
    def pair(self):
        return re.search(r"(d\d)\[n\](d\d)", self.right)


def packets(text):
    """The operations of each packet of an output."""
    for name, number in re.findall(r"^(\w+) +\.set (\d\w*)", text, re.MULTILINE):
        text = re.sub(rf"(?<!\n)\b{name}\b", number, text)
    code = (line.partition(";")[0].strip() for line in text.splitlines() if line[:1].isspace())
    joined = "\n".join(line for line in code if line and not line.startswith(".")).replace("\n||", " ||")
    return [packet.split(" || ") for packet in joined.splitlines()]


def is_data(value):
    return value in CODES and CODES[value][0] == DATA_BANK


def encode(texts):
    """The word for the operations of one packet."""
    operations, misfits = [Operation.parse(text) for text in texts], []
    for pair in filter(None, (operation.pair for operation in operations)):
        odd, even = int(pair[1][1]), int(pair[2][1])
        require(odd % 2 and even == odd - 1, "no pair")
    transfers = [operation for operation in operations if operation.kind in ("access", "move", "field")]
    data = [operation for operation in operations if operation not in transfers]
    for layout, slots in product([None, *FORMATS], permutations(("local", "other"), len(transfers))):
        try:
            return _encode(data, dict(zip(slots, transfers, strict=True)), layout).bits
        except Misfit as misfit:
            misfits.append(str(misfit))
    raise Misfit(f"{' || '.join(texts)}: {'; '.join(dict.fromkeys(misfits))}")


def _encode(data, transfers, layout):
    """With no `layout`, in the format whose long immediate takes the whole word."""
    word = Word()
    _data_unit(word, data, layout)
    _conditions(word, data, transfers.get("other"), layout)
    for slot, operation in transfers.items():
        room = layout and getattr(layout, slot)
        require(room in (("short", "long") if operation.kind == "access" else (operation.kind,)), "no slot")
        if operation.kind == "access":
            _access(word, operation, slot == "local", room == "long", layout)
        else:
            require(operation.kind == "move" or is_data(operation.right), "a field lies in a D register")
            for register, bank_at, number_at in ((operation.left, 21, 5), (operation.right, 9, 12)):
                word.put(bank_at, bank_at - 3, CODES[register][0])
                word.put(number_at, number_at - 2, CODES[register][1])
    return word


def _conditions(word, data, transfer, layout):
    conditions = {operation.condition for operation in filter(None, [*data, transfer])} - {"u"}
    conditions |= {"n"} if transfer and transfer.pair else set()
    shield = "".join(operation.shield for operation in data)
    paired = any(operation.pair for operation in data)
    require(len(conditions) <= 1, "two conditions")
    if conditions or shield or paired:
        require(layout.conditional if layout else not (shield or paired), "no room for a condition")
        word.put(35, 32, CONDITIONS.index(min(conditions, default="u")))
        if layout:
            word.put(29, 29, bool(transfer and transfer.condition != "u"))
            word.put(28, 25, sum(8 >> "ncvz".index(flag) for flag in shield))


def _access(word, operation, local, long, layout):
    stores = operation.left.startswith("*")
    address, data = (operation.left, operation.right) if stores else (operation.right, operation.left)
    data = operation.pair[1] if operation.pair else data
    size = {"b": 1, "h": 2}.get(operation.modifier[-1:], 4)
    base, *rest = re.findall(r"\[?\w+\]?", address)
    require(not local or (operation.condition == "u" and not operation.pair), "a conditional local access")
    if base in ("xba", "dba", "pba"):
        require(long, "relative addressing needs a long format")
        number, offset, scaled = 0, 0, 0
    else:
        require(base == "sp" or CODES[base][0] == (not local), f"{base} is the other unit's")
        number = CODES[base][1]
        offset, scaled = _offset(rest[0] if rest else "[1]", size, local, 15 if long else 3)
    mode_at, data_at, size_at, base_at, offset_low = (38, 34, 30, 27, 0) if local else (16, 12, 8, 5, 22)
    word.put(mode_at, mode_at - 3, 4 if re.search(r"\w(\+\+|--)", address) else 8)
    word.put(size_at, size_at - 1, size // 2)
    word.put(size_at - 2, size_at - 2, scaled)
    word.put(base_at, base_at - 2, number)
    word.put(offset_low + (14 if long else 2), offset_low, offset)
    if layout.bank_bits and (long or not local):
        word.put(17 + layout.bank_bits, 18, CODES[data][0])
        word.put(data_at, data_at - 2, CODES[data][1])
    else:
        word.put_data(data_at, data)


def _offset(text, size, local, bits):
    """The offset field and the scale bit, which for bytes is one more bit of the offset."""
    bare = text.strip("[]")
    if bare in CODES:
        require(CODES[bare][0] == 2 + (not local), f"{bare} is the other unit's")
        return CODES[bare][1], bare != text
    distance = int(bare, 0) * (size if bare != text else 1)
    if size == 1:
        return distance % 2**bits, distance >> bits
    return (distance, 0) if distance % size else (distance // size, 1)


def _data_unit(word, operations, layout):
    kinds = sorted(operation.kind for operation in operations)
    require(kinds in ([], ["idle"], ["alu"], ["multiply"], ["alu", "multiply"], ["idle", "multiply"]), "units")
    require("multiply" not in kinds or all(o.left == "nop" for o in operations if o.kind == "idle"), "format E")
    alu, multiply = (next((o for o in operations if o.kind == kind), None) for kind in ("alu", "multiply"))
    require(not (alu and _shifts_beyond_a_truth_table(alu.right)), "a Boolean function cannot make that shift")
    if multiply or (alu and re.match(r"(ealuf?|divi)\(", alu.right)):
        require(layout, "a six-operand format needs a transfer format")
        _six_operands(word, alu, multiply)
    elif alu:
        _base_alu(word, alu, layout)
    else:
        word.put(63, 39, 0x880000 << 1)


def _shifts_beyond_a_truth_table(text):
    """Only arithmetic functions fill with a sign, or take the full mask that a right shift by 0 needs."""
    return re.search(r">>s|>>u -", text) and re.search(r"[&|^]", text)


def _six_operands(word, alu, multiply):
    word.put(63, 57, 0b011 << 4)
    free = [47, 41] if multiply else [47, 41, 56, 44]
    if multiply:
        for high, register in zip((53, 56, 44), [multiply.left, *re.findall(r"d\d", multiply.right)], strict=True):
            word.put_data(high, register)
        plain = multiply.modifier in ("", "s", "u") and "<<" not in multiply.right
        extended = alu and alu.right.startswith("ealu")
        require(plain or extended, "the multiply's mode is part of an EALU operation")
        added = alu and not alu.modifier and re.fullmatch(r"d\d [-+] d\d", alu.right)
        require(not alu or extended or added, "no partner of a multiply")
    if alu:
        word.put_data(50, alu.left)
        sources = re.findall(r"\bd\d\b", re.sub(r"\[n\]d\d", "", alu.right))
        require(len(sources) <= len(free), "too many sources")
        for high, register in zip(free, sources, strict=False):
            word.put_data(high, register)


def _base_alu(word, alu, layout):
    misfit = Misfit(f"no class routes {alu.right}")
    for number, fields in _routings(alu):
        source, second = fields.get("src1", "d0"), fields.get("src2", 0)
        short = is_data(second) or second < 32
        if layout is None:
            fits = not is_data(second) and CODES[source][0] < 8
        else:
            fits = short and (layout.any_operands or (is_data(alu.left) and is_data(source)))
        if fits:
            return _put_alu(word, number, CODES[alu.left], CODES[source], second, layout)
        misfit = Misfit("no room for the ALU's operands")
    raise misfit


def _put_alu(word, number, destination, source, second, layout):
    word.put(63, 51, (8 + number) << 9)
    word.put(50, 48, destination[1])
    word.put(47, 45, source[1])
    if layout is None:
        word.put(44, 36, 0b11 << 7 | destination[0] << 3 | source[0])
        word.put(31, 0, second)
        return
    word.put(44, 39, 0b100000 | CODES[second][1] if is_data(second) else second)
    if layout.any_operands:
        word.put(21, 18, destination[0])
        word.put(9, 6, source[0])


def _routings(alu):
    """Each class that can bring the inputs to the ALU's ports, with the values of its fields."""
    tree = _parse_expression(alu.right)
    inputs = list(dict.fromkeys(_inputs(tree)))
    companion = f"d{CODES[alu.left][1]}"
    for number, ports in enumerate(CLASSES):
        for order in permutations(range(3), len(inputs)):
            fields = {"dstc": companion}
            on_a = [value for value, port in zip(inputs, order, strict=True) if port == 0]
            if all(_unify(ports[port], value, fields) for value, port in zip(inputs, order, strict=True)):
                valid = fields.get("src1", "d0") in CODES and (
                    is_data(fields.get("src2")) or isinstance(fields.get("src2", 0), int)
                )
                if valid and _adds_to(tree, on_a):
                    yield number, fields


def _parse_expression(text):
    for pattern, python in [
        (r"\[n\]d\d| \+ cin|\b[lr]m(o|bc)(?=\()", ""),
        (r"%!?(\w+)", r"mask(\1)"),
        (r"@mf", "expanded"),
        (r"\\\\", "**"),
        (r">>[us] -", "<< "),
        (r">>[us]", ">>"),
        (r"\$", "_"),
    ]:
        text = re.sub(pattern, python, text)
    return ast.parse(text, mode="eval").body


def _inputs(node):
    """What the ports must carry. A shift is a rotation and a mask by one amount."""
    text = ast.unparse(node)
    if not {*CODES, "mask", "expanded", "**"} & set(re.findall(r"\w+|\*\*", text)):
        return [int(text) % 2**32 if re.fullmatch(r"-?\d+", text) else SYMBOL]
    match node:
        case ast.Name("expanded"):
            return [("mf",)]
        case ast.Name(register):
            return [register]
        case ast.Call(_, [amount]):
            return [("mask", *_inputs(amount))]
        case ast.BinOp(left, ast.Pow(), right):
            return [("rotate", *_inputs(left), *_inputs(right))]
        case ast.BinOp(left, ast.LShift() | ast.RShift(), right):
            return [("rotate", *_inputs(left), *_inputs(right)), ("mask", *_inputs(right))]
        case ast.BinOp(left, _, right):
            return _inputs(left) + _inputs(right)
    return _inputs(node.operand)


def _unify(port, value, fields):
    if port in ("src1", "src2", "dstc"):
        return not isinstance(value, tuple) and fields.setdefault(port, value) == value
    if isinstance(port, tuple) and isinstance(value, tuple) and len(port) == len(value):
        return all(_unify(*pair, fields) for pair in zip(port, value, strict=True))
    return port == value


def _adds_to(tree, on_a):
    """Arithmetic adds to port A, or subtracts from it."""
    if not isinstance(tree, ast.BinOp) or not isinstance(tree.op, ast.Add | ast.Sub) or _inputs(tree) == [SYMBOL]:
        return True
    return _inputs(tree.left) == on_a or (isinstance(tree.op, ast.Add) and _inputs(tree.right) == on_a)
