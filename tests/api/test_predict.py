import io
import json

import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER, codes, serving
from made_data import correlated, customers
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, roc_auc_score

FRAME = customers()
ROW = {"age": 50, "income": 41000, "region": "west", "plan": "plus"}


@pytest.fixture(scope="module")
def model(server):
    return server.train(FRAME, test_size=0)


def chance(server, model, features):
    return server.ask("/predict_proba", model, features)["probabilities"][0][1]


def test_the_probability_is_that_of_the_reported_coefficients(server, model):
    terms = model["coefficients"]
    score = 50 * terms["age"] + 41000 * terms["income"] + terms["region=west"] + terms["plan=plus"]
    assert chance(server, model, ROW) == pytest.approx(expit(model["intercept"] + score), rel=1e-12)


@pytest.mark.parametrize(
    "features",
    [
        list(ROW.values()),
        [ROW],
        [list(ROW.values()), ROW],
        dict(reversed(ROW.items())),
        {" AGE": "50.0", "Income": "$41,000", "region": " West ", "plan": "PLUS"},
    ],
)
def test_every_way_to_write_a_row(server, model, features):
    assert chance(server, model, features) == chance(server, model, ROW)


@pytest.mark.parametrize("length", [3, 2000])
@pytest.mark.parametrize("feature", ["age", "plan"])
def test_a_list_is_no_value_however_long(server, model, feature, length):
    row = ROW | {feature: list(range(length))}
    reply = server.post("/predict", json={"model": model["model"], "features": row})
    assert f"a nested list for '{feature}'" in reply.json()["detail"]
    inputs = [{"name": k, "shape": [2], "datatype": "FP64", "data": [ROW[k], v]} for k, v in row.items()]
    reply = server.post(f"/v2/models/default/versions/{model['version']}/infer", json={"inputs": inputs})
    assert f"a nested list for '{feature}'" in reply.json()["error"]


def test_the_query_string_is_never_ignored(server, model):
    for query in ("model=other", "threshold=0.9"):
        assert "JSON body" in server.post(f"/predict?{query}", json={"features": ROW}).json()["detail"]
    assert server.upload("/train?name=by-query&C=2", FRAME, C="").json()["model"] == "by-query@1"
    assert server.get("/models/by-query").json()["params"]["C"] == 2
    assert "twice" in server.upload("/train?C=2", FRAME, C=3).json()["detail"]
    assert server.upload("/preview?colour=red", FRAME).json()["code"] == "unknown_field"


def test_a_value_means_what_it_meant_in_the_csv(server):
    frame = FRAME.assign(
        depot=1 + FRAME.index % 3, vip=FRAME.plan == "plus", age=FRAME.age.mask(FRAME.index < 40, -999)
    )
    text = frame.to_csv(index=False, sep=";", decimal=",")
    summary = server.train(
        text, target="outcome", features="age,depot,vip", categorical="depot", missing="-999"
    )
    for rows in (
        [[45.5, 3, True], ["45,5", 3.0, "true"], ["45.5", "3", "True"]],
        [[None, 1, False], [-999, 1, False], ["-999", 1, False], ["NA", 1, False], ["", 1, False]],
    ):
        answer = server.ask("/predict_proba", summary, rows)
        assert (len({tuple(shares) for shares in answer["probabilities"]}), answer["warnings"]) == (1, [])


@pytest.mark.parametrize("expand", ["none", "splines+interactions"])
@pytest.mark.parametrize(
    ("name", "value", "code"), [("region", "moon", "unseen_level"), ("age", None, "unexpected_missing")]
)
def test_an_unknown_gets_the_average_effect_and_a_warning(server, name, value, code, expand):
    summary = server.train(FRAME, features=name, test_size=0, expand=expand)
    known = server.ask("/explain", summary, FRAME[[name]].to_numpy().tolist())["log_odds"]
    answer = server.ask("/explain", summary, [value])
    assert answer["log_odds"] == pytest.approx([np.mean(known)])
    assert (codes(answer), name in answer["warnings"][0]["message"]) == ([code], True)


def test_an_extra_key_is_ignored_with_a_warning(server, model):
    assert "'id'" in server.ask("/predict", model, ROW | {"id": 7})["warnings"][0]["message"]


