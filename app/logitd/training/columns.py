"""Which columns are features, and of what kind. Kinds come from all of a column's rows."""

import difflib
import json
from collections.abc import Container
from dataclasses import replace
from itertools import product
from typing import Literal, NamedTuple

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.features.feature import Feature
from logitd.features.offset import OffsetFeature
from logitd.forms.training import TrainFields
from logitd.table.columns.kinds import Kind
from logitd.table.survey import Survey
from logitd.table.table import Table, require_own_name
from logitd.table.values.cells import name_key
from logitd.table.values.notation import Notation
from logitd.table.values.units import CLOCKS, MINUTES_FIRST

Catalog = Table | Survey  # what is known of the columns: one table, or the sketches of several shards

ROLES = ("weight_column", "group_column", "time_column", "trials_column", "offset_column")
_READ_AS = {"numbers": Kind.NUMERIC, "dates": Kind.DATE, "levels": Kind.CATEGORICAL}
_WHY_LEFT_OUT: dict[str, str] = {
    Kind.IDENTIFIER: "looks like an identifier",
    Kind.DATE: "holds dates",
    Kind.CONSTANT: "is constant",
    Kind.EMPTY: "is empty",
}


class FeatureColumn(NamedTuple):
    name: str
    kind: type[Feature]
    notation: Notation


def choose_columns(
    catalog: Catalog, target: str, fields: TrainFields, notices: list[Notice]
) -> list[FeatureColumn]:
    """In the order of `features` if it is given, or else of the file."""
    asked, excluded = (dict.fromkeys(map(catalog.find, names)) for names in (fields.features, fields.exclude))
    roles, stated = _roles(catalog, target, fields), stated_kinds(catalog, fields)
    offset = catalog.find(fields.offset_column) if fields.offset_column else None
    for name in asked:
        if name in excluded or roles.get(name) == "target":
            raise _conflict(name, "in features", "in exclude" if name in excluded else "the target")
    for name in filter(None, (target, offset)):
        if name in excluded:
            raise _conflict(name, f"the {roles[name]}", "in exclude")
    if offset in stated:
        raise _conflict(offset, "the offset_column", f"given a kind in {stated[offset][1]}")
    names = dict.fromkeys(
        asked or [name for name in catalog.names if name not in excluded and name not in roles]
    )
    marked = dict.fromkeys(map(catalog.find, fields.read_options.own_missing))
    for name in (name for name in (*stated, *marked) if name not in names):
        role = f"the {roles[name]}" if name in roles else "not a feature"
        if name in stated and (name, stated[name][0]) != (target, "categorical"):
            raise _conflict(name, f"given a kind in {stated[name][1]}", role)
        if name not in roles:
            raise _conflict(name, "given markers of gaps in columns", role)
    binned = {catalog.find(name): each for name, each in (fields.columns or {}).items() if each.is_for_bins}
    for name, settings in binned.items():
        if name not in names:
            raise _conflict(
                name, "given bins in columns", f"the {roles[name]}" if name in roles else "not a feature"
            )
        if settings.needs_numbers and (catalog.is_numeric(name) or catalog.kind(name) == Kind.DATE):
            stated.setdefault(name, ("numeric" if catalog.is_numeric(name) else "date", "columns"))
    if catalog.repeated_names and not asked:  # excluding a repeated name excludes all of its columns
        stems = set(map(name_key, excluded))
        repeats = {key for key in catalog.repeated_names if key.rpartition("_")[0] in stems}
        names = {name: None for name in names if name_key(name) not in repeats}

    kinds = {name: stated[name][0] if name in stated else catalog.kind(name) for name in names}
    if not asked:
        unusable = {Kind.TEXT: "holds text, which has no bins"} if fields.expand == "bins" else {}
        kinds = _without_useless(catalog, kinds, stated, _WHY_LEFT_OUT | unusable, notices)
    if fields.expand == "bins":
        _require_bins(kinds)
    for name in (*kinds, *roles):
        require_own_name(name, catalog.repeated_names)
    columns = {
        name: _feature_column(
            catalog,
            name,
            kind,
            name in stated,
            name not in marked and not (name in binned and binned[name].special),
            notices,
        )
        for name, kind in kinds.items()
        if name != offset
    }
    if offset:
        columns[offset] = FeatureColumn(offset, OffsetFeature, catalog.notation(offset, Kind.NUMERIC))
    return [columns[name] for name in dict.fromkeys([*asked, *catalog.names]) if name in columns]


def file_decimal(catalog: Catalog) -> Literal[".", ","]:
    return "," if catalog.dialect["decimal"] == "," else "."


def refuse_markers_for_one_column(catalog: Catalog, fields: TrainFields) -> None:
    """`missing=debt:-1` would match no cell."""
    for marker, separator in product(fields.missing, ":="):
        name, _, value = marker.rpartition(separator)
        keys = map(name_key, catalog.names)
        if name and (nearest := difflib.get_close_matches(name_key(name), keys, 1, 0.75)):
            remedy = _send_columns(catalog.find(nearest[0]), {"missing": [value]})
            detail = f"missing has {quoted(marker)}, but its markers apply to all columns. For one, {remedy}"
            raise InvalidInput("invalid_field", detail)


