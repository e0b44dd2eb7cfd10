"""Scoring a file, a piece at a time. Text that a spreadsheet would run as a formula is made to stay text."""

import codecs
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count, repeat
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import orjson
import polars as pl

from logitd.common.errors import Notice
from logitd.common.limits import Limits
from logitd.common.progress import Progress, no_progress
from logitd.common.spreadsheet import OPENS_FORMULA, SIGNED_DIGITS
from logitd.core.arrays import Floats, Ints
from logitd.features.inputs import Inputs, in_blocks
from logitd.forms.scoring import ScoreFields
from logitd.model.model import Model
from logitd.model.record import Record
from logitd.model.reports.intervals import probability_intervals, require_intervals
from logitd.model.reports.reasons import Reasons
from logitd.scoring.reading import FileReader
from logitd.table.formats.grid import Grid
from logitd.table.table import Table
from logitd.table.values.cells import name_key, spell_number

_KEPT_DELIMITERS = (",", ";", "\t", "|")


@dataclass(frozen=True)
class Scored:
    rows: int
    threshold: float | None
    escaped_cells: int
    warnings: list[Notice]


class Results(NamedTuple):
    """Of a run of rows."""

    decisions: Ints
    probabilities: Floats  # (classes, rows)
    intervals: Floats | None = None  # (rows, 2), or with more classes (rows, classes, 2)
    points: Ints | None = None  # of a scorecard
    reasons: Reasons | None = None


def score_file(
    record: Record,
    source: Path,
    target: IO[bytes],
    scratch: Path,
    fields: ScoreFields,
    limits: Limits,
    progress: Progress = no_progress,
    on_scored: Callable[[Inputs, Floats], None] = lambda inputs, probabilities: None,
) -> Scored:
    """After an error `target` holds only some rows, so show it to nobody until this returns."""
    model = record.model
    threshold = model.threshold(fields.threshold)
    if fields.interval:
        require_intervals(record)
    output = CsvOutput(target, model, source) if fields.format == "csv" else JsonLinesOutput(target, model)
    reader = FileReader(model, fields.strict)
    pieces = reader.pieces(source, scratch, fields, limits, progress)
    for grid, table, inputs in reader.every_row(pieces):
        for rows, block in in_blocks(inputs, model.explained_rows if fields.reasons else model.block_rows):
            probabilities = model.probabilities(model.scores(block))
            on_scored(block, probabilities)
            decisions, reasons = model.decide(probabilities, threshold), None
            intervals = probability_intervals(record, block) if fields.interval else None
            points = model.encoding.points(block) if model.encoding.scorecard else None
            if fields.reasons:
                reasons = Reasons(model, block, model.contributions(block), decisions, fields.reasons)
            output.write(grid, table, rows, Results(decisions, probabilities, intervals, points, reasons))
    return Scored(reader.n_rows, threshold, output.n_escaped, reader.notices())


