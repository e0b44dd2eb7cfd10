"""The versions that one worker keeps in memory, and how it learns that a reference has moved on.

In a folder, every request looks for the journal's next entry, which is one system call. On S3 that would
be a round trip, so what is known is checked again twice a second, and at once when the bell says that a
worker of this service changed something. That a reference is absent from S3 is remembered in the same way.
"""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from time import monotonic
from typing import NamedTuple

from logitd.common.errors import Damaged, LogitdError, NotFound, Unavailable
from logitd.common.settings import MB, Settings
from logitd.model.record import Record
from logitd.store.store import Store, Version

_FRESH_SECONDS = 0.5  # then it is checked behind the request
_STALE_SECONDS = 1.5  # then the request waits for the check
_PATIENCE_SECONDS = 1.0  # with a store that does not say whether anything changed


class Bell:
    """A few bytes that the workers share, and that each change replaces."""

    def __init__(self, shared_folder: Path | None) -> None:
        self._file = os.open(shared_folder / "bell", os.O_RDWR | os.O_CREAT, 0o600) if shared_folder else None
        self.ring()

    def ring(self) -> None:
        self._tone = os.urandom(8)
        if self._file is not None:
            os.pwrite(self._file, self._tone, 0)

    def tone(self) -> bytes:
        return self._tone if self._file is None else os.pread(self._file, 8, 0)


@dataclass(slots=True)
class _Entry:
    version: Version
    is_outdated: Callable[[], bool]
    size: int
    checked: float
    used: float
    cut_off: bool = False  # the last check got no answer


class _Check(NamedTuple):
    task: asyncio.Task[Version | LogitdError]
    started: float
    answered: Event  # only the loading is left, which may rightly take long


class _Miss(NamedTuple):
    code: str
    detail: str
    checked: float
    tone: bytes


class Loaded:
    """For the event loop's thread only."""

    def __init__(self, store: Store, settings: Settings, on_failure: Callable[[str, str], None]) -> None:
        self._store, self._on_failure = store, on_failure
        self._room = settings.cache_mb * MB
        self.bell = Bell(settings.shared_folder)
        self._entries: dict[str, _Entry] = {}
        self._checks: dict[str, _Check] = {}
        self._misses: dict[str, _Miss] = {}

    def at_hand(self, reference: str) -> Version | None:
        """The version, if it can be served with no wait."""
        if (entry := self._entries.get(reference)) is None:
            return None
        now = entry.used = monotonic()
        age = now - entry.checked
        if not entry.cut_off and (age > _STALE_SECONDS or entry.is_outdated()):
            return None
        if age > _FRESH_SECONDS:
            self._check(reference)
        return entry.version

    async def fetch(self, reference: str) -> Version:
        """What the store says now, or what it last said if it is down."""
        asked, miss = monotonic(), self._misses.get(reference)
        if miss and asked - miss.checked < _FRESH_SECONDS and miss.tone == self.bell.tone():
            raise NotFound(miss.code, miss.detail)
        while True:  # a check that began before the question may have missed a change
            check = self._check(reference)
            entry = self._entries.get(reference)
            if entry and self._store.files.is_remote:
                await asyncio.wait([check.task], timeout=_PATIENCE_SECONDS)
                if not (check.task.done() or check.answered.is_set()):
                    entry.cut_off = True
                    return entry.version
            outcome = await asyncio.shield(check.task)
            if check.started >= asked:
                if isinstance(outcome, LogitdError):
                    raise type(outcome)(outcome.code, outcome.detail)
                return outcome
            if version := self.at_hand(reference):
                return version

    def _check(self, reference: str) -> _Check:
        if reference not in self._checks:
            answered = Event()
            task = asyncio.create_task(self._resolve(reference, answered))
            self._checks[reference] = _Check(task, monotonic(), answered)
        return self._checks[reference]

    async def _resolve(self, reference: str, answered: Event) -> Version | LogitdError:
        started, tone = monotonic(), self.bell.tone()
        try:
            version, is_outdated = await asyncio.to_thread(self._store.resolve, reference, answered.set)
        except LogitdError as error:
            if isinstance(error, NotFound) and self._store.files.is_remote:
                self._remember(reference, _Miss(error.code, error.detail, started, tone))
            return self._after_failure(reference, error)
        finally:
            del self._checks[reference]
        is_outdated = is_outdated or (lambda: self.bell.tone() != tone)
        known = self._entries.get(reference)
        size = known.size if known and known.version is version else _size(version.record)
        self._entries[reference] = _Entry(version, is_outdated, size, started, started)
        if not known or size > known.size:
            self._make_room(reference)
        return version

    def _remember(self, reference: str, miss: _Miss) -> None:
        """Old misses go, so that requests for ever new names take no more memory."""
        oldest = monotonic() - _FRESH_SECONDS
        self._misses = {own: kept for own, kept in self._misses.items() if kept.checked > oldest}
        self._misses[reference] = miss

    def _after_failure(self, reference: str, error: LogitdError) -> Version | LogitdError:
        entry = self._entries.get(reference)
        if entry and isinstance(error, Unavailable):
            self._on_failure(entry.version.name, error.code)
            if not isinstance(error, Damaged):
                entry.cut_off, entry.checked = True, monotonic()
                return entry.version
        self._entries.pop(reference, None)
        return error

    def _make_room(self, newest: str) -> None:
        """The least recently used go first. The newest stays even if it alone is over the bound."""
        excess = sum(entry.size for entry in self._entries.values()) - self._room
        for reference in sorted(self._entries.keys() - {newest}, key=lambda own: self._entries[own].used):
            if excess > 0:
                excess -= self._entries.pop(reference).size


def _size(record: Record) -> int:
    """Bytes in memory, roughly: the arrays, and the Python objects that go with each term and feature."""
    encoding, counts = record.model.encoding, record.evaluation.counts
    arrays = (
        record.trace.thetas.nbytes
        + 3 * record.model.theta.nbytes
        + (5 * counts.scores.nbytes if counts else 0)
    )
    text = sum(len(level) for feature in encoding.categorical for level in feature.levels)
    objects = (
        700 * encoding.layout.n_terms
        + 3000 * len(encoding.features)
        + 20_000 * len(record.model.target.classes)
    )
    return arrays + 4 * text + objects
