"""The penalties: sum(l2 * x**2 / 2 + l1 * |x|) over the free coefficients `x`, or Firth's.

Each coefficient has a strength of its own, so groups of terms can differ. Bounds on the coefficients are
one more penalty that is not smooth.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.rows import Block
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.solvers.steps import (
    Curvature,
    NewtonStep,
    SecantCurvature,
    lasso_step,
    orthant_step,
    soft_threshold,
)


@dataclass(frozen=True)
class Penalty:
    """The L2 penalty, and the base of the others."""

    l2: Floats
    l1: Floats
    is_smooth = True
    prevents_separation = True
    depends_on_rows = False  # if so, a sample cannot stand in for them, and `l2` is not its curvature

    def add_to(self, loss: float, gradient: Floats, objective: Objective, x: Floats) -> tuple[float, Floats]:
        """The loss at `x` plus the penalty, and its gradient plus that of the penalty's smooth part."""
        ridge = self.l2 * x
        return loss + 0.5 * float(ridge.dot(x)), gradient + ridge

    def precise_information(self, objective: Objective, x: Floats) -> Floats:
        """The best matrix for Newton's method to step by, before `l2` is added."""
        return objective.information(x)

    def newton_step(self, curvature: Curvature, x: Floats, gradient: Floats) -> NewtonStep:
        step = curvature.solve(-gradient)
        return step, -float(gradient.dot(step)), False

    def nonsmooth_slope(self, x: Floats, step: Floats) -> float:
        """The derivative along `step` of the part that has no gradient."""
        return 0.0

    def proximal(self, x: Floats, rate: float, applied: Floats | float = 0.0) -> Floats:
        """Descent's step for that part. What earlier steps have `applied` counts toward it."""
        return x

    def stop_at_kinks(self, start: Floats, end: Floats) -> Floats:
        """`end`, with each coefficient stopped at the first kink of the penalty on its way from `start`."""
        return end

    def best_shift(self, values: Floats, axis: int, tie_break: Callable[..., Floats]) -> Floats | float:
        """What to subtract from coefficients along `axis`, when the loss ignores a shift common to them."""
        return np.asarray(values.mean(axis, keepdims=True))


class NoPenalty(Penalty):
    prevents_separation = False


class ElasticNet(Penalty):
    """With `l2` at zero, this is the lasso."""

    is_smooth = False

    def add_to(self, loss: float, gradient: Floats, objective: Objective, x: Floats) -> tuple[float, Floats]:
        value, gradient = super().add_to(loss, gradient, objective, x)
        return value + float(self.l1 @ np.abs(x)), gradient

    def newton_step(self, curvature: Curvature, x: Floats, gradient: Floats) -> NewtonStep:
        if isinstance(curvature, SecantCurvature):
            return orthant_step(curvature, x, gradient, self.l1)
        return lasso_step(curvature, x, gradient, self.l1)

    def nonsmooth_slope(self, x: Floats, step: Floats) -> float:
        return float(self.l1.dot(np.where(x == 0, np.abs(step), np.sign(x) * step)))

    def proximal(self, x: Floats, rate: float, applied: Floats | float = 0.0) -> Floats:
        return soft_threshold(x, rate * self.l1 + np.sign(x) * applied)

    def stop_at_kinks(self, start: Floats, end: Floats) -> Floats:
        return np.where((start * end <= 0) & (self.l1 > 0), 0.0, end)

    def best_shift(self, values: Floats, axis: int, tie_break: Callable[..., Floats]) -> Floats | float:
        if self.l2.any():  # The optimum is unique, and the solver has found it.
            return 0.0
        # Every shift between the two middle values gives the same L1 penalty.
        ordered, size = np.sort(values, axis), values.shape[axis]
        low, high = ordered.take([(size - 1) // 2], axis), ordered.take([size // 2], axis)
        return np.clip(tie_break(values, axis, keepdims=True), low, high)


@dataclass(frozen=True)
class Bounded(ElasticNet):
    """Infinite where a bounded coefficient is below zero. Either strength may be zero."""

    is_bounded: Mask
    centres: Floats  # from which `l2` measures the coefficients

    def add_to(self, loss: float, gradient: Floats, objective: Objective, x: Floats) -> tuple[float, Floats]:
        pull = self.l2 * self.centres
        loss += np.inf if (x[self.is_bounded] < 0).any() else float(pull @ (self.centres / 2 - x))
        return super().add_to(loss, gradient - pull, objective, x)

    def newton_step(self, curvature: Curvature, x: Floats, gradient: Floats) -> NewtonStep:
        assert not isinstance(curvature, SecantCurvature)
        return lasso_step(curvature, x, gradient, self.l1, self.is_bounded)

    def stop_at_kinks(self, start: Floats, end: Floats) -> Floats:
        return np.where(self.is_bounded, np.maximum(end, 0.0), super().stop_at_kinks(start, end))

    def best_shift(self, values: Floats, axis: int, tie_break: Callable[..., Floats]) -> Floats | float:
        return 0.0


class Firth(Penalty):
    """Minus half the log determinant of the information, for two classes (Firth, Biometrika 1993)."""

    depends_on_rows = True

    def add_to(self, loss: float, gradient: Floats, objective: Objective, x: Floats) -> tuple[float, Floats]:
        design, information = objective.design, objective.information(x)
        sign, log_determinant = np.linalg.slogdet(information)
        if sign <= 0 or not np.isfinite(log_determinant):
            return np.inf, gradient

        def slope(block: Block, scores: Floats, leverage: Floats) -> Floats:
            return design.backward(block, leverage * np.tanh(scores / 2) / 2)  # leverage * (p - 1/2)

        penalty_gradient = _sum_by_leverage(objective, x, information, slope)[objective.free]
        return loss - 0.5 * log_determinant, gradient + penalty_gradient

    def precise_information(self, objective: Objective, x: Floats) -> Floats:
        """The penalty acts as if each row's weight had grown by its leverage, which can double its curvature."""
        design, loss, information = objective.design, objective.loss, objective.information(x)

        def gram(block: Block, scores: Floats, leverage: Floats) -> Floats:
            return design.gram(block, leverage * loss.curvatures(scores))

        extra = _sum_by_leverage(objective, x, information, gram)[0]
        return np.asarray(information + extra[np.ix_(objective.free[0], objective.free[0])])


def _sum_by_leverage(
    objective: Objective, x: Floats, information: Floats, term: Callable[[Block, Floats, Floats], Floats]
) -> Floats:
    """Adds up `term(block, scores, leverage)`."""
    design, loss = objective.design, objective.loss
    inverse = np.zeros((design.n_terms, design.n_terms))
    inverse[np.ix_(objective.free[0], objective.free[0])] = np.linalg.inv(information)

    def work(block: Block, scores: Floats) -> tuple[Floats]:
        leverage = block.weighted(loss.curvatures(scores)) * design.quadratic(block, inverse)
        return (term(block, scores, np.maximum(leverage, 0.0)),)

    return objective.sum(work, objective.point(x))[0]


def penalty_type(method: Method) -> type[Penalty]:
    return ElasticNet if method.l1_share else {"none": NoPenalty, "firth": Firth}.get(method.penalty, Penalty)
