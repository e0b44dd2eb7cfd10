"""What every solver minimises: the sum of the rows' weighted losses, plus a penalty.

`x` is the vector of free coefficients. The others (reference levels, an absent intercept) are zero or `fixed`.
Work on blocks may be pickled and sent to other machines, so it must never refer to the objective itself.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.design import Design
from logitd.core.data.rows import Block, Rows, Sums
from logitd.core.families.losses import Loss

if TYPE_CHECKING:
    from logitd.core.penalties import Penalty


@dataclass(frozen=True)
class Objective:
    rows: Rows
    design: Design
    loss: Loss
    free: Mask  # (outputs, terms)
    penalty: "Penalty"
    # The coefficients where `x` is zero, if those are not zeros.
    fixed: Floats | None = field(default=None, kw_only=True)

    @property
    def n_free(self) -> int:
        return len(self.penalty.l2)

    def widest_levels(self) -> Ints:
        """Where in `x` the last output has the levels of the column with the most."""
        if not self.design.spans:
            return np.zeros(0, np.intp)
        is_level = np.zeros_like(self.free)
        is_level[-1, max(self.design.spans, key=lambda span: span.stop - span.start)] = True
        return np.flatnonzero(is_level[self.free])

    def theta(self, x: Floats) -> Floats:
        """`x`, or a step of it, in the shape of the coefficients: (outputs, terms)."""
        if len(x) == self.free.size:
            return x.reshape(self.free.shape)
        theta = np.zeros(self.free.shape)
        theta[self.free] = x
        return theta

    def point(self, x: Floats) -> Floats:
        """All coefficients at `x`."""
        return self.theta(x) if self.fixed is None else self.theta(x) + self.fixed

    def free_part(self, theta: Floats) -> Floats:
        """The `x` of the same model as `theta`."""
        if self.loss.shift_invariant:
            theta = theta - theta[0] * ~self.free[0]
        return np.asarray((theta if self.fixed is None else theta - self.fixed)[self.free])

    def sum(self, work: Callable[[Block, Floats], Sums], theta: Floats, min_rows: int = 0) -> Sums:
        """Adds up `work(block, scores)`, in one pass that reads each block from memory once."""
        design = self.design

        def score_and_work(block: Block) -> Sums:
            block = design.prepare(block)
            return work(block, design.forward(block, theta))

        width = len(theta) * max(design.n_cuts, 1)
        return self.rows.sum(score_and_work, min_rows or design.pass_rows(width), width)

    def evaluate(self, x: Floats) -> tuple[float, Floats]:
        """The objective, and the gradient of its smooth part."""
        return self.penalty.add_to(*self.log_loss(x), self, x)

    def log_loss(self, x: Floats) -> tuple[float, Floats]:
        design, loss = self.design, self.loss

        def work(block: Block, scores: Floats) -> tuple[float, Floats]:
            value, slope = loss.value_and_slope(scores, block)
            return value, design.backward(block, slope)

        value, gradient = self.sum(work, self.point(x))
        return value, gradient.ravel() if self.n_free == gradient.size else gradient[self.free]

    def information(self, x: Floats, dtype: type = np.float64) -> Floats:
        """The Hessian of the loss alone."""
        design, loss, free = self.design, self.loss, self.free.ravel()

        def work(block: Block, scores: Floats) -> tuple[Floats, ...]:
            batches = loss.gram_weights(scores, block)
            return tuple(design.gram(block, block.weighted(weights), dtype) for weights in batches)

        hessian = loss.assemble(self.sum(work, self.point(x), design.gram_rows(loss.n_outputs)))
        if dtype is np.float32 and not math.isfinite(hessian.trace()):
            return self.information(x)
        return hessian if self.n_free == len(free) else hessian[np.ix_(free, free)]

    def hessian_times(self, x: Floats, vector: Floats) -> Floats:
        design, loss = self.design, self.loss

        def work(block: Block, both: Floats) -> tuple[Floats]:
            scores, change = np.split(both, 2)
            return (design.backward(block, block.weighted(loss.curvature_times(scores, change, block))),)

        (product,) = self.sum(work, np.concatenate([self.point(x), self.theta(vector)]))
        return product[self.free] + self.penalty.l2 * vector

    def curvature_moments(self, x: Floats) -> tuple[Floats, Floats]:
        """Per output and term, the sums of the term and of its square, weighted by the rows' curvatures."""
        design, loss = self.design, self.loss

        def work(block: Block, scores: Floats) -> tuple[Floats, Floats]:
            weights = block.weighted(loss.curvatures(scores))
            return design.backward(block, weights), design.gram_diagonal(block, weights)

        return self.sum(work, self.point(x))
