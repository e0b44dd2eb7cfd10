"""Scoring a file."""

import asyncio
import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryFile
from typing import IO

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from logitd.api import schemas
from logitd.api.http.upload import Form, read_form
from logitd.api.runtime.worker import Worker, worker_of
from logitd.common.errors import Notice
from logitd.core.arrays import Floats
from logitd.features.inputs import Inputs
from logitd.forms.scoring import ScoreFields
from logitd.store.store import Version

router = APIRouter(tags=["predict"])

_FILES = {
    "file": "Rows with the model's features: CSV, Parquet, xlsx, JSON lines or LIBSVM, also gzipped or zipped."
}
_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_WARNING_BYTES = 3000  # nginx refuses over 4 kB of headers by default
_HEADERS = {
    "Logitd-Model": "The version that answered.",
    "Logitd-Rows": "The number of rows.",
    "Logitd-Threshold": "The threshold that decided, if the model has two classes.",
    "Logitd-Escaped-Cells": "How many cells got an apostrophe, so that no spreadsheet runs them as formulas.",
    "Logitd-Warnings": "A JSON list, like `warnings` elsewhere.",
}
_SCORED = {
    "description": "Every row, in order, then `prediction`, a `probability_` column for each class, any "
    "interval, a scorecard's `points`, and any reasons.",
    "content": {media_type: {"schema": {"type": "string"}} for media_type in _MEDIA_TYPES.values()},
    "headers": {name: {"description": text, "schema": {"type": "string"}} for name, text in _HEADERS.items()},
}


@router.post(
    "/score",
    openapi_extra=schemas.form_body(ScoreFields, _FILES),
    response_class=StreamingResponse,
    responses={200: _SCORED} | schemas.errors(),
)
async def score(request: Request) -> Response:
    """A file's own rows and columns, with predictions added: all of the rows, or an error."""
    worker = worker_of(request)
    async with read_form(request, *_FILES) as form:
        fields = ScoreFields.parse(form.fields)
        version = await worker.find_version(fields.model)
        # The body has been read, so the next message can only say that the client has gone.
        disconnect = asyncio.ensure_future(request.receive())
        try:
            return await worker.process_file(lambda: _score(worker, version, form, fields, disconnect.done))
        finally:
            disconnect.cancel()


def _score(
    worker: Worker, version: Version, form: Form, fields: ScoreFields, is_abandoned: Callable[[], bool]
) -> Response:
    """The response is kept in a temporary file until its last row is known to be good."""
    from logitd.scoring.file import score_file  # loads polars

    record, limits = version.record, worker.settings.limits
    with ExitStack() as on_failure, worker.served.all_or_none(version) as count:

        def on_scored(inputs: Inputs, probabilities: Floats) -> None:
            if is_abandoned():
                raise ClientDisconnect
            count(inputs, probabilities)

        answer = on_failure.enter_context(TemporaryFile())
        scored = score_file(record, form.file, answer, form.folder, fields, limits, on_scored=on_scored)
        answer.flush()
        on_failure.pop_all()
    values = (
        version.reference,
        scored.rows,
        scored.threshold,
        scored.escaped_cells,
        _as_header(scored.warnings),
    )
    headers = {name: str(v) for name, v in zip(_HEADERS, values, strict=True) if v is not None} | {
        "Content-Length": str(answer.seek(0, 2)),
        "Content-Disposition": f'attachment; filename="scored.{fields.format}"',
    }
    return _TemporaryFileResponse(answer, headers, _MEDIA_TYPES[fields.format])


class _TemporaryFileResponse(StreamingResponse):
    """Closes its file however the sending ends. An abandoned generator would keep it open."""

    def __init__(self, file: IO[bytes], headers: dict[str, str], media_type: str) -> None:
        file.seek(0)
        super().__init__(iter(partial(file.read, 2**20), b""), headers=headers, media_type=media_type)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await asyncio.to_thread(self._file.close)  # freeing a large file takes a while


def _as_header(warnings: list[Notice]) -> str:
    """ASCII, and short enough for any proxy."""
    for n_shown in range(len(warnings)):
        if len(json.dumps(warnings[: n_shown + 1])) > _WARNING_BYTES:
            rest = f"{len(warnings) - n_shown:,} more warnings do not fit in a header."
            return json.dumps([*warnings[:n_shown], {"code": "more_warnings", "message": rest}])
    return json.dumps(warnings)
