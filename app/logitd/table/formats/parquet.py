"""Parquet, with its many types brought down to those that a CSV of the same data gives."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from polars.datatypes import DataTypeClass

from logitd.common.limits import Limits
from logitd.table.formats.grid import AMBIGUOUS_FLOAT, Grid, in_pieces, left_out
from logitd.table.options import ReadOptions
from logitd.table.refusals import BYTES_A_CELL, POLARS_ERRORS, check_size, check_width, not_a_table
from logitd.table.values.dates import SECONDS_A_DAY
from logitd.table.values.prose import WORD_END

_DRAWN_CELLS = 500  # of a batch
_COUNTED_CHARACTERS = 100  # The rest of a cell is taken to be like these.
_OFFSET = re.compile(r"(?:UTC)?([-+])(\d\d):?(\d\d)")
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 and 9999, since 1970
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_FRACTIONS = {"ms": 3, "L": 3, "us": 6, "U": 6, "ns": 9, "N": 9}
# A period's seconds and its format. pandas before 2.2 named some units by other letters.
_FIXED_PERIODS = {
    "D": (SECONDS_A_DAY, "%F"),
    **dict.fromkeys(["h", "H"], (3600, "%F %R")),
    **dict.fromkeys(["min", "T"], (60, "%F %R")),
    **dict.fromkeys(["s", "S"], (1, "%F %T")),
}


class Contents(NamedTuple):
    n_cells: int
    text_bytes: float
    n_words: float  # about


def read_parquet(path: Path, options: ReadOptions, limits: Limits, piece_bytes: float) -> Iterator[Grid]:
    """Ranges of rows, each of about `piece_bytes` once unpacked."""
    source, schema, n_rows = _within_limits(path, limits)
    columns: list[pl.Expr] = []
    names, nested, unreadable = [], [], []
    for position, (name, dtype) in enumerate(schema.items()):
        if not _holds_cells(dtype):
            nested.append(name)
        elif (column := _readable(source, pl.nth(position), dtype)) is None:
            unreadable.append(name)
        else:
            columns.append(column.alias(str(len(columns))))
            names.append(name)
    if not columns:
        raise not_a_table("none of its columns holds plain values")
    odd_type = "a type that must be saved as a float or as text, such as decimals of over 38 digits"
    notices = left_out(nested, "lists, records or bytes") + left_out(unreadable, odd_type)
    index = _pandas_index(path)
    index_columns = frozenset(str(position) for position, name in enumerate(names) if name in index)
    empty = Grid(pl.DataFrame(), names, str, "parquet", notices=notices, index_columns=index_columns)
    return in_pieces(empty, source.select(columns).collect_batches(), limits, piece_bytes, n_rows)


def count_contents(path: Path, limits: Limits) -> Contents:
    """Reads the footer and the columns of text. A file's size tells little, as repeated text packs to nothing."""
    source, schema, n_rows = _within_limits(path, limits)
    texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    text_bytes = n_words = 0.0
    for batch in source.select(texts).collect_batches():
        cells = pl.concat([pl.Series(dtype=pl.String), *batch], rechunk=False)
        ends = cells.str.len_bytes().fill_null(0).to_numpy().cumsum(dtype=np.int64)
        if n_bytes := int(ends[-1:].sum()):
            # Cells are drawn by their length, so that neither a rare long one nor many empty ones mislead.
            drawn = ends.searchsorted(np.random.default_rng(0).integers(n_bytes, size=_DRAWN_CELLS), "right")
            starts = cells.gather(drawn).str.head(_COUNTED_CHARACTERS)
            words_a_byte = (starts.str.count_matches(WORD_END) / starts.str.len_bytes()).to_numpy().mean()
            text_bytes, n_words = text_bytes + n_bytes, n_words + n_bytes * float(words_a_byte)
    return Contents(n_rows * len(schema), text_bytes, n_words)


def _within_limits(path: Path, limits: Limits) -> tuple[pl.LazyFrame, pl.Schema, int]:
    """The file's rows, their schema and their number."""
    source = _scan(path)
    schema = source.collect_schema()
    check_width(len(schema), limits)
    n_rows = source.select(pl.len()).collect().item()
    check_size(n_rows * len(schema) * BYTES_A_CELL, limits)
    return source, schema, n_rows


def _scan(path: Path) -> pl.LazyFrame:
    source = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    try:
        source.collect_schema()
    except pl.exceptions.PanicException:
        # Arrow adds its own schema, which can name types that polars lacks. Parquet's own will do.
        return pl.scan_parquet(b"ARROW:unused".join(path.read_bytes().rsplit(b"ARROW:schema", 1)))
    return source


