"""What a column is: a quantity, a set of levels, or something that a model has no use for."""

import re
from collections.abc import Collection
from enum import StrEnum, auto

import numpy as np
import polars as pl

from logitd.table.cells import PADDING, name_key
from logitd.table.column import Column
from logitd.table.dates import date_readings


class Kind(StrEnum):
    NUMERIC = auto()
    CATEGORICAL = auto()
    DATE = auto()
    IDENTIFIER = auto()
    FREE_TEXT = auto()
    CONSTANT = auto()
    EMPTY = auto()


_FEW = 12  # distinct values that can always be levels
_MOSTLY = 0.6
_WORDS_IN_FREE_TEXT = 5
_SPREADSHEET_ERROR = re.compile(r"#(?:div/0!|value!|ref!|name\?|num!|null!|##+)|[-+]?(?:inf|infinity|∞)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ID_NAME = re.compile(
    r"\b(?:id|uuid|guid|identifier)\b|\b(?:no|nr|number|key)$|(?:编号|序号|番号|番號)$"
    r"|^(?:|index|idx|row|row ?(?:names?|num|index)|unnamed [01]|index level \d)$"
    r"|^(?:user|customer|cust|client|patient|order|row|record|member|account|employee|subject|case|loan|"
    r"passenger|product|item|session|transaction|student|person|sample)id$"
)


def find_kind(column: Column) -> Kind:
    """NUMERIC also for numbers with a stray word, which `Table` then refuses."""
    if not column.is_text or column.is_numeric:
        return _numeric_kind(column)
    if _are_dates(column.probed_texts):
        return Kind.DATE
    n_probed = sum(cell in column.probed_texts for cell in column.probe)
    if column.probed_as_words and 4 * len(column.probed_texts) <= n_probed and column.distinct(1) > 1:
        return Kind.CATEGORICAL
    return _text_kind(column)


def _numeric_kind(column: Column) -> Kind:
    if lesser := _constant_or_empty(column):
        return lesser
    return Kind.IDENTIFIER if _counts_rows(column) or _is_numeric_id(column) else Kind.NUMERIC


def _text_kind(column: Column) -> Kind:
    texts = column.cells.drop_nulls().str.strip_chars(PADDING)
    texts = texts.filter(texts != "")
    distinct = texts.unique(maintain_order=True)
    if not column.probed_as_words and _has_strays(column, len(texts)):
        return Kind.NUMERIC
    if _are_dates([text for text in distinct.head(len(column.probe)) if not column.is_missing(text)]):
        return Kind.DATE
    if lesser := _constant_or_empty(column):
        return lesser
    if len(distinct) == len(column.cells) and _says_id(column.name):
        return Kind.IDENTIFIER
    if len(distinct) <= _FEW or len(distinct) <= _MOSTLY * len(texts):
        return Kind.CATEGORICAL
    n_words = np.median([len(text.split()) for text in distinct.head(100)])
    return Kind.FREE_TEXT if n_words >= _WORDS_IN_FREE_TEXT else Kind.IDENTIFIER


def _constant_or_empty(column: Column) -> Kind | None:
    n_values = column.distinct(1)
    if n_values != 1:
        return None if n_values else Kind.EMPTY
    has_gaps = len({column.key(cell) for cell in column.cells.unique()}) > 1
    return None if has_gaps else Kind.CONSTANT


def _has_strays(column: Column, n_filled: int) -> bool:
    """Whether this is a column of numbers that a few words spoil."""
    if column.has_codes:
        return False
    words = column.cells.gather(column.word_rows).unique()
    numbers = column.numbers()
    n_numbers = pl.Series(numbers[np.isfinite(numbers)]).n_unique()
    if not n_numbers or len(words) > max(2, n_numbers // 4):
        return False
    if all(_SPREADSHEET_ERROR.fullmatch(name_key(word)) for word in words):
        return True
    return n_numbers > _FEW or n_numbers > max(4, _MOSTLY * n_filled)


def _are_dates(texts: Collection[str]) -> bool:
    """A fifth may be something else, such as "never"."""
    n_spare = len(texts) // 5
    for text in texts:
        n_spare -= not (
            any(map(str.isdecimal, text)) and not text.strip().isdecimal() and date_readings(text)
        )
        if n_spare < 0:
            return False
    return bool(texts)


def _counts_rows(column: Column) -> bool:
    if len(column.cells) < 3 or len(set(column.probe)) < len(column.probe):
        return False
    if not column.is_text and column.cells[0] not in (0, 1):
        return False
    numbers = column.numbers()
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _is_numeric_id(column: Column) -> bool:
    if not _says_id(column.name):
        return False
    numbers = column.numbers()
    is_filled = ~np.isnan(numbers)
    is_whole = bool((numbers[is_filled] == np.floor(numbers[is_filled])).all())
    return is_whole and column.cells.filter(is_filled).n_unique() == is_filled.sum()


def _says_id(name: str) -> bool:
    words = re.sub(r"[\W_]+", " ", name_key(_CAMEL_HUMP.sub(" ", name))).strip()
    return _ID_NAME.search(words) is not None
