"""The target column: which rows are labelled, what the classes are, and which one is the event."""

from typing import NamedTuple

import numpy as np

from logitd.common.errors import InvalidInput, Notice, blaming, listed, quoted
from logitd.common.limits import Limits
from logitd.core.arrays import Floats, Ints
from logitd.core.data.parts import Parts
from logitd.datasets.loaders import Shard
from logitd.forms.training import TrainFields
from logitd.model.features import Spelling
from logitd.model.model import Label, Target
from logitd.model.table_rows import read_numbers, recode
from logitd.table.table import Table, require_own_name
from logitd.table.values.cells import MISSING_WORDS, is_missing_word, name_key, spell_number
from logitd.table.values.notation import Notation
from logitd.table.values.truth import affirming_label
from logitd.training.columns import FeatureColumn, incomplete_rows
from logitd.training.shards import Catalog, Vocabulary, join

_TARGET_NAMES = ("target", "label", "outcome", "class", "response", "y")


class Labelled(NamedTuple):
    """Some rows of a table, with their classes and weights."""

    rows: Ints
    y: Ints
    weight: Floats | None

    def take(self, index: Ints) -> "Labelled":
        return Labelled(self.rows[index], self.y[index], None if self.weight is None else self.weight[index])


class Classes(NamedTuple):
    labels: list[Label]  # negative before positive, if there are two
    counts: Ints  # (shards, classes)
    ways: list[Ints]  # per shard, from its own codes of the target to classes


LeftOut = dict[str, tuple[int, str]]  # per reason, how many rows, and where the first is


def most_labels(limits: Limits) -> int:
    return limits.classes + len(MISSING_WORDS)


def choose_target(catalog: Catalog, fields: TrainFields, notices: list[Notice] | None = None) -> str:
    if fields.target:
        return catalog.find(fields.target)
    named = (fields.weight_column, fields.group_column, fields.time_column, *fields.exclude)
    taken = {*(catalog.find(name) for name in named if name), *catalog.index_names}
    *others, last = [name for name in catalog.names if name not in taken] or catalog.names
    features = set(map(name_key, fields.features))
    by_key = {name_key(name): name for name in others if name_key(name) not in features}
    rival = next((by_key[key] for key in _TARGET_NAMES if key in by_key), None)
    if rival is None or name_key(last) == "target":
        return _unless_ambiguous(catalog, last, others)
    n_classes, message = _count_classes(catalog, rival, 20), None
    if name_key(rival) == "target" and 2 <= n_classes <= 20 and name_key(last) not in _TARGET_NAMES:
        chosen, message = (
            rival,
            f"{quoted(rival)} was taken as the target for its name, though {quoted(last)} is last.",
        )
    else:
        chosen = _unless_ambiguous(catalog, last, others)
        if name_key(rival) == "target" or (n_classes == 2 and name_key(last) not in _TARGET_NAMES):
            message = (
                f"The last column, {quoted(last)}, was taken as the target, and {quoted(rival)} was not."
            )
    if message and notices is not None:
        notices.append({"code": "target_assumed", "message": f"{message} Set target to choose."})
    return chosen


def _unless_ambiguous(catalog: Catalog, last: str, others: list[str]) -> str:
    if catalog.dialect["header"] and (n_classes := _count_classes(catalog, last, 2)) != 2:
        candidates = [name for name in others if _count_classes(catalog, name, 2) == 2]
        found, remedy = "only one class", "add rows of another class"
        if n_classes > 2:
            found, remedy = "over two values", f"set target={last} for several classes"
        if candidates:
            raise InvalidInput(
                "ambiguous_target",
                f"Which column is the target? The last, {quoted(last)}, has {found}, "
                f"but these have two: {listed(candidates, 30)}. Name one in target, or {remedy}.",
            )
    return last


class Selection(NamedTuple):
    """Which of a table's rows are used: those with a label, a weight above 0, and no gap in `complete`."""

    target: str
    notation: Notation
    weight_column: str | None
    complete: dict[str, FeatureColumn]


def require_few_classes(catalog: Catalog, name: str, limits: Limits) -> None:
    if _count_classes(catalog, name, limits.classes) > limits.classes:
        found = f"over {limits.classes} distinct values"
        raise _not_classes(catalog, name, found, "or raise LOGITD_MAX_CLASSES if they really are classes")


