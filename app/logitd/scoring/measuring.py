"""Measuring a model on labelled rows: a file's, or a training's test rows."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile, mkdtemp
from typing import IO, Any, NamedTuple

import numpy as np

from logitd.common.errors import InvalidInput, Notice, about, blaming, quoted
from logitd.common.limits import Limits
from logitd.common.pools import ahead
from logitd.core.arrays import Floats, Ints
from logitd.core.data.threads import one_blas_thread
from logitd.core.metrics import ordinal
from logitd.core.metrics.evaluation import Evaluation, Tally, add_tallies, count_negatives, evaluate
from logitd.core.metrics.ranking import Rounding, ScoreCounts
from logitd.features.inputs import Examples
from logitd.forms.base import ModelFileFields
from logitd.model.model import Model
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.scoring.comparison import Comparison, Rival
from logitd.scoring.drift import FileDrift
from logitd.scoring.labels import Labelled, LeftOut, about_left_out, match_labels
from logitd.scoring.reading import FileReader
from logitd.table.reader import read_piece
from logitd.table.refusals import no_rows
from logitd.table.table import Table
from logitd.table.values.cells import name_key

_BLOCK_ROWS = 2**15  # few enough that the threads share the work
_KEPT_SCORES = 2**20  # rows times classes; past this, ranking takes two passes and keeps one score a row
_HELD_BYTES = 2**24  # more encoded rows than this wait on disk

# Gives all the rows to a function, at once or shard by shard, and returns the sum of its results.
Pass = Callable[[Callable[[Iterable[Examples]], tuple[Any, ...]]], tuple[Any, ...]]
# Is shown each piece of a file, its labelled rows and, if there are any, those as examples.
Observer = Callable[[Table, Labelled, Examples | None], None]


class Measured(NamedTuple):
    evaluation: Evaluation
    n_rows: int
    counts: Ints  # rows per class; a row with successes and failures counts under both
    notices: list[Notice]
    on_test: bool = True  # or else on the training rows


def measure(
    model: Model, over_rows: Pass, n_rows: int, threshold: float | None, roundings: Sequence[Rounding] = ()
) -> Evaluation:
    """Memory grows with the rows, but not with rows times classes."""
    n_classes = len(model.target.classes)
    two_passes = n_classes > 2 and n_rows * n_classes > _KEPT_SCORES
    block_rows = min(model.block_rows, _BLOCK_ROWS)

    def blocks(runs: Iterable[Examples]) -> Iterator[Examples]:
        return (block for examples in runs for block in examples.blocks(block_rows))

    def tally(runs: Iterable[Examples]) -> Tally:
        of_block = partial(model.tally, threshold=threshold, roundings=roundings, members_only=two_passes)
        with one_blas_thread():
            return add_tallies(ahead(of_block, blocks(runs), "blocks"))

    tallied = over_rows(tally)
    members = tallied[2:]

    def negatives(runs: Iterable[Examples]) -> tuple[Floats, ...]:
        scored = (
            (model.probabilities(model.scores(inputs)), y, weight) for inputs, y, weight in blocks(runs)
        )
        return count_negatives(members, scored, roundings)

    def by_class(runs: Iterable[Examples]) -> tuple[ScoreCounts, ...]:
        """An ordinal model's classes on one scale: the probability of the last."""
        ranked = (
            ordinal.members(model.probabilities(model.scores(inputs)), y, weight, roundings)
            for inputs, y, weight in blocks(runs)
        )
        return tuple(map(ScoreCounts.total, zip(*ranked, strict=True)))

    evaluation = evaluate(tallied, threshold, bool(roundings), over_rows(negatives) if two_passes else ())
    if model.cuts:
        evaluation.figures.update(ordinal.figures(tallied[0], over_rows(by_class)))
    return evaluation


def measure_tables(
    model: Model,
    reader: FileReader,
    tables: Iterable[Table],
    weight_column: str | None,
    threshold: float | None,
    observers: Sequence[Observer] = (),
) -> Measured:
    """The pieces of one file, weighted as in training if it has the weight column.

    Each is read once. Its encoded rows are kept, since measuring may take two passes.
    """
    target, notices, left_out = model.target, list[Notice](), list[LeftOut]()
    counts = np.zeros(len(target.classes), np.int64)
    with SpooledTemporaryFile(_HELD_BYTES) as kept:
        for table in tables:
            if weight_column and name_key(weight_column) not in map(name_key, table.names):
                message = f"The file has no weight column {quoted(weight_column)}, so each row counts once."
                notices.append({"code": "no_weights", "message": message})
                weight_column = None
            used, unused = match_labels(table, target, weight_column)
            left_out.append(unused)
            examples, (outcomes, index) = None, used.by_outcome()
            if len(used.y):
                examples = Examples(reader.inputs(table, used.rows).take(index), outcomes.y, outcomes.weight)
                counts += np.bincount(examples.y, minlength=len(counts))
                pickle.dump(examples, kept, protocol=5)
            for observe in observers:
                observe(table, outcomes, examples)
        if not left_out:
            raise no_rows()
        if not counts.any():
            raise InvalidInput(
                "no_labels", f"No row has a label in {quoted(target.name)}. Send labelled rows."
            )
        evaluation = measure(model, lambda work: work(_reread(kept)), reader.n_rows, threshold)
    return Measured(evaluation, reader.n_rows, counts, notices + about_left_out(left_out) + reader.notices())


def evaluate_file(
    record: Record,
    source: Path,
    scratch: Path,
    fields: ModelFileFields,
    limits: Limits,
    against: Rival | None = None,
) -> views.View:
    """The metrics, the file's drift, and how `against` compares. Both models get the weights of `record`."""
    model, weight_column = record.model, record.report.params["weight_column"]

    def read(model: Model, threshold: float | None, *observers: Observer) -> Measured:
        """Each model reads the file for itself, as it has its own markers of gaps and spellings of levels."""
        reader = FileReader(model)
        tables = filter(
            None, map(read_piece, reader.pieces(source, Path(mkdtemp(dir=scratch)), fields, limits))
        )
        return measure_tables(model, reader, tables, weight_column, threshold, observers)

    threshold, drift = model.threshold(fields.threshold), FileDrift(record)
    comparison = Comparison(model, against) if against else None
    ours = read(model, threshold, drift.add, *([comparison.ours.add] if comparison else []))
    view: views.View = {"evaluated_on": "upload", "rows": ours.n_rows}
    view |= views.metrics(model, ours.evaluation, threshold, ours.notices) | {"drift": drift.view()}
    if against and comparison:
        with blaming(origin := f"the comparison with {against.reference}"):
            theirs = read(against.model, against.model.target.threshold, comparison.theirs.add)
        view["comparison"], notices = comparison.view(theirs.evaluation.figures["auc"])
        view["warnings"] += notices + [
            {"code": notice["code"], "message": about(origin, notice["message"])}
            for notice in theirs.notices
            if notice not in ours.notices
        ]
    return view


def _reread(kept: IO[bytes]) -> Iterator[Examples]:
    end = kept.seek(0, 2)
    kept.seek(0)
    while kept.tell() < end:
        yield pickle.load(kept)
