"""JSON lines: one object a line, whose keys name the columns.

polars can parse these too, but it loses the order of many keys, which decides the default target,
and it fails on a column of mixed types without naming a line.
"""

import json
import marshal
import pickle
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from types import NoneType
from typing import IO, Any

import polars as pl

from logitd.common.errors import InvalidInput, quoted
from logitd.common.limits import Limits
from logitd.table.formats.delimited.scan import Scan
from logitd.table.formats.delimited.text import as_utf8
from logitd.table.formats.grid import AMBIGUOUS_FLOAT, Grid, in_pieces, left_out
from logitd.table.options import ReadOptions
from logitd.table.refusals import BYTES_A_CELL, check_size, check_width, not_a_table

_FEWEST_BATCH_LINES, _MOST_BATCH_LINES, _BATCH_CHARACTERS = 100, 4000, 2**19
# Every row gets a cell for every key. Memory is planned for one to a byte of the file, and these few more.
_SPARE_CELLS = 1_500_000

_NESTED = {list, dict}

_Row = dict[str, Any]


class _LongInteger:
    """Stands among a column's types for an integer with more digits than a float holds."""


def read_json_lines(path: Path, options: ReadOptions, limits: Limits, piece_bytes: float) -> Iterator[Grid]:
    """Ranges of rows, each of about `piece_bytes`. A key that a row lacks is an empty cell."""
    with TemporaryDirectory(prefix="logitd-") as folder, (Path(folder) / "batches").open("w+b") as saved:
        file, encoding, notices = as_utf8(path, Path(folder), options.encoding)
        # The last line may still add a column or change its type, so the cells wait on disk until all are parsed.
        types = _save_batches(file, saved, limits)
        nested = [key for key, found in types.items() if found & _NESTED]
        plain = {key: found for key, found in types.items() if not found & _NESTED}
        if not plain:
            raise not_a_table("it is JSON whose keys hold no plain values, and not one row a line")
        notices += left_out(nested, "lists or objects")
        empty = Grid(pl.DataFrame(), list(plain), str, "jsonl", encoding=encoding, notices=notices)
        yield from in_pieces(empty, _load_batches(saved, plain), limits, piece_bytes)


def _save_batches(file: Scan, saved: IO[bytes], limits: Limits) -> dict[str, set[type]]:
    """Gives each key, in the order of the columns, with the types of its values."""
    keys: list[str] = []
    known, types, n_rows = set[str](), defaultdict[str, set[type]](set), 0
    for rows in _batches_of_rows(file):
        present = set[str]().union(*rows)
        for row in rows if present - known else ():
            if not known.issuperset(row):
                check_width(len(known := known.union(row)), limits)
                keys = _merged(keys, list(row))
        n_rows += len(rows)
        check_size(n_rows * len(keys) * BYTES_A_CELL, limits)
        if n_rows * len(keys) > len(file.data) + _SPARE_CELLS:
            raise InvalidInput(
                "too_sparse",
                f"The first {n_rows:,} rows have {len(keys):,} different keys, so nearly all cells would be "
                'empty. Leave out the rare keys, or make values of them, as in {"item": "a"} for {"a": 1}.',
            )
        columns = {key: list(map(dict.get, rows, repeat(key))) for key in present}
        for key, values in columns.items():
            types[key] |= _types_of(values)
        columns = {key: values for key, values in columns.items() if not types[key] & _NESTED}
        pickle.dump((len(rows), marshal.dumps(columns)), saved)  # marshal is the quicker for plain values.
    return {key: types[key] for key in keys}


def _types_of(values: list[Any]) -> set[type]:
    types = set(map(type, values)) - {NoneType}
    integers = (value for value in values if type(value) is int) if int in types else ()
    largest = max(map(abs, integers), default=0)
    return types | ({str} if largest >= 2**63 else {_LongInteger} if largest > 2**53 else set())


def _load_batches(saved: IO[bytes], types: dict[str, set[type]]) -> Iterator[pl.DataFrame]:
    size = saved.tell()
    saved.seek(0)
    while saved.tell() < size:
        n_rows, packed = pickle.load(saved)
        columns, gaps = marshal.loads(packed), [None] * n_rows
        cells = (_cells(columns.get(key, gaps), found) for key, found in types.items())
        yield pl.DataFrame({str(position): each for position, each in enumerate(cells)})


def _batches_of_rows(file: Scan) -> Iterator[list[_Row]]:
    all_lines, first_line = file.lines(), 1
    while lines := _next_batch(all_lines):
        if (rows := _parsed(lines)) is None:
            number, line = next(each for each in enumerate(lines, first_line) if _parsed([each[1]]) is None)
            raise InvalidInput(
                "invalid_json_line",
                f"Line {number} is not one whole JSON object: {quoted(line.strip())}. "
                "Write each row as an object on a line of its own, with no comma after it.",
            )
        first_line += len(lines)
        yield rows


def _next_batch(all_lines: Iterator[str]) -> list[str]:
    lines, n_characters = list[str](), 0
    while len(lines) < _MOST_BATCH_LINES and n_characters < _BATCH_CHARACTERS:
        if not (more := list(islice(all_lines, _FEWEST_BATCH_LINES))):
            break
        lines += more
        n_characters += sum(map(len, more))
    return lines


def _parsed(lines: list[str]) -> list[_Row] | None:
    """None unless there is one object for each line that is not blank.

    As one array, the rows share their keys, which makes parsing twice as quick. The 0 between lines cannot
    stand within an object, so an object that goes on in the next line is a fault.
    """
    filled = [line for line in lines if not line.isspace()]
    try:
        items: list[Any] = json.loads(f"[{',0,'.join([*filled, '0'])}]")
    except (ValueError, RecursionError):
        return None
    rows = items[:-1:2]
    return rows if len(items) == 2 * len(filled) + 1 and set(map(type, rows)) <= {dict} else None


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


def _cells(values: list[Any], types: set[type]) -> pl.Series:
    """`types` are those of the whole column, so a cell reads the same wherever it stands in the file."""
    if types <= {int, _LongInteger}:
        return pl.Series(values, dtype=pl.Int64)
    if types <= {int, float}:
        return pl.Series(values, dtype=pl.Float64)
    if not (types == {str} and "".join(filter(None, values)).isascii()):
        values = [None if value is None else _text(value) for value in values]
    return pl.Series(values, dtype=pl.String)


def _text(value: object) -> str:
    if isinstance(value, str):  # One that was cut within an emoji holds half a character, which UTF-8 cannot.
        return value.encode(errors="replace").decode()
    if isinstance(value, bool):
        return "true" if value else "false"
    text = json.dumps(value)
    return f"{text}0" if re.match(AMBIGUOUS_FLOAT, text) else text
