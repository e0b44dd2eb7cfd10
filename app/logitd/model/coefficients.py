"""The table of coefficients: estimates, odds ratios, intervals and tests."""

import math

import numpy as np

from logitd.core.ranking import Z_95
from logitd.model.record import Record
from logitd.model.views import View


def coefficients(record: Record) -> View:
    target, statistics = record.model.target, record.report.statistics
    theta = record.model.theta[:, record.fitted]
    errors = np.zeros_like(theta) if record.std_errors is None else record.std_errors[:, record.fitted]
    classes, against = target.classes[1:], target.classes[0]
    if target.one_vs_rest:
        classes, against = target.classes, "(rest)"
    elif len(theta) > 1:
        theta, errors = theta[1:] - theta[0], errors[1:]
    terms = [
        {"term": name, "class": label}
        | _table_row(estimate, error, statistics.inference == "wald")
        | ({"vs_average": _interval(estimate, math.sqrt(max(error**2 - common, 0.0)))} if common else {})
        for label, estimates, own_errors in zip(classes, theta.tolist(), errors.tolist(), strict=True)
        for name, estimate, error, common in zip(
            record.term_names, estimates, own_errors, _common_variances(record), strict=True
        )
    ]
    if not record.report.params["fit_intercept"]:
        terms = [term for term in terms if term["term"] != record.term_names[0]]
    return {"against": against, "terms": terms} | statistics.model_dump()


def _common_variances(record: Record) -> list[float]:
    """Per term, the variance of a shift common to its column's levels, under L2.

    The intercept absorbs such a shift, so only the penalty bounds it: its variance is C / levels.
    """
    model, params = record.model, record.report.params
    variances = np.zeros(model.theta.shape[1])
    if record.report.statistics.inference == "laplace" and params["fit_intercept"]:
        n_outputs = 2 if len(model.theta) > 1 and not model.target.one_vs_rest else 1  # in a contrast
        for span in model.encoding.layout.level_spans:
            variances[span] = n_outputs * params["C"] / (span.stop - span.start)
    return variances[record.fitted].tolist()  # type: ignore[no-any-return]


def _table_row(estimate: float, error: float, has_test: bool) -> View:
    z = estimate / error if error and has_test else None
    p_value = None if z is None else math.erfc(abs(z) / math.sqrt(2))
    return {"estimate": estimate, "odds_ratio": _odds(estimate), "z": z, "p_value": p_value} | _interval(
        estimate, error
    )


def _interval(estimate: float, error: float) -> View:
    low, high = estimate - Z_95 * error, estimate + Z_95 * error
    view = {
        "std_error": error,
        "ci_low": low,
        "ci_high": high,
        "odds_ratio_low": _odds(low),
        "odds_ratio_high": _odds(high),
    }
    return view if error else dict.fromkeys(view)


def _odds(log_odds: float) -> float | None:
    return math.exp(log_odds) if log_odds < 709 else None
