"""JSON lines: one object a line, whose keys name the columns.

polars can parse these too, but it loses the order of many keys, which decides the default target,
and it fails on a column of mixed types without naming a line.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from types import NoneType
from typing import Any

import polars as pl

from logitd.common.errors import InvalidInput, quoted
from logitd.common.limits import Limits
from logitd.table.formats.delimited.scan import Scan
from logitd.table.formats.delimited.text import as_utf8
from logitd.table.formats.grid import AMBIGUOUS_FLOAT, Grid, in_pieces, left_out
from logitd.table.options import ReadOptions
from logitd.table.refusals import BYTES_A_CELL, check_size, check_width, not_a_table

_BATCH_CELLS = 2**16
# Every row gets a cell for every key. Memory is planned for one to a byte of the file, and these few more.
_SPARE_CELLS = 1_500_000


def read_json_lines(path: Path, options: ReadOptions, limits: Limits, piece_bytes: float) -> Iterator[Grid]:
    """Ranges of rows, each of about `piece_bytes`. A key that a row lacks is an empty cell."""
    with TemporaryDirectory(prefix="logitd-") as scratch:
        file, encoding, notices = as_utf8(path, Path(scratch), options.encoding)
        names, nested = _keys(file, limits)
        if not names:
            raise not_a_table("it is JSON whose keys hold no plain values, and not one row a line")
        notices += left_out(nested, "lists or objects")
        empty = Grid(pl.DataFrame(), names, str, "jsonl", encoding=encoding, notices=notices)
        yield from in_pieces(empty, _batches(file, names), limits, piece_bytes)


def _objects(file: Scan) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(file.lines(), 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise InvalidInput(
                "invalid_json_line",
                f"Line {number} is not one whole JSON object: {quoted(line.strip())}. "
                "Write each row as an object on a line of its own, with no comma after it.",
            )
        yield row


def _keys(file: Scan, limits: Limits) -> tuple[list[str], list[str]]:
    """The keys that hold plain values, and the others."""
    keys: list[str] = []
    known, nested = set[str](), set[str]()
    for n_rows, row in enumerate(_objects(file), 1):
        if not known.issuperset(row):
            check_width(len(known := known.union(row)), limits)
            keys = _merged(keys, list(row))
        if not {list, dict}.isdisjoint(map(type, row.values())):
            nested |= {key for key, value in row.items() if isinstance(value, list | dict)}
        check_size(n_rows * len(keys) * BYTES_A_CELL, limits)
        if n_rows * len(keys) > len(file.data) + _SPARE_CELLS:
            raise InvalidInput(
                "too_sparse",
                f"The first {n_rows:,} rows have {len(keys):,} different keys, so nearly all cells would be "
                'empty. Leave out the rare keys, or make values of them, as in {"item": "a"} for {"a": 1}.',
            )
    return [key for key in keys if key not in nested], [key for key in keys if key in nested]


def _merged(keys: list[str], row_keys: list[str]) -> list[str]:
    """A new key goes before the next one of its row, so a gap in the first row cannot change the last column."""
    new_before: dict[str, list[str]] = {}
    known, waiting = set(keys), list[str]()
    for key in row_keys:
        if key in known:
            new_before[key], waiting = waiting, []
        else:
            waiting.append(key)
    return [name for key in keys for name in (*new_before.get(key, ()), key)] + waiting


def _batches(file: Scan, names: list[str]) -> Iterator[pl.DataFrame]:
    objects = _objects(file)
    while rows := list(islice(objects, max(_BATCH_CELLS // len(names), 100))):
        yield pl.DataFrame({str(i): _cells([row.get(name) for row in rows]) for i, name in enumerate(names)})


def _cells(values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {NoneType}
    if types <= {int, float} and all(abs(value) < 2**63 for value in values if type(value) is int):
        return pl.Series(values, dtype=pl.Float64 if float in types else pl.Int64)
    return pl.Series([None if value is None else _text(value) for value in values], dtype=pl.String)


def _text(value: object) -> str:
    if isinstance(value, str):  # One that was cut within an emoji holds half a character, which UTF-8 cannot.
        return value.encode(errors="replace").decode()
    text = json.dumps(value)
    return f"{text}0" if re.match(AMBIGUOUS_FLOAT, text) else text
