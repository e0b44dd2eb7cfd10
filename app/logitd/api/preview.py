"""A file as training would understand it."""

from pathlib import Path
from typing import Any

from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.table.pieces import plan_pieces, read_piece
from logitd.table.refusals import no_rows
from logitd.table.table import Table
from logitd.training.labels import choose_target

_ROWS = 6
_CELL_CHARACTERS = 200


def preview(path: Path, scratch: Path, fields: TrainFields, limits: Limits) -> dict[str, Any]:
    """Of a large file, only the first piece is described."""
    options = fields.read_options
    first, *rest = plan_pieces(path, scratch, options, limits)
    table = read_piece(first)
    if table is None:
        raise no_rows()
    try:
        target = choose_target(table, fields)
    except InvalidInput as error:
        if error.code != "ambiguous_target":
            raise
        target = None
    return {
        "rows": table.n_rows,
        "complete": not rest,
        "input": table.dialect,
        "target": target,
        "columns": [_column(table, name, limits) for name in table.names],
        "warnings": table.notices,
    }


def _column(table: Table, name: str, limits: Limits) -> dict[str, Any]:
    cells = ["" if cell is None else str(cell)[:_CELL_CHARACTERS] for cell in table.cells(name).head(_ROWS)]
    distinct = table.distinct(name, limits.classes)
    view = {"name": name, "cells": cells, "distinct": distinct if distinct <= limits.classes else None}
    try:
        return view | {"kind": table.kind(name), "problem": None}
    except InvalidInput as error:
        return view | {"kind": None, "problem": error.detail}
