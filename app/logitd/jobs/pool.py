"""A worker's training processes. One is kept warm; more are started when trainings overlap."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from logitd.errors import Unavailable
from logitd.jobs.trainer import Trainer
from logitd.settings import Settings

_HEAVY_SECONDS = 0.5  # after a training this long, a process holds memory that only its end gives back
_REST_SECONDS = 10


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = asyncio.Semaphore(settings.trainers)
        self._idle: list[Trainer] = []
        self._heavy: set[Trainer] = set()
        self._lent = 0
        self._last_used = time.monotonic()

    @asynccontextmanager
    async def trainer(self) -> AsyncIterator[Trainer]:
        """Waits its turn. A process that is left in the middle of a task is ended."""
        async with self._turns:
            self._lent += 1
            try:
                trainer, started = await self._take(), time.monotonic()
                try:
                    yield trainer
                finally:
                    self._last_used = time.monotonic()
                    if self._last_used - started > _HEAVY_SECONDS:
                        self._heavy.add(trainer)
                    if trainer.is_ready:
                        self._idle.append(trainer)
                    else:
                        await self._retire(trainer)
            finally:
                self._lent -= 1

    async def _take(self) -> Trainer:
        while self._idle:
            if (trainer := self._idle.pop()).is_ready:
                return trainer
            await self._retire(trainer)
        return await self._start()

    async def _start(self) -> Trainer:
        try:
            return await Trainer.start(self._settings)
        except OSError as error:
            raise Unavailable(
                "training_died", f"No training process can be started ({error.strerror}). Try again."
            ) from None

    async def _retire(self, trainer: Trainer) -> None:
        self._heavy.discard(trainer)
        await asyncio.shield(trainer.stop())

    async def tend(self) -> None:
        """When no training is under way, go back to one fresh process."""
        if self._lent or not self._settings.trainers:
            return
        rested = time.monotonic() - self._last_used > _REST_SECONDS
        fresh = [own for own in self._idle if own.is_ready and not (rested and own in self._heavy)]
        kept = fresh[:1] if rested else fresh
        spent, self._idle = [own for own in self._idle if own not in kept], kept
        await asyncio.gather(*map(self._retire, spent))
        if not (self._idle or self._lent):
            trainer = await self._start()
            self._idle.append(trainer)

    async def close(self) -> None:
        await asyncio.gather(*map(self._retire, self._idle))
