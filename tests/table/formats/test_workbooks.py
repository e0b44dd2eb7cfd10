"""What a workbook shows and its cells do not store."""

import io
import math
import os
import re
import signal
import zipfile
from datetime import datetime, time
from functools import partial

import pytest
import xlsxwriter

from logitd.common.errors import InvalidInput, Unavailable
from logitd.common.limits import Limits
from logitd.table.formats.isolation import read_isolated
from logitd.table.formats.workbook import read_workbook
from logitd.table.options import ReadOptions
from logitd.table.table import Table

ROWS = [["x", "y"], *([n + 0.5, n % 2] for n in range(5))]


def workbook(rows, more=lambda sheet, book: None, formats=()):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        styles = [book.add_format({"num_format": code}) for code in formats]
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(number, column, cell, styles[column] if styles else None)
        more(sheet, book)
    return file.getvalue()


def edited(content, pattern, replacement):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(
                name, re.sub(pattern, replacement, old.read(name)) if "sheets/" in name else old.read(name)
            )
    return file.getvalue()


@pytest.fixture
def grid(tmp_path):
    def grid(content, **options):
        (tmp_path / "book").write_bytes(content)
        return next(read_workbook(tmp_path / "book", ReadOptions(**options), Limits(), math.inf))

    return grid


def test_merged_cells_show_their_value_throughout(grid):
    def merge(sheet, book):
        for cells, value in [
            ("B1:E1", "A title"), ("B2:B3", "site"), ("C2:D2", "Scores"), ("E2:E3", "y"),
            ("B4:B6", "north"), ("B7:B8", "south"), ("C7:D8", 9.5),
        ]:  # fmt: skip
            sheet.merge_range(cells, value, book.add_format())
        sheet.write_row("C3", ["math", "art"])
        for number in (4, 5, 6):
            sheet.write_row(f"C{number}", [number, 1])
        sheet.write_column("E4", [0, 1, 0, 1, 0])

    found = grid(workbook([], merge))
    assert found.names == ["site", "math", "art", "y"]
    assert found.frame.rows() == [
        ("north", 4, 1, 0), ("north", 5, 1, 1), ("north", 6, 1, 0), ("south", 9.5, 9.5, 1), ("south", 9.5, 9.5, 0),
    ]  # fmt: skip


def test_durations_and_times_read_as_in_a_csv(grid):
    rows = [list("abcdef"), [1.5, time(9, 5), 61.25 / 86_400, datetime(2024, 1, 2, 3), 2, 3]]
    found = grid(workbook(rows, formats=["[h]:mm:ss", 18, "mm:ss.0", "d/m/yy h:mm", '0 "hours"', "[Red]0"]))
    assert found.frame.row(0) == ("36:00:00", "9:05:00", "0:01:01.25", "2024-01-02 03:00:00", 2, 3)


def test_percent_columns_are_marked(grid):
    found = grid(workbook([list("abcde"), [0.2] * 5, [0.5] * 5], formats=[9, "0.0%", '0"%"', r"0\%", "0.00"]))
    assert (found.shown_units, found.frame.row(0)) == (
        dict.fromkeys(found.frame.columns[:2], "%"),
        (0.2,) * 5,
    )


@pytest.mark.parametrize(
    ("code", "seconds"),
    [("mm:ss", 750), (45, 750), (47, 750), ("[m]:ss", 750), ("h:mm", 45_000), (46, 45_000)],
)
def test_the_format_says_what_two_parts_of_a_time_are(grid, code, seconds):
    content = workbook([["x"], [90 / 86_400], [0.75], ["12:30"]], formats=[code])
    table = Table(grid(content, header=True), ReadOptions())
    assert table.numbers("x").tolist() == [90, 64_800, seconds]
    assert table.column("x").number_notation.number("12:30") == seconds


def test_a_formula_with_no_value_is_named(grid):
    def doubled(value):
        return workbook(
            [["x", "y", "z"], *ROWS[1:]], lambda sheet, _: sheet.write_formula("C4", "=2*A4", None, value)
        )

    assert grid(doubled(5)).frame.row(2) == (2.5, 0, 5)
    for content in (
        doubled(0),
        *(edited(doubled(5), b"<v>5</v>", value) for value in (b"", b"<v/>", b"<v></v>")),
    ):
        table = Table(grid(content), ReadOptions())
        assert table.numbers("x").tolist() == [row[0] for row in ROWS[1:]]
        for use in (table.kind, table.numbers, table.levels, table.dates):
            with pytest.raises(InvalidInput, match="Cell C4 has a formula with no stored value"):
                use("z")
    assert grid(doubled(0), known_names=("x", "y")).frame.height == 5
    with_totals = grid(workbook([*ROWS, ["Total", "=SUM(B2:B6)"]]))
    assert (with_totals.ends_in_totals(), with_totals.faults) == (True, {})


@pytest.mark.parametrize("cell", ["Z1048576", "A1048576", "XFD200", "XFD1048576"])
def test_a_stray_cell_is_named(grid, cell):
    with pytest.raises(InvalidInput, match=f"Cell {cell} of the sheet 'Sheet1'"):
        grid(workbook(ROWS * 30, lambda sheet, _: sheet.write(cell, 1)))


def test_far_cells_that_cost_nothing_are_no_fault(grid):
    def add(sheet, book):
        sheet.write_blank("Z1048576", None, book.add_format({"bold": True}))
        book.add_worksheet().write("XFD1048576", 1)

    assert grid(workbook(ROWS, add)).frame.rows() == [tuple(row) for row in ROWS[1:]]


def test_cells_without_references(grid):
    unplaced = partial(edited, pattern=rb'<c r="\w+"', replacement=b"<c")
    assert grid(unplaced(workbook(ROWS))).frame.rows() == [tuple(row) for row in ROWS[1:]]
    with pytest.raises(InvalidInput, match="Cell A1048576"):
        grid(unplaced(workbook(ROWS, lambda sheet, _: sheet.write("A1048576", 1))))


@pytest.mark.parametrize("stop", [partial(signal.raise_signal, signal.SIGKILL), partial(os.urandom, 2**62)])
def test_a_parser_that_runs_out_of_memory_does_not_blame_the_file(tmp_path, stop):
    with pytest.raises(Unavailable, match="lack of memory"):
        read_isolated(stop, tmp_path, "xlsx")
