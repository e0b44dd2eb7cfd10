"""The largest visible sheet of an xlsx workbook."""

import io
import re
import zipfile
from functools import partial
from pathlib import Path
from typing import IO

import fastexcel
import polars as pl

from logitd.errors import Notice, listed, quoted
from logitd.limits import Limits
from logitd.table.grid import Grid, numbered_row, with_numbers
from logitd.table.layout import SAMPLE_ROWS, find_layout
from logitd.table.options import ReadOptions
from logitd.table.records import Record
from logitd.table.refusals import BYTES_A_CELL, check_size, check_width, no_rows, not_a_table

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br=["\']([A-Za-z]+)(\d{1,18})[^<>]*(?<!/)>')
_ERROR_TYPE = re.compile(rb"""(<(?:\w+:)?c\s[^<>]*?\bt=["'])e(?=["'])""")


def read_workbook(path: Path, options: ReadOptions, limits: Limits) -> Grid:
    _check_archive(path, limits)
    workbook = fastexcel.read_excel(_with_errors_as_text(path))
    load = partial(workbook.load_sheet, header_row=None, skip_rows=0)
    sheets = (load(name, dtypes="string") for name in workbook.sheet_names)
    sheet = max(sheets, key=lambda s: (s.visible == "visible", s.height * s.width), default=None)
    if sheet is None or not sheet.height * sheet.width:
        raise no_rows()
    check_width(sheet.width, limits)
    pairs = zip(sheet.to_polars(), load(sheet.name, dtypes="float").to_polars(), strict=True)
    frame = pl.DataFrame([_unrounded(texts, numbers) for texts, numbers in pairs])
    layout = find_layout(_first_records(frame), options, "row")

    # Only the type of its cells tells the number 1.234 from text that may mean a thousand.
    body = load(sheet.name, skip_rows=layout.first_line - 1, schema_sample_rows=None)
    numeric = [frame.columns[c.index] for c in body.selected_columns if c.dtype in ("float", "int")]
    frame = with_numbers(frame.slice(layout.first_line - 1), numeric)

    notices = layout.notices
    if others := [name for name in workbook.sheet_names if name != sheet.name]:
        message = f"Read the largest sheet, {quoted(sheet.name)}, and not {listed(others)}."
        notices = [
            Notice(code="sheets_skipped", message=f"{message} To read another, save it alone."),
            *notices,
        ]
    return Grid(frame, layout.names, partial(numbered_row, layout.first_line), "xlsx", notices=notices)


def _first_records(frame: pl.DataFrame) -> list[Record]:
    n_above = min((cells.is_not_null().arg_max() or 0 for cells in frame if cells.count()), default=0)
    rows = frame.slice(n_above, SAMPLE_ROWS).fill_null("").rows()
    return [Record(number, list(cells)) for number, cells in enumerate(rows, n_above + 1)]


def _unrounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel writes a number with nine decimals at most."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts)


def _with_errors_as_text(path: Path) -> bytes:
    """The workbook with #DIV/0! and its like as a CSV has them. fastexcel reads them as empty."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as retyped:
        for name in dict.fromkeys(archive.namelist()):
            part = archive.read(name)
            has_errors = b't="e"' in part or b"t='e'" in part  # far quicker than the pattern
            retyped.writestr(name, _ERROR_TYPE.sub(rb"\1str", part) if has_errors else part)
    return copy.getvalue()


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
