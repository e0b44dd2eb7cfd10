"""The chi-squared distribution's upper tail."""

import math
from statistics import NormalDist


def p_value(statistic: float, freedom: int) -> float:
    """Exact: each two degrees of freedom add one Poisson term to the tail."""
    if (half := statistic / 2) <= 0:
        return 1.0
    powers = (freedom / 2 - step for step in range(1, freedom // 2 + 1))
    tail = sum(math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
    return min(tail + (math.erfc(math.sqrt(half)) if freedom % 2 else 0.0), 1.0)


def critical_value(freedom: float, level: float) -> float:
    """What chance exceeds with the probability `level`.

    By the cube-root approximation of Wilson and Hilferty (1931), which at small levels errs on the high side.
    """
    variance = 2 / (9 * freedom)
    return freedom * (1 - variance - NormalDist().inv_cdf(level) * math.sqrt(variance)) ** 3
