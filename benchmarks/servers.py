"""Starting the servers that are compared, and weighing them."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from harness import free_port, serving

__all__ = [
    "free_port",
    "peer_service",
    "resident_mb",
    "running",
    "serving",
    "table_head",
    "table_row",
    "watching_peak",
]


@contextmanager
def running(command: list[Any], folder: Path, ready: str, body: Any = None, **env: Any) -> Iterator[Any]:
    """The process, once `ready` answers 200. `seconds_to_answer` is how long that took."""
    with httpx.Client() as client, (folder / "log").open("ab") as log:
        started, settings = time.perf_counter(), os.environ | {k: str(v) for k, v in env.items()}
        process: Any = subprocess.Popen(map(str, command), cwd=folder, env=settings, stdout=log, stderr=log)
        try:
            while True:
                assert process.poll() is None, (folder / "log").read_text()
                with suppress(httpx.TransportError):
                    if client.request("POST" if body else "GET", ready, json=body).is_success:
                        break
                time.sleep(0.01)
            process.seconds_to_answer = time.perf_counter() - started
            yield process
        finally:
            process.terminate()
            process.wait()


def peer_service(port: int, app: str = "peer_service:app") -> list[Any]:
    """On uvicorn, with everything off that logitd has off."""
    options = ["--no-access-log", "--no-proxy-headers", "--no-server-header"]
    return [
        sys.executable,
        "-m",
        "uvicorn",
        app,
        "--app-dir",
        Path(__file__).parent,
        "--port",
        port,
        *options,
    ]


def resident_mb(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20


@contextmanager
def watching_peak(pid: int) -> Iterator[list[float]]:
    """Ends up holding the highest resident memory, in MB, of any process under `pid`."""
    peak, done = [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            for child in psutil.Process(pid).children(recursive=True):
                with suppress(OSError, IndexError):  # it has just ended
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    peak[0] = max(peak[0], int(status.split("VmHWM:")[1].split()[0]) / 1024)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    yield peak
    time.sleep(0.15)
    done.set()
    watcher.join()


def table_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table_head(*names: str) -> None:
    table_row(*names)
    table_row("---", *["--:"] * (len(names) - 1))
