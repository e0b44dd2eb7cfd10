"""Studies that plain arithmetic would answer wrongly or misleadingly."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from harness import codes
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from statsmodels.genmod.families import Binomial
from studies import GRADES, column, study, table_of
from trained import refusal, train

from logitd.model.reports.chance import beats_chance
from logitd.model.reports.coefficients import coefficients

ROWS = study(0)
TWO_BY_TWO = pd.DataFrame({"exposed": ["no", "yes"], "cases": [20, 60], "n": [200, 200]})
TRIALS = {"target": "cases", "trials_column": "n"}


def probabilities(summary, rows):
    model = summary.record.model
    return model.probabilities(model.scores(summary.record.reader.read(rows.to_dict("records"))))


def test_the_default_penalty_is_on_centred_products():
    summary = train(ROWS, target="y", features="age,dose", interactions="age:dose", test_size=0)
    z = (
        (ROWS[["age", "dose"]] - ROWS[["age", "dose"]].mean()) / ROWS[["age", "dose"]].std(ddof=0)
    ).to_numpy()
    terms = np.column_stack([z, z.prod(axis=1)])
    expected = LogisticRegression(tol=1e-12, solver="newton-cholesky").fit(terms, ROWS.y).predict_proba(terms)
    np.testing.assert_allclose(probabilities(summary, ROWS[["age", "dose"]]).T, expected, atol=1e-8)


@pytest.mark.parametrize(
    "fields",
    [
        {"interactions": "age:site"},
        {"interactions": "age:age,age:smoke", "group_column": "clinic"},
        {"interactions": "age:site,age:smoke,smoke:site,age:smoke:site"},
        {"interactions": "age:site", "target": "grade", "order": GRADES},
        {"interactions": "age:site", "target": "kind"},
        {"interactions": "age:site", "penalty": "l1"},
        {"interactions": "age:site", "C": "auto", "expand": "splines"},
    ],
    ids=lambda fields: "-".join(fields.values()),
)
def test_a_penalised_interaction_does_not_depend_on_where_zero_is(fields):
    fields, features = {"target": "y", "test_size": 0} | fields, ["age", "smoke", "site"]
    files = ROWS, ROWS.assign(age=ROWS.age + 1970)
    near, far = (train(rows, features=",".join(features), **fields) for rows in files)
    np.testing.assert_allclose(
        probabilities(far, files[1][features]), probabilities(near, ROWS[features]), atol=1e-6
    )
    last = "age:smoke:site=west" if "age:smoke:site" in fields["interactions"] else fields["interactions"]
    last = last.split(",")[-1].replace("age:site", "age:site=west")
    one, other = (
        column(coefficients(each.record)["terms"], "std_error" if "penalty" not in fields else "estimate")[
            last
        ]
        for each in (near, far)
    )
    assert one == pytest.approx(other, rel=1e-5)


def test_a_trend_by_calendar_year_survives_the_default_penalty():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"year": random.integers(2010, 2021, 4000), "arm": random.choice(["a", "b"], 4000)})
    rows["y"] = 1 * (random.random(4000) < expit(0.3 * (rows.year - 2015) * (rows.arm == "b")))
    fields = {"target": "y", "interactions": "year:arm", "columns": '{"year": "numeric"}'}
    line, unpenalised = (table_of(rows, penalty=name, **fields)["terms"][-1] for name in ("l2", "none"))
    for name in ("odds_ratio", "odds_ratio_low", "odds_ratio_high"):
        assert line[name] == pytest.approx(unpenalised[name], rel=2e-3)
    assert line["ci_low"] < 0.3 < line["ci_high"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("rows", "fields"),
    [
        (TWO_BY_TWO, TRIALS),
        (
            pd.DataFrame({"exposed": ["no", "no", "yes", "yes"], "y": [0, 1, 0, 1], "n": [180, 20, 140, 60]}),
            {"target": "y", "weight_column": "n"},
        ),
    ],
    ids=["trials", "weights"],
)
def test_no_cell_of_a_table_of_counts_is_held_out(rows, fields, seed):
    summary = train(rows, seed=seed, **fields)
    assert codes(summary)[0] == "not_held_out"
    assert beats_chance(summary.record)
    ratio = column(coefficients(summary.record)["terms"], "odds_ratio")["exposed=yes"]
    assert ratio == pytest.approx(60 * 180 / (140 * 20), rel=0.06)  # which the penalty shrinks a little


def test_rows_are_held_out_if_asked_for_or_if_they_are_no_cells():
    assert (
        train(ROWS[:50], target="hits", trials_column="n", features="age", test_size=0.2)["rows"]["test"]
        == 10
    )
    assert train(ROWS, target="hits", trials_column="n", features="age")["rows"]["test"] == 120
    assert train(ROWS, target="y", weight_column="copies", features="age,dose")["rows"]["test"] == 120


def test_a_sandwich_with_nothing_to_measure_gives_no_tests():
    table = table_of(TWO_BY_TWO, errors="robust", **TRIALS)
    assert (table["tests"], table["marginal_effects"]) == (None, None)
    assert "errors=model" in table["reason"]


def test_one_against_the_rest_says_why_it_has_no_tests():
    table = table_of(ROWS, target="kind", features="age", multi_class="ovr")
    assert table["tests"] is None
    assert "multi_class=multinomial" in table["reason"]


@pytest.mark.parametrize("empty", [("f", "c"), ("f", "a"), ("m", "b")])
def test_an_empty_cell_drops_a_term_of_the_interaction(empty):
    cells = pd.DataFrame({"sex": list("fmfmfm"), "site": list("aabbcc"), "cases": [20, 30, 30, 40, 55, 80]})
    cells = cells[(cells.sex != empty[0]) | (cells.site != empty[1])].assign(n=100)
    summary = train(
        cells, interactions="sex:site", penalty="none", reference='{"sex": "f", "site": "a"}', **TRIALS
    )
    table = coefficients(summary.record)
    assert {"sex=m", "site=b", "site=c"} <= set(column(table["terms"], "estimate").index)
    assert any("combination of levels" in warning["message"] for warning in summary["warnings"])
    additive = smf.glm("cases + I(n - cases) ~ sex + site", cells, family=Binomial()).fit()
    test = table["tests"][-1]
    assert (test["feature"], test["df"]) == ("sex:site", 1)
    assert test["chi2"] == pytest.approx(additive.pearson_chi2, rel=0.05)


def test_repeated_measures_do_not_make_the_odds_look_unequal():
    for seed in range(5):
        rows = study(seed, 200).assign(subject=range(200)).loc[np.arange(2000) % 200]
        summary = train(rows, target="grade", order=GRADES, features="dose,sex,site", group_column="subject")
        assert "odds_not_proportional" not in codes(summary)


def test_failures_and_rates_are_not_features():
    rows = ROWS[["dose", "hits", "n"]].assign(
        misses=ROWS.n - ROWS.hits, percent=(100 * ROWS.hits / ROWS.n).round()
    )
    summary = train(rows, target="hits", trials_column="n")
    assert [feature["name"] for feature in summary["features"]] == ["dose"]
    assert codes(summary).count("column_left_out") == 2


def test_overdispersion_is_told_unless_the_errors_allow_for_it():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=200), "n": 100})
    spread, even = (rows.assign(cases=random.binomial(100, p, 200)) for p in (random.beta(2, 2, 200), 0.5))
    assert "overdispersed" in codes(train(spread, penalty="none", **TRIALS))
    assert "overdispersed" not in codes(train(spread, penalty="none", errors="robust", **TRIALS))
    assert "overdispersed" not in codes(train(even, penalty="none", **TRIALS))


@pytest.mark.parametrize("n_rows", [2000, 20_000])
def test_the_training_file_of_counts_shows_no_drift(server, n_rows):
    random = np.random.default_rng(0)
    dose = random.uniform(-4, 4, n_rows)
    rows = pd.DataFrame({"dose": dose, "arm": np.where(dose > 0, "a", "b"), "n": np.where(dose > 0, 50, 1)})
    rows["cases"] = random.binomial(rows.n, expit(dose / 2))
    name = server.train(rows, name=f"doses-{n_rows}", test_size=0, **TRIALS)["model"]
    drift = server.upload("/metrics", rows, model=name).json()["drift"]
    assert max(view["psi"] for view in [drift["score"], *drift["features"]]) < 0.02


def test_counts_that_are_taken_for_classes_get_a_hint():
    assert "classes_assumed" in codes(train(ROWS[["dose", "n", "hits"]], target="hits"))
    assert "classes_assumed" not in codes(train(ROWS[["dose", "hits"]], target="hits"))


def test_a_small_study_is_judged_by_all_its_rows():
    fields = {"target": "y", "features": "age,dose,sex", "penalty": "none"}
    for seed in range(5):
        assert beats_chance(train(ROWS[:150], seed=seed, **fields).record)
    noise = (ROWS.assign(y=np.random.default_rng(seed).permutation(ROWS.y)) for seed in range(40))
    assert sum(beats_chance(train(rows, **fields).record) for rows in noise) <= 2


def test_an_order_tells_which_column_is_the_target():
    assert train(ROWS[["smoke", "dose", "grade"]], order=GRADES)["target"] == "grade"


def test_an_interaction_may_not_share_a_columns_name():
    rows = ROWS[["age", "smoke", "y"]].assign(**{"age:smoke": ROWS.dose})
    assert "also the name of a column" in refusal(rows, target="y", interactions="age:smoke")["detail"]
