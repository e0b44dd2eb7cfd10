"""The chi-squared distribution's upper quantiles, by the cube-root approximation of Wilson and Hilferty (1931)."""

import math
from statistics import NormalDist


def critical_value(freedom: float, level: float) -> float:
    """What chance exceeds with the probability `level`. At small levels it errs a little on the high side."""
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance - NormalDist().inv_cdf(level) * math.sqrt(variance)) ** 3
