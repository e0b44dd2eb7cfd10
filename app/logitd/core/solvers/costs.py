"""Which curvature is cheapest for Newton's method: the Hessian as a matrix, products with it, or secants."""

import math

from logitd.core.chains import ChainedDesign
from logitd.core.objective import Objective

MOST_FOR_HESSIAN = 2500  # coefficients; beyond this, the matrix is never built
_DEAR = 30  # iterations; a Hessian of sparse terms that costs more is put off
_PRODUCT_COST = 2  # iterations
_USUAL_PRODUCTS = 60  # in a whole fit by conjugate gradients, for each output


def starts_by_secants(objective: Objective, n_fits: int = 1) -> bool:
    if not (objective.design.n_sparse and _shrinks(objective)):
        return False
    return objective.n_free > MOST_FOR_HESSIAN or hessian_cost(objective) > _DEAR * n_fits


def product_budget(objective: Objective, n_fits: int = 1) -> float:
    """How many products with the Hessian conjugate gradients may take before the matrix replaces them.

    That is what the matrix costs, so a wrong guess about doubles the time. It is 0 if a usual fit needs more.
    """
    if objective.n_free > MOST_FOR_HESSIAN:
        return math.inf
    design = objective.design
    # Sparse terms have secants instead, and the diagonal of a chain's steps costs as much as their matrix.
    if design.n_sparse or isinstance(design, ChainedDesign) or not _shrinks(objective):
        return 0.0
    budget = hessian_cost(objective) / n_fits / _PRODUCT_COST
    # One column of levels has a diagonal Hessian, which the preconditioner already is.
    usual = _USUAL_PRODUCTS * objective.loss.n_outputs * (1 if len(design.spans) == 1 else 2)
    if not objective.penalty.is_smooth:  # Dense terms enter and leave the active set, with a solve each time.
        usual += design.dense.stop
    return budget if budget > usual else 0.0


def _shrinks(objective: Objective) -> bool:
    """The checks of a fit without shrinkage need the matrix anyway."""
    return bool(objective.penalty.l2.any() or objective.penalty.l1.any())


def hessian_cost(objective: Objective) -> float:
    """Roughly, in iterations without one. The constants are measured nanoseconds."""
    n_rows, n_outputs = objective.rows.n_rows, objective.loss.n_outputs
    dense, columns, size = objective.design.dense.stop, len(objective.design.spans), objective.n_free
    grams = max(1, n_outputs * (n_outputs - 1) // 2)
    iteration = 30_000 + n_rows * (0.28 * dense + n_outputs * (2 + 2 * columns))
    per_row = 0.9 * dense + 0.009 * dense**2 + columns * (dense + columns)
    if n_sparse := objective.design.n_sparse:
        length = objective.design.sparse_length
        iteration += 60_000 + 30 * size + n_rows * length * 3 * min(n_outputs, 4 + n_outputs / 8)
        per_row += 3 * length * (dense + columns) + min(4 * length**2, n_sparse + 0.015 * n_sparse**2)
    hessian = grams * (20_000 + 3000 * columns**2 + n_rows * per_row)
    return (hessian + 10 * size**2 + 0.01 * size**3) / iteration
