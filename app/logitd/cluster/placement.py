"""Where a training's rows will live: in memory if they fit, else on disk, or on Dask if there is one."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from logitd.cluster.disk import DiskParts
from logitd.cluster.footprint import footprint
from logitd.cluster.loaders import Loader, load_piece, load_whole, plan, plan_on_worker
from logitd.cluster.sources import DataFile
from logitd.core.parts import MemoryParts, Parts
from logitd.errors import Unavailable
from logitd.limits import Limits
from logitd.table.options import ReadOptions

_IDLE_BYTES = 300 * 2**20  # the interpreter, its libraries, samples and Hessians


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
                DaskParts.made_by(client, [partial(plan_on_worker, f, options, limits) for f in files]),
            )
        return

    room = max(resources.memory_bytes - _IDLE_BYTES, resources.memory_bytes // 4)
    with TemporaryDirectory(prefix="logitd-") as folder:
        scratch = Path(folder)
        size, factor = footprint(files, growth, room, scratch)
        if size * factor <= room:
            yield "memory", MemoryParts([partial(load_whole, f, options, limits) for f in files])
            return
        piece_bytes = int(min(max(room / factor / 4, 2**16), 2**26))
        plans = (plan(file, Path(mkdtemp(dir=scratch)), options, limits, piece_bytes) for file in files)
        loaders = [
            partial(load_piece, file, piece) for file, own in zip(files, plans, strict=True) for piece in own
        ]
        yield "disk", DiskParts.of(loaders, scratch)
