"""From tables to training and test rows, and the features that all shards agree on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from logitd.common.errors import InvalidInput, Notice, blaming, listed, quoted
from logitd.common.limits import Limits
from logitd.common.pools import in_parallel
from logitd.core.arrays import Floats, Ints
from logitd.core.data.parts import MemoryParts, Parts
from logitd.core.data.sampling import Sampler, ShardPosition, stratified_folds
from logitd.datasets.loaders import Shard
from logitd.features.categorical import CategoricalFeature
from logitd.features.encoding import Encoding
from logitd.features.feature import LearnedFeature
from logitd.features.inputs import Examples, Inputs
from logitd.features.sources.reader import Unknowns
from logitd.features.sparse import Entries, SparseFeature
from logitd.forms.training import TrainFields
from logitd.model.target import Target
from logitd.scoring.labels import Labelled
from logitd.table.table import Table
from logitd.training.columns import FeatureColumn
from logitd.training.intake import Intake
from logitd.training.rebalancing import Balance, class_factors, rebalanced
from logitd.training.split import Split, plan_split, split_rows
from logitd.training.study.trials import binomial_likelihoods, keeping_outcomes_together, outcome_shares
from logitd.training.target import ShardLabels

_FEW_ROWS = 20_000
SAMPLE_ROWS = 4000
_LARGE_SAMPLE_ROWS, _LARGE_SAMPLE_CELLS = 200_000, 10_000_000
_LISTED_GAPS = 30
# Of a part, those with an entry for each training row.
_ROW_FIELDS = ("groups", "fold", "fit_weight", "dense", "row_share")


class Part(NamedTuple):
    """One shard's rows. All but `test` are of the training rows."""

    train: Examples
    test: Examples
    groups: Ints | None = None  # by `group_column`, or else with trials the row of the file
    fold: Ints | None = None
    start: int = 0  # the position of the first among all
    fit_weight: Floats | None = None  # once the classes are rebalanced
    dense: Floats | None = None  # the dense terms, unless they are just the inputs' values
    codes: Ints | None = None  # the levels' and the lookups', unless they are just the inputs'
    row_share: Floats | None = None  # with trials: how much of the file's row this outcome is
    # Until they are learned: sparse columns, and both sides' handles.
    unread: Sequence[tuple[Any, Ints, Ints]] = ()

    def take(self, rows: Ints) -> "Part":
        """These training rows, with no lookups and no test rows."""
        arrays = {name: each[rows] for name in _ROW_FIELDS if (each := getattr(self, name)) is not None}
        return Part(self.train.take(rows), self.test.take(rows[:0]), **arrays)

    @classmethod
    def joined(cls, parts: Sequence["Part"]) -> "Part":
        """Of parts as `take` gives them."""
        present = (name for name in _ROW_FIELDS if getattr(parts[0], name) is not None)
        arrays: dict[str, Any] = {name: np.concatenate([getattr(p, name) for p in parts]) for name in present}
        return cls(Examples.joined([part.train for part in parts]), parts[0].test, **arrays)


