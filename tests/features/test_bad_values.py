"""Numbers out of range, `strict`, and the list of bad cells, which every door must see alike."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import codes
from made_data import customers
from trained import as_first_release, ask, train

import logitd
from logitd.common.errors import InvalidInput
from logitd.features.extent import Extent, ShardExtent

FRAME = customers().assign(id=lambda frame: "c" + frame.index.astype(str), note=1.5)
ROW = {"age": 50, "income": 41000, "region": "west", "plan": "plus"}
DOUBTFUL = [ROW, ROW | {"region": "moon", "income": 4.1e9}, ROW, ROW | {"age": None}, ROW | {"age": -400}]
DOUBTS = [
    (1, "income", "out_of_range"),
    (1, "region", "unseen_level"),
    (3, "age", "unexpected_missing"),
    (4, "age", "out_of_range"),
]


@pytest.fixture(scope="module")
def model(server):
    return server.train(FRAME, name="bad-values", target="outcome", exclude="note")


@pytest.fixture(scope="module")
def saved(server, model):
    return logitd.load(model["model"], server.models)


def cells(errors):
    return [(error["row"], error["feature"], error["code"]) for error in errors]


def refused(predict, rows, **fields):
    with pytest.raises(InvalidInput) as caught:
        predict(rows, **fields)
    return caught.value


def through_every_door(server, model, rows, strict):
    """Each door's reply, and how to get its warnings."""
    reference, frame = model["model"], pd.DataFrame(rows)
    for route in ("/predict", "/predict_proba", "/explain"):
        for features in (rows, [list(row.values()) for row in rows]):
            body = {"model": reference, "features": features, "strict": strict}
            yield server.post(route, json=body), lambda reply: reply.json()["warnings"]
    yield (
        server.upload("/score", frame, model=reference, strict=strict),
        lambda reply: json.loads(reply.headers["Logitd-Warnings"]),
    )
    tensors = [
        {"name": name, "shape": [len(rows)], "datatype": "FP64", "data": [row[name] for row in rows]}
        for name in rows[0]
    ]
    yield (
        server.post(
            "/v2/models/bad-values/infer", json={"inputs": tensors, "parameters": {"strict": strict}}
        ),
        lambda reply: json.loads(reply.json()["parameters"]["warnings"]),
    )
    params = {"model": reference, "strict": strict}
    for request in (
        {"json": {"dataframe_records": rows, "params": params}},
        {"content": frame.to_csv(index=False), "params": params, "headers": {"Content-Type": "text/csv"}},
    ):
        yield server.post("/invocations", **request), lambda reply: reply.json()["warnings"]


@pytest.mark.parametrize("rows", [[ROW | {"age": -400}], [ROW] * 99 + [ROW | {"age": -400}]])
def test_every_door_warns_of_a_number_out_of_range_in_the_same_words(server, model, rows):
    found = [warnings(reply) for reply, warnings in through_every_door(server, model, rows, False)]
    assert found == [found[0]] * len(found)
    [warning], (low, high) = found[0], model["features"][0]["range"]
    assert warning["code"] == "out_of_range"
    assert f"'age' is far outside the training range of {low:.15g} to {high:.15g} in 1 " in warning["message"]


def test_every_door_refuses_under_strict_what_it_would_warn_of(server, model, saved):
    for reply, warnings in through_every_door(server, model, DOUBTFUL, False):
        assert sorted(w["code"] for w in warnings(reply)) == sorted(code for *_, code in DOUBTS)
    for reply, _ in through_every_door(server, model, DOUBTFUL, True):
        assert "far outside the training range" in reply.text
        if reply.status_code != 400:  # the other servers' protocols have only a message
            assert (reply.status_code, reply.json()["code"]) == (422, "out_of_range")
            assert cells(reply.json()["errors"]) == DOUBTS
    long = pd.DataFrame(DOUBTFUL + [ROW] * 3000)
    for rows in (DOUBTFUL, long):
        assert cells(refused(saved.predict, rows, strict=True).errors) == DOUBTS
    assert all(reply.is_success for reply, _ in through_every_door(server, model, [ROW], True))


def test_a_matrix_of_numbers_is_checked_too(server, flowers):
    rows = np.zeros((500, 3))
    rows[321, 2] = 1e4
    body = {"model": flowers[0]["model"], "features": rows.tolist()}
    assert codes(server.post("/predict", json=body).json()) == ["out_of_range"]
    problem = server.post("/predict", json=body | {"strict": True}).json()
    assert cells(problem["errors"]) == [(321, "c", "out_of_range")]


