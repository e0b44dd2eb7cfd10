"""Which rows of a table count as labelled, with what class and weight. For training and for measuring."""

from typing import NamedTuple

import numpy as np

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.core.arrays import Floats, Ints, Mask
from logitd.features.sources.files import read_numbers, recode
from logitd.model.target import Target
from logitd.table.columns.levels import Levels
from logitd.table.table import Table, require_own_name
from logitd.table.values.cells import is_missing_word, name_key

LeftOut = dict[str, tuple[int, str]]  # per reason, how many rows, and where the first is


class Labelled(NamedTuple):
    """Some rows of a table, with their classes and weights."""

    rows: Ints
    y: Ints
    weight: Floats | None

    @classmethod
    def of(cls, is_used: Mask, codes: Ints, weight: Floats | None) -> "Labelled":
        rows = np.flatnonzero(is_used)
        return cls(rows, codes[rows], None if weight is None else weight[rows])

    def take(self, index: Ints) -> "Labelled":
        return Labelled(self.rows[index], self.y[index], None if self.weight is None else self.weight[index])


def is_label(text: str) -> bool:
    return name_key(text) in ("none", "missing", "*") or not is_missing_word(text)


def select_rows(
    table: Table, target: str, levels: Levels, weight_column: str | None, has_gap: Mask | None = None
) -> tuple[Labelled, LeftOut]:
    """The rows that have a label, a weight above 0 and no gap. Their classes are the codes of `levels`."""
    weight = read_weights(table, weight_column) if weight_column else None
    has_label = np.array(list(map(is_label, levels.labels))).take(levels.codes)
    faults = {f"no label in {quoted(target)}": ~has_label}
    if weight is not None:
        faults[f"a weight of 0 in {quoted(weight_column)}"] = weight == 0
    if has_gap is not None:
        faults["a gap in a feature"] = has_gap
    is_used, left_out = np.ones(table.n_rows, bool), LeftOut()
    for reason, has_fault in faults.items():
        if (rows := has_fault & is_used).any():
            left_out[reason] = int(rows.sum()), table.where(int(rows.argmax()))
            is_used &= ~rows
    return Labelled.of(is_used, levels.codes, weight), left_out


def match_labels(table: Table, target: Target, weight_column: str | None) -> tuple[Labelled, LeftOut]:
    """The labelled rows of a file that is read for an existing model, with that model's classes."""
    require_own_name(target.name, table.repeated_names)
    levels, n_classes = table.levels(target.name, target.notation), len(target.classes)
    used, left_out = select_rows(table, target.name, levels, weight_column)
    y = recode(levels.labels, target.notation.index(target.labels), target.notation, n_classes)[used.y]
    if (unknown := np.flatnonzero(y == n_classes)).size:
        labels = [levels.labels[code] for code in np.unique(used.y[unknown])]
        raise InvalidInput(
            "unknown_label",
            f"Column {quoted(target.name)} has labels that training did not have: {listed(labels)}, first in "
            f"{table.where(used.rows[unknown[0]])}. The classes are {listed(target.classes)}. "
            "Spell the labels alike, or remove those rows.",
        )
    return used._replace(y=y), left_out


def about_left_out(shards: list[LeftOut]) -> list[Notice]:
    notices: list[Notice] = []
    for reason in dict.fromkeys(reason for shard in shards for reason in shard):
        counts, places = zip(*(shard[reason] for shard in shards if reason in shard), strict=True)
        message = f"{sum(counts):,} of the rows have {reason} and were left out, first {places[0]}."
        notices.append({"code": "rows_left_out", "message": message})
    return notices


def read_weights(table: Table, name: str) -> Floats:
    weight = read_numbers(table.column(name))
    if not (valid := weight >= 0).all():
        row = int(valid.argmin())
        found = "no weight" if np.isnan(weight[row]) else f"the negative weight {weight[row]:g}"
        raise InvalidInput(
            "invalid_weight",
            f"Column {quoted(name)} has {found} in {table.where(row)}. Give every row a weight of 0 or more.",
        )
    return weight
