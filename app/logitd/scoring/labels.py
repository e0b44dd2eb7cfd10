"""Which rows of a table count as labelled, with what class and weight. For training and for measuring."""

from typing import Any, NamedTuple

import numpy as np

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.core.arrays import Floats, Ints, Mask
from logitd.features.sources.files import read_numbers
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
    outcomes: Floats | None = None  # (rows, 2): failures and successes. `y` then says if there is any success

    @classmethod
    def of(
        cls, is_used: Mask, codes: Ints, weight: Floats | None, outcomes: Floats | None = None
    ) -> "Labelled":
        every = cls(np.arange(len(codes)), codes, weight, outcomes)
        return every if is_used.all() else every.take(np.flatnonzero(is_used))

    def take(self, index: Ints) -> "Labelled":
        return Labelled._make(None if each is None else each[index] for each in self)

    def by_outcome(self) -> tuple["Labelled", Ints | slice]:
        """With a row's failures and its successes as a weighted row each. Also which of these rows each one is."""
        if self.outcomes is None:
            return self, slice(None)
        index, y = np.nonzero(self.outcomes)
        weight = self.outcomes[index, y] * (1.0 if self.weight is None else self.weight[index])
        return Labelled(self.rows[index], y.astype(np.int32), weight), index


def is_label(text: str) -> bool:
    return name_key(text) in ("none", "missing", "*") or not is_missing_word(text)


def select_rows(
    table: Table, target: str, levels: Levels, weight_column: str | None, has_gap: Mask | None = None
) -> tuple[Labelled, LeftOut]:
    """The rows that have a label, a weight above 0 and no gap. Their classes are the codes of `levels`."""
    gaps = [code for code, label in enumerate(levels.labels) if not is_label(label)]
    faults = {f"no label in {quoted(target)}": np.isin(levels.codes, gaps, kind="sort")}
    return _select(table, faults, levels.codes, weight_column, has_gap)


def select_trials(
    table: Table, target: Target, weight_column: str | None, has_gap: Mask | None = None
) -> tuple[Labelled, LeftOut]:
    """Likewise, for a target that counts successes."""
    outcomes = read_outcomes(table, target)
    faults: dict[str, Any] = {
        f"no count in {quoted(target.name)} or {quoted(target.trials)}": np.isnan(outcomes[:, 0]),
        f"no trials in {quoted(target.trials)}": ~outcomes.any(axis=1),
    }
    return _select(table, faults, (outcomes[:, 1] > 0).astype(np.int32), weight_column, has_gap, outcomes)


def _select(
    table: Table,
    faults: dict[str, Mask],
    codes: Ints,
    weight_column: str | None,
    has_gap: Mask | None,
    outcomes: Floats | None = None,
) -> tuple[Labelled, LeftOut]:
    weight = read_weights(table, weight_column) if weight_column else None
    if weight is not None:
        faults[f"a weight of 0 in {quoted(weight_column)}"] = weight == 0
    if has_gap is not None:
        faults["a gap in a feature"] = has_gap
    is_used, left_out = np.ones(table.n_rows, bool), LeftOut()
    for reason, has_fault in faults.items():
        if (rows := has_fault & is_used).any():
            left_out[reason] = int(rows.sum()), table.where(int(rows.argmax()))
            is_used &= ~rows
    return Labelled.of(is_used, codes, weight, outcomes), left_out


def match_labels(table: Table, target: Target, weight_column: str | None) -> tuple[Labelled, LeftOut]:
    """The labelled rows of a file that is read for an existing model, with that model's classes."""
    require_own_name(target.name, table.repeated_names)
    if target.trials:
        return select_trials(table, target, weight_column)
    levels, n_classes = table.levels(target.name, target.notation), len(target.classes)
    used, left_out = select_rows(table, target.name, levels, weight_column)
    by_key, keys = target.notation.index(target.labels), map(target.notation.label_key, levels.labels)
    y = np.array([by_key.get(key, n_classes) for key in keys], np.int32)[used.y]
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


def read_outcomes(table: Table, target: Target) -> Floats:
    """(rows, 2): failures and successes. Failures are NaN where a count is missing."""
    assert target.trials is not None
    successes, trials = (read_numbers(table.column(name)) for name in (target.name, target.trials))
    outcomes = np.column_stack([trials - successes, successes])
    whole = np.round(outcomes)  # A count may have been worked out from a rate.
    if (is_wrong := ((whole < 0) | (np.abs(outcomes - whole) > 1e-6)).any(axis=1)).any():
        row = int(is_wrong.argmax())
        raise InvalidInput(
            "invalid_trials",
            f"{quoted(target.name)} has {successes[row]:g} successes out of {trials[row]:g} in "
            f"{quoted(target.trials)}, in {table.where(row)}. Both must be whole counts, with no more "
            "successes than trials. If the target is a rate, multiply it by the trials first.",
        )
    return whole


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
