"""Amounts that polars reads for a whole column at once have the values that they have one by one."""

import math
import random

import polars as pl
import pytest

from logitd.table.columns.numbers import DecimalMark, TextNumbers
from logitd.table.options import ReadOptions
from logitd.table.values.notation import Notation

PARTS = [
    ["", "", "-", "+"],
    ["", "$", "£", "€", "€ ", "$-"],
    ["", "0", "7", "12", "012", "345", "6789"],
    *[["", "", ",234", ".234", ",50", ".5", " 000", ".6789"]] * 3,
    ["", "", "", " €", "€", "$", "\n"],
]


@pytest.mark.parametrize("mark", ".,")
def test_any_spelling_has_the_value_that_the_notation_gives_it(mark):
    choose = random.Random(0).choice
    texts = sorted({"".join(map(choose, PARTS)) for _ in range(6000)} - {"", "\n"})
    decimal = DecimalMark(ReadOptions(decimal=mark), ",", set)
    values = TextNumbers(pl.Series(texts), {"€5"}, (), Notation(mark), decimal, "").values
    wanted = [math.inf if number is None else number for number in map(Notation(mark).number, texts)]
    assert values.to_list() == pytest.approx(wanted, rel=0, abs=0, nan_ok=True)
