"""Which rows are held out for the test, and which fold each of the others is in.

Rows that must stay together are placed for all shards at once, by `plan_split`. Any others place themselves.
"""

import math
from typing import NamedTuple

import numpy as np

from logitd.common.errors import InvalidInput, Notice, quoted
from logitd.core.arrays import Floats, Hashes, Ints, Mask
from logitd.core.data.parts import Parts
from logitd.core.data.sampling import ShardPosition, places_in_class
from logitd.datasets.loaders import Shard
from logitd.forms.training import TrainFields
from logitd.scoring.labels import Labelled
from logitd.training.copies import copy_draws, copy_groups
from logitd.training.intake import Intake
from logitd.training.units import Units, greatest, group_units, time_units, with_times


class Split(NamedTuple):
    """With an entry for each row, for each unit of rows, or for each period of time."""

    is_test: Mask
    folds: Ints | None = None  # None where rows are dealt out singly, which `stratified_folds` does
    groups: Ints | None = None  # by `group_column`
    ends: Floats | None = None  # for periods: the last time of each but the last

    def take(self, index: Ints | slice) -> "Split":
        folds, groups = (None if each is None else each[index] for each in (self.folds, self.groups))
        return Split(self.is_test[index], folds, groups)

    def of_rows(self, shard: Shard) -> "Split":
        assert shard.keys is not None
        return self.take(shard.keys if self.ends is None else self.ends.searchsorted(shard.keys))


def plan_split(
    intake: Intake, fields: TrainFields, notices: list[Notice]
) -> tuple[Parts[Shard], list[Split] | list[None]]:
    """By `time_column` and `group_column`: the shards with their rows' keys, and for each a split of those keys."""
    shards, n_rows = intake.shards, int(intake.classes.counts.sum())
    if fields.time_column:
        shards = with_times(intake, fields.time_column, fields.weight_column)
    if fields.group_column:
        shards, units = group_units(shards, intake, fields, notices)
        split = _split_groups(Units.joined(units), fields, notices)
        edges = np.cumsum([0, *(len(each.sizes) for each in units)])
        return shards, [split.take(slice(*edges[i : i + 2])) for i in range(len(shards))]
    if fields.time_column:
        return shards, [_split_times(shards, n_rows, fields, notices)] * len(shards)
    return shards, [None] * len(shards)


def split_rows(
    used: Labelled,
    copy_keys: list[Hashes],
    position: ShardPosition,
    fields: TrainFields,
    notices: list[Notice],
) -> Split:
    """Where there is no plan. Rows that share a key of a column stay on one side, unless the order decides."""
    n_rows, first = int(position.totals.sum()), int(position.before.sum())
    n_test = _count_test_rows(n_rows, fields)
    if not fields.shuffle:
        return Split(first + np.arange(len(used.y)) >= n_rows - n_test)
    if copy_keys and len(used.y) < n_rows:
        draws = copy_draws(copy_keys, first, fields.seed)[used.rows]
        folds = (draws * 2**40).astype(np.int64) % fields.folds if fields.cross_validates else None
        return Split(draws < n_test / n_rows, folds)
    if copy_keys and (groups := copy_groups(copy_keys)) is not None:
        order = np.arange(n_rows, dtype=np.float64)
        units = Units(np.ones(n_rows, np.int64), order, order, groups[used.rows], used.y)
        return _split_groups(units, fields, notices)._replace(groups=None)
    if not n_test:
        return Split(np.zeros(len(used.y), bool))
    places = places_in_class(used.y, f"test/{fields.seed}", position)
    return Split(places < _quotas(position.totals, n_test)[used.y])


def _count_test_rows(n_rows: int, fields: TrainFields) -> int:
    size = fields.test_size
    n_test = int(size) if size >= 1 else math.ceil(round(size * n_rows, 6))
    if n_test >= n_rows:
        raise InvalidInput(
            "invalid_field", f"test_size={size:g} leaves none of the {n_rows:,} rows to train on. Lower it."
        )
    return n_test


