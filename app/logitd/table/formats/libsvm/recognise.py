"""Telling a LIBSVM file from a table whose cells have colons, such as times and ratios."""

import codecs
import re
from itertools import pairwise

NAMES = ("x", "y")  # of its columns: the entries and the label
NUMBER = rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|(?i:nan|inf(?:inity)?))"

# These let through what the parser refuses with a better message: several labels, and negative indexes.
_LABELS = rb"%b(?:,%b)*+(?!\S)" % (NUMBER, NUMBER)
_ROW = re.compile(rb"\s*+(?:%b)?(?:\s*+(?:qid|-?\d++):%b(?!\S))*+\s*+" % (_LABELS, NUMBER))
_FIRST_ROW = re.compile(rb"(?:\s|#[^\r\n]*+)*+(?:%b|(?:qid|-?\d++):)" % _LABELS)
_ROW_START = re.compile(rb"\s*+(?:%b\s++)?(?:qid|-?\d++):[^\s,;|]*+(?!\S)" % _LABELS)
_ONLY_LABELS = re.compile(rb"(?:\s*+%b(?!\S)[ \t]*+(?![^\r\n]))++\s*+" % NUMBER)
_PAIR = re.compile(rb"(?<!\S)(-?\d{1,18}):(\S+)")
_CLOCK = re.compile(rb"-?\d{1,3}:[0-5]\d(?:\.\d+)?")
_NO_RATIO = re.compile(rb":-|\d{5}:|:\d*\.\d{4}|^\s*\+1\s")
_LINES, _JUDGED_BYTES = 200, 2**13
_MANY_PAIRS = 5  # No table has so many columns of ratios, and nothing else but one of numbers.

_Pairs = list[tuple[bytes, bytes]]


def is_libsvm(start: bytes, is_expected: bool = False) -> bool:
    """By a file's first bytes. What could as well be a table is one, unless a model expects LIBSVM."""
    start = start.removeprefix(codecs.BOM_UTF8)
    if not _FIRST_ROW.match(start):
        return False
    if b":" not in start:  # Rows may have no entries.
        return is_expected and _ONLY_LABELS.fullmatch(start) is not None
    lines = [line.partition(b"#")[0] for line in start.splitlines()]
    if not start[-1:].isspace() and len(start) > 2**15:  # The last entry may be cut.
        lines[-1] = b" ".join(lines[-1].split()[:-1])
    lines = [line for line in lines if b":" in line or len(line.split()) > 1][:_LINES]
    if is_expected:
        return 0 < len(lines) <= 2 * sum(1 for line in lines if _ROW_START.match(line))
    lines = lines[: 1 + _JUDGED_BYTES * len(lines) // (sum(map(len, lines)) + 1)]
    sound = [line for line in lines if _ROW.fullmatch(line)]
    return 0 < len(lines) <= 2 * len(sound) and not _could_be_table(sound)


def _could_be_table(lines: list[bytes]) -> bool:
    rows: list[_Pairs] = [_PAIR.findall(line) for line in lines]
    indexes = [[int(index) for index, _ in row] for row in rows]
    width = max(map(len, rows))
    if width > 1 and all(row in (list(range(width)), list(range(1, width + 1))) for row in indexes):
        return False
    if any(b"qid:" in line for line in lines):
        return False
    if all(_CLOCK.fullmatch(b":".join(pair)) for row in rows for pair in row):
        return True
    if width >= _MANY_PAIRS or any(map(_NO_RATIO.search, lines)):
        return False
    if width == 1:
        return True
    has_tab_cells = len({line.count(b"\t") for line in lines}) == 1 and lines[0].count(b"\t") >= width
    if min(map(len, rows)) < width and not has_tab_cells:
        return False
    values = {value for row in rows for _, value in row}
    rise = all(a < b for row in indexes for a, b in pairwise(row))
    return not (rise and (width > 2 or values == {b"1"} or any(value[:2] == b"0." for value in values)))
