"""Quick passes over a file's bytes, for what polars does not report."""

import codecs
import mmap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from logitd.table.records import open_text, read_lines

_BLOCK = 2**17  # stays in the processor's cache
_KEPT = 2**23
_ZERO, _QUOTE, _EQUALS = b'0"='


class Findings(NamedTuple):
    has_quotes: bool
    has_stray_quotes: bool  # that neither enclose a whole cell nor are doubled inside one; ends the search
    may_have_wrapped_text: bool  # such as ="007"
    n_leading_zeros: int  # after a delimiter, quote, space or line end, and before a digit


@dataclass(frozen=True)
class Scan:
    source: Path | bytes
    data: mmap.mmap | bytes  # unmapped with its last view
    start: int = 0
    n_lines_above: int = 0  # before `start`

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b""
        return cls(path, data, len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0)

    @classmethod
    def of_lines(cls, lines: bytes) -> Self:
        """From the middle of a file. With a line above, polars cannot take their start for a signature."""
        data = b"\n" + lines
        return cls(data, data, 1, 1)

    def after(self, lines: list[str]) -> Self:
        """The same file, from the end of its first lines."""
        size = len("".join(lines).encode())
        return replace(self, start=self.start + size, n_lines_above=self.n_lines_above + len(lines))

    def lines(self) -> Iterator[str]:
        return read_lines(self.source, self.start)

    def findings(self, delimiter: str, count_zeros: bool = False) -> Findings:
        """In one pass, while each block is in the processor's cache."""
        has_quotes = has_wrapped_text = is_open = False
        n_zeros = 0
        for data, start, end in self._spans():
            block = np.frombuffer(data, np.uint8, end - start, start)
            if data.find(b'"', start, end) >= 0:
                quotes = np.flatnonzero(block == _QUOTE)
                before = block[quotes - 1]
                has_quotes, has_wrapped_text = True, has_wrapped_text or _EQUALS in before
                outer = before[is_open::2], block[quotes[1 - is_open :: 2] + 1]
                if any(side.tobytes().translate(None, f'{delimiter}\r\n"'.encode()) for side in outer):
                    return Findings(True, True, True, 0)
                is_open ^= bool(len(quotes) % 2)
            n_zeros += _count_leading_zeros(block, delimiter) if count_zeros else 0
        return Findings(has_quotes, is_open, has_wrapped_text, n_zeros)

    def count(self, character: str) -> int:
        blocks = (np.frombuffer(data, np.uint8, end - start, start) for data, start, end in self._spans())
        return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)

    def require_utf8(self) -> None:
        """Raises `UnicodeDecodeError`."""
        with open_text(self.source, self.start) as file:
            while file.read(_BLOCK):
                pass

    def count_final_line_ends(self) -> int:
        """Those after the last text, within the last kilobyte."""
        tail = self.data[-1024:]
        return tail.count(b"\n", len(tail.rstrip(b"\r\n")))

    def _spans(self) -> Iterator[tuple[mmap.mmap | bytes, int, int]]:
        """Whole lines, with a line end before the first and after the last."""
        data = self.data
        start, kept = max(data.find(b"\n", self.start), self.start), 0
        yield _whole(b"\n" + data[self.start : start] + b"\n")
        while (end := data.find(b"\n", start + _BLOCK)) > 0:
            yield data, start, end + 1
            start = end
            while start - kept >= _KEPT and isinstance(data, mmap.mmap):
                data.madvise(mmap.MADV_DONTNEED, kept, _KEPT)  # or all would count as the process's memory
                kept += _KEPT
        yield _whole(data[start:] + b"\n")


def _whole(data: bytes) -> tuple[bytes, int, int]:
    return data, 0, len(data)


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
