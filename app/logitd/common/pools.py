"""The threads that reading and fitting share."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from typing import Literal, TypeVar

from logitd.common import machine

T = TypeVar("T")
R = TypeVar("R")
Work = Literal["blocks", "parts"]


@cache
def n_threads() -> int:
    """The cores that the process has when this is first called."""
    return machine.cores()


@cache
def pool(of: Work) -> ThreadPoolExecutor:
    """Work on a part waits for the work on its blocks, so each has threads of its own."""
    return ThreadPoolExecutor(n_threads(), thread_name_prefix=f"logitd-{of}")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on every core, in order. The context carries NumPy's error state to the threads."""
    if len(items) == 1 or n_threads() == 1:
        return map(work, items)
    context = copy_context()
    return pool("blocks").map(lambda item: context.copy().run(work, item), items)


def ahead(
    work: Callable[[T], R], items: Iterable[T], of: Work, most: int | None = None
) -> Generator[R, None, None]:
    """As `map`, on threads. Only `most` items are under way at a time, as they or their results may be large."""
    first = list(islice(items := iter(items), 2))
    is_alone, items = len(first) < 2, chain(iter(first), items)
    del first  # or its items would be held to the end
    if is_alone or n_threads() == 1:
        yield from map(work, items)
        return
    pending, most = deque[Future[R]](), most or n_threads() + 1
    try:
        for item in items:
            if len(pending) == most:
                yield pending.popleft().result()
            pending.append(pool(of).submit(copy_context().run, work, item))
        while pending:
            yield pending.popleft().result()
    finally:
        wait(pending)  # The caller may be about to remove the files that they use.
