"""A real Dask cluster, and how a model from shards is compared with that of an upload."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from harness import codes, free_port, serving

BINARY = {"target": "rare", "exclude": "outcome,copies"}
CLASSES = {"target": "outcome", "exclude": "rare,copies"}


def from_source(server, source, status=201, **fields):
    reply = server.post(
        "/train", files={name: (None, str(v)) for name, v in {"source": source, **fields}.items()}
    )
    assert reply.status_code == status, reply.text
    return reply.json()


def assert_same(ours, upload):
    for key in ("features", "classes", "rows"):
        assert ours[key] == upload[key]
    assert sorted(codes(ours)) == sorted(codes(upload))
    assert list(ours["coefficients"]) == list(upload["coefficients"])
    theta, wanted = ([s["intercept"], *s["coefficients"].values()] for s in (ours, upload))
    np.testing.assert_allclose(theta, wanted, rtol=0, atol=1e-8)
    assert ours["threshold"] == pytest.approx(upload["threshold"], abs=1e-8)


@contextmanager
def dask(folder, env, *arguments):
    with (folder / "dask.log").open("ab") as log:
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        process = subprocess.Popen(
            [*command, "--dashboard-address", "127.0.0.1:0"],
            stdout=log,
            stderr=log,
            cwd=folder,
            env=os.environ | env,
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def serving_on_dask(folder, env):
    """A server with a scheduler and two workers. `add_worker()` starts another."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        stack.enter_context(dask(folder, env, "scheduler", "--port", str(port)))

        def add_worker():
            options = ("--no-nanny", "--nthreads", "1", "--local-directory", str(folder))
            return stack.enter_context(dask(folder, env, "worker", address, *options))

        workers = [add_worker(), add_worker()]
        settings = env | {"LOGITD_DASK_SCHEDULER": address}
        server = stack.enter_context(serving(folder, env=settings))
        server.workers, server.add_worker, server.scheduler = workers, add_worker, address

        def wait_for_workers():
            with pytest.importorskip("distributed").Client(
                address, timeout=60, set_as_default=False
            ) as client:
                client.wait_for_workers(2, timeout=60)

        server.wait_for_workers = wait_for_workers
        wait_for_workers()
        yield server
