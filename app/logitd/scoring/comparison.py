"""Two models on the same rows of a file."""

from typing import NamedTuple

import numpy as np

from logitd.common.errors import InvalidInput, Notice, quoted
from logitd.core.arrays import Floats, Mask
from logitd.core.metrics.comparison import paired_test, placements
from logitd.features.inputs import Examples
from logitd.model.model import Model
from logitd.model.reports import views
from logitd.scoring.labels import Labelled
from logitd.table.table import Table
from logitd.table.values.cells import name_key


class Rival(NamedTuple):
    """The model that `against` names."""

    reference: str
    model: Model


class _Scores:
    """The positive class's probability for each labelled row."""

    def __init__(self, model: Model) -> None:
        self.model, self._pieces = model, list[tuple[Floats, Mask, Floats]]()

    def add(self, table: Table, used: Labelled, examples: Examples | None) -> None:
        if examples:
            scores = self.model.probabilities(self.model.scores(examples.inputs))[1].copy()
            self._pieces.append(
                (scores, used.y == 1, np.ones(len(scores)) if used.weight is None else used.weight)
            )

    def placed(self) -> tuple[Floats, Mask, Floats]:
        """Each row's placement, whether it is positive, and its weight."""
        scores, is_positive, weight = map(np.concatenate, zip(*self._pieces, strict=True))
        return placements(scores, is_positive, weight), is_positive, weight


class Comparison:
    def __init__(self, model: Model, rival: Rival) -> None:
        ours, theirs, self._reference = model.target, rival.model.target, rival.reference
        for whose, target in (("this model", ours), (rival.reference, theirs)):
            if len(target.classes) != 2:
                raise InvalidInput(
                    "not_comparable",
                    f"against compares the AUC of two classes, and {whose} has {len(target.classes)}. "
                    "Measure each model on the file by itself, and compare their log_loss.",
                )
        if name_key(ours.name) != name_key(theirs.name):
            raise InvalidInput(
                "not_comparable",
                f"against names {rival.reference}, which predicts {quoted(theirs.name)}, not {quoted(ours.name)}. "
                "Name a model of the same target.",
            )
        self.ours, self.theirs = _Scores(model), _Scores(rival.model)

    def view(self, their_auc: float | None) -> tuple[views.View, list[Notice]]:
        """Once `ours` and `theirs` have both been shown the whole file."""
        (first, is_positive, weight), (second, is_theirs, _) = self.ours.placed(), self.theirs.placed()
        # The models may differ in which class they call positive.
        if not any(np.array_equal(is_theirs, side) for side in (is_positive, ~is_positive)):
            raise InvalidInput(
                "not_comparable",
                f"This model and {self._reference} read the file's labels differently, so their rows cannot be "
                "paired. Remove the rows whose label one of them takes for missing, and give header.",
            )
        test = paired_test(first, second, is_positive, weight)
        figures = {
            "auc": their_auc,
            "auc_difference": test.difference,
            "ci": test.ci,
            "p_value": test.p_value,
        }
        message = "The comparison's ci and p_value are undefined because a class has only one row or none."
        notices: list[Notice] = [{"code": "undefined_metric", "message": message}] if test.ci is None else []
        return {"model": self._reference} | figures, notices
