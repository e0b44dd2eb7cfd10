"""The log: one JSON object a line, on standard error. It never holds keys, bodies or query strings."""

import logging
import os
import select
import sys
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

LogEntry = dict[str, Any]


def log(event: str, level: str = "info", **fields: Any) -> None:
    write([{"time": moment(time.time()), "level": level, "event": event, **fields}])


def log_crash(error: BaseException, **fields: Any) -> None:
    log("crash", "error", **fields, **_type_and_stack(error))


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def write(events: Iterable[LogEntry]) -> None:
    """Each write is short enough for a pipe to keep it whole, so that the lines of several workers never mix."""
    batch = b""
    for event in events:
        line = orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)
        if len(batch) + len(line) > select.PIPE_BUF:
            _write(batch)
            batch = b""
        batch += line
    _write(batch)


def _write(data: bytes) -> None:
    with suppress(OSError):  # a full log disk must not stop the service
        os.write(sys.stderr.fileno(), data)


def _type_and_stack(error: BaseException) -> LogEntry:
    """The exception's message is left out, since it can quote a user's data."""
    frames = traceback.extract_tb(error.__traceback__)
    return {"error": type(error).__name__, "stack": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}


class JsonHandler(logging.Handler):
    """Brings the messages of uvicorn and other libraries into the same log."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        details = _type_and_stack(error) if error else {}
        log("server", record.levelname.lower(), message=record.getMessage().strip(), **details)


CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"json": {"()": f"{__name__}.JsonHandler"}},
    "root": {"handlers": ["json"], "level": "WARNING"},
    "loggers": {"uvicorn.error": {"level": "INFO"}},
}
