"""Whether the parts of a model file agree with each other. Types and finiteness are checked on parsing."""

from itertools import pairwise

import numpy as np
import orjson

from logitd.common.errors import InvalidInput
from logitd.model.encoding import Encoding, Factor
from logitd.model.features import CategoricalFeature, Inputs
from logitd.model.model import Target
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.model.reports.bins import MOST_EDGES
from logitd.model.reports.coefficients import CoefficientTable
from logitd.model.reports.drift import Profile
from logitd.table.values.cells import name_key

_SCALAR = (int, float, type(None))
_FIGURES = {"auc", "gini", "ks", "average_precision", "log_loss", "brier"}


class Unsound(InvalidInput):
    """A file is not a model that this release can serve."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Unsound("invalid_model", f"It is not a sound logitd model: {otherwise}.")


def check_encoding(encoding: Encoding) -> None:
    features = encoding.features
    require(
        0 < len(features) == len({name_key(f.name) for f in features}), "its features repeat or are absent"
    )
    for numeric in encoding.numeric:
        require(_rises(numeric.knots), "a feature's knots do not rise")
        require(not numeric.clip or numeric.clip[0] <= numeric.clip[1], "a feature's clip is reversed")
    for feature in encoding.categorical:
        require(
            0 < len(feature.levels) == len(set(feature.levels)), "a feature's levels repeat or are absent"
        )
        require(
            _are_shares(feature.shares, len(feature.levels)), "a feature's shares do not match its levels"
        )
    factors = {factor for pair in encoding.products for factor in pair}
    require(all(_exists(factor, encoding) for factor in factors), "a product refers to no feature or level")
    require(len(encoding.means) == encoding.layout.n_dense, "its means do not match its terms")


def _exists(factor: Factor, encoding: Encoding) -> bool:
    if not 0 <= factor.feature < len(encoding.features):
        return False
    feature = encoding.features[factor.feature]
    if isinstance(feature, CategoricalFeature):
        return factor.level is not None and 0 <= factor.level < len(feature.levels)
    return factor.level is None


def check_target(target: Target) -> None:
    n_classes, weights = len(target.classes), target.class_weights
    require(2 <= n_classes == len(set(target.labels)), "it needs two or more distinct classes")
    if n_classes == 2:
        require(
            target.threshold is not None and 0 <= target.threshold <= 1, "its threshold is not from 0 to 1"
        )
        require(not target.one_vs_rest, "one-vs-rest needs more than two classes")
    else:
        require(target.threshold is None, "a threshold needs two classes")
    require(not weights or (len(weights) == n_classes and min(weights) > 0), "its class weights do not fit")


def check_profile(profile: Profile, encoding: Encoding, n_outputs: int) -> None:
    sizes = (len(profile.numbers), len(profile.scores))
    require(
        sizes == (len(encoding.numeric), n_outputs) and 0 < profile.rows < 2**63,
        "its profile is another model's",
    )
    for own in (*profile.numbers, *profile.scores):
        sound = (
            len(own.edges) <= MOST_EDGES and _rises(own.edges) and _are_shares(own.shares, len(own.edges) + 2)
        )
        require(sound, "a histogram of its profile is malformed")


def check_findings(record: Record) -> None:
    """The parts that have no fixed schema, as far as other code relies on them."""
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
    if counts := record.evaluation.counts:
        weights = np.array([counts.positives, counts.negatives])
        ranked = (np.diff(counts.scores) <= 0).all() and counts.scores[-1] >= 0 and counts.scores[0] <= 1
        require(ranked and weights.min() >= 0 and 0 < weights.max() < 1e100, "its score counts are malformed")


def rehearse(record: Record) -> None:
    """Show a stranger's model in every way once, so that no later request is the first to try."""
    model, encoding = record.model, record.model.encoding
    unknown = record.json_rows.read([None] * len(encoding.features))
    ones = Inputs(np.ones_like(unknown.values), np.zeros_like(unknown.codes), [])
    table = CoefficientTable(record)
    for lines in table.slices():
        orjson.dumps(lines)
    shown = [views.summary(record), table.head(), views.history(record)]
    shown.append(views.stored_metrics(record, None))
    for inputs in (unknown, ones):
        require(np.isfinite(model.scores(inputs)).all(), "its scores overflow")
        shown.append(views.explanations(model, inputs, model.target.threshold))
    if record.drift:
        shares = model.probabilities(model.scores(ones))
        shown.append(record.drift.report(record.drift.count(ones.values, ones.codes, shares)))
    orjson.dumps([[[shown]], record.report.model_dump()], option=orjson.OPT_SERIALIZE_NUMPY)


def _rises(values: list[float]) -> bool:
    return all(low < high for low, high in pairwise(values))


def _are_shares(shares: list[float], count: int) -> bool:
    return len(shares) == count and min(shares) >= 0 and abs(sum(shares) - 1) < 1e-4