@dataclass(frozen=True)
class Prepared:
    parts: Parts[Part]
    target: Target
    encoding: Encoding  # with no derived features
    train_counts: Ints  # (shards, classes)
    test_counts: Ints
    # For training and for the test. With trials, such a row becomes one for each outcome.
    file_rows: tuple[int, int]
    likelihoods: Floats  # see `binomial_likelihoods`
    has_fractional_weights: bool  # in training, before they are multiplied by trials
    balance: Balance
    notices: list[Notice]
    test_notices: list[Notice]

    @property
    def n_train(self) -> int:
        return int(self.train_counts.sum())

    @property
    def rows_at_once(self) -> int:
        is_in_memory = isinstance(self.parts, MemoryParts)
        return self.n_train if is_in_memory else int(self.train_counts.sum(axis=1).max())

    @cached_property
    def sampled_part(self) -> Part:
        return self.draw(self.parts, SAMPLE_ROWS)

    @property
    def sample(self) -> Examples:
        """Of the training rows, weighted to stand for all."""
        return self.sampled_part.train

    @cached_property
    def large_sample(self) -> Examples:
        """For quantiles. All the training rows, unless there are very many."""
        return self.draw(self.parts, self.large_sample_rows()).train

    @cached_property
    def test_sample(self) -> Examples:
        """Evenly spaced test rows."""
        step = int(self.test_counts.sum()) // SAMPLE_ROWS + 1
        return Examples.joined(
            *self.parts.sum(lambda part: ([part.test.take(np.arange(0, len(part.test.y), step))],))
        )

    def large_sample_rows(self, more_columns: int = 0) -> int:
        most = _LARGE_SAMPLE_CELLS // (len(self.encoding.features) + more_columns)
        return max(SAMPLE_ROWS, min(_LARGE_SAMPLE_ROWS, most))

    def draw(self, parts: Parts[Part], size: int) -> Part:
        """About `size` of the training rows of these parts, weighted to stand for all."""
        if isinstance(parts, MemoryParts) and len(parts) == 1 and size >= self.n_train:
            return cast(Part, parts.values[0])
        sampler = Sampler(self.n_train, self.train_counts.sum(axis=0).astype(np.float64), size)

        def choose(part: Part) -> tuple[list[Part]]:
            return ([part.take(sampler.choose(part.train.y, part.train.weight, part.start))],)

        sample = Part.joined(*parts.sum(choose))
        real, fitted = (
            sampler.weights(sample.train.y, each) for each in (sample.train.weight, sample.fit_weight)
        )
        return sample._replace(train=sample.train._replace(weight=real), fit_weight=fitted)


class _ShardStatistics(NamedTuple):
    counts: Ints  # training rows per class
    test_counts: Ints
    n_file_rows: int  # in training
    likelihoods: Floats
    has_fractional_weights: bool
    weights: Floats
    features: list[Any]  # each kind's own
    notices: list[Notice]


