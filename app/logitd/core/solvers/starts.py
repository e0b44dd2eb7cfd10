"""Where Newton's method begins. A good start saves more passes than anything else."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import Block, ReweightedRows, Rows, class_totals
from logitd.core.data.sampling import draw_sample
from logitd.core.objective import Objective
from logitd.core.solvers.costs import product_budget, starts_by_secants
from logitd.core.solvers.newton import LOOSE_TOL, Start, newton

_SHRINK = 10  # each sample has this many times fewer rows than the one before
_MAX_CELLS = 6_000_000  # a sample is copied, and may have to be sent between machines


def null_start(objective: Objective, class_weights: Floats) -> Start:
    """The best model with no features."""
    totals = np.maximum(class_weights, 1e-12 * float(class_weights.sum()))
    theta = np.zeros(objective.free.shape)
    theta[:, 0], theta[:, objective.design.cuts] = (
        objective.loss.start(totals),
        objective.loss.start_cuts(totals),
    )
    x = objective.free_part(theta)
    if objective.free[0, 0] and objective.penalty.is_smooth:
        return Start(x, first_step=partial(objective.loss.first_step, totals))
    return Start(x)


def shrinking_samples(rows: Rows, counts: Floats, n_terms: int) -> list[Rows]:
    """Samples of the rows, each drawn from the one before, while they stay large enough to help."""
    samples: list[Rows] = []
    fewest = max(2000, 20 * n_terms, 200 * len(counts))
    while rows.n_rows >= max(4 * fewest, 300_000 / (n_terms * (len(counts) - 1))):
        if samples:
            counts = class_totals(rows, len(counts))[0]
        rows = draw_sample(rows, counts, max(fewest, min(rows.n_rows // _SHRINK, _MAX_CELLS // n_terms)))
        samples.append(rows)
    return samples


def sampled_start(objective: Objective, samples: Sequence[Rows], class_weights: Floats) -> Start:
    """The optimum of the largest sample and its Hessian, reached by way of the smaller ones."""
    start, penalty, design = null_start(objective, class_weights), objective.penalty, objective.design
    if product_budget(objective) or starts_by_secants(objective):
        return start
    for sample in reversed(samples):
        # A sample can be separable where all the rows are not; a slight ridge keeps it finite.
        l2 = np.maximum(penalty.l2, 0.1 * float(class_weights.sum()) / sample.n_rows)
        coarse = replace(objective, rows=sample, penalty=replace(penalty, l2=l2))
        # Get no closer than the sample itself is to the true optimum.
        x = newton(coarse, start, 0.2 * len(start.x) / sample.n_rows, 30, rough=True).x
        if design.n_terms > design.dense.stop and sample.n_rows < 100 * design.n_terms:
            start = Start(x)  # too many terms are rare in this sample for its Hessian to help
            continue
        # The ridge stays in the Hessian, where it stands in for rare values that the sample missed.
        start = Start(x, coarse.information(x, np.float32) + np.diag(l2 - penalty.l2))
    return start


def by_orthant_steps(objective: Objective, start: Start, tol: float) -> Start:
    """Under L1, hundreds of secant steps find the active terms for less than one exact step from afar."""
    if objective.penalty.is_smooth or not starts_by_secants(objective):
        return start
    near = newton(objective, Start(start.x, secant_steps=500), max(tol / 100, 1e-10), 500, rough=True)
    return Start(near.x, near.information, secant_steps=10 if near.converged and tol >= LOOSE_TOL else 0)


def by_growing_weights(objective: Objective, C: float) -> Floats | None:
    """Near the optimum, by way of fits whose weights are capped, each cap about ten times the last.

    Newton's method zigzags between rows that far outweigh the others, or the penalty. Raising their
    weights by degrees keeps each fit near the next. None if no row is that heavy.
    """

    def extremes(block: Block) -> tuple[list[float]]:
        weights = block.row_weights()[block.row_weights() > 0]
        return ([weights.min(), weights.max()] if len(weights) else [],)

    def capped(cap: float, block: Block) -> Floats:
        return cap / np.maximum(block.row_weights(), cap)

    (ends,) = objective.rows.sum(extremes, width=1)
    heaviest = max(ends)
    lightest = max(min(*ends, 1 / C), 1e-16 * heaviest)
    if heaviest < 1e4 * lightest:
        return None
    x = np.zeros(objective.n_free)
    for cap in np.geomspace(lightest, heaviest, 2 + int(np.log(heaviest / lightest) / np.log(10))):
        lighter = replace(objective, rows=ReweightedRows(objective.rows, partial(capped, cap)))
        x = newton(lighter, Start(x), 1e-8, 30, rough=True).x
    return x
