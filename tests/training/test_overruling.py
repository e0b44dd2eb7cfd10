"""What training assumes about columns and the target, what it says of that, and how users overrule it."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from made_data import customers

from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.datasets.placement import Resources
from logitd.forms.training import TrainFields
from logitd.model.file import format1 as formats
from logitd.training.recipe import train as train_file

FRAME = customers(400).dropna().reset_index(drop=True)


@pytest.fixture
def train(tmp_path):
    def train(frame, **fields):
        (tmp_path / "data").write_bytes(
            frame if isinstance(frame, bytes) else frame.to_csv(index=False).encode()
        )
        given = {name: json.dumps(v) if isinstance(v, dict) else v for name, v in fields.items()}
        return train_file(tmp_path / "data", TrainFields.parse(given), Limits())

    return train


def warning(record, code):
    return " ".join(own.message for own in record.report.warnings if own.code == code)


def kinds(record):
    return {feature.name: feature.kind for feature in record.model.encoding.features}


def test_a_kind_brings_one_column_back_and_changes_no_other(train):
    frame = FRAME.assign(
        row=range(len(FRAME)), user_id=FRAME.index * 7, months=[f"{n % 50:02}" for n in FRAME.index]
    )
    record = train(frame, target="outcome", columns={"Row": "numeric", "months": {"kind": "numeric"}})
    assert kinds(record) == kinds(train(FRAME)) | {"row": "numeric", "months": "numeric"}


def test_markers_for_one_column(train):
    gaps = FRAME.index % 9 == 0
    frame = FRAME.assign(age=FRAME.age.mask(gaps, -1), trend=np.resize([-1, 0, 1, 2], len(FRAME)))
    marked = train(frame, target="outcome", columns={"age": {"missing": [-1]}})
    blank = train(frame.assign(age=FRAME.age.mask(gaps)), target="outcome")
    np.testing.assert_array_equal(marked.model.theta, blank.model.theta)
    assert (formats.format_of(marked.model), formats.format_of(blank.model)) == (2, 1)


def test_a_sentinel_is_a_gap_unless_overruled(train):
    gaps = FRAME.index % 9 == 0
    frame = FRAME.assign(age=FRAME.age.abs().mask(gaps, -999))
    record = train(frame)
    np.testing.assert_array_equal(record.model.theta, train(frame.replace(-999, np.nan)).model.theta)
    assert "'-999'" in warning(record, "missing_assumed")
    assert f"{gaps.sum()} in 'age'" in warning(record, "gaps_filled")
    assert "age=missing" not in train(frame, columns={"age": {"missing": []}}).term_names


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"missing": "age:-1"}, 'columns={"age": {"missing": ["-1"]}}'),
        ({"columns": {"agee": "numeric"}}, "Did you mean 'age'"),
        ({"columns": {"agee": {"missing": [1]}}}, "Did you mean 'age'"),
        ({"columns": {"age": "number"}}, "'numeric', 'categorical' or 'date'"),
        ({"columns": {"age": {"mising": [1]}}}, "Extra inputs"),
        ({"columns": {"age": "numeric"}, "exclude": "age"}, "not a feature"),
        ({"columns": {"age": "numeric"}, "categorical": "age"}, "Choose one"),
        ({"columns": {"plan": "numeric"}}, "not a number"),
        ({"columns": {"plan": "date"}}, "not a date"),
    ],
)
def test_settings_that_cannot_apply_are_refused(train, fields, words):
    with pytest.raises(InvalidInput) as refusal:
        train(FRAME, **fields)
    assert words in refusal.value.detail


def test_incomplete_rows_are_dropped_and_counted(train):
    frame = FRAME.assign(
        age=FRAME.age.mask(FRAME.index % 9 == 0), plan=FRAME.plan.mask(FRAME.index % 11 == 0)
    )
    frame = frame.assign(note=np.nan)[["note", "age", "plan", "outcome"]]
    record, complete = train(frame, incomplete="drop", penalty="none"), frame.drop(columns="note").dropna()
    design = sm.add_constant(pd.get_dummies(complete[["age", "plan"]], drop_first=True, dtype=float))
    expected = sm.Logit(complete.outcome == "yes", design).fit(disp=0).params
    np.testing.assert_allclose(record.model.theta[0, record.fitted], expected, rtol=1e-7)
    assert f"{len(frame) - len(complete)} of the rows have a gap" in warning(record, "rows_left_out")


def test_a_column_called_target_is_not_passed_over(train):
    moved = FRAME[["outcome", "age", "plan"]]
    named = train(moved.rename(columns={"outcome": "Target"}))
    assert named.model.target.name == "Target"
    assert "'plan'" in warning(named, "target_assumed")
    assert "'outcome' was not" in warning(train(moved), "target_assumed")


def test_a_stored_index_is_never_the_default_target(train):
    assert train(FRAME.set_index("plan").to_parquet()).model.target.name == "outcome"


def test_repeated_names_matter_only_where_they_are_used(train):
    text = pd.concat([FRAME.plan.rename("other"), FRAME.region.rename("other"), FRAME], axis=1)
    for fields in ({"exclude": "other"}, {"features": "age,income,region,plan"}):
        assert kinds(train(text, **fields)) == kinds(train(FRAME))
    with pytest.raises(InvalidInput, match="repeats the name"):
        train(text)


def test_codes_as_classes(train):
    codes = np.resize(["410.1", "410.10", "410.9"], len(FRAME))
    record = train(FRAME.assign(outcome=codes), target="outcome", categorical="outcome")
    assert record.model.target.classes == ["410.1", "410.10", "410.9"]


def test_shards_learn_what_one_file_does(train, tmp_path):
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
    sharded = train_file(None, fields, Limits(), resources=Resources(str(tmp_path)))
    whole = train(frame, target="outcome")
    assert {"counter", "user_id", "fee"} == set(frame) - {"outcome", *kinds(whole)}
    assert sharded.term_names == whole.term_names
    assert [f.notation for f in sharded.model.encoding.features] == [
        f.notation for f in whole.model.encoding.features
    ]
    np.testing.assert_allclose(sharded.model.theta, whole.model.theta, atol=1e-8)
