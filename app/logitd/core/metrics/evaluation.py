"""A model's quality on labelled rows. Weights count as copies of a row; what is undefined is None."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.metrics.ranking import Rounding, ScoreCounts

EXACT_SCORES = 100_000  # distinct scores kept; beyond this, curves and other thresholds are thinned
_CLASS_CURVE_POINTS = 200

Figures = dict[str, Any]
# The confusion matrix; the summed log loss, squared error and fractions of weights; then each ranked class's
# ScoreCounts. Two classes with weights have the positive one's twice, the second by squared weights.
# The tallies of separate rows add up item by item.
Tally = tuple[Any, ...]


@dataclass(frozen=True)
class Evaluation:
    figures: Figures  # all that does not depend on a threshold; exact
    counts: ScoreCounts | None = None  # for two classes
    thinned: bool = False

    def at(self, threshold: float | None) -> Figures:
        """The single figures and the confusion matrix."""
        if self.counts is None or threshold is None:
            return self.figures
        confusion = self.counts.confusion(threshold)
        return _overall(confusion) | _rates(confusion, 1) | self.figures

    def curves(self) -> Figures:
        if not self.counts:
            return {}
        return _curves(self.counts) | {"bands": self.figures.get("bands") or _bands(self.counts)}


def tally(
    probabilities: Floats,
    losses: Floats,
    y: Ints,
    weight: Floats | None,
    predicted: Ints,
    roundings: Sequence[Rounding] = (),
    members_only: bool = False,
) -> Tally:
    """`probabilities` are (classes, rows). Of two classes only the positive one is ranked.

    With `members_only` a class ranks only the rows that belong to it, so the tally holds one score a row, however
    many classes there are. The other rows are then counted in a second pass, by `count_negatives`.
    """
    n_classes = len(probabilities)
    cells = y.astype(np.int64) * n_classes + predicted
    confusion = np.bincount(cells, weight, n_classes**2).reshape(n_classes, n_classes).astype(np.float64)
    counts, errors = [], np.zeros(len(y))
    for index in [1] if n_classes == 2 else range(n_classes):
        scores, members = probabilities[index], y == index
        errors += (scores - members) ** 2
        rows = np.flatnonzero(members) if members_only else slice(None)
        ranked = roundings[index](scores[rows]) if roundings else scores[rows]
        counts.append(ScoreCounts.of(ranked, members[rows], None if weight is None else weight[rows]))
        if n_classes == 2 and weight is not None:
            counts.append(ScoreCounts.of(ranked, members, weight**2))
    weight = np.ones(len(y)) if weight is None else weight
    return confusion, np.array([losses @ weight, errors @ weight, (weight % 1).sum()]), *counts


def add_tallies(tallies: Iterable[Tally]) -> Tally:
    """Each class's scores are merged once, at the end. Merging after each tally would take quadratic time."""
    confusion, sums, counts = 0.0, 0.0, defaultdict(list)
    for part_confusion, part_sums, *part_counts in tallies:
        confusion, sums = confusion + part_confusion, sums + part_sums
        for index, class_counts in enumerate(part_counts):
            counts[index].append(class_counts)
    if not counts:
        return ()  # the sum over no rows
    return confusion, sums, *(ScoreCounts.total(counts.pop(index)) for index in list(counts))


def count_negatives(
    members: Sequence[ScoreCounts],
    blocks: Iterable[tuple[Floats, Ints, Floats | None]],
    roundings: Sequence[Rounding] = (),
) -> tuple[Floats, ...]:
    """Per class, the weight of the other classes' rows at each place among its `members`.

    A block is probabilities, classes and weights. The counts of separate rows add up.
    """
    totals = tuple(np.zeros(ranked.n_places) for ranked in members)
    for probabilities, y, weight in blocks:
        for index, (ranked, total) in enumerate(zip(members, totals, strict=True)):
            others = y != index
            scores = probabilities[index][others]
            scores = roundings[index](scores) if roundings else scores
            # Sorted scores are looked up several times as fast.
            if weight is None:
                np.add.at(total, ranked.places(np.sort(scores)), 1.0)
            else:
                order = np.argsort(scores)
                np.add.at(total, ranked.places(scores[order]), weight[others][order])
    return totals


