"""Whether a fit without a penalty is unique, and which terms are to blame if not."""

from contextlib import suppress

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.design import ROUNDING, Design
from logitd.core.data.rows import Rows
from logitd.core.failures import Collinearity, NotFinite
from logitd.core.families.losses import BinaryLoss
from logitd.core.objective import Objective
from logitd.core.solvers.curvature import cholesky_solver

_DEPENDENT = 1e-12  # share of a term's sum of squares that the earlier terms leave unexplained


def find_repeats(rows: Rows, design: Design, free: Mask) -> dict[int, int | None]:
    """Terms that add nothing, each with the earlier term that it repeats (None if it is all zero).

    A term repeats another if it equals it or, given an intercept, is one minus it; a constant
    repeats the intercept. Any other dependence needs the user's choice and raises Collinearity.
    """
    objective = Objective(rows, design, BinaryLoss(), free[None], np.zeros(int(free.sum())))
    with suppress(Collinearity):
        if not _repeats(objective):
            return {}
    # One far or heavy row makes any terms look alike, so a dependence must also hold with equal rows.
    return _repeats(objective.with_equal_rows())


def _repeats(objective: Objective) -> dict[int, int | None]:
    design, free = objective.design, objective.free[0]
    terms = np.flatnonzero(free)
    gram = objective.information(np.zeros(len(terms)))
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
