"""Where the table starts among a file's first rows: titles and comments, then a header or none."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from logitd.common.errors import InvalidInput, Notice, listed
from logitd.table.formats.delimited.records import Record
from logitd.table.layout.captions import count_captions
from logitd.table.layout.header import Verdict, has_known_names, is_value, judge
from logitd.table.options import ReadOptions
from logitd.table.refusals import no_rows, skipped
from logitd.table.values.cells import PADDING

SAMPLE_ROWS = 100

# Gives a file's first records from a line on, after so many of them. None if it has fewer than those.
Sampler = Callable[[int, int], list[Record] | None]


@dataclass(frozen=True)
class Layout:
    names: list[str] | None  # `width` of them; None with no header
    width: int  # the cells in a row of data
    first_line: int  # where the data start
    sample: list[list[str]]  # the first rows of data
    notices: list[Notice]
    skip_rows: int = 0  # rows under the header that are not data


def find_layout(
    records: list[Record], sample_from: Sampler, options: ReadOptions, unit: str = "line"
) -> Layout:
    """`records` are the file's first."""
    rows = [record for record in records if not record.is_blank]
    if not rows:
        raise no_rows()
    width = _usual_width(rows)
    start = _start(rows, width, options)
    if _reads_as_comment(rows[start]) and start < len(rows) - 1:
        if _is_commented_header(rows, start, options, unit):
            options = replace(options, header=True)
        else:
            start += 1
    first, below = rows[start], [row.cells for row in rows[start + 1 :]]
    notices = []
    if start:
        notices.append(skipped("lines_skipped", f"title or comment {unit}", start, f"{unit} {rows[0].line}"))
    header = first if _has_header(first, below, options, unit) else None
    under = [record for record in records if record.line >= first.line + bool(header)]
    if not under:
        raise no_rows()
    n_skipped = options.skip_rows
    if n_skipped is None:
        n_skipped = count_captions(header.cells, [row.cells for row in under], options) if header else 0
    if n_skipped:
        notices.append(_skipped_under_header(under[0], n_skipped, options, unit))
        under = _after_skipping(sample_from, under[0].line, n_skipped)
    body = [record for record in under if not record.is_blank]
    width = _usual_width([first, *body]) if n_skipped else width
    names = _names(header.cells, body, width) if header else None
    if header and names and len(names) > len(header.cells) and names[1:] == _uncommented(header.cells):
        message = "The header is one name short, as R writes it, so the first column was read as row names."
        notices += [Notice(code="row_names", message=message)] if any(names) else []
    sample = [row.cells for row in body]
    return Layout(names, len(names) if names else width, under[0].line, sample, notices, n_skipped)


def _skipped_under_header(first: Record, count: int, options: ReadOptions, unit: str) -> Notice:
    notice = skipped("lines_skipped", "row", count, f"{unit} {first.line} ({listed(first.cells, 4)})")
    if options.skip_rows is None:
        notice["message"] += " Such rows describe the columns. If they are data, set skip_rows=0."
    return notice


def _after_skipping(sample_from: Sampler, line: int, n_skipped: int) -> list[Record]:
    records = sample_from(line, n_skipped)
    if records is None:
        raise InvalidInput(
            "too_few_rows", f"skip_rows={n_skipped} is more than the file has. Lower it, or leave it out."
        )
    if not records:
        raise no_rows()
    return records


def _usual_width(rows: list[Record]) -> int:
    widths = Counter(len(row.cells) for row in [row for row in rows if not row.is_comment] or rows)
    # Titles may outnumber the rows of a tiny table; in a tie, the first row may be the odd one out.
    return max(reversed(widths), key=lambda width: (width > 1, widths[width]))


