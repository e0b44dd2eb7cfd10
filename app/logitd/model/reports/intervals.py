"""The 95% interval of a predicted probability: Wald's on its log-odds, so that it stays within 0 and 1."""

import numpy as np

from logitd.common.errors import InvalidInput
from logitd.core.arrays import Floats
from logitd.core.families.family import OneVsRest
from logitd.core.families.losses import sigmoid
from logitd.core.metrics.ranking import Z_95
from logitd.features.inputs import Inputs, in_blocks
from logitd.model.model import BLOCK_CELLS, Model
from logitd.model.record import MOST_IN_COVARIANCE, Record

_FAR = 30.0  # log-odds beyond which a probability's own derivatives no longer change its interval


def require_intervals(record: Record) -> None:
    if record.covariances:
        return
    reason = record.report.statistics.reason or "Its file lacks the covariance. Train it again."
    if record.std_errors is not None and isinstance(record.model.target.family, OneVsRest):
        reason = "With multi_class=ovr the classes are fitted apart. Train with multi_class=multinomial."
    elif (
        record.std_errors is not None
        and (size := len(record.model.theta) * record.fitted.sum()) > MOST_IN_COVARIANCE
    ):
        reason = f"It has {size:,} coefficients, and the covariance is kept for up to {MOST_IN_COVARIANCE:,}."
    raise InvalidInput("no_intervals", f"interval cannot apply to this model. {reason}")


def interval_effort(record: Record) -> int:
    """As `Model.row_effort`."""
    return (
        sum(covariance.size for covariance in record.covariances) // 128
        + len(record.model.target.classes) ** 2
    )


def probability_intervals(record: Record, inputs: Inputs) -> Floats:
    """(rows, 2) for the positive class, or with more classes (rows, classes, 2)."""
    require_intervals(record)
    model, n_classes = record.model, len(record.model.target.classes)
    intervals = np.empty((len(inputs.values), len(model.target.family.reported_classes), 2))
    row_cells = len(model.theta) ** 2 * model.theta.shape[1] + n_classes**2
    for rows, block in in_blocks(inputs, max(BLOCK_CELLS // row_cells, 1)):
        scores, terms = model.family_scores(model.scores(block)), _terms(model, block)[:, record.fitted]
        log_odds, slopes = _log_odds_and_slopes(model, scores)
        variances = [
            np.vecdot(slopes @ _of_scores(each, terms, model), slopes) for each in record.covariances
        ]
        margins = Z_95 * np.sqrt(np.max(variances, axis=0).clip(0))
        intervals[rows] = sigmoid(log_odds[..., None] + margins[..., None] * [-1.0, 1.0])
    return intervals[:, 0] if n_classes == 2 else intervals


def _terms(model: Model, inputs: Inputs) -> Floats:
    """The rows of the design matrix. An unseen level is the average of the others, as in the score."""
    encoding, layout = model.encoding, model.encoding.layout
    terms = np.zeros((len(inputs.values), layout.n_terms))
    terms[:, 0], terms[:, 1 : 1 + layout.n_dense] = 1.0, encoding.dense(inputs, model.means)
    for (shares, _), span, codes in zip(
        encoding.coded, layout.level_spans, encoding.codes(inputs), strict=True
    ):
        terms[:, span] = np.where(
            codes[:, None] == len(shares), shares, codes[:, None] == np.arange(len(shares))
        )
    if inputs.sparse is not None:
        for rows, run in inputs.sparse.dense_runs(layout.n_sparse):
            terms[rows, layout.sparse_span] = run
    return terms


def _of_scores(covariance: Floats, terms: Floats, model: Model) -> Floats:
    """(rows, scores, scores): the covariance of each row's scores, as the family takes them."""
    n_outputs, (n_rows, n_terms) = len(model.theta), terms.shape
    mixed = (terms @ covariance.reshape(n_outputs, n_terms, -1)).reshape(
        n_outputs, n_rows, n_outputs, n_terms
    )
    of_outputs: Floats = np.vecdot(mixed, terms[:, None]).swapaxes(0, 1)
    if not model.cuts:
        return of_outputs
    cuts = slice(-len(model.cuts), None)
    with_cuts = mixed[0, :, :, cuts]
    return np.asarray(of_outputs - with_cuts - with_cuts.swapaxes(1, 2) + covariance[cuts, cuts])


def _log_odds_and_slopes(model: Model, scores: Floats) -> tuple[Floats, Floats]:
    """Of each reported class against all others: (rows, classes), and by each score, (rows, classes, scores)."""
    family = model.target.family
    if family.n_classes == 2:
        return scores.T, np.ones((scores.shape[1], 1, 1))
    logs = family.log_probabilities(scores)
    # Far out, probabilities underflow. The slopes are then those of scores that are drawn in.
    cuts = np.array(model.cuts)[:, None]
    near = (
        (scores[0] + cuts[0]).clip(cuts[0] - _FAR, cuts[-1] + _FAR) - cuts
        if model.cuts
        else logs.clip(-10 * _FAR)
    )
    shares = family.probabilities(near)
    others = (1 - np.eye(len(shares))) @ shares
    slopes = family.probability_slopes(near) / np.maximum(shares * others, 1e-300)[:, None]
    rest = np.array([np.logaddexp.reduce(np.delete(logs, k, axis=0)) for k in range(len(logs))])
    return (logs - rest).T, slopes.transpose(2, 0, 1)
