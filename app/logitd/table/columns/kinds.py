"""What a column is: a quantity, a set of levels, sentences, or something that a model has no use for."""

import math
import re
from collections.abc import Collection, Sequence
from enum import StrEnum, auto
from itertools import islice, pairwise
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from logitd.table.columns import notations
from logitd.table.columns.codes import Naming, are_diagnoses, naming, suggests_identifier
from logitd.table.columns.column import Column
from logitd.table.columns.levels import count_distinct
from logitd.table.formats.grid import is_blank
from logitd.table.values.cells import name_key
from logitd.table.values.dates import date_readings


class Kind(StrEnum):
    NUMERIC = auto()
    CATEGORICAL = auto()
    DATE = auto()
    IDENTIFIER = auto()
    TEXT = auto()
    SPARSE = auto()
    CONSTANT = auto()
    EMPTY = auto()


_FEW = 12  # distinct values that can always be levels
MOSTLY_DISTINCT, _NEARLY_ALL = 0.6, 0.9
_SHORT = 100  # In fewer cells, even levels are mostly distinct.
_COUNTED_EXACTLY = 5_000  # In more rows an estimate will do, which is within a few percent and much quicker.
_FAILED_NUMBER = re.compile(r"#(?:div/0!|value!|ref!|name\?|num!|##+)|[-+]?(?:inf|infinity|∞)")
_PLACEHOLDER = re.compile(r"\\n|[$€£¥]? *[-–—−]+ *[$€£¥]?")  # a database's null, or an accountant's zero


class Run(NamedTuple):
    """A column of whole numbers that only rise or only fall, in one shard."""

    first: float
    last: float
    n_rows: int
    n_unit_steps: int  # of exactly one

    @classmethod
    def of(cls, column: Column) -> "Run | None":
        probed = column.probe[::16]  # These rule out nearly all other columns.
        if column.is_text:
            probed = [column.number_notation.number(str(cell)) for cell in probed]
        if None in probed or not _is_monotone(cast(list[float], probed)):
            return None
        numbers = column.numbers()
        if not np.isfinite(numbers).all() or (numbers % 1).any() or column.number_notation.unit:
            return None
        steps = np.diff(numbers)
        if (steps < 0).any() and (steps > 0).any():
            return None
        return cls(numbers[0], numbers[-1], len(numbers), int((np.abs(steps) == 1).sum()))


def counts_rows(name: str, shards: Sequence[Run | None]) -> bool:
    """Whether the numbers go up or down by one from row to row, but for rows that were removed or repeated."""
    runs = [run for run in shards if run]
    if len(runs) < len(shards) or not _is_monotone([end for run in runs for end in (run.first, run.last)]):
        return False
    n_steps = sum(run.n_rows for run in runs) - 1
    n_unit_steps = sum(run.n_unit_steps for run in runs)
    n_unit_steps += sum(abs(later.first - run.last) == 1 for run, later in pairwise(runs))
    if runs[0].first in (0, 1) and n_unit_steps == n_steps >= 2:
        return True
    return n_steps >= _FEW and n_unit_steps >= 0.75 * n_steps and naming(name) is not Naming.SEQUENCE


def _is_monotone(numbers: list[float]) -> bool:
    return numbers in (rising := sorted(numbers), rising[::-1])


def find_kind(column: Column, runs: Sequence[Run | None] | None = None) -> Kind:
    """NUMERIC also for numbers with a stray word, which `Table` then refuses.

    A column that stands in for several shards has lost the order of their rows, so it comes with their `runs`.
    """
    if column.entries:
        return Kind.SPARSE
    if column.is_text and not column.is_numeric:
        return _kind_of_text(column)
    if column.is_text and are_diagnoses(column.text.probed):
        return Kind.CATEGORICAL
    if not _plainly_varies(column):
        if kind := _constant_or_empty(column):
            return kind
        # With gaps the ends are NaN, and the column stays a feature, since being missing may matter.
        numbers = column.numbers()
        if _differ_by_rounding(float(numbers.min()), float(numbers.max())):
            return Kind.CONSTANT
    if counts_rows(column.name, runs or [Run.of(column)]):
        return Kind.IDENTIFIER
    is_named = suggests_identifier(column.name) and not column.number_notation.unit
    return _kind_by_name(column) if is_named else Kind.NUMERIC


