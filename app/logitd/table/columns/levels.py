"""A column as levels: spellings merged, named and sorted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.common.errors import Notice, listed, quoted
from logitd.table.columns.column import Cell, Column
from logitd.table.values.cells import PADDING, is_missing_word, sorted_keys, spell_number

_MERGES_SHOWN = 5


@dataclass(frozen=True)
class Levels:
    codes: NDArray[np.int32]  # one per row, into labels
    labels: list[str]  # "" first, then in numeric order if all are numbers, else in text order
    spellings: dict[str, list[str]]  # label -> every other way in which the file wrote it
    notices: list[Notice]


def find_levels(column: Column) -> Levels:
    distinct, positions = factorized(column)
    keys = list(map(column.level_notation.key, distinct))
    written = list(zip(keys, distinct, strict=True))
    merged_keys = set()
    if len(commonest := dict(written)) < len(written):  # The commonest spelling gives the label.
        counts = np.bincount(positions, minlength=len(distinct))
        written = [written[index] for index in np.argsort(-counts, kind="stable").tolist()]
        commonest = dict(reversed(written))
        merged_keys = {key for key, cell in written if cell != commonest[key]}
    labels = {key: _label(column, key, cell) for key, cell in commonest.items()}
    respelled: dict[str, list[str]] = defaultdict(list)
    for key, cell in written if column.is_text else ():
        if cell != labels[key]:
            respelled[key].append(str(cell))

    order = sorted_keys(labels)
    code_of = {key: code for code, key in enumerate(order)}
    codes = np.array([code_of[key] for key in keys], dtype=np.int32).take(positions)
    in_order = sorted(respelled, key=code_of.__getitem__)
    spellings = {labels[key]: respelled[key] for key in in_order}
    merged = {labels[key]: respelled[key] for key in in_order if key and key in merged_keys}
    return Levels(codes, [labels[key] for key in order], spellings, _notices(column, merged))


def count_distinct(column: Column, most: int) -> int:
    """Distinct values that are not missing, or any number above `most`."""

    def count(cells: Iterable[Cell]) -> int:
        keys = set()
        for key in filter(None, map(column.level_notation.key, cells)):
            if not (column.is_text and is_missing_word(key) and column.is_numeric):
                keys.add(key)
            if len(keys) > most:
                break
        return len(keys)

    if column.entries:
        return most + 1
    if not (column.is_text or column.missing):  # Numbers that differ are never one level.
        if (n_first := _count_numbers(column.cells.head(4 * most))) > most or len(column.cells) <= 4 * most:
            return n_first
        return _count_numbers(column.distinct_cells.head(most + 3))
    n_probed = count(probed := dict.fromkeys(column.probe))
    if n_probed <= most and 2 * len(probed) > len(
        column.probe
    ):  # Few repeat, so the first rows may settle it.
        n_probed = count(column.cells.head(4 * most))
    return n_probed if n_probed > most else count(column.distinct_cells)


def _count_numbers(cells: pl.Series) -> int:
    ordered = np.sort((cells.drop_nulls() if cells.has_nulls() else cells).to_numpy())
    ordered = ordered[ordered == ordered]  # which leaves out NaN
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def factorized(column: Column) -> tuple[list[Cell], NDArray[np.intp]]:
    """The distinct cells in order, and each row's place among them."""
    if not column.is_text:
        distinct = column.distinct_cells.sort()
        return distinct.to_list(), distinct.search_sorted(column.cells).to_numpy().astype(np.intp)
    cells = column.cells.fill_null("") if column.cells.has_nulls() else column.cells
    # The probe has usually met every level, which saves a pass.
    texts = sorted({str(cell or "") for cell in set(column.probe)})
    places = cells.cast(pl.Enum(texts), strict=False)
    if places.has_nulls():
        distinct = pl.Series(texts, dtype=pl.String).append(cells.filter(places.is_null()).unique()).sort()
        texts, places = distinct.to_list(), cells.cast(pl.Enum(distinct))
    return list(texts), places.to_physical().to_numpy().astype(np.intp)


def _label(column: Column, key: str, commonest: Cell) -> str:
    if not key or not isinstance(commonest, str):
        return key
    if spell_number(commonest):
        if column.level_notation.keeps == "digits":
            return key
        # Under a decimal comma, the label 1.234 would be read back as a thousand.
        return key if "." not in key or column.level_notation.key(key) == key else key + "0"
    return commonest.strip(PADDING) if column.level_notation.merge_levels else commonest


def _notices(column: Column, spellings: dict[str, list[str]]) -> list[Notice]:
    """Only words are reported, since 3 and 3.0 are one number whatever the settings."""
    merged = [label for label in spellings if not spell_number(label)]
    if not merged or not column.level_notation.merge_levels:
        return []
    shown = "; ".join(f"{listed(spellings[label])} as {quoted(label)}" for label in merged[:_MERGES_SHOWN])
    rest = f", and so on for {len(merged):,} levels" if len(merged) > _MERGES_SHOWN else ""
    message = (
        f"In column {quoted(column.name)}, read {shown}{rest}. Set merge_levels=false to keep them apart."
    )
    return [Notice(code="levels_merged", message=message)]
