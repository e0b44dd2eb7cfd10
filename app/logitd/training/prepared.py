"""From tables to blocks of training and test rows, with levels that all shards agree on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, count, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.common.errors import InvalidInput, Notice, blaming, listed, quoted
from logitd.core.arrays import Floats, Ints
from logitd.core.data.parts import MemoryParts, PartRows, Parts
from logitd.core.data.quantiles import quantiles
from logitd.core.data.rows import Block, Rows
from logitd.core.data.sampling import Standing, draw_sample, stratified_folds
from logitd.core.data.threads import in_parallel
from logitd.datasets.loaders import Shard
from logitd.forms.training import TrainFields
from logitd.model.features import (
    CategoricalFeature,
    Feature,
    Inputs,
    NumericFeature,
    gap_notice,
    unseen_notice,
)
from logitd.model.table_rows import read_numbers
from logitd.table.columns.kinds import Kind
from logitd.table.columns.levels import Levels
from logitd.table.table import Table
from logitd.table.values.notation import Notation
from logitd.training.columns import FeatureColumn
from logitd.training.intake import Intake
from logitd.training.labels import Classes, Labelled, Selection, labelled
from logitd.training.rebalancing import Balance, class_factors, rebalanced
from logitd.training.shards import Vocabulary, join
from logitd.training.split import Splitter

_FEW_ROWS = 20_000
_SAMPLE_ROWS = 4000
_LARGE_SAMPLE_ROWS, _LARGE_SAMPLE_CELLS = 200_000, 10_000_000


class Part(NamedTuple):
    """One shard's rows. `dense` holds the numeric features' values, with NaN for gaps."""

    train: Block
    test: Block
    fit_weight: Floats | None = None
    groups: Ints | None = None  # of the training rows, by `group_column`

    @property
    def rebalanced(self) -> Block:
        return self.train._replace(weight=self.fit_weight)


def inputs_of(block: Block) -> Inputs:
    return Inputs(block.dense, block.codes, [])


@dataclass(frozen=True)
class Prepared:
    parts: Parts[Part]
    features: list[Feature]
    train_counts: Ints  # (shards, classes)
    test_counts: Ints
    balance: Balance
    notices: list[Notice]
    test_notices: list[Notice]

    @property
    def n_train(self) -> int:
        return int(self.train_counts.sum())

    @property
    def rows_at_once(self) -> int:
        return (
            self.n_train if isinstance(self.parts, MemoryParts) else int(self.train_counts.sum(axis=1).max())
        )

    @property
    def rows(self) -> Rows:
        return PartRows(self.parts, attrgetter("train"), self.n_train)

    @cached_property
    def sample(self) -> Block:
        """Of the training rows, weighted to stand for all."""
        return self._draw(_SAMPLE_ROWS)

    @cached_property
    def large_sample(self) -> Block:
        """For quantiles. All the training rows, unless there are very many."""
        return self._draw(
            max(_SAMPLE_ROWS, min(_LARGE_SAMPLE_ROWS, _LARGE_SAMPLE_CELLS // len(self.features)))
        )

    def _draw(self, size: int) -> Block:
        return draw_sample(self.rows, self.train_counts.sum(axis=0).astype(np.float64), size).block


class _Numeric(NamedTuple):
    train_gaps: int
    test_gaps: int
    day_first: bool | None
    is_flag: bool


class _Found(NamedTuple):
    """What the driver needs to know of one shard."""

    counts: Ints  # training rows per class
    weights: Floats
    columns: list[_Numeric | Vocabulary]
    notices: list[Notice]


def prepare(intake: Intake, fields: TrainFields) -> Prepared:
    shards, classes, spelling = intake.shards, intake.classes, intake.spelling
    # Tables elsewhere may be read again, as when Dask repeats a lost step.
    is_last_use = isinstance(shards, MemoryParts) and not fields.refit
    extract = partial(_extract, intake.selection, intake.columns, fields, is_last_use)
    parts, found = shards.step(extract, classes.ways, Standing.of_each(classes.counts))
    counts, real = np.array([own.counts for own in found]), np.sum([own.weights for own in found], axis=0)
    _require_enough(counts.sum(axis=0), classes, intake.target.name, fields)

    notices, test_notices = [notice for own in found for notice in own.notices], list[Notice]()
    features: list[Feature] = []
    ways: list[list[Ints]] = []  # per categorical feature and shard
    gaps: dict[str, int] = {}
    for index, (name, column) in enumerate(intake.columns.items()):
        per_shard: list[Any] = [own.columns[index] for own in found]
        if column.kind is Kind.CATEGORICAL:
            feature, way = _categorical(name, column.notation, per_shard, notices, test_notices)
            features.append(feature)
            ways.append(way)
        else:
            features.append(_numeric(name, column, per_shard, test_notices))
            gaps[name] = sum(own.train_gaps + own.test_gaps for own in per_shard)
    notices += _filled_gaps_notice({name: count for name, count in gaps.items() if count})

    align = partial(_align, real, class_factors(real, classes.labels, fields, spelling), fields)
    shard_ways = [[way[shard] for way in ways] for shard in range(len(found))]
    parts, fitted = parts.step(align, shard_ways, Standing.of_each(counts))
    balance = Balance(real, np.sum(fitted, axis=0) if fields.rebalances else real)
    data = Prepared(parts, features, counts, classes.counts - counts, balance, notices, test_notices)
    return data if fields.clip is None else replace(data, features=_clipped(data, fields.clip))


def _extract(
    selection: Selection,
    features: dict[str, FeatureColumn],
    fields: TrainFields,
    is_last_use: bool,
    shard: Shard,
    way: Ints,
    standing: Standing,
) -> tuple[Part, _Found]:
    table, notices = shard.table, list[Notice]()
    with blaming(shard.origin):
        used = labelled(shard, selection)[0]
        used = used._replace(y=way.take(used.y))
        splitter = Splitter.of(table, used, fields, notices)
        is_test = splitter.test_mask(used, standing, notices)
        sides = used.take(np.flatnonzero(~is_test)), used.take(np.flatnonzero(is_test))
        del used, is_test  # memory is at its peak next
        if is_last_use:
            table.release(selection.target)
        (train, test), columns = _read_columns(table, features, sides, is_last_use)
    groups = None if splitter.groups is None else splitter.groups[sides[0].rows]
    part = Part(train._replace(fold=splitter.folds(sides[0])), test, groups=groups)
    counts, weights = (np.bincount(train.y, w, len(standing.totals)) for w in (None, train.weight))
    return part, _Found(counts, weights.astype(np.float64), columns, notices)


def _read_columns(
    table: Table, features: dict[str, FeatureColumn], sides: Sequence[Labelled], is_last_use: bool
) -> tuple[list[Block], list[_Numeric | Vocabulary]]:
    """The one copy of the data that training makes: straight from the table into both sides' blocks."""
    kinds = {name: column.kind for name, column in features.items()}
    n_levelled = sum(kind is Kind.CATEGORICAL for kind in kinds.values())
    blocks = [
        Block(
            np.empty((len(side.y), len(kinds) - n_levelled), order="F"),
            np.empty((n_levelled, len(side.y)), np.int32),
            side.y,
            side.weight,
        )
        for side in sides
    ]
    numeric_slots, level_slots = count(), count()
    slots = {
        name: next(level_slots if kind is Kind.CATEGORICAL else numeric_slots) for name, kind in kinds.items()
    }

    def read(name: str) -> _Numeric | Vocabulary:
        column: Levels | tuple[Floats, bool | None]
        kind, notation = features[name]
        if kind is Kind.CATEGORICAL:
            column = table.levels(name, notation)
        elif kind is Kind.DATE:
            column = table.dates(name, notation)
        else:
            column = read_numbers(table.column(name).as_numbers(notation)), None
        if is_last_use and is_large:  # the table shrinks as the blocks fill
            table.release(name)
        if isinstance(column, Levels):
            codes = split(column.codes, [block.codes[slots[name]] for block in blocks])
            return Vocabulary.of(column, np.concatenate(codes), codes[0], sides[0].weight)
        values = split(column[0], [block.dense[:, slots[name]] for block in blocks])
        train_gaps, test_gaps = (int(np.count_nonzero(np.isnan(own))) for own in values)
        return _Numeric(train_gaps, test_gaps, column[1], _is_flag(column[0]))

    def split(cells: NDArray[Any], targets: list[NDArray[Any]]) -> list[NDArray[Any]]:
        return [cells.take(side.rows, out=out, mode="clip") for side, out in zip(sides, targets, strict=True)]

    is_large = table.n_rows > _FEW_ROWS
    return blocks, list(in_parallel(read, list(kinds)) if is_large else map(read, kinds))


