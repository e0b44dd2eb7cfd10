"""What the columns of several shards are, taken together, from a bounded sketch of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import NamedTuple, cast

import polars as pl

from logitd.common.errors import InvalidInput, Notice, about, listed
from logitd.table.columns import notations
from logitd.table.columns.codes import suggests_identifier
from logitd.table.columns.column import Column
from logitd.table.columns.kinds import Kind, Run, counts_rows, find_kind
from logitd.table.columns.numbers import DecimalMark
from logitd.table.formats.grid import Grid
from logitd.table.options import ReadOptions
from logitd.table.table import Table
from logitd.table.values.cells import Mark, name_key
from logitd.table.values.notation import Notation

_SKETCHED_CELLS = 1000
_STAND_IN_ROWS = 20_000
_MOST_NOTICES = 20


class _NumberSketch(NamedTuple):
    extremes: list[float]  # the lowest and the highest number, and NaN if there are gaps
    run: Run | None
    notation: Notation
    sentinels: Counter[str] | None


class _TextSketch(NamedTuple):
    """The cells with the lowest hashes, so that every shard keeps the same ones."""

    kept: dict[tuple[int, str], int]  # hash and cell -> rows
    commonest: tuple[int, str]  # rows and cell
    n_rows: int

    @classmethod
    def of(cls, cells: pl.Series) -> "_TextSketch":
        # Numbers are counted first, so that only the distinct ones are spelled.
        counts = (cells.fill_null("") if cells.dtype == pl.String else cells).alias("cell").value_counts()
        counts = counts.with_columns(counts["cell"].cast(pl.String).fill_null(""))
        kept = counts.hstack([counts["cell"].hash().alias("hash")])
        if len(kept) > _SKETCHED_CELLS:
            kept = kept.bottom_k(_SKETCHED_CELLS, by="hash")
        cell, count = counts.row(cast(int, counts["count"].arg_max()))
        return cls({(hashed, cell): rows for cell, rows, hashed in kept.rows()}, (count, cell), len(cells))

    @classmethod
    def joined(cls, shards: Sequence["_TextSketch"]) -> "_TextSketch":
        counts = Counter[tuple[int, str]]()
        for shard in shards:
            counts.update(shard.kept)
        kept = {key: counts[key] for key in nsmallest(_SKETCHED_CELLS, counts)}
        return cls(kept, max(shard.commonest for shard in shards), sum(shard.n_rows for shard in shards))

    def stand_in(self) -> list[str]:
        """A short column with the same ratio of distinct cells to rows."""
        counts = Counter({cell: rows for (_, cell), rows in self.kept.items()})
        if len(counts) == _SKETCHED_CELLS:
            share = max(self.kept)[0] / 2**64
            counts[self.commonest[1]] += max(0, round(share * self.n_rows) - counts.total())
        shrink = min(1.0, _STAND_IN_ROWS / counts.total())
        return [cell for cell, rows in counts.items() for _ in range(max(1, round(rows * shrink)))]


class _ColumnSketch(NamedTuple):
    numbers: _NumberSketch | None
    texts: _TextSketch | None  # A column of many numbers has it only if they may be levels.
    cells: list[str] | None  # all the distinct ones, if they make few labels
    fault: InvalidInput | None
    is_sparse: bool = False


class Hints(NamedTuple):
    """What some shards have to learn from the others before their sketches hold."""

    decimal: str | None = None  # the mark, for those whose numbers could be read either way
    text_columns: frozenset[str] = frozenset()  # the name keys of those that are numbers in only some shards

    @classmethod
    def among(cls, sketches: Sequence["Sketch"]) -> "Hints":
        marks = {sketch.decimal for sketch in sketches}
        columns = [pair for sketch in sketches for pair in sketch.columns.items()]
        with_text = {key for key, column in columns if not (column.numbers or column.is_sparse)}
        return cls(
            next(filter(None, marks)) if None in marks and len(marks) == 2 else None,
            frozenset(key for key, column in columns if key in with_text and column.texts is None),
        )


@dataclass(frozen=True)
class Sketch:
    origin: str | None
    names: list[str]
    index_names: list[str]
    repeated_names: frozenset[str]
    n_rows: int
    dialect: dict[str, str | bool | int | None]
    decimal: str | None  # the mark, if anything settles it
    notices: list[Notice]
    columns: dict[str, _ColumnSketch]  # by name key

    @classmethod
    def of(cls, origin: str | None, table: Table, most_labels: int, hints: Hints) -> "Sketch":
        columns = {name_key(name): _sketch(table, name, most_labels, hints) for name in table.names}
        names = table.names, table.index_names, table.repeated_names
        return cls(origin, *names, table.n_rows, table.dialect, table.settled_decimal, table.notices, columns)


def _sketch(table: Table, name: str, most_labels: int, hints: Hints) -> _ColumnSketch:
    if (column := table.column(name)).entries:
        return _ColumnSketch(None, None, None, None, is_sparse=True)
    has_few = table.distinct(name, most_labels) <= most_labels
    cells = column.distinct_cells.cast(pl.String).fill_null("").to_list() if has_few else None
    if not column.is_numeric:
        return _ColumnSketch(None, _TextSketch.of(column.cells), cells, column.fault)
    extremes = [*column.extremes, float(column.numbers().max())]
    notation, sentinels = notations.of_numbers(column), notations.count_sentinels(column)
    numbers = _NumberSketch(extremes, Run.of(column), notation, sentinels)
    is_text_elsewhere = name_key(name) in hints.text_columns | column.options.level_columns
    may_be_levels = has_few or is_text_elsewhere or suggests_identifier(name)
    texts = _TextSketch.of(column.cells) if may_be_levels else None
    return _ColumnSketch(numbers, texts, cells, column.fault)


def _table_of(columns: dict[str, list[str]], options: ReadOptions, has_header: bool = True) -> Table:
    frame = pl.DataFrame({str(i): cells for i, cells in enumerate(columns.values())})
    return Table(Grid(frame, list(columns) if has_header else None, str, "csv"), options)


class Survey:
    """Answers what a `Table` answers about its columns, for all shards at once.

    The same rules judge both. Here they are given a short column that stands in for the whole.
    """

    def __init__(self, sketches: Sequence[Sketch], options: ReadOptions) -> None:
        first = sketches[0]
        for sketch in sketches:
            _require_same_columns(first, sketch)
        self._sketches, self._options = sketches, options
        head = _table_of({name: [""] for name in first.names}, ReadOptions(), bool(first.dialect["header"]))
        self.names, self.find = head.names, head.find
        self.index_names, self.repeated_names = first.index_names, first.repeated_names
        self.n_rows = sum(sketch.n_rows for sketch in sketches)
        self._decimal: Mark = "," if any(sketch.dialect["decimal"] == "," for sketch in sketches) else "."
        self._stand_ins: dict[str, Table] = {}
        self.dialect = first.dialect | {"decimal": self._decimal}
        self.notices = _notices_of(sketches)

    def is_numeric(self, name: str) -> bool:
        return bool(self._numbers(name))

    def counts_rows(self, name: str) -> bool:
        return counts_rows(name, self._runs(name))

    def distinct_and_filled_shares(self, name: str) -> tuple[float, float]:
        return self._stand_in(name).distinct_and_filled_shares(name)

    def few_labels(self, name: str, most: int) -> list[str] | None:
        if None in (found := [column.cells for column in self._columns(name)]):
            return None
        cells = dict.fromkeys(cell for shard in found for cell in shard or ())
        return self._table_of(name, list(cells)).few_labels(name, most)

    def kind(self, name: str) -> Kind:
        """A stray word among numbers is refused later, by the shard that has it and knows its line."""
        columns = self._columns(name)
        if columns[0].is_sparse:
            return Kind.SPARSE
        for fault in filter(None, (column.fault for column in columns)):
            raise fault
        if all(column.texts for column in columns) or not (numbers := self._numbers(name)):
            return find_kind(self._stand_in(name).column(name), self._runs(name))
        extremes, options = pl.Series([end for shard in numbers for end in shard.extremes]), ReadOptions()
        stand_in = Column(name, extremes, options, DecimalMark(options, None, set))
        return find_kind(stand_in, self._runs(name))

    def notation(self, name: str, kind: Kind) -> Notation:
        if kind is Kind.NUMERIC and (numbers := self._numbers(name)):
            return notations.join(name, [shard.notation for shard in numbers])
        return replace(self._stand_in(name).notation(name, kind), decimal=self._decimal)

    def sentinels(self, name: str) -> tuple[str, ...]:
        return notations.choose_sentinels(shard.sentinels for shard in self._numbers(name))

    def _columns(self, name: str) -> list[_ColumnSketch]:
        key = name_key(self.find(name))
        return [sketch.columns[key] for sketch in self._sketches]

    def _numbers(self, name: str) -> list[_NumberSketch]:
        """Empty if any shard has text."""
        numbers = [column.numbers for column in self._columns(name) if column.numbers]
        return numbers if len(numbers) == len(self._sketches) else []

    def _runs(self, name: str) -> list[Run | None]:
        return [column.numbers.run if column.numbers else None for column in self._columns(name)]

    def _stand_in(self, name: str) -> Table:
        if name not in self._stand_ins:
            texts = [column.texts for column in self._columns(name) if column.texts]
            cells = _TextSketch.joined(texts).stand_in() if texts else [""]
            self._stand_ins[name] = self._table_of(name, cells)
        return self._stand_ins[name]

    def _table_of(self, name: str, cells: list[str]) -> Table:
        options = replace(self._options, known_decimal="," if self._decimal == "," else None)
        return _table_of({name: cells}, options)


def _require_same_columns(first: Sketch, other: Sketch) -> None:
    if (first.dialect["format"] == "libsvm") != (other.dialect["format"] == "libsvm"):
        raise InvalidInput(
            "shards_disagree",
            f"Of {first.origin} and {other.origin}, only one reads as a LIBSVM file. "
            "Give every shard the same format, or narrow source.",
        )
    lacking = [name for name in first.names if name_key(name) not in other.columns]
    extra = [name for name in other.names if name_key(name) not in first.columns]
    if lacking or extra:
        faults = [f"{verb} {listed(names)}" for verb, names in (("lacks", lacking), ("adds", extra)) if names]
        raise InvalidInput(
            "shards_disagree",
            f"Against {first.origin}, {other.origin} {' and '.join(faults)}. "
            "Give every shard the same columns, or narrow source.",
        )


def _notices_of(sketches: Sequence[Sketch]) -> list[Notice]:
    """The first few, and a count of the others by code."""
    notices = [
        Notice(code=notice["code"], message=about(sketch.origin, notice["message"]))
        for sketch in sketches
        for notice in sketch.notices
    ]
    return notices[:_MOST_NOTICES] + [
        Notice(code=code, message=f"The same kind of notice ({code}) holds {count:,} more times.")
        for code, count in Counter(notice["code"] for notice in notices[_MOST_NOTICES:]).items()
    ]
