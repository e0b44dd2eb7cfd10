"""One feature's bins, from the rows and events in each of its pieces: its short intervals, or its levels."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.method import Trend
from logitd.features.binning import Binning, Intervals, LevelGroups
from logitd.training.scorecard.edges import MOST_PIECES
from logitd.training.scorecard.merging import Demands, Merged, merge

_MOST_BINS = 8  # beside those of gaps and special values
_LEAST_SHARE, _FEWEST_ROWS, _FEWEST_OF_A_CLASS = 0.025, 10, 3  # in a bin
_EXPECTED = 5  # rows of the rarer class, for a rate to stand by itself
_STRIKING = 4.0  # standard errors
_MANY_FEATURES = 30
_BIN_GAIN, _STEP_GAIN = 3e-4, 1e-4  # as shares of the loss with no features
_FEW_AND_MANY = (500, 1800)  # that loss, for about 800 rows and for 3,000
# In log-likelihood, with few rows and with many. Noise gains 6 less than once in a hundred times.
_FEATURE_GAINS, _LEAST_STEP_GAINS = (0.5, 6.0), (0.0, 1.5)
_SEARCH_GAIN = 0.75  # of noise, for each factor of e in the number of pieces


class Request(NamedTuple):
    """What to make of a feature."""

    pieces: Intervals | LevelGroups
    alone: list[int]  # the pieces that are bins of their own: special values, and then gaps
    trend: Trend
    has_cuts: bool = False  # if so, every piece is a bin


class Evidence(NamedTuple):
    """How much the training rows can tell."""

    totals: Floats  # the weight of each class
    unit: float  # the weight that is worth one independent row
    n_features: int

    @property
    def rate(self) -> float:
        return float(self.totals[1] / self.totals.sum())

    @property
    def loss(self) -> float:
        """Minus the log-likelihood with no features."""
        return -float(self.totals @ np.log(self.totals / self.totals.sum()))

    @property
    def demands(self) -> Demands:
        rows = max(_LEAST_SHARE * float(self.totals.sum()), _FEWEST_ROWS * self.unit)
        return Demands(_BIN_GAIN * self.loss, rows, _FEWEST_OF_A_CLASS * self.unit)

    @property
    def feature_gain(self) -> float:
        """What a feature must gain alone. Few rows cannot tell a weak feature from noise, and there a card
        loses more by dropping the one than by keeping the other. Among many features, more gain much by chance."""
        gain = self._by_rows(_FEATURE_GAINS)
        return self.unit * (gain + 2 * math.log(max(1.0, self.n_features / _MANY_FEATURES)))

    def gain_by_search(self, n_pieces: int) -> float:
        """How much more a number of pure noise gains than a flag, as its edges and direction are chosen to suit it."""
        return self.unit * _SEARCH_GAIN * math.log(max(n_pieces / 2, 1))

    @property
    def step_gain(self) -> float:
        """What a feature must add to the others, for each bin beyond its first, if weights count rows."""
        return max(_STEP_GAIN * self.loss / self.unit, self._by_rows(_LEAST_STEP_GAINS))

    @property
    def enough_rows(self) -> float:
        """For a rate to stand by itself."""
        return _EXPECTED * self.unit / min(self.rate, 1 - self.rate)

    def cautious_rates(self, rows: Floats, events: Floats) -> Floats:
        """A bin too small to have a rate of its own is filled up with average rows."""
        enough = self.enough_rows
        return np.asarray((events + self.rate * np.maximum(enough - rows, 0)) / np.maximum(rows, enough))

    def _by_rows(self, gains: tuple[float, float]) -> float:
        return float(np.interp(self.loss / self.unit, _FEW_AND_MANY, gains))


@dataclass(frozen=True, eq=False)
class Draft:
    """A feature's bins while they may still be merged. Those that stand alone come last."""

    request: Request
    evidence: Evidence
    rows: Floats  # by piece
    events: Floats
    bins: Ints
    trend: Trend

    @classmethod
    def of(cls, request: Request, evidence: Evidence, rows: Floats, events: Floats) -> "Draft":
        is_ordinary, trend = np.ones(len(rows), bool), request.trend
        is_ordinary[request.alone] = False
        counts, bins = (rows[is_ordinary], events[is_ordinary]), np.zeros(len(rows), int)
        if isinstance(request.pieces, LevelGroups):
            bins[is_ordinary] = _group_levels(*counts, evidence) if is_ordinary.any() else 0
        elif request.has_cuts:
            trend, bins[is_ordinary] = merge(*counts, trend, Demands()).trend, range(is_ordinary.sum())
        else:
            by_chance = evidence.gain_by_search(request.pieces.n_intervals)
            trend, bins[is_ordinary], _ = _few_bins(*counts, trend, evidence, by_chance)
        bins[request.alone] = bins[is_ordinary].max(initial=-1) + 1 + np.arange(len(request.alone))
        return cls(request, evidence, rows, events, bins, trend)

    @cached_property
    def binning(self) -> Binning:
        pieces, bins = self.request.pieces, self.bins
        rows, events = _summed(bins, self.rows, self.events)
        axis: Intervals | LevelGroups
        if isinstance(pieces, Intervals):
            is_kept = np.diff(bins[: pieces.n_intervals]) > 0
            axis = Intervals(**pieces.model_dump() | {"edges": np.compress(is_kept, pieces.edges).tolist()})
        else:
            axis = LevelGroups(feature=pieces.feature, groups=bins.tolist(), special=pieces.special)
        return Binning(
            axes=[axis],
            shares=(rows / rows.sum()).tolist(),
            trend=self.trend,
            order=self._order(rows, events).tolist(),
            rows=rows.tolist(),
            events=np.minimum(events, rows).tolist(),
            row_weight=self.evidence.unit,
        )

    def without_ties(self, steps: Floats) -> "Draft":
        """Merges the neighbours to which a fit gave one effect. `steps` are by bin, from the one before in order."""
        order, n_ordinary = self.binning.order, self._n_ordinary
        heights = np.zeros(len(order))
        heights[order] = np.cumsum(steps[order] != 0)
        is_new = np.append(False, np.diff(heights) != 0)
        is_new[max(n_ordinary, 1) :] = True
        if self.request.has_cuts or is_new[1:].all():
            return self
        return replace(self, bins=np.cumsum(is_new)[self.bins])

    @property
    def _n_ordinary(self) -> int:
        return int(self.bins.max()) + 1 - len(self.request.alone)

    def _order(self, rows: Floats, events: Floats) -> Ints:
        """By event rate, so that a riskier bin never has more points. Where a user's cuts give rates that break
        the trend, the nearest rates that follow it stand in. Under `free`, the bins keep their places, and each
        that stands alone comes after the one whose rate is nearest."""
        rates, n_ordinary = self.evidence.cautious_rates(rows, events), self._n_ordinary
        ranks, rows, events = np.arange(len(rows)), rows[:n_ordinary], events[:n_ordinary]
        if self.trend == "free":  # Here the order only says which bins the penalty draws together.
            by_rate = np.abs(rates[n_ordinary:, None] - rates[:n_ordinary])
            ranks[n_ordinary:] = by_rate.argmin(axis=1) if n_ordinary else 0
            return np.argsort(ranks, kind="stable")
        runs: Ints = np.arange(n_ordinary)
        if isinstance(self.request.pieces, Intervals) and self.request.has_cuts:
            runs = merge(rows, events, self.trend, Demands()).bins
        rows, events = _summed(runs, rows, events)
        by_run = events / np.maximum(rows, 1e-300)
        rates[:n_ordinary] = by_run[runs]
        # Among equal rates, the trend decides.
        if self.trend in ("peak", "valley"):
            turn = by_run.argmax() if self.trend == "peak" else by_run.argmin()
            ranks[:n_ordinary] *= np.where(runs <= turn, 1, -1)
        return np.lexsort((-ranks if self.trend in ("down", "valley") else ranks, rates))


