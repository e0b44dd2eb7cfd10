"""Newton's step: the minimum of a quadratic model of the objective, with or without an L1 penalty.

The model's Hessian is held as a matrix, or known only by its products.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.elimination import Elimination, is_diagonal_at
from logitd.core.failures import NotFinite
from logitd.core.objective import Objective
from logitd.core.solvers.diagonal import CentredDiagonal, floored, shift_inverse

_PANEL = 96  # rows of a triangular factor that are inverted together
_ACTIVE_DAMPING = 1e-13  # under L1 alone, levels that add up to the intercept make the active set singular
_MAX_SOLVES = 40  # an unfinished L1 step still descends, and the next Newton iteration carries on

# The step, its decrement (about twice the fall that it promises), and whether rounding spoiled it.
NewtonStep = tuple[Floats, float, bool]
Solver = Callable[[Floats], Floats]
Move = tuple[Floats, Floats, float]  # a step that was taken, the change in the gradient, and their product


def cholesky_solver(matrix: Floats, damping: float = 0.0, levels: Ints | None = None) -> Solver:
    """Solves matrix @ x = b. Where rounding has made the matrix indefinite, it is damped.

    If the part of the matrix at `levels` is diagonal, only the rest is factorised.
    """
    while True:
        damped = matrix + np.diag(damping * floored(matrix.diagonal())) if damping else matrix
        try:
            if levels is None or len(levels) <= _PANEL or not is_diagonal_at(damped, levels):
                return _factorised(damped)
            elimination = Elimination.of(damped, levels)
            return partial(elimination.solve, _factorised(elimination.schur))
        except np.linalg.LinAlgError:
            if damping > 1e12:
                raise NotFinite from None
            damping = max(100 * damping, 1e-13)


def _factorised(matrix: Floats) -> Solver:
    size, factor = len(matrix), np.linalg.cholesky(matrix)
    if size <= _PANEL:
        inverse = np.linalg.inv(factor)
        return lambda b: inverse.dot(b).dot(inverse)

    # NumPy has no triangular solve, so substitute panel by panel.
    panels = [slice(start, start + _PANEL) for start in range(0, size, _PANEL)]
    inverses = [np.linalg.inv(factor[panel, panel]) for panel in panels]

    def solve(b: Floats) -> Floats:
        x = b.copy()
        for panel, inverse in zip(panels, inverses, strict=True):
            x[panel] = inverse @ (x[panel] - factor[panel, : panel.start] @ x[: panel.start])
        for panel, inverse in zip(panels[::-1], inverses[::-1], strict=True):
            x[panel] = x[panel] @ inverse
            x[: panel.start] -= x[panel] @ factor[panel, : panel.start]
        return x

    return solve


def two_loop(moves: Sequence[Move], b: Floats, solve: Solver) -> Floats:
    """`solve(b)` after a BFGS update for each of the moves, which spares a new factorisation."""
    shares = []
    for move, change, bend in reversed(moves):
        shares.append(move.dot(b) / bend)
        b = b - shares[-1] * change
    x = solve(b)
    for (move, change, bend), share in zip(moves, reversed(shares), strict=True):
        x += (share - change.dot(x) / bend) * move
    return x


class MatrixCurvature:
    """A Hessian from some point or some sample, corrected by BFGS updates as the solver moves on."""

    def __init__(self, objective: Objective, information: Floats, inherit: "Curvature | None" = None) -> None:
        self._matrix, self._levels = information.copy(), objective.widest_levels()
        self._matrix.flat[:: objective.n_free + 1] += objective.penalty.l2
        self.scale = 1.0  # of that Hessian now, against when it was taken
        self._solver: Solver | None = None
        self._moves: list[Move] = []
        if isinstance(inherit, MatrixCurvature):
            self._moves = inherit._moves[-100:]

    def update(self, move: Floats, gradient_change: Floats) -> None:
        if (bend := move.dot(gradient_change)) > 0:
            self._moves.append((move, gradient_change, bend))

    def solve(self, b: Floats) -> Floats:
        solver = self._solver = self._solver or cholesky_solver(self._matrix, levels=self._levels)
        return two_loop(self._moves, b, lambda rest: solver(rest) / self.scale)

    def times(self, vector: Floats) -> Floats:
        return self._updated() @ vector

    def diagonal(self) -> Floats:
        return floored(self._updated().diagonal())

    def solve_on(self, active: Mask, b: Floats) -> Floats:
        """Solves for the `active` coefficients, holding the others still."""
        x = np.zeros_like(b)
        x[active] = cholesky_solver(self._updated()[np.ix_(active, active)], _ACTIVE_DAMPING)(b[active])
        return x

    def _updated(self) -> Floats:
        while self._moves:
            move, change, bend = self._moves.pop(0)
            expected = self._matrix @ move
            if (expected_bend := float(move @ expected)) > 0:
                pair = np.stack([change, expected])
                self._matrix += (pair.T / [bend, -expected_bend]) @ pair
                self._solver = None
        return self._matrix


class SecantCurvature:
    """L-BFGS. A step needs no pass of its own, whereas a product with the Hessian costs more than a gradient."""

    def __init__(self, objective: Objective, x: Floats, inherit: "Curvature | None" = None) -> None:
        self._base, self._scale = CentredDiagonal(objective, x, shift_apart=True), 1.0
        self._moves: list[Move] = inherit._moves if isinstance(inherit, SecantCurvature) else []
        # More moves save passes, but they should take less memory and time than the entries do.
        entries = objective.rows.n_rows * objective.design.sparse_length
        self._memory = min(20, max(5, int(entries / (2 * len(x)))))

    def diagonal(self) -> Floats:
        return self._base.uncentred

    def update(self, move: Floats, gradient_change: Floats) -> None:
        if (bend := move.dot(gradient_change)) > 0:
            self._moves = [*self._moves[1 - self._memory :], (move, gradient_change, bend)]
            self._scale = bend / gradient_change.dot(self._base.solve(gradient_change))

    def solve(self, b: Floats) -> Floats:
        return two_loop(self._moves, b, lambda rest: self._base.solve(rest * self._scale))

    def solve_on(self, active: Mask, b: Floats) -> Floats:
        """Solves for the `active` coefficients, holding the others still."""
        terms, moves, scale = np.flatnonzero(active), [], self._scale

        def widened(some: Floats) -> Floats:
            whole = np.zeros_like(b)
            whole[terms] = some
            return whole

        def solve(rest: Floats) -> Floats:
            return self._base.solve(widened(rest), active).take(terms)

        for whole_move, whole_change, whole_bend in self._moves:
            move, change = whole_move.take(terms), whole_change.take(terms)
            if (bend := move.dot(change)) > 0.01 * whole_bend:
                moves.append((move, change, bend))
        if moves:
            scale = moves[-1][2] / moves[-1][1].dot(solve(moves[-1][1]))
        return widened(two_loop(moves, b.take(terms), lambda rest: solve(rest * scale)))


class ProductCurvature:
    """Where a matrix is too large or too slow: conjugate gradients, preconditioned by the diagonal."""

    def __init__(self, objective: Objective, x: Floats, accuracy: float) -> None:
        self._objective, self._x, self._accuracy = objective, x, accuracy
        self.n_products = 0
        self._centred = CentredDiagonal(objective, x)
        self._diagonal = floored(self._centred.uncentred)

    def diagonal(self) -> Floats:
        return self._diagonal

    def times(self, vector: Floats) -> Floats:
        self.n_products += 1
        return self._objective.hessian_times(self._x, vector)

    def solve(self, b: Floats) -> Floats:
        """A shift common to all outputs is solved for apart. Beside a far row, the diagonal would hide it."""
        objective, everything = self._objective, np.ones(len(b), bool)
        if (inverse := shift_inverse(objective)) is None:
            return self.solve_on(everything, b)

        def shift(vector: Floats, factors: Floats | Mask = inverse > 0) -> Floats:
            means = objective.theta(vector).mean(axis=0) * factors
            return np.asarray(np.broadcast_to(means, objective.free.shape)[objective.free])

        def times(vector: Floats) -> Floats:
            return self.times(vector) - objective.penalty.l2 * shift(vector)

        x = self._conjugate_gradients(times, everything, b - shift(b))
        return x - shift(x) + shift(b, inverse)

    def solve_on(self, active: Mask, b: Floats) -> Floats:
        return self._conjugate_gradients(self.times, active, b)

    def _conjugate_gradients(self, times: Callable[[Floats], Floats], active: Mask, b: Floats) -> Floats:
        precondition = partial(self._centred.solve, active=active)
        x, residual, direction = np.zeros_like(b), b, precondition(b)
        size = first_size = float(residual @ direction)
        for _ in range(500):
            if size <= self._accuracy**2 * first_size:
                break
            product = times(direction) + 1e-9 * self._diagonal * direction
            if (bend := float(direction @ product)) <= 0:  # only rounding is left
                break
            length = size / bend
            x, residual = x + length * direction, residual - length * product
            scaled = precondition(residual)
            last_size, size = size, float(residual @ scaled)
            direction = scaled + size / last_size * direction
        return x


Model = MatrixCurvature | ProductCurvature  # can also be multiplied, and solved in part
Curvature = Model | SecantCurvature


def lasso_step(
    curvature: Model, x: Floats, gradient: Floats, l1: Floats, is_bounded: Mask | bool = False
) -> NewtonStep:
    """The step s that minimises gradient @ s + s @ H @ s / 2 + l1 @ |x + s|, by an active-set method.

    Where `is_bounded`, x + s may not be negative.
    """
    point, slope, penalised = x, gradient, (l1 > 0) | is_bounded
    entering = _excess(point, slope, l1, is_bounded) > 1e-9 * l1
    for _ in range(_MAX_SOLVES):
        # With the signs fixed the penalty is linear, so one solve finds the best point for the active set.
        sign = np.where(entering, -np.sign(slope), np.sign(point)) * penalised
        active = (sign != 0) | ~penalised
        if not active.any():
            break
        move = -curvature.solve_on(active, slope + l1 * sign)
        if (contrary := entering & (move * sign <= 0)).any():
            entering &= ~contrary
            continue
        point, slope, arrived = _advance(curvature, point, slope, l1, move, sign)
        # Admitting new terms only at such a best point keeps the method from zigzagging.
        entering = arrived & (_excess(point, slope, l1, is_bounded) > 1e-9 * l1)
        if arrived and not entering.any():
            break
    before, after = _violation(x, gradient, l1, is_bounded), _violation(point, slope, l1, is_bounded)
    spoiled = after > max(0.1 * before, 1e-3 * float(l1.max()))
    # Where rounding has spoiled the solves, moving the one best coefficient still makes progress.
    diagonal = curvature.diagonal()
    alone = soft_threshold(x - gradient / diagonal, l1 / diagonal)
    alone[is_bounded & (alone < 0)] = 0.0
    together, each = (-gradient * (to - x) - l1 * (np.abs(to) - np.abs(x)) for to in (point, alone))
    best = int(each.argmax())
    if together.sum() >= each[best] / 100:
        return point - x, float(together.sum()), spoiled
    step = np.where(np.arange(len(x)) == best, alone - x, 0.0)
    return step, float(each[best]), spoiled


def orthant_step(curvature: SecantCurvature, x: Floats, gradient: Floats, l1: Floats) -> NewtonStep:
    """One solve with the signs fixed, with each coefficient stopped at zero (Andrew and Gao's OWL-QN)."""
    sign = np.where(_excess(x, gradient, l1) > 0, -np.sign(gradient), np.sign(x)) * (l1 > 0)
    slope = gradient + l1 * sign
    move = -curvature.solve_on((sign != 0) | (l1 == 0), slope)
    for _ in range(30):  # Stopping some can turn a long move uphill.
        step = np.where((x + move) * sign < 0, -x, move)
        if (decrement := -float(slope.dot(step))) >= -0.1 * slope.dot(move):
            break
        move /= 2
    return step, decrement, False


def _violation(point: Floats, slope: Floats, l1: Floats, is_bounded: Mask | bool) -> float:
    """Of the Karush-Kuhn-Tucker conditions, which hold at the optimum."""
    excess = _excess(point, slope, l1, is_bounded)
    return float(np.where(point == 0, excess, np.abs(slope + l1 * np.sign(point))).max())


def _excess(point: Floats, slope: Floats, l1: Floats, is_bounded: Mask | bool = False) -> Floats:
    """For each coefficient at zero, how far the slope of the loss exceeds that of the penalty."""
    pull = np.where(is_bounded, -slope, np.abs(slope) * (l1 > 0))
    return np.where(point == 0, np.maximum(pull - l1, 0.0), 0.0)


def _advance(
    curvature: Model, point: Floats, slope: Floats, l1: Floats, move: Floats, sign: Floats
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
