"""Parts kept on disk, of which only those that are being worked on are in memory."""

import mmap
import pickle
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import uuid4
from weakref import finalize

import numpy as np
from numpy.typing import NDArray

from logitd.common.pools import ahead
from logitd.core.data.parts import PARTS_AT_ONCE, PartsProgress, each_part
from logitd.core.data.rows import Sums, add_sums

T = TypeVar("T")
R = TypeVar("R")

_ALIGNMENT = 64  # of each array in its file
_Bytes = NDArray[np.uint8]


class _Folder:
    """Keeps a few spent files, since writing over one is quicker than getting new space and cache for another."""

    def __init__(self, path: Path) -> None:
        self._path, self._spent = path, deque[Path]()

    def take(self) -> Path:
        with suppress(IndexError):
            return self._spent.pop()
        (path := self._path / f"{uuid4().hex}.part").touch()
        return path

    def give_back(self, path: Path) -> None:
        if len(self._spent) < PARTS_AT_ONCE:
            self._spent.append(path)
        else:
            path.unlink(missing_ok=True)


class _File:
    """Spent when nothing refers to it, or to a map of it, any more."""

    def __init__(self, folder: _Folder) -> None:
        self.path = folder.take()
        finalize(self, folder.give_back, self.path)

    def mapped(self) -> _Bytes:
        with self.path.open("rb") as file:
            memory = _Map(file.fileno(), 0, access=mmap.ACCESS_READ)
        memory.file = self
        return np.frombuffer(memory, np.uint8)


class _Map(mmap.mmap):
    file: _File


class _Range(NamedTuple):
    file: _File
    start: int
    size: int


class _Spilled:
    """A pickled value. Its arrays are kept apart from the pickle, and are mapped rather than read."""

    def __init__(self, value: object, folder: _Folder, maps: dict[_File, _Bytes]) -> None:
        """Arrays that lie in `maps` are not written again."""
        own, buffers = _File(folder), list[pickle.PickleBuffer]()
        pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        with own.path.open("r+b") as file:

            def write(data: bytes | memoryview) -> _Range:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                return _Range(own, file.tell(), file.write(data))

            self._ranges = [write(pickled), *(_find(b.raw(), maps) or write(b.raw()) for b in buffers)]
            file.truncate()

    def drop(self) -> None:
        del self._ranges

    def maps(self) -> dict[_File, _Bytes]:
        return {file: file.mapped() for file in {each.file for each in self._ranges}}

    def load(self, maps: dict[_File, _Bytes]) -> Any:
        pickled, *buffers = (maps[file][start : start + size].data for file, start, size in self._ranges)
        return pickle.loads(pickled, buffers=buffers)


def _find(data: memoryview, maps: dict[_File, _Bytes]) -> _Range | None:
    address = np.frombuffer(data, np.uint8).ctypes.data
    for file, whole in maps.items():
        if 0 <= (start := address - whole.ctypes.data) < len(whole):
            return _Range(file, start, len(data))
    return None


@dataclass(frozen=True)
class DiskParts(Generic[T]):
    folder: _Folder
    spilled: list[_Spilled]

    @classmethod
    def of(cls, values: Sequence[T], path: Path) -> "DiskParts[T]":
        folder = _Folder(path)
        return cls(folder, [_Spilled(value, folder, {}) for value in values])

    def __len__(self) -> int:
        return len(self.spilled)

    def step(
        self,
        work: Callable[..., tuple[Any, R]],
        *each: Sequence[Any],
        progress: PartsProgress | None = None,
        is_last_use: bool = False,
    ) -> tuple["DiskParts[Any]", list[R]]:
        def run(part: _Spilled, *arguments: Any) -> tuple[_Spilled, R]:
            value, result = work(part.load(maps := part.maps()), *arguments)
            if is_last_use:
                part.drop()
            return _Spilled(value, self.folder, maps), result

        pairs = each_part(run, list(zip(self.spilled, *each, strict=True)), progress)
        return DiskParts(self.folder, [pair[0] for pair in pairs]), [pair[1] for pair in pairs]

    def sum(self, work: Callable[[T], Sums]) -> Sums:
        sums = ahead(lambda part: work(part.load(part.maps())), self.spilled, "parts", PARTS_AT_ONCE)
        return reduce(add_sums, sums)

    def only(self, wanted: Sequence[bool]) -> "DiskParts[T]":
        return DiskParts(self.folder, [part for part, keep in zip(self.spilled, wanted, strict=True) if keep])
