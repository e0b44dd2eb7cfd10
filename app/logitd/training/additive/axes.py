"""The axes that a sample of the rows suggests for each feature, and the shapes that an effect may take on them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.design import ROUNDING
from logitd.features.axes import LARGEST_CODE, Axis, Bins, Calendar, CalendarPart, ChosenLevels, WholeNumbers

_ROUGHNESS = 0.2  # of the bins of a pair: the variance of each on its own, beside a random walk of about 0.5
_CYCLE_DAYS: dict[CalendarPart, int] = {"hour": 1, "weekday": 7, "month": 365}
_MOST_COMPONENTS = 80  # of a pair; the rest are too rough to matter


@dataclass(frozen=True, eq=False)
class SampledAxis:
    """An axis, with the position of each row of the sample."""

    axis: Axis
    positions: Ints

    @cached_property
    def shares(self) -> Floats:
        return np.bincount(self.positions, minlength=self.axis.size) / len(self.positions)

    @cached_property
    def shapes(self) -> Floats:
        """(positions, components): the prior's principal components, the largest first. Over the rows each
        has a mean of 0, and their variances add up to 1."""
        kernel = np.eye(self.axis.size)
        if isinstance(self.axis, Bins):  # a random walk, so that neighbours are alike
            ranks = _ranks(self.shares[: len(self.axis.medians)])
            kernel[: len(ranks), : len(ranks)] *= _ROUGHNESS
            kernel[: len(ranks), : len(ranks)] += 0.5 - np.abs(ranks - ranks[:, None])
        centring, roots = np.eye(len(kernel)) - self.shares, np.sqrt(self.shares)
        kernel = centring @ kernel @ centring.T
        variances, vectors = np.linalg.eigh(kernel * roots * roots[:, None])
        kept = np.flatnonzero(variances > 1e-9)[::-1]
        return np.asarray((kernel * roots) @ vectors[:, kept] / np.sqrt(variances[kept] * variances.sum()))


def _ranks(shares: Floats) -> Floats:
    """From 0 to 1 over the bins: the mean of a bin's rank among the rows and its rank among the bins."""
    widths = shares / (shares.sum() or 1.0) + 1 / len(shares)
    return np.asarray((np.cumsum(widths) - widths / 2) / 2)


class NumberColumn:
    """A numeric feature's values in the sample. One sort places the rows on all of its axes."""

    def __init__(self, feature: int, values: Floats, has_gaps: bool) -> None:
        self._feature, self._has_gaps = feature, has_gaps
        # Gaps are made infinite, and so come last. Sorting NaN is many times slower.
        distinct, self._places, counts = np.unique(
            np.fmin(values, np.inf), return_inverse=True, return_counts=True
        )
        self.distinct: Floats = distinct[np.isfinite(distinct)]
        self._counts = counts[: len(self.distinct)]
        self.varies = len(self.distinct) > 1 and np.ptp(self.distinct) > ROUNDING * abs(self.distinct[-1])

    def bins(self, most: int) -> SampledAxis:
        """Up to `most`. They are narrow where the rows are, and where the distinct values are, since that is
        where a column that is mostly one value does its varying."""
        distinct, reached = self.distinct, np.cumsum(self._counts)
        starts = np.arange(len(distinct))
        if len(starts) > most:
            starts = _ranks(self._counts / reached[-1]).searchsorted(np.arange(most) / most)
            starts = np.unique(starts[starts < len(distinct)])
        edges = list(map(_round_between, distinct[starts[1:] - 1].tolist(), distinct[starts[1:]].tolist()))
        rows = np.append(0, reached)[np.append(starts, len(distinct))]
        medians = distinct[reached.searchsorted((rows[:-1] + rows[1:]) // 2, "right")].tolist()
        return self._placed(
            Bins(feature=self._feature, has_gaps=self._has_gaps, edges=edges, medians=medians)
        )

    def whole_numbers(self) -> SampledAxis | None:
        """If the values could be codes: they are whole, and rows share them."""
        distinct = self.distinct
        if not 2 < len(distinct) <= 0.6 * self._counts.sum() or (distinct != distinct.round()).any():
            return None
        if max(-distinct[0], distinct[-1]) >= LARGEST_CODE:
            return None
        axis = WholeNumbers(
            feature=self._feature, has_gaps=self._has_gaps, values=distinct.astype(np.int64).tolist()
        )
        return SampledAxis(axis, self._places + (self._places == len(distinct)))  # gaps come after "(other)"

    def cycles(self) -> list[SampledAxis]:
        """The parts of a date that come round more than once, and that differ among the rows."""
        axes = (Calendar(feature=self._feature, has_gaps=self._has_gaps, part=part) for part in _CYCLE_DAYS)
        return [
            self._placed(axis)
            for axis in axes
            if np.ptp(self.distinct) > 1.5 * _CYCLE_DAYS[axis.part] and np.ptp(axis.positions(self.distinct))
        ]

    def _placed(self, axis: Axis) -> SampledAxis:
        return SampledAxis(axis, axis.positions(np.append(self.distinct, np.nan)).take(self._places))


def commonest_levels(feature: int, codes: Ints, n_levels: int, most: int) -> SampledAxis:
    chosen = np.argsort(-np.bincount(codes, minlength=n_levels), kind="stable")[: most - (n_levels > most)]
    axis = ChosenLevels(feature=feature, codes=sorted(chosen.tolist()), n_levels=n_levels)
    return SampledAxis(axis, axis.positions(codes))


def _round_between(low: float, high: float) -> float:
    """A short number near the middle, so that a value that was rounded on its way here keeps its bin."""
    edge = round(low / 2 + high / 2, -math.floor(math.log10(high - low) - 0.3011))
    return edge if low < edge <= high else high


def curve_basis(fine: SampledAxis) -> tuple[Floats, Ints, Floats]:
    """A basis for a curve's bins, each component's part, and each part's first variance.

    The parts are a line in the rank, and a random walk. The feature keeps its dense terms, for a line in the value
    and for gaps: bins alone would lose what a small difference between two columns says.
    """
    axis, shares = fine.axis, fine.shares
    assert isinstance(axis, Bins)
    n_bins = len(axis.medians)
    known = shares[:n_bins] / shares[:n_bins].sum()
    columns = np.column_stack([np.cumsum(known) - known / 2, np.tri(n_bins, n_bins - 1, -1)])
    columns -= known @ columns
    columns[:, 0] /= np.sqrt(known @ columns[:, 0] ** 2)
    columns[:, 1:] *= np.sqrt(6 / n_bins)  # which gives the walk a variance of about 1 over the bins
    basis = np.vstack([columns, np.zeros((int(axis.has_gaps), n_bins))])
    return basis, np.arange(n_bins).clip(max=1), np.array([0.3, 0.1])


def pair_basis(first: SampledAxis, second: SampledAxis) -> Floats:
    """(cells, components): products of the axes' shapes, so that a pair holds no effect of one feature alone."""
    sizes = np.outer(first.shares @ first.shapes**2, second.shares @ second.shapes**2)
    largest = np.argsort(-sizes.ravel(), kind="stable")[:_MOST_COMPONENTS]
    rows, columns = np.divmod(largest, sizes.shape[1])
    return (first.shapes[:, None, rows] * second.shapes[:, columns]).reshape(-1, len(rows))
