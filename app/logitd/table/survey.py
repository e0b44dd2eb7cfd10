"""What the columns of several shards are, taken together, from a bounded sketch of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, NamedTuple, cast

import numpy as np
import polars as pl

from logitd.common.errors import InvalidInput, Notice, listed
from logitd.table.columns.identifier_names import suggests_identifier
from logitd.table.columns.kinds import Kind, Run, differ_by_rounding, runs_count_rows
from logitd.table.columns.learning import count_sentinels, joined, notation_of_numbers, sentinels
from logitd.table.formats.grid import Grid
from logitd.table.options import ReadOptions
from logitd.table.table import Table
from logitd.table.values.cells import level_key, name_key
from logitd.table.values.notation import Notation

_SKETCHED_CELLS = 1000
_STAND_IN_ROWS = 20_000


class _Numbers(NamedTuple):
    low: float
    high: float
    has_gaps: bool
    run: Run | None
    notation: Notation
    sentinels: Counter[str] | None


class _Texts(NamedTuple):
    """The cells with the lowest hashes, so that every shard keeps the same ones."""

    kept: dict[tuple[int, str], int]  # hash and cell -> rows
    commonest: tuple[int, str]  # rows and cell
    n_rows: int

    def joined(self, other: "_Texts") -> "_Texts":
        kept = sorted((Counter(self.kept) + Counter(other.kept)).items())[:_SKETCHED_CELLS]
        return _Texts(dict(kept), max(self.commonest, other.commonest), self.n_rows + other.n_rows)

    def stand_in(self) -> list[str]:
        counts = Counter({cell: rows for (_, cell), rows in self.kept.items()})
        if len(counts) == _SKETCHED_CELLS:
            share = max(self.kept)[0] / 2**64
            counts[self.commonest[1]] += max(0, round(share * self.n_rows) - counts.total())
        shrink = min(1.0, _STAND_IN_ROWS / counts.total())
        return [cell for cell, rows in counts.items() for _ in range(max(1, round(rows * shrink)))]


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
        head.index_names, head.repeated_names = table.index_names, table.repeated_names
        return cls(origin, head, table.n_rows, table.dialect, table.settled_decimal, table.notices, columns)


def _sketch(table: Table, name: str, most_labels: int, hints: Hints) -> _Column:
    labels, column = table.few_labels(name, most_labels), table.column(name)
    if not column.is_numeric:
        return _Column(None, _texts(column.cells), labels)
    values = column.numbers()
    numbers = _Numbers(
        float(np.fmin.reduce(values)),
        float(np.fmax.reduce(values)),
        bool(np.isnan(values).any()),
        Run.of(column),
        notation_of_numbers(column),
        count_sentinels(column),
    )
    may_be_levels = name_key(name) in hints.worded | column.options.level_columns or suggests_identifier(name)
    return _Column(numbers, _texts(column.cells) if labels or may_be_levels else None, labels)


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
        self.index_names, self.repeated_names = first.head.index_names, first.head.repeated_names
        self.n_rows = sum(sketch.n_rows for sketch in sketches)
        comma = any(sketch.dialect["decimal"] == "," for sketch in sketches)
        self._decimal: Literal[".", ","] = "," if comma else "."
        self._stand_ins: dict[str, Table] = {}
        self.dialect = first.dialect | ({"decimal": ","} if comma else {})
        self.notices = _brief([(sketch.origin, notice) for sketch in sketches for notice in sketch.notices])

    def is_numeric(self, name: str) -> bool:
        return all(column.numbers for column in self._columns(name))

    def counts_rows(self, name: str) -> bool:
        return runs_count_rows(name, [own.numbers and own.numbers.run for own in self._columns(name)])

    def few_labels(self, name: str, most: int) -> list[str] | None:
        found = [column.labels for column in self._columns(name)]
        labels = {level_key(label, self._options.merge_levels): label for own in found for label in own or ()}
        return None if None in found or len(labels) > most + 1 else list(labels.values())

    def kind(self, name: str) -> Kind:
        if not (numbers := self._numbers(name)):
            try:
                return self._stand_in(name).kind(name)
            except InvalidInput:  # a stray word: the shard that has it will name its line
                return Kind.NUMERIC
        filled = [own for own in numbers if not np.isnan(own.low)]
        if not filled:
            return Kind.EMPTY
        if differ_by_rounding(min(own.low for own in filled), max(own.high for own in filled)):
            return Kind.NUMERIC if any(own.has_gaps for own in numbers) else Kind.CONSTANT
        if self.counts_rows(name):
            return Kind.IDENTIFIER
        return self._stand_in(name).kind(name) if self._has_texts(name) else Kind.NUMERIC

    def notation(self, name: str, kind: Kind) -> Notation:
        if kind is Kind.NUMERIC and (numbers := self._numbers(name)):
            return joined(name, [own.notation for own in numbers])
        return replace(self._stand_in(name).notation(name, kind), decimal=self._decimal)

    def sentinels(self, name: str) -> tuple[str, ...]:
        return sentinels(own.sentinels for own in self._numbers(name))

    def _numbers(self, name: str) -> list[_Numbers]:
        """Of each shard, or none if any shard has text."""
        numbers = [column.numbers for column in self._columns(name) if column.numbers]
        return numbers if len(numbers) == len(self._sketches) else []

    def _has_texts(self, name: str) -> bool:
        return all(column.texts for column in self._columns(name))

    def _stand_in(self, name: str) -> Table:
        """A small table with the column's own ratio of distinct cells to rows, for the usual rules to judge."""
        if name not in self._stand_ins:
            texts = [column.texts for column in self._columns(name) if column.texts]
            cells = reduce(_Texts.joined, texts).stand_in() if texts else [""]
            options = replace(self._options, known_decimal="," if self._decimal == "," else None)
            self._stand_ins[name] = _table_of({name: cells}, options)
        return self._stand_ins[name]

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
