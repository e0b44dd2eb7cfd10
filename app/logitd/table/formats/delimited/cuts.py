"""Where delimited text can be cut without cutting a record."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from logitd.table.formats.delimited.records import read_lines, split_records
from logitd.table.formats.delimited.scan import Scan


class Span(NamedTuple):
    start: int
    size: int
    first_line: int  # from 1


def read_range(path: Path, start: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)


def cut(path: Path, body: Span, delimiter: str, quoting: str, piece_bytes: int) -> Iterator[Span]:
    """Runs of whole records, of about `piece_bytes` each, that add up to `body`."""
    start, line, end = body.start, body.first_line, body.start + body.size
    while end - start > piece_bytes:
        span = Span(start, piece_bytes, line)
        quick = _by_counting_quotes(path, span, delimiter, quoting)
        size, n_lines = quick or _by_splitting(path, span, delimiter, quoting)
        yield Span(start, size, line)
        start, line = start + size, line + n_lines
    if start < end:
        yield Span(start, end - start, line)


def _by_counting_quotes(path: Path, span: Span, delimiter: str, quoting: str) -> tuple[int, int] | None:
    """Bytes and lines up to the last line end outside quotes. None if a quote may be an inch mark."""
    if quoting == "backslash":
        return None
    block = read_range(path, span.start, span.size)
    size = block.rfind(b"\n") + 1
    if quoting == "double" and b'"' in block:
        n_quotes = _count(block, size, '"')
        while n_quotes % 2:
            shorter = block.rfind(b"\n", 0, block.rfind(b'"', 0, size)) + 1
            n_quotes, size = n_quotes - block.count(b'"', shorter, size), shorter
        if not delimiter.isascii() or Scan.of_lines(block[:size]).findings(delimiter).has_stray_quotes:
            return None
    return (size, _count(block, size, "\n")) if size else None


def _by_splitting(path: Path, span: Span, delimiter: str, quoting: str) -> tuple[int, int]:
    size = n_lines = 0

    def counted_lines() -> Iterator[str]:
        nonlocal size, n_lines
        for line in read_lines(path, span.start, span.first_line):
            size, n_lines = size + len(line.encode()), n_lines + 1
            yield line

    for _ in split_records(counted_lines(), delimiter, quoting, span.first_line):
        if size >= span.size:
            break
    return size, n_lines


def _count(block: bytes, size: int, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8, size) == ord(character)))
