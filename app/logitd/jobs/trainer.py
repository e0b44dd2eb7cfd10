"""A training process, as the worker that owns it sees it. `child.py` is the other side."""

import asyncio
import os
import pickle
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from logitd.errors import LogitdError, Unavailable
from logitd.jobs.job import SAVING, Summary, Task
from logitd.settings import Settings

HEADER_BYTES = 8
_GRACE_SECONDS = 2


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(HEADER_BYTES) + data


class Trainer:
    def __init__(
        self, process: asyncio.subprocess.Process, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._process, self._reader, self._writer = process, reader, writer
        self._busy = False

    @classmethod
    async def start(cls, settings: Settings) -> Self:
        """Returns at once; the process loads its libraries while it waits for a task."""
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "logitd.jobs", str(settings.training_nice)),
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        writer.write(framed(settings))
        return cls(process, reader, writer)

    @property
    def is_ready(self) -> bool:
        """Alive, and not left in the middle of a task."""
        return not (self._busy or self._reader.at_eof() or self._process.returncode is not None)

    async def train(self, task: Task, progress: Callable[[str, float], None]) -> Summary:
        self._busy = True
        self._writer.write(framed(task))
        while isinstance(message := await self._receive(), tuple):
            progress(*message)
            if message[0] == SAVING:  # it waits for leave, so that a cancelled job never stores a model
                self._writer.write(framed(None))
        self._busy = False
        if isinstance(message, LogitdError):
            raise message
        summary: Summary = message
        return summary

    async def _receive(self) -> Any:
        try:
            size = int.from_bytes(await self._reader.readexactly(HEADER_BYTES))
            return pickle.loads(await self._reader.readexactly(size))
        except (EOFError, ConnectionError):
            status = await self._process.wait()
            how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
            raise Unavailable(
                "training_died",
                f"The training process {how}, most likely for lack of memory. Use fewer rows or columns, "
                "or give the service more memory.",
            ) from None

    async def stop(self) -> None:
        """End the process, and any that it started."""
        self._signal(signal.SIGTERM)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _GRACE_SECONDS)
        self._signal(signal.SIGKILL)
        await self._process.wait()
        self._writer.close()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
        with suppress(ProcessLookupError):  # it has no group of its own until it has started up
            self._process.send_signal(number)
