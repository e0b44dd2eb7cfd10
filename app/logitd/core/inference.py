"""How certain the coefficients are: standard errors from the exact Hessian at the optimum."""

from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.fit import Fit
from logitd.core.threads import fitting


@dataclass(frozen=True)
class Uncertainty:
    std_errors: Floats  # shaped like theta; for a multinomial fit, of each class less the first
    degrees_of_freedom: float  # under L2, the effective number


def uncertainty(fit: Fit) -> Uncertainty | None:
    """None if the Hessian is singular to working precision."""
    variances, degrees = [], 0.0
    with fitting():
        for objective, solution in zip(fit.objectives, fit.solutions, strict=True):
            free, hessian = objective.free.copy(), objective.information(solution.x) + np.diag(objective.l2)
            if len(free) > 1:  # a shift common to all classes has no curvature but the penalty's
                free[0] &= objective.theta(objective.l2)[0] > 0
            kept = free[objective.free]
            hessian = hessian[np.ix_(kept, kept)]
            norms = np.sqrt(hessian.diagonal())
            try:
                inverse = np.linalg.inv(hessian / norms / norms[:, None]) / norms / norms[:, None]
            except np.linalg.LinAlgError:
                return None
            degrees += len(inverse) - float(inverse.diagonal() @ objective.l2[kept])

            covariance = np.zeros((free.size, free.size))
            covariance[np.ix_(free.ravel(), free.ravel())] = inverse
            by_class = covariance.reshape(free.shape * 2).transpose(0, 2, 1, 3)
            for k in range(len(free)):
                own = by_class[k, k]
                if len(free) > 1:
                    own = own - by_class[k, 0] - by_class[0, k] + by_class[0, 0]
                to_own_units = objective.design.to_own_units
                variances.append(to_own_units(to_own_units(own).T).diagonal())
        std_errors = np.sqrt(variances)
    return Uncertainty(std_errors, degrees) if np.isfinite(std_errors).all() else None
