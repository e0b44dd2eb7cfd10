"""Our own threads run one block each, so BLAS is held to one thread while they work."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from logitd.common.pools import n_threads, pool

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` on every core, in order. The context carries NumPy's error state to the threads."""
    if len(items) == 1 or n_threads() == 1:
        return map(work, items)
    context = copy_context()
    return pool("blocks").map(lambda item: context.copy().run(work, item), items)


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


_lock = threading.Lock()
_saved_threads: list[list[int]] = []  # per running fit, the thread count of each library as it began


@contextmanager
def fitting() -> Iterator[None]:
    """One BLAS thread, and no floating-point warnings: the solvers test for overflow themselves.

    The BLAS limit is process-wide, so of several concurrent fits the last to leave restores what the first saw.
    """
    with _lock:
        # threadpoolctl's `limit` would do this, but it costs a small fit 5% of its time.
        _saved_threads.append([library.get_num_threads() for library in _blas_libraries()])
        for library in _blas_libraries():
            library.set_num_threads(1)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with _lock:
            for library, count in zip(_blas_libraries(), _saved_threads.pop(), strict=True):
                library.set_num_threads(count)
