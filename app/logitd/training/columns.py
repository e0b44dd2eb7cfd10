"""Which columns are features, and of what kind. Kinds come from all of a column's rows."""

from logitd.errors import InvalidInput, Notice, listed, quoted
from logitd.table.kinds import Kind
from logitd.training.fields import TrainFields
from logitd.training.shards import Catalog

_WHY_LEFT_OUT = {
    Kind.IDENTIFIER: "looks like an identifier",
    Kind.FREE_TEXT: "looks like free text",
    Kind.DATE: "holds dates",
    Kind.CONSTANT: "is constant",
    Kind.EMPTY: "is empty",
}


def choose_columns(
    catalog: Catalog, target: str, fields: TrainFields, notices: list[Notice]
) -> dict[str, Kind]:
    """Each is numeric, categorical or a date. In the order of `features` if it is given, or else of the file."""
    asked, excluded, categorical = (
        dict.fromkeys(map(catalog.find, names))
        for names in (fields.features, fields.exclude, fields.categorical)
    )
    roles = _roles(catalog, target, fields)
    for name in asked:
        if name in excluded or roles.get(name) == "target":
            raise _conflict(name, "in features", "in exclude" if name in excluded else "the target")
    if target in excluded:
        raise _conflict(target, "the target", "in exclude")
    names = dict.fromkeys(
        asked or [name for name in catalog.names if name not in excluded and name not in roles]
    )
    for name in categorical:
        if name not in names and name != target:
            raise _conflict(name, "in categorical", "not a feature")

    kinds = {name: Kind.CATEGORICAL if name in categorical else catalog.kind(name) for name in names}
    if not asked:
        kinds = _without_useless(catalog, kinds, notices)
    return {name: _usable_kind(catalog, name, kind) for name, kind in kinds.items()}


def _roles(catalog: Catalog, target: str, fields: TrainFields) -> dict[str, str]:
    roles = {target: "target"}
    for role in ("weight_column", "group_column", "time_column"):
        if (given := getattr(fields, role)) and roles.setdefault(name := catalog.find(given), role) != role:
            raise _conflict(name, f"the {roles[name]}", f"the {role}")
    return roles


def _conflict(name: str, first: str, second: str) -> InvalidInput:
    return InvalidInput("conflicting_fields", f"{quoted(name)} is both {first} and {second}. Choose one.")


def _without_useless(catalog: Catalog, kinds: dict[str, Kind], notices: list[Notice]) -> dict[str, Kind]:
    if len(kinds) == 1 and catalog.counts_rows(*kinds):  # alone, a count is a dose or a day, not a row number
        return kinds
    useless = {name: f"{quoted(name)} {_WHY_LEFT_OUT[k]}" for name, k in kinds.items() if k in _WHY_LEFT_OUT}
    if len(useless) == len(kinds):
        reasons = "; ".join(list(useless.values())[:8]) or f"the file has only {listed(catalog.names)}"
        raise InvalidInput(
            "no_features",
            f"No column is left to predict from: {reasons}. Check the delimiter, or name columns in features.",
        )
    for reason in useless.values():
        notices.append(
            {"code": "column_left_out", "message": f"{reason}, so it was left out. features overrides that."}
        )
    return {name: kind for name, kind in kinds.items() if name not in useless}


def _usable_kind(catalog: Catalog, name: str, kind: Kind) -> Kind:
    if kind in (Kind.NUMERIC, Kind.CATEGORICAL, Kind.DATE):
        return kind
    return Kind.NUMERIC if catalog.is_numeric(name) else Kind.CATEGORICAL
