"""The Newton step under an L1 penalty, by an active set on the quadratic model."""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.solvers.curvature import Curvature

_SOLVES = 40  # an unfinished step still descends, and the next Newton iteration carries on


def lasso_step(curvature: Curvature, x: Floats, gradient: Floats, l1: Floats) -> tuple[Floats, float, bool]:
    """The step s that minimises gradient @ s + s @ H @ s / 2 + l1 @ |x + s|, its decrement, and
    whether the curvature was too rough to find it."""
    point, slope, penalised = x, gradient, l1 > 0
    entering = _pull(point, slope, l1) > 1e-9 * l1
    for _ in range(_SOLVES):
        # With the signs fixed the penalty is linear, so one solve finds the best point of the face.
        sign = np.where(entering, -np.sign(slope), np.sign(point)) * penalised
        face = (sign != 0) | ~penalised
        if not face.any():
            break
        move = -curvature.solve_on(face, slope + l1 * sign)
        if (contrary := entering & (move * sign <= 0)).any():
            entering &= ~contrary
            continue
        point, slope, arrived = _advance(curvature, point, slope, l1, move, sign)
        # Admitting new terms only at the best point of a face keeps the method from zigzagging.
        entering = arrived & (_pull(point, slope, l1) > 1e-9 * l1)
        if arrived and not entering.any():
            break
    spoiled = _imbalance(point, slope, l1) > max(0.1 * _imbalance(x, gradient, l1), 1e-3 * float(l1.max()))
    # Where rounding has spoiled the solves, moving the one best coefficient still makes progress.
    diagonal = curvature.diagonal()
    alone = x - gradient / diagonal
    alone = soft_threshold(alone, l1 / diagonal)
    together, each = (-gradient * (to - x) - l1 * (np.abs(to) - np.abs(x)) for to in (point, alone))
    best = int(each.argmax())
    if together.sum() >= each[best] / 100:
        return point - x, float(together.sum()), spoiled
    step = np.where(np.arange(len(x)) == best, alone - x, 0.0)
    return step, float(each[best]), spoiled


def _imbalance(point: Floats, slope: Floats, l1: Floats) -> float:
    """Zero at the optimum."""
    return float(np.where(point == 0, _pull(point, slope, l1), np.abs(slope + l1 * np.sign(point))).max())


def _pull(point: Floats, slope: Floats, l1: Floats) -> Floats:
    """How much harder the loss pulls on each zero coefficient than the penalty holds it."""
    return np.where((point == 0) & (l1 > 0), np.maximum(np.abs(slope) - l1, 0.0), 0.0)


def _advance(
    curvature: Curvature, point: Floats, slope: Floats, l1: Floats, move: Floats, sign: Floats
) -> tuple[Floats, Floats, bool]:
    """Go along `move`, stopping each coefficient at zero, as far as the model falls."""
    toward_zero = move * sign < 0
    zero_at = np.full(len(point), np.inf)
    zero_at[toward_zero] = -point[toward_zero] / move[toward_zero]
    crossings = np.sort(zero_at[zero_at < 1])
    # Try all crossings, then half of them and so on. Going to the first always descends.
    for length in [1.0, *(crossings[(len(crossings) >> i) - 1] for i in range(len(crossings).bit_length()))]:
        trial = np.where(zero_at <= length, 0.0, point + length * move)
        change = trial - point
        bend = curvature.times(change)
        if change @ (slope + l1 * sign + bend / 2) <= 0:
            break
    return trial, slope + bend, not len(crossings)


def soft_threshold(x: Floats, amount: Floats) -> Floats:
    return np.asarray(np.sign(x) * np.maximum(np.abs(x) - amount, 0.0))
