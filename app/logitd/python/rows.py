"""Converts Python's kinds of table to the rows and files that the service takes, without importing pandas."""

import csv
import gc
import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from logitd.common.errors import InvalidInput, listed
from logitd.table.options import DIALECT_FIELDS
from logitd.table.values.cells import AMBIGUOUS_NUMBER

FilePath: TypeAlias = str | PathLike[str]
# A path, a pandas or polars frame, a NumPy array, or one or more rows as dicts or lists.
RowsLike: TypeAlias = Any
Result: TypeAlias = dict[str, Any]

# Matches a number whose value depends on the decimal mark, or one with a comma, in `re` and in polars.
_MARK_MATTERS = rf"{AMBIGUOUS_NUMBER}|^[^0-9,]*[0-9][0-9. ]*,[0-9][0-9.,]*[^0-9,]*$"
# Writing and parsing so many as text takes longer than starting the reader of Parquet.
_MANY_FLOATS = 3_000_000
_PLAIN_NUMBERS = ("float32", "float64", "int", "uint")


def is_path(rows: RowsLike) -> bool:
    return isinstance(rows, str | PathLike)


def is_frame(rows: RowsLike) -> bool:
    return hasattr(rows, "columns")


def is_matrix(rows: RowsLike) -> bool:
    """Whether it is a NumPy array of rows of plain numbers."""
    return type(rows).__name__ == "ndarray" and rows.ndim == 2 and str(rows.dtype).startswith(_PLAIN_NUMBERS)


@dataclass(frozen=True)
class NamedMatrix:
    """A matrix as a frame, so that it is read by columns."""

    matrix: Any
    columns: list[str]


def as_columns(frame: RowsLike, column: Callable[[Any], Any] | None = None) -> dict[str, Any]:
    """Per column of a frame, a NumPy array if it holds plain numbers, or else a list of JSON values."""
    if isinstance(frame, NamedMatrix):
        return dict(zip(frame.columns, frame.matrix.T, strict=True))
    if len(set(names := list(map(str, frame.columns)))) < len(names):
        raise InvalidInput("duplicate_columns", f"The frame repeats a name: {listed(names)}. Rename it.")
    series = frame.get_columns() if hasattr(frame, "get_columns") else [cells for _, cells in frame.items()]
    return dict(zip(names, map(column or _column, series), strict=True))


def _column(series: Any) -> Any:
    if _holds_text_levels(series):
        levels, codes = _factorized(series)
        return list(map(levels.__getitem__, codes.tolist()))
    dtype = str(series.dtype).lower()
    # Integers with gaps come out of `to_numpy` as floats, which can lose digits. They go as a list instead.
    if dtype.startswith(("float", "int", "uint", "category")):
        array = series.to_numpy()
        if array.dtype.kind == dtype[0] or array.dtype == "float32":
            return array
    if dtype.startswith("datetime64") and not series.dt.nanosecond.any():
        # Python's own times are spelled as pandas' are, and much more quickly. They end with the year 9999.
        with suppress(ValueError):
            return [None if text == "NaT" else text for text in map(str, series.array.to_pydatetime())]
    cells = series.to_list()
    return cells if _is_text(cells) else _plain(cells)


def _holds_text_levels(series: Any) -> bool:
    """Whether it is text that pandas holds as categories or in Arrow, both of which are quick to factorize."""
    if str(dtype := series.dtype) == "category":
        return _is_text(dtype.categories.to_list())
    return str(dtype) in ("str", "string") and dtype.storage == "pyarrow"


def _factorized(series: Any) -> tuple[list[str | None], Any]:
    """The distinct values and each row's code, so that each value is converted once. Code -1 is a gap."""
    codes, distinct = series.factorize()
    return [*distinct.to_list(), None], codes


def _is_text(cells: list[Any]) -> bool:
    return set(map(type, cells)) <= {str, type(None)}


def as_json_rows(rows: RowsLike) -> list[Any]:
    """Always a list of rows, each a dict or a list, with None for what is missing."""
    plain = _plain(rows)
    if isinstance(plain, str):
        raise TypeError(
            f"rows must be a frame, an array, a list or a dict here, not a {type(rows).__name__}."
        )
    if plain and isinstance(plain, dict) and all(isinstance(cells, list) for cells in plain.values()):
        if len(set(map(len, plain.values()))) > 1:
            raise InvalidInput("ragged_row", f"The columns {listed(list(plain))} must be equally long.")
        return [dict(zip(plain, cells, strict=True)) for cells in zip(*plain.values(), strict=True)]
    if isinstance(plain, list) and (not plain or isinstance(plain[0], dict | list)):
        return plain
    return [plain]


