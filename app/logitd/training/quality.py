"""Warnings about a model's measured quality."""

from collections.abc import Iterator

from logitd.core.arrays import Ints
from logitd.core.metrics import Evaluation
from logitd.errors import Notice, listed
from logitd.model.model import Target

_FEW = 10


def about_quality(target: Target, evaluation: Evaluation, counts: Ints, on_test: bool) -> Iterator[Notice]:
    """`counts` are the measured rows per class."""
    if scarce := [label for label, count in zip(target.classes, counts, strict=True) if count < _FEW]:
        message = (
            f"The metrics rest on {counts.sum():,} {'test' if on_test else 'training'} rows, with fewer than {_FEW} "
            f"of {listed(scarce)}, so they are rough at best. Collect more rows before relying on them."
        )
        yield {"code": "few_rows", "message": message}
    figures = evaluation.at(target.threshold)
    # A moved threshold gives up accuracy on purpose; then only the ranking can be faulted.
    moved = target.threshold not in (None, 0.5) or target.class_weights
    ranks_well = (figures.get("auc_ci") or [figures["auc"] or 0.0])[0] > 0.5
    if not ranks_well or (figures["accuracy"] <= figures["baseline_accuracy"] and not moved):
        remedy = (
            "It does rank the rows, so try threshold=f1 or class_weight=balanced."
            if ranks_well
            else "Nor does it clearly rank rows better than chance: try expand=auto, other features or more rows."
        )
        if figures["accuracy"] <= figures["baseline_accuracy"]:
            message = (
                f"The model's accuracy, {figures['accuracy']:.3f}, is no better than always answering the "
                f"majority class, {figures['baseline_accuracy']:.3f}. {remedy}"
            )
            yield {"code": "no_better_than_baseline", "message": message}
        elif not scarce:
            message = "The model is not clearly better than chance or the majority class: AUC may be 0.5."
            yield {"code": "no_better_than_baseline", "message": message}
