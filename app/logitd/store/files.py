"""What a store needs from the place where it is kept."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from logitd.store.folder import Folder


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
