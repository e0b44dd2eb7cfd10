"""The middle of the sandwich estimator: the sum, over independent units, of g g'.

g is the gradient of a unit's weighted loss, so a weight counts as a sampling weight and not as copies of the
row. Results are square in the objective's free coefficients, and carry the factor G / (G - 1) for G units.
"""

from itertools import pairwise

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import Block
from logitd.core.objective import Objective

_CELLS = 2**20  # in the arrays of one run of rows


def spread_of_rows(objective: Objective, x: Floats) -> Floats:
    """Each row is a unit."""
    design, loss, n_rows = objective.design, objective.loss, objective.rows.n_rows

    # Two outputs need a Gram matrix weighted by the product of their slopes, which can be negative. Gram
    # weights cannot, so the product comes from squares: ab = ((a + b)^2 - a^2 - b^2) / 2.
    def work(block: Block, scores: Floats) -> tuple[Floats]:
        slopes = loss.value_and_slope(scores, block)[1]
        return (np.concatenate([design.gram(block, (a + slopes[k:]) ** 2) for k, a in enumerate(slopes)]),)

    first, second = np.triu_indices(loss.n_outputs)
    (grams,) = objective.sum(work, objective.theta(x), design.gram_rows(loss.n_outputs))
    squares = grams[first == second] / 4
    spread = np.empty(objective.free.shape * 2)
    for a, b, gram in zip(first, second, grams, strict=True):
        spread[a, :, b] = spread[b, :, a] = (gram - squares[a] - squares[b]) / 2
    return np.asarray(spread[objective.free][:, objective.free] * (n_rows / (n_rows - 1)))


def spread_of_clusters(objective: Objective, x: Floats, block: Block, clusters: Ints) -> Floats:
    """`block` has all the rows, and `clusters` numbers each one's unit from 0, with no number left out.

    Rows are taken in runs, in the order of their clusters, so that memory does not grow with either.
    """
    order = np.argsort(clusters, kind="stable")
    ordered, n_clusters = clusters[order], int(clusters.max()) + 1
    row_cells = block.dense.shape[1] + len(block.codes) + objective.loss.n_outputs
    row_cells += 0 if block.sparse is None else len(block.sparse.columns) // len(order)
    edges = np.union1d(
        np.r_[0 : len(order) : max(1, _CELLS // row_cells), len(order)],
        np.searchsorted(ordered, np.arange(0, n_clusters, max(1, _CELLS // objective.free.size))),
    )
    spread = np.zeros((len(x), len(x)))
    last, unfinished = 0, np.zeros(len(x))  # a run's last cluster may go on in the next run
    for start, stop in pairwise(edges):
        gradients = _gradients(objective, x, block.take(order[start:stop]), ordered[start:stop] - last)
        gradients[0] += unfinished
        last, unfinished, finished = ordered[stop - 1], gradients[-1], gradients[:-1]
        spread += finished.T @ finished
    return (spread + np.outer(unfinished, unfinished)) * (n_clusters / (n_clusters - 1))


def _gradients(objective: Objective, x: Floats, block: Block, clusters: Ints) -> Floats:
    """(clusters, free coefficients)"""
    design, size = objective.design, int(clusters.max()) + 1
    scores = design.forward(design.prepare(block), objective.theta(x))
    columns = (block.dense - design.center) / design.scale
    gradients = np.empty((size, *objective.free.shape))
    for output, slope in enumerate(objective.loss.value_and_slope(scores, block)[1]):
        for term, values in enumerate([1.0, *columns.T]):
            gradients[:, output, term] = np.bincount(clusters, slope * values, size)
        for span, codes in zip(design.spans, block.codes, strict=True):
            width = span.stop - span.start
            table = np.bincount(clusters * width + codes, slope, size * width)
            gradients[:, output, span] = table.reshape(size, width)
        if block.sparse is not None:
            gradients[:, output, design.sparse] = block.sparse.grouped(slope, clusters, size, design.n_sparse)
    return gradients[:, objective.free]
