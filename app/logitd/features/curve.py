"""A bend in a numeric feature's effect: a ramp from 0 to 1 between each two neighbouring knots."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from logitd.common.stored import ensure, rises
from logitd.core.data.design import ROUNDING
from logitd.core.data.quantiles import quantiles
from logitd.features.encoding import Encoding
from logitd.features.expressions import Ramp
from logitd.features.feature import Derived, Feature, Term
from logitd.features.inputs import Examples

_MOST_RAMPS = 900  # in all, so that wide files get fewer per feature


class Curve(Derived):
    kind: str = "curve"
    feature: int
    knots: list[float]

    def model_post_init(self, _: Any) -> None:
        ensure(rises(self.knots), "a feature's knots do not rise")

    @property
    def owners(self) -> tuple[int, ...]:
        return (self.feature,)

    def terms(self, features: Sequence[Feature], slots: Sequence[int]) -> list[Term]:
        """The ramps add up to the feature's value, so the first is redundant."""
        name, value, *_ = features[self.feature].factor(slots[self.feature], None)
        return [
            Term(f"{name}[{low:.6g}..{high:.6g}]", Ramp(value, low, high), is_redundant=low == self.knots[0])
            for low, high in pairwise(self.knots)
        ]

    def describe(self) -> dict[str, Any]:
        return {"knots": self.knots}


def learn_curves(plain: Encoding, sample: Examples) -> list[Curve]:
    """Knots sit at quantiles of the rows, where the data are, and of the distinct values, where
    a column that is mostly one value does its varying."""
    total = max(len(sample.y), 0 if sample.weight is None else sample.weight.sum())
    n_ramps = int(np.clip(min(round(total**0.25), _MOST_RAMPS // (2 * len(plain.numeric) or 1)), 2, 24))
    shares, curves = np.linspace(0, 1, n_ramps + 1), []
    for index, values in zip(plain.numeric_indexes, plain.dense(sample.inputs).T, strict=False):
        distinct = np.unique(values[~np.isnan(values)])
        can_bend = plain.features[index].is_fitted and len(distinct) > 2
        if can_bend and distinct[-1] - distinct[0] > ROUNDING * abs(distinct[-1]):
            # Knots are values that occur, so that no ramp is empty.
            wanted = np.append(quantiles(values, sample.weight, shares), np.quantile(distinct, shares))
            ranks = np.unique(np.searchsorted(distinct, wanted).clip(max=len(distinct) - 1))
            curves.append(Curve(feature=index, knots=distinct[ranks].tolist()))
    return curves
