"""Class weights and resampling, as row weights, and the correction that keeps probabilities true."""

from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import balancing_factors
from logitd.core.data.sampling import ShardPosition, places_in_class
from logitd.core.families.family import Family
from logitd.features.inputs import Examples
from logitd.forms.training import TrainFields
from logitd.model.target import Target, find_class


@dataclass(frozen=True)
class Balance:
    real: Floats  # total weight per class, before
    fitted: Floats  # and after

    @property
    def class_weights(self) -> Floats:
        return self.fitted / self.real

    def intercept_shift(self, family: Family) -> Floats:
        """What takes each output back to the real class rates (King and Zeng, 2001)."""
        return family.intercepts(self.real) - family.intercepts(self.fitted)

    @property
    def threshold(self) -> float:
        """On the corrected probability, the decision that the fit itself makes at 0.5."""
        return float(self.class_weights[0] / self.class_weights.sum())


def class_factors(real: Floats, target: Target, fields: TrainFields) -> Floats:
    factors = balancing_factors(real) if fields.class_weight == "balanced" else np.ones(len(real))
    if isinstance(fields.class_weight, dict):
        for label, factor in fields.class_weight.items():
            factors[find_class(label, target.classes, target.notation, "class_weight")] = factor
    return factors


def rebalanced(
    rows: Examples, position: ShardPosition, real: Floats, factors: Floats, fields: TrainFields
) -> Floats | None:
    """The rows' weights in the fit. Resampling is a weight of 0, 1, 2 or more copies."""
    if not fields.rebalances:
        return rows.weight
    weight = factors[rows.y] * (1.0 if rows.weight is None else rows.weight)
    if fields.resample != "none":
        goal = real.min() if fields.resample == "under" else real.max()
        copies, spare = np.divmod(np.maximum(1, np.round(position.totals * goal / real)), position.totals)
        weight *= copies[rows.y] + (
            places_in_class(rows.y, f"resample/{fields.seed}", position) < spare[rows.y]
        )
    return weight
