"""Predictions a second on one core, beside MLServer and an async FastAPI + scikit-learn service.

    python benchmarks/serve.py PATH_OF_MLSERVER

Each server is pinned to the first core and `wrk` to the second. logitd has its defaults, so validation,
counters, drift and the access log are on. The peers log nothing, and MLServer predicts in its main
process with its metrics off, which is its fastest setting.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import httpx
import joblib
import numpy as np
import pandas as pd
from fit import make_data
from servers import free_port, peer_service, resident_mb, running, serving, table_head, table_row
from sklearn.linear_model import LogisticRegression

X, Y = make_data(5000, 20)
X = X.round(4)
NAMES = [f"x{column}" for column in range(20)]
ONE_CORE = ["taskset", "-c", "0"]


def wrk(folder: Path, url: str, body: Any, connections: int) -> subprocess.Popen[str]:
    script = folder / f"{connections}.lua"
    headers = 'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n'
    script.write_text(f"{headers}wrk.body = [==[{json.dumps(body)}]==]")
    command = ["taskset", "-c", "1", "wrk", "--latency", "-t1", f"-c{connections}", "-d3s", "-s", script, url]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def report(run: subprocess.Popen[str], pattern: str) -> str:
    output = run.communicate()[0]
    assert "Non-2xx" not in output, output
    return re.findall(pattern, output)[0]


def tensor(rows: np.ndarray) -> dict[str, Any]:
    matrix = {"name": "x", "shape": rows.shape, "datatype": "FP64", "data": rows.ravel().tolist()}
    return {"inputs": [matrix], "outputs": [{"name": "predict_proba"}]}


def measure(
    folder: Path, command: list[Any], calls: dict[str, tuple[str, Any]], **env: Any
) -> dict[str, Any]:
    with running([*ONE_CORE, *command], folder, *next(iter(calls.values())), **env) as process:
        figures: dict[str, Any] = {
            name: max(float(report(wrk(folder, *call, 16), r"Requests/sec: +(\S+)")) for _ in range(2))
            for name, call in calls.items()
        }
        figures |= {
            "resident, MB": resident_mb(process.pid),
            "first prediction, ms": 1e3 * process.seconds_to_answer,
        }
        url, body = calls["one row, as a list"]
        answer = httpx.post(url, json=body).json()
        figures["share"] = np.ravel(answer.get("probabilities") or answer["outputs"][0]["data"])[1]
        large = np.tile(X, (20, 1))
        batches = wrk(folder, url, {"features": large.tolist()} if "features" in body else tensor(large), 1)
        figures["stall"] = report(wrk(folder, url, body, 2), r"99% +(\S+)")
        batches.communicate()
    return figures


def main(mlserver: str, folder: Path) -> None:
    with serving(folder) as server:
        server.train(pd.DataFrame(X, columns=NAMES).assign(y=Y), test_size=0, standardize=False)
    joblib.dump(LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, Y), folder / "model.joblib")
    settings = {"name": "default", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "model-settings.json").write_text(
        json.dumps(settings | {"parameters": {"uri": "model.joblib"}})
    )

    port = free_port()
    proba, infer = (
        f"http://127.0.0.1:{port}/{path}" for path in ("predict_proba", "v2/models/default/infer")
    )
    native = {
        "one row, as a list": (proba, {"features": X[:1].tolist()}),
        "one row, by name": (proba, {"features": dict(zip(NAMES, X[0].tolist(), strict=True))}),
        "1,000 rows": (proba, {"features": X[:1000].tolist()}),
    }
    v2 = {"one row, V2": (infer, tensor(X[:1])), "1,000 rows, V2": (infer, tensor(X[:1000]))}
    ours = measure(folder, [sys.executable, "-m", "logitd", "serve", "--port", port], native | v2)
    by_name = {"one row, by name": (f"{proba}_by_name", native["one row, by name"][1])}
    by_hand = measure(folder, peer_service(port), native | by_name, PEER_MODEL="model.joblib")
    fastest = {"PARALLEL_WORKERS": 0, "DEBUG": "false", "METRICS_ENDPOINT": "", "GZIP_ENABLED": "false"}
    address = {"HOST": "127.0.0.1", "HTTP_PORT": port, "GRPC_PORT": free_port()}
    calls = {"one row, as a list": v2["one row, V2"], "1,000 rows": v2["1,000 rows, V2"]}
    seldon = measure(
        folder,
        [mlserver, "start", "."],
        calls,
        **{f"MLSERVER_{k}": v for k, v in (fastest | address).items()},
    )
    assert np.ptp([figures["share"] for figures in (ours, by_hand, seldon)]) < 1e-6

    table_head("requests a second", "logitd", "FastAPI + scikit-learn", "MLServer", "against the faster")
    for name in (*native, *v2):
        like = "1,000 rows" if "1,000" in name else "one row, as a list"
        peers = [figures.get(name, figures[like]) for figures in (by_hand, seldon)]
        table_row(name, *(f"{rate:,.0f}" for rate in (ours[name], *peers)), f"{ours[name] / max(peers):.1f}x")
    for name in ("resident, MB", "first prediction, ms"):
        table_row(name, *(f"{figures[name]:,.0f}" for figures in (ours, by_hand, seldon)), "")
    table_row(
        "p99 of one row beside 100,000-row batches", ours["stall"], by_hand["stall"], seldon["stall"], ""
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(str(Path(sys.argv[1]).absolute()), Path(scratch))
