"""`Files` in an S3 bucket."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

from obstore.exceptions import AlreadyExistsError, GenericError
from obstore.store import S3Store

from logitd.common import s3
from logitd.common.errors import Unavailable

_RENEW_SECONDS = 3
_LEASE = timedelta(seconds=20)
_CONFLICT_ATTEMPTS = 10
_TIMEOUT = "15min"  # of one transfer: enough for the largest model at 0.6 MB a second
_SMALL_BYTES = 4096  # such as a journal entry or a lease, which take no time to send
_reporting = partial(s3.reporting, "The model store")


class Bucket:
    is_remote = True

    def __init__(self, url: str) -> None:
        with _reporting():
            self._store = s3.connect(url, _TIMEOUT)
        self._url, self._has_conditional_writes = url, False

    @cached_property
    def _uploader(self) -> S3Store:
        return s3.connect(self._url, _TIMEOUT, for_uploads=True)

    def _client_for(self, data: bytes) -> S3Store:
        """A small write soon gives up on a silent store. A large one gets no answer until it is all sent."""
        return self._store if len(data) <= _SMALL_BYTES else self._uploader

    @_reporting()
    def create(self, key: str, data: bytes) -> bool:
        self._require_conditional_writes()
        for _ in range(_CONFLICT_ATTEMPTS):
            try:
                self._client_for(data).put(key, data, mode="create")
            except (AlreadyExistsError, GenericError) as error:
                # Only the key can tell who won. A retried write can collide with itself, two at once can both
                # be turned away, and a store that queues the writers of one key can keep some past the timeout.
                if (found := self.read(key)) is not None:
                    return found == data
                if not isinstance(error, AlreadyExistsError):
                    raise
            else:
                return True
        raise Unavailable("store_unavailable", "The model store keeps reporting conflicts. Try again.")

    def _require_conditional_writes(self) -> None:
        """A store that ignores If-None-Match would let one version overwrite another."""
        if self._has_conditional_writes:
            return
        key = f".conditional-writes-{secrets.token_hex(8)}"  # unique, so that no other process writes it
        try:
            for _ in range(2):
                self._store.put(key, b"1", mode="create")
        except AlreadyExistsError:
            self._has_conditional_writes = True
        with suppress(Unavailable):
            self.remove(key)
        if not self._has_conditional_writes:
            raise Unavailable(
                "store_unsuitable",
                "The model store ignores If-None-Match, so versions could be lost. Use one with conditional writes.",
            )

    @_reporting()
    def write(self, key: str, data: bytes) -> None:
        self._client_for(data).put(key, data)

    @_reporting()
    def read(self, key: str) -> bytes | None:
        try:
            return bytes(self._store.get(key).bytes())
        except FileNotFoundError:
            return None

    @_reporting()
    def remove(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(key)

    @_reporting()
    def names(self, prefix: str) -> list[str]:
        found = self._store.list_with_delimiter(prefix or None)
        paths = [*found["common_prefixes"], *(entry["path"] for entry in found["objects"])]
        return [path.rpartition("/")[2] for path in paths]

    def watch(self, key: str) -> None:
        return None

    @contextmanager
    def hold(self, key: str) -> Iterator[None]:
        """A lease: the key is written again and again, and counts while it is recent."""
        released = threading.Event()

        def renew() -> None:
            while not released.wait(_RENEW_SECONDS):
                with suppress(Unavailable):
                    self.write(key, b"held")

        self.write(key, b"held")
        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            yield
        finally:
            released.set()
            renewing.join()
            self.remove(key)

    @_reporting()
    def is_held(self, key: str) -> bool:
        try:
            return datetime.now(UTC) - self._store.head(key)["last_modified"] < _LEASE
        except FileNotFoundError:
            return False

    def tidy(self) -> None:
        """An interrupted upload leaves nothing."""
