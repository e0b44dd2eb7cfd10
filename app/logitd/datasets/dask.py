"""Parts kept by Dask workers. If one dies, the scheduler makes its parts again from their recipes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial, reduce
from operator import call, itemgetter
from typing import Any, Generic, TypeVar

from distributed import Client, Future, KilledWorker, as_completed
from distributed.client import ClosedClientError, FutureCancelledError
from distributed.comm.core import CommClosedError

from logitd.common.allocator import reuse_freed_memory
from logitd.common.errors import LogitdError, Unavailable
from logitd.core.data.parts import PartsProgress
from logitd.core.data.rows import Sums, add_sums
from logitd.core.data.threads import fitting

T = TypeVar("T")
R = TypeVar("R")

_FAN_IN = 16  # Sums are added on the workers, in a tree, so that the driver receives few.
_CONNECT_SECONDS, _WORKER_SECONDS = 5, 10
_RETURN_SECONDS = 30  # for a worker to come back, once all are gone
_CLUSTER_ERRORS = (KilledWorker, FutureCancelledError, ClosedClientError, CommClosedError, ConnectionError)


@contextmanager
def connect(address: str) -> Iterator[Any]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise Unavailable(
            "scheduler_unreachable",
            "The Dask scheduler cannot be reached. Start it, or correct LOGITD_DASK_SCHEDULER.",
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            detail = "The Dask scheduler has no workers. Start one: dask worker."
            raise Unavailable("no_workers", detail) from None
        done = threading.Event()
        threading.Thread(target=_close_if_no_workers, args=(client, done), daemon=True).start()
        try:
            yield client
        except _Refusal as refusal:
            raise refusal.error from None
        except Exception as error:
            # A client that is closed in the middle of a call raises whatever its event loop does.
            if not isinstance(error, _CLUSTER_ERRORS) and client.status not in ("closing", "closed"):
                raise
            raise Unavailable(
                "cluster_failed",
                "The Dask scheduler or all its workers went away, or workers kept dying on one shard. "
                "Check their logs and memory.",
            ) from None
        finally:
            done.set()


def _close_if_no_workers(client: Any, done: threading.Event) -> None:
    """With no worker left, Dask would wait for ever."""
    with suppress(Exception):  # A client that has failed tells the training itself.
        while not done.wait(1):
            try:
                client.wait_for_workers(1, timeout=_RETURN_SECONDS)
            except TimeoutError:
                client.close()


class _Refusal(Exception):
    """Carries an error past the worker's log, as its message can quote a cell."""

    error: LogitdError


def _without_logging(work: Callable[..., R], *arguments: Any) -> R:
    refusal = _Refusal()
    try:
        return work(*arguments)
    except LogitdError as error:
        refusal.error = error
    raise refusal


class _Arguments:
    """Hides them from Dask, which would search them for keys and futures."""

    def __init__(self, *values: Any) -> None:
        self.values = values


class _Task:
    """One is shared by all parts, so `work` is pickled once."""

    def __init__(self, work: Callable[..., Any]) -> None:
        self._work = work

    def __call__(self, held: tuple[Any, Any], arguments: _Arguments | None = None) -> Any:
        reuse_freed_memory()
        with fitting():
            return _without_logging(self._work, held[0], *(arguments.values if arguments else ()))


def _total(*sums: Sums) -> Sums:
    return reduce(add_sums, sums)


def _item(index: int, values: Sequence[T]) -> tuple[T, None]:
    return values[index], None


@dataclass(frozen=True)
class DaskParts(Generic[T]):
    client: Any
    futures: list[Future[Any]]  # Each gives a pair: the part, and the result of the step that made it.

    @classmethod
    def made_by(cls, client: Any, makers: Sequence[Callable[[], list[T]]]) -> "DaskParts[T]":
        """Each maker runs on a worker and gives any number of parts."""
        lists = client.map(partial(_without_logging, call), makers, pure=False)
        lengths = client.gather(client.map(len, lists))
        owners = [values for values, length in zip(lists, lengths, strict=True) for _ in range(length)]
        indexes = [index for length in lengths for index in range(length)]
        futures = client.map(_item, indexes, owners, pure=False)
        return cls(client, futures)

    def __len__(self) -> int:
        return len(self.futures)

    def step(
        self,
        work: Callable[..., tuple[Any, R]],
        *each: Sequence[Any],
        progress: PartsProgress | None = None,
        is_last_use: bool = False,
    ) -> tuple["DaskParts[Any]", list[R]]:
        arguments = [_Arguments(*values) for _, *values in zip(self.futures, *each, strict=True)]
        pairs = self.client.map(_Task(work), self.futures, arguments, pure=False)
        if is_last_use:  # The scheduler keeps each until its work is done, and its recipe after that.
            self.futures.clear()
        results = self.client.map(itemgetter(1), pairs, pure=False)
        for done, future in enumerate(as_completed(results, loop=self.client.loop), 1):
            if future.status != "finished":
                break
            if progress:
                progress(done / len(pairs))
        return DaskParts(self.client, pairs), self.client.gather(results)

    def sum(self, work: Callable[[T], Sums]) -> Sums:
        sums = self.client.map(_Task(work), self.futures, pure=False)
        while len(sums) > _FAN_IN:
            groups = (sums[start : start + _FAN_IN] for start in range(0, len(sums), _FAN_IN))
            sums = [self.client.submit(_total, *group, pure=False) for group in groups]
        return _total(*self.client.gather(sums))  # type: ignore[no-any-return]

    def only(self, wanted: Sequence[bool]) -> "DaskParts[T]":
        return DaskParts(self.client, [f for f, keep in zip(self.futures, wanted, strict=True) if keep])
