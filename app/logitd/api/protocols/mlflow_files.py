"""MLflow's CSV and Parquet bodies. Apart from the JSON forms, since reading a file loads polars."""

import numpy as np

from logitd.api.service import Service
from logitd.core.arrays import Floats
from logitd.errors import Notice, TooLarge
from logitd.jobs.scratch import scratch_folder
from logitd.model.table_rows import read_inputs
from logitd.scoring.tally import Tally
from logitd.settings import MB
from logitd.store.store import Version
from logitd.table.grid import no_rows
from logitd.table.pieces import plan_pieces, read_as_written
from logitd.table.table import Table
from logitd.training.evaluation import options_for_model
from logitd.training.fields import FileFields


def score(service: Service, version: Version, body: bytes, fields: FileFields) -> tuple[Floats, list[Notice]]:
    """(classes, rows), for every row: callers match answers to rows by position."""
    model, settings = version.record.model, service.settings
    names = [feature.name for feature in model.encoding.features]
    options = options_for_model([model.target.name, *names], model.spelling, fields)
    tally, parts = Tally(model), []
    with scratch_folder() as folder, scratch_folder() as scratch:
        path = folder / "body"
        path.write_bytes(body)
        for piece in plan_pieces(path, scratch, options, settings.limits):
            if (grid := read_as_written(piece)).frame.is_empty():
                continue
            table = Table(grid, options)
            if (tally.n_rows + table.n_rows) * len(names) > settings.max_json_mb * MB:
                raise TooLarge(
                    "too_large",
                    f"Uncompressed, the request is over the limit of {settings.max_json_mb:g} MB. "
                    "Send the file to /score, or raise LOGITD_MAX_JSON_MB.",
                )
            parts.append(read_inputs(table, np.arange(table.n_rows), model.encoding, model.spelling))
            tally.add(table, parts[-1])
    if not parts:
        raise no_rows()
    return np.hstack([service.probabilities(version, inputs) for inputs in parts]), tally.notices()
