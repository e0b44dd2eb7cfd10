"""How a delimited file is written, going by its first lines."""

from dataclasses import dataclass, replace
from itertools import islice

from logitd.limits import Limits
from logitd.table.delimiter import choose_delimiter, hinted_delimiter
from logitd.table.guess import Guess, guess_types
from logitd.table.layout import SAMPLE_ROWS, Layout, find_layout
from logitd.table.options import ReadOptions
from logitd.table.records import is_comment, split_records
from logitd.table.refusals import check_width, no_rows
from logitd.table.scan import Scan
from logitd.table.text import Utf8, refuse_other_content

_SAMPLE_CHARACTERS = 2**18  # long lines make a shorter sample
_FEWEST_SAMPLE_ROWS = 8
_MOST_SAMPLE_LINES = 10_000


@dataclass(frozen=True)
class Dialect:
    """What a file's first lines settle for all of its rows."""

    delimiter: str
    encoding: str
    layout: Layout
    guess: Guess
    is_padded: bool  # with a space after each delimiter
    has_cr_ends: bool


def find_dialect(text: Utf8, options: ReadOptions, limits: Limits) -> tuple[Scan, Dialect]:
    """The rows of data, and how to read them."""
    file, encoding, notices = text
    lines = _first_lines(file)
    refuse_other_content("".join(lines[:20])[:2000])
    delimiter = choose_delimiter(lines, options)
    n_hints = 1 if hinted_delimiter(lines[0]) else 0
    records = list(split_records(lines[n_hints:], delimiter, 1 + n_hints, strict=False))
    check_width(max((len(record.cells) for record in records), default=0) - 1, limits)  # 1 for a trailing one
    layout = find_layout([record.unwrapped() for record in records], options)
    sample = "".join(lines)
    return file.after(lines[: layout.first_line - 1]), Dialect(
        delimiter,
        encoding,
        replace(layout, sample=[], notices=notices + layout.notices),
        guess_types(layout, delimiter, options),
        is_padded=lines[layout.first_line - 1].count(f"{delimiter} ") >= layout.width - 1,
        has_cr_ends=sample.count("\r") > sample.count("\r\n"),
    )


def _first_lines(file: Scan) -> list[str]:
    lines: list[str] = []
    n_rows = n_characters = 0
    for line in islice(file.lines(), _MOST_SAMPLE_LINES):
        lines.append(line)
        n_characters += len(line)
        n_rows += not (is_comment(line) or line.isspace())
        if n_rows > (SAMPLE_ROWS if n_characters < _SAMPLE_CHARACTERS else _FEWEST_SAMPLE_ROWS):
            break
    if not lines:
        raise no_rows()
    return lines
