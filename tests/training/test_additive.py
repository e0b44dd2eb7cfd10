"""`expand=auto` on seeded rows whose true effects are known, and the plain model's hint at it."""

import numpy as np
import pandas as pd
import pytest
from harness import codes
from made_data import tangled
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from trained import Summary, train

from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.file import npz
from logitd.model.reports.effects import effects
from logitd.training import prepared, recipe

AUTO = {"target": "y", "expand": "auto"}


def normal(n_rows, n_columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_columns)).round(4)).add_prefix("x")


def labelled(frame, score, seed=0):
    return frame.assign(y=(score + np.random.default_rng(seed).logistic(size=len(frame)) > 0).astype(int))


def regret(summary, frame, score):
    """By how much its expected log loss on these rows is above that of the true scores."""
    ours, truth = np.array(summary.saved.predict_proba(frame))[:, 1], expit(np.asarray(score))
    return np.mean(truth * np.log(truth / ours) + (1 - truth) * np.log((1 - truth) / (1 - ours)))


def by_name(summary):
    return {feature["name"]: feature for feature in effects(summary.record)["features"]}


def bent(frame):
    return np.sin(2 * frame.x0) + frame.x1**2 - 1 + frame.x2 * frame.x3 + frame.x4


def test_it_finds_curves_and_a_pair_keeps_a_line_and_lets_noise_fade():
    frame, new = normal(20_000, 7), normal(5000, 7, seed=1)
    summary = train(rows := labelled(frame, bent(frame)), **AUTO, test_size=0)
    assert (summary["params"]["expand"], summary["params"]["C"]) == ("auto", None)
    assert summary["fit"]["converged"]
    assert summary["coefficients"]["x4"] == pytest.approx(1, abs=0.08)
    assert max(by_name(summary)[name]["span"] for name in ("x5", "x6")) < 0.15
    assert effects(summary.record)["pairs"][0]["names"] == ["x2", "x3"]
    assert regret(summary, new, bent(new)) < 0.01

    boosted, y = HistGradientBoostingClassifier(random_state=0).fit(frame, rows.y), labelled(new, bent(new)).y
    assert log_loss(y, summary.saved.predict_proba(new)) < log_loss(y, boosted.predict_proba(new))


def test_bands_cover_the_true_curve():
    covered = []
    for seed in range(8):
        frame = normal(5000, 2, seed)
        rows = labelled(frame, np.sin(2 * frame.x0) + frame.x1, seed + 100)
        shown = by_name(train(rows, **AUTO, test_size=0))
        for name, truth in (("x0", lambda x: np.sin(2 * x)), ("x1", lambda x: x)):
            values, effect, error = (np.array(shown[name][key]) for key in ("values", "effects", "errors"))
            covered += list(np.abs(effect - truth(values) + truth(frame[name]).mean()) < 1.96 * error)
            assert np.median(error) < 0.2
    assert np.mean(covered) > 0.93


def test_a_splines_band_is_that_of_the_covariance():
    frame = normal(600, 1)
    rows = labelled(frame, frame.x0**2 - 1)
    summary = train(rows, expand="splines", penalty="none")
    [feature], [shown] = summary["features"], effects(summary.record)["features"]

    def hats(x):
        return np.array([np.interp(x, feature["knots"], unit) for unit in np.eye(len(feature["knots"]))]).T

    columns, shares = hats(frame.x0), np.array(summary.saved.predict_proba(frame)).prod(axis=1)
    contrasts = hats(shown["values"]) - columns.mean(axis=0)
    covariance = contrasts @ np.linalg.inv(columns.T * shares @ columns) @ contrasts.T
    assert_allclose(shown["errors"], np.sqrt(covariance.diagonal()), rtol=1e-5)


def test_two_of_many_features_that_matter_only_together():
    frame = normal(8000, 30)
    summary = train(labelled(frame, 2 * np.sign(frame.x28 * frame.x29) + frame.x0), **AUTO)
    assert summary["metrics"]["auc"] > 0.85  # without the pair it is 0.62


def test_among_more_columns_than_rows_the_useless_ones_fade():
    frame, new = normal(300, 400), normal(1000, 400, seed=1)
    summary = train(labelled(frame, frame.iloc[:, :4].sum(axis=1)), **AUTO, test_size=0)
    assert regret(summary, new, new.iloc[:, :4].sum(axis=1)) < 0.05  # with C=auto it is 0.2


