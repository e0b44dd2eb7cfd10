"""Newton's method with cheap curvature and exact gradients.

Passes over the rows are the cost. So the solver keeps one float32 Hessian, often a sample's, and
corrects it by BFGS. Gradients are always exact, so the answer is too. When progress is slow it pays
for a new Hessian of all the rows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.failures import NotFinite
from logitd.core.objective import FirthObjective, Objective
from logitd.core.solvers.curvature import Curvature, MatrixCurvature, ProductCurvature
from logitd.core.solvers.history import History, Solution
from logitd.core.solvers.lasso import lasso_step
from logitd.core.solvers.line_search import LONGEST, NOISE, line_search

MOST_FOR_HESSIAN = 2500  # coefficients; beyond this, conjugate gradients
_USUAL_ITERATIONS = 25  # a fit that needs more is creeping down a tail of the loss, or between its walls
_FAR = 1e4  # only a row over 100 SDs out can make the curvature this many times the objective
_PATIENCE = 15  # iterations that gain nothing; what still moves then is a direction with no one optimum
_NEGLIGIBLE = 1e-20  # a decrement this far below the objective is rounding error


class Start(NamedTuple):
    x: Floats
    information: Floats | None = None  # a Hessian of the loss from near x
    first_step: Callable[[Floats, float], Floats] | None = None  # improves on Newton's, given its decrement
    sharers: int = 1  # fits that a new Hessian would serve
    detour: Callable[[], Floats | None] | None = None  # a slower, surer way to near the optimum


def newton(
    objective: Objective,
    start: Start,
    tol: float,
    max_iter: int,
    *,
    rough: bool = False,
    watch: Callable[[Floats, Floats], None] | None = None,
) -> Solution:
    """Stops when the Newton decrement is below `tol` times the objective and, unless `rough`, the
    coefficients have settled too: the objective hardly notices the coefficient of a rare level.

    `watch(x, step)` is called while a fit drags on, and may raise.
    """
    x = start.x
    value, gradient = objective.evaluate(x)
    if not math.isfinite(value + gradient.sum()):
        raise NotFinite
    history = History()
    history.record(0, value, x)
    stepper = _Stepper(objective, start.information, start.sharers)
    last_step: Floats | None = None
    converged, has_leapt, idle = False, False, 0

    def jump(point: Floats | None, ceiling: float) -> bool:
        """Go on from `point`, if the objective there is below `ceiling`."""
        nonlocal x, value, gradient, last_step
        if point is None or not (there := objective.evaluate(point))[0] < ceiling:
            return False
        x, (value, gradient), last_step = point, there, None
        stepper.make_exact()
        return True

    for iteration in range(1, max_iter + 1):
        if iteration == _USUAL_ITERATIONS and start.detour and not idle:
            jump(start.detour(), value)
        size = abs(value)
        step, decrement = stepper.step(x, value, gradient, max(tol, 1e-16) * size)
        idle = idle + 1 if abs(decrement) <= max(tol, 100 * NOISE) * size else 0
        # The curvature of a far row hides what the others would gain, until a long step leaves it behind.
        may_hide = stepper.sees_far_rows and not rough and idle <= _PATIENCE
        if may_hide:
            converged = abs(decrement) <= 1e-16 * size
        elif abs(decrement) <= _NEGLIGIBLE * size or idle > _PATIENCE:
            converged = True
        else:
            converged = abs(decrement) <= tol * size and (
                rough or _has_settled(objective, x, step, last_step, tol)
            )
        if converged and not stepper.sees_far_rows and decrement <= 1e-5 * size and is_short(step):
            # This close, the quadratic model is as good as a pass.
            x = x + step
            history.record(iteration, value - decrement / 2, x)
            break
        if converged and may_hide and not has_leapt:
            # The other rows' rounding errors can stop the line search before a very far row is left behind.
            has_leapt = True
            if jump(x + LONGEST * step, value + 1e-9 * size):
                converged = False
                continue
        if watch and iteration > 6:
            watch(x, step)
        if iteration == 1 and start.first_step:
            step = start.first_step(step, decrement)
        stretch = stepper.sees_far_rows or (iteration > _USUAL_ITERATIONS and not stepper.is_firth)
        found = line_search(objective, x, value, step, decrement, stretch)
        if found is None:
            if stepper.make_exact():
                continue
            converged = abs(decrement) <= 1e4 * NOISE * size
            break
        last_step = found.length * step
        stepper.moved(last_step, found.gradient - gradient, found.length)
        x, value, gradient = found.x, found.value, found.gradient
        history.record(iteration, value, x)
        if converged := converged and not (may_hide and found.length > 1):
            break
    return Solution(x, converged, history.entries, stepper.information)


def is_short(step: Floats) -> bool:
    """Whether the quadratic model holds along all of it."""
    return bool(step.dot(step) < 0.1)


def _has_settled(objective: Objective, x: Floats, step: Floats, last_step: Floats | None, tol: float) -> bool:
    """Whether the error left after `step`, judged by how fast steps shrink, is far below sqrt(tol)."""
    if last_step is None:
        return False
    length = float(np.abs(step).max())
    shrinkage = max(0.03, length / float(np.abs(last_step).max() or 1.0))
    own, own_step = objective.design.to_own_units(np.array([objective.theta(x), objective.theta(step)]))
    own_length = float((np.abs(own_step) / np.maximum(np.abs(own), 1.0)).max())
    return max(length, own_length) * min(1.0, shrinkage) <= 0.03 * math.sqrt(tol)


class _Stepper:
    """Finds steps, and decides when a new Hessian costs less than more passes with the old one."""

    def __init__(self, objective: Objective, information: Floats | None, sharers: int) -> None:
        self._objective = objective
        self.information = information
        self._curvature: Curvature | None = None
        if information is not None:
            self._curvature = MatrixCurvature(information, objective.l2)
        self._cost = _hessian_cost(objective) / sharers
        self._dtype: type = np.float32
        self.is_firth = isinstance(objective, FirthObjective)
        self._is_precise = False
        self._renewals = 0
        self._value = 0.0  # the objective where the Hessian was taken
        self._decrements: list[float] = []  # since then
        self._first_decrement = 0.0
        self.sees_far_rows = False  # whose curvature changes with the smallest step

    def step(self, x: Floats, value: float, gradient: Floats, goal: float) -> tuple[Floats, float]:
        """The step and its decrement, about twice the fall that it promises."""
        self._value = self._value or value
        if (
            isinstance(self._curvature, MatrixCurvature)
            and 0 < value < self._value
            and type(self._objective) is Objective
        ):
            # As the loss falls, the mean of p(1 - p) falls a little faster.
            self._curvature.scale = (value / self._value) ** 1.15
        if self._curvature is not None:
            step, decrement = self._solve(self._curvature, x, gradient, goal)
        if self._curvature is None or self._is_slow(decrement, goal):
            self._value = value
            self._curvature = self._renew(x)
            step, decrement = self._solve(self._curvature, x, gradient, goal)
        self._decrements.append(decrement)
        self._first_decrement = self._first_decrement or decrement
        return step, decrement

    def moved(self, move: Floats, gradient_change: Floats, length: float) -> None:
        if isinstance(self._curvature, MatrixCurvature) and 0.2 < length < 5 and not self.sees_far_rows:
            self._curvature.update(move, gradient_change)
        else:
            self._curvature = None

    def make_exact(self) -> bool:
        """After a failed step, ask for the best curvature; False if that was already in use."""
        was_exact = self._is_precise and len(self._decrements) == 1
        self._is_precise, self._dtype, self._curvature = True, np.float64, None
        return not was_exact

    def _is_slow(self, decrement: float, goal: float) -> bool:
        # One poor step says little, so the dearer a Hessian, the longer the record that must call for it.
        span = 1 + int(self._cost / 5)
        if len(self._decrements) < span or decrement == 0:
            return False
        if not 0 < decrement < self._decrements[-span]:
            return True
        rate = math.log(decrement / self._decrements[-span]) / span
        passes_left = math.log(min(0.1, (goal or 1e-300) / decrement)) / rate
        return passes_left > self._cost + 2

    def _renew(self, x: Floats) -> Curvature:
        progress = (
            self._decrements[-1] / self._first_decrement
            if self._decrements and self._first_decrement
            else 1.0
        )
        self._decrements = []
        if len(x) > MOST_FOR_HESSIAN:
            products = ProductCurvature(self._objective, x, min(0.1, max(1e-3, abs(progress) ** 0.25)))
            self._look_for_far_rows(products.diagonal() - 1.001 * self._objective.l2)
            return products
        self._renewals += 1
        if self._renewals > 8:  # needing many Hessians suggests that float32 cannot resolve this one
            self._dtype = np.float64
        if not self._is_precise:
            self.information = self._objective.information(x, self._dtype)
            self._look_for_far_rows(self.information.diagonal())
        if self._is_precise or self.sees_far_rows:
            self._is_precise, self._dtype = True, np.float64
            self.information = self._objective.precise_information(x)
            self._look_for_far_rows(self.information.diagonal())
        assert self.information is not None
        curvature = MatrixCurvature(self.information, self._objective.l2)
        if self.is_firth and isinstance(self._curvature, MatrixCurvature):
            curvature.inherit(self._curvature)  # only BFGS knows the curvature of Firth's penalty
        return curvature

    def _look_for_far_rows(self, diagonal: Floats) -> None:
        self.sees_far_rows = bool(diagonal.max() > _FAR * abs(self._value))

    def _solve(self, curvature: Curvature, x: Floats, gradient: Floats, goal: float) -> tuple[Floats, float]:
        l1 = self._objective.l1
        if l1 is None:
            step = curvature.solve(-gradient)
            return step, -float(gradient.dot(step))
        step, decrement, spoiled = lasso_step(curvature, x, gradient, l1)
        if spoiled and decrement <= goal and self._dtype is np.float32:  # that is no convergence
            self._dtype = np.float64
            self._curvature = self._renew(x)
            return self._solve(self._curvature, x, gradient, goal)
        return step, decrement


def _hessian_cost(objective: Objective) -> float:
    """Roughly, in iterations without one. The constants are measured nanoseconds."""
    n_rows, n_outputs = objective.rows.n_rows, objective.loss.n_outputs
    dense, columns, size = objective.design.dense.stop, len(objective.design.spans), len(objective.l2)
    grams = max(1, n_outputs * (n_outputs - 1) // 2)
    iteration = 30_000 + n_rows * (0.28 * dense + n_outputs * (2 + 2 * columns))
    per_row = 0.9 * dense + 0.009 * dense**2 + columns * (dense + columns)
    return (
        grams * (20_000 + 3000 * columns**2 + n_rows * per_row) + 10 * size**2 + 0.01 * size**3
    ) / iteration
