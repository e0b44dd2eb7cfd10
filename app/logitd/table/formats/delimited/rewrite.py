"""Irregular delimited text, written again as plain CSV or refused at the line at fault."""

import csv
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from logitd.common.errors import InvalidInput, Notice, quoted
from logitd.table.formats.delimited.dialect import Dialect
from logitd.table.formats.delimited.records import Record, split_records
from logitd.table.formats.delimited.scan import Scan
from logitd.table.layout.footer import ROW_COUNT
from logitd.table.layout.layout import Layout
from logitd.table.refusals import skipped


@dataclass(frozen=True)
class Rewritten:
    lines: Sequence[int]  # each row's line in the original
    notices: list[Notice]


def rewrite(body: Scan, target: Path, dialect: Dialect, skip_blank_lines: bool) -> Rewritten:
    """`target` gets commas and no header. A blank line that is not skipped becomes a row of empty cells."""
    delimiter, layout = dialect.delimiter, dialect.layout
    lines, comments = array("I"), array("I")
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for record in split_records(body.lines(), delimiter, dialect.quoting, body.first_line):
            if skip_blank_lines and len(record.cells) <= 1 < layout.width and record.is_blank:
                continue
            if _is_remark(record, delimiter, layout):
                comments.append(record.line)
                continue
            if len(record.cells) == layout.width:
                writer.writerow(record.cells)
            elif record.is_blank or _lacks_only_trailing_delimiter(record, layout):
                writer.writerow((record.cells + [""] * layout.width)[: layout.width])
            else:
                raise _ragged(record, delimiter, layout)
            lines.append(record.line)
    notices = (
        [skipped("lines_skipped", "comment line", len(comments), f"line {comments[0]}")] if comments else []
    )
    return Rewritten(lines, notices)


def _is_remark(record: Record, delimiter: str, layout: Layout) -> bool:
    """Any other line that starts with # may be a row, such as `#ff0000,1`."""
    if delimiter == " " and record.is_comment and record.cells[0].startswith("# "):
        return True
    return len(record.cells) == 1 < layout.width and (
        record.is_comment or ROW_COUNT.fullmatch(record.cells[0]) is not None
    )


def _lacks_only_trailing_delimiter(record: Record, layout: Layout) -> bool:
    """With its last cell empty, it could as well be a short row that has the delimiter."""
    unnamed_last = layout.names is not None and not layout.names[-1]
    return unnamed_last and len(record.cells) == layout.width - 1 and bool(record.cells[-1])


def _ragged(record: Record, delimiter: str, layout: Layout) -> InvalidInput:
    n_cells = len(record.cells)
    remedy = "Quote any value that holds the delimiter" if n_cells > layout.width else "Complete or remove it"
    if n_cells < layout.width == delimiter.join(record.cells).count(delimiter) + 1:
        remedy += ", set quoting=none if its quotes are only text"
    return InvalidInput(
        "ragged_row",
        f"Line {record.line} has {n_cells:,} cell{'s' * (n_cells != 1)} where {layout.width:,} "
        f"{'is' if layout.width == 1 else 'are'} expected: {quoted(delimiter.join(record.cells))}. "
        f"{remedy}, or set delimiter if it is not {quoted(delimiter)}.",
    )
