"""Our own threads run one block each, so BLAS is held to one thread while they work."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


_lock = threading.Lock()
_saved_threads: list[list[int]] = []  # per running fit, the thread count of each library as it began


@contextmanager
def fitting() -> Iterator[None]:
    """One BLAS thread, and no floating-point warnings: the solvers test for overflow themselves."""
    with one_blas_thread(), np.errstate(all="ignore"):
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Others would compete with ours, as they spin for a while after each product.

    The BLAS limit is process-wide, so of several concurrent fits the last to leave restores what the first saw.
    """
    with _lock:
        # threadpoolctl's `limit` would do this, but it costs a small fit 5% of its time.
        _saved_threads.append([library.get_num_threads() for library in _blas_libraries()])
        for library in _blas_libraries():
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            for library, count in zip(_blas_libraries(), _saved_threads.pop(), strict=True):
                library.set_num_threads(count)
