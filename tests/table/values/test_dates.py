from datetime import date

import numpy as np
import pytest

from logitd.common.errors import InvalidInput
from logitd.table.columns.dates import find_dates
from logitd.table.columns.kinds import Kind
from logitd.table.values.dates import date_readings, read_dates

DAY = (date(2024, 3, 25) - date(1970, 1, 1)).days
DAYS = [
    "2024-03-25", "2024/3/25", "2024.03.25", "25/03/2024", "3/25/24", "25.03.2024", "25.3.2024", "25-03-2024",
    "25 March 2024", "25-Mar-24", "25MAR2024", "March 25th, 2024", "Mon, 25 Mar 2024", "25. März 2024",
    "2024年3月25日", "3/25/2024 12:00 AM",
]  # fmt: skip
EVENINGS = [
    "2024-03-25T18:00:00Z", "2024-03-25 18:00:00.000", "2024-03-25T20:00+02:00", "3/25/2024 6:00 PM",
    "Mon, 25 Mar 2024 13:00:00 -0500", "Mon Mar 25 18:00:00 UTC 2024",
]  # fmt: skip


def parse_date(text, day_first):
    return read_dates([text], str, day_first)[0][text]


@pytest.mark.parametrize(("text", "days"), [(t, DAY) for t in DAYS] + [(t, DAY + 0.75) for t in EVENINGS])
def test_common_spellings(column, text, days):
    assert parse_date(text, None) == days
    table = column([text, text.replace("25", "26"), ""])
    assert table.kind("v") is Kind.DATE
    np.testing.assert_array_equal(table.dates("v")[0], [days, days + 1, np.nan])


@pytest.mark.parametrize(
    "text", ["2024-02-30", "13/13/2024", "1.2.10", "10-20", "12:30", "May", "room 12", ""]
)
def test_not_dates(text):
    assert not date_readings(text)


def test_an_ambiguous_date_needs_its_order():
    with pytest.raises(InvalidInput, match="whether the day comes first"):
        parse_date("01/02/1970", None)
    assert (parse_date("01/02/1970", True), parse_date("01/02/1970", False)) == (31, 1)
    assert parse_date("02/02/1970", None) == 32


def test_one_date_settles_the_order_for_its_column(column):
    days, day_first = column(["01/02/1970", "NA", "13/01/1970"]).dates("v")
    np.testing.assert_array_equal(days, [31, np.nan, 12])
    assert day_first is True


def test_timestamps_only(column):
    assert column(["1970-01-02 12:00:00", "1970-01-01T06:00:00Z"]).dates("v")[0].tolist() == [1.5, 0.25]


@pytest.mark.parametrize(
    ("marker", "expected"),
    [("1970-01-03 00:00:00", [np.nan, 2, 2.5]), ("1970-01-03", [2, np.nan, 2.5])],
)
def test_a_marker_of_gaps_is_a_whole_cell(column, marker, expected):
    table = column(["1970-01-03 00:00:00", "1970-01-03", "1970-01-03 12:00:00"], missing=(marker,))
    np.testing.assert_array_equal(table.dates("v")[0], expected)


@pytest.mark.parametrize("cells", [["", ""], ["NA", ""]])
def test_a_column_of_gaps_has_no_dates(column, cells):
    assert np.isnan(column(cells).dates("v")[0]).all()


def test_leap_seconds_and_times_without_leading_zeros(column, monkeypatch):
    monkeypatch.setattr("logitd.table.columns.dates._RUN_ROWS", 2)
    table = column(["1970-01-01 23:59:60", "1970-01-01T1:2:3", "1970-01-01 00:10:05"])
    np.testing.assert_allclose(table.dates("v")[0] * 86_400, [86_400, 3723, 605])


def test_a_column_reads_each_timestamp_as_it_is_read_alone(column):
    random = np.random.default_rng(0)
    pieces = [
        [
            "2024-03-25",
            "25/03/1950",
            "25.3.2024",
            "1969/12/31",
            "25 Mar 2024",
            "2024-02-30",
            "25.3.24",
            "1.2.3",
        ],
        ["T", " ", " ", ", "],
        ["0:00", "07:05", "12:30", "23:59", "24:00", "7:60"],
        ["", ":00", ":07", ":59.123456789", ":61", ":10,5", ":10:20"],
        ["", "", "Z", " PM", "am", "+05:30", " -0800", " UTC", " est", " 2024", " ", " noon", " 10:00"],
    ]
    texts = sorted({"".join(random.choice(each) for each in pieces) for _ in range(1500)})
    dates, others = ([text for text in texts if bool(date_readings(text)) == is_date] for is_date in (1, 0))
    assert min(len(dates), len(others)) > 200
    assert column(dates).dates("v")[0].tolist() == [parse_date(text, True) for text in dates]
    for text in others[::6]:
        with pytest.raises(InvalidInput, match="line 3, which is not a date"):
            column([dates[0], text]).dates("v")


def test_an_order_that_nothing_settles_must_be_given(column):
    table = column(["01/01/1970", "01/02/1970"])
    assert find_dates(table.column("v"), day_first=False)[0].tolist() == [0, 1]
    with pytest.raises(InvalidInput, match="'01/02/1970' in line 3"):
        table.dates("v")


@pytest.mark.parametrize("second", ["01/13/1970", "soon"])
def test_a_date_that_does_not_fit(column, second):
    with pytest.raises(InvalidInput, match="line 3"):
        column(["13/01/1970", second]).dates("v")