def test_equal_to_the_threshold_is_negative_wherever_the_row_is(server, model):
    share = chance(server, model, ROW)
    assert set(server.ask("/predict", model, [ROW] * 37, threshold=share)["predictions"]) == {"no"}
    assert set(
        server.ask("/predict", model, [ROW] * 37, threshold=np.nextafter(share, 0))["predictions"]
    ) == {"yes"}


@pytest.mark.parametrize("fields", [{}, {"expand": "splines+interactions", "C": 1, "clip": 0.05}])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_contributions_add_up_to_the_log_odds(server, n_classes, fields):
    frame = customers(n_classes=n_classes).assign(income=FRAME.income.mask(FRAME.index % 9 == 0))
    summary, rows = server.train(frame, target="outcome", **fields), [ROW, [1e3, None, "moon", "basic"]]
    answer = server.ask("/explain", summary, rows)
    sums = np.array([np.sum([answer["baseline"], *row.values()], axis=0) for row in answer["contributions"]])
    shares = np.array(server.ask("/predict_proba", summary, rows)["probabilities"])
    np.testing.assert_allclose(sums, answer["log_odds"])
    np.testing.assert_allclose(
        *((expit(sums), shares[:, 1]) if n_classes == 2 else (softmax(sums, axis=1), shares))
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"features": [ROW, {"age": 1}]}, ["Row 1", "'income'"]),
        ({"features": [1, 2]}, ["Row 0", "2 values", "4"]),
        ({"features": ROW | {"age": "old"}}, ["Row 0", "'age'", "'old'"]),
        ({"features": [ROW, ROW | {"age": float("nan")}]}, ["Row 1", "'age'"]),
        ({"features": ROW | {"income": float("inf")}}, ["'income'", "finite"]),
        ({"features": ROW | {"income": 10**400}}, ["'income'", "finite"]),
        ({"features": ROW | {"plan": ["plus"]}}, ["'plan'"]),
        ({"features": ROW | {"AGE": 3}}, ["'age'", "'AGE'"]),
        ({"features": []}, ["one row"]),
        ({"features": ROW, "threshold": 2}, ["threshold"]),
        ({"features": ROW, "treshold": 0.2}, ["'treshold'"]),
        ({"rows": ROW}, ["features"]),
    ],
)
def test_refusals_name_the_row_and_the_feature(server, model, body, words):
    reply = server.post("/predict", content=json.dumps(body | {"model": model["model"]}))
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert [word for word in words if word not in reply.json()["detail"]] == []


@pytest.mark.parametrize("threshold", [None, 0, 0.31, "0.6", 1])
def test_metrics_at_any_threshold_are_those_of_the_predictions(server, model, threshold):
    rows, truth = FRAME.drop(columns="outcome").to_numpy().tolist(), FRAME.outcome
    report = server.get("/metrics", params={"model": model["model"], "threshold": threshold}).json()
    predicted = server.ask("/predict", model, rows, threshold=threshold)["predictions"]
    shares = np.array(server.ask("/predict_proba", model, rows)["probabilities"])
    assert (report["accuracy"], report["auc"]) == pytest.approx(
        (accuracy_score(truth, predicted), roc_auc_score(truth, shares[:, 1]))
    )
    assert (report["evaluated_on"], report["rows"], report["exact"]) == ("train", 600, True)
    assert (report["precision"] is None) == (threshold == 1) == (codes(report) == ["undefined_metric"])


def test_undefined_figures_are_null_with_the_reason(server, model):
    report = server.upload("/metrics", FRAME[FRAME.outcome == "no"], model=model["model"]).json()
    assert (report["auc"], report["tpr"], report["roc"]) == (None, None, None)
    assert "one class" in report["warnings"][0]["message"]


def test_equal_rows_tie_exactly(server):
    X = correlated(7, 21)[0][np.random.default_rng(0).integers(0, 7, 3001)]
    summary = server.train(pd.DataFrame(X).add_prefix("c").assign(y=np.arange(3001) % 3 == 0), test_size=0)
    assert len(server.get("/metrics", params={"model": summary["model"]}).json()["roc"]["fpr"]) == 8