def _kind_by_name(column: Column) -> Kind:
    """Numbers under a name such as store_id name things: rows if most are distinct, and otherwise levels."""
    meaning, numbers = naming(column.name), column.numbers()
    is_filled = np.isfinite(numbers)
    numbers, n_distinct = numbers[is_filled], column.cells.filter(is_filled).n_unique()
    if not numbers.size or (meaning is not Naming.CODE and (numbers % 1).any()):
        return Kind.NUMERIC
    are_distinct = n_distinct == numbers.size
    if meaning in (Naming.CODE, Naming.IDENTIFIER):
        if are_distinct or n_distinct > _most_levels(numbers.size):
            return Kind.IDENTIFIER
        return Kind.NUMERIC if np.isin(numbers, (0, 1)).all() else Kind.CATEGORICAL
    if are_distinct and meaning is Naming.PERHAPS_IDENTIFIER:
        return Kind.IDENTIFIER
    # Numbers that are handed out are of one length, or take up much of their range. Measurements seldom do.
    low, high = int(numbers.min()), int(numbers.max())
    are_serial = low >= 0 and (len(str(low)) == len(str(high)) > 3 or high - low < 4 * n_distinct)
    is_identifier = are_serial and (are_distinct or n_distinct > _most_levels(numbers.size, _NEARLY_ALL))
    return Kind.IDENTIFIER if is_identifier else Kind.NUMERIC


def _most_levels(n_cells: int, share: float = MOSTLY_DISTINCT) -> float:
    return max(_FEW, (share if n_cells >= _SHORT else _NEARLY_ALL) * n_cells)


def _plainly_varies(column: Column) -> bool:
    """A look at two cells, which spares most columns of numbers the other checks."""
    if column.is_text or column.missing:
        return False
    cells = (cell for cell in cast(list[float | None], column.probe) if cell is not None)
    first = next(cells, math.nan)
    low, high = sorted([first, next((cell for cell in cells if cell != first), first)])
    return 0 < high - low < math.inf and not _differ_by_rounding(low, high)


def _differ_by_rounding(low: float, high: float) -> bool:
    """Whether the ends of a column are one number but for floating-point error, as 0.3 and 0.1 + 0.2 are."""
    size, spread = max(abs(low), abs(high)), high - low
    if not 0 < spread < 1:
        return low == high
    if spread <= 1e-11 * size:
        return True
    # What a subtraction leaves of zero has few bits, unlike a measurement that is this small.
    if size < 1e-12 and all((end * 2.0**64).is_integer() for end in (low, high)):
        return True
    if not 1e-30 < size < 1e5 or spread > 4 * 2.0**-23 * size:  # four steps of a float32
        return False
    # An end that was a float32 is written with all of its digits, or with as few as tell it from the next.
    if all(end in (float(np.float32(end)), float(str(np.float32(end)))) for end in (low, high)):
        return True
    return low == float(np.float32(high)) or high == float(np.float32(low))


def _constant_or_empty(column: Column) -> Kind | None:
    if (n_values := count_distinct(column, 1)) != 1:
        return None if n_values else Kind.EMPTY
    has_gaps = len(set(map(column.level_notation.key, column.distinct_cells))) > 1
    return None if has_gaps else Kind.CONSTANT


def _kind_of_text(column: Column) -> Kind:
    probed = column.text.probed
    if not (examples := probed):  # The column is so sparse that the probe met only gaps.
        texts = column.cells.drop_nulls().unique(maintain_order=True)
        examples = set(islice((text for text in texts if not column.is_missing(text)), len(column.probe)))
    if _are_dates(examples):
        return Kind.DATE
    if column.holds_sentences:
        return Kind.TEXT
    is_only_words = len(probed) == len(column.text.probed_words) > 1
    if not is_only_words and _has_strays(column):
        return Kind.NUMERIC
    varies = len(set(map(name_key, column.text.probed_words))) > 1
    if not varies and (kind := _constant_or_empty(column)) and not notations.of_levels(column).keeps:
        return kind
    return Kind.IDENTIFIER if _is_mostly_distinct(column) else Kind.CATEGORICAL


def _is_mostly_distinct(column: Column) -> bool:
    probed = column.text.probed
    n_probed = sum(map(probed.__contains__, column.probe))
    if 0 < 4 * len(probed) <= n_probed:
        return False
    texts = column.cells.drop_nulls()
    if len(texts) > _COUNTED_EXACTLY and n_probed + column.probe.count(None) == len(column.probe):
        return cast(int, texts.approx_n_unique()) > MOSTLY_DISTINCT * len(texts)
    texts = texts.filter(~is_blank(texts))
    n_distinct = texts.n_unique()
    if n_distinct == len(column.cells) and suggests_identifier(column.name):
        return True
    return n_distinct > _most_levels(len(texts))


def _has_strays(column: Column) -> bool:
    """Whether this is a column of numbers that some words spoil."""
    if column.text.has_codes or naming(column.name) is Naming.CODE:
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
    are_many = n_distinct > _FEW or n_distinct > max(
        4, MOSTLY_DISTINCT * (numbers.size + len(column.word_rows))
    )
    # Whole numbers mix with words in codes, such as ticket numbers; measurements hardly do.
    most_words = 2 * n_distinct if (numbers % 1).any() else max(2, n_distinct // 4)
    return are_many and len(words) <= most_words


def _are_dates(texts: Collection[str]) -> bool:
    """A fifth may be something else, such as "never"."""
    others = (text for text in texts if text.strip().isdecimal() or not date_readings(text))
    return bool(texts) and next(islice(others, len(texts) // 5, None), None) is None
