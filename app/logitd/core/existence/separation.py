"""Whether a fit without a penalty exists, and which terms are to blame if not."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.rows import Block
from logitd.core.failures import Separation
from logitd.core.objective import Objective
from logitd.core.solvers.history import Solution
from logitd.core.solvers.newton import Start, newton

_TOL = 1e-10
_FAR = 30.0  # standard deviations beyond the length of an ordinary row
_SATURATED = 15.0  # a margin at which a row has almost no curvature left


def newton_unless_separated(objective: Objective, start: Start, tol: float, max_iter: int) -> Solution:
    """Newton's method without a penalty. Raises Separation, naming as few terms as it can."""
    solution, watch = None, partial(_watch, objective)
    try:
        solution = last = newton(objective, start, tol, max_iter, watch=watch)
        if not solution.converged or tol > _TOL:  # the user's early stop must not hide a separation
            last = newton(objective, Start(solution.x), _TOL, 100, watch=watch)
        if last.converged and not _is_saturated(objective, last.x):
            return solution
        if last.converged and not _has_far_rows(objective):
            _search_flat_directions(objective, last.x)
            return solution
        if last.converged and not _flat_part(objective, last.x)[0].size:
            return solution
    except Separation as found:
        if not _has_far_rows(objective):
            raise _with_fewest_terms(objective, found) from None

    # Beside a far row the others' overlap looks like rounding, so equal rows give the verdict.
    equal = objective.with_equal_rows()
    try:
        _look_for_separation(equal, equal.free)
    except Separation as found:
        raise _with_fewest_terms(equal, found) from None
    return solution or newton(objective, start, tol, max_iter)


def _with_fewest_terms(objective: Objective, found: Separation) -> Separation:
    """Once the classes are apart every term grows, so find the few that are enough."""
    if min(found.terms, default=0) >= objective.design.dense.stop:
        return found  # each level that is named may separate on its own
    count = 1
    while count < len(found.terms):
        chosen = np.isin(np.arange(objective.design.n_terms), [0, *found.terms[:count]])
        try:
            _look_for_separation(objective, objective.free & chosen)
        except Separation as fewer:
            return fewer
        count += 1 + count // 4
    return found


def _has_far_rows(objective: Objective) -> bool:
    design = objective.design

    def count(block: Block) -> tuple[float]:
        return (block.total(1.0 * (design.row_lengths(design.prepare(block)) > farthest)),)

    farthest = _FAR + 3 * design.dense.stop**0.5
    return objective.rows.sum(count, width=1)[0] > 0


def _look_for_separation(objective: Objective, free: Mask) -> None:
    zeros = np.zeros(int(free.sum()))
    objective = replace(objective, free=free, l2=zeros)
    x = newton(objective, Start(zeros), _TOL, 100, watch=partial(_watch, objective)).x
    if _is_saturated(objective, x):
        _search_flat_directions(objective, x)


def _watch(objective: Objective, x: Floats, step: Floats) -> None:
    """Under separation Newton's step tends to the direction that proves it."""
    if np.abs(step).max() > 1e-5:
        if _margin_range(objective, x)[0] > 0:
            raise Separation(_leading_terms(objective, x))
        _refuse_if_separating(objective, step)


def _is_saturated(objective: Objective, x: Floats) -> bool:
    """One long step can put separated rows so far out that they no longer pull at all."""
    return _margin_range(objective, x)[1] > _SATURATED


def _flat_part(objective: Objective, x: Floats) -> tuple[Floats, Floats]:
    """The directions that have lost their curvature on the way to `x`, and the part of `x` along them."""
    spread, axes = np.linalg.eigh(objective.information(np.zeros_like(x)))
    root = np.sqrt(np.maximum(spread, 1e-16 * spread.max()))
    remaining, turned = np.linalg.eigh((axes / root).T @ objective.information(x) @ (axes / root))
    flat = turned[:, remaining < 1e-6]
    basis = (axes / root) @ flat
    return basis, basis @ (flat.T @ (root * (x @ axes)))


def _search_flat_directions(objective: Objective, x: Floats) -> None:
    """A separating direction is among the flat ones."""
    for _ in range(5):
        basis, x = _flat_part(objective, x)
        if not basis.size:
            return
        lowest, highest = _refuse_if_separating(objective, x)
        if lowest > -1e-3 * highest:  # a near miss; from far along it, the flat directions are sharper
            x = x * 1e4 / highest
        else:  # some are flat only because their rows are far out on both sides; alone, those are not
            zeros = np.zeros(basis.shape[1])
            within = _Within(
                objective.rows, objective.design, objective.loss, objective.free, zeros, basis=basis
            )
            x = 2 * basis @ newton(within, Start(zeros), _TOL, 40, rough=True).x


@dataclass(frozen=True, kw_only=True)
class _Within(Objective):
    """The objective along the columns of `basis` only."""

    basis: Floats

    def theta(self, x: Floats) -> Floats:
        return super().theta(self.basis @ x)

    def log_loss(self, x: Floats) -> tuple[float, Floats]:
        value, gradient = super().log_loss(x)
        return value, gradient @ self.basis

    def information(self, x: Floats, dtype: type = np.float64) -> Floats:
        return self.basis.T @ super().information(x) @ self.basis


def _refuse_if_separating(objective: Objective, direction: Floats) -> tuple[float, float]:
    """Moving some rows toward their class and none away proves separation. Data that merely come
    close have no such direction."""
    lowest, highest = _margin_range(objective, direction)
    if highest > 0 and lowest > -1e-7 * highest:
        raise Separation(_leading_terms(objective, direction))
    return lowest, highest


def _margin_range(objective: Objective, x: Floats) -> tuple[float, float]:
    design, loss, theta = objective.design, objective.loss, objective.theta(x)

    def work(block: Block) -> tuple[list[float], list[float]]:
        block = design.prepare(block)
        margins = loss.margins(design.forward(block, theta), block)
        if block.weight is not None:
            margins = margins[:, block.weight > 0]
        return [margins.min(initial=np.inf)], [margins.max(initial=-np.inf)]

    lows, highs = objective.rows.sum(work, width=loss.n_outputs)
    return min(lows), max(highs)


def _leading_terms(objective: Objective, x: Floats) -> list[int]:
    sizes = np.abs(objective.theta(x)).max(axis=0)
    sizes[0] = 0.0
    return [int(term) for term in np.argsort(-sizes, kind="stable") if sizes[term] > 1e-4 * sizes.max()]
