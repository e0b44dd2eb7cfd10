"""The bad cells of a request or a file. Reading goes on past one, so that a refusal can list them all."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from logitd.common.errors import BadCell, InvalidInput

MOST_FAULTS = 100


class _Fault(NamedTuple):
    code: str
    error: InvalidInput | None  # Only the first of a run is put into words, since that can be slow.


class Faults:
    """A cell keeps the first fault found in it. A row that is bad as a whole has no bad cells besides."""

    def __init__(self, names: Iterable[str]) -> None:
        """`names` are the features, in the order in which a row's cells are listed."""
        self.first_row = 0  # of the piece that is being read
        self._names = names
        self._found: dict[tuple[int, str | None], _Fault] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    @property
    def is_full(self) -> bool:
        """Whether the faults of later rows would not be listed."""
        return len(self._found) >= MOST_FAULTS

    def add(self, rows: Iterable[int], feature: str | None, error: InvalidInput, code: str = "") -> None:
        """`rows` rise, and `error` tells of the first. `code` is the cells', if that is not the error's."""
        for place, row in enumerate(islice(rows, MOST_FAULTS)):
            if not self.has(row, feature):
                self._found[self.first_row + row, feature] = _Fault(
                    code or error.code, None if place else error
                )

    def has(self, row: int, feature: str | None) -> bool:
        row += self.first_row
        return (row, feature) in self._found or (row, None) in self._found

    def refuse(self, are_columns: bool = False) -> None:
        """Raises the first fault in reading order, if there is any, with the list of all.

        `are_columns` says that one row was read to stand for all, so that its faults are whole columns'.
        """
        if self._found:
            cells = self._in_order()
            first = next(error for cell in cells if (error := self._found[cell].error))
            errors = [
                BadCell(row=None if are_columns else row, feature=name, code=self._found[row, name].code)
                for row, name in cells[:MOST_FAULTS]
            ]
            raise InvalidInput(first.code, first.detail, errors)

    def _in_order(self) -> list[tuple[int, str | None]]:
        places: dict[str | None, int] = {name: place for place, name in enumerate(self._names)}
        return sorted(self._found, key=lambda cell: (cell[0], places.get(cell[1], -1)))
