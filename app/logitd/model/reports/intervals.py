"""The 95% interval of a predicted probability: Wald's on its log-odds, so that it stays within 0 and 1."""

from collections.abc import Iterable

import numpy as np

from logitd.common.errors import InvalidInput
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.families.family import OneVsRest
from logitd.core.families.losses import sigmoid
from logitd.core.inference.delta_method import Covariance
from logitd.core.metrics.ranking import Z_95
from logitd.features.inputs import Inputs, in_blocks
from logitd.model.model import BLOCK_CELLS, Model
from logitd.model.record import MOST_IN_COVARIANCE, Record

_FEW_LEVELS = 50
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
        sum(covariance.matrix.size for covariance in record.covariances) // 128
        + len(record.model.target.classes) ** 2
    )


def probability_intervals(record: Record, inputs: Inputs) -> Floats:
    """(rows, 2) for the positive class, or with more classes (rows, classes, 2)."""
    require_intervals(record)
    model, n_classes = record.model, len(record.model.target.classes)
    intervals = np.empty((len(inputs.values), len(model.target.family.reported_classes), 2))
    row_cells = len(model.theta) ** 2 * model.theta.shape[1] + n_classes**2
    for rows, block in _with_few_levels(model, inputs, max(BLOCK_CELLS // row_cells, 1)):
        log_odds, slopes = _log_odds_and_slopes(model, model.family_scores(model.scores(block)))
        terms, is_used = _terms(model, block)
        terms, places = terms[:, record.fitted[is_used]], np.tile(is_used[record.fitted], len(model.theta))
        covariances = (each.among(places) for each in record.covariances)
        variances = [np.vecdot(slopes @ _of_scores(each, terms, model), slopes) for each in covariances]
        margins = Z_95 * np.sqrt(np.max(variances, axis=0).clip(0))
        intervals[rows] = sigmoid(log_odds[..., None] + margins[..., None] * [-1.0, 1.0])
    return intervals[:, 0] if n_classes == 2 else intervals


def _with_few_levels(model: Model, inputs: Inputs, n_rows: int) -> Iterable[tuple[Ints | slice, Inputs]]:
    """Blocks of rows, sorted by the feature that has most levels. A row costs the square of its block's terms."""
    sizes = [len(shares) for shares, _ in model.encoding.coded]
    if len(inputs.values) <= n_rows or max(sizes, default=0) <= _FEW_LEVELS:
        return in_blocks(inputs, n_rows)
    order = np.argsort(model.encoding.codes(inputs)[np.argmax(sizes)])
    return ((order[rows], block) for rows, block in in_blocks(inputs.take(order), n_rows))


def _terms(model: Model, inputs: Inputs) -> tuple[Floats, Mask]:
    """The rows of the design matrix, without the levels that none of them has; and which terms those are.

    An unseen level is the average of the others, as in the score.
    """
    encoding, layout = model.encoding, model.encoding.layout
    n_rows, is_used = len(inputs.values), np.ones(layout.n_terms, bool)
    parts = [np.ones((n_rows, 1)), encoding.dense(inputs, model.means)]
    for (shares, _), span, codes in zip(
        encoding.coded, layout.level_spans, encoding.codes(inputs), strict=True
    ):
        counts = np.bincount(codes, minlength=len(shares) + 1)
        is_used[span] = counts[:-1] + counts[-1] > 0
        parts.append((codes[:, None] == np.flatnonzero(is_used[span])).astype(np.float64))
        if counts[-1]:
            parts[-1][codes == len(shares)] = shares
    rest = np.zeros((n_rows, layout.n_terms - layout.sparse_span.start))  # sparse terms, and then the cuts
    if inputs.sparse is not None:
        for rows, run in inputs.sparse.dense_runs(layout.n_sparse):
            rest[rows, : layout.n_sparse] = run
    return np.hstack([*parts, rest]), is_used


def _of_scores(covariance: Covariance, terms: Floats, model: Model) -> Floats:
    """(rows, scores, scores): the covariance of each row's scores, as the family takes them."""
    n_outputs, (n_rows, n_terms) = len(model.theta), terms.shape
    if (root := covariance.root) is not None:
        roots = terms @ root.reshape(n_outputs, n_terms, -1)
        roots = (roots - root[-len(model.cuts) :, None] if model.cuts else roots).swapaxes(0, 1)
        return np.asarray(roots @ roots.swapaxes(1, 2))
    mixed = (terms @ covariance.matrix.reshape(n_outputs, n_terms, -1)).reshape(
        n_outputs, n_rows, n_outputs, n_terms
    )
    of_outputs: Floats = np.vecdot(mixed, terms[:, None]).swapaxes(0, 1)
    if not model.cuts:
        return of_outputs
    cuts = slice(-len(model.cuts), None)
    with_cuts = mixed[0, :, :, cuts]
    return np.asarray(of_outputs - with_cuts - with_cuts.swapaxes(1, 2) + covariance.matrix[cuts, cuts])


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
