"""Whether a column's values repeat only because whole rows were copied, as by oversampling or a careless join.

Such a column is still an identifier. As levels, it would give away each test row that has a copy in training.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from heapq import nsmallest
from typing import cast

import polars as pl

from logitd.table.columns.column import Column

_SAMPLED_VALUES, _FEWEST_VALUES = 200, 13
_MOST_ROWS_A_VALUE, _MOST_IN_A_SHARD = 8, 64  # on average; one shard may hold nothing but copies
_KEPT_ROWS = 10 * _SAMPLED_VALUES  # distinct ones

RowSample = Counter[
    tuple[int, int]
]  # rows, by the hashes of their cell in the column and of their other cells


def sample_rows(
    column: Column, other_columns: Callable[[], list[pl.Series]], is_shard: bool
) -> RowSample | None:
    """The rows of the values with the lowest hashes, which every shard chooses alike.

    None if the values repeat too much to be an identifier's.
    """
    cells, most_rows = column.cells, _MOST_IN_A_SHARD if is_shard else _MOST_ROWS_A_VALUE
    if _MOST_ROWS_A_VALUE * len(set(column.probe)) < len(column.probe):
        return None
    if most_rows * cast(int, cells.approx_n_unique()) < len(cells) or not (others := other_columns()):
        return None
    hashes = cells.hash()
    is_sampled = hashes <= hashes.unique().bottom_k(_SAMPLED_VALUES).max()
    rows = pl.DataFrame({"cell": hashes, **{each.name: each for each in others}}).filter(is_sampled)
    counts = rows.group_by("cell", others=rows.drop("cell").hash_rows()).len()
    if len(counts) > _KEPT_ROWS:
        return None
    return Counter({(cell, rest): n_rows for cell, rest, n_rows in counts.rows()})


def repeat_only_in_copies(shards: Sequence[RowSample | None]) -> bool:
    if None in shards:
        return False
    rows = RowSample()
    for shard in shards:
        rows.update(shard)
    values = set(nsmallest(_SAMPLED_VALUES, {cell for cell, _ in rows}))
    distinct = {(cell, rest): n_rows for (cell, rest), n_rows in rows.items() if cell in values}
    has_copies = 1.25 * len(distinct) < sum(distinct.values()) <= _MOST_ROWS_A_VALUE * len(values)
    # Where the other cells do not tell the rows apart, as with a merchant and its category, the column is needed.
    is_spare = len({rest for _, rest in distinct}) > 0.6 * len(values)
    return has_copies and is_spare and len(values) >= max(_FEWEST_VALUES, 0.9 * len(distinct))
