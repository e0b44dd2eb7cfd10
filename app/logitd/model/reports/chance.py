"""Whether a model can be told from a fit to shuffled labels.

It rests only on what every model file holds, so it judges imports and old versions as it does new trainings.
"""

import math
from statistics import NormalDist

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.inference.chi_squared import critical_value
from logitd.model.record import Message, Record

CHANCE, BASELINE = "no_better_than_chance", "no_better_than_baseline"

_STRICT, _STUDY, _LOOSE = 0.001, 0.01, 0.05  # levels of significance
_ASSUMED_DESIGN_EFFECT = 3  # per unit of mean weight, for files that do not state theirs; high for a survey


def beats_chance(record: Record) -> bool:
    """Test rows must show it. They are few, so less is asked of them where the training rows agree."""
    report = record.report
    is_whole_study = (
        report.statistics.study and report.statistics.errors == "model" and "refit" in report.rows
    )
    # Its table rests on all rows, and its own test is far keener than one on the few that were held out.
    if is_whole_study and not report.params["time_column"] and _explains_training_rows(record, _STUDY):
        return True
    fits = _explains_training_rows(record, _STRICT)
    if report.evaluated_on == "train":
        return fits
    return _auc_p_value(record) < (_LOOSE if fits else _STRICT)


def about_usefulness(record: Record) -> list[Message]:
    target, on_test = record.model.target, record.report.evaluated_on == "test"
    figures, is_better = record.evaluation.at(target.threshold), beats_chance(record)
    auc = "undefined" if figures["auc"] is None else f"{figures['auc']:.3f}"
    warnings = []
    if not is_better:
        evidence = (
            f"Its AUC on the {record.report.evaluated_rows:,} test rows is {auc}."
            if on_test
            else f"Its AUC, {auc}, is that of its training rows, where a fit to noise can do as well."
        )
        remedy = "Check the labels, or try expand=auto, other features" + ("" if on_test else ", test rows")
        message = f"The model cannot be told from chance. {evidence} {remedy} or more rows."
        warnings.append(Message(code=CHANCE, message=message))
    # A moved threshold gives up accuracy on purpose.
    is_moved = target.threshold not in (None, 0.5) or target.class_weights
    if figures["accuracy"] <= figures["baseline_accuracy"] and not is_moved:
        message = (
            f"accuracy, {figures['accuracy']:.3f}, is no better than always answering the majority class, "
            f"{figures['baseline_accuracy']:.3f}."
        )
        if is_better:
            remedy = "threshold=f1 or class_weight=balanced" if target.threshold else "class_weight=balanced"
            message = (
                f"The model ranks rows better than chance, with an AUC of {auc}, but its {message} That is "
                f"usual where a class is rare. Use the probabilities, or for decisions try {remedy}."
            )
        warnings.append(Message(code=BASELINE, message=message if is_better else f"The model's {message}"))
    return warnings


def _explains_training_rows(record: Record, level: float) -> bool:
    """The likelihood-ratio test, which allows for what so many coefficients gain by fitting noise."""
    found, n_classes = record.report.statistics, len(record.model.target.classes)
    freedom = float(int(record.fitted[1:].sum()) * (n_classes - 1))
    if found.aic is not None:  # under a penalty, noise gains at most twice the effective degrees of freedom
        freedom = min(freedom, found.aic - found.deviance)
    freedom, design_effect = max(freedom, 1.0), _design_effect(record)
    gain, most = (found.null_deviance - found.deviance) / design_effect, found.null_deviance / design_effect
    # With few rows a coefficient, noise gains more than chi-squared says: in the end, all that there is.
    return most > 0 and gain * max(0.0, 1 - 1.5 * freedom / most) > critical_value(freedom, level)


def _auc_p_value(record: Record) -> float:
    """One-sided, by the Mann-Whitney test. With more than two classes, of each against the rest."""
    evaluation, design_effect = record.evaluation, _design_effect(record)
    if counts := evaluation.counts:
        rankings = [(evaluation.figures["auc"], counts.positives, counts.negatives)]
    else:
        per_class = evaluation.figures["per_class"]
        total = sum(view["support"] for view in per_class)
        rankings = [
            (
                view["auc"],
                view["support"] * np.diff(roc["tpr"]),
                (total - view["support"]) * np.diff(roc["fpr"]),
            )
            for view in per_class
            if (roc := view["roc"])
        ]
    z = [
        (auc - 0.5) / math.sqrt(variance)
        for auc, positives, negatives in rankings
        if auc is not None and (variance := _variance_by_chance(positives, negatives) * design_effect) > 0
    ]
    if len(z) < 2:
        return NormalDist().cdf(-max(z, default=0.0))
    # Either one class stands out, or all do a little. The factor allows for the classes' tests sharing rows.
    together = sum(z) / math.sqrt(len(z) * len(z) / (len(z) - 1))
    return 2 * min(len(z) * NormalDist().cdf(-max(z)), NormalDist().cdf(-together))


def _variance_by_chance(positives: Floats, negatives: Floats) -> float:
    """Of AUC, from each class's weight at each distinct score."""
    tied = (positives + negatives) / (positives + negatives).sum()
    return float((1 - (tied**3).sum()) * (1 / positives.sum() + 1 / negatives.sum()) / 12)


def _design_effect(record: Record) -> float:
    """The weight that is worth one independent row. Taken as counts, survey weights make noise significant."""
    report = record.report
    if not report.params["weight_column"]:
        return 1.0
    if report.profile and report.profile.design_effect:
        return report.profile.design_effect
    weight = np.sum(record.evaluation.at(record.model.target.threshold)["confusion"])
    return _ASSUMED_DESIGN_EFFECT * float(weight) / max(report.evaluated_rows, 1)
