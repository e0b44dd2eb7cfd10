"""The parts of a multipart form, parsed as they arrive.

python-multipart's own `FormParser` gives no way to close a file whose part never ends, and an open file
keeps its disk space.
"""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple

from python_multipart.decoders import Base64Decoder, QuotedPrintableDecoder
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

MOST_FIELDS = 200
_FIELD_BYTES = 2**20
_DECODERS = {b"base64": Base64Decoder, b"quoted-printable": QuotedPrintableDecoder}


class Part(NamedTuple):
    name: str
    file_name: bytes | None
    content: bytes | Path  # a path for a file


class PartReader:
    """Calls `on_part` at the end of each part. Files go to `folder`. It must be closed, come what may."""

    def __init__(self, boundary: bytes, folder: Path, on_part: Callable[[Part], None]) -> None:
        self.has_ended = False
        self._folder, self._on_part, self._n_parts = folder, on_part, 0
        self._headers: dict[bytes, bytes] = {}
        self._header_name, self._header_value = bytearray(), bytearray()
        self._content: IO[bytes] = BytesIO()
        self._decoder: Any = None
        self.write = MultipartParser(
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
        ).write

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
        self._n_parts += 1
        if self._n_parts > MOST_FIELDS:
            raise FormParserError(f"it has over {MOST_FIELDS} fields")
        self._name, self._file_name = options[b"name"].decode(errors="replace"), options.get(b"filename")
        self._path = self._folder / f"part-{self._n_parts}"
        self._content = BytesIO() if self._file_name is None else self._path.open("wb")
        decoder = _DECODERS.get(self._headers.get(b"content-transfer-encoding", b"").lower())
        self._decoder = decoder(self._content) if decoder else None

    def _add_content(self, data: bytes, start: int, end: int) -> None:
        (self._decoder or self._content).write(data[start:end])
        if self._file_name is None and self._content.tell() > _FIELD_BYTES:
            raise FormParserError(f"a field is over {_FIELD_BYTES:,} bytes")

    def _end_part(self) -> None:
        if self._decoder:
            self._decoder.finalize()
        content = self._content.getvalue() if isinstance(self._content, BytesIO) else self._path
        self.close()
        self._on_part(Part(self._name, self._file_name, content))

    def _end_form(self) -> None:
        self.has_ended = True
