"""Which columns are features, and of what kind. Kinds come from all of a column's rows."""

import difflib
import json
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.core.arrays import Mask
from logitd.forms.training import TrainFields
from logitd.table.columns.kinds import Kind
from logitd.table.table import Table, require_own_name
from logitd.table.values.cells import is_missing_word, name_key, spell_number
from logitd.table.values.notation import Notation
from logitd.training.shards import Catalog

_WHY_LEFT_OUT = {
    Kind.IDENTIFIER: "looks like an identifier",
    Kind.FREE_TEXT: "looks like free text",
    Kind.DATE: "holds dates",
    Kind.CONSTANT: "is constant",
    Kind.EMPTY: "is empty",
}


class FeatureColumn(NamedTuple):
    kind: Kind  # numeric, categorical or a date
    notation: Notation


def choose_columns(
    catalog: Catalog, target: str, fields: TrainFields, notices: list[Notice]
) -> dict[str, FeatureColumn]:
    """In the order of `features` if it is given, or else of the file."""
    asked, excluded = (dict.fromkeys(map(catalog.find, names)) for names in (fields.features, fields.exclude))
    roles, stated = _roles(catalog, target, fields), _stated_kinds(catalog, fields)
    for name in asked:
        if name in excluded or roles.get(name) == "target":
            raise _conflict(name, "in features", "in exclude" if name in excluded else "the target")
    if target in excluded:
        raise _conflict(target, "the target", "in exclude")
    names = dict.fromkeys(
        asked or [name for name in catalog.names if name not in excluded and name not in roles]
    )
    for name, (kind, field) in stated.items():
        if name not in names and (name, kind) != (target, Kind.CATEGORICAL):
            raise _conflict(
                name, f"given a kind in {field}", f"the {roles[name]}" if name in roles else "not a feature"
            )
    if catalog.repeated_names and not asked:  # excluding a repeated name excludes all of its columns
        names = {name: None for name in names if not _repeats_one_of(name, excluded, catalog)}

    kinds = {name: stated[name][0] if name in stated else catalog.kind(name) for name in names}
    if not asked:
        kinds = _without_useless(catalog, kinds, stated, notices)
    for name in (*kinds, *roles):
        require_own_name(name, catalog.repeated_names)
    own_markers = fields.read_options.own_missing
    return {
        name: _feature_column(catalog, name, kind, name_key(name) not in own_markers, notices)
        for name, kind in kinds.items()
    }


def refuse_markers_for_one_column(catalog: Catalog, fields: TrainFields) -> None:
    """`missing=debt:-1` would match no cell."""
    for marker in fields.missing:
        for separator in ":=":
            name, _, value = marker.rpartition(separator)
            if name and (
                nearest := difflib.get_close_matches(
                    name_key(name), list(map(name_key, catalog.names)), 1, 0.75
                )
            ):
                columns = json.dumps({catalog.find(nearest[0]): {"missing": [value]}}, ensure_ascii=False)
                raise InvalidInput(
                    "invalid_field",
                    f"missing has {quoted(marker)}, but its markers apply to all columns. "
                    f"For one, send columns={columns}",
                )


def incomplete_rows(table: Table, columns: dict[str, FeatureColumn]) -> Mask:
    gaps = np.zeros(table.n_rows, bool)
    for name, (kind, notation) in columns.items():
        if kind is not Kind.CATEGORICAL:
            gaps |= np.isnan(
                table.dates(name, notation)[0] if kind is Kind.DATE else table.numbers(name, notation)
            )
            continue
        levels = table.levels(name, notation)
        # Among words, NA may be North America. Among numbers it is a gap.
        are_numbers = all(
            is_missing_word(label) or spell_number(label) or label.isdecimal() for label in levels.labels
        )
        gaps |= np.array([is_missing_word(label) if are_numbers else not label for label in levels.labels])[
            levels.codes
        ]
    return gaps


def _stated_kinds(catalog: Catalog, fields: TrainFields) -> dict[str, tuple[Kind, str]]:
    """Each with the field that states it."""
    stated = {catalog.find(name): (Kind.CATEGORICAL, "categorical") for name in fields.categorical}
    for given, settings in (fields.columns or {}).items():
        name = catalog.find(given)
        if settings.kind and stated.setdefault(name, (Kind(settings.kind), "columns"))[0] != settings.kind:
            raise _conflict(name, f"{stated[name][0]} by {stated[name][1]}", f"{settings.kind} by columns")
    return stated


def _repeats_one_of(name: str, others: dict[str, None], catalog: Catalog) -> bool:
    key = name_key(name)
    return key in catalog.repeated_names and key.rpartition("_")[0] in map(name_key, others)


def _roles(catalog: Catalog, target: str, fields: TrainFields) -> dict[str, str]:
    roles = {target: "target"}
    for role in ("weight_column", "group_column", "time_column"):
        if (given := getattr(fields, role)) and roles.setdefault(name := catalog.find(given), role) != role:
            raise _conflict(name, f"the {roles[name]}", f"the {role}")
    return roles


def _conflict(name: str, first: str, second: str) -> InvalidInput:
    return InvalidInput("conflicting_fields", f"{quoted(name)} is both {first} and {second}. Choose one.")


def _without_useless(
    catalog: Catalog, kinds: dict[str, Kind], stated: Container[str], notices: list[Notice]
) -> dict[str, Kind]:
    if len(kinds) == 1 and catalog.counts_rows(*kinds):  # alone, a count is a dose or a day, not a row number
        return kinds
    useless = {
        name: f"{quoted(name)} {_WHY_LEFT_OUT[k]}"
        for name, k in kinds.items()
        if k in _WHY_LEFT_OUT and name not in stated
    }
    if len(useless) == len(kinds):
        reasons = "; ".join(list(useless.values())[:8]) or f"the file has only {listed(catalog.names)}"
        raise InvalidInput(
            "no_features",
            f"No column is left to predict from: {reasons}. Check the delimiter, or give a column a kind in columns.",
        )
    for reason in useless.values():
        notices.append(
            {
                "code": "column_left_out",
                "message": f"{reason}, so it was left out. To use it, give it a kind in the columns field.",
            }
        )
    return {name: kind for name, kind in kinds.items() if name not in useless}


def _feature_column(
    catalog: Catalog, name: str, kind: Kind, finds_sentinels: bool, notices: list[Notice]
) -> FeatureColumn:
    if kind not in (Kind.NUMERIC, Kind.CATEGORICAL, Kind.DATE):
        kind = Kind.NUMERIC if catalog.is_numeric(name) else Kind.CATEGORICAL
    notation = catalog.notation(name, kind)
    if kind is Kind.NUMERIC and finds_sentinels and (sentinels := catalog.sentinels(name)):
        notation = replace(notation, missing=notation.missing + sentinels)
        keep = json.dumps({name: {"missing": []}}, ensure_ascii=False)
        message = (
            f"{quoted(name)} is never negative but for {listed(sentinels)}, which was read as missing. "
            f"If it is a real value, send columns={keep}"
        )
        notices.append({"code": "missing_assumed", "message": message})
    return FeatureColumn(kind, notation)
