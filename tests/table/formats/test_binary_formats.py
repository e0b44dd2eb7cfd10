import gzip
import io
import json
import os
import signal
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import psutil
import pytest
import xlsxwriter

from logitd.common.errors import InvalidInput, TooLarge
from logitd.common.limits import Limits
from logitd.table.columns.kinds import Kind
from logitd.table.formats.isolation import read_isolated
from logitd.table.reader import read_table
from logitd.table.values.notation import Notation


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def xlsx(**sheets):
    """Each sheet maps a first cell to the row that starts there."""
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/yy"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for start, row in rows.items():
                sheet.write_row(start, row)
    return file.getvalue()


@pytest.mark.usefixtures("no_child")
def test_parquet_types_read_as_their_csv_would(read, values):
    frame = pl.DataFrame(
        {
            "single": pl.Series([0.1, None], dtype=pl.Float32),
            "huge": pl.Series([2**64 - 1, 2**64 - 2], dtype=pl.UInt64),
            "money": [Decimal("1.234"), Decimal("2.500")],
            "flag": [True, False],
            "zip": pl.Series(["01234", "1234"], dtype=pl.Categorical),
            "at": [datetime(1970, 1, 2, 12), None],
            "^.*$": [1, 2],
            "tags": [["a"], []],
        }
    )
    table = read(gzip.compress(parquet(frame)), decimal=",")
    found = values(table)
    assert [found[name] for name in ("single", "money", "flag", "zip", "^.*$")] == [
        [0.1, None], [1.234, 2.5], ["true", "false"], ["01234", "1234"], [1, 2],
    ]  # fmt: skip
    assert table.levels("huge").labels == [str(2**64 - 2), str(2**64 - 1)]
    assert table.dates("at")[0][0] == 1.5
    assert "'tags'" in table.notices[0]["message"]
    assert (table.where(1), table.dialect["format"]) == ("row 2", "parquet")


def test_a_workbook_as_people_lay_it_out(read, values):
    data = {
        "B2": ["Sales in 2024"],
        "B4": ["tiny", "rate", "typed", "zip", "day", "flag"],
        "B5": [1.5e-12, 1.234, "1.234", "01234", date(1970, 1, 5), True],
        "B7": ["?", 2.345, "0,5", "1234", date(1970, 1, 6), False],
    }
    table = read(xlsx(Notes={"A1": ["Read me"]}, Data=data))
    assert table.kind("day") is Kind.DATE
    assert table.dates("day")[0].tolist() == [4, 5]
    assert {name: cells for name, cells in values(table).items() if name != "day"} == {
        "tiny": [1.5e-12, None],
        "rate": [1.234, 2.345],
        "typed": [1234, 0.5],
        "zip": ["01234", "1234"],
        "flag": ["true", "false"],
    }
    assert table.where(1) == "row 7"
    assert [notice["code"] for notice in table.notices] == ["sheets_skipped", "lines_skipped", "empty_rows"]


@pytest.mark.usefixtures("no_child")
def test_error_cells_read_as_in_a_csv(read, values):
    with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", ["ratio", "found", "word"])
        sheet.write_row("A2", [1.234, 1.234, "NA"])
        sheet.write_formula("A3", "=1/0", None, "#DIV/0!")
        sheet.write_formula("B3", "=NA()", None, "#N/A")
        sheet.write("C3", "null")
    table = read(file.getvalue())
    assert (values(table)["found"], values(table)["word"]) == ([1.234, None], [None, None])
    with pytest.raises(InvalidInput, match="'#DIV/0!' in row 3"):
        table.kind("ratio")


def json_lines(cells):
    return "".join(json.dumps({"c": cell, "z": 5}) + "\n" for cell in cells)


def sheet_of(cells):
    return xlsx(S={f"A{row}": [cell, "z" if row == 1 else 5] for row, cell in enumerate(["c", *cells], 1)})


