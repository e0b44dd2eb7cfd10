"""Measuring a model on a labelled file, a piece at a time."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from logitd.common.errors import InvalidInput, Notice
from logitd.common.limits import Limits
from logitd.datasets.loaders import Shard
from logitd.forms.base import ModelFileFields
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.scoring.caveats import Caveats
from logitd.scoring.reading import PIECE_BYTES, checking_back, inputs_of_piece, pieces_for_model
from logitd.table.pieces import Piece, read_piece
from logitd.table.refusals import no_rows
from logitd.training.evaluation import Examples, measure_in_passes, weights_in
from logitd.training.labels import LeftOut, Selection, labelled, left_out_notices, match_labels

_HELD_BYTES = 2**24  # more encoded rows than this wait on disk


def evaluate_file(
    record: Record,
    source: Path,
    scratch: Path,
    fields: ModelFileFields,
    limits: Limits,
    piece_bytes: int = PIECE_BYTES,
) -> views.View:
    """The file is parsed once. Its encoded rows are kept, since measuring may take two passes."""
    model, caveats, notices = record.model, Caveats(record.model), list[Notice]()
    threshold = model.threshold(fields.threshold)
    pieces = pieces_for_model(model, source, scratch, fields, limits, piece_bytes)
    with SpooledTemporaryFile(_HELD_BYTES) as kept:
        for examples in _read(record, pieces, caveats, notices):
            pickle.dump(examples, kept, protocol=5)
        evaluation = measure_in_passes(model, lambda work: work(_reread(kept)), caveats.n_rows, threshold)
    figures = views.metrics(model, evaluation, threshold, notices + caveats.notices())
    return {"evaluated_on": "upload", "rows": caveats.n_rows} | figures


def _read(record: Record, pieces: list[Piece], caveats: Caveats, notices: list[Notice]) -> Iterator[Examples]:
    """The labelled rows of each piece. Only the file as a whole must have some."""
    model, target, weight_column = record.model, record.model.target, record.report.params["weight_column"]
    left_out, if_none = list[LeftOut](), no_rows()
    for table in filter(None, map(read_piece, checking_back(pieces, model, caveats.conventions))):
        weight_column = weights_in(table, weight_column, notices)
        selection = Selection(target.name, model.spelling.label_notation, weight_column, {})
        left_out.append(labelled(Shard("", table), selection)[1])
        try:
            rows = match_labels(table, target, model.spelling, weight_column, [])
        except InvalidInput as error:
            if error.code != "no_labels":
                raise
            if_none = InvalidInput(error.code, error.detail)
        else:
            yield Examples(inputs_of_piece(model, table, rows.rows, caveats), rows.y, rows.weight)
    if not caveats.n_rows:
        raise if_none
    notices += left_out_notices(left_out)


def _reread(kept: IO[bytes]) -> Iterator[Examples]:
    end = kept.seek(0, 2)
    kept.seek(0)
    while kept.tell() < end:
        yield pickle.load(kept)
