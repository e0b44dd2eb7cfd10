"""What the columns of several shards are, taken together, from a bounded sketch of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from logitd.errors import InvalidInput, Notice, listed
from logitd.table.cells import level_key, name_key
from logitd.table.grid import Grid
from logitd.table.kinds import Kind
from logitd.table.options import ReadOptions
from logitd.table.table import Table

_SKETCHED_CELLS = 1000
_STAND_IN_ROWS = 100_000


class _Numbers(NamedTuple):
    low: float
    high: float
    has_gaps: bool
    run: tuple[float, float] | None  # first and last, if each is one more than the one before
    identities: list[int] | None  # the values' lowest hashes, unless they cannot be identifiers


class _Texts(NamedTuple):
    """The cells with the lowest hashes, so that every shard keeps the same ones."""

    kept: dict[tuple[int, str], int]  # hash and cell -> rows
    commonest: tuple[int, str]  # rows and cell
    n_rows: int

    def joined(self, other: "_Texts") -> "_Texts":
        kept = sorted((Counter(self.kept) + Counter(other.kept)).items())[:_SKETCHED_CELLS]
        return _Texts(dict(kept), max(self.commonest, other.commonest), self.n_rows + other.n_rows)


class _Column(NamedTuple):
    numbers: _Numbers | None
    texts: _Texts | None  # of many numbers, only on a hint
    labels: list[str] | None  # if there are few


class Hints(NamedTuple):
    """What some shards have to learn from the others before their sketches hold."""

    decimal: str | None = None  # the mark, for those whose numbers could be read either way
    worded: frozenset[str] = frozenset()  # name keys of columns whose numbers are text elsewhere

    @classmethod
    def among(cls, sketches: Sequence["Sketch"]) -> "Hints":
        marks = {sketch.decimal for sketch in sketches}
        columns = [pair for sketch in sketches for pair in sketch.columns.items()]
        worded = {key for key, column in columns if not column.numbers}
        return cls(
            next(filter(None, marks)) if None in marks and len(marks) == 2 else None,
            frozenset(key for key, column in columns if key in worded and column.texts is None),
        )

    def applied(self, table: Table) -> Table:
        return table.assuming(self.decimal)


@dataclass(frozen=True)
class Sketch:
    origin: str
    head: Table  # the first row, which knows the names
    n_rows: int
    dialect: dict[str, str | bool | int | None]
    decimal: str | None  # the mark, if anything settles it
    notices: list[Notice]
    columns: dict[str, _Column]  # by name key

    @classmethod
    def of(cls, origin: str, table: Table, most_labels: int, hints: Hints) -> "Sketch":
        columns = {name_key(name): _sketch(table, name, most_labels, hints) for name in table.names}
        head = _table_of({name: [""] for name in table.names}, ReadOptions(), bool(table.dialect["header"]))
        return cls(origin, head, table.n_rows, table.dialect, table.settled_decimal, table.notices, columns)


def _sketch(table: Table, name: str, most_labels: int, hints: Hints) -> _Column:
    labels = table.few_labels(name, most_labels)
    cells = table.cells(name)
    if not table.is_numeric(name):
        return _Column(None, _texts(cells), labels)
    try:
        values = table.numbers(name)
    except InvalidInput:  # raised again if the column is used
        values = np.array([0.0, 2.0])
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    is_run = values[-1] - values[0] == len(values) - 1 and (np.diff(values) == 1).all()
    run = (float(values[0]), float(values[-1])) if is_run else None
    n_gaps, identities = int(np.isnan(values).sum()), None
    if len(values) - n_gaps <= 1 or table.kind(name) is Kind.IDENTIFIER:
        identities = pl.Series(values).drop_nans().hash().bottom_k(_SKETCHED_CELLS).to_list()
    numbers = _Numbers(low, high, n_gaps > 0, run, identities)
    return _Column(numbers, _texts(cells) if labels or name_key(name) in hints.worded else None, labels)


def _are_identifiers(shards: Sequence[_Numbers]) -> bool:
    """Each shard keeps the same values, so those that repeat across shards show."""
    if any(own.identities is None for own in shards):
        return False
    samples = [own.identities or [] for own in shards]
    return max(map(len, samples)) > 1 and len(set().union(*samples)) == sum(map(len, samples))


def _texts(cells: pl.Series) -> _Texts:
    counts = cells.cast(pl.String).fill_null("").alias("cell").value_counts()
    kept = counts.with_columns(hash=pl.col("cell").hash()).bottom_k(_SKETCHED_CELLS, by="hash")
    cell, count = counts.row(cast(int, counts["count"].arg_max()))
    return _Texts({(hashed, cell): rows for cell, rows, hashed in kept.rows()}, (count, cell), len(cells))


def _table_of(columns: dict[str, list[str]], options: ReadOptions, has_header: bool = True) -> Table:
    frame = pl.DataFrame({str(i): cells for i, cells in enumerate(columns.values())})
    return Table(Grid(frame, list(columns) if has_header else None, str, "csv"), options)


class Survey:
    """Answers the questions that a `Table` answers about its columns, for all shards at once."""

    def __init__(self, sketches: Sequence[Sketch], options: ReadOptions) -> None:
        first = sketches[0]
        for sketch in sketches:
            _require_same_columns(first, sketch)
        self._sketches, self._options = sketches, options
        self.names, self.find = first.head.names, first.head.find
        self.n_rows = sum(sketch.n_rows for sketch in sketches)
        comma = any(sketch.dialect["decimal"] == "," for sketch in sketches)
        self.dialect = first.dialect | ({"decimal": ","} if comma else {})
        self.notices = _brief([(sketch.origin, notice) for sketch in sketches for notice in sketch.notices])

    def is_numeric(self, name: str) -> bool:
        return all(column.numbers for column in self._columns(name))

    def counts_rows(self, name: str) -> bool:
        runs = [column.numbers and column.numbers.run for column in self._columns(name)]
        if not all(runs) or self.n_rows < 3:
            return False
        firsts, lasts = np.array(runs).T
        return firsts[0] in (0, 1) and bool((firsts[1:] == lasts[:-1] + 1).all())

    def few_labels(self, name: str, most: int) -> list[str] | None:
        found = [column.labels for column in self._columns(name)]
        labels = {level_key(label, self._options.merge_levels): label for own in found for label in own or ()}
        return None if None in found or len(labels) > most + 1 else list(labels.values())

    def kind(self, name: str) -> Kind:
        columns = self._columns(name)
        numbers = [column.numbers for column in columns if column.numbers]
        if len(numbers) < len(columns):
            return self._text_kind(name, reduce(_Texts.joined, filter(None, (own.texts for own in columns))))
        filled = [own for own in numbers if not np.isnan(own.low)]
        if not filled:
            return Kind.EMPTY
        if min(own.low for own in filled) == max(own.high for own in filled):
            return Kind.NUMERIC if any(own.has_gaps for own in numbers) else Kind.CONSTANT
        return Kind.IDENTIFIER if self.counts_rows(name) or _are_identifiers(numbers) else Kind.NUMERIC

    def _text_kind(self, name: str, texts: _Texts) -> Kind:
        """By the usual rules, on a stand-in with the column's own ratio of distinct cells to rows."""
        counts = Counter({cell: rows for (_, cell), rows in texts.kept.items()})
        if len(counts) == _SKETCHED_CELLS:
            share = max(texts.kept)[0] / 2**64
            counts[texts.commonest[1]] += max(0, round(share * texts.n_rows) - counts.total())
        shrink = min(1.0, _STAND_IN_ROWS / counts.total())
        cells = [cell for cell, rows in counts.items() for _ in range(max(1, round(rows * shrink)))]
        try:
            return _table_of({name: cells}, self._options).kind(name)
        except InvalidInput:  # a stray word: the shard that has it will name its line
            return Kind.NUMERIC

    def _columns(self, name: str) -> list[_Column]:
        key = name_key(self.find(name))
        return [sketch.columns[key] for sketch in self._sketches]


def _require_same_columns(first: Sketch, other: Sketch) -> None:
    lacking = [name for name in first.head.names if name_key(name) not in other.columns]
    extra = [name for name in other.head.names if name_key(name) not in first.columns]
    if lacking or extra:
        faults = [f"{verb} {listed(names)}" for verb, names in (("lacks", lacking), ("adds", extra)) if names]
        raise InvalidInput(
            "shards_disagree",
            f"Against {first.origin}, {other.origin} {' and '.join(faults)}. "
            "Give every shard the same columns, or narrow source.",
        )


def _brief(notices: list[tuple[str, Notice]], most: int = 20) -> list[Notice]:
    told: list[Notice] = [
        {
            "code": notice["code"],
            "message": f"In {origin}: {notice['message']}" if origin else notice["message"],
        }
        for origin, notice in notices[:most]
    ]
    for code, count in Counter(notice["code"] for _, notice in notices[most:]).items():
        told.append(
            {"code": code, "message": f"The same kind of notice ({code}) holds {count:,} more times."}
        )
    return told
