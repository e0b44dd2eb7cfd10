"""Traps in a file of successes and trials: the outcome among the features, and trials that are not independent."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from logitd.common.errors import Notice, quoted
from logitd.core.arrays import Ints
from logitd.core.data.parts import Parts
from logitd.core.inference.chi_squared import critical_value
from logitd.datasets.loaders import Shard
from logitd.features.numeric import NumericFeature
from logitd.forms.training import TrainFields
from logitd.model.record import Statistics
from logitd.model.target import Target
from logitd.scoring.labels import read_outcomes
from logitd.training.columns import FeatureColumn

_COMPARED_ROWS, _FEWEST_RATES = 1000, 10


def without_outcomes(
    columns: list[FeatureColumn],
    shards: Parts[Shard],
    target: Target,
    fields: TrainFields,
    notices: list[Notice],
) -> list[FeatureColumn]:
    """A file of counts often has the failures or the rate too. They are the outcome over again, not features."""
    numeric = [column for column in columns if column.kind is NumericFeature and not fields.features]

    def compare(shard: Shard) -> tuple[Ints, int]:
        failures, successes = read_outcomes(shard.table, target).T
        rows = np.flatnonzero(failures + successes > 0)[:_COMPARED_ROWS]
        failures, rates = failures[rows], successes[rows] / (failures + successes)[rows]
        n_unlike = np.zeros((len(numeric), 3), np.int64)
        for counts, (name, kind, notation) in zip(n_unlike, numeric, strict=True):
            values = kind.extract(shard.table, name, notation)[0].take(rows)
            counts[0] = np.count_nonzero(values != failures)
            counts[1:] = (~np.isclose(values, [rates, 100 * rates], rtol=0.05, atol=0)).sum(axis=1)
        return n_unlike, len(rows)

    n_unlike, n_rows = shards.sum(compare)
    # A few doses can look like their rates by chance.
    is_outcome = (n_unlike[:, 0] == 0) | (n_unlike == 0).any(axis=1) & (n_rows >= _FEWEST_RATES)
    names = [column.name for column in compress(numeric, is_outcome)]
    if len(names) == len(columns):
        return columns
    for name in names:
        message = (
            f"{quoted(name)} follows from {quoted(target.name)} and {quoted(target.trials)}, as the failures or "
            "the rate, so it was left out. To use it, name it in features."
        )
        notices.append({"code": "column_left_out", "message": message})
    return [column for column in columns if column.name not in names]


def about_dispersion(found: Statistics, freedom: int, fields: TrainFields) -> Iterator[Notice]:
    """`freedom` is the rows less the coefficients. With very few trials a row, 1.4 times that is still chance."""
    if (
        not fields.trials_column
        or fields.weight_column
        or found.inference == "none"
        or found.errors != "model"
    ):
        return
    if freedom > 0 and found.deviance > max(1.5 * freedom, critical_value(freedom, 0.001)):
        message = (
            f"The counts vary more than independent trials would: the deviance is {found.deviance:,.0f} on "
            f"{freedom:,} degrees of freedom. The intervals are therefore too narrow. Set errors=robust, or add "
            "the features or interactions that are missing."
        )
        yield {"code": "overdispersed", "message": message}
