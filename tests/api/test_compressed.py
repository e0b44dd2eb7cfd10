"""Request bodies with a Content-Encoding."""

import asyncio
import gzip
import json
import random
import zlib

import httpx
import pytest
from fastapi import Request
from harness import CHURN, CUSTOMER

from logitd.api.http.body import chunks
from logitd.common.errors import InvalidInput, TooLarge

MB = 2**20
ENCODERS = {"gzip": gzip.compress, "deflate": zlib.compress}


@pytest.fixture(scope="module")
def model(server):
    return server.train(CHURN, name="compressed")["model"]


def send(server, encoding, method, path, **content):
    plain = httpx.Request(method, server.url + path, **content)
    headers = {"Content-Type": plain.headers["content-type"], "Content-Encoding": encoding}
    return server.request(method, path, content=ENCODERS[encoding](plain.read()), headers=headers)


def decode(encoding, data, packet_bytes, limit_mb=8):
    packets = [data[at : at + packet_bytes] for at in range(0, len(data), packet_bytes)]

    async def receive():
        return {"type": "http.request", "body": packets.pop(0), "more_body": bool(packets)}

    async def read():
        request = Request({"type": "http", "headers": [(b"content-encoding", encoding.encode())]}, receive)
        return b"".join([chunk async for chunk in chunks(request, limit_mb, "THE_LIMIT")])

    return asyncio.run(read())


@pytest.mark.parametrize("encoding", ENCODERS)
def test_every_kind_of_route_answers_as_for_the_plain_body(server, model, encoding):
    name, version = model.split("@")
    tensors = [
        {"name": key, "shape": [1], "datatype": "BYTES" if key == "plan" else "FP64", "data": [value]}
        for key, value in CUSTOMER.items()
    ]
    for method, path, content in [
        ("POST", "/predict", {"json": {"model": model, "features": CUSTOMER}}),
        ("POST", "/predict_proba", {"json": {"model": model, "features": [CUSTOMER] * 10_000}}),
        ("POST", f"/v2/models/{name}/infer", {"json": {"id": "1", "inputs": tensors}}),
        ("POST", f"/invocations?model={model}", {"json": {"dataframe_records": [CUSTOMER]}}),
        ("POST", f"/score?model={model}", {"files": {"file": CHURN.read_bytes()}}),
        ("PUT", f"/models/{name}/live", {"json": {"version": int(version)}}),
    ]:
        reply = send(server, encoding, method, path, **content)
        assert (reply.status_code, reply.text) == (200, server.request(method, path, **content).text)
    summary = send(
        server, encoding, "POST", "/train?name=unzipped", files={"file": CHURN.read_bytes()}
    ).json()
    assert summary["coefficients"] == server.get(f"/models/{model}").json()["coefficients"]


@pytest.mark.parametrize("seed", range(20))
def test_any_packets_and_members_give_the_body(seed):
    draw = random.Random(seed)
    sizes = [draw.choice([0, 1, 2**18 - 1, 2**18, 2**18 + 1, 2**19]) for _ in range(3)]
    parts = [(draw.randbytes(1024) * 1024)[:size] for size in sizes]
    packet_bytes = draw.choice([1, 17, MB])
    assert decode("GZip", b"".join(map(gzip.compress, parts)), packet_bytes) == b"".join(parts)
    assert decode("deflate", zlib.compress(parts[0]), packet_bytes) == parts[0]


def test_the_limit_is_on_the_decompressed_size():
    assert len(decode("gzip", gzip.compress(bytes(MB)), MB, limit_mb=1)) == MB
    with pytest.raises(TooLarge, match="THE_LIMIT"):  # and not the damage, which is never reached
        decode("gzip", gzip.compress(bytes(MB + 1)) + b"damage", MB, limit_mb=1)


def test_a_body_that_is_cut_off_or_altered_is_refused():
    data = gzip.compress(json.dumps(CUSTOMER).encode())
    altered = data[:-8] + bytes(4) + data[-4:]  # the checksum
    for damaged in [*(data[:end] for end in range(1, len(data))), altered, data + b"more", b"{}"]:
        with pytest.raises(InvalidInput, match="Content-Encoding says gzip"):
            decode("gzip", damaged, MB)


@pytest.mark.parametrize(
    ("encoding", "content", "status", "code"),
    [
        ("gzip", gzip.compress(b" " * MB) * 5000, 413, "too_large"),
        ("gzip", b"{}", 422, "invalid_encoding"),
        ("br", b"{}", 415, "unsupported_encoding"),
        ("identity", b"{", 422, "invalid_json"),
    ],
    ids=["bomb", "plain", "unknown", "identity"],
)
def test_refusals(server, encoding, content, status, code):
    reply = server.post("/predict", content=content, headers={"Content-Encoding": encoding})
    assert (reply.status_code, reply.json()["code"]) == (status, code)
