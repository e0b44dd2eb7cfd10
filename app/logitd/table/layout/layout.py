"""Where the rows of data start in a text file or a sheet: after titles, a header and captions, if it has any."""

from collections.abc import Callable
from dataclasses import dataclass

from logitd.common.errors import InvalidInput, Notice, listed
from logitd.table.layout.annotations import count_captions
from logitd.table.layout.header import find_start, read_names
from logitd.table.layout.sample import FileRow, usual_width
from logitd.table.options import ReadOptions
from logitd.table.refusals import no_rows, skipped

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
    start, has_header = find_start(rows, width, options, unit)
    if start:
        notices.append(skipped("lines_skipped", f"title or comment {unit}", start, f"{unit} {rows[0].line}"))
    first = rows[start]
    under = [row for row in first_rows if row.line > first.line or (row is first and not has_header)]
    n_skipped = options.skip_rows
    if n_skipped is None:
        n_skipped = count_captions(first.cells, [row.cells for row in under], options) if has_header else 0
    if n_skipped and under:
        notice = skipped(
            "lines_skipped", "row", n_skipped, f"{unit} {under[0].line} ({listed(under[0].cells, 4)})"
        )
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
    names, has_row_names = read_names(first.cells, body, width) if has_header else (None, False)
    if has_row_names:
        message = "The header is one name short, as R writes it, so the first column was read as row names."
        notices.append(Notice(code="row_names", message=message))
    sample = [row.cells for row in body]
    return TableLayout(names, len(names) if names else width, under[0].line, sample, notices, n_skipped)


def _width(rows: list[FileRow]) -> int:
    return usual_width([row.cells for row in rows if not row.is_comment] or [row.cells for row in rows])
