"""Small requests whose work or answer is large: rows times classes."""

import io
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from harness import PREDICTING, codes, helpers, serving
from many_classes import file_request, json_request, status_and_size, table

from logitd.model.file import npz

V2 = "/v2/models/default/infer"
MLFLOW_PROBABILITIES = "/invocations?predict_method=predict_proba"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("memory")) as server:
        server.train(table(2000))
        yield server


def peak_mb(server):
    """The highest resident memory that any of the service's processes has had."""
    worker = psutil.Process(server.process.pid)
    statuses = (
        Path(f"/proc/{process.pid}/status").read_text() for process in (worker, *helpers(server, PREDICTING))
    )
    return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024


def counted(server):
    return server.get("/models/default/drift").json()["rows"]


def test_a_small_body_with_much_work_goes_to_the_helper(server):
    assert server.post(**json_request("/explain", 1)).status_code == 200
    assert not helpers(server, PREDICTING)
    assert len(server.post(**json_request("/predict", 5000)).json()["predictions"]) == 5000
    assert helpers(server, PREDICTING)
    assert counted(server) == 5000


@pytest.mark.parametrize("route", ["/predict_proba", "/explain", V2, MLFLOW_PROBABILITIES])
def test_too_large_an_answer_is_refused_and_not_counted(server, route):
    before, reply = counted(server), server.post(**json_request(route, 80_000))
    assert reply.status_code == 413
    assert "LOGITD_MAX_ANSWER_MB" in reply.text
    assert counted(server) == before


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_process_passes_500_mb(server):
    data, parquet = table(120_000).to_csv(index=False).encode(), io.BytesIO()
    pl.read_csv(data).write_parquet(parquet)
    for request, status in [
        (file_request("/score", data), 200),
        (file_request("/metrics", data), 200),
        (file_request("/invocations", data), 200),
        (file_request("/invocations", parquet.getvalue(), "application/vnd.apache.parquet"), 200),
        (file_request(MLFLOW_PROBABILITIES, data), 413),
        (json_request("/predict", 200_000), 200),
        (json_request("/invocations", 200_000), 200),
        (json_request(V2, 200_000, outputs=[{"name": "predict"}]), 200),
        (json_request("/predict_proba", 30_000), 200),
        (json_request("/explain", 7000), 200),
    ]:
        found, size = status_and_size(server, request)
        assert found == status, request["url"]
        assert peak_mb(server) < 500, request["url"]
        assert request["url"] == "/score" or size < 64 * 2**20


def test_reading_many_short_rows_takes_little_more_than_their_numbers(server):
    reader = npz.load(server.models / "default" / "1.npz").reader
    rows = [[0.5, index / 10**6] for index in range(200_000)]
    tracemalloc.start()
    try:
        inputs, (_, peak) = reader.read(rows), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert inputs.values.tolist() == rows
    assert peak < 80 * len(rows)
    assert [notice["code"] for notice in reader.read([*rows, [1e6, 0]]).notices] == ["out_of_range"]


def test_rows_get_the_same_answers_in_any_block(server):
    frame, summary = table(11_000, seed=1), server.get("/models/default").json()
    rows, picked = frame[["a", "b"]].to_numpy().tolist(), slice(0, None, 499)
    alone = server.ask("/explain", summary, rows[picked])
    scores = frame[["a", "b"]].to_numpy()[picked] @ list(summary["coefficients"].values())
    assert alone["log_odds"] == pytest.approx(scores + summary["intercept"])

    for route, key in (("/predict", "predictions"), ("/predict_proba", "probabilities")):
        assert server.ask(route, summary, rows)[key][picked] == alone[key]
        data = frame.to_csv(index=False)
        answer = server.post(**file_request(f"/invocations?predict_method={route[1:]}", data)).json()
        assert answer["predictions"][picked] == alone[key]
    explained = server.ask("/explain", summary, rows[:1000])
    for key in ("contributions", "log_odds", "probabilities", "predictions"):
        assert explained[key][picked] == alone[key][:3]

    before = counted(server)
    scored = pl.read_csv(server.upload("/score", frame).content)
    assert scored["a"].to_list() == frame.a.tolist()
    assert scored["prediction"].to_list()[picked] == alone["predictions"]
    assert np.array_equal(scored[picked, 4:].to_numpy(), alone["probabilities"])
    assert counted(server) == before + len(frame)


def test_a_large_summary_is_cut_and_says_so(server):
    frame = table(3000, n_classes=3, n_levels=1000)
    assert "summary_cut" not in codes(
        server.train(frame, name="whole", target="y", categorical="b", test_size=0)
    )

    frame["b"] += " " + "long " * 350 + "name"
    frame["c"] = np.resize(["up", "down"], len(frame))
    reply = server.upload("/train", frame, name="cut", target="y", categorical="b", test_size=0)
    summary = reply.json()
    assert len(reply.content) < 600_000
    assert "summary_cut" in codes(summary)
    _, long, short = summary["features"]
    assert len(long["levels"]) < long["n_levels"] == 1000
    assert short == {"name": "c", "kind": "categorical", "levels": ["down", "up"]}
    assert list(summary["coefficients"])[:2] == ["a", f"b={long['levels'][0]}"]
    assert not server.ask("/predict", summary, [1, max(frame.b), "up"])["warnings"]