def test_a_special_value_of_a_scorecard_is_never_out_of_range():
    summary = train(FRAME, target="outcome", expand="bins", columns={"age": {"special": [-999]}})
    rows = [ROW | {"age": -999}, ROW | {"age": -998}]
    assert cells(refused(summary.saved.predict, rows, strict=True).errors) == [(1, "age", "out_of_range")]


def test_strict_takes_the_gaps_that_training_had():
    summary = train(FRAME.assign(age=FRAME.age.mask(FRAME.index < 50)), target="outcome")
    assert ask("/predict", summary, ROW | {"age": None, "colour": "red"}, strict=True)["predictions"]


@pytest.mark.parametrize("strict", [False, True])
def test_a_refusal_lists_every_bad_cell_in_reading_order(server, model, strict):
    rows = [
        ROW,
        ROW | {"income": "much", "plan": ["plus"]},
        {"age": "old", "region": "west"},
        [1, 2],
        ROW | {"AGE": 3, "region": "moon"},
    ]
    problem = server.post(
        "/predict", json={"model": model["model"], "features": rows, "strict": strict}
    ).json()
    assert problem["detail"].startswith("Row 1 of features has 'much' for 'income'.")
    assert cells(problem["errors"]) == [
        (1, "income", "invalid_value"),
        (1, "plan", "invalid_value"),
        (2, "age", "invalid_value"),
        (2, "income", "missing_feature"),
        (2, "plan", "missing_feature"),
        (3, None, "wrong_row_length"),
        (4, "age", "duplicate_feature"),
        *[(4, "region", "unseen_level")] * strict,
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_list_is_of_the_first_hundred_whichever_way_the_rows_come(saved, tmp_path, monkeypatch, seed):
    monkeypatch.setattr("logitd.scoring.reading.PIECE_BYTES", 4000)
    random, frame = np.random.default_rng(seed), FRAME[list(ROW)].head(400).assign(**ROW).astype(object)
    kinds = {
        "age": ("old", "invalid_value"),
        "income": (1e200, "invalid_value"),
        "plan": ("?!", "unseen_level"),
    }
    is_bad = random.random((400, 3)) < random.choice([0.02, 0.3])
    for column, (name, (value, _)) in zip(is_bad.T, kinds.items(), strict=True):
        frame.loc[column, name] = value
    expected = [
        (row, name := list(kinds)[k], kinds[name][1]) for row, k in np.argwhere(is_bad)[:100].tolist()
    ]
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    for rows in (frame, path):
        assert cells(refused(saved.predict, rows, strict=True).errors) == expected


def test_a_large_request_keeps_its_list_on_the_way_back_from_the_helper(server, model):
    rows = [ROW] * 12_000 + [ROW | {"age": "old"}]
    problem = server.post("/predict", json={"model": model["model"], "features": rows}).json()
    assert cells(problem["errors"]) == [(12_000, "age", "invalid_value")]


def test_a_fault_of_a_whole_column_has_no_row(server, model):
    problem = server.upload("/score", FRAME.drop(columns="plan"), model=model["model"]).json()
    assert cells(problem["errors"]) == [(None, "plan", "unknown_column")]


def test_bad_dates_are_listed_and_later_dates_are_ordinary(tmp_path):
    days = pd.date_range("2024-01-01", periods=len(FRAME)).astype(str)
    summary = train(FRAME[["outcome"]].assign(day=days), target="outcome", columns={"day": "date"})
    frame = pd.DataFrame({"day": ["2044-01-01", "soon", "2024-01-05", "2024-13-45"]})
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    for rows in (frame, path):
        errors = refused(summary.saved.predict, rows, strict=True).errors
        assert cells(errors) == [(1, "day", "invalid_value"), (3, "day", "invalid_value")]


def test_strict_covers_texts_and_sparse_rows(tmp_path):
    texts = [f"this one is {word} and number {n}" for n in range(60) for word in ("good", "bad")]
    summary = train(pd.DataFrame({"text": texts, "y": [1, 0] * 60}), columns={"text": "text"}, C=1)
    error = refused(summary.saved.predict, [["good"], ["zzz"]], strict=True)
    assert cells(error.errors) == [(1, "text", "unknown_words")]
    summary = train("1 1:0.5 3:1\n0 2:1 3:0.2\n" * 20)
    (path := tmp_path / "rows").write_text("1 1:0.5\n0 9:1\n")
    for rows in ([{"x1": 1, "y": 1}, {"x9": 1}], path):
        error = refused(summary.saved.predict, rows, strict=True)
        assert ([(cell["row"], cell["code"]) for cell in error.errors], "an index" in error.detail) == (
            [(1, "unseen_index")],
            True,
        )
    error = refused(summary.saved.predict, [{"x1": "a", "x2": "b"}, [1]])
    assert cells(error.errors) == [
        (0, "x1", "invalid_value"),
        (0, "x2", "invalid_value"),
        (1, None, "wrong_row_length"),
    ]


def test_the_entries_of_sparse_rows_share_one_range(tmp_path):
    summary = train("1 1:0.5 3:1\n0 2:4 3:0.2\n" * 20)
    rows = [{"x1": 4}, {}, {"x2": 1, "x3": 900}, {"x1": 0}, {"x1": -50, "x2": 900}]
    (path := tmp_path / "rows").write_text("1 1:4\n0\n1 2:1 3:900\n0 1:0\n1 1:-50 2:900\n")
    for each in (rows, path):
        [warning] = ask("/predict", summary, each)["warnings"]
        assert "range of 0 to 4 in 2 of the rows, as with x3 = 900." in warning["message"]
        error = refused(summary.saved.predict, each, strict=True)
        assert [(cell["row"], cell["code"]) for cell in error.errors] == [
            (2, "out_of_range"),
            (4, "out_of_range"),
        ]
        assert "x3 = 900" in error.detail


def test_only_a_key_that_training_never_had_gets_a_warning(server, model):
    whole = ROW | {"ID": "c7", "note": 3, "outcome": "yes"}
    assert server.ask("/predict", model, whole)["warnings"] == []
    [warning] = server.ask("/predict", model, whole | {"colour": "red"}, strict=True)["warnings"]
    assert warning["message"].endswith("use them: 'colour'.")


def test_predict_gives_probabilities_if_asked(server, model):
    both = server.ask("/predict", model, DOUBTFUL, probabilities=True)
    assert both == server.ask("/predict", model, DOUBTFUL) | server.ask("/predict_proba", model, DOUBTFUL)
    for route, field in (("/predict", {"strict": "yes"}), ("/predict_proba", {"probabilities": True})):
        assert server.post(route, json={"features": ROW} | field).status_code == 422


def test_a_scored_file_states_its_threshold(server, model, flowers):
    for given, stated in ((None, "0.5"), (0.3, "0.3")):
        reply = server.upload("/score", FRAME, model=model["model"], threshold=given or "")
        assert reply.headers["Logitd-Threshold"] == stated
    assert "Logitd-Threshold" not in server.upload("/score", flowers[1], model=flowers[0]["model"]).headers


def test_a_model_of_the_first_release_knows_no_range():
    record = as_first_release(train(FRAME, target="outcome").record)
    assert record.reader.read(ROW | {"age": -400, "outcome": "no"}).notices == []


@pytest.mark.parametrize("seed", range(20))
def test_limits_follow_a_change_of_unit_and_do_not_depend_on_shards(seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random(300) < 0.1, np.nan, random.lognormal(0, random.uniform(0.1, 3), 300))
    values -= np.nanmedian(values)  # so that zero is no floor
    low, high = Extent.joined([ShardExtent.of(values)]).limits
    assert low < np.nanmin(values) < np.nanmax(values) < high
    shards = np.split(-3 * values - 1e-9, [0, 100, 101])
    assert Extent.joined(map(ShardExtent.of, shards)).limits == pytest.approx((-3 * high, -3 * low))


def test_a_negative_amount_and_a_flag_of_two_are_out_of_range():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"fee": random.uniform(18, 119, 400), "senior": 1 * (random.random(400) < 0.15)})
    saved = train(rows.assign(y=random.integers(0, 2, 400))).saved
    error = refused(saved.predict, [[0, 1], [-5, 0], [50, 2], [50, 0.5]], strict=True)
    assert cells(error.errors) == [(1, "fee", "out_of_range"), (2, "senior", "out_of_range")]


def test_the_telco_typos_are_caught(real_data):
    summary = train(real_data / "telco.csv")
    row = pd.read_csv(real_data / "telco.csv").head(1).to_dict("records")[0]
    assert ask("/predict", summary, row)["warnings"] == []
    error = refused(summary.saved.predict, row | {"tenure": -40, "MonthlyCharges": 2985}, strict=True)
    assert cells(error.errors) == [(0, "tenure", "out_of_range"), (0, "MonthlyCharges", "out_of_range")]


@pytest.mark.parametrize("name", ["spambase", "mammography", "wdbc", "credit/hmeq", "credit/taiwan"])
def test_new_rows_with_heavy_tails_are_in_range(real_data, name):
    columns = pd.read_csv(real_data / f"{name}.csv").select_dtypes("number").dropna(axis=1, how="all")
    columns = columns.sample(frac=1, random_state=0)
    for known, new in (np.split(cells, [len(cells) * 4 // 5]) for cells in columns.to_numpy(float).T):
        low, high = Extent.joined([ShardExtent.of(known)]).limits
        assert low <= np.nanmin(new) <= np.nanmax(new) <= high
