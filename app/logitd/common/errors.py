"""What logitd tells its users: errors that stop a request, and notices that do not.

Every text names the cause and the remedy. `code` is stable, so programs can branch on it.
HTTP statuses are chosen at the edge, in `logitd.api`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypedDict


class BadCell(TypedDict):
    row: int | None  # from 0, or None if the whole column is at fault
    feature: str | None  # None if the whole row is
    code: str


class LogitdError(Exception):
    def __init__(self, code: str, detail: str, errors: Sequence[BadCell] = ()) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.errors = errors

    def __str__(self) -> str:
        return self.detail


class InvalidInput(LogitdError, ValueError):
    """A file, field or value cannot be used as it stands."""


class TooLarge(LogitdError):
    """More bytes than a limit allows."""


class NotFound(LogitdError):
    """No such model, version or job."""


class Conflict(LogitdError):
    """The request is sound, but not in the state that things are in."""


class Unavailable(LogitdError):
    """The request is sound, but the service cannot carry it out now."""


class Damaged(Unavailable):
    """A stored file is not as it was written."""


@contextmanager
def blaming(origin: str | None) -> Iterator[None]:
    """Says which of several files an error is about. An upload needs no name, so its origin is None."""
    try:
        yield
    except (InvalidInput, TooLarge) as error:
        if not origin:
            raise
        raise type(error)(error.code, about(origin, error.detail), error.errors) from None


def about(origin: str | None, message: str) -> str:
    return f"In {origin}: {message}" if origin else message


class Notice(TypedDict):
    code: str
    message: str


def quoted(value: object, width: int = 60) -> str:
    """A user's value, cut short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(values: Sequence[object], most: int = 8) -> str:
    """The first few of a user's values, and a count of the rest."""
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest
