"""The edges that a number's bins may have: round values, about evenly spread among the rows."""

import math

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.design import ROUNDING

MOST_PIECES = 20  # that a feature's values are cut into, before neighbours are merged into bins


def candidate_edges(values: Floats, weight: Floats | None, are_dates: bool) -> list[float]:
    """`values` have no gaps. A value that many rows share has an edge on each side."""
    if weight is None:
        distinct, counts = np.unique(values, return_counts=True)
    else:
        distinct, places = np.unique(values[weight > 0], return_inverse=True)
        counts = np.bincount(places, weight[weight > 0])
    if len(distinct) < 2 or np.ptp(distinct) <= ROUNDING * abs(distinct[-1]):
        return []
    # Each space between two values belongs to the nearest quantile, and each quantile gets one edge.
    # The nudge keeps rounding from deciding, so that weights give what repeated rows do.
    shares = counts * (MOST_PIECES / counts.sum())
    quantiles = np.floor(np.cumsum(shares)[:-1] + 0.5 + 1e-9)
    is_common = (shares > 1 + 1e-9) | (len(distinct) <= MOST_PIECES)
    stands_alone = is_common[:-1] | is_common[1:]
    is_first = np.append(True, (np.diff(quantiles) > 0) | stands_alone[1:] | stands_alone[:-1])
    ends = distinct[np.append(np.flatnonzero(is_first), len(distinct) - 1)].tolist()
    return list(map(roundest_date if are_dates else roundest, ends[:-1], ends[1:]))


def roundest(low: float, high: float) -> float:
    """The number above `low`, and up to `high`, that people would soonest choose: 0, 100, 50, 20, 25, 23."""
    if low < 0 <= high:
        return 0.0
    middle, largest = low / 2 + high / 2, math.floor(math.log10(max(-low, high)))
    for power in range(largest, max(largest - 15, -300), -1):
        for digit in (10, 5):
            unit = digit * 10.0 ** (power - 1)
            nearest = round(middle / unit)
            for count in (nearest, nearest + 1):
                if low < (edge := float(f"{count * digit}e{power - 1}")) <= high:
                    return edge
    return high


def roundest_date(low: float, high: float) -> float:
    """Likewise, in days: the start of a year, or else of a month, a day, an hour, a minute or a second."""
    latest = np.datetime64(math.floor(high * 86400), "s")
    for unit in "YMDhms":
        start = latest.astype(f"datetime64[{unit}]").astype("datetime64[s]")
        if low < (edge := int(start.astype(np.int64)) / 86400) <= high:
            return edge
    return high
