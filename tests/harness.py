"""Real servers for the tests, and tables to send them."""

import os
import random
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import pandas as pd
import psutil

ROOT = Path(__file__).parent.parent
CHURN = ROOT / "examples" / "churn.csv"
CUSTOMER = {"months": 3, "monthly_fee": 79.5, "support_calls": 4, "plan": "monthly"}

TRAINING, PREDICTING = "10", "0"  # the niceness of each kind of helper process

# The `env` of a server whose memory is measured or capped, to which measuring coverage would add.
NO_COVERAGE = {"COVERAGE_PROCESS_CONFIG": None}

# Ports are below those that the system gives to outgoing connections, and none is handed out twice.
# Of n pytest-xdist workers, each takes every nth port, so two never choose the same one.
_N_WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = count(random.randrange(15_000, 28_000) // _N_WORKERS * _N_WORKERS + _WORKER, _N_WORKERS)


def example(page, language):
    """The first block of code in this language, in a page of the manual."""
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def free_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port


class Server(httpx.Client):
    """A client of one `logitd serve` process. `process`, `url`, `models` and `log` describe that."""

    def __init__(self, **options):
        # The servers speak plain HTTP, and loading certificates takes longer than most tests.
        super().__init__(**{"verify": False} | options)

    def upload(self, path, table, files=None, **fields):
        """`table` is a path, bytes, text or a pandas frame. Returns the response."""
        parts = {name: ("data.csv", as_bytes(t)) for name, t in {"file": table, **(files or {})}.items()}
        return self.post(path, files=parts, data={name: str(value) for name, value in fields.items()})

    def train(self, table, files=None, **fields):
        """The summary of a training that must succeed."""
        reply = self.upload("/train", table, files, **fields)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def refusal(self, table, files=None, **fields):
        """The problem of a training that must be refused."""
        reply = self.upload("/train", table, files, **fields)
        assert reply.status_code == 422, reply.text
        return reply.json()

    def ask(self, path, summary, features, **more):
        """The answer of the version that `summary` describes."""
        reply = self.post(path, json={"model": summary["model"], "features": features, **more})
        assert reply.status_code == 200, reply.text
        return reply.json()


def as_bytes(table):
    if isinstance(table, pd.DataFrame):
        table = table.to_csv(index=False)
    if isinstance(table, Path):
        return table.read_bytes()
    return table.encode() if isinstance(table, str) else table


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def helpers(server, nice):
    """The running helper processes of one role, which the last of their arguments tells."""
    found = []
    for process in psutil.Process(server.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.cmdline()[-2:] == ["logitd.processes", nice]:
                found.append(process)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def serving(folder, *arguments, env=None, command=(sys.executable, "-m", "logitd"), port=None):
    """Runs a server whose models, temporary files and log are in `folder`.

    `env` adds environment variables, and removes those that it gives as None.
    `port` is the one that `env` makes it listen on. Without that, it is told to use a free one.
    """
    if port is None:
        port = free_port()
        arguments += ("--port", str(port))
    log = folder / "server.log"
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LOGITD_")}
    locations = {"LOGITD_MODELS": str(folder / "models"), "TMPDIR": str(folder / "tmp")}
    variables = inherited | locations | (env or {})
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*command, "serve", *arguments],
            env={name: value for name, value in variables.items() if value is not None},
            stdout=output,
            stderr=output,
            cwd=folder,
        )
    try:
        with Server(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as server:
            server.process, server.url = process, f"http://127.0.0.1:{port}"
            server.models, server.log = folder / "models", log
            _wait_until_up(server)
            yield server
    finally:
        process.terminate()
        process.wait(60)


def _wait_until_up(server):
    deadline = time.monotonic() + 60
    while True:
        try:
            server.get("/health")
            return
        except httpx.TransportError:
            assert server.process.poll() is None, server.log.read_text()
            assert time.monotonic() < deadline, server.log.read_text()
            time.sleep(0.02)
