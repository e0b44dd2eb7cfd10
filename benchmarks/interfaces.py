"""The same work through each way in, small and large, to show what each interface adds.

python benchmarks/interfaces.py
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from score import make_rows
from servers import serving, table_head, table_row

import logitd


def milliseconds(work: Callable[[], Any]) -> str:
    times: list[float] = []
    while len(times) < 2 or (sum(times) < 1 and len(times) < 200):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return f"{min(times) * 1e3:,.{2 if min(times) < 0.001 else 0}f}"


def measure(server: Any, folder: Path, n_rows: int) -> dict[str, str]:
    path, out = folder / "rows.csv", folder / "scored.csv"
    make_rows(n_rows, 10, 5).write_csv(path)
    frame, client = pd.read_csv(path), logitd.Client(server.url)
    client.train(path)
    saved = logitd.load("default", models=server.models)
    rows = frame[saved.features]
    one = rows.iloc[0].to_dict()

    def run(*command: Any) -> Callable[[], Any]:
        return lambda: subprocess.run(command, capture_output=True, check=True)

    def cli(*arguments: Any) -> Callable[[], Any]:
        return run(sys.executable, "-m", "logitd", *arguments)

    works = {
        "train: curl": run("curl", "-sSf", "-F", f"file=@{path}", f"{server.url}/train"),
        "train: client, a path": lambda: client.train(path),
        "train: client, a pandas frame": lambda: client.train(frame),
        "train: command line": cli("train", path, "--models", folder / "local"),
        "train: command line, `--url`": cli("train", path, "--url", server.url),
        "all rows: curl `/score`": run(
            "curl", "-sSf", "-F", f"file=@{path}", "-o", out, f"{server.url}/score"
        ),
        "all rows: client, a pandas frame": lambda: client.predict_proba(rows),
        "all rows: saved model, a pandas frame": lambda: saved.predict_proba(rows),
        "all rows: command line": cli("predict", path, "-o", out, "--models", folder / "local"),
        "one row: client": lambda: client.predict(one),
        "one row: saved model": lambda: saved.predict(one),
    }
    return {name: milliseconds(work) for name, work in works.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch)) as running:
        small, large = (measure(running, Path(scratch), n_rows) for n_rows in (1000, 500_000))
    table_head("ms, with 10 numeric and 5 text columns", "1,000 rows", "500,000 rows")
    for name in small:
        table_row(name, small[name], large[name])
