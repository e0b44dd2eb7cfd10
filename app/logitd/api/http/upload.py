"""Multipart forms. Files stream to a temporary folder that is gone however the request ends."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from logitd.api.http.body import chunks
from logitd.api.http.multipart import MOST_FIELDS, Part, PartReader
from logitd.api.runtime.service import service_of
from logitd.common.errors import InvalidInput, TooLarge, quoted
from logitd.processes.scratch import needing_space, scratch_folder

_BATCH_BYTES = 2**20
_USAGE = "Send a multipart form, as in: curl -F file=@data.csv"


@dataclass
class Form:
    folder: Path
    resources: ExitStack  # removes the folder; a job that outlives the request takes it over
    fields: dict[str, str] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)

    @property
    def file(self) -> Path:
        if "file" not in self.files:
            raise InvalidInput("missing_file", f"The field file is missing. {_USAGE}")
        return self.files["file"]


@asynccontextmanager
async def read_form(request: Request, *file_names: str) -> AsyncIterator[Form]:
    """Fields may also come in the query string."""
    content_type = request.headers.get("content-type", "").lower()
    is_multipart = content_type.startswith("multipart/form-data")
    if not is_multipart and not content_type.startswith("application/x-www-form-urlencoded"):
        raise _no_file()
    resources = ExitStack()
    try:
        with needing_space():
            form = Form(resources.enter_context(scratch_folder()), resources)
            await (_receive(request, form, file_names) if is_multipart else _receive_fields(request, form))
            _add_query(request, form)
            yield form
    except FormParserError as error:
        raise InvalidInput(
            "invalid_form", f"The form cannot be read: {quoted(error, 100)}. {_USAGE}"
        ) from None
    finally:
        await asyncio.to_thread(resources.close)  # removing a large file takes a while


def _add_query(request: Request, form: Form) -> None:
    for name, value in request.query_params.multi_items():
        if value and (form.fields.get(name) or value) != value:
            raise _given_twice(name)
        form.fields[name] = value or form.fields.get(name, "")


def _given_twice(name: str) -> InvalidInput:
    return InvalidInput(
        "invalid_field", f"The field {quoted(name)} is given twice. Use one, or a comma list."
    )


def _no_file() -> InvalidInput:
    return InvalidInput("missing_file", f"The request has no file. {_USAGE}")


async def _receive_fields(request: Request, form: Form) -> None:
    """HTTP libraries send a form that has no file, as with `source`, URL-encoded. So does `curl -d @file`."""
    try:
        body = b"".join([chunk async for chunk in chunks(request, 1, "")])
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=MOST_FIELDS)
    except InvalidInput:  # a ValueError too, but one that names its own cause
        raise
    except (TooLarge, ValueError):
        raise _no_file() from None
    form.fields.update(pairs)
    if "source" not in form.fields or len(form.fields) < len(pairs):
        raise _no_file()


async def _receive(request: Request, form: Form, file_names: tuple[str, ...]) -> None:
    seen = set[str]()

    def on_part(part: Part) -> None:
        name, file_name, content = part
        if name in seen:
            raise _given_twice(name)
        seen.add(name)
        if isinstance(content, Path):
            if name not in file_names:
                raise InvalidInput(
                    "unknown_field", f"{quoted(name)} takes no file; only {' and '.join(file_names)} do."
                )
            if file_name or content.stat().st_size:  # a browser sends a nameless, empty part for no file
                form.files[name] = content
        elif name not in file_names:
            try:
                form.fields[name] = content.decode()
            except UnicodeDecodeError:
                raise InvalidInput(
                    "invalid_field", f"The field {quoted(name)} is not UTF-8. Send it so."
                ) from None
        elif content:
            raise InvalidInput("missing_file", f"The field {name} holds text, not a file. {_USAGE}")

    _, options = parse_options_header(request.headers["content-type"])
    if b"boundary" not in options:
        raise FormParserError("its Content-Type names no boundary")
    body = chunks(request, service_of(request).settings.max_upload_mb, "LOGITD_MAX_UPLOAD_MB")
    with closing(PartReader(options[b"boundary"], form.folder, on_part)) as parser:
        await _feed(parser, body)
    if not parser.has_ended:
        raise FormParserError("it is cut off before its closing boundary")


async def _feed(parser: PartReader, body: AsyncIterator[bytes]) -> None:
    """A large body is written by a thread while more arrives, so that predictions never wait for the disk."""

    def write(batch: list[bytes]) -> None:
        for chunk in batch:
            parser.write(chunk)

    batch, size, writing = list[bytes](), 0, None
    try:
        async for chunk in body:
            batch.append(chunk)
            if (size := size + len(chunk)) >= _BATCH_BYTES:
                if writing:
                    await writing
                writing = asyncio.get_running_loop().run_in_executor(None, write, batch)
                batch, size = [], 0
    finally:
        if writing:
            await writing
    write(batch)
