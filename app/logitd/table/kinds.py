"""What a column is: a quantity, a set of levels, or something that a model has no use for."""

import re
import statistics
from collections.abc import Collection
from enum import StrEnum, auto
from itertools import islice
from typing import cast

import numpy as np
import polars as pl

from logitd.table.cells import name_key
from logitd.table.column import Column
from logitd.table.dates import date_readings
from logitd.table.grid import is_blank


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
_SHORT, _NEARLY_ALL = 100, 0.9  # in so few cells, even levels are mostly distinct
_COUNTED_EXACTLY = 5_000  # rows; an estimate is within a few percent and many times as fast
_WORDS_IN_FREE_TEXT = 5
_FAILED_NUMBER = re.compile(r"#(?:div/0!|value!|ref!|name\?|num!|null!|##+)|[-+]?(?:inf|infinity|∞)")
_PLACEHOLDER = re.compile(r"\\n|[$€£¥]? *[-–—−]+ *[$€£¥]?")  # a database's null, or an accountant's zero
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
    examples = column.probed_texts or _first_texts(column)
    if _are_dates(examples):
        return Kind.DATE
    is_only_words = len(column.probed_texts) == len(column.probed_words) > 1
    if not is_only_words and _has_strays(column):
        return Kind.NUMERIC
    if lesser := _constant_or_empty(column):
        return lesser
    if not _is_mostly_distinct(column):
        return Kind.CATEGORICAL
    n_words = statistics.median(len(text.split()) for text in examples or [""])
    return Kind.FREE_TEXT if n_words >= _WORDS_IN_FREE_TEXT else Kind.IDENTIFIER


def _numeric_kind(column: Column) -> Kind:
    if lesser := _constant_or_empty(column):
        return lesser
    return Kind.IDENTIFIER if counts_rows(column) or _is_numeric_id(column) else Kind.NUMERIC


def _first_texts(column: Column) -> set[str]:
    """For a column so sparse that the probe met only gaps."""
    texts = column.cells.drop_nulls().unique(maintain_order=True)
    return set(islice((text for text in texts if not column.is_missing(text)), len(column.probe)))


def _is_mostly_distinct(column: Column) -> bool:
    probed = [cell for cell in column.probe if cell in column.probed_texts]
    if probed and 4 * len(column.probed_texts) <= len(probed):
        return False
    texts = column.cells.drop_nulls()
    if len(texts) > _COUNTED_EXACTLY and len(probed) + column.probe.count(None) == len(column.probe):
        return cast(int, texts.approx_n_unique()) > _MOSTLY * len(texts)
    texts = texts.filter(~is_blank(texts))
    n_distinct = texts.n_unique()
    if n_distinct == len(column.cells) and _says_id(column.name):
        return True
    return n_distinct > max(_FEW, (_MOSTLY if len(texts) >= _SHORT else _NEARLY_ALL) * len(texts))


def _constant_or_empty(column: Column) -> Kind | None:
    n_values = column.distinct(1)
    if n_values != 1:
        return None if n_values else Kind.EMPTY
    has_gaps = len({column.key(cell) for cell in column.cells.unique()}) > 1
    return None if has_gaps else Kind.CONSTANT


def _has_strays(column: Column) -> bool:
    """Whether this is a column of numbers that some words spoil."""
    if column.has_codes:
        return False
    words = column.cells.gather(column.word_rows).unique()
    numbers = column.numbers()
    numbers = numbers[np.isfinite(numbers)]
    if not numbers.size:
        return False
    if all(_FAILED_NUMBER.fullmatch(name_key(word)) for word in words):
        return True
    n_distinct = pl.Series(numbers).n_unique()
    if n_distinct > 1 and all(_PLACEHOLDER.fullmatch(name_key(word)) for word in words):
        return True
    are_many = n_distinct > _FEW or n_distinct > max(4, _MOSTLY * (numbers.size + len(column.word_rows)))
    # Whole numbers mix with words in codes, such as ticket numbers; measurements hardly do.
    most_words = 2 * n_distinct if (numbers % 1).any() else max(2, n_distinct // 4)
    return are_many and len(words) <= most_words


def _are_dates(texts: Collection[str]) -> bool:
    """A fifth may be something else, such as "never"."""
    others = (text for text in texts if text.strip().isdecimal() or not date_readings(text))
    return bool(texts) and next(islice(others, len(texts) // 5, None), None) is None


def counts_rows(column: Column) -> bool:
    if not column.is_text and column.cells[0] not in (0, 1):
        return False
    if len(column.cells) < 3 or len(set(column.probe)) < len(column.probe):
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
