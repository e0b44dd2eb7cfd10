"""A worker's helper processes of one role. More are started when tasks overlap."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from logitd.common.settings import Settings
from logitd.processes.helper import Helper, Role

_HEAVY_SECONDS = 0.5  # after a task this long, a process holds memory that only its end gives back
_REST_SECONDS = 10


class Pool:
    def __init__(self, role: Role, settings: Settings, turns: asyncio.Semaphore, keeps_one: bool) -> None:
        """If it `keeps_one`, a process stays warm from the first use on."""
        self._role, self._settings, self._keeps_one = role, settings, keeps_one
        self._turns = turns
        self._replacing = asyncio.Lock()  # so that a task waits for the process that is on its way
        self._idle: list[Helper] = []
        self._heavy: set[Helper] = set()
        self._lent = 0
        self._last_used: float | None = None

    @asynccontextmanager
    async def helper(self) -> AsyncIterator[Helper]:
        """Waits its turn. A process that is left in the middle of a task is ended."""
        async with self._turns:
            self._lent += 1
            try:
                helper, started = await self._take(), time.monotonic()
                try:
                    yield helper
                finally:
                    self._last_used = time.monotonic()
                    if self._last_used - started > _HEAVY_SECONDS:
                        self._heavy.add(helper)
                    if helper.is_ready:
                        self._idle.append(helper)
                    else:
                        await self._retire(helper)
            finally:
                self._lent -= 1

    async def _take(self) -> Helper:
        async with self._replacing:
            while self._idle:
                if (helper := self._idle.pop()).is_ready:
                    return helper
                await self._retire(helper)
            return await self._start()

    async def _start(self) -> Helper:
        try:
            return await Helper.start(self._role, self._settings)
        except OSError as error:
            raise self._role.died(f"cannot be started ({error.strerror}). Try again") from None

    async def _retire(self, helper: Helper) -> None:
        self._heavy.discard(helper)
        await asyncio.shield(helper.stop())

    async def warm_up(self) -> None:
        """Start a process for a task that is to come."""
        self._last_used = time.monotonic()
        await self._have_one()

    async def tend(self) -> None:
        """When no task is under way, go back to one fresh process, or to none."""
        if self._lent or self._last_used is None:
            return
        rested = time.monotonic() - self._last_used > _REST_SECONDS
        fresh = [own for own in self._idle if own.is_ready and not (rested and own in self._heavy)]
        kept = fresh[: int(self._keeps_one)] if rested else fresh
        spent, self._idle = [own for own in self._idle if own not in kept], kept
        async with self._replacing:
            await asyncio.gather(*map(self._retire, spent))
        if self._keeps_one:
            await self._have_one()

    async def _have_one(self) -> None:
        async with self._replacing:
            if not (self._idle or self._lent):
                helper = await self._start()
                self._idle.append(helper)

    async def close(self) -> None:
        await asyncio.gather(*map(self._retire, self._idle))
