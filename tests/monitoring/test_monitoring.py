import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER, codes
from prometheus_client.parser import text_string_to_metric_families

from logitd.model.reports.drift import psi


def scrape(server, series, **labels):
    families = text_string_to_metric_families(server.get("/metrics/prometheus").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(
        item.value for item in samples if item.name == series and item.labels.items() >= labels.items()
    )


def rows(n, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "moved": rng.normal(shift, size=n).round(4),
            "steady": rng.exponential(size=n).round(4),
            "flag": (rng.random(n) < 0.96).astype(int),
            "colour": rng.choice(["red", "green", "blue"], n),
        }
    )


def training_rows(n=3000):
    frame = rows(n, 0)
    return frame.assign(y=(2 * frame.moved + np.random.default_rng(1).logistic(size=n) > 0).astype(int))


def send(server, summary, frame):
    return server.ask(
        "/predict_proba", summary, frame.astype(object).where(frame.notna(), None).to_dict("records")
    )


def drift(server, summary):
    report = server.get(f"/models/{summary['model']}/drift").json()
    return report, {feature["name"]: feature for feature in report["features"]}


def reference_psi(training, served):
    edges = [-np.inf, *np.quantile(training, np.arange(1, 10) / 10, method="inverted_cdf"), np.inf]
    expected, actual = (
        pd.cut(pd.Series(item), edges).value_counts(normalize=True, sort=False) for item in (training, served)
    )
    return ((actual - expected) * np.log(actual / expected)).sum()


def test_counts_add_up_across_workers(workers, both, name, until):
    summary, clients = workers.train(CHURN, name=name), both(workers)
    route = {"route": "/predict_proba", "method": "POST"}

    def readings():
        return np.array(
            [
                scrape(clients[0], "logitd_requests_total", status="200", **route),
                scrape(clients[1], "logitd_requests_total", status="422", **route),
                scrape(clients[0], "logitd_request_duration_seconds_count", **route),
                scrape(clients[1], "logitd_request_duration_seconds_bucket", le="300.0", **route),
            ]
        )

    before = until(lambda: [now] if ((now := readings()) == readings()).all() else None)[0]
    for client in clients:
        for size in (1, 1, 3, 100):
            client.ask("/predict_proba", summary, [CUSTOMER] * size)
        client.post("/predict_proba", json={})
    until(lambda: (readings() - before).tolist() == [8, 2, 10, 10])
    for client in clients:
        assert scrape(client, "logitd_predictions_total", model=name, version="1") == 210
        assert drift(client, summary)[0]["rows"] == 210
    assert scrape(workers, "logitd_trainings_total", status="succeeded") >= 1


def test_paths_do_not_become_series(server):
    server.get("/models/some-name-9")
    server.get("/some-path-9")
    assert "some-" not in server.get("/metrics/prometheus").text
    assert scrape(server, "logitd_requests_total", route="/models/{ref}", status="404") >= 1


def test_psi_matches_an_independent_calculation(server, name):
    training, served = training_rows(), rows(1500, 2, shift=0.8)
    summary = server.train(training, name=name, test_size=0)
    scores = np.array(send(server, summary, served)["probabilities"])[:, 1]
    report, features = drift(server, summary)
    for column in ("moved", "steady"):
        assert features[column]["psi"] == pytest.approx(
            reference_psi(training[column], served[column]), abs=1e-6
        )
    expected, actual = (frame.colour.value_counts(normalize=True) for frame in (training, served))
    assert features["colour"]["psi"] == pytest.approx(((actual - expected) * np.log(actual / expected)).sum())
    trained = np.array(send(server, summary, training.drop(columns="y"))["probabilities"])[:, 1]
    assert report["score"]["psi"] == pytest.approx(reference_psi(trained, scores), abs=1e-6)
    assert [feature["status"] for feature in features.values()] == ["major", "stable", "stable", "stable"]
    assert (report["status"], codes(report)) == ("major", ["drift"])


def test_missing_and_unseen_values_and_a_rare_value_turned_common(server, name):
    summary, served = server.train(training_rows(), name=name), rows(400, 3)
    served.loc[:99, "steady"] = np.nan
    served.loc[:39, "colour"] = "mauve"
    served.loc[:199, "flag"] = 0
    for start in range(0, 400, 20):
        send(server, summary, served[start : start + 20])
    _, features = drift(server, summary)
    assert (features["steady"]["missing_rate"], features["steady"]["training_missing_rate"]) == (0.25, 0)
    assert features["colour"]["unseen_rate"] == 0.1
    assert [feature["status"] for feature in features.values()] == ["stable", "major", "major", "major"]
    assert "mauve" not in server.get(f"/models/{name}/drift").text


def test_few_rows_raise_no_alarm(server, name):
    summary = server.train(training_rows(), name=name)
    report, features = drift(server, summary)
    assert (report["rows"], report["status"], features["moved"]["psi"]) == (0, "no_data", None)
    send(server, summary, rows(15, 4))
    report, features = drift(server, summary)
    assert features["moved"]["psi"] > 0.1
    assert (report["status"], codes(report)) == ("stable", ["few_rows"])
    assert drift(server, server.train(training_rows(), name=name))[0]["rows"] == 0


def test_weights_shape_the_training_distribution(server, name):
    training = training_rows().assign(w=lambda frame: np.where(frame.moved > 0, 5, 1))
    summary = server.train(training, name=name, weight_column="w", test_size=0)
    send(server, summary, training.loc[training.index.repeat(training.w)].drop(columns=["y", "w"]))
    report, features = drift(server, summary)
    assert max(item["psi"] for item in (report["score"], *features.values())) < 1e-9


def test_heavy_traffic_is_sampled_without_bias(server, name):
    training, served = training_rows(), rows(160_000, 5, shift=0.5)
    summary = server.train(training, name=name, test_size=0)
    assert server.upload("/score", served, model=name).status_code == 200
    report, features = drift(server, summary)
    assert report["rows"] == 160_000
    assert features["moved"]["psi"] == pytest.approx(reference_psi(training.moved, served.moved), abs=0.05)


def test_with_more_classes_the_score_that_moved_most_is_shown(server, name):
    training = rows(3000, 0).assign(
        y=lambda frame: pd.cut(frame.moved + frame.steady, [-9, 0, 2, 99], labels=[*"abc"])
    )
    summary = server.train(training, name=name, target="y")
    send(server, summary, rows(500, 6, shift=2))
    score = drift(server, summary)[0]["score"]
    assert score["status"] == "major"
    assert score["class"] in "abc"


def test_an_empty_bin_counts_as_half_a_row():
    expected = (1 - 0.5) * np.log(1 / 0.5) + (0.05 - 0.5) * np.log(0.05 / 0.5)
    assert psi(np.array([0.5, 0.5, 0]), np.array([1.0, 0, 0]), 1000, 10) == pytest.approx(expected)
