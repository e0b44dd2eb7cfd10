"""Whether a fit without shrinkage is unique (collinearity) and exists (separation), and which terms are
to blame if not."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.design import ROUNDING, Design, UnitRows
from logitd.core.data.rows import Block, ReweightedRows, Rows
from logitd.core.failures import Collinearity, NotFinite, Separation
from logitd.core.families.losses import BinaryLoss
from logitd.core.objective import Objective
from logitd.core.penalties import NoPenalty
from logitd.core.problem import Dataset
from logitd.core.solvers.history import Solution
from logitd.core.solvers.newton import Start, newton
from logitd.core.solvers.steps import cholesky_solver

_DEPENDENT = 1e-12  # share of a term's sum of squares that the earlier terms leave unexplained
_TOL = 1e-10
_FAR = 30.0  # standard deviations beyond the length of an ordinary row
_SATURATED = 15.0  # a margin at which a row has almost no curvature left


def _no_penalty(size: int) -> NoPenalty:
    return NoPenalty(np.zeros(size), np.zeros(size))


def _with_equal_rows(objective: Objective) -> Objective:
    """The same rows, each with the same length and weight. That changes neither verdict."""

    def undo_weights(block: Block) -> Floats:
        return (block.row_weights() > 0) / np.maximum(block.row_weights(), 1e-300)

    rows = ReweightedRows(objective.rows, undo_weights)
    return replace(objective, rows=rows, design=UnitRows(objective.design))


def find_repeats(data: Dataset, design: Design, free: Mask, samples: Sequence[Rows]) -> dict[int, int | None]:
    """Terms that add nothing, each with the earlier term that it repeats (None if it is all zero).

    A term repeats another if it equals it or, given an intercept, is one minus it; a constant
    repeats the intercept. Interactions come last, and any dependence drops one, as an empty cell of a table
    does: that too is told as None. Any other dependence needs the user's choice and raises Collinearity.
    """
    design, free = design.without_cuts(), free & (np.arange(len(free)) < design.cuts.start)
    objective = Objective(data.rows, design, BinaryLoss(), free[None], _no_penalty(free.sum()))
    is_product = np.isin(np.arange(len(free)), data.centring.products if data.centring else ())
    for some in (*samples[-1:], data.rows):  # Terms that are independent in a sample are so in all rows.
        with suppress(Collinearity):
            if not _repeats(replace(objective, rows=some), is_product):
                return {}
    # One far or heavy row makes any terms look alike, so a dependence must also hold with equal rows.
    return _repeats(_with_equal_rows(objective), is_product)


def _repeats(objective: Objective, is_product: Mask) -> dict[int, int | None]:
    design, free = objective.design, objective.free[0]
    order = np.argsort(is_product[free], kind="stable")
    terms = np.flatnonzero(free)[order]
    gram = objective.information(np.zeros(len(terms)))[np.ix_(order, order)]
    if not np.isfinite(gram).all():
        raise NotFinite
    if free[0]:  # a term that leaves its centre only by rounding is a constant
        rounding = np.zeros(design.n_terms)
        rounding[design.dense] = ROUNDING * design.center / design.scale
        varies = gram.diagonal() > rounding[terms] ** 2 * gram[0, 0]
        gram = gram * varies * varies[:, None]
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1.0
    gram = gram / norms / norms[:, None]

    repeats: dict[int, int | None] = {}
    factor = np.zeros_like(gram)  # a Cholesky factor, grown a term at a time
    kept: list[int] = []
    for index, term in enumerate(terms.tolist()):
        column = gram[index:, index] - factor[index:, :index] @ factor[index, :index]
        if column[0] > _DEPENDENT:
            factor[index:, index] = column / np.sqrt(column[0])
            kept.append(index)
            continue
        if is_product[term]:
            repeats[term] = None
            continue
        shares = cholesky_solver(gram[np.ix_(kept, kept)])(gram[kept, index]) if kept else np.zeros(0)
        shares[np.abs(shares) < 1e-6] = 0.0
        relation = np.zeros(design.n_terms)  # X @ relation is zero
        relation[terms[kept]], relation[term] = -shares / norms[kept], 1 / norms[index]
        others = [int(other) for other in np.flatnonzero(relation) if other not in (0, term)]
        if not others:
            repeats[term] = 0 if (free[0] and term < design.dense.stop) or relation[0] else None
        elif len(others) == 1 and _is_repeat(design.to_original_units(relation), term, others[0], design):
            repeats[term] = others[0]
        else:
            raise Collinearity([*others, term])
    return repeats


def _is_repeat(relation: Floats, term: int, other: int, design: Design) -> bool:
    offset, slope = -relation[[0, other]] / relation[term]
    size = (np.abs(design.center) + design.scale)[term - 1] if term < design.dense.stop else 1.0
    return any(
        abs(slope - want_slope) < 1e-9 and abs(offset - want_offset) < 1e-9 * size
        for want_slope, want_offset in ((1, 0), (-1, 1))
    )


def newton_unless_separated(objective: Objective, start: Start, tol: float, max_iter: int) -> Solution:
    """Newton's method without a penalty. Raises Separation, naming as few terms as it can."""
    solution, check = None, partial(_check_step, objective)
    try:
        solution = last = newton(objective, start, tol, max_iter, check=check)
        if not solution.converged or tol > _TOL:  # the user's early stop must not hide a separation
            last = newton(objective, Start(solution.x), _TOL, 100, check=check)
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
    equal = _with_equal_rows(objective)
    try:
        _look_for_separation(equal, equal.free)
    except Separation as found:
        raise _with_fewest_terms(equal, found) from None
    return solution or newton(objective, start, tol, max_iter)


