"""The fullest visible sheet of an xlsx workbook."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import fastexcel
import polars as pl

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.common.limits import Limits
from logitd.table.formats import sheet_xml
from logitd.table.formats.grid import AMBIGUOUS_FLOAT, Grid, numbered_row, with_numbers
from logitd.table.formats.sheet_xml import CellAddress, Sheet
from logitd.table.layout.annotations import MOST_NOTE_ROWS, find_notes
from logitd.table.layout.header import find_layout
from logitd.table.layout.sample import SAMPLE_ROWS, FileRow
from logitd.table.options import ReadOptions
from logitd.table.refusals import BYTES_A_CELL, check_size, check_width, damaged, no_rows, skipped

# A sheet is loaded as a full rectangle, at about 100 bytes for each cell, filled or not.
_MOST_BLANK_CELLS = 1_500_000  # in rows and columns that hold nothing at all
_SPARSEST = 50  # cells of the rectangle for each filled one, beyond those
_Merges = list[tuple[CellAddress, CellAddress]]  # the first and the last cell of each merged range


def read_workbook(path: Path, options: ReadOptions, limits: Limits, piece_bytes: float) -> Iterator[Grid]:
    """One grid, whatever `piece_bytes`: a sheet can only be read whole."""
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), limits)
        sheets = sheet_xml.find_sheets(archive)
        sheet = max(sheets, key=lambda sheet: (sheet.is_visible, sheet.n_cells), default=None)
        if sheet is None or not sheet.n_cells:
            raise no_rows()
        styles, xml = sheet_xml.find_styles(archive), archive.read(sheet.member)
        _check_extent(sheet, xml, limits)
        xml, shown = sheet_xml.as_csv_has_it(xml, styles)
        workbook = fastexcel.read_excel(_with_sheet(archive, sheet, sheets, xml))
        uncalculated = sheet_xml.formulas_without_value(xml, sheet_xml.awaits_calculation(archive))
    merges = list(sheet_xml.merged_ranges(xml))
    del xml

    load = partial(workbook.load_sheet, sheet.name, header_row=None, skip_rows=0)
    texts = load(dtypes="string")
    if not texts.height * texts.width:
        raise _uncalculated(uncalculated[0]) if uncalculated else no_rows()
    check_width(texts.width, limits)
    pairs = zip(texts.to_polars(), load(dtypes="float").to_polars(), strict=True)
    frame = pl.DataFrame([_unrounded(*pair) for pair in pairs])
    names = {column.absolute_index + 1: column.name for column in texts.selected_columns}
    frame = _merged_down(frame, merges, names)
    n_above = min((cells.is_not_null().arg_max() or 0 for cells in frame if cells.count()), default=0)
    layout = find_layout(_sample_from(frame, 1, n_above) or [], partial(_sample_from, frame), options, "row")

    notices, first = list(layout.notices), layout.first_line
    if others := [other.name for other in sheets if other is not sheet]:
        message = f"Read the largest sheet, {quoted(sheet.name)}, and not {listed(others)}."
        notices.insert(0, Notice(code="sheets_skipped", message=f"{message} To read another, save it alone."))
    rows_from_end = frame.slice(first).tail(MOST_NOTE_ROWS).fill_null("").rows()[::-1]
    n_notes, n_rows = find_notes(rows_from_end, layout.sample, layout.width, options)
    last = frame.height - n_rows
    if n_notes:
        notices.append(skipped("lines_skipped", "note", n_notes, f"row {last + 1}"))

    # Only the type of its cell tells the number 1.234 from text that may mean a thousand.
    body = load(skip_rows=first - 1, n_rows=last - first + 1, schema_sample_rows=None)
    numeric = [frame.columns[c.index] for c in body.selected_columns if c.dtype in ("float", "int")]
    frame = with_numbers(_merged_across(frame, merges, names, first)[first - 1 : last], numeric)
    mixed = [cells for cells in frame.select(pl.col(pl.String)) if cells.str.contains(AMBIGUOUS_FLOAT).any()]
    if mixed:  # Loaded as booleans, numbers are true or false, and texts are null.
        typed = _merged_down(load(dtypes="boolean").to_polars(), merges, names)
        typed = _merged_across(typed, merges, names, first)[first - 1 : last]
        for cells in mixed:
            padded = cells.str.replace(AMBIGUOUS_FLOAT, "${0}0")
            frame = frame.with_columns(padded.zip_with(typed[cells.name].is_not_null(), cells))
    grid = Grid(frame, layout.names, partial(numbered_row, first), "xlsx", notices=notices)

    # A formula with no value would be a gap or a 0. It does no harm in a row of totals.
    rows = range(first, last if uncalculated and grid.ends_in_totals() else last + 1)
    uncalculated = [cell for cell in uncalculated if cell.row in rows]
    if uncalculated and layout.names is None and not options.is_for_model:
        raise _uncalculated(uncalculated[0])  # A column with neither name nor value would vanish.
    first_cells = {names[cell.column]: cell for cell in reversed(uncalculated) if cell.column in names}
    faults = {name: _uncalculated(cell) for name, cell in first_cells.items()}
    counts = [(names[column], unit, count) for (column, unit), count in shown.items() if column in names]
    units = {name: unit for name, unit, n in counts if 2 * n > frame[name].cast(float, strict=False).count()}
    yield replace(grid, skip_rows=layout.skip_rows, shown_units=units, faults=faults)


def _check_extent(sheet: Sheet, xml: bytes, limits: Limits) -> None:
    """One far-off cell in a tiny file could fill the memory."""
    height, width = sheet.rows[-1], sheet.columns[-1] - sheet.columns[0] + 1
    n_blank = height * width - len(sheet.rows) * len(sheet.columns)
    if n_blank > _MOST_BLANK_CELLS + sheet.n_cells:
        # The cell to name is the first one past the largest empty area.
        above, row = max(pairwise([0, *sheet.rows]), key=lambda gap: gap[1] - gap[0])
        left, column = max(pairwise([sheet.columns[0], *sheet.columns]), key=lambda gap: gap[1] - gap[0])
        is_below = (row - above) * width >= (column - left) * height
        cells = sheet_xml.filled_cells(xml)
        cell = next(cell for cell in cells if (cell.row == row if is_below else cell.column == column))
        raise InvalidInput(
            "stray_cell",
            f"Cell {cell} of the sheet {quoted(sheet.name)} lies far from the cells before it. "
            "Clear it and any beyond it, or copy the table alone to a new workbook.",
        )
    check_size(height * width * BYTES_A_CELL, limits)
    if height * width > 2 * _MOST_BLANK_CELLS + _SPARSEST * sheet.n_cells:
        raise InvalidInput(
            "stray_cell",
            f"The sheet {quoted(sheet.name)} has only {sheet.n_cells:,} filled cells between A1 and "
            f"{CellAddress(height, sheet.columns[-1])}. Clear those outside the table, or save it as CSV.",
        )


def _with_sheet(archive: zipfile.ZipFile, sheet: Sheet, sheets: list[Sheet], xml: bytes) -> bytes:
    """The workbook with this XML for the sheet, and none for the other sheets."""
    members = {other.member: b"" for other in sheets} | {sheet.member: xml}
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        for name in dict.fromkeys(archive.namelist()):
            changed.writestr(name, members[name] if name in members else archive.read(name))
    return copy.getvalue()


def _sample_from(frame: pl.DataFrame, row: int, n_skipped: int) -> list[FileRow] | None:
    if (start := row - 1 + n_skipped) > frame.height:
        return None
    rows = frame.slice(start, SAMPLE_ROWS).fill_null("").rows()
    return [FileRow(number, list(cells)) for number, cells in enumerate(rows, start + 1)]


def _unrounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel writes a number with nine decimals at most."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts)


def _merged_down(frame: pl.DataFrame, merges: _Merges, names: dict[int, str]) -> pl.DataFrame:
    """A merged range stores its value in its first cell, and shows it in every row."""
    sources: dict[str, list[int]] = {}  # for each row, the row that holds its value
    n_merged = 0
    for first, last in merges:
        rows = range(first.row, min(last.row, frame.height))
        if first.row and rows and (name := names.get(first.column)):
            if name not in sources:
                sources[name] = list(range(frame.height))
            sources[name][rows.start : rows.stop] = [first.row - 1] * len(rows)
            if (n_merged := n_merged + len(rows)) > frame.height * frame.width:
                raise damaged("xlsx")  # The ranges overlap.
    return frame.with_columns(frame[name].gather(rows) for name, rows in sources.items())


def _merged_across(
    frame: pl.DataFrame, merges: _Merges, names: dict[int, str], first_row: int
) -> pl.DataFrame:
    """The same for the columns of a range, in the rows of data. A heading across the table stays one cell."""
    sources: dict[tuple[str, str], list[int]] = {}
    n_merged = 0
    for first, last in merges:
        is_heading = last.column - first.column + 1 >= frame.width
        if is_heading or first.column not in names or first.row < first_row:
            continue
        rows = range(first.row - 1, min(last.row, frame.height))
        for column in filter(names.__contains__, range(first.column + 1, last.column + 1)):
            sources.setdefault((names[first.column], names[column]), []).extend(rows)
            if (n_merged := n_merged + len(rows)) > frame.height * frame.width:
                raise damaged("xlsx")
    # A column that only widens its neighbour has no cells of its own, and gets none.
    filled = {name: frame[name].clone() for _, name in sources if frame[name][first_row - 1 :].count()}
    for (source, name), merged in sources.items():
        if name in filled and merged:
            filled[name].scatter(merged, frame[source].gather(merged))
    return frame.with_columns(filled.values())


def _uncalculated(cell: CellAddress) -> InvalidInput:
    return InvalidInput(
        "formula_without_value",
        f"Cell {cell} has a formula with no stored value: the program that wrote the workbook did not "
        "calculate it. Open it in Excel or LibreOffice, recalculate and save it, or write values instead.",
    )
