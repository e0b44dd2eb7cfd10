"""Where Newton's method begins. A good start saves more passes than anything else."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import Block, Rows, class_totals
from logitd.core.data.sampling import draw_sample
from logitd.core.families.losses import BinaryLoss
from logitd.core.objective import Objective
from logitd.core.solvers.newton import MOST_FOR_HESSIAN, Start, newton

_SHRINK = 10
_MOST_CELLS = 6_000_000  # a sample is copied, and may have to travel
_CAP_GROWTH = 10.0


def null_start(objective: Objective, class_weights: Floats) -> Start:
    """The best model with no features."""
    total = float(class_weights.sum())
    weights = np.maximum(class_weights, 1e-12 * total)
    theta = np.zeros(objective.free.shape)
    if not isinstance(objective.loss, BinaryLoss):
        theta[:, 0] = np.log(weights / weights[0])
        return Start(theta[objective.free])
    share = min(float(weights[objective.loss.positive]) / total, 1 - 1e-12)
    theta[0, 0] = np.log(share / (1 - share))

    def to_discriminant(step: Floats, decrement: float) -> Floats:
        # From here Newton's step is least squares, with R squared = decrement / total.
        # Stretched, it is Fisher's linear discriminant, which is much closer to the optimum.
        explained = min(decrement / total, 0.8)
        step = step.copy()
        step[0] -= explained * (1 / share - 1 / (1 - share)) / 2
        return step / (1 - explained)

    stretches = objective.free[0, 0] and objective.l1 is None
    return Start(theta[objective.free], None, to_discriminant if stretches else None)


def shrinking_samples(rows: Rows, counts: Floats, n_terms: int) -> list[Rows]:
    """Samples of the rows, each drawn from the one before, while they stay large enough to help."""
    samples: list[Rows] = []
    fewest = max(2000, 20 * n_terms, 200 * len(counts))
    while rows.n_rows >= max(4 * fewest, 300_000 / (n_terms * (len(counts) - 1))):
        if samples:
            counts = class_totals(rows, len(counts))[0]
        rows = draw_sample(rows, counts, max(fewest, min(rows.n_rows // _SHRINK, _MOST_CELLS // n_terms)))
        samples.append(rows)
    return samples


def sampled_start(objective: Objective, samples: Sequence[Rows], class_weights: Floats) -> Start:
    """The optimum of the largest sample and its Hessian, reached by way of the smaller ones."""
    start = null_start(objective, class_weights)
    if len(start.x) > MOST_FOR_HESSIAN:
        return start
    for sample in reversed(samples):
        # A sample can be separable where all the rows are not; a slight ridge keeps it finite.
        ridge = 0.1 * float(class_weights.sum()) / sample.n_rows
        coarse = replace(objective, rows=sample, l2=np.maximum(objective.l2, ridge))
        # Get no closer than the sample itself is to the true optimum.
        x = newton(coarse, start, 0.2 * len(start.x) / sample.n_rows, 30, rough=True).x
        if objective.design.spans and sample.n_rows < 100 * objective.design.n_terms:
            start = Start(x)  # too many levels are rare in this sample for its Hessian to help
            continue
        # The ridge stays in the Hessian, where it stands in for rare values that the sample missed.
        start = Start(x, coarse.information(x, np.float32) + np.diag(coarse.l2 - objective.l2))
    return start


def by_growing_weights(objective: Objective, C: float) -> Floats | None:
    """Near the optimum, by way of fits whose weights are capped, each cap above the last.

    A row that far outweighs the others, or the penalty, is a wall, and Newton's method zigzags between
    walls. Raising them by degrees keeps each fit near the next. None if no row is that heavy.
    """

    def extremes(block: Block) -> tuple[list[float]]:
        weight = block.weighted(np.ones(len(block.y)))
        return ([weight.min(), weight.max()] if len(weight := weight[weight > 0]) else [],)

    def capped(cap: float, block: Block) -> Floats:
        return cap / np.maximum(block.weighted(np.ones(len(block.y))), cap)

    (ends,) = objective.rows.sum(extremes, width=1)
    heaviest = max(ends)
    lightest = max(min(*ends, 1 / C), 1e-16 * heaviest)
    if heaviest < 1e4 * lightest:
        return None
    x = np.zeros(len(objective.l2))
    for cap in np.geomspace(lightest, heaviest, 2 + int(np.log(heaviest / lightest) / np.log(_CAP_GROWTH))):
        lighter = replace(objective, rows=objective.rows.scaled(partial(capped, cap)))
        x = newton(lighter, Start(x), 1e-8, 30, rough=True).x
    return x
