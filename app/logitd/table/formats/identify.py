"""What kind of file this is, once it is unpacked, and what reads it. The content decides, never the name."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Literal

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.common.limits import Limits
from logitd.table.formats.delimited.splitting import read_range
from logitd.table.formats.grid import Grid
from logitd.table.formats.json_lines import read_json_lines
from logitd.table.formats.libsvm.recognise import NAMES, is_libsvm
from logitd.table.formats.parquet import read_parquet
from logitd.table.formats.workbook import read_workbook
from logitd.table.options import DIALECT_FIELDS, ReadOptions
from logitd.table.refusals import check_size, damaged, no_rows, not_a_table, refuse_other_format, unsupported

Format = Literal["text", "Parquet", "xlsx", "JSON lines", "LIBSVM"]

PARQUET = b"PAR1"
GZIP = b"\x1f\x8b"
ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # the second starts an archive of nothing
ZIP_ERRORS = (zipfile.BadZipFile, EOFError, zlib.error, UnicodeError, NotImplementedError, OverflowError)

# What operating systems add to an archive, and the notes that come with a data set.
_NO_TABLE = re.compile(
    r"(?:^|/)(?:__MACOSX/|\.[^./]|~\$|_SUCCESS$|Thumbs\.db$|desktop\.ini$)"
    r"|(?:^|/)(?:read_?me|licen[cs]e)(?:\.txt)?$|\.(?:md|pdf|names|docx?|html?)$",
    re.IGNORECASE,
)
_OTHER_DOCUMENTS = {
    "xl/workbook.bin": "an Excel binary workbook (xlsb)",
    "META-INF/manifest.xml": "an OpenDocument file (ods)",
    "Index/Document.iwa": "a Numbers file",
    "word/document.xml": "a Word document",
}

# Each gives the file's rows in grids of about so many bytes. Delimited text and LIBSVM are cut before they are read.
READERS: dict[Format, Callable[[Path, ReadOptions, Limits, float], Iterator[Grid]]] = {
    "Parquet": read_parquet,
    "xlsx": read_workbook,
    "JSON lines": read_json_lines,
}

# Also after a byte-order mark, or after comments, which the reader then names.
JSON_OBJECT = re.compile(rb'(?:[\xef\xbb\xbf\xfe\xff\0\s]|(?:#|//|```)[^\r\n]*+)*+\{[\0 \t]*"')
_START_BYTES = 2**16
_MOST_WRAPPINGS = 3
_UNUSABLE_FIELDS: dict[Format, tuple[str, ...]] = {
    "text": (),
    "xlsx": ("delimiter", "encoding", "quoting"),
    "Parquet": DIALECT_FIELDS,
    "JSON lines": ("delimiter", "quoting", "skip_rows", "header"),
    "LIBSVM": DIALECT_FIELDS,
}


def identify(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> tuple[Path, Format]:
    """The file, unpacked if it is gzipped or zipped, and its format. Refuses options that do not fit that."""
    if options.decimal not in (None, ".", ","):
        raise InvalidInput("invalid_decimal", f"decimal is {quoted(options.decimal)}. Use '.' or ','.")
    check_size(path.stat().st_size, limits)
    for depth in range(_MOST_WRAPPINGS + 1):
        start, target = read_range(path, 0, _START_BYTES), scratch / f"unpacked-{depth}"
        if not _unpack(path, start, target, limits):
            file_format = _format(start, options)
            _refuse_unusable_fields(file_format, options)
            return path, file_format
        path = target
    raise not_a_table("it is packed many times over, so unpack it first")


def _unpack(source: Path, start: bytes, target: Path, limits: Limits) -> bool:
    """False if the file is not packed. An xlsx workbook is a zip archive too, but stays as it is."""
    try:
        if start.startswith(GZIP):
            _copy(gzip.GzipFile(source), target, limits)
            return True
        if start.startswith(ZIP):
            with zipfile.ZipFile(source) as archive:
                if member := table_in(archive):
                    check_size(member.file_size, limits)
                    _copy(archive.open(member), target, limits)
                    return True
    except (gzip.BadGzipFile, *ZIP_ERRORS) as error:
        raise damaged("gzip" if start.startswith(GZIP) else "xlsx or zip") from error
    return False


def _copy(packed: BufferedIOBase | IO[bytes], target: Path, limits: Limits) -> None:
    with packed, target.open("wb") as unpacked:
        while chunk := packed.read(2**20):
            check_size(unpacked.tell() + len(chunk), limits)
            unpacked.write(chunk)


def table_in(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    """The archive's one table, or None for an xlsx workbook."""
    members, names = archive.infolist(), set(archive.namelist())
    if any(member.header_offset < 0 for member in members):
        raise zipfile.BadZipFile
    # Python unpacks the other methods with no bound on the memory that a small file takes.
    methods = {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
    if methods or any(member.flag_bits & 1 for member in members):
        raise unsupported("a zip archive with a password or a rare compression", "Unpack it first")
    if "xl/workbook.xml" in names:
        return None
    for name in names.intersection(_OTHER_DOCUMENTS):
        raise unsupported(_OTHER_DOCUMENTS[name], "Save the table as xlsx or CSV")
    tables = [m for m in members if m.file_size and not _NO_TABLE.search(m.filename)]
    if len(tables) > 1:
        raise InvalidInput(
            "several_tables",
            f"The zip archive holds {len(tables):,} files: {listed([m.filename for m in tables])}. "
            "Send the one that is the table, or an archive of it alone.",
        )
    if not tables:
        raise no_rows()
    return tables[0]


def _format(start: bytes, options: ReadOptions) -> Format:
    if not start:
        raise no_rows()
    if start.startswith(ZIP):
        return "xlsx"
    # Text can start with these letters too, as PAR1 is a gene; Parquet goes on in binary.
    if start.startswith(PARQUET) and not start[:6].replace(b"\t", b" ").decode("latin-1").isprintable():
        return "Parquet"
    refuse_other_format(start)
    if is_libsvm(start, is_expected=set(options.known_names) == set(NAMES)):
        return "LIBSVM"
    return "JSON lines" if JSON_OBJECT.match(start) else "text"


def _refuse_unusable_fields(file_format: Format, options: ReadOptions) -> None:
    is_given = {"quoting": options.quoting is not None, "skip_rows": bool(options.skip_rows)}
    if not options.is_for_model:  # Otherwise these may be meant for the training file beside this one.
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
