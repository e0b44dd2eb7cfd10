"""Quick passes over a file's bytes, for what polars does not report."""

import codecs
import mmap
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from logitd.table.formats.delimited.records import read_lines

_BLOCK = 2**17  # stays in the processor's cache
_KEPT = 2**23
_ZERO, _QUOTE, _EQUALS, _LINE_END = b'0"=\n'


class Findings(NamedTuple):
    has_quotes: bool
    has_stray_quotes: bool  # that neither enclose a whole cell nor are doubled inside one; ends the search
    may_have_wrapped_text: bool  # such as ="007"
    n_leading_zeros: int  # after a delimiter, quote, space or line end, and before a digit
    has_escapes: bool = False  # a backslash before a quote, a delimiter or a line end
    # Where lines start inside quotes and have as many delimiters as the line before, as rows would.
    row_like_lines: Sequence[int] = ()


@dataclass(frozen=True)
class Scan:
    source: Path | bytes
    data: mmap.mmap | bytes  # unmapped with its last view
    start: int = 0
    n_lines_above: int = 0  # in `data`, before `start`
    first_line: int = 1  # the number that the user's file gives to the line at `start`

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
        return cls(path, data, len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0)

    @classmethod
    def of_lines(cls, lines: bytes, first_line: int = 1) -> Self:
        """From the middle of a file. With a line above, polars cannot take their start for a signature."""
        data = b"\n" + lines
        return cls(data, data, 1, 1, first_line)

    def from_line(self, line: int) -> Self:
        """The same file, from a later line."""
        n_lines = line - self.first_line
        start = self.start + sum(len(text.encode()) for text in islice(self.lines(), n_lines))
        return replace(self, start=start, n_lines_above=self.n_lines_above + n_lines, first_line=line)

    def lines(self) -> Iterator[str]:
        return read_lines(self.source, self.start, self.first_line)

    def findings(self, delimiter: str, count_zeros: bool = False, is_quoted: bool = True) -> Findings:
        """In one pass, while each block is in the processor's cache. Without `is_quoted`, quotes are text."""
        has_quotes = has_wrapped_text = has_escapes = is_open = False
        n_zeros, row_like = 0, array("q")
        escape = escape_pattern(delimiter)
        for data, start, end, offset in self._spans():
            block = np.frombuffer(data, np.uint8, end - start, start)
            if not has_escapes and (at := data.find(b"\\", start, end)) >= 0:
                has_escapes = escape.search(data, at, end) is not None
            if not is_quoted:
                has_wrapped_text = has_wrapped_text or data.find(b'="', start, end) >= 0
            elif is_open or data.find(b'"', start, end) >= 0:
                quotes = np.flatnonzero(block == _QUOTE)
                before = block.take(quotes - 1)
                has_quotes, has_wrapped_text = True, has_wrapped_text or _EQUALS in before
                outer = before[is_open::2], block[1:].take(quotes[1 - is_open :: 2])
                if any(side.tobytes().translate(None, f'{delimiter}\r\n"'.encode()) for side in outer):
                    return Findings(True, True, True, 0)
                row_like.extend((offset + _row_like_lines(block, quotes, is_open, delimiter)).tolist())
                is_open ^= bool(len(quotes) % 2)
            n_zeros += _count_leading_zeros(block, delimiter) if count_zeros else 0
        return Findings(has_quotes, is_open, has_wrapped_text, n_zeros, has_escapes, row_like)

    def holds(self, pattern: re.Pattern[bytes]) -> bool:
        """For a pattern that stays within a line and the line ends around it."""
        return any(pattern.search(data, start, end) for data, start, end, _ in self._spans())

    def lines_around(self, start: int) -> list[str]:
        """The line that starts at this byte, after the last one before it that is not empty."""
        end = start
        while end > self.start and self.data[end - 1] in b"\r\n":
            end -= 1
        previous = max(self.data.rfind(b"\n", 0, end) + 1, self.start)
        following = self.data.find(b"\n", start) + 1 or len(self.data)
        return [self.data[a:b].decode(errors="replace") for a, b in ((previous, end), (start, following))]

    def count(self, character: str) -> int:
        blocks = (np.frombuffer(data, np.uint8, end - start, start) for data, start, end, _ in self._spans())
        return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)

    def count_lines(self) -> int:
        if self.data.find(b"\n", self.start) < 0:  # lines end in CR, or there is only one
            return sum(1 for _ in self.lines())
        n_ends = sum(data[start:end].count(b"\n") - 1 for data, start, end, _ in self._spans())
        return n_ends - (self.data[-1] == _LINE_END)

    def count_final_line_ends(self) -> int:
        """Those after the last text, within the last kilobyte."""
        tail = self.data[-1024:]
        return tail.count(b"\n", len(tail.rstrip(b"\r\n")))

    def _spans(self) -> Iterator[tuple[mmap.mmap | bytes, int, int, int]]:
        """Whole lines, with a line end before the first and after the last, and their place in `data`."""
        data = self.data
        start, kept = max(data.find(b"\n", self.start), self.start), 0
        yield _whole(b"\n" + data[self.start : start] + b"\n", self.start - 1)
        while (end := data.find(b"\n", start + _BLOCK)) > 0:
            yield data, start, end + 1, start
            start = end
            while start - kept >= _KEPT and isinstance(data, mmap.mmap):
                data.madvise(mmap.MADV_DONTNEED, kept, _KEPT)  # or all would count as the process's memory
                kept += _KEPT
        yield _whole(data[start:] + b"\n", start)


