"""The files that `source` names. None is ever outside the data root."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath

from logitd import s3
from logitd.errors import InvalidInput, quoted
from logitd.table.cuts import read_range

_ROLE, _TIMEOUT = "The data root", "24h"


@dataclass(frozen=True)
class LocalFile:
    name: str  # for messages; empty for an upload
    size: int
    path: Path

    def fetch(self, scratch: Path) -> Path:
        return self.path

    def read(self, start: int, size: int) -> bytes:
        return read_range(self.path, start, size)


@dataclass(frozen=True)
class BucketFile:
    name: str
    size: int
    root: str

    def fetch(self, scratch: Path) -> Path:
        with (scratch / "download").open("wb") as file:
            for start in range(0, self.size, 2**25):
                file.write(self.read(start, 2**25))
        return scratch / "download"

    def read(self, start: int, size: int) -> bytes:
        if start >= self.size:
            return b""
        with s3.reporting(_ROLE):
            store = s3.connect(self.root, _TIMEOUT)
            return bytes(store.get_range(self.name, start=start, end=min(start + size, self.size)))


DataFile = LocalFile | BucketFile


def find_files(source: str, root: str | None) -> list[DataFile]:
    """A file, a folder's files or a glob's, in natural order: part-2 before part-10."""
    if not root:
        raise InvalidInput(
            "no_data_root", "source needs LOGITD_DATA_ROOT, which is not set. Set it, or upload the file."
        )
    pattern = PurePosixPath(source.removeprefix(root.rstrip("/") + "/"))
    files: list[DataFile] = []
    if not (pattern.is_absolute() or ".." in pattern.parts or "://" in str(source.removeprefix(root))):
        files = _in_bucket(pattern, root) if "://" in root else _in_folder(pattern, Path(root).resolve())
    if not files:
        # One answer for what is absent and what is outside, so that it tells nothing about the outside.
        raise InvalidInput(
            "source_not_found",
            f"source={quoted(source)} matches no file, or leads outside LOGITD_DATA_ROOT. Give a path or "
            "glob inside it, such as sales/*.csv, with no '..' and no link that points out.",
        )
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), file.name))


def _is_data(path: PurePath, pattern: PurePath) -> bool:
    """Writers of shards leave _SUCCESS and .crc files beside them, and copies in folders such as _temporary."""
    return all(part in pattern.parts or not part.startswith((".", "_")) for part in path.parts)


def _in_folder(pattern: PurePosixPath, root: Path) -> list[DataFile]:
    with suppress(OSError, ValueError, RuntimeError):  # a name too long, a NUL, a loop of links
        named = root / pattern
        matches = named.iterdir() if named.is_dir() else root.glob(str(pattern))
        found = (path for path in matches if _is_data(path.relative_to(root), pattern) and path.is_file())
        paths = [named] if named.is_file() else list(found)
        if all(path.resolve().is_relative_to(root) for path in paths):
            return [LocalFile(str(p.relative_to(root)), p.stat().st_size, p.resolve()) for p in paths]
    return []


def _in_bucket(pattern: PurePosixPath, root: str) -> list[DataFile]:
    if not str(pattern).isprintable():
        return []
    folder = "/".join(takewhile(lambda part: not re.search(r"[*?\[]", part), pattern.parts[:-1]))
    with s3.reporting(_ROLE):
        pages = s3.connect(root, _TIMEOUT).list(folder or None)
        # Consoles mark a folder with an empty object of its name.
        sizes = {entry["path"]: entry["size"] for page in pages for entry in page if entry["size"]}
    if str(pattern) in sizes:
        return [BucketFile(str(pattern), sizes[str(pattern)], root)]
    return [
        BucketFile(name, size, root)
        for name, size in sizes.items()
        if _is_data(key := PurePosixPath(name), pattern)
        and (key.parent == pattern or _matches(key.parts, pattern.parts))
    ]


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Tracks every place in `parts` that the pattern so far can reach; ** skips any number of folders."""
    places = {0}
    for wanted in pattern:
        if wanted == "**":
            places = set(range(min(places, default=len(parts)), len(parts)))
        else:
            places = {i + 1 for i in places if i < len(parts) and fnmatchcase(parts[i], wanted)}
    return len(parts) in places
