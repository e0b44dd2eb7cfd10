"""Uploads: a multipart form, or a body that is the file itself.

Files stream to a temporary folder, which is removed however the request ends.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qsl

from fastapi import Request
from python_multipart.decoders import Base64Decoder, QuotedPrintableDecoder
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from logitd.api.http.body import chunks
from logitd.api.runtime.worker import worker_of
from logitd.common.errors import InvalidInput, quoted
from logitd.processes.scratch import needing_space, scratch_folder

_MAX_FIELDS = 200
_MAX_FIELD_BYTES = 2**20
_BATCH_BYTES = 2**20
_DECODERS = {b"base64": Base64Decoder, b"quoted-printable": QuotedPrintableDecoder}
_USAGE = (
    "Send a multipart form (curl -F file=@data.csv), or the file as the body (curl --data-binary @data.csv)."
)
_URLENCODED = b"application/x-www-form-urlencoded"
_FIRST_FIELD = re.compile(rb"&*[\w%]+[=&]")
_LINE_END_OR_BINARY = re.compile(rb"[\x00-\x08\n-\x1f]")
_LONGEST_LINE = 2**22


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
    """Fields may also come in the query string, as they must if the body is the file."""
    media_type, options = parse_options_header(request.headers.get("content-type"))
    media_type = media_type.lower()
    if media_type == b"application/json":  # likelier to be fields or one row than a table
        raise _no_file(
            "The request has no file, and fields cannot be JSON. JSON lines are application/jsonl."
        )
    resources = ExitStack()
    try:
        with needing_space():
            form = Form(resources.enter_context(scratch_folder()), resources)
            if is_multipart := media_type == b"multipart/form-data":
                await _read_multipart(request, options.get(b"boundary"), form, file_names)
            else:
                await _read_raw(request, form, media_type == _URLENCODED)
            for name, value in request.query_params.multi_items():
                earlier = form.fields.get(name, "")
                if value and earlier and value != earlier:
                    raise _given_twice(name)
                form.fields[name] = value or earlier
            if not (is_multipart or form.files or "source" in form.fields):
                raise _no_file()
            yield form
    except FormParserError as error:
        raise InvalidInput(
            "invalid_form", f"The form cannot be read: {quoted(error, 100)}. {_USAGE}"
        ) from None
    finally:
        await asyncio.to_thread(resources.close)  # removing a large file takes a while


def _given_twice(name: str) -> InvalidInput:
    return InvalidInput(
        "invalid_field", f"The field {quoted(name)} is given twice. Give it once, or as a comma list."
    )


def _no_file(cause: str = "The request has no file.") -> InvalidInput:
    return InvalidInput("missing_file", f"{cause} {_USAGE}")


async def _read_raw(request: Request, form: Form, is_urlencoded: bool) -> None:
    """curl calls any body URL-encoded. HTTP libraries do so for a form that has no file, as with `source`."""
    with (path := form.folder / "body").open("w+b") as file:
        await _receive(request, file.writelines)
        file.seek(0)
        start = file.read(_LONGEST_LINE) if is_urlencoded else file.read(1)
    fields = _urlencoded_fields(start) if is_urlencoded else {}
    if fields and ("source" in fields or request.query_params.get("source")):
        form.fields.update(fields)
    elif is_urlencoded and start and not _LINE_END_OR_BINARY.search(start):
        raise _no_file("The request has no file, only one line of text. curl -d drops a file's line ends.")
    elif start:
        form.files["file"] = path


def _urlencoded_fields(body: bytes) -> dict[str, str]:
    """Empty unless the body starts as a form does, since a table's cells may hold URLs with such fields."""
    pairs = []
    if len(body) <= _MAX_FIELD_BYTES and _FIRST_FIELD.match(body):
        with suppress(ValueError):
            pairs = parse_qsl(
                body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS
            )
    fields: dict[str, str] = {}
    for name, value in pairs:
        if name in fields:
            raise _given_twice(name)
        fields[name] = value
    return fields