def test_thousands_of_rare_levels_do_no_harm():
    frame = normal(10_000, 2).assign(
        title=[f"t{n}" for n in np.random.default_rng(1).integers(3651, size=10_000)]
    )
    rows = labelled(frame, 0.4 * frame.x0 - 2.5)
    with_titles, without = train(rows, **AUTO, categorical="title"), train(rows, exclude="title")
    assert with_titles["metrics"]["log_loss"] < without["metrics"]["log_loss"] + 0.001


def test_codes_get_effects_per_value_and_are_crossed():
    rng = np.random.default_rng(0)
    ids = np.column_stack([rng.integers(size, size=20_000) for size in (400, 30, 30, 400)])
    score = rng.normal(size=400)[ids[:, 0]] + rng.normal(0, 1.5, (30, 30))[ids[:, 1], ids[:, 2]]
    frame = pd.DataFrame(rng.permutation(99_999)[ids], columns=list("abcd"))
    plain, auto = (train(labelled(frame, score), expand=expand) for expand in ("none", "auto"))
    assert plain["metrics"]["auc"] < 0.55 < 0.8 < auto["metrics"]["auc"]
    assert f"a={frame.a[0]}" in auto["coefficients"]
    assert f"b={frame.b[0]}:c={frame.c[0]}" in auto["coefficients"]
    assert f"d={frame.d[0]}" not in auto["coefficients"]
    assert "act as codes: 'a'" in str(plain["warnings"])


def test_a_date_gives_its_hour_weekday_and_month():
    at = pd.to_datetime(np.random.default_rng(0).integers(1.6e9, 1.7e9, 12_000), unit="s")
    score = 1.5 * (at.hour == 3) + 1.0 * (at.day_of_week == 5) - 1.5 * (at.month == 12)
    summary = train(labelled(pd.DataFrame({"at": at}), score), **AUTO, columns={"at": "date"})
    cycles = by_name(summary)["at"]["cycles"]
    extremes = {cycle["name"]: cycle["values"][np.abs(cycle["effects"]).argmax()] for cycle in cycles}
    assert extremes == {"hour(at)": "3", "weekday(at)": "Sat", "month(at)": "Dec"}


@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
def test_several_classes(multi_class):
    rows, fields = tangled(n_classes=3), {"columns": {"at": "date"}, "multi_class": multi_class}
    plain, auto = train(rows, **fields), train(rows, **fields, **AUTO)
    assert auto["metrics"]["log_loss"] < plain["metrics"]["log_loss"] - 0.15
    answer = auto.saved.explain(rows.drop(columns="y").head(30))
    sums = [np.sum(list(parts.values()), axis=0) for parts in answer["contributions"]]
    assert_allclose(np.add(answer["baseline"], sums), answer["log_odds"], atol=1e-10)
    assert np.shape(by_name(auto)["x"]["errors"])[1] == 3


def test_weights_change_the_answer_but_their_unit_does_not():
    frame, new = normal(8000, 3), normal(2000, 3, seed=1)
    rows = labelled(frame, frame.x0**2 - 1)
    weight = np.where(rows.y, 3.0, 1.0) * np.random.default_rng(1).uniform(0.5, 1.5, 8000)
    small, large = (train(rows.assign(w=unit * weight), **AUTO, weight_column="w") for unit in (1e-170, 5000))
    assert_allclose(small.saved.predict_proba(new), large.saved.predict_proba(new), atol=1e-6)
    assert regret(large, new, new.x0**2 - 1 + np.log(3)) < 0.006


def test_a_table_of_counts_is_as_sure_as_its_rows():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(np.mgrid[:100, :100].reshape(2, -1).T / 25, columns=["a", "b"])
    events = rng.binomial(50, expit(score := np.sin(2 * cases.a) * cases.b / 2))
    rows = pd.concat([cases.assign(y=1, n=events), cases.assign(y=0, n=50 - events)])
    summary = train(rows, **AUTO, weight_column="n", test_size=0)
    assert np.median(by_name(summary)["b"]["errors"]) < 0.015
    assert regret(summary, cases, score) < 0.001


def test_a_groups_many_rows_are_not_taken_for_a_curve():
    rng = np.random.default_rng(0)
    group = rng.integers(300, size=9000)
    rows = labelled(normal(300, 3).iloc[group].assign(g=group), rng.normal(0, 3, 300)[group])
    grouped, ungrouped = (
        by_name(train(rows, **AUTO, **f)) for f in ({"group_column": "g"}, {"exclude": "g"})
    )
    assert grouped["x0"]["span"] < 1 < 3 < ungrouped["x0"]["span"]


