"""Files in a local folder that are written once, whole and durably, or not at all."""

import os
import tempfile
from pathlib import Path


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def create(self, key: str, data: bytes) -> bool:
        """False if the key exists. A hard link both publishes the finished file and settles a race."""
        path = self._root / key
        _make_folder(path.parent)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".partial-") as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), 0o644)
            os.fsync(file.fileno())
            try:
                os.link(file.name, path)
            except FileExistsError:
                return False
        _sync(path.parent)
        return True

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self, prefix: str) -> list[str]:
        try:
            return [path.name for path in (self._root / prefix).iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return []


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync(path.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