def _with_fewest_terms(objective: Objective, found: Separation) -> Separation:
    """Once the classes are apart every term grows, so find the few that are enough."""
    design = objective.design
    if found.terms and all(design.dense.stop <= term < design.sparse.start for term in found.terms):
        return found  # each level that is named may separate on its own
    count = 1
    while count < len(found.terms):
        chosen = np.isin(np.arange(design.n_terms), [0, *found.terms[:count]])
        chosen[design.cuts] = True
        try:
            _look_for_separation(objective, objective.free & chosen)
        except Separation as fewer:
            return fewer
        count += 1 + count // 4
    return found


def _has_far_rows(objective: Objective) -> bool:
    design, limit = objective.design, _FAR + 3 * objective.design.dense.stop**0.5

    def count(block: Block) -> tuple[float]:
        return (block.total(1.0 * (design.row_lengths(design.prepare(block)) > limit)),)

    return objective.rows.sum(count, width=1)[0] > 0


def _look_for_separation(objective: Objective, free: Mask) -> None:
    objective = replace(objective, free=free, penalty=_no_penalty(free.sum()))
    x = newton(objective, Start(np.zeros(free.sum())), _TOL, 100, check=partial(_check_step, objective)).x
    if _is_saturated(objective, x):
        _search_flat_directions(objective, x)


def _check_step(objective: Objective, x: Floats, step: Floats) -> None:
    """Under separation Newton's step tends to the direction that proves it."""
    if np.abs(step).max() > 1e-5:
        if _margin_range(objective, x)[0] > 0:
            raise Separation(_leading_terms(objective, x))
        _refuse_if_separating(objective, step)


def _is_saturated(objective: Objective, x: Floats) -> bool:
    """One long step can put separated rows so far out that they add nothing to the gradient."""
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
            penalty = _no_penalty(basis.shape[1])
            part = _Subspace(
                objective.rows,
                objective.design,
                objective.loss,
                objective.free,
                penalty,
                basis,
                fixed=objective.fixed,
            )
            x = 2 * basis @ newton(part, Start(np.zeros(part.n_free)), _TOL, 40, rough=True).x


@dataclass(frozen=True)
class _Subspace(Objective):
    """The objective along the columns of `basis` only."""

    basis: Floats

    def widest_levels(self) -> Ints:
        return np.zeros(0, np.intp)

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
    loss = objective.loss

    def work(block: Block, scores: Floats) -> tuple[list[float], list[float]]:
        margins = loss.margins(scores, block)
        if block.weight is not None:
            margins = margins[:, block.weight > 0]
        return [margins.min(initial=np.inf)], [margins.max(initial=-np.inf)]

    lows, highs = objective.sum(work, objective.theta(x))
    return min(lows), max(highs)


def _leading_terms(objective: Objective, x: Floats) -> list[int]:
    sizes = np.abs(objective.theta(x)).max(axis=0)
    sizes[0] = sizes[objective.design.cuts] = 0.0
    return [int(term) for term in np.argsort(-sizes, kind="stable") if sizes[term] > 1e-4 * sizes.max()]
