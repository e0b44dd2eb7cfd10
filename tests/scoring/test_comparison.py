"""POST /metrics beyond the metrics: the paired test of two models, and the file's drift."""

import gzip

import numpy as np
import pandas as pd
import pytest
from harness import CHURN, as_bytes, codes
from scipy import stats
from studies import GRADES, study
from trained import train

from logitd.common.errors import InvalidInput
from logitd.core.metrics.comparison import paired_test, placements

ROWS = pd.read_csv(CHURN)


def by_all_pairs(first, second, is_positive):
    """DeLong's test as the paper states it, from the matrix of all pairs."""
    wins = np.array([(np.sign(s[is_positive][:, None] - s[~is_positive]) + 1) / 2 for s in (first, second)])
    covariance = np.cov(wins.mean(2)) / wins.shape[1] + np.cov(wins.mean(1)) / wins.shape[2]
    contrast = np.array([1, -1])
    difference, error = wins.mean((1, 2)) @ contrast, np.sqrt(contrast @ covariance @ contrast)
    return [
        difference,
        *stats.norm.interval(0.95, difference, error),
        2 * stats.norm.sf(abs(difference) / error),
    ]


def by_ranks(first, second, is_positive, weight):
    test = paired_test(*(placements(s, is_positive, weight) for s in (first, second)), is_positive, weight)
    return [test.difference, *test.ci, test.p_value]


def two_scores(random, n_rows, digits=1):
    is_positive = np.arange(n_rows) % 3 == 0
    shared = is_positive + random.normal(size=n_rows)
    return *((shared + random.normal(size=n_rows)).round(digits) for _ in range(2)), is_positive


@pytest.mark.parametrize("seed", range(8))
def test_the_paired_test_is_delongs_with_ties_and_counts(seed):
    random = np.random.default_rng(seed)
    columns, counts = two_scores(random, 90, seed % 3), random.integers(1, 2 + seed % 2 * 3, 90)
    wanted = by_all_pairs(*(np.repeat(column, counts) for column in columns))
    assert by_ranks(*columns, counts * 1.0) == pytest.approx(wanted, rel=1e-9)


def test_sampling_weights_keep_the_level_of_the_test_at_any_scale():
    random, p_values = np.random.default_rng(0), []
    for _ in range(600):
        columns, weight = two_scores(random, 300), random.uniform(0.1, 3, 300) ** 2
        p_values.append(by_ranks(*columns, weight)[-1])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert by_ranks(*columns, weight * 1000) == pytest.approx(by_ranks(*columns, weight))
    assert by_ranks(*columns, np.full(300, 0.5)) == pytest.approx(by_all_pairs(*columns))


@pytest.fixture(scope="module")
def full(server):
    return server.train(CHURN, name="compared")


def measured(server, table, summary, **fields):
    reply = server.upload("/metrics", table, model=summary["model"], **fields)
    assert reply.status_code == 200, reply.text
    return reply.json()


def churn_scores(server, summary, frame):
    answer = server.ask("/predict_proba", summary, frame.replace({np.nan: None}).to_dict("records"))
    return np.array(answer["probabilities"])[:, answer["classes"].index("yes")]


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_two_versions_whichever_class_is_positive(server, full, name, positive):
    small = server.train(CHURN, name=name, features="plan,support_calls", positive=positive)
    frame = ROWS.assign(churned=ROWS.churned.mask(ROWS.index % 9 == 0))
    answer = measured(server, gzip.compress(as_bytes(frame)), full, against=name)
    found, labelled = answer["comparison"], frame.dropna(subset="churned")
    scores = (churn_scores(server, summary, labelled) for summary in (full, small))
    wanted = by_all_pairs(*scores, (labelled.churned == "yes").to_numpy())
    assert [found["auc_difference"], *found["ci"], found["p_value"]] == pytest.approx(wanted)
    assert (found["model"], found["auc"]) == (small["model"], measured(server, frame, small)["auc"])
    assert found["auc_difference"] == pytest.approx(answer["auc"] - found["auc"])
    assert codes(answer) == ["rows_left_out"]


def test_both_get_the_weights_of_the_first(server, full, name):
    frame = ROWS.assign(w=ROWS.index % 3)
    weighted = server.train(frame, name=name, weight_column="w", exclude="months")
    copies = ROWS.loc[ROWS.index.repeat(frame.w)]
    found, wanted = (
        measured(server, rows, weighted, against=full["model"])["comparison"] for rows in (frame, copies)
    )
    assert found.pop("ci") == pytest.approx(wanted.pop("ci"))
    assert found == pytest.approx(wanted)


