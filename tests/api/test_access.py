import json
import os
import re
import socket
import subprocess
import sys

import pytest
from harness import CHURN, CUSTOMER, serving

from logitd.api.http.middleware import Access
from logitd.common.settings import Settings

KEY, PREDICT_KEY = "the-admin-key", "the-predict-key"
NO_TRAINING = {"LOGITD_TRAINERS": "0"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    env = {"LOGITD_API_KEY": KEY, "LOGITD_PREDICT_KEY": PREDICT_KEY}
    with serving(tmp_path_factory.mktemp("keyed"), env=env) as server:
        assert (
            server.post("/train", files={"file": CHURN.read_bytes()}, headers=bearer(KEY)).status_code == 201
        )
        yield server


def operations(server):
    for path, methods in server.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            yield method, re.sub(r"{\w+}", "x", path), operation


def test_every_route_needs_the_key_but_for_health(keyed):
    opened = set()
    for method, path, operation in operations(keyed):
        reply = keyed.request(method, path)
        assert (reply.status_code == 401) == bool(operation["security"])
        opened |= set() if reply.status_code == 401 else {path}
        assert keyed.request(method, path, headers=bearer(KEY)).status_code not in (401, 403)
    assert opened - {"/"} == {"/health", "/ping", "/version", "/v2/health/live", "/v2/health/ready"}
    for path in ("/", "/docs", "/docs/static/swagger-ui.css"):
        assert keyed.get(path).status_code == 200
    assert keyed.get("/static/%2e%2e/models").status_code == 404


def test_the_second_key_can_only_predict(keyed):
    for method, path, operation in operations(keyed):
        predicts = re.match(r"/(predict|explain|score|invocations|v2)", path) or not operation["security"]
        assert (keyed.request(method, path, headers=bearer(PREDICT_KEY)).status_code != 403) == bool(predicts)
    assert keyed.post("/predict", json={"features": CUSTOMER}, headers=bearer(PREDICT_KEY)).status_code == 200


@pytest.mark.parametrize(
    "header", ["", "Bearer", KEY, f"Basic {KEY}", f"Bearer {KEY}x", f"Bearer {KEY[:-1]}", "Bearer é"]
)
def test_a_wrong_key_is_refused(keyed, header):
    reply = keyed.get("/models", headers={"Authorization": header.encode()})
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


def test_the_key_is_checked_before_the_body_is_read(keyed):
    with socket.create_connection(("127.0.0.1", keyed.base_url.port), 30) as connection:
        connection.sendall(
            b"POST /train HTTP/1.1\r\nHost: a\r\nContent-Length: 999999\r\nExpect: 100-continue\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_each_protocol_gets_errors_in_its_own_shape(keyed):
    assert keyed.post("/predict").json()["code"] == "unauthorized"
    assert keyed.post("/v2/models/default/infer").json().keys() == {"error"}
    assert keyed.post("/invocations").json()["error_code"] == "UNAUTHENTICATED"
    assert keyed.get("/v2/no/such/route", headers=bearer(KEY)).json().keys() == {"error"}


def test_the_log_is_json_with_request_ids_and_no_secrets(keyed, until):
    for secret in ("unseen-level-731", ["nested-731"]):
        keyed.post(
            "/predict?x=query-731", json={"features": CUSTOMER | {"plan": secret}}, headers=bearer(KEY)
        )
    keyed.post("/train", files={"file": b"a,y\ncell-731,1\n"}, headers=bearer(KEY))
    keyed.get("/models", headers=bearer("wrong-key-731"))
    assert keyed.get("/health", headers={"X-Request-ID": 'a "b"'}).headers["x-request-id"] != 'a "b"'
    reply = keyed.get("/a%0Ab%ff", headers={"X-Request-ID": "mine-1"} | bearer(KEY))
    assert reply.headers["x-request-id"] == "mine-1"
    text = until(lambda: "mine-1" in (text := keyed.log.read_text()) and text)
    last = [json.loads(line) for line in text.splitlines()][-1]
    assert (
        last.items()
        >= {"request_id": "mine-1", "method": "GET", "path": "/a\nb\ufffd", "status": 404}.items()
    )
    assert not re.search(f"{KEY}|{PREDICT_KEY}|(level|nested|query|cell|key)-731", text)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"X-Forwarded-For": "203.0.113.9"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_with_no_key_only_this_machine_is_served(server, headers, status):
    assert server.get("/models", headers=headers).status_code == status


def test_with_no_key_a_remote_client_is_refused():
    scope = {"client": ("203.0.113.9", 1), "path": "/models", "method": "GET"}
    assert Access(Settings(api_key=None)).refusal(scope, {b"host": b"localhost"}).code == "loopback_only"


def test_another_site_may_link_to_the_docs_but_not_call(keyed):
    assert keyed.get("/docs", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200
    assert keyed.post("/predict", headers={"Origin": "http://other.example"} | bearer(KEY)).status_code == 403


def test_beyond_loopback_a_key_is_made_and_printed_once(tmp_path, both):
    with serving(tmp_path, "--host", "0.0.0.0", "--workers", "2", env=NO_TRAINING) as server:
        (key,) = re.findall(r"LOGITD_API_KEY=(\S{32,})", server.log.read_text())
        for client in both(server):
            assert [client.get("/models", headers=headers).status_code for headers in ({}, bearer(key))] == [
                401,
                200,
            ]
    assert server.log.read_text().count(key) == 1


def test_keys_can_be_turned_off_for_a_gateway(tmp_path):
    with serving(tmp_path, env=NO_TRAINING | {"LOGITD_AUTH": "off"}) as server:
        assert server.get("/models", headers={"Host": "models.example"}).status_code == 200
        assert server.get("/models", headers={"Origin": "http://other.example"}).status_code == 403


@pytest.mark.parametrize(
    "env",
    [
        {"LOGITD_API_KEY": KEY, "LOGITD_AUTH": "off"},
        {"LOGITD_API_KEY": KEY, "LOGITD_PREDICT_KEY": KEY},
        {"LOGITD_MODELS": "ftp://127.0.0.1/models"},
    ],
)
def test_unsafe_settings_stop_the_start(env, tmp_path):
    command = [sys.executable, "-m", "logitd", "serve", "--port", "0"]
    done = subprocess.run(
        command, env=os.environ | env, capture_output=True, text=True, timeout=60, cwd=tmp_path
    )
    assert done.returncode == 2
    assert list(env)[-1] in done.stderr
    assert KEY not in done.stderr
