"""Past a limit, a refusal, from a server whose memory is capped."""

import gzip
import json
import resource
import socket
import sys
import time

import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER, serving

MB = 2**20
CAP = (
    f"ulimit -d {2 * 2**20} && "
    if resource.getrlimit(resource.RLIMIT_DATA)[1] == -1 and sys.platform == "linux"
    else ""
)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    command = ("sh", "-c", CAP + 'exec "$0" -m logitd "$@"', sys.executable)
    settings = {"LOGITD_MAX_UPLOAD_MB": "20", "LOGITD_MAX_COEFFICIENTS": "60000", "POLARS_MAX_THREADS": "2"}
    with serving(
        tmp_path_factory.mktemp("capped"), command=command, env=settings | {"OPENBLAS_NUM_THREADS": "1"}
    ) as server:
        server.timeout = 30
        server.train(CHURN)
        yield server


def leftovers(server):
    return [
        path
        for path in (server.models.parent / "tmp").rglob("*")
        if path.is_file() and path.stat().st_size > MB
    ]


def send_part(server, path, content_type, length, part):
    connection = socket.create_connection(("127.0.0.1", server.base_url.port), timeout=30)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode() + part)
    return connection


@pytest.mark.parametrize(
    ("path", "content_type", "length"),
    [("/train", "multipart/form-data; boundary=b", 2049 * MB), ("/predict", "application/json", 65 * MB)],
)
def test_the_default_sizes_are_refused_before_the_body_is_sent(server, path, content_type, length):
    with send_part(server, path, content_type, length, b"") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_of_unstated_length_is_cut_off(capped):
    assert capped.post("/predict", content=(b" " * MB for _ in range(65))).status_code == 413


def test_a_gzip_bomb(capped):
    reply = capped.upload("/train", gzip.compress(b"1,2,3\n" * (8 * MB)) * 100)
    assert (reply.status_code, "LOGITD_MAX_UPLOAD_MB" in reply.text, leftovers(capped)) == (413, True, [])


def test_too_many_columns_or_classes(capped):
    assert (
        capped.refusal("\n".join(",".join([cell] * 1_000_000) for cell in "011"))["code"]
        == "too_many_columns"
    )
    rows = pd.DataFrame({"x": np.sin(np.arange(1010)), "y": [f"c{n % 101}" for n in range(1010)]})
    assert "over 100" in capped.refusal(rows)["detail"]
    assert len(capped.train(rows[rows.y != "c0"])["classes"]) == 100


def test_fifty_thousand_levels_train_and_more_terms_than_the_limit_do_not(capped):
    random = np.random.default_rng(0)
    shop = np.resize(np.arange(50_000), 200_000)
    rows = pd.DataFrame({"shop": [f"s{n}" for n in shop], "y": random.random(200_000) < (shop % 2 + 1) / 3})
    summary = capped.train(rows, test_size=0)
    assert (len(summary["coefficients"]), summary["fit"]["converged"]) == (50_000, True)
    assert "'shop' has 50,000 levels" in capped.refusal(rows.assign(y=shop % 3), test_size=0)["detail"]


@pytest.mark.parametrize("depth", [20, 1_000_000])
def test_deep_json(capped, depth):
    body = json.dumps({"features": CUSTOMER | {"extra": "@"}}).replace('"@"', "[" * depth + "]" * depth)
    assert capped.post("/predict", content=body).status_code == 422


def test_a_dropped_upload_leaves_no_file(capped):
    def wait_for(present):
        deadline = time.monotonic() + 20
        while bool(leftovers(capped)) != present:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + b"1,0\n" * MB
    with send_part(capped, "/train", "multipart/form-data; boundary=b", 10 * MB, part):
        wait_for(True)
    wait_for(False)
