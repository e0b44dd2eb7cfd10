"""Whether an ordinal model's odds are plainly not proportional, by Brant's test (1990) on a sample of the rows.

A binary model of being above each cut would have slopes of its own. One Newton step from the ordinal fit gives
them. Under proportional odds they differ from cut to cut only by chance.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from logitd.common.errors import Notice, listed
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.design import Design, Scaling
from logitd.core.data.rows import Block
from logitd.core.families.losses import sigmoid
from logitd.core.inference.chi_squared import p_value
from logitd.core.inference.wald import wald_statistic
from logitd.forms.training import TrainFields
from logitd.model.model import Model
from logitd.model.references import reference_levels
from logitd.training.design import Encoded, held_terms
from logitd.training.prepared import Part, Prepared
from logitd.training.profile import variance_weights
from logitd.training.study.joint_tests import terms_by_feature

_LEVEL = 0.001  # of significance, shared among the features
_PLAIN_SHIFT = 0.15  # the SD over the rows of what a feature adds at one cut and not at another, in log-odds
_MOST_CUTS, _MOST_TERMS, _SAMPLE_ROWS = 4, 200, 20_000
_FEWEST_ROWS = 30  # on each side of a cut that is checked
_RIDGE = 1.0  # in rows' worth; it keeps rare levels from looking significant


def about_proportional_odds(
    model: Model, encoded: Encoded, data: Prepared, fields: TrainFields
) -> Iterator[Notice]:
    encoding = model.encoding
    if not model.cuts or encoding.layout.n_terms > _MOST_TERMS:
        return
    drawn = data.draw(data.parts, _SAMPLE_ROWS)
    inputs, y, weight = sample = drawn.train
    # Each row's weight in the variance of a sum over the rows.
    variances = variance_weights(sample, data.train_counts.sum(axis=0)) * _design_effect(drawn, model)
    block = Block(encoding.dense(inputs, model.means), inputs.codes, y, weight, sparse=inputs.sparse)
    if len(cuts := _cuts_to_check(np.bincount(y, block.row_weights() ** 2 / variances))) < 2:
        return
    design = Design(encoding.layout, Scaling(model.means, encoded.scaling.scale))
    block = design.prepare(block)
    is_free = np.arange(design.n_terms) < design.cuts.start
    is_free[
        [*held_terms(encoding, reference_levels(encoding, fields.reference), True), *encoding.offsets]
    ] = False
    above = sigmoid(model.family_scores(model.scores(inputs))[cuts])
    steps, covariance = _steps_of_binary_fits(
        design, block, variances, y > cuts[:, None], above, np.flatnonzero(is_free)
    )
    gram = design.gram(block, block.row_weights()[None])[0] / block.row_weights().sum()
    spread = gram - np.outer(gram[0], gram[0])

    features, names = terms_by_feature(encoding, is_free), []
    for name, terms in features:
        changes = np.diff(steps[:, terms], axis=0).ravel()
        of_changes = np.diff(np.diff(covariance[:, terms][..., terms], axis=0), axis=2).reshape(
            len(changes), -1
        )
        pairs = steps[:, None, terms] - steps[:, terms]
        is_large = np.vecdot(pairs @ spread[np.ix_(terms, terms)], pairs).max() > _PLAIN_SHIFT**2
        chi2 = wald_statistic(changes, of_changes) or 0.0
        if is_large and p_value(chi2, len(changes)) < _LEVEL / len(features):
            names.append(name)
    if names:
        message = (
            f"The odds are plainly not proportional for {listed(names)}: the odds ratio differs from cut to cut "
            "(Brant's test), so the one in the table is only an average. Leave out order to give each class "
            "coefficients of its own."
        )
        yield {"code": "odds_not_proportional", "message": message}


def _design_effect(sample: Part, model: Model) -> float:
    """How many times more the residuals vary when summed by group than by row, for the class where that is most.

    It is the design effect of a feature that all of a group's rows share, which is the worst case.
    """
    if sample.groups is None:
        return 1.0
    inputs, y, weight = sample.train
    shares = model.probabilities(model.scores(inputs))
    residuals = ((y == np.arange(len(shares))[:, None]) - shares) * (1.0 if weight is None else weight)
    groups = np.unique(sample.groups, return_inverse=True)[1]
    return max(1.0, *(float((np.bincount(groups, row) ** 2).sum() / (row @ row)) for row in residuals))


def _cuts_to_check(counts: Floats | Ints) -> Ints:
    """A few, spread out among those with enough rows on both sides."""
    below = counts.cumsum()[:-1]
    cuts = np.flatnonzero(np.minimum(below, counts.sum() - below) >= _FEWEST_ROWS)
    return cuts[np.linspace(0, len(cuts) - 1, min(len(cuts), _MOST_CUTS)).round().astype(np.intp)]


def _steps_of_binary_fits(
    design: Design, block: Block, variances: Floats, is_above: Mask, above: Floats, free: Ints
) -> tuple[Floats, Floats]:
    """(cuts, terms), and their covariance, (cuts, terms, cuts, terms). `above` are the fitted probabilities."""
    ridge, kept = _RIDGE * variances.sum() / block.row_weights().sum() * np.eye(len(free)), np.ix_(free, free)
    inverses = np.zeros((len(above), design.n_terms, design.n_terms))
    for inverse, gram in zip(inverses, design.gram(block, block.weighted(above * (1 - above))), strict=True):
        inverse[kept] = np.linalg.pinv(gram[kept] + ridge, hermitian=True)
    gradients = np.zeros(inverses.shape[:2])
    gradients[:, free] = design.backward(block, block.weighted(is_above - above))[:, free]
    covariance = np.zeros(gradients.shape * 2)
    for low, high in combinations_with_replacement(range(len(above)), 2):
        middle = design.gram(block, (variances * above[high] * (1 - above[low]))[None])[0]
        covariance[low, :, high] = inverses[low] @ middle @ inverses[high]
        covariance[high, :, low] = covariance[low, :, high].T
    return np.matvec(inverses, gradients), covariance