def _is_flag(values: Floats) -> bool:
    """Whether all that are known are 0 or 1. The first few settle it for nearly all other columns."""
    if any(0 != value != 1 and value == value for value in values[:16].tolist()):
        return False
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _filled_gaps_notice(gaps: dict[str, int], most: int = 30) -> list[Notice]:
    if not gaps:
        return []
    counts = ", ".join(f"{count:,} in {quoted(name)}" for name, count in islice(gaps.items(), most))
    rest = f", and more in {len(gaps) - most:,} other columns" if len(gaps) > most else ""
    message = (
        f"Gaps were filled with the column's mean, and marked by a term of their own: {counts}{rest}. "
        "Set incomplete=drop to leave those rows out."
    )
    return [{"code": "gaps_filled", "message": message}]


def _numeric(
    name: str, column: FeatureColumn, shards: list[_Numeric], test_notices: list[Notice]
) -> NumericFeature:
    orders = {own.day_first for own in shards} - {None}
    if len(orders) > 1:
        raise InvalidInput(
            "ambiguous_date",
            f"Column {quoted(name)} has the day first in some rows and the month in others. Write dates as 2024-01-31.",
        )
    has_gaps, day_first = any(own.train_gaps for own in shards), next(iter(orders), None)
    is_date = column.kind is Kind.DATE
    is_flag = not is_date and all(own.is_flag for own in shards)
    notation = replace(column.notation, is_flag=True) if is_flag else column.notation
    feature = NumericFeature(
        name=name, has_gaps=has_gaps, is_date=is_date, day_first=day_first, notation=notation
    )
    if not has_gaps and (test_gaps := sum(own.test_gaps for own in shards)):
        test_notices.append(gap_notice(feature, test_gaps))
    return feature


