"""Served rows against training rows, from counts alone.

Unshifted rows can look several ways. After a weighted training they may resemble the rows as weighted, or as
they stood in the file. So a column can have several baselines, and is judged by the one that it fits best.
"""

import math
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field

from logitd.common.errors import Notice, listed, plural
from logitd.common.stored import Stored, are_shares, ensure, rises
from logitd.core.arrays import Floats, Ints
from logitd.core.inference.chi_squared import critical_value
from logitd.core.metrics.ranking import ScoreCounts
from logitd.features.categorical import CategoricalFeature
from logitd.features.sparse import GAUGES
from logitd.model.model import Model

if TYPE_CHECKING:
    from logitd.model.record import Report

MOST_EDGES = 9
_BLOCK_CELLS = 2**18  # counted at once, so that they stay in the processor's cache
_MOST_LEVELS = 20
_FEW_LEVEL_ROWS = 10
Status = Literal["no_data", "stable", "moderate", "major"]  # from the best to the worst
_rank = get_args(Status).index
_MODERATE, _MAJOR = 0.1, 0.25  # the customary limits of PSI
_FALSE_ALARMS = 0.001  # the share of reports in which chance alone may raise one
_FEW_ROWS = 200
_DOMINANT = 0.8  # a bin with this share hides what happens in the others

RowCount = Annotated[int, Field(gt=0, lt=2**63)]


def as_columns(values: Floats, probabilities: Floats) -> Floats:
    """(numeric features and scores, rows)"""
    scores = probabilities[1:] if len(probabilities) == 2 else probabilities
    return np.concatenate([values.T, scores], out=np.empty((values.shape[1] + len(scores), len(values))))


def padded(edges: list[list[float]]) -> Floats:
    return np.array([cuts + [np.inf] * (MOST_EDGES - len(cuts)) for cuts in edges])


def unpadded(bins: Floats, edges: list[float]) -> Floats:
    """Without the bins that padding adds."""
    return np.append(bins[: len(edges) + 1], bins[-1])


def find_bins(columns: Floats, edges: Floats) -> Ints:
    """Each value's bin, for padded edges. Missing values have the last."""
    bins = np.full(columns.shape, MOST_EDGES + 1, np.int8)
    for edge in [*edges.T[:, :, None], np.inf]:
        bins -= (columns <= edge).view(np.int8)
    return bins


def count_bins(bins: Ints, weight: Floats | None = None) -> Floats:
    """(columns, bins and missing)"""
    return np.array([np.bincount(column, weight, MOST_EDGES + 2) for column in bins], np.float64)


def shares_in_bins(bins: Ints, edges: list[list[float]], weight: Floats) -> list[list[float]]:
    """Per column, the share of each bin and then of missing values."""
    shares = (count_bins(bins, weight) / weight.sum()).round(8)
    return [unpadded(row, cuts).tolist() for cuts, row in zip(edges, shares, strict=True)]


class LevelBins:
    """A bin for each of the commonest levels and the empty one, then for the rest, then for unseen levels."""

    def __init__(self, feature: CategoricalFeature, level_rows: Floats) -> None:
        named = feature.commonest(_MOST_LEVELS)
        if len(feature.levels) > _MOST_LEVELS:
            # Among many rare levels the commonest are so by luck, and would seem to shrink when served.
            named = named[level_rows[named] >= _FEW_LEVEL_ROWS]
        empty = [feature.levels.index("")] if "" in feature.levels else []
        codes = sorted({*named.tolist(), *empty})
        levels = [feature.levels[code] for code in codes]
        rest = ["(other)"] if len(codes) < len(feature.levels) else []
        self.labels = [level or "(missing)" for level in levels] + rest + ["(unseen)"]
        self.missing = levels.index("") if empty else None  # else a null is an unseen level
        self._bins = np.full(len(feature.levels) + 1, len(codes))
        self._bins[codes] = range(len(codes))
        self._bins[feature.unseen] = len(self.labels) - 1

    def count(self, codes: Ints) -> Ints:
        return np.bincount(self._bins.take(codes), minlength=len(self.labels))

    def add_up(self, per_level: Floats) -> Floats:
        return np.bincount(self._bins[:-1], per_level, len(self.labels)).astype(np.float64)


