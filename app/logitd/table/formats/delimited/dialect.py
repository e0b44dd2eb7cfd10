"""How a delimited file is written: its delimiter, its quoting, where its rows are, and which hold numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import polars as pl

from logitd.common.errors import InvalidInput, Notice, quoted
from logitd.common.limits import Limits
from logitd.table.columns.codes import may_be_dotted_codes
from logitd.table.formats.delimited.quoting import RowShape, find_quoting, is_doubled, starts_doubled
from logitd.table.formats.delimited.scan import Findings, Scan
from logitd.table.formats.delimited.splitting import split_line, split_rows
from logitd.table.formats.delimited.text import Utf8
from logitd.table.layout.annotations import find_notes, is_sentence
from logitd.table.layout.header import TableLayout, find_layout
from logitd.table.layout.sample import SAMPLE_ROWS, FileRow, is_comment, is_value
from logitd.table.options import ReadOptions
from logitd.table.refusals import check_width, no_rows, refuse_other_text, skipped
from logitd.table.values.cells import WRAPPED_TEXT, decimal_marks, look_like_lists, name_key, parse_number

_SAMPLE_CHARACTERS = 2**18  # Long lines make a shorter sample.
_FEWEST_SAMPLE_ROWS = 8
_MOST_SAMPLE_LINES = 10_000
_NOTE_BYTES = 2**14

_DELIMITERS = "\t;|,"  # A tie goes to the earlier one, which is less likely to stand inside a value.
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DELIMITER_LINES = 30
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)  # Excel's way to state a delimiter
_QUOTED_CELL = re.compile(r'"(?<![^\s,;|]")(?:[^"]|"")*+"')
_ESCAPED_QUOTE = re.compile(r'\\"(?![,;|\t\r\n])')  # Before a delimiter it may as well end a path.
_PROSE_MARK = re.compile(r"[,;] |(?<=\d),\d{3}(?= )")  # as in "Of 1,200 replies, 5 were late"
_MASK = "\0"  # stands for a quoted cell

# Each matches a whole sample column, one cell to a line.
_INTEGERS = re.compile(r"(?: *(?:-?(?:0|[1-9][0-9]{0,17}))?\n)*+")
_FLOATS = re.compile(r"(?: *(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?\n)*+")

Schema = dict[str, type[pl.DataType]]


@dataclass(frozen=True)
class Dialect:
    """What is settled once for all of a file's rows."""

    delimiter: str
    quoting: str
    encoding: str
    layout: TableLayout
    schema: Schema  # Numbers where the first rows look plain enough for polars to parse, and otherwise text.
    decimal_marks: set[str]  # those that the first rows prove
    point_is_decimal: bool  # If not, 1.234 may be a thousand.
    is_padded: bool  # with a space after each delimiter
    has_cr_ends: bool
    all_bytes: int  # of the file, or of all the shards that it is among


class DataRows(NamedTuple):
    """A file's rows of data, and how to read them."""

    rows: Scan
    end: int  # the byte at which notes under the table start, or else the file's size
    dialect: Dialect
    shape: RowShape | None  # Set while the quoting is known only from the first lines; see `confirm_quoting`.


def find_rows(text: Utf8, options: ReadOptions, limits: Limits) -> DataRows:
    file, encoding, notices = text
    if not (lines := _first_lines(file.lines())):
        raise no_rows()
    sample = "".join(lines)
    refuse_other_text("".join(lines[:20])[:2000])
    typical = lines
    if options.skip_rows:  # Those rows may be anything, and outnumber the others here.
        typical = lines[:1] + _first_lines(islice(file.lines(), 1 + options.skip_rows, None))
    delimiter = _choose_delimiter(typical, options)
    has_cr_ends = sample.count("\r") > sample.count("\r\n")  # The quick passes know only LF.
    quoting, shape = options.quoting, None
    if quoting is None:
        quoting, shape = "double", RowShape(typical, delimiter)
        if has_cr_ends or not starts_doubled(lines, shape):
            if has_cr_ends or not is_doubled(file, shape):
                quoting, quoting_notices = find_quoting(file, shape)
                notices = notices + quoting_notices
            shape = None

    first_line = 2 if _SEP_LINE.fullmatch(lines[0]) else 1
    first_rows = _sample_rows(lines[first_line - 1 :], delimiter, quoting, first_line)
    # A trailing delimiter may add a cell that is no column.
    check_width(max((len(row.cells) for row in first_rows), default=0) - 1, limits)
    layout = find_layout(first_rows, partial(_sample_from, file, delimiter, quoting), options)
    rows = file.from_line(layout.first_line)
    is_padded = next(rows.lines()).count(f"{delimiter} ") >= layout.width - 1
    end, notes = _find_end(rows, delimiter, quoting, layout, options, is_padded)
    dialect = Dialect(
        delimiter,
        quoting,
        encoding,
        replace(layout, sample=[], notices=notices + layout.notices + notes),
        *_guess_types(layout, delimiter, options),
        is_padded=is_padded,
        has_cr_ends=has_cr_ends,
        all_bytes=max(end, options.all_bytes),
    )
    return DataRows(rows, end, dialect, shape)


def confirm_quoting(
    data: DataRows, text: Utf8, options: ReadOptions, limits: Limits, found: Findings | None = None
) -> DataRows:
    """Gives `data` itself, unless later lines show another quoting than the first did."""
    if data.shape is None or is_doubled(data.rows, data.shape, found):
        return data
    quoting, notices = find_quoting(data.rows, data.shape)
    if quoting == "double":
        return data
    return find_rows(text._replace(notices=text.notices + notices), replace(options, quoting=quoting), limits)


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


