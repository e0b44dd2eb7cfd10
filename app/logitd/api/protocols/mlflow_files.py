"""MLflow's CSV and Parquet bodies. Apart from the JSON forms, since reading a file loads polars."""

from collections.abc import Generator
from contextlib import closing

from fastapi import Response

from logitd.api.http.json_body import JsonList
from logitd.api.protocols import mlflow
from logitd.api.protocols.answer_size import require_room
from logitd.api.runtime.serving import Serving
from logitd.common.errors import InvalidInput, TooLarge
from logitd.common.settings import MB, Settings
from logitd.forms.base import FileFields
from logitd.model.features import Inputs
from logitd.model.model import Model, in_blocks
from logitd.processes.scratch import needing_space, scratch_folder
from logitd.scoring.caveats import Caveats
from logitd.scoring.reading import read_pieces
from logitd.store.store import Version


def answer_file(serving: Serving, version: Version, body: bytes, params: mlflow.FileParams) -> Response:
    """For every row, as callers match answers to rows by position. It runs in a thread.

    The answer is written a block at a time, so that other requests never wait long for the GIL.
    """
    model, settings = version.record.model, serving.settings
    threshold, caveats, predictions = model.threshold(params.threshold), Caveats(model), JsonList()
    with (
        closing(_read(model, body, params, settings, caveats)) as pieces,
        serving.served.all_or_none(version) as count,
    ):
        for inputs in pieces:
            if caveats.n_rows * len(model.encoding.features) > settings.max_json_mb * MB:
                raise TooLarge(
                    "too_large",
                    f"Uncompressed, the request is over the limit of {settings.max_json_mb:g} MB. "
                    "Send the file to /score, or raise LOGITD_MAX_JSON_MB.",
                )
            require_room(caveats.n_rows, params.row_bytes(model), settings)
            for _, block in in_blocks(inputs, model.block_rows):
                probabilities = model.probabilities(model.scores(block))
                count(block, probabilities)
                predictions.extend(
                    probabilities.T.copy()
                    if params.wants_probabilities
                    else model.labels(model.decide(probabilities, threshold))
                )
    return mlflow.answer(version, predictions.finish(), caveats.notices())


def _read(
    model: Model, body: bytes, fields: FileFields, settings: Settings, caveats: Caveats
) -> Generator[Inputs, None, None]:
    with needing_space(), scratch_folder() as folder, scratch_folder() as scratch:
        path = folder / "body"
        path.write_bytes(body)
        try:
            for _, _, inputs in read_pieces(model, path, scratch, fields, settings.limits, caveats):
                yield inputs
        except InvalidInput as error:
            # A table that names the features and has no rows is an empty batch. Any other is a mistake.
            if error.code != "empty_file" or any(name.encode() not in body for name in model.encoding.names):
                raise
