"""The training process. Its standard input is a socket to the worker that started it.

The worker sends settings, then tasks. For each task this sends `(stage, share)` pairs, then a summary
or an error.
"""

import os
import pickle
import shutil
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from logitd.errors import LogitdError, Unavailable
from logitd.jobs.job import SAVING, Summary, Task
from logitd.jobs.trainer import HEADER_BYTES, framed
from logitd.jobs.work import train_and_publish
from logitd.monitoring.log import log_crash
from logitd.settings import Settings
from logitd.store.store import Store


class _Worker:
    """The line to the worker."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=os.dup(sys.stdin.fileno()))
        self._socket.setblocking(True)
        self._inbox: SimpleQueue[Any] = SimpleQueue()
        self._sending = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        """When the worker is gone, however it went, clean up after it and go too."""
        scratch = None
        with suppress(Exception), self._socket.makefile("rb") as stream:
            while header := stream.read(HEADER_BYTES):
                message = pickle.loads(stream.read(int.from_bytes(header)))
                scratch = message.scratch if isinstance(message, Task) else scratch
                self._inbox.put(message)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)

    def receive(self) -> Any:
        return self._inbox.get()

    def send(self, message: object) -> None:
        with self._sending, suppress(ConnectionError):
            self._socket.sendall(framed(message))

    def report(self, stage: str, share: float) -> None:
        self.send((stage, float(share)))
        if stage == SAVING:
            self.receive()


def _outcome(worker: _Worker, store: Store, settings: Settings, task: Task) -> Summary | LogitdError:
    tempfile.tempdir = os.environ["TMPDIR"] = str(task.scratch)
    try:
        file, test_file = task.files.get("file"), task.files.get("test_file")
        return store.summary(train_and_publish(store, settings, task.fields, file, test_file, worker.report))
    except LogitdError as error:
        return error
    except MemoryError:
        return Unavailable(
            "out_of_memory",
            "The training ran out of memory. Use fewer rows or columns, or give the service more.",
        )
    except OSError as error:
        log_crash(error)
        return Unavailable(
            "no_space", f"The training could not use its files ({error.strerror}). Free space in TMPDIR."
        )
    except BaseException as error:  # a panic in Rust is no Exception
        log_crash(error)
        return LogitdError("internal_error", "The training failed. The service's log has the cause.")


def main() -> None:
    worker = _Worker()
    settings = worker.receive()
    store = Store(settings.models)
    while True:
        worker.send(_outcome(worker, store, settings, worker.receive()))
