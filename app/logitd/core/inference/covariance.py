"""How certain the coefficients are: their covariance at the optimum, and standard errors from it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.threads import fitting
from logitd.core.fit import Fit
from logitd.core.objective import FirthObjective, Objective

Spread = Callable[
    [Objective, Floats], Floats
]  # the middle of a sandwich; see `logitd.core.inference.sandwich`

_ROUNDING = 1e-12  # a variance this small beside those that it is computed from is only rounding


@dataclass(frozen=True)
class Uncertainty:
    """Errors are shaped like theta, and 0 where there is none. If multinomial, of each class less the first."""

    std_errors: Floats
    contrast_errors: Floats  # of each term less its baseline
    degrees_of_freedom: float  # under L2, the effective number


@dataclass(frozen=True)
class Covariance:
    """Of one objective's free coefficients, in the solver's units."""

    objective: Objective
    matrix: Floats

    def between(self, first: int, second: int) -> Floats:
        """(terms, terms) in the columns' own units, for two outputs. If multinomial, each less output 0."""
        block = self._block(first, second)
        if len(self.objective.free) > 1:
            block += self._block(0, 0) - self._block(first, 0) - self._block(0, second)
        to_own_units = self.objective.design.to_own_units
        return to_own_units(to_own_units(block).T).T

    def _block(self, first: int, second: int) -> Floats:
        free = self.objective.free
        edges = np.r_[0, free.sum(axis=1).cumsum()]
        block = np.zeros((free.shape[1], free.shape[1]))
        block[np.ix_(free[first], free[second])] = self.matrix[
            edges[first] : edges[first + 1], edges[second] : edges[second + 1]
        ]
        return block


def uncertainty(fit: Fit, baselines: Ints, spread: Spread | None = None) -> Uncertainty | None:
    """None if the Hessian is singular to working precision.

    `baselines` has, per term, the term that it is contrasted with, or -1. With `spread`, errors are a sandwich's.
    """
    variances, degrees = [], 0.0
    with fitting():
        for objective, solution in zip(fit.objectives, fit.solutions, strict=True):
            try:
                inverse = _inverse_hessian(objective, solution.x)
            except np.linalg.LinAlgError:
                return None
            degrees += np.count_nonzero(inverse.diagonal()) - float(inverse.diagonal() @ objective.l2)
            own = _variances(Covariance(objective, inverse), baselines)
            if not (np.isfinite(own).all() and own.min() >= 0):
                return None
            if spread:
                # An L2 penalty is a prior, whose own spread belongs in the middle as it does in the Hessian.
                middle = spread(objective, solution.x) + np.diag(objective.l2)
                robust = _variances(Covariance(objective, inverse @ middle @ inverse), baselines)
                if objective.l2.any() or isinstance(objective, FirthObjective):
                    # A penalty lets separated terms through. Their residuals are near zero, and so is a sandwich.
                    own = np.fmax(own, robust)
                else:  # a term that the clusters fit exactly has no spread to measure
                    own = np.where(robust > _ROUNDING * own, robust, 0.0)
            variances.append(own)
    std_errors, contrast_errors = np.sqrt(np.concatenate(variances, axis=1))
    return Uncertainty(std_errors, contrast_errors, degrees)


def _inverse_hessian(objective: Objective, x: Floats) -> Floats:
    free = objective.free.copy()
    if len(free) > 1:  # a shift common to all classes has no curvature but the penalty's
        free[0] &= objective.theta(objective.l2)[0] > 0
    kept = np.ix_(free[objective.free], free[objective.free])
    hessian = (objective.information(x) + np.diag(objective.l2))[kept]
    norms = np.sqrt(hessian.diagonal())
    inverse = np.zeros((len(x), len(x)))
    inverse[kept] = np.linalg.inv(hessian / norms / norms[:, None]) / norms / norms[:, None]
    return inverse


def _variances(covariance: Covariance, baselines: Ints) -> Floats:
    """(2, outputs, terms): of the coefficients, and of each less its baseline."""
    terms = np.flatnonzero(baselines >= 0)
    others = baselines[terms]
    variances = np.empty((2, *covariance.objective.free.shape))
    for output in range(variances.shape[1]):
        own = covariance.between(output, output)
        variances[:, output] = own.diagonal()
        contrasts = (own[terms, terms] - own[terms, others]) + (own[others, others] - own[others, terms])
        variances[1, output, terms] = np.where(contrasts > _ROUNDING * own[terms, terms], contrasts, 0.0)
    return variances
