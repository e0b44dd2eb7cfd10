"""Learning a column's notation from its cells."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, cast

import polars as pl

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.table.columns.column import Column
from logitd.table.columns.identifier_names import says_code
from logitd.table.values.cells import PADDING, level_key, spell_number
from logitd.table.values.notation import Notation
from logitd.table.values.units import CLOCKS, MINUTES_FIRST, unit_key

_SENTINEL = re.compile(r"-9+(?:\.9+)?")
_DOTTED = r"^\s*[A-Za-z]?[0-9]+[.,][0-9]+\s*$"


def notation_of_levels(column: Column) -> Notation:
    plain = column.level_notation
    return replace(plain, keeps=_what_tells_levels_apart(column)) if column.is_text else plain


def _what_tells_levels_apart(column: Column) -> Literal["case", "digits"] | None:
    if len(set(map(column.key, column.probed_texts))) <= 1 and column.level_notation.merge_levels:
        texts = [text for text in column.cells.drop_nulls().unique() if not column.is_missing(text)]
        keys = set(map(column.key, texts))
        if len(keys) == 1 < len({text.strip(PADDING) for text in texts}) and not spell_number(texts[0]):
            return "case"
    if not any(re.match(r"\s*[A-Za-z]?[0-9]+(?:[.,][0-9]|\s*$)", text) for text in column.probed_texts):
        return None
    dotted = {text.strip() for text in column.cells.filter(column.cells.str.contains(_DOTTED)).unique()}
    fractions = [text for text in dotted if "." in (spell_number(text, column.decimal.used) or "")]
    # Two spellings of one number in a column of levels are two codes. V12.5 shows that the rest are codes too.
    numbers = {text.replace(",", ".") for text in dotted if not text[0].isalpha()}
    repeats = len(set(map(level_key, numbers))) < len(numbers)
    are_codes = says_code(column.name) or any(text[0].isalpha() for text in dotted) or column.may_be_lists
    return "digits" if repeats or (fractions and are_codes) else None


def notation_of_numbers(column: Column) -> Notation:
    """Without its sentinels, which take all shards to tell."""
    own = column.number_notation
    mark = column.decimal.of_column(column.marks) or column.decimal.used
    return own if own.decimal == mark else replace(own, decimal="," if mark == "," else ".")


def joined(name: str, notations: Sequence[Notation]) -> Notation:
    """One notation for the numbers of all shards."""
    with_unit = [own for own in notations if own.unit] or notations
    if len({"" if own.unit in CLOCKS else unit_key(own.unit) for own in with_unit}) > 1:
        units = list(dict.fromkeys(own.unit for own in with_unit))
        raise InvalidInput(
            "shards_disagree",
            f"The shards write {quoted(name)} in different units: {listed(units)}. Use one.",
        )
    chosen = max(with_unit, key=lambda own: (own.unit == MINUTES_FIRST, own.percent == "fraction"))
    return replace(chosen, decimal="," if any(own.decimal == "," for own in notations) else ".")


def count_sentinels(column: Column) -> Counter[str] | None:
    """The rows that hold -999, -99 and their like, by number. None if other numbers are negative too."""
    if not column.is_text:
        if _is_ordinary_negative(min(filter(None, cast(list[float], column.probe)), default=0)):
            return None
        if (cast(float | None, column.cells.min()) or 0) >= 0:
            return Counter()
    numbers = column.numbers()
    counts = pl.Series("number", numbers[numbers < 0]).value_counts()
    if len(counts) > 5 or any(map(_is_ordinary_negative, counts["number"])):
        return None
    return Counter({level_key(number): count for number, count in counts.rows()})


def _is_ordinary_negative(number: float) -> bool:
    return number < 0 and not _SENTINEL.fullmatch(level_key(number))


def sentinels(shards: Iterable[Counter[str] | None]) -> tuple[str, ...]:
    """The numbers that mark gaps. A lone -9 may well be a measurement, and so may -9.9."""
    total = Counter[str]()
    for counts in shards:
        if counts is None:
            return ()
        total += counts
    if any(count == 1 and not number.startswith("-99") for number, count in total.items()):
        return ()
    return tuple(sorted(total))
