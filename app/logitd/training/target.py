"""The target column: which it is, what its classes are, and which one is the event."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.common.errors import InvalidInput, Notice, blaming, listed, quoted
from logitd.common.limits import Limits
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.parts import Parts
from logitd.datasets.loaders import Shard
from logitd.features.vocabulary import Vocabulary, join
from logitd.forms.training import TrainFields
from logitd.model.target import Label, Target, find_class
from logitd.scoring.labels import (
    Labelled,
    LeftOut,
    about_left_out,
    is_label,
    read_outcomes,
    read_weights,
    select_rows,
    select_trials,
)
from logitd.table.columns.kinds import Kind
from logitd.table.table import Table
from logitd.table.values.cells import MISSING_WORDS, name_key, spell_number
from logitd.table.values.notation import Notation
from logitd.table.values.truth import affirming_label
from logitd.training.columns import ROLES, Catalog, FeatureColumn, file_decimal

_TARGET_NAME = re.compile(r"(?:target|label)(?:[\W_].*)?|outcome|class|response|y")
_TRIALS_NAME = re.compile(r"(?:n[\W_]?)?(?:trials|total|attempts|tested|impressions)|n")


class ShardLabels(NamedTuple):
    """Which rows of a shard are used, and how its labels become classes."""

    recoding: Ints
    is_used: NDArray[np.uint8] | None  # a bit a row, unless all are

    def rows(self, table: Table, target: Target, weight_column: str | None) -> Labelled:
        is_used = np.ones(table.n_rows, bool)
        if self.is_used is not None:
            is_used = np.unpackbits(self.is_used, count=table.n_rows).view(bool)
        weight = read_weights(table, weight_column) if weight_column else None
        if target.trials:
            outcomes = read_outcomes(table, target)
            return Labelled.of(is_used, (outcomes[:, 1] > 0).astype(np.int32), weight, outcomes)
        return Labelled.of(
            is_used, self.recoding.take(table.levels(target.name, target.notation).codes), weight
        )


class Classes(NamedTuple):
    target: Target
    counts: Ints  # (shards, classes)
    shards: list[ShardLabels]


def choose_target(catalog: Catalog, fields: TrainFields, notices: list[Notice] | None = None) -> str:
    if fields.target:
        return catalog.find(fields.target)
    named = (*(getattr(fields, role) for role in ROLES), *fields.exclude)
    taken = {*(catalog.find(name) for name in named if name), *catalog.index_names}
    names = [name for name in catalog.names if name not in taken] or list(catalog.names)
    while len(names) > 1 and _holds_sentences(catalog, names[-1]):
        names.pop()
    *others, last = names
    if fields.trials_column:  # whose target has many values, and so cannot be told from a feature
        raise InvalidInput(
            "ambiguous_target", "trials_column needs target: name the column that counts successes."
        )
    features = set(map(name_key, fields.features))
    rivals = [
        name for name in others if _TARGET_NAME.fullmatch(name_key(name)) and name_key(name) not in features
    ]
    called_target = next((name for name in rivals if name_key(name) == "target"), None)
    is_last_named = _TARGET_NAME.fullmatch(name_key(last)) is not None
    if called_target and not is_last_named and _can_replace(catalog, called_target, last):
        chosen, message = (
            called_target,
            f"{quoted(called_target)} was taken as the target, though {quoted(last)} is last.",
        )
    else:
        if _count_classes(catalog, last, len(fields.order)) != len(fields.order) or not fields.order:
            _refuse_ambiguous(catalog, last, others)
        two_valued = (name for name in rivals if not is_last_named and _count_classes(catalog, name, 2) == 2)
        if (rival := called_target or next(two_valued, None)) is None:
            return last
        chosen, message = (
            last,
            f"The last column, {quoted(last)}, was taken as the target, and {quoted(rival)} was not.",
        )
    if notices is not None:
        notices.append({"code": "target_assumed", "message": f"{message} Set target to choose."})
    return chosen


def _holds_sentences(catalog: Catalog, name: str) -> bool:
    with suppress(InvalidInput):  # which is raised again if the column is used
        return not catalog.is_numeric(name) and catalog.kind(name) is Kind.TEXT
    return False


def _can_replace(catalog: Catalog, name: str, last: str) -> bool:
    """A column called target may also be a sales target or a server, so its values must look like classes."""
    n_classes = _count_classes(catalog, name, 20)
    return n_classes == 2 or (2 < n_classes <= 20 and _count_classes(catalog, last, 2) != 2)


def _refuse_ambiguous(catalog: Catalog, last: str, others: list[str]) -> None:
    if not catalog.dialect["header"] or (n_classes := _count_classes(catalog, last, 2)) == 2:
        return
    if candidates := [name for name in others if _count_classes(catalog, name, 2) == 2]:
        found, remedy = "only one class", "add rows of another class"
        if n_classes > 2:
            found, remedy = "over two values", f"set target={last} for several classes"
        raise InvalidInput(
            "ambiguous_target",
            f"Which column is the target? The last, {quoted(last)}, has {found}, "
            f"but these have two: {listed(candidates, 30)}. Name one in target, or {remedy}.",
        )


def _count_classes(catalog: Catalog, name: str, most: int) -> int:
    """Exact up to `most`."""
    labels = catalog.few_labels(name, most + len(MISSING_WORDS))
    return most + 1 if labels is None else sum(map(is_label, labels))


def require_few_classes(catalog: Catalog, name: str, limits: Limits) -> None:
    if _count_classes(catalog, name, limits.classes) > limits.classes:
        found = f"over {limits.classes} distinct values"
        raise _not_classes(catalog, name, found, "or raise LOGITD_MAX_CLASSES if they really are classes")


def learn_classes(
    shards: Parts[Shard],
    catalog: Catalog,
    name: str,
    columns: list[FeatureColumn],
    fields: TrainFields,
    notices: list[Notice],
) -> Classes:
    notation = catalog.notation(name, Kind.CATEGORICAL)
    # A target of nothing but Yes and yes has one class, not two.
    notation = replace(
        notation, decimal=file_decimal(catalog), keeps=None if notation.keeps == "case" else notation.keeps
    )
    complete = columns if fields.incomplete == "drop" else []

    def count(shard: Shard) -> tuple[list[Vocabulary], list[LeftOut], list[NDArray[np.uint8] | None]]:
        table = shard.table
        with blaming(shard.origin):
            levels = table.levels(name, notation)
            used, left_out = select_rows(table, name, levels, fields.weight_column, _gaps(table, complete))
        return [Vocabulary.of(levels, used.y, used.y, used.weight)], *_unused(shard, used, left_out)

    vocabularies, left_out, is_used = shards.sum(count)
    whole, recodings = join(vocabularies, notation)
    notices += whole.notices + about_left_out(left_out)
    order = np.flatnonzero(whole.counts)
    texts = [whole.labels[code] for code in order]
    if len(texts) < 2:
        found = f"only one class, {quoted(texts[0])}" if texts else "no labels"
        raise InvalidInput(
            "one_class",
            f"The target {quoted(name)} has {found}{' among the complete rows' if complete else ''}; a model needs "
            "at least two. Add rows of another class, or name another column in target.",
        )
    classes = list[Label](texts) if notation.keeps else _typed(texts)
    if fields.order:
        ranked = _ranked(fields.order, name, classes, notation)
        order, classes = order[ranked], [classes[index] for index in ranked]
    if len(classes) > 2:
        _refuse_two_class_fields(fields, name, texts)
        if name_key(name) not in fields.read_options.level_columns and not fields.order:
            _refuse_measurements(catalog, name, classes, whole.counts[order])
            notices += _about_counts(catalog, name, classes)
        target = Target(
            name=name,
            classes=classes,
            notation=notation,
            multi_class="ordinal" if fields.order else fields.multi_class,
        )
    else:
        if (
            not fields.order
            and _positive(name, classes, whole.weights[order], fields, notation, notices) == 0
        ):
            order, classes = order[::-1], classes[::-1]
        target = Target(name=name, classes=classes, notation=notation, threshold=0.5)
    class_of = np.zeros(len(whole.labels), np.int32)
    class_of[order] = np.arange(len(order))
    labels = [
        ShardLabels(class_of[recoding], bits) for recoding, bits in zip(recodings, is_used, strict=True)
    ]
    counts = [
        np.bincount(shard.recoding, seen.counts, len(order))
        for shard, seen in zip(labels, vocabularies, strict=True)
    ]
    return Classes(target, np.array(counts, np.int64), labels)


def count_trials(
    shards: Parts[Shard],
    catalog: Catalog,
    name: str,
    columns: list[FeatureColumn],
    fields: TrainFields,
    notices: list[Notice],
) -> Classes:
    """As `learn_classes`, for a target that counts successes. A row goes by whether it has any."""
    notation = Notation(file_decimal(catalog), missing=fields.missing, merge_levels=fields.merge_levels)
    trials, complete = catalog.find(str(fields.trials_column)), columns if fields.incomplete == "drop" else []
    target = Target(name=name, classes=[0, 1], notation=notation, threshold=0.5, trials=trials)

    def count(shard: Shard) -> tuple[list[Ints], Floats, list[LeftOut], list[NDArray[np.uint8] | None]]:
        with blaming(shard.origin):
            used, left_out = select_trials(
                shard.table, target, fields.weight_column, _gaps(shard.table, complete)
            )
        assert used.outcomes is not None
        return [np.bincount(used.y, minlength=2)], used.outcomes.sum(axis=0), *_unused(shard, used, left_out)

    counts, (failures, successes), left_out, is_used = shards.sum(count)
    notices += about_left_out(left_out)
    if not (failures and successes):
        raise InvalidInput(
            "one_class",
            f"{quoted(name)} counts {successes:,.0f} successes out of {failures + successes:,.0f} in {quoted(trials)}; "
            "a model needs both successes and failures. Check target and trials_column.",
        )
    return Classes(target, np.array(counts), [ShardLabels(np.arange(2), bits) for bits in is_used])


def _gaps(table: Table, columns: list[FeatureColumn]) -> Mask:
    has_gap = np.zeros(table.n_rows, bool)
    for column in columns:
        has_gap |= column.kind.gaps_in(table, column.name, column.notation)
    return has_gap


def _unused(
    shard: Shard, used: Labelled, left_out: LeftOut
) -> tuple[list[LeftOut], list[NDArray[np.uint8] | None]]:
    """What a shard tells of the rows that it leaves out: why, and a bit for each row that it keeps."""
    if shard.origin:
        left_out = {reason: (n, f"{place} of {shard.origin}") for reason, (n, place) in left_out.items()}
    return [left_out], [
        np.packbits(np.bincount(used.rows, minlength=shard.table.n_rows)) if left_out else None
    ]


def _ranked(order: tuple[str, ...], name: str, classes: list[Label], notation: Notation) -> list[int]:
    """The classes' indexes, from the lowest."""
    try:
        ranked = [find_class(label, classes, notation, "order") for label in order]
    except InvalidInput as error:
        raise InvalidInput(error.code, f"{error.detail} List only those that the rows in use have.") from None
    if sorted(ranked) != list(range(len(classes))):
        merged = " Labels that differ in case are one, unless merge_levels=false." * (
            len(order) > len(classes)
        )
        raise InvalidInput(
            "invalid_field",
            f"order lists {listed(order, 30)}, but it must name each class of {quoted(name)} once, from low to high. "
            f"They are {listed(classes, 30)}.{merged}",
        )
    return ranked


