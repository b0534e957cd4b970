"""What an operand can be: a register, a variable standing for one, or an immediate."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import NamedTuple

from isa.records import record

Unit = str
"""The smallest piece of state that is written alone: a plain register, half of a pair, one flag.

A machine's units bear its registers' names. A variable's begin with `%`, so the two never meet."""
Units = frozenset[Unit]
NOTHING: Units = frozenset()

HERE = "."  # the pseudo-symbol for the address of the statement that uses it


def is_formula(symbol: str) -> bool:
    """Whether a symbol is an expression that is no sum, such as `((end-start)/4)` or `hi(table)`."""
    return symbol.endswith(")")


def is_virtual(unit: Unit) -> bool:
    return unit[0] == "%"


class Register(NamedTuple):
    name: str
    width: int
    units: tuple[Unit, ...]  # least significant first; none for a register that always reads zero
    kind: str = ""  # the class it is allocated from, or "" for one that is never renamed

    @property
    def virtual(self) -> bool:
        return any(map(is_virtual, self.units))

    def __str__(self) -> str:
        return self.name


@record()
class Immediate:
    """A constant plus multiples of symbols' addresses.

    A formula is a symbol. The symbols in it stand beside it with the multiple 0, so that they are seen to be used.
    """

    constant: int
    symbols: tuple[tuple[str, int], ...] = ()
    text: str = field(default="", compare=False)  # as it was typed, where that may be printed again

    @staticmethod
    def address_of(symbol: str) -> "Immediate":
        return Immediate(0, ((symbol, 1),))

    @property
    def symbol(self) -> str | None:
        """The symbol of `symbol + constant`."""
        return self.symbols[0][0] if len(self.symbols) == 1 and self.symbols[0][1] == 1 else None

    @property
    def through_stub(self) -> bool:
        """Whether a jump to it may pass through the linker's stub, and end at another file's definition."""
        return "@PLT" in self.text or any(name.endswith(("@GDPLT", "@LDPLT")) for name, _ in self.symbols)

    @property
    def is_bare_sum(self) -> bool:
        """Of several terms, which ppca has yet to spell."""
        return not self.text and bool(self.symbols) and (bool(self.constant) or len(self.symbols) > 1)

    def resolve(self, addresses: Mapping[str, int]) -> int:
        return self.constant + sum(addresses[name] * times for name, times in self.symbols)

    def __str__(self) -> str:
        if self.text:
            return self.text
        terms = [
            ("-" if times < 0 else "+") + (name if abs(times) == 1 else f"{abs(times)}*{name}")
            for name, times in sorted(self.symbols, key=lambda term: term[1] < 0)  # LLVM cannot negate an address
            if times
        ]
        if self.constant or not terms:
            terms.append(f"{self.constant:+}")
        return "".join(terms).removeprefix("+")


Value = Register | Immediate


class Scope(NamedTuple):
    """What the names in an operation's text mean."""

    register: Callable[[str], Register | None]
    evaluate: Callable[[str], Immediate | None]
    homonyms: bool = False  # after `#` or as a jump's target, a register's name is a symbol's
