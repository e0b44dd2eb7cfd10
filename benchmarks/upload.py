"""From upload to stored model, by curl, beside FastAPI + pandas + scikit-learn.

    python benchmarks/upload.py [FOLDER_WITH_TELCO_AND_ADULT]

The peer gets the faster of lbfgs and newton-cholesky, at their default tolerance.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from fit import make_data
from servers import (
    free_port,
    peer_service,
    resident_mb,
    running,
    serving,
    table_head,
    table_row,
    watching_peak,
)


def upload(url: str, path: Path) -> tuple[float, dict]:
    command = ["curl", "-sSf", "-F", f"file=@{path}", "-w", "\n%{time_total}", url]
    body, seconds = subprocess.run(command, capture_output=True, text=True, check=True).stdout.rsplit("\n", 1)
    return float(seconds), json.loads(body)


def best_upload(url: str, path: Path) -> tuple[float, dict]:
    runs: list[tuple[float, dict]] = []
    while len(runs) < 3 or (sum(seconds for seconds, _ in runs) < 2 and len(runs) < 20):
        runs.append(upload(url, path))
    return min(runs, key=lambda run: run[0])


def make_files(folder: Path) -> dict[Path, str]:
    for rows in (100_000, 1_000_000):
        X, y = make_data(rows, 50)
        pl.DataFrame(X).with_columns(y=y).write_csv(
            folder / f"{rows:,} x 50".replace(",", "_"), float_precision=5
        )
    X, y = make_data(500_000, 5)
    shops = "shop " + pl.Series(np.random.default_rng(0).integers(0, 50_000, 500_000)).cast(pl.String)
    for rows in (50_000, 500_000):
        frame = pl.DataFrame(X).with_columns(shop=shops, y=y).head(rows)
        if rows < 500_000:
            frame = frame.with_columns(pl.col("shop").str.head(-1))
        frame.write_csv(folder / f"{rows:_} x 6 with {rows // 10:_} levels", float_precision=5)
    return dict.fromkeys(sorted(folder.iterdir(), key=lambda path: path.stat().st_size), "")


def report_memory(folder: Path, path: Path) -> None:
    """Of one training in a new service."""
    with serving(folder) as server:
        time.sleep(3)
        [trainer] = psutil.Process(server.process.pid).children()
        idle = resident_mb(trainer.pid)
        with watching_peak(server.process.pid) as peak:
            seconds, summary = upload(f"{server.url}/train", path)
    table = 8 * summary["rows"]["read"] * (len(summary["features"]) + 1) / 2**20
    print()
    table_head("table as float64, MB", "idle process, MB", "its peak, MB", "peak / table", "seconds")
    table_row(
        *(f"{size:,.0f}" for size in (table, idle, peak[0])), f"{peak[0] / table:.2f}", f"{seconds:.1f}"
    )


def main(folder: Path) -> None:
    (folder / "files").mkdir()
    files = make_files(folder / "files")
    if sys.argv[1:]:
        real = Path(sys.argv[1]).absolute()
        files = {real / "telco.csv": "drop=customerID", real / "adult.data": "header=false"} | files
    port = free_port()
    peer = f"http://127.0.0.1:{port}"
    table_head("file", "MB", "logitd, ms", "peer, ms", "ratio", "AUC", "peer's AUC")
    with serving(folder) as server, running(peer_service(port), folder, f"{peer}/health"):
        time.sleep(3)  # the training process starts behind the server
        for path, hints in files.items():
            ours, summary = best_upload(f"{server.url}/train", path)
            solvers = ["lbfgs"] if "levels" in path.name else ["lbfgs", "newton-cholesky"]
            runs = (best_upload(f"{peer}/train?{hints}&solver={solver}", path) for solver in solvers)
            theirs, figures = min(runs, key=lambda run: run[0])
            table_row(
                path.name.replace("_", ","),
                f"{path.stat().st_size / 1e6:,.0f}",
                *(f"{seconds * 1e3:,.0f}" for seconds in (ours, theirs)),
                f"{theirs / ours:.1f}x",
                *(f"{own['auc']:.3f}" for own in (summary["metrics"], figures)),
            )
    report_memory(folder, path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
