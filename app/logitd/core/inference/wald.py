"""Wald's test that several estimates are all zero."""

import numpy as np

from logitd.core.arrays import Floats


def wald_statistic(estimates: Floats, covariance: Floats) -> float | None:
    """None if the covariance is singular, as a clustered one is with more estimates than clusters."""
    if not (covariance.diagonal() > 0).all():
        return None
    errors = np.sqrt(covariance.diagonal())
    spreads, axes = np.linalg.eigh(covariance / errors / errors[:, None])
    return (
        float(((estimates / errors) @ axes) ** 2 @ (1 / spreads))
        if spreads[0] > 1e-12 * spreads[-1]
        else None
    )
