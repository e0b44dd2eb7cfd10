"""The bins in which drift counts rows, at training and when serving."""

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.model.features import CategoricalFeature

MOST_EDGES = 9
_MOST_LEVELS = 20
_FEW_ROWS = 10


def as_columns(values: Floats, probabilities: Floats) -> Floats:
    """(numeric features and scores, rows)"""
    scores = probabilities[1:] if len(probabilities) == 2 else probabilities
    return np.concatenate([values.T, scores], out=np.empty((values.shape[1] + len(scores), len(values))))


def padded(edges: list[list[float]]) -> Floats:
    return np.array([own + [np.inf] * (MOST_EDGES - len(own)) for own in edges])


def unpadded(bins: Floats, edges: list[float]) -> Floats:
    """Without the bins that padding adds."""
    return np.append(bins[: len(edges) + 1], bins[-1])


def count_numbers(columns: Floats, edges: Floats, weight: Floats) -> Floats:
    """(columns, bins and missing), for padded edges."""
    reached = np.zeros((len(columns), MOST_EDGES + 3))
    for position, edge in enumerate([*edges.T[:, :, None], np.inf], 1):
        reached[:, position] = np.einsum("cr,r->c", columns <= edge, weight)
    reached[:, -1] = weight.sum()
    return np.diff(reached)


def shares_in_bins(columns: Floats, edges: list[list[float]], weight: Floats) -> list[list[float]]:
    """Per column, the share of each bin and then of missing values."""
    shares = (count_numbers(columns, padded(edges), weight) / weight.sum()).round(8).clip(0)
    return [unpadded(row, own).tolist() for own, row in zip(edges, shares, strict=True)]


class LevelBins:
    """A bin for each of the commonest levels and the empty one, then for the rest, then for unseen levels."""

    def __init__(self, feature: CategoricalFeature, level_rows: Floats) -> None:
        named = np.argsort(np.negative(feature.shares), kind="stable")[:_MOST_LEVELS]
        if len(feature.levels) > _MOST_LEVELS:
            # Among many rare levels the commonest are so by luck, and would seem to shrink when served.
            named = named[level_rows[named] >= _FEW_ROWS]
        own = sorted({*named.tolist(), *([feature.levels.index("")] if "" in feature.levels else [])})
        rest = ["(other)"] if len(own) < len(feature.levels) else []
        levels = [feature.levels[code] for code in own]
        self.labels = [level or "(missing)" for level in levels] + rest + ["(unseen)"]
        self.missing = levels.index("") if "" in levels else None  # else a null is an unseen level
        self._bins = np.full(len(feature.levels) + 1, len(own))
        self._bins[own] = range(len(own))
        self._bins[feature.unseen] = len(self.labels) - 1

    def count(self, codes: Ints) -> Ints:
        return np.bincount(self._bins.take(codes), minlength=len(self.labels))

    def add_up(self, per_level: Floats) -> Floats:
        return np.bincount(self._bins[:-1], per_level, len(self.labels)).astype(np.float64)