def learn_classes(
    shards: Parts[Shard],
    catalog: Catalog,
    selection: Selection,
    fields: TrainFields,
    spelling: Spelling,
    notices: list[Notice],
) -> Classes:
    name = selection.target

    def count(shard: Shard) -> tuple[list[Vocabulary], list[LeftOut]]:
        with blaming(shard.origin):
            levels = shard.table.levels(name, selection.notation)
            used, left_out = labelled(shard, selection)
        return [Vocabulary.of(levels, used.y, used.y, used.weight)], [left_out]

    own, left_out = shards.sum(count)
    whole, ways = join(own, selection.notation)
    notices += whole.notices + left_out_notices(left_out)
    order = np.flatnonzero(whole.counts)
    texts = [whole.labels[code] for code in order]
    if len(texts) < 2:
        found = f"only one class, {quoted(texts[0])}" if texts else "no labels"
        found += " among the complete rows" if selection.complete else ""
        raise InvalidInput(
            "one_class",
            f"The target {quoted(name)} has {found}; a model needs at least two. "
            "Add rows of another class, or name another column in target.",
        )
    labels = list[Label](texts) if selection.notation.keeps else _typed(texts)
    if len(labels) > 2:
        _refuse_two_class_fields(fields, name, texts)
        if name_key(name) not in fields.read_options.level_columns:
            _refuse_measurements(catalog, name, labels, whole.counts[order])
    elif _positive(name, labels, whole.weights[order], fields, spelling, notices) == 0:
        order, labels = order[::-1], labels[::-1]
    index = np.zeros(len(whole.labels), np.int32)
    index[order] = np.arange(len(order))
    counts = [np.bincount(index[way], shard.counts, len(order)) for shard, way in zip(own, ways, strict=True)]
    return Classes(labels, np.array(counts, np.int64), [index[way] for way in ways])


def match_labels(
    table: Table, target: Target, spelling: Spelling, weight_column: str | None, notices: list[Notice]
) -> Labelled:
    """The labelled rows of a file that is read for an existing model."""
    notation = spelling.label_notation
    require_own_name(target.name, table.repeated_names)
    levels = table.levels(target.name, notation)
    used, left_out = labelled(Shard("", table), Selection(target.name, notation, weight_column, {}))
    notices += left_out_notices([left_out])
    y = recode(levels.labels, target.labels, notation)[used.y]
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
    if (index := spelling.find([str(known) for known in classes], label)) is None:
        raise InvalidInput(
            "unknown_label", f"{field} names {quoted(label)}, but the classes are {listed(classes)}."
        )
    return index


def _is_label(text: str) -> bool:
    return name_key(text) in ("none", "missing", "*") or not is_missing_word(text)


def _count_classes(catalog: Catalog, name: str, most: int) -> int:
    """Exact up to `most`."""
    labels = catalog.few_labels(name, most + len(MISSING_WORDS))
    return most + 1 if labels is None else sum(map(_is_label, labels))


def labelled(shard: Shard, selection: Selection) -> tuple[Labelled, LeftOut]:
    """The selected rows, with the shard's own codes for classes."""
    table, name, weight_column = shard.table, selection.target, selection.weight_column
    levels = table.levels(name, selection.notation)
    weight = _read_weights(table, weight_column) if weight_column else None
    keep = np.array([_is_label(label) for label in levels.labels]).take(levels.codes)
    dropped = {f"no label in {quoted(name)}": ~keep}
    if weight is not None:
        dropped[f"a weight of 0 in {quoted(weight_column)}"] = keep & (weight == 0)
        keep = keep & (weight > 0)
    if selection.complete:
        gaps = incomplete_rows(table, selection.complete)
        dropped["a gap in a feature"], keep = keep & gaps, keep & ~gaps
    left_out = {
        reason: (int(rows.sum()), " of ".join(filter(None, [table.where(int(rows.argmax())), shard.origin])))
        for reason, rows in dropped.items()
        if rows.any()
    }
    rows = np.flatnonzero(keep)
    return Labelled(rows, levels.codes[rows], None if weight is None else weight[rows]), left_out


def left_out_notices(shards: list[LeftOut]) -> list[Notice]:
    notices: list[Notice] = []
    for reason in dict.fromkeys(reason for shard in shards for reason in shard):
        counts, places = zip(*(shard[reason] for shard in shards if reason in shard), strict=True)
        message = f"{sum(counts):,} of the rows have {reason} and were left out, first {places[0]}."
        notices.append({"code": "rows_left_out", "message": message})
    return notices


def _read_weights(table: Table, name: str) -> Floats:
    weight = read_numbers(table.column(name))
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
    if (affirming := affirming_label(classes[0], str(classes[1]))) is not None:
        return affirming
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


def _refuse_measurements(catalog: Catalog, name: str, classes: list[Label], counts: Ints) -> None:
    mostly_distinct = len(classes) > max(counts.sum() / 2, 3)
    fractions = len(classes) > 10 and any(isinstance(label, float) for label in classes)
    thin_scale = len(classes) > 20 and not isinstance(classes[0], str) and counts.min() < 3
    if mostly_distinct or fractions or thin_scale:
        found = f"{len(classes)} distinct values in {counts.sum():,} rows"
        raise _not_classes(catalog, name, found, "or name it in categorical if those really are classes")


def _not_classes(catalog: Catalog, name: str, found: str, note: str) -> InvalidInput:
    looks = (
        "continuous, or like an identifier" if catalog.is_numeric(name) else "like an identifier or free text"
    )
    return InvalidInput(
        "target_not_classes",
        f"The target {quoted(name)} has {found}, so it looks {looks}. Logistic regression predicts classes: "
        f"name another column in target, group the values first, {note}.",
    )