def _whole(data: bytes, offset: int) -> tuple[bytes, int, int, int]:
    return data, 0, len(data), offset


def escape_pattern(delimiter: str) -> re.Pattern[bytes]:
    return re.compile(rb'\\(?:["\r\n]|%b)' % re.escape(delimiter.encode()))


def _row_like_lines(
    block: NDArray[np.uint8], quotes: NDArray[np.intp], is_open: bool, delimiter: str
) -> NDArray[np.intp]:
    """See `Findings`. The line before a block's first is not at hand, and counts as a match."""
    ends = np.flatnonzero(block == _LINE_END)
    n_before = np.searchsorted(quotes, ends)
    is_inside = (n_before[:-1] & 1) != is_open
    is_inside &= np.diff(n_before) < 2  # or else it has doubled quotes, or goes on to a quoted cell
    if not is_inside.any():
        return ends[:0]
    counts = np.diff(np.searchsorted(np.flatnonzero(block == ord(delimiter)), ends))
    lines = np.flatnonzero(np.diff(ends) > 2)  # that are not empty
    is_alike = np.diff(counts[lines], prepend=counts[lines[:1]]) == 0
    found: NDArray[np.intp] = ends[lines[is_alike & is_inside[lines] & (counts[lines] > 0)]] + 1
    return found


def _count_leading_zeros(block: NDArray[np.uint8], delimiter: str) -> int:
    before = block[:-2]
    found = before <= max(ord(delimiter), _QUOTE) if delimiter <= "," else _is_edge(before, delimiter)
    found &= block[1:-1] == _ZERO
    found &= block[2:] >= _ZERO
    if not found.any():  # so far a cheap superset
        return 0
    return int(np.count_nonzero(found & _is_edge(before, delimiter) & (block[2:] <= ord("9"))))


def zero_after_edge(delimiter: str) -> str:
    """What `n_leading_zeros` counts, as a pattern for `re` and polars."""
    return rf'[\x00-"\x{ord(delimiter):02x}]0[0-9]'


def _is_edge(block: NDArray[np.uint8], delimiter: str) -> NDArray[np.bool_]:
    is_edge: NDArray[np.bool_] = block == ord(delimiter)
    return is_edge | (block <= _QUOTE)
