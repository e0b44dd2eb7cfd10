"""A file read in pieces is the file read whole."""

import csv
import gzip
import io
import pickle
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logitd.common.errors import InvalidInput, TooLarge
from logitd.common.limits import Limits
from logitd.table.options import ReadOptions
from logitd.table.reader import plan_pieces, read_as_written, read_piece, read_table

ROWS = "".join(f"{n},{n / 4},lével {n % 3}\n" for n in range(1, 301))
PLAIN = "n,x,kind\n" + ROWS


def plan(folder, data, piece_bytes=400, options=ReadOptions(), limits=Limits()):  # noqa: B008
    (folder / "file").write_bytes(data if isinstance(data, bytes) else data.encode())
    (folder / "scratch").mkdir()
    pieces = plan_pieces(folder / "file", folder / "scratch", options, limits, piece_bytes)
    return pickle.loads(pickle.dumps(pieces))


def rows_of(tables):
    return [
        (table.where(row), x, table.levels(table.names[2]).labels[code])
        for table in tables
        if table
        for row, (x, code) in enumerate(
            zip(table.numbers(table.names[1]), table.levels(table.names[2]).codes, strict=True)
        )
    ]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(PLAIN, id="plain"),
        pytest.param(ROWS, id="no header"),
        pytest.param(PLAIN.rstrip(), id="no last line end"),
        pytest.param("\ufeff" + PLAIN.replace("\n", "\r\n"), id="windows"),
        pytest.param(PLAIN.replace("\n", "\r"), id="old mac"),
        pytest.param("Export\n\n" + PLAIN + "\n" * 900, id="title and blank lines"),
        pytest.param(PLAIN.replace(",", ";").replace(".", ","), id="decimal comma"),
        pytest.param(PLAIN.replace("lével 1", '"two\nlines, ""quoted"""'), id="quoted line breaks"),
        pytest.param(PLAIN.replace("lével 1", '5" nail').replace("lével 2", '"a\nb"'), id="inch marks"),
        pytest.param(PLAIN.replace("\n150,", "\nn,x,kind\n150,") + ",,\n" * 300, id="joined, empty rows"),
        pytest.param(PLAIN.encode("utf-16"), id="utf-16"),
        pytest.param(gzip.compress(PLAIN.encode("cp1252"), mtime=0), id="gzipped cp1252"),
    ],
)
def test_pieces_add_up_to_the_table(tmp_path, data):
    pieces = plan(tmp_path, data)
    tables, whole = [read_piece(piece) for piece in pieces], read_table(tmp_path / "file")
    assert len(pieces) > 5
    assert all(table.names == whole.names for table in tables if table)
    assert rows_of(tables) == rows_of([whole])
    assert whole.n_rows == 300


@settings(max_examples=60, deadline=None)
@given(st.lists(st.text('a1,"\n ', max_size=8), min_size=1, max_size=30), st.integers(1, 60))
def test_no_cut_changes_a_cell(texts, piece_bytes):
    rows = [[f"{n:03}", f"<{text}>"] for n, text in enumerate(texts)]
    csv.writer(text := io.StringIO()).writerows([["code", "text"], *rows])
    with tempfile.TemporaryDirectory() as folder:
        options = ReadOptions(header=True, delimiter=",", quoting="double")
        pieces = plan(Path(folder), text.getvalue(), piece_bytes, options)
        assert [list(row) for piece in pieces for row in read_as_written(piece).frame.rows()] == rows


def test_only_the_last_piece_can_end_in_totals(tmp_path):
    pieces = plan(tmp_path, "who,x\n" + "a,1\nb,2\nTotal,3\n" * 3, piece_bytes=16)
    assert [read_piece(piece).n_rows for piece in pieces] == [3, 3, 2]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("250,1,a,b", "Line 251 has 4 cells"),
        ("250,1", "Line 251 has 2 cells"),
        ('250,1,"open, and', "in line 251"),
    ],
)
def test_a_late_fault_names_its_line_in_the_file(tmp_path, fault, message):
    with pytest.raises(InvalidInput, match=message):
        list(map(read_piece, plan(tmp_path, PLAIN.replace("250,62.5,lével 1", fault))))


def test_parquet_is_cut_into_row_ranges(tmp_path):
    pl.DataFrame({"x": np.arange(1000.0), "kind": ["a", "b"] * 500}).write_parquet(data := io.BytesIO())
    tables = [read_piece(piece) for piece in plan(tmp_path, data.getvalue(), piece_bytes=1500)]
    assert len(tables) > 1
    assert np.concatenate([table.numbers("x") for table in tables]).tolist() == list(range(1000))
    assert tables[-1].where(tables[-1].n_rows - 1) == "row 1000"


def test_the_size_limit_holds_for_what_is_unpacked(tmp_path):
    with pytest.raises(TooLarge):
        plan(tmp_path, gzip.compress(PLAIN.encode() * 100), limits=Limits(upload_bytes=100_000))
