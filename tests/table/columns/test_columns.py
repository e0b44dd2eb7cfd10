import numpy as np
import pytest

from logitd.common.errors import InvalidInput
from logitd.table.columns.kinds import Kind
from logitd.table.values.cells import level_key

MANY = [i * 37 % 101 for i in range(300)]  # longer than the sample that types are guessed from
DISTINCT = [1000 + 7 * i for i in range(30)]
MEASUREMENTS = [
    "median_income_zip", "income_by_zip_code", "distance_to_zip", "code_size", "code_churn", "lines_code", "finaid",
    "sulfid", "snelheid", "ventetid", "tid", "carotid", "arbetstid", "id_ratio", "visits_per_user_id",
]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("v", [*MANY, "2.5", "NA", "?"], Kind.NUMERIC),
        ("v", [*MANY, "01234"], Kind.CATEGORICAL),
        ("v", ["0", "1", "2", "3+"] * 50, Kind.CATEGORICAL),
        ("v", ["1", "-"] * 50, Kind.CATEGORICAL),
        ("v", ["1", "2", "-", "+"] * 50, Kind.CATEGORICAL),
        ("v", [5, 5.0, 5], Kind.CONSTANT),
        ("v", ["a", " a", "a "], Kind.CONSTANT),
        ("v", ["AA", "Aa", "aa", "NA"], Kind.CATEGORICAL),
        ("v", [0.3, 0.1 + 0.2] * 9, Kind.CONSTANT),
        ("v", [0.3, float(np.float32(0.3))] * 9, Kind.CONSTANT),
        ("v", [0.0, 0.1 + 0.2 - 0.3, 0.3 - 0.1 - 0.2] * 9, Kind.CONSTANT),
        ("v", [1.1e-13, 2.7e-13] * 9, Kind.NUMERIC),
        ("v", [1.76e9 + 0.25, 1.76e9 + 0.5] * 9, Kind.NUMERIC),
        ("v", [*MANY, ".a", ".Z", "#NULL!", "<NA>", "*", "missing"], Kind.NUMERIC),
        ("v", [f"{n / 4} kg" for n in MANY], Kind.NUMERIC),
        ("v", ["5mg", "10mg", "20 mg"] * 9, Kind.NUMERIC),
        ("v", ["3G", "4G", "5G"] * 9, Kind.CATEGORICAL),
        *[
            ("v", labels.split(",") * 9, Kind.CATEGORICAL)
            for labels in (
                "8GB,16GB",
                "5ft10in,6ft10in",
                "120/80 mmHg,130/80 mmHg",
                "10x20,30x20",
                "1 of 5,2 of 5",
                "09:00-12:00,10:00-14:00",
                "2 x 10,3 x 10",
            )
        ],
        ("v", ["4th", "5th", "6th"] * 9, Kind.CATEGORICAL),
        ("v", ["1 year", "2 years", "10+ years", "< 1 year"] * 9, Kind.CATEGORICAL),
        ("v", ["1:10", "1:20", "1:40", "1:80", "1:160"] * 9, Kind.CATEGORICAL),
        ("v", [f"{n % 24}:{n % 60:02}" for n in MANY], Kind.NUMERIC),
        ("v", [5] * 999 + [6], Kind.NUMERIC),
        ("v", [5, "NA", 5], Kind.NUMERIC),
        ("v", ["a"] * 999 + [""], Kind.CATEGORICAL),
        ("v", ["", "NA", " "], Kind.EMPTY),
        ("v", range(1, 30), Kind.IDENTIFIER),
        ("v", range(5001, 5030), Kind.IDENTIFIER),
        ("v", range(90, 10, -1), Kind.IDENTIFIER),
        ("v", [n for n in range(700, 900) if n % 17], Kind.IDENTIFIER),
        ("v", range(2, 8), Kind.NUMERIC),
        ("year", range(1990, 2025), Kind.NUMERIC),
        ("v", sorted(MANY), Kind.NUMERIC),
        *[(name, [1000, *DISTINCT], Kind.IDENTIFIER) for name in ("customer_id", "respid", "EMPNO", "SEQN")],
        *[
            (name, MANY, Kind.CATEGORICAL)
            for name in ("zipcode", "ZIP", "StoreNumber", "id_cliente", "jobid")
        ],
        *[
            (name, MANY, Kind.NUMERIC)
            for name in ("lines_of_code", "visit_number", "DAYS_ID_PUBLISH", "id_01")
        ],
        *[(name, DISTINCT, Kind.NUMERIC) for name in ("amountpaid", "uric_acid", "max_bid", "covid")],
        *[
            (name, cells, Kind.NUMERIC)
            for name in MEASUREMENTS
            for cells in (MANY, [n * 7919 % 5003 for n in range(120)])
        ],
        ("NO", [n * 7919 % 5003 for n in [1, *range(120)]], Kind.NUMERIC),
        ("order_num", MANY, Kind.NUMERIC),
        *[
            (name, [3, 1, 6, 2, 5, 4] * 9, kind)
            for kind, names in [
                (Kind.CATEGORICAL, "store_nbr region_cd dept_num StoreNum STATUS_CD regioncd item_nbr"),
                (Kind.NUMERIC, "education_num num_calls calls_num item_num num_stores visits_nbr lcd"),
            ]
            for name in names.split()
        ],
        ("claim_num", [0, 3, 1, 5] * 9, Kind.NUMERIC),
        ("price_per_sku", [n + 0.33 for n in DISTINCT], Kind.NUMERIC),
        ("Kundennummer", [100_000 + n * 7919 % 5003 for n in range(120)], Kind.IDENTIFIER),
        ("diagnosis", ["410.1", "250.00", "428.0"] * 9, Kind.CATEGORICAL),
        ("dx", ["410.1", "410.10", "250.00", "428.0"] * 9, Kind.CATEGORICAL),
        ("dx", ["410.1", "410.10"] * 9, Kind.CATEGORICAL),
        ("price", ["2.5", "2.50", "3", "4.75"] * 9, Kind.NUMERIC),
        ("v", ["1", "0.99999994", "1.0000001"] * 9, Kind.CONSTANT),
        ("v", ["100", "99.9999999999", "100.0000000001"] * 9, Kind.CONSTANT),
        ("v", ["48.8566", "48.8567"] * 9, Kind.NUMERIC),
        *[
            ("v", labels.split(",") * 9, Kind.CATEGORICAL)
            for labels in ("1D,1M,3M,6M", "1D,2D,12H,14D", "4th grade,5th grade", "3 Main St,14 Main St")
        ],
        ("icd9", [410.1, 250.02, 428] * 9, Kind.CATEGORICAL),
        ("has_id", [0, 1] * 9, Kind.NUMERIC),
        ("customerID", DISTINCT, Kind.IDENTIFIER),
        ("row.names", DISTINCT, Kind.IDENTIFIER),
        ("Unnamed: 0", DISTINCT, Kind.IDENTIFIER),
        ("store_id", MANY, Kind.CATEGORICAL),
        ("paid", DISTINCT, Kind.NUMERIC),
        ("price index", DISTINCT, Kind.NUMERIC),
        ("v", [f"K-{i}" for i in range(17)], Kind.IDENTIFIER),
        ("v", [f"K-{i}" for i in range(8000)], Kind.IDENTIFIER),
        ("v", [f"K-{i % 4000}" for i in range(8000)], Kind.CATEGORICAL),
        ("v", [f"K-{i % 50_000}" for i in range(100_000)], Kind.CATEGORICAL),
        ("v", [f"K-{i}" for i in range(12)], Kind.CATEGORICAL),
        ("v", [f"K-{i % 20}" for i in range(30)], Kind.CATEGORICAL),
        ("v", [f"K-{i % 11}" for i in range(17)], Kind.CATEGORICAL),
        ("v", [f"called {i} times about the bill" for i in range(30)], Kind.TEXT),
        ("v", [""] * 999 + ["2024-01-01", "2024-01-02"], Kind.DATE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_kind(column, name, cells, kind):
    assert column(cells, name).kind(name) is kind


@pytest.mark.parametrize(
    "cells", [[*MANY, "lots"], [*MANY, "#DIV/0!", "x"], [1] * 300 + ["#VALUE!"], [*MANY] + ["-"] * 50_000]
)
def test_a_stray_word_is_refused_only_when_its_column_is_asked_for(column, cells):
    table = column(cells)
    assert table.kind("y") is Kind.CONSTANT
    assert not table.is_numeric("v")
    assert cells[-1] in table.levels("v").labels
    for ask in (table.kind, table.numbers):
        with pytest.raises(InvalidInput, match=r"Column 'v' has .* in line 302.*categorical"):
            ask("v")


@pytest.mark.parametrize("gap", ["-", "---", "—", "\\N", " $ -  "])
def test_a_placeholder_does_not_turn_a_few_numbers_into_levels(column, gap):
    cells = [0, 1, 2] * 100 + [gap]
    with pytest.raises(InvalidInput, match=r"line 302.*missing"):
        column(cells).kind("v")
    assert column(cells, missing=(gap,)).kind("v") is Kind.NUMERIC


@pytest.mark.parametrize("start", [1.5, "$1.5"])
@pytest.mark.parametrize("infinity", ["inf", "-Infinity", "1e999"])
def test_infinities(column, start, infinity):
    with pytest.raises(InvalidInput, match="line 303"):
        column([start, *MANY, infinity]).numbers("v")


def test_the_users_missing_markers(column):
    for cells in ([1.5, -999, "-999.0"], [1.5, "Unk", -999], [1.5, -999, *[1.5] * 200, "inf"]):
        table = column(cells, missing=("-999", "unk", "inf"))
        assert np.isnan(table.numbers("v")).sum() == 2
        assert table.distinct("v", 5) == 1
    assert column(["a", "UNK", "NA"], missing=("unk",)).levels("v").labels == ["", "NA", "a"]


def test_codes_are_numbers_if_the_caller_says_so(column):
    table = column(["007", "12"])
    assert not table.is_numeric("v")
    assert table.numbers("v").tolist() == [7, 12]


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["1,234", *MANY, "2.5"], {}, 1234),
        (["1,234", *MANY, "2,5"], {}, 1.234),
        (["1,234", "1,234,567"], {}, 1234),
        (["$1,200", "$900"], {}, 1200),
        (["1.234", "2.345"], {}, 1.234),
        (["1.234", *MANY, "2,5"], {}, 1234),
        (["1.234", "2.5"], {"delimiter": ";"}, 1.234),
        (["1.234", "5"], {"decimal": ","}, 1234),
        (["1,234", "5"], {"decimal": "."}, 1234),
        (["1,234", "5"], {"known_decimal": ","}, 1.234),
        (["1,234", "5.5"], {"known_decimal": ","}, 1234),
    ],
)
def test_what_settles_a_thousand(column, cells, options, first):
    assert column(cells, **options).numbers("v")[0] == first


