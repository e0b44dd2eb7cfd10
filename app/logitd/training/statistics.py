"""Deviance, AIC and standard errors of a finished fit."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from logitd.common.errors import Notice, quoted
from logitd.core.arrays import Floats, Ints
from logitd.core.data.design import Layout
from logitd.core.data.parts import PartRows
from logitd.core.data.rows import Block
from logitd.core.data.threads import fitting
from logitd.core.fit import fit
from logitd.core.inference.covariance import Spread, uncertainty
from logitd.core.inference.delta_method import Covariance
from logitd.core.inference.inflation import variance_inflation
from logitd.core.inference.sandwich import Clusters, spread_of_rows
from logitd.core.method import Method
from logitd.core.problem import Dataset
from logitd.core.solvers.costs import MOST_FOR_HESSIAN
from logitd.forms.training import TrainFields
from logitd.model.record import MOST_IN_COVARIANCE, ErrorKind, Statistics, Study
from logitd.model.references import baseline_terms, reference_levels
from logitd.model.reports.drift import Profile
from logitd.model.reports.effects import Panels
from logitd.training.design import Encoded, block_of
from logitd.training.learner import Learned
from logitd.training.prepared import Part, Prepared
from logitd.training.study.joint_tests import joint_tests
from logitd.training.study.marginal_effects import marginal_effects

_FEW_CLUSTERS = 30
_MOST_SPARSE_TERMS = 500  # beyond this a Hessian would take longer than the fit
_ADDITIVE = (
    "expand=auto chose the terms and their strengths from the rows, which makes the usual intervals wrong. "
    "The effects show each feature's curve with its uncertainty. For intervals here, use expand=none or splines."
)


class _Errors(NamedTuple):
    kind: ErrorKind
    spread: Spread | None = None
    clusters: int | None = None


class Inference(NamedTuple):
    statistics: Statistics
    std_errors: Floats | None = None
    contrast_errors: Floats | None = None
    effect_errors: Floats | None = None
    covariances: Sequence[Covariance] = ()


def infer(learned: Learned, data: Prepared, profile: Profile, fields: TrainFields) -> Inference:
    """On the training rows, with their real weights."""
    model, (saturated, binomial_constant) = learned.model, data.likelihoods.tolist()
    score, family = learned.encoded.scorer(model.theta), model.target.family

    def loss(block: Block) -> tuple[float]:
        return (block.total(family.row_losses(score(block), block.y)),)

    with fitting():
        log_loss = learned.encoded.rows.sum(loss, width=family.n_outputs + family.n_cuts)[0]
    deviances: dict[str, Any] = {
        "deviance": max(2 * (log_loss + saturated), 0.0),
        "null_deviance": max(2 * (_null_loss(learned.encoded, data.balance.real) + saturated), 0.0),
    }
    contrasts = (
        [] if fields.expand == "none" else [panel.contrast for panel in Panels(model, profile).of_one_axis()]
    )
    if posterior := learned.posterior:
        aic = 2 * (log_loss - binomial_constant + posterior.freedom())
        found = Statistics(inference="none", reason=_ADDITIVE, aic=aic, **deviances)
        return Inference(found, effect_errors=_roots(list(map(posterior.variances, contrasts))))

    errors = _choose_errors(learned.encoded, data, fields)
    reason = _why_no_inference(learned, errors, fields)
    baselines = baseline_terms(model.encoding, reference_levels(model.encoding, fields.reference))
    is_study, kept = not learned.method.shrinks, np.tile(learned.fit.terms, len(model.theta))
    kept[:: len(learned.fit.terms)] = True  # The intercept is stored, even where it is held at zero.
    is_small = int(kept.sum()) <= MOST_IN_COVARIANCE
    spread = (
        None
        if reason
        else uncertainty(learned.fit, baselines, errors.spread, contrasts, is_small or is_study)
    )
    if spread is None:
        reason = reason or "The Hessian is singular to working precision. Use a smaller C."
        return Inference(Statistics(inference="none", reason=reason, **deviances))
    found = Statistics(
        inference="wald" if is_study else "laplace",
        errors=errors.kind,
        clusters=errors.clusters,
        reason=_why_no_covariance(learned) if is_study and not spread.covariances else None,
        aic=2 * (log_loss - binomial_constant + spread.degrees_of_freedom),
        study=_study(learned, data, fields, spread.covariances) if is_study else None,
        **deviances,
    )
    covariances = [
        each.among(kept) for each in spread.covariances if is_small and np.isfinite(each.matrix).all()
    ]
    return Inference(
        found, spread.std_errors, spread.contrast_errors, _roots(spread.contrast_variances), covariances
    )


def _null_loss(encoded: Encoded, totals: Floats) -> float:
    """Of the best model with no features but the offset. `totals` are the classes' weights."""
    if not (offsets := encoded.encoding.offsets):
        return -float(totals @ np.log(totals / totals.sum()))

    def offset_alone(part: Part) -> Block:
        block = block_of(part)
        return Block(
            block.dense[:, offsets[0] - 1 : offsets[0]],
            block.codes[:0],
            block.y,
            block.weight,
            start=block.start,
        )

    rows, layout = (
        PartRows(encoded.parts, offset_alone, encoded.n_rows),
        Layout(1, n_cuts=encoded.encoding.n_cuts),
    )
    return fit(Dataset(rows, layout, len(totals), offsets=(1,)), Method()).solutions[0].history[-1].loss


