"""Every way to make a pack from others, or to store some bytes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import gcd
from typing import Literal, NamedTuple

from isa.forms import Op
from isa.select.lanes import Packed, is_mask
from isa.select.matching import assign, instruction
from isa.select.shuffles import Shuffle
from isa.semantics import Apply, Expr, Read, Store, apply, const
from isa.values import Register
from ppca.passes.vectorizing.matching import Match, Matcher
from ppca.passes.vectorizing.packs import TRUTH, ZERO, Cell, Pack, Packs, Use, is_invariant, varying
from ppca.passes.vectorizing.reductions import Reductions
from ppca.passes.vectorizing.values import VIEWS, Stream, Value, under


class Alignment(NamedTuple):
    """At the start of each pass, a stream's base plus `offset` is a multiple of `modulus`."""

    modulus: int
    offset: int


class Span(NamedTuple):
    """Bytes of a stream, in one pass."""

    stream: Stream
    offset: int
    size: int


Node = Pack | Span  # a span is to be stored


class Recipe(NamedTuple):
    """An `operation` has a stand-in for each use. A `sum` adds the halves of its first use to its second, if any.

    A `slide` takes its first `back` bytes from the end of its use in the column before, and the rest from its start.
    """

    kind: Literal["invariant", "history", "same", "halves", "operation", "slide", "sum", "store", "parts"]
    uses: tuple[Use, ...] = ()
    op: Op | None = None
    operands: tuple[Register, ...] = ()
    result: Register | None = None
    access: Span | None = None
    value: Expr | None = None  # that is loaded or stored
    saturated: frozenset[tuple[Value, int]] = frozenset()
    computes: Value | None = None  # in one of its lanes, unless it only moves bytes
    parts: tuple[Span, ...] = ()
    back: int = 0
    weight: int = 1  # how many operations it counts as

    @property
    def needs(self) -> tuple[Node, ...]:
        return () if self.kind == "history" else (*(use.pack for use in self.uses), *self.parts)

    @property
    def step(self) -> object:
        """Equal where one operation gives two packs."""
        return self.op, self.uses, self.access

    @property
    def slots(self) -> tuple[str, ...]:
        """Of an access, those that its pointer is good for."""
        op = next(iter(self.access.stream.accesses)) if self.access else self.op
        return op.form.slots if op else ()

    @property
    def overwritten(self) -> Use | None:
        return self.uses[self.operands.index(self.result)] if self.result in self.operands else None


def natural_alignment(stream: Stream) -> Alignment:
    """The source's own accesses are aligned."""
    widest = max(stream.accesses.values(), key=len)
    return Alignment(len(widest), widest.start)


