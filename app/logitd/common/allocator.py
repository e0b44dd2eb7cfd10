"""Has the C library's allocator keep freed memory for the next block or run of rows, or give it back."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


@cache
def reuse_freed_memory() -> None:
    """For the rest of the process. These are the highest limits that glibc reaches by itself.

    Under lower ones, each temporary array needs new pages. Dask sets the lowest, at which a pass over the rows is up
    to four times slower.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**26)


def give_back_freed_memory() -> None:
    """By itself, glibc gives back only the end of a heap, and would keep all the arrays of many short shards."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
