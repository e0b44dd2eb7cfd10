"""The memory that a training on some files would take, estimated from the largest."""

import codecs
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from logitd.common.errors import InvalidInput, TooLarge
from logitd.common.limits import Limits
from logitd.datasets.loaders import opening
from logitd.datasets.sources import BucketFile, DataFile, LocalFile
from logitd.table.formats.identify import GZIP, JSON_OBJECT, PARQUET, ZIP, ZIP_ERRORS, identify, table_in
from logitd.table.formats.isolation import read_isolated
from logitd.table.formats.libsvm.recognise import is_libsvm
from logitd.table.formats.parquet import Contents, count_contents
from logitd.table.options import ReadOptions
from logitd.table.refusals import BYTES_A_CELL
from logitd.table.values.prose import WORD_END

_WORKING_BYTES_A_CELL = 26  # parsed, copied into the design, and working room
_BYTES_A_TERM = 16  # for each further term that a cell becomes
_BYTES_AN_ENTRY = 3 * 12  # an index and a value: in the table, in the design, and as working room
_BYTES_A_WORD = 60  # of a sentence: its entries and its pair's, and their copies
_BYTES_AN_XML_BYTE = 8  # of a workbook, whose sheet is loaded several times over
_XML_BYTES_A_CELL = 25  # at the least
_BYTES_TO_COUNT_A_BYTE = 2  # of Parquet, which may be a single group of rows
# A word in an encoding such as cp1251. Any other byte that is not UTF-8 counts as a word, as in Chinese.
_UNDECODED_WORD = re.compile("\ufffd{1,20} ")
_HEAD_BYTES, _MOST_UNPACKED_HEAD_BYTES = 2**16, 2**22


def with_largest_parquet_fetched(files: list[DataFile], scratch: Path) -> list[DataFile]:
    """`footprint` counts the text of a Parquet file, so that one is downloaded now, and only once."""
    largest = max(files, key=lambda file: file.size)
    if isinstance(largest, BucketFile) and _unpacked_head(largest)[1].startswith(PARQUET):
        with opening(largest):
            copy = LocalFile(largest.fetch(scratch), largest.size, largest.name)
        return [copy if file is largest else file for file in files]
    return files


def footprint(
    files: Sequence[DataFile],
    growth: int,
    limits: Limits,
    reserve: Callable[[float], None] = lambda n_bytes: None,
) -> tuple[float, float]:
    """The files' bytes once unpacked, and the memory per byte. `reserve` is told what it takes to find out."""
    largest, size = max(files, key=lambda file: file.size), sum(file.size for file in files)
    inflation, head = _unpacked_head(largest)
    further_terms = _BYTES_A_TERM * (growth - 1)
    if head.startswith(PARQUET):
        reserve(_BYTES_TO_COUNT_A_BYTE * largest.size * inflation)
        if (found := _parquet_contents(largest, limits)) and found.n_cells:
            unpacked = found.n_cells * BYTES_A_CELL + found.text_bytes  # as its pieces are measured
            work = found.n_cells * (_WORKING_BYTES_A_CELL + further_terms) + found.n_words * _BYTES_A_WORD
            return size * unpacked / largest.size, 2 + work / unpacked
    return size * inflation, _memory_per_byte(head, further_terms)


def _memory_per_byte(head: bytes, further_terms: int) -> float:
    """Going by a file's start. `further_terms` is the bytes of the terms that a cell adds."""
    if head.startswith(ZIP):
        return _BYTES_AN_XML_BYTE + further_terms / _XML_BYTES_A_CELL
    if is_libsvm(head[:_HEAD_BYTES]):
        row_bytes = head.count(b"\n") * 3 * _WORKING_BYTES_A_CELL  # its label, its start and its line
        return 1 + (head.count(b":") * _BYTES_AN_ENTRY + row_bytes) / len(head)
    is_packed = head.startswith((GZIP, PARQUET))
    may_be_dense = is_packed or JSON_OBJECT.match(head)  # JSON omits empty cells.
    cells = 1.0 if may_be_dense else sum(map(head.count, b",;\t|\n\r ")) / max(len(head), 1)
    words = 0.0 if is_packed else _words_a_byte(head[:_HEAD_BYTES])
    return 2 + cells * (_WORKING_BYTES_A_CELL + further_terms) + words * _BYTES_A_WORD


def _words_a_byte(head: bytes) -> float:
    """Without its zeros, Latin text in UTF-16 reads as UTF-8 even if it has no byte order mark."""
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = head.decode("utf-16" if is_wide else "utf-8", "replace").replace("\0", "")
    text = _UNDECODED_WORD.sub("\ufffd", text)
    return int(pl.Series([text]).str.count_matches(WORD_END).item()) / max(len(head), 1)


def _unpacked_head(file: DataFile) -> tuple[float, bytes]:
    """How many times its size a file unpacks to, going by its start, and that start unpacked."""
    with opening(file):
        head = file.read(0, _HEAD_BYTES)
    return _unzipped(file, head) if head.startswith(ZIP) else _gunzipped(head)


def _gunzipped(head: bytes) -> tuple[float, bytes]:
    """gzip files that were joined make one file of several members, which are unpacked in turn."""
    unzipped, rest = b"", head
    with suppress(zlib.error):  # not gzip
        while rest and (room := _MOST_UNPACKED_HEAD_BYTES - len(unzipped)):
            member = zlib.decompressobj(16 + zlib.MAX_WBITS)
            unzipped += member.decompress(rest, room)
            rest = member.unconsumed_tail + member.unused_data
    return (len(unzipped) / (len(head) - len(rest)), unzipped) if unzipped else (1.0, head)


def _unzipped(file: DataFile, head: bytes) -> tuple[float, bytes]:
    """A workbook keeps its own start. Reading the file will report any fault in it."""
    with suppress(InvalidInput, *ZIP_ERRORS), zipfile.ZipFile(_Ranges(file)) as archive:
        if not (member := table_in(archive)):
            return sum(each.file_size for each in archive.infolist()) / file.size, head
        with archive.open(member) as table:
            inflation, head = _gunzipped(table.read(len(head)))
        return inflation * member.file_size / file.size, head
    return 1.0, head


def _parquet_contents(file: DataFile, limits: Limits) -> Contents | None:
    """None if it only starts like Parquet, or has a fault, which reading the file will report."""
    with suppress(InvalidInput, TooLarge), TemporaryDirectory(prefix="logitd-") as folder:
        scratch = Path(folder)
        path, file_format = identify(file.fetch(scratch).absolute(), scratch, ReadOptions(), limits)
        if file_format == "Parquet":
            return read_isolated(partial(count_contents, path, limits), scratch, file_format)
    return None


class _Ranges(io.BytesIO):
    """A file that is read in ranges, so that one in a bucket is not downloaded. BytesIO keeps the position."""

    def __init__(self, file: DataFile) -> None:
        self._file = file

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        origin = (0, self.tell(), self._file.size)[whence]
        return super().seek(max(origin + offset, 0))

    def read(self, size: int | None = -1, /) -> bytes:
        n_left = self._file.size - self.tell()
        data = self._file.read(self.tell(), n_left if size is None or size < 0 else size)
        self.seek(len(data), io.SEEK_CUR)
        return data
