"""Atomic output: a reader sees all of it or none."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from logitd.python.rows import FilePath


@contextmanager
def atomic_file(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that appears at `path` only when it is complete."""
    final = Path(path).resolve()
    if not final.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(final.parent))
    if Path(path).exists() and not Path(path).is_file():  # such as /dev/null, which must not be replaced
        with Path(path).open("wb") as device, atomic_stream(device) as file:
            yield file
        return
    with TemporaryDirectory(prefix=".logitd-", dir=final.parent) as folder:
        with (Path(folder) / final.name).open("wb") as file:
            yield file
        if final.exists():
            shutil.copymode(final, file.name)
        Path(file.name).replace(final)


@contextmanager
def atomic_stream(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A file that goes to `stream` only when it is complete."""
    with TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, stream)
        stream.flush()
