"""The textbook solvers: gradient descent on the mean objective, whole or by mini-batches."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import MemoryRows, gather
from logitd.core.failures import Divergence, NotFinite
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.solvers.history import IterateLog, Solution

# How far above its start the loss may end. The gradient of log loss is bounded, so too high a rate
# oscillates rather than overflows; mini-batches add some noise at any rate.
_ALLOWED_RISE = {"gd": 1.001, "sgd": 2.0}
_ROUNDING = 1e-12  # relative noise in the objective


def descend(
    objective: Objective, method: Method, x: Floats | None, total_weight: float, minimum: Callable[[], float]
) -> Solution:
    """Stops when the mean objective changes by less than `tol`, and exceeds its `minimum()` by a share
    of at most sqrt(tol): a low rate makes small changes anywhere. An iteration of `sgd` is an epoch."""
    tol, max_iter = method.stopping
    if x is None:
        x = np.full(objective.n_free, 1.0 if method.init == "ones" else 0.0)
    rate = method.learning_rate / total_weight
    epoch = _epoch(objective, rate, method) if method.solver == "sgd" else None
    first, gradient = objective.evaluate(x)
    if not math.isfinite(first + gradient.sum()):
        raise NotFinite
    history = IterateLog(first, x)
    value, previous, converged, last_rise = first, first, False, -math.inf
    move, last_turn = np.zeros_like(x), -math.inf
    for iteration in range(1, max_iter + 1):
        point = epoch(x) if epoch else objective.penalty.proximal(x - rate * gradient, rate)
        x, move, last_move = point, point - x, move
        last_turn = iteration if move.dot(last_move) < 0 else last_turn
        previous, (value, gradient) = value, objective.evaluate(x)
        if not math.isfinite(value):
            raise Divergence
        history.record(iteration, value, x)
        last_rise = iteration if value > 1.001 * previous else last_rise
        is_slow = abs(previous - value) < tol * total_weight
        converged = is_slow and value <= (1 + math.sqrt(tol) + _ROUNDING) * minimum()
        if converged:
            break
    # A loss that still rises near the end must also beat that of zero coefficients, however poor the start.
    ceiling = min(first, objective.evaluate(0 * x)[0]) if last_rise > 0.9 * iteration else first
    if (value + previous) / 2 > _ALLOWED_RISE[method.solver] * ceiling:
        raise Divergence
    # At the optimum itself, rounding alone reverses the steps.
    oscillates = not converged and last_turn > 0.9 * iteration and value > (1 + _ROUNDING) * minimum()
    return Solution(x, converged, history.iterates, oscillates=oscillates)


def _epoch(objective: Objective, rate: float, method: Method) -> Callable[[Floats], Floats]:
    block = gather(objective.rows, lambda block: np.flatnonzero(block.row_weights()))
    n_rows, random, penalty = len(block.y), np.random.default_rng(method.seed), objective.penalty
    size = min(method.batch_size, n_rows)
    total_length, applied = 0.0, np.zeros(objective.n_free)

    def epoch(x: Floats) -> Floats:
        nonlocal total_length, applied
        order = random.permutation(n_rows)
        for start in range(0, n_rows, size):
            batch = block.take(order[start : start + size])
            gradient = replace(objective, rows=MemoryRows(batch)).log_loss(x)[1] * (n_rows / len(batch.y))
            # A short last batch is noisier, so it takes a shorter step.
            length = rate * len(batch.y) / size
            x = x - length * (gradient + penalty.l2 * x)
            if not penalty.is_smooth:
                # Shrinking step by step lets noise knock coefficients off zero. Applying whatever is left
                # of the cumulative penalty does not (Tsuruoka, Tsujii and Ananiadou, 2009).
                total_length += length
                shrunk = penalty.proximal(x, total_length, applied)
                x, applied = shrunk, applied + (shrunk - x)
        return x

    return epoch
