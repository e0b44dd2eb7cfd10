"""Whether a fit without a penalty exists and is unique, and which terms are to blame if not."""

from dataclasses import replace

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.curvature import cholesky_solver
from logitd.core.design import Design
from logitd.core.failures import Collinearity, NotFinite, Separation
from logitd.core.history import Solution
from logitd.core.loss import BinaryLoss
from logitd.core.newton import Start, newton
from logitd.core.objective import Objective
from logitd.core.rows import Block, Rows

_DEPENDENT = 1e-12  # share of a term's sum of squares that the earlier terms leave unexplained
_SATURATED = 15.0  # a margin at which a row has almost no curvature left


def find_repeats(rows: Rows, design: Design, free: Mask) -> dict[int, int | None]:
    """Terms that add nothing, each with the earlier term that it repeats (None if it is all zero).

    A term repeats another if it equals it or, given an intercept, is one minus it; a constant
    repeats the intercept. Any other dependence needs the user's choice and raises Collinearity.
    """
    terms = np.flatnonzero(free)
    zeros = np.zeros(len(terms))
    gram = Objective(rows, design, BinaryLoss(), free[None], zeros).information(zeros)
    if not np.isfinite(gram).all():
        raise NotFinite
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
        shares = cholesky_solver(gram[np.ix_(kept, kept)])(gram[kept, index]) if kept else np.zeros(0)
        shares[np.abs(shares) < 1e-6] = 0.0
        relation = np.zeros(design.n_terms)  # X @ relation is zero
        relation[terms[kept]], relation[term] = -shares / norms[kept], 1 / norms[index]
        others = [int(other) for other in np.flatnonzero(relation) if other not in (0, term)]
        if not others:
            repeats[term] = 0 if (free[0] and term < design.dense.stop) or relation[0] else None
        elif len(others) == 1 and _is_repeat(design.to_own_units(relation), term, others[0], design):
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
    try:
        return _watched_newton(objective, start, tol, max_iter)
    except Separation as found:
        if min(found.terms, default=0) >= objective.design.dense.stop:
            raise  # each level that is named may separate on its own
        # Once the classes are apart every term grows, so find the few that are enough.
        terms, count = found.terms, 1
        while count < len(terms):
            free = objective.free & np.isin(np.arange(objective.design.n_terms), [0, *terms[:count]])
            zeros = np.zeros(int(free.sum()))
            try:
                _watched_newton(replace(objective, free=free, l2=zeros), Start(zeros), 1e-10, 100)
            except Separation as fewer:
                raise Separation(fewer.terms) from None
            count += 1 + count // 4
        raise Separation(terms) from None


def _watched_newton(objective: Objective, start: Start, tol: float, max_iter: int) -> Solution:
    def watch(x: Floats, step: Floats) -> None:
        # Under separation Newton's step tends to the direction that proves it.
        if np.abs(step).max() > 1e-5:
            if _margin_range(objective, x)[0] > 0:
                raise Separation(_leading_terms(objective, x))
            _refuse_if_separating(objective, step)

    solution = newton(objective, start, tol, max_iter, watch=watch)
    # One long step can put separated rows so far out that they no longer pull at all.
    if _margin_range(objective, solution.x)[1] > _SATURATED:
        for direction in _flat_directions(objective, solution.x):
            _refuse_if_separating(objective, direction)
    return solution


def _refuse_if_separating(objective: Objective, direction: Floats) -> None:
    """Moving some rows toward their class and none away proves separation. Data that merely come
    close have no such direction."""
    lowest, highest = _margin_range(objective, direction)
    if highest > 0 and lowest > -1e-7 * highest:
        raise Separation(_leading_terms(objective, direction))


def _flat_directions(objective: Objective, x: Floats) -> list[Floats]:
    """Candidates among the directions that have lost their curvature since x was zero."""
    spread, axes = np.linalg.eigh(objective.information(np.zeros_like(x)))
    root = np.sqrt(np.maximum(spread, 1e-16 * spread.max()))
    remaining, turned = np.linalg.eigh((axes / root).T @ objective.information(x) @ (axes / root))
    flat = turned[:, remaining < 1e-8]
    parts = (axes / root) @ flat * (flat.T @ (root * (x @ axes)))  # of x, along each
    return [parts.sum(axis=1), *parts.T[:10]] if flat.size else []


def _margin_range(objective: Objective, x: Floats) -> tuple[float, float]:
    design, loss, theta = objective.design, objective.loss, objective.theta(x)

    def work(block: Block) -> tuple[list[float], list[float]]:
        block = design.prepare(block)
        margins = loss.margins(design.forward(block, theta), block)
        if block.weight is not None:
            margins = margins[:, block.weight > 0]
        return [margins.min(initial=np.inf)], [margins.max(initial=-np.inf)]

    lows, highs = objective.rows.sum(work)
    return min(lows), max(highs)


def _leading_terms(objective: Objective, x: Floats) -> list[int]:
    sizes = np.abs(objective.theta(x)).max(axis=0)
    sizes[0] = 0.0
    return [int(term) for term in np.argsort(-sizes, kind="stable") if sizes[term] > 1e-4 * sizes.max()]
