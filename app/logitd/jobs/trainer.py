"""What a training process does with a task. On the way it sends the worker its progress and its need of memory."""

import os
import tempfile
from collections.abc import Callable

import polars as pl

from logitd.common.settings import Settings
from logitd.core.data import threads
from logitd.jobs.job import SAVING, Summary, Task
from logitd.jobs.work import train_and_publish
from logitd.processes.line import Line
from logitd.processes.scratch import needing_space
from logitd.store.store import Store


def serve(line: Line, settings: Settings) -> Callable[[Task], Summary]:
    # Both pools are sized now, for all the cores. Some may be taken away for a while.
    pl.thread_pool_size()
    threads.pool()
    store = Store(settings.models)

    def report(stage: str, share: float) -> None:
        line.send(("advance", stage, float(share)))
        if stage == SAVING:  # ask the worker before saving, so that a cancelled job never stores a model
            line.receive()

    def reserve(n_bytes: int) -> None:
        line.send(("reserve", n_bytes))
        line.receive()

    def train(task: Task) -> Summary:
        tempfile.tempdir = os.environ["TMPDIR"] = str(task.scratch)
        file, test_file = task.files.get("file"), task.files.get("test_file")
        with needing_space():
            version = train_and_publish(store, settings, task.fields, file, test_file, report, reserve)
            return store.summary(version)

    return train