def _split_groups(units: Units, fields: TrainFields, notices: list[Notice]) -> Split:
    is_test, folds = np.zeros(len(units.sizes), bool), None
    if n_test := _count_test_rows(int(units.sizes.sum()), fields):
        ranks = _group_ranks(units, "test", fields.shuffle, fields)
        is_test = ranks > _last_training_rank(ranks, units.sizes, n_test, fields, notices)
        if fields.time_column and units.first[is_test].min() < units.last[~is_test].max():
            message = (
                "The test holds the groups that were seen last, with all their rows, so some of it is older "
                "than training rows. Leave out group_column to test on later rows only."
            )
            notices.append({"code": "times_overlap", "message": message})
    if fields.cross_validates:
        folds = np.zeros(len(is_test), np.int64)
        ranks = _group_ranks(units.take(np.flatnonzero(~is_test)), "fold", True, fields)
        folds[~is_test] = _folds(ranks, fields)
    return Split(is_test, folds, units.groups)


def _split_times(shards: Parts[Shard], n_rows: int, fields: TrainFields, notices: list[Notice]) -> Split:
    n_test, end = _count_test_rows(n_rows, fields), np.inf
    spans, exact = time_units(shards, n_rows, n_rows - n_test)
    if n_test:
        times, ranks = np.unique(exact.last, return_inverse=True)
        end = times[_last_training_rank(ranks, exact.sizes, n_test, fields, notices)]
    if not fields.cross_validates:
        return Split(np.array([False, True]), ends=np.array([end]))
    times = np.unique(spans.last[spans.last <= end])
    fold_ends = times[np.flatnonzero(np.diff(_folds(np.arange(len(times)), fields)))]
    periods = np.arange(fields.folds + 1)
    return Split(periods == fields.folds, periods, ends=np.append(fold_ends, end))


def _group_ranks(units: Units, purpose: str, shuffle: bool, fields: TrainFields) -> Ints:
    """0, 1, 2... with the test last. The units of a group share a rank."""
    assert units.groups is not None
    assert units.y is not None
    groups = np.unique(units.groups, return_inverse=True)[1]
    if shuffle and not fields.time_column:
        order = _shuffled_groups(groups, units.y, units.sizes, f"{purpose}/{fields.seed}")
    else:
        order = greatest(units.last, groups)
    return np.unique(order, return_inverse=True)[1][groups]


def _shuffled_groups(groups: Ints, y: Ints, sizes: Ints, key: str) -> Floats:
    """A random order in which any run of groups is stratified, each group going by its rarest class."""
    rarity = np.argsort(np.argsort(-np.bincount(y, sizes), kind="stable"))
    strata = greatest(rarity[y].astype(np.float64), groups).astype(np.intp)
    spread = (places_in_class(strata, key) + 0.5) / np.bincount(strata)[strata]
    return np.argsort(np.argsort(spread, kind="stable")).astype(np.float64)


def _last_training_rank(
    ranks: Ints, sizes: Ints, n_test: int, fields: TrainFields, notices: list[Notice]
) -> int:
    after = sizes.sum() - np.bincount(ranks, sizes).cumsum()[:-1]  # test rows, for each place to cut
    if not after.size:
        raise _too_few("A test needs at least two", "use test_size=0", fields)
    rank = int(np.abs(after - n_test).argmin())
    if not n_test / 1.5 <= after[rank] <= n_test * 1.5:
        message = f"The test has {after[rank]:,.0f} rows, not {n_test:,}: rows that belong together stay so."
        notices.append({"code": "test_size_changed", "message": message})
    return rank


def _folds(ranks: Ints, fields: TrainFields) -> Ints:
    """Runs of ranks, so periods of time; a run of shuffled groups has its share of each class."""
    if (n_ranks := ranks.max(initial=0) + 1) < fields.folds:
        raise _too_few(f"folds={fields.folds} needs at least as many", "lower folds", fields)
    return np.asarray(ranks * fields.folds // n_ranks)


def _too_few(need: str, remedy: str, fields: TrainFields) -> InvalidInput:
    if not (name := fields.time_column or fields.group_column):
        return InvalidInput("too_few_groups", f"{need} different texts. Add rows, or {remedy}.")
    return InvalidInput(
        "too_few_groups", f"{need} distinct values of {quoted(name)}. Name a finer column, or {remedy}."
    )


def _quotas(counts: Ints, n_test: int) -> Ints:
    """Test rows per class, in proportion. Each class keeps a training row, and gets a test row if it can."""
    exact = counts / counts.sum() * n_test + 1e-9
    quotas = np.minimum(exact.astype(np.int64), np.maximum(counts - 1, 0))
    for _ in range(n_test - quotas.sum()):
        claims = np.where(quotas < counts - 1, exact - quotas + (quotas == 0), -np.inf)
        if np.isfinite(claims.max()):
            quotas[claims.argmax()] += 1
    return np.asarray(quotas)