def prepare(intake: Intake, fields: TrainFields, limits: Limits) -> Prepared:
    target, class_counts = intake.classes.target, intake.classes.counts
    # Tables elsewhere may be read again, as when Dask repeats a lost step.
    frees_columns = isinstance(intake.shards, MemoryParts) and not fields.refit
    extract = partial(_extract, target, intake.columns, fields, frees_columns)
    notices = list[Notice]()
    keyed, plans = plan_split(intake, fields, notices)
    positions = ShardPosition.of_each(class_counts)
    parts, shards = keyed.step(extract, intake.classes.shards, positions, plans, is_last_use=not fields.refit)
    del keyed
    counts, totals = (
        np.array([shard.counts for shard in shards]),
        np.sum([shard.weights for shard in shards], axis=0),
    )
    _require_enough(counts.sum(axis=0), target, fields)

    learned = _learn(intake.columns, shards, limits.coefficients // target.family.n_outputs)
    encoding = Encoding(features=[each.feature for each in learned])
    recodings = [
        [each.recodings[i] if each.recodings else None for each in learned] for i in range(len(shards))
    ]
    align = partial(_align, encoding, totals, class_factors(totals, target, fields), fields)
    parts, results = parts.step(align, recodings, ShardPosition.of_each(counts))
    fit_totals, train_unknown, test_unknown = (np.sum(sums, axis=0) for sums in zip(*results, strict=True))

    unknowns = Unknowns(encoding)
    unknowns.counts += test_unknown
    for index, each in enumerate(learned):
        unknowns.add_examples(index, each.unseen)
    notices += [notice for shard in shards for notice in shard.notices]
    notices += [notice for each in learned for notice in each.notices]
    notices += _about_filled_gaps(encoding, train_unknown + test_unknown)
    balance = Balance(totals, fit_totals if fields.rebalances else totals)
    n_file_rows = sum(shard.n_file_rows for shard in shards)
    data = Prepared(
        parts,
        target,
        encoding,
        counts,
        np.array([shard.test_counts for shard in shards]),
        (n_file_rows, int(class_counts.sum()) - n_file_rows),
        np.sum([shard.likelihoods for shard in shards], axis=0),
        any(shard.has_fractional_weights for shard in shards),
        balance,
        notices,
        unknowns.notices(),
    )
    if fields.clip is None:
        return data
    inputs, _, weight = data.large_sample
    columns = zip(encoding.features, encoding.columns(inputs), strict=True)
    return replace(
        data, encoding=Encoding(features=[f.clipped(column, weight, fields.clip) for f, column in columns])
    )


def _learn(
    columns: list[FeatureColumn], shards: list[_ShardStatistics], most_terms: int
) -> list[LearnedFeature]:
    """Sparse features share the terms that the others leave."""
    statistics = [[shard.features[index] for shard in shards] for index in range(len(columns))]
    learned = {
        index: kind.learn(name, notation, statistics[index])
        for index, (name, kind, notation) in enumerate(columns)
        if not issubclass(kind, SparseFeature)
    }
    for index, (name, kind, notation) in enumerate(columns):
        if issubclass(kind, SparseFeature):
            others = [each.feature for each in learned.values()]
            room = most_terms - (Encoding(features=others).layout.n_terms if others else 1)
            share = max(room // (len(columns) - len(learned)), 1)
            learned[index] = kind.learn(name, notation, statistics[index], share)
    return [learned[index] for index in range(len(columns))]


def _extract(
    target: Target,
    columns: list[FeatureColumn],
    fields: TrainFields,
    frees_columns: bool,
    shard: Shard,
    labels: ShardLabels,
    position: ShardPosition,
    plan: Split | None,
) -> tuple[Part, _ShardStatistics]:
    table, notices = shard.table, list[Notice]()
    with blaming(shard.origin):
        used = labels.rows(table, target, fields.weight_column)
        kinds = {index: c.kind for index, c in enumerate(columns) if issubclass(c.kind, SparseFeature)}
        sparse = [kind.extract(table, columns[i].name, columns[i].notation) for i, kind in kinds.items()]
        if plan:
            split = plan.of_rows(shard)
        else:
            keys = (kind.copy_keys(*each) for kind, each in zip(kinds.values(), sparse, strict=True))
            split = split_rows(used, [each for each in keys if each is not None], position, fields, notices)
        if target.trials:
            split = keeping_outcomes_together(split, used, position, fields)
        in_train = np.flatnonzero(~split.is_test)
        sides = used.take(in_train), used.take(np.flatnonzero(split.is_test))
        n_file_rows, likelihoods = len(in_train), binomial_likelihoods(sides[0].outcomes, sides[0].weight)
        has_fractions = sides[0].weight is not None and bool((sides[0].weight % 1).any())
        (training, of_outcomes), (testing, _) = (side.by_outcome() for side in sides)
        row_share = outcome_shares(sides[0].outcomes)
        sides, split = (training, testing), split.take(in_train[of_outcomes])
        del used, in_train  # memory is at its peak next
        if frees_columns:
            table.release(target.name)
        others = [column for index, column in enumerate(columns) if index not in kinds]
        (train, test), statistics = _read_columns(table, others, sides, frees_columns)
    unread = [(column, handles[sides[0].rows], handles[sides[1].rows]) for handles, column in sparse]
    for (index, kind), each in zip(kinds.items(), unread, strict=True):
        statistics.insert(index, kind.statistics(*each, train.weight, int(position.totals.sum())))
        if frees_columns:
            table.release(columns[index].name)
    if frees_columns:  # Otherwise short shards would all be held until the last one is copied.
        table.release_all()
    counts, weights = (np.bincount(train.y, weight, len(target.classes)) for weight in (None, train.weight))
    part = Part(train, test, split.groups, split.folds, row_share=row_share, unread=unread)
    test_counts = np.bincount(test.y, minlength=len(counts))
    return part, _ShardStatistics(
        counts,
        test_counts,
        n_file_rows,
        likelihoods,
        has_fractions,
        weights.astype(np.float64),
        statistics,
        notices,
    )


def _read_columns(
    table: Table, columns: list[FeatureColumn], sides: Sequence[Labelled], frees_columns: bool
) -> tuple[list[Examples], list[Any]]:
    """The one copy of the data that training makes: straight from the table into both sides' inputs."""
    holds_codes = [issubclass(column.kind, CategoricalFeature) for column in columns]
    n_coded, is_large = sum(holds_codes), table.n_rows > _FEW_ROWS
    inputs = [
        Inputs(
            np.empty((len(side.y), len(columns) - n_coded), order="F"),
            np.empty((n_coded, len(side.y)), np.int32),
            [],
        )
        for side in sides
    ]
    slots, n_taken = [], Counter[bool]()
    for is_coded in holds_codes:
        slots.append(n_taken[is_coded])
        n_taken[is_coded] += 1

    def read(index: int) -> Any:
        (name, kind, notation), slot = columns[index], slots[index]
        cells, column = kind.extract(table, name, notation)
        if frees_columns and is_large:  # the table shrinks as the inputs fill
            table.release(name)
        train, test = (
            cells.take(side.rows, out=codes[slot] if holds_codes[index] else values[:, slot], mode="clip")
            for side, (values, codes, *_) in zip(sides, inputs, strict=True)
        )
        return kind.statistics(column, train, test, sides[0].weight)

    indexes = range(len(columns))
    statistics = list(in_parallel(read, indexes) if is_large else map(read, indexes))
    return [Examples(each, side.y, side.weight) for each, side in zip(inputs, sides, strict=True)], statistics


def _align(
    encoding: Encoding,
    totals: Floats,
    factors: Floats,
    fields: TrainFields,
    part: Part,
    recodings: list[Any],
    position: ShardPosition,
) -> tuple[Part, tuple[Floats, Ints, Ints]]:
    """Give a shard the common level codes and sparse terms, and its rows their positions, folds and weights in the fit.

    Returns each class's weight in the fit, and each feature's unknown values on both sides.
    """

    def recoded(examples: Examples, entries: list[Entries]) -> Examples:
        codes = np.empty_like(old := examples.inputs.codes)
        for index, row, new_row in zip(encoding.categorical_indexes, old, codes, strict=True):
            new_row[:] = recodings[index].take(row)
        inputs = examples.inputs._replace(codes=codes)
        return examples._replace(inputs=encoding.with_entries(inputs, entries))

    sparse = list(zip(encoding.sparse, encoding.sparse_indexes, part.unread, strict=True))
    train = recoded(
        part.train, [recodings[i] or f.entries(column, rows) for f, i, (column, rows, _) in sparse]
    )
    test, fold = (
        recoded(part.test, [f.entries(column, rows) for f, _, (column, _, rows) in sparse]),
        part.fold,
    )
    if fields.cross_validates and fold is None:
        fold = stratified_folds(train.y, fields.folds, fields.seed, position)
    weight = rebalanced(train, position, totals, factors, fields)
    train_unknown, test_unknown = np.zeros((2, len(encoding.features)), np.int64)
    test_unknown += _count_unknown(encoding, test)
    if any(feature.has_gaps for feature in encoding.numeric):
        train_unknown += _count_unknown(encoding, train)
    sums = np.bincount(train.y, weight, len(totals)).astype(np.float64), train_unknown, test_unknown
    start = int(position.before.sum())
    return part._replace(train=train, test=test, fold=fold, start=start, fit_weight=weight, unread=()), sums


def _count_unknown(encoding: Encoding, rows: Examples) -> Ints | int:
    return sum(in_parallel(encoding.count_unknown, [block.inputs for block in rows.blocks(_FEW_ROWS)]))


def _about_filled_gaps(encoding: Encoding, unknown: Ints) -> list[Notice]:
    numeric = zip(encoding.numeric, unknown[encoding.numeric_indexes], strict=True)
    counts = [f"{count:,} in {quoted(feature.name)}" for feature, count in numeric if feature.has_gaps]
    rest = f", and more in {len(counts) - _LISTED_GAPS:,} other columns" if len(counts) > _LISTED_GAPS else ""
    message = (
        "Gaps were filled with the column's mean, and marked by a term of their own: "
        f"{', '.join(counts[:_LISTED_GAPS])}{rest}. Set incomplete=drop to leave those rows out."
    )
    return [{"code": "gaps_filled", "message": message}] if counts else []


def _require_enough(counts: Ints, target: Target, fields: TrainFields) -> None:
    if absent := [label for label, count in zip(target.classes, counts, strict=True) if not count]:
        raise InvalidInput(
            "class_only_in_test",
            f"Every row with {listed(absent)} in {quoted(target.name)} fell in the test, so the model could not "
            "learn it. Lower test_size, or split at random: shuffle=true, with no group_column or time_column.",
        )
    if fields.cross_validates and counts.sum() < fields.folds:
        raise InvalidInput(
            "too_few_rows", f"{counts.sum()} training rows cannot fill folds={fields.folds}. Lower it."
        )
