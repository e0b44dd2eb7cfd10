"""How much memory a training would take, going by the start of its largest file."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from logitd.cluster.loaders import opening
from logitd.cluster.sources import DataFile
from logitd.errors import InvalidInput
from logitd.table.formats import GZIP, PARQUET, ZIP
from logitd.table.isolation import read_isolated

_BYTES_A_CELL = 26  # parsed, copied into the design, and working room
_DENSEST = 100  # cells to a byte of Parquet; a file that fits even so is spared the count


def footprint(files: Sequence[DataFile], growth: int, room: int, scratch: Path) -> tuple[float, float]:
    """The files' bytes once unpacked, and the memory that each takes. It looks closer if `room` is in doubt."""
    largest, size = max(files, key=lambda file: file.size), sum(file.size for file in files)
    with opening(largest):
        head = largest.read(0, 2**16)
    inflation, head = _unzipped(head)
    factor = _memory_per_byte(head, growth)
    if inflation == 1 and head.startswith(PARQUET) and room / _DENSEST < size * factor <= room:
        inflation = max(_parquet_cells(largest, scratch) / largest.size, 1.0)
    return size * inflation, factor


def _unzipped(head: bytes) -> tuple[float, bytes]:
    """How many times its size a file unpacks to, going by its start, and that start unpacked."""
    with suppress(zlib.error):  # not gzip
        stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
        if unzipped := stream.decompress(head, 2**22):
            return len(unzipped) / (len(head) - len(stream.unconsumed_tail + stream.unused_data)), unzipped
    return 1.0, head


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


def _memory_per_byte(head: bytes, growth: int) -> float:
    is_packed = head.startswith((GZIP, PARQUET, ZIP))
    cells_per_byte = 1.0 if is_packed else sum(map(head.count, b",;\t|\n\r ")) / max(len(head), 1)
    return 2 + cells_per_byte * (_BYTES_A_CELL + 16 * (growth - 1))
