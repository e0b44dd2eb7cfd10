"""Which versions of a name there are, and which is live.

Each change is the next file `<name>/journal/<serial>.json`, and holds the whole state. Only one writer
can create that file, so changes have one order with no lock, on a folder and on S3 alike.
"""

import re
import secrets
from collections.abc import Callable, Iterable
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from logitd.common.errors import Damaged
from logitd.store.files import Files

VersionNumber = Annotated[int, Field(ge=1, lt=10**7)]
NumberRanges = list[tuple[VersionNumber, VersionNumber]]  # first and last of each, which keeps an entry small


class State(BaseModel):
    model_config = ConfigDict(frozen=True)

    lineage: str = ""  # tells this model from an earlier one whose folder was removed by hand
    live: VersionNumber | None = None
    versions: NumberRanges = []
    deleted: NumberRanges = []
    writer: str = ""  # makes each entry unique, so that its writer can recognise it

    @property
    def numbers(self) -> list[int]:
        return _numbers(self.versions)

    @property
    def last(self) -> int:
        return max((last for _, last in self.versions + self.deleted), default=0)

    def has(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.versions)

    def has_deleted(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.deleted)

    def with_version(self, number: int) -> "State":
        return self.model_copy(update={"versions": _ranges([*self.numbers, number])})

    def with_live(self, number: int | None) -> "State":
        return self.model_copy(update={"live": number})

    def without_version(self, number: int) -> "State":
        versions = _ranges(set(self.numbers) - {number})
        deleted = _ranges([*_numbers(self.deleted), number])
        live = None if self.live == number else self.live
        return self.model_copy(update={"live": live, "versions": versions, "deleted": deleted})


class Head(NamedTuple):
    serial: int
    state: State


class Journal:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._serials: dict[str, int] = {}  # the latest seen, to read on from

    def head(self, name: str) -> Head:
        """The state now."""
        serial = self._serials.get(name, 0)
        entry = self._files.read(_key(name, serial)) if serial else None
        if entry is None:
            # Model files are listed first: any that a running training wrote has a journal by then.
            names = self._files.names(name)
            entries = self._files.names(f"{name}/journal") if names else []
            found, serial = _matching(names, "npz"), max(_matching(entries, "json"), default=0)
            if not serial:  # files put there by hand
                self._serials.pop(name, None)
                return Head(0, State(live=max(found, default=None), versions=_ranges(found)))
            entry = self._files.read(_key(name, serial))
        while (later := self._files.read(_key(name, serial + 1))) is not None:
            serial, entry = serial + 1, later
        self._serials[name] = serial
        try:
            return Head(serial, State.model_validate_json(entry or b""))
        except ValidationError:
            raise Damaged(
                "damaged_model",
                f"{_key(name, serial)} in the store is damaged. Restore it, or remove it to undo that change.",
            ) from None

    def begin(self, name: str) -> State:
        """The state, recorded, so that a file written from now on counts only once it is committed."""
        serial, state = self.head(name)
        if not serial:
            lineage = "" if state.versions else secrets.token_hex(8)
            self._append(name, 1, state.model_copy(update={"lineage": lineage}))
            return self.head(name).state
        return state

    def change(self, name: str, change: Callable[[State], State | None]) -> State | None:
        """Commit `change` of the latest state. It is asked again if another writer came first."""
        while True:
            serial, state = self.head(name)
            changed = change(state)
            if changed is None or changed == state or self._append(name, serial + 1, changed):
                return changed

    def watch(self, name: str, head: Head) -> Callable[[], bool] | None:
        """A test of whether `head` has been superseded."""
        return self._files.watch(_key(name, head.serial + 1))

    def _append(self, name: str, serial: int, state: State) -> bool:
        entry = state.model_copy(update={"writer": secrets.token_hex(8)}).model_dump_json()
        return self._files.create(_key(name, serial), entry.encode())


def _key(name: str, serial: int) -> str:
    return f"{name}/journal/{serial}.json"


def _matching(names: list[str], suffix: str) -> list[int]:
    pattern = re.compile(rf"([1-9][0-9]{{0,6}})\.{suffix}")
    return [int(match[1]) for match in map(pattern.fullmatch, names) if match]


def _ranges(numbers: Iterable[int]) -> NumberRanges:
    ranges: NumberRanges = []
    for number in sorted(numbers):
        first = ranges.pop()[0] if ranges and ranges[-1][1] == number - 1 else number
        ranges.append((first, number))
    return ranges


def _numbers(ranges: NumberRanges) -> list[int]:
    return [number for first, last in ranges for number in range(first, last + 1)]
