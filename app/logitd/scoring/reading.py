"""A file's rows as a model's inputs, a piece at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from logitd.common.limits import Limits
from logitd.common.progress import Progress, no_progress
from logitd.core.arrays import Ints
from logitd.forms.base import FileFields
from logitd.model.features import Inputs
from logitd.model.model import Model
from logitd.model.table_rows import read_inputs
from logitd.scoring.caveats import Caveats
from logitd.table.formats.grid import Grid
from logitd.table.pieces import Piece, plan_pieces, read_as_written
from logitd.table.refusals import no_rows
from logitd.table.table import Table
from logitd.table.values.conventions import Conventions
from logitd.training.evaluation import options_for_model

PIECE_BYTES = 8 * 2**20  # a piece takes up to twenty times this in memory


def pieces_for_model(
    model: Model, source: Path, scratch: Path, fields: FileFields, limits: Limits, piece_bytes: int
) -> list[Piece]:
    notations = dict(zip(model.encoding.names, model.encoding.notations(model.spelling), strict=True))
    notations[model.target.name] = model.spelling.label_notation
    options = options_for_model(model.column_names, model.spelling, notations, fields)
    return plan_pieces(source, scratch, options, limits, piece_bytes)


def inputs_of_piece(model: Model, table: Table, rows: Ints, caveats: Caveats) -> Inputs:
    """These rows of a piece, which are also added to `caveats`."""
    inputs = read_inputs(table, rows, model.encoding, model.spelling, caveats.conventions)
    caveats.add(table, rows, inputs)
    return inputs


def checking_back(pieces: list[Piece], model: Model, conventions: Conventions) -> Iterator[Piece]:
    """The pieces. If one contradicts the model's decimal mark, those before it are then searched for 1,234."""
    n_unsuspected = 0
    for piece in pieces:
        yield piece
        n_unsuspected += not conventions.is_contradicted()
    for piece in pieces[:n_unsuspected] if conventions.is_contradicted() else ():
        if (grid := read_as_written(piece)).frame.height:
            read_inputs(Table(grid, piece.options), np.arange(0), model.encoding, model.spelling, conventions)


def read_pieces(
    model: Model,
    source: Path,
    scratch: Path,
    fields: FileFields,
    limits: Limits,
    caveats: Caveats,
    progress: Progress = no_progress,
    piece_bytes: int = PIECE_BYTES,
) -> Iterator[tuple[Grid, Table, Inputs]]:
    """Every row, in order. Each piece is added to `caveats` before it is given out."""
    numeric = [feature.name for feature in model.encoding.numeric]
    pieces = pieces_for_model(model, source, scratch, fields, limits, piece_bytes)
    for index, piece in enumerate(checking_back(pieces, model, caveats.conventions)):
        progress("scoring", index / len(pieces))
        grid = read_as_written(piece)
        if grid.frame.is_empty():
            continue
        has_totals = piece.is_last and grid.ends_in_totals()
        table = Table(grid.without_totals_label(numeric) if has_totals else grid, piece.options)
        yield grid, table, inputs_of_piece(model, table, np.arange(table.n_rows), caveats)
    if not caveats.n_rows:
        raise no_rows()
