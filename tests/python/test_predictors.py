"""`Client` and `load`, which answer alike."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from harness import CHURN, CUSTOMER, free_port, serving

import logitd

FRAME = pd.read_csv(CHURN)
FEATURES = list(CUSTOMER)


@pytest.fixture(scope="module")
def client(server):
    with logitd.Client(server.url, model="python") as client:
        client.train(CHURN)
        yield client


@pytest.fixture(params=["service", "saved"])
def predictor(request, server, client):
    return client if request.param == "service" else logitd.load(server.models / "python" / "1.npz")


@pytest.fixture(scope="module")
def expected(server, client):
    rows = FRAME[FEATURES].astype(object).where(FRAME.notna(), None).to_dict("records")
    return server.ask("/predict_proba", client.summary(), rows)["probabilities"]


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(CHURN, id="path"),
        pytest.param(str(CHURN), id="text path"),
        pytest.param(FRAME, id="pandas"),
        pytest.param(FRAME.convert_dtypes(), id="pandas with NA"),
        pytest.param(pl.read_csv(CHURN), id="polars"),
        pytest.param(FRAME[FEATURES].to_numpy(), id="array"),
        pytest.param(FRAME[FEATURES].to_dict("records"), id="dicts"),
        pytest.param(list(FRAME[FEATURES].itertuples(index=False)), id="tuples"),
        pytest.param(FRAME[FEATURES].to_dict("list"), id="columns"),
    ],
)
def test_every_kind_of_table_gives_the_same_answers(predictor, expected, rows):
    assert predictor.predict_proba(rows) == expected
    assert predictor.predict(rows, threshold=0.3) == ["yes" if p > 0.3 else "no" for _, p in expected]


def test_one_row_and_none(predictor, expected):
    assert predictor.predict_proba(FRAME[FEATURES].iloc[1]) == [expected[1]]
    assert predictor.predict(CUSTOMER) == predictor.predict(list(CUSTOMER.values())) == ["yes"]
    assert predictor.predict(FRAME[:0]) == []
    explained = predictor.explain(CUSTOMER)
    assert explained["baseline"] + sum(explained["contributions"][0].values()) == pytest.approx(
        explained["log_odds"][0]
    )


def test_caveats_are_warnings_and_refusals_are_errors(predictor):
    with pytest.warns(logitd.LogitdWarning, match="'weekly'") as caught:
        predictor.predict(CUSTOMER | {"plan": "weekly"})
    assert caught[0].filename == __file__
    with pytest.raises(logitd.LogitdError, match=r"Row 0 .* 'months'"):
        predictor.predict(CUSTOMER | {"months": np.inf})
    with pytest.raises(logitd.LogitdError, match="treshold"):
        predictor.predict(CUSTOMER, treshold=0.3)


def test_metrics(predictor, expected):
    assert predictor.metrics(threshold=0.0)["tpr"] == 1
    accuracy = np.mean((np.array(expected)[:, 1] > 0.5) == (FRAME["churned"] == "yes"))
    assert predictor.metrics(FRAME)["accuracy"] == pytest.approx(accuracy)


def test_a_failed_score_leaves_the_output_as_it_was(predictor, tmp_path):
    output = tmp_path / "scored.csv"
    assert predictor.score(FRAME, output)["rows"] == 1000
    with pytest.raises(logitd.LogitdError, match="'soon'"):
        predictor.score([CUSTOMER | {"months": "soon"}], output)
    assert len(pd.read_csv(output)) == 1000
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize(
    "rows", [FRAME, pl.read_csv(CHURN), FRAME.to_dict("records")], ids=["pandas", "polars", "dicts"]
)
def test_a_table_in_memory_trains_as_its_file_does(client, rows):
    assert client.train(rows, name="memory")["coefficients"] == client.summary()["coefficients"]


def test_an_array_trains_with_its_last_column_as_the_target(client):
    x = np.random.default_rng(0).normal(size=(200, 2))
    summary = client.train(np.column_stack([x, x[:, 0] > 0]), name="array")
    assert (summary["target"], summary["rows"]["read"]) == ("x3", 200)
    assert client.predict(np.array([[3, 0], [-3, 0]]), model="array") == [1, 0]


def test_a_headerless_frame_matches_the_model_of_its_file(server, client, tmp_path):
    FRAME[[*FEATURES, "churned"]].to_csv(path := tmp_path / "bare.csv", header=False, index=False)
    frame = pd.read_csv(path, header=None)
    client.train(path, name="bare")
    for predictor, fields in ((client, {"model": "bare"}), (logitd.load("bare", server.models), {})):
        assert predictor.predict_proba(frame, **fields) == predictor.predict_proba(path, **fields)
        assert predictor.metrics(frame, **fields) == predictor.metrics(path, **fields)
    client.train(frame, name="numbered", target=4)
    assert client.predict(frame, model="numbered") == client.predict(path, model="bare")


def test_a_float_is_no_thousand_to_a_model_of_decimal_commas(client, tmp_path):
    (path := tmp_path / "comma.csv").write_text("size;y\n" + "0,5;0\n1,5;0\n2,5;1\n3,5;1\n" * 10)
    client.train(path, name="comma")
    for size in (1.234, "1,234"):
        scored = client.score_as_lists(pd.DataFrame({"size": [size]}), model="comma")
        assert scored["probabilities"] == client.predict_proba([1.234], model="comma")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_single_column_keeps_the_gaps_at_its_end(server, client, make):
    rows = pd.read_csv(CHURN)
    summary = client.train(rows, name="single", features="monthly_fee")
    frame = make({"monthly_fee": [50.0] * 2500 + [None] * 3})
    saved = logitd.load(summary["model"], models=server.models)
    assert client.predict(frame, model="single") == saved.predict(frame)
    assert saved.score_into(frame, io.BytesIO())["rows"] == 2503
    assert saved.summary().items() >= {key: summary[key] for key in ("file", "software")}.items()


def test_a_carriage_return_stays_in_its_cell(client):
    assert client.score_as_lists(FRAME.assign(note="one\rtwo"))["rows"] == len(FRAME)


def test_fields_take_python_values(client):
    stages = []
    params = client.train(
        FRAME.rename(columns={"plan": 'plan, "new"'}),
        name="fields",
        features=["months", 'plan, "new"'],
        class_weight={"yes": np.float64(2), "no": 1},
        shuffle=False,
        clip=None,
        progress=lambda stage, share: stages.append(stage),
    )["params"]
    assert params["features"] == ["months", 'plan, "new"']
    assert (params["class_weight"], params["shuffle"]) == ({"yes": 2, "no": 1}, False)
    assert "uploading" in stages


def test_long_lists_go_in_batches_and_long_frames_as_files(client, expected):
    frame = pd.concat([FRAME] * 50, ignore_index=True)
    assert client.predict_proba(frame) == expected * 50
    rows = frame.rename(columns={"customer_id": "ticket"}).to_dict("records")
    with pytest.warns(logitd.LogitdWarning, match="Ignored"):
        assert client.predict_proba(rows) == expected * 50
    frame.loc[49_999, "monthly_fee"] = np.inf
    with pytest.raises(logitd.ServiceError, match=r"from row 41,666: Row 8333 "):
        client.predict(frame.to_dict("records"))
    with pytest.raises(logitd.ServiceError, match="line 50001"):
        client.predict(frame)


def test_jobs_versions_and_the_store(server, client, tmp_path):
    assert client.wait(client.train(CHURN, name="kept", wait=False))["model"] == "kept@1"
    client.train(CHURN, name="kept", C=0.01)
    assert client.promote("kept", 1)["live"]
    assert logitd.load("kept", server.models).reference == "kept@1"
    client.delete("kept@2")
    assert [version["model"] for version in client.models() if version["name"] == "kept"] == ["kept@1"]
    client.export(tmp_path / "kept.npz", "kept")
    assert logitd.load(tmp_path / "kept.npz").coefficients()["terms"] == client.coefficients("kept")["terms"]


def test_a_failed_job_raises_the_services_message(server, client):
    with pytest.raises(logitd.ServiceError) as caught:
        client.train(CHURN, target="chruned")
    problem = server.refusal(CHURN, target="chruned")
    assert (caught.value.status, caught.value.code, str(caught.value)) == (
        422,
        problem["code"],
        problem["detail"],
    )


def test_an_interrupt_cancels_the_training(client):
    def interrupt(stage, share):
        if stage == "fitting":
            raise KeyboardInterrupt

    jobs, wait = [], client.wait
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "wait", lambda job, progress: jobs.append(job) or wait(job, progress))
        with pytest.raises(KeyboardInterrupt):
            client.train(CHURN, solver="gd", learning_rate=1e-9, tol=0, max_iter=10**7, progress=interrupt)
    assert client.job(jobs[0])["status"] == "cancelled"


def test_keys_and_absent_services(tmp_path):
    with serving(tmp_path, env={"LOGITD_API_KEY": "sesame"}) as server:
        with logitd.Client(server.url, api_key="sesame") as client:
            assert client.models() == []
        with (
            logitd.Client(server.url, api_key="wrong") as client,
            pytest.raises(logitd.ServiceError, match="key"),
        ):
            client.score_into(pd.concat([FRAME] * 300), io.BytesIO())
    with (
        logitd.Client(f"127.0.0.1:{free_port()}") as client,
        pytest.raises(logitd.LogitdError, match="No answer from"),
    ):
        client.models()


def test_neither_loads_what_it_does_not_need(server, client):
    code = f"""
import sys, logitd
logitd.Client({server.url!r}, model="python").predict({CUSTOMER})
assert "numpy" not in sys.modules
print(logitd.load("python", {str(server.models)!r}).predict({CUSTOMER}))
assert not {{"polars", "pandas", "fastapi"}} & set(sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-W", "error", "-c", code], text=True) == "['yes']\n"
