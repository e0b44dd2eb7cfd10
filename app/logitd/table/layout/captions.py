"""Rows under the header that describe the columns: units, types, question texts, a line of dashes.

Such a row has nothing in common with the data under it, and says something that data would not.
One cell that could be a value of its column makes a row data.
"""

import re
from collections.abc import Sequence

from logitd.table.layout.header import is_value
from logitd.table.layout.sample_column import SampleColumn
from logitd.table.options import ReadOptions
from logitd.table.values.cells import is_missing_word, name_key

_MOST_CAPTIONS = 4
_RULE = re.compile(r"[:+ ]*--[-:+ ]*")  # from a database's shell, or in Markdown
_UNITS = (
    r"[%‰$€£¥]|°[cfk]?|usd|eur|gbp|[kmμunc]?(?:g|m|l|s|mol|pa|hz|wh?|v)[23]?(?:/[\w^²³]+)?|mmhg|bpm|ppm|lbs?|ft"
    r"|(?:year|yr|month|week|day|hour|minute|min|second|sec|point|count|unit|dollar|euro|degree)s?|percent|h"
)
_TYPES = (
    r"u?(?:int|float)\d*|integer|double|real|decimal|num(?:ber|eric)?|str(?:ing)?|text|(?:var)?char(?:acter)?"
    r"|bool(?:ean)?|logical|binary|factor|categor(?:y|ical)|nominal|ordinal|object|date(?:time)?\S*|time"
    r"|continuous|discrete|[cdt]|class|meta|ignore|weight"  # the last line is Orange's
)
_CAPTION = re.compile(rf"{_UNITS}|{_TYPES}|<[a-z]+\d*>|\[\D.*\]|\(\D.*\)|\{{.importid.*|.* .*\?", re.DOTALL)
_SURVEY_CAPTION = re.compile(r"(?:open-ended )?response")  # SurveyMonkey's
# What people and programs write for a number that they lack, and numbers that are bounded or have a unit.
_STANDS_FOR_NUMBER = re.compile(
    r"\W*|.*\b(?:no[nt]?|unknown|missing|refused|declined|pending|error|know|inf|n\W?[adr])\b.*|[#.\\].*"
    r"|(?:[<>≤≥~=] ?)*[-+]?[\d.,:]+ ?[^\W\d]*\+?"
)


def count_captions(header: Sequence[str], under: Sequence[Sequence[str]], options: ReadOptions) -> int:
    """How many of the rows `under` the header come before the data. Empty ones among them count."""
    filled = [(place, row) for place, row in enumerate(under) if any(map(str.strip, row))]
    rows, n_captions = [row for _, row in filled], 0
    for index, (place, row) in enumerate(filled[:_MOST_CAPTIONS]):
        is_rule = len(header) > 1 and _RULE.fullmatch(" ".join(row))
        if not is_rule and _evidence(row, header, rows[index + 1 :], options) < (1 if n_captions else 2):
            break
        n_captions = place + 1
    return n_captions


def _evidence(
    row: Sequence[str], header: Sequence[str], below: Sequence[Sequence[str]], options: ReadOptions
) -> float:
    """Each column's evidence that the row is a caption, summed. 0 if any column could have its cell."""
    if len(row) > len(header) or any(map(is_value, row)):
        return 0
    if set(row) == {"-", ""} and not any("-" in other for other in below):  # units, where no column has one
        return 2
    evidence, words_over_numbers, n_new_levels = 0, set(), 0
    for position, key in enumerate(map(name_key, row)):
        if is_missing_word(key, options.missing) or key == "-":
            continue
        column = SampleColumn.of(below, position, options.missing)
        if key in column.keys:
            if column.keys == {key} and column.has_gaps:  # a tick box, whose label is also its value
                continue
            return 0
        if len(key) == 1 and column.has_levels and all(len(level) == 1 for level in column.keys):
            if key not in "cd" or len(set(row) - {"c", "d", ""}) > 0:  # Orange's types
                return 0
            n_new_levels += 1
        elif _SURVEY_CAPTION.fullmatch(key):
            evidence += 1 if row[0] else 2  # its first columns are the respondent's, and have no caption
        elif (column.has_values or column.has_levels) and _describes(key, header[position], column):
            evidence += 2 if column.has_values else 1
        elif column.has_values and not _STANDS_FOR_NUMBER.fullmatch(key):
            words_over_numbers.add(key)
        else:
            n_new_levels += column.has_levels
    return evidence + len(words_over_numbers) + (n_new_levels / 2 if evidence or words_over_numbers else 0)


def _describes(key: str, name: str, column: SampleColumn) -> bool:
    """Whether this is a unit, a type, a question, the column's name respelled, or a list of its levels."""
    words = re.findall(r"[^\W_]+", key)
    is_name = key != name_key(name) and "".join(words) == "".join(re.findall(r"[^\W_]+", name_key(name)))
    lists_levels = 1 < len(column.keys) <= len(words) and column.keys <= set(words)
    is_long = column.has_levels and len(words) > 2 + 2 * max(len(level.split()) for level in column.keys)
    return bool(_CAPTION.fullmatch(key)) or is_name or lists_levels or is_long
