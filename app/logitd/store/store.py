"""Versions are `<name>/<version>.npz`. Each change of the live version is the next `<name>/live/<n>`."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from logitd.errors import NotFound, listed, quoted
from logitd.model import npz, views
from logitd.model.compatibility import breaking_change
from logitd.model.names import DEFAULT, NAME, parse_reference
from logitd.model.record import Message, Record
from logitd.store.folder import Folder


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    record: Record

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.number}"


class Store:
    def __init__(self, location: str) -> None:
        self._files = Folder(Path(location).absolute())
        self._load = lru_cache(maxsize=64)(self._read)

    def get(self, reference: str) -> Version:
        name, number = parse_reference(reference)
        number = number or self.live(name)
        if number is None:
            raise self._not_found(name, reference)
        return self._load(name, number)

    def publish(self, name: str, record: Record, activate: bool | Literal["auto"]) -> Version:
        """Store a new version, and make it live if `activate` says so."""
        if activate == "auto" and name != DEFAULT and self.live(name):
            live = self.get(name)
            if change := breaking_change(live.record.model, record.model):
                activate = False
                message = (
                    f"This version was stored, but {live.reference} stays live, since {change}. "
                    "Promote it, or train with activate=true, once clients are ready."
                )
                warnings = [*record.report.warnings, Message(code="not_activated", message=message)]
                record = replace(record, report=record.report.model_copy(update={"warnings": warnings}))
        data = npz.to_bytes(record)
        number = max(self.numbers(name), default=0) + 1
        while not self._files.create(f"{name}/{number}.npz", data):
            number += 1
        if activate:
            self.set_live(name, number)
        return Version(name, number, record)

    def set_live(self, name: str, number: int) -> None:
        while not self._files.create(f"{name}/live/{self._changes(name) + 1}", str(number).encode()):
            pass

    def live(self, name: str) -> int | None:
        pointer = self._files.read(f"{name}/live/{self._changes(name)}")
        return int(pointer) if pointer else None

    def names(self) -> list[str]:
        return sorted(
            name for name in self._files.names("") if re.fullmatch(NAME, name) and self.numbers(name)
        )

    def numbers(self, name: str) -> list[int]:
        matches = (re.fullmatch(r"([1-9][0-9]*)\.npz", file) for file in self._files.names(name))
        return sorted(int(match[1]) for match in matches if match)

    def summary(self, version: Version) -> dict[str, Any]:
        live = self.live(version.name) == version.number
        head = {"model": version.reference, "name": version.name, "version": version.number, "live": live}
        return head | views.summary(version.record)

    def _changes(self, name: str) -> int:
        return max((int(file) for file in self._files.names(f"{name}/live") if file.isdecimal()), default=0)

    def _read(self, name: str, number: int) -> Version:
        data = self._files.read(f"{name}/{number}.npz")
        if data is None:
            raise self._not_found(name, f"{name}@{number}")
        return Version(name, number, npz.from_bytes(data))

    def _not_found(self, name: str, reference: str) -> NotFound:
        if numbers := self.numbers(name):
            known = f"Its versions are {listed([f'{name}@{number}' for number in reversed(numbers)])}."
        elif names := self.names():
            known = f"The models are {listed(names)}; name one in model."
        else:
            known = "Train one with POST /train."
        state = "is not there" if "@" in reference or not numbers else "has no live version"
        return NotFound("model_not_found", f"The model {quoted(reference)} {state}. {known}")
