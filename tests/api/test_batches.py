"""Large requests, which a helper process answers."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from harness import CHURN, CUSTOMER, PREDICTING, helpers, is_gone, serving

PADDING = b" " * 2**20
TENSORS = [{"name": k, "shape": [1], "datatype": "BYTES", "data": [str(v)]} for k, v in CUSTOMER.items()]


@pytest.fixture(scope="module", autouse=True)
def models(server):
    """Settings for another server that serves these models and starts no trainer."""
    for name in ("default", "batches"):
        server.train(CHURN, name=name)
    return {"LOGITD_MODELS": str(server.models), "LOGITD_TRAINERS": "0"}


def post(server, path, content, padding=PADDING):
    body = json.dumps(content).encode() + padding
    return server.post(path, content=body, headers={"content-type": "application/json"})


def batch_helper(server):
    post(server, "/predict", {"features": CUSTOMER}).raise_for_status()
    [helper] = helpers(server, PREDICTING)
    return helper


@pytest.mark.parametrize(
    ("path", "content", "status"),
    [
        ("/predict", {"features": [CUSTOMER | {"extra": 1}] * 3, "threshold": 0.1}, 200),
        ("/predict_proba", {"features": CUSTOMER}, 200),
        ("/explain", {"features": CUSTOMER}, 200),
        ("/invocations?predict_method=predict_proba", {"dataframe_records": [CUSTOMER]}, 200),
        ("/v2/models/batches/versions/1/infer", {"id": "a", "inputs": TENSORS}, 200),
        ("/predict", {"features": {}}, 422),
        ("/predict", {"features": CUSTOMER, "model": "absent"}, 404),
        ("/v2/models/absent/infer", {"inputs": TENSORS}, 404),
    ],
)
def test_the_size_of_a_body_changes_nothing(server, path, content, status):
    small, large = post(server, path, content, b""), post(server, path, content)
    for reply in (small, large):
        assert reply.status_code == status, reply.text
        del reply.headers["x-request-id"], reply.headers["date"]
    assert (large.content, large.headers) == (small.content, small.headers)


def test_it_follows_the_live_version_and_counts_its_rows(server, name):
    for C in (1, 0.001):
        summary = server.train(CHURN, name=name, C=C)
        answer = post(server, "/predict_proba", {"features": [CUSTOMER] * 500, "model": name}).json()
        assert answer["model"] == summary["model"]
        assert server.get(f"/models/{name}/drift").json()["rows"] == 500
        [alone] = server.ask("/predict_proba", summary, CUSTOMER)["probabilities"]
        assert answer["probabilities"][-1] == pytest.approx(alone, rel=1e-12)


def test_a_file_put_in_the_place_of_another_is_another_model(server, until, name):
    def answer(padding=PADDING):
        return post(server, "/predict_proba", {"features": CUSTOMER, "model": name}, padding)

    for C in (1, 0.001):
        version = server.train(CHURN, name=f"{name}-source", C=C)["version"]
        (server.models / name).mkdir()
        shutil.copy(server.models / f"{name}-source/{version}.npz", server.models / name / "1.npz")
        assert answer().json()["probabilities"] == answer(b"").json()["probabilities"]
        shutil.rmtree(server.models / name)
        until(lambda: answer(b"").status_code == 404)


def test_the_queue_is_bounded(tmp_path, models):
    env = models | {"LOGITD_MAX_JSON_MB": "1.01"}
    with serving(tmp_path, env=env) as server, ThreadPoolExecutor(9) as pool:
        (helper := batch_helper(server)).suspend()
        replies = as_completed(
            [pool.submit(post, server, "/predict", {"features": CUSTOMER}) for _ in range(9)]
        )
        assert next(replies).result().json()["code"] == "queue_full"
        helper.terminate()  # as systemd does to every process of a service, which must still drain
        helper.resume()
        assert [reply.result().status_code for reply in replies] == [200] * 8


def test_single_rows_do_not_wait_for_it_and_its_death_fails_one_request(server):
    helper = batch_helper(server)
    helper.suspend()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(post, server, "/predict", {"features": CUSTOMER})
        for _ in range(200):
            assert post(server, "/predict", {"features": CUSTOMER}, b"").status_code == 200
        assert not waiting.done()
        helper.kill()
    assert (waiting.result().status_code, waiting.result().json()["code"]) == (503, "prediction_died")
    assert batch_helper(server).pid != helper.pid


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_it_ends_with_the_service(tmp_path, models, until, end):
    with serving(tmp_path, env=models) as server:
        helper = batch_helper(server)
        getattr(server.process, end)()
        until(lambda: is_gone(helper))
