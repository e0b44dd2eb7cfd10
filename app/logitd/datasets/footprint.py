"""How much memory a training would take, going by the start of its largest file."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from logitd.common.errors import InvalidInput
from logitd.datasets.loaders import opening
from logitd.datasets.sources import DataFile
from logitd.table.formats.identify import GZIP, PARQUET, ZIP, ZIP_ERRORS, table_in
from logitd.table.formats.isolation import read_isolated

_BYTES_A_CELL = 26  # parsed, copied into the design, and working room
_BYTES_A_TERM = 16  # for each further term that a cell becomes
_DENSEST = 100  # cells to a byte of Parquet; a file that fits even so is spared the count


def footprint(files: Sequence[DataFile], growth: int, room: int, scratch: Path) -> tuple[float, float]:
    """The files' bytes once unpacked, and the memory per byte. It looks closer if `room` is in doubt."""
    largest, size = max(files, key=lambda file: file.size), sum(file.size for file in files)
    with opening(largest):
        head = largest.read(0, 2**16)
    inflation, head = _unzipped(largest, head) if head.startswith(ZIP) else _gunzipped(head)
    is_packed = head.startswith((GZIP, PARQUET, *ZIP))
    cells_per_byte = 1.0 if is_packed else sum(map(head.count, b",;\t|\n\r ")) / max(len(head), 1)
    factor = 2 + cells_per_byte * (_BYTES_A_CELL + _BYTES_A_TERM * (growth - 1))
    if inflation == 1 and head.startswith(PARQUET) and room / _DENSEST < size * factor <= room:
        inflation = max(_parquet_cells(largest, scratch) / largest.size, 1.0)
    return size * inflation, factor


def _gunzipped(head: bytes) -> tuple[float, bytes]:
    """How many times its size a file unpacks to, going by its start, and that start unpacked."""
    with suppress(zlib.error):  # not gzip
        stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
        if unzipped := stream.decompress(head, 2**22):
            return len(unzipped) / (len(head) - len(stream.unconsumed_tail + stream.unused_data)), unzipped
    return 1.0, head


def _unzipped(file: DataFile, head: bytes) -> tuple[float, bytes]:
    """The same for a zip archive of one table. Reading the file will report any fault in it."""
    with suppress(InvalidInput, *ZIP_ERRORS), zipfile.ZipFile(_Ranges(file)) as archive:
        if member := table_in(archive):
            with archive.open(member) as table:
                inflation, head = _gunzipped(table.read(len(head)))
            return inflation * member.file_size / file.size, head
    return 1.0, head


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


def _parquet_cells(file: DataFile, scratch: Path) -> int:
    """From the footer alone. 0 if that is damaged, which reading the file will report."""
    length = int.from_bytes(file.read(max(file.size - 8, 0), 4), "little") + 8
    with suppress(InvalidInput):
        if length <= min(file.size, 2**26):
            footer = PARQUET + file.read(file.size - length, length)
            return read_isolated(partial(_count_cells, footer), Path(mkdtemp(dir=scratch)), "Parquet")
    return 0


def _count_cells(footer: bytes) -> int:
    source = pl.scan_parquet(footer)
    return int(source.select(pl.len()).collect().item()) * len(source.collect_schema())
