"""Where the rows of data start in a text file or a sheet: after titles, a header and captions, if it has any.

Whether a row is a title or a header is judged against the rows below it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice, pairwise

from logitd.common.errors import InvalidInput, Notice, listed
from logitd.table.layout.annotations import count_captions
from logitd.table.layout.sample import FileRow, RowCells, are_blank, are_mostly_values, is_value, usual_width
from logitd.table.options import ReadOptions
from logitd.table.refusals import no_rows, skipped
from logitd.table.values.cells import is_missing_word, name_key, parse_number
from logitd.table.values.prose import sentence_words

_MOST_TEXT_COLUMNS = 3
_LABEL_NAME = re.compile(r".*(?:label|class|category|intent|target|topic|name|id)s?")

# Skips a number of rows from a given line on, and samples those after them. None if the file is too short.
RowsAfter = Callable[[int, int], list[FileRow] | None]


@dataclass(frozen=True)
class TableLayout:
    names: list[str] | None  # `width` of them; None with no header
    width: int  # the cells in a row of data
    first_line: int  # where the data start
    sample: list[list[str]]  # the first rows of data
    notices: list[Notice]
    skip_rows: int  # rows under the header that are not data


def find_layout(
    first_rows: list[FileRow], sample_from: RowsAfter, options: ReadOptions, unit: str = "line"
) -> TableLayout:
    rows = [row for row in first_rows if not row.is_blank]
    if not rows:
        raise no_rows()
    width, notices = _width(rows), []
    start, has_header = _find_start(rows, width, options, unit)
    if start:
        notices.append(skipped("lines_skipped", f"title or comment {unit}", start, f"{unit} {rows[0].line}"))
    first = rows[start]
    under = [row for row in first_rows if row.line > first.line or (row is first and not has_header)]
    n_skipped = options.skip_rows
    if n_skipped is None:
        n_skipped = count_captions(first.cells, [row.cells for row in under], options) if has_header else 0
    if n_skipped and under:
        place = f"{unit} {under[0].line} ({listed(under[0].cells, 4)})"
        notice = skipped("lines_skipped", "row", n_skipped, place)
        if options.skip_rows is None:
            notice["message"] += " Such rows describe the columns. If they are data, set skip_rows=0."
        notices.append(notice)
        if (after := sample_from(under[0].line, n_skipped)) is None:
            raise InvalidInput(
                "too_few_rows", f"skip_rows={n_skipped} is more than the file has. Lower it, or leave it out."
            )
        under, width = after, _width([first, *(row for row in after if not row.is_blank)])
    if not under:
        raise no_rows()
    body = [row for row in under if not row.is_blank]
    names, has_row_names = _read_names(first.cells, body, width) if has_header else (None, False)
    if has_row_names:
        message = "The header is one name short, as R writes it, so the first column was read as row names."
        notices.append(Notice(code="row_names", message=message))
    sample = [row.cells for row in body]
    return TableLayout(names, len(names) if names else width, under[0].line, sample, notices, n_skipped)


def _width(rows: list[FileRow]) -> int:
    return usual_width([row.cells for row in rows if not row.is_comment] or [row.cells for row in rows])


class _Verdict(Enum):
    HEADER = auto()
    PROBABLY_HEADER = auto()  # all words, and nothing below resembles them
    DATA = auto()
    UNCLEAR = auto()


def _find_start(rows: list[FileRow], width: int, options: ReadOptions, unit: str) -> tuple[int, bool]:
    """How many titles and comments lie above the table, and whether it has a header.

    `rows` are the file's first that are not blank. `unit` is what messages call one: a line or a row.
    """
    start = _count_titles(rows, width, options)
    if _reads_as_comment(rows[start]) and start < len(rows) - 1:
        if _is_commented_header(rows, start, options, unit):
            return start, True
        start += 1
    if options.header is not None:
        return start, options.header
    verdict = _judge(rows[start:], options)
    if verdict is _Verdict.UNCLEAR and not options.skip_rows:  # Whoever sets skip_rows has a header in mind.
        raise _ambiguous_header(rows[start], "data", unit)
    return start, verdict is not _Verdict.DATA


def _read_names(header: list[str], body: list[FileRow], width: int) -> tuple[list[str], bool]:
    """The columns' names, and whether an empty one was put first, for the row names that R writes."""
    names = _uncommented(header)
    rows = [row for row in body if len(row.cells) == width]
    narrower = min(width, len(names))
    if all(are_blank(cells[narrower:]) for cells in [names, *(row.cells for row in rows)]):
        return (names + [""] * width)[:width], False  # The widths differ only by trailing delimiters.
    if len(names) == width - 1 and _start_with_row_names(rows):
        return ["", *names], True
    return names, False


