"""Quick passes over a file's bytes, for what polars does not report."""

import codecs
import mmap
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from logitd.common.pools import in_parallel
from logitd.table.formats.delimited.splitting import read_lines, read_range

_CHUNK_BYTES = 2**18  # Smaller chunks cost more calls, and larger ones leave the processor's cache.
_MAPPED_BYTES = 2**22
# Not before a byte order mark, which polars would drop at the start of a run and keep elsewhere.
_BETWEEN_ROWS = re.compile(rb"[^\r\n]\r?\n(?=[^\r\n])(?!%b)" % codecs.BOM_UTF8)
_ZERO, _SPACE, _QUOTE, _EQUALS, _LF, _CR = b'0 "=\n\r'

R = TypeVar("R")
Bytes = NDArray[np.uint8]
Bits = NDArray[np.uint64]  # One bit for each byte of a chunk, so that an operation takes 64 bytes at once.


class Findings(NamedTuple):
    has_quotes: bool
    has_stray_quotes: bool  # They neither enclose a cell nor are doubled inside one. The search ends there.
    may_have_wrapped_text: bool  # such as ="007"
    n_leading_zeros: int  # after a delimiter, quote or line end, or padding after one, and before a digit
    has_escapes: bool = False  # a backslash before a quote, a delimiter or a line end
    # The offsets of lines that start inside quotes and have a row's delimiters, as has the line before.
    row_like_lines: Sequence[int] = ()

    @classmethod
    def joined(cls, runs: Sequence["Findings"]) -> Self:
        quotes, strays, wrapped, zeros, escapes, lines = zip(*runs, strict=True)
        return cls(any(quotes), any(strays), any(wrapped), sum(zeros), any(escapes), list(chain(*lines)))


class Run(NamedTuple):
    """Whole rows after a line end, which also keeps polars from taking their start for a compressed file's."""

    text: bytes
    offset: int  # of `text` in the file
    share: float  # of the scan's bytes

    @property
    def scan(self) -> "Scan":
        return Scan(self.text, self.text, 1)


class Chunk(NamedTuple):
    """Whole lines in `data[start:end]`, with a line end before the first and after the last."""

    data: mmap.mmap | bytes
    start: int
    end: int
    offset: int  # of `start` in the file

    @property
    def array(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8, self.end - self.start, self.start)

    def holds(self, byte: bytes) -> bool:
        return self.data.find(byte, self.start, self.end) >= 0

    def matches(self, pattern: re.Pattern[bytes]) -> bool:
        return pattern.search(self.data, self.start, self.end) is not None


