"""Time the table reader against a bare `polars.read_csv`, on generated files.

    python benchmarks/read.py [--rows 1000000] [--repeats 5]

Each large shape runs at `--rows` and at a tenth of it, to show that the time grows linearly.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from logitd.table.reader import read_table

rng = np.random.default_rng(0)


def words(n_rows: int, n_levels: int) -> pl.Series:
    return pl.Series([f"level {i}" for i in range(n_levels)]).gather(rng.integers(n_levels, size=n_rows))


def floats(n_rows: int, n_columns: int = 50) -> pl.DataFrame:
    frame = pl.DataFrame({f"f{i}": rng.normal(size=n_rows).round(6) for i in range(n_columns)})
    return frame.with_columns(y=rng.integers(2, size=n_rows))


def mixed(n_rows: int) -> pl.DataFrame:
    integers = {f"i{i}": rng.integers(10 ** (1 + i % 5), size=n_rows) for i in range(10)}
    return pl.DataFrame(integers | {f"t{i}": words(n_rows, 3 + 3 * i) for i in range(10)})


def many_levels(n_rows: int) -> pl.DataFrame:
    return floats(n_rows, 10).with_columns(shop=words(n_rows, 50_000))


def with_codes(n_rows: int) -> pl.DataFrame:
    return mixed(n_rows).with_columns(pl.col("i3").cast(pl.String).str.zfill(5))


def with_line_breaks(n_rows: int) -> pl.DataFrame:
    return mixed(n_rows).with_columns(pl.col("t3") + "\nand a second line, with a comma")


def read_with_kinds(path: Path) -> None:
    table = read_table(path)
    for name in table.names:
        table.kind(name)


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def compare(label: str, frame: pl.DataFrame, repeats: int) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        frame.write_csv(path)
        # In turns, so that other load on the machine falls on both alike.
        runs = [(seconds(pl.read_csv, path), seconds(read_with_kinds, path)) for _ in range(repeats)]
        megabytes = path.stat().st_size / 1e6
    bare, ours = 1000 * np.min(runs, axis=0)
    shape = f"{frame.height:,} x {frame.width:,}"
    print(f"| {label} | {shape} | {megabytes:,.1f} | {bare:,.1f} | {ours:,.1f} | {ours / bare:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print("| columns | shape | MB | polars, ms | logitd, ms | ratio |\n" + "| --- " * 6 + "|")
    for label, make in [("floats", floats), ("integers and text", mixed), ("50,000 levels", many_levels)]:
        for n_rows in (arguments.rows // 10, arguments.rows):
            compare(label, make(n_rows), arguments.repeats)
    compare("with zero-padded codes", with_codes(arguments.rows), arguments.repeats)
    compare("with a cell of two lines in every row", with_line_breaks(arguments.rows), arguments.repeats)
    compare("integers and text", mixed(7_000), 10 * arguments.repeats)
    for n_columns in (1_000, 10_000):
        compare("floats", floats(500, n_columns - 1), arguments.repeats)


if __name__ == "__main__":
    main()
