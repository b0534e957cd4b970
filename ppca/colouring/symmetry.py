"""Which colours are interchangeable, so that the search need try only one of them.

In a plain graph all unused colours are. Here two colours may differ in who can take them, and exchanging the
low halves of two pairs makes sense only if the high halves change places too. So an exchange is guessed by
following the relations, and believed only if it maps every domain and every relation onto itself.
"""

from ppca.colouring.bitsets import bitset
from ppca.colouring.partial import PartialColouring, Partners, partner_tables


class Symmetries:
    """The exchanges that preserve what is left to colour in `root`, and which colours are `priced`."""

    def __init__(self, root: PartialColouring, priced: int) -> None:
        left, constraints = root.uncoloured, root.constraints
        self._traits = [(takers & left, priced >> colour & 1) for colour, takers in enumerate(root.open)]
        # A relation with a coloured end has already done all it can to the other end's domain.
        live = [ends for ends in constraints.pairs if all(left >> end & 1 for end in ends)]
        self._relations = list(dict.fromkeys(constraints.pairs[ends] for ends in live))
        self._tables = [table for allowed in self._relations for table in partner_tables(allowed)]
        self._moved: dict[tuple[int, int], int] = {}

    def alike(self, first: int, second: int, used: int) -> bool:
        """Whether some symmetry exchanges two colours and leaves the `used` ones alone."""
        if (first, second) not in self._moved:
            exchange = guess_exchange(first, second, self._tables)
            self._moved[first, second] = bitset(exchange) if self._preserves_all(exchange) else 0
        moved = self._moved[first, second]
        return moved != 0 and not moved & used

    def _preserves_all(self, exchange: dict[int, int]) -> bool:
        return all(self._traits[a] == self._traits[b] for a, b in exchange.items()) and all(
            (exchange.get(a, a), exchange.get(b, b)) in allowed for allowed in self._relations for a, b in allowed
        )


def guess_exchange(first: int, second: int, tables: list[Partners]) -> dict[int, int]:
    """Swap two colours, and with them the colours that the relations give them as partners."""
    exchange = {first: second, second: first}
    swaps = [(first, second)]
    for a, b in swaps:
        for table in tables:
            of_a, of_b = set(table.get(a, ())), set(table.get(b, ()))
            only_a, only_b = sorted(of_a - of_b - exchange.keys()), sorted(of_b - of_a - exchange.keys())
            for c, d in zip(only_a, only_b, strict=False):
                exchange |= {c: d, d: c}
                swaps.append((c, d))
    return exchange
