"""Scoring a file, a piece at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from logitd.errors import Notice
from logitd.limits import Limits
from logitd.model.features import Inputs
from logitd.model.model import Model
from logitd.model.table_rows import read_inputs
from logitd.scoring.fields import ScoreFields
from logitd.scoring.output import CsvOutput, JsonLinesOutput
from logitd.scoring.tally import Tally
from logitd.table.grid import no_rows
from logitd.table.pieces import plan_pieces, read_as_written
from logitd.table.table import Table
from logitd.training.evaluation import options_for_model

_PIECE_BYTES = 8 * 2**20  # a piece takes up to twenty times this in memory


@dataclass(frozen=True)
class Scored:
    rows: int
    escaped_cells: int
    warnings: list[Notice]


def score_file(
    model: Model,
    source: Path,
    target: IO[bytes],
    scratch: Path,
    fields: ScoreFields,
    limits: Limits,
    progress: Callable[[str, float], None] = lambda stage, share: None,
    on_inputs: Callable[[Inputs], None] = lambda inputs: None,
    piece_bytes: int = _PIECE_BYTES,
) -> Scored:
    """After an error `target` holds only some rows, so show it to nobody until this returns."""
    threshold = model.threshold(fields.threshold)
    names = [model.target.name, *(feature.name for feature in model.encoding.features)]
    options = options_for_model(names, model.spelling, fields)
    output = CsvOutput(target, model, source) if fields.format == "csv" else JsonLinesOutput(target, model)
    tally = Tally(model)
    pieces = plan_pieces(source, scratch, options, limits, piece_bytes)
    for index, piece in enumerate(pieces):
        progress("scoring", index / len(pieces))
        grid = read_as_written(piece)
        if grid.frame.is_empty():
            continue
        table = Table(grid, options)
        inputs = read_inputs(table, np.arange(table.n_rows), model.encoding, model.spelling)
        tally.add(table, inputs)
        on_inputs(inputs)
        probabilities = model.probabilities(model.scores(inputs))
        output.write(grid, table, model.decide(probabilities, threshold), probabilities)
    if not tally.n_rows:
        raise no_rows()
    return Scored(tally.n_rows, output.n_escaped, tally.notices())
