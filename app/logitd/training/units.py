"""Rows that `group_column` or `time_column` keeps together, condensed so that all shards can be seen at once."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from logitd.common.errors import InvalidInput, Notice, blaming, quoted
from logitd.core.arrays import Floats, Ints
from logitd.core.data.parts import Parts
from logitd.core.data.sampling import ShardPosition
from logitd.datasets.loaders import Shard
from logitd.forms.training import TrainFields
from logitd.table.columns.dates import find_dates
from logitd.table.columns.kinds import Kind
from logitd.table.table import Table
from logitd.table.values.cells import is_missing_word, sorted_keys
from logitd.table.values.conventions import Conventions
from logitd.table.values.notation import Notation
from logitd.training.intake import Intake
from logitd.training.target import ShardLabels

MOST_TIMES = 2**21  # that several shards send between them


class Units(NamedTuple):
    """Each is some of a shard's rows: those of one group and class, or else those of one time or span of times."""

    sizes: Ints
    first: Floats  # the earliest time, or with no `time_column` the lowest position among all rows
    last: Floats
    groups: Ints | None = None
    y: Ints | None = None

    @classmethod
    def of_groups(cls, groups: Ints, y: Ints, order: Floats) -> tuple[Self, Ints]:
        """With each row's unit."""
        n_classes = int(y.max(initial=0)) + 1
        pairs, unit, sizes = np.unique(
            groups.astype(np.int64) * n_classes + y, return_inverse=True, return_counts=True
        )
        return cls(sizes, -greatest(-order, unit), greatest(order, unit), *np.divmod(pairs, n_classes)), unit

    @classmethod
    def of_times(cls, times: Floats, most: float = np.inf) -> Self:
        """If there are over `most` distinct times, neighbours share a unit."""
        distinct, sizes = np.unique(times, return_counts=True)
        if len(distinct) <= most:
            return cls(sizes, distinct, distinct)
        edges = np.linspace(0, len(distinct), int(most) + 1).astype(np.intp)
        return cls(np.add.reduceat(sizes, edges[:-1]), distinct[edges[:-1]], distinct[edges[1:] - 1])

    @classmethod
    def joined(cls, shards: list[Self]) -> Self:
        return cls._make(
            None if each[0] is None else np.concatenate(each) for each in zip(*shards, strict=True)
        )

    def take(self, index: Ints) -> "Units":
        return Units._make(None if each is None else each[index] for each in self)


def greatest(values: Floats, groups: Ints) -> Floats:
    found = np.full(groups.max(initial=-1) + 1, -np.inf)
    np.maximum.at(found, groups, values)
    return found


def with_times(intake: Intake, name: str, weight_column: str | None) -> Parts[Shard]:
    """The shards, with times as their keys. Where one cannot show whether the day comes first, the others may."""
    target, catalog = intake.classes.target, intake.catalog
    is_numeric = catalog.is_numeric(name) and catalog.kind(name) is not Kind.DATE

    def read(
        shard: Shard, labels: ShardLabels, *, in_numbers: bool, day_first: bool | None
    ) -> tuple[Shard, bool | None]:
        table = shard.table
        with blaming(shard.origin):
            times, day_first = (table.numbers(name), None) if in_numbers else _dates(table, name, day_first)
            rows = labels.rows(table, target, weight_column).rows
            if (unknown := rows[np.isnan(times[rows])]).size:
                raise InvalidInput(
                    "missing_time",
                    f"The time_column {quoted(name)} is empty in {table.where(unknown[0])}. "
                    "Fill it, or remove the row.",
                )
        return shard._replace(keys=times[rows]), day_first

    def try_to_read(shard: Shard, labels: ShardLabels) -> tuple[Shard, bool | str | None]:
        try:
            return read(shard, labels, in_numbers=is_numeric, day_first=None)
        except InvalidInput as error:
            if error.code not in ("ambiguous_date", "not_a_date"):
                raise
            return shard, error.code

    shards, orders = intake.shards.step(try_to_read, intake.classes.shards)
    found = set(orders) - {None}
    if len(found) > 1 or any(isinstance(each, str) for each in found):  # A fault that is left is now raised.
        shown = next((order for order in orders if isinstance(order, bool)), None)
        # Among numbers, a stray word is at fault, and not the first number that is no date.
        has_strays = "not_a_date" in found and catalog.kind(name) is Kind.NUMERIC
        shards, _ = intake.shards.step(
            partial(read, in_numbers=has_strays, day_first=shown), intake.classes.shards
        )
    return shards


