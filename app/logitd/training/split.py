"""Which rows are held out for the test, and which fold each of the others is in."""

import math
from dataclasses import dataclass, replace

import numpy as np

from logitd.common.errors import InvalidInput, Notice, quoted
from logitd.core.arrays import Floats, Hashes, Ints, Mask
from logitd.core.data.sampling import ShardPosition, places_in_class
from logitd.forms.training import TrainFields
from logitd.scoring.labels import Labelled
from logitd.table.columns.kinds import Kind
from logitd.table.table import Table
from logitd.table.values.cells import is_missing_word
from logitd.training.copies import copy_draws, copy_groups


@dataclass(frozen=True)
class Splitter:
    fields: TrainFields
    groups: Ints | None  # per row of the table. Groups and times need all rows in one shard
    times: Floats | None
    draws: Floats | None = (
        None  # from 0 to 1, by a row's text. They place rows where shards cannot share groups
    )

    @classmethod
    def of(cls, table: Table, used: Labelled, fields: TrainFields, notices: list[Notice]) -> "Splitter":
        groups = _read_groups(table, fields.group_column, notices) if fields.group_column else None
        return cls(
            fields, groups, _read_times(table, fields.time_column, used) if fields.time_column else None
        )

    def keeping_together(self, keys: list[Hashes], position: ShardPosition, used: Labelled) -> "Splitter":
        """Rows that share a key of a column stay on one side, unless the user has said how to split."""
        if not keys or self.groups is not None or self.times is not None or not self.fields.shuffle:
            return self
        if len(used.y) < position.totals.sum():
            return replace(self, draws=copy_draws(keys, int(position.before.sum()), self.fields.seed))
        return replace(self, groups=copy_groups(keys))

    def test_mask(self, used: Labelled, position: ShardPosition, notices: list[Notice]) -> Mask:
        size, n_rows = self.fields.test_size, int(position.totals.sum())
        n_test = int(size) if size >= 1 else math.ceil(round(size * n_rows, 6))
        if n_test >= n_rows:
            raise InvalidInput(
                "invalid_field",
                f"test_size={size:g} leaves none of the {n_rows:,} rows to train on. Lower it.",
            )
        if not n_test:
            return np.zeros(len(used.y), bool)
        if self.draws is not None:
            return self.draws[used.rows] < n_test / n_rows
        if self.groups is None and self.times is None:
            if not self.fields.shuffle:
                return np.asarray(position.before.sum() + np.arange(len(used.y)) >= n_rows - n_test)
            places = places_in_class(used.y, f"test/{self.fields.seed}", position)
            return places < _quotas(position.totals, n_test)[used.y]
        ranks = self._ranks(used, "test", self.fields.shuffle)
        after = n_rows - np.cumsum(np.bincount(ranks))[:-1]  # test rows, for each place to cut
        if not after.size:
            raise self._too_few("A test needs at least two", "use test_size=0")
        is_test: Mask = ranks > np.abs(after - n_test).argmin()
        if not n_test / 1.5 <= is_test.sum() <= n_test * 1.5:
            message = (
                f"The test has {is_test.sum():,} rows, not {n_test:,}: rows that belong together stay so."
            )
            notices.append({"code": "test_size_changed", "message": message})
        if (
            self.times is not None
            and self.times[used.rows[is_test]].min() < self.times[used.rows[~is_test]].max()
        ):
            message = (
                "The test holds the groups that were seen last, with all their rows, so some of it is older "
                "than training rows. Leave out group_column to test on later rows only."
            )
            notices.append({"code": "times_overlap", "message": message})
        return is_test

    def folds(self, train: Labelled) -> Ints | None:
        """None where rows are dealt out singly, which `stratified_folds` does."""
        n_folds = self.fields.folds
        if self.fields.cross_validates and self.draws is not None:
            return (self.draws[train.rows] * 2**40).astype(np.int64) % n_folds
        if not self.fields.cross_validates or (self.groups is None and self.times is None):
            return None
        ranks = self._ranks(train, "fold", shuffle=True)
        if ranks.max() + 1 < n_folds:
            raise self._too_few(f"folds={n_folds} needs at least as many", "lower folds")
        # Runs of ranks, so periods of time; a run of shuffled groups has its share of each class.
        return np.asarray(ranks * n_folds // (ranks.max() + 1))

    def _ranks(self, used: Labelled, purpose: str, shuffle: bool) -> Ints:
        """0, 1, 2... with the test last. Rows that must stay together share a rank."""
        order: Floats = (
            np.arange(len(used.y), dtype=np.float64) if self.times is None else self.times[used.rows]
        )
        if self.groups is not None:
            groups = np.unique(self.groups[used.rows], return_inverse=True)[1]
            if shuffle and self.times is None:
                order = _shuffled_groups(groups, used.y, f"{purpose}/{self.fields.seed}")[groups]
            else:
                order = _greatest(order, groups)[groups]
        return np.unique(order, return_inverse=True)[1]

    def _too_few(self, need: str, remedy: str) -> InvalidInput:
        if not (name := self.fields.time_column or self.fields.group_column):
            return InvalidInput("too_few_groups", f"{need} different texts. Add rows, or {remedy}.")
        return InvalidInput(
            "too_few_groups", f"{need} distinct values of {quoted(name)}. Name a finer column, or {remedy}."
        )


def _quotas(counts: Ints, n_test: int) -> Ints:
    """Test rows per class, in proportion. Each class keeps a training row, and gets a test row if it can."""
    exact = counts / counts.sum() * n_test + 1e-9
    quotas = np.minimum(exact.astype(np.int64), counts - 1)
    for _ in range(n_test - quotas.sum()):
        claims = np.where(quotas < counts - 1, exact - quotas + (quotas == 0), -np.inf)
        if np.isfinite(claims.max()):
            quotas[claims.argmax()] += 1
    return np.asarray(quotas)


def _greatest(values: Floats, groups: Ints) -> Floats:
    greatest = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(greatest, groups, values)
    return greatest


def _shuffled_groups(groups: Ints, y: Ints, key: str) -> Floats:
    """A random order in which any run of groups is stratified, each group going by its rarest class."""
    rarity = np.argsort(np.argsort(-np.bincount(y), kind="stable"))
    strata = _greatest(rarity[y].astype(np.float64), groups).astype(np.intp)
    spread = (places_in_class(strata, key) + 0.5) / np.bincount(strata)[strata]
    return np.argsort(np.argsort(spread, kind="stable")).astype(np.float64)


def _read_groups(table: Table, name: str, notices: list[Notice]) -> Ints:
    levels = table.levels(name)
    numeric = table.is_numeric(name)
    blank = np.array([is_missing_word(label) if numeric else not label for label in levels.labels])[
        levels.codes
    ]
    if count := int(blank.sum()):
        message = f"{count:,} of the rows have no value in {quoted(name)}; each counts as a group of its own."
        notices.append({"code": "missing_group", "message": message})
    return np.where(blank, len(levels.labels) + np.arange(table.n_rows), levels.codes)


def _read_times(table: Table, name: str, used: Labelled) -> Floats:
    in_numbers = table.is_numeric(name) and table.kind(name) is not Kind.DATE
    times = table.numbers(name) if in_numbers else table.dates(name)[0]
    if (unknown := used.rows[np.isnan(times[used.rows])]).size:
        raise InvalidInput(
            "missing_time",
            f"The time_column {quoted(name)} is empty in {table.where(unknown[0])}. Fill it, or remove the row.",
        )
    return times
