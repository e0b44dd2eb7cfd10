"""A cached property for objects that threads work on side by side."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

T = TypeVar("T")


class cached_property(functools.cached_property[T]):
    """Without the lock that all instances of a class share before Python 3.12, which makes threads take turns.

    As in later Pythons, two threads that ask one instance at once may both run the function.
    """

    def __init__(self, func: Callable[[Any], T]) -> None:
        super().__init__(func)
        self.lock = nullcontext()
