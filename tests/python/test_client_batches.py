"""The client's batches fit the service's limit on an answer."""

import pytest
from harness import CHURN, CUSTOMER, serving

import logitd


def test_batches_shrink_until_their_answers_fit(tmp_path):
    rows = [CUSTOMER | {"months": months} for months in range(70)]
    with (
        serving(tmp_path, env={"LOGITD_MAX_ANSWER_MB": "0.001"}) as server,
        logitd.Client(server.url) as client,
    ):
        summary = server.train(CHURN)
        assert server.post("/predict_proba", json={"features": rows}).status_code == 413
        saved = logitd.load(summary["model"], server.models)
        assert client.predict_proba(rows) == saved.predict_proba(rows)
        assert client.explain(rows)["log_odds"] == pytest.approx(saved.explain(rows)["log_odds"])
        assert client.drift()["rows"] == len(rows)
