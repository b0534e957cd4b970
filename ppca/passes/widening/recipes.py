"""How the packs of one column differ from those of a word: in their order, their accesses and their history."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

from isa.select.columns import is_scalar, slide
from isa.select.lanes import Packed
from isa.select.shuffles import Byte, Shuffle
from isa.semantics import Load, Read
from isa.values import Register
from ppca.passes.vectorizing.matching import Match, Matcher
from ppca.passes.vectorizing.packs import ZERO, Pack, Packs, Use, varying
from ppca.passes.vectorizing.recipes import Alignment, Recipe, Recipes, Span
from ppca.passes.vectorizing.reductions import Reductions
from ppca.passes.vectorizing.values import EXTENSIONS, Stream, Value


class ColumnPacks(Packs):
    def order_at(self, pitch: int) -> Sequence[int]:
        """Widening parts the even lanes from the odd."""
        return [*range(0, self.lanes, 2), *range(1, self.lanes, 2)] if pitch > 1 else range(self.lanes)

    def block_of(self, span: Span) -> Span | None:
        """The bytes that are accessed with a word, so that those of all columns fill whole vectors."""
        stream, size = span.stream, self.advance(span.stream)
        starts = range(span.offset + self.word - size, span.offset + 1, self.word)
        whole = (start for start in starts if self.touched[stream].issuperset(range(start, start + size)))
        return next((Span(stream, start, size) for start in whole), None) if span.size == self.word else None


class ColumnRecipes(Recipes):
    packs: ColumnPacks

    def __init__(
        self, packs: ColumnPacks, matcher: Matcher, reductions: Reductions, carried: Collection[Pack], thrifty: bool
    ) -> None:
        """`carried` are the packs of the accumulators. If `thrifty`, only constants are held in scalars."""
        alignments = {each: Alignment(packs.word, min(packs.touched[each])) for each in packs.trip.streams}
        super().__init__(packs, matcher, reductions, alignments, reloads=True)
        self.carried, self.thrifty, self._slides = carried, thrifty, cache(self._find_slides)
        machine, word = self.machine, packs.word
        self.column = machine.variable("?", machine.kinds(machine.word)[0])
        load = Load(Read(self.column), machine.word)
        access = next(op for stream in packs.trip.streams for op in stream.accesses)
        self.shuffles[word].append(Shuffle(access, self.column, load, tuple(Byte(None, n) for n in range(word)), load))

    def _plain_recipes(self, pack: Pack) -> Sequence[Recipe]:
        return list(self._usable((*super()._plain_recipes(pack), *self._slides(pack), *self._as_half(pack))))

    def _gathered(self, pack: Pack) -> Iterator[Recipe]:
        return self._usable(super()._gathered(pack))

    def _as_half(self, pack: Pack) -> Iterator[Recipe]:
        """Only a pair can be extended into."""
        nothing, is_extended = (None,) * len(pack), any(cell and (cell.sign or cell == ZERO) for cell in pack)
        if len(pack) == self.packs.word and varying(pack) and is_extended:
            yield from (Recipe("same", (Use(whole, n),)) for n, whole in enumerate((pack + nothing, nothing + pack)))

    def _usable(self, recipes: Iterable[Recipe]) -> Iterator[Recipe]:
        return (each._replace(weight=self._weight(each)) for each in recipes if self._suits_scalars(each))

    def _weight(self, recipe: Recipe) -> int:
        """An instruction takes the room of two, if two of it do not fit a packet though they have the slots."""
        if recipe.kind != "operation" or recipe.access or not (recipe.op and recipe.result):
            return 1
        is_double = len(recipe.op.form.slots) == 2 and self.machine.packing.form_fault([recipe.op] * 2)
        return 2 if is_double or len(recipe.result.units) > 1 else 1

    def _suits_scalars(self, recipe: Recipe) -> bool:
        """A scalar operand is the same in all columns."""
        operands = zip(recipe.operands, recipe.uses, strict=False)
        cells = (cell for stand_in, use in operands if is_scalar(stand_in, self.machine) for cell in use.pack if cell)
        return not any(cell.source if self.thrifty else cell.varies for cell in cells)

    def _matches(self, value: Value, count: int) -> dict[Packed, list[Match]]:
        found: dict[Packed, list[Match]] = {}
        shifted = self._by_shift(value)
        for match in (*self.matcher.lane_wise(shifted or value), *self.reductions.of(value)):
            found.setdefault(match.instruction, []).append(match)
        return found

    def _by_shift(self, value: Value) -> Value | None:
        """A field as the low bits of a shift, whose amount can be an operand."""
        graph, field = self.packs.graph, value.args[0] if value.op in EXTENSIONS else value
        if field.op != "slice" or not (low := field.args[1].constant):
            return None
        whole = field.args[0]
        if field is not value and (low + field.width != whole.width or value.width > whole.width):
            return None
        shift = "lsr" if value.op == "zext" else "asr"
        return graph.slice(graph.make(shift, (whole, graph.number(low, whole.width)), whole.width), 0, value.width)

    def _shuffled(
        self, shuffle: Shuffle, pack: Pack, operands: Mapping[Register, Pack], access: Span | None
    ) -> Iterator[Recipe]:
        """Few shuffles have one operand, so one with two may be given the same for both."""
        needed = [each for each in operands.values() if any(each)]
        if len(needed) == 1 < len(operands) and needed[0] != pack:
            for use in (each for each in self._sources(needed[0]) if each.pack != pack):
                yield Recipe("operation", (use,) * len(operands), shuffle.op, tuple(operands), shuffle.result)
        yield from super()._shuffled(shuffle, pack, operands, access)

    def _from_wider(self, value: Value, trip: int) -> Iterator[Recipe]:
        """The halves of a pair are no nearer to each other than any two vectors."""
        yield from ()

    # ---- From column to column

    def _history(self, pack: Pack) -> Iterator[Recipe]:
        if pack in self.carried:
            yield from super()._history(pack)

    def _find_slides(self, pack: Pack) -> Sequence[Recipe]:
        packs, found = self.packs, []
        for back in range(1, len(pack) + 1) if len(pack) == packs.word else ():
            early = [cell._replace(sign=False) for cell in pack[:back] if cell and cell.varies]
            late = {cell._replace(sign=False) for cell in pack[back:] if cell}
            is_history = early and packs.first_values.keys() >= {*early} and late.isdisjoint(packs.first_values)
            if is_history and (ending := packs.following(pack[:back])) and (move := slide(self.machine, back)):
                found.append(Recipe("slide", (Use((*pack[back:], *ending)),), move.op, back=back))
        return found

    def _sources_of(self, pack: Pack) -> Sequence[Use]:
        """A word that straddles two of a stream cannot be loaded, so its bytes are moved instead."""
        found = super()._sources_of(pack)
        is_stranded = _is_of_streams(pack) and not any(self._is_loaded(use.pack) for use in found)
        return [Use(pack)] if self._slides(pack) else [*found, *[Use(pack)] * is_stranded]

    def _is_at_hand(self, pack: Pack) -> bool:
        return bool(self._slides(pack)) or super()._is_at_hand(pack)

    # ---- Memory

    def _is_aligned(self, span: Span) -> bool:
        return bool(self.packs.block_of(span))

    def _stores(self, span: Span) -> Iterator[Recipe]:
        if self._is_aligned(span):
            cells = tuple(self.stored[span.stream, at] for at in range(span.offset, span.offset + span.size))
            yield Recipe("store", (Use(cells),), next(iter(span.stream.accesses)), (self.column,), access=span)
        elif span.size > self.packs.word:
            yield from (each for each in super()._stores(span) if each.kind == "parts")


def _is_of_streams(pack: Pack) -> bool:
    return any(pack) and all(isinstance(cell.source, Stream) for cell in pack if cell)
