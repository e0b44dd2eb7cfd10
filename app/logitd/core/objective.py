"""What every solver minimises:

    sum_i weight_i * log_loss_i  +  sum_j (l2_j * x_j**2 / 2  +  l1_j * |x_j|)

`x` is the vector of free coefficients. The others (reference levels, an absent intercept) are zero.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.design import Design
from logitd.core.loss import Loss
from logitd.core.rows import Block, Rows


@dataclass(frozen=True)
class Objective:
    rows: Rows
    design: Design
    loss: Loss
    free: Mask  # (outputs, terms)
    l2: Floats
    l1: Floats | None = None

    @cached_property
    def _all_free(self) -> bool:
        return bool(self.free.all())

    def theta(self, x: Floats) -> Floats:
        """All coefficients, (outputs, terms)."""
        if self._all_free:
            return x.reshape(self.free.shape)
        theta = np.zeros(self.free.shape)
        theta[self.free] = x
        return theta

    def evaluate(self, x: Floats) -> tuple[float, Floats]:
        """The objective, and the gradient of all but its L1 part."""
        value, gradient = self.log_loss(x)
        pull = self.l2 * x
        value += 0.5 * float(pull.dot(x))
        if self.l1 is not None:
            value += float(self.l1 @ np.abs(x))
        return value, gradient + pull

    def log_loss(self, x: Floats) -> tuple[float, Floats]:
        """The loss and its gradient, in one pass that reads each block from memory once."""
        design, loss, theta = self.design, self.loss, self.theta(x)

        def work(block: Block) -> tuple[float, Floats]:
            block = design.prepare(block)
            value, slope = loss.value_and_slope(design.forward(block, theta), block)
            return value, design.backward(block, slope)

        value, gradient = self.rows.sum(work, design.min_rows, loss.n_outputs)
        return value, gradient.ravel() if self._all_free else gradient[self.free]

    def information(self, x: Floats, dtype: type = np.float64) -> Floats:
        """The Hessian of the loss alone."""
        design, loss, theta = self.design, self.loss, self.theta(x)

        def work(block: Block) -> tuple[Floats, ...]:
            block = design.prepare(block)
            batches = loss.gram_weights(design.forward(block, theta))
            return tuple(design.gram(block, block.weighted(weights), dtype) for weights in batches)

        hessian = loss.assemble(self.rows.sum(work, design.gram_rows(loss.n_outputs), loss.n_outputs))
        if dtype is np.float32 and not math.isfinite(hessian.trace()):
            return self.information(x)
        return hessian if self._all_free else hessian[np.ix_(self.free.ravel(), self.free.ravel())]

    def hessian_times(self, x: Floats, vector: Floats) -> Floats:
        design, loss = self.design, self.loss
        both = np.concatenate([self.theta(x), self.theta(vector)])

        def work(block: Block) -> tuple[Floats]:
            block = design.prepare(block)
            scores, change = np.split(design.forward(block, both), 2)
            return (design.backward(block, block.weighted(loss.curvature_times(scores, change))),)

        return self.rows.sum(work, design.min_rows, len(both))[0][self.free] + self.l2 * vector

    def hessian_diagonal(self, x: Floats) -> Floats:
        design, loss, theta = self.design, self.loss, self.theta(x)

        def work(block: Block) -> tuple[Floats]:
            block = design.prepare(block)
            weights = block.weighted(loss.own_curvature(design.forward(block, theta)))
            return (design.gram_diagonal(block, weights),)

        return self.rows.sum(work, design.min_rows, loss.n_outputs)[0][self.free] + self.l2


class FirthObjective(Objective):
    """Two classes. Subtracts half the log determinant of the information (Firth, Biometrika 1993)."""

    def evaluate(self, x: Floats) -> tuple[float, Floats]:
        design, loss, theta = self.design, self.loss, self.theta(x)
        value, gradient = self.log_loss(x)
        information = self.information(x)
        sign, log_determinant = np.linalg.slogdet(information)
        if sign <= 0 or not np.isfinite(log_determinant):
            return np.inf, gradient
        inverse = np.zeros((design.n_terms, design.n_terms))
        inverse[np.ix_(self.free[0], self.free[0])] = np.linalg.inv(information)

        def work(block: Block) -> tuple[Floats]:
            block = design.prepare(block)
            scores = design.forward(block, theta)
            leverage = block.weighted(loss.own_curvature(scores)) * design.quadratic(block, inverse)
            return (design.backward(block, leverage * np.tanh(scores / 2) / 2),)  # leverage * (p - 1/2)

        return value - 0.5 * log_determinant, gradient + self.rows.sum(work, design.min_rows, 1)[0][self.free]
