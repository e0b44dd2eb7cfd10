"""A helper process, as the worker that owns it sees it. `line.py` is the other side."""

import asyncio
import os
import pickle
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from logitd.common.child_python import child_python
from logitd.common.errors import LogitdError, Unavailable
from logitd.common.settings import Settings

HEADER_BYTES = 8


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(HEADER_BYTES) + data


class Role(NamedTuple):
    module: str  # its `serve(line, settings)` gives the function that carries out a task
    work: str  # in messages and error codes
    remedy: str  # for lack of memory
    nice: int = 0
    variables: tuple[tuple[str, str], ...] = ()  # added to its environment

    def died(self, detail: str) -> Unavailable:
        return Unavailable(f"{self.work}_died", f"The {self.work} process {detail}.")


class Helper:
    def __init__(
        self,
        role: Role,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._process, self._reader, self._writer = process, reader, writer
        self._role, self._busy = role, False

    @classmethod
    async def start(cls, role: Role, settings: Settings) -> Self:
        """Returns at once; the process loads its libraries while it waits for a task."""
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            command, env = child_python("logitd.processes", **dict(role.variables))
            process = await asyncio.create_subprocess_exec(
                *command, str(role.nice), stdin=theirs.fileno(), env=env
            )
        writer.write(framed((role, settings)))
        return cls(role, process, reader, writer)

    @property
    def is_ready(self) -> bool:
        """Alive, and not left in the middle of a task."""
        return not (self._busy or self._reader.at_eof() or self._process.returncode is not None)

    async def ask(self, task: Iterable[object], on_tuple: Callable[..., Awaitable[None]]) -> Any:
        """Sends the parts of a task. What comes back is tuples, if any, and then the result or an error."""
        self._busy = True
        for part in task:
            await self.send(part)
        while isinstance(message := await self._receive(), tuple):
            await on_tuple(*message)
        self._busy = False
        if isinstance(message, LogitdError):
            raise message
        return message

    async def send(self, message: object) -> None:
        with suppress(ConnectionError):  # `_receive` will say why
            await self._writer.drain()
            self._writer.write(framed(message))

    async def _receive(self) -> Any:
        try:
            size = int.from_bytes(await self._reader.readexactly(HEADER_BYTES))
            return pickle.loads(await self._reader.readexactly(size))
        except (EOFError, ConnectionError):
            status = await self._process.wait()
            how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
            raise self._role.died(f"{how}, most likely for lack of memory. {self._role.remedy}") from None

    def leave_cores(self, count: int) -> None:
        """Keep off this many of the worker's cores, but no more than half. Only Linux can."""
        if sys.platform == "linux":
            cores = sorted(os.sched_getaffinity(0))
            allowed = set(cores[min(count, len(cores) // 2) :])
            for thread in Path("/proc", str(self._process.pid), "task").glob("*"):
                with suppress(OSError):  # it has just ended
                    os.sched_setaffinity(int(thread.name), allowed)

    async def stop(self) -> None:
        """End the process, and any that it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(ProcessLookupError):  # it has no group of its own until it has started up
            self._process.kill()
        await self._process.wait()
        self._writer.close()
