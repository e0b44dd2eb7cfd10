"""A file's rows as a model's inputs, a piece at a time."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from logitd.common.errors import Notice
from logitd.common.limits import Limits
from logitd.common.progress import Progress, no_progress
from logitd.core.arrays import Ints
from logitd.features.inputs import Inputs
from logitd.features.sources.faults import Faults
from logitd.features.sources.files import read_table_rows
from logitd.features.sources.reader import Ranges, Reading
from logitd.forms.base import FileFields
from logitd.model.model import Model
from logitd.table.formats.grid import Grid
from logitd.table.options import ReadOptions
from logitd.table.reader import Piece, plan_pieces, read_as_written
from logitd.table.refusals import no_rows
from logitd.table.table import Table
from logitd.table.values.cells import name_key
from logitd.table.values.conventions import Conventions
from logitd.table.values.notation import Notation

PIECE_BYTES = 8 * 2**20  # a piece takes up to twenty times this in memory


def options_for_model(
    fields: FileFields, notations: Mapping[str, Notation], names: Iterable[str]
) -> ReadOptions:
    """`notations` are by column, the target's first. `names` are the columns that tell a header from a row."""
    shared = next(iter(notations.values()))
    return ReadOptions(
        **fields.model_dump(include=set(FileFields.model_fields)),
        missing=shared.missing,
        merge_levels=shared.merge_levels,
        level_columns=frozenset(name_key(name) for name, notation in notations.items() if notation.keeps),
        known_names=tuple(names),
        known_decimal="," if any(notation.decimal == "," for notation in notations.values()) else ".",
    )


class FileReader:
    """Reads one file for a model, and keeps count of what is worth a warning."""

    def __init__(self, model: Model, strict: bool = False) -> None:
        self.n_rows = 0
        self._model, self._conventions, self._faults = model, Conventions(), Faults(model.encoding.names)
        self._reading = Reading(model.encoding, Ranges(model.encoding), self._faults, strict)
        self._table_notices: dict[str, list[Notice]] = {}

    def pieces(
        self,
        source: Path,
        scratch: Path,
        fields: FileFields,
        limits: Limits,
        progress: Progress = no_progress,
    ) -> Iterator[Piece]:
        """If a piece contradicts the model's decimal mark, earlier ones are reread for numbers such as 1,234."""
        model, conventions = self._model, self._conventions
        notations = {model.target.name: model.target.notation}
        notations |= {feature.name: feature.notation for feature in model.encoding.features}
        options = options_for_model(fields, notations, notations)
        pieces = plan_pieces(source, scratch, options, limits, PIECE_BYTES)
        unchecked = []
        for index, piece in enumerate(pieces):
            progress("scoring", index / len(pieces))
            yield piece
            if not conventions.is_contradicted():
                unchecked.append(piece)
        if conventions.is_contradicted():
            for piece in unchecked:
                if (grid := read_as_written(piece)).frame.height:
                    table = Table(grid, piece.options)
                    read_table_rows(table, np.arange(0), self._reading, conventions)
                    self._faults.refuse()

    def every_row(self, pieces: Iterable[Piece]) -> Iterator[tuple[Grid, Table, Inputs]]:
        """In order, and as they are written. After a bad cell, the file is read only to list the others."""
        numeric = [feature.name for feature in self._model.encoding.numeric]
        for piece in pieces:
            if (grid := read_as_written(piece)).frame.height:
                has_totals = piece.is_last and grid.ends_in_totals()
                table = Table(grid.without_totals_label(numeric) if has_totals else grid, piece.options)
                inputs = self._read(table, np.arange(table.n_rows))
                if not self._faults:
                    yield grid, table, inputs
                elif self._faults.is_full:
                    break
        self._faults.refuse()
        if not self.n_rows:
            raise no_rows()

    def inputs(self, table: Table, rows: Ints) -> Inputs:
        inputs = self._read(table, rows)
        self._faults.refuse()
        return inputs

    def _read(self, table: Table, rows: Ints) -> Inputs:
        inputs = read_table_rows(table, rows, self._reading, self._conventions)
        self.n_rows += len(rows)
        self._faults.first_row += table.n_rows
        for notice in table.notices:
            self._table_notices.setdefault(notice["code"], []).append(notice)
        return inputs

    def notices(self) -> list[Notice]:
        return [*map(_first_of, self._table_notices.values()), *self._reading.notices()]


def _first_of(notices: list[Notice]) -> Notice:
    """A table counts within its piece, so the first notice may not tell of all the cases."""
    first = notices[0]
    if all(notice == first for notice in notices):
        return first
    return {"code": first["code"], "message": f"{first['message']} There are more further on."}
