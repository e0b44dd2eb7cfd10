"""A client of a running service."""

import io
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, Self
from urllib.parse import quote

import httpx

from logitd.common.errors import BadCell, LogitdError, Unavailable, quoted
from logitd.common.progress import Progress, no_progress
from logitd.model.names import DEFAULT
from logitd.python.predictor import Predictor
from logitd.python.rows import Result, RowsLike, as_file, as_form

_CELLS_PER_REQUEST = 250_000  # far below the service's default limit on JSON
_JSON_BODY = {"Content-Type": "application/json"}
_SAME_IN_EACH_BATCH = ("classes", "baseline")  # the other lists of an answer are joined


class ServiceError(LogitdError):
    """A refusal, in the service's own words. `code` is stable, `status` is HTTP's, and `errors` are the bad cells."""

    def __init__(self, code: str, detail: str, status: int = 0, errors: Sequence[BadCell] = ()) -> None:
        super().__init__(code, detail, errors)
        self.status = status


class Client(Predictor):
    """`model` is the name to train under and to ask, unless a call gives another.

    `url` and `api_key` default to LOGITD_URL and LOGITD_API_KEY.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, model: str = DEFAULT, timeout: float = 600
    ) -> None:
        url = url or os.environ.get("LOGITD_URL") or "http://127.0.0.1:8000"
        key = api_key or os.environ.get("LOGITD_API_KEY")
        self.url, self.model = url if "://" in url else f"http://{url}", model
        headers = {b"Authorization": f"Bearer {key.strip()}".encode()} if key else {}
        timeouts = httpx.Timeout(timeout, connect=10)
        with self._connection_errors():
            self._http = httpx.Client(base_url=self.url, headers=headers, timeout=timeouts)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_http"):
            self.close()

    def train(
        self,
        rows: RowsLike = None,
        *,
        test_file: RowsLike = None,
        wait: bool = True,
        progress: Progress = no_progress,
        **fields: Any,
    ) -> Result:
        """The new version's summary, or with `wait=False` a job. An interrupt cancels the training."""
        fields = {"name": self.model.partition("@")[0]} | fields | {"wait": False}
        with _upload({"file": rows, "test_file": test_file}, fields, progress) as form:
            job = self._json("POST", "/train", **form)
        if not wait:
            return job
        try:
            return self.wait(job, progress)
        except KeyboardInterrupt:
            with suppress(LogitdError):
                self.cancel(job)
            raise

    def wait(self, job: Result | str, progress: Progress = no_progress) -> Result:
        """The summary that a job, or its id, ends with."""
        started = time.monotonic()
        while (state := self.job(job))["status"] in ("queued", "running"):
            progress(state["stage"], state["progress"])
            time.sleep(min(0.005 + (time.monotonic() - started) / 20, 0.5))  # at most a twentieth late
        if state["status"] == "succeeded":
            return dict(state["result"])
        error = state["error"]
        raise ServiceError(error["code"], error["detail"], error["status"])

    def job(self, job: Result | str) -> Result:
        return self._json("GET", _job_path(job))

    def cancel(self, job: Result | str) -> Result:
        return self._json("DELETE", _job_path(job))

    def metrics(self, rows: RowsLike = None, *, progress: Progress = no_progress, **fields: Any) -> Result:
        """Quality on the model's test rows; or on the labelled rows given, with their drift and any `against`."""
        if rows is None:
            return self._json("GET", "/metrics", params=as_form(self._with_model(fields)))
        with _upload({"file": self._with_names(rows, fields)}, self._with_model(fields), progress) as form:
            return self._json("POST", "/metrics", **form)

    def score_into(
        self, rows: RowsLike, file: IO[bytes], *, progress: Progress = no_progress, **fields: Any
    ) -> Result:
        with (
            _upload({"file": self._with_names(rows, fields)}, self._with_model(fields), progress) as form,
            self._request("POST", "/score", **form) as reply,
        ):
            for chunk in reply.iter_bytes():
                file.write(chunk)
        threshold = reply.headers.get("Logitd-Threshold")
        return {
            "model": reply.headers["Logitd-Model"],
            "rows": int(reply.headers["Logitd-Rows"]),
            "threshold": float(threshold) if threshold else None,
            "escaped_cells": int(reply.headers["Logitd-Escaped-Cells"]),
            "warnings": json.loads(reply.headers["Logitd-Warnings"]),
        }

    def models(self) -> list[Result]:
        """Every version of every model, in brief."""
        return list(self._json("GET", "/models")["models"])

    def summary(self, model: str | None = None) -> Result:
        return self._json("GET", self._path(model))

    def coefficients(self, model: str | None = None) -> Result:
        return self._json("GET", self._path(model) + "/coefficients")

    def history(self, model: str | None = None) -> Result:
        return self._json("GET", self._path(model) + "/history")

    def effects(self, model: str | None = None) -> Result:
        return self._json("GET", self._path(model) + "/effects")

    def scorecard(self, model: str | None = None) -> Result:
        """The bins and points of a model that was trained with `expand="bins"`."""
        return self._json("GET", self._path(model) + "/scorecard")

    def scorecard_csv(self, model: str | None = None) -> str:
        return self._download(self._path(model) + "/scorecard", {"format": "csv"}).decode()

    def schema(self, model: str | None = None) -> Result:
        """The JSON Schema of one row."""
        return self._json("GET", self._path(model) + "/schema")

    def compatibility(self, model: str, against: str | None = None) -> Result:
        """What the clients of the live version, or of `against`, would notice if this one were promoted."""
        return self._json("GET", self._path(model) + "/compatibility", params=as_form({"against": against}))

    def drift(self, model: str | None = None, **fields: Any) -> Result:
        return self._json("GET", self._path(model) + "/drift", params=as_form(fields))

    def promote(self, name: str, version: int) -> Result:
        """Make a version the live one. An earlier version rolls back."""
        return self._json("PUT", self._path(name) + "/live", json={"version": version})

    def delete(self, model: str) -> None:
        with self._request("DELETE", f"/models/{quote(model, safe='@')}"):
            pass

    def exported(self, model: str | None = None, **fields: Any) -> bytes:
        return self._download(self._path(model) + "/export", fields)

    def _answer(self, route: str, rows: list[Any], fields: dict[str, Any]) -> Result:
        """Send the rows in batches. The version that answers the first batch answers them all."""
        size = max(_CELLS_PER_REQUEST // max(len(rows[0]), 1), 1) if rows else 1
        fields, joined, start = self._with_model(fields), Result(), 0
        while start < len(rows) or not joined:
            batch = rows[start : start + size]
            body = json.dumps(fields | {"features": batch}, default=float)
            try:
                part = self._json("POST", f"/{route}", content=body, headers=_JSON_BODY)
            except ServiceError as error:
                # Only the service knows how large an answer will be. It refuses before doing any work.
                if error.code == "answer_too_large" and len(batch) > 1:
                    size = max(len(batch) // 4, 1)
                    continue
                if start == 0:
                    raise
                detail = f"Counting from row {start:,}: {error}"
                cells = [_moved_down(cell, start) for cell in error.errors]
                raise ServiceError(error.code, detail, error.status, cells) from None
            fields["model"] = part["model"]
            for key, entries in joined.items():
                if isinstance(entries, list) and key not in _SAME_IN_EACH_BATCH:
                    entries += part[key]
            joined, start = joined or part, start + size
        return joined

    def _feature_names(self, fields: dict[str, Any]) -> list[str]:
        return [feature["name"] for feature in self.summary(fields.get("model"))["features"]]

    def _with_model(self, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"model": fields.get("model") or self.model}

    def _path(self, model: str | None) -> str:
        return f"/models/{quote(model or self.model, safe='@')}"

    def _download(self, path: str, fields: dict[str, Any]) -> bytes:
        with self._request("GET", path, params=as_form(fields)) as reply:
            return reply.read()

    def _json(self, method: str, path: str, **request: Any) -> Result:
        with self._request(method, path, **request) as reply:
            reply.read()
        try:
            return dict(reply.json())
        except (ValueError, TypeError):
            raise self._unexpected(reply) from None

    @contextmanager
    def _request(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        with self._connection_errors(), self._http.stream(method, path, **request) as reply:
            if not reply.is_success:
                reply.read()
                try:
                    problem = reply.json()
                    code, detail = problem["code"], problem["detail"]
                    error = ServiceError(code, detail, reply.status_code, problem.get("errors", ()))
                except (ValueError, KeyError, TypeError):
                    error = self._unexpected(reply)
                raise error
            yield reply

    @contextmanager
    def _connection_errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.RequestError, httpx.InvalidURL) as error:
            cause = str(error) or type(error).__name__
            remedy = "Check the address, and that logitd serve runs there."
            raise Unavailable("unreachable", f"No answer from {self.url} ({cause}). {remedy}") from error

    def _unexpected(self, reply: httpx.Response) -> ServiceError:
        detail = (
            f"{self.url} answered {reply.status_code}, but not as logitd does: {quoted(reply.text, 100)}. "
            "Check the address, and any proxy on the way."
        )
        return ServiceError("unexpected_answer", detail, reply.status_code)


def _moved_down(cell: BadCell, n_rows: int) -> BadCell:
    return cell if cell["row"] is None else {**cell, "row": cell["row"] + n_rows}


def _job_path(job: Result | str) -> str:
    return f"/jobs/{quote(job if isinstance(job, str) else job['id'], safe='')}"


class _ProgressFile(io.FileIO):
    """A file that reports how much of it has been sent."""

    progress: Progress

    def read(self, size: int | None = -1, /) -> bytes:
        chunk, total = super().read(size), os.fstat(self.fileno()).st_size
        if chunk:
            self.progress("uploading", self.tell() / total)
        else:
            self.progress("waiting", 0.0)
        return chunk


@contextmanager
def _upload(
    tables: Mapping[str, RowsLike], fields: Mapping[str, Any], progress: Progress
) -> Iterator[dict[str, Any]]:
    """httpx's arguments for a multipart form. Files are streamed from disk."""
    with ExitStack() as stack:
        parts: dict[str, Any] = {}
        dialects = []
        for name, rows in tables.items():
            if rows is not None:
                path, dialect = stack.enter_context(as_file(rows, fields))
                file = stack.enter_context(_ProgressFile(path))
                file.progress = progress
                parts[name] = (name, file)
                dialects.append(dialect)
        # The same fields apply to both files, so only what their dialects agree on is sent.
        shared = dict(dialects[0].items() & dialects[-1].items()) if dialects else {}
        yield {"files": {name: (None, text) for name, text in as_form(shared | dict(fields)).items()} | parts}