def evaluate(
    tallied: Tally, threshold: float | None, rounded: bool = False, negatives: Sequence[Floats] = ()
) -> Evaluation:
    """With more than two classes, rates and AUC are one-vs-rest means over the classes.

    `negatives` complete a tally of members only.
    """
    confusion, (loss, error, fractions), *counts = tallied
    figures: Figures = {"log_loss": float(loss / confusion.sum()), "brier": float(error / confusion.sum())}
    if threshold is not None:
        # Weights with a fraction are sampling weights, whose scale says nothing of precision.
        auc_ci = counts[0].auc_interval(counts[1] if fractions else None)
        figures = _ranking(counts[0]) | {"auc_ci": auc_ci} | figures
        if len(counts[0].scores) <= EXACT_SCORES:
            return Evaluation(figures, counts[0], rounded)
        figures["bands"] = _bands(counts[0])  # thinned counts would give them only nearly
        return Evaluation(figures, counts[0].thinned(EXACT_SCORES // 5, threshold), thinned=True)
    per_class, curves = [], []
    for index, ranked in enumerate(counts):
        whole = ranked.with_negatives(negatives[index]) if negatives else ranked
        per_class.append(_rates(confusion, index) | _ranking(whole))
        support = _counted(np.array(whole.n_positive))
        curves.append({"support": support, "roc": _roc(whole.thinned(_CLASS_CURVE_POINTS, 0.5))})
    means = {name: _mean([rates[name] for rates in per_class]) for name in per_class[0]}
    per_class = [rates | curve for rates, curve in zip(per_class, curves, strict=True)]
    return Evaluation(_overall(confusion) | means | figures | {"per_class": per_class}, thinned=rounded)


def _overall(confusion: Floats) -> Figures:
    total = confusion.sum()
    return {
        "accuracy": float(confusion.trace() / total),
        "baseline_accuracy": float(confusion.sum(axis=1).max() / total),
        "confusion": _counted(confusion),
    }


def _rates(confusion: Floats, index: int) -> Figures:
    hits, actual, predicted = confusion[index, index], confusion[index].sum(), confusion[:, index].sum()
    others = np.delete(confusion, index, axis=0)
    return {
        "tpr": _ratio(hits, actual),
        "fpr": _ratio(others[:, index].sum(), others.sum()),
        "precision": _ratio(hits, predicted),
        "f1": _ratio(2 * hits, actual + predicted),
    }


def _ranking(counts: ScoreCounts) -> Figures:
    auc = counts.auc() if counts.has_both_classes else None
    return {
        "auc": auc,
        "gini": None if auc is None else 2 * auc - 1,
        "ks": None if auc is None else counts.ks(),
        "average_precision": counts.average_precision() if counts.n_positive else None,
    }


def _curves(counts: ScoreCounts) -> Figures:
    rate, score = counts.deciles()
    curves: Figures = {
        "roc": _roc(counts),
        "calibration": {"predicted": score[::-1].tolist(), "observed": rate[::-1].tolist()},
        "lift": None,
        "precision_recall": None,
    }
    if counts.n_positive:
        rising = np.flatnonzero(counts.positives)
        curves["lift"] = (rate / rate.mean()).tolist()
        curves["precision_recall"] = {
            "precision": counts.precisions()[rising].tolist(),
            "recall": (counts.true_positives[rising + 1] / counts.n_positive).tolist(),
            "thresholds": counts.thresholds[rising + 1].tolist(),
        }
    return curves


def _bands(counts: ScoreCounts) -> list[Figures]:
    low, high, rows, events, predicted = counts.bands()
    columns = {
        "low": low.tolist(),
        "high": high.tolist(),
        "rows": _counted(rows),
        "events": _counted(events),
        "rate": (events / rows).tolist(),
        "predicted": predicted.tolist(),
    }
    return [dict(zip(columns, band, strict=True)) for band in zip(*columns.values(), strict=True)]


def _roc(counts: ScoreCounts) -> Figures | None:
    if not counts.has_both_classes:
        return None
    fpr, tpr = counts.rates()
    return {"fpr": fpr.tolist(), "tpr": tpr.tolist(), "thresholds": counts.thresholds.tolist()}


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def _mean(values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None


def _counted(weights: Floats) -> Any:
    whole = (weights == np.round(weights)).all() and weights.max() < 2**53
    return (weights.astype(np.int64) if whole else weights).tolist()