async def _read_multipart(
    request: Request, boundary: bytes | None, form: Form, file_names: tuple[str, ...]
) -> None:
    if boundary is None:
        raise FormParserError("its Content-Type names no boundary")
    with closing(_FormParser(boundary, form, file_names)) as parser:
        await _receive(request, parser.write)
    if not parser.has_ended:
        raise FormParserError("it is cut off before its closing boundary")


async def _receive(request: Request, write: Callable[[list[bytes]], None]) -> None:
    """A thread writes a large body while more of it arrives, so that predictions never wait for the disk."""
    batch, size, writing = list[bytes](), 0, None
    try:
        async for chunk in chunks(request, worker_of(request).settings.max_upload_mb, "LOGITD_MAX_UPLOAD_MB"):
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


class _FormParser:
    """Fills a form as its body arrives. It must always be closed.

    python-multipart's own `FormParser` cannot close a file whose part never ends, so its disk space stays in use.
    """

    def __init__(self, boundary: bytes, form: Form, file_names: tuple[str, ...]) -> None:
        self.has_ended = False
        self._form, self._file_names, self._seen = form, file_names, set[str]()
        self._headers: dict[bytes, bytes] = {}
        self._header_name, self._header_value = bytearray(), bytearray()
        self._content: IO[bytes] = BytesIO()
        self._decoder: Any = None
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_field": lambda data, start, end: self._header_name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._header_value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._start_content,
                "on_part_data": self._add_content,
                "on_part_end": self._end_part,
                "on_end": self._end_form,
            },
        )

    def write(self, batch: list[bytes]) -> None:
        for chunk in batch:
            self._parser.write(chunk)

    def close(self) -> None:
        self._content.close()

    def _end_header(self) -> None:
        self._headers[bytes(self._header_name).lower()] = bytes(self._header_value).strip(b" \t")
        self._header_name.clear()
        self._header_value.clear()

    def _start_content(self) -> None:
        _, options = parse_options_header(self._headers.get(b"content-disposition"))
        if b"name" not in options:
            raise FormParserError("a part has no name in its Content-Disposition")
        if len(self._seen) >= _MAX_FIELDS:
            raise FormParserError(f"it has over {_MAX_FIELDS} fields")
        self._name, self._file_name = options[b"name"].decode(errors="replace"), options.get(b"filename")
        self._path = self._form.folder / f"part-{len(self._seen) + 1}"
        self._content = BytesIO() if self._file_name is None else self._path.open("wb")
        decoder = _DECODERS.get(self._headers.get(b"content-transfer-encoding", b"").lower())
        self._decoder = decoder(self._content) if decoder else None

    def _add_content(self, data: bytes, start: int, end: int) -> None:
        (self._decoder or self._content).write(data[start:end])
        if self._file_name is None and self._content.tell() > _MAX_FIELD_BYTES:
            raise FormParserError(f"a field is over {_MAX_FIELD_BYTES:,} bytes")

    def _end_part(self) -> None:
        if self._decoder:
            self._decoder.finalize()
        name, text = self._name, self._content.getvalue() if isinstance(self._content, BytesIO) else None
        self.close()
        if name in self._seen:
            raise _given_twice(name)
        self._seen.add(name)
        if text is None:
            if name not in self._file_names:
                allowed = " and ".join(self._file_names)
                raise InvalidInput("unknown_field", f"{quoted(name)} takes no file; only {allowed} do.")
            # Where no file was chosen, a browser sends a part with no name and no content.
            if self._file_name or self._path.stat().st_size:
                self._form.files[name] = self._path
        elif name not in self._file_names:
            try:
                self._form.fields[name] = text.decode()
            except UnicodeDecodeError:
                detail = f"The field {quoted(name)} is not UTF-8. Encode it as UTF-8."
                raise InvalidInput("invalid_field", detail) from None
        elif text:
            raise InvalidInput("missing_file", f"The field {name} holds text, not a file. {_USAGE}")

    def _end_form(self) -> None:
        self.has_ended = True