class CsvOutput:
    """In the file's own delimiter and decimal mark, so that it opens where the file did."""

    def __init__(self, target: IO[bytes], model: Model, source: Path) -> None:
        self.n_escaped = 0
        self._target, self._labels = target, model.target.labels
        # Plain numbers hold no formula, though a unit or a marker of gaps may be one.
        self._numeric = {
            name_key(feature.name)
            for feature in model.encoding.features
            if feature.takes == "numbers" and not feature.notation.unit and not feature.notation.missing
        }
        with source.open("rb") as file:
            self._had_bom = file.read(3) == codecs.BOM_UTF8
        self._write: Callable[[pl.DataFrame], object] | None = None

    def write(self, grid: Grid, table: Table, rows: slice, results: Results) -> None:
        names, added = zip(*self._added_columns(results), strict=True)
        write = self._write = self._write or self._start(grid, table, names)
        frame = grid.frame[rows]
        if grid.format in ("xlsx", "libsvm"):  # which store 57 as 57.0
            frame = frame.with_columns(pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0"))
        numeric = set() if grid.may_have_wrapped_text else self._numeric
        texts = [
            cells.name
            for name, cells in zip(table.names, frame, strict=True)
            if cells.dtype == pl.String and name_key(name) not in numeric
        ]
        # Most columns need no change, which one call finds out for them all.
        found = frame.select(pl.col(texts).str.contains(f"^$|{OPENS_FORMULA}").any())
        changed = [self._as_text(frame[each.name]) for each in found if each.item()]
        written = frame.with_columns(changed).drop(list(grid.entries))
        columns = [*written, *added]
        write(pl.DataFrame({str(position): cells for position, cells in enumerate(columns)}))

    def _added_columns(self, results: Results) -> list[tuple[str, pl.Series]]:
        """With their names, which can repeat: a class may be called low."""
        added = [("prediction", self._as_text(pl.Series(self._labels).gather(results.decisions)))]
        for label, shares in zip(self._labels, results.probabilities, strict=True):
            added.append((f"probability_{label}", pl.Series(shares)))
        if results.intervals is not None:
            classes = [f"_{label}" for label in self._labels] if len(self._labels) > 2 else [""]
            names = (f"probability{label}_{end}" for label in classes for end in ("low", "high"))
            added += zip(
                names, map(pl.Series, results.intervals.reshape(-1, 2 * len(classes)).T), strict=True
            )
        if results.points is not None:
            added.append(("points", pl.Series(results.points)))
        for rank, texts in enumerate(results.reasons.as_texts() if results.reasons else (), 1):
            added.append((f"reason_{rank}", self._as_text(pl.Series(texts, dtype=pl.String))))
        return added

    def _start(self, grid: Grid, table: Table, added: Iterable[str]) -> Callable[[pl.DataFrame], object]:
        delimiter = grid.delimiter if grid.delimiter in _KEPT_DELIMITERS and grid.frame.width > 1 else ","
        write = partial(
            pl.DataFrame.write_csv,
            file=self._target,
            include_header=False,
            separator=delimiter,
            decimal_comma=delimiter != "," and table.dialect["decimal"] == ",",
        )
        # Excel reads UTF-8 as such only after this mark, and these files most likely came from it.
        if self._had_bom or grid.format == "xlsx" or grid.encoding not in (None, "utf-8"):
            self._target.write(codecs.BOM_UTF8)
        named = zip(grid.names or table.names, grid.frame.columns, strict=True)
        names = [
            name for name, stored in named if stored not in grid.entries
        ]  # WrittenEntries are not given back.
        for name in added:
            names.append(_unused(name, names))
        write(self._as_text(pl.Series(names)).to_frame().transpose())
        return write

    def _as_text(self, cells: pl.Series) -> pl.Series:
        """With an apostrophe before each formula. Those are counted."""
        if len(rows := cells.str.contains(OPENS_FORMULA).arg_true()):
            rows = rows.filter(~cells.gather(rows).str.contains(SIGNED_DIGITS))
            suspects = cells.gather(rows)
            with_digits = suspects.filter(suspects.str.contains(r"\d")).unique()
            numbers = list(filter(spell_number, with_digits))  # such as -$1,200 and -45%
            rows = rows.filter(~suspects.is_in(numbers))
            cells = cells.clone().scatter(rows, "'" + cells.gather(rows))
            self.n_escaped += len(rows)
        return cells.replace("", None)  # which polars would write as ""


class JsonLinesOutput:
    n_escaped = 0

    def __init__(self, target: IO[bytes], model: Model) -> None:
        self._target = target
        starts = [
            b'{"prediction":%b,"probabilities":[' % orjson.dumps(label) for label in model.target.classes
        ]
        self._starts = np.array(starts, object)

    def write(self, grid: Grid, table: Table, rows: slice, results: Results) -> None:
        shares = _json_by_row(results.probabilities.T)
        parts: list[Iterable[bytes]] = [self._starts[results.decisions].tolist(), shares, repeat(b"]")]
        if results.intervals is not None:
            depth = results.intervals.ndim - 1
            parts += (
                repeat(b',"interval":' + b"[" * depth),
                _json_by_row(results.intervals),
                repeat(b"]" * depth),
            )
        if results.points is not None:
            parts.append(b',"points":%d' % points for points in results.points.tolist())
        if results.reasons:
            parts.append(b',"reasons":%b' % orjson.dumps(row) for row in results.reasons.as_json())
        self._target.write(b"}\n".join([*map(b"".join, zip(*parts, strict=False)), b""]))


def _json_by_row(numbers: Floats) -> list[bytes]:
    """Without each row's outer brackets. To write all in one call and then cut takes a third of the time."""
    text, depth = (
        orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY),
        numbers.ndim - 1,
    )
    return text[depth + 1 : -depth - 1].split(b"]" * depth + b"," + b"[" * depth)


def _unused(name: str, names: list[str]) -> str:
    """A file that was scored before keeps its earlier predictions."""
    taken = set(map(name_key, names))
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if name_key(candidate) not in taken)
