"""The middle of the sandwich estimator: the sum, over independent units, of g g'.

g is the gradient of a unit's weighted loss, so a weight counts as a sampling weight and not as copies of the
row. Results are square in the objective's free coefficients, and carry the factor G / (G - 1) for G units.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Generic, TypeVar, cast

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.parts import Parts
from logitd.core.data.rows import Block, Rows
from logitd.core.objective import Objective

T = TypeVar("T")

_CELLS = 2**20  # in the arrays of one run of rows
_SHARED_CELLS = 2**22  # of the gradients that the parts send in one pass


def spread_of_rows(objective: Objective, x: Floats) -> Floats:
    """Each row is a unit."""
    design, loss, n_rows = objective.design, objective.loss, objective.rows.n_rows

    # Two outputs need a Gram matrix weighted by the product of their slopes, which can be negative. Gram
    # weights cannot, so the product comes from squares: ab = ((a + b)^2 - a^2 - b^2) / 2.
    def work(block: Block, scores: Floats) -> tuple[Floats]:
        slopes = loss.value_and_slope(scores, block)[1]
        return (np.concatenate([design.gram(block, (a + slopes[k:]) ** 2) for k, a in enumerate(slopes)]),)

    # An ordinal row has a slope at two neighbouring cuts at most, so its products need no more than this.
    def work_by_cuts(block: Block, scores: Floats) -> tuple[Floats]:
        slopes = loss.value_and_slope(scores, block)[1]
        return (
            4 * design.gram(block, np.concatenate([slopes * slopes.sum(axis=0), -slopes[1:] * slopes[:-1]])),
        )

    first, second = np.triu_indices(loss.n_outputs)
    min_rows = design.gram_rows(loss.n_outputs)
    (grams,) = objective.sum(work_by_cuts if design.n_cuts else work, objective.point(x), min_rows)
    squares = grams[first == second] / 4
    spread = np.empty(objective.free.shape * 2)
    for a, b, gram in zip(first, second, grams, strict=True):
        spread[a, :, b] = spread[b, :, a] = (gram - squares[a] - squares[b]) / 2
    return np.asarray(spread[objective.free][:, objective.free] * (n_rows / (n_rows - 1)))


class Clusters(Generic[T]):
    """Each cluster is a unit. `rows_of` gives a part's rows and their clusters, which all parts number alike."""

    def __init__(self, parts: Parts[T], rows_of: Callable[[T], tuple[Block, Ints]]) -> None:
        self._parts, self._rows_of = parts, rows_of
        (found,) = parts.sum(lambda part: ([np.unique(rows_of(part)[1])],))
        numbers, n_parts = np.unique(np.concatenate(found), return_counts=True)
        self.count = len(numbers)
        self._shared, self._n_parts = numbers[n_parts > 1], n_parts[n_parts > 1]

    def spread(self, objective: Objective, x: Floats) -> Floats:
        """A part squares the clusters that it has whole. The others are added up here first, some at a time."""
        # The work may be pickled, and the objective's rows cannot be.
        of_rows = partial(_cluster_gradients, replace(objective, rows=cast(Rows, None)), x)
        rows_of, shared = self._rows_of, self._shared

        def square_whole(part: T) -> tuple[Floats]:
            block, clusters = rows_of(part)
            runs = of_rows(block, clusters, np.flatnonzero(~np.isin(clusters, shared)))
            return (sum((run.T @ run for run in runs), np.zeros((len(x), len(x)))),)

        def send(wanted: Ints, part: T) -> tuple[list[tuple[Ints, Floats]]]:
            block, clusters = rows_of(part)
            if not (rows := np.flatnonzero(np.isin(clusters, wanted))).size:
                return ([],)
            places = wanted.searchsorted(np.unique(clusters[rows]))
            return ([(places, np.concatenate(list(of_rows(block, clusters, rows))))],)

        (spread,) = self._parts.sum(square_whole)
        passes = self._n_parts.cumsum() * len(x) // _SHARED_CELLS
        for wanted in np.split(shared, np.flatnonzero(np.diff(passes)) + 1) if shared.size else ():
            totals = np.zeros((len(wanted), len(x)))
            for places, gradients in self._parts.sum(partial(send, wanted))[0]:
                totals[places] += gradients
            spread = spread + totals.T @ totals
        return np.asarray(spread * (self.count / (self.count - 1)))


def _cluster_gradients(
    objective: Objective, x: Floats, block: Block, clusters: Ints, rows: Ints
) -> Iterator[Floats]:
    """Of these rows: runs of (clusters, free coefficients), with the clusters in order.

    Rows are taken in runs too, so that memory does not grow with either.
    """
    if not rows.size:
        return
    order = rows[np.argsort(clusters[rows], kind="stable")]
    ordered = np.append(0, np.diff(clusters[order]) > 0).cumsum()
    row_cells = block.dense.shape[1] + len(block.codes) + objective.loss.n_outputs
    row_cells += 0 if block.sparse is None else len(block.sparse.columns) // len(clusters)
    edges = np.union1d(
        np.r_[0 : len(order) : max(1, _CELLS // row_cells), len(order)],
        np.searchsorted(ordered, np.arange(0, ordered[-1] + 1, max(1, _CELLS // objective.free.size))),
    )
    last, unfinished = 0, np.zeros(len(x))  # a run's last cluster may go on in the next run
    for start, stop in pairwise(edges):
        gradients = _gradients(objective, x, block.take(order[start:stop]), ordered[start:stop] - last)
        gradients[0] += unfinished
        last, unfinished = ordered[stop - 1], gradients[-1]
        yield gradients[:-1]
    yield unfinished[None]


def _gradients(objective: Objective, x: Floats, block: Block, clusters: Ints) -> Floats:
    """(clusters, free coefficients)"""
    design, size = objective.design, int(clusters.max()) + 1
    block = design.prepare(block)
    scores, columns = design.forward(block, objective.point(x)), design.dense_columns(block)
    gradients = np.empty((size, *objective.free.shape))
    slopes = objective.loss.value_and_slope(scores, block)[1]
    for term, slope in zip(range(design.cuts.start, design.n_terms), slopes, strict=False):
        gradients[:, 0, term] = -np.bincount(clusters, slope, size)
    for output, slope in enumerate(slopes.sum(axis=0, keepdims=True) if design.n_cuts else slopes):
        for term, values in enumerate([1.0, *columns.T]):
            gradients[:, output, term] = np.bincount(clusters, slope * values, size)
        for span, codes in zip(design.spans, block.codes, strict=True):
            width = span.stop - span.start
            table = np.bincount(clusters * width + codes, slope, size * width)
            gradients[:, output, span] = table.reshape(size, width)
        if block.sparse is not None:
            gradients[:, output, design.sparse] = block.sparse.grouped(slope, clusters, size, design.n_sparse)
    return gradients[:, objective.free]
