"""Which columns are features, and of what kind. Kinds come from all of a column's rows."""

from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.errors import InvalidInput, Notice, listed, quoted
from logitd.model.features import NumericFeature
from logitd.model.table_rows import read_numbers
from logitd.table.table import Kind, Levels, Table
from logitd.training.fields import TrainFields

_WHY_LEFT_OUT = {
    Kind.IDENTIFIER: "looks like an identifier",
    Kind.FREE_TEXT: "looks like free text",
    Kind.DATE: "holds dates",
    Kind.CONSTANT: "is constant",
    Kind.EMPTY: "is empty",
}


class NumericColumn(NamedTuple):
    feature: NumericFeature
    values: Floats


class LevelColumn(NamedTuple):
    name: str
    levels: Levels


Column = NumericColumn | LevelColumn


def choose_columns(table: Table, target: str, fields: TrainFields, notices: list[Notice]) -> list[Column]:
    """In the order of `features` if it is given, or else of the file."""
    asked, excluded, categorical = (
        dict.fromkeys(map(table.find, names))
        for names in (fields.features, fields.exclude, fields.categorical)
    )
    roles = _roles(table, target, fields)
    for name in asked:
        if name in excluded or roles.get(name) == "target":
            raise _conflict(name, "in features", "in exclude" if name in excluded else "the target")
    if target in excluded:
        raise _conflict(target, "the target", "in exclude")
    names = dict.fromkeys(
        asked or [name for name in table.names if name not in excluded and name not in roles]
    )
    for name in categorical:
        if name not in names and name != target:
            raise _conflict(name, "in categorical", "not a feature")

    kinds = {name: Kind.CATEGORICAL if name in categorical else table.kind(name) for name in names}
    if not asked:
        kinds = _without_useless(table, kinds, notices)
    return [_read(table, name, kind, notices) for name, kind in kinds.items()]


def _roles(table: Table, target: str, fields: TrainFields) -> dict[str, str]:
    roles = {target: "target"}
    for role in ("weight_column", "group_column", "time_column"):
        if (given := getattr(fields, role)) and roles.setdefault(name := table.find(given), role) != role:
            raise _conflict(name, f"the {roles[name]}", f"the {role}")
    return roles


def _conflict(name: str, first: str, second: str) -> InvalidInput:
    return InvalidInput("conflicting_fields", f"{quoted(name)} is both {first} and {second}. Choose one.")


def _without_useless(table: Table, kinds: dict[str, Kind], notices: list[Notice]) -> dict[str, Kind]:
    if len(kinds) == 1 and _is_plain_count(table, *next(iter(kinds.items()))):
        return kinds
    useless = {name: f"{quoted(name)} {_WHY_LEFT_OUT[k]}" for name, k in kinds.items() if k in _WHY_LEFT_OUT}
    if len(useless) == len(kinds):
        reasons = "; ".join(list(useless.values())[:8]) or f"the file has only {listed(table.names)}"
        raise InvalidInput(
            "no_features",
            f"No column is left to predict from: {reasons}. Check the delimiter, or name columns in features.",
        )
    for reason in useless.values():
        notices.append(
            {"code": "column_left_out", "message": f"{reason}, so it was left out. features overrides that."}
        )
    return {name: kind for name, kind in kinds.items() if name not in useless}


def _is_plain_count(table: Table, name: str, kind: Kind) -> bool:
    """A lone column that counts from 0 or 1 is a dose or a day, not a row number."""
    if kind is not Kind.IDENTIFIER or not table.is_numeric(name):
        return False
    values = table.numbers(name)
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _read(table: Table, name: str, kind: Kind, notices: list[Notice]) -> Column:
    if kind is Kind.DATE:
        days, day_first = table.dates(name)
        return NumericColumn(NumericFeature(name=name, is_date=True, day_first=day_first), days)
    if kind is Kind.NUMERIC or (kind is not Kind.CATEGORICAL and table.is_numeric(name)):
        return NumericColumn(NumericFeature(name=name), read_numbers(table, name))
    levels = table.levels(name)
    notices += levels.notices
    return LevelColumn(name, levels)
