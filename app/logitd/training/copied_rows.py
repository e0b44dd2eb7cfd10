"""Columns whose values repeat only because whole rows were copied, as by oversampling or a careless join.

As levels, they would give away each test row that has a copy in training.
"""

import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from logitd.common.errors import Notice, quoted
from logitd.core.data.parts import Parts
from logitd.datasets.loaders import Shard
from logitd.forms.training import TrainFields
from logitd.table.columns.codes import Naming, naming
from logitd.table.columns.kinds import MOSTLY_DISTINCT
from logitd.table.table import Table
from logitd.training.columns import Catalog, FeatureColumn, stated_kinds

_SAMPLED_VALUES, _FEWEST_VALUES = 200, 30
_MOST_ROWS_A_VALUE = 8  # on average; a column with more is taken for levels unchecked
_KEPT_ROWS = (
    10 * _SAMPLED_VALUES
)  # distinct ones of a shard, which are plenty to show that they are no copies
_NEARLY_ALL, _MOST = 0.98, 0.8


class _Row(NamedTuple):
    """Hashes of some of a row's cells."""

    value: int
    whole: int  # of its features and its label
    ordinary: int  # of the features that are not under suspicion


def without_copied_identifiers(
    columns: list[FeatureColumn],
    shards: Parts[Shard],
    catalog: Catalog,
    target: str,
    fields: TrainFields,
    notices: list[Notice],
) -> list[FeatureColumn]:
    stated = stated_kinds(catalog, fields)
    of_levels = (
        c.name for c in columns if c.kind.takes == "levels" and not (fields.features or c.name in stated)
    )
    steps = {}  # for each column under suspicion, of how many values one is sampled
    for name in of_levels:
        n_values, n_filled = (share * catalog.n_rows for share in catalog.distinct_and_filled_shares(name))
        if n_values >= max(n_filled / _MOST_ROWS_A_VALUE, _FEWEST_VALUES):
            steps[name] = int(n_values / _SAMPLED_VALUES) + 1
    if not steps or len(steps) == len(columns):
        return columns
    are_numeric = {name: catalog.is_numeric(name) for name in (*(c.name for c in columns), target)}
    ordinary = [column.name for column in columns if column.name not in steps]

    def sample(shard: Shard) -> tuple[Counter[_Row], ...]:
        return tuple(_sample(shard.table, name, step, are_numeric, ordinary) for name, step in steps.items())

    left_out = set()
    for name, rows in zip(steps, shards.sum(sample), strict=True):
        share = _values_a_distinct_row(rows)
        if share <= MOSTLY_DISTINCT:
            continue
        finding = f"{quoted(name)} repeats mainly in rows that are copies of each other"
        # Products with their prices can look like copies too, but some of those are far commoner than others.
        [(_, n_copied_alike)] = Counter(rows.values()).most_common(1)
        is_named = naming(name) is Naming.IDENTIFIER
        if n_copied_alike >= _MOST * len(rows) or (is_named and share >= _NEARLY_ALL):
            left_out.add(name)
            remedy = f"To use it, send columns={json.dumps({name: 'categorical'}, ensure_ascii=False)}."
            message = f"{finding}, so it was taken for an identifier and left out. {remedy}"
            notices.append({"code": "column_left_out", "message": message})
        elif share >= _NEARLY_ALL:
            message = (
                f"{finding}, so the metrics hold only for rows whose value training has seen. If new rows "
                "will have new values, name it in group_column."
            )
            notices.append({"code": "possible_leak", "message": message})
    return [column for column in columns if column.name not in left_out]


def _sample(
    table: Table, name: str, step: int, are_numeric: dict[str, bool], ordinary: list[str]
) -> Counter[_Row]:
    """The rows of one value in `step`, chosen by its hash, so that all shards choose alike."""

    def cells(name: str) -> pl.Series:
        """The same in every shard, however its column was parsed."""
        if are_numeric[name]:
            return pl.Series(table.column(name).numbers(), nan_to_null=True)
        return table.cells(name).cast(pl.String)

    values = cells(name)
    rows = (values.is_not_null() & (values.hash() % step == 0)).arg_true()
    chosen = {each: (values if each == name else cells(each))[rows] for each in are_numeric}
    chosen |= {each: texts.str.to_lowercase() for each, texts in chosen.items() if not are_numeric[each]}

    def row_hashes(names: Iterable[str]) -> pl.Series:
        """polars would take a name such as ^a$ or * for a pattern, so the columns go by their places."""
        return pl.DataFrame({str(place): chosen[each] for place, each in enumerate(names)}).hash_rows()

    hashes = chosen[name].hash(), row_hashes(chosen), row_hashes(ordinary)
    counts = pl.DataFrame(dict(zip(_Row._fields, hashes, strict=True))).group_by(_Row._fields).len()
    return Counter({_Row(*row): n_rows for *row, n_rows in counts.sort("whole").head(_KEPT_ROWS).rows()})


def _values_a_distinct_row(rows: Counter[_Row]) -> float:
    """0 if the rows show too few copies or values to judge by."""
    n_values, n_ordinary = (len({row[index] for row in rows}) for index in (0, 2))
    has_copies = _MOST * rows.total() > len(rows)
    # Where the other features do not tell the rows apart, as with a merchant and its country, the column is needed.
    is_spare = n_ordinary > n_values / 2
    return n_values / len(rows) if has_copies and is_spare and n_values >= _FEWEST_VALUES else 0.0
