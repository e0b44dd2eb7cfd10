"""A cheap stand-in for the Hessian, from which secants start and by which conjugate gradients are preconditioned."""

from typing import NamedTuple, Self

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.objective import Objective

# Sparse terms are mostly rare, and much of a rare term's curvature is shared with the others in its rows.
_OWN_SHARE = 0.3
_LONGEST_PULL = 3.0  # how far L1 may move a coefficient in a step, once its rows have no curvature left
_LEAST_SHIFT_CURVATURE = 1e-6  # of the intercept's; under a weaker penalty, rounding would decide a shift


def floored(diagonal: Floats) -> Floats:
    """Safe to divide by: what is not positive becomes the largest."""
    return np.where(diagonal > 0, diagonal, np.abs(diagonal).max() or 1.0)


def shift_inverse(objective: Objective) -> Floats | None:
    """Per term, 1 over the curvature of a shift common to all outputs, if the loss ignores it and L2 does not."""
    if not (objective.loss.shift_invariant and objective.penalty.is_smooth and objective.penalty.l2.any()):
        return None
    l2 = objective.theta(objective.penalty.l2)[0]
    return np.asarray((l2 > 0) / floored(l2))


class _LevelShifts(NamedTuple):
    """Raising all levels of a column and lowering the intercept changes no score, so only L2 resists it.

    A diagonal takes each such direction to be steep, and conjugate gradients or secants would have to find them all.
    """

    terms: slice  # of all columns' levels
    sizes: Ints
    curvatures: Floats  # (outputs, columns)

    @classmethod
    def of(cls, objective: Objective, l2: Floats, of_intercepts: Floats) -> Self | None:
        """`l2` is shaped like theta. `of_intercepts` is their curvature, as a column."""
        spans = objective.design.spans
        if not (spans and objective.penalty.is_smooth and objective.free[-1, 0]):
            return None
        terms, sizes = slice(spans[0].start, spans[-1].stop), np.array([s.stop - s.start for s in spans])
        curvatures = l2[:, [span.start for span in spans]] * sizes + _LEAST_SHIFT_CURVATURE * of_intercepts
        return cls(terms, sizes, curvatures) if l2[:, terms].all() else None

    def solve_apart(self, b: Floats) -> tuple[Floats, Floats]:
        """What is left of `b` for the diagonal, and each column's shift."""
        pulls, rest = self._sums(b) - b[:, :1], b.copy()
        rest[:, self.terms] -= (pulls / self.sizes).repeat(self.sizes, axis=1)
        return rest, pulls / self.curvatures

    def set(self, x: Floats, shifts: Floats) -> None:
        """Moves each column's mean level to its shift, in place and with the same scores."""
        moves = shifts - self._sums(x) / self.sizes
        x[:, self.terms] += moves.repeat(self.sizes, axis=1)
        x[:, 0] -= moves.sum(axis=1)

    def _sums(self, theta: Floats) -> Floats:
        return np.add.reduceat(theta[:, self.terms], self.sizes.cumsum() - self.sizes, axis=1)


class CentredDiagonal:
    """The Hessian's diagonal as if each term were centred on its mean under the rows' curvatures.

    Levels and sparse terms cannot be centred in fact, and what they share with the intercept would swamp the rest.
    """

    def __init__(self, objective: Objective, x: Floats, shift_apart: bool = False) -> None:
        self._objective = objective
        sums, squares = objective.curvature_moments(x)
        self.uncentred = squares[objective.free] + objective.penalty.l2
        self._means = sums / floored(sums[:, 0])[:, None] * objective.free[-1, 0]
        self._means[:, 0] = 0.0
        spread = np.maximum(squares - sums * self._means, 1e-12 * squares)
        spread[:, objective.design.sparse] *= _OWN_SHARE
        l2 = objective.theta(objective.penalty.l2)
        self._level_shifts = _LevelShifts.of(objective, l2, sums[:, :1])
        if self._level_shifts:  # What a column's levels share with each other is solved for apart.
            spread[:, self._level_shifts.terms] = squares[:, self._level_shifts.terms]
        spread += l2
        if not objective.penalty.is_smooth:
            spread += objective.theta(objective.penalty.l1 / _LONGEST_PULL)
        self._inverse = objective.free / floored(spread)
        # Holding the first output's intercept at zero would leave the others' common shift almost flat.
        self._shifts = bool(objective.free[-1, 0] and not objective.free[0, 0])
        if self._shifts:
            self._inverse[0, 0] = 1 / floored(spread[:, 0])[0]
        # A shift common to all outputs has only the penalty's curvature, so solving for it apart saves
        # steps. Beside a far row it would lose the others' digits.
        self._common = shift_inverse(objective) if shift_apart else None

    def solve(self, b: Floats, active: Mask | None = None) -> Floats:
        """`active` must include the intercepts."""
        objective = self._objective
        theta = objective.theta(b)
        if self._shifts:
            theta[0, 0] = -theta[1:, 0].sum()
        if self._level_shifts:
            theta, shifts = self._level_shifts.solve_apart(theta)
        x: Floats = self._means * -theta[:, :1]
        x += theta
        if self._common is not None:
            common = theta.mean(axis=0)
            x -= common
        x *= self._inverse
        if active is not None:
            x[:, 1:] *= objective.theta(active.astype(np.float64))[:, 1:]
        x[:, 0] -= np.vecdot(self._means, x)
        if self._common is not None:
            x += common * self._common - x.mean(axis=0)
        if self._level_shifts:
            self._level_shifts.set(x, shifts)
        if self._shifts:
            x[:, 0] -= x[0, 0]
        return x.ravel() if len(b) == x.size else x[objective.free]
