"""What the readers of all formats say when they skip or refuse something."""

import polars as pl

from logitd.common.errors import InvalidInput, Notice, TooLarge, plural, quoted
from logitd.common.limits import Limits

BYTES_A_CELL = 8  # what a cell of a binary format counts against the size limit
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)  # A panic is no `Exception`.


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
        "not_a_table", f"The file is no table: {reason}. Send CSV, Parquet, xlsx or JSON lines."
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