def _typed(labels: list[str]) -> list[Label]:
    """Numbers where all are numbers, and JSON can hold them."""
    if any(spell_number(label) is None or abs(float(label)) >= 2**63 for label in labels):
        return list(labels)
    return [int(label) if label.lstrip("-").isdecimal() else float(label) for label in labels]


def _positive(
    name: str,
    classes: list[Label],
    totals: Floats,
    fields: TrainFields,
    notation: Notation,
    notices: list[Notice],
) -> int:
    if fields.positive is not None:
        return find_class(fields.positive, classes, notation, "positive")
    if not isinstance(classes[0], str):
        return 1
    if (affirming := affirming_label(classes[0], str(classes[1]))) is not None:
        return affirming
    later = int(str(classes[1]) > classes[0])  # which wins a tie
    rarer = min((later, 1 - later), key=lambda index: float(totals[index]))
    message = (
        f"{quoted(classes[rarer])} was taken as the positive class of {quoted(name)}, since it is not the "
        "commoner label. Set positive to choose."
    )
    notices.append({"code": "positive_assumed", "message": message})
    return rarer


def _refuse_two_class_fields(fields: TrainFields, name: str, labels: list[str]) -> None:
    for field, given in (
        ("positive", fields.positive is not None),
        ("threshold", fields.threshold not in (None, 0.5)),
        ("penalty=firth", fields.penalty == "firth"),
        ("offset_column without order", fields.offset_column and not fields.order),
    ):
        if given:
            raise InvalidInput(
                "conflicting_fields",
                f"{field} applies to two classes, but {quoted(name)} has {len(labels)}: {listed(labels)}. "
                "Leave it out, or correct the labels.",
            )


