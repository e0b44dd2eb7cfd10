"""What the readers say when they skip or refuse something, such as a file in a format that is not read."""

import re

import polars as pl

from logitd.common.errors import InvalidInput, Notice, TooLarge, plural, quoted
from logitd.common.limits import Limits

BYTES_A_CELL = 8  # what a cell of a binary format counts against the size limit
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)  # A panic is no `Exception`.
_SAS = "In SAS, write it with PROC EXPORT DBMS=CSV"
_SPSS = "In SPSS, choose File, Export, CSV Data"
# How each starts, what it is, and how to get a table from it.
_SIGNATURES = [
    (
        rb"(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+(?i:@relation)\s",
        "an ARFF file",
        "In Weka, save it as CSV; or keep the lines after @data, under a line of column names",
    ),
    # Before release 117, Stata starts with the release, the byte order and the number 1.
    (
        rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01|\x66\0\x01\0",
        "a Stata file (dta)",
        "In Stata, run export delimited",
    ),
    (rb"\$FL[23]@\(#\)|\$FL[23].{60}[\0\2\3]|\x5b\xc6\xd3\xf2|.{8}ENCRYPTEDSAV", "an SPSS file (sav)", _SPSS),
    (rb".{0,200}?SPSS PORT FILE|.{456,480}?SPSSPORT", "an SPSS portable file (por)", _SPSS),
    (rb"\0{12}\xc2\xea\x81[\x60\x63]", "a SAS file (sas7bdat)", _SAS),
    (rb"HEADER RECORD\*{7}LIB|\*\*COMPRESSED\*\*|LIB CONTROL ", "a SAS transport file (xpt)", _SAS),
    (rb"RD[ABX][23]\n|X\n\0\0\0[\2\3]", "an R data file", "In R, write it with write.csv"),
    (
        rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "an old Excel workbook (xls), or one with a password",
        "Save it as xlsx with no password",
    ),
    (rb"ARROW1\0\0|FEA1\0", "an Arrow or Feather file", "Write it as Parquet"),
    (rb"SQLite format 3\0", "a SQLite database", "Export one table as CSV"),
    (
        rb"BZh\d1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar(?:\0|  \0)",
        "an archive in bzip2, xz, zstd, 7z, rar or tar",
        "Unpack it, or pack the table with gzip or zip",
    ),
]
_FORMATS = [(re.compile(start, re.DOTALL), name, remedy) for start, name, remedy in _SIGNATURES]

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_TEXTS = {
    "one JSON document, not one JSON object a line": re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[{\]])'),
    "HTML or XML": re.compile(r"\s*<(?:!doctype|html|\?xml|table|body|head)\b", re.IGNORECASE),
    "PDF": re.compile("%PDF-"),
    "a Git LFS pointer": re.compile(r"version https://git-lfs"),
}


def skipped(code: str, noun: str, count: int, first: str) -> Notice:
    place = f"at {first}" if count == 1 else f"the first at {first}"
    return Notice(code=code, message=f"Skipped {plural(count, noun)}, {place}.")


def check_size(n_bytes: int, limits: Limits) -> None:
    if n_bytes > limits.upload_bytes:
        raise TooLarge(
            "file_too_large",
            f"Uncompressed, the file is over the limit of {limits.upload_bytes / 2**20:,.4g} MB. "
            "Send fewer rows or columns, or raise LOGITD_MAX_UPLOAD_MB.",
        )


def check_width(n_columns: int, limits: Limits) -> None:
    if n_columns > limits.columns:
        raise InvalidInput(
            "too_many_columns",
            f"The file has more than the limit of {limits.columns:,} columns. "
            "Remove some, and check that each record is a row.",
        )


def no_rows() -> InvalidInput:
    return InvalidInput("empty_file", "The file is empty: it has no rows of data. Export it again.")


def not_a_table(reason: str) -> InvalidInput:
    return InvalidInput(
        "not_a_table", f"The file is no table: {reason}. Send CSV, Parquet, xlsx, JSON lines or LIBSVM."
    )


def damaged(file_format: str) -> InvalidInput:
    return InvalidInput(
        "damaged_file",
        f"The {file_format} file is damaged or cut short. Save and send it again, or send CSV.",
    )


def wrong_encoding(first_line: int, error: UnicodeDecodeError, encoding: str) -> InvalidInput:
    """The bytes that failed to decode start within `first_line`."""
    line = first_line + error.object.count(b"\n", 0, error.start)
    return InvalidInput(
        "wrong_encoding",
        f"Line {line} is not {quoted(encoding)} text. Set encoding to the one that the file has.",
    )


def unsupported(name: str, remedy: str) -> InvalidInput:
    return InvalidInput(
        "unsupported_format",
        f"The file is {name}. {remedy}. CSV, Parquet, xlsx, JSON lines and LIBSVM are read.",
    )


def refuse_other_format(start: bytes) -> None:
    """Refuse, by its first bytes, a table in a format that is not read."""
    for pattern, name, remedy in _FORMATS:
        if pattern.match(start):
            raise unsupported(name, remedy)


def refuse_other_text(start: str) -> None:
    """Refuse, by the start of its text, a file that is plainly no table."""
    if len(_CONTROL.findall(start)) > 1 + len(start) / 20:
        raise not_a_table("it is binary (or UTF-16 with no byte-order mark, which needs encoding=utf-16-le)")
    for name, pattern in _TEXTS.items():
        if pattern.match(start):
            raise not_a_table(f"it looks like {name}")
