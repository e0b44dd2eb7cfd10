"""Whether the parts of a model file agree with each other. Each part checks itself when it is parsed."""

import numpy as np
import orjson

from logitd.common.errors import InvalidInput
from logitd.common.stored import rises
from logitd.features.sparse import GAUGES
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.model.reports.coefficients import CoefficientTable
from logitd.model.reports.scorecard import scorecard

_SCALAR = (int, float, type(None))
_FIGURES = {"auc", "gini", "ks", "average_precision", "log_loss", "brier"}


class Unsound(InvalidInput):
    """A file is not a model that this release can serve."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Unsound("invalid_model", f"It is not a sound logitd model: {otherwise}.")


def check_findings(record: Record) -> None:
    """Whether the parts agree, and those that have no fixed schema hold what other code relies on."""
    model, profile = record.model, record.report.profile
    require(len(model.means) == model.encoding.layout.n_dense, "its means do not match its terms")
    has_points = model.encoding.scorecard and len(model.target.classes) == 2
    require(has_points or not model.encoding.binnings, "its bins are not those of a scorecard")
    family = model.target.family
    require(model.encoding.n_cuts == family.n_cuts and rises(model.cuts), "its cuts do not match its classes")
    sizes = (
        len(model.encoding.numeric) + len(GAUGES) * len(model.encoding.sparse),
        len(family.reported_classes),
    )
    require(
        not profile or (len(profile.numbers), len(profile.scores)) == sizes, "its profile is another model's"
    )
    params, fit, figures = record.report.params, record.report.fit, record.evaluation.figures
    require(
        isinstance(params.get("weight_column", 0), str | None) and "fit_intercept" in params,
        "its params are incomplete",
    )
    require(
        {"solver", "converged", "iterations", "seconds"} <= fit.keys(), "its account of the fit is incomplete"
    )
    require(
        all(isinstance(figures.get(name, ""), _SCALAR) for name in _FIGURES), "its metrics are incomplete"
    )
    if study := record.report.statistics.study:
        effects = study.marginal_effects or ()
        has_classes = all(0 <= effect.of_class < family.n_classes for effect in effects)
        require(has_classes and len(study.vif) == model.theta.shape[1], "its table is another model's")
    if counts := record.evaluation.counts:
        weights = np.array([counts.positives, counts.negatives])
        ranked = (np.diff(counts.scores) <= 0).all() and counts.scores[-1] >= 0 and counts.scores[0] <= 1
        require(ranked and weights.min() >= 0 and 0 < weights.max() < 1e100, "its score counts are malformed")


def rehearse(record: Record) -> None:
    """Show a stranger's model in every way once, so that no later request is the first to try."""
    model, encoding = record.model, record.model.encoding
    unknown = record.reader.read(
        [dict.fromkeys(view["name"] for f in encoding.features for view in f.views())]
    )
    ones = unknown._replace(values=np.ones_like(unknown.values), codes=np.zeros_like(unknown.codes))
    table = CoefficientTable(record)
    for lines in table.slices():
        orjson.dumps(lines)
    shown = [views.summary(record), table.head(), views.history(record)]
    shown.append(views.stored_metrics(record, None))
    for inputs in (unknown, ones):
        require(np.isfinite(model.scores(inputs)).all(), "its scores overflow")
        shown.append(views.explanations(model, inputs, model.target.threshold))
    if encoding.scorecard:
        shown.append(scorecard(model))
    if record.drift:
        shares = model.probabilities(model.scores(ones))
        shown.append(record.drift.report(record.drift.count(ones.values, ones.codes, shares)))
    orjson.dumps([[[shown]], record.report.model_dump(mode="json")], option=orjson.OPT_SERIALIZE_NUMPY)