def _refuse_measurements(catalog: Catalog, name: str, classes: list[Label], counts: Ints) -> None:
    mostly_distinct = len(classes) > max(counts.sum() / 2, 3)
    fractions = len(classes) > 10 and any(isinstance(label, float) for label in classes)
    thin_scale = len(classes) > 20 and not isinstance(classes[0], str) and counts.min() < 3
    if mostly_distinct or fractions or thin_scale:
        found = f"{len(classes)} distinct values in {counts.sum():,} rows"
        raise _not_classes(catalog, name, found, "or name it in categorical if those really are classes")


def _about_counts(catalog: Catalog, name: str, classes: list[Label]) -> Iterator[Notice]:
    totals = (each for each in catalog.names if each != name and _TRIALS_NAME.fullmatch(name_key(each)))
    if all(isinstance(label, int) for label in classes) and (
        trials := next(filter(catalog.is_numeric, totals), None)
    ):
        message = (
            f"Each of the {len(classes)} values of {quoted(name)} was taken as a class. If it counts successes out "
            f"of {quoted(trials)}, set trials_column. If not, name it in categorical, or give its order."
        )
        yield {"code": "classes_assumed", "message": message}


def _not_classes(catalog: Catalog, name: str, found: str, note: str) -> InvalidInput:
    looks = (
        "continuous, or like an identifier" if catalog.is_numeric(name) else "like an identifier or free text"
    )
    counts = " If it counts successes, name the trials in trials_column." if catalog.is_numeric(name) else ""
    return InvalidInput(
        "target_not_classes",
        f"The target {quoted(name)} has {found}, so it looks {looks}. Logistic regression predicts classes: "
        f"name another column in target, group the values first, {note}.{counts}",
    )
