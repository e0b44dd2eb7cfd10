"""Bytes to UTF-8, the one encoding that polars reads."""

import codecs
import re
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from logitd.common.errors import InvalidInput, Notice, quoted
from logitd.table.formats.delimited.scan import Scan
from logitd.table.refusals import wrong_encoding

# The candidates. The common ones count double, since a word or two can fit a rare one better by chance.
_COMMON = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030", "cp932"]
_RARE = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r", "cp949", "big5hkscs"]
# No delimiter in this pattern can be the second byte of a character.
_NON_ASCII_CELL = re.compile(rb'(?<![^\r\n\t,;"])[^\r\n\t,;"\x80-\xff]*+[\x80-\xff][^\r\n\t,;"]*')
_SAMPLE_CELLS = 10_000
_READ_BYTES = 2**17


class Utf8(NamedTuple):
    file: Scan
    encoding: str  # the original's
    notices: list[Notice]


def as_utf8(path: Path, scratch: Path, encoding: str | None) -> Utf8:
    """A UTF-8 file of the same text. One that is UTF-8 already is read in place, and checked as it is read."""
    file, notices = Scan.of(path), list[Notice]()
    if encoding is None:
        encoding, notices = _detect(sample) if (sample := _sample(file)) else ("utf-8", [])
    line = 1
    try:
        "".encode(encoding)  # This refuses a codec that is not for text, such as zlib.
        if (encoding := codecs.lookup(encoding).name) == "utf-8":
            return Utf8(file, encoding, notices)
        with path.open("rb") as source, (scratch / "utf8").open("wb") as target:
            for text in codecs.iterdecode(iter(partial(source.read, _READ_BYTES), b""), encoding):
                target.write(text.encode())
                line += text.count("\n")
    except UnicodeDecodeError as error:
        raise wrong_encoding(line, error, encoding) from error
    except (LookupError, ValueError) as error:
        raise InvalidInput(
            "unknown_encoding",
            f"The file cannot be read as {quoted(encoding)}. Set encoding to a name such as cp1251 or utf-16-le.",
        ) from error
    return Utf8(Scan.of(scratch / "utf8"), encoding, notices)


def _detect(sample: bytes) -> tuple[str, list[Notice]]:
    import chardet  # It is slow to load, and most files are UTF-8.

    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_COMMON + _RARE, compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * (2 if guess["encoding"] in _COMMON else 1))
    if (encoding := best["encoding"]) is None:
        raise InvalidInput(
            "unknown_encoding",
            "The file is no table, or its encoding cannot be told. Send CSV, Parquet or xlsx; "
            "save text as UTF-8, or name its encoding, such as encoding=cp1252 or encoding=cp1251.",
        )
    shown = quoted(sample.decode(encoding, "replace"), 30)
    message = f"Read the text as {encoding} ({shown}). If that looks wrong, set encoding."
    return encoding, [] if encoding.startswith("utf") else [Notice(code="encoding_guessed", message=message)]


def _sample(file: Scan) -> bytes:
    """The bytes that tell encodings apart. There are none if the first that are not ASCII are UTF-8."""
    start = file.data[:1000]
    if 4 * start.count(0) > len(start):  # These are wide characters, which must stay aligned.
        return file.data[:_READ_BYTES]
    if start.startswith(codecs.BOM_UTF8) or file.is_ascii():
        return b""
    first = next(chunks := (chunk.array for chunk in file.chunks() if chunk.array.max() > 127))
    from_first_non_ascii = first[(first > 127).argmax() :][:_READ_BYTES]
    try:
        codecs.getincrementaldecoder("utf-8")().decode(from_first_non_ascii.tobytes())
    except UnicodeDecodeError:
        # ASCII reads the same in every candidate, and would outweigh the few cells that do not.
        cells = (
            cell[0] for chunk in chain([first], chunks) for cell in _NON_ASCII_CELL.finditer(chunk.tobytes())
        )
        return b" ".join(dict.fromkeys(islice(cells, _SAMPLE_CELLS)))
    return b""