def _sample_rows(lines: list[str], delimiter: str, quoting: str, first_line: int) -> list[FileRow]:
    has_wrapped_text, rows = any('="' in line for line in lines), []
    for line, cells, _ in split_rows(lines, delimiter, quoting, first_line, strict=False):
        if has_wrapped_text:
            cells = [re.sub(WRAPPED_TEXT, r"\1", cell) if cell[:1] == "=" else cell for cell in cells]
        rows.append(FileRow(line, cells, lines[line - first_line]))
    return rows


def _sample_from(file: Scan, delimiter: str, quoting: str, line: int, n_skipped: int) -> list[FileRow] | None:
    rows = split_rows(file.from_line(line).lines(), delimiter, quoting, line, strict=False)
    if next(islice(rows, n_skipped - 1, None), None) is None:
        return None
    if (first := next(rows, None)) is None:
        return []
    return _sample_rows(_first_lines(file.from_line(first.line).lines()), delimiter, quoting, first.line)


def _find_end(
    rows: Scan, delimiter: str, quoting: str, layout: TableLayout, options: ReadOptions, is_padded: bool
) -> tuple[int, list[Notice]]:
    """The byte at which the table ends, and a notice that counts the notes after it."""
    size = len(rows.data)
    # The first of these lines is either cut or the table's first row.
    lines = rows.data[max(size - _NOTE_BYTES, rows.start) :].splitlines(keepends=True)[1:]

    def cells_from_end() -> Iterator[list[str]]:
        for line in (data.decode(errors="replace") for data in reversed(lines)):
            n_escaped = line.count('\\"') if quoting == "backslash" else 0
            if quoting != "none" and (line.count('"') - n_escaped) % 2:
                return  # This is the end of a cell of several lines.
            cells = split_line(line, delimiter, quoting)
            is_full = len(cells) == layout.width
            if delimiter == " ":
                is_prose = not is_full and 2 * sum(map(is_value, cells)) < len(cells)
            else:  # A model gets every row that it could score, however that is spaced.
                is_odd = not (is_padded or (is_full and options.is_for_model))
                is_spaced = len(cells) > 1 and delimiter not in _PROSE_MARK.sub("", line)
                is_prose = is_spaced and is_sentence(cells, layout.sample, is_odd)
            yield [line.strip()] if is_prose else cells

    n_notes, n_lines = find_notes(cells_from_end(), layout.sample, layout.width, options)
    if not n_notes:
        return size, []
    place = f"line {rows.first_line + rows.count_lines() - n_lines}"
    return size - sum(map(len, lines[-n_lines:])), [skipped("lines_skipped", "note", n_notes, place)]


def _guess_types(layout: TableLayout, delimiter: str, options: ReadOptions) -> tuple[Schema, set[str], bool]:
    """The dialect's `schema`, `decimal_marks` and `point_is_decimal`."""
    types: list[type[pl.DataType]] = [pl.String] * layout.width
    marks: set[str] = set()
    rows = (row for row in layout.sample if len(row) == layout.width)
    for position, cells in enumerate(zip(*rows, strict=True)):
        text = "\n".join(cells) + "\n"
        if _INTEGERS.fullmatch(text):
            types[position] = pl.String if text.isspace() else pl.Int64
        elif _FLOATS.fullmatch(text):
            name = layout.names[position] if layout.names else f"x{position + 1}"
            may_be_codes = name_key(name) in options.level_columns or may_be_dotted_codes(name, cells)
            types[position] = pl.String if may_be_codes else pl.Float64
            if "." not in marks and any(decimal_marks([cell]) for cell in cells):
                marks.add(".")
        elif "," in text and (delimiter == ";" or not look_like_lists(cells)):
            marks |= decimal_marks(cells[:20])
    expected = options.decimal or options.known_decimal
    point_is_decimal = "," not in marks and (expected == "." or (expected is None and "." in marks))
    if not point_is_decimal:
        types = [pl.String if dtype is pl.Float64 else dtype for dtype in types]
    return {str(position): dtype for position, dtype in enumerate(types)}, marks, point_is_decimal


def _choose_delimiter(lines: list[str], options: ReadOptions) -> str:
    if options.delimiter is not None:
        delimiter = _NAMED_DELIMITERS.get(options.delimiter.lower(), options.delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n\0':
            raise InvalidInput(
                "invalid_delimiter",
                f"delimiter is {quoted(delimiter)}. Use one character other than a quote, or 'tab' or 'space'.",
            )
        return delimiter
    if sep_line := _SEP_LINE.fullmatch(lines[0]):
        return sep_line[1]
    lines = ([line for line in lines if not is_comment(line) and line.strip()] or lines)[:_DELIMITER_LINES]
    text = "".join(lines)
    if name_key(lines[0]) in map(name_key, options.known_names):  # The file has a single column.
        return next((mark for mark in _DELIMITERS if mark not in text), ",")
    if options.quoting != "none":
        text = _QUOTED_CELL.sub(_MASK, _ESCAPED_QUOTE.sub("", text))
    return _likeliest_delimiter([line for line in re.split("[\r\n]", text) if line.strip()])


def _likeliest_delimiter(lines: list[str]) -> str:
    splits = {mark: [line.split(mark) for line in lines] for mark in _DELIMITERS}
    regularity = {mark: _regularity(rows) for mark, rows in splits.items()}
    if not _is_outside_numbers(max(regularity, key=regularity.__getitem__), lines):
        splits[" "] = [line.split() for line in lines]
        regularity[" "] = _regularity(splits[" "])
    if not (best := max(regularity.values())):
        return ","
    tied = [mark for mark in splits if regularity[mark] == best]
    if len(tied) > 1:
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
    """The share of rows that have the commonest number of cells, or 0 if few are split at all."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths and 3 * widths.total() >= len(rows) else 0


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
