"""What to fit, and the objectives that it makes together with a `Method`."""

from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.chains import Chain, ChainedDesign
from logitd.core.data.centring import Centring
from logitd.core.data.cuts import design_for
from logitd.core.data.design import Design, Layout, Scaling, mean_and_sd, robust_scaling
from logitd.core.data.rows import Rows
from logitd.core.data.sampling import evenly_spaced
from logitd.core.families.family import Family, Ordinal, family_for
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.penalties import Bounded, penalty_type


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    layout: Layout
    n_classes: int
    scaling: Scaling | None = None  # the standardisation that the penalty and the learning rate see
    references: tuple[int, ...] = ()  # terms held at zero
    chains: tuple[Chain, ...] = ()  # none, or one for each level column. They need two classes
    offsets: tuple[int, ...] = ()  # dense terms held at 1
    centring: Centring | None = None  # of the interactions, if there are any

    def family(self, method: Method) -> Family:
        return family_for(self.n_classes, Ordinal.name if self.layout.n_cuts else method.multi_class)


def make_design(data: Dataset, method: Method, sample: Rows) -> Design:
    """Newton's method gives the same answer in any coordinates, so it always gets well-scaled ones."""
    zeros, scaling, length = np.zeros(data.layout.n_dense), data.scaling, 0.0
    centring = data.centring if method.shrinks and method.fit_intercept and data.scaling else None
    if method.solver == "newton":
        few = evenly_spaced(sample, 1000 if scaling is None else 32)
        # Rough scales will do, except to judge collinearity and separation by.
        scaling = scaling or mean_and_sd(few if method.shrinks else data.rows)
        seen = centring.of_block(few.block, data.layout.level_spans) if centring else few.block
        scaling = robust_scaling(scaling, seen.dense, method.fit_intercept)
        if few.block.sparse is not None:
            length = len(few.block.sparse.columns) / few.n_rows
    center, scale = scaling or Scaling(zeros, zeros + 1)
    design = design_for(
        data.layout, Scaling(center if method.fit_intercept else zeros, scale), length, centring
    )
    return ChainedDesign(design, data.chains) if data.chains else design


def free_terms(data: Dataset, method: Method) -> Mask:
    free = np.ones(data.layout.n_terms, bool)
    free[0] = method.fit_intercept
    free[[*data.references, *data.offsets]] = False
    free[data.layout.cut_span][:1] = False
    for span, chain in zip(data.layout.level_spans, data.chains, strict=False):
        free[span.start + chain.order[0]] = False
    return free


def make_objectives(data: Dataset, method: Method, design: Design, terms: Mask) -> list[Objective]:
    """One objective for each loss of the family."""
    losses = data.family(method).losses()
    free = terms[None].repeat(losses[0].n_outputs, axis=0)
    if losses[0].shift_invariant and method.solver == "newton":
        # The Hessian would be singular, so the first output's unpenalised terms are held at zero.
        free[0, 0 if method.shrinks else slice(None)] = False

    # The penalty is on standardised coefficients, or else on those in the columns' original units.
    unit: Floats = np.ones(free.shape)
    unit[:, 0] = unit[:, design.cuts] = 0.0
    unit[:, design.dense] = (1.0 if data.scaling is None else data.scaling.scale) / design.scale
    for span, chain in zip(design.spans, data.chains, strict=False):
        unit[:, span] = 1 / chain.spreads
    unit, strength, share = unit[free], 1 / method.C if method.shrinks else 0.0, method.l1_share
    penalty = penalty_type(method)(l2=strength * (1 - share) * unit**2, l1=strength * share * unit)
    if isinstance(design, ChainedDesign):
        centres = design.centres[terms] * min(method.C, 1.0)  # so that a small C still shrinks steps to 0
        penalty = Bounded(penalty.l2, penalty.l1, design.is_bounded[terms], centres)
    return [Objective(data.rows, design, loss, free, penalty, fixed=_fixed(data, design)) for loss in losses]


def _fixed(data: Dataset, design: Design) -> Floats | None:
    if not (data.offsets or design.n_cuts):
        return None
    fixed = np.zeros((1, design.n_terms))
    fixed[0, list(data.offsets)] = design.scale[[term - 1 for term in data.offsets]]
    fixed[0, design.cuts] = np.arange(design.n_cuts)  # Equal cuts would give a class no probability.
    return fixed
