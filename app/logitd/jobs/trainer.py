"""What a training process does with a task. It reports `(stage, share)` pairs on the way."""

import os
import tempfile
from collections.abc import Callable

import polars as pl

from logitd.core import threads
from logitd.jobs.job import SAVING, Summary, Task
from logitd.jobs.work import train_and_publish
from logitd.processes.line import Line
from logitd.processes.scratch import needing_space
from logitd.settings import Settings
from logitd.store.store import Store


def serve(line: Line, settings: Settings) -> Callable[[Task], Summary]:
    # Both pools are sized now, for all the cores. Some may be taken away for a while.
    pl.thread_pool_size()
    threads.pool()
    store = Store(settings.models)

    def report(stage: str, share: float) -> None:
        line.send((stage, float(share)))
        if stage == SAVING:  # it waits for leave, so that a cancelled job never stores a model
            line.receive()

    def train(task: Task) -> Summary:
        tempfile.tempdir = os.environ["TMPDIR"] = str(task.scratch)
        file, test_file = task.files.get("file"), task.files.get("test_file")
        with needing_space():
            return store.summary(train_and_publish(store, settings, task.fields, file, test_file, report))

    return train
