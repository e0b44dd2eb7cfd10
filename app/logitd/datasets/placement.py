"""Where a training's rows will live: in memory if they fit, else on disk, or on Dask if there is one.

The memory that they would take is estimated from the start of the largest file.
"""

import io
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from logitd.common import machine
from logitd.common.allocator import reuse_freed_memory
from logitd.common.errors import InvalidInput, TooLarge, Unavailable
from logitd.common.limits import Limits
from logitd.core.data.parts import MemoryParts, Parts
from logitd.datasets.disk import DiskParts
from logitd.datasets.loaders import Loader, load_piece, load_whole, opening, plan_file, plan_on_worker
from logitd.datasets.sources import BucketFile, DataFile, LocalFile, find_files
from logitd.table.formats.identify import GZIP, JSON_OBJECT, PARQUET, ZIP, ZIP_ERRORS, table_in
from logitd.table.formats.isolation import read_isolated
from logitd.table.formats.libsvm.recognise import is_libsvm
from logitd.table.formats.parquet import unpacked_start
from logitd.table.options import ReadOptions

_IDLE_BYTES = 300 * 2**20  # the interpreter, its libraries, samples and Hessians
_LARGE_BYTES = 2**29  # Beside the table of such files, what the allocator keeps for reuse hardly counts.
_PIECES_AT_ONCE = 4  # On disk, a training takes the memory of up to this many pieces.
_BYTES_A_CELL = 26  # parsed, copied into the design, and working room
_BYTES_A_TERM = 16  # for each further term that a cell becomes
_BYTES_AN_ENTRY = 3 * 12  # an index and a value: in the table, in the design, and as working room
_BYTES_A_WORD = 60  # of a sentence: its entries and its pair's, and their copies
_WORD = re.compile(
    rb" [a-z\xc2-\xdf](?<=[a-z\x80-\xbf] .)|[\xe0-\xef]"
)  # after a word, or a character of 3 bytes
_HEAD_BYTES = 2**16


@dataclass(frozen=True)
class Resources:
    data_root: str | None = None
    dask_scheduler: str | None = None
    memory_mb: float | None = None
    # It is told the bytes that the training needs, before any rows are read. It returns once they are free.
    reserve: Callable[[int], None] = lambda n_bytes: None
    test_file: Path | None = None  # It is read whole, beside the training rows.


@contextmanager
def place(
    upload: Path | None,
    source: str | None,
    options: ReadOptions,
    limits: Limits,
    resources: Resources,
    growth: int,
) -> Iterator[tuple[str, Parts[Loader]]]:
    """The name of the place, and a loader per shard. `growth` is how many terms a column may become."""
    if upload and source:
        raise InvalidInput("conflicting_fields", "Both file and source are given. Leave one of them out.")
    if source:
        files = find_files(source, resources.data_root)
        limits = replace(limits, upload_bytes=sys.maxsize)  # These files were not uploaded.
        options = replace(options, all_bytes=sum(file.size for file in files))
    elif upload:
        files = [LocalFile(upload, upload.stat().st_size)]
    else:
        raise InvalidInput("missing_file", "The field file is missing. Send it as in: curl -F file=@data.csv")
    if resources.dask_scheduler and source:
        try:
            from logitd.datasets.dask import DaskParts, connect
        except ImportError:
            raise Unavailable("no_dask", "LOGITD_DASK_SCHEDULER needs Dask. Install logitd[dask].") from None
        _reserve(resources, 0, growth, limits)
        with connect(resources.dask_scheduler) as client:
            planners = [partial(plan_on_worker, file, options, limits) for file in files]
            yield "dask", DaskParts.made_by(client, planners)
        return

    # The place depends on the whole budget, not on what is free now, so other trainings never change the outcome.
    budget = machine.training_budget(resources.memory_mb)
    room = max(budget - _IDLE_BYTES, budget // 4)
    with TemporaryDirectory(prefix="logitd-") as folder:
        scratch = Path(folder)
        files = _with_largest_parquet_fetched(files, scratch)
        size, factor = footprint(files, growth, limits)
        if size * factor <= room:
            if size > _LARGE_BYTES:
                reuse_freed_memory()
            _reserve(resources, size * factor, growth, limits)
            yield "memory", MemoryParts([partial(load_whole, file, options, limits) for file in files])
            return
        piece_bytes = int(min(max(room / factor / _PIECES_AT_ONCE, 2**16), 2**26))
        _reserve(resources, _PIECES_AT_ONCE * piece_bytes * factor, growth, limits)
        loaders = [
            partial(load_piece, file, piece)
            for file in files
            for piece in plan_file(file, Path(mkdtemp(dir=scratch)), options, limits, piece_bytes)
        ]
        yield "disk", DiskParts.of(loaders, scratch)


def _reserve(resources: Resources, row_bytes: float, growth: int, limits: Limits) -> None:
    if path := resources.test_file:
        size, factor = footprint([LocalFile(path, path.stat().st_size)], growth, limits)
        row_bytes += size * factor
    resources.reserve(_IDLE_BYTES + int(row_bytes))


def _with_largest_parquet_fetched(files: list[DataFile], scratch: Path) -> list[DataFile]:
    """The first rows of a Parquet file lie all over it, so the one that `footprint` looks at must be at hand."""
    largest = max(files, key=lambda file: file.size)
    with opening(largest):
        if isinstance(largest, BucketFile) and largest.read(0, len(PARQUET)) == PARQUET:
            copy = LocalFile(largest.fetch(scratch), largest.size, largest.name)
            return [copy if file is largest else file for file in files]
    return files


def footprint(files: Sequence[DataFile], growth: int, limits: Limits) -> tuple[float, float]:
    """The files' bytes once unpacked, and the memory per byte."""
    largest, size = max(files, key=lambda file: file.size), sum(file.size for file in files)
    with opening(largest):
        head = largest.read(0, _HEAD_BYTES)
    if head.startswith(PARQUET) and isinstance(largest, LocalFile):
        inflation, head = _decoded(largest, head, limits)
    else:
        inflation, head = _unzipped(largest, head) if head.startswith(ZIP) else _gunzipped(head)
    if is_libsvm(head[:_HEAD_BYTES]):
        row_bytes = head.count(b"\n") * 3 * _BYTES_A_CELL  # its label, its start and its line
        return size * inflation, 1 + (head.count(b":") * _BYTES_AN_ENTRY + row_bytes) / len(head)
    is_packed = head.startswith((GZIP, PARQUET, *ZIP)) or JSON_OBJECT.match(head)  # JSON omits empty cells
    cells_per_byte = 1.0 if is_packed else sum(map(head.count, b",;\t|\n\r ")) / max(len(head), 1)
    factor = 2 + cells_per_byte * (_BYTES_A_CELL + _BYTES_A_TERM * (growth - 1))
    if not head.startswith((GZIP, PARQUET, *ZIP)):
        factor += _BYTES_A_WORD * len(_WORD.findall(start := head[: 2**13])) / max(len(start), 1)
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


def _decoded(file: LocalFile, head: bytes, limits: Limits) -> tuple[float, bytes]:
    """The same for Parquet."""
    with suppress(InvalidInput, TooLarge), TemporaryDirectory(prefix="logitd-") as scratch:
        start = partial(unpacked_start, file.path.absolute(), limits, _HEAD_BYTES)
        return read_isolated(start, Path(scratch), "Parquet")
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
