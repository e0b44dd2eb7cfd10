"""Whether 1,234 and 1.234 are about one or a thousand, in a given file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from logitd.table.options import ReadOptions


@dataclass
class DecimalMark:
    options: ReadOptions
    delimiter: str | None
    find_marks: Callable[[], set[str]]  # those that the file's numbers prove

    @cached_property
    def of_file(self) -> str | None:
        return self.options.decimal or _sole(self.find_marks()) or self.options.known_decimal

    @property
    def used(self) -> str:
        return self.of_file or "."

    @property
    def usual(self) -> str | None:
        """Files have semicolons mostly because the comma is taken, so there nothing can be assumed."""
        return None if self.delimiter == ";" else "."

    def of_column(self, proven: set[str]) -> str | None:
        """The user's word, then what the column proves, then what the file does."""
        return self.options.decimal or (_sole(proven) if proven else self.of_file)


def _sole(marks: set[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None
