"""The files that `source` names. None is ever outside the data root."""

import posixpath
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePath, PurePosixPath

from obstore.store import S3Store

from logitd.common import s3
from logitd.common.errors import InvalidInput, quoted
from logitd.table.formats.delimited.splitting import read_range

_ROLE = "The data root"
_LISTINGS_AT_ONCE = 16


@cache
def connect_to_root(root: str) -> S3Store:
    """One client a process, so that all reads share its connections and credentials."""
    return s3.connect(root, timeout="24h")


@dataclass(frozen=True)
class LocalFile:
    path: Path
    size: int
    name: str | None = None  # its path within the data root; None for an upload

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
            store = connect_to_root(self.root)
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
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(file.name)))


def _is_data(path: PurePath, pattern: PurePath) -> bool:
    """Writers of shards leave _SUCCESS and .crc files beside them, and copies in folders such as _temporary."""
    return all(name in pattern.parts or not name.startswith((".", "_")) for name in path.parts)


def _in_folder(pattern: PurePosixPath, root: Path) -> list[DataFile]:
    with suppress(OSError, ValueError, RuntimeError):  # a name too long, a NUL, a loop of links
        named = root / pattern
        matches = named.iterdir() if named.is_dir() else root.glob(str(pattern))
        found = (path for path in matches if _is_data(path.relative_to(root), pattern) and path.is_file())
        paths = [named] if named.is_file() else list(found)
        if all(path.resolve().is_relative_to(root) for path in paths):
            return [LocalFile(p.resolve(), p.stat().st_size, str(p.relative_to(root))) for p in paths]
    return []


def _in_bucket(pattern: PurePosixPath, root: str) -> list[DataFile]:
    """Only folders that can hold a match are listed: a bucket may be vast, and one odd key fails a listing."""
    name = "/".join(pattern.parts)
    if not s3.is_key(name):
        return []
    with s3.reporting(_ROLE):
        store = connect_to_root(root)
        with suppress(FileNotFoundError):
            if name and (size := store.head(name)["size"]):
                return [BucketFile(name, size, root)]
        sizes = _glob(store, pattern / "*", len(pattern.parts))  # a folder of that very name
        if not sizes and any(map(_is_wildcard, pattern.parts)):
            sizes = _glob(store, pattern, 0)
    return [BucketFile(key, size, root) for key, size in sizes.items()]


def _glob(store: S3Store, pattern: PurePosixPath, n_literal: int) -> dict[str, int]:
    """The sizes of the files that match. The first `n_literal` segments are names, whatever they contain."""
    listing = cache(lambda folder: store.list_with_delimiter(folder or None))

    def matches(key: str, segment: str) -> bool:
        path = PurePosixPath(key)
        return fnmatchcase(path.name, segment) and _is_data(path, pattern)

    def subfolders(folders: set[str], segment: str) -> set[str]:
        listings = pool.map(listing, folders)
        return {key for found in listings for key in found["common_prefixes"] if matches(key, segment)}

    *path, last = pattern.parts
    folders = {"/".join(path[:n_literal])}
    with ThreadPoolExecutor(_LISTINGS_AT_ONCE) as pool:
        for segment in path[n_literal:]:
            if segment == "**":
                deeper = folders
                while deeper := subfolders(deeper, "*") - folders:
                    folders = folders | deeper
            elif _is_wildcard(segment):
                folders = subfolders(folders, segment)
            else:
                folders = {posixpath.join(folder, segment) for folder in folders}
        files = [entry for found in pool.map(listing, folders) for entry in found["objects"]]
    # Consoles mark a folder with an empty object of its name.
    return {file["path"]: file["size"] for file in files if file["size"] and matches(file["path"], last)}


def _is_wildcard(segment: str) -> bool:
    return bool(re.search(r"[*?\[]", segment))