class Recipes:
    def __init__(
        self,
        packs: Packs,
        matcher: Matcher,
        reductions: Reductions,
        alignments: Mapping[Stream, Alignment],
        reloads: bool,
    ) -> None:
        """With `reloads`, what a pass has loaded is not kept for the next, since a store may change it."""
        self.packs, self.matcher, self.reductions, self.alignments, self.reloads = (
            packs,
            matcher,
            reductions,
            alignments,
            reloads,
        )
        self.machine, self.of, self._plain = matcher.machine, cache(self._of), cache(self._plain_recipes)
        self._is_loaded, self._sources = cache(self._has_load), cache(self._sources_of)
        self.shuffles = defaultdict[int, list[Shuffle]](list)
        for each in matcher.repertoire.shuffles:
            self.shuffles[len(each.bytes)].append(each)
        self.stored: dict[tuple[Stream, int], Cell | None] = {}
        for stream in (each for each in packs.trip.streams if each.stores):
            for op, span in stream.accesses.items():
                for trip in range(packs.lanes):
                    cells = packs.in_order(packs.of(packs.trip.stored[op], trip))
                    self.stored |= {(stream, at + trip * stream.stride): c for at, c in zip(span, cells, strict=True)}

    @property
    def users(self) -> Counter[Value | Stream | None]:
        """How many operators read each value."""
        packs = self.packs
        values = under(*packs.trip.stored.values(), *packs.trip.recurrences.values())
        readers = {
            (packs.cell(arg, 0, 0), packs.trip.graph.lines.get(value))
            for value in values
            for arg in value.args
            if arg.width > 1 and value.op not in (*VIEWS, "later")
        }
        return Counter(cell.source for cell, _ in readers if cell.varies)

    def spans(self) -> Iterator[Span]:
        """All that is stored, in pieces that a register can hold."""
        left = dict.fromkeys(sorted(self.stored, key=lambda place: place[1]))
        while left:
            stream, offset = next(iter(left))
            size = gcd(self.packs.widest, offset - self.alignments[stream].offset)
            while not all((stream, at) in left for at in range(offset, offset + size)):
                size //= 2
            for at in range(offset, offset + size):
                del left[stream, at]
            yield Span(stream, offset, size)

    def _of(self, node: Node) -> Sequence[Recipe]:
        if isinstance(node, Span):
            return list(self._stores(node))
        found = self._plain(node)
        if not varying(node) or _is_mask(node) or self._is_loaded(node):
            return found
        return [*found, *self._halves(node), *(() if self._is_near(node) else self._gathered(node))]

    def _plain_recipes(self, pack: Pack) -> Sequence[Recipe]:
        if _is_mask(pack):
            return list(self._computed(pack))
        if not varying(pack):  # signs alone are not worth a register
            return [Recipe("invariant")] * is_invariant(pack)
        windows = self.packs.windows(pack)
        is_window = any(use.pack == pack for use in windows)
        found = [Recipe("same", (use,)) for use in windows if use.pack != pack]
        found += self._history(pack) if is_window else ()
        found += self._computed(pack) if self._is_worth_computing(pack, windows) else self._in_low_half(pack)
        # Bytes that lie in memory as they are wanted are not worth moving out of a window that takes several loads.
        thrifty = self._is_loaded(pack) or any(
            isinstance(cell.source, Stream) for use in windows for cell in use.pack if cell
        )
        moves: dict[tuple[frozenset[Pack], Span | None], Recipe] = {}
        for shuffle in self.shuffles[len(pack)]:
            if (inverse := self._inverse(shuffle, pack)) is not None:
                for recipe in self._shuffled(shuffle, pack, *inverse):
                    if recipe.access or not thrifty or all(self._is_at_hand(use.pack) for use in recipe.uses):
                        moves.setdefault((frozenset(use.pack for use in recipe.uses), recipe.access), recipe)
        single = {uses for uses, access in moves if len(uses) == 1 and not access}
        return [
            *found,
            *(each for (uses, access), each in moves.items() if access or not any(one < uses for one in single)),
        ]

    def _is_at_hand(self, pack: Pack) -> bool:
        """One load gives it, in this pass or in the one before."""
        return is_invariant(pack) or self._is_loaded(pack) or self._is_loaded(self.packs.following(pack) or pack)

    def _is_worth_computing(self, pack: Pack, windows: Sequence[Use]) -> bool:
        """A part of a window is taken from the whole, and one that straddles two from those."""
        if windows:
            return any(use.pack == pack and not use.straddles for use in windows)
        cells = [cell for cell in pack if cell and cell.varies and not cell.sign]
        return all(pack) and len(set(cells)) == len(cells)

    def _history(self, pack: Pack) -> Iterator[Recipe]:
        loaded = (cell for cell in pack if cell and isinstance(cell.source, Stream))
        reloaded = any(isinstance(c.source, Stream) and c.place in self.packs.touched[c.source] for c in loaded)
        if (following := self.packs.following(pack)) and not (reloaded and self.reloads):
            # A recurrence, or a window that slides on, is made from its own history.
            circular = any(
                cell and (isinstance(cell.source, Stream) or cell.source in self.packs.handed_on) for cell in pack
            )
            yield Recipe("history", (Use(following, share=not circular),))

    # ---- Computing

    def _computed(self, pack: Pack) -> Iterator[Recipe]:
        for size in (size for size in (1, 2, 4) if size < len(pack) or size == self.packs.word):
            parts = [pack[low : low + size] for low in range(0, len(pack), size)]
            lanes = {number: self.packs.lane(cells) for number, cells in enumerate(parts) if any(cells)}
            if found := {number: lane for number, lane in lanes.items() if lane}:
                distinct = len({*found.values()}) == len(lanes)
                yield from self._in_lanes(pack, len(parts), found) if distinct else ()
        if len(pack) == self.packs.word and not _is_mask(pack) and (lane := self.packs.lane(pack)):
            yield from self._from_wider(*lane)

    def _in_low_half(self, pack: Pack) -> Iterator[Recipe]:
        word = self.packs.word
        lane = self.packs.lane(pack[:word]) if len(pack) > word and all(pack[:word]) and not any(pack[word:]) else None
        if lane and self.reductions.of(lane[0]):
            yield from self._in_lanes(pack, 2, {0: lane})

    def _in_lanes(self, pack: Pack, count: int, lanes: Mapping[int, tuple[Value, int]]) -> Iterator[Recipe]:
        by_instruction = {value: self._matches(value, count) for value, _ in lanes.values()}
        first, *others = by_instruction.values()
        for packed in first:
            sized = packed.width * count == (len(pack) if _is_mask(pack) else packed.result.width) and len(
                packed.lanes
            ) > max(lanes)
            whole = not packed.sticky or len(lanes) == len(packed.lanes)  # or an idle lane might saturate
            if sized and whole and is_mask(packed.result, self.machine) == _is_mask(pack):
                for number in range(min(len(each.get(packed, ())) for each in (first, *others))):
                    chosen = {n: (by_instruction[value][packed][number], trip) for n, (value, trip) in lanes.items()}
                    yield from self._operation(packed, chosen, next(iter(lanes.values()))[0])

    def _matches(self, value: Value, count: int) -> Mapping[Packed, Sequence[Match]]:
        found, reductions = defaultdict(list), self.reductions.of(value)
        is_long = any(len(each.instruction.signs) > 2 for each in reductions)  # so one term at a time cannot win
        termwise = () if is_long else self.matcher.scalar(value) if count == 1 else self.matcher.lane_wise(value)
        for match in (*termwise, *reductions):
            found[match.instruction].append(match)
        return found

    def _operation(self, packed: Packed, lanes: Mapping[int, tuple[Match, int]], value: Value) -> Iterator[Recipe]:
        operands: dict[Register, list[Cell | None]] = {}
        for register, low, width in (field for lane in packed.lanes for field in lane):
            size = (
                max(low + width, len(operands.get(register, ())))
                if is_mask(register, self.machine)
                else register.width // 8
            )
            operands[register] = [None] * size
        for number, (match, trip) in lanes.items():
            for (register, low, width), given in zip(packed.lanes[number], match.inputs, strict=True):
                if given and is_mask(register, self.machine):
                    places = [(bit, self.packs.truth(given, trip)) for bit in range(low, low + width)]
                else:
                    places = [(low // 8 + n, self.packs.cell(given, trip, n)) for n in range(width // 8) if given]
                for place, cell in places:
                    if operands[register][place] not in (None, cell):
                        return
                    operands[register][place] = cell
        saturated = frozenset((each, trip) for match, trip in lanes.values() for each in match.saturated)
        uses = tuple(Use(tuple(cells)) for cells in operands.values())
        yield Recipe("operation", uses, packed.op, tuple(operands), packed.result, saturated=saturated, computes=value)

    def _from_wider(self, value: Value, trip: int) -> Iterator[Recipe]:
        """A word as the low half of a reduction's result, or as the sum of both halves."""
        packs, word = self.packs, self.packs.word
        if packs.widest > word and self.reductions.of(value):
            yield Recipe("same", (Use((*packs.of(value, trip), *[None] * word), 0),))
        if packs.widest > word and (halves := self.reductions.halves(value)):
            first, second, rest = halves
            uses = (
                Use((*packs.of(first, trip), *packs.of(second, trip))),
                *([Use(packs.of(rest, trip))] if rest else ()),
            )
            yield Recipe("sum", uses, self._adder(len(uses) + 1), computes=value)

    def _adder(self, count: int) -> Op | None:
        machine = self.machine
        total, a, b = (Read(machine.variable(f"?{n}", machine.kinds(machine.word)[0])) for n in range(3))
        both = Apply("add", (a, b), machine.word)
        three = assign(machine, total.register, Apply("add", (total, both), machine.word), machine.flags)
        return three if three and count > 2 else assign(machine, total.register, both, machine.flags)

    # ---- Moving bytes

    def _inverse(self, shuffle: Shuffle, pack: Pack) -> tuple[dict[Register, Pack], Span | None] | None:
        """The operands, and the access, with which it gives `pack`."""
        wanted: dict[Register | None, dict[int, Cell]] = {}
        for cell, byte in zip(pack, shuffle.bytes, strict=True):
            if byte is None:
                if cell is not None and cell != ZERO:
                    return None
                continue
            own = wanted.setdefault(byte.register, {})
            if cell is not None:
                if byte.sign and not cell.sign:
                    return None
                cell = cell._replace(sign=False) if byte.sign else cell
                if own.setdefault(byte.number, cell) != cell:
                    return None
        access = self._access(wanted[None], shuffle.load.width // 8) if shuffle.load else None
        operands = {each: tuple(map(cells.get, range(each.width // 8))) for each, cells in wanted.items() if each}
        return (operands, access) if access or not shuffle.load else None

    def _access(self, cells: Mapping[int, Cell], size: int) -> Span | None:
        order = self.packs.in_order(range(size))
        match list({(cell.source, cell.place - order[number], cell.sign) for number, cell in cells.items()}):
            case [(Stream() as stream, int(offset), False)] if self._is_aligned(span := Span(stream, offset, size)):
                return span if self.packs.touched[stream].issuperset(range(offset, offset + size)) else None
        return None

    def _is_aligned(self, span: Span) -> bool:
        modulus, offset = self.alignments[span.stream]
        return span.size <= modulus and (span.offset - offset) % span.size == 0

    def _shuffled(
        self, shuffle: Shuffle, pack: Pack, operands: Mapping[Register, Pack], access: Span | None
    ) -> Iterator[Recipe]:
        """From windows, invariants and what one load gives."""
        choices: list[tuple[Use, ...]] = [()]
        for wanted in operands.values():
            if wanted == pack or not (access or any(wanted)) or not (sources := self._sources(wanted)):
                return
            choices = [(*earlier, use) for earlier in choices for use in sources if use.pack != pack]
        if len(operands) > 1 and _splits_a_value(operands.values()):
            return
        for uses in choices:
            yield Recipe("operation", uses, shuffle.op, tuple(operands), shuffle.result, access, shuffle.value)

    def _sources_of(self, pack: Pack) -> Sequence[Use]:
        windows = [use for use in self.packs.windows(pack) if not use.straddles]
        return windows or [Use(pack)] * (is_invariant(pack) or self._is_loaded(pack))

    def _has_load(self, pack: Pack) -> bool:
        if any(cell and isinstance(cell.source, Value) for cell in pack):
            return False
        loads = (each for each in self.shuffles[len(pack)] if each.load)
        return any((found := self._inverse(each, pack)) and not found[0] for each in loads)

    def _halves(self, pack: Pack) -> Iterator[Recipe]:
        word = self.packs.word
        if len(pack) == 2 * word and not any(use.pack != pack for use in self.packs.windows(pack)):
            joining = (s for s in self.shuffles[len(pack)] if [b and b.number for b in s.bytes] == [*range(word)] * 2)
            yield Recipe("halves", (Use(pack[:word]), Use(pack[word:])), next((each.op for each in joining), None))

    def _gathered(self, pack: Pack) -> Iterator[Recipe]:
        """By two shuffles in turn, where no one will do."""
        for shuffle in (each for each in self.shuffles[len(pack)] if not each.load):
            operands, _ = self._inverse(shuffle, pack) or ({}, None)
            supplied = {sum(bool(b and b.register == each) for b in shuffle.bytes) for each in operands}
            resizes = len(operands) == 1 and next(iter(operands)).width != shuffle.result.width
            evenly = len(operands) == 2 and len(supplied) == 1 and not _splits_a_value(operands.values())
            if (resizes or evenly) and all(map(any, operands.values())) and all(map(self._is_near, operands.values())):
                yield Recipe(
                    "operation", tuple(map(Use, operands.values())), shuffle.op, tuple(operands), shuffle.result
                )

    def _is_near(self, pack: Pack) -> bool:
        word = self.packs.word
        return bool(self._plain(pack) or (len(pack) > word and self._plain(pack[:word]) and self._plain(pack[word:])))

    # ---- Storing

    def _stores(self, span: Span) -> Iterator[Recipe]:
        stream, offset, size = span
        cells = self.packs.in_order([self.stored[stream, at] for at in range(offset, offset + size)])
        for op, register, value, low in _storing(self.matcher, size) if self._is_aligned(span) else ():
            pack = (*[None] * low, *cells, *[None] * (register.width // 8 - low - size))
            yield Recipe("store", (Use(pack),), op, (register,), access=span, value=value)
        if size > 1:
            yield Recipe("parts", parts=(Span(stream, offset, size // 2), Span(stream, offset + size // 2, size // 2)))


def _splits_a_value(operands: Iterable[Pack]) -> bool:
    """No value is worth putting together from two registers."""
    lanes = [
        {cell[:2] for cell in pack if cell and cell.varies and isinstance(cell.source, Value)} for pack in operands
    ]
    return len(lanes) > 1 and bool(set.intersection(*lanes))


def _is_mask(pack: Pack) -> bool:
    return any(cell and cell.byte == TRUTH for cell in pack)


def _storing(matcher: Matcher, size: int) -> Iterator[tuple[Op, Register, Expr, int]]:
    """The stores of so many bytes, each with the lowest that it takes of its register."""
    machine = matcher.machine
    register = machine.variable("?", machine.kinds(max(machine.word, 8 * size))[0])
    for low in range(0, register.width // 8, size):
        value = apply("slice", (Read(register), const(8 * low, 32)), 8 * size)
        pointers = (Read(machine.variable("?address", kind)) for kind in machine.kinds(machine.word))
        if op := next(
            filter(None, (instruction(machine, [Store(each, value)], machine.flags) for each in pointers)), None
        ):
            yield op, register, value, low