def test_trials_count_as_the_rows_that_they_stand_for():
    grouped = study(0, 200)
    full, small = (
        train(grouped, target="hits", trials_column="n", features=features).saved
        for features in ("age,dose,site", "dose")
    )
    single = grouped.loc[grouped.index.repeat(grouped.n)]
    single = single.assign(hits=(single.groupby(level=0).cumcount() < single.hits).astype(int), n=1)
    found, wanted = (full.metrics(rows, against=small) for rows in (grouped, single))
    assert (found["rows"], found["drift"]["rows"], found["drift"]["status"]) == (200, 200, "stable")
    assert found["auc_ci"] == pytest.approx(wanted["auc_ci"])
    pd.testing.assert_frame_equal(pd.DataFrame(found["bands"]), pd.DataFrame(wanted["bands"]))
    scores = (np.array(model.predict_proba(single))[:, 1] for model in (full, small))
    test = found["comparison"]
    assert [test["auc_difference"], *test["ci"], test["p_value"]] == pytest.approx(
        by_all_pairs(*scores, single.hits.to_numpy() == 1)
    )


@pytest.mark.parametrize("fields", [{"target": "kind"}, {"target": "grade", "order": GRADES}])
def test_more_classes_have_drift_but_no_bands_or_comparison(fields):
    rows = study(0)
    saved = train(rows, features="age,dose,site", weight_column="copies", **fields).saved
    same, older = saved.metrics(study(1)), saved.metrics(rows.assign(age=rows.age + 20))
    assert (same["drift"]["status"], "bands" in same) == ("stable", False)
    assert [view["status"] for view in older["drift"]["features"]] == ["major", "stable", "stable"]
    assert older["drift"]["score"]["status"] == "major"
    with pytest.raises(InvalidInput, match="compares the AUC of two classes"):
        saved.metrics(rows, against=saved)


def test_what_cannot_be_told_is_null(server, full):
    same = measured(server, CHURN, full, against=full["model"])["comparison"]
    assert (same["auc_difference"], same["ci"], same["p_value"]) == (0, [0, 0], 1)
    stayed, left = ROWS[ROWS.churned == "no"], ROWS[ROWS.churned == "yes"]
    for rows, difference in ((stayed, None), (pd.concat([stayed, left[:1]]), 0)):
        answer = measured(server, rows, full, against=full["model"])
        assert [answer["comparison"][key] for key in ("auc_difference", "ci", "p_value")] == [
            difference,
            None,
            None,
        ]
        assert "comparison's ci" in answer["warnings"][-1]["message"]


def test_models_that_cannot_be_compared_are_refused_by_name(server, full, flowers, name):
    def refusal(other, table=CHURN):
        return server.upload("/metrics", table, model=full["model"], against=other["model"]).json()["detail"]

    assert f"{flowers[0]['model']} has 3" in refusal(flowers[0])
    renamed = server.train(ROWS.rename(columns={"churned": "left"}), name=name)
    assert "predicts 'left', not 'churned'" in refusal(renamed)
    wider = server.train(ROWS.assign(extra=ROWS.index % 7), name=name, target="churned")
    assert refusal(wider).startswith(
        f"In the comparison with {wider['model']}: The file has no column 'extra'"
    )
    assert server.upload("/metrics", CHURN, model=full["model"], against="nobody").status_code == 404
    assert "only to a file" in server.get("/metrics", params={"against": name}).json()["detail"]


def test_a_files_drift_is_that_of_scoring_it_and_counts_as_nothing_served(server, name):
    summary = server.train(CHURN, name=name)
    frame = ROWS.assign(monthly_fee=ROWS.monthly_fee * 1.5, churned=ROWS.churned.mask(ROWS.index > 700))
    drift = measured(server, frame, summary)["drift"]
    assert server.get(f"/models/{name}/drift").json()["rows"] == 0
    assert server.upload("/score", frame, model=name).is_success
    served = server.get(f"/models/{name}/drift").json()
    assert (drift["rows"], drift["status"]) == (1000, "major")
    assert (
        "The file's values differ from those of training in 'monthly_fee'"
        in drift.pop("warnings")[0]["message"]
    )
    assert drift == {key: served[key] for key in ("rows", "status", "score", "features")}
    assert codes(measured(server, ROWS[:50], summary)["drift"]) == ["few_rows"]
