"""The first sheet of an xlsx workbook that has content."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

import fastexcel
import polars as pl

from logitd.errors import InvalidInput, Notice, listed, quoted
from logitd.limits import Limits
from logitd.table.grid import (
    BYTES_A_CELL,
    POLARS_ERRORS,
    Grid,
    check_size,
    check_width,
    damaged,
    no_rows,
    not_a_table,
)
from logitd.table.layout import SAMPLE_ROWS, find_layout
from logitd.table.options import ReadOptions
from logitd.table.records import Record

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br=["\']([A-Za-z]+)(\d{1,18})["\'][^<>]*(?<!/)>')
# Of text that a float would not keep: a leading zero, or more digits than it has.
_CODE = r"^(?:0[0-9]+|-?[0-9]{16,})$"


def read_workbook(path: Path, options: ReadOptions, limits: Limits) -> Grid:
    try:
        _check_archive(path, limits)
    except InvalidInput:
        raise
    except _ZIP_ERRORS as error:
        raise damaged("xlsx or zip") from error
    try:
        frame, notices = _first_sheet(fastexcel.read_excel(path.read_bytes()), limits)
    except (fastexcel.FastExcelError, *POLARS_ERRORS) as error:
        raise damaged("xlsx") from error
    n_above = int(frame.select(pl.any_horizontal(pl.all().is_not_null()).arg_max()).item())
    first_rows = frame.slice(n_above, SAMPLE_ROWS).fill_null("").rows()
    records = [Record(number, list(cells)) for number, cells in enumerate(first_rows, n_above + 1)]
    layout = find_layout(records, options, "row")
    body = pl.DataFrame([_typed(cells) for cells in frame.slice(layout.first_line - 1)])
    return Grid(
        body,
        layout.names,
        lambda row: f"row {layout.first_line + row}",
        "xlsx",
        notices=notices + layout.notices,
    )


def _check_archive(path: Path, limits: Limits) -> None:
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise not_a_table("it is a zip archive but no xlsx workbook, so unpack it first")
        check_size(sum(member.file_size for member in archive.infolist()), limits)
        for member in archive.infolist():
            # Reading to the end also proves the declared size, by the checksum.
            with archive.open(member) as file:
                check_size(_n_cells_spanned(file) * BYTES_A_CELL, limits)


def _n_cells_spanned(sheet: IO[bytes]) -> int:
    """A sheet is loaded as a full rectangle, so one far-off cell in a tiny file can fill memory."""
    n_rows = n_columns = 0
    tail = b""
    while block := sheet.read(2**20):
        if cells := _FILLED_CELL.findall(tail + block):
            letters, numbers = zip(*cells, strict=True)
            n_columns = max(n_columns, *map(_column_number, set(letters)))
            n_rows = max(n_rows, *map(int, set(numbers)))
        tail = block[-1024:]
    return n_rows * n_columns


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - ord("@")) for place, letter in enumerate(letters.upper()[:8][::-1]))


def _first_sheet(workbook: fastexcel.ExcelReader, limits: Limits) -> tuple[pl.DataFrame, list[Notice]]:
    """Every cell as text, from the sheet's first row."""
    for name in workbook.sheet_names:
        sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible == "visible" and sheet.height and sheet.width:
            break
    else:
        raise no_rows()
    check_width(sheet.width, limits)
    numbers = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    frame = pl.DataFrame([_unrounded(*pair) for pair in zip(sheet.to_polars(), numbers, strict=True)])
    others = [other for other in workbook.sheet_names if other != name]
    message = f"Read sheet {quoted(name)}, and not {listed(others)}. To read another, move it to the front."
    return frame, [Notice(code="sheets_skipped", message=message)] if others else []


def _unrounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel writes a number with nine decimals at most."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts)


def _typed(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    return cells if numbers.null_count() > cells.null_count() or cells.str.contains(_CODE).any() else numbers
