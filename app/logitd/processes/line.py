"""A helper process's side of the socket to its worker, which is its standard input."""

import gc
import os
import pickle
import shutil
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from logitd.common.errors import LogitdError, Unavailable
from logitd.monitoring.log import log_crash
from logitd.processes.helper import HEADER_BYTES, framed

_OBJECTS_A_COLLECTION = 200_000


class Line:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=os.dup(sys.stdin.fileno()))
        self._socket.setblocking(True)
        self._inbox: SimpleQueue[Any] = SimpleQueue()
        self._sending = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        """When the worker is gone, however it went, remove the last task's `scratch` and go too."""
        scratch = None
        with suppress(Exception), self._socket.makefile("rb") as stream:
            while header := stream.read(HEADER_BYTES):
                message = pickle.loads(stream.read(int.from_bytes(header)))
                scratch = getattr(message, "scratch", scratch)
                self._inbox.put(message)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)

    def receive(self) -> Any:
        return self._inbox.get()

    def send(self, message: object) -> None:
        with self._sending, suppress(ConnectionError):
            self._socket.sendall(framed(message))


def main() -> None:
    """The worker sends a role and settings, then tasks. Each gets a result or an error."""
    line = Line()
    role, settings = line.receive()
    carry_out = import_module(role.module).serve(line, settings)
    # Tasks make objects by the hundred thousand, and few cycles. Frequent collections would double their time.
    gc.freeze()
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    while True:
        try:
            line.send(carry_out(line.receive()))
        except LogitdError as error:
            line.send(error)
        except MemoryError:
            line.send(Unavailable("out_of_memory", f"The {role.work} ran out of memory. {role.remedy}."))
        except BaseException as error:  # a panic in Rust is no Exception
            log_crash(error)
            line.send(
                LogitdError("internal_error", f"The {role.work} failed. The service's log has the cause.")
            )
        gc.collect()  # an error's traceback is a cycle, and may hold a whole table
