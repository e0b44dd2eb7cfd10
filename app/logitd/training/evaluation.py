"""Measuring an existing model on labelled rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from logitd.common.errors import Notice, quoted
from logitd.core.arrays import Floats, Ints
from logitd.core.metrics.evaluation import Evaluation, Tally, add_tallies, count_negatives, evaluate
from logitd.core.metrics.ranking import Rounding
from logitd.forms.base import FileFields
from logitd.model.features import Inputs, Spelling
from logitd.model.model import Model, Target, in_blocks
from logitd.model.table_rows import read_inputs
from logitd.table.options import ReadOptions
from logitd.table.table import Table
from logitd.table.values.cells import name_key
from logitd.table.values.notation import Notation
from logitd.training.labels import Labelled, match_labels

_KEPT_SCORES = 2**20  # rows times classes; past this, ranking takes two passes and keeps one score a row


class Examples(NamedTuple):
    """Rows as a model's inputs, with their classes and weights."""

    inputs: Inputs
    y: Ints
    weight: Floats | None


# Gives all the rows to a function, at once or shard by shard, and returns the sum of its results.
Pass = Callable[[Callable[[Iterable[Examples]], tuple[Any, ...]]], tuple[Any, ...]]


def options_for_model(
    names: list[str], spelling: Spelling, notations: Mapping[str, Notation], fields: FileFields
) -> ReadOptions:
    """`names` are the columns that the model knows, which tell a header from a row."""
    return ReadOptions(
        **fields.model_dump(include=set(FileFields.model_fields)),
        missing=spelling.missing,
        merge_levels=spelling.merge_levels,
        level_columns=frozenset(name_key(name) for name, own in notations.items() if own.keeps),
        known_names=tuple(names),
        known_decimal="," if any(own.decimal == "," for own in notations.values()) else spelling.decimal,
    )


def measure(
    model: Model, table: Table, rows: Labelled, threshold: float | None, notices: list[Notice]
) -> Evaluation:
    inputs = read_inputs(table, rows.rows, model.encoding, model.spelling)
    notices += inputs.notices
    examples = [Examples(inputs, rows.y, rows.weight)]
    return measure_in_passes(model, lambda work: work(examples), len(rows.y), threshold)


def measure_in_passes(
    model: Model, over_rows: Pass, n_rows: int, threshold: float | None, roundings: Sequence[Rounding] = ()
) -> Evaluation:
    """Memory grows with the rows, but not with rows times classes."""
    n_classes = len(model.target.classes)
    two_passes = n_classes > 2 and n_rows * n_classes > _KEPT_SCORES

    def tally(examples: Iterable[Examples]) -> Tally:
        return add_tallies(
            model.tally(*block, threshold, roundings, members_only=two_passes)
            for block in _blocks(examples, model.block_rows)
        )

    tallied = over_rows(tally)
    members = tallied[2:]

    def negatives(examples: Iterable[Examples]) -> tuple[Floats, ...]:
        blocks = _blocks(examples, model.block_rows)
        scored = ((model.probabilities(model.scores(inputs)), y, weight) for inputs, y, weight in blocks)
        return count_negatives(members, scored, roundings)

    return evaluate(tallied, threshold, bool(roundings), over_rows(negatives) if two_passes else ())


def _blocks(examples: Iterable[Examples], n_rows: int) -> Iterator[Examples]:
    for inputs, y, weight in examples:
        for rows, block in in_blocks(inputs, n_rows):
            yield Examples(block, y[rows], None if weight is None else weight[rows])


def labelled_rows(
    table: Table, model_target: Target, spelling: Spelling, weight_column: str | None, notices: list[Notice]
) -> Labelled:
    """Weighted as in training if the file has the weight column."""
    notices += table.notices
    weight_column = weights_in(table, weight_column, notices)
    return match_labels(table, model_target, spelling, weight_column, notices)


def weights_in(table: Table, weight_column: str | None, notices: list[Notice]) -> str | None:
    """`weight_column`, if the table has it."""
    if weight_column and name_key(weight_column) not in map(name_key, table.names):
        message = f"The file has no weight column {quoted(weight_column)}, so each row counts once."
        notices.append({"code": "no_weights", "message": message})
        return None
    return weight_column
