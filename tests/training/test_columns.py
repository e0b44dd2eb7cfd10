"""Which columns and rows training uses, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from harness import codes
from made_data import customers
from trained import ask, refusal, train

FRAME = customers(200)
Y = FRAME.outcome == "yes"


def kinds(summary):
    return {feature["name"]: feature["kind"] for feature in summary["features"]}


def messages(summary):
    return " ".join(warning["message"] for warning in summary["warnings"])


@pytest.mark.parametrize(
    ("common", "rare", "classes", "warns"),
    [
        ("1", "0", [0, 1], False),
        ("10", "9", [9, 10], False),
        ("-1.5", "-2", [-2, -1.5], False),
        ("Yes", "no", ["no", "Yes"], False),
        ("TRUE", "FALSE", ["FALSE", "TRUE"], False),
        ("stayed", "churned", ["stayed", "churned"], True),
        ("None", "Severe", ["None", "Severe"], True),
        ("01", "02", ["01", "02"], True),
    ],
)
def test_the_positive_class(common, rare, classes, warns):
    summary = train(FRAME.assign(outcome=np.where(FRAME.index % 4, common, rare)))
    assert (summary["classes"], summary["positive"]) == (classes, classes[1])
    assert ("positive_assumed" in codes(summary)) == warns


def test_choosing_the_positive_class_flips_the_signs():
    usual, flipped = train(FRAME), train(FRAME, positive=" NO")
    assert flipped["classes"] == ["yes", "no"]
    assert flipped["coefficients"] == pytest.approx({t: -value for t, value in usual["coefficients"].items()})


def test_a_headerless_file_gives_the_same_model():
    summary = train(FRAME.to_csv(header=False, index=False))
    assert (summary["target"], list(kinds(summary))) == ("x5", ["x1", "x2", "x3", "x4"])
    assert list(summary["coefficients"].values()) == list(train(FRAME)["coefficients"].values())


def test_useless_columns_are_left_out_unless_named():
    useless = {
        "row": range(1, 201),
        "user_id": np.arange(200) * 7 + 1000,
        "code": [f"K{n * 31}" for n in range(200)],
        "joined": pd.date_range("2024-01-01", periods=200),
        "same": 1,
        "blank": "",
    }
    frame = FRAME.assign(**useless)
    summary = train(frame, target="outcome")
    assert list(kinds(summary)) == ["age", "income", "region", "plan"]
    assert all(f"'{name}'" in messages(summary) for name in useless)
    forced = train(frame, target="outcome", features="Joined, user_id, code, same, blank")
    assert list(kinds(forced).values())[:3] == ["date", "numeric", "categorical"]
    same_day = [["2024-03-01", 1, "K0", 1, None], ["1 March 2024", 1, "K0", 1, None]]
    first, second = ask("/predict_proba", forced, same_day)["probabilities"]
    assert first == second


def test_a_lone_count_is_a_feature():
    assert kinds(train(pd.DataFrame({"dose": range(200), "y": Y}))) == {"dose": "numeric"}


def test_rows_without_a_label_are_counted():
    labels = FRAME.outcome.mask(FRAME.index < 6, pd.Series(["", "NA", "?", "n/a", "null", "-999"]))
    summary = train(FRAME.assign(outcome=labels), missing="-999")
    assert (summary["classes"], summary["rows"]["used"]) == (["no", "yes"], 194)
    assert "6 of the rows" in messages(summary)


def test_codes_words_and_numbers_keep_their_meaning():
    frame = pd.DataFrame(
        {
            "route": np.resize(["01234", "1234", "56001"], 200),
            "area": np.resize(["NA", "None", "", "EU"], 200),
            "depot": np.resize([1, 2, 3, 1, 1], 200),
            "kg": [*range(3, 193), *np.linspace(0.5, 9.5, 10)],
            "y": Y,
        }
    )
    summary = train(frame, categorical="depot")
    levels = [feature.get("levels") for feature in summary["features"]]
    assert levels == [["01234", "1234", "56001"], ["", "EU", "NA", "None"], ["1", "2", "3"], None]
    assert "area=" in train(frame, penalty="firth", exclude="route")["coefficients"]


def test_spellings_are_merged_with_a_warning():
    untidy = FRAME.assign(
        region=FRAME.region.mask(FRAME.index % 9 == 0, " " + FRAME.region.str.upper()),
        outcome=FRAME.outcome.mask(FRAME.index % 7 == 0, FRAME.outcome.str.title()),
    )
    summary = train(untidy)
    assert summary["coefficients"] == train(FRAME)["coefficients"]
    assert codes(summary).count("levels_merged") == 2
    assert len(train(untidy, merge_levels=False, target="outcome")["classes"]) == 4


@pytest.mark.parametrize("leak", ["number", "level", "gap"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_leak_is_pointed_out(leak, n_classes):
    frame = customers(3000, n_classes)
    index = frame.outcome.factorize()[0]
    noise = np.random.default_rng(0).random(3000)
    column = {
        "number": index + noise / 2,
        "level": frame.outcome + "!",
        "gap": np.where(index, index + noise / 2, np.nan),
    }
    assert "possible_leak" not in codes(train(frame, target="outcome"))
    assert "'later' alone predicts" in messages(train(frame.assign(later=column[leak]), target="outcome"))


@pytest.mark.parametrize(
    ("table", "fields", "code", "words"),
    [
        (FRAME, {"target": "outcme"}, "unknown_column", ["'outcome'"]),
        (FRAME, {"target": "income"}, "target_not_classes", ["'income'", "continuous"]),
        (
            FRAME.assign(outcome=FRAME.age.round()),
            {"target": "outcome"},
            "target_not_classes",
            ["continuous"],
        ),
        (
            FRAME[:40].assign(who=[f"u{n}" for n in range(40)]),
            {"target": "who"},
            "target_not_classes",
            ["identifier"],
        ),
        (FRAME[["outcome", "plan", "region"]], {}, "ambiguous_target", ["'outcome'", "'plan'"]),
        (FRAME.assign(outcome=np.where(Y, "yes", ""))[["age", "outcome"]], {}, "one_class", ["'outcome'"]),
        (FRAME[["outcome"]].assign(a=1), {"target": "outcome"}, "no_features", ["'a' is constant"]),
        (FRAME.assign(w=[1] * 9 + [-2] * 191), {"weight_column": "w"}, "invalid_weight", ["line 11", "-2"]),
        (FRAME.assign(age=FRAME.age.mask(FRAME.index == 3, 1e200)), {}, "number_too_large", ["line 5"]),
        (FRAME, {"positive": "maybe"}, "unknown_label", ["'maybe'", "'yes'"]),
        (FRAME, {"class_weight": '{"maybe": 2}'}, "unknown_label", ["class_weight"]),
        (FRAME, {"features": "age,outcome"}, "conflicting_fields", ["'outcome'"]),
        (FRAME, {"target": "region", "threshold": 0.3}, "conflicting_fields", ["two classes"]),
        (FRAME, {"target": "region", "penalty": "firth"}, "conflicting_fields", ["two classes"]),
        (
            FRAME,
            {"penalty": "none", "reference": '{"region": "moon"}'},
            "invalid_field",
            ["'moon'", "'east'"],
        ),
        (FRAME, {"test_size": 200}, "invalid_field", ["test_size"]),
        (FRAME, {"penalti": "l1"}, "unknown_field", ["penalty"]),
        (FRAME, {"C": "-1"}, "invalid_field", ["C="]),
        (FRAME, {"class_weight": '{"yes": 0}'}, "invalid_field", ["greater than 0"]),
        (FRAME, {"C": "nan"}, "invalid_field", ["C="]),
        (FRAME, {"name": "../up"}, "invalid_field", ["name="]),
        (FRAME, {"l1_ratio": 0.3}, "conflicting_fields", ["l1_ratio", "elasticnet"]),
        (FRAME, {"penalty": "none", "C": 3}, "conflicting_fields", ["C does not apply"]),
        (FRAME, {"learning_rate": 0.5}, "conflicting_fields", ["learning_rate", "gd"]),
        (FRAME, {"folds": 3}, "conflicting_fields", ["folds"]),
        (FRAME, {"cost_fn": 3}, "conflicting_fields", ["threshold=cost"]),
        (FRAME, {"resample": "over", "fit_intercept": False}, "conflicting_fields", ["fit_intercept"]),
        ("", {}, "empty_file", ["empty"]),
    ],
)
def test_refusals_name_the_cause(table, fields, code, words):
    problem = refusal(table, **fields)
    assert problem["code"] == code
    assert [word for word in words if word not in problem["detail"]] == []
