"""Reading a binary format in a child process.

The Parquet and xlsx parsers trust the lengths that a file declares. One wrong byte can make them
ask for terabytes, and Rust then aborts the process: nothing in Python can catch that.

Starting a child takes longer than reading most files, so one that has done a quick job waits a while for another.
"""

import atexit
import mmap
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import TypeVar, cast

from logitd.common.child_python import child_python
from logitd.common.errors import LogitdError, Unavailable
from logitd.table.refusals import damaged

T = TypeVar("T")

_ENVIRONMENT = {
    "RUST_BACKTRACE": "0",
    # Or else one column with a zone such as +05:30 keeps polars from opening a Parquet file.
    "POLARS_IGNORE_TIMEZONE_PARSE_ERROR": "1",
    "POLARS_UNKNOWN_EXTENSION_TYPE_BEHAVIOR": "load_as_extension",
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",  # polars would keep freed memory for a second.
}
_DONE = b"\0done\n"
_MAPPED_BYTES = 2**16
_IDLE_SECONDS = 10
_QUICK_SECONDS = 2  # A longer job may leave memory that only the end of the process gives back.
# These are sent from outside, unlike the signal of a crash.
_STOPS = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)
# What Rust prints as it aborts. A request for 10 GB or more comes from a damaged length, not from a sound file.
_OUT_OF_MEMORY = re.compile(rb"memory allocation of \d{1,10} bytes failed|^\S*MemoryError", re.MULTILINE)


class _Child:
    """It takes jobs on its standard input, and answers each with a line."""

    def __init__(self) -> None:
        command, env = child_python(__name__, **_ENVIRONMENT)
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=env)

    @classmethod
    def take(cls) -> "_Child":
        with suppress(KeyError):  # None is idle.
            while True:
                child, timer = _idle.popitem()
                timer.cancel()
                if child._process.poll() is None:
                    return child
                child.stop()
        return cls()

    def run(self, read: Callable[[], object], outcome: Path, file_format: str) -> None:
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):  # Its status will say why.
            pickle.dump((read, outcome), self._process.stdin)
            self._process.stdin.flush()
        printed = b""
        for line in self._process.stdout:
            if line.endswith(_DONE):
                return
            printed += line
        if self._process.wait() in _STOPS or _OUT_OF_MEMORY.search(printed):
            raise Unavailable(
                "out_of_memory",
                f"The process that read the {file_format} file was stopped, most likely for lack of memory. "
                "Try again, send the table as CSV or with fewer rows, or give the service more memory.",
            )
        raise damaged(file_format) from ChildProcessError(printed.decode(errors="replace"))

    def keep(self) -> None:
        timer = _idle[self] = threading.Timer(_IDLE_SECONDS, self.stop_if_idle)
        timer.daemon = True
        timer.start()

    def stop_if_idle(self) -> None:
        if _idle.pop(self, None):
            self.stop()

    def stop(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


_idle: dict[_Child, threading.Timer] = {}  # A child is the thread's that takes it out.
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _stop_idle_children() -> None:
    for child in list(_idle):
        child.stop_if_idle()


def read_isolated(read: Callable[[], T], scratch: Path, file_format: str) -> T:
    """What `read` returns or raises. It must be picklable, with absolute paths. A crash counts as a damaged file."""
    outcome, child, started = scratch / "outcome", _Child.take(), time.monotonic()
    try:
        child.run(read, outcome, file_format)
    except BaseException:
        child.stop()
        raise
    if time.monotonic() - started < _QUICK_SECONDS:
        child.keep()
    else:
        child.stop()
    with outcome.open("rb") as file:
        # Each array gets a memory map of its own, which is given back as soon as its column is dropped.
        pickled, sizes = pickle.load(file)
        arrays = [mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) for size in sizes]
        for array in arrays:
            file.readinto(array)
    result: T | LogitdError = pickle.loads(pickled, buffers=arrays)
    if isinstance(result, LogitdError):
        raise result
    return result


def _run_job(read: Callable[[], object], outcome: Path) -> None:
    tempfile.tempdir = str(outcome.parent)  # An earlier job's may be gone.
    try:
        result = read()
    except LogitdError as error:
        result = error
    arrays = list[memoryview]()

    def keep_inside(array: pickle.PickleBuffer) -> bool:
        if not (is_small := len(array.raw()) < _MAPPED_BYTES):
            arrays.append(array.raw())
        return is_small

    pickled = pickle.dumps(result, protocol=5, buffer_callback=keep_inside)
    with outcome.open("wb") as file:
        pickle.dump((pickled, list(map(len, arrays))), file)
        file.writelines(arrays)


if __name__ == "__main__":
    while cast(BufferedReader, sys.stdin.buffer).peek(1):
        _run_job(*pickle.load(sys.stdin.buffer))
        os.write(sys.stdout.fileno(), _DONE)