def test_another_column_settles_a_thousand(read):
    assert read("a;b\n1.234;0,5\n5;1\n").numbers("a")[0] == 1234
    assert read("a\tb\n" + "1.234\t1\n" * 150 + "5\t0,5\n").numbers("a")[0] == 1234
    assert read('a,b\n"1,234",0.5\n5,1\n').numbers("a")[0] == 1234


@pytest.mark.parametrize(("cell", "delimiter"), [("1,234", ","), ("1.234", ";"), ("1.234 €", "\t")])
def test_a_thousand_that_nothing_settles(column, cell, delimiter):
    with pytest.raises(InvalidInput, match=r"line 3.*Set decimal"):
        column([5, cell], delimiter=delimiter).numbers("v")


def test_levels_are_merged_and_named_by_the_commonest(column):
    levels = column(["paris", "Paris", " Paris", "Paris", "", "NA", "None"]).levels("v")
    assert levels.labels == ["", "NA", "None", "Paris"]
    assert levels.codes.tolist() == [3, 3, 3, 3, 0, 1, 2]
    assert levels.spellings == {"Paris": [" Paris", "paris"]}
    assert "'paris' as 'Paris'" in levels.notices[0]["message"]


def test_each_row_has_its_own_level(column):
    for cells, last in [(["b"] * 999 + ["", "a"], ["b", "", "a"]), ([2.5] * 999 + ["", 1], ["2.5", "", "1"])]:
        levels = column(cells).levels("v")
        assert [levels.labels[code] for code in levels.codes[-3:]] == last


