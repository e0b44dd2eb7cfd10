"""A column as levels: spellings merged, named and sorted."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.errors import Notice, listed, quoted
from logitd.table.cells import PADDING, level_key, parse_number, spell_number
from logitd.table.column import Cell, Column

_MERGES_SHOWN = 5


@dataclass(frozen=True)
class Levels:
    codes: NDArray[np.int32]  # one per row, into labels
    labels: list[str]  # "" first, then in numeric order if all are numbers, else in text order
    spellings: dict[str, list[str]]  # label -> the other spellings that were merged into it
    notices: list[Notice]


def find_levels(column: Column) -> Levels:
    cells = column.cells.fill_null("") if column.is_text else column.cells
    counts = cells.alias("cell").value_counts().sort("count", "cell", descending=[True, False])
    distinct = counts["cell"]
    keys = [column.key(cell) for cell in distinct]
    groups: dict[str, list[Cell]] = defaultdict(list)  # the commonest spelling first
    for key, cell in zip(keys, distinct, strict=True):
        groups[key].append(cell)

    labels = {key: _label(column, key, group[0]) for key, group in groups.items()}
    order = _sorted_keys(labels)
    code_of = {key: code for code, key in enumerate(order)}
    codes = cells.replace_strict(distinct, [code_of[key] for key in keys], return_dtype=pl.Int32)
    spellings = {
        labels[key]: [str(cell) for cell in groups[key] if cell != labels[key]]
        for key in order
        if key and column.is_text and len(groups[key]) > 1
    }
    return Levels(codes.to_numpy(), [labels[key] for key in order], spellings, _notices(column, spellings))


def _label(column: Column, key: str, commonest: Cell) -> str:
    if not key or not isinstance(commonest, str):
        return key
    if spell_number(commonest):
        # Under a decimal comma, the label 1.234 would be read back as a thousand.
        return key if "." not in key or level_key(key, decimal=column.decimal.used) == key else key + "0"
    return commonest.strip(PADDING) if column.options.merge_levels else commonest


def _sorted_keys(labels: dict[str, str]) -> list[str]:
    by_text = sorted(labels, key=labels.__getitem__)
    numbers: dict[str, float] = {"": -np.inf}
    for key in filter(None, by_text):
        number = parse_number(key)
        if number is None or np.isnan(number):
            return by_text
        numbers[key] = int(key) if key.removeprefix("-").isdecimal() else number  # exact when long
    return sorted(by_text, key=numbers.__getitem__)


def _notices(column: Column, spellings: dict[str, list[str]]) -> list[Notice]:
    """Of words only: 3 and 3.0 are one number whatever the settings."""
    merged = [label for label in spellings if not spell_number(label)]
    if not merged or not column.options.merge_levels:
        return []
    shown = "; ".join(f"{listed(spellings[label])} as {quoted(label)}" for label in merged[:_MERGES_SHOWN])
    rest = f", and so on for {len(merged):,} levels" if len(merged) > _MERGES_SHOWN else ""
    message = (
        f"In column {quoted(column.name)}, read {shown}{rest}. Set merge_levels=false to keep them apart."
    )
    return [Notice(code="levels_merged", message=message)]
