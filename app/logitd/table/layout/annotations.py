"""Rows that annotate a table: captions under its header, and notes under its last row.

A file that is read for a model keeps every row that the model could score, or its answers would shift.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from logitd.table.layout.sample import RowCells, SampleColumn, are_blank, is_value
from logitd.table.options import ReadOptions
from logitd.table.values.cells import PADDING, is_missing_word, name_key

_MOST_CAPTIONS = 4
_RULE = re.compile(r"[:+ ]*--[-:+ ]*")  # from a database's shell, or in Markdown
_UNITS = (
    r"[%‰$€£¥]|°[cfk]?|usd|eur|gbp|[kmμunc]?(?:g|m|l|s|mol|pa|hz|wh?|v)[23]?(?:/[\w^²³]+)?|mmhg|bpm|ppm|lbs?|ft"
    r"|(?:year|yr|month|week|day|hour|minute|min|second|sec|point|count|unit|dollar|euro|degree)s?|percent|h"
)
_TYPES = (
    r"u?(?:int|float)\d*|integer|double|real|decimal|num(?:ber|eric)?|str(?:ing)?|text|(?:var)?char(?:acter)?"
    r"|bool(?:ean)?|logical|binary|factor|categor(?:y|ical)|nominal|ordinal|object|date(?:time)?\S*|time"
    r"|continuous|discrete|[cdt]|class|meta|ignore|weight"  # The last line is Orange's.
)
_UNIT_OR_TYPE = re.compile(rf"{_UNITS}|{_TYPES}|<[a-z]+\d*>|\[\D.*\]|\(\D.*\)", re.DOTALL)
_QUESTION = re.compile(r"\{.importid.*|.* .*\?", re.DOTALL)  # Qualtrics' two rows
_SURVEY_CAPTION = re.compile(r"(?:open-ended )?response")  # SurveyMonkey's
_NO_LEVEL = re.compile(r"-|[(\[<](?:not? [a-z]+|none|unknown|other|blank|empty|missing|null|n/a)[)\]>]")
# What people and programs write for a number that they lack, and numbers that are bounded or have a unit.
_STANDS_FOR_NUMBER = re.compile(
    r"\W*|.*\b(?:no[nt]?|unknown|missing|refused|declined|pending|error|know|inf|n\W?[adr])\b.*|[#.\\].*"
    r"|(?:[<>≤≥~=] ?)*[-+]?[\d.,:]+ ?[^\W\d]*\+?"
)

MOST_NOTE_ROWS = 50
ROW_COUNT = re.compile(r"\(\d+ rows?(?: affected)?\)|[Nn] ?= ?\d+")  # from psql, sqlcmd and authors
_NOTE_START = re.compile(r"[*†©]|# |// |[^\W\d][^:]{0,60}[:：](?:\s|$)")
_CLOSING_LINE = re.compile(rf"[-=+_*`]{{3,}}|{ROW_COUNT.pattern}")
_WORD = re.compile(r"[^\W\d_]{2}")
_FEWEST_WORDS_IN_A_SENTENCE = 4


def count_captions(header: RowCells, under: Sequence[RowCells], options: ReadOptions) -> int:
    """How many rows `under` the header give units, types or questions. Empty ones among them count."""
    filled = [(place, row) for place, row in enumerate(under) if any(map(str.strip, row))]
    rows, n_captions = [row for _, row in filled], 0
    for index, (place, row) in enumerate(filled[:_MOST_CAPTIONS]):
        is_rule = len(header) > 1 and _RULE.fullmatch(" ".join(row))
        if not is_rule and _evidence(row, header, rows[index + 1 :], options) < (1 if n_captions else 2):
            break
        n_captions = place + 1
    return n_captions


def _evidence(row: RowCells, header: RowCells, below: Sequence[RowCells], options: ReadOptions) -> float:
    """The evidence of all columns that the row is a caption. One cell that could be data makes it 0."""
    if len(row) > len(header) or any(map(is_value, row)):
        return 0
    if set(row) == {"-", ""} and not any("-" in other for other in below):  # No column has a unit.
        dashed = (SampleColumn.of(below, position) for position, cell in enumerate(row) if cell)
        return 2 if not options.is_for_model or any(column.has_values for column in dashed) else 0
    evidence, words_over_numbers, n_new_levels, may_skip = 0, set(), 0, not options.is_for_model
    for position, key in enumerate(map(name_key, row)):
        if is_missing_word(key, options.missing) or _NO_LEVEL.fullmatch(key):
            continue
        column = SampleColumn.of(below, position, options.missing)
        may_skip = may_skip or column.has_values  # A model cannot read a word there.
        if key in column.keys:
            if len(column.keys) == 1 and column.has_gaps:  # A tick box's label is also its value.
                continue
            return 0
        if len(key) == 1 and column.has_levels and all(len(level) == 1 for level in column.keys):
            if not set(row) <= {"c", "d", ""}:  # Orange's types
                return 0
            n_new_levels += 1
        elif _SURVEY_CAPTION.fullmatch(key):
            evidence += 1 if row[0] else 2  # The first columns are the respondent's, and have no caption.
            may_skip = True
        elif (column.has_values or column.has_levels) and _describes(key, header[position], column):
            evidence += 2 if column.has_values else 1
            may_skip = may_skip or _QUESTION.fullmatch(key) is not None
        elif column.has_values and not _STANDS_FOR_NUMBER.fullmatch(key):
            words_over_numbers.add(key)
        else:
            n_new_levels += column.has_levels
    evidence += len(words_over_numbers)
    return evidence + n_new_levels / 2 if evidence and may_skip else 0


def _describes(key: str, name: str, column: SampleColumn) -> bool:
    """Whether this is a unit, a type, a question, the column's name respelled, or a list of its levels."""
    words = re.findall(r"[^\W_]+", key)
    is_name = key != name_key(name) and "".join(words) == "".join(re.findall(r"[^\W_]+", name_key(name)))
    lists_levels = 1 < len(column.keys) <= len(words) and set(column.keys) <= set(words)
    is_long = column.has_levels and len(words) > 2 + 2 * max(len(level.split()) for level in column.keys)
    is_usual_caption = bool(_UNIT_OR_TYPE.fullmatch(key) or _QUESTION.fullmatch(key))
    return is_usual_caption or is_name or lists_levels or is_long


