"""The Newton step under an L1 penalty, by an active set on the quadratic model."""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.curvature import Curvature

_ROUNDS = 30  # an unfinished step still descends, and the next Newton iteration carries on


def lasso_step(curvature: Curvature, x: Floats, gradient: Floats, l1: Floats) -> Floats:
    """The step s that minimises gradient @ s + s @ H @ s / 2 + l1 @ |x + s|."""
    point, slope = x, gradient
    unpenalised = l1 == 0
    admit = True
    for _ in range(_ROUNDS):
        # With the signs fixed the penalty is linear, so one solve finds the best point of the face.
        entering = (point == 0) & (np.abs(slope) > l1 * (1 + 1e-10)) & ~unpenalised & admit
        sign = np.where(entering, -np.sign(slope), np.sign(point)) * ~unpenalised
        face = (sign != 0) | unpenalised
        if not face.any():
            break
        move = -curvature.solve_on(face, slope + l1 * sign)
        contrary = entering & (move * sign <= 0)
        move[contrary] = 0.0
        point, slope, arrived = _advance(curvature, point, slope, l1, move, sign)
        # Admitting new terms only at the best point of a face keeps the method from zigzagging.
        admit = arrived and not contrary.any()
        if admit and not ((point == 0) & (np.abs(slope) > l1 * (1 + 1e-10)) & ~unpenalised).any():
            break
    return point - x


def _advance(
    curvature: Curvature, point: Floats, slope: Floats, l1: Floats, move: Floats, sign: Floats
) -> tuple[Floats, Floats, bool]:
    """Go along `move`, stopping each coefficient at zero, as far as the model falls."""
    toward_zero = move * sign < 0
    zero_at = np.full(len(point), np.inf)
    zero_at[toward_zero] = -point[toward_zero] / move[toward_zero]
    crossings = np.sort(zero_at[zero_at < 1])
    # Try all crossings, then half of them and so on; then shorter steps that cross none.
    lengths = [1.0, *(crossings[(len(crossings) >> i) - 1] for i in range(len(crossings).bit_length()))]
    lengths += [lengths[-1] / 4**i for i in range(1, 8)]
    for length in lengths:
        trial = np.where(zero_at <= length, 0.0, point + length * move)
        change = trial - point
        bend = curvature.times(change)
        if change @ (slope + l1 * sign + bend / 2) <= 0:
            return trial, slope + bend, length == 1 and not len(crossings)
    return point, slope, True
