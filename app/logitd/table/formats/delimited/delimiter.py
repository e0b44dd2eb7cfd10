"""Which character separates the cells."""

import re
from collections import Counter

from logitd.common.errors import InvalidInput, quoted
from logitd.table.formats.delimited.records import is_comment
from logitd.table.options import ReadOptions
from logitd.table.values.cells import name_key, parse_number

_MARKS = "\t;|,"  # on a tie, the one less likely to be part of a value
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_QUOTED = re.compile(r'"(?<![^\s,;|]")(?:[^"]|"")*+"')
_ESCAPED_QUOTE = re.compile(r'\\"(?![,;|\t\r\n])')  # before a delimiter it may as well end a path
_MASK = "\0"  # stands for a quoted cell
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
    if options.quoting != "none":
        text = _QUOTED.sub(_MASK, _ESCAPED_QUOTE.sub("", text))
    return _likeliest([line for line in re.split("[\r\n]", text) if line.strip()])


def _stated(typed: str) -> str:
    delimiter = _NAMED.get(typed.lower(), typed)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise InvalidInput(
            "invalid_delimiter",
            f"delimiter is {quoted(typed)}. Use one character other than a quote, or 'tab' or 'space'.",
        )
    return delimiter


def _likeliest(lines: list[str]) -> str:
    splits = {mark: [line.split(mark) for line in lines] for mark in _MARKS}
    regularity = {mark: _regularity(rows) for mark, rows in splits.items()}
    if not _is_outside_numbers(max(regularity, key=regularity.__getitem__), lines):
        splits[" "] = [line.split() for line in lines]
        regularity[" "] = _regularity(splits[" "])
    best = max(regularity.values())
    tied = [mark for mark in splits if regularity[mark] == best]
    if not best or len(tied) == 1:
        return tied[0] if best else ","
    merits = {mark: _merit(splits[mark]) for mark in tied}
    tied = [mark for mark in tied if merits[mark] == max(merits.values())]
    if tied == [",", " "]:
        raise InvalidInput(
            "ambiguous_delimiter",
            f"Lines such as {quoted(lines[0].replace(_MASK, '...'))} could be split at commas or at spaces. "
            "Set delimiter to 'comma' or 'space'.",
        )
    return tied[0]


def _regularity(rows: list[list[str]]) -> float:
    """The share of rows that have the commonest number of cells; 0 if few are split at all."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if 3 * widths.total() < len(rows):
        return 0
    return max(widths.values(), default=0) / max(len(rows), 1)


def _is_outside_numbers(mark: str, lines: list[str]) -> bool:
    """Whether most lines hold the mark other than in a number. Then their spaces are just spaces."""
    n_marked = sum(
        any(mark in word and (word[-1] == mark or parse_number(word) is None) for word in line.split(" "))
        for line in lines
    )
    return 3 * n_marked > 2 * len(lines)


def _merit(rows: list[list[str]]) -> tuple[int, bool, int]:
    """The right delimiter leaves no quotes in the middle of a cell, and cuts out numbers."""
    n_misquoted = sum(_MASK in cell and cell.strip() != _MASK for row in rows for cell in row)
    are_numbers = [parse_number(cell) is not None for row in rows[-5:] for cell in row if cell.strip()]
    return -n_misquoted, all(are_numbers), sum(are_numbers)
