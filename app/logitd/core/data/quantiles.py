"""Quantiles in which a weight of 3 equals the value written three times."""

import numpy as np

from logitd.core.arrays import Floats


def quantiles(values: Floats, weight: Floats | None, shares: Floats) -> Floats:
    """Of the values that are not NaN, interpolated as `np.quantile` does by default."""
    known = ~np.isnan(values)
    if weight is None:
        return np.quantile(values[known], shares)
    order = np.argsort(values[known])
    ranked, counts = values[known][order], weight[known][order]
    if counts.mean() < 1:  # shares rather than counts
        counts = counts / counts.mean()
    reached = np.cumsum(counts)
    below, fraction = np.divmod(shares * (reached[-1] - 1), 1)
    low, high = (ranked.take(np.searchsorted(reached, below + step, "right"), mode="clip") for step in (0, 1))
    return np.asarray(low + fraction * (high - low))