def _pandas_index(path: Path) -> list[object]:
    """The names of the columns in which pandas stored a frame's index."""
    with path.open("rb") as file, suppress(KeyError, TypeError, ValueError):  # not written by pandas
        return list(json.loads(pl.read_parquet_metadata(file)["pandas"])["index_columns"])
    return []


def _holds_cells(dtype: pl.DataType | DataTypeClass) -> bool:
    if isinstance(dtype, pl.BaseExtension):
        return _holds_cells(dtype.ext_storage())
    return not dtype.is_nested() and dtype not in (pl.Binary, pl.Object)


def _readable(source: pl.LazyFrame, column: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    """None for a type that polars can name but not decode, which shows at the first row."""
    simplified = _simplified(column, dtype)
    if simplified is None or dtype.is_integer() or dtype.is_float() or dtype in (pl.String, pl.Boolean):
        return simplified
    with suppress(*POLARS_ERRORS):
        source.head(1).select(simplified).collect()
        return simplified
    return None


def _simplified(column: pl.Expr, dtype: pl.DataType | DataTypeClass) -> pl.Expr | None:
    if isinstance(dtype, pl.BaseExtension):
        if dtype.ext_name() == "pandas.period":
            return _period_text(column.ext.storage(), json.loads(dtype.ext_metadata() or "")["freq"])
        return _simplified(column.ext.storage(), dtype.ext_storage())
    if dtype == pl.Float64:
        return column
    if dtype.is_float():  # It goes through text, so that a 32-bit 0.1 stays 0.1.
        return column.cast(pl.String).cast(pl.Float64)
    if dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        return column.cast(pl.Int64)
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype.is_decimal():
        return column.cast(pl.String).str.replace(AMBIGUOUS_FLOAT, "${0}0")
    if isinstance(dtype, pl.Date | pl.Datetime):
        return _date_text(column, dtype)
    return column.cast(pl.String)


def _date_text(column: pl.Expr, dtype: pl.Date | pl.Datetime) -> pl.Expr:
    """Databases store infinity as a date too far off for polars to write."""
    ticks, ticks_a_day, suffix = column.to_physical(), 1, ""
    if isinstance(dtype, pl.Datetime):
        ticks_a_day = SECONDS_A_DAY * {"ms": 10**3, "us": 10**6, "ns": 10**9}[dtype.time_unit]
    day = ticks // ticks_a_day
    if isinstance(dtype, pl.Datetime) and (offset := _OFFSET.fullmatch(dtype.time_zone or "")):
        sign, hours, minutes = offset.groups()  # polars knows only whole hours.
        ticks += int(f"{sign}{60 * int(hours) + int(minutes)}") * ticks_a_day // 1440
        dtype, suffix = pl.Datetime(dtype.time_unit), f"{sign}{hours}:{minutes}"
    text = pl.when(day.is_between(_FIRST_DAY, _LAST_DAY)).then(ticks).cast(dtype).cast(pl.String) + suffix
    far = pl.when(day > _LAST_DAY).then(pl.lit("infinity")).when(day < _FIRST_DAY).then(pl.lit("-infinity"))
    return far.otherwise(text)


def _period_text(ordinal: pl.Expr, frequency: str) -> pl.Expr | None:
    """A pandas period, counted from 1970, as its CSV has it. `frequency` is such as "M", "Q-DEC" or "15min"."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A"):
        return (1970 + ordinal).cast(pl.String)
    if unit == "Q":
        return pl.format("{}Q{}", 1970 + ordinal // 4, ordinal % 4 + 1)
    if unit == "M":
        return pl.format("{}-{}", 1970 + ordinal // 12, (ordinal % 12 + 1).cast(pl.String).str.zfill(2))
    if unit == "W":  # week 1 ends on the anchor's day, from Sunday, 4 January 1970
        last = 7 * ordinal - 4 + _WEEKDAYS.index(anchor or "SUN")
        return pl.format("{}/{}", (last - 6).cast(pl.Date), last.cast(pl.Date))
    if unit in _FIXED_PERIODS:
        seconds, form = _FIXED_PERIODS[unit]
        return (1000 * seconds * ordinal).cast(pl.Datetime("ms")).dt.to_string(form)
    if digits := _FRACTIONS.get(unit):
        return (ordinal * int(10 ** (9 - digits))).cast(pl.Datetime("ns")).dt.to_string(f"%F %T%.{digits}f")
    return None
