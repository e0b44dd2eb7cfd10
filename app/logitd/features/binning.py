"""A feature of a scorecard: a few bins, which take the place of the feature's own terms.

A binning is a lookup of one axis, which is a number's intervals or groups of levels. As in any lookup, a value
that has no bin gets the average effect, which is 0 points.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from logitd.common.stored import Stored, ensure, rises
from logitd.core.arrays import Floats, Ints
from logitd.core.chains import Chain
from logitd.core.method import Trend
from logitd.features.axes import GAP, Axis, NumberAxis
from logitd.features.categorical import CategoricalFeature
from logitd.features.feature import Feature
from logitd.features.lookup import Lookup
from logitd.features.numeric import NumericFeature

Points = Annotated[int, Field(gt=-(2**31), lt=2**31)]

_KEPT_RISE = 0.3  # the share of the rise between two bins that is expected to remain beside other features
# In log-odds, a step's spread under C=1. It grows by a share of any rise beyond the usual.
_LEAST_SPREAD, _SPREAD_PER_RISE, _USUAL_RISE = 0.2, 0.5, 1.0
_NAMED_LEVELS = 6  # in a group's label


class Intervals(NumberAxis):
    """Intervals that hold their low edges, and then a position for each special value."""

    kind: Literal["intervals"] = "intervals"
    edges: list[float]
    special: list[float] = []  # noqa: RUF012 (pydantic copies it)

    def model_post_init(self, _: Any) -> None:
        ensure(rises(self.edges) and rises(self.special), "a feature's bins are malformed")

    @property
    def n_intervals(self) -> int:
        return len(self.edges) + 1

    @property
    def size(self) -> int:
        return self.n_intervals + len(self.special) + self.has_gaps

    def steps(self) -> tuple[list[float], list[int]]:
        own = {value: position for position, value in enumerate(self.special, self.n_intervals)}
        edges = sorted({*self.edges, *own, *(math.nextafter(value, math.inf) for value in own)})
        return self._with_gaps(edges, [0, *(own.get(edge, bisect_right(self.edges, edge)) for edge in edges)])

    def labels(self, feature: Feature) -> list[str]:
        assert isinstance(feature, NumericFeature)
        ends = pairwise(["-inf", *map(feature.written, self.edges), "inf"])
        intervals = [f"{'(' if low == '-inf' else '['}{low}, {high})" for low, high in ends]
        return [*intervals, *map(feature.written, self.special)] + [GAP] * self.has_gaps

    def usual_inputs(self, shares: Floats) -> set[float]:
        """Both sides of each edge, so that a chart shows steps."""
        return {*self.edges, *(math.nextafter(edge, -math.inf) for edge in self.edges), *self.special}


class LevelGroups(Axis):
    """Groups of a categorical feature's levels."""

    kind: Literal["groups"] = "groups"
    groups: list[int]  # of each level
    special: list[int] = []  # noqa: RUF012 (the levels that were asked to stand alone)

    def model_post_init(self, _: Any) -> None:
        numbers = set(self.groups)
        are_sound = numbers == set(range(len(numbers))) and rises([-1, *self.special, len(self.groups)])
        ensure(numbers and are_sound, "a feature's groups are malformed")

    @property
    def size(self) -> int:
        return max(self.groups) + 1

    def steps(self) -> tuple[list[float], list[int]]:
        return list(map(float, range(1, len(self.groups) + 1))), [*self.groups, self.size]

    def positions(self, column: NDArray[Any]) -> Ints:
        return self._arrays[1].take(column)

    def members(self, feature: Feature) -> list[list[str]]:
        assert isinstance(feature, CategoricalFeature)
        members: list[list[str]] = [[] for _ in range(self.size)]
        for level, group in zip(feature.levels, self.groups, strict=True):
            members[group].append(level)
        return members

    def labels(self, feature: Feature) -> list[str]:
        def label(levels: list[str]) -> str:
            rest = len(levels) - _NAMED_LEVELS
            return ", ".join(levels[:_NAMED_LEVELS]) + (f" and {rest:,} more" if rest > 0 else "") or GAP

        return list(map(label, self.members(feature)))

    def suits(self, feature: Feature) -> bool:
        return isinstance(feature, CategoricalFeature) and len(feature.levels) == len(self.groups)


class Binning(Lookup):
    kind: str = "binning"
    axes: Annotated[  # type: ignore[assignment]
        list[Annotated[Intervals | LevelGroups, Field(discriminator="kind")]],
        Field(min_length=1, max_length=1),
    ]
    trend: Trend  # a number's is never `auto`
    order: list[int]  # of the bins, from the lowest log-odds that they may have to the highest
    rows: list[float]  # the training weight in each bin
    events: list[float]  # and that of the positive class
    row_weight: float = Field(1.0, gt=0)  # the weight that is worth one independent row

    def check(self, features: Sequence[Feature]) -> None:
        super().check(features)
        is_whole = sorted(self.order) == list(range(self.size)) and len(self.rows) == self.size
        counts = zip(self.events, self.rows, strict=True)
        are_counts = all(0 <= events <= rows < 1e200 for events, rows in counts)
        ensure(is_whole and are_counts and 0 < sum(self.events) < sum(self.rows), "its bins do not add up")

    @property
    def axis(self) -> Intervals | LevelGroups:
        return self.axes[0]

    @property
    def chain(self) -> Chain:
        """The further apart two bins' own rates are, the larger the step between them is expected to be."""
        order, counts, is_bounded = np.array(self.order), self._class_counts(), self.trend != "free"
        # Average rows, with one of the rarer class, keep the rate of a tiny bin from counting for much.
        totals = counts.sum(axis=1, keepdims=True)
        negatives, positives = counts + totals / totals.min()
        rises = np.zeros(self.size)
        rises[order[1:]] = np.diff(np.log(positives / negatives)[order]).clip(0 if is_bounded else -np.inf)
        spreads = np.hypot(_LEAST_SPREAD, _SPREAD_PER_RISE * (np.abs(rises) - _USUAL_RISE).clip(0))
        return Chain(order, np.array(self.shares), spreads, _KEPT_RISE * rises, is_bounded)

    @property
    def woe(self) -> Floats:
        """Each bin's weight of evidence: the log of its share of the non-events over its share of the events."""
        return np.asarray(np.log(np.divide(*self._class_shares())))

    @property
    def iv(self) -> float:
        """The information value."""
        return float(np.subtract(*self._class_shares()) @ self.woe)

    def _class_counts(self) -> Floats:
        """(classes, bins), in independent rows."""
        return np.asarray(np.array([np.subtract(self.rows, self.events), self.events]) / self.row_weight)

    def _class_shares(self) -> Floats:
        """A bin that lacks a class gets half a row more of each, and an empty one says nothing."""
        counts = self._class_counts()
        totals = counts.sum(axis=1, keepdims=True)
        counts += np.where(counts.all(axis=0), 0.0, 0.5)
        return np.where(np.greater(self.rows, 0), counts / totals, 1.0)

    def describe(self) -> dict[str, Any]:
        return {"trend": self.trend, "n_bins": self.size}


class Scale(Stored):
    """So many `points` at these `odds` of negative to positive, and the points that `double` the odds."""

    points: float
    odds: float
    double: float


class LeftOut(Stored):
    name: str
    iv: float
    reason: str


class Scorecard(Stored):
    """The whole points are stored, so that every reader adds up the same numbers."""

    scale: Scale
    base_points: Points
    points: list[list[Points]]  # by feature and bin
    left_out: list[LeftOut]
