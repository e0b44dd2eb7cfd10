"""Served rows against training rows, from counts alone.

Numbers and scores are cut at their training deciles. A categorical feature has a bin for each of its
commonest levels, one for the rest, and one for levels that training did not have.
"""

import math
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.errors import Notice, listed
from logitd.model.features import CategoricalFeature, Inputs, Stored
from logitd.model.model import Model

MOST_EDGES = 9
_MOST_LEVELS = 20
_FEW_ROWS = 200
Status = Literal["no_data", "stable", "moderate", "major"]  # from the best to the worst
_MODERATE, _MAJOR = 0.1, 0.25  # the customary limits of PSI


class Histogram(Stored):
    edges: list[float]  # a bin includes its upper edge
    shares: list[float]  # of each bin, then of missing values


class Profile(Stored):
    """The training rows' distribution. That of the levels is in the features themselves."""

    rows: int
    numbers: list[Histogram]  # per numeric feature
    scores: list[Histogram]  # the positive class's probability, or each class's if there are more than two


def profile_of(model: Model, inputs: Inputs, weight: Floats | None) -> Profile:
    """`inputs` are a random sample of the training rows; a few thousand are enough."""
    columns = _columns(inputs.values, model.probabilities(model.scores(inputs)))
    weight = np.ones(columns.shape[1]) if weight is None else weight
    edges = [_deciles(ordered) for ordered in np.sort(columns)]
    shares = _count(columns, _padded(edges), weight) / (weight.sum() or 1.0)
    histograms = [
        Histogram(edges=own, shares=_used(row, own).round(8).clip(0).tolist())
        for own, row in zip(edges, shares, strict=True)
    ]
    n_numeric = inputs.values.shape[1]
    return Profile(rows=len(weight), numbers=histograms[:n_numeric], scores=histograms[n_numeric:])


class Drift:
    """Turns rows into one vector of counts, and any sum of such vectors into a report."""

    def __init__(self, model: Model, profile: Profile) -> None:
        self._model, self._profile = model, profile
        self._edges = _padded([histogram.edges for histogram in (*profile.numbers, *profile.scores)])
        self._levels = [_LevelBins(feature) for feature in model.encoding.categorical]

    def count(self, values: Floats, codes: Ints, probabilities: Floats) -> Floats:
        """The rows, then each histogram's bins, then each categorical feature's."""
        numbers = _count(_columns(values, probabilities), self._edges, np.ones(len(values)))
        levels = (bins.count(own) for bins, own in zip(self._levels, codes, strict=True))
        return np.concatenate([[len(values)], numbers.ravel(), *levels])

    def report(self, counts: Floats | None) -> dict[str, Any]:
        encoding, profile = self._model.encoding, self._profile
        sizes = [1, *[MOST_EDGES + 2] * len(self._edges), *(len(bins.labels) for bins in self._levels)]
        (total,), *parts = np.split(np.zeros(sum(sizes)) if counts is None else counts, np.cumsum(sizes[:-1]))
        rows, served = round(total), iter(parts)
        numbers = [self._histogram_view(histogram, next(served), rows) for histogram in profile.numbers]
        scores = [self._histogram_view(histogram, next(served), rows) for histogram in profile.scores]
        levels = [self._level_view(bins, next(served), rows) for bins in self._levels]
        features = [
            {"name": feature.name, "kind": feature.kind}
            | (numbers if feature.kind == "numeric" else levels)[slot]
            for feature, slot in zip(encoding.features, encoding.slots, strict=True)
        ]
        labelled = zip(self._model.target.classes[-len(scores) :], scores, strict=True)
        label, score = max(labelled, key=lambda pair: pair[1]["psi"] or 0)
        return {
            "rows": rows,
            "status": max((view["status"] for view in (*features, *scores)), key=get_args(Status).index),
            "score": {"class": label} | {key: value for key, value in score.items() if "rate" not in key},
            "features": features,
        }

    def _histogram_view(self, histogram: Histogram, counts: Floats, rows: int) -> dict[str, Any]:
        bounds = [f"{edge:.6g}" for edge in (-math.inf, *histogram.edges, math.inf)]
        labels = [f"{low} to {high}" for low, high in pairwise(bounds)] + ["(missing)"]
        training = np.array(histogram.shares)
        return self._view(labels, training, _used(counts, histogram.edges), rows, missing=-1, unseen=None)

    def _level_view(self, bins: "_LevelBins", counts: Floats, rows: int) -> dict[str, Any]:
        return self._view(bins.labels, bins.training, counts, rows, missing=bins.missing, unseen=-1)

    def _view(
        self,
        labels: list[str],
        training: Floats,
        counts: Floats,
        rows: int,
        missing: int | None,
        unseen: int | None,
    ) -> dict[str, Any]:
        served = counts / max(counts.sum(), 1.0)
        index = psi(training, served, self._profile.rows, rows) if rows else None

        def rate(position: int | None) -> float | None:
            return float(served[position]) if rows and position is not None else None

        return {
            "psi": index,
            "status": _status(index, int(np.count_nonzero(training)), self._profile.rows, rows),
            "missing_rate": rate(missing),
            "training_missing_rate": 0.0 if missing is None else float(training[missing]),
            "unseen_rate": rate(unseen),
            "bins": labels,
            "training": training.tolist(),
            "served": served.tolist() if rows else None,
        }


