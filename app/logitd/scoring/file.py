"""Scoring a file, a piece at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from logitd.common.errors import Notice
from logitd.common.limits import Limits
from logitd.common.progress import Progress, no_progress
from logitd.core.arrays import Floats
from logitd.features.inputs import Inputs, in_blocks
from logitd.forms.scoring import ScoreFields
from logitd.model.model import Model
from logitd.scoring.output import CsvOutput, JsonLinesOutput
from logitd.scoring.reading import PIECE_BYTES, FileReader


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
    progress: Progress = no_progress,
    on_scored: Callable[[Inputs, Floats], None] = lambda inputs, probabilities: None,
    piece_bytes: int = PIECE_BYTES,
) -> Scored:
    """After an error `target` holds only some rows, so show it to nobody until this returns."""
    threshold = model.threshold(fields.threshold)
    output = CsvOutput(target, model, source) if fields.format == "csv" else JsonLinesOutput(target, model)
    reader = FileReader(model)
    for grid, table, inputs in reader.every_row(
        reader.pieces(source, scratch, fields, limits, progress, piece_bytes)
    ):
        for rows, block in in_blocks(inputs, model.block_rows):
            probabilities = model.probabilities(model.scores(block))
            on_scored(block, probabilities)
            output.write(grid, table, rows, model.decide(probabilities, threshold), probabilities)
    return Scored(reader.n_rows, output.n_escaped, reader.notices())
