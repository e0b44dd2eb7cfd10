"""The table of coefficients: estimates, odds ratios, intervals and tests.

`estimate` is an entry of theta, with its own `std_error`, `ci_low` and `ci_high`. The odds ratio, its interval
and the test are of a contrast: a level less its column's reference level, or any other term less nothing.
"""

import math
from collections.abc import Iterator

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.families.family import Multinomial, OneVsRest, Ordinal
from logitd.core.metrics.ranking import Z_95
from logitd.model.record import Record
from logitd.model.references import baseline_terms, reference_levels
from logitd.model.reports.views import View

_SLICE_LINES = 1000
_ROUNDING = 1e-13  # A difference this small beside its terms has under three right digits.


def coefficients(record: Record) -> View:
    table = CoefficientTable(record)
    return table.head() | {"terms": [line for lines in table.slices() for line in lines]}


class CoefficientTable:
    """Lines are made a slice at a time, since a million of them would take a gigabyte."""

    def __init__(self, record: Record) -> None:
        self._record, self._statistics = record, record.report.statistics
        encoding, params = record.model.encoding, record.report.params
        levels = reference_levels(encoding, params.get("reference"))
        self._baselines = baseline_terms(encoding, levels)
        self._reference_names = {
            int(self._baselines[span.start]): feature.levels[levels[feature.name]]
            for feature, span in zip(encoding.categorical, encoding.level_spans, strict=True)
        }
        self._is_level = self._baselines >= 0
        # Where the reference is held at zero, a level's coefficient is its contrast already.
        self._is_relative = self._is_level & record.fitted[self._baselines]
        self._common_variances = _common_variances(record)
        self._first_cut, study = encoding.layout.cut_span.start, self._statistics.study
        self._vifs = study.vif if study else None
        self._is_shown = record.fitted.copy()
        self._is_shown[0] = params["fit_intercept"] and not encoding.n_cuts
        self._is_shown[list(encoding.offsets)] = False

    def head(self) -> View:
        """All but the lines."""
        record, target, rows = self._record, self._record.model.target, self._record.report.rows
        head = self._statistics.model_dump(exclude={"study"}) | self._study()
        if record.std_errors is None:
            head["errors"] = None
        elif record.contrast_errors is None and self._is_relative.any():
            head["reason"] = (
                "This model's file lacks the intervals of its levels. Train it again to get them."
            )
        against = {OneVsRest.name: "(rest)", Ordinal.name: "(lower)"}.get(
            target.family.name, target.classes[0]
        )
        return {"against": against, "rows": rows.get("refit", rows.get("train"))} | head

    def _study(self) -> View:
        study, classes = self._statistics.study, self._record.model.target.classes
        if study is None:
            return {}
        effects = [
            {"term": each.term, "class": classes[each.of_class], "effect": each.effect}
            | _interval(each.effect, each.std_error)
            for each in study.marginal_effects or ()
        ]
        return study.model_dump(include={"tests", "averaged_rows"}) | {"marginal_effects": effects or None}

    def slices(self) -> Iterator[list[View]]:
        record, target = self._record, self._record.model.target
        theta, terms, names = record.model.theta, self._terms_in_order(), record.model.encoding.term_names
        is_multinomial = isinstance(target.family, Multinomial)  # whose classes are shown against the first
        for output in range(1 if is_multinomial else 0, len(theta)):
            label = "(higher)" if record.model.cuts else target.classes[target.family.scored_classes[output]]
            estimates = theta[output] - theta[0] if is_multinomial else theta[output]
            contrasts = estimates - np.where(self._is_level, estimates[self._baselines], 0.0)
            columns = (self._baselines, estimates, contrasts, *self._errors(output), self._common_variances)
            for start in range(0, len(terms), _SLICE_LINES):
                part = terms[start : start + _SLICE_LINES]
                lines = zip(part.tolist(), *(column[part].tolist() for column in columns), strict=True)
                yield [{"term": names[line[0]], "class": label} | self._line(*line) for line in lines]

    def _terms_in_order(self) -> Ints:
        """As in a paper: the terms of single features, then the interactions, then the cuts."""
        is_late = np.arange(len(self._is_shown)) >= self._first_cut
        for term, (_, owners) in enumerate(self._record.model.encoding.owned_terms, 1):
            is_late[term] = len(set(owners)) > 1
        terms = np.argsort(is_late, kind="stable")
        return terms[self._is_shown[terms]]

    def _errors(self, output: int) -> tuple[Floats, Floats]:
        """Of the estimates and of the contrasts; 0 where there is none."""
        record = self._record
        errors = np.zeros(len(record.fitted)) if record.std_errors is None else record.std_errors[output]
        if record.contrast_errors is None:
            return errors, np.where(self._is_relative, 0.0, errors)
        return errors, record.contrast_errors[output]

    def _line(
        self,
        term: int,
        baseline: int,
        estimate: float,
        contrast: float,
        error: float,
        contrast_error: float,
        common: float,
    ) -> View:
        z = contrast / contrast_error if contrast_error and self._statistics.inference == "wald" else None
        line = {
            "estimate": estimate,
            **_interval(estimate, error),
            **_odds_ratio(contrast, contrast_error),
            "z": z,
            "p_value": None if z is None else math.erfc(abs(z) / math.sqrt(2)),
        }
        if self._vifs:
            line["vif"] = self._vifs[term] or None
        # A cut is a place on the scale, which has no odds ratio and nothing to test.
        if term >= self._first_cut:
            return line | dict.fromkeys(("odds_ratio", "odds_ratio_low", "odds_ratio_high", "z", "p_value"))
        if baseline < 0:
            return line
        if common:
            variance = error**2 - common
            error = math.sqrt(variance) if variance > _ROUNDING * common else 0.0
            line["vs_average"] = _interval(estimate, error) | _odds_ratio(estimate, error)
        return line | {"reference": self._reference_names[baseline]}


def _common_variances(record: Record) -> Floats:
    """Per term, the variance of a shift common to its column's levels, under L2.

    The intercept absorbs such a shift, so only the penalty bounds it: its variance is C / levels.
    """
    model, params = record.model, record.report.params
    variances = np.zeros(model.theta.shape[1])
    if record.report.statistics.inference == "laplace" and params["fit_intercept"]:
        n_outputs = 2 if isinstance(model.target.family, Multinomial) else 1  # in a contrast
        for span in model.encoding.level_spans:
            variances[span] = n_outputs * params["C"] / (span.stop - span.start)
    return variances


def _interval(estimate: float, error: float) -> View:
    if not error:
        return {"std_error": None, "ci_low": None, "ci_high": None}
    return {"std_error": error, "ci_low": estimate - Z_95 * error, "ci_high": estimate + Z_95 * error}


def _odds_ratio(log_odds: float, error: float) -> View:
    return {
        "odds_ratio": _odds(log_odds),
        "odds_ratio_low": _odds(log_odds - Z_95 * error) if error else None,
        "odds_ratio_high": _odds(log_odds + Z_95 * error) if error else None,
    }


def _odds(log_odds: float) -> float | None:
    return math.exp(log_odds) if log_odds < 709 else None
