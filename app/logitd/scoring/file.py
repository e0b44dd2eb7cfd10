"""Scoring a file, a piece at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from logitd.errors import Notice
from logitd.limits import Limits
from logitd.model.features import Inputs
from logitd.model.model import Model
from logitd.scoring.fields import ScoreFields
from logitd.scoring.output import CsvOutput, JsonLinesOutput
from logitd.scoring.reading import PIECE_BYTES, read_pieces
from logitd.scoring.tally import Tally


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
    piece_bytes: int = PIECE_BYTES,
) -> Scored:
    """After an error `target` holds only some rows, so show it to nobody until this returns."""
    threshold = model.threshold(fields.threshold)
    output = CsvOutput(target, model, source) if fields.format == "csv" else JsonLinesOutput(target, model)
    tally = Tally(model)
    for grid, table, inputs in read_pieces(
        model, source, scratch, fields, limits, tally, progress, piece_bytes
    ):
        on_inputs(inputs)
        probabilities = model.probabilities(model.scores(inputs))
        output.write(grid, table, model.decide(probabilities, threshold), probabilities)
    return Scored(tally.n_rows, output.n_escaped, tally.notices())
