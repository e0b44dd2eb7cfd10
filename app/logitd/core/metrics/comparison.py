"""Whether two scores rank the same rows equally well: the paired test of DeLong, DeLong and Clarke-Pearson (1988)."""

import math
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.metrics.ranking import Z_95, delong_error


class AucDifference(NamedTuple):
    difference: float | None = None  # None if the rows are all of one class
    ci: list[float] | None = None  # 95%; None if a class has only one row
    p_value: float | None = None  # two-sided


def placements(scores: Floats, is_positive: Mask, weight: Floats) -> Floats:
    """For each row, the share of the other class that it is ranked rightly against. A tie counts as half.

    Their mean over either class is the AUC. They do not depend on which class is called positive.
    """
    groups = np.unique(scores, return_inverse=True)[1]

    def share_below(rows: Mask) -> Floats:
        tied = np.bincount(groups, weight * rows)
        return np.asarray((np.cumsum(tied) - tied / 2) / (tied.sum() or 1.0))[groups]

    return np.where(is_positive, share_below(~is_positive), 1 - share_below(is_positive))


def paired_test(first: Floats, second: Floats, is_positive: Mask, weight: Floats) -> AucDifference:
    """The first score's AUC less the second's, from their `placements`.

    Whole weights count as copies of a row. If any has a fraction they are sampling weights, whose scale means nothing.
    """
    if is_positive.all() or not is_positive.any():
        return AucDifference()
    gains, squares = first - second, weight**2 if (weight % 1).any() else weight
    difference = float(np.average(gains[is_positive], weights=weight[is_positive]))
    classes = (
        (gains[rows] - difference, weight[rows], squares[rows]) for rows in (is_positive, ~is_positive)
    )
    if (error := delong_error(*classes)) is None:
        return AucDifference(difference)
    p_value = math.erfc(abs(difference) / error / math.sqrt(2)) if error else float(difference == 0)
    return AucDifference(difference, [difference - Z_95 * error, difference + Z_95 * error], p_value)
