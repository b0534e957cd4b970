"""One program's symbols and code addresses as terms.

A label is the same term in both programs, so pointers compare by label. An address that has no label,
such as a return address, is a term of this program's own.
"""

from collections.abc import Callable
from functools import cache

from isa.assembly.layout import HERE as DOT
from isa.semantics import signed
from isa.values import Immediate
from ppca.check.listing import Listing
from ppca.check.symbolic.algebra import equal, extract
from ppca.check.symbolic.linear import displace, from_parts, parts, split, subtract, total
from ppca.check.symbolic.memory import Memory, size_of
from ppca.check.symbolic.terms import Term


class Addresses:
    def __init__(self, listing: Listing, memory: Memory, side: str) -> None:
        self.listing, self.memory, self.side = listing, memory, side
        self.pool, self.word = memory.pool, listing.machine.word
        self.code: dict[Term, int] = {}
        self.return_addresses: set[Term] = set()
        self.tables: dict[str, tuple[Term, ...]] = {}

    def of_packet(self, position: int) -> Term:
        term = self.pool.named("symbol", f"packet {position} of the {self.side}", self.word)
        self.code[term] = position
        return term

    def of_counter(self, position: int) -> Term:
        """A packet's address as data. It is one term in both programs if it is as far into the same routine."""
        listing = self.listing
        if (start := listing.start_of(position)) is None:
            return self.of_packet(position)
        distance = listing.offset(position) - listing.offset(start)
        term = self.pool.named("symbol", f"{listing.names[start]}{distance:+}", self.word)
        self.code[term] = position
        return term

    def of_return(self, position: int) -> Term:
        """The address that the call at `position` returns to. It locates nothing if no packet follows."""
        term = self.pool.named("symbol", f"the return from {position} of the {self.side}", self.word)
        self.return_addresses.add(term)
        following = self.listing.after(position, self.listing.slots(position) + 1)
        if following is not None:
            self.code[term] = following
        return term

    def of_symbol(self, name: str) -> Term:
        listing = self.listing
        definition = listing.definitions.get(name)
        if definition and DOT not in dict(definition.symbols) and name not in listing.weak:
            return self.value(definition, self.pool.const(0, self.word))
        term = self.pool.named("symbol", listing.aliases.get(name, name), self.word)
        if default := (definition and definition.symbol != DOT and definition.symbol) or listing.weak_aliases.get(name):
            self.memory.provenance.aliases[term] = self.of_symbol(default)
        if self.side == "source" and (place := listing.variables.get(name)):
            self.memory.provenance.places[term] = place
        if name in listing.labels:
            self.code[term] = listing.labels[name]
        return term

    def value(self, immediate: Immediate, here: Term) -> Term:
        symbols = [(here if name == DOT else self.of_symbol(name), times) for name, times in immediate.symbols]
        return total([(here, 0), *symbols], immediate.constant)

    def locate(self, term: Term) -> int | None:
        """The packet at an address."""
        if term.op != "sum":
            return self.code.get(term)
        if term.args[0] not in self.code:
            return None
        base, offset = split(term)
        return self.listing.displaced(self.code[base], offset) if base in self.code else None

    def table_at(self, address: Term) -> str | None:
        """The constant data, or the jump table, that an address lies in."""
        names = [atom.data.name for atom, times in parts(address)[1] if times == 1 and atom.is_variable("symbol")]
        listing = self.listing
        fixed = len(names) == 1 and (names[0] in listing.constants or names[0] in listing.jump_tables)
        return names[0] if fixed else None

    def is_dispatch(self, value: Term) -> bool:
        """Whether it is an entry of a jump table, or the address of one: left over from a computed jump."""
        tables = self.listing.jump_tables
        contents = [self.tables[label] for label in tables if label in self.tables]
        return self.table_at(value) in tables or any(
            atom.op == "table" and atom.data in contents for atom, _ in parts(value)[1]
        )

    def read_table(self, label: str, address: Term, width: int) -> Term:
        return self.memory.look_up(self.table(label), subtract(address, self.of_symbol(label)), width)

    def table(self, label: str) -> tuple[Term, ...]:
        if label not in self.tables:
            self.tables[label] = self._content(label)
        return self.tables[label]

    def _content(self, label: str) -> tuple[Term, ...]:
        cells: list[Term] = []
        for data in self.listing.data[label]:
            order = range(data.size) if self.memory.endian == "little" else range(data.size - 1, -1, -1)
            for value in data.values:
                if value.symbols and data.size * 8 <= self.word:
                    term = self.value(value, displace(self.of_symbol(label), len(cells)))
                else:
                    term = self.pool.const(value.constant, 8 * data.size)
                cells += [extract(term, 8 * index, 8) for index in order]
            cells += [self.pool.const(byte, 8) for byte in data.content + bytes(data.zeros)]
        return tuple(cells)

    def cases(self, target: Term) -> list[tuple[Term, Term]]:
        """For a jump through a table of labels: each entry's condition and target."""
        table = next((atom for atom, _ in parts(target)[1] if atom.op == "table"), None)
        if table is None:
            return []
        size = size_of(table)
        constant, atoms = parts(table.args[0])
        steps = {atom: signed(times, self.word) for atom, times in atoms}
        scale = 1 if any(times % size for times in (constant, *steps.values())) else size
        scaled = {atom: times // scale for atom, times in steps.items()}
        index = from_parts(self.pool, signed(constant, self.word) // scale, scaled, self.word)
        cases = []
        for offset in range(0, len(table.data) - size + 1, size):
            entry = self.memory.look_up(table.data, self.pool.const(offset, self.word), table.width)
            chosen = equal(index, self.pool.const(offset // scale, self.word))
            cases.append((chosen, self.memory.substitution({table: entry})(target)))
        return cases if any(self.locate(target) is not None for _, target in cases) else []


def common_constants(source: Addresses, output: Addresses) -> Callable[[Term], tuple[Term, ...] | None]:
    """For `Memory.constant`. A table that holds labels of code is each program's own."""

    @cache
    def content(symbol: Term) -> tuple[Term, ...] | None:
        name = symbol.data.name if symbol.is_variable("symbol") else ""
        holders = [side for side in (source, output) if name in side.listing.data]
        if not holders or any(name not in side.listing.constants for side in holders):
            return None
        if any(side.listing.mentions(name) & side.listing.labels.keys() for side in holders):
            return None
        first, *others = (side.table(name) for side in holders)
        return first if all(other == first for other in others) else None

    return content
