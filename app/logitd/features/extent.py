"""Where a feature's numbers lay in training, and which numbers count as far outside that."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from logitd.common.stored import Stored, ensure
from logitd.core.arrays import Floats

_MOST_STRETCH = 10
_ENOUGH_ROWS = 200  # to take it that a column is never negative, or only 0 and 1


class ShardExtent(NamedTuple):
    """Of one shard's numbers, without its gaps."""

    low: float
    high: float
    total: float
    n_known: int

    @classmethod
    def of(cls, values: Floats) -> Self:
        if math.isnan(total := values.sum()):
            total = (values := values[~np.isnan(values)]).sum()
        low, high = values.min(initial=math.inf), values.max(initial=-math.inf)
        return cls(float(low), float(high), float(total), len(values))


class Extent(Stored):
    low: float
    mean: float
    high: float
    floor: float | None = None  # what the column evidently cannot be below, or above
    ceiling: float | None = None

    def model_post_init(self, _: Any) -> None:
        ensure(self.low <= self.mean <= self.high, "a feature's extent is out of order")

    @classmethod
    def joined(cls, shards: Iterable[ShardExtent], is_flag: bool = False) -> Self | None:
        """None if no row had a number."""
        lows, highs, totals, counts = zip(*shards, strict=True)
        if not sum(counts):
            return None
        low, high = min(lows), max(highs)
        mean = min(max(sum(totals) / sum(counts), low), high)
        floor = 0.0 if low >= 0 and sum(counts) >= _ENOUGH_ROWS else None
        ceiling = 1.0 if is_flag and floor is not None else None
        return cls(low=low, mean=mean, high=high, floor=floor, ceiling=ceiling)

    @property
    def limits(self) -> tuple[float, float]:
        """Numbers beyond these are far outside. A constant gives no scale to judge by, and has no effect."""
        if self.low == self.high:
            return -math.inf, math.inf
        below, above = self.mean - self.low, self.high - self.mean
        low, high = self.low - _margin(below, above), self.high + _margin(above, below)
        return low if self.floor is None else max(low, self.floor), self.ceiling or high


def _margin(reach: float, opposite: float) -> float:
    """Past one end of the range, from how far that end and the opposite one are from the mean.

    It is at least half the range. The long side of a skewed column, such as an amount of money, gets more:
    there a new record is often several times the old one.
    """
    stretch = reach / opposite if reach < _MOST_STRETCH * opposite else _MOST_STRETCH
    return max((reach + opposite) / 2, reach * stretch)
