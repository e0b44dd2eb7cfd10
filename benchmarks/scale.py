"""Training from `source`: beside a bare scan of the file, and on shards beside dask-ml and Spark MLlib.

    python benchmarks/scale.py [scan] [dask] [spark] [--rows 2000000] [--all-solvers]

A million rows are 427 MB of CSV. Every time is the best of a few runs in processes that have already started.
"""

import argparse
import json
import os
import pickle
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from distributed import Client, LocalCluster, wait
from fit import make_data
from servers import serving, table_head, table_row, watching_peak
from sklearn.linear_model import LogisticRegression

from logitd.common.limits import Limits
from logitd.datasets.dask import DaskParts
from logitd.datasets.placement import Resources
from logitd.forms.training import TrainFields
from logitd.training.recipe import train

COLUMNS, SHARDS, DAYS = 50, 16, 365
CORES = sorted(os.sched_getaffinity(0))
LIKE_THE_PEERS = {"source": "part-*.csv", "test_size": 0, "standardize": False}


class Run(NamedTuple):
    seconds: float
    fitting: float = 0.0
    theta: Any = None
    rows_in: str = ""


def best(run: Callable[[], Run], times: int = 3) -> Run:
    return min((run() for _ in range(times)), key=lambda each: each.seconds)


def write_files(folder: Path, n_rows: int) -> Any:
    """The same rows as one file and as shards. Gives the coefficients that are exact for them."""
    X, y = make_data(n_rows, COLUMNS)
    frame = pl.DataFrame(X := X.round(5)).with_columns(y=y)
    frame.write_csv(folder / "whole.csv", float_precision=5)
    for name, n_files in (("part", SHARDS), ("day", DAYS)):
        for number, shard in enumerate(frame.iter_slices(-(-n_rows // n_files))):
            shard.write_csv(folder / f"{name}-{number:03}.csv", float_precision=5)
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-13).fit(X, y)
    os.sync()
    return np.r_[exact.intercept_, exact.coef_[0]]


def logitd(server: Any, **fields: Any) -> Run:
    started = time.perf_counter()
    reply = server.post("/train", files={name: (None, str(v)) for name, v in fields.items()}, timeout=3600)
    seconds, summary = time.perf_counter() - started, reply.raise_for_status().json()
    theta = np.r_[summary["intercept"], list(summary["coefficients"].values())]
    return Run(seconds, summary["fit"]["seconds"], theta, summary["fit"]["rows_in"])


def bare_scan(path: Path) -> Run:
    """polars parses every cell, and keeps only each column's greatest."""
    started = time.perf_counter()
    pl.scan_csv(path).select(pl.all().max()).collect(engine="streaming")
    return Run(time.perf_counter() - started)


def beside_a_scan(folder: Path) -> None:
    megabytes = (folder / "whole.csv").stat().st_size / 2**20
    table_head("source", "rows in", "scan, s", "logitd, s", "of them fitting", "scans", "peak, MB")
    small_budget = {"LOGITD_MEMORY_MB": str(int(min(300 + 3 * megabytes, 1024)))}
    for source, budget in (
        ("whole.csv", {}),
        ("part-*.csv", {}),
        ("day-*.csv", {}),
        ("whole.csv", small_budget),
    ):
        with serving(folder, env={"LOGITD_DATA_ROOT": str(folder)} | budget) as server:
            with watching_peak(server.process.pid) as peak:
                run = best(partial(logitd, server, source=source))
            scan = best(partial(bare_scan, folder / source))
        figures = (scan.seconds, run.seconds, run.fitting, run.seconds / scan.seconds)
        table_row(source, run.rows_in, *(f"{figure:.2f}" for figure in figures), f"{peak[0]:,.0f}")


def dask_ml(folder: Path, solver: str) -> Run:
    import dask.dataframe as dd
    from dask_ml.linear_model import LogisticRegression

    started = time.perf_counter()
    frame = dd.read_csv(str(folder / "part-*.csv"), blocksize=None).persist()
    X, y = (part.to_dask_array(lengths=True).persist() for part in (frame.drop(columns="y"), frame["y"]))
    wait([X, y])
    loaded = time.perf_counter()
    model = LogisticRegression(solver=solver).fit(X, y)
    ended = time.perf_counter()
    return Run(ended - started, ended - loaded, np.r_[model.intercept_, model.coef_])


def spark_mllib(folder: Path, n_rows: int) -> Run:
    """It is told the columns' types, and its second run has a warm JVM."""
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master(f"local[{len(CORES)}]")
    settings = {"driver.memory": "6g", "ui.enabled": "false", "ui.showConsoleProgress": "false"}
    settings |= {"log.level": "ERROR"}
    names = pl.scan_csv(folder / "whole.csv").collect_schema().names()
    shards = [str(path) for path in sorted(folder.glob("part-*.csv"))]

    def run() -> Run:
        started = time.perf_counter()
        frame = spark.read.csv(shards, ", ".join(f"{name} double" for name in names), header=True)
        rows = VectorAssembler(inputCols=names[:-1], outputCol="features").transform(frame)
        rows = rows.select("features", "y").cache()
        rows.count()
        loaded = time.perf_counter()
        model = LogisticRegression(labelCol="y", regParam=1 / n_rows, standardization=False).fit(rows)
        ended = time.perf_counter()
        rows.unpersist(blocking=True)
        return Run(ended - started, ended - loaded, np.r_[model.intercept, model.coefficients.toArray()])

    with builder.config(
        map={f"spark.{key}": value for key, value in settings.items()}
    ).getOrCreate() as spark:
        return best(run, 2)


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


def hold_to_core(core: int) -> None:
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


@contextmanager
def cluster() -> Iterator[str]:
    """A worker on each core, as if each were a machine. Gives the scheduler's address."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=len(CORES), env={"POLARS_MAX_THREADS": "1"}, **options) as local,
        Client(local) as client,
    ):
        for core, worker in zip(CORES, local.workers.values(), strict=True):
            client.run(hold_to_core, core, workers=[worker.worker_address])
        yield local.scheduler_address


def on_shards(folder: Path, optimum: Any, arguments: argparse.Namespace) -> None:
    root, runs, counted = {"LOGITD_DATA_ROOT": str(folder)}, {}, None
    newton = partial(dask_ml, folder, "newton")
    with serving(folder, env=root) as server:
        alone = runs["logitd, no Dask"] = best(partial(logitd, server, **LIKE_THE_PEERS))
    with cluster() as address:
        with serving(folder, env=root | {"LOGITD_DASK_SCHEDULER": address}) as server:
            on_dask = runs["logitd on Dask"] = best(partial(logitd, server, **LIKE_THE_PEERS))
        if "dask" in arguments.cases:
            counted = traffic(folder, address)
            # logitd has told these workers' allocator to reuse memory, which helps dask-ml too.
            runs["dask-ml, newton, on workers that logitd has tuned"] = best(newton, 2)
    if "dask" in arguments.cases:
        with cluster():
            runs["dask-ml, newton"] = best(newton, 2)
            for solver in ("lbfgs", "admm") if arguments.all_solvers else ():
                runs[f"dask-ml, {solver}"] = dask_ml(folder, solver)
    if "spark" in arguments.cases:
        runs["Spark MLlib"] = spark_mllib(folder, arguments.rows)
    ratios = ("times logitd on Dask", "times logitd, no Dask")
    table_head("", "seconds", "of them fitting", *ratios, "largest error of a coefficient")
    for name, run in runs.items():
        figures = (run.seconds, run.fitting, run.seconds / on_dask.seconds, run.seconds / alone.seconds)
        table_row(name, *(f"{figure:.1f}" for figure in figures), f"{np.abs(run.theta - optimum).max():.0e}")
    if counted:
        print(f"\nOf one training on Dask: {json.dumps(counted)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=(cases := ["scan", "dask", "spark"]))
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--all-solvers", action="store_true", help="also dask-ml's slower ones")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(cases)}")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        optimum = write_files(folder := Path(scratch), arguments.rows)
        print(f"{arguments.rows:,} x {COLUMNS}, in 1, {SHARDS} or {DAYS} files, on {len(CORES)} cores\n")
        if "scan" in arguments.cases:
            beside_a_scan(folder)
            print()
        if {"dask", "spark"} & set(arguments.cases):
            on_shards(folder, optimum, arguments)


if __name__ == "__main__":
    main()
