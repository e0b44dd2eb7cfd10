"""From upload to stored model, by curl, beside FastAPI + pandas + scikit-learn.

    python benchmarks/upload.py [FOLDER_WITH_TELCO_AND_ADULT] [--rows 600000]

The peer gets the faster of lbfgs and newton-cholesky, at their default tolerance. 600,000 rows are 256 MB.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from fit import make_data
from servers import free_port, peer_service, running, serving, table_head, table_row


def upload(url: str, path: Path, is_raw: bool) -> tuple[float, dict]:
    sending = ["-X", "POST", "-T", str(path)] if is_raw else ["-F", f"file=@{path}"]
    command = ["curl", "-sSf", *sending, "-w", "\n%{time_total}", url]
    body, seconds = subprocess.run(command, capture_output=True, text=True, check=True).stdout.rsplit("\n", 1)
    return float(seconds), json.loads(body)


def best_uploads(path: Path, calls: list[tuple[str, bool]]) -> list[tuple[float, dict]]:
    """For each URL, and whether it gets a raw body. They take turns, since the machine's speed drifts."""
    rounds, started = list[list[tuple[float, dict]]](), time.perf_counter()
    while len(rounds) < 3 or time.perf_counter() - started < 20:
        rounds.append([upload(url, path, is_raw) for url, is_raw in calls])
    return [min(runs, key=lambda run: run[0]) for runs in zip(*rounds, strict=True)]


def make_files(folder: Path, most_rows: int) -> dict[Path, str]:
    for rows in (most_rows // 6, most_rows):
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


def main(folder: Path, real: Path | None, most_rows: int) -> None:
    (folder / "files").mkdir()
    files = make_files(folder / "files", most_rows)
    if real:
        files = {real / "telco.csv": "drop=customerID", real / "adult.data": "header=false"} | files
    port = free_port()
    peer = f"http://127.0.0.1:{port}"
    table_head("file", "MB", "logitd, ms", "as raw body, ms", "peer, ms", "ratio", "AUC", "peer's AUC")
    with serving(folder) as server, running(peer_service(port), folder, f"{peer}/health"):
        time.sleep(3)  # the training process starts behind the server
        for path, hints in files.items():
            solvers = ["lbfgs"] if "levels" in path.name else ["lbfgs", "newton-cholesky"]
            calls = [(f"{server.url}/train", is_raw) for is_raw in (False, True)]
            calls += [(f"{peer}/train?{hints}&solver={solver}", False) for solver in solvers]
            (ours, summary), (raw, _), *runs = best_uploads(path, calls)
            theirs, figures = min(runs, key=lambda run: run[0])
            table_row(
                path.name.replace("_", ","),
                f"{path.stat().st_size / 1e6:,.0f}",
                *(f"{seconds * 1e3:,.0f}" for seconds in (ours, raw, theirs)),
                f"{theirs / ours:.1f}x",
                *(f"{own['auc']:.3f}" for own in (summary["metrics"], figures)),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("real", nargs="?", type=Path)
    parser.add_argument("--rows", type=int, default=600_000, help="of the largest file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), arguments.real, arguments.rows)
