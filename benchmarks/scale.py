"""Beyond memory and beyond one process: a 5 GB CSV on disk, and shards on Dask beside dask-ml.

    python benchmarks/scale.py [disk] [dask]

Needs 20 GB of free space in TMPDIR.
"""

import json
import os
import pickle
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import polars as pl
from dask_ml.linear_model import LogisticRegression as DaskML
from distributed import Client, LocalCluster, wait
from fit import make_data
from servers import serving, table_head, table_row, watching_peak
from sklearn.linear_model import LogisticRegression

from logitd.common.limits import Limits
from logitd.datasets.dask import DaskParts
from logitd.datasets.placement import Resources
from logitd.forms.training import TrainFields
from logitd.training.recipe import train

ROWS, COLUMNS, SHARDS = 2_000_000, 50, 16
PATIENCE = 60  # seconds


def timed_training(server: Any, **fields: Any) -> tuple[float, dict[str, Any]]:
    started = time.perf_counter()
    reply = server.post("/train", files={name: (None, str(v)) for name, v in fields.items()}, timeout=3600)
    return time.perf_counter() - started, reply.raise_for_status().json()


def on_disk(folder: Path) -> None:
    X, y = make_data(1_000_000, COLUMNS)
    frame = pl.DataFrame(X).with_columns(y=y)
    with (folder / "large.csv").open("wb") as file:
        while file.tell() < 5e9:
            frame.write_csv(file, float_precision=5, include_header=not file.tell())
    with serving(folder, env={"LOGITD_DATA_ROOT": str(folder), "LOGITD_MEMORY_MB": "1024"}) as server:
        with watching_peak(server.process.pid) as peak:
            seconds, summary = timed_training(server, source="large.csv")
        table_head("CSV, GB", "rows", "seconds", "of them fitting", "training's peak, MB")
        size, rows = (folder / "large.csv").stat().st_size / 1e9, summary["rows"]["read"]
        fitting = summary["fit"]["seconds"]
        table_row(
            f"{size:.1f}",
            f"{rows:,}",
            f"{seconds:.0f}",
            f"{fitting:.0f}",
            f"{peak[0]:,.0f}",
        )
    (folder / "large.csv").unlink()


def dask_ml(folder: Path, solver: str) -> tuple[float, float, Any]:
    """Seconds in all, seconds fitting, and theta."""
    started = time.perf_counter()
    frame = dd.read_csv(str(folder / "part-*.csv"), blocksize=None).persist()
    X, y = (part.to_dask_array(lengths=True).persist() for part in (frame.drop(columns="y"), frame["y"]))
    wait([X, y])
    loaded = time.perf_counter()
    model = DaskML(solver=solver).fit(X, y)
    ended = time.perf_counter()
    return ended - started, ended - loaded, np.r_[model.intercept_, model.coef_]


def traffic(folder: Path, address: str) -> dict[str, int]:
    """Rounds of work on the shards, and the pickled bytes of the results that leave them."""
    seen = {"rounds": 0, "bytes of steps": 0, "bytes of sums, per shard": 0, "bytes of samples": 0}
    step, total = DaskParts.step, DaskParts.sum

    def counted_step(*arguments: Any, **options: Any) -> Any:
        parts, results = step(*arguments, **options)
        seen["rounds"] += 1
        seen["bytes of steps"] += len(pickle.dumps(results))
        return parts, results

    def counted_sum(parts: Any, work: Any) -> Any:
        sums = total(parts, work)
        size = len(pickle.dumps(sums))
        seen["rounds"] += 1
        seen["bytes of samples" if size > 2**20 else "bytes of sums, per shard"] += size
        return sums

    DaskParts.step, DaskParts.sum = counted_step, counted_sum
    train(None, TrainFields(source="part-*.csv"), Limits(), resources=Resources(str(folder), address))
    DaskParts.step, DaskParts.sum = step, total
    return seen


def on_dask(folder: Path) -> None:
    X, y = make_data(ROWS, COLUMNS)
    X = X.round(5)
    for number, shard in enumerate(pl.DataFrame(X).with_columns(y=y).iter_slices(ROWS // SHARDS)):
        shard.write_csv(folder / f"part-{number:02}.csv")
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-13).fit(X, y)
    optimum = np.r_[exact.intercept_, exact.coef_[0]]
    del X
    table_head("", "workers", "seconds", "of them fitting", "largest error of a coefficient")

    def show(name: str, workers: int, seconds: float, fitting: float, theta: Any) -> None:
        table_row(name, workers, f"{seconds:.1f}", f"{fitting:.1f}", f"{np.abs(theta - optimum).max():.0e}")

    os.environ["POLARS_MAX_THREADS"] = "1"
    for n_workers in (1, 2):
        with ExitStack() as stack:
            options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            cluster = stack.enter_context(LocalCluster(n_workers=n_workers, silence_logs=50, **options))
            client, address = stack.enter_context(Client(cluster)), cluster.scheduler_address
            for core, worker in enumerate(cluster.workers.values()):  # one core each, as if one machine each
                client.run(
                    lambda core=core: [
                        os.sched_setaffinity(int(t), {core})
                        for t in (p.name for p in Path("/proc/self/task").iterdir())
                    ],
                    workers=[worker.worker_address],
                )
            settings = {"LOGITD_DATA_ROOT": str(folder), "LOGITD_DASK_SCHEDULER": address}
            server = stack.enter_context(serving(folder, env=settings))
            runs = [
                timed_training(server, source="part-*.csv", test_size=0, standardize=False) for _ in range(3)
            ]
            seconds, summary = min(runs, key=lambda run: run[0])
            theta = np.r_[summary["intercept"], list(summary["coefficients"].values())]
            show("logitd", n_workers, seconds, summary["fit"]["seconds"], theta)
            if n_workers == 2:
                counted = traffic(folder, address)
                for solver in ("newton", "lbfgs"):
                    show(f"dask-ml, {solver}", n_workers, *dask_ml(folder, solver))
                default = ThreadPoolExecutor(1).submit(dask_ml, folder, "admm")
                try:
                    show("dask-ml, admm (its default)", n_workers, *default.result(PATIENCE))
                except TimeoutError:
                    table_row("dask-ml, admm (its default)", n_workers, f"stopped at {PATIENCE}", "", "")
                print(f"\nOf one training on {SHARDS} shards: {json.dumps(counted)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ("disk", "dask"):
        with tempfile.TemporaryDirectory() as scratch:
            {"disk": on_disk, "dask": on_dask}[name](Path(scratch))
            print()
