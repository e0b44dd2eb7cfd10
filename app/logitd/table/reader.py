"""The one way in: a file of any supported format becomes a `Table`."""

import gzip
import zlib
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from logitd.errors import InvalidInput, quoted
from logitd.limits import Limits
from logitd.table.delimited import read_delimited
from logitd.table.grid import Grid, check_size, check_width, damaged, no_rows
from logitd.table.isolation import read_isolated
from logitd.table.options import ReadOptions
from logitd.table.parquet import read_parquet
from logitd.table.table import Table
from logitd.table.workbook import read_workbook

__all__ = ["ReadOptions", "read_table"]

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"


def read_table(path: Path, options: ReadOptions = ReadOptions(), limits: Limits = Limits()) -> Table:  # noqa: B008
    """Read delimited text, Parquet or xlsx, gzipped or not. The content decides, never the name.

    The table does not refer to the file afterwards. Raises only `InvalidInput` and `TooLarge`.
    """
    if options.decimal not in (None, ".", ","):
        raise InvalidInput("invalid_decimal", f"decimal is {quoted(options.decimal)}. Use '.' or ','.")
    check_size(path.stat().st_size, limits)
    with TemporaryDirectory(prefix="logitd-") as folder:
        scratch = Path(folder)
        if _signature(path).startswith(_GZIP):
            path = _gunzip(path, scratch / "unzipped", limits)
        grid = _read_grid(path, scratch, options, limits).tidied(options)
    check_width(grid.frame.width, limits)
    return Table(grid, options)


def _read_grid(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> Grid:
    signature = _signature(path)
    if not signature:
        raise no_rows()
    if signature.startswith(_ZIP):
        _refuse_unusable("an xlsx file", options, "delimiter", "encoding")
        return read_isolated(partial(read_workbook, path, options, limits), scratch, "xlsx")
    # Text can start with these letters too, as PAR1 is a gene; Parquet goes on in binary.
    if signature.startswith(_PARQUET) and not signature.replace(b"\t", b" ").decode("latin-1").isprintable():
        _refuse_unusable("a Parquet file", options, "delimiter", "encoding")
        return read_isolated(partial(read_parquet, path, options, limits), scratch, "Parquet")
    return read_delimited(path, scratch, options, limits)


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
