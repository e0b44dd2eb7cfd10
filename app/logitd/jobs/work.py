"""Trains a model and stores it: in a trainer process for the service, and directly for the command line."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from logitd import __version__
from logitd.common import pools
from logitd.common.progress import Progress
from logitd.common.settings import Settings
from logitd.datasets.placement import Resources
from logitd.forms.training import TrainFields
from logitd.jobs.job import SAVING, FromTrainer, JobResult, MemoryRequest, Proceed, StageReport, TrainingTask
from logitd.model.record import SourceFile
from logitd.processes.helper import WorkerConnection
from logitd.processes.scratch import needing_space
from logitd.store.store import Store
from logitd.training import recipe


def train_and_publish(
    store: Store,
    settings: Settings,
    fields: TrainFields,
    file: Path | None,
    test_file: Path | None,
    progress: Progress,
    reserve: Callable[[int], None] = Resources.reserve,
) -> JobResult:
    """Train and store the next version, and give its summary. Nothing is written before the stage `saving`."""
    resources = Resources(settings.data_root, settings.dask_scheduler, settings.memory_mb, reserve, test_file)
    warm_start = store.get(fields.warm_start).record.model if fields.warm_start else None
    with ThreadPoolExecutor(1) as executor:
        fingerprint = executor.submit(_fingerprint, file)
        record = recipe.train(file, fields, settings.limits, test_file, warm_start, progress, resources)
        record = record.reporting(file=fingerprint.result(), software=__version__)
    progress(SAVING, 0.98)
    return store.summary(store.publish(fields.name, record, fields.activate))


def _fingerprint(path: Path | None) -> SourceFile | None:
    if path is None:
        return None
    with path.open("rb") as file:
        return SourceFile(sha256=hashlib.file_digest(file, "sha256").hexdigest(), bytes=file.tell())


def serve(worker: WorkerConnection[FromTrainer], settings: Settings) -> Callable[[], JobResult]:
    # Size the thread pools now, for all cores, since the worker may later keep this process off some.
    pl.thread_pool_size()
    pools.n_threads()
    store = Store(settings.models)

    def report(stage: str, share: float) -> None:
        worker.send(StageReport(stage, float(share)))
        if stage == SAVING:
            worker.receive(Proceed)

    def reserve(n_bytes: int) -> None:
        worker.send(MemoryRequest(n_bytes))
        worker.receive(Proceed)

    def run_task() -> JobResult:
        task = worker.receive(TrainingTask)
        tempfile.tempdir = os.environ["TMPDIR"] = str(task.scratch)
        file, test_file = task.files.get("file"), task.files.get("test_file")
        with needing_space():
            return train_and_publish(store, settings, task.fields, file, test_file, report, reserve)

    return run_task
