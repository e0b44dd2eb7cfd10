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

from logitd.table.formats.delimited.splitting import read_lines

_CHUNK_BYTES = 2**18  # Smaller chunks cost more calls, and larger ones leave the processor's cache.
_MAPPED_BYTES = 2**23
_ZERO, _QUOTE, _EQUALS, _LF, _CR = b'0"=\n\r'

Bytes = NDArray[np.uint8]
Bits = NDArray[np.uint64]  # One bit for each byte of a chunk, so that an operation takes 64 bytes at once.


class Findings(NamedTuple):
    has_quotes: bool
    has_stray_quotes: bool  # They neither enclose a cell nor are doubled inside one. The search ends there.
    may_have_wrapped_text: bool  # such as ="007"
    n_leading_zeros: int  # after a delimiter, quote, space or line end, and before a digit
    has_escapes: bool = False  # a backslash before a quote, a delimiter or a line end
    # The offsets of lines that start inside quotes and have a row's delimiters, as has the line before.
    row_like_lines: Sequence[int] = ()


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
    """A file's bytes from `start` on."""

    source: Path | bytes
    data: mmap.mmap | bytes  # A map is closed when its last view goes.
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
        """An empty line is put first, so that polars cannot take the start for a compressed file's."""
        data = b"\n" + lines
        return cls(data, data, 1, 1, first_line)

    def from_line(self, line: int) -> Self:
        n_lines = line - self.first_line
        start = self.start + sum(len(text.encode()) for text in islice(self.lines(), n_lines))
        return replace(self, start=start, n_lines_above=self.n_lines_above + n_lines, first_line=line)

    def up_to(self, end: int) -> Self:
        """polars reads its source to the end, so a shorter one has to be a copy."""
        if end == len(self.data):
            return self
        data = self.data[:end]
        return replace(self, source=data, data=data)

    def lines(self) -> Iterator[str]:
        return read_lines(self.source, self.start, self.first_line)

    def chunks(self) -> Iterator[Chunk]:
        data, start, n_unmapped = self.data, self.start - 1, 0
        while start < len(data):
            end = data.find(b"\n", start + _CHUNK_BYTES)
            end = len(data) if end < 0 else end
            if start < self.start or end == len(data):  # The file itself lacks a line end here.
                lines = b"\n%b\n" % data[start + 1 : end]
                yield Chunk(lines, 0, len(lines), start)
            else:
                yield Chunk(data, start, end + 1, start)
            start = end
            # Pages that stay mapped would count as the process's memory.
            while start - n_unmapped >= _MAPPED_BYTES and isinstance(data, mmap.mmap):
                data.madvise(mmap.MADV_DONTNEED, n_unmapped, _MAPPED_BYTES)
                n_unmapped += _MAPPED_BYTES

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
        """The line end that closes the last chunk counts, whether or not the file has it."""
        return sum(int(np.count_nonzero(chunk.array[1:] == ord(character))) for chunk in self.chunks())

    def count_lines(self) -> int:
        if self.data.find(b"\n", self.start) < 0:  # Lines end in CR, or there is only one.
            return sum(1 for _ in self.lines())
        return self.count("\n") - (self.data[-1] == _LF)


def escape_pattern(delimiter: str) -> re.Pattern[bytes]:
    return re.compile(rb'\\(?:["\r\n]|%b)' % re.escape(delimiter.encode()))


def leading_zero_pattern(delimiter: str) -> str:
    """What `n_leading_zeros` counts, for `re` and for polars."""
    return rf'[\x00-"\x{ord(delimiter):02x}]0[0-9]'


def _count_leading_zeros(data: Bytes, delimiter: str) -> int:
    before, after = data[:-2], data[2:]
    found = data[1:-1] == _ZERO
    found &= after >= _ZERO
    if delimiter <= ",":  # One comparison then rules out most chunks.
        found &= before <= max(ord(delimiter), _QUOTE)
        if not found.any():
            return 0
    found &= (before == ord(delimiter)) | (before <= _QUOTE)
    return int(np.count_nonzero(found & (after <= ord("9")))) if found.any() else 0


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
