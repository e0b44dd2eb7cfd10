"""What training assumes about columns and the target, what it says of that, and how users overrule it."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from made_data import customers
from trained import Summary, refusal, train, unpacked

from logitd.common.limits import Limits
from logitd.datasets.placement import Resources
from logitd.forms.training import TrainFields
from logitd.model.file import npz
from logitd.training import recipe

FRAME = customers(400).dropna().reset_index(drop=True)


def warning(summary, code):
    return " ".join(notice["message"] for notice in summary["warnings"] if notice["code"] == code)


def kinds(summary):
    return {feature["name"]: feature["kind"] for feature in summary["features"]}


def theta(summary):
    return [summary["intercept"], *summary["coefficients"].values()]


def notations(summary):
    return [feature.notation for feature in summary.record.model.encoding.features]


def stored(summary, array):
    """The JSON in one array of the model's file."""
    return json.loads(unpacked(summary.file)[array].item())


def test_a_kind_brings_one_column_back_and_changes_no_other():
    frame = FRAME.assign(
        row=range(len(FRAME)), user_id=FRAME.index * 7, months=[f"{n % 50:02}" for n in FRAME.index]
    )
    summary = train(frame, target="outcome", columns={"Row": "numeric", "months": {"kind": "numeric"}})
    assert kinds(summary) == kinds(train(FRAME)) | {"row": "numeric", "months": "numeric"}


def test_markers_for_one_column():
    gaps = FRAME.index % 9 == 0
    frame = FRAME.assign(age=FRAME.age.mask(gaps, -1), trend=np.resize([-1, 0, 1, 2], len(FRAME)))
    marked = train(frame, target="outcome", columns={"age": {"missing": [-1]}})
    blank = train(frame.assign(age=FRAME.age.mask(gaps)), target="outcome")
    assert theta(marked) == theta(blank)
    assert (stored(marked, "meta")["format"], stored(blank, "meta")["format"]) == (2, 1)


def test_markers_apply_to_a_column_that_has_a_role():
    frame = FRAME.assign(outcome=FRAME.outcome.mask(FRAME.index < 7, "refused"))
    assert "7 of the rows" in warning(
        train(frame, columns={"outcome": {"missing": ["refused"]}}), "rows_left_out"
    )


def test_a_sentinel_is_a_gap_unless_overruled():
    gaps = FRAME.index % 9 == 0
    frame = FRAME.assign(age=FRAME.age.abs().mask(gaps, -999))
    summary = train(frame)
    assert theta(summary) == theta(train(frame.replace(-999, np.nan)))
    assert "'-999'" in warning(summary, "missing_assumed")
    assert f"{gaps.sum()} in 'age'" in warning(summary, "gaps_filled")
    assert "age=missing" not in train(frame, columns={"age": {"missing": []}})["coefficients"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"missing": "age:-1"}, 'columns={"age": {"missing": ["-1"]}}'),
        ({"columns": {"agee": "numeric"}}, "Did you mean 'age'"),
        ({"columns": {"agee": {"missing": [1]}}}, "Did you mean 'age'"),
        ({"columns": {"age": "number"}}, "The kinds are 'categorical', 'date', "),
        ({"columns": {"age": {"mising": [1]}}}, "Extra inputs"),
        ({"columns": {"age": "numeric"}, "exclude": "age"}, "not a feature"),
        ({"columns": {"age": {"missing": [1]}}, "exclude": "age"}, "not a feature"),
        ({"columns": {"age": {"missing": []}}, "features": "plan"}, "not a feature"),
        ({"columns": {"age": "numeric"}, "categorical": "age"}, "Choose one"),
        ({"columns": {"plan": "numeric"}}, "not a number"),
        ({"columns": {"plan": "date"}}, "not a date"),
    ],
)
def test_settings_that_cannot_apply_are_refused(fields, words):
    assert words in refusal(FRAME, **fields)["detail"]