def _start(rows: list[Record], width: int, options: ReadOptions) -> int:
    """How many rows come before the table."""
    start = 0
    while start < len(rows) - 1 and _is_remark(rows[start], rows[start + 1], width, options):
        start += 1
    if options.header is False:
        return start
    # Export details and group names give way to the first full row, if that is a header.
    n_used = max(_n_filled(row) for row in rows[len(rows) // 2 :][:10])
    full = next((i for i in range(start, len(rows) - 1) if _is_full(rows[i], n_used, width)), start)
    if full == start or any(map(is_value, rows[full].cells)):
        return start
    verdict = judge(rows[full].cells, [row.cells for row in rows[full + 1 :]], options)
    sparse = all(row.is_comment or 2 * _n_filled(row) <= width for row in rows[start:full])
    return full if verdict is Verdict.HEADER or (verdict is Verdict.PROBABLY_HEADER and sparse) else start


def _is_remark(row: Record, following: Record, width: int, options: ReadOptions) -> bool:
    """Whether this is a comment or a title."""
    first = row.cells[0]
    if row.is_comment and len(row.cells) != width:
        return True
    # A row that fits the table may be its header (`# x,y`, `#,name`) or its data (`#ff0000,1`).
    if _reads_as_comment(row) and _reads_as_comment(following):
        return True
    if width == 1 or _n_filled(row) > 1 or not first or is_value(first):
        return False
    return len(row.cells) == 1 or (width > 2 and options.header is not False)


def _reads_as_comment(row: Record) -> bool:
    """Unlike `#,name` and `#ff0000,1`."""
    return row.cells[0].startswith("# ") or (row.cells[0] == "#" and _n_filled(row) == 1)


def _is_commented_header(rows: list[Record], start: int, options: ReadOptions, unit: str) -> bool:
    """Whether a comment as wide as the table names its columns, as in NumPy's `# x,y`."""
    if options.header is not None:
        return options.header
    names = _uncommented(rows[start].cells)
    if options.known_names:
        return has_known_names(names, options)
    if _n_filled(rows[start]) == 1 < len(names):
        return False
    follows_comment = start > 0 and rows[start - 1].is_comment
    if follows_comment or any(len(name.split()) > 1 or is_value(name) for name in names):
        raise _ambiguous_header(rows[start], "a comment", unit)
    return True


def _uncommented(cells: list[str]) -> list[str]:
    return [cells[0].removeprefix("# ") if cells[0][2:].strip() else cells[0], *cells[1:]]


def _is_full(row: Record, n_used: int, width: int) -> bool:
    n_filled = _n_filled(row)
    empty_corner = not row.cells[0].strip(PADDING)  # as over an index column
    may_be_comment = row.is_comment and " " in row.cells[0]
    return not may_be_comment and n_used - empty_corner <= n_filled <= width


def _n_filled(row: Record) -> int:
    return sum(1 for cell in row.cells if cell.strip(PADDING))


def _has_header(first: Record, below: list[list[str]], options: ReadOptions, unit: str) -> bool:
    if options.header is not None:
        return options.header
    verdict = judge(first.cells, below, options)
    if verdict is Verdict.UNCLEAR and not options.skip_rows:  # which speaks of a header
        raise _ambiguous_header(first, "data", unit)
    return verdict is not Verdict.DATA


def _ambiguous_header(row: Record, otherwise: str, unit: str) -> InvalidInput:
    return InvalidInput(
        "ambiguous_header",
        f"{unit.capitalize()} {row.line} ({listed(row.cells, 5)}) could be column names or {otherwise}. "
        "Set header=true or header=false.",
    )


def _names(header: list[str], body: list[Record], width: int) -> list[str]:
    """The header, as wide as the rows if the difference is known to be harmless."""
    names = _uncommented(header)
    rows = [row for row in body if len(row.cells) == width]
    narrower = min(width, len(names))
    if not any("".join(cells[narrower:]).strip(PADDING) for cells in [names, *(row.cells for row in rows)]):
        return (names + [""] * width)[:width]  # the difference is trailing delimiters
    return ["", *names] if len(names) == width - 1 and _start_with_row_names(rows) else names


def _start_with_row_names(rows: list[Record]) -> bool:
    """R writes no name over its row names. They are distinct, and in quotes by default."""
    firsts = [row.cells[0] for row in rows]
    if len(set(firsts) - {""}) < len(rows):
        return False
    if all(row.text.startswith('"') for row in rows):
        return True
    if len(rows) < 3:
        return False
    if not all(map(str.isdecimal, firsts)):
        return not any(map(is_value, firsts))
    # Numbers in no order may be the whole parts of numbers that were split at a decimal comma.
    ascend = firsts == sorted(firsts, key=lambda number: (len(number), number))
    return ascend or not all(re.match(r"\d+,\d+,", row.text) for row in rows)
