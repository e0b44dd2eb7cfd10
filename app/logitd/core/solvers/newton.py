"""Newton's method with cheap curvature and exact gradients.

Passes over the rows are the cost. So the solver keeps one float32 Hessian, often a sample's, and
corrects it by BFGS. Gradients are always exact, so the answer is too. When progress is slow it pays
for a new Hessian of all the rows. With many sparse terms it begins from a diagonal instead, and where
the matrix would cost more than a whole fit without it, it takes conjugate gradients.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.failures import NotFinite
from logitd.core.objective import Objective
from logitd.core.solvers.costs import hessian_cost, product_budget, starts_by_secants
from logitd.core.solvers.history import IterateLog, Solution
from logitd.core.solvers.steps import Curvature, MatrixCurvature, ProductCurvature, SecantCurvature

LOOSE_TOL = 1e-8  # from here up, secant steps end by the objective alone
_LONGEST_WAIT = 40  # iterations with a stale matrix, however dear a new one is, so that max_iter suffices
_USUAL_ITERATIONS = 25  # a fit that needs more is held up by far or heavy rows
_FAR = 1e4  # only a row over 100 SDs out can make the curvature this many times the objective
_PATIENCE = 15  # iterations that gain nothing; what still moves then is a direction with no one optimum
_NOISE = 1e-13  # relative rounding error of the objective
_NEGLIGIBLE = 1e-20  # a decrement this far below the objective is rounding error
_MAX_LENGTH = 1024.0  # in Newton steps, each of which adds about 1 to the margin of a far row


class Start(NamedTuple):
    x: Floats
    information: Floats | None = None  # a Hessian of the loss from near x
    first_step: Callable[[Floats, float], Floats] | None = None  # improves on Newton's, given its decrement
    n_fits: int = 1  # how many fits would share a new Hessian, and so its cost
    restart: Callable[[], Floats | None] | None = None  # a slower and surer start, for a fit that drags on
    secant_steps: int = 80  # at most, where `starts_by_secants`; then true curvature takes over
    evaluated: tuple[float, Floats] | None = None  # the objective and its gradient at x, if they are known


def newton(
    objective: Objective,
    start: Start,
    tol: float,
    max_iter: int,
    *,
    rough: bool = False,
    check: Callable[[Floats, Floats], None] | None = None,
) -> Solution:
    """Stops when the Newton decrement is below `tol` times the objective and, unless `rough`, the
    coefficients have settled too: the objective hardly notices the coefficient of a rare level.

    `check(x, step)` is called while a fit drags on, and may raise.
    """
    x = start.x
    value, gradient = start.evaluated or objective.evaluate(x)
    if not math.isfinite(value + gradient.sum()):
        raise NotFinite
    history = IterateLog(value, x)
    finder = _StepFinder(objective, start)
    last_step: Floats | None = None
    converged, tried_long_step, stalled = False, False, 0

    def move_to(point: Floats | None, ceiling: float) -> bool:
        """Go on from `point`, if the objective there is below `ceiling`."""
        nonlocal x, value, gradient, last_step
        if point is None or not (there := objective.evaluate(point))[0] < ceiling:
            return False
        x, (value, gradient), last_step = point, there, None
        finder.make_exact()
        return True

    for iteration in range(1, max_iter + 1):
        if iteration == _USUAL_ITERATIONS and start.restart and not stalled:
            move_to(start.restart(), value)
        size = abs(value)
        step, decrement = finder.step(x, value, gradient, max(tol, 1e-16) * size)
        stalled = stalled + 1 if abs(decrement) <= max(tol, 100 * _NOISE) * size else 0
        # The curvature of a far row hides what the others would gain, until a long step leaves it behind.
        may_hide_gain = finder.sees_far_rows and not rough and stalled <= _PATIENCE
        if may_hide_gain:
            converged = abs(decrement) <= 1e-16 * size
        elif abs(decrement) <= _NEGLIGIBLE * size or stalled > _PATIENCE:
            converged = True
        else:
            converged = abs(decrement) <= tol * size
            will_do = rough or (finder.by_secants and tol >= LOOSE_TOL)
            converged = converged and (will_do or _has_settled(objective, x, step, last_step, tol))
        if converged and not finder.sees_far_rows and decrement <= 1e-5 * size and is_short(step):
            # This close, the quadratic model is as good as a pass.
            x = x + step
            history.record(iteration, value - decrement / 2, x)
            break
        if converged and may_hide_gain and not tried_long_step:
            # The other rows' rounding errors can stop the line search before a very far row is left behind.
            tried_long_step = True
            if move_to(x + _MAX_LENGTH * step, value + 1e-9 * size):
                converged = False
                continue
        if check and iteration > 6:
            check(x, step)
        if iteration == 1 and start.first_step and not finder.by_secants:
            step = start.first_step(step, decrement)
        is_creeping = iteration > _USUAL_ITERATIONS and not (
            objective.penalty.depends_on_rows or finder.by_secants
        )
        found = _line_search(objective, x, value, step, decrement, finder.sees_far_rows or is_creeping)
        if found is None:
            if finder.make_exact():
                continue
            converged = abs(decrement) <= 1e4 * _NOISE * size
            break
        last_step = found.length * step
        finder.moved(last_step, found.gradient - gradient, found.length)
        x, value, gradient = found.x, found.value, found.gradient
        history.record(iteration, value, x)
        converged = converged and not (may_hide_gain and found.length > 1)
        if converged:
            break
    return Solution(x, converged, history.iterates, finder.information)


def is_short(step: Floats) -> bool:
    """Whether the quadratic model holds along all of it."""
    return bool(step.dot(step) < 0.1)


class _Point(NamedTuple):
    length: float  # as a share of the step
    x: Floats
    value: float
    gradient: Floats
    slope: float  # of the objective along the step


def _line_search(
    objective: Objective, x: Floats, value: float, step: Floats, decrement: float, stretch: bool
) -> _Point | None:
    """A point where the objective has fallen enough (Armijo), or None. Nearly always that is the whole step.

    A far row's loss is almost flat on one side, where the step is much too short, so `stretch` allows a
    longer one. On the other side the loss rises steeply, which the Hessian does not foresee.
    """

    def attempt(length: float) -> _Point:
        point = x + (step if length == 1 else length * step)
        trial, gradient = objective.evaluate(point)
        slope = float(gradient.dot(step)) + objective.penalty.nonsmooth_slope(point, step)
        return _Point(length, point, trial, gradient, slope)

    def is_lower(trial: _Point) -> bool:
        return trial.value <= value - 1e-4 * trial.length * abs(decrement) + _NOISE * abs(value)

    longest = _MAX_LENGTH
    if stretch or step.dot(step) > 30**2:  # with no curvature left, the step can be absurdly long
        longest = min(longest, max(30.0, 2 * float(np.abs(x).max())) / float(np.abs(step).max() or 1.0))
    trial = attempt(min(1.0, longest))
    if not is_lower(trial):
        return _shorten(attempt, is_lower, _Point(0.0, x, value, step, -abs(decrement)), trial)
    if stretch and trial.slope < -0.2 * abs(decrement):
        while 2 * trial.length <= longest:
            longer = attempt(2 * trial.length)
            if not (longer.slope < 0 and is_lower(longer)):
                break
            trial = longer
    return trial


def _shorten(
    attempt: Callable[[float], _Point], is_lower: Callable[[_Point], bool], start: _Point, long: _Point
) -> _Point | None:
    """Narrows the gap between a length that is too short and one that is too long (Wolfe's conditions).
    The result must be near any steep rise, or the next Hessian would miss it too."""
    short = start
    for _ in range(50):
        gap = long.length - short.length
        rise = long.value - short.value
        if short is start:  # the lowest point of a parabola
            share = -short.slope * gap / (2 * (rise - short.slope * gap) or 1.0)
            share = min(0.5, share) if share > 0.1 else 0.1
        else:  # just before the two tangents meet, which is where the steep rise begins
            share = (long.slope - rise / gap) / (long.slope - short.slope or 1.0)
            share = max(0.5, share - 0.5 * (1 - share)) if 0 < share < 1 else 0.5
        length = short.length + share * gap
        if not short.length < length < long.length:
            break
        trial = attempt(length)
        if not is_lower(trial):
            long = trial
        elif trial.slope < 0.9 * start.slope:
            short = trial
        else:
            return trial
    return short if short.value < start.value else None


def _has_settled(objective: Objective, x: Floats, step: Floats, last_step: Floats | None, tol: float) -> bool:
    """Whether the error left after `step`, judged by how fast steps shrink, is far below sqrt(tol)."""
    if last_step is None:
        return False
    length = float(np.abs(step).max())
    shrinkage = max(0.03, length / float(np.abs(last_step).max() or 1.0))
    theta, change = objective.design.to_original_units(np.array([objective.theta(x), objective.theta(step)]))
    relative_length = float((np.abs(change) / np.maximum(np.abs(theta), 1.0)).max())
    return max(length, relative_length) * min(1.0, shrinkage) <= 0.03 * math.sqrt(tol)


class _StepFinder:
    """Finds steps, and decides when a new Hessian costs less than more passes with the old one."""

    def __init__(self, objective: Objective, start: Start) -> None:
        information, n_fits = start.information, start.n_fits
        self._objective, self._penalty = objective, objective.penalty
        self.information = information
        self._curvature: Curvature | None = None
        if information is not None:
            self._curvature = MatrixCurvature(objective, information)
        self._cost = hessian_cost(objective) / n_fits
        self._products_left = product_budget(objective, n_fits)
        self._dtype: type = np.float32
        self._is_precise = False
        self._renewals = 0
        self._value = 0.0  # the objective where the Hessian was taken
        self._decrements: list[float] = []  # since then
        self._first_decrement = 0.0
        self.sees_far_rows = False  # whose curvature changes with the smallest step
        self._secant_steps = start.secant_steps
        self.by_secants = information is None and starts_by_secants(objective, n_fits)

    def step(self, x: Floats, value: float, gradient: Floats, goal: float) -> tuple[Floats, float]:
        """The step and its decrement. The fit will end when that falls to `goal`."""
        self._value = self._value or value
        loss_fell = 0 < value < self._value and not self._penalty.depends_on_rows
        if loss_fell and isinstance(self._curvature, MatrixCurvature):
            # As the loss falls, the mean of p(1 - p) falls a little faster.
            self._curvature.scale = (value / self._value) ** 1.15
        if self.by_secants:
            self._tend_secants(x, value)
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
        is_steady = 0.2 < length < 5 and not self.sees_far_rows
        if isinstance(self._curvature, SecantCurvature) or (
            isinstance(self._curvature, MatrixCurvature) and is_steady
        ):
            self._curvature.update(move, gradient_change)
        else:
            self._curvature = None

    def make_exact(self) -> bool:
        """After a failed step, ask for the best curvature; False if that was already in use."""
        was_exact = self._is_precise and len(self._decrements) == 1
        self._is_precise, self._dtype, self._curvature = True, np.float64, None
        self.by_secants = False
        return not was_exact

    def _tend_secants(self, x: Floats, value: float) -> None:
        """Renews their diagonal once it is stale, or drops them."""
        n_steps = len(self._decrements)
        # Beside a far row, only true curvature can tell that the fit is over.
        if n_steps == self._secant_steps or (self.sees_far_rows and self._decrements[-1] < 1e-6 * value):
            self._curvature = None
        # Under L1 nothing steadies the diagonal, as L2 does.
        elif n_steps % (20 if self._penalty.is_smooth else 5) == 0 or value < self._value / 2:
            self._value, self._curvature = value, SecantCurvature(self._objective, x, self._curvature)
            self._look_for_far_rows(self._curvature.diagonal() - 1.001 * self._penalty.l2)

    def _is_slow(self, decrement: float, goal: float) -> bool:
        # One poor step says little, so the more a Hessian costs, the more steps are judged together.
        cost = self._cost if self.by_secants else min(self._cost, _LONGEST_WAIT)
        span = 1 + int(cost / 5)
        if len(self._decrements) < span or decrement == 0:
            return False
        if not 0 < decrement < self._decrements[-span]:
            return True
        rate = math.log(decrement / self._decrements[-span]) / span
        passes_left = math.log(min(0.1, (goal or 1e-300) / decrement)) / rate
        return passes_left > cost + 2

    def _renew(self, x: Floats) -> Curvature:
        progress = 1.0
        if self._decrements and self._first_decrement:
            progress = self._decrements[-1] / self._first_decrement
        self._decrements, self.by_secants = [], False
        # Where the matrix is possible at all, it is kept once it exists, and it deals with failed steps and far rows.
        if self._products_left < math.inf and (self._is_precise or self.information is not None):
            self._products_left = 0.0
        if self._products_left > 0:
            products = ProductCurvature(self._objective, x, min(0.1, max(1e-3, abs(progress) ** 0.25)))
            self._look_for_far_rows(products.diagonal() - 1.001 * self._penalty.l2)
            if self._products_left == math.inf or not self.sees_far_rows:
                return products
        self._renewals += 1
        if self._renewals > 8:  # needing many Hessians suggests that float32 cannot resolve this one
            self._dtype = np.float64
        if not self._is_precise:
            self.information = self._objective.information(x, self._dtype)
            self._look_for_far_rows(self.information.diagonal())
        if self._is_precise or self.sees_far_rows:
            self._is_precise, self._dtype = True, np.float64
            self.information = self._penalty.precise_information(self._objective, x)
            self._look_for_far_rows(self.information.diagonal())
        assert self.information is not None
        # Only the BFGS updates know the curvature of a penalty that depends on the rows, so they are kept.
        inherit = self._curvature if self._penalty.depends_on_rows else None
        return MatrixCurvature(self._objective, self.information, inherit)

    def _look_for_far_rows(self, diagonal: Floats) -> None:
        self.sees_far_rows = bool(diagonal.max() > _FAR * abs(self._value))

    def _solve(self, curvature: Curvature, x: Floats, gradient: Floats, goal: float) -> tuple[Floats, float]:
        step, decrement, spoiled = self._penalty.newton_step(curvature, x, gradient)
        if isinstance(curvature, ProductCurvature):
            self._products_left -= curvature.n_products
        if spoiled and decrement <= goal and self._dtype is np.float32:  # It only looks converged.
            self._dtype = np.float64
            self._curvature = self._renew(x)
            return self._solve(self._curvature, x, gradient, goal)
        return step, decrement
