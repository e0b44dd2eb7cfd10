"""A version is the file `<name>/<number>.npz`. It counts from the moment that the journal lists it."""

import re
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from time import monotonic
from typing import Any, Literal, NamedTuple
from weakref import WeakValueDictionary

from logitd.common.errors import Conflict, Damaged, InvalidInput, NotFound, Unavailable, listed, quoted
from logitd.model.file import npz
from logitd.model.names import DEFAULT, NAME, parse_reference
from logitd.model.record import Message, Record
from logitd.model.reports import views
from logitd.store import activation
from logitd.store.files import open_files
from logitd.store.journal import Journal, State

Activation = bool | Literal["auto"]

_LOCK_SECONDS = 3
_SUGGESTIONS = 8
_SUGGESTION_SECONDS = 30
_BRIEF = ("created", "target", "classes", "rows", "metrics")


@dataclass(frozen=True, eq=False)
class Version:
    name: str
    number: int
    record: Record
    lineage: str = ""

    @cached_property
    def reference(self) -> str:
        return f"{self.name}@{self.number}"


class Resolved(NamedTuple):
    version: Version
    is_outdated: Callable[[], bool] | None  # None where asking would take a round trip


class Store:
    """Every call reads the store, so it sees all that has been acknowledged, by any process."""

    def __init__(self, location: str) -> None:
        self.files = open_files(location)
        self._journal = Journal(self.files)
        self._in_use: WeakValueDictionary[tuple[str, int, str], Version] = WeakValueDictionary()
        self._publish_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        # A cache of every version in the last listing. A smaller one would always miss, as a listing visits all.
        self._briefs: dict[tuple[str, int, str], dict[str, Any]] = {}
        self._suggested: tuple[float, list[str]] = (0.0, [])  # until when they are kept, and the names

    def get(self, reference: str) -> Version:
        return self.resolve(reference).version

    def resolve(self, reference: str, on_answer: Callable[[], None] = lambda: None) -> Resolved:
        """`on_answer` is called once the store has said which version it is, before that is loaded."""
        name, wanted = parse_reference(reference)
        head = self._journal.head(name)
        on_answer()
        while True:
            try:
                version = self._load(name, self._number(name, wanted, head.state), head.state.lineage)
                return Resolved(version, self._journal.watch(name, head))
            except Damaged:  # or deleted just now
                before, head = head, self._journal.head(name)
                if head == before:
                    raise

    def export(self, version: Version) -> bytes:
        """The model file, as stored."""
        data = self._read(version.name, version.number)
        _open(version.reference, data)
        return data

    def summary(self, version: Version) -> dict[str, Any]:
        identity = _identity(version.name, version.number, self.live(version.name))
        view = identity | views.summary(version.record)
        return view | {"warnings": activation.shown_warnings(view["warnings"], view["live"])}

    def listing(self) -> list[dict[str, Any]]:
        """Every version, in brief. What is damaged has a `problem` instead of its details."""
        entries, briefs = [], {}
        for name in self._folders():
            try:
                state = self._journal.head(name).state
            except Damaged as error:
                identity = {"model": name, "name": name, "version": None, "live": False}
                entries.append(identity | {"problem": error.detail})
                continue
            for number in state.numbers:
                key = (name, number, state.lineage)
                try:
                    details = briefs[key] = self._briefs.get(key) or self._brief(*key)
                except Damaged as error:
                    if self._state(name).has_deleted(number):  # deleted just now
                        continue
                    details = {"problem": error.detail}
                entries.append(_identity(name, number, state.live) | details)
        self._briefs = briefs
        return entries

    def _suggestions(self) -> list[str]:
        """A few models' names, for a message. In a bucket they take many requests, so they are kept a while."""
        expires, names = self._suggested
        if not (self.files.is_remote and monotonic() < expires):
            names = list(islice(filter(self._has_versions, self._folders()), _SUGGESTIONS + 1))
            self._suggested = (monotonic() + _SUGGESTION_SECONDS, names)
        return names

    def _has_versions(self, name: str) -> bool:
        with suppress(Damaged):
            return bool(self.numbers(name))
        return False

    def numbers(self, name: str) -> list[int]:
        return self._state(name).numbers

    def live(self, name: str) -> int | None:
        return self._state(name).live

    def publish(self, name: str, record: Record, activate: Activation) -> Version:
        """Store the next version of `name`, and make it live if `activate` says so."""
        record = activation.with_fresh_verdict(record)
        # The lock only saves work, since each race that a writer loses costs it an upload. So nobody waits long.
        lock = self._publish_locks.setdefault(name, threading.Lock())
        with ExitStack() as stack:
            if lock.acquire(timeout=_LOCK_SECONDS):
                stack.callback(lock.release)
            return self._publish(name, record, activate)

    def _publish(self, name: str, record: Record, activate: Activation) -> Version:
        state, number = self._journal.begin(_plain_name(name)), 0
        while True:
            # `_in_use` keeps a version only while it is held, so `live` spares the commit a second load.
            live = self._to_be_replaced(name, activate, state)
            warning = _hold_back_warning(live, record)
            stored = record.reporting(warnings=[*record.report.warnings, warning]) if warning else record
            data = npz.to_bytes(stored)
            npz.from_bytes(data)  # acknowledge only what can be opened again
            number = max(number, state.last + 1)
            while not self.files.create(_key(name, number), data):
                number += 1
            version = Version(name, number, stored, state.lineage)
            if self._commit(version, False if warning else activate):
                return version
            state = self._state(name)

    def _commit(self, version: Version, activate: Activation) -> bool:
        """False if another writer got in the way."""
        name, number = version.name, version.number

        def add(state: State) -> State | None:
            is_taken = state.has(number) or state.has_deleted(number)
            if is_taken or _hold_back_warning(self._to_be_replaced(name, activate, state), version.record):
                return None
            overtaken = number < (state.live or 0)
            return state.with_version(number).with_live(number if activate and not overtaken else state.live)

        try:
            committed = self._journal.change(name, add) is not None
        except Unavailable:
            self._remove_uncommitted(name, number)
            raise
        if not committed:
            self._remove_uncommitted(name, number)
        return committed

    def _remove_uncommitted(self, name: str, number: int) -> None:
        """On S3 the file stays: a commit that timed out may still land, and two writers can send equal bytes."""
        state = self._state(name)
        if state.has_deleted(number) or not (state.has(number) or self.files.is_remote):
            self.files.remove(_key(name, number))

    def _to_be_replaced(self, name: str, activate: Activation, state: State) -> Version | None:
        """The live version, if a new one must be fit to take its place."""
        if activate != "auto" or name == DEFAULT or state.live is None:
            return None
        try:
            return self._load(name, state.live, state.lineage)
        except Damaged:  # a damaged version has no clients to break
            return None

    def promote(self, name: str, number: int) -> Version:
        """Make a version live, be it newer or older. A damaged one is refused."""
        version = self.get(f"{_plain_name(name)}@{number}")
        self._journal.change(name, lambda state: state.with_live(self._number(name, number, state)))
        return version

    def delete(self, reference: str) -> None:
        name, wanted = parse_reference(reference)
        number = self._number(name, wanted, self._state(name))

        def remove(state: State) -> State:
            if self._number(name, number, state) == state.live and len(state.numbers) > 1:
                raise Conflict(
                    "version_is_live",
                    f"{name}@{number} is live. Make another version live first, or delete the others first.",
                )
            return state.without_version(number)

        self._journal.change(name, remove)
        self.files.remove(_key(name, number))

    def _state(self, name: str) -> State:
        return self._journal.head(_plain_name(name)).state

    def _folders(self) -> list[str]:
        return sorted(name for name in self.files.names("") if re.fullmatch(NAME, name))

    def _number(self, name: str, wanted: int | None, state: State) -> int:
        """The number of the wanted version, or of the live one."""
        number = wanted or state.live
        if number and state.has(number):
            return number
        if numbers := state.numbers:
            known = f"Its versions are {listed([f'{name}@{number}' for number in reversed(numbers)])}."
        elif names := [other for other in self._suggestions() if other != name]:
            more = " and more" if names[_SUGGESTIONS:] else ""
            known = f"The models are {listed(names[:_SUGGESTIONS])}{more}; name one in the field model."
        else:
            known = "Train one with POST /train or logitd train."
        fault = "was deleted" if wanted and state.has_deleted(wanted) else "is not there"
        if numbers and not wanted:
            fault, known = "has no live version", f"{known} Promote one with PUT /models/{name}/live."
        raise NotFound(
            "model_not_found",
            f"The model {quoted(f'{name}@{wanted}' if wanted else name, 80)} {fault}. {known}",
        )

    def _load(self, name: str, number: int, lineage: str) -> Version:
        if (version := self._in_use.get((name, number, lineage))) is None:
            version = Version(name, number, _open(f"{name}@{number}", self._read(name, number)), lineage)
            self._in_use[name, number, lineage] = version
        return version

    def _read(self, name: str, number: int) -> bytes:
        data = self.files.read(_key(name, number))
        if data is None:
            raise _damaged(f"{name}@{number}", "Its file is missing.")
        return data

    def _brief(self, name: str, number: int, lineage: str) -> dict[str, Any]:
        summary = views.summary(self._load(name, number, lineage).record)
        return {key: summary[key] for key in _BRIEF}


def _hold_back_warning(live: Version | None, record: Record) -> Message | None:
    return activation.hold_back_warning(live.reference, live.record, record) if live else None


def _plain_name(name: str) -> str:
    """Refuses a reference with a version, which cannot be part of a key."""
    if parse_reference(name)[1]:
        raise InvalidInput(
            "invalid_reference", f"{quoted(name)} names a version. Give only the model's name."
        )
    return name


def _key(name: str, number: int) -> str:
    return f"{name}/{number}.npz"


def _identity(name: str, number: int, live: int | None) -> dict[str, Any]:
    return {"model": f"{name}@{number}", "name": name, "version": number, "live": number == live}


def _open(reference: str, data: bytes) -> Record:
    try:
        return npz.from_bytes(data)
    except npz.Unsound as error:
        raise _damaged(reference, error.detail) from None


def _damaged(reference: str, cause: str) -> Damaged:
    return Damaged(
        "damaged_model",
        f"{reference} cannot be served. {cause} Restore the file, or make another version live.",
    )