@dataclass(frozen=True)
class Scan:
    """A file's bytes from `start` on, as far as `data` goes."""

    source: Path | bytes
    data: mmap.mmap | bytes  # A map is closed when its last view goes.
    start: int = 0
    first_line: int = 1  # the number that the user's file gives to the line at `start`

    @classmethod
    def of(cls, path: Path) -> Self:
        data = _mapped(path, path.stat().st_size)
        return cls(path, data, len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0)

    @classmethod
    def of_range(cls, path: Path, start: int, size: int, first_line: int = 1) -> Self:
        return cls(path, _mapped(path, start + size), start, first_line)

    @classmethod
    def of_lines(cls, lines: bytes, first_line: int = 1) -> Self:
        return cls(lines, lines, 0, first_line)

    def from_line(self, line: int) -> Self:
        start = self.start + sum(len(text.encode()) for text in islice(self.lines(), line - self.first_line))
        return replace(self, start=start, first_line=line)

    def up_to(self, end: int) -> Self:
        if end == len(self.data):
            return self
        return replace(
            self, data=_mapped(self.source, end) if isinstance(self.source, Path) else self.data[:end]
        )

    def text(self) -> bytes:
        return self._read(self.start, len(self.data))

    def lines(self) -> Iterator[str]:
        if len(self.data) < (
            self.source.stat().st_size if isinstance(self.source, Path) else len(self.source)
        ):
            return read_lines(self.text(), 0, self.first_line)
        return read_lines(self.source, self.start, self.first_line)

    def runs(self, n_bytes: int, is_quoted: bool) -> Iterator[Run]:
        """Copies of about `n_bytes` each. None is cut within quotes, or beside a blank line."""
        start, size = self.start, len(self.data)
        if start == size:
            yield Run(b"\n", start - 1, 1.0)
        while start < size:
            end = size if size - start < 1.5 * n_bytes else self._end_of_row(start + n_bytes)
            has_line_end = self.data[max(start - 1, 0) : start] == b"\n"
            text = self._read(start - 1, end) if has_line_end else b"\n" + self._read(start, end)
            if is_quoted and end < size and b'"' in text:
                n_quotes, cut = int(np.count_nonzero(np.frombuffer(text, np.uint8) == _QUOTE)), end
                while n_quotes % 2 and end < size:
                    later = self._end_of_row(self.data.find(b'"', end) % size)
                    n_quotes, end = n_quotes + self.data[end:later].count(b'"'), later
                text += self.data[cut:end]
            self._unmap(start, end)
            yield Run(text, start - 1, (end - start) / (size - self.start))
            start = end

    def _end_of_row(self, start: int) -> int:
        return found.end() if (found := _BETWEEN_ROWS.search(self.data, start)) else len(self.data)

    def _read(self, start: int, end: int) -> bytes:
        """Reading a file is quicker than copying from its map, and lets other threads run."""
        if isinstance(self.source, Path):
            return read_range(self.source, start, end - start)
        return self.source[start:end]

    def _unmap(self, start: int, end: int) -> None:
        """Pages that stay mapped would count as the process's memory."""
        if isinstance(self.data, mmap.mmap):
            start -= start % _MAPPED_BYTES
            self.data.madvise(mmap.MADV_DONTNEED, start, end - start)

    def chunks(self) -> Iterator[Chunk]:
        data, start, n_unmapped = self.data, self.start - 1, self.start
        while start < len(data):
            end = data.find(b"\n", start + _CHUNK_BYTES)
            end = len(data) if end < 0 else end
            if start < self.start or end == len(data):  # The file itself lacks a line end here.
                lines = b"\n%b\n" % data[start + 1 : end]
                yield Chunk(lines, 0, len(lines), start)
            else:
                yield Chunk(data, start, end + 1, start)
            start = end
            if start - n_unmapped >= _MAPPED_BYTES:
                self._unmap(n_unmapped, start)
                n_unmapped = start

    def findings(
        self, delimiter: str, width: int = 0, count_zeros: bool = False, is_quoted: bool = True
    ) -> Findings:
        """Takes one pass. `width` is a row's number of cells. Without `is_quoted`, quotes are only text."""
        has_quotes = has_wrapped_text = has_escapes = is_open = False
        n_zeros, row_like = 0, array("q")
        for chunk in self.chunks():
            data = chunk.array
            has_escapes = has_escapes or (chunk.holds(b"\\") and chunk.matches(escape_pattern(delimiter)))
            n_zeros += _count_leading_zeros(data, delimiter) if count_zeros else 0
            if not (is_open or chunk.holds(b'"')):
                continue
            quotes = _bits(data == _QUOTE)
            if not has_wrapped_text and chunk.holds(b"="):
                has_wrapped_text = bool((quotes & _after(_bits(data == _EQUALS))).any())
            if not is_quoted:
                continue
            has_quotes, quoted = True, _inside(quotes, is_open)
            delimiters, line_ends = _bits(data == ord(delimiter)), _bits(data == _LF)
            bare_text = ~(quoted | quotes | delimiters | line_ends)
            if chunk.holds(b"\r"):
                bare_text &= _bits(data != _CR)
            if (quotes & _after(bare_text) | bare_text & _after(quotes)).any():
                return Findings(True, True, True, 0)
            if width > 1 and (line_ends & quoted).any():
                starts = _row_like_lines(line_ends, delimiters, quotes, is_open, width)
                row_like.extend((chunk.offset + starts).tolist())
            is_open = bool(quoted[-1] >> 63)
        return Findings(has_quotes, is_open, has_wrapped_text, n_zeros, has_escapes, row_like)

    def matches(self, pattern: re.Pattern[bytes]) -> bool:
        """The pattern must stay within a line and the line ends around it."""
        return any(chunk.matches(pattern) for chunk in self.chunks())

    def lines_around(self, start: int) -> list[str]:
        """The last line before this byte that is not empty, and the line that starts at it."""
        end = start
        while end > self.start and self.data[end - 1] in b"\r\n":
            end -= 1
        previous = self.data[max(self.data.rfind(b"\n", 0, end) + 1, self.start) : end]
        following = self.data[start : self.data.find(b"\n", start) + 1 or len(self.data)]
        return [previous.decode(errors="replace"), following.decode(errors="replace")]

    def count(self, character: str) -> int:
        return sum(self._each_stretch(lambda data: int(np.count_nonzero(data == ord(character)))))

    def is_ascii(self) -> bool:
        return all(self._each_stretch(lambda data: data.max() <= 127))

    def _each_stretch(self, work: Callable[[Bytes], R]) -> Iterator[R]:
        """On every core, for work that takes each byte by itself."""

        def of_stretch(start: int) -> R:
            end = min(start + _MAPPED_BYTES, len(self.data))
            result = work(np.frombuffer(self.data, np.uint8, end - start, start))
            self._unmap(start, end)
            return result

        return in_parallel(of_stretch, range(self.start, len(self.data), _MAPPED_BYTES))

    def count_lines(self) -> int:
        if self.data.find(b"\n", self.start) < 0:  # Lines end in CR, or there is only one.
            return sum(1 for _ in self.lines())
        return self.count("\n") + (self.data[-1] != _LF)


