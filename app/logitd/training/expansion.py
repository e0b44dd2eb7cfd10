"""Terms that let a linear model bend: ramps along numeric features, and products of pairs."""

from itertools import combinations_with_replacement

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.design import ROUNDING
from logitd.core.data.quantiles import quantiles
from logitd.core.data.rows import Block
from logitd.model.encoding import Encoding, Factor
from logitd.model.features import Feature, NumericFeature
from logitd.training.design import Encoded
from logitd.training.prepared import inputs_of

_MOST_RAMPS = 900  # in all, so that wide files get fewer per feature
_MOST_FACTORS = 20  # the strongest are multiplied, which gives at most 210 products
_FEWEST_ROWS = 20  # in a level that takes part in products


def _varies(low: float, high: float) -> bool:
    """By more than rounding."""
    return bool(high - low > ROUNDING * abs(high))


def with_ramps(encoding: Encoding, sample: Block) -> list[Feature]:
    """Knots sit at quantiles of the rows, where the data are, and of the distinct values, where
    a column that is mostly one value does its varying."""
    total = max(len(sample.y), sample.total(np.ones(len(sample.y))))
    pieces = int(np.clip(min(round(total**0.25), _MOST_RAMPS // (2 * len(encoding.numeric) or 1)), 2, 24))
    shares = np.linspace(0, 1, pieces + 1)
    features = list(encoding.features)
    for index, (feature, slot) in enumerate(zip(features, encoding.slots, strict=True)):
        if isinstance(feature, NumericFeature):
            values = np.clip(sample.dense[:, slot], *(feature.clip or (-np.inf, np.inf)))
            distinct = np.unique(values[~np.isnan(values)])
            if len(distinct) > 2 and _varies(distinct[0], distinct[-1]):
                # Knots are values that occur, so that no ramp is empty.
                wanted = np.append(quantiles(values, sample.weight, shares), np.quantile(distinct, shares))
                ranks = np.unique(np.searchsorted(distinct, wanted).clip(max=len(distinct) - 1))
                features[index] = feature.model_copy(update={"knots": distinct[ranks].tolist()})
    return features


def products(
    plain: Encoded, sample: Block, theta: Floats, references: dict[str, int] | None
) -> list[tuple[Factor, Factor]]:
    """Pairs of the values and levels that move the plain model's scores most, and values' squares."""
    encoding = plain.encoding
    dense = encoding.dense_with_gaps(inputs_of(sample))
    strengths: dict[Factor, float] = {}
    curved = set()
    for index, (feature, slot) in enumerate(zip(encoding.features, encoding.slots, strict=True)):
        if isinstance(feature, NumericFeature):
            values = dense[:, slot]
            if _varies(low := np.fmin.reduce(values), high := np.fmax.reduce(values)):
                factor = Factor(feature=index, center=encoding.means[slot])
                strengths[factor] = float(np.abs(theta[:, 1 + slot]).max() * plain.scaling.scale[slot])
                if ((values > low) & (values < high)).any():
                    curved.add(factor)
            continue
        effects, shares = theta[:, encoding.layout.level_spans[slot]], np.array(feature.shares)
        pulls = np.abs(effects - (effects @ shares)[:, None]).max(axis=0) * np.sqrt(shares * (1 - shares))
        usable = np.bincount(sample.codes[slot], minlength=len(shares)) >= _FEWEST_ROWS
        if references is not None or len(shares) <= 2:  # one level is implied by the others
            usable[(references or {}).get(feature.name, 0)] = False
        for level in np.flatnonzero(usable).tolist():
            strengths[Factor(feature=index, level=level, center=shares[level])] = pulls[level]

    strongest = set(sorted(strengths, key=lambda factor: -strengths[factor])[:_MOST_FACTORS])
    return [
        (first, second)
        for first, second in combinations_with_replacement([f for f in strengths if f in strongest], 2)
        if first.feature != second.feature or first in curved
    ]
