"""Clients that offer HTTP/2 with `Upgrade: h2c` are answered in HTTP/1.1."""

import json
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import CHURN, CUSTOMER

OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


@pytest.fixture(scope="module")
def body(server):
    return json.dumps({"model": server.train(CHURN, name="upgrade")["model"], "features": CUSTOMER})


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def exchange(server, *packets):
    """All that the server sends before it hangs up."""
    with socket.create_connection(("127.0.0.1", server.base_url.port), 30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for packet in packets:
            connection.sendall(packet)
            time.sleep(0.002)
        return b"".join(iter(lambda: connection.recv(2**16), b""))


def test_javas_default_client(server, program, body):
    lines = run(program("java"), Path(__file__).with_name("Upgrading.java"), server.url, CHURN, body)
    answers = [json.loads(line) for line in lines.splitlines()]
    assert [answer["rows"]["read"] for answer in answers[:3]] == [1000] * 3
    assert [answer["predictions"] for answer in answers[3:]] == [["yes"]] * 3


def test_curl_keeps_its_connection(server, program, body):
    common = ("--http2", "--silent", "--noproxy", "*", "--write-out", "\n%{num_connects}\n")
    train = (*common, "-F", f"file=@{CHURN}", "-F", "name=curl", f"{server.url}/train")
    predict = (*common, "-H", "Transfer-Encoding: chunked", "-d", body, f"{server.url}/predict")
    lines = run(program("curl"), *train, "--next", *predict).splitlines()
    summary, first, answer, second = map(json.loads, lines)
    assert (summary["rows"]["read"], answer["predictions"], first, second) == (1000, ["yes"], 1, 0)


@pytest.mark.parametrize("packet_bytes", [7, 150, 10_000])
def test_pipelined_requests_however_they_are_cut_into_packets(server, body, packet_bytes):
    head, data = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n", body.encode()
    sized = b"Content-Length: %d\r\n\r\n%s" % (len(data), data)
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(data), data)
    last = b"Connection: close, Upgrade\r\nUpgrade: websocket\r\n" + sized
    stream = b"".join(head + rest for rest in (OFFER + sized, sized, OFFER + chunked, last))
    answers = exchange(
        server, *(stream[at : at + packet_bytes] for at in range(0, len(stream), packet_bytes))
    )
    assert answers.count(b"HTTP/1.1 200") == answers.count(b'"predictions":["yes"]') == 4


def test_a_body_is_never_taken_for_another_request(server):
    inner = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n" % (OFFER, len(inner))
    last = b"GET /nothing HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    assert re.findall(rb"HTTP/1.1 (\d+)", exchange(server, head, inner, last)) == [b"422", b"404"]


@pytest.mark.parametrize(
    "sent",
    [
        b"CONNECT /health HTTP/1.1\r\nHost: localhost\r\n" + OFFER + b"\r\n",
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
        + OFFER
        + b"Transfer-Encoding: chunked\r\n\r\nxyz\r\n",
    ],
)
def test_what_is_no_request_is_refused(server, sent):
    assert exchange(server, sent).startswith(b"HTTP/1.1 400")
