"""Figures that respect the order of the classes. A class's rank is its index."""

from collections.abc import Sequence

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.metrics.ranking import Rounding, ScoreCounts


def members(
    probabilities: Floats, y: Ints, weight: Floats | None, roundings: Sequence[Rounding] = ()
) -> list[ScoreCounts]:
    """Each class's rows, as positives. The probability of the last class ranks them as the model's score does."""
    scores = roundings[-1](probabilities[-1]) if roundings else probabilities[-1]
    of_class = (np.flatnonzero(y == label) for label in range(len(probabilities)))
    return [
        ScoreCounts.of(scores[rows], rows >= 0, None if weight is None else weight[rows]) for rows in of_class
    ]


def figures(confusion: Floats, by_class: Sequence[ScoreCounts]) -> dict[str, float | None]:
    ranks, shares = np.arange(len(confusion)), confusion / confusion.sum()
    distances = np.abs(ranks[:, None] - ranks)
    by_chance = float(shares.sum(axis=1) @ distances**2 @ shares.sum(axis=0))
    return {
        "concordance": _concordance(by_class),
        "mean_absolute_error": float((shares * distances).sum()),
        "quadratic_kappa": 1 - float((shares * distances**2).sum()) / by_chance if by_chance else None,
    }


def _concordance(by_class: Sequence[ScoreCounts]) -> float | None:
    """Harrell's C: of the pairs of rows in different classes, the share that is ranked rightly. Ties count half."""
    lower, right, pairs = by_class[0], 0.0, 0.0
    for higher in by_class[1:]:
        both = ScoreCounts(lower.scores, lower.negatives, lower.positives) + higher
        if both.has_both_classes:
            n_pairs = float(both.positives.sum() * both.negatives.sum())
            right, pairs = right + both.auc() * n_pairs, pairs + n_pairs
        lower += higher
    return right / pairs if pairs else None
