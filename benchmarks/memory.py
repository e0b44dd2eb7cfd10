"""Peak memory of each route, by rows, classes and levels.

Each request goes to a new service. The peak is the highest resident memory (VmHWM) of any of its processes.
Arguments, if any, choose the cases whose names hold one of them.
"""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from servers import serving, table_head, table_row, watching_peak

from many_classes import file_request, json_request, status_and_size, table  # isort: skip

V2 = "/v2/models/default/infer"
PARQUET = "application/vnd.apache.parquet"
MLFLOW_PROBABILITIES = "/invocations?predict_method=predict_proba"
SHAPES = [(100, 0), (2, 0), (10, 20_000)]  # classes and levels
FILE_ROWS, JSON_ROWS = (200_000, 2_000_000), (120_000, 1_200_000)


class Case(NamedTuple):
    name: str
    n_rows: tuple[int, ...]
    request: Callable[[int], dict[str, Any]]


@cache
def csv(n_rows: int, n_classes: int, n_levels: int) -> bytes:
    return table(n_rows, n_classes, n_levels).to_csv(index=False).encode()


def cases(n_classes: int, n_levels: int) -> Iterator[Case]:
    """Two classes and many levels are tried on the main routes only."""
    row = (1, "level 1" if n_levels else 2)

    def upload(route: str, **fields: str) -> Callable[[int], dict[str, Any]]:
        return lambda n_rows: file_request(route, csv(n_rows, n_classes, n_levels), **fields)

    def parquet(n_rows: int) -> dict[str, Any]:
        file = io.BytesIO()
        pl.read_csv(csv(n_rows, n_classes, n_levels)).write_parquet(file)
        return file_request("/invocations", file.getvalue(), PARQUET)

    yield Case(
        "/train", (100_000, 1_000_000), upload("/train", name="other", categorical="b" * bool(n_levels))
    )
    yield Case("/score", FILE_ROWS, upload("/score"))
    yield Case("POST /metrics", FILE_ROWS, upload("/metrics"))
    yield Case("/predict", JSON_ROWS, partial(json_request, "/predict", row=row))
    # The first size of these two is within the limit on an answer.
    for route, most in (("/predict_proba", 3_000_000 // n_classes), ("/explain", 700_000 // (n_classes + 3))):
        sizes = (most, *(n_rows for n_rows in JSON_ROWS if n_rows > most))
        yield Case(route, sizes, partial(json_request, route, row=row))
    if n_classes == 100:
        yield Case("V2, labels", JSON_ROWS, partial(json_request, V2, outputs=[{"name": "predict"}]))
        binary = partial(json_request, V2, parameters={"binary_data_output": True})
        yield Case("V2, both outputs, binary", (80_000, JSON_ROWS[1]), binary)
        yield Case("MLflow, JSON", JSON_ROWS, partial(json_request, "/invocations"))
        yield Case("MLflow, CSV", FILE_ROWS, upload("/invocations"))
        yield Case("MLflow, CSV, probabilities", (30_000, FILE_ROWS[1]), upload(MLFLOW_PROBABILITIES))
        yield Case("MLflow, Parquet", FILE_ROWS, parquet)


def measure(folder: Path, request: dict[str, Any]) -> tuple[str, ...]:
    with serving(folder) as server, watching_peak(os.getpid()) as peak:
        server.timeout = None
        status, size = status_and_size(server, request)
    sent = len(request["content"] if "content" in request else request["files"]["file"][1])
    return (
        f"{sent / 2**20:.1f}",
        f"{size / 2**20:,.1f}" if status < 400 else f"status {status}",
        f"{peak[0]:,.0f}",
    )


if __name__ == "__main__":
    table_head("Request", "Classes", "Levels", "Rows", "Sent, MB", "Answer, MB", "Peak, MB")
    for n_classes, n_levels in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            with serving(Path(scratch)) as server:
                server.train(csv(5000 + 3 * n_levels, n_classes, n_levels), categorical="b" * bool(n_levels))
            for name, sizes, request in cases(n_classes, n_levels):
                if any(word in name for word in sys.argv[1:] or [""]):
                    for n_rows in sizes:
                        figures = measure(Path(scratch), request(n_rows))
                        table_row(name, n_classes, f"{n_levels:,}", f"{n_rows:,}", *figures)