def _study(learned: Learned, data: Prepared, fields: TrainFields, covariances: list[Covariance]) -> Study:
    model, terms = learned.model, learned.fit.terms
    references = reference_levels(model.encoding, fields.reference)
    with fitting():
        vif = variance_inflation(learned.fit.objectives[0]).tolist()
        if not covariances:
            return Study(vif=vif)
        effects, n_rows = marginal_effects(model, terms, references, covariances, data)
        tests = joint_tests(model, terms, references, [each.matrix for each in covariances])
    return Study(vif=vif, tests=tests, marginal_effects=effects, averaged_rows=n_rows)


def _roots(variances: list[Floats]) -> Floats | None:
    roots = np.sqrt(np.hstack(variances).clip(0)) if variances else None
    return roots if roots is not None and roots.size and np.isfinite(roots).all() else None


def about_errors(found: Statistics, fields: TrainFields) -> Iterator[Notice]:
    if found.clusters and found.clusters < _FEW_CLUSTERS:
        message = (
            f"The standard errors are clustered by {quoted(fields.group_column)}, which has only {found.clusters} "
            f"groups. With fewer than {_FEW_CLUSTERS}, intervals tend to be too narrow and p-values too small. "
            "Collect more groups before relying on them."
        )
        yield {"code": "few_clusters", "message": message}


def _choose_errors(encoded: Encoded, data: Prepared, fields: TrainFields) -> _Errors:
    if fields.errors == "model":
        return _Errors("model")

    def clusters() -> Clusters[Part]:
        return Clusters(encoded.parts, lambda part: (block_of(part), cast(Ints, part.groups)))

    if fields.group_column:
        return _Errors("clustered", (groups := clusters()).spread, groups.count)
    if fields.errors == "robust" or (fields.weight_column and data.has_fractional_weights):
        # A row's successes and failures are one unit.
        return _Errors("robust", clusters().spread if fields.trials_column else spread_of_rows)
    return _Errors("model")


def _why_no_covariance(learned: Learned) -> str:
    lacks = "there are no joint tests, marginal effects or intervals of probabilities"
    if len(learned.fit.objectives) > 1:
        return f"With multi_class=ovr the classes are fitted apart, so {lacks}. Use multi_class=multinomial."
    return (
        "The model fits each row or group exactly, which leaves robust errors nothing to measure. So some terms "
        f"have no error, and {lacks}. Use errors=model, or fewer terms."
    )


def _why_no_inference(learned: Learned, errors: _Errors, fields: TrainFields) -> str | None:
    if learned.model.encoding.scorecard:
        return (
            "A scorecard's bins and features were chosen from the rows and fitted under bounds, which makes the "
            "usual intervals wrong. For intervals, use expand=none."
        )
    if learned.method.l1_share:
        return "An L1 penalty selects terms, which makes the usual intervals wrong. Use penalty=l2, none or firth."
    if fields.rebalances:
        return "Rebalanced rows are not a sample of the population. Move the threshold instead, to get intervals."
    if learned.method.shrinks and learned.model.encoding.layout.n_sparse > _MOST_SPARSE_TERMS:
        return f"Under a penalty, intervals are worked out for up to {_MOST_SPARSE_TERMS} words or sparse features."
    if len(learned.fit.solutions[0].x) > MOST_FOR_HESSIAN:
        return f"Intervals need a Hessian, which is kept for up to {MOST_FOR_HESSIAN:,} coefficients."
    if errors.clusters == 1:
        return (
            f"The training rows are all one group of {quoted(fields.group_column)}, and clustered errors need "
            "several. Name a finer column, or use errors=model if the rows are independent."
        )
    return None