def test_incomplete_rows_are_dropped_and_counted():
    frame = FRAME.assign(
        age=FRAME.age.mask(FRAME.index % 9 == 0), plan=FRAME.plan.mask(FRAME.index % 11 == 0)
    )
    frame = frame.assign(note=np.nan)[["note", "age", "plan", "outcome"]]
    summary, complete = train(frame, incomplete="drop", penalty="none"), frame.drop(columns="note").dropna()
    design = sm.add_constant(pd.get_dummies(complete[["age", "plan"]], drop_first=True, dtype=float))
    expected = sm.Logit(complete.outcome == "yes", design).fit(disp=0).params
    np.testing.assert_allclose(theta(summary), expected, rtol=1e-7)
    assert f"{len(frame) - len(complete)} of the rows have a gap" in warning(summary, "rows_left_out")


def test_a_column_called_target_is_not_passed_over():
    moved = FRAME[["outcome", "age", "plan"]]
    named = train(moved.rename(columns={"outcome": "Target"}))
    assert named["target"] == "Target"
    assert "'plan'" in warning(named, "target_assumed")
    assert "'outcome' was not" in warning(train(moved), "target_assumed")


def test_a_target_of_many_values_does_not_displace_two_classes():
    frame = FRAME.copy()
    frame.insert(0, "target", np.resize(["web", "mail", "db"], len(frame)))
    assert train(frame)["target"] == "outcome"
    assert "'target' was not" in warning(train(frame), "target_assumed")
    flagged = frame.assign(target=FRAME.index % 2).rename(
        columns={"target": "TARGET_FLAG", "outcome": "left"}
    )
    assert "'TARGET_FLAG' was not" in warning(train(flagged), "target_assumed")


def test_what_is_assumed_of_a_column_is_said():
    rng = np.random.default_rng(0)
    laps = [f"{minute}:{minute + 20}" for minute in rng.integers(10, 39, len(FRAME))]
    summary = train(FRAME.assign(store_id=rng.integers(100, 120, len(FRAME)), lap=laps), target="outcome")
    assert 'columns={"store_id": "numeric"}' in warning(summary, "levels_assumed")
    assert "'lap' was read as seconds" in warning(summary, "times_assumed")


def test_a_stored_index_is_never_the_default_target():
    assert train(FRAME.set_index("plan").to_parquet())["target"] == "outcome"


def test_repeated_names_matter_only_where_they_are_used():
    text = pd.concat([FRAME.plan.rename("other"), FRAME.region.rename("other"), FRAME], axis=1)
    for fields in ({"exclude": "other"}, {"features": "age,income,region,plan"}):
        assert kinds(train(text, **fields)) == kinds(train(FRAME))
    assert "repeats the name" in refusal(text)["detail"]


def test_codes_as_classes():
    codes = np.resize(["410.1", "410.10", "410.9"], len(FRAME))
    summary = train(FRAME.assign(outcome=codes), target="outcome", categorical="outcome")
    assert summary["classes"] == ["410.1", "410.10", "410.9"]


def test_shards_learn_what_one_file_does(tmp_path):
    n_rows, rng = len(FRAME), np.random.default_rng(0)
    frame = FRAME.assign(
        counter=range(500, 500 + n_rows),
        store_id=rng.integers(100, 120, n_rows),
        user_id=rng.permutation(n_rows).clip(1) * 7,
        load=[f"{n} kg" for n in rng.integers(90, size=n_rows)],
        debt=np.where(FRAME.index > n_rows - 20, -999, rng.integers(900, size=n_rows)),
        swing=np.where(FRAME.index < 5, -999, np.where(FRAME.index > n_rows - 5, -3, 8)),
        icd=np.where(FRAME.index < 100, "410.1", np.resize(["410.10", "428.0"], n_rows)),
        genotype=np.where(FRAME.index < 100, "AA", np.resize(["Aa", "aa"], n_rows)),
        fee=np.where(FRAME.index < 100, 0.3, 0.1 + 0.2),
    )
    (tmp_path / "parts").mkdir()
    for start in range(0, n_rows, 100):
        frame[start : start + 100].to_csv(tmp_path / "parts" / f"{start}.csv", index=False)
    fields = TrainFields(source="parts", target="outcome")
    sharded = Summary(npz.to_bytes(recipe.train(None, fields, Limits(), resources=Resources(str(tmp_path)))))
    whole = train(frame, target="outcome")
    assert {"counter", "user_id", "fee"} == set(frame) - {"outcome", *kinds(whole)}
    assert list(sharded["coefficients"]) == list(whole["coefficients"])
    assert notations(sharded) == notations(whole)
    np.testing.assert_allclose(theta(sharded), theta(whole), atol=1e-8)
