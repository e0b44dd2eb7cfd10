"""Bytes to UTF-8, the one encoding that polars reads."""

import codecs
import re
from itertools import islice
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from logitd.errors import InvalidInput, Notice, quoted
from logitd.table.grid import not_a_table
from logitd.table.scan import Scan

# Among all the encodings it knows, the detector silently misreads small files.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030", "cp932"]
# A cell with a byte outside ASCII. No delimiter here can be the second byte of a character.
_FOREIGN_CELL = re.compile(rb'(?<![^\r\n\t,;"])[^\r\n\t,;"\x80-\xff]*+[\x80-\xff][^\r\n\t,;"]*')
_CELLS_FOR_DETECTION = 10_000
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_OTHER_FORMATS = {
    "JSON": re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{\]])'),
    "HTML or XML": re.compile(r"\s*<(?:!doctype|html|\?xml|table|body|head)\b", re.IGNORECASE),
    "PDF": re.compile("%PDF-"),
    "a Git LFS pointer": re.compile(r"version https://git-lfs"),
}


def as_utf8(path: Path, scratch: Path, stated: str | None) -> tuple[Scan, str, list[Notice]]:
    """A UTF-8 file of the same text, the original's encoding, and a notice if that is a guess."""
    if stated is None and (original := Scan.of(path)).is_utf8():
        return original, "utf-8", []  # read in place, never copied
    data = path.read_bytes()
    encoding, notices = _detect(data) if stated is None else (stated, [])
    target = scratch / "utf8"
    try:
        target.write_bytes(data.decode(encoding).encode())
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(
            "wrong_encoding", f"Line {line} is not {quoted(encoding)} text. Set encoding to the file's own."
        ) from error
    except (LookupError, ValueError) as error:
        raise InvalidInput(
            "unknown_encoding",
            f"encoding is {quoted(encoding)}. Use a name such as utf-8, cp1251 or euc-kr.",
        ) from error
    return Scan.of(target), codecs.lookup(encoding).name, notices


def _detect(data: bytes) -> tuple[str, list[Notice]]:
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # ASCII reads the same in every candidate, and would drown the few cells that tell them apart.
        cells = islice(_FOREIGN_CELL.finditer(data), _CELLS_FOR_DETECTION)
        data = b" ".join(dict.fromkeys(cell[0] for cell in cells))
    # The default threshold declines short words such as "côté".
    matches = list(from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5))
    if not matches:
        raise InvalidInput(
            "unknown_encoding",
            "The file is no table, or its encoding cannot be told. Send CSV, Parquet or xlsx; "
            "save text as UTF-8, or name its encoding, such as encoding=cp1252 or encoding=cp1251.",
        )
    best = matches[0]
    tied = [match for match in matches if _is_as_likely(match, best)]
    readings = " or ".join(f"{match.encoding} ({quoted(match, 30)})" for match in tied)
    if len(tied) > 1:
        raise InvalidInput(
            "ambiguous_encoding", f"The text could be {readings}. Set encoding, or save the file as UTF-8."
        )
    message = f"Read the text as {readings}. If that looks wrong, set encoding."
    return best.encoding, [] if best.bom else [Notice(code="encoding_guessed", message=message)]


def _is_as_likely(match: CharsetMatch, best: CharsetMatch) -> bool:
    """By the detector's own margins. It breaks ties towards two-byte characters, so niño would be ni駉."""
    is_close = abs(match.chaos - best.chaos) < 0.005 and match.coherence >= best.coherence - 0.02
    return is_close and (match.encoding == "cp1252" or match.multi_byte_usage >= best.multi_byte_usage)


def refuse_other_content(start: str) -> None:
    """Refuse, by the start of its text, a file that is plainly no table."""
    if len(_CONTROL.findall(start)) > 1 + len(start) / 20:
        raise not_a_table("it is binary (or UTF-16 with no byte-order mark, which needs encoding=utf-16-le)")
    for name, pattern in _OTHER_FORMATS.items():
        if pattern.match(start):
            raise not_a_table(f"it looks like {name}")
