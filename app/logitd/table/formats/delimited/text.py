"""Bytes to UTF-8, the one encoding that polars reads."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from logitd.common.errors import InvalidInput, Notice, quoted
from logitd.table.formats.delimited.scan import Scan
from logitd.table.refusals import wrong_encoding

# The candidates, with how common each is. A word or two can fit a rare one a little better by chance.
_PRIORS = (
    dict.fromkeys(["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030", "cp932"], 2)
    | dict.fromkeys(["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"], 1)
    | dict.fromkeys(["cp949", "big5hkscs"], 1)
)
# A cell with a byte outside ASCII. No delimiter here can be the second byte of a character.
_FOREIGN_CELL = re.compile(rb'(?<![^\r\n\t,;"])[^\r\n\t,;"\x80-\xff]*+[\x80-\xff][^\r\n\t,;"]*')
_BLOCK = 2**17  # stays in the processor's cache
_CELLS_FOR_DETECTION = 10_000


class Utf8(NamedTuple):
    body: Scan
    encoding: str  # the original's
    notices: list[Notice]  # if that is a guess


def as_utf8(path: Path, scratch: Path, stated: str | None) -> Utf8:
    """A UTF-8 file of the same text. One that is UTF-8 already is read in place, and checked as it is read."""
    name, notices = _detect(_sample(path)) if stated is None else (stated, [])
    try:
        if (encoding := codecs.lookup(name).name) != "utf-8":
            path = _convert(path, encoding, scratch / "utf8")
    except InvalidInput:
        raise
    except (LookupError, ValueError) as error:
        raise InvalidInput(
            "unknown_encoding",
            f"The file cannot be read as {quoted(name)}. Set encoding to a name such as cp1251 or utf-16-le.",
        ) from error
    return Utf8(Scan.of(path), encoding, notices)


def _detect(sample: bytes) -> tuple[str, list[Notice]]:
    if not sample:
        return "utf-8", []
    import chardet  # slow to load, and most files are UTF-8

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_PRIORS, compat_names=False)
    found = max(guesses, key=lambda guess: guess["confidence"] * _PRIORS.get(guess["encoding"] or "", 1))
    if (encoding := found["encoding"]) is None:
        raise InvalidInput(
            "unknown_encoding",
            "The file is no table, or its encoding cannot be told. Send CSV, Parquet or xlsx; "
            "save text as UTF-8, or name its encoding, such as encoding=cp1252 or encoding=cp1251.",
        )
    shown = quoted(sample.decode(encoding, "replace"), 30)
    message = f"Read the text as {encoding} ({shown}). If that looks wrong, set encoding."
    return encoding, [] if encoding.startswith("utf") else [Notice(code="encoding_guessed", message=message)]


def _sample(path: Path) -> bytes:
    """The bytes that tell encodings apart. There are none in ASCII, or if the first others are UTF-8."""
    blocks = _blocks(path)
    start = next(blocks, b"")
    if 4 * start.count(0, 0, 1000) > len(start[:1000]):  # wide characters, which must stay aligned
        return start[:_BLOCK]
    foreign = (block for block in chain([start], blocks) if not block.isascii())
    first = next(foreign, b"")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(first)
    except UnicodeDecodeError:
        # ASCII reads the same in every candidate, and would drown the few cells that do not.
        cells = (cell[0] for block in chain([first], foreign) for cell in _FOREIGN_CELL.finditer(block))
        return b" ".join(dict.fromkeys(islice(cells, _CELLS_FOR_DETECTION)))
    return b""


def _blocks(path: Path) -> Iterator[bytes]:
    """Read and not mapped, so that a large file never counts as the process's memory."""
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            yield block if block[-2:].isascii() else block + file.readline(_BLOCK)  # whole characters


def _convert(source: Path, encoding: str, target: Path) -> Path:
    "".encode(encoding)  # refuses a codec that is not for text, such as zlib
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        with target.open("wb") as file:
            for block in chain(_blocks(source), [b""]):
                text = decoder.decode(block, final=not block)
                file.write(text.encode())
                line += text.count("\n")
    except UnicodeDecodeError as error:
        raise wrong_encoding(line + error.object.count(b"\n", 0, error.start), encoding) from error
    return target
