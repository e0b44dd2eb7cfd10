"""A small prediction is answered without the app, and no client can tell."""

import json
import re
import socket
import time

import pytest
from harness import CHURN, CUSTOMER, serving

ROW = {"features": CUSTOMER}
BODY = json.dumps(ROW).encode()
TENSOR = {"name": "x", "shape": [1, 4], "datatype": "BYTES", "data": list(CUSTOMER.values())}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("direct"), env={"LOGITD_KEEP_ALIVE_SECONDS": "1"}) as running:
        running.train(CHURN)
        running.post("/predict", json=ROW)  # which loads the model
        running.headers["Connection"] = "close"  # or it might reuse a connection just as that is closed
        yield running


def connect(server):
    return socket.create_connection(("127.0.0.1", server.base_url.port), 30)


def request(name, body=BODY, start="POST /predict HTTP/1.1", more=""):
    head = f"{start}\r\nHost: localhost\r\nX-Request-ID: {name}\r\n{more}Content-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def until_closed(connection):
    return b"".join(iter(lambda: connection.recv(2**16), b"")).decode()


def logged(server, name):
    lines = (json.loads(line) for line in server.log.read_text().splitlines() if f'"{name}"' in line)
    return [(line["method"], line["path"], line["status"]) for line in lines]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/predict", ROW, 200),
        ("/pr%65dict_proba", {"features": CUSTOMER | {"plan": "gold"}}, 200),
        ("/explain", {"features": [CUSTOMER] * 2000}, 200),
        ("/predict", {"features": CUSTOMER | {"months": "many"}}, 422),
        ("/predict?model=other", ROW, 422),
        ("/predict", ROW | {"model": "absent"}, 404),
        ("/v2/models/default/infer", {"id": "a", "inputs": [TENSOR]}, 200),
        ("/v2/models/default/versions/1/infer", {"id": "a", "inputs": [TENSOR]}, 200),
        ("/v2/models/default/infer", {}, 400),
        ("/invocations?predict_method=predict_proba", {"inputs": [CUSTOMER]}, 200),
        ("/invocations", {}, 400),
    ],
)
def test_the_answer_and_the_log_are_those_of_the_app(server, until, request, path, body, status):
    content, name = json.dumps(body).encode(), re.sub(r"\W", "", request.node.callspec.id)
    # A body of unknown length is left to the app.
    direct, usual = (
        server.post(path, content=each, headers={"X-Request-ID": name}) for each in (content, iter([content]))
    )
    assert (direct.status_code, direct.content) == (status, usual.content)
    assert dict(direct.headers) | {"date": usual.headers["date"]} == dict(usual.headers)
    until(lambda: len(logged(server, name)) == 2)
    assert len(set(logged(server, name))) == 1


def test_pipelined_answers_keep_their_order(server):
    slow = json.dumps(ROW | {"model": "absent"}).encode()
    with connect(server) as connection:
        connection.sendall(b"".join(request(n, slow if n % 3 == 2 else BODY) for n in range(9)))
        assert re.findall(r"x-request-id: (\d)", until_closed(connection)) == list("012345678")


@pytest.mark.parametrize(
    ("version", "more"),
    [("1.1", "Connection: close\r\n"), ("1.0", ""), ("1.0", "Connection: keep-alive\r\n")],
)
def test_nothing_is_answered_after_the_last_request_of_a_connection(server, version, more):
    with connect(server) as connection:
        connection.sendall(
            request("last", start=f"POST /predict HTTP/{version}", more=more) + request("late")
        )
        answers = until_closed(connection)
    assert (answers.count("HTTP/1.1"), "connection: close" in answers, "yes" in answers) == (1, True, True)


def test_a_connection_is_closed_when_idle_but_not_within_a_request(server):
    with connect(server) as connection:
        connection.sendall(request("first"))
        answers = connection.recv(2**16).decode()
        connection.sendall(request("second")[:-5])
        time.sleep(1.2)
        connection.sendall(BODY[-5:])
        assert (answers + until_closed(connection)).count('"predictions":["yes"]') == 2


def test_a_client_that_hangs_up_within_its_body_is_logged(server, until):
    with connect(server) as connection:
        connection.sendall(request("gone", BODY + b" " * 200_000)[:-5])
    assert until(lambda: logged(server, "gone")) == [("POST", "/predict", 400)]
    assert '"level":"error"' not in server.log.read_text()


def test_a_request_that_has_begun_is_answered_while_the_service_stops(server, tmp_path, until):
    with serving(tmp_path, env={"LOGITD_MODELS": str(server.models)}) as other, connect(other) as connection:
        connection.sendall(request("begun")[:-5])
        other.post("/predict", json=ROW)
        other.process.terminate()
        until(lambda: "Waiting for connections" in other.log.read_text())
        connection.sendall(BODY[-5:])
        assert '"predictions":["yes"]' in until_closed(connection)
