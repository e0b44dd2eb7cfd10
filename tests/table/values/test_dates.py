from datetime import date

import numpy as np
import pytest

from logitd.common.errors import InvalidInput
from logitd.table.columns.column import find_dates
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


def test_an_order_that_nothing_settles_must_be_given(column):
    table = column(["01/01/1970", "01/02/1970"])
    assert find_dates(table.column("v"), day_first=False)[0].tolist() == [0, 1]
    with pytest.raises(InvalidInput, match="'01/02/1970' in line 3"):
        table.dates("v")


@pytest.mark.parametrize("second", ["01/13/1970", "soon"])
def test_a_date_that_does_not_fit(column, second):
    with pytest.raises(InvalidInput, match="line 3"):
        column(["13/01/1970", second]).dates("v")
