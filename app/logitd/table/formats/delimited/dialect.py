"""How a delimited file is written, and where its rows of data start and end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from typing import NamedTuple

from logitd.common.errors import Notice
from logitd.common.limits import Limits
from logitd.table.formats.delimited.delimiter import choose_delimiter, hinted_delimiter
from logitd.table.formats.delimited.guess import Guess, guess_types
from logitd.table.formats.delimited.quoting import RowShape, find_quoting, is_doubled
from logitd.table.formats.delimited.records import Record, is_comment, split_line, split_records
from logitd.table.formats.delimited.scan import Findings, Scan
from logitd.table.formats.delimited.text import Utf8
from logitd.table.formats.other_formats import refuse_other_text
from logitd.table.layout.footer import find_notes
from logitd.table.layout.header import is_value
from logitd.table.layout.layout import SAMPLE_ROWS, Layout, find_layout
from logitd.table.options import ReadOptions
from logitd.table.refusals import check_width, no_rows, skipped

_SAMPLE_CHARACTERS = 2**18  # long lines make a shorter sample
_FEWEST_SAMPLE_ROWS = 8
_MOST_SAMPLE_LINES = 10_000
_FOOTER_BYTES = 2**14


@dataclass(frozen=True)
class Dialect:
    """What is settled once for all of a file's rows."""

    delimiter: str
    quoting: str
    encoding: str
    layout: Layout
    guess: Guess
    is_padded: bool  # with a space after each delimiter
    has_cr_ends: bool


class Body(NamedTuple):
    """A file's rows of data, and how to read them."""

    rows: Scan
    end: int  # the byte at which notes under the table start, or else the file's size
    dialect: Dialect
    # Set if the quoting is only that of the first lines, and `confirmed` is still to be asked.
    shape: RowShape | None


def find_body(text: Utf8, options: ReadOptions, limits: Limits) -> Body:
    file, encoding, notices = text
    if not (lines := _first_lines(file.lines())):
        raise no_rows()
    sample = "".join(lines)
    refuse_other_text("".join(lines[:20])[:2000])
    typical = lines
    if options.skip_rows:  # those rows may be anything, and outnumber the others here
        typical = lines[:1] + _first_lines(islice(file.lines(), 1 + options.skip_rows, None))
    delimiter = choose_delimiter(typical, options)
    has_cr_ends = sample.count("\r") > sample.count("\r\n")  # of which the quick passes know nothing
    quoting, shape = options.quoting, None
    if quoting is None:
        quoting, shape = "double", RowShape(typical, delimiter)
        if has_cr_ends or not _starts_doubled(lines, shape):
            if has_cr_ends or not is_doubled(file, shape):
                quoting, own = find_quoting(file, shape)
                notices = notices + own
            shape = None

    n_hints = 1 if hinted_delimiter(lines[0]) else 0
    records = _records(lines[n_hints:], delimiter, quoting, 1 + n_hints)
    check_width(max((len(record.cells) for record in records), default=0) - 1, limits)  # 1 for a trailing one
    layout = find_layout(records, partial(_sample_from, file, delimiter, quoting), options)
    rows = file.from_line(layout.first_line)
    end, notes = _without_notes(rows, delimiter, quoting, layout)
    first_row = lines[layout.first_line - 1] if layout.first_line <= len(lines) else next(rows.lines())
    dialect = Dialect(
        delimiter,
        quoting,
        encoding,
        replace(layout, sample=[], notices=notices + layout.notices + notes),
        guess_types(layout, delimiter, options),
        is_padded=first_row.count(f"{delimiter} ") >= layout.width - 1,
        has_cr_ends=has_cr_ends,
    )
    return Body(rows, end, dialect, shape)


def confirmed(
    body: Body, text: Utf8, options: ReadOptions, limits: Limits, found: Findings | None = None
) -> Body:
    """The same body, unless later lines show another quoting than the first did."""
    if body.shape is None or is_doubled(body.rows, body.shape, found):
        return body
    quoting, notices = find_quoting(body.rows, body.shape)
    if quoting == "double":
        return body
    return find_body(text._replace(notices=text.notices + notices), replace(options, quoting=quoting), limits)


def _starts_doubled(lines: list[str], shape: RowShape) -> bool:
    """Whether the first lines leave no doubt. The very last of them may be cut off within a cell."""
    n_quotes = list(accumulate(line.count('"') for line in lines))
    late = range(len(lines), len(lines) * 3 // 4, -1)
    text = "".join(lines[: next((n for n in late if n_quotes[n - 1] % 2 == 0), None)])
    return ('"' not in text and "\\" not in text) or is_doubled(Scan.of_lines(text.encode()), shape)


def _first_lines(all_lines: Iterable[str]) -> list[str]:
    lines: list[str] = []
    n_rows = n_characters = 0
    for line in islice(all_lines, _MOST_SAMPLE_LINES):
        lines.append(line)
        n_characters += len(line)
        n_rows += not (is_comment(line) or line.isspace())
        if n_rows > (SAMPLE_ROWS if n_characters < _SAMPLE_CHARACTERS else _FEWEST_SAMPLE_ROWS):
            break
    return lines


def _records(lines: list[str], delimiter: str, quoting: str, first_line: int) -> list[Record]:
    records = split_records(lines, delimiter, quoting, first_line, strict=False)
    found = [Record(line, cells, lines[line - first_line]) for line, cells, _ in records]
    return [record.unwrapped() for record in found] if any('="' in line for line in lines) else found


def _sample_from(file: Scan, delimiter: str, quoting: str, line: int, n_skipped: int) -> list[Record] | None:
    records = split_records(file.from_line(line).lines(), delimiter, quoting, line, strict=False)
    last_skipped_and_next = list(islice(records, n_skipped - 1, n_skipped + 1))
    if len(last_skipped_and_next) < 2:
        return [] if last_skipped_and_next else None
    line = last_skipped_and_next[1].line
    return _records(_first_lines(file.from_line(line).lines()), delimiter, quoting, line)


def _without_notes(rows: Scan, delimiter: str, quoting: str, layout: Layout) -> tuple[int, list[Notice]]:
    """The byte at which the table ends, and a count of the notes after it."""
    size = len(rows.data)
    # The first of these lines is either cut or the table's first row.
    lines = rows.data[max(size - _FOOTER_BYTES, rows.start) :].splitlines(keepends=True)[1:]
    n_notes, n_rows = find_notes(_cells_from_end(lines, delimiter, quoting, layout.width), layout)
    if not n_notes:
        return size, []
    notice = skipped(
        "lines_skipped", "note", n_notes, f"line {rows.first_line + rows.count_lines() - n_rows}"
    )
    return size - sum(map(len, lines[-n_rows:])), [notice]


def _cells_from_end(lines: list[bytes], delimiter: str, quoting: str, width: int) -> Iterator[list[str]]:
    for data in reversed(lines):
        line = data.decode(errors="replace")
        if quoting != "none" and line.replace('\\"', "" if quoting == "backslash" else '"').count('"') % 2:
            return  # the end of a cell of several lines
        cells = split_line(line, delimiter, quoting)
        is_prose = delimiter == " " and len(cells) != width and 2 * sum(map(is_value, cells)) < len(cells)
        yield [line.strip()] if is_prose else cells
