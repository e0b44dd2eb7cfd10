"""A worker's helper processes of one role. More are started when tasks overlap."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Generic

from logitd.common.settings import Settings
from logitd.processes.helper import FromHelper, Helper, Role, ToHelper

_LONG_TASK_SECONDS = 0.5  # after such a task, a process holds memory that only its end gives back
_IDLE_SECONDS = 10


class Pool(Generic[ToHelper, FromHelper]):
    def __init__(self, role: Role, settings: Settings, slots: asyncio.Semaphore, keeps_one: bool) -> None:
        """If it `keeps_one`, a process stays warm from the first use on."""
        self._role, self._settings, self._keeps_one = role, settings, keeps_one
        self._slots = slots
        self._replacing = asyncio.Lock()  # so that a task waits for the process that is on its way
        self._idle: list[Helper[ToHelper, FromHelper]] = []
        self._bloated: set[Helper[ToHelper, FromHelper]] = set()
        self._n_borrowed = 0
        self._last_used: float | None = None

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Helper[ToHelper, FromHelper]]:
        """Waits for a free slot. A process that is left in the middle of a task is ended."""
        async with self._slots:
            self._n_borrowed += 1
            try:
                helper, started = await self._take(), time.monotonic()
                try:
                    yield helper
                finally:
                    self._last_used = time.monotonic()
                    if self._last_used - started > _LONG_TASK_SECONDS:
                        self._bloated.add(helper)
                    if helper.is_ready:
                        self._idle.append(helper)
                    else:
                        await self._stop(helper)
            finally:
                self._n_borrowed -= 1

    async def _take(self) -> Helper[ToHelper, FromHelper]:
        async with self._replacing:
            while self._idle:
                if (helper := self._idle.pop()).is_ready:
                    return helper
                await self._stop(helper)
            return await self._start()

    async def _start(self) -> Helper[ToHelper, FromHelper]:
        try:
            return await Helper.start(self._role, self._settings)
        except OSError as error:
            raise self._role.died(f"cannot be started ({error.strerror}). Try again") from None

    async def _stop(self, helper: Helper[ToHelper, FromHelper]) -> None:
        self._bloated.discard(helper)
        await asyncio.shield(helper.stop())

    async def warm_up(self) -> None:
        """Start a process for a task that is to come."""
        self._last_used = time.monotonic()
        await self._ensure_one()

    async def supervise(self) -> None:
        """When no task is under way, go back to one fresh process, or to none."""
        if self._n_borrowed or self._last_used is None:
            return
        kept = [helper for helper in self._idle if helper.is_ready]
        if time.monotonic() - self._last_used > _IDLE_SECONDS:
            kept = [helper for helper in kept if self._keeps_one and helper not in self._bloated][:1]
        spent, self._idle = [helper for helper in self._idle if helper not in kept], kept
        async with self._replacing:
            await asyncio.gather(*map(self._stop, spent))
        if self._keeps_one:
            await self._ensure_one()

    async def _ensure_one(self) -> None:
        async with self._replacing:
            if not (self._idle or self._n_borrowed):
                helper = await self._start()
                self._idle.append(helper)

    async def close(self) -> None:
        await asyncio.gather(*map(self._stop, self._idle))
