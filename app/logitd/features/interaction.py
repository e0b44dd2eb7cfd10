"""The product of two factors, each a numeric feature's value or a level's 0 or 1, less its mean."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from logitd.common.stored import Stored
from logitd.core.arrays import Floats
from logitd.core.data.design import ROUNDING, Scaling
from logitd.features.encoding import Encoding
from logitd.features.expressions import Centred, Product
from logitd.features.feature import Derived, Feature, Term
from logitd.features.inputs import Inputs

_MOST_FACTORS = 20  # the strongest are multiplied, which gives at most 210 products
_FEWEST_ROWS = 20  # in a level that takes part in products


class Factor(Stored):
    feature: int  # index into all features
    level: int | None = None
    center: float


class Interaction(Derived):
    kind: str = "interaction"
    factors: tuple[Factor, Factor]

    @property
    def owners(self) -> tuple[int, ...]:
        return tuple(factor.feature for factor in self.factors)

    def terms(self, features: Sequence[Feature], slots: Sequence[int]) -> list[Term]:
        """It is measured in its factors' scales, so that a rare pairing is not blown up."""
        first, second = (features[f.feature].factor(slots[f.feature], f.level) for f in self.factors)
        product = Product(
            Centred(first.expression, self.factors[0].center),
            Centred(second.expression, self.factors[1].center),
        )
        return [Term(f"{first.name}:{second.name}", product, scaled_by=first.scaled_by + second.scaled_by)]


def learn_interactions(
    plain: Encoding, theta: Floats, scaling: Scaling, sample: Inputs, references: dict[str, int] | None
) -> list[Interaction]:
    """Pairs of the values and levels that move the plain model's scores most, and values' squares.

    `references` are the levels that the fit will hold at zero, if it has no penalty.
    """
    strengths: dict[Factor, float] = {}
    squared = set()
    for slot, (index, values) in enumerate(zip(plain.numeric_indexes, plain.dense(sample).T, strict=False)):
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if plain.features[index].is_fitted and high - low > ROUNDING * abs(high):
            factor = Factor(feature=index, center=scaling.center[slot])
            strengths[factor] = float(np.abs(theta[:, 1 + slot]).max() * scaling.scale[slot])
            if ((values > low) & (values < high)).any():  # the square of two values is a line
                squared.add(factor)
    for index, feature, span, codes in zip(
        plain.categorical_indexes, plain.categorical, plain.level_spans, sample.codes, strict=True
    ):
        effects, shares = theta[:, span], np.array(feature.shares)
        pulls = np.abs(effects - (effects @ shares)[:, None]).max(axis=0) * np.sqrt(shares * (1 - shares))
        is_usable = np.bincount(codes, minlength=len(shares)) >= _FEWEST_ROWS
        if references is not None or len(shares) <= 2:  # one level is implied by the others
            is_usable[(references or {}).get(feature.name, 0)] = False
        for level in np.flatnonzero(is_usable).tolist():
            strengths[Factor(feature=index, level=level, center=shares[level])] = pulls[level]

    in_order = sorted(strengths, key=lambda factor: factor.feature)
    strongest = set(sorted(in_order, key=lambda factor: -strengths[factor])[:_MOST_FACTORS])
    return [
        Interaction(factors=(first, second))
        for first, second in combinations_with_replacement([f for f in in_order if f in strongest], 2)
        if first.feature != second.feature or first in squared
    ]