def _send_columns(name: str, setting: object) -> str:
    return f"send columns={json.dumps({name: setting}, ensure_ascii=False)}"


def stated_kinds(catalog: Catalog, fields: TrainFields) -> dict[str, tuple[str, str]]:
    """Each with the field that states it."""
    stated = {catalog.find(name): ("categorical", "categorical") for name in fields.categorical}
    for given, settings in (fields.columns or {}).items():
        name = catalog.find(given)
        if settings.kind and settings.kind not in (kinds := Feature.kinds_of_column()):
            detail = f"columns gives {quoted(given)} the kind {quoted(settings.kind)}."
            raise InvalidInput("invalid_field", f"{detail} The kinds are {listed(sorted(kinds))}.")
        if settings.kind and stated.setdefault(name, (settings.kind, "columns"))[0] != settings.kind:
            raise _conflict(name, f"{stated[name][0]} by {stated[name][1]}", f"{settings.kind} by columns")
    return stated


def _roles(catalog: Catalog, target: str, fields: TrainFields) -> dict[str, str]:
    roles = {target: "target"}
    for role in ROLES:
        if (given := getattr(fields, role)) and roles.setdefault(name := catalog.find(given), role) != role:
            raise _conflict(name, f"the {roles[name]}", f"the {role}")
    return roles


def _conflict(name: str, first: str, second: str) -> InvalidInput:
    return InvalidInput("conflicting_fields", f"{quoted(name)} is both {first} and {second}. Choose one.")


def _require_bins(kinds: dict[str, str]) -> None:
    for name, kind in kinds.items():
        if kind in (Kind.TEXT, Kind.SPARSE):
            what = (
                f"the text column {quoted(name)}" if kind == Kind.TEXT else "a LIBSVM file's sparse features"
            )
            raise InvalidInput(
                "conflicting_fields",
                f"expand=bins cannot make bins of {what}. Use another expand, or other columns.",
            )


def _without_useless(
    catalog: Catalog,
    kinds: dict[str, str],
    stated: Container[str],
    why: dict[str, str],
    notices: list[Notice],
) -> dict[str, str]:
    if len(kinds) == 1 and catalog.counts_rows(*kinds):  # alone, a count is a dose or a day, not a row number
        return kinds
    useless = {
        name: f"{quoted(name)} {why[k]}" for name, k in kinds.items() if k in why and name not in stated
    }
    if len(useless) == len(kinds):
        reasons = "; ".join(list(useless.values())[:8]) or f"the file has only {listed(catalog.names)}"
        remedy = "Check the delimiter, or give a column a kind in columns"
        if not useless and len(catalog.names) > 1:
            reasons, remedy = f"{reasons}, and each is excluded or has another role", "Add a feature"
        raise InvalidInput(
            "no_features",
            f"No column is left to predict from: {reasons}. {remedy}.",
        )
    for reason in useless.values():
        message = f"{reason}, so it was left out. To use it, give it a kind in the columns field."
        notices.append({"code": "column_left_out", "message": message})
    return {name: kind for name, kind in kinds.items() if name not in useless}


def _feature_column(
    catalog: Catalog, name: str, kind: str, is_stated: bool, finds_sentinels: bool, notices: list[Notice]
) -> FeatureColumn:
    """Whatever is assumed of the column gets a warning, with the setting that overrules it."""

    def assume(code: str, finding: str, setting: object) -> None:
        notices.append({"code": code, "message": f"{quoted(name)} {finding}, {_send_columns(name, setting)}"})

    if kind == Kind.CATEGORICAL and not is_stated and catalog.is_numeric(name):
        finding = "holds numbers, but was taken for codes with a level each. If it is a quantity"
        assume("levels_assumed", finding, "numeric")
    kinds = Feature.kinds_of_column()
    feature = kinds.get(kind) or kinds["numeric" if catalog.is_numeric(name) else "categorical"]
    if (feature.takes == "entries") != (catalog.dialect["format"] == "libsvm"):
        detail = "The kind 'sparse' is that of a LIBSVM file's entries, and they can have no other."
        raise InvalidInput(
            "invalid_field", f"{quoted(name)} cannot be {quoted(kind)}. {detail} Leave it out of columns."
        )
    if feature.takes not in _READ_AS:
        return FeatureColumn(name, feature, Notation(file_decimal(catalog)))
    notation = catalog.notation(name, _READ_AS[feature.takes])
    if feature.takes != "numbers":
        return FeatureColumn(name, feature, replace(notation, decimal=file_decimal(catalog)))
    if notation.unit in CLOCKS:
        parts = "minutes and seconds" if notation.unit == MINUTES_FIRST else "hours and minutes"
        finding = f"was read as seconds, with 12:30 as {parts}. If it holds no times"
        assume("times_assumed", finding, "categorical")
    if finds_sentinels and (sentinels := catalog.sentinels(name)):
        notation = replace(notation, missing=notation.missing + sentinels)
        finding = (
            f"is never negative but for {listed(sentinels)}, which was read as missing. If it is a real value"
        )
        assume("missing_assumed", finding, {"missing": []})
    return FeatureColumn(name, feature, notation)
