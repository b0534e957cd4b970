"""An allowance of search steps. Counting work rather than time makes every search repeatable."""

from dataclasses import dataclass


@dataclass(slots=True)
class Effort:
    left: int
    whole: "Effort | None" = None

    @property
    def exhausted(self) -> bool:
        return self.left <= 0 or (self.whole is not None and self.whole.exhausted)

    def spend(self, steps: int) -> bool:
        """Whether anything was left to pay with."""
        if self.left <= 0:
            return False
        self.left -= steps
        return self.whole is None or self.whole.spend(steps)

    def share(self, parts: int) -> "Effort":
        """One of so many equal parts of what is left. What it does not spend stays here."""
        return Effort(-(-self.left // parts), self)
