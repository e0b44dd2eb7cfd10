"""What every solver minimises:

    sum_i weight_i * log_loss_i  +  sum_j (l2_j * x_j**2 / 2  +  l1_j * |x_j|)

`x` is the vector of free coefficients. The others (reference levels, an absent intercept) are zero.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.design import Design, UnitRows
from logitd.core.data.rows import Block, Rows
from logitd.core.families.losses import Loss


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

    def with_equal_rows(self) -> "Objective":
        """The same rows, each with one length and one weight: for asking whether an optimum exists."""

        def undo_weights(block: Block) -> Floats:
            weight = block.weighted(np.ones(len(block.y)))
            return (weight > 0) / np.maximum(weight, 1e-300)

        return replace(self, rows=self.rows.scaled(undo_weights), design=UnitRows(self.design))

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

    def precise_information(self, x: Floats) -> Floats:
        """The best matrix for Newton's method to step by, before the L2 penalty is added."""
        return self.information(x)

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
        design = self.design  # the work may travel to other machines, and `self` must not
        value, gradient = self.log_loss(x)
        information = self.information(x)
        sign, log_determinant = np.linalg.slogdet(information)
        if sign <= 0 or not np.isfinite(log_determinant):
            return np.inf, gradient

        def pull(block: Block, scores: Floats, leverage: Floats) -> Floats:
            return design.backward(block, leverage * np.tanh(scores / 2) / 2)  # leverage * (p - 1/2)

        penalty_gradient = self._sum_by_leverage(x, information, pull)[self.free]
        return value - 0.5 * log_determinant, gradient + penalty_gradient

    def precise_information(self, x: Floats) -> Floats:
        """The penalty acts as if each row's weight had grown by its leverage, which can double its curvature."""
        design, loss, information = self.design, self.loss, self.information(x)

        def gram(block: Block, scores: Floats, leverage: Floats) -> Floats:
            return design.gram(block, leverage * loss.own_curvature(scores))

        extra = self._sum_by_leverage(x, information, gram)[0]
        return np.asarray(information + extra[np.ix_(self.free[0], self.free[0])])

    def _sum_by_leverage(
        self, x: Floats, information: Floats, term: Callable[[Block, Floats, Floats], Floats]
    ) -> Floats:
        """Adds up `term(block, scores, leverage)`."""
        design, loss, theta = self.design, self.loss, self.theta(x)
        inverse = np.zeros((design.n_terms, design.n_terms))
        inverse[np.ix_(self.free[0], self.free[0])] = np.linalg.inv(information)

        def work(block: Block) -> tuple[Floats]:
            block = design.prepare(block)
            scores = design.forward(block, theta)
            leverage = block.weighted(loss.own_curvature(scores)) * design.quadratic(block, inverse)
            return (term(block, scores, np.maximum(leverage, 0.0)),)

        return self.rows.sum(work, design.min_rows, 1)[0]
