"""A training's peak memory beside its table, through each way in.

    python benchmarks/training_memory.py [--rows 100000 600000]

The table is 8 bytes for each number and 16 for each cell of text. The peak is the highest resident memory (VmHWM)
of any process, each time in a new one. The base is the same way's peak for 1,000 rows: the interpreter, the
libraries and as much of their code as a training runs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from fit import make_data
from servers import serving, table_head, table_row, watching_peak

BASE_ROWS = 1000


def numbers(n_rows: int) -> pl.DataFrame:
    X, y = make_data(n_rows, 50)
    return pl.DataFrame(X.round(5)).with_columns(y=y)


def with_text(n_rows: int) -> pl.DataFrame:
    X, y = make_data(n_rows, 20)
    codes = np.random.default_rng(0).integers(20, size=(10, n_rows))
    levels = {f"text_{i}": "level " + pl.Series(row).cast(pl.String) for i, row in enumerate(codes)}
    return pl.DataFrame(X.round(5)).with_columns(**levels, y=y)


def by_curl(options: str, path: Path) -> float:
    with serving(path.parent, env={"LOGITD_DATA_ROOT": str(path.parent)}) as server:
        command = ["curl", "-sSf", *options.format(path.name).split(), f"{server.url}/train"]
        with watching_peak(os.getpid()) as peak:
            subprocess.run(command, cwd=path.parent, stdout=subprocess.DEVNULL, check=True)
    return peak[0]


def by_command_line(path: Path) -> float:
    command = [sys.executable, "-m", "logitd", "train", path.name]
    with watching_peak(os.getpid()) as peak:
        subprocess.run(command, cwd=path.parent, capture_output=True, check=True)
    return peak[0]


CASES: list[tuple[str, Callable[[int], pl.DataFrame], str, Callable[[Path], float]]] = [
    ("upload", numbers, "csv", partial(by_curl, "-F file=@{}")),
    ("raw body", numbers, "csv", partial(by_curl, "-X POST -T {}")),
    ("source", numbers, "csv", partial(by_curl, "-F source={}")),
    ("command line", numbers, "csv", by_command_line),
    ("source, a third text", with_text, "csv", partial(by_curl, "-F source={}")),
    ("source, 50 shards", numbers, "shards", partial(by_curl, "-F source={}")),
    ("source, Parquet", numbers, "parquet", partial(by_curl, "-F source={}")),
]


def written(folder: Path, frame: pl.DataFrame, suffix: str) -> Path:
    if not (path := folder / f"{frame.height}x{frame.width}.{suffix}").exists():
        if suffix == "shards":
            path.mkdir()
            for number, shard in enumerate(frame.iter_slices(max(frame.height // 50, BASE_ROWS))):
                shard.write_csv(path / f"{number}.csv")
        else:
            getattr(frame, f"write_{suffix}")(path)
    return path


def main(folder: Path, sizes: list[int]) -> None:
    ratios = ("(peak - base) / table", "peak / table")
    table_head("way in", "rows", "table, MB", "base, MB", "peak, MB", *ratios)
    for name, make, suffix, peak_of in CASES:
        base = peak_of(written(folder, make(BASE_ROWS), suffix))
        for frame in map(make, sizes):
            table = frame.height * sum(16 if dtype == pl.String else 8 for dtype in frame.dtypes) / 2**20
            peak = peak_of(written(folder, frame, suffix))
            megabytes = (f"{size:,.0f}" for size in (table, base, peak))
            table_row(
                name, f"{frame.height:,}", *megabytes, f"{(peak - base) / table:.2f}", f"{peak / table:.2f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 600_000])
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().rows)
