"""Where a training's rows will live: in memory if they fit, else on disk, or on Dask if there is one."""

import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import polars as pl

from logitd.cluster.disk import DiskParts
from logitd.cluster.sources import DataFile
from logitd.core.parts import MemoryParts, Parts
from logitd.errors import InvalidInput, Unavailable, blaming, quoted
from logitd.limits import Limits
from logitd.table.grid import no_rows
from logitd.table.isolation import read_isolated
from logitd.table.pieces import Piece, plan_pieces, read_piece
from logitd.table.reader import ReadOptions, read_table
from logitd.table.table import Table

_IDLE_BYTES = 300 * 2**20  # the interpreter, its libraries, samples and Hessians
_BYTES_A_CELL = 26  # parsed, copied into the design, and working room
_DENSEST = 100  # cells to a byte of Parquet; a file that fits even so is spared the count
_DASK_PIECE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Resources:
    data_root: str | None = None
    dask_scheduler: str | None = None
    memory_mb: float | None = None

    @property
    def memory_bytes(self) -> int:
        """By default half of the machine's or the container's."""
        if self.memory_mb:
            return int(self.memory_mb * 2**20)
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        with suppress(OSError, ValueError):  # no such file, or "max"
            total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
        return total // 2


class Shard(NamedTuple):
    """A file, or a run of its rows."""

    origin: str  # how messages name the file; empty for an upload
    table: Table


Loader = Callable[[], Shard | None]


@contextmanager
def place(
    files: Sequence[DataFile], options: ReadOptions, limits: Limits, resources: Resources, growth: int
) -> Iterator[tuple[str, Parts[Loader]]]:
    """The name of the place, and a loader per shard. `growth` is how many terms a column may become."""
    if files[0].name:  # what is under the data root was not uploaded
        limits = replace(limits, upload_bytes=sys.maxsize)
    if resources.dask_scheduler and files[0].name:
        try:
            from logitd.cluster.dask import DaskParts, connect
        except ImportError:
            raise Unavailable("no_dask", "LOGITD_DASK_SCHEDULER needs Dask. Install logitd[dask].") from None
        with connect(resources.dask_scheduler) as client:
            yield (
                "dask",
                DaskParts.made_by(client, [partial(_plan_on_worker, f, options, limits) for f in files]),
            )
        return

    room = max(resources.memory_bytes - _IDLE_BYTES, resources.memory_bytes // 4)
    largest = max(files, key=lambda file: file.size)
    with _opening(largest):
        head = largest.read(0, 2**16)
    size = sum(file.size for file in files)
    inflation, head = _unzipped(head)
    factor = _memory_per_byte(head, growth)
    with TemporaryDirectory(prefix="logitd-") as folder:
        scratch = Path(folder)
        if inflation == 1 and head.startswith(b"PAR1") and room / _DENSEST < size * factor <= room:
            inflation = max(_parquet_cells(largest, scratch) / largest.size, 1.0)
        if size * inflation * factor <= room:
            yield "memory", MemoryParts([partial(_read_whole, f, options, limits) for f in files])
            return
        piece_bytes = int(min(max(room / factor / 4, 2**16), 2**26))
        plans = (_plan(file, Path(mkdtemp(dir=scratch)), options, limits, piece_bytes) for file in files)
        loaders = [
            partial(_read, file, piece) for file, plan in zip(files, plans, strict=True) for piece in plan
        ]
        yield "disk", DiskParts.of(loaders, scratch)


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
            footer = b"PAR1" + file.read(file.size - length, length)
            return read_isolated(partial(_count_cells, footer), Path(mkdtemp(dir=scratch)), "Parquet")
    return 0


def _count_cells(footer: bytes) -> int:
    source = pl.scan_parquet(footer)
    return int(source.select(pl.len()).collect().item()) * len(source.collect_schema())


def _memory_per_byte(head: bytes, growth: int) -> float:
    is_packed = head.startswith((b"\x1f\x8b", b"PAR1", b"PK\x03\x04"))
    cells_per_byte = 1.0 if is_packed else sum(map(head.count, b",;\t|\n\r ")) / max(len(head), 1)
    return 2 + cells_per_byte * (_BYTES_A_CELL + 16 * (growth - 1))


def _origin(file: DataFile) -> str:
    return file.name and f"the shard {quoted(file.name, 200)}"


@contextmanager
def _opening(file: DataFile) -> Iterator[None]:
    """A file with no rows ends the block without an error: writers of shards leave many such."""
    with blaming(_origin(file)):
        try:
            yield
        except InvalidInput as error:
            if error.code != no_rows().code:
                raise
        except (FileNotFoundError, PermissionError) as error:
            raise InvalidInput(
                "source_unreadable",
                f"{error.strerror}. The service and every Dask worker must be able to read it at the same path.",
            ) from None


def _read_whole(file: DataFile, options: ReadOptions, limits: Limits) -> Shard | None:
    with _opening(file), TemporaryDirectory(prefix="logitd-") as folder:
        return Shard(_origin(file), read_table(file.fetch(Path(folder)), options, limits))
    return None


def _plan(
    file: DataFile, scratch: Path, options: ReadOptions, limits: Limits, piece_bytes: int
) -> list[Piece]:
    with _opening(file):
        path = file.fetch(scratch)
        pieces = plan_pieces(path, Path(mkdtemp(dir=scratch)), options, limits, piece_bytes)
        if path.is_relative_to(scratch) and all(piece.span for piece in pieces):
            path.unlink()
        return pieces
    return []


def _read(file: DataFile, piece: Piece) -> Shard | None:
    with _opening(file):
        table = read_piece(piece, piece.span and file.read(piece.span.start, piece.span.size))
        return Shard(_origin(file), table) if table else None
    return None


def _plan_on_worker(file: DataFile, options: ReadOptions, limits: Limits) -> list[Loader]:
    """Any worker can read a range of the file's own bytes. What had to be converted is read here."""
    with TemporaryDirectory(prefix="logitd-") as folder:
        pieces = _plan(file, Path(folder), options, limits, _DASK_PIECE_BYTES)
        return [partial(_read, file, p) if p.span else partial(_already, _read(file, p)) for p in pieces]


def _already(shard: Shard | None) -> Shard | None:
    return shard
