"""A model as an SQL expression over a table's columns, with no subquery: one CASE per feature, then the products.

PostgreSQL raises an error when EXP overflows or underflows, and the three engines share no function
that clamps. So sigmoid(s) is written as (1 + TANH(s/2)) / 2, and 1 + exp(s) as 2 / (1 - TANH(s/2)).
"""

import math
from collections import defaultdict
from typing import Any, Literal

import numpy as np

from logitd.common.errors import InvalidInput
from logitd.core.arrays import Floats
from logitd.core.families.family import Binary, OneVsRest
from logitd.features.expressions import Expression, Number, Plan, Product
from logitd.features.inputs import Inputs
from logitd.model.exports import sql_text as sql
from logitd.model.exports.sql_columns import LevelColumn, NumericColumn, SqlDialect
from logitd.model.exports.sql_lookups import SqlLookup, by_position
from logitd.model.model import Model
from logitd.model.reports.scorecard import require_scorecard
from logitd.model.target import find_class

Output = Literal["probability", "label", "points"]

_MOST_CHARACTERS = 32 * 2**20
_SURE = 745  # log-odds beyond which a float64 probability is 0 or 1


def to_sql(
    model: Model, output: Output = "probability", label: str | None = None, dialect: SqlDialect = "postgresql"
) -> str:
    """The predicted label, a scorecard's points, or the probability of class `label`.

    That is by default the positive class; with more than two, each in turn, as a select list.
    """
    model.require_dense("SQL")
    if output == "points":
        return _points(model, dialect)
    writer, labels = _Writer(model, dialect), model.target.labels
    if output == "label":
        return writer.label()
    if label is not None:
        classes, notation = model.target.classes, model.target.notation
        return writer.probability(find_class(label, classes, notation, "of_class", "invalid_field"))
    if len(labels) == 2:
        return writer.probability(1)
    return ",\n".join(
        f"{writer.probability(index)} AS {sql.name(f'probability_{text}')}"
        for index, text in enumerate(labels)
    )


def _points(model: Model, dialect: SqlDialect) -> str:
    """Whole numbers throughout, so that every engine gives the table's total."""
    card, encoding = require_scorecard(model), model.encoding
    columns = encoding.by_feature(
        list[NumericColumn | LevelColumn](NumericColumn(feature, dialect) for feature in encoding.numeric),
        [LevelColumn(feature, dialect) for feature in encoding.categorical],
    )
    cases = (
        by_position(binning.axis, column, [*map(str, points), "0"])
        for binning, column, points in zip(encoding.binnings, columns, card.points, strict=True)
    )
    return sql.total([str(card.base_points), *cases])


class _Writer:
    def __init__(self, model: Model, dialect: SqlDialect) -> None:
        self._target, self._scores = model.target, _Scores(model, dialect)
        self._outputs, self._cuts = np.eye(len(model.theta)), model.cuts
        self._characters = 0

    def probability(self, index: int) -> str:
        if isinstance(self._target.family, Binary):
            return f"((1 {'+' if index else '-'} TANH({self._score(0)} / 2)) / 2)"
        if self._cuts:
            return f"(({self._side_of_cut(index - 1)} - {self._side_of_cut(index)}) / 2)"
        # 1 / (1 + the sum of each other class's odds against this one). 1e-300 stands in for zero.
        others = [other for other in range(len(self._outputs)) if other != index]
        odds = [f"(2 / (1 - TANH({self._log_odds(other, index)} / 2) + 1e-300) - 1)" for other in others]
        return f"(1 / {sql.total(['1', *odds])})"

    def label(self) -> str:
        target = self._target
        labels = [sql.text(c) if isinstance(c, str) else repr(c) for c in target.class_array.tolist()]
        if target.threshold is not None:
            return _either(f"{self._score(0)} > {sql.number(_logit(target.threshold))}", labels[1], labels[0])
        # The winner is the first class that no later one beats.
        weights = np.log(np.maximum(target.class_weights or np.ones(len(labels)), 1e-300))
        tests = [
            " AND ".join(
                f"{self._lead(later, index)} <= {sql.number(weights[index] - weights[later])}"
                for later in range(index + 1, len(labels))
            )
            for index in range(len(labels) - 1)
        ]
        branches = "\n".join(
            f"WHEN {test} THEN {label}" for test, label in zip(tests[:-1], labels, strict=False)
        )
        return f"CASE {branches}\nELSE {_either(tests[-1], *labels[-2:])} END"

    def _side_of_cut(self, index: int) -> str:
        """From -1, if a row is surely below it, to 1. Cuts beyond the model's own stand for the ends."""
        if not 0 <= index < len(self._cuts):
            return "1" if index < 0 else "(-1)"
        return f"TANH(({self._score(0)} - {sql.number(self._cuts[index])}) / 2)"

    def _lead(self, first: int, second: int) -> str:
        """Above 0 if the first class is the likelier."""
        if self._cuts:
            return f"({self.probability(first)} - {self.probability(second)})"
        return self._log_odds(first, second)

    def _log_odds(self, first: int, second: int) -> str:
        if isinstance(self._target.family, OneVsRest):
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


