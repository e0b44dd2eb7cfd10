"""Bytes to UTF-8, the one encoding that polars reads."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from logitd.errors import InvalidInput, Notice, quoted
from logitd.table.refusals import not_a_table
from logitd.table.scan import Scan

_READ = ["cp1252", "gb18030", "cp932"]
# These are candidates so that they are not taken for one of those, but a few words cannot prove them.
_NAMED = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "koi8_r", "cp949", "big5hkscs"]
# A cell with a byte outside ASCII. No delimiter here can be the second byte of a character.
_FOREIGN_CELL = re.compile(rb'(?<![^\r\n\t,;"])[^\r\n\t,;"\x80-\xff]*+[\x80-\xff][^\r\n\t,;"]*')
_BLOCK = 2**17  # stays in the processor's cache
_CELLS_FOR_DETECTION = 10_000
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_UTF16_STARTS = {
    "utf-16": re.compile(rb"\xff\xfe|\xfe\xff"),
    "utf-16-le": re.compile(rb"(?:[\t\n\r -~]\0){4}"),
    "utf-16-be": re.compile(rb"(?:\0[\t\n\r -~]){4}"),
}
_OTHER_FORMATS = {
    "JSON": re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{\]])'),
    "HTML or XML": re.compile(r"\s*<(?:!doctype|html|\?xml|table|body|head)\b", re.IGNORECASE),
    "PDF": re.compile("%PDF-"),
    "a Git LFS pointer": re.compile(r"version https://git-lfs"),
}


class Utf8(NamedTuple):
    body: Scan
    encoding: str  # the original's
    notices: list[Notice]  # if that is a guess


def as_utf8(path: Path, scratch: Path, stated: str | None, on_trust: bool = False) -> Utf8:
    """A UTF-8 file of the same text. `on_trust` skips the check of a file that may already be one."""
    stated = _utf16_form(path) if stated is None else stated
    try:
        encoding = "utf-8" if stated is None else codecs.lookup(stated).name
        if encoding == "utf-8" and (on_trust or _is_utf8(path)):
            return Utf8(Scan.of(path), encoding, [])  # read in place, never copied
        encoding, notices = _detect(path) if stated is None else (encoding, [])
        _convert(path, encoding, scratch / "utf8")
    except InvalidInput:
        raise
    except (LookupError, ValueError) as error:
        raise InvalidInput(
            "unknown_encoding",
            f"The file cannot be read as {quoted(stated)}. Set encoding to a name such as cp1251 or utf-16-le.",
        ) from error
    return Utf8(Scan.of(scratch / "utf8"), codecs.lookup(encoding).name, notices)


def _blocks(path: Path) -> Iterator[bytes]:
    """Read and not mapped, so that a large file never counts as the process's memory."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            yield block + file.readline(_BLOCK)


def _utf16_form(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((name for name, pattern in _UTF16_STARTS.items() if pattern.match(start)), None)


def _is_utf8(path: Path) -> bool:
    try:
        Scan.of(path).require_utf8()
    except UnicodeDecodeError:
        return False
    return True


def _convert(source: Path, encoding: str, target: Path) -> None:
    "".encode(encoding)  # refuses a codec that is not for text, such as zlib
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        with target.open("wb") as file:
            for block in chain(_blocks(source), [b""]):
                text = decoder.decode(block, final=not block)
                file.write(text.encode())
                line += text.count("\n")
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InvalidInput(
            "wrong_encoding", f"Line {line} is not {quoted(encoding)} text. Set encoding to the file's own."
        ) from error


def _foreign_sample(path: Path) -> bytes:
    """ASCII reads the same in every candidate, and would drown the few cells that tell them apart."""
    cells = (
        cell[0] for block in _blocks(path) if not block.isascii() for cell in _FOREIGN_CELL.finditer(block)
    )
    return b" ".join(dict.fromkeys(islice(cells, _CELLS_FOR_DETECTION)))


def _detect(path: Path) -> tuple[str, list[Notice]]:
    import chardet  # slow to load, and most files are UTF-8

    data = _foreign_sample(path)
    found = chardet.detect(
        data,
        include_encodings=_READ + _NAMED,
        no_match_encoding=None,
        prefer_superset=True,
        compat_names=False,
    )["encoding"]
    if found is None:
        raise InvalidInput(
            "unknown_encoding",
            "The file is no table, or its encoding cannot be told. Send CSV, Parquet or xlsx; "
            "save text as UTF-8, or name its encoding, such as encoding=cp1252 or encoding=cp1251.",
        )
    text, western = data.decode(found, "replace"), data.decode("cp1252", "replace")
    encoding = "cp1252" if text == western else codecs.lookup(found).name
    reading = f"{encoding} ({quoted(text, 30)})"
    if encoding not in _READ:
        raise InvalidInput(
            "ambiguous_encoding",
            f"The text could be {reading}, cp1252 ({quoted(western, 30)}) or another. "
            "Set encoding, or save the file as UTF-8.",
        )
    message = f"Read the text as {reading}. If that looks wrong, set encoding."
    return encoding, [Notice(code="encoding_guessed", message=message)]


def refuse_other_content(start: str) -> None:
    """Refuse, by the start of its text, a file that is plainly no table."""
    if len(_CONTROL.findall(start)) > 1 + len(start) / 20:
        raise not_a_table("it is binary (or UTF-16 with no byte-order mark, which needs encoding=utf-16-le)")
    for name, pattern in _OTHER_FORMATS.items():
        if pattern.match(start):
            raise not_a_table(f"it looks like {name}")