@contextmanager
def as_file(rows: RowsLike, fields: Collection[str]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A file of the rows, and the fields that say how to read it, where that is known. `fields` are the caller's."""
    if is_path(rows):
        yield Path(rows), {}
        return
    with TemporaryDirectory(prefix="logitd-") as folder:
        path = Path(folder) / "rows"
        if is_matrix(rows) and rows.size:
            unnamed = NamedMatrix(rows, list(map(str, range(rows.shape[1]))))
            yield path, _write_frame(unnamed, path, prefers_csv=True, header=False)
        elif is_frame(rows):
            yield path, _write_frame(rows, path, prefers_csv=any(name in fields for name in DIALECT_FIELDS))
        else:
            yield path, _write_rows(rows, path)


def as_form(fields: Mapping[str, Any]) -> dict[str, str]:
    """Values as the text of a form: a list is separated by commas, and anything else but text is JSON."""
    form = {}
    for name, value in fields.items():
        plain = _plain(value)
        if isinstance(plain, list):
            form[name] = ",".join('"{}"'.format(str(item).replace('"', '""')) for item in plain)
        elif plain is not None:
            form[name] = plain if isinstance(plain, str) else json.dumps(plain)
    return form


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause garbage collection while making a list per row. It would take five times as long as the work."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _plain(value: Any) -> Any:
    """The value in JSON's types, with None for whatever is missing."""
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    if is_frame(value):  # by columns, as a long one is read
        return _plain(as_columns(value))
    if hasattr(value, "to_dict"):  # a row of a pandas frame
        return _plain(dict(zip(value.index, value.array, strict=True)))
    if hasattr(value, "tolist"):
        return _plain(_as_in_a_file(value).tolist())
    if isinstance(value, timedelta):
        return value.total_seconds()
    return None if str(value) in ("<NA>", "NaT") else str(value)  # dates and decimals


def _as_in_a_file(value: Any) -> Any:
    """NumPy's `tolist` alone makes 0.10000000149 of a float32's 0.1, and a count of nanoseconds of a time."""
    dtype = str(getattr(value, "dtype", ""))
    if dtype in ("float16", "float32"):
        return value.astype(str).astype(float)
    return value.astype(dtype.replace("[ns]", "[us]")) if dtype.endswith("[ns]") else value


def _as_text(cells: list[Any]) -> list[str | None]:
    return cells if _is_text(cells) else [None if cell is None else str(_unambiguous(cell)) for cell in cells]


def _write_frame(frame: RowsLike, path: Path, prefers_csv: bool, header: bool = True) -> dict[str, Any]:
    """Returns the fields that say how to read the file."""
    import polars as pl  # writes many times as fast as pandas

    def column(series: Any) -> Any:
        if _holds_text_levels(series):
            levels, codes = _factorized(series)
            return pl.Series(levels, dtype=pl.String).gather(codes)
        return _column(series)

    if not isinstance(frame, pl.DataFrame):
        columns = as_columns(frame, column)
        as_text = {name: _as_text(cells) for name, cells in columns.items() if isinstance(cells, list)}
        frame = pl.DataFrame(columns | as_text, nan_to_null=True)
    frame = frame.with_columns(pl.col(pl.Duration).dt.total_seconds(fractional=True))
    has_many_floats = not prefers_csv and frame.height * frame.dtypes.count(pl.Float64()) >= _MANY_FLOATS
    texts = frame.select(pl.col(pl.String, pl.Categorical, pl.Enum))
    frame = frame.with_columns(
        _spelled_times(cells) for cells in frame if cells.dtype in (pl.Datetime, pl.Time)
    )
    # Only Parquet can tell the float 1.234 from the text 1.234, which a model may read as a thousand.
    if has_many_floats or any(c.unique().cast(pl.String).str.contains(_MARK_MATTERS).any() for c in texts):
        frame.write_parquet(path, compression="lz4", statistics=False)
        return {}
    gap = '""' if frame.width == 1 else ""  # a blank line is skipped
    frame.write_csv(path, include_header=header, null_value=gap)
    return {"header": header, "delimiter": ",", "decimal": "."}


def _spelled_times(cells: Any) -> Any:
    """polars' times as Python spells them, so that they are the same levels in CSV, in Parquet and in JSON."""
    date = "%F " if hasattr(cells.dtype, "time_zone") else ""
    zone = "%:z" if date and cells.dtype.time_zone else ""
    return cells.dt.to_string(f"{date}%T%.9f{zone}").str.replace(r"\.0{9}|(\.[0-9]{6})000", "$1")


def _write_rows(rows: RowsLike, path: Path) -> dict[str, Any]:
    """As `_write_frame`, for dicts, lists and arrays."""
    table = as_json_rows(rows)
    names = list(table[0]) if table and isinstance(table[0], dict) else None
    if names is not None:
        for index, row in enumerate(table):
            if not isinstance(row, dict) or row.keys() != table[0].keys():
                raise InvalidInput("ragged_row", f"Row {index} must have the keys of row 0: {listed(names)}.")
        table = [[row[name] for name in names] for row in table]
    mark_matters = any(
        re.match(_MARK_MATTERS, cell) for row in table for cell in row if isinstance(cell, str)
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        if names is not None:
            writer.writerow(names)
        writer.writerows((map(_unambiguous, row) for row in table) if mark_matters else table)
    return {"header": names is not None, "delimiter": ","} | ({} if mark_matters else {"decimal": "."})


def _unambiguous(cell: Any) -> Any:
    """Writes the float 1.234 as 1.2340, which cannot be read as 1,234 under either decimal mark."""
    return f"{cell}0" if isinstance(cell, float) and re.match(AMBIGUOUS_NUMBER, str(cell)) else cell
