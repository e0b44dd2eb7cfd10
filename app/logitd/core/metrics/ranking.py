"""Everything that depends only on how scores rank two classes: ROC, AUC and related figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.families.losses import sigmoid

Z_95 = 1.959963984540054


def delong_error(*classes: tuple[Floats, Floats, Floats]) -> float | None:
    """The standard error of DeLong, DeLong and Clarke-Pearson (1988), or None if a class has only one row.

    A class is its placements less their mean, their weights, and the sums of its rows' squared weights. Where a
    weight counts copies of a row, each copy weighs 1, and so the last two are the same.
    """
    variance = 0.0
    for deviations, weights, squares in classes:
        squared_total, squares_total = weights.sum() ** 2, squares.sum()
        if squared_total <= squares_total * (1 + 1e-9):
            return None
        variance += squares @ deviations**2 / (squared_total - squares_total)
    return float(np.sqrt(variance))


@dataclass(frozen=True)
class ScoreCounts:
    """The weight of each class at each distinct score, highest score first."""

    scores: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, scores: Floats, is_positive: Mask, weight: Floats | None = None) -> "ScoreCounts":
        weight = np.ones(len(scores)) if weight is None else weight
        return cls(scores, weight * is_positive, weight * ~is_positive)._ranked()

    @classmethod
    def total(cls, parts: Sequence["ScoreCounts"]) -> "ScoreCounts":
        """The counts of all these separate rows together."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((part.scores, part.positives, part.negatives) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))._ranked("stable")  # which merges sorted runs quickly

    def __add__(self, other: "ScoreCounts") -> "ScoreCounts":
        return ScoreCounts.total([self, other])

    @property
    def n_places(self) -> int:
        return 2 * len(self.scores) + 1

    def places(self, scores: Floats) -> Ints:
        """Where other scores fall among these, from the lowest: 2i under the i-th, and 2i + 1 on it."""
        rising = self.scores[::-1]
        under = np.searchsorted(rising, scores)
        return 2 * under + (rising[np.minimum(under, len(rising) - 1)] == scores) if len(rising) else under

    def with_negatives(self, by_place: Floats) -> "ScoreCounts":
        """These counts of positives, joined by the weight of negatives at each of their `places`.

        Negatives that have no positive between them form one group. That loses only points on a level
        stretch of the ROC curve, so AUC, KS and average precision stay exact.
        """
        scores, positives, negatives = np.ones(self.n_places), np.zeros(self.n_places), by_place[::-1]
        scores[1::2], scores[2::2] = self.scores, np.nextafter(self.scores, -np.inf)
        positives[1::2] = self.positives
        used = positives + negatives > 0
        return ScoreCounts(scores[used], positives[used], negatives[used])

    def _ranked(self, kind: Literal["quicksort", "stable"] = "quicksort") -> "ScoreCounts":
        order = np.argsort(-self.scores, kind=kind)
        ranked = ScoreCounts(self.scores[order], self.positives[order], self.negatives[order])
        return ranked._merged(np.flatnonzero(np.diff(ranked.scores, prepend=np.inf)))

    def thinned(self, size: int, threshold: float) -> "ScoreCounts":
        """About `size` groups of neighbouring scores. None straddles `threshold`."""
        edges = np.linspace(0, len(self.scores), size, endpoint=False).astype(np.intp)
        edges = np.union1d(edges, [(self.scores > threshold).sum()])
        return self._merged(edges[edges < len(self.scores)])

    def _merged(self, starts: Ints) -> "ScoreCounts":
        if len(starts) == len(self.scores):
            return self
        sums = (np.add.reduceat(counts, starts) for counts in (self.positives, self.negatives))
        return ScoreCounts(self.scores[starts], *sums)

    @cached_property
    def true_positives(self) -> Floats:
        """Entry i counts the i highest scores, from none to all."""
        return np.concatenate([[0.0], np.cumsum(self.positives)])

    @cached_property
    def false_positives(self) -> Floats:
        return np.concatenate([[0.0], np.cumsum(self.negatives)])

    @property
    def n_positive(self) -> float:
        return float(self.true_positives[-1])

    @property
    def n_negative(self) -> float:
        return float(self.false_positives[-1])

    @property
    def has_both_classes(self) -> bool:
        return self.n_positive > 0 and self.n_negative > 0

    @property
    def thresholds(self) -> Floats:
        """Entry i is the lowest threshold that predicts just the i highest scores as positive."""
        return np.append(self.scores, 0.0)

    def confusion(self, threshold: float) -> Floats:
        """Rows are true classes. A score equal to the threshold is negative."""
        above = int(np.searchsorted(-self.scores, -threshold))
        true, false = self.true_positives[above], self.false_positives[above]
        return np.array([[self.n_negative - false, false], [self.n_positive - true, true]])

    def auc(self) -> float:
        """Exact; a tie counts as half."""
        return float(self.negatives @ self._share_of_positives_above() / self.n_negative)

    def auc_interval(self, squared: "ScoreCounts | None" = None) -> list[float] | None:
        """95%, by DeLong's variance. Sampling weights need `squared`: the same rows, counted by their squares."""
        if not self.has_both_classes:
            return None
        auc, squared = self.auc(), squared or self
        below = 1 - (self.false_positives[1:] - self.negatives / 2) / self.n_negative
        error = delong_error(
            (below - auc, self.positives, squared.positives),
            (self._share_of_positives_above() - auc, self.negatives, squared.negatives),
        )
        return None if error is None else [max(auc - Z_95 * error, 0.0), min(auc + Z_95 * error, 1.0)]

    def _share_of_positives_above(self) -> Floats:
        return (self.true_positives[1:] - self.positives / 2) / self.n_positive

    def rates(self) -> tuple[Floats, Floats]:
        """False and true positive rates at `thresholds`."""
        return self.false_positives / self.n_negative, self.true_positives / self.n_positive

    def precisions(self) -> Floats:
        """At `thresholds[1:]`."""
        return self.true_positives[1:] / (self.true_positives[1:] + self.false_positives[1:])

    def average_precision(self) -> float:
        return float(self.positives @ self.precisions() / self.n_positive)

    def ks(self) -> float:
        fpr, tpr = self.rates()
        return float(np.abs(tpr - fpr).max())

    def best_threshold(self, criterion: str) -> float:
        """The threshold with the highest `f1` or `youden`, midway between two scores."""
        true, false = self.true_positives[1:], self.false_positives[1:]
        fpr, tpr = self.rates()
        merit = 2 * true / (true + false + self.n_positive) if criterion == "f1" else (tpr - fpr)[1:]
        best = int(merit.argmax())
        return float(self.thresholds[best : best + 2].mean())

    def deciles(self) -> tuple[Floats, Floats]:
        """Positive rate and mean score in each tenth of the rows, highest first. Ties are shared out."""
        weights = self.positives + self.negatives
        reached = self.true_positives + self.false_positives
        cuts, tenth = np.linspace(0, reached[-1], 11), reached[-1] / 10
        score_sums = np.concatenate([[0.0], np.cumsum(weights * self.scores)])
        rate, score = (
            np.diff(np.interp(cuts, reached, sums)) / tenth for sums in (self.true_positives, score_sums)
        )
        return rate, score

    def bands(self) -> tuple[Floats, ...]:
        """Per tenth of the rows, from the lowest scores: the lowest, the highest, the weight, that of the positives,
        and the mean score. Equal scores stay together, in the tenth that holds their middle, so there may be fewer.
        """
        weights = (self.positives + self.negatives)[::-1]
        scores, positives, weights = (
            each[weights > 0] for each in (self.scores[::-1], self.positives[::-1], weights)
        )
        tenths = np.minimum(10 * (np.cumsum(weights) - weights / 2) // weights.sum(), 9)
        starts = np.flatnonzero(np.diff(tenths, prepend=-1))
        low, high = scores[starts], np.maximum.reduceat(scores, starts)
        rows, events, expected = (
            np.add.reduceat(each, starts) for each in (weights, positives, weights * scores)
        )
        return low, high, rows, events, (expected / rows).clip(low, high)


@dataclass(frozen=True)
class Rounding:
    """Rounds probabilities onto a grid, so that the counts of any number of rows stay bounded.

    The grid has 2**15 steps across the middle half of the log-odds, and widens in the tails. Rows
    that share a step count as tied, which moves AUC by less than 1e-5.
    """

    middle: float
    spread: float
    threshold: float  # no probability is rounded across it

    @classmethod
    def like(cls, sample: Floats, threshold: float) -> "Rounding":
        low, middle, high = np.quantile(_log_odds(sample), [0.25, 0.5, 0.75])
        return cls(middle, max(high - low, 1e-6), threshold)

    def __call__(self, probabilities: Floats) -> Floats:
        steps = np.round(np.arcsinh((_log_odds(probabilities) - self.middle) / self.spread) * 2**15)
        rounded = sigmoid(np.sinh(steps / 2**15) * self.spread + self.middle)
        lowest_above = np.nextafter(self.threshold, 1)
        above = probabilities > self.threshold
        return np.where(above, np.maximum(rounded, lowest_above), np.minimum(rounded, self.threshold))


def _log_odds(probabilities: Floats) -> Floats:
    inside = np.clip(probabilities, 1e-300, 1 - 2**-53)
    return np.asarray(np.log(inside) - np.log1p(-inside))
