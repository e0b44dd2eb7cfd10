"""How one column writes its values. A model stores this, and reads every later value by it."""

import math
from dataclasses import dataclass
from typing import Literal

from logitd.common.errors import quoted
from logitd.table.values.cells import (
    PADDING,
    Mark,
    is_missing_word,
    level_key,
    missing_keys,
    missing_numbers,
    parse_number,
    spell_number,
)
from logitd.table.values.truth import TRUTHS, boolean_levels
from logitd.table.values.units import CLOCKS, PERCENT, read_seconds, without_unit

Value = str | int | float | bool | None


@dataclass(frozen=True)
class Notation:
    decimal: Mark = "."  # settles the numbers that could be read either way, such as 1,234
    missing: tuple[str, ...] = ()  # markers of gaps, beside the usual words

    # For a column of numbers:
    unit: str = ""
    # Whether 20% is held as 20 or as 0.2. With no percent sign in `unit` this is only likely, so a value
    # that would have to be rescaled is refused. With None, a value is taken as it is written or stored.
    percent: Literal["points", "fraction"] | None = None
    is_flag: bool = False  # of 0 and 1, so it also takes true, no, t and their like

    # For a column of levels:
    merge_levels: bool = True
    keeps: Literal["case", "digits"] | None = None  # what tells its levels apart: AA and Aa, 410.1 and 410.10

    @property
    def missing_numbers(self) -> frozenset[float]:
        return missing_numbers(self.missing, self.decimal)

    def advice(self, text: str) -> str:
        """A sentence, or nothing, for the message about a text that `number` refused."""
        if self.unit in CLOCKS:
            return "The column holds times such as 1:30:00, or seconds. "
        if self.unit:
            return f"The column's unit is {quoted(self.unit)}. "
        if PERCENT in text and self.percent == "fraction":
            return "Training had small numbers with no percent sign here, so write 0.2 if that is what 20% means. "
        return ""

    def is_missing(self, text: str) -> bool:
        return is_missing_word(text, self.missing)

    def number(self, text: str) -> float | None:
        """NaN for a gap, and None for a text that this column cannot hold."""
        if self.is_missing(text):
            return math.nan
        if self.unit in CLOCKS and (seconds := read_seconds(text, self.unit)) is not None:
            return seconds
        number = parse_number(without_unit(text, self.unit), self.decimal, self.missing)
        if number is None:
            truth = TRUTHS.get(level_key(text)) if self.is_flag else None
            return None if truth is None else float(truth)
        if PERCENT not in text and "％" not in text:
            return number
        if self.unit == PERCENT:
            return number / 100 if self.percent == "fraction" else number
        return None if self.unit or self.percent == "fraction" else number

    def key(self, value: Value) -> str:
        """Equal for the values that are one level. The empty level's key is ""."""
        if self.missing and level_key(value, True, self.decimal) in missing_keys(self.missing, self.decimal):
            return ""
        return self._key(value, self.decimal)

    def label_key(self, label: str) -> str:
        """The key of a level's own name, which spells a number with a point."""
        return self._key(label, ".")

    def index(self, labels: list[str]) -> dict[str, int]:
        """Each level's position, by the key of every value that means it."""
        index = {self.label_key(label): position for position, label in enumerate(labels)}
        if self.keeps == "digits":  # The whole number 250 may arrive as 250.0, and the other way round.
            for key, position in list(index.items()):
                if (whole := key.removesuffix(".0")).isdecimal():
                    index.setdefault(whole, position)
                    index.setdefault(f"{whole}.0", position)
        if positions := boolean_levels(labels):
            index = {key: positions[truth] for key, truth in TRUTHS.items() if truth in positions} | index
        return index

    def _key(self, value: Value, decimal: str) -> str:
        if self.keeps and isinstance(value, str):
            is_number = spell_number(value) is not None
            if is_number == (self.keeps == "digits"):
                return value.strip(PADDING)
        return level_key(value, self.merge_levels, decimal)
