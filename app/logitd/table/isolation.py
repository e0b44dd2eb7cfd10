"""Reading a binary format in a child process.

The Parquet and xlsx parsers trust the lengths that a file declares. One wrong byte can make them
ask for terabytes, and Rust then aborts the process: nothing in Python can catch that.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from logitd.child_python import child_python
from logitd.errors import LogitdError
from logitd.table.refusals import damaged

T = TypeVar("T")


def read_isolated(read: Callable[[], T], scratch: Path, file_format: str) -> T:
    """What `read` returns or raises. It must be picklable, and any crash counts as a damaged file."""
    outcome = scratch / "outcome"
    command, env = child_python(__name__, RUST_BACKTRACE="0")
    child = subprocess.run([*command, outcome], input=pickle.dumps(read), capture_output=True, env=env)
    if child.returncode:
        raise damaged(file_format) from ChildProcessError(child.stderr.decode(errors="replace"))
    with outcome.open("rb") as file:
        result: T | LogitdError = pickle.load(file)
    if isinstance(result, LogitdError):
        raise result
    return result


def _run_child(outcome: Path) -> None:
    try:
        result = pickle.load(sys.stdin.buffer)()
    except LogitdError as error:
        result = error
    with outcome.open("wb") as file:
        pickle.dump(result, file)


if __name__ == "__main__":
    _run_child(Path(sys.argv[1]))
