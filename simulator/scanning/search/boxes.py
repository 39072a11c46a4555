"""A rectangle of cells that stands above the floor."""

from __future__ import annotations

from dataclasses import dataclass

DEPTH = 100
"""An emission ends where it is this far below its own mean level."""
CONTRAST = 3
"""What stands less above another's splatter is a part of it."""
_BLUR = 200
SPLATTERS = 8
DROWNED = 10
"""Splatter this far above the floor could hide another emission."""
CLICK = 0.07
"""A sudden start spreads this share of the power, over the squared distance in bins."""


@dataclass
class Box:
    """Rows `start` to `stop` and columns `low` to `high`, the latter of each excluded."""

    start: int
    stop: int
    low: int
    high: int
    energy: float = 0
    """The sum of its cells above the floor."""
    contrast: float = 1
    """Its mean over the floor and the splatter that it stands on."""
    fading: float = 1
    """The level of its first half over that of its second."""
    skirt: tuple[int, int] = (0, 0)
    """The columns in which its splatter doubles the floor."""
    drowned: tuple[int, int] = (0, 0)
    """Those in which it would hide another emission."""
    is_train: bool = False
    empty: int = 0
    """The cells that lie between its pieces."""

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def columns(self) -> int:
        return self.high - self.low

    @property
    def area(self) -> int:
        return self.rows * self.columns

    @property
    def filled(self) -> int:
        return self.area - self.empty

    @property
    def splatters(self) -> bool:
        return self.level > SPLATTERS

    @property
    def is_dirty(self) -> bool:
        """Whether its splatter reaches well beyond it."""
        return self.skirt[1] - self.skirt[0] > 1.5 * self.columns + 8

    @property
    def unknown(self) -> tuple[int, int]:
        """The columns that are not free for its splatter: all near it, and further only if high."""
        low = max(self.skirt[0], self.low - self.columns // 3)
        high = min(self.skirt[1], self.high + self.columns // 3)
        return min(low, self.drowned[0]), max(high, self.drowned[1])

    @property
    def power(self) -> float:
        return self.energy / self.rows

    @property
    def level(self) -> float:
        """Its mean above the floor."""
        return self.power / self.columns

    @property
    def cells(self) -> tuple[slice, slice]:
        return slice(self.start, self.stop), slice(self.low, self.high)

    @property
    def blur(self) -> float:
        """By how many rows its ends can be wrong, which for a faint and narrow box is many."""
        return _BLUR / (self.columns * max(min(self.contrast - 1, self.level), 0.1) ** 2)

    def shared_rows(self, other: Box) -> int:
        """Or minus the rows between the two."""
        return min(self.stop, other.stop) - max(self.start, other.start)

    def distance(self, other: Box) -> int:
        """The columns between the two, or minus those that they share."""
        return max(self.low, other.low) - min(self.high, other.high)

    def take(self, other: Box) -> None:
        """Grow around `other`."""
        if other.start >= self.stop:
            self.fading = self.level / other.level
        filled = self.filled + other.filled
        self.start = min(self.start, other.start)
        self.stop = max(self.stop, other.stop)
        self.low = min(self.low, other.low)
        self.high = max(self.high, other.high)
        self.empty = max(self.area - filled, 0)
        self.energy += other.energy
        self.contrast = max(self.contrast, other.contrast)
        self.skirt = (min(self.skirt[0], other.skirt[0]), max(self.skirt[1], other.skirt[1]))
        self.drowned = (
            min(self.drowned[0], other.drowned[0]),
            max(self.drowned[1], other.drowned[1]),
        )
