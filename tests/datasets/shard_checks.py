"""A real Dask cluster, and how a model from shards is compared with that of an upload."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from harness import as_bytes, codes, free_port
from trained import Summary

from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.file import npz
from logitd.python.rows import as_form
from logitd.training import recipe

BINARY = {"target": "rare", "exclude": "outcome,copies"}
CLASSES = {"target": "outcome", "exclude": "rare,copies"}


def from_source(resources, source, **fields):
    """The summary of a training in this process, whose rows live where `resources` say."""
    return _train(resources, None, source=source, **fields)


def from_upload(resources, folder, table, **fields):
    (folder / "upload").write_bytes(as_bytes(table))
    return _train(resources, folder / "upload", **fields)


def _train(resources, upload, **fields):
    record = recipe.train(upload, TrainFields.parse(as_form(fields)), Limits(), resources=resources)
    return Summary(npz.to_bytes(record))


def source_refusal(resources, source, **fields):
    with pytest.raises(InvalidInput) as caught:
        from_source(resources, source, **fields)
    return {"code": caught.value.code, "detail": caught.value.detail}


def post_source(server, source, status=201, **fields):
    form = {name: (None, str(value)) for name, value in {"source": source, **fields}.items()}
    reply = server.post("/train", files=form)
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
def dask_cluster(folder, env, n_workers):
    """A scheduler at `address`, and its `workers`. `fill()` starts workers until there are enough again."""
    port = free_port()
    address, workers = f"tcp://127.0.0.1:{port}", []
    options = ("--no-nanny", "--nthreads", "1", "--local-directory", str(folder))
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:
        stack.enter_context(dask(folder, env, "scheduler", "--port", str(port)))

        def fill():
            while len(workers) < n_workers:
                workers.append(stack.enter_context(dask(folder, env, "worker", address, *options)))
            with distributed.Client(address, timeout=60, set_as_default=False) as client:
                client.wait_for_workers(n_workers, timeout=60)

        fill()
        yield SimpleNamespace(address=address, workers=workers, fill=fill, folder=folder)
