"""What `expand=auto` costs: time and memory by rows, rows served a second, and the plain model's check for it.

Rows have 10 columns, with two curves, a pair and a line. Each training is a process of its own, for its peak memory.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from serve import ONE_CORE, report, wrk
from servers import serving, table_head, table_row
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.training import recipe
from logitd.training.additive.hint import about_residuals


def make_rows(n_rows: int, n_columns: int = 10, n_pairs: int = 1) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_columns, n_rows)).round(4)
    curves = np.sin(2 * x[0 : 2 * n_pairs : 2]) + x[1 : 2 * n_pairs : 2] ** 2 - 1
    score = (curves + x[2 : 2 + n_pairs] * x[3 : 3 + n_pairs]).sum(axis=0) / n_pairs**0.5 + x[-1]
    return pl.DataFrame(x.T).with_columns(y=score + rng.logistic(size=n_rows) > 0)


def trained(path: Path) -> tuple[float, float, float]:
    """Seconds of fitting, the test log loss, and the megabytes that training added to the process."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    record = recipe.train(path, TrainFields(expand="auto", shuffle=False), Limits())
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return record.report.fit["seconds"], record.evaluation.figures["log_loss"], added


def boosted(path: Path) -> tuple[float, float]:
    X = pl.read_csv(path)
    y, n_train, started = X.drop_in_place("y").to_numpy(), len(X) * 4 // 5, time.perf_counter()
    model = HistGradientBoostingClassifier(random_state=0).fit(X[:n_train].to_numpy(), y[:n_train])
    return time.perf_counter() - started, log_loss(y[n_train:], model.predict_proba(X[n_train:].to_numpy()))


def write_rows(n_rows: int, path: Path) -> None:
    make_rows(n_rows).write_csv(path)


def by_rows(path: Path) -> None:
    table_head("rows", "fit, s", "boosting, s", "log loss", "boosting's", "peak, MB")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for n_rows in (125_000, 250_000, 500_000, 1_000_000, 2_000_000):
            fresh.submit(write_rows, n_rows, path).result()
            seconds, loss, peak = fresh.submit(trained, path).result()
            peer_seconds, peer_loss = fresh.submit(boosted, path).result()
            table_row(
                f"{n_rows:,}",
                f"{seconds:.2f}",
                f"{peer_seconds:.2f}",
                f"{loss:.4f}",
                f"{peer_loss:.4f}",
                f"{peak:.0f}",
            )


def served(folder: Path, files: dict[str, tuple[Path, str]]) -> None:
    table_head("one row, requests a second", "plain", "`auto`", "share")
    with serving(folder, command=(*ONE_CORE, sys.executable, "-m", "logitd")) as server:
        for name, (path, target) in files.items():
            row = pl.read_csv(path, infer_schema_length=None).drop_nulls().row(0, named=True)
            summaries = [server.train(path, target=target, expand=expand) for expand in ("none", "auto")]
            features = {feature["name"]: row[feature["name"]] for feature in summaries[0]["features"]}
            runs = (
                wrk(
                    folder,
                    f"{server.url}/predict_proba",
                    {"model": summary["model"], "features": features},
                    16,
                )
                for summary in 3 * summaries
            )
            plain, auto = np.reshape(
                [float(report(run, r"Requests/sec: +(\S+)")[0]) for run in runs], (3, 2)
            ).max(axis=0)
            table_row(name, f"{plain:,.0f}", f"{auto:,.0f}", f"{auto / plain:.0%}")


def checked(path: Path) -> None:
    spent = []

    def timed(*arguments: Any) -> Iterable[Any]:
        started, notices = time.perf_counter(), list(about_residuals(*arguments))
        spent.append(time.perf_counter() - started)
        return notices

    table_head("plain training", "ms", "the check, ms", "share")
    for n_rows, n_columns in ((500, 10), (5000, 10), (5000, 100), (50_000, 10), (500_000, 10)):
        make_rows(n_rows, n_columns).write_csv(path)
        spent.clear()
        wholes = []
        with patch.object(recipe, "about_residuals", timed):
            for _ in range(9):
                started = time.perf_counter()
                recipe.train(path, TrainFields(), Limits())
                wholes.append(time.perf_counter() - started)
        whole, check = 1e3 * np.median(wholes), 1e3 * np.median(spent)
        table_row(f"{n_rows:,} x {n_columns}", f"{whole:.1f}", f"{check:.2f}", f"{check / whole:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "rows.csv")
        by_rows(path)
        print()
        checked(path)
        print()
        make_rows(30_000, 20, 9).write_csv(path)
        files = {"20 columns, 9 pairs": (path, "y")}
        for folder in sys.argv[1:]:
            files |= {
                name: (Path(folder, "credit", name), target)
                for name, target in (("hmeq.csv", "BAD"), ("taiwan.csv", "Y"))
            }
        served(Path(scratch), files)
