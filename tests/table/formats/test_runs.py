"""A file is parsed in runs of rows. Where they are cut must never show."""

import pickle
import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from logitd.common.errors import InvalidInput
from logitd.table.formats.delimited import parse
from logitd.table.formats.packing import PackedFrame
from logitd.table.formats.stacking import stacked
from logitd.table.reader import read_table

ODD_CELLS = [
    "",
    "007",
    "1.5",
    "inf",
    "NA",
    "word",
    '"a,b"',
    '"two\nlines"',
    '"a\n\n""b"""',
    '5" nail',
    '="01"',
]
ODD_LINES = [
    "",
    "1,2",
    "1,2.5,a,0,9",
    "1,2.5,a,0,",
    "# a remark",
    "a,b,c,y",
    '1,2.5,"open,0',
    "\ufeff1,2,a,0",
]


def awkward_text(rng):
    rows = [
        [str(rng.randrange(99)), f"{rng.random():.4f}", rng.choice("uvw"), str(rng.randrange(2))]
        for _ in range(rng.choice([12, 250]))
    ]
    for _ in range(rng.randrange(4)):
        rng.choice(rows[-10:])[rng.randrange(4)] = rng.choice(ODD_CELLS)
    lines = ["a,b,c,y", *map(",".join, rows)]
    if rng.random() < 0.5:
        lines.insert(-rng.randrange(1, 10), rng.choice(ODD_LINES))
    end = rng.choice(["\n", "\r\n"])
    return end.join(lines) + end * rng.randrange(3)


def outcome(path):
    try:
        table = read_table(path)
    except InvalidInput as error:
        return error.detail
    cells = {name: (table.cells(name).dtype, table.cells(name).to_list()) for name in table.names}
    return cells, table.notices, table.dialect, table.where(table.n_rows - 1)


@pytest.mark.parametrize("seed", range(40))
def test_runs_read_as_the_whole_does(seed, tmp_path, monkeypatch):
    path = tmp_path / "awkward.csv"
    size = path.write_bytes(awkward_text(random.Random(seed)).encode())
    whole = outcome(path)
    monkeypatch.setattr(parse, "_RUN_BYTES_A_COLUMN", 0)
    for n_bytes in (1 if size < 500 else size // 30, size // 3):
        monkeypatch.setattr(parse, "_RUN_BYTES", n_bytes)
        assert outcome(path) == whole


def test_stacking_outgrows_a_wrong_guess_and_keeps_gaps():
    frame = pl.DataFrame(
        {"n": [2**62 + 1, None, 3] * 400, "x": [np.nan, 0.5, None] * 400, "t": ["a", None, ""] * 400}
    )
    runs = [(frame[:0], 0.0), (frame[:2], 0.9), (frame[2:700], 0.05), (frame[700:], 0.05)]
    assert_frame_equal(stacked(runs), frame)


def test_dropping_a_stacked_column_leaves_its_neighbours_and_its_own_views():
    frame = pl.DataFrame({name: np.arange(1.0, 5001.0) * factor for factor, name in enumerate("abc", 1)})
    whole = stacked([(frame, 1.0)])
    tail = whole["a"].tail(100).to_numpy()
    for name in "ab":
        whole.drop_in_place(name)
    assert_frame_equal(whole, frame.select("c"))
    assert tail.tolist() == frame["a"].tail(100).to_list()


def test_a_pickled_table_keeps_gaps_and_long_integers(tmp_path):
    path = tmp_path / "gaps.csv"
    path.write_text("n,x,t\n123456789012345,,a\n,0.25,\n3,1.5,b\n")
    table = read_table(path)
    copy = pickle.loads(pickle.dumps(table, protocol=5))
    assert [copy.cells(name).to_list() for name in copy.names] == [
        [123456789012345, None, 3],
        [None, 0.25, 1.5],
        ["a", None, "b"],
    ]


@pytest.mark.parametrize("n_rows", [0, 1, 5000])
@pytest.mark.parametrize("names", ["tn", "ntu", "n", "u", ""])
def test_a_packed_frame_comes_back_as_it_was(names, n_rows):
    texts = [None, "", " ", "007", "a\0b", "é\r\n", "long " * 100]
    columns = {
        "t": pl.Series(texts * 1000).head(n_rows),
        "u": pl.Series([None] * n_rows, dtype=pl.String),
        "n": pl.int_range(n_rows, eager=True),
    }
    frame = pl.DataFrame({name: columns[name] for name in names})
    assert_frame_equal(pickle.loads(pickle.dumps(PackedFrame.of(frame), protocol=5)).frame(), frame)
