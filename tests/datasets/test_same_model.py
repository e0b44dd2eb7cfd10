"""Shards in memory, on disk and on Dask give the model that one upload gives."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from harness import free_port, serving
from made_data import correlated, libsvm_rows, reviews, tangled
from trained import train

from logitd.common.errors import Unavailable

from .shard_checks import (
    BINARY,
    CLASSES,
    assert_same,
    dask,
    from_source,
    from_upload,
    post_source,
    source_refusal,
)


@pytest.mark.parametrize(
    ("home", "source"),
    [
        ("in_memory", "csv/*.csv"),
        ("in_memory", "mixed"),
        ("on_disk", "whole.csv"),
        ("on_disk", "mixed/*"),
        ("on_dask", "csv"),
        ("on_dask", "mixed/*"),
    ],
)
@pytest.mark.parametrize(
    "fields", [BINARY, BINARY | {"penalty": "l1", "C": 0.1}, CLASSES], ids=["l2", "l1", "classes"]
)
def test_every_home_and_sharding(request, whole, home, source, fields):
    ours, upload = (
        from_source(request.getfixturevalue(home), source, **fields),
        whole(**fields),
    )
    assert home.endswith(ours["fit"]["rows_in"])
    assert ours["fit"]["shards"] > 1
    assert_same(ours, upload)
    assert ours["metrics"] == pytest.approx(upload["metrics"], abs=1e-9)


@pytest.mark.parametrize("home", ["on_disk", "on_dask"])
@pytest.mark.parametrize(
    "fields",
    [
        {"weight_column": "copies", "exclude": "outcome", "clip": 0.01, "shuffle": False, "test_size": 30},
        {
            "shuffle": False,
            "test_size": 7500,
            "target": "plan",
            "features": "age,income",
            "C": "auto",
            "folds": 2,
        },
        {"penalty": "firth", "test_size": 0, "features": "income,plan"},
        {"resample": "under", "threshold": "f1", "folds": 2, "refit": True},
        {"expand": "splines+interactions", "C": 0.1, "class_weight": "balanced"},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_other_fields(request, whole, home, fields):
    ours = from_source(request.getfixturevalue(home), "mixed", **BINARY | fields)
    assert_same(ours, whole(**BINARY | fields))


@pytest.mark.parametrize(
    ("home", "sample_rows"),
    [("in_memory", 200_000), ("on_disk", 5000), ("on_dask", 5000), ("on_dask", 200_000)],
)
def test_the_additive_model(request, root, home, sample_rows, monkeypatch):
    monkeypatch.setattr("logitd.training.prepared._LARGE_SAMPLE_ROWS", sample_rows)
    rows, fields = tangled(9000).assign(w=np.arange(9000) % 3 + 1), {"expand": "auto", "weight_column": "w"}
    (root / "tangled").mkdir(exist_ok=True)
    for start in range(0, 9000, 3000):
        rows[start : start + 3000].to_csv(root / f"tangled/{start}.csv", index=False)
    resources = replace(request.getfixturevalue(home), memory_mb=0.1 if home == "on_disk" else None)
    ours = from_source(resources, "tangled", **fields)
    assert ours["fit"]["rows_in"] in home
    assert_same(ours, train(rows, **fields))


@pytest.mark.parametrize("home", ["in_memory", "on_disk", "on_dask"])
@pytest.mark.parametrize("kind", ["text", "libsvm"])
def test_sparse_terms(request, root, home, kind):
    header, rows = (
        (b"", libsvm_rows(600, 3))
        if kind == "libsvm"
        else reviews(600).to_csv(index=False).encode().partition(b"review\n")[::2]
    )
    header, lines = header and header + b"review\n", rows.splitlines(keepends=True)
    (root / kind).mkdir(exist_ok=True)
    for start in range(0, 600, 200):
        (root / kind / f"{start}.txt").write_bytes(header + b"".join(lines[start : start + 200]))
    fields = {"C": 2, "penalty": "l1" if kind == "libsvm" else "l2"}
    fields |= {"test_size": 0} if kind == "text" else {}
    resources = replace(request.getfixturevalue(home), memory_mb=0.01 if home == "on_disk" else None)
    ours = from_source(resources, kind, **fields)
    assert ours["fit"]["rows_in"] in home
    assert_same(ours, train(header + rows, **fields))


def test_cross_validation_does_not_depend_on_the_sharding(whole, in_memory):
    ours, upload = (
        from_source(in_memory, "csv", C="auto", **BINARY),
        whole(C="auto", **BINARY),
    )
    assert_same(ours, upload)
    assert ours["cross_validation"]["log_loss"] == pytest.approx(upload["cross_validation"]["log_loss"])


def test_a_large_upload_goes_to_disk_by_itself_and_leaves_nothing(on_disk, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    X, y = correlated(130_000, 2)
    rows = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).round(5)
    ours, upload = from_upload(on_disk, tmp_path, rows, test_size=0), train(rows, test_size=0)
    assert (ours["fit"]["rows_in"], upload["fit"]["rows_in"]) == ("disk", "memory")
    assert_same(ours, upload)
    assert ours["metrics"] == pytest.approx(upload["metrics"], abs=1e-4)
    assert ours["metrics"]["auc"] == pytest.approx(upload["metrics"]["auc"], abs=1e-5)
    assert list(tmp_path.rglob("*.part")) == []


@pytest.mark.parametrize("home", ["on_disk", "on_dask"])
def test_sgd_is_refused_by_name(request, home):
    assert (
        "solver=sgd" in source_refusal(request.getfixturevalue(home), "csv", solver="sgd", **BINARY)["detail"]
    )


@pytest.mark.parametrize("home", ["in_memory", "on_disk", "on_dask"])
def test_a_faulty_shard_is_named(request, root, frame, home, caplog):
    folder = root / f"faulty-{home}"
    folder.mkdir()
    frame[::10].to_csv(folder / "a.csv", index=False)
    frame[::10].rename(columns={"age": "years"}).to_csv(folder / "b.csv", index=False)
    problem = source_refusal(request.getfixturevalue(home), folder.name, **BINARY)
    assert all(word in problem["detail"] for word in ("b.csv", "lacks 'age'", "adds 'years'"))
    frame[::10].assign(income=frame.income.astype(str).mask(frame.row == 11_000, "lots")).to_csv(
        folder / "b.csv", index=False
    )
    problem = source_refusal(request.getfixturevalue(home), folder.name, **BINARY)
    assert all(word in problem["detail"] for word in ("b.csv", "'income'", "'lots'", "line 1102"))
    assert "'lots" not in caplog.text
    if home == "on_dask":
        server = request.getfixturevalue("dask_server")
        assert post_source(server, folder.name, 422, **BINARY)["detail"] == problem["detail"]
        logs = [server.log, request.getfixturevalue("cluster").folder / "dask.log"]
        assert not any("'lots" in log.read_text() for log in logs)


@pytest.mark.parametrize("home", ["in_memory", "on_disk", "on_dask"])
def test_robust_errors_of_a_refit_do_not_depend_on_where_the_rows_are(request, whole, home):
    fields = {"target": "outcome", "features": "income,plan", "weight_column": "copies"}
    fields |= {"penalty": "none", "errors": "robust"}
    summaries = from_source(request.getfixturevalue(home), "csv", **fields), whole(**fields)
    ours, upload = (summary.saved.coefficients() for summary in summaries)
    assert (ours["errors"], ours["rows"]) == ("robust", 12_000)
    pd.testing.assert_frame_equal(pd.DataFrame(ours["terms"]), pd.DataFrame(upload["terms"]), rtol=1e-5)


@pytest.mark.parametrize("home", ["on_disk", "on_dask"])
def test_gaps_in_one_shard_are_named_as_the_cause_of_a_separation(request, home):
    fields = {"target": "outcome", "features": "age", "penalty": "none", "test_size": 0}
    problem = source_refusal(request.getfixturevalue(home), "csv", **fields)
    assert problem["detail"].startswith("The gaps in 'age'")


def test_kinds_come_from_all_shards(in_memory, root):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "kids": [*random.choice(["0", "1", "2"], 20_000), *random.choice(["0", "3+"], 10_000)],
            "zip": [*random.choice(["10115", "80331"], 20_000), *random.choice(["01067", "80331"], 10_000)],
            "batch": np.repeat([1, 2, 3], 10_000),
            "shop": [f"s{n}" for n in random.integers(0, 12_000, 30_000)],
            "note": np.where(random.random(30_000) < 0.9, "none", [f"n{n}" for n in range(30_000)]),
            "y": random.integers(0, 2, 30_000),
        }
    )
    (root / "kinds").mkdir()
    for batch, shard in rows.groupby("batch"):
        shard.to_csv(root / f"kinds/{batch}.csv", index=False)
    ours = from_source(in_memory, "kinds")
    assert [f["kind"][0] for f in ours["features"]] == list("ccncc")
    assert_same(ours, train(rows))


@pytest.fixture(scope="module")
def dask_server(tmp_path_factory, root, cluster):
    settings = {"LOGITD_DATA_ROOT": str(root), "LOGITD_DASK_SCHEDULER": cluster.address}
    with serving(tmp_path_factory.mktemp("server"), env=settings) as server:
        yield server


def job_when(server, job, reached):
    deadline = time.monotonic() + 120
    while not reached(job := server.get(f"/jobs/{job['id']}").json()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return job


def test_a_worker_killed_mid_fit_changes_nothing(dask_server, on_dask, cluster):
    fields = BINARY | {"solver": "gd", "max_iter": 40, "tol": 0}
    calm = from_source(on_dask, "mixed", **fields)
    job = post_source(dask_server, "mixed", 202, wait=False, **fields)
    job_when(dask_server, job, lambda job: job["stage"] == "fitting")
    cluster.workers.pop().kill()
    job = job_when(dask_server, job, lambda job: job["status"] != "running")
    cluster.fill()
    assert (job["result"]["coefficients"], job["result"]["metrics"]) == (
        calm["coefficients"],
        calm["metrics"],
    )


def test_cancelling_frees_the_cluster(dask_server, cluster):
    from distributed import Client

    job = post_source(dask_server, "csv", 202, wait=False, solver="gd", tol=0, **BINARY)
    job_when(dask_server, job, lambda job: job["stage"] == "fitting")
    dask_server.delete(f"/jobs/{job['id']}")
    with Client(cluster.address, set_as_default=False) as client:
        job = job_when(
            dask_server, job, lambda job: job["status"] != "running" and not any(client.has_what().values())
        )
    assert job["status"] == "cancelled"


@pytest.mark.parametrize("method", ["step", "sum"])
def test_a_training_ends_when_every_worker_is_gone(tmp_path, monkeypatch, method):
    from logitd.datasets.dask import DaskParts, connect

    for name, seconds in (("_CONNECT_SECONDS", 60), ("_WORKER_SECONDS", 60), ("_RETURN_SECONDS", 0.1)):
        monkeypatch.setattr(f"logitd.datasets.dask.{name}", seconds)
    address = f"tcp://127.0.0.1:{(port := free_port())}"

    def train(worker):
        with connect(address) as client:
            parts = DaskParts.made_by(client, [partial(list, [(1, 2)])])
            worker.kill()
            getattr(parts, method)(tuple)

    with (
        dask(tmp_path, {}, "scheduler", "--port", str(port)),
        dask(tmp_path, {}, "worker", address, "--no-nanny", "--local-directory", str(tmp_path)) as worker,
        pytest.raises(Unavailable, match="all its workers went away"),
    ):
        train(worker)


def test_an_unreachable_scheduler_is_named(tmp_path, root):
    settings = {"LOGITD_DATA_ROOT": str(root), "LOGITD_DASK_SCHEDULER": f"tcp://127.0.0.1:{free_port()}"}
    with serving(tmp_path, env=settings) as server:
        assert "LOGITD_DASK_SCHEDULER" in post_source(server, "csv", 503)["detail"]
