"""What the caller knows about a file. Whatever is None is worked out from the content."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    header: bool | None = None
    delimiter: str | None = None  # one character, or a name such as "tab" or "space"
    decimal: str | None = None  # "." or ","
    encoding: str | None = None
    quoting: str | None = None  # "double", "backslash" or "none"
    skip_rows: int | None = None  # rows under the header that are not data
    missing: tuple[str, ...] = ()  # in a text column these become the empty level
    merge_levels: bool = True
    # For a file read for an existing model:
    known_names: tuple[str, ...] = ()  # its columns, which settle whether there is a header
    known_decimal: str | None = None  # its decimal mark, for a file that is ambiguous by itself