def test_the_file_alone_gives_the_probability(server):
    X, y = correlated(200, 3)
    summary = server.train(pd.DataFrame(X, columns=list("abc")).assign(y=y))
    with np.load(server.models / f"default/{summary['version']}.npz", allow_pickle=False) as file:
        theta = file["theta"]
        assert (file["terms"].tolist(), file["classes"].tolist()) == (["(intercept)", "a", "b", "c"], [0, 1])
        assert json.loads(file["meta"].item())["format"] == 1
    assert chance(server, summary, X[0].tolist()) == pytest.approx(expit(theta[0] + X[0] @ theta[1:]))


def test_a_restart_changes_nothing(tmp_path):
    def answers(server):
        pages = ("/metrics?threshold=0.3", "/models", "/models/default", "/models/default/coefficients")
        return [
            *(server.get(page).json() for page in pages),
            server.post("/predict_proba", json={"features": CUSTOMER}).json(),
        ]

    with serving(tmp_path) as server:
        assert server.post("/predict", json={"features": CUSTOMER}).json()["code"] == "model_not_found"
        summary, before = server.train(CHURN), answers(server)
    with serving(tmp_path) as server:
        assert answers(server) == before
    assert before[2] == summary


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda rows: None, None),
        (lambda rows: rows[7].__setitem__(0, None), None),
        (lambda rows: rows[7].__setitem__(0, "1.5"), None),
        (lambda rows: rows[7].__setitem__(2, 2**53 + 1), None),
        (lambda rows: rows[7].append(rows[8].pop()), "Row 7"),
        (lambda rows: rows[7].__setitem__(0, [1.5]), "Row 7"),
        (lambda rows: rows[7].__setitem__(1, 1e200), "Row 7"),
        (lambda rows: [row.pop() for row in rows], "Row 0"),
    ],
)
def test_a_large_batch_of_numbers_is_read_as_its_rows_are(server, spoil, fault):
    X, y = correlated(400, 2)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(code=np.resize([1, 2, 2**53, 2**53 + 1], 400), y=y)
    summary = server.train(table, categorical="code")
    rows = [[*row, 2] for row in X.tolist()]
    spoil(rows)
    reply = server.post("/predict_proba", json={"model": summary["model"], "features": rows})
    if fault:
        assert (reply.status_code, fault in reply.json()["detail"]) == (422, True)
    else:
        assert [shares[1] for shares in reply.json()["probabilities"][:9]] == [
            chance(server, summary, row) for row in rows[:9]
        ]


def test_intervals_are_those_of_statsmodels_by_every_route(server):
    import statsmodels.api as sm

    X, y = correlated(300, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    summary, rows = server.train(frame.assign(y=y), penalty="none"), X[:5].tolist()
    fitted = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit()
    intervals = server.ask("/predict_proba", summary, rows, interval=True)["intervals"]
    np.testing.assert_allclose(intervals, fitted.get_prediction().conf_int()[:5], rtol=1e-5)
    assert server.ask("/explain", summary, rows, interval=True)["intervals"] == intervals
    assert "intervals" not in server.ask("/predict_proba", summary, rows, interval=False)
    reply = server.upload("/score", frame.head(5), model=summary["model"], interval=True)
    np.testing.assert_allclose(
        pd.read_csv(io.BytesIO(reply.content))[["probability_low", "probability_high"]], intervals
    )


def test_with_more_classes_each_has_an_interval(server, flowers):
    summary, frame = flowers[0], flowers[1].head(3)
    intervals = server.ask("/predict_proba", summary, frame.to_numpy().tolist(), interval=True)["intervals"]
    table, lines = (
        server.upload("/score", frame, model=summary["model"], interval=True, format=format)
        for format in ("csv", "jsonl")
    )
    names = [f"probability_{label}_{end}" for label in range(3) for end in ("low", "high")]
    np.testing.assert_allclose(pd.read_csv(io.BytesIO(table.content))[names], np.reshape(intervals, (3, 6)))
    np.testing.assert_allclose([json.loads(line)["interval"] for line in lines.text.splitlines()], intervals)


def test_a_model_with_no_intervals_says_so_and_counts_no_row(server):
    reference = server.train(FRAME, penalty="l1")["model"]
    for reply in (
        server.post("/predict_proba", json={"model": reference, "features": ROW, "interval": True}),
        server.upload("/score", FRAME, model=reference, interval=True),
    ):
        assert (reply.status_code, reply.json()["code"]) == (422, "no_intervals")
    assert server.get(f"/models/{reference}/drift").json()["rows"] == 0
