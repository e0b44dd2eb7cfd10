"""Which character separates the cells."""

import re
from collections import Counter

from logitd.errors import InvalidInput, quoted
from logitd.table.cells import name_key, parse_number
from logitd.table.options import ReadOptions
from logitd.table.records import is_comment, split_records

_MARKS = "\t;|,"  # on a tie, the one less likely to be part of a value
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_MARK = re.compile(f"[{_MARKS}]")
_QUOTED = re.compile(r'"[^"]*"')
_LINES = 30


def hinted_delimiter(first_line: str) -> str | None:
    """The delimiter that a `sep=;` line announces."""
    match = _EXCEL_HINT.fullmatch(first_line)
    return match[1] if match else None


def choose_delimiter(lines: list[str], options: ReadOptions) -> str:
    if options.delimiter is not None:
        return _stated(options.delimiter)
    if hint := hinted_delimiter(lines[0]):
        return hint
    lines = ([line for line in lines if not is_comment(line) and line.strip()] or lines)[:_LINES]
    text = "".join(lines)
    if name_key(lines[0]) in map(name_key, options.known_names):  # a single column
        return next((mark for mark in _MARKS if mark not in text), ",")
    candidates = _MARKS if _leaves_marks(text) else _MARKS + " "
    splits = {mark: _split(lines, mark) for mark in candidates if mark in text}
    regularity = {mark: _regularity(rows) for mark, rows in splits.items()}
    best = max(regularity.values(), default=0)
    if not best:
        return ","
    tied = [mark for mark in splits if regularity[mark] == best]
    return tied[0] if len(tied) == 1 else max(tied, key=lambda mark: _share_of_numbers(splits[mark]))


def _stated(typed: str) -> str:
    delimiter = _NAMED.get(typed.lower(), typed)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise InvalidInput(
            "invalid_delimiter",
            f"delimiter is {quoted(typed)}. Use one character other than a quote, or 'tab' or 'space'.",
        )
    return delimiter


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    return [record.cells for record in split_records(lines, delimiter, strict=False)]


def _regularity(rows: list[list[str]]) -> float:
    """The share of rows that have the commonest number of cells; 0 if few are split at all."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if 3 * widths.total() < len(rows):
        return 0
    return max(widths.values()) / len(rows)


def _leaves_marks(text: str) -> bool:
    """Whether most lines, split at spaces, hold a likelier delimiter outside their quotes and numbers."""
    lines = _QUOTED.sub("", text).splitlines()
    n_marked = sum(
        any(_MARK.search(word) and parse_number(word) is None for word in line.split(" ")) for line in lines
    )
    return 2 * n_marked >= len(lines)


def _share_of_numbers(rows: list[list[str]]) -> float:
    cells = [cell for row in rows[-5:] for cell in row]
    return sum(parse_number(cell) is not None for cell in cells) / len(cells)
