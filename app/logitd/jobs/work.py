"""What a job does. The command line calls it directly."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from logitd import __version__
from logitd.common.progress import Progress
from logitd.common.settings import Settings
from logitd.datasets.placement import Resources
from logitd.forms.training import TrainFields
from logitd.jobs.job import SAVING
from logitd.model.record import SourceFile
from logitd.store.store import Store, Version
from logitd.training import recipe


def train_and_publish(
    store: Store,
    settings: Settings,
    fields: TrainFields,
    file: Path | None,
    test_file: Path | None,
    progress: Progress,
    reserve: Callable[[int], None] = Resources.reserve,
) -> Version:
    """Train, and store the model as the next version. Nothing is written before the stage `saving`."""
    resources = Resources(settings.data_root, settings.dask_scheduler, settings.memory_mb, reserve, test_file)
    warm_start = store.get(fields.warm_start).record.model if fields.warm_start else None
    with ThreadPoolExecutor(1) as beside:
        fingerprint = beside.submit(_fingerprint, file)
        record = recipe.train(file, fields, settings.limits, test_file, warm_start, progress, resources)
        record = record.reporting(file=fingerprint.result(), software=__version__)
    progress(SAVING, 0.98)
    return store.publish(fields.name, record, fields.activate)


def _fingerprint(path: Path | None) -> SourceFile | None:
    if path is None:
        return None
    with path.open("rb") as file:
        return SourceFile(sha256=hashlib.file_digest(file, "sha256").hexdigest(), bytes=file.tell())