def test_levels_kept_apart(column):
    levels = column(["a", "A", "a "], merge_levels=False).levels("v")
    assert (levels.labels, levels.notices) == (["A", "a", "a "], [])


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([10, 9, "", 9], ["", "9", "10"]),
        ([1.5] * 200 + ["", "NaN", -2.5], ["", "-2.5", "1.5"]),
        ([1.5, "3.0", "-0.0", 0], ["0", "1.5", "3"]),
        (["10", "9.0", "9 ", "010"], ["9", "010", "10"]),
        ([2**53 + 1, 2**53], [str(2**53), str(2**53 + 1)]),
        ([1] * 200 + [2**70 + 1, 2**70], ["1", str(2**70), str(2**70 + 1)]),
    ],
)
def test_numbers_as_levels(column, cells, labels):
    levels = column(cells).levels("v")
    assert (levels.labels, levels.notices) == (labels, [])


def test_a_label_has_the_key_of_its_cells_under_a_decimal_comma(column):
    cells = ["1,234", "2,5", "1.234"]
    levels = column(cells, delimiter=";").levels("v")
    keys = [level_key(levels.labels[code], decimal=",") for code in levels.codes]
    assert keys == [level_key(cell, decimal=",") for cell in cells] == ["1.234", "2.5", "1234"]


def test_distinct(column):
    assert column(["a", "A", "NA", ""]).distinct("v", 5) == 2
    assert column([1, "1.0", "NA", 2]).distinct("v", 5) == 2
    assert column(MANY).distinct("v", 101) == 101
    assert column(MANY).distinct("v", 2) > 2


def test_find(column):
    table = column([1], "Monthly Charge")
    assert table.find(" monthly charge") == "Monthly Charge"
    with pytest.raises(InvalidInput, match="Did you mean 'Monthly Charge'") as refusal:
        table.find("monthly_charges")
    assert refusal.value.code == "unknown_column"
