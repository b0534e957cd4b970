"""The registers of a description, from its `registers`, `compose`, `alias`, `variables` and `pairs` lines."""

from collections.abc import Iterable
from itertools import permutations

from isa.description.entries import Entries, number, only_attributes
from isa.description.functions import WIDEST
from isa.description.tree import Declaration, Word, fault
from isa.diagnostics import Span
from isa.machine import RegisterClass
from isa.semantics import SCALAR
from isa.values import Register, Unit


class RegisterFile:
    def __init__(self, entries: Entries, word: int) -> None:
        self.registers: dict[str, Register] = {}
        self.codes: dict[Register, int] = {}
        self.widths: dict[Unit, int] = {}
        self.classes: dict[str, RegisterClass] = {}
        self.reversed: dict[str, list[Register]] = {}  # by class: its pairs the other way round, never allocated
        variables = [_first_few(line) for line in entries.named("variables")]
        kinds = {str(name): line.name for line in variables for name in line.words}
        for line in entries.all("registers"):
            self._declare(line, word, kinds)
        for line in variables:
            members = self.lookup(line.words, line.at)
            if len({register.width for register in members}) != 1 or any(r.kind != line.name for r in members):
                raise fault(line.at, "a class needs registers of one width that are in no other class")
            self.classes[line.name] = RegisterClass(line.name, members)
        for line in entries.all("pairs"):
            self._pair(line)
        for line in entries.all("compose"):
            parts = self.lookup(reversed(line.words), line.at)
            whole = Register(line.name, sum(p.width for p in parts), tuple(u for p in parts for u in p.units))
            if not 0 < whole.width <= 64:
                raise fault(line.at, "a register has from 1 to 64 bits")
            self._add(whole, number(line, "code", 0), line.at)
        for line in entries.all("alias"):
            if len(line.words) < 2:
                raise fault(line.at, "write `alias REGISTER NAME..`")
            (register,) = self.lookup(line.words[:1], line.at)
            self.registers |= dict.fromkeys(map(str, line.words[1:]), register)
        self._alias_pairs()

    def lookup(self, words: Iterable[Word], at: Span) -> tuple[Register, ...]:
        """Registers by name. The name of a class stands for all of its own."""
        found: list[Register] = []
        for word in map(str, words):
            if word in self.registers:
                found.append(self.registers[word])
            elif word in self.classes:
                found += self.classes[word].registers
            else:
                raise fault(at, f"`{word}` is neither a register nor a class of variables")
        return tuple(found)

    def _add(self, register: Register, code: int, at: Span) -> None:
        if register.name in self.registers or register.name != register.name.lower():
            raise fault(at, f"the register `{register.name}` must be declared once, in lower case")
        self.registers[register.name] = register
        self.codes[register] = code

    def _declare(self, line: Declaration, word: int, kinds: dict[str, str]) -> None:
        only_attributes(line, "width", "code", "zero")
        width = number(line, "width", word)
        if not (1 <= width <= SCALAR or width in range(SCALAR, WIDEST // 2 + 1, SCALAR)):
            raise fault(line.at, f"a register has from 1 to {SCALAR} bits, or a multiple of that up to {WIDEST // 2}")
        for code, name in enumerate(map(str, line.words), number(line, "code", 0)):
            units = () if "zero" in line.attributes else (name,)
            self._add(Register(name, width, units, kinds.get(name, "")), code, line.at)
            self.widths |= dict.fromkeys(units, width)

    def _alias_pairs(self) -> None:
        """A pair may be named by the aliases of both its halves, as in `lr:fp`."""
        aliases = [(name, r) for name, r in self.registers.items() if name != r.name]
        pairs = {r.units: r for r in self.codes if ":" in r.name}
        for (high_name, high), (low_name, low) in permutations(aliases, 2):
            if pair := pairs.get(low.units + high.units):
                self.registers[f"{high_name}:{low_name}"] = pair

    def _pair(self, line: Declaration) -> None:
        """Aligned pairs, named as in `r1:0`."""
        halves = self.classes.get(str(line.words[0])) if len(line.words) == 1 else None
        if not line.name or halves is None or SCALAR // 2 < halves.width <= SCALAR:
            raise fault(line.at, "write `pairs NAME = CLASS`, with a class of vectors or of at most 32 bits")
        siblings = {self.codes[r]: r for r in self.registers.values() if _stem(r) == _stem(halves.registers[0])}
        pairs = {}
        for code, low in siblings.items():
            if code % 2 == 0 and (high := siblings.get(code + 1)):
                kind = line.name if low.kind == high.kind == halves.name else ""
                name = f"{high.name}:{low.name.removeprefix(_stem(low))}"
                pairs[low] = Register(name, 2 * low.width, low.units + high.units, kind)
                self._add(pairs[low], code, line.at)
                if "reversed" in line.attributes:
                    name = f"{low.name}:{high.name.removeprefix(_stem(low))}"
                    self.reversed.setdefault(line.name, []).append(
                        Register(name, 2 * low.width, high.units + low.units)
                    )
                    self._add(self.reversed[line.name][-1], code + 1, line.at)
        members = tuple(pairs[low] for low in halves.registers if low in pairs and pairs[low].kind)
        if not members:
            raise fault(line.at, f"class `{halves.name}` has no aligned pair")
        self.classes[line.name] = RegisterClass(line.name, members, halves.name)


def _first_few(line: Declaration) -> Declaration:
    only_attributes(line, "count")
    count = number(line, "count", len(line.words))
    if not line.name or not 0 < count <= len(line.words):
        raise fault(line.at, f"write `variables CLASS = REGISTERS`, with a count from 1 to {len(line.words)}")
    return line._replace(words=line.words[:count])


def _stem(register: Register) -> str:
    return register.name.rstrip("0123456789")
