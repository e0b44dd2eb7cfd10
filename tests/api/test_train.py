"""What POST /train adds to a training: its form, its second file, and the stored models that it starts from."""

import numpy as np
import pytest
from harness import codes
from made_data import customers
from trained import refusal, train

FRAME = customers()


def test_the_route_answers_as_a_training_in_process_does(server, name):
    served, local = server.train(FRAME, name=name), train(FRAME)
    for key in ("features", "coefficients", "intercept", "metrics", "rows", "params", "warnings"):
        assert served[key] == local[key]


@pytest.mark.parametrize(
    ("table", "fields"), [(FRAME, {"penalti": "l1"}), (FRAME, {"target": "income"}), ("", {})]
)
def test_the_route_refuses_as_a_training_in_process_does(server, table, fields):
    assert server.refusal(table, **fields).items() >= refusal(table, **fields).items()


def test_blank_and_default_fields_change_nothing(server):
    form = server.get("/openapi.json").json()["paths"]["/train"]["post"]["requestBody"]["content"]
    fields = {
        name: schema["default"]
        for name, schema in form["multipart/form-data"]["schema"]["properties"].items()
        if "default" in schema
    }
    wanted = server.train(FRAME)["coefficients"]
    assert server.train(FRAME, **fields)["coefficients"] == wanted
    assert server.train(FRAME, **dict.fromkeys(fields, ""))["coefficients"] == wanted
    assert server.train(FRAME, penalty="none", C=1, threshold=0.5, learning_rate=0.01, clip="off", cost_fp=1)[
        "fit"
    ]["converged"]


def test_warm_start_matches_terms_by_name(server):
    first = server.train(FRAME, positive="no")
    second = server.train(FRAME[["plan", "income", "region", "age", "outcome"]], warm_start=first["model"])
    start = server.get(f"/models/{second['model']}/history").json()["theta"][0]
    assert start[1:] == pytest.approx([-first["coefficients"][term] for term in second["coefficients"]])
    assert second["fit"]["iterations"] <= 2


@pytest.mark.parametrize("penalty", ["l2", "l1", "none", "firth"])
def test_a_warm_start_in_other_units_does_no_harm(server, penalty):
    first, rescaled = server.train(FRAME, penalty=penalty), FRAME.assign(age=FRAME.age * 1000)
    warm, cold = (server.train(rescaled, penalty=penalty, warm_start=start) for start in (first["model"], ""))
    assert warm["coefficients"] == pytest.approx(cold["coefficients"], abs=1e-8)


def test_history_holds_loss_and_theta_and_is_thinned(server):
    summary = server.train(FRAME, solver="gd", max_iter=3000, tol=0, penalty="none", test_size=0)
    history = server.get(f"/models/{summary['model']}/history").json()
    assert "not_converged" in codes(summary)
    assert (history["iterations"][0], history["iterations"][-1], history["thinned"]) == (0, 3000, True)
    assert len(history["theta"]) == len(history["loss"]) <= 1002
    assert [history["loss"][0], history["loss"][-1]] == pytest.approx(
        [np.log(2), summary["metrics"]["log_loss"]]
    )
    assert history["theta"][-1] == pytest.approx([summary["intercept"], *summary["coefficients"].values()])


def test_last_rows_a_test_file_and_an_upload_measure_alike(server):
    tail = server.train(FRAME, shuffle=False, test_size=100)
    reordered = FRAME[500:].iloc[:, ::-1].rename(columns=str.upper)
    given = server.train(FRAME[:500], {"test_file": reordered})
    uploaded = server.upload("/metrics", reordered, model=given["model"]).json()
    assert given["metrics"] == tail["metrics"] == {name: uploaded[name] for name in tail["metrics"]}
    assert (given["rows"]["test"], uploaded["evaluated_on"]) == (100, "upload")


def test_a_useless_model_is_pointed_out(server):
    shuffled = customers(2000).assign(outcome=np.random.default_rng(0).random(2000) < 0.2)
    warnings = {"no_better_than_chance", "no_better_than_baseline"}
    assert warnings <= set(codes(server.train(shuffled)))
    assert not warnings & set(codes(server.train(customers(2000))))
