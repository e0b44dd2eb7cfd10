import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from harness import free_port, serving
from made_data import customers


@pytest.fixture(scope="package")
def frame():
    """Sorted so that the first shards hold one class, and the last has a level and gaps of its own."""
    rows = customers(12_000, 3).sort_values("outcome", kind="stable", ignore_index=True)
    rows.loc[11_950:, "region"] = "moon"
    rows.loc[11_900::3, "age"] = np.nan
    rows.loc[::500, "plan"] = rows.plan.str.upper()
    rows.insert(0, "row", range(12_000))
    rows.insert(1, "code", [f"K{n * 7919}" for n in range(12_000)])
    return rows.assign(same=1, copies=1 + rows.row % 3, rare=rows.outcome == "c")


@pytest.fixture(scope="package")
def root(tmp_path_factory, frame):
    """The same rows as one file, as twelve CSV shards, and as gzip and Parquet shards."""
    root = tmp_path_factory.mktemp("root")
    frame.to_csv(root / "whole.csv", index=False)
    for folder in ("csv", "mixed"):
        (root / folder).mkdir()
    for number in range(12):
        frame[number * 1000 : (number + 1) * 1000].to_csv(root / f"csv/part-{number}.csv", index=False)
    (root / "csv/_SUCCESS").touch()
    frame[:5000].to_csv(root / "mixed/1.csv.gz", index=False, sep=";")
    frame[5000:].iloc[:, ::-1].astype({"rare": str}).to_parquet(root / "mixed/2.parquet")
    return root


@contextmanager
def dask(folder, *arguments):
    with (folder / "dask.log").open("ab") as log:
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        process = subprocess.Popen(
            [*command, "--dashboard-address", "127.0.0.1:0"], stdout=log, stderr=log, cwd=folder
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="package")
def on_dask(tmp_path_factory, root):
    """A server with a scheduler and two workers. `add_worker()` starts another."""
    folder, port = tmp_path_factory.mktemp("dask"), free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        stack.enter_context(dask(folder, "scheduler", "--port", str(port)))

        def add_worker():
            options = ("--no-nanny", "--nthreads", "1", "--local-directory", str(folder))
            return stack.enter_context(dask(folder, "worker", address, *options))

        workers = [add_worker(), add_worker()]
        settings = {"LOGITD_DATA_ROOT": str(root), "LOGITD_DASK_SCHEDULER": address}
        server = stack.enter_context(serving(folder, env=settings))
        server.workers, server.add_worker, server.scheduler = workers, add_worker, address
        with pytest.importorskip("distributed").Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield server


@pytest.fixture(scope="package")
def on_disk(tmp_path_factory, root):
    settings = {"LOGITD_DATA_ROOT": str(root), "LOGITD_MEMORY_MB": "1"}
    with serving(tmp_path_factory.mktemp("disk"), env=settings) as server:
        yield server


@pytest.fixture(scope="package")
def in_memory(tmp_path_factory, root):
    with serving(tmp_path_factory.mktemp("memory"), env={"LOGITD_DATA_ROOT": str(root)}) as server:
        yield server
