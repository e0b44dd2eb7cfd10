"""The target column: which rows are labelled, what the classes are, and which one is the event."""

from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.errors import InvalidInput, Notice, listed, quoted
from logitd.limits import Limits
from logitd.model.features import Spelling
from logitd.model.model import Label, Target
from logitd.model.table_rows import read_numbers, recode
from logitd.table.cells import MISSING_WORDS, is_missing_word, name_key, spell_number
from logitd.table.table import Levels, Table
from logitd.training.fields import TrainFields

_OPPOSITES = {"yes": "no", "y": "n", "true": "false"}


class Labelled(NamedTuple):
    """Some rows of a table, with their classes and weights."""

    rows: Ints
    y: Ints
    weight: Floats | None

    def take(self, index: Ints) -> "Labelled":
        return Labelled(self.rows[index], self.y[index], None if self.weight is None else self.weight[index])


def choose_target(table: Table, fields: TrainFields) -> str:
    if fields.target:
        return table.find(fields.target)
    named = (fields.weight_column, fields.group_column, fields.time_column, *fields.exclude)
    taken = {table.find(name) for name in named if name}
    *others, last = [name for name in table.names if name not in taken] or table.names
    if table.dialect["header"] and _count_classes(table, last) != 2:
        candidates = [name for name in others if _count_classes(table, name) == 2]
        if candidates and _count_classes(table, last) > 2:
            raise InvalidInput(
                "ambiguous_target",
                f"Which column is the target? The last, {quoted(last)}, does not have two values, but these "
                f"do: {listed(candidates, 30)}. Name one in target, or set target={last} for several classes.",
            )
        if candidates:
            raise InvalidInput(
                "ambiguous_target",
                f"The last column, {quoted(last)}, has only one class, so it cannot be the target. Add rows "
                f"of another class, or name one of these in target: {listed(candidates, 30)}.",
            )
    return last


def learn_labels(
    table: Table, name: str, fields: TrainFields, spelling: Spelling, limits: Limits, notices: list[Notice]
) -> tuple[list[Label], Labelled]:
    """The classes, negative before positive if there are two, and the rows that have one."""
    if table.distinct(name, limits.classes) > limits.classes:
        raise _not_classes(
            table, name, f"over {limits.classes} distinct values", "the limit on classes is that"
        )
    levels = table.levels(name)
    notices += levels.notices
    used = _labelled_rows(table, name, levels, fields.weight_column, notices)
    counts = np.bincount(used.y, minlength=len(levels.labels))
    order = np.flatnonzero(counts)
    labels = [levels.labels[code] for code in order]
    if len(labels) < 2:
        found = f"only one class, {quoted(labels[0])}" if labels else "no labels"
        raise InvalidInput(
            "one_class",
            f"The target {quoted(name)} has {found}; a model needs at least two. "
            "Add rows of another class, or name another column in target.",
        )
    classes = _typed(labels)
    if len(labels) > 2:
        _refuse_two_class_fields(fields, name, labels)
        if name_key(name) not in map(name_key, fields.categorical):
            _refuse_measurements(table, name, classes, counts[order])
    elif _positive(name, classes, np.bincount(used.y, used.weight)[order], fields, spelling, notices) == 0:
        order, classes = order[::-1], classes[::-1]
    index = np.zeros(len(levels.labels), np.int32)
    index[order] = np.arange(len(order))
    return classes, used._replace(y=index[used.y])


def match_labels(
    table: Table, target: Target, spelling: Spelling, weight_column: str | None, notices: list[Notice]
) -> Labelled:
    """The labelled rows of a file that is read for an existing model."""
    levels = table.levels(target.name)
    used = _labelled_rows(table, target.name, levels, weight_column, notices)
    y = recode(levels.labels, target.labels, spelling)[used.y]
    if (strangers := np.flatnonzero(y == len(target.classes))).size:
        labels = [levels.labels[code] for code in np.unique(used.y[strangers])]
        raise InvalidInput(
            "unknown_label",
            f"Column {quoted(target.name)} has labels that training did not have: {listed(labels)}, first in "
            f"{table.where(used.rows[strangers[0]])}. The classes are {listed(target.classes)}. "
            "Spell the labels alike, or remove those rows.",
        )
    if not len(y):
        raise InvalidInput("no_labels", f"No row has a label in {quoted(target.name)}. Send labelled rows.")
    return used._replace(y=y)


