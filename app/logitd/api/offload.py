"""Work on a request's body, kept off the event loop when it is long."""

from collections.abc import Callable
from typing import TypeVar

from fastapi.concurrency import run_in_threadpool

_INLINE_BYTES = 2**19  # below this, the hop to a thread would be much of the cost

Result = TypeVar("Result")


async def sized_for(body: bytes, work: Callable[[], Result]) -> Result:
    return work() if len(body) <= _INLINE_BYTES else await run_in_threadpool(work)
