"""From a LIBSVM file to a stored model: logitd by curl, beside LIBLINEAR's own command at its default tolerance.

Needs `liblinear-train`. Both fit all the rows with C=1, and LIBLINEAR gets the faster of its primal and dual solvers.
"""

import json
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import polars as pl
from servers import serving, table_head, table_row, watching_peak
from sparse_fit import make_data


def timed(*command: str | Path) -> tuple[float, bytes]:
    runs = []
    for _ in range(3):
        started, output = time.perf_counter(), subprocess.run(command, capture_output=True, check=True).stdout
        runs.append((time.perf_counter() - started, output))
    return min(runs)


def main(folder: Path) -> None:
    table_head(
        "rows x columns", "MB", "LIBLINEAR, s", "logitd, s", "of which fitting", "ratio", "logitd's peak, MB"
    )
    for shape in ((20_000, 10_000), (200_000, 100_000)):
        X, y = make_data(*shape)
        entries = (
            pl.Series(X.indices + 1).cast(pl.String) + ":" + pl.Series(X.data).round(4).cast(pl.String)
        ).to_list()
        rows = (" ".join(entries[start:end]) for start, end in pairwise(X.indptr))
        (path := folder / "rows").write_text(
            "".join(f"{label} {row}\n" for label, row in zip(y, rows, strict=True))
        )
        peer = min(
            timed("liblinear-train", "-q", "-B", "1", "-s", s, path, folder / "model")[0] for s in "07"
        )
        with serving(folder) as server, watching_peak(server.process.pid) as peak:
            ours, summary = timed(
                "curl", "-sSf", "-F", f"file=@{path}", "-F", "test_size=0", f"{server.url}/train"
            )
        fitting = json.loads(summary)["fit"]["seconds"]
        figures = (f"{seconds:.2f}" for seconds in (peer, ours, fitting))
        size = f"{path.stat().st_size / 2**20:.0f}"
        table_row("{:,} x {:,}".format(*shape), size, *figures, f"{peer / ours:.1f}x", f"{peak[0]:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
