"""Helper processes. `Helper` is the worker's end of the socket to one, and `WorkerConnection` is the helper's.

Messages are pickled, and each role defines its own. Every task ends with `Finished` or with a `LogitdError`.
"""

import asyncio
import gc
import os
import pickle
import shutil
import signal
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Generic, NamedTuple, Self, TypeVar

from logitd.common.allocator import give_back_freed_memory
from logitd.common.child_python import child_python
from logitd.common.errors import LogitdError, Unavailable
from logitd.common.settings import Settings
from logitd.monitoring.log import log_crash

T = TypeVar("T")
ToHelper = TypeVar("ToHelper")
FromHelper = TypeVar("FromHelper")

_HEADER_BYTES = 8
_OBJECTS_PER_COLLECTION = 200_000
_LONG_TASK_SECONDS = 0.5
_IDLE_SECONDS = 10


class Role(NamedTuple):
    module: str  # its `serve(connection, settings)` returns a function that receives one task and runs it
    work: str  # names the role in messages and error codes
    remedy: str  # for lack of memory
    nice: int = 0

    def died(self, detail: str) -> Unavailable:
        return Unavailable(f"{self.work}_died", f"The {self.work} process {detail}.")


@dataclass
class Finished(Generic[T]):
    result: T


@dataclass(eq=False)
class Helper(Generic[ToHelper, FromHelper]):
    _role: Role
    _process: asyncio.subprocess.Process
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter
    _is_busy: bool = False
    is_bloated: bool = False  # by a long task, whose memory only the end of the process gives back

    @classmethod
    async def start(cls, role: Role, settings: Settings) -> Self:
        """Returns at once; the process loads its libraries while it waits for a task."""
        command, env = child_python("logitd.processes", str(role.nice))
        try:
            ours, theirs = socket.socketpair()
            with theirs:
                reader, writer = await asyncio.open_unix_connection(sock=ours)
                process = await asyncio.create_subprocess_exec(*command, stdin=theirs.fileno(), env=env)
        except OSError as error:
            raise role.died(f"cannot be started ({error.strerror}). Try again") from None
        writer.write(_framed(role) + _framed(settings))
        return cls(role, process, reader, writer)

    @property
    def is_ready(self) -> bool:
        """Alive, and not left in the middle of a task."""
        return not (self._is_busy or self._reader.at_eof() or self._process.returncode is not None)

    async def send(self, *messages: ToHelper) -> None:
        self._is_busy = True
        with suppress(ConnectionError):  # `receive` will say why
            for message in messages:
                await self._writer.drain()
                self._writer.write(_framed(message))

    async def receive(self) -> FromHelper:
        """The next message. If the task has failed, its error is raised."""
        try:
            size = int.from_bytes(await self._reader.readexactly(_HEADER_BYTES))
            message: FromHelper | LogitdError = pickle.loads(await self._reader.readexactly(size))
        except (EOFError, ConnectionError):
            status = await self._process.wait()
            how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
            raise self._role.died(f"{how}, most likely for lack of memory. {self._role.remedy}") from None
        self._is_busy = not isinstance(message, Finished | LogitdError)
        if isinstance(message, LogitdError):
            raise message
        return message

    def avoid_cores(self, count: int) -> None:
        """Keep off this many of the worker's cores, but no more than half. This works only on Linux."""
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


class WorkerConnection(Generic[FromHelper]):
    """The socket is the helper's standard input."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=os.dup(sys.stdin.fileno()))
        self._socket.setblocking(True)
        self._inbox: SimpleQueue[object] = SimpleQueue()
        self._sending = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        """When the worker has ended, for whatever reason, remove the last task's `scratch` folder and exit."""
        scratch = None
        with suppress(Exception), self._socket.makefile("rb") as stream:
            while header := stream.read(_HEADER_BYTES):
                message = pickle.loads(stream.read(int.from_bytes(header)))
                scratch = getattr(message, "scratch", scratch)
                self._inbox.put(message)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)

    def receive(self, kind: type[T]) -> T:
        """The next message, which must be of this type. If the worker sent an error instead, it is raised."""
        if isinstance(message := self._inbox.get(), LogitdError):
            raise message
        assert isinstance(message, kind)
        return message

    def send(self, message: FromHelper) -> None:
        with self._sending, suppress(ConnectionError):
            self._socket.sendall(_framed(message))


def main() -> None:
    """The life of a helper process. The worker sends a role and settings, and then tasks."""
    worker = WorkerConnection[Finished[object] | LogitdError]()
    role = worker.receive(Role)
    run_task = import_module(role.module).serve(worker, worker.receive(Settings))
    # Tasks make objects by the hundred thousand, and few cycles. Frequent collections would double their time.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    while True:
        started = time.process_time()  # which stands still while it waits for a task
        try:
            worker.send(Finished(run_task()))
        except LogitdError as error:
            worker.send(error)
        except MemoryError:
            worker.send(Unavailable("out_of_memory", f"The {role.work} ran out of memory. {role.remedy}."))
        except BaseException as error:  # a panic in Rust is no Exception
            log_crash(error)
            detail = f"The {role.work} failed. The service's log has the cause."
            worker.send(LogitdError("internal_error", detail))
        gc.collect()  # an error's traceback is a cycle, and may hold a whole table
        if time.process_time() - started > _LONG_TASK_SECONDS:
            give_back_freed_memory()


def _framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_HEADER_BYTES) + data


class Pool(Generic[ToHelper, FromHelper]):
    """A worker's helpers of one role. One stays warm from the first use on, and more are started when tasks overlap."""

    def __init__(self, role: Role, settings: Settings, slots: asyncio.Semaphore) -> None:
        self._role, self._settings, self._slots = role, settings, slots
        self._replacing = asyncio.Lock()  # so that a task waits for the process that is on its way
        self._idle: list[Helper[ToHelper, FromHelper]] = []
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
                        helper.is_bloated = True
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
            return await Helper.start(self._role, self._settings)

    async def _stop(self, helper: Helper[ToHelper, FromHelper]) -> None:
        await asyncio.shield(helper.stop())

    async def warm_up(self) -> None:
        """Start a process for a task that is to come."""
        self._last_used = time.monotonic()
        await self._ensure_one()

    async def supervise(self) -> None:
        """When no task is under way, go back to one fresh process."""
        if self._n_borrowed or self._last_used is None:
            return
        kept = [helper for helper in self._idle if helper.is_ready]
        if time.monotonic() - self._last_used > _IDLE_SECONDS:
            kept = [helper for helper in kept if not helper.is_bloated][:1]
        spent, self._idle = [helper for helper in self._idle if helper not in kept], kept
        async with self._replacing:
            await asyncio.gather(*map(self._stop, spent))
        await self._ensure_one()

    async def _ensure_one(self) -> None:
        async with self._replacing:
            if not (self._idle or self._n_borrowed):
                helper: Helper[ToHelper, FromHelper] = await Helper.start(self._role, self._settings)
                self._idle.append(helper)

    async def close(self) -> None:
        await asyncio.gather(*map(self._stop, self._idle))
