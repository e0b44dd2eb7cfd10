"""The log: one JSON object a line, on standard error. It never holds keys, bodies or query strings."""

import logging
import os
import select
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import orjson

LogEntry = dict[str, Any]
Exchange = tuple[str, str, str, int]  # a request's method, path, route and status
# With its id, and its start and end by `time.perf_counter`. A class would take five times as long to make.
LoggedRequest = tuple[Exchange, bytes, float, float]


def log(event: str, level: str = "info", **fields: Any) -> None:
    entry = {"time": moment(time.time()), "level": level, "event": event, **fields}
    _write(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z))


def log_crash(error: BaseException, **fields: Any) -> None:
    log("crash", "error", **fields, **_type_and_stack(error))


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def write_requests(requests: Sequence[LoggedRequest]) -> None:
    """A line differs from the last of its kind in its times and its id, so only those are written anew."""
    epoch, lines = time.time() - time.perf_counter(), []
    for exchange, request_id, started, ended in requests:
        second, micros = divmod(int((epoch + started) * 1e6), 1_000_000)
        ms, rest = divmod(int((ended - started) * 1e6), 1000)
        lines.append(_request_line(exchange, second) % (micros, request_id, ms, rest))
    _write_lines(b"".join(lines))


@lru_cache(maxsize=64)
def _request_line(exchange: Exchange, second: int) -> bytes:
    """A template for the microseconds of the start, an id that needs no escaping, and the milliseconds taken."""
    method, path, _, status = exchange
    start = f'{{"time":"{moment(second):%Y-%m-%dT%H:%M:%S}.%06dZ","level":"{"info" if status < 500 else "error"}",'
    fields = orjson.dumps({"method": method, "path": path[:200], "status": status})[1:-1].replace(b"%", b"%%")
    return start.encode() + b'"event":"request","request_id":"%b",' + fields + b',"ms":%d.%03d}\n'


def _write_lines(lines: bytes) -> None:
    """Each write is short enough for a pipe to keep it whole, so that the lines of several workers never mix."""
    start = 0
    while start < len(lines):
        end = lines.rfind(b"\n", start, start + select.PIPE_BUF) + 1 or lines.index(b"\n", start) + 1
        _write(lines[start:end])
        start = end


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
