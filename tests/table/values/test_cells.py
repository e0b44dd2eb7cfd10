import math
import subprocess
import sys

import pytest

from logitd.table.values.cells import is_missing_word, level_key, name_key, parse_number

NUMBERS = {
    " 12 ": 12, "-1.5e3": -1500, ".5": 0.5, "5.": 5, "+7": 7, "007": 7, "45%": 45, "45,5 %": 45.5,
    "$1,200": 1200, "-$3": -3, "$-3": -3, "(1,200.50)": -1200.5, "12.50-": -12.5, "1.234,5 €": 1234.5,
    "1 234 567": 1234567, "1\u202f234,5": 1234.5, "1'234.5": 1234.5, "12,34,567": 1234567, "−2": -2,
    "１２．５": 12.5, "0,125": 0.125, "1,5": 1.5, "USD 3": 3,
}  # fmt: skip


@pytest.mark.parametrize(("text", "number"), NUMBERS.items())
def test_spellings_of_a_number(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize(
    "text",
    ["3+", "2-", "inf", "1e999", "1_000", "0x10", "10²", "1,2,3", "1.2.3", "--1", "-$-1", "$", "12 kg"],
)
def test_text_that_is_no_finite_number(text):
    assert parse_number(text) is None


def test_decimal_settles_only_what_is_ambiguous():
    assert [parse_number(text, ",") for text in ("1,234", "1.234", "1.5")] == [1.234, 1234, 1.5]
    assert [parse_number(text, ".") for text in ("1,234", "1.234", "1,5")] == [1234, 1.234, 1.5]


@pytest.mark.parametrize(
    "text", ["", " ", "NA", "n/a", "#N/A", "NaN", "NULL", "None", "?", ".", "-999.0", "Unk"]
)
def test_missing_words(text):
    assert math.isnan(parse_number(text, missing=["-999", "unk"]))
    assert is_missing_word(text, ["-999", "unk"])


@pytest.mark.parametrize(
    "same",
    [
        (3, 3.0, "3", "3.0", " 3 ", "3e0"),
        (0, -0.0, "-0", "0.00"),
        (1.5, "1.50", "1,5"),
        (12345678901234567891, "12345678901234567891", "12345678901234567891.0"),
        (True, "true", "TRUE"),
        (None, "", " ", math.nan),
    ],
)
@pytest.mark.parametrize("merge", [True, False])
def test_one_level_whatever_the_settings(same, merge):
    assert len({level_key(value, merge) for value in same}) == 1


def test_different_levels():
    different = ["01234", "1234", "12345678901234567891", "12345678901234567892", True, 1, "NA", ""]
    assert len(set(map(level_key, different))) == len(different)


def test_case_padding_and_normal_form():
    spellings = ["Café", "CAFÉ", " café\xa0", "Cafe\u0301", "Ｃａｆé"]
    assert len(set(map(level_key, spellings))) == len(set(map(name_key, spellings))) == 1
    assert len({level_key(spelling, merge=False) for spelling in spellings}) == len(spellings)


def test_serving_needs_no_polars():
    code = (
        "import sys, logitd.table.values.cells, logitd.table.values.dates; sys.exit('polars' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
