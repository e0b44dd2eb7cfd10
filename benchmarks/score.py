"""POST /score on 1,000,000 rows, against a script of pandas and scikit-learn that does the same.

    python benchmarks/score.py [ROWS]

logitd's time includes the upload and the download, by curl. The script reads and writes local
files, and its imports and training are not timed. Each side gets the best of three runs.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from harness import serving

TRAINING_ROWS = 20_000


def make_rows(n_rows, n_numeric, n_text):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_numeric)).round(4)
    codes = rng.integers(0, 6, (n_text, n_rows))
    margin = (
        numbers @ rng.normal(size=n_numeric) / 3 + (codes % 2).sum(axis=0) / 2 + rng.logistic(size=n_rows)
    )
    levels = pl.Series(["north", "south", "east", "west", "centre", "abroad"])
    return pl.DataFrame(
        {"id": "C" + pl.int_range(n_rows, eager=True).cast(pl.String)}
        | {f"n{index}": column for index, column in enumerate(numbers.T)}
        | {f"t{index}": levels.gather(own) for index, own in enumerate(codes)}
        | {"y": (margin > 0).astype(int)}
    )


def fit_peer(path):
    rows = pd.read_csv(path)
    numeric, text = ([name for name in rows if name[0] == kind] for kind in "nt")
    columns = make_column_transformer((StandardScaler(), numeric), (OneHotEncoder(), text))
    return make_pipeline(columns, LogisticRegression(solver="newton-cholesky", tol=1e-10)).fit(
        rows, rows["y"]
    )


def score_with_peer(peer, source, target):
    rows = pd.read_csv(source)
    probabilities = peer.predict_proba(rows)
    rows["prediction"] = peer.classes_[probabilities.argmax(axis=1)]
    rows[["probability_0", "probability_1"]] = probabilities
    rows.to_csv(target, index=False)


def score_with_logitd(url, source, target):
    subprocess.run(["curl", "-sSf", "-F", f"file=@{source}", "-o", target, f"{url}/score"], check=True)


def best_time(run, *arguments):
    times = []
    for _ in range(3):
        started = time.perf_counter()
        run(*arguments)
        times.append(time.perf_counter() - started)
    return min(times)


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def measure(folder, n_rows, n_numeric, n_text):
    training, source, ours, theirs = (
        folder / f"{name}.csv" for name in ("training", "rows", "ours", "theirs")
    )
    rows = make_rows(n_rows, n_numeric, n_text)
    rows.head(TRAINING_ROWS).write_csv(training)
    rows.drop("y").write_csv(source)
    with serving(folder) as server:
        server.train(training, test_size=0)
        our_time = best_time(score_with_logitd, server.url, source, ours)
        memory = peak_mb(server.process)
    their_time = best_time(score_with_peer, fit_peer(training), source, theirs)
    np.testing.assert_allclose(*(pl.read_csv(path)["probability_1"] for path in (ours, theirs)), atol=1e-5)
    size = source.stat().st_size / 2**20
    return (
        f"| {n_rows:,} x {n_numeric} numeric, {n_text} text | {size:.0f} MB | {our_time:.2f} s | {memory:.0f} MB "
        f"| {their_time:.2f} s | {their_time / our_time:.1f}x |"
    )


if __name__ == "__main__":
    print("| rows and features | file | /score | server's peak memory | pandas + scikit-learn | ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for shape in ((3, 1), (20, 0), (10, 10)):
        with tempfile.TemporaryDirectory() as folder:
            print(measure(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 1_000_000, *shape), flush=True)
