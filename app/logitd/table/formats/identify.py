"""What kind of file this is, and what reads it. The content decides, never the name."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from logitd.common.errors import InvalidInput, quoted
from logitd.common.limits import Limits
from logitd.table.formats.archives import GZIP, ZIP, gunzip, unzip
from logitd.table.formats.delimited.cuts import read_range
from logitd.table.formats.grid import Grid
from logitd.table.formats.json_lines import read_json_lines
from logitd.table.formats.other_formats import refuse_other_format
from logitd.table.formats.parquet import read_parquet
from logitd.table.formats.workbook import read_workbook
from logitd.table.options import ReadOptions
from logitd.table.refusals import check_size, no_rows, not_a_table

Format = Literal["text", "Parquet", "xlsx", "JSON lines"]

PARQUET = b"PAR1"
# Each gives the file's rows in grids of about so many bytes. Delimited text is cut before it is read.
READERS: dict[Format, Callable[[Path, ReadOptions, Limits, float], Iterator[Grid]]] = {
    "Parquet": read_parquet,
    "xlsx": read_workbook,
    "JSON lines": read_json_lines,
}

# Also after a byte-order mark, or after comments, which the reader then names.
_JSON_OBJECT = re.compile(rb'(?:[\xef\xbb\xbf\xfe\xff\0\s]|(?:#|//|```)[^\r\n]*+)*+\{[\0 \t]*"')
_START_BYTES = 2**16
_MOST_WRAPPINGS = 3
_UNUSABLE_FIELDS: dict[Format, tuple[str, ...]] = {
    "text": (),
    "xlsx": ("delimiter", "encoding", "quoting"),
    "Parquet": ("delimiter", "encoding", "quoting", "skip_rows", "header"),
    "JSON lines": ("delimiter", "quoting", "skip_rows", "header"),
}


def identify(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> tuple[Path, Format]:
    """The file, unpacked if it is gzipped or zipped, and its format. Refuses options that do not fit that."""
    if options.decimal not in (None, ".", ","):
        raise InvalidInput("invalid_decimal", f"decimal is {quoted(options.decimal)}. Use '.' or ','.")
    check_size(path.stat().st_size, limits)
    for depth in range(_MOST_WRAPPINGS + 1):
        start, target = read_range(path, 0, _START_BYTES), scratch / f"unpacked-{depth}"
        if start.startswith(GZIP):
            path = gunzip(path, target, limits)
        elif start.startswith(ZIP) and unzip(path, target, limits):
            path = target
        else:
            file_format = _format(start)
            _refuse_unusable_fields(file_format, options)
            return path, file_format
    raise not_a_table("it is packed many times over, so unpack it first")


def _format(start: bytes) -> Format:
    if not start:
        raise no_rows()
    if start.startswith(ZIP):
        return "xlsx"
    # Text can start with these letters too, as PAR1 is a gene; Parquet goes on in binary.
    if start.startswith(PARQUET) and not start[:6].replace(b"\t", b" ").decode("latin-1").isprintable():
        return "Parquet"
    refuse_other_format(start)
    return "JSON lines" if _JSON_OBJECT.match(start) else "text"


def _refuse_unusable_fields(file_format: Format, options: ReadOptions) -> None:
    is_given = {"quoting": options.quoting is not None, "skip_rows": bool(options.skip_rows)}
    if not options.known_names:  # or else these may be meant for the training file beside this one
        is_given |= {
            "delimiter": options.delimiter is not None,
            "encoding": options.encoding is not None,
            "header": options.header is False,
        }
    for field in _UNUSABLE_FIELDS[file_format]:
        if is_given.get(field):
            raise InvalidInput(
                "field_not_applicable", f"{field} does not apply to a file in {file_format}. Leave it out."
            )
