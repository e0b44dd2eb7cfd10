"""Predict without a pause while the model is retrained, promoted and rolled back.

    python benchmarks/soak.py [--minutes 10] [--rows 1000000] [--rate 500] [--workers 1]

Requests are sent on a schedule, and one that is held up by the last counts from when it was due. Each
round is: idle; a large training, uploaded by curl; then small trainings, promotions, rollbacks and
deletions. The exit status is 1 if a request failed.
"""

import argparse
import http.client
import json
import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from harness import Server, serving

COLUMNS = 50
PHASES = ("idle", "large training", "small trainings, promotion, rollback")
IDLE_SECONDS = 12


def write_table(path: Path, n_rows: int) -> Path:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows, COLUMNS)).round(5)
    y = x @ rng.normal(size=COLUMNS) / 4 + rng.logistic(size=n_rows) > 0
    pl.DataFrame(x).with_columns(y=y.astype(np.int8)).write_csv(path)
    return path


def predict(port: int, rate: float, phase, results) -> None:
    """Runs in a process of its own until `phase` is negative."""
    with suppress(PermissionError):  # this stands in for another machine, so it must not wait for a core
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    bodies = [
        json.dumps({"features": row}).encode()
        for row in np.random.default_rng(1).normal(size=(999, COLUMNS)).tolist()
    ]
    samples, due = [], time.perf_counter()
    while (current := phase.value) >= 0:
        due += 1 / rate
        started = due
        if (pause := due - time.perf_counter()) > 0:
            time.sleep(pause)
            started = due = time.perf_counter()
        try:
            connection.request("POST", "/predict", bodies[len(samples) % len(bodies)])
            reply = connection.getresponse()
            failed = b'"predictions"' not in reply.read() or reply.status != 200
        except (OSError, http.client.HTTPException):
            connection.close()
            failed = True
        samples.append((current, time.perf_counter() - started, failed))
    results.put(np.array(samples))


def train(server: Server, file: Path, *fields: str) -> int:
    form = [part for field in (f"file=@{file}", *fields) for part in ("-F", field)]
    # curl stands in for another machine: it is held to a gigabit link, and takes no core from the service.
    elsewhere = ["chrt", "--idle", "0", "curl", "--limit-rate", "120M"]
    command = [*elsewhere, "--silent", "--fail", "--noproxy", "*", *form, f"{server.url}/train"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["version"]


def churn(server: Server, small: Path, champion: int) -> None:
    for _ in range(10):
        challenger = train(server, small, "activate=false")
        for version in (challenger, champion):
            server.put("/models/default/live", json={"version": version}).raise_for_status()
            answer = server.post("/predict", json={"features": [0] * COLUMNS}).json()
            assert answer["model"] == f"default@{version}", answer
            time.sleep(0.2)
        server.delete(f"/models/default@{challenger}").raise_for_status()
    server.get("/models/default/drift").raise_for_status()
    server.get("/metrics/prometheus").raise_for_status()


def serving_megabytes(server: Server) -> float:
    """Resident, in all but the training processes, which come and go."""
    main = psutil.Process(server.process.pid)
    workers = [child for child in main.children() if "--multiprocessing-fork" in child.cmdline()]
    return sum(process.memory_info().rss for process in (main, *workers)) / 2**20


def report(samples: np.ndarray, memory: list[float]) -> None:
    print("| phase | requests | failed | p50 ms | p99 ms | p99 / idle | max ms |\n|" + " --- |" * 7)
    idle = np.quantile(samples[samples[:, 0] == 0, 1], 0.99)
    for index, name in enumerate(PHASES):
        _, seconds, failed = samples[samples[:, 0] == index].T
        p50, p99, worst = np.quantile(seconds, [0.5, 0.99, 1])
        figures = f"{p50 * 1e3:.2f} | {p99 * 1e3:.2f} | {p99 / idle:.1f}x | {worst * 1e3:.0f}"
        print(f"| {name} | {len(seconds):,} | {failed.sum():.0f} | {figures} |")
    print("\n| after round | serving memory, MB |\n| --- | --- |")
    for index in np.unique(np.linspace(0, len(memory) - 1, 5).astype(int)):
        print(f"| {index + 1} | {memory[index]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rate", type=float, default=500, help="predictions a second")
    parser.add_argument("--workers", default="1")
    arguments = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    phase, results, memory = spawn.Value("i", len(PHASES), lock=False), spawn.Queue(), []
    with TemporaryDirectory() as name, serving(Path(name), "--workers", arguments.workers) as server:
        large, small = (
            write_table(Path(name, "large.csv"), arguments.rows),
            write_table(Path(name, "small.csv"), 2000),
        )
        train(server, small)
        client = spawn.Process(
            target=predict, args=(server.base_url.port, arguments.rate, phase, results), daemon=True
        )
        client.start()
        time.sleep(3)
        deadline = time.monotonic() + 60 * arguments.minutes
        while time.monotonic() < deadline:
            phase.value = 0
            time.sleep(IDLE_SECONDS)
            phase.value = 1
            champion = train(server, large)
            phase.value = 2
            churn(server, small, champion)
            memory.append(serving_megabytes(server))
            phase.value = len(PHASES)  # not idle: the used training process is replaced
            time.sleep(IDLE_SECONDS)
        phase.value = -1
        samples = results.get()
    report(samples, memory)
    sys.exit(bool(samples[:, 2].any()))


if __name__ == "__main__":
    main()
