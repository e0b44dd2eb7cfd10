"""An axis of a lookup sorts one feature's input into a few positions: bins, values, levels, or hours and days.

Each is a step function of the input, so NumPy, ONNX and SQL need to know only that.
"""

import math
from abc import abstractmethod
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from logitd.common.stored import Stored, ensure, rises
from logitd.core.arrays import Floats, Ints
from logitd.features.categorical import CategoricalFeature
from logitd.features.feature import Feature
from logitd.features.numeric import NumericFeature

CalendarPart = Literal["hour", "weekday", "month"]

LARGEST_CODE = 10**15  # whole numbers up to this are exact as floats, and have no exponent in SQL
HALF_SECOND = 0.5 / 86400  # added to a time, so that rounding cannot put 09:00 into the hour before
MOST_SHOWN = 25  # positions, in a chart

_OTHER, GAP = "(other)", "(missing)"
_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
_FOUR_YEARS = [days + (month == 25) for month, days in enumerate(4 * _MONTH_DAYS)]  # 1972 was a leap year
# The names of a part's positions, the first one of 1970, and the days that each lasts until all repeat.
_CALENDAR: dict[CalendarPart, tuple[list[str], int, list[float]]] = {
    "hour": ([str(hour) for hour in range(24)], 0, [1 / 24] * 24),
    "weekday": (_WEEKDAYS, 3, [1.0] * 7),
    "month": (_MONTHS, 0, list(map(float, _FOUR_YEARS))),  # exact from 1901 to 2099
}


class Axis(Stored):
    feature: int  # index into all features

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of positions. It is also the position of an input that training did not have."""

    @abstractmethod
    def steps(self) -> tuple[list[float], list[int]]:
        """Rising edges, and the position below the first and from each one on. A gap counts as infinite."""

    @abstractmethod
    def labels(self, feature: Feature) -> list[str]:
        """Of the positions."""

    def term_names(self, feature: Feature) -> list[str]:
        return [f"{self.name(feature)}={label}" for label in self.labels(feature)]

    def usual_inputs(self, shares: Floats) -> set[float]:
        """Where to show the effect of a lookup that has this axis alone, and these shares."""
        return set()

    @abstractmethod
    def suits(self, feature: Feature) -> bool: ...

    @property
    def period(self) -> int | None:
        """The steps apply to the remainder after this many days."""
        return None

    def name(self, feature: Feature) -> str:
        return feature.name

    def positions(self, column: NDArray[Any]) -> Ints:
        edges, positions = self._arrays
        if self.period:
            column = (column + HALF_SECOND) % self.period
        return positions.take(edges.searchsorted(column, "right"))

    @cached_property
    def _arrays(self) -> tuple[Floats, Ints]:
        edges, positions = self.steps()
        return np.array(edges, np.float64), np.array(positions, np.int32)


class NumberAxis(Axis):
    has_gaps: bool  # if so, they have the last position

    def suits(self, feature: Feature) -> bool:
        return isinstance(feature, NumericFeature)

    def _with_gaps(self, edges: list[float], positions: list[int]) -> tuple[list[float], list[int]]:
        return [*edges, math.inf], [*positions, self.size - self.has_gaps]


class Bins(NumberAxis):
    """A bin holds its low edge."""

    kind: Literal["bins"] = "bins"
    edges: list[float]
    medians: list[float]  # of each bin's training values

    def model_post_init(self, _: Any) -> None:
        has_bins = self.edges and rises(self.edges) and len(self.medians) == len(self.edges) + 1
        ensure(has_bins, "a feature's bins are malformed")

    @property
    def size(self) -> int:
        return len(self.medians) + self.has_gaps

    def steps(self) -> tuple[list[float], list[int]]:
        return self._with_gaps(self.edges, list(range(len(self.medians))))

    def labels(self, feature: Feature) -> list[str]:
        assert isinstance(feature, NumericFeature)
        ends = pairwise(["", *map(feature.written, self.edges), ""])
        return [f"{low}..{high}" for low, high in ends] + [GAP] * self.has_gaps

    def usual_inputs(self, shares: Floats) -> set[float]:
        return set(self.medians)


class WholeNumbers(NumberAxis):
    """Whole numbers that act as codes. All that are not listed share one position."""

    kind: Literal["values"] = "values"
    values: list[Annotated[int, Field(gt=-LARGEST_CODE, lt=LARGEST_CODE)]]

    def model_post_init(self, _: Any) -> None:
        ensure(self.values and rises(self.values), "a feature's values do not rise")

    @property
    def size(self) -> int:
        return len(self.values) + 1 + self.has_gaps

    def steps(self) -> tuple[list[float], list[int]]:
        values, other = np.array(self.values, np.float64), len(self.values)
        edges = np.column_stack([values, np.nextafter(values, np.inf)])
        positions = np.column_stack([np.arange(other), np.full(other, other)])
        return self._with_gaps(edges.ravel().tolist(), [other, *positions.ravel().tolist()])

    def labels(self, feature: Feature) -> list[str]:
        return [*map(str, self.values), _OTHER] + [GAP] * self.has_gaps

    def usual_inputs(self, shares: Floats) -> set[float]:
        commonest = np.argsort(-shares[: len(self.values)], kind="stable")[:MOST_SHOWN]
        return {float(self.values[position]) for position in commonest}


class Calendar(NumberAxis):
    """A date's hour, weekday or month, in UTC."""

    kind: Literal["calendar"] = "calendar"
    part: CalendarPart

    @property
    def size(self) -> int:
        return len(_CALENDAR[self.part][0]) + self.has_gaps

    @property
    def period(self) -> int:
        return round(sum(_CALENDAR[self.part][2]))

    def steps(self) -> tuple[list[float], list[int]]:
        names, first, lengths = _CALENDAR[self.part]
        positions = [(first + step) % len(names) for step in range(len(lengths))]
        return self._with_gaps(list(accumulate(lengths[:-1])), positions)

    def name(self, feature: Feature) -> str:
        return f"{self.part}({feature.name})"

    def labels(self, feature: Feature) -> list[str]:
        return _CALENDAR[self.part][0] + [GAP] * self.has_gaps


class ChosenLevels(Axis):
    """Some levels of a categorical feature. Any others share one position."""

    kind: Literal["levels"] = "levels"
    codes: list[Annotated[int, Field(ge=0)]]
    n_levels: int

    def model_post_init(self, _: Any) -> None:
        ensure(self.codes and rises([*self.codes, self.n_levels]), "a lookup's levels do not rise")

    @property
    def size(self) -> int:
        return min(len(self.codes) + 1, self.n_levels)

    def steps(self) -> tuple[list[float], list[int]]:
        positions = np.append(np.full(self.n_levels, len(self.codes)), self.size)
        positions[self.codes] = range(len(self.codes))
        return list(map(float, range(1, self.n_levels + 1))), positions.tolist()

    def positions(self, column: NDArray[Any]) -> Ints:
        return self._arrays[1].take(column)

    def labels(self, feature: Feature) -> list[str]:
        assert isinstance(feature, CategoricalFeature)
        return [*map(feature.levels.__getitem__, self.codes), _OTHER][: self.size]

    def suits(self, feature: Feature) -> bool:
        return isinstance(feature, CategoricalFeature) and len(feature.levels) == self.n_levels


AnyAxis = Annotated[Bins | WholeNumbers | Calendar | ChosenLevels, Field(discriminator="kind")]