@pytest.mark.usefixtures("no_child")
@pytest.mark.parametrize(("form", "n_numbers"), [(sheet_of, 1), (json_lines, 1), (json_lines, 40_000)])
def test_a_typed_number_beside_text_has_one_reading(read, form, n_numbers):
    content = form([1.234] * n_numbers + ["NA"])
    assert (
        read(content, known_names=("c", "z")).column("c").read_by(Notation(decimal=",")).numbers()[0] == 1.234
    )
    numbers = read(form([1.234] * n_numbers + ["1.234"]), decimal=",").numbers("c")
    assert (numbers[0], numbers[-1]) == (1.234, 1234)


def test_text_that_starts_like_parquet(read):
    assert read("PAR1,y\n1,2\n").names == ["PAR1", "y"]


@pytest.mark.parametrize(
    "whole", [parquet(pl.DataFrame({"a": [1]})), xlsx(S={"A1": ["a"]})], ids=["pq", "xl"]
)
def test_cut_short_or_given_a_delimiter(read, whole):
    with pytest.raises(InvalidInput, match="damaged"):
        read(whole[:-20])
    with pytest.raises(InvalidInput, match="delimiter does not apply"):
        read(whole, delimiter=";")


def test_a_parser_that_kills_its_process_is_a_refusal(tmp_path):
    with pytest.raises(InvalidInput, match="damaged"):
        read_isolated(os.abort, tmp_path, "Parquet")


def test_a_child_reads_one_file_after_another_until_it_dies_or_is_idle(tmp_path, monkeypatch, until):
    def child():
        return read_isolated(os.getpid, tmp_path, "Parquet")

    monkeypatch.setattr("logitd.table.formats.isolation._QUICK_SECONDS", 0)
    assert not psutil.pid_exists(child())
    monkeypatch.setattr("logitd.table.formats.isolation._QUICK_SECONDS", 600)
    monkeypatch.setattr("logitd.table.formats.isolation._IDLE_SECONDS", 600)
    first = child()
    assert first == child() != os.getpid()
    with pytest.raises(InvalidInput, match="damaged"):
        read_isolated(os.abort, tmp_path, "Parquet")
    second = child()
    assert second != first
    os.kill(second, signal.SIGKILL)
    os.waitid(os.P_PID, second, os.WEXITED | os.WNOWAIT)
    monkeypatch.setattr("logitd.table.formats.isolation._IDLE_SECONDS", 0.05)
    third = child()
    assert third != second
    until(lambda: not psutil.pid_exists(third))


def test_a_kept_child_follows_a_change_of_folder(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        pl.DataFrame({name: [1, 2]}).write_parquet("rows.parquet")
        assert read_table(Path("rows.parquet")).names == [name]


TOO_LARGE = {
    "plain": lambda: "a,b\n" + "1,2\n" * 300_000,
    "gzip": lambda: gzip.compress(b"a,b\n" + b"1,2\n" * 300_000),
    "parquet rows": lambda: parquet(pl.DataFrame({"a": pl.repeat(1, 10**6, eager=True)})),
    "parquet text": lambda: parquet(pl.DataFrame({"a": ["x" * 10**4] * 1000})),
    "xlsx text": lambda: xlsx(S={f"A{i}": [f"{i}" + "x" * 30_000] for i in range(1, 50)}),
    "xlsx with one far cell": lambda: xlsx(S={"A1": ["a"], "Z10000": [1]}),
}


@pytest.mark.parametrize("form", TOO_LARGE)
@pytest.mark.usefixtures("no_child")
def test_the_size_limit_holds_once_unpacked(read, form):
    with pytest.raises(TooLarge, match="limit of 1 MB"):
        read(TOO_LARGE[form](), Limits(upload_bytes=2**20))


@pytest.mark.usefixtures("no_child")
def test_the_column_limit(read):
    row = ",".join("1" * 10)
    assert len(read(f"{row},\n{row},\n", Limits(columns=10)).names) == 10
    for content in (f"{row},1\n", row * 9, parquet(pl.DataFrame({str(i): [1] for i in range(11)}))):
        with pytest.raises(InvalidInput, match="limit of 10 columns"):
            read(content, Limits(columns=10))


def test_scratch_files_are_gone_after_a_failure(read, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(InvalidInput):
        read(gzip.compress("a,b\r1,2\r3\r4,5\r".encode("utf-16")))
    assert not list(tmp_path.iterdir())
