"""Predictions a second on one core, beside hand-made FastAPI services, MLServer and an empty application.

    python benchmarks/serve.py [PATH_OF_MLSERVER]

Each server is pinned to the first core and `wrk` to the second. logitd has its defaults, so validation,
counters, drift and the access log are on. The peers log nothing, and MLServer predicts in its main
process with its metrics off, which is its fastest setting. The servers take turns at each call, and
the better of two rounds counts. The second table, of CPU time, is less moved by a busy machine.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import joblib
import numpy as np
import pandas as pd
import psutil
from fit import make_data
from servers import free_port, peer_service, resident_mb, running, serving, table_head, table_row
from sklearn.linear_model import LogisticRegression

X, Y = make_data(5000, 20)
X = X.round(4)
NAMES = [f"x{column}" for column in range(20)]
LIST, BY_NAME, BATCH = "one row, as a list", "one row, by name", "800 rows"
LIKE = {BY_NAME: LIST, "one row, V2": LIST, "800 rows, V2": BATCH}  # stands in for a call that a peer lacks
ONE_CORE = ("taskset", "-c", "0")
OURS, EMPTY = "logitd", "empty application"

Call = tuple[str, Any]  # a URL and a body


class Service(NamedTuple):
    command: list[Any]
    calls: dict[str, Call]
    env: dict[str, Any] = {}  # noqa: RUF012


def wrk(folder: Path, url: str, body: Any, connections: int) -> subprocess.Popen[str]:
    script = folder / f"{connections}.lua"
    headers = 'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n'
    script.write_text(f"{headers}wrk.body = [==[{json.dumps(body)}]==]")
    command = ["taskset", "-c", "1", "wrk", "--latency", "-t1", f"-c{connections}", "-d2s", "-s", script, url]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def report(run: subprocess.Popen[str], *patterns: str) -> list[str]:
    output = run.communicate()[0]
    assert "Non-2xx" not in output, output
    return [re.findall(pattern, output)[0] for pattern in patterns]


def throughput(folder: Path, call: Call, process: psutil.Process) -> tuple[float, float]:
    """Requests a second, and the server's CPU microseconds for each."""
    before = sum(process.cpu_times()[:2])
    rate, count = report(wrk(folder, *call, 16), r"Requests/sec: +(\S+)", r"(\d+) requests in")
    return float(rate), 1e6 * (sum(process.cpu_times()[:2]) - before) / int(count)


def stall(folder: Path, url: str, body: Any) -> str:
    large = np.tile(X, (20, 1))
    batches = wrk(folder, url, {"features": large.tolist()} if "features" in body else tensor(large), 1)
    [latency] = report(wrk(folder, url, body, 2), r"99% +(\S+)")
    batches.communicate()
    httpx.post(url, json=body, timeout=60)  # so that the last batch does not slow the next server
    return latency


def tensor(rows: np.ndarray) -> dict[str, Any]:
    matrix = {"name": "x", "shape": rows.shape, "datatype": "FP64", "data": rows.ravel().tolist()}
    return {"inputs": [matrix], "outputs": [{"name": "predict_proba"}]}


def native_calls(port: int, by_name: str = "predict_proba") -> dict[str, Call]:
    root, named = f"http://127.0.0.1:{port}/", dict(zip(NAMES, X[0].tolist(), strict=True))
    return {
        LIST: (root + "predict_proba", {"features": X[:1].tolist()}),
        BY_NAME: (root + by_name, {"features": named}),
        BATCH: (root + "predict_proba", {"features": X[:800].tolist()}),
    }


def v2_calls(port: int, *names: str) -> dict[str, Call]:
    url = f"http://127.0.0.1:{port}/v2/models/default/infer"
    return {name: (url, tensor(X[:n_rows])) for name, n_rows in zip(names, (1, 800), strict=True)}


def services(folder: Path, mlserver: str | None) -> dict[str, Service]:
    with serving(folder) as server:
        server.train(pd.DataFrame(X, columns=NAMES).assign(y=Y), test_size=0, standardize=False)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, Y)
    joblib.dump(model, folder / "model.joblib")
    np.save(folder / "theta.npy", np.append(model.intercept_, model.coef_))
    ours, bare, usual, seldon, empty = (free_port() for _ in range(5))
    found = {
        OURS: Service(
            [sys.executable, "-m", "logitd", "serve", "--port", ours],
            native_calls(ours) | v2_calls(ours, "one row, V2", "800 rows, V2"),
        ),
        "FastAPI + orjson + NumPy": Service(peer_service(bare, "bare_services:app"), native_calls(bare)),
        "FastAPI + scikit-learn": Service(
            peer_service(usual), native_calls(usual, "predict_proba_by_name"), {"PEER_MODEL": "model.joblib"}
        ),
    }
    if mlserver:
        settings = {"name": "default", "implementation": "mlserver_sklearn.SKLearnModel"}
        (folder / "model-settings.json").write_text(
            json.dumps(settings | {"parameters": {"uri": "model.joblib"}})
        )
        fastest = {"PARALLEL_WORKERS": 0, "DEBUG": "false", "METRICS_ENDPOINT": "", "GZIP_ENABLED": "false"}
        address = {"HOST": "127.0.0.1", "HTTP_PORT": seldon, "GRPC_PORT": free_port()}
        env = {f"MLSERVER_{name}": value for name, value in (fastest | address).items()}
        found["MLServer"] = Service([mlserver, "start", "."], v2_calls(seldon, LIST, BATCH), env)
    calls = {name: call for name, call in native_calls(empty).items() if name != BY_NAME}
    return found | {EMPTY: Service(peer_service(empty, "bare_services:empty"), calls)}


def positive_share(url: str, body: Any) -> float:
    answer = httpx.post(url, json=body).json()
    return np.ravel(answer.get("probabilities") or answer["outputs"][0]["data"])[1]


def main(folder: Path, mlserver: str | None) -> None:
    found = services(folder, mlserver)
    real = [name for name in found if name != EMPTY]
    rounds = defaultdict(list)
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(running([*ONE_CORE, *command], folder, *calls[LIST], **env))
            for name, (command, calls, env) in found.items()
        }
        assert np.ptp([positive_share(*call) for name in real for call in found[name].calls.values()]) < 1e-6
        for call in [*found[OURS].calls] * 2:
            for name in (name for name in found if call in found[name].calls):
                process = psutil.Process(processes[name].pid)
                rounds[name, call].append(throughput(folder, found[name].calls[call], process))
        others = {
            "resident, MB": [f"{resident_mb(processes[name].pid):,.0f}" for name in real],
            "first prediction, ms": [f"{1e3 * processes[name].seconds_to_answer:,.0f}" for name in real],
            "p99 of one row beside 100,000-row batches": [
                stall(folder, *found[name].calls[LIST]) for name in real
            ],
        }

    def compare(title: str, column: int, best: Any) -> None:
        table_head(title, *found, "against the fastest peer")
        for call in found[OURS].calls:
            runs = (rounds.get((name, call)) or rounds[name, LIKE[call]] for name in found)
            ours, *peers, limit = (best(run[column] for run in each) for each in runs)
            ratio = ours / best(peers) if best is max else best(peers) / ours
            table_row(call, *(f"{figure:,.0f}" for figure in (ours, *peers, limit)), f"{ratio:.2f}x")

    compare("requests a second", 0, max)
    for title, figures in others.items():
        table_row(title, *figures, "", "")
    print()
    compare("CPU µs a request", 1, min)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), str(Path(sys.argv[1]).absolute()) if sys.argv[1:] else None)
