"""What kind of file this is. The content decides, never the name."""

import gzip
import zlib
from pathlib import Path
from typing import Literal

from logitd.errors import InvalidInput, quoted
from logitd.limits import Limits
from logitd.table.options import ReadOptions
from logitd.table.refusals import check_size, damaged, no_rows

Format = Literal["text", "Parquet", "xlsx"]

GZIP, PARQUET, ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"


def identify(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> tuple[Path, Format]:
    """The file, unpacked if it is gzipped, and its format. Refuses options that do not fit that."""
    if options.decimal not in (None, ".", ","):
        raise InvalidInput("invalid_decimal", f"decimal is {quoted(options.decimal)}. Use '.' or ','.")
    check_size(path.stat().st_size, limits)
    if _signature(path).startswith(GZIP):
        path = _gunzip(path, scratch / "unzipped", limits)
    signature = _signature(path)
    if not signature:
        raise no_rows()
    if signature.startswith(ZIP):
        _refuse_unusable("an xlsx file", options, "delimiter", "encoding")
        return path, "xlsx"
    # Text can start with these letters too, as PAR1 is a gene; Parquet goes on in binary.
    if signature.startswith(PARQUET) and not signature.replace(b"\t", b" ").decode("latin-1").isprintable():
        _refuse_unusable("a Parquet file", options, "delimiter", "encoding")
        return path, "Parquet"
    return path, "text"


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(6)


def _gunzip(source: Path, target: Path, limits: Limits) -> Path:
    try:
        with gzip.open(source) as packed, target.open("wb") as unpacked:
            while block := packed.read(2**20):
                check_size(unpacked.tell() + len(block), limits)
                unpacked.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged("gzip") from error
    return target


def _refuse_unusable(what: str, options: ReadOptions, *fields: str) -> None:
    if options.known_names:  # the fields may be meant for the training file beside this one
        return
    for field in fields:
        if getattr(options, field) is not None:
            raise InvalidInput("field_not_applicable", f"{field} does not apply to {what}. Leave it out.")
