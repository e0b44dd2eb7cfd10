"""What a column is: a quantity, a set of levels, or something that a model has no use for."""

import math
import re
import statistics
from collections.abc import Collection, Sequence
from enum import StrEnum, auto
from itertools import islice, pairwise
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.table.columns.column import Column
from logitd.table.columns.identifier_names import (
    says_code,
    says_identifier,
    says_quantity,
    suggests_identifier,
)
from logitd.table.columns.learning import notation_of_levels
from logitd.table.formats.grid import is_blank
from logitd.table.values.cells import name_key
from logitd.table.values.dates import date_readings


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
_FAILED_NUMBER = re.compile(r"#(?:div/0!|value!|ref!|name\?|num!|##+)|[-+]?(?:inf|infinity|∞)")
_PLACEHOLDER = re.compile(r"\\n|[$€£¥]? *[-–—−]+ *[$€£¥]?")  # a database's null, or an accountant's zero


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
    if (lesser := _constant_or_empty(column)) and not notation_of_levels(column).keeps:
        return lesser
    if not _is_mostly_distinct(column):
        return Kind.CATEGORICAL
    n_words = statistics.median(len(text.split()) for text in examples or [""])
    return Kind.FREE_TEXT if n_words >= _WORDS_IN_FREE_TEXT else Kind.IDENTIFIER


def _numeric_kind(column: Column) -> Kind:
    if lesser := _constant_or_empty(column):
        return lesser
    if _is_rounding_noise(column):
        return Kind.CONSTANT
    return Kind.IDENTIFIER if counts_rows(column) else _kind_by_name(column)


def _kind_by_name(column: Column) -> Kind:
    """Numbers under a name such as store_id name things: rows if most are distinct, and otherwise levels."""
    name = column.name
    if not suggests_identifier(name) or column.number_notation.unit:
        return Kind.NUMERIC
    numbers = column.numbers()
    is_filled = np.isfinite(numbers)
    if not says_code(name) and (numbers[is_filled] % 1).any():
        return Kind.NUMERIC
    n_cells, n_distinct = int(is_filled.sum()), column.cells.filter(is_filled).n_unique()
    names_things = says_code(name) or says_identifier(name)
    if n_distinct == n_cells or n_distinct > _most_levels(n_cells, _MOSTLY if names_things else _NEARLY_ALL):
        return Kind.IDENTIFIER
    is_flag = bool(np.isin(numbers[is_filled], (0, 1)).all())
    return Kind.CATEGORICAL if names_things and not is_flag else Kind.NUMERIC


def _most_levels(n_cells: int, share: float = _MOSTLY) -> float:
    return max(_FEW, (share if n_cells >= _SHORT else _NEARLY_ALL) * n_cells)


def _is_rounding_noise(column: Column) -> bool:
    """With gaps it stays a feature, since being missing may matter."""
    first = column.probe[0]
    other = next((cell for cell in column.probe if cell != first), first)
    ends = sorted(cell for cell in (first, other) if isinstance(cell, int | float))
    if len(ends) == 2 and not differ_by_rounding(*ends):
        return False
    numbers = column.numbers()
    return differ_by_rounding(float(numbers.min()), float(numbers.max()))


def differ_by_rounding(low: float, high: float) -> bool:
    """Whether the ends of a column are one number but for floating-point error, as 0.3 and 0.1 + 0.2 are."""
    if low == high or not math.isfinite(high - low) or high - low >= 1:
        return low == high
    size = max(abs(low), abs(high))
    # What a subtraction leaves of zero has few bits, unlike a measurement that is this small.
    is_zero = size < 1e-12 and all((end * 2.0**64).is_integer() for end in (low, high))
    was_float32 = low == float(np.float32(high)) or high == float(np.float32(low))
    return high - low <= 1e-13 * size or is_zero or (was_float32 and 1e-30 < size < 1e5)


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
    if n_distinct == len(column.cells) and suggests_identifier(column.name):
        return True
    return n_distinct > _most_levels(len(texts))


def _constant_or_empty(column: Column) -> Kind | None:
    n_values = column.distinct(1)
    if n_values != 1:
        return None if n_values else Kind.EMPTY
    has_gaps = len({column.key(cell) for cell in column.cells.unique()}) > 1
    return None if has_gaps else Kind.CONSTANT


def _has_strays(column: Column) -> bool:
    """Whether this is a column of numbers that some words spoil."""
    if column.has_codes or says_code(column.name):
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


class Run(NamedTuple):
    """Whole numbers that only rise or only fall."""

    first: float
    last: float
    n_rows: int
    n_unit_steps: int  # of exactly one

    @classmethod
    def of(cls, column: Column) -> "Run | None":
        probed = column.probe[::16]  # which rules out nearly all other columns
        if column.is_text:
            probed = [column.number_notation.number(str(cell)) for cell in probed]
        if None in probed or probed not in (rising := sorted(cast(list[float], probed)), rising[::-1]):
            return None
        numbers = column.numbers()
        if not _is_monotone(numbers) or (numbers % 1).any() or column.number_notation.unit:
            return None
        return cls(numbers[0], numbers[-1], len(numbers), int((np.abs(np.diff(numbers)) == 1).sum()))


def _is_monotone(numbers: NDArray[np.float64]) -> bool:
    if not np.isfinite(numbers).all():
        return False
    return bool((numbers[1:] >= numbers[:-1]).all() or (numbers[1:] <= numbers[:-1]).all())


def counts_rows(column: Column) -> bool:
    return runs_count_rows(column.name, [Run.of(column)])


def runs_count_rows(name: str, shards: Sequence[Run | None]) -> bool:
    """Whether the numbers go up or down by one from row to row, but for rows that were removed or repeated."""
    runs = [run for run in shards if run]
    if len(runs) < len(shards) or not _is_monotone(np.array([run[:2] for run in runs]).ravel()):
        return False
    n_steps = sum(run.n_rows for run in runs) - 1
    n_unit_steps = sum(run.n_unit_steps for run in runs)
    n_unit_steps += sum(abs(later.first - run.last) == 1 for run, later in pairwise(runs))
    if runs[0].first in (0, 1) and n_unit_steps == n_steps >= 2:
        return True
    return n_steps >= _FEW and n_unit_steps >= 0.75 * n_steps and not says_quantity(name)
