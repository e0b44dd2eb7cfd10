"""Reading a binary format in a child process.

The Parquet and xlsx parsers trust the lengths that a file declares. One wrong byte can make them
ask for terabytes, and Rust then aborts the process: nothing in Python can catch that.
"""

import mmap
import pickle
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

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
_MAPPED_BYTES = 2**16
# These are sent from outside, unlike the signal of a crash.
_STOPS = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)
# What Rust prints as it aborts. A request for 10 GB or more comes from a damaged length, not from a sound file.
_OUT_OF_MEMORY = re.compile(rb"memory allocation of \d{1,10} bytes failed|^\S*MemoryError", re.MULTILINE)


def read_isolated(read: Callable[[], T], scratch: Path, file_format: str) -> T:
    """What `read` returns or raises. It must be picklable, and a crash counts as a damaged file."""
    outcome = scratch / "outcome"
    command, env = child_python(__name__, str(outcome), **_ENVIRONMENT)
    child = subprocess.run(command, input=pickle.dumps(read), capture_output=True, env=env)
    if child.returncode in _STOPS or (child.returncode and _OUT_OF_MEMORY.search(child.stderr)):
        raise Unavailable(
            "out_of_memory",
            f"The process that read the {file_format} file was stopped, most likely for lack of memory. "
            "Try again, send the table as CSV or with fewer rows, or give the service more memory.",
        )
    if child.returncode:
        raise damaged(file_format) from ChildProcessError(child.stderr.decode(errors="replace"))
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


def _run_child(outcome: Path) -> None:
    try:
        result = pickle.load(sys.stdin.buffer)()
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
    _run_child(Path(sys.argv[1]))
