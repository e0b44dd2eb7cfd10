"""Every protocol is under the native routes' access rules, limits and counters."""

import time

import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER, serving
from prometheus_client.parser import text_string_to_metric_families

KEY = "a-key-for-the-ecosystem-tests"
ROW = list(CUSTOMER.values())
REQUESTS = {
    "/v2/models/default/infer": {"inputs": [{"name": "x", "shape": [2, 4], "datatype": "BYTES", "data": ROW * 2}]},
    "/invocations": {"inputs": [ROW] * 3},
}  # fmt: skip
ERROR_KEYS = {"/v2/models/default/infer": ["error"], "/invocations": ["error_code", "message"]}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, server):
    server.train(CHURN)
    env = {"LOGITD_API_KEY": KEY, "LOGITD_MAX_JSON_MB": "0.05"}
    env |= {"LOGITD_MODELS": str(server.models), "LOGITD_TRAINERS": "0"}
    with serving(tmp_path_factory.mktemp("keyed"), env=env) as keyed:
        keyed.headers["Authorization"] = f"Bearer {KEY}"
        yield keyed


def test_only_health_is_open(keyed):
    def status(path):
        return keyed.get(path, headers={"Authorization": ""}).status_code

    assert {status(path) for path in ("/ping", "/v2/health/live", "/v2/health/ready")} == {200}
    assert {status(path) for path in ("/v2", "/v2/models/default", "/models/default/export")} == {401}


@pytest.mark.parametrize("path", REQUESTS)
def test_refusals_have_the_protocols_shape(keyed, server, path):
    replies = {
        401: keyed.post(path, json=REQUESTS[path], headers={"Authorization": "Bearer wrong"}),
        403: server.post(path, json=REQUESTS[path], headers={"Origin": "https://elsewhere.example"}),
        405: keyed.put(path),
        413: keyed.post(path, json={"inputs": [0] * 50_000}),
    }
    for status, reply in replies.items():
        assert (reply.status_code, list(reply.json())) == (status, ERROR_KEYS[path])


def test_a_small_parquet_body_of_very_many_rows_is_refused(keyed):
    frame = pd.DataFrame({name: np.repeat(value, 20_000) for name, value in CUSTOMER.items()})
    headers = {"Content-Type": "application/vnd.apache.parquet"}
    reply = keyed.post("/invocations", content=frame.to_parquet(), headers=headers)
    assert reply.status_code == 413
    assert "/score" in reply.json()["message"]


def test_rows_are_counted(keyed):
    def counted():
        families = text_string_to_metric_families(keyed.get("/metrics/prometheus").text)
        return sum(s.value for f in families for s in f.samples if s.name == "logitd_predictions_total")

    for path, body in REQUESTS.items():
        assert keyed.post(path, json=body).status_code == 200
    table = pd.DataFrame([CUSTOMER] * 4).to_csv(index=False)
    assert keyed.post("/invocations", content=table, headers={"Content-Type": "text/csv"}).status_code == 200
    deadline = time.monotonic() + 30
    while counted() < 9 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert counted() == 9