def _dates(table: Table, name: str, day_first: bool | None) -> tuple[Floats, bool | None]:
    column, conventions = table.column(name).read_by(None), Conventions()
    if day_first is not None:
        conventions.date_orders[column.name] = day_first
    return find_dates(column, conventions=conventions)


def time_units(shards: Parts[Shard], n_rows: int, n_train: int) -> tuple[Units, Units]:
    """Units for all times, which may be spans, and units that are exact wherever the training rows could end."""
    share = MOST_TIMES / n_rows if len(shards) > 1 else 1.0

    def gather(low: float, high: float, share: float) -> Units:
        def work(shard: Shard) -> tuple[list[Units]]:
            assert shard.keys is not None
            return ([Units.of_times(shard.keys.clip(low, high), max(share * len(shard.keys), 1))],)

        return Units.joined(*shards.sum(work))

    spans = gather(-np.inf, np.inf, share)
    if (spans.first == spans.last).all():
        return spans, spans
    # The rows up to a time are at most those of the spans that have begun, and at least those that have ended.
    starts, begun = _running_total(spans.first, spans.sizes)
    ends, ended = _running_total(spans.last, spans.sizes)
    low = starts[begun <= n_train].max(initial=-np.inf)
    high = ends[ended >= n_train][1:].min(initial=np.inf)
    return spans, gather(low, high, 1.0)


def _running_total(times: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    distinct, ranks = np.unique(times, return_inverse=True)
    return distinct, np.bincount(ranks, sizes).cumsum()


def group_units(
    shards: Parts[Shard], intake: Intake, fields: TrainFields, notices: list[Notice]
) -> tuple[Parts[Shard], list[Units]]:
    """The shards, whose keys turn from times into units, and those units, with the groups numbered alike in all."""
    assert fields.group_column
    name, classes, target = fields.group_column, intake.classes, intake.classes.target
    is_numeric = intake.catalog.is_numeric(name)
    notation = Notation(merge_levels=fields.read_options.merge_levels)

    def read(
        shard: Shard, labels: ShardLabels, position: ShardPosition
    ) -> tuple[Shard, tuple[Units, pl.Series, int]]:
        with blaming(shard.origin):
            levels, used = shard.table.levels(name), labels.rows(shard.table, target, fields.weight_column)
        is_blank = np.array([is_missing_word(each) if is_numeric else not each for each in levels.labels])
        is_blank, codes = is_blank[levels.codes], levels.codes[used.rows]
        places = position.before.sum() + np.arange(len(codes))
        # A row with no group is one of its own, and is numbered below zero until the others are counted.
        groups = np.where(is_blank[used.rows], ~places, codes)
        units, unit = Units.of_groups(groups, used.y, places * 1.0 if shard.keys is None else shard.keys)
        level_keys = pl.Series(list(map(notation.label_key, levels.labels)))
        return shard._replace(keys=unit), (units, level_keys, int(is_blank.sum()))

    shards, found = shards.step(read, classes.shards, ShardPosition.of_each(classes.counts))
    all_units, level_keys, blanks = zip(*found, strict=True)
    if count := sum(blanks):
        message = f"{count:,} of the rows have no value in {quoted(name)}; each counts as a group of its own."
        notices.append({"code": "missing_group", "message": message})
    n_named, recodings = _number_groups(level_keys)
    return shards, [
        u._replace(groups=np.where(u.groups < 0, n_named + ~u.groups, codes[u.groups.clip(0)]))
        for u, codes in zip(all_units, recodings, strict=True)
    ]


def _number_groups(level_keys: Sequence[pl.Series]) -> tuple[int, list[Ints]]:
    """How many groups there are, and for each shard the numbers of its levels.

    They go by key, since the spelling that names a level, and so the order of names, depends on the shards.
    """
    joined = pl.concat(level_keys)
    order = sorted_keys({key: key for key in joined.unique()})
    numbers = joined.replace_strict(order, range(len(order)), return_dtype=pl.Int64).to_numpy()
    return len(order), np.split(numbers, np.cumsum([len(keys) for keys in level_keys[:-1]], dtype=np.intp))
