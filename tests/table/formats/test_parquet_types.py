"""Parquet columns that polars does not read by itself."""

import io
from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_periods_read_as_in_the_csv_of_pandas(cells):
    frequencies = ["Y", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "15min", "s", "ms", "us", "ns"]
    moments = pd.DatetimeIndex(["1965-02-03 04:05:06.789", "2024-12-31 23:59:58.001"])
    frame = pd.DataFrame({frequency: moments.to_period(frequency) for frequency in frequencies})
    assert cells(frame.to_parquet())[0] == [
        line.split(",") for line in frame.to_csv(index=False).splitlines()[1:]
    ]


def test_zones_keep_their_moment(read):
    moment = datetime(2024, 1, 1, 22, tzinfo=UTC)
    zones = ["+05:30", "-03:30", "+08:00", "Asia/Kolkata"]
    table = read(
        parquet(**{zone: pa.array([moment, None], pa.timestamp("ns", zone)) for zone in zones}, y=[0, 1])
    )
    assert [table.dates(zone)[0][0] for zone in zones] == pytest.approx(
        [moment.timestamp() / 86_400] * 4, abs=1e-6
    )


def test_no_type_makes_the_file_damaged(cells):
    amounts = [Decimal("1.25"), Decimal("-2.50")]
    rows, grid = cells(
        parquet(
            narrow=pa.array(amounts, pa.decimal256(20, 2)),
            wide=pa.array(amounts, pa.decimal256(76, 38)),
            json=pa.array(["1", "2"], pa.json_()),
            until=pa.array([0, 2**31 - 1], pa.date32()),
        )
    )
    assert rows == [["1.25", "1", "1970-01-01"], ["-2.50", "2", "infinity"]]
    assert "'wide'" in grid.notices[0]["message"]
    assert cells(parquet(views=pa.array([[1], []], pa.list_view(pa.int8())), y=[1, 2]))[0] == [[1], [2]]


def test_the_stored_index_is_marked(cells):
    frame = pd.DataFrame({"tags": [[1], [2]], "sex": ["f", "m"], "x": [1, 2], "y": [0, 1]})
    for indexed, index in [(frame, []), (frame.set_index(["sex", "x"]), ["sex", "x"])]:
        grid = cells(indexed.to_parquet())[1]
        pairs = zip(grid.names, grid.frame.columns, strict=True)
        assert [name for name, column in pairs if column in grid.index_columns] == index
