"""What a column's cells show about how it writes its values."""

import numpy as np
import pytest

from logitd.common.errors import InvalidInput
from logitd.table.columns.kinds import Kind
from logitd.table.values.truth import affirming_label, boolean_levels

MANY = [i * 37 % 101 for i in range(300)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1 year", "2 years", "3 Years", "NA", "0"], [1, 2, 3, np.nan, 0]),
        (["-3.5°C", "20 °C"], [-3.5, 20]),
        (["1,200.5 m²", "80 m²"], [1200.5, 80]),
        (["1,5 km/h", "1.200 km/h"], [1.5, 1200]),
        (["00:45", "13:05", "1:30 PM", "12:10 am"], [2700, 47100, 48600, 600]),
        (["1:02:10", "59:30", "45:00"], [3730, 3570, 2700]),
        (["09:15:30", "13:45", "23:00:01"], [33330, 49500, 82801]),
        (["1:23.5", "0:59.25"], [83.5, 59.25]),
        (["0 days 01:30:00", "1 day, 2:03:04", "-1 days +23:00:00"], [5400, 93784, -3600]),
        (["1h 30m", "45m", "2h", "PT1M30S"], [5400, 2700, 7200, 90]),
        (["45 min", "90 min"], [45, 90]),
        *[
            ([f"5.5 {unit}", f"12 {unit}"], [5.5, 12])
            for unit in (
                "L/100km",
                "mL/min/1.73m2",
                "x10^9/L",
                "10^9/L",
                "×10⁹/L",
                "g/100ml",
                "g/100 ml",
                "g CO2/km",
                "cmH2O",
                "m3/h",
            )
        ],
        (["5,5 mL/min/1.73m2", "1.200 mL/min/1.73m2"], [5.5, 1200]),
        (["1e3 kg", "2 kg"], [1000, 2]),
        (["9 AM", "10pm", "12 a.m.", "1:30 PM"], [32400, 79200, 0, 48600]),
        (["9 AM", "12 AM"], [32400, 0]),
        (["9 pm", "140 pm", "75 pm"], [9, 140, 75]),
        (["1h30", "2h", "0h05"], [5400, 7200, 300]),
        (["13:45:00Z", "13:45:00+01", "13:45:00-03:30", "00:30:00+0100"], [49500, 45900, 62100, 84600]),
    ],
)
def test_units_and_times_are_numbers(column, cells, numbers):
    table = column(cells)
    assert table.kind("v") is Kind.NUMERIC
    np.testing.assert_array_equal(table.numbers("v"), numbers)
    as_json = map(table.notation("v", Kind.NUMERIC).number, cells)
    np.testing.assert_array_equal(list(as_json), numbers)


@pytest.mark.parametrize("stray", ["12 lb", "heavy"])
def test_a_cell_without_the_columns_unit_is_refused(column, stray):
    with pytest.raises(InvalidInput, match=f"'{stray}' in line 302.*unit is 'kg'"):
        column([*(f"{n} kg" for n in MANY), stray]).kind("v")


@pytest.mark.parametrize(
    ("cells", "markers"),
    [
        ([*MANY, -999], ("-999",)),
        ([*MANY, "NA", -99, "-9999.0"], ("-99", "-9999")),
        ([1.5, 2.5, -999.9], ("-999.9",)),
        ([1, 2, 3, -9, -9], ("-9",)),
        ([*MANY, -999, -888, -998], ("-888", "-998", "-999")),
        ([*MANY, -999, -9], ("-999",)),
        ([*MANY, -88, -88], ()),
        ([*MANY, -9], ()),
        ([*MANY, -1, -1], ()),
        ([*MANY, -999, -4], ()),
    ],
)
def test_sentinels(column, cells, markers):
    assert column(cells).sentinels("v") == markers


@pytest.mark.parametrize(
    ("name", "cells", "labels"),
    [
        ("v", ["410.1", "410.10", "V12", "v12", "V12"], ["410.1", "410.10", "V12"]),
        ("v", ["410.10", "V12.5"], ["410.10", "V12.5"]),
        ("icd", ["410.10", "250.0", "250.00"], ["250.0", "250.00", "410.10"]),
        ("zip", ["10001", "10001.0", "94110"], ["10001", "94110"]),
        ("v", ["0.50", "1.0", "3+"], ["0.5", "1", "3+"]),
        ("v", ["1", "2", "1,2", "1,2,3"], ["1", "1,2", "1,2,3", "2"]),
        ("v", ["AA", "Aa", "aa", " aa"], ["AA", "Aa", "aa"]),
    ],
)
def test_what_tells_levels_apart(column, name, cells, labels):
    table = column(cells, name)
    assert sorted(table.levels(name, table.notation(name, Kind.CATEGORICAL)).labels) == labels


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_ticked_boxes_are_not_taken_for_decimals(column, delimiter):
    cells = ["1", "2", "3", "1,2", "2,3"] * 4
    with pytest.raises(InvalidInput, match="list of choices"):
        column(cells, delimiter=delimiter).kind("v")
    assert column(cells, delimiter=delimiter, decimal=",").kind("v") is Kind.NUMERIC
    assert column([*cells, "3,1"], delimiter=delimiter).kind("v") is Kind.NUMERIC


@pytest.mark.parametrize(
    "pair",
    [
        "t/f", "Y/No", "placed/not placed", "Positive/Negative", "ja/nein", "是/否", "oui/non", "paid/unpaid",
        "tested_positive/tested_negative", "Smoker/Non-Smoker", "Churn/NoChurn", "合格/不合格", "Present/Absent",
        "recurrence-events/no-recurrence-events", "churned/did not churn", "satisfied/dissatisfied", "+/-",
        "J/N", "S/N", "positiva/negativa", "положительный/отрицательный", "active/inactive", "legal/illegal",
        "1 - Yes/2 - No", "Yes (1)/No (0)", "2.Yes/1.No", "0 = Yes/1 = No", "b) Yes/a) No", "Yes, always/No, never",
        "1. Placed/2. Not placed", "Yes, without help/No, help", "class 1/class 0", "1 - Ja, oft/2 - Nein",
    ],
)  # fmt: skip
def test_the_affirming_label(pair):
    yes, no = pair.split("/")
    assert (affirming_label(yes, no), affirming_label(no, yes)) == (0, 1)


@pytest.mark.parametrize(
    "pair",
    [
        "M/F",
        "good/bad",
        "normal/abnormal",
        "None/Severe",
        "stayed/churned",
        "benign/non-Hodgkin lymphoma",
        "stayed/left without notice",
        "Fully Paid/Non Performing",
        "patient/inpatient",
        "On time/No show",
        "1 - Male/2 - Female",
    ],
)
def test_labels_that_affirm_nothing(pair):
    assert affirming_label(*pair.split("/")) is None


def test_which_levels_are_booleans():
    assert boolean_levels(["", "f", "t"]) == {False: 1, True: 2}
    assert boolean_levels(["No", "No phone service", "Yes"]) == {False: 0, True: 2}
    assert [boolean_levels(list(others)) for others in ("FM", "012", "ACFT")] == [{}, {}, {}]