class _Scores:
    """Writes any linear combination of a model's outputs, such as the difference of two."""

    def __init__(self, model: Model, dialect: SqlDialect) -> None:
        self._model, encoding = model, model.encoding
        self._numeric = [NumericColumn(feature, dialect) for feature in encoding.numeric]
        self._levelled = [LevelColumn(feature, dialect) for feature in encoding.categorical]
        columns = encoding.by_feature(list[NumericColumn | LevelColumn](self._numeric), self._levelled)
        self._lookups = [SqlLookup(lookup, columns, dialect) for lookup in encoding.lookups]
        self._products: dict[int, str] = {}  # by position among the dense terms
        positions: dict[Expression, list[int]] = defaultdict(list)  # of the others, by their input
        for position, term in enumerate(encoding.dense_terms):
            if isinstance(term.expression, Product):
                self._products[position] = self._value(term.expression)
            else:
                positions[term.expression.leaf].append(position)
        self._functions = [
            (
                group,
                self._function(
                    [encoding.dense_terms[position].expression for position in group], model.means[group]
                ),
            )
            for group in positions.values()
        ]

    def combined(self, weights: Floats) -> str:
        model, theta = self._model, weights @ self._model.theta
        slopes, terms = theta[1:], [sql.number(theta[0])]
        terms += [function.sum(slopes[group]) for group, function in self._functions]
        n_levelled = len(model.encoding.levelled)
        for column, effects in zip(self._levelled, model.level_effects[:n_levelled], strict=False):
            *by_level, average = map(sql.number, weights @ effects)
            terms.append(column.case(by_level, average))
        for lookup, effects in zip(self._lookups, model.level_effects[n_levelled:], strict=True):
            terms.append(lookup.effect(weights @ effects))
        for position, product in self._products.items():
            if slope := slopes[position]:
                terms.append(
                    f"{sql.number(slope)} * COALESCE({product}, {sql.number(model.means[position])})"
                )
        return sql.total(terms)

    def _value(self, expression: Expression) -> str:
        """NULL where it is unknown."""
        if isinstance(expression, Product):
            return " * ".join(map(self._value, expression.operands))
        return self._function([expression], np.full(1, np.nan)).sum(np.ones(1))

    def _function(self, expressions: list[Expression], fills: Floats) -> "_Function":
        leaf = expressions[0].leaf
        columns = self._numeric if isinstance(leaf, Number) else self._levelled
        return _Function(expressions, fills, columns[slot := vars(leaf)["slot"]], slot)


class _Function:
    """Expressions of one column. They are worked out at its levels, or at the corners between which they are
    straight, so that any weighted sum of them is one CASE. An unknown value takes `fills`, or is NULL for NaN.
    """

    def __init__(
        self, expressions: list[Expression], fills: Floats, column: NumericColumn | LevelColumn, slot: int
    ) -> None:
        self._column = column
        if isinstance(column, LevelColumn):
            points = np.arange(column.n_levels + 1)  # the last is the code of unseen levels
        else:
            # With no corner, a line is measured from the mean, which keeps the digits of a Unix time.
            origin = expressions[0].input_for(np.nan_to_num(fills[0]))
            self._corners = sorted(set[float]().union(*(each.corners() for each in expressions))) or [origin]
            self._outer_slopes = np.array([each.outer_slopes() for each in expressions])
            points = np.array([*self._corners, np.nan])
        rows: Any = np.broadcast_to(points, (slot + 1, len(points)))
        values = Plan.of(expressions)(Inputs(rows.T, rows, []))
        self._values = np.where(np.isnan(values), fills, values)

    def sum(self, weights: Floats) -> str:
        *heights, unknown = self._values @ weights
        column, if_unknown = self._column, "NULL" if np.isnan(unknown) else sql.number(unknown)
        if isinstance(column, LevelColumn):
            return column.case(list(map(sql.number, heights)), if_unknown)
        corners, (below, above) = self._corners, weights @ self._outer_slopes
        lines = list(map(column.line, corners, heights, [*np.diff(heights) / np.diff(corners), above]))
        if len(corners) == 1 and below == above:
            return column.case(if_unknown, [], lines[0])
        pieces = zip(corners, [column.line(corners[0], heights[0], below), *lines[:-1]], strict=True)
        return column.case(if_unknown, list(pieces), lines[-1])