def _start_with_row_names(rows: list[FileRow]) -> bool:
    """R's row names are distinct, and in quotes by default."""
    firsts = [row.cells[0] for row in rows]
    if len(set(firsts) - {""}) < len(rows):
        return False
    if all(row.text.startswith('"') for row in rows):
        return True
    if len(rows) < 3:
        return False
    if not all(map(str.isdecimal, firsts)):
        return not any(map(is_value, firsts))
    # Numbers in no order may be the first halves of numbers that were split at a decimal comma.
    ascend = firsts == sorted(firsts, key=lambda number: (len(number), number))
    return ascend or not all(re.match(r"\d+,\d+,", row.text) for row in rows)


def _count_titles(rows: list[FileRow], width: int, options: ReadOptions) -> int:
    start = 0
    while start < len(rows) - 1 and _is_title(rows[start], rows[start + 1], width, options):
        start += 1
    is_filled = not rows[start].is_comment and rows[start].n_filled == width
    if options.header is False or is_filled:
        return start
    # Export details and group names give way to the first full row, if that is a header.
    n_used = max(row.n_filled for row in rows[len(rows) // 2 :][:10])
    full = next((i for i in range(start, len(rows) - 1) if _is_full(rows[i], n_used, width)), start)
    if full == start or any(map(is_value, rows[full].cells)):
        return start
    verdict = _judge(rows[full:], options)
    are_sparse = all(row.is_comment or 2 * row.n_filled <= width for row in rows[start:full])
    is_header = verdict is _Verdict.HEADER or (verdict is _Verdict.PROBABLY_HEADER and are_sparse)
    return full if is_header else start


def _is_title(row: FileRow, following: FileRow, width: int, options: ReadOptions) -> bool:
    """A comment counts as a title too."""
    first = row.cells[0]
    if row.is_comment and len(row.cells) != width:
        return True
    # A row that fits the table may be its header (`# x,y`, `#,name`) or its data (`#ff0000,1`).
    if _reads_as_comment(row) and _reads_as_comment(following):
        return True
    if width == 1 or row.n_filled > 1 or not first or is_value(first):
        return False
    return len(row.cells) == 1 or (width > 2 and options.header is not False)


def _is_full(row: FileRow, n_used: int, width: int) -> bool:
    n_needed = n_used - 1 if are_blank(row.cells[:1]) else n_used  # An index column may have no name.
    may_be_comment = row.is_comment and " " in row.cells[0]
    return not may_be_comment and n_needed <= row.n_filled <= width


def _reads_as_comment(row: FileRow) -> bool:
    """`#,name` and `#ff0000,1` do not."""
    return row.cells[0].startswith("# ") or (row.cells[0] == "#" and row.n_filled == 1)


def _is_commented_header(rows: list[FileRow], start: int, options: ReadOptions, unit: str) -> bool:
    """Whether a comment as wide as the table names its columns, as in NumPy's `# x,y`."""
    if options.header is not None:
        return options.header
    names = _uncommented(rows[start].cells)
    if options.is_for_model:
        return _has_known_names(names, options)
    if rows[start].n_filled == 1 < len(names):
        return False
    follows_comment = start > 0 and rows[start - 1].is_comment
    if follows_comment or any(len(name.split()) > 1 or is_value(name) for name in names):
        raise _ambiguous_header(rows[start], "a comment", unit)
    return True


def _uncommented(cells: list[str]) -> list[str]:
    return [cells[0].removeprefix("# ") if cells[0][2:].strip() else cells[0], *cells[1:]]


def _ambiguous_header(row: FileRow, otherwise: str, unit: str) -> InvalidInput:
    return InvalidInput(
        "ambiguous_header",
        f"{unit.capitalize()} {row.line} ({listed(row.cells, 5)}) could be column names or {otherwise}. "
        "Set header=true or header=false.",
    )


def _judge(rows: list[FileRow], options: ReadOptions) -> _Verdict:
    """Whether the first of these rows is a header."""
    first, *below = (row.cells for row in rows)
    if _has_known_names(first, options):
        return _Verdict.HEADER
    verdict = _judge_by_content(first, below, options.missing)
    is_unsure = verdict in (_Verdict.PROBABLY_HEADER, _Verdict.UNCLEAR)
    return _Verdict.DATA if is_unsure and options.is_for_model and not _n_known(first, options) else verdict


def _has_known_names(row: RowCells, options: ReadOptions) -> bool:
    return options.is_for_model and 2 * _n_known(row, options) > min(len(options.known_names), len(row))


def _n_known(row: RowCells, options: ReadOptions) -> int:
    return len(set(map(name_key, options.known_names)).intersection(map(name_key, row)))


def _judge_by_content(row: RowCells, below: Sequence[RowCells], missing: Sequence[str]) -> _Verdict:
    values = [cell for cell in row if is_value(cell)]
    worded = {cell for cell in set(row).difference(values) if not is_missing_word(cell, missing)}
    words = [(position, name_key(cell)) for position, cell in enumerate(row) if cell in worded]
    words_over_values = (
        key
        for position, key in words
        if _has_values(position, below, missing) and key not in _keys_under(position, below, missing)
    )
    if not values:
        if any(words_over_values):
            return _Verdict.HEADER
        others = [other for other in below if not _repeats(other, row)]
        if len(others) < len(below) and _judge_by_content(row, others, missing) is _Verdict.HEADER:
            n_numeric = sum(_has_values(position, others, missing) for position in range(len(row)))
            return _Verdict.HEADER if n_numeric > 1 else _Verdict.UNCLEAR
        if _is_text_among_texts(row, below):
            return _Verdict.DATA
        return _judge_words([(key, list(_keys_under(position, below, missing))) for position, key in words])
    if n_words := len(list(words_over_values)):
        # Years and wavelengths make names too, but those come in order.
        numbers = [number for value in values if (number := parse_number(value)) is not None]
        is_header = n_words >= len(values) or all(a < b for a, b in pairwise(numbers))
        return _Verdict.HEADER if is_header else _Verdict.UNCLEAR
    return _Verdict.HEADER if _are_numbered(values) and not _could_be_counts(row, below) else _Verdict.DATA


def _is_text_among_texts(row: RowCells, below: Sequence[RowCells]) -> bool:
    """Whether the row is a sentence over sentences, with labels that are known below or as rare as others there.

    A survey's header has sentences too, but they ask where the rows answer, and its other names are no levels.
    """
    if len(row) > _MOST_TEXT_COLUMNS or not any(map(sentence_words, row)):
        return False
    has_text = False
    for position, cell in enumerate(row):
        cells = [other[position] for other in below if position < len(other) and other[position]]
        counts = Counter(cells)
        if sentence_words(cell) and 2 * sum(map(bool, map(sentence_words, counts))) > len(cells):
            if _is_question(cell) and 10 * sum(map(_is_question, cells)) < len(cells):
                return False
            has_text = True
        elif cell not in counts and (_LABEL_NAME.fullmatch(name_key(cell)) or 1 not in counts.values()):
            return False
    return has_text


def _is_question(cell: str) -> bool:
    return cell.rstrip().endswith(("?", "？", ":"))


def _repeats(row: RowCells, header: RowCells) -> bool:
    """Joined files each bring their header, and perhaps a byte-order mark, which hides a quote after it."""
    return [row[0].lstrip("\ufeff").strip('"'), *row[1:]] == list(header)


def _judge_words(columns: list[tuple[str, list[str]]]) -> _Verdict:
    """Takes each word with the cells under it. In a column of few levels, a value recurs and a name does not."""
    recurs = [word in cells for word, cells in columns if word in cells or 2 * len(set(cells)) <= len(cells)]
    if 3 * sum(recurs) <= len(recurs):
        return _Verdict.PROBABLY_HEADER
    repeats_itself = len({word for word, _ in columns}) < len(columns)
    return _Verdict.DATA if all(recurs) or repeats_itself else _Verdict.UNCLEAR


def _keys_under(position: int, below: Sequence[RowCells], missing: Sequence[str] = ()) -> Iterator[str]:
    cells = (row[position] for row in below if position < len(row))
    return (name_key(cell) for cell in cells if not is_missing_word(cell, missing))


def _has_values(position: int, below: Sequence[RowCells], missing: Sequence[str]) -> bool:
    return are_mostly_values(list(islice(_keys_under(position, below, missing), 7)))


def _are_numbered(values: list[str]) -> bool:
    """Whether these run 0, 1, 2, as pandas names columns, or from one year to the next."""
    keys = [name_key(value) for value in values]
    starts = [0, int(keys[0])] if len(keys[0]) == 4 and keys[0].isdecimal() else [0]
    return len(keys) > 1 and any(keys == [str(start + i) for i in range(len(keys))] for start in starts)


def _could_be_counts(row: RowCells, below: Sequence[RowCells]) -> bool:
    """Whether whole numbers of about the same size follow, so that the row's run may be chance."""
    for position, first in enumerate(map(parse_number, row)):
        numbers = filter(None, map(parse_number, _keys_under(position, below)))
        if first is not None and any(number % 1 or abs(number - first) > 100 for number in numbers):
            return False
    return True
