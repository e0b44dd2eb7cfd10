"""MLflow's CSV and Parquet bodies. Apart from the JSON forms, since reading a file loads polars."""

import numpy as np

from logitd.api.service import Service
from logitd.core.arrays import Floats
from logitd.errors import Notice, TooLarge
from logitd.model.fields import FileFields
from logitd.processes.scratch import needing_space, scratch_folder
from logitd.scoring.caveats import Caveats
from logitd.scoring.reading import read_pieces
from logitd.settings import MB
from logitd.store.store import Version


def score(service: Service, version: Version, body: bytes, fields: FileFields) -> tuple[Floats, list[Notice]]:
    """(classes, rows), for every row: callers match answers to rows by position."""
    model, settings = version.record.model, service.settings
    caveats, parts = Caveats(model), []
    with needing_space(), scratch_folder() as folder, scratch_folder() as scratch:
        path = folder / "body"
        path.write_bytes(body)
        for _, _, inputs in read_pieces(model, path, scratch, fields, settings.limits, caveats):
            if caveats.n_rows * len(model.encoding.features) > settings.max_json_mb * MB:
                raise TooLarge(
                    "too_large",
                    f"Uncompressed, the request is over the limit of {settings.max_json_mb:g} MB. "
                    "Send the file to /score, or raise LOGITD_MAX_JSON_MB.",
                )
            parts.append(inputs)
    return np.hstack([service.probabilities(version, inputs) for inputs in parts]), caveats.notices()