def _mapped(path: Path, size: int) -> mmap.mmap | bytes:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) if size else b""


def escape_pattern(delimiter: str) -> re.Pattern[bytes]:
    return re.compile(rb'\\(?:["\r\n]|%b)' % re.escape(delimiter.encode()))


def leading_zero_pattern(delimiter: str) -> str:
    """What `n_leading_zeros` counts within a cell, for `re` and for polars."""
    others = rf'\x00-\x1f!"\x{ord(delimiter):02x}'
    return rf"(?:[{others}]|(?:^|[{others} ]) )0[0-9]"


def _count_leading_zeros(data: Bytes, delimiter: str) -> int:
    before, after = data[:-2], data[2:]
    found = data[1:-1] == _ZERO
    found &= after >= _ZERO
    if delimiter <= ",":  # One comparison then rules out most chunks.
        found &= before <= max(ord(delimiter), _QUOTE)
        if not found.any():
            return 0
    may_start = (before == ord(delimiter)) | (before <= _QUOTE)
    found &= may_start
    if not found.any():
        return 0
    found[1:] &= may_start[:-1] | (before[1:] != _SPACE)  # not the hour of 2024-05-31 09:30
    return int(np.count_nonzero(found & (after <= ord("9"))))


def _row_like_lines(
    line_ends: Bits, delimiters: Bits, quotes: Bits, is_open: bool, width: int
) -> NDArray[np.intp]:
    """See `Findings`. The line before a chunk's first is not at hand, and counts as a row."""
    ends = _positions(line_ends)
    is_full = np.diff(_count_before(delimiters, ends)) == width - 1
    if not is_full.any():
        return ends[:0]
    lines = np.flatnonzero(np.diff(ends) > 2)  # those that are not empty
    lines = lines[is_full[lines] & np.append(True, is_full[lines[:-1]])]
    before, after = _count_before(quotes, ends[lines]), _count_before(quotes, ends[lines + 1])
    # A line with two quotes has doubled ones, or goes on to another quoted cell.
    return np.asarray(ends[lines[(before % 2 != is_open) & (after - before < 2)]] + 1)


def _bits(mask: NDArray[np.bool_]) -> Bits:
    packed = np.packbits(mask, bitorder="little").tobytes()
    return np.frombuffer(packed + bytes(-len(packed) % 8), "<u8")


def _after(bits: Bits) -> Bits:
    """Marks the byte after each marked one."""
    shifted = bits.copy()
    shifted <<= 1
    shifted[1:] |= bits[:-1] >> np.uint64(63)
    return shifted


def _inside(quotes: Bits, is_open: bool) -> Bits:
    """Marks the bytes after an odd number of quotes: a running XOR within each word, then across words."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    is_odd = inside >> 63
    starts_inside = np.bitwise_xor.accumulate(is_odd) ^ is_odd ^ np.uint64(is_open)
    inside ^= -starts_inside  # Minus one has every bit set.
    return inside


def _positions(bits: Bits) -> NDArray[np.intp]:
    """Only the bytes that have a bit set are unpacked."""
    packed = bits.view(np.uint8)
    filled = np.flatnonzero(packed != 0)
    found = np.flatnonzero(np.unpackbits(packed[filled], bitorder="little").view(np.bool_))
    return np.asarray(8 * filled[found >> 3] + (found & 7))


def _count_before(bits: Bits, positions: NDArray[np.intp]) -> NDArray[np.intp]:
    words = positions >> 6
    from_there_on = np.bitwise_count(bits[words] >> (positions & 63).view(np.uint64))
    return np.asarray(np.bitwise_count(bits).cumsum(dtype=np.intp)[words] - from_there_on)
