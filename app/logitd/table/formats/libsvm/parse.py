"""LIBSVM lines as a grid. With a line end for each space, they are a CSV of two columns that polars can parse."""

import codecs
import mmap
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.common.errors import InvalidInput
from logitd.table.formats.grid import Grid, WrittenEntries
from logitd.table.formats.libsvm.faults import LARGEST_INDEX, LARGEST_VALUE, first_fault
from logitd.table.formats.libsvm.recognise import NAMES
from logitd.table.refusals import POLARS_ERRORS, skipped

Text = bytes | mmap.mmap

_CHUNK_BYTES = 2**20  # The working arrays stay in cache, and memory follows the entries.
_COMMENT = re.compile(rb"#[^\n]*")
_QUERY_ID = re.compile(rb"qid:(?<!\Sqid:)\d+(?!\S)")
_BLANK_LINE = re.compile(rb"^[ \t]*\n", re.MULTILINE)
_NEWLINE, _TAB, _SPACE, _COLON = b"\n\t :"
_FIRST_ROW = b"0:0\n"  # polars counts the columns in it.


class _Rows(NamedTuple):
    lines: NDArray[np.int64]  # from 0
    labels: NDArray[np.float64]  # NaN for none
    lengths: NDArray[np.int64]
    indexes: NDArray[np.int32]
    values: NDArray[np.float64]
    n_lines: int


def mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def runs_of_lines(text: Text, n_bytes: int) -> Iterator[slice]:
    """Each ends with the line in which it reaches `n_bytes`."""
    start = 0
    while start < len(text):
        end = text.find(b"\n", start + n_bytes - 1) + 1 or len(text)
        yield slice(start, end)
        start = end


def read_libsvm(text: Text, first_line: int = 1) -> Grid:
    """The first column's cells only count each row's entries, which are kept beside the frame."""

    def parse(run: slice) -> _Rows | None:
        return _parse(_bare(text[run]))

    runs, chunks, blank_lines, line = list(runs_of_lines(text, _CHUNK_BYTES)), [], [], first_line
    # Filled as the chunks come, so that the entries are never held twice. Comments may add colons.
    most = sum(int(np.count_nonzero(np.frombuffer(text[run], np.uint8) == _COLON)) for run in runs)
    indexes, values, n_entries = np.empty(most, np.int32), np.empty(most), 0
    pool = ThreadPoolExecutor(pl.thread_pool_size())
    try:
        for run, rows in zip(runs, pool.map(parse, runs), strict=True):
            if rows is None:
                raise first_fault(_bare(text[run]), line)
            if len(rows.lines) < rows.n_lines:
                blank_lines += _blank_lines(text[run].rstrip() if run is runs[-1] else text[run], line)
            end = n_entries + len(rows.values)
            indexes[n_entries:end], values[n_entries:end] = rows.indexes, rows.values
            chunks.append((rows.lines + line, rows.labels, rows.lengths))
            line, n_entries = line + rows.n_lines, end
    finally:
        pool.shutdown(cancel_futures=True)
    lines, labels, lengths = map(np.concatenate, zip(*chunks, strict=True))
    starts = np.concatenate([[0], np.cumsum(lengths)])
    label_cells = pl.Series(labels, nan_to_null=True)
    if not ((labels % 1 > 0) | (np.abs(labels) > 2**53)).any():
        label_cells = label_cells.cast(pl.Int64)
    notices = []
    if blank_lines:
        notices.append(skipped("empty_rows", "empty line", len(blank_lines), f"line {blank_lines[0]}"))
    misuse = InvalidInput(
        "sparse_column",
        f"Column '{NAMES[0]}' holds the entries of a LIBSVM file, and cannot be read as anything else. "
        "Give it no other kind or role, and send a model the format that it was trained on.",
    )
    return Grid(
        pl.DataFrame({"0": lengths, "1": label_cells}),
        list(NAMES),
        partial(_line_of, lines),
        "libsvm",
        notices=notices,
        faults={"0": misuse},
        entries={"0": WrittenEntries(starts, indexes[:n_entries], values[:n_entries])},
    )


