"""What the caller knows about a file. Whatever is None is worked out from the content."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# The fields that say how delimited text is laid out. Parquet and LIBSVM have no use for any of them.
DIALECT_FIELDS = ("delimiter", "encoding", "quoting", "skip_rows", "header")


@dataclass(frozen=True)
class ReadOptions:
    header: bool | None = None
    delimiter: str | None = None  # one character, or a name such as "tab" or "space"
    decimal: str | None = None  # "." or ","
    encoding: str | None = None
    quoting: str | None = None  # "double", "backslash" or "none"
    skip_rows: int | None = None  # rows under the header that are not data
    missing: tuple[str, ...] = ()  # In a text column these become the empty level.
    merge_levels: bool = True
    all_bytes: int = 0  # of all the shards that the file is among
    # These are by name key.
    own_missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # markers for one column alone
    level_columns: frozenset[str] = frozenset()  # They hold levels, so 410.10 must not become a float.
    # For a file read for an existing model:
    known_names: tuple[str, ...] = ()  # its columns, which settle whether there is a header
    known_decimal: str | None = None  # its decimal mark, for a file that is ambiguous by itself

    @property
    def is_for_model(self) -> bool:
        return bool(self.known_names)
