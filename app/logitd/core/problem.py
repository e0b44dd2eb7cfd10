"""What to fit, and the objectives that it makes together with a `Method`."""

from dataclasses import dataclass, replace

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.data.design import Design, Layout, Scaling, mean_and_sd, typical
from logitd.core.data.rows import Rows
from logitd.core.data.sampling import thinned
from logitd.core.families.losses import BinaryLoss, Loss, MultinomialLoss
from logitd.core.method import Method
from logitd.core.objective import FirthObjective, Objective


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    layout: Layout
    n_classes: int
    scaling: Scaling | None = None  # the standardisation that the penalty and the learning rate see
    references: tuple[int, ...] = ()  # terms held at zero


def make_design(data: Dataset, method: Method, sample: Rows) -> Design:
    """Newton's method gives the same answer in any coordinates, so it always gets well-scaled ones."""
    zeros, scaling = np.zeros(data.layout.n_dense), data.scaling
    if method.solver == "newton":
        few = thinned(sample, 1000 if scaling is None else 32)
        # Rough scales will do, except to judge collinearity and separation by.
        scaling = scaling or mean_and_sd(few if method.shrinks else data.rows)
        scaling = typical(scaling, few.block.dense, method.fit_intercept)
    center, scale = scaling or Scaling(zeros, zeros + 1)
    return Design(data.layout, Scaling(center if method.fit_intercept else zeros, scale))


def free_terms(data: Dataset, method: Method) -> Mask:
    free = np.ones(data.layout.n_terms, bool)
    free[0] = method.fit_intercept
    if data.references:
        free[list(data.references)] = False
    return free


def make_objectives(data: Dataset, method: Method, design: Design, terms: Mask) -> list[Objective]:
    """One objective, or one per class for one-vs-rest."""
    multinomial = data.n_classes > 2 and method.multi_class == "multinomial"
    loss: Loss = MultinomialLoss(data.n_classes) if multinomial else BinaryLoss()
    free = terms[None].repeat(loss.n_outputs, axis=0)
    if multinomial and method.solver == "newton":
        # Adding a constant to every class changes nothing, so pin what no penalty pins.
        free[0, 0 if method.shrinks else slice(None)] = False

    # The penalty is on standardised coefficients, or else on those in the columns' own units.
    unit: Floats = np.ones(free.shape)
    unit[:, 0] = 0.0
    unit[:, design.dense] = (1.0 if data.scaling is None else data.scaling.scale) / design.scale
    unit = unit[free]
    strength = 1 / method.C if method.shrinks else 0.0
    l1 = strength * method.l1_share * unit if method.l1_share else None
    kind = FirthObjective if method.penalty == "firth" else Objective
    objective = kind(data.rows, design, loss, free, strength * (1 - method.l1_share) * unit**2, l1)
    if multinomial or data.n_classes == 2:
        return [objective]
    return [replace(objective, loss=BinaryLoss(positive)) for positive in range(data.n_classes)]
