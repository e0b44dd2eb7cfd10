"""Variance inflation: 1 / (1 - R squared), where each term is regressed on all the others."""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.objective import Objective


def variance_inflation(objective: Objective) -> Floats:
    """Per term, with the rows' weights. It is 0 for the intercept, the cuts, and terms that are not free."""
    design, free = objective.design.without_cuts(), objective.free[-1].copy()
    free[design.cuts] = False
    (grams,) = objective.rows.sum(
        lambda block: (design.gram(design.prepare(block), block.row_weights()[None]),), design.gram_rows(1), 1
    )
    gram, factors = grams[0], np.zeros(design.n_terms)
    if free[0]:
        gram, free[0] = gram - np.outer(gram[0], gram[0]) / gram[0, 0], False
    gram = gram[np.ix_(free, free)]
    norms = np.sqrt(gram.diagonal())
    factors[free] = np.linalg.inv(gram / norms / norms[:, None]).diagonal()
    return factors
