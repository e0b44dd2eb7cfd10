"""The versions that one worker keeps in memory, and how it learns that a reference has moved on.

In a folder, every request looks for the journal's next entry, which is one system call. On S3 that would
be a round trip, so what is known is checked again twice a second, and at once when a worker of this service
has renewed the change token. That a reference is absent from S3 is remembered in the same way.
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

_FRESH_SECONDS = 0.5  # an older entry is served, and checked in the background
_STALE_SECONDS = 1.5  # an older entry is served only after a check
_STORE_TIMEOUT_SECONDS = 1.0  # a store that is silent for longer counts as down


class ChangeToken:
    """Random bytes that the workers share. A worker that changes the store replaces them."""

    def __init__(self, shared_folder: Path | None) -> None:
        flags = os.O_RDWR | os.O_CREAT
        self._file = os.open(shared_folder / "token", flags, 0o600) if shared_folder else None
        self.renew()

    def renew(self) -> None:
        self._token = os.urandom(8)
        if self._file is not None:
            os.pwrite(self._file, self._token, 0)

    def read(self) -> bytes:
        return self._token if self._file is None else os.pread(self._file, 8, 0)


@dataclass(slots=True)
class _CacheEntry:
    version: Version
    is_outdated: Callable[[], bool]
    size: int
    checked: float
    used: float
    is_store_down: bool = False  # the last check got no answer


class _Check(NamedTuple):
    task: asyncio.Task[Version | LogitdError]
    started: float
    answered: Event  # set when the store has named the version; loading it may then take long


class _Miss(NamedTuple):
    code: str
    detail: str
    checked: float
    token: bytes


class VersionCache:
    """For the event loop's thread only."""

    def __init__(self, store: Store, settings: Settings, on_failure: Callable[[str, str], None]) -> None:
        self._store, self._on_failure = store, on_failure
        self._max_bytes = settings.cache_mb * MB
        self.change_token = ChangeToken(settings.shared_folder)
        self._entries: dict[str, _CacheEntry] = {}
        self._checks: dict[str, _Check] = {}
        self._misses: dict[str, _Miss] = {}

    async def find(self, reference: str) -> Version:
        return self.cached(reference) or await self._fetch(reference)

    def cached(self, reference: str) -> Version | None:
        """The version, if it can be served with no wait."""
        if (entry := self._entries.get(reference)) is None:
            return None
        now = entry.used = monotonic()
        age = now - entry.checked
        if not entry.is_store_down and (age > _STALE_SECONDS or entry.is_outdated()):
            return None
        if age > _FRESH_SECONDS:
            self._check(reference)
        return entry.version

    async def _fetch(self, reference: str) -> Version:
        """What the store says now, or what it last said if it is down."""
        asked, miss = monotonic(), self._misses.get(reference)
        if miss and asked - miss.checked < _FRESH_SECONDS and miss.token == self.change_token.read():
            raise NotFound(miss.code, miss.detail)
        while True:  # a check that began before this call may have missed a change
            check = self._check(reference)
            entry = self._entries.get(reference)
            if entry and self._store.files.is_remote:
                await asyncio.wait([check.task], timeout=_STORE_TIMEOUT_SECONDS)
                if not (check.task.done() or check.answered.is_set()):
                    entry.is_store_down = True
                    return entry.version
            outcome = await asyncio.shield(check.task)
            if check.started >= asked:
                if isinstance(outcome, LogitdError):
                    raise type(outcome)(outcome.code, outcome.detail)
                return outcome
            if version := self.cached(reference):
                return version

    def _check(self, reference: str) -> _Check:
        if reference not in self._checks:
            answered = Event()
            task = asyncio.create_task(self._resolve(reference, answered))
            self._checks[reference] = _Check(task, monotonic(), answered)
        return self._checks[reference]

    async def _resolve(self, reference: str, answered: Event) -> Version | LogitdError:
        started, token = monotonic(), self.change_token.read()
        try:
            version, is_outdated = await asyncio.to_thread(self._store.resolve, reference, answered.set)
        except LogitdError as error:
            if isinstance(error, NotFound) and self._store.files.is_remote:
                # Old misses are dropped, or requests for ever new names would fill the memory.
                oldest = monotonic() - _FRESH_SECONDS
                self._misses = {key: miss for key, miss in self._misses.items() if miss.checked > oldest}
                self._misses[reference] = _Miss(error.code, error.detail, started, token)
            return self._after_failure(reference, error)
        finally:
            del self._checks[reference]
        is_outdated = is_outdated or (lambda: self.change_token.read() != token)
        known = self._entries.get(reference)
        size = known.size if known and known.version is version else _size(version.record)
        self._entries[reference] = _CacheEntry(version, is_outdated, size, started, started)
        if not known or size > known.size:
            self._evict(reference)
        return version

    def _after_failure(self, reference: str, error: LogitdError) -> Version | LogitdError:
        entry = self._entries.get(reference)
        if entry and isinstance(error, Unavailable):
            self._on_failure(entry.version.name, error.code)
            if not isinstance(error, Damaged):
                entry.is_store_down, entry.checked = True, monotonic()
                return entry.version
        self._entries.pop(reference, None)
        return error

    def _evict(self, newest: str) -> None:
        """The least recently used go first. The newest stays even if it alone is over the bound."""
        excess = sum(entry.size for entry in self._entries.values()) - self._max_bytes
        for reference in sorted(self._entries.keys() - {newest}, key=lambda key: self._entries[key].used):
            if excess > 0:
                excess -= self._entries.pop(reference).size


def _size(record: Record) -> int:
    """Bytes in memory, roughly: the arrays, and the Python objects that go with each term and feature."""
    model, encoding, counts = record.model, record.model.encoding, record.evaluation.counts
    arrays = record.trace.thetas.nbytes + 3 * model.theta.nbytes + (5 * counts.scores.nbytes if counts else 0)
    text = sum(len(level) for feature in encoding.categorical for level in feature.levels)
    objects = 700 * encoding.layout.n_terms + 3000 * len(encoding.names) + 20_000 * len(model.target.classes)
    return arrays + 4 * text + objects