def _line_of(lines: NDArray[np.int64], row: int) -> str:
    return f"line {lines[row]}"


def _blank_lines(text: bytes, line: int) -> list[int]:
    text, lines, position = _with_lf(text), [], 0
    for blank in _BLANK_LINE.finditer(text):
        line, position = line + text.count(b"\n", position, blank.start()), blank.start()
        lines.append(line)
    return lines


def _with_lf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _bare(text: bytes) -> bytes:
    """The same lines, each ending in LF, with only labels and entries."""
    text = _with_lf(text.removeprefix(codecs.BOM_UTF8))
    if b"#" in text:
        text = _COMMENT.sub(b"", text)
    if b"q" in text:
        text = _QUERY_ID.sub(b"", text)
    return text if text.endswith(b"\n") else text + b"\n"


def _parse(text: bytes) -> _Rows | None:
    """None if a line has a fault."""
    csv = np.frombuffer(_FIRST_ROW + text, np.uint8).copy()
    body = csv[len(_FIRST_ROW) :]
    ends = np.flatnonzero(body <= _SPACE)  # of the tokens, of which some are empty
    gaps = body[ends]
    if not ((gaps == _SPACE) | (gaps == _NEWLINE) | (gaps == _TAB)).all():
        return None
    body[ends] = _NEWLINE
    schema = {"key": pl.Float64, "value": pl.Float64}
    try:
        frame = pl.read_csv(csv.tobytes(), has_header=False, separator=":", quote_char=None, schema=schema)[
            1:
        ]
    except POLARS_ERRORS:
        return None
    keys, values = frame["key"].to_numpy(), frame["value"].to_numpy()
    has_key, is_entry = ~np.isnan(keys), ~np.isnan(values)
    # A colon with no number after it, or a token with none at its start, would otherwise pass for a gap.
    n_tokens = np.count_nonzero(np.diff(ends, prepend=-1) > 1)
    if np.count_nonzero(has_key) != n_tokens or np.count_nonzero(is_entry) != np.count_nonzero(
        body == _COLON
    ):
        return None

    line_starts = np.concatenate([[0], np.flatnonzero(gaps == _NEWLINE) + 1])
    entry_places, label_places = np.flatnonzero(is_entry), np.flatnonzero(has_key & ~is_entry)
    starts = np.searchsorted(entry_places, line_starts)
    label_lines = np.searchsorted(line_starts, label_places, "right") - 1
    is_first = np.searchsorted(entry_places, label_places) == starts[label_lines]
    lengths, labels = np.diff(starts), np.full(len(starts) - 1, np.nan)
    labels[label_lines] = keys[label_places]
    keys, values = keys[entry_places], values[entry_places]
    if not is_first.all() or (np.diff(label_lines) == 0).any() or (np.abs(labels) > LARGEST_VALUE).any():
        return None
    if keys.size and (keys.min() < 0 or keys.max() > LARGEST_INDEX or np.abs(values).max() > LARGEST_VALUE):
        return None
    indexes = keys.astype(np.int32)
    if (indexes != keys).any() or _has_repeats(indexes, starts):
        return None
    lines = np.flatnonzero((lengths > 0) | ~np.isnan(labels))
    return _Rows(lines, labels[lines], lengths[lines], indexes, values, len(lengths))


def _has_repeats(indexes: NDArray[np.int32], starts: NDArray[np.int64]) -> bool:
    rises = np.ones(len(indexes) + 1, bool)
    rises[1:-1] = indexes[1:] > indexes[:-1]
    rises[starts] = True
    if rises.all():
        return False
    keys = np.sort(np.repeat(np.arange(len(starts) - 1) << 31, np.diff(starts)) + indexes)
    return bool((keys[1:] == keys[:-1]).any())
