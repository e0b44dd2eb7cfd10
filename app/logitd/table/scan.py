"""Quick passes over a file's bytes, for what polars does not report."""

import codecs
import mmap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from logitd.table.records import read_lines

_BLOCK = 2**17  # stays in the processor's cache
_ZERO, _QUOTE = b'0"'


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

    def has_quotes(self) -> bool:
        return self.data.find(b'"', self.start) >= 0

    def may_have_wrapped_text(self) -> bool:
        """Such as ="007". Finding one byte is many times as fast as finding two."""
        first = self.data.find(b"=", self.start) if self.has_quotes() else -1
        return first >= 0 and self.data.find(b'="', first) >= 0

    def has_stray_quotes(self, delimiter: str) -> bool:
        """Whether some quote neither encloses a whole cell nor is doubled inside one."""
        if not self.has_quotes():
            return False
        is_inner = np.ones(256, dtype=np.bool_)
        is_inner[list(f'{delimiter}\r\n"'.encode())] = False
        is_open = 0
        for block in self._blocks():
            quotes = np.flatnonzero(block == _QUOTE)
            opening, closing = quotes[is_open::2], quotes[1 - is_open :: 2]
            if is_inner.take(block[opening - 1]).any() or is_inner.take(block[closing + 1]).any():
                return True
            is_open = (is_open + len(quotes)) % 2
        return bool(is_open)

    def count(self, character: str) -> int:
        return sum(int(np.count_nonzero(block == ord(character))) for block in self._blocks())

    def count_final_line_ends(self) -> int:
        """Those after the last text, within the last kilobyte."""
        tail = self.data[-1024:]
        return tail.count(b"\n", len(tail.rstrip(b"\r\n")))

    def count_leading_zeros(self, delimiter: str) -> int:
        """Zeros that come after a delimiter, quote, space or line end, and before a digit."""
        count = 0
        for block in self._blocks():
            before = block[:-2]
            found = before <= max(ord(delimiter), _QUOTE) if delimiter <= "," else _is_edge(before, delimiter)
            found &= block[1:-1] == _ZERO
            found &= block[2:] >= _ZERO
            if found.any():  # so far a cheap superset
                found &= _is_edge(before, delimiter) & (block[2:] <= ord("9"))
                count += int(np.count_nonzero(found))
        return count

    def _blocks(self) -> Iterator[NDArray[np.uint8]]:
        """Whole lines, with a line end before the first and after the last."""
        data = self.data
        start = max(data.find(b"\n", self.start), self.start)
        yield np.frombuffer(b"\n" + data[self.start : start] + b"\n", dtype=np.uint8)
        while (end := data.find(b"\n", start + _BLOCK)) > 0:
            yield np.frombuffer(data, dtype=np.uint8, count=end + 1 - start, offset=start)
            start = end
        yield np.frombuffer(data[start:] + b"\n", dtype=np.uint8)


def zero_after_edge(delimiter: str) -> str:
    """What `count_leading_zeros` counts, as a pattern for `re` and polars."""
    return rf'[\x00-"\x{ord(delimiter):02x}]0[0-9]'


def _is_edge(block: NDArray[np.uint8], delimiter: str) -> NDArray[np.bool_]:
    is_edge: NDArray[np.bool_] = block == ord(delimiter)
    return is_edge | (block <= _QUOTE)
