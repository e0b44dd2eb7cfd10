"""Which bins and features a scorecard gets, on ordinary and on awkward files."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from harness import codes
from loans import COLUMNS, bin_numbers, by_name, card_of, loans, points_of
from made_data import reviews
from trained import refusal, train

from logitd.common.errors import InvalidInput
from logitd.training.scorecard.edges import roundest

FRAME = loans()
NUMBERS = FRAME[["income", "age", "y"]]


def has_wrong_sign(feature):
    rated = [(each["events"] / each["rows"], each["points"]) for each in feature["bins"] if each["rows"] > 60]
    return any(one[0] > other[0] and one[1] > other[1] for one, other in permutations(rated, 2))


def follows(feature, trend):
    changes = np.sign(np.diff([each["points"] for each in feature["bins"] if "low" in each]))
    changes = changes[changes != 0] * (1 if trend in ("up", "peak") else -1)
    return (changes < 0).all() if trend in ("up", "down") else (np.diff(changes) >= 0).all()


def test_bins_are_few_round_and_full():
    features = by_name(card_of(FRAME, columns=COLUMNS))
    assert [each["trend"] for each in features.values()] == ["down", "up", "valley", "auto", "up"]
    assert all(cut % 500 == 0 for cut in features["income"]["cuts"])
    assert all(cut.endswith("-01") for cut in features["opened"]["cuts"])
    for feature in features.values():
        assert 2 < len(feature["bins"]) <= 9
        assert min(each["rows"] for each in feature["bins"]) >= 0.025 * len(FRAME)
        assert not has_wrong_sign(feature)
    gaps, no_file = features["income"]["bins"][-1], features["debt"]["bins"][-1]
    assert (gaps["missing"], gaps["rows"]) == (True, FRAME.income.isna().sum())
    assert (no_file["values"], no_file["rows"]) == ([999], (FRAME.debt == 999).sum())
    assert gaps["points"] < 0 < no_file["points"]


@pytest.mark.parametrize(
    ("low", "high", "edge"),
    [(-3, 8, 0), (87, 113, 100), (41, 58, 50), (21, 27, 25), (0.29, 0.31, 0.3), (-27, -21, -25), (5, 6, 6)],
)
def test_the_roundest_edge(low, high, edge):
    assert roundest(low, high) == edge


@pytest.mark.parametrize("seed", range(25))
def test_points_never_run_against_a_trend(seed):
    """Correlated columns with effects of opposite signs are what reverses a sign in an unbounded fit."""
    random = np.random.default_rng(seed)
    n_rows = random.choice([150, 600, 3000])
    X = (random.normal(size=(n_rows, 1)) + 0.6 * random.normal(size=(n_rows, 5))).round(random.integers(3))
    y = X @ random.normal(size=5) + np.abs(X[:, 0]) + random.logistic(size=n_rows) > 1
    frame = pd.DataFrame(X).add_prefix("x").mask(random.random(X.shape) < 0.05).assign(y=y.astype(int))
    columns = {
        name: {
            "trend": str(random.choice(["auto", "up", "down", "peak", "valley"])),
            "special": [0] * (seed % 2),
        }
        | ({"cuts": random.normal(0, 3, 6).round(1).tolist()} if random.random() < 0.4 else {})
        for name in frame.columns[1:-1]
    }
    for name, feature in by_name(
        card_of(frame, columns=columns, penalty=["l2", "l1"][seed % 3 == 0])
    ).items():
        asked = columns.get(name, {"trend": "auto"})
        assert feature["trend"] in (("up", "down") if asked["trend"] == "auto" else (asked["trend"],))
        assert follows(feature, feature["trend"])
        if "cuts" in asked:
            assert feature["cuts"] == sorted(set(asked["cuts"]))
        else:
            assert not has_wrong_sign(feature)


def test_a_free_trend_may_zigzag():
    x = np.arange(2000) % 5
    y = np.random.default_rng(0).random(2000) < np.where(x % 2, 0.6, 0.2)
    [feature] = card_of(pd.DataFrame({"x": x, "y": y}), columns={"x": {"trend": "free"}})["features"]
    assert np.sign(points_of(feature)).tolist() == [1, -1, 1, -1, 1]


def test_under_a_free_trend_a_few_gaps_are_not_drawn_to_the_last_bin():
    frame = pd.concat([FRAME[["age", "y"]], pd.DataFrame({"y": [0] * 7 + [1] * 3})])
    [feature] = card_of(frame, columns={"age": {"trend": "free"}})["features"]
    *_, oldest, gaps = points_of(feature)
    assert abs(gaps) < -oldest / 2


def test_among_many_columns_noise_must_show_more():
    X = np.random.default_rng(0).normal(size=(500, 301)).round(2)
    card = card_of(pd.DataFrame(X[:, :300]).add_prefix("x").assign(y=X[:, 0] + X[:, 1] + 2 * X[:, 300] > 0))
    assert {"x0", "x1"} <= set(by_name(card))
    assert len(card["features"]) < 20


def test_what_adds_nothing_is_left_out_and_named():
    noise = np.random.default_rng(1).normal(size=len(FRAME))
    frame = FRAME.drop(columns="opened").assign(noise=noise, monthly=FRAME.income / 12, tenure=FRAME.home)
    summary = train(
        frame, target="y", expand="bins", columns={"debt": {"trend": "down", "special": [999], "cuts": [0.5]}}
    )
    left_out = {each["name"]: each["reason"] for each in summary.saved.scorecard()["left_out"]}
    assert left_out == {"noise": "tells nothing of the target"} | dict.fromkeys(
        ["monthly", "tenure"], "adds nothing beside the other features"
    )
    assert [
        w["message"].split("'")[1] for w in summary["warnings"] if w["code"] == "column_left_out"
    ] == list(left_out)
    assert [feature["name"] for feature in summary["features"]] == ["income", "debt", "age", "home"]


def test_a_feature_that_runs_against_its_trend_is_left_out():
    [left_out] = card_of(NUMBERS.dropna(), columns={"income": {"trend": "up"}})["left_out"]
    assert (left_out["name"], left_out["reason"]) == (
        "income",
        "tells nothing of the target with the trend up",
    )


def test_the_test_rows_have_no_say():
    other = loans(1000, seed=2).assign(
        income=lambda rows: rows.income * 7, y=lambda rows: 1 - rows.y, home="boat"
    )
    both = pd.concat([FRAME, other])
    assert card_of(both, columns=COLUMNS, test_size=1000, shuffle=False) == card_of(FRAME, columns=COLUMNS)


def test_whole_weights_and_trials_count_as_rows():
    rows = FRAME[["home", "y"]].dropna().assign(age=FRAME.age // 5 * 5)
    weighted = rows.value_counts().reset_index(name="n")
    trials = rows.groupby(["home", "age"]).y.agg(y="sum", n="size").reset_index()
    assert card_of(weighted, weight_column="n") == card_of(rows) == card_of(trials, trials_column="n")


@pytest.mark.parametrize("scale", [1e-6, 1000.5])
def test_the_scale_of_other_weights_changes_no_points(scale):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(FRAME))
    cards = [card_of(NUMBERS.assign(w=weights * each), weight_column="w") for each in (1, scale)]
    first, second = ([card["base_points"], *map(points_of, card["features"])] for card in cards)
    assert first == second


def test_many_levels_make_no_group_that_is_safe_by_luck():
    random = np.random.default_rng(0)
    shops, effects = random.integers(0, 1500, 20_000), random.normal(size=1500)
    debt = random.random(20_000)
    y = effects[shops] + 2 * debt - 3 + random.logistic(size=20_000) > 0
    frame = pd.DataFrame({"shop": shops, "agent": random.permutation(shops), "debt": debt, "y": y})
    with_them, without = (
        train(frame, expand="bins", **each) for each in ({"categorical": "shop,agent"}, {"features": "debt"})
    )
    assert "agent" not in by_name(with_them.saved.scorecard())
    assert with_them["metrics"]["log_loss"] < 1.005 * without["metrics"]["log_loss"]


def test_rare_levels_are_grouped_unless_special():
    frame = FRAME[["home", "y"]].copy()
    frame.loc[:39, "home"] = [f"rare {number % 10}" for number in range(40)]
    [feature] = card_of(frame, columns={"home": {"special": ["rare 0"]}})["features"]
    groups = [{level for level in each["values"] if "rare" in level} for each in feature["bins"]]
    assert sorted(map(len, filter(None, groups))) == [1, 9]
    assert [each["values"] for each in feature["bins"][-2:]] == [["rare 0"], []]


def test_a_rare_flag_that_tells_much_is_kept():
    flag = np.arange(len(FRAME)) < 40
    feature = by_name(card_of(NUMBERS.assign(fraud=flag.astype(int), y=FRAME.y | flag)))["fraud"]
    assert feature["bins"][1]["rows"] == 40
    assert feature["bins"][1]["points"] < -80


def test_empty_bins_and_points_that_round_away_get_warnings():
    summary = train(NUMBERS, expand="bins", columns={"income": {"cuts": [30_000], "special": [-7]}})
    assert codes(summary) == ["empty_bin"]
    assert "'income' has no training rows in '-7'" in summary["warnings"][0]["message"]
    assert codes(train(NUMBERS, expand="bins", points="600,50,0.1")) == ["no_points"]


def test_a_text_column_is_left_out_unless_it_was_asked_for():
    frame = NUMBERS.assign(note=reviews(len(FRAME)).review)
    assert "'note' holds text" in train(frame, target="y", expand="bins")["warnings"][0]["message"]
    assert "text column 'note'" in refusal(frame, target="y", expand="bins", features="income,note")["detail"]


@pytest.mark.parametrize("n_rows", [6, 12, 25, 50, 100])
def test_a_tiny_file_gives_a_card_or_says_why_not(n_rows):
    try:
        card = card_of(FRAME.groupby("y").head(n_rows // 2))
    except InvalidInput as error:
        card = error
    assert card.code == "no_features" if isinstance(card, InvalidInput) else card["features"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"target": "home"}, "needs two classes"),
        ({"offset_column": "debt"}, "offset_column=debt cannot apply"),
        ({"interactions": "age:debt"}, "interactions=age:debt cannot apply"),
        ({"penalty": "firth"}, "penalty=firth cannot apply"),
        ({"points": "600,50"}, "three numbers"),
        ({"expand": "none", "points": "500,50,20"}, "needs expand=bins"),
        ({"expand": "none", "columns": {"age": {"trend": "up"}}}, "need expand=bins"),
        ({"columns": {"home": {"trend": "up"}}}, "It holds levels"),
        ({"columns": {"home": {"special": ["boat"]}}}, "special level 'boat'"),
        ({"columns": {"age": {"cuts": ["old"]}}}, "'old' in cuts"),
        ({"columns": {"opened": {"cuts": [2021]}}}, "Write dates as"),
        ({"columns": {"debt": {"special": [999], "missing": [999]}}}, "also missing"),
        ({"columns": {"y": {"cuts": [1]}}}, "the target"),
    ],
)
def test_what_cannot_apply_is_refused_by_name(fields, words):
    assert words in refusal(FRAME[:200], **{"target": "y", "expand": "bins"} | fields)["detail"]


@pytest.mark.parametrize(
    ("file", "fields", "auc"),
    [
        ("german.csv", {}, 0.75),
        ("credit/hmeq.csv", {"target": "BAD"}, 0.89),
        ("credit/taiwan.csv", {"target": "Y"}, 0.76),
    ],
)
def test_real_credit_files(real_data, file, fields, auc):
    summary = train(real_data / file, expand="bins", **fields)
    assert summary["metrics"]["auc"] > auc
    assert not any(map(has_wrong_sign, summary.saved.scorecard()["features"]))


def drawn(seed, n_rows, intercept):
    """The log-odds rise by 1 with `a`. `proxy` follows `a` and adds nothing to it."""
    random = np.random.default_rng(seed)
    a, blur, *noise = random.normal(size=(12, n_rows)).round(3)
    frame = pd.DataFrame(np.transpose(noise)).add_prefix("noise").assign(a=a, proxy=a + blur / 2)
    return frame.assign(y=1 * (intercept + a + random.logistic(size=n_rows) > 0))


@pytest.mark.parametrize(("n_rows", "intercept"), [(400, -1), (3000, -4.5)])
def test_few_events_still_give_most_of_the_true_points(n_rows, intercept):
    slopes = []
    for seed in range(5):
        frame = drawn(seed, n_rows, intercept)[["a", "y"]]
        [a] = card_of(frame)["features"]
        points = np.take(points_of(a), bin_numbers(a, frame.a))
        slopes.append(np.polyfit(frame.a, points, 1)[0] * -np.log(2) / 20)
    assert 0.5 < np.mean(slopes) < 1


def test_a_number_of_noise_gets_no_credit_for_the_search_of_its_edges():
    kept = [name for seed in range(5) for name in by_name(card_of(drawn(seed, 800, -1)))]
    assert kept.count("a") == 5
    assert sum(name.startswith("noise") for name in kept) < 20  # of 50


def test_a_blurred_copy_is_left_out():
    assert [list(by_name(card_of(drawn(seed, 4000, -1)))) for seed in range(3)] == [["a"]] * 3


def test_a_small_C_shrinks_all_points_to_zero():
    assert "no_points" in codes(train(NUMBERS, expand="bins", C=1e-6))


@pytest.mark.parametrize("cuts", [[], [1000]])
def test_cuts_that_divide_no_rows_are_named_as_the_cause(cuts):
    [age] = card_of(NUMBERS, columns={"age": {"cuts": cuts}})["left_out"]
    assert age["reason"] == "has all its training rows in one bin of its cuts"