def test_a_curve_within_a_few_groups_is_found():
    rng, frame = np.random.default_rng(5), normal(6000, 2)
    group = rng.integers(30, size=6000)
    rows = labelled(frame.assign(g=group), frame.x0**2 - 1 + frame.x1 + rng.normal(0, 1.5, 30)[group])
    assert by_name(train(rows, **AUTO, group_column="g"))["x0"]["span"] > 3


def test_a_small_difference_between_two_curved_columns_is_kept():
    rng = np.random.default_rng(1)
    start, length = rng.uniform(0, 1000, 6000).round(2), rng.exponential(5, 6000).round(2)
    frame, score = (
        pd.DataFrame({"start": start, "end": start + length}),
        (length - 5) / 2 + np.sin(start / 150),
    )
    summary = train(labelled(frame, score), **AUTO)
    assert summary["fit"]["converged"]
    assert regret(summary, frame, score) < 0.005


@pytest.mark.parametrize("fields", [{"C": 1e-4}, {"fit_intercept": False}])
def test_a_line_that_was_held_back_is_not_called_bent(fields):
    frame = normal(3000, 2) + 3
    assert "nonlinear_effects" not in codes(train(labelled(frame, 2 * frame.x0 - 7), **fields))


def test_rebalancing_keeps_probabilities_true_and_a_threshold_is_tuned():
    frame = normal(12_000, 2)
    rows, score = labelled(frame, frame.x0**2 - 4), frame.x0**2 - 4
    assert regret(train(rows, **AUTO, class_weight="balanced"), frame, score) < 0.006
    tuned, usual = train(rows, **AUTO, threshold="f1", refit=True), train(rows, **AUTO)
    assert 0.15 < tuned["threshold"] < 0.5
    assert tuned["metrics"]["f1"] > usual["metrics"]["f1"]


def test_lookups_chosen_on_a_sample_are_fitted_on_all_rows(monkeypatch):
    frame, new = normal(30_000, 5), normal(3000, 5, seed=1)
    rows = labelled(frame, bent(frame))
    few = train(rows.head(6000), **AUTO, test_size=0)
    monkeypatch.setattr(prepared, "_LARGE_SAMPLE_ROWS", 6000)
    assert regret(train(rows, **AUTO, test_size=0), new, bent(new)) < 0.7 * regret(few, new, bent(new))


@pytest.mark.parametrize("fields", [{"C": 0.5}, {"penalty": "l1"}])
def test_one_penalty_for_all_terms_chooses_among_the_smooth_expansions(fields):
    frame = normal(5200, 2)
    rows = labelled(frame, 2 * frame.x0 * frame.x1)
    auto = train(rows, **AUTO, **fields)
    assert auto["coefficients"] == train(rows, expand=auto["params"]["expand"], **fields)["coefficients"]
    assert "x0:x1" in auto["coefficients"]


def test_on_few_rows_it_must_beat_the_smooth_expansions():
    rng = np.random.default_rng(0)
    site = rng.integers(60, size=1500)
    summary = train(labelled(pd.DataFrame({"a": 7 * site}), rng.normal(0, 2, 60)[site]), **AUTO)
    losses = summary["cross_validation"]["expand"]
    assert summary["params"]["expand"] == min(losses, key=losses.get) == "auto"


def test_lookups_stay_within_the_limit_on_coefficients(tmp_path):
    tangled().to_csv(tmp_path / "rows.csv", index=False)
    record = recipe.train(tmp_path / "rows.csv", TrainFields(expand="auto"), Limits(coefficients=300))
    assert 100 < Summary(npz.to_bytes(record)).record.model.theta.size <= 300


def test_the_plain_model_names_what_bends():
    frame = normal(3000, 7)
    [hint] = train(labelled(frame, bent(frame)))["warnings"]
    assert hint["code"] == "nonlinear_effects"
    assert "bend: 'x1', 'x0'. expand=auto" in hint["message"]


@pytest.mark.parametrize("seed", range(12))
def test_a_true_line_gets_no_hint(seed):
    rng = np.random.default_rng(seed)
    frame = normal([60, 400, 6000][seed % 3], 12, seed)
    frame = frame.assign(
        x1=(30 * frame.x1).round(), x2=np.exp(frame.x2).round(), x3=frame.x3.mask(frame.x4 > 1)
    )
    rows = labelled(frame, frame.x0 + frame.x1 / 40 - [0, 3][seed % 2] * (len(frame) > 60), seed + 100)
    fields = {"weight_column": "w"} if seed > 5 else {"exclude": "w"}
    assert "nonlinear_effects" not in codes(
        train(rows.assign(w=rng.lognormal(5, 1, len(rows))), target="y", **fields)
    )