def find_class(label: str, classes: list[Label], spelling: Spelling, field: str) -> int:
    labels = [str(known) for known in classes]
    index = labels.index(label) if label in labels else spelling.index(labels).get(spelling.key(label))
    if index is None:
        raise InvalidInput(
            "unknown_label", f"{field} names {quoted(label)}, but the classes are {listed(classes)}."
        )
    return index


def _is_label(text: str) -> bool:
    return name_key(text) == "none" or not is_missing_word(text)


def _count_classes(table: Table, name: str) -> int:
    """Exact up to two."""
    most = 2 + len(MISSING_WORDS)
    return most if table.distinct(name, most) > most else sum(map(_is_label, table.levels(name).labels))


def _labelled_rows(
    table: Table, name: str, levels: Levels, weight_column: str | None, notices: list[Notice]
) -> Labelled:
    is_label = np.array([_is_label(label) for label in levels.labels])
    weight = _read_weights(table, weight_column) if weight_column else None
    keep = is_label[levels.codes]
    reasons = [(~keep, f"no label in {quoted(name)}")]
    if weight is not None:
        reasons.append((keep & (weight == 0), f"a weight of 0 in {quoted(weight_column)}"))
        keep = keep & (weight > 0)
    for dropped, reason in reasons:
        if count := int(dropped.sum()):
            first = table.where(int(dropped.argmax()))
            message = f"{count:,} of the rows have {reason} and were left out, first {first}."
            notices.append({"code": "rows_left_out", "message": message})
    return Labelled(np.arange(table.n_rows), levels.codes, weight).take(np.flatnonzero(keep))


def _read_weights(table: Table, name: str) -> Floats:
    weight = read_numbers(table, name)
    if not (valid := weight >= 0).all():
        row = int(valid.argmin())
        found = "no weight" if np.isnan(weight[row]) else f"the negative weight {weight[row]:g}"
        raise InvalidInput(
            "invalid_weight",
            f"Column {quoted(name)} has {found} in {table.where(row)}. Give every row a weight of 0 or more.",
        )
    return weight


def _typed(labels: list[str]) -> list[Label]:
    """Numbers where all are numbers, and JSON can hold them."""
    if any(spell_number(label) is None or abs(float(label)) >= 2**63 for label in labels):
        return list(labels)
    return [int(label) if label.lstrip("-").isdecimal() else float(label) for label in labels]


def _positive(
    name: str,
    classes: list[Label],
    totals: Floats | Ints,
    fields: TrainFields,
    spelling: Spelling,
    notices: list[Notice],
) -> int:
    if fields.positive is not None:
        return find_class(fields.positive, classes, spelling, "positive")
    if not isinstance(classes[0], str):
        return 1
    keys = [name_key(str(label)) for label in classes]
    for index, key in enumerate(keys):
        if _OPPOSITES.get(key) == keys[1 - index]:
            return index
    rarer = min((1, 0) if str(classes[1]) > classes[0] else (0, 1), key=lambda index: float(totals[index]))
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
    ):
        if given:
            raise InvalidInput(
                "conflicting_fields",
                f"{field} applies to two classes, but {quoted(name)} has {len(labels)}: {listed(labels)}. "
                "Leave it out, or correct the labels.",
            )


def _refuse_measurements(table: Table, name: str, classes: list[Label], counts: Ints) -> None:
    mostly_distinct = len(classes) > max(counts.sum() / 2, 3)
    fractions = len(classes) > 10 and any(isinstance(label, float) for label in classes)
    thin_scale = len(classes) > 20 and not isinstance(classes[0], str) and counts.min() < 3
    if mostly_distinct or fractions or thin_scale:
        found = f"{len(classes)} distinct values in {counts.sum():,} rows"
        raise _not_classes(table, name, found, "name it in categorical if those really are classes")


def _not_classes(table: Table, name: str, found: str, note: str) -> InvalidInput:
    looks = (
        "continuous, or like an identifier" if table.is_numeric(name) else "like an identifier or free text"
    )
    return InvalidInput(
        "target_not_classes",
        f"The target {quoted(name)} has {found}, so it looks {looks}. Logistic regression predicts classes: "
        f"name another column in target, or group the values first ({note}).",
    )
