"""Unpacking a gzip file, or a zip archive of one table, within the size limit."""

import gzip
import re
import zipfile
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from logitd.common.errors import InvalidInput, listed
from logitd.common.limits import Limits
from logitd.table.formats.other_formats import unsupported
from logitd.table.refusals import check_size, damaged, no_rows

GZIP = b"\x1f\x8b"
ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # the second starts an archive of nothing
ZIP_ERRORS = (
    zipfile.BadZipFile,
    EOFError,
    zlib.error,
    UnicodeDecodeError,
    NotImplementedError,
    OverflowError,
)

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


def gunzip(source: Path, target: Path, limits: Limits) -> Path:
    try:
        with gzip.open(source) as packed:
            _copy(packed, target, limits)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged("gzip") from error
    return target


def unzip(source: Path, target: Path, limits: Limits) -> bool:
    """False, with nothing unpacked, if the archive is an xlsx workbook."""
    try:
        with zipfile.ZipFile(source) as archive:
            if (member := table_in(archive)) is None:
                return False
            check_size(member.file_size, limits)
            with archive.open(member) as packed:
                _copy(packed, target, limits)
    except ZIP_ERRORS as error:
        raise damaged("xlsx or zip") from error
    return True


def table_in(archive: zipfile.ZipFile) -> zipfile.ZipInfo | None:
    """The archive's one table, or None for an xlsx workbook."""
    members, names = archive.infolist(), set(archive.namelist())
    if any(member.header_offset < 0 for member in members):
        raise zipfile.BadZipFile
    # Python unpacks the other methods with no bound on the memory that a small file takes.
    if any(
        m.flag_bits & 1 or m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members
    ):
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


def _copy(packed: BufferedIOBase | IO[bytes], target: Path, limits: Limits) -> None:
    with target.open("wb") as unpacked:
        while block := packed.read(2**20):
            check_size(unpacked.tell() + len(block), limits)
            unpacked.write(block)