def _summed(groups: Ints, rows: Floats, events: Floats) -> tuple[Floats, Floats]:
    return np.bincount(groups, rows).astype(np.float64), np.bincount(groups, events).astype(np.float64)


def _few_bins(
    rows: Floats, events: Floats, trend: Trend, evidence: Evidence, by_chance: float = 0.0
) -> Merged:
    demands = evidence.demands
    merged = merge(rows, events, trend, demands)
    if merged.gain - by_chance <= evidence.feature_gain - demands.gain:
        # A rare flag, or one that gives the target away, cannot fill two bins. It has to show more instead.
        demands = Demands(demands.gain + _STRIKING**2 / 2 * evidence.unit, _FEWEST_ROWS * evidence.unit)
        merged = merge(rows, events, trend, demands)
    while merged.bins[-1] >= _MOST_BINS:
        demands = demands._replace(gain=2 * demands.gain)
        merged = merge(rows, events, trend, demands)
    return merged


def _group_levels(rows: Floats, events: Floats, evidence: Evidence) -> Ints:
    """Each level's group, the safest first. Rare levels stay together, since their own rates are mostly chance."""
    is_rare = _are_rare(rows, events, evidence)
    pools = np.unique(np.where(is_rare, -1, np.arange(len(rows))), return_inverse=True)[1]
    rows, events = _summed(pools, rows, events)
    # Sorting by rate makes any levels look like a trend, so they must first differ by more than chance.
    beyond_chance = math.sqrt(_squared_errors(rows, events, evidence).sum()) - math.sqrt(len(rows) - 1) + 1
    if beyond_chance < math.sqrt(2 * evidence.feature_gain / evidence.unit):
        return np.zeros(len(pools), int)
    order = np.argsort((events / rows).round(12), kind="stable")
    pieces = np.empty(len(rows), int)
    pieces[order] = np.arange(len(rows))
    if len(rows) > MOST_PIECES:
        reached = (np.cumsum(rows[order]) - rows[order] / 2) / rows.sum()
        pieces[order] = np.unique(np.floor(reached * MOST_PIECES), return_inverse=True)[1]
    merged = _few_bins(*_summed(pieces, rows, events), "up", evidence)
    return np.asarray(merged.bins[pieces[pools]])


def _are_rare(rows: Floats, events: Floats, evidence: Evidence) -> Mask:
    """Too few rows for a bin, and more noise in the rate than there is spread among the levels' true rates.

    Levels that expect few events are rare too. Those that had none by luck would make a group that looks riskless.
    """
    squares = _squared_errors(rows, events, evidence)
    signal = (squares.sum() - len(rows) + 1) * rows / rows.sum()
    is_telling = ((signal > 1) & (rows >= evidence.enough_rows)) | (squares > _STRIKING**2)
    is_telling &= rows >= _FEWEST_ROWS * evidence.unit
    return np.asarray((rows < evidence.demands.rows) & ~is_telling)


def _squared_errors(rows: Floats, events: Floats, evidence: Evidence) -> Floats:
    """How far each rate is from that of them all, in standard errors, squared."""
    rate = events.sum() / rows.sum()
    return np.asarray((events / rows - rate) ** 2 * (rows / evidence.unit) / (rate * (1 - rate) or 1.0))
