"""A quantity: a term for its value, and one for being missing if training had gaps.

Every kind that holds a number per row extends this one.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from logitd.common.errors import Notice, quoted
from logitd.common.stored import ensure
from logitd.core.arrays import Floats, Mask
from logitd.core.data.quantiles import quantiles
from logitd.features.expressions import Clip, IsMissing, Number
from logitd.features.extent import Extent, ShardExtent
from logitd.features.feature import Cells, Feature, LearnedFeature, Takes, Term, UsualValues
from logitd.table.values.notation import Notation
from logitd.table.values.units import CLOCKS, PERCENT, unit_key

if TYPE_CHECKING:
    from logitd.table.table import Table


class NumericStatistics(NamedTuple):
    has_gaps: bool
    is_flag: bool
    small_excess: int  # in a sample, how many more of the values but 0 are within 2 than beyond
    extent: ShardExtent
    column: Any  # as `extract` gave it


class NumericFeature(Feature):
    takes: ClassVar[Takes] = "numbers"

    kind: str = "numeric"
    has_gaps: bool = False  # in the training rows
    clip: tuple[float, float] | None = None
    extent: Extent | None = None  # of the training rows; the first release did not keep it

    def model_post_init(self, _: Any) -> None:
        ensure(not self.clip or self.clip[0] <= self.clip[1], "a feature's clip is reversed")

    @classmethod
    def extract(cls, table: "Table", name: str, notation: Notation) -> tuple[Floats, Any]:
        from logitd.features.sources.files import read_numbers  # loads polars

        return read_numbers(table.column(name).as_numbers(notation)), None

    @classmethod
    def statistics(cls, column: Any, train: Floats, test: Floats, weight: Floats | None) -> NumericStatistics:
        sizes = [abs(value) for value in train[:: len(train) // 32 + 1].tolist() if value == value != 0]
        # The sample settles that nearly every other column is no flag, with no pass over it.
        is_flag = set(sizes) <= {1} and bool(((train == 0) | (train == 1) | np.isnan(train)).all())
        small_excess = sum(1 if size <= 2 else -1 for size in sizes)
        extent = ShardExtent.of(train)
        return NumericStatistics(extent.n_known < len(train), is_flag, small_excess, extent, column)

    @classmethod
    def learn(cls, name: str, notation: Notation, shards: list[NumericStatistics]) -> LearnedFeature:
        if not notation.unit:
            are_small = sum(shard.small_excess for shard in shards) >= 0
            is_flag = all(shard.is_flag for shard in shards)
            notation = replace(notation, percent="fraction" if are_small else "points", is_flag=is_flag)
        has_gaps = any(shard.has_gaps for shard in shards)
        extent = Extent.joined((shard.extent for shard in shards), notation.is_flag)
        return LearnedFeature(cls(name=name, notation=notation, has_gaps=has_gaps, extent=extent))

    @classmethod
    def gaps_in(cls, table: "Table", name: str, notation: Notation) -> Mask:
        return np.isnan(cls.extract(table, name, notation)[0])

    def clipped(self, sample: Floats, weight: Floats | None, quantile: float) -> Self:
        if np.isnan(sample).all():
            return self
        low, high = quantiles(sample, weight, np.sort([quantile, 1 - quantile])).tolist()
        # Clipping a rare flag would erase it.
        return self.model_copy(update={"clip": (low, high)}) if low < high else self

    def read(self, cells: Cells) -> ArrayLike:
        return cells.numbers(self.notation)

    def is_gap(self, column: Floats) -> Mask:
        return np.isnan(column)

    def terms(self, slot: int) -> list[Term]:
        terms = [self.factor(slot, None)]
        if self.has_gaps:
            terms.append(Term(f"{self.name}=missing", IsMissing(Number(slot)), group=1, is_centred=False))
        return terms

    def factor(self, slot: int, level: int | None) -> Term:
        ensure(level is None, "a product refers to no feature or level")
        value = Clip(Number(slot), *self.clip) if self.clip else Number(slot)
        return Term(self.name, value, group=0, scaled_by=(value,))

    def about_unknown(self, count: int, examples: Sequence[object]) -> Notice | None:
        message = (
            f"{quoted(self.name)} is missing in {count:,} of the rows, which it never was in training. "
            "They get the column's average effect."
        )
        return None if self.has_gaps else {"code": "unexpected_missing", "message": message}

    def written(self, value: float) -> str:
        """For the name of a term."""
        return f"{value:.15g}"

    def shown(self, value: float) -> float | str:
        """For JSON, such that `parsed` gives it back."""
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    def parsed(self, value: float | str) -> float | None:
        """A value in a setting, or None if it is not one."""
        return self.notation.number(value) if isinstance(value, str) else value

    def describe(self) -> dict[str, Any]:
        seen = self.extent and [self.extent.low, self.extent.high]
        details = {"unit": self.notation.unit, "clip": self.clip, "range": seen}
        return {key: detail for key, detail in details.items() if detail}

    def usual_values(self, deciles: list[float], corners: set[float], mean: float) -> UsualValues:
        """Enough values to draw the effect exactly, as it is straight between its corners."""
        # An edge just under a common value gives that a bin of its own, and was never met in training.
        met = [edge for edge in deciles if math.nextafter(edge, math.inf) not in deciles] or [mean]
        bounds = set(self.clip or ())
        points = sorted({*met, *(corners - bounds)})
        if len(points) == 1:  # nine rows in ten have one value, so the mean shows where the rest lie
            offset = 10 * (mean - points[0])
            points = sorted([*points, points[0] + math.copysign(max(abs(offset), 1.0), offset)])
        has_knots = corners != bounds
        points = sorted({*points, *(end for end in bounds if has_knots or points[0] < end < points[-1])})
        return UsualValues(points, points, met[(len(met) - 1) // 2])

    def change_from(self, earlier: Feature) -> str | None:
        old, new = earlier.notation, self.notation
        if change := super().change_from(earlier):
            return change
        if old.decimal != new.decimal and self.takes == "numbers":
            return f"has the decimal mark {quoted(new.decimal)}, so numbers sent as text would be misread"
        if old.unit and unit_key(old.unit) != unit_key(new.unit):
            return f"is no longer in {quoted(old.unit)}"
        if new.unit in CLOCKS and not old.unit:
            return "holds times, so numbers would be read as seconds"
        if new.unit == PERCENT and old.percent not in (None, new.percent):
            return f"holds 20% as {'0.2' if new.percent == 'fraction' else '20'}, which it did not before"
        return None