class Histogram(Stored):
    edges: list[float]  # a bin includes its upper edge
    shares: list[float]  # of each bin, then of missing values

    def model_post_init(self, _: Any) -> None:
        has_bins = len(self.edges) <= MOST_EDGES and rises(self.edges)
        ensure(
            has_bins and are_shares(self.shares, len(self.edges) + 2),
            "a histogram of its profile is malformed",
        )


class Baseline(Histogram):
    rows: RowCount  # the number of unweighted rows that would give shares as precise


class Profile(Stored):
    """The training rows' distribution. The weighted shares of the levels are in the features themselves."""

    rows: RowCount
    numbers: list[Histogram]  # per numeric feature, cut at its deciles
    scores: list[Histogram]  # the positive class's probability, or each class's if there are more than two
    # The first release wrote none of the rest.
    # Used in place of the histograms at these positions of `numbers` + `scores`.
    baselines: dict[int, list[Baseline]] = Field(default_factory=dict)
    level_rows: list[list[RowCount]] | None = None  # per categorical feature and level
    design_effect: float | None = Field(None, gt=0)  # the weight that is worth one independent row

    def model_post_init(self, _: Any) -> None:
        for baselines in self.baselines.values():
            ensure(
                len({tuple(baseline.edges) for baseline in baselines}) == 1,
                "a column's baselines differ in their bins",
            )


class _Shares(NamedTuple):
    shares: Floats
    rows: float

    def without(self, position: int) -> "_Shares":
        """The distribution of the rows in the other bins."""
        rest = np.delete(self.shares, position)
        return _Shares(rest / (rest.sum() or 1.0), self.rows * rest.sum())


class _Levels:
    """What to expect of a categorical feature."""

    def __init__(self, feature: CategoricalFeature, level_rows: list[int] | None, sample_rows: int) -> None:
        shares = np.array(feature.shares)
        if level_rows is None:  # the rarest level is taken to have had one row
            rows = np.round(shares * max(sample_rows, 1 / max(shares.min(), 1e-12)))
        else:
            rows = np.array(level_rows, np.float64)
        self.bins = LevelBins(feature, rows)
        weightings = [(shares, float(sample_rows))]
        if level_rows is not None and not np.allclose(shares, rows / rows.sum()):
            weightings.append((rows / rows.sum(), max(rows.sum(), sample_rows)))
        self._baselines = [
            (_Shares(self.bins.add_up(weighted), n_rows), self.bins.add_up(weighted * (rows == 1)))
            for weighted, n_rows in weightings
        ]

    def baselines(self, unseen_share: float) -> Iterable[_Shares]:
        """New rows bring unseen levels about as often as training rows had a level to themselves (Good, 1953).

        Up to that share moves to the bin of unseen levels. Fewer are no drift, as known customers return.
        """
        for (shares, rows), singletons in self._baselines:
            moved = singletons * min(1.0, unseen_share / (singletons.sum() or 1.0))
            yield _Shares(np.append((shares - moved)[:-1].clip(0), moved.sum()), rows)


