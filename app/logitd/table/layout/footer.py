"""Notes under a table, such as its source or a sum in a sentence."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from logitd.table.layout.header import is_value
from logitd.table.layout.layout import Layout
from logitd.table.layout.sample_column import SampleColumn
from logitd.table.values.cells import PADDING, is_missing_word

ROW_COUNT = re.compile(r"\(\d+ rows?(?: affected)?\)")  # from psql and sqlcmd

MOST_FOOTER_ROWS = 50
_NOTE_START = re.compile(r"[*†©]|# |// |[^\W\d][^:]{0,60}[:：](?:\s|$)")
_CLOSING_RULE = re.compile(r"[-=+_*`]{3,}")
_WORD = re.compile(r"[^\W\d_]{2}")
_FEWEST_WORDS_IN_A_SENTENCE = 4


def find_notes(rows_from_end: Iterable[Sequence[str]], layout: Layout) -> tuple[int, int]:
    """How many notes end the table, and how many rows they take with the empty ones between and after them.

    Three things can mark a note: it lacks a row's cells, an empty row sets it off, and it is unlike the
    cells of the first column. It takes two, since each alone is also true of some rows of data.
    """
    tail: list[Sequence[str]] = []
    for row in islice(rows_from_end, MOST_FOOTER_ROWS):
        if layout.width == 1 or not (_is_empty(row) or _may_be_note(row, layout.width)):
            break
        tail.append(row)
    if all(map(_is_empty, tail)):
        return 0, 0
    # A small table's sample ends in these very rows.
    starts = {row[0] for row in tail if row}
    first_column = SampleColumn.of([row for row in layout.sample if row[0] not in starts], 0)
    last_empty = max((place for place, row in enumerate(tail) if _is_empty(row)), default=-1)
    notes = []
    for place, row in enumerate(tail):
        if not _is_empty(row):
            lacks_cells = len(row) != layout.width or _is_empty(row[1:])
            if lacks_cells + (place < last_empty) + _is_unlike(row[0], first_column) < 2:
                break
            notes.append(place)
    return len(notes), notes[-1] + 1 if notes else 0


def _may_be_note(row: Sequence[str], width: int) -> bool:
    first = row[0].strip(PADDING)
    if len(row) == 1 and _CLOSING_RULE.fullmatch(first):
        return True
    if not _WORD.search(first) or is_value(first) or is_missing_word(first):
        return False
    if len(row) == 1:
        return True
    if _is_empty(row[1:]):
        return " " in first or _reads_as_note(first)
    # A sentence may hold the delimiter, and a label may have a number beside it.
    return sum(map(is_value, row)) <= 1 and (_reads_as_note(first) or (" " in first and len(row) != width))


def _is_unlike(cell: str, column: SampleColumn) -> bool:
    if column.has_values:
        return True
    return bool(column.keys) and _reads_as_note(cell) and not any(map(_reads_as_note, column.keys))


def _reads_as_note(text: str) -> bool:
    is_sentence = len(text.split()) >= _FEWEST_WORDS_IN_A_SENTENCE
    return is_sentence or bool(
        _NOTE_START.match(text) or ROW_COUNT.fullmatch(text) or _CLOSING_RULE.fullmatch(text)
    )


def _is_empty(row: Sequence[str]) -> bool:
    return not "".join(row).strip(PADDING)
