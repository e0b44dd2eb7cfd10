"""Learning a column's notation from its cells, in one table or in several shards."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, cast

import polars as pl

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.table.columns.codes import Naming, naming
from logitd.table.columns.column import Column
from logitd.table.values.cells import PADDING, level_key, spell_number
from logitd.table.values.notation import Notation
from logitd.table.values.units import CLOCKS, MINUTES_FIRST, unit_key

_NINES = re.compile(r"-9+(?:\.9+)?")
_SENTINEL = re.compile(rf"{_NINES.pattern}|-99+[5-8]|-9[78]|-([5-8])\1+")  # Also -998 and -888, beside nines.
_MOST_SENTINELS = 5
_DOTTED = r"^\s*[A-Za-z]?[0-9]+[.,][0-9]+\s*$"
_MAY_BE_DOTTED = re.compile(r"\s*[A-Za-z]?[0-9]+(?:[.,][0-9]|\s*$)")


def of_levels(column: Column) -> Notation:
    plain = column.level_notation
    return replace(plain, keeps=_what_tells_levels_apart(column)) if column.is_text else plain


def _what_tells_levels_apart(column: Column) -> Literal["case", "digits"] | None:
    plain, probed = column.level_notation, column.text.probed
    if len(set(map(plain.key, probed))) <= 1 and plain.merge_levels:
        texts = [text for text in column.cells.drop_nulls().unique() if not column.is_missing(text)]
        keys = set(map(plain.key, texts))
        if len(keys) == 1 < len({text.strip(PADDING) for text in texts}) and not spell_number(texts[0]):
            return "case"
    if not any(map(_MAY_BE_DOTTED.match, probed)):
        return None
    dotted = {text.strip() for text in column.cells.filter(column.cells.str.contains(_DOTTED)).unique()}
    has_fractions = any("." in (spell_number(text, column.decimal.used) or "") for text in dotted)
    # Two spellings of one number in a column of levels are two codes. V12.5 shows that the rest are codes too.
    numbers = {text.replace(",", ".") for text in dotted if not text[0].isalpha()}
    repeats = len(set(map(level_key, numbers))) < len(numbers)
    has_letters = any(text[0].isalpha() for text in dotted)
    are_codes = naming(column.name) is Naming.CODE or has_letters or column.text.may_be_lists
    return "digits" if repeats or (has_fractions and are_codes) else None


def of_numbers(column: Column) -> Notation:
    """It lacks the sentinels, which take all shards to tell."""
    notation = column.number_notation
    mark = column.decimal.of_column(column.text.marks if column.is_text else set()) or column.decimal.used
    return notation if notation.decimal == mark else replace(notation, decimal=mark)


def join(name: str, notations: Sequence[Notation]) -> Notation:
    """One notation for the numbers of all shards."""
    with_unit = [notation for notation in notations if notation.unit] or notations
    units = list(dict.fromkeys(notation.unit for notation in with_unit))
    if len({"" if unit in CLOCKS else unit_key(unit) for unit in units}) > 1:
        raise InvalidInput(
            "shards_disagree",
            f"The shards write {quoted(name)} in different units: {listed(units)}. Use one.",
        )
    chosen = max(with_unit, key=lambda found: (found.unit == MINUTES_FIRST, found.percent == "fraction"))
    return replace(chosen, decimal="," if any(notation.decimal == "," for notation in notations) else ".")


def count_sentinels(column: Column) -> Counter[str] | None:
    """The rows that hold -999, -99 and their like, by number. None if other numbers are negative too."""
    if not column.is_text:
        if _is_ordinary_negative(min(filter(None, cast(list[float], column.probe)), default=0)):
            return None
        if not column.extremes[0] < 0:
            return Counter()
    numbers = column.numbers()
    counts = pl.Series("number", numbers[numbers < 0]).value_counts()
    if len(counts) > _MOST_SENTINELS or any(map(_is_ordinary_negative, counts["number"])):
        return None
    return Counter({level_key(number): count for number, count in counts.rows()})


def _is_ordinary_negative(number: float) -> bool:
    return number < 0 and not _SENTINEL.fullmatch(level_key(number))


def choose_sentinels(shards: Iterable[Counter[str] | None]) -> tuple[str, ...]:
    """The numbers that mark gaps. A lone -9 may well be a measurement, and so may -9.9."""
    total = Counter[str]()
    for counts in shards:
        if counts is None:
            return ()
        total += counts
    likely = [number for number, count in total.items() if count > 1 or not re.match(r"-9(\.|$)", number)]
    has_long_nines = any(number.startswith("-99") for number in total)
    are_sure = has_long_nines or (len(likely) == len(total) and all(map(_NINES.fullmatch, total)))
    return tuple(sorted(likely)) if are_sure else ()
