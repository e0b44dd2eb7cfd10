"""A model as an SQL expression over a table's columns, with no subquery.

PostgreSQL raises an error when EXP overflows or underflows, and the three engines share no function
that clamps. So sigmoid(s) is written as (1 + TANH(s/2)) / 2, and 1 + exp(s) as 2 / (1 - TANH(s/2)).
"""

import math
from typing import Literal

import numpy as np

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.model.exports import sql_text as sql
from logitd.model.exports.labels import class_array
from logitd.model.exports.sql_columns import Dialect
from logitd.model.exports.sql_scores import Scores
from logitd.model.model import Model

Output = Literal["probability", "label"]

_MOST_CHARACTERS = 32 * 2**20
_SURE = 745  # log-odds beyond which a float64 probability is 0 or 1


def to_sql(
    model: Model, output: Output = "probability", label: str | None = None, dialect: Dialect = "postgresql"
) -> str:
    """The predicted label, or the probability of class `label`.

    That is by default the positive class; with more than two, each in turn, as a select list.
    """
    writer, labels = _Writer(model, dialect), model.target.labels
    if output == "label":
        return writer.label()
    if label is not None:
        index = model.spelling.find(labels, label)
        if index is None:
            raise InvalidInput(
                "invalid_field", f"There is no class {quoted(label)}. The classes are {listed(labels)}."
            )
        return writer.probability(index)
    if len(labels) == 2:
        return writer.probability(1)
    return ",\n".join(
        f"{writer.probability(index)} AS {sql.name(f'probability_{text}')}"
        for index, text in enumerate(labels)
    )


class _Writer:
    def __init__(self, model: Model, dialect: Dialect) -> None:
        self._target, self._scores = model.target, Scores(model, dialect)
        self._outputs = np.eye(len(model.theta))
        self._characters = 0

    def probability(self, index: int) -> str:
        if len(self._outputs) == 1:
            return f"((1 {'+' if index else '-'} TANH({self._score(0)} / 2)) / 2)"
        # 1 / (1 + the sum of each other class's odds against this one). 1e-300 stands in for zero.
        others = [other for other in range(len(self._outputs)) if other != index]
        odds = [f"(2 / (1 - TANH({self._log_odds(other, index)} / 2) + 1e-300) - 1)" for other in others]
        return f"(1 / {sql.total(['1', *odds])})"

    def label(self) -> str:
        target = self._target
        labels = [sql.text(c) if isinstance(c, str) else repr(c) for c in class_array(target).tolist()]
        if target.threshold is not None:
            return _either(f"{self._score(0)} > {sql.number(_logit(target.threshold))}", labels[1], labels[0])
        # The winner is the first class that no later one beats.
        weights = np.log(np.maximum(target.class_weights or np.ones(len(labels)), 1e-300))
        tests = [
            " AND ".join(
                f"{self._log_odds(later, index)} <= {sql.number(weights[index] - weights[later])}"
                for later in range(index + 1, len(labels))
            )
            for index in range(len(labels) - 1)
        ]
        branches = "\n".join(
            f"WHEN {test} THEN {label}" for test, label in zip(tests[:-1], labels, strict=False)
        )
        return f"CASE {branches}\nELSE {_either(tests[-1], *labels[-2:])} END"

    def _log_odds(self, first: int, second: int) -> str:
        if self._target.one_vs_rest:
            return f"({self._log_sigmoid(first)} - {self._log_sigmoid(second)})"
        return self._counted(self._scores.combined(self._outputs[first] - self._outputs[second]))

    def _log_sigmoid(self, index: int) -> str:
        score = self._score(index, mentions=4)
        return (
            f"CASE WHEN {score} < -40 THEN {score} WHEN {score} > 40 THEN 0 ELSE -LN(1 + EXP(-{score})) END"
        )

    def _score(self, index: int, mentions: int = 1) -> str:
        return self._counted(self._scores.combined(self._outputs[index]), mentions)

    def _counted(self, score: str, mentions: int = 1) -> str:
        """Each pair of classes repeats the features, so a large model is refused part of the way."""
        self._characters += len(score) * mentions
        if self._characters > _MOST_CHARACTERS:
            raise InvalidInput(
                "not_exportable",
                f"This model's SQL would be over {_MOST_CHARACTERS // 2**20} MB. Export it to ONNX, or, with "
                "many classes, ask for one probability at a time with of_class.",
            )
        return score


def _either(test: str, if_true: str, if_false: str) -> str:
    """NULL if the test is."""
    return f"CASE {test} WHEN TRUE THEN {if_true} WHEN FALSE THEN {if_false} END"


def _logit(share: float) -> float:
    if 0 < share < 1:
        return math.log(share / (1 - share))
    return 1e308 if share else -_SURE
