"""Bytes to UTF-8, the one encoding that polars reads."""

import codecs
import re
from pathlib import Path

import charset_normalizer

from logitd.errors import InvalidInput, Notice, quoted
from logitd.table.grid import not_a_table
from logitd.table.scan import is_utf8

# Among all the encodings it knows, the detector silently misreads small files.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030", "cp932"]
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_OTHER_FORMATS = {
    "JSON": re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{\]])'),
    "HTML or XML": re.compile(r"\s*<(?:!doctype|html|\?xml|table|body|head)\b", re.IGNORECASE),
    "PDF": re.compile("%PDF-"),
    "a Git LFS pointer": re.compile(r"version https://git-lfs"),
}


def as_utf8(path: Path, scratch: Path, stated: str | None) -> tuple[Path, str, list[Notice]]:
    """A UTF-8 file of the same text, the original's encoding, and a notice if that is a guess."""
    if stated is None and is_utf8(path):
        return path, "utf-8", []  # read in place, never copied
    data = path.read_bytes()
    encoding = _detect(data) if stated is None else stated
    target = scratch / "utf8"
    try:
        text = data.decode(encoding)
        target.write_bytes(text.encode())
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
    encoding = codecs.lookup(encoding).name
    notices = []
    if stated is None and encoding != "utf-16" and (example := _NOT_ASCII.search(text)):
        around = text[max(example.start() - 10, 0) : example.start() + 20]
        message = f"Read the text as {encoding}, as in {quoted(around)}. If that looks wrong, set encoding."
        notices.append(Notice(code="encoding_guessed", message=message))
    return target, encoding, notices


def _detect(data: bytes) -> str:
    # The default threshold declines files in which a word like "côté" fills a column.
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5).best()
    if match is None:
        raise InvalidInput(
            "unknown_encoding",
            "The file is no table, or is not in UTF-8, UTF-16, Windows-1252, GB18030 or Shift-JIS. "
            "Send CSV, Parquet or xlsx; for other text, name its encoding, such as encoding=cp1251.",
        )
    return match.encoding


def refuse_other_content(start: str) -> None:
    """Refuse, by the start of its text, a file that is plainly no table."""
    if len(_CONTROL.findall(start)) > 1 + len(start) / 20:
        raise not_a_table("it is binary (or UTF-16 with no byte-order mark, which needs encoding=utf-16-le)")
    for name, pattern in _OTHER_FORMATS.items():
        if pattern.match(start):
            raise not_a_table(f"it looks like {name}")