class _LevelBins:
    def __init__(self, feature: CategoricalFeature) -> None:
        named = set(np.argsort(np.negative(feature.shares), kind="stable")[:_MOST_LEVELS].tolist())
        own = [code for code, level in enumerate(feature.levels) if code in named or not level]
        rest = ["(other)"] if len(own) < len(feature.levels) else []
        levels = [feature.levels[code] for code in own]
        self.labels = [level or "(missing)" for level in levels] + rest + ["(unseen)"]
        self.missing = levels.index("") if "" in levels else None  # else a null is an unseen level
        self._bins = np.full(len(feature.levels) + 1, len(own))
        self._bins[own] = range(len(own))
        self._bins[feature.unseen] = len(self.labels) - 1
        self.training = np.bincount(self._bins[:-1], feature.shares, len(self.labels)).astype(np.float64)

    def count(self, codes: Ints) -> Ints:
        return np.bincount(self._bins.take(codes), minlength=len(self.labels))


def notices_about(report: dict[str, Any]) -> list[Notice]:
    notices: list[Notice] = []
    if (rows := report["rows"]) < _FEW_ROWS:
        message = f"Only {rows} rows were predicted in this time. Under {_FEW_ROWS}, PSI is mostly chance."
        notices.append({"code": "few_rows", "message": message})
    if moved := [own["name"] for own in report["features"] if own["status"] in ("moderate", "major")]:
        message = (
            f"Served values differ from those of training in {listed(moved)}. Check their source, or retrain."
        )
        notices.append({"code": "drift", "message": message})
    return notices


def psi(training: Floats, served: Floats, training_rows: int, served_rows: int) -> float:
    """The population stability index of two lists of shares. An empty bin counts as half a row."""
    expected = np.where(training > 0, training, np.minimum(0.5 / training_rows, served))
    actual = np.where(served > 0, served, np.minimum(0.5 / served_rows, training))
    used = expected > 0
    return float((actual - expected)[used] @ np.log(actual[used] / expected[used]))


def _status(index: float | None, n_bins: int, training_rows: int, served_rows: int) -> str:
    """With no drift, PSI is chi-squared times (1/n + 1/m). What that explains raises no alarm."""
    if index is None:
        return "no_data"
    freedom = max(n_bins - 1, 1)
    quantile = freedom * (1 - 2 / (9 * freedom) + 3.09 * math.sqrt(2 / (9 * freedom))) ** 3  # 99.9%
    if index < max(_MODERATE, quantile * (1 / training_rows + 1 / served_rows)):
        return "stable"
    return "moderate" if index < _MAJOR else "major"


def _columns(values: Floats, probabilities: Floats) -> Floats:
    """(numeric features and scores, rows)"""
    scores = probabilities[1:] if len(probabilities) == 2 else probabilities
    return np.concatenate([values.T, scores], out=np.empty((values.shape[1] + len(scores), len(values))))


def _deciles(ordered: Floats) -> list[float]:
    """A value that fills a tenth of the rows or more gets a bin to itself."""
    present = int(np.searchsorted(ordered, np.inf))  # NaN sorts last
    if not present:
        return []
    cuts = ordered[(np.arange(1, MOST_EDGES + 1) * present - 1) // (MOST_EDGES + 1)].tolist()
    return sorted({*cuts, *(math.nextafter(low, -math.inf) for low, high in pairwise(cuts) if low == high)})


def _padded(edges: list[list[float]]) -> Floats:
    return np.array([own + [np.inf] * (MOST_EDGES - len(own)) for own in edges])


def _used(bins: Floats, edges: list[float]) -> Floats:
    """Without the bins that padding adds."""
    return np.append(bins[: len(edges) + 1], bins[-1])


def _count(columns: Floats, edges: Floats, weight: Floats) -> Floats:
    """(columns, bins and missing)"""
    reached = np.zeros((len(columns), MOST_EDGES + 3))
    for position, edge in enumerate([*edges.T[:, :, None], np.inf], 1):
        reached[:, position] = np.einsum("cr,r->c", columns <= edge, weight)
    reached[:, -1] = weight.sum()
    return np.diff(reached)