class Drift:
    """Turns rows into one vector of counts, and any sum of such vectors into a report."""

    def __init__(
        self, model: Model, profile: Profile, test_scores: ScoreCounts | None = None, test_rows: int = 0
    ) -> None:
        self._model, self._n_numeric = model, len(profile.numbers)
        self._baselines = [
            profile.baselines.get(position) or [Baseline(rows=profile.rows, **dict(histogram))]
            for position, histogram in enumerate([*profile.numbers, *profile.scores])
        ]
        self._edges = padded([baselines[0].edges for baselines in self._baselines])
        self._levels = [
            _Levels(feature, profile.level_rows[slot] if profile.level_rows else None, profile.rows)
            for slot, feature in enumerate(model.encoding.categorical)
        ]
        self._level = _FALSE_ALARMS / (len(self._baselines) + len(self._levels))  # of each column's test
        if test_scores and test_rows > 0:
            self._baselines[-1] = self._with_test_scores(self._baselines[-1], test_scores, test_rows)

    def _with_test_scores(self, baselines: list[Baseline], scores: ScoreCounts, rows: int) -> list[Baseline]:
        """An overfitted model scores new rows unlike its training rows. Its test rows then show how."""
        first, weight = baselines[0], scores.positives + scores.negatives
        [shares] = shares_in_bins(
            find_bins(scores.scores[None], padded([first.edges])), [first.edges], weight
        )
        training, test = _Shares(np.array(first.shares), first.rows), _Shares(np.array(shares), rows)
        if _psi(training, test) < max(_MODERATE / 2, self._by_chance(training, test)):
            return baselines
        return [*baselines, Baseline(edges=first.edges, shares=shares, rows=rows)]

    def count(self, values: Floats, codes: Ints, probabilities: Floats) -> Floats:
        """The rows, then each histogram's bins, then each categorical feature's."""
        step = max(_BLOCK_CELLS // (values.shape[1] + len(probabilities)), 64)
        blocks = (slice(start, start + step) for start in range(0, len(values) or 1, step))
        return reduce(
            np.add, (self._count_block(values[b], codes[:, b], probabilities[:, b]) for b in blocks)
        )

    def _count_block(self, values: Floats, codes: Ints, probabilities: Floats) -> Floats:
        numbers = count_bins(find_bins(as_columns(values, probabilities), self._edges))
        levels = (known.bins.count(row) for known, row in zip(self._levels, codes, strict=True))
        return np.concatenate([[len(values)], numbers.ravel(), *levels])

    def report(self, counts: Floats | None) -> dict[str, Any]:
        encoding = self._model.encoding
        sizes = [1, *[MOST_EDGES + 2] * len(self._edges), *(len(known.bins.labels) for known in self._levels)]
        (total,), *parts = np.split(np.zeros(sum(sizes)) if counts is None else counts, np.cumsum(sizes[:-1]))
        rows, served = round(total), (part / (total or 1.0) for part in parts)
        histograms = [self._histogram_view(baselines, next(served), rows) for baselines in self._baselines]
        numbers, scores = histograms[: self._n_numeric], histograms[self._n_numeric :]
        levels = [self._level_view(known, _Shares(next(served), rows)) for known in self._levels]
        first, gauged = len(encoding.numeric), []
        for _ in encoding.sparse:  # each of which is shown by the gauge that moved most
            gauges = dict(zip(GAUGES, numbers[first : (first := first + len(GAUGES))], strict=True))
            worst = max(gauges, key=lambda name: _severity(gauges[name]))
            gauged.append(gauges[worst] | {"gauge": worst, "gauges": gauges})
        views = encoding.by_feature(numbers[: len(encoding.numeric)], levels, gauged)
        features = [
            {"name": feature.name, "kind": feature.kind, "takes": feature.takes} | view
            for feature, view in zip(encoding.features, views, strict=True)
        ]
        labelled = zip(self._model.target.classes[-len(scores) :], scores, strict=True)
        label, score = max(labelled, key=lambda pair: _severity(pair[1]))
        return {
            "rows": rows,
            "status": max((view["status"] for view in (*features, *scores)), key=_rank),
            "score": {"class": label} | {key: value for key, value in score.items() if "rate" not in key},
            "features": features,
        }

    def _histogram_view(self, baselines: list[Baseline], shares: Floats, rows: int) -> dict[str, Any]:
        edges = baselines[0].edges
        bounds = [f"{edge:.6g}" for edge in (-math.inf, *edges, math.inf)]
        labels = [f"{low} to {high}" for low, high in pairwise(bounds)] + ["(missing)"]
        served = _Shares(unpadded(shares, edges), rows)
        comparisons = (self._compare_numbers(_Shares(np.array(b.shares), b.rows), served) for b in baselines)
        return _view(labels, min(comparisons, key=_severity), missing=-1, unseen=None) | {"edges": edges}

    def _level_view(self, levels: _Levels, served: _Shares) -> dict[str, Any]:
        comparisons = (self._compare(training, served) for training in levels.baselines(served.shares[-1]))
        return _view(levels.bins.labels, min(comparisons, key=_severity), levels.bins.missing, unseen=-1)

    def _compare_numbers(self, training: _Shares, served: _Shares) -> dict[str, Any]:
        """Where a column is mostly zero or missing, a major shift among its other rows counts too."""
        whole, largest = self._compare(training, served), int(training.shares.argmax())
        training_rest, served_rest = training.without(largest), served.without(largest)
        if training.shares[largest] < _DOMINANT or min(training_rest.rows, served_rest.rows) < 1:
            return whole
        rest = self._compare(training_rest, served_rest)
        return whole | {"rest_psi": rest["psi"]} | ({"status": "major"} if rest["status"] == "major" else {})

    def _compare(self, training: _Shares, served: _Shares) -> dict[str, Any]:
        view = {"psi": None, "rest_psi": None, "status": "no_data", "training": training.shares.tolist()}
        if not served.rows:
            return view | {"served": None}
        index, chance = _psi(training, served), self._by_chance(training, served)
        status = "stable" if index < max(_MODERATE, chance) else "moderate" if index < _MAJOR else "major"
        return view | {"psi": index, "status": status, "served": served.shares.tolist()}

    def _by_chance(self, training: _Shares, served: _Shares) -> float:
        """With no drift, PSI is chi-squared times (1/n + 1/m). What that explains raises no alarm."""
        freedom = max(int(np.count_nonzero(training.shares)) - 1, 1)
        return critical_value(freedom, self._level) * (1 / training.rows + 1 / served.rows)


def _psi(training: _Shares, served: _Shares) -> float:
    return psi(training.shares, served.shares, training.rows, served.rows)


def _severity(view: dict[str, Any]) -> tuple[int, float]:
    return _rank(view["status"]), view["psi"] or 0.0


def _view(
    labels: list[str], comparison: dict[str, Any], missing: int | None, unseen: int | None
) -> dict[str, Any]:
    """`missing` and `unseen` are the positions of those bins."""
    served = comparison["served"]
    return comparison | {
        "bins": labels,
        "missing_rate": served[missing] if served and missing is not None else None,
        "training_missing_rate": 0.0 if missing is None else comparison["training"][missing],
        "unseen_rate": served[unseen] if served and unseen is not None else None,
    }


def notices_about(report: dict[str, Any], since: str | None, training: "Report") -> list[Notice]:
    """`since` is when the counting of served rows began, or None for the rows of a file."""
    notices: list[Notice] = []
    only_weighted = training.params["weight_column"] and training.profile and not training.profile.baselines
    if (rows := report["rows"]) < _FEW_ROWS:
        count = (
            f"Only {rows} rows were predicted since {since}; the count starts again when the service does."
            if since
            else f"The file has only {plural(rows, 'row')}."
        )
        message = f"{count} Under {_FEW_ROWS} rows, PSI is mostly chance."
        notices.append({"code": "few_rows", "message": message})
    if moved := [view["name"] for view in report["features"] if view["status"] in ("moderate", "major")]:
        remedy = (
            "This version knows its training rows only as weighted, which may be the cause. Train it again."
            if only_weighted
            else "Check their source, or retrain."
        )
        values = f"Values served since {since}" if since else "The file's values"
        message = f"{values} differ from those of training in {listed(moved)}. {remedy}"
        notices.append({"code": "drift", "message": message})
    return notices


def psi(training: Floats, served: Floats, training_rows: float, served_rows: float) -> float:
    """The population stability index of two lists of shares. An empty bin counts as half a row."""
    expected = np.where(training > 0, training, np.minimum(0.5 / training_rows, served))
    actual = np.where(served > 0, served, np.minimum(0.5 / served_rows, training))
    used = expected > 0
    return float((actual - expected)[used] @ np.log(actual[used] / expected[used]))
