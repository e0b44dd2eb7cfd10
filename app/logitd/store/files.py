"""What a store needs from the place where it is kept, and the usual such place: a local folder."""

import fcntl
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from logitd.common.errors import Unavailable

_PARTIAL = ".partial-"
_ABANDONED_SECONDS = 3600


class Files(Protocol):
    """Bytes by key. A reader sees a file whole or not at all. Any failure is `Unavailable`."""

    is_remote: bool

    def create(self, key: str, data: bytes) -> bool:
        """False if the key is taken. This is all that settles races between writers."""

    def write(self, key: str, data: bytes) -> None: ...

    def read(self, key: str) -> bytes | None: ...

    def remove(self, key: str) -> None: ...

    def names(self, prefix: str) -> list[str]:
        """Of the files and folders directly in `prefix`."""

    def watch(self, key: str) -> Callable[[], bool] | None:
        """A test of whether the key exists, where that is cheap enough for every prediction."""

    def hold(self, key: str) -> AbstractContextManager[None]:
        """Shows other processes that this one is alive, until the block or the process ends."""

    def is_held(self, key: str) -> bool: ...

    def tidy(self) -> None:
        """Remove what interrupted writes left."""


def open_files(location: str) -> Files:
    if "://" not in location:
        return Folder(Path(location).expanduser().absolute())
    from logitd.store.bucket import Bucket  # loads obstore

    return Bucket(location)


@contextmanager
def _reporting(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(
            "store_unavailable",
            f"The models folder cannot be {action}: {error.strerror}. Check its free space and permissions.",
        ) from error


class Folder:
    """`Files` in a local folder. Each is written whole and durably, or not at all."""

    is_remote = False

    def __init__(self, root: Path) -> None:
        self._root = root

    @_reporting("written")
    def create(self, key: str, data: bytes) -> bool:
        """A hard link both publishes the finished file and settles a race."""
        try:
            _place(self._root / key, data, os.link)
        except FileExistsError:
            return False
        return True

    @_reporting("written")
    def write(self, key: str, data: bytes) -> None:
        _place(self._root / key, data, os.replace)

    @_reporting("read")
    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    @_reporting("written")
    def remove(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)

    @_reporting("read")
    def names(self, prefix: str) -> list[str]:
        try:
            return [path.name for path in (self._root / prefix).iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def watch(self, key: str) -> Callable[[], bool]:
        return partial(os.access, bytes(self._root / key), os.F_OK)

    @contextmanager
    def hold(self, key: str) -> Iterator[None]:
        """The kernel drops a lock however its process ends."""
        path = self._root / key
        with ExitStack() as stack:
            with _reporting("written"):
                _make_folder(path.parent)
                fcntl.flock(stack.enter_context(path.open("wb")), fcntl.LOCK_EX)
            stack.callback(self.remove, key)
            yield

    @_reporting("read")
    def is_held(self, key: str) -> bool:
        try:
            with (self._root / key).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def tidy(self) -> None:
        for path in self._root.glob(f"**/{_PARTIAL}*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()


def _place(path: Path, data: bytes, move: Callable[[str, Path], None]) -> None:
    _make_folder(path.parent)
    descriptor, unfinished = tempfile.mkstemp(dir=path.parent, prefix=_PARTIAL)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, 0o644)
            os.fsync(descriptor)
        move(unfinished, path)
    finally:
        Path(unfinished).unlink(missing_ok=True)
    _sync(path.parent)


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        with suppress(FileExistsError):  # if it is a file, the write that follows says so
            path.mkdir()
        _sync(path.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