def find_notes(
    rows_from_end: Iterable[RowCells], sample: Sequence[RowCells], width: int, options: ReadOptions
) -> tuple[int, int]:
    """How many notes end the table, and how many rows they take with the empty ones between and after them.

    Three things can mark a note: it lacks a row's cells, an empty row sets it off, and it is unlike the
    cells of the first column. It takes two, since each alone is also true of some rows of data.
    """
    tail: list[RowCells] = []
    for row in islice(rows_from_end, MOST_NOTE_ROWS):
        if width == 1 or not (are_blank(row) or _may_be_note(row, width)):
            break
        tail.append(row)
    if all(map(are_blank, tail)):
        return 0, 0
    starts = {row[0] for row in tail if row}  # A small table's sample ends in these very rows.
    first_column = SampleColumn.of([row for row in sample if row[0] not in starts], 0)
    last_empty = max((place for place, row in enumerate(tail) if are_blank(row)), default=-1)
    notes = []
    for place, row in enumerate(tail):
        if not are_blank(row):
            can_be_scored = options.is_for_model and len(row) == width and not first_column.has_values
            lacks_cells, is_set_off = len(row) != width or are_blank(row[1:]), place < last_empty
            n_signs = sum([lacks_cells, is_set_off, _is_unlike(row[0], first_column)])
            if n_signs < 2 or (can_be_scored and not is_set_off):
                break
            notes.append(place)
    return len(notes), notes[-1] + 1 if notes else 0


def is_sentence(row: RowCells, sample: Sequence[RowCells], is_spaced_oddly: bool) -> bool:
    """Whether a line that has a space after each delimiter is prose, since its parts do not fit the columns."""
    misfit = int(is_spaced_oddly)
    for position, cell in enumerate(row):
        if (column := SampleColumn.of(sample, position)).keys[name_key(cell)] > 1:
            misfit -= 2
        elif column.has_values:
            misfit += -1 if is_value(cell) or is_missing_word(cell) else 1
    return misfit > 0 and any(len(cell.split()) > 1 for cell in row)


def _may_be_note(row: RowCells, width: int) -> bool:
    first = row[0].strip(PADDING)
    is_row_count = ROW_COUNT.fullmatch(first) and are_blank(row[1:])
    if is_row_count or (len(row) == 1 and _CLOSING_LINE.fullmatch(first)):
        return True
    if not _WORD.search(first) or is_value(first) or is_missing_word(first):
        return False
    if are_blank(row[1:]):
        return len(row) == 1 or " " in first or _reads_as_note(first)
    # A sentence may hold the delimiter, and a label may have a number beside it.
    return sum(map(is_value, row)) <= 1 and (_reads_as_note(first) or (" " in first and len(row) != width))


def _is_unlike(cell: str, column: SampleColumn) -> bool:
    if column.has_values:
        return True
    return bool(column.keys) and _reads_as_note(cell) and not any(map(_reads_as_note, column.keys))


def _reads_as_note(text: str) -> bool:
    is_long = len(text.split()) >= _FEWEST_WORDS_IN_A_SENTENCE
    return is_long or bool(_NOTE_START.match(text) or _CLOSING_LINE.fullmatch(text))
