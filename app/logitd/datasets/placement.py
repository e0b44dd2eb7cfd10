"""Where a training's rows will live: in memory if they fit, else on disk, or on Dask if there is one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from logitd.common import machine
from logitd.common.allocator import reuse_freed_memory
from logitd.common.errors import InvalidInput, Unavailable
from logitd.common.limits import Limits
from logitd.core.data.parts import MemoryParts, Parts
from logitd.datasets.disk import DiskParts
from logitd.datasets.footprint import footprint, with_largest_parquet_fetched
from logitd.datasets.loaders import Loader, load_piece, load_whole, plan_file, plan_on_worker
from logitd.datasets.sources import LocalFile, find_files
from logitd.table.options import ReadOptions

_IDLE_BYTES = 300 * 2**20  # the interpreter, its libraries, samples and Hessians
_LARGE_BYTES = 2**29  # Beside the table of such files, what the allocator keeps for reuse hardly counts.
_PIECES_AT_ONCE = 4  # On disk, a training takes the memory of up to this many pieces.


@dataclass(frozen=True)
class Resources:
    data_root: str | None = None
    dask_scheduler: str | None = None
    memory_mb: float | None = None
    # It is told the bytes that the training needs, before they are taken, and returns once they are free.
    # A later call replaces an earlier one.
    reserve: Callable[[int], None] = lambda n_bytes: None
    test_file: Path | None = None  # It is read whole, beside the training rows.

    def reserve_for_rows(self, n_bytes: float) -> None:
        self.reserve(_IDLE_BYTES + int(n_bytes))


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
        files = with_largest_parquet_fetched(files, scratch)
        size, factor = footprint(files, growth, limits, resources.reserve_for_rows)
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
        size, factor = footprint(
            [LocalFile(path, path.stat().st_size)], growth, limits, resources.reserve_for_rows
        )
        row_bytes += size * factor
    resources.reserve_for_rows(row_bytes)
