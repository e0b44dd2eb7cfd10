"""Parts kept on disk, of which one at a time is in memory."""

import io
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Generic, TypeVar
from uuid import uuid4
from weakref import finalize

import numpy as np

from logitd.core.data.parts import PartsProgress
from logitd.core.data.rows import Sums, add_sums

T = TypeVar("T")
R = TypeVar("R")

_LARGE_ARRAY_BYTES = 2**14


class _File:
    """Deleted when nothing refers to it any more."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{uuid4().hex}.npy"
        finalize(self, self.path.unlink, missing_ok=True)


class _Spilled:
    """A pickled value. Large arrays have files of their own, which are mapped rather than read."""

    def __init__(self, value: object, folder: Path, mapped: dict[int, tuple[object, _File]]) -> None:
        arrays = self._arrays = list[_File]()

        class Pickler(pickle.Pickler):
            def persistent_id(self, item: object) -> int | None:
                if not isinstance(item, np.ndarray) or item.nbytes < _LARGE_ARRAY_BYTES:
                    return None
                if id(item) not in mapped:  # An array that came from disk is not written again.
                    mapped[id(item)] = item, _File(folder)
                    np.save(mapped[id(item)][1].path, item, allow_pickle=False)
                arrays.append(mapped[id(item)][1])
                return len(arrays) - 1

        self._file = _File(folder)
        with self._file.path.open("wb") as file:
            Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
        mapped.clear()

    def load(self, mapped: dict[int, tuple[object, _File]]) -> Any:
        arrays = [np.asarray(np.load(file.path, mmap_mode="r")) for file in self._arrays]
        mapped.update({id(array): (array, file) for array, file in zip(arrays, self._arrays, strict=True)})
        with self._file.path.open("rb") as file:
            return _Unpickler(file, arrays).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BufferedReader, arrays: list[Any]) -> None:
        super().__init__(file)
        self._arrays = arrays

    def persistent_load(self, index: int) -> Any:
        return self._arrays[index]


@dataclass(frozen=True)
class DiskParts(Generic[T]):
    folder: Path
    spilled: list[_Spilled]

    @classmethod
    def of(cls, values: Sequence[T], folder: Path) -> "DiskParts[T]":
        return cls(folder, [_Spilled(value, folder, {}) for value in values])

    def __len__(self) -> int:
        return len(self.spilled)

    def step(
        self, work: Callable[..., tuple[Any, R]], *each: Sequence[Any], progress: PartsProgress | None = None
    ) -> tuple["DiskParts[Any]", list[R]]:
        kept, results = [], []
        for part, *arguments in zip(self.spilled, *each, strict=True):
            mapped: dict[int, tuple[object, _File]] = {}
            value, result = work(part.load(mapped), *arguments)
            kept.append(_Spilled(value, self.folder, mapped))
            results.append(result)
            if progress:
                progress(len(kept) / len(self))
        return DiskParts(self.folder, kept), results

    def sum(self, work: Callable[[T], Sums]) -> Sums:
        return reduce(add_sums, (work(part.load({})) for part in self.spilled))

    def only(self, wanted: Sequence[bool]) -> "DiskParts[T]":
        return DiskParts(self.folder, [part for part, keep in zip(self.spilled, wanted, strict=True) if keep])