def _categorical(
    name: str, notation: Notation, shards: list[Vocabulary], notices: list[Notice], test_notices: list[Notice]
) -> tuple[CategoricalFeature, list[Ints]]:
    """The feature, with the levels of the training rows, and each shard's way from its codes to those."""
    whole, ways = join(shards, notation)
    seen = whole.weights > 0
    levels = list(compress(whole.labels, seen.tolist()))
    feature = CategoricalFeature(
        name=name,
        levels=levels,
        shares=(whole.weights[seen] / whole.weights.sum()).tolist(),
        spellings={label: whole.spellings[label] for label in levels if label in whole.spellings},
        notation=notation,
    )
    notices += whole.notices
    if (unseen := ~seen & (whole.counts > 0)).any():
        labels: list[object] = list(compress(whole.labels, unseen.tolist()))
        test_notices.append(unseen_notice(feature, labels, int(whole.counts[unseen].sum())))
    codes = np.where(seen, np.cumsum(seen) - 1, feature.unseen).astype(np.int32)
    return feature, [codes[way] for way in ways]


def _align(
    real: Floats, factors: Floats, fields: TrainFields, part: Part, ways: list[Ints], standing: Standing
) -> tuple[Part, Floats]:
    """Give a shard the common level codes, and its rows their positions, folds and weights in the fit."""

    def recoded(block: Block) -> Block:
        codes = np.array([way.take(own) for way, own in zip(ways, block.codes, strict=True)], np.int32)
        return block._replace(codes=codes.reshape(block.codes.shape))

    train = recoded(part.train)._replace(start=int(standing.before.sum()))
    if fields.cross_validates and train.fold is None:
        train = train._replace(fold=stratified_folds(train.y, fields.folds, fields.seed, standing))
    weight = rebalanced(train, standing, real, factors, fields)
    return Part(train, recoded(part.test), weight, part.groups), np.bincount(
        train.y, weight, len(real)
    ).astype(np.float64)


def _require_enough(counts: Ints, classes: Classes, target: str, fields: TrainFields) -> None:
    if absent := [label for label, count in zip(classes.labels, counts, strict=True) if not count]:
        raise InvalidInput(
            "class_only_in_test",
            f"Every row with {listed(absent)} in {quoted(target)} fell in the test, so the model could not "
            "learn it. Lower test_size, or split at random: shuffle=true, with no group_column or time_column.",
        )
    if fields.cross_validates and counts.sum() < fields.folds:
        raise InvalidInput(
            "too_few_rows", f"{counts.sum()} training rows cannot fill folds={fields.folds}. Lower it."
        )


def _clipped(data: Prepared, quantile: float) -> list[Feature]:
    sample, features = data.large_sample, list(data.features)
    numeric = [index for index, feature in enumerate(features) if feature.kind == "numeric"]
    for index, values in zip(numeric, sample.dense.T, strict=True):
        if not np.isnan(values).all():
            low, high = quantiles(values, sample.weight, np.sort([quantile, 1 - quantile])).tolist()
            if low < high:  # clipping a rare flag would erase it
                features[index] = features[index].model_copy(update={"clip": (low, high)})
    return features
