"""A request's body may be the file itself, with the fields in the query."""

import gzip
import hashlib
import json
import subprocess

import pytest
from harness import CHURN

AS_CURL_SENDS_IT = {"Content-Type": "application/x-www-form-urlencoded"}


def test_curl_trains_the_model_that_a_form_does(server, name, program):
    command = [program("curl"), "-sS", "--data-binary", f"@{CHURN}", f"{server.url}/train?name={name}&C=0.1"]
    raw = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert raw["coefficients"] == server.train(CHURN, name=name, C=0.1)["coefficients"]
    assert raw["file"]["sha256"] == hashlib.sha256(CHURN.read_bytes()).hexdigest()


@pytest.mark.parametrize("path", ["/score", "/metrics", "/preview"])
@pytest.mark.parametrize(
    ("pack", "headers"),
    [
        (bytes, {}),
        (bytes, {"Content-Type": "text/csv; charset=utf-8"}),
        (gzip.compress, AS_CURL_SENDS_IT),
        (gzip.compress, AS_CURL_SENDS_IT | {"Content-Encoding": "gzip"}),
        (lambda data: iter([data[:100], data[100:]]), AS_CURL_SENDS_IT),
    ],
)
def test_every_route_that_takes_a_file(server, churn, path, pack, headers):
    fields = {} if path == "/preview" else {"model": churn[0]["model"]}
    reply = server.post(path, params=fields, content=pack(CHURN.read_bytes()), headers=headers)
    assert reply.status_code == 200, reply.text
    assert reply.content == server.upload(path, CHURN, **fields).content


def test_a_table_of_links_is_no_form(server):
    table = "link,y\n" + "".join(f"/shop?page={n}&source=mail&n{n}=1,{n % 2}\n" for n in range(20))
    assert server.post("/preview", content=table, headers=AS_CURL_SENDS_IT).json()["rows"] == 20


def test_a_form_with_no_file_may_be_url_encoded(server):
    assert server.post("/train", data={"source": "a.csv", "targt": "y"}).json()["code"] == "unknown_field"
    for request in (
        {"content": 'columns={\n"a": "numeric"}&source=a.csv', "headers": AS_CURL_SENDS_IT},
        {"params": {"source": "a.csv"}},
        {"params": {"source": "a.csv"}, "data": {"target": "y"}},
    ):
        assert server.post("/train", **request).json()["code"] == "no_data_root"


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ({}, "--data-binary"),
        ({"data": {"name": "a"}}, "no file"),
        ({"content": CHURN.read_bytes().replace(b"\n", b""), "headers": AS_CURL_SENDS_IT}, "curl -d drops"),
        ({"json": {"source": "a.csv"}}, "cannot be JSON"),
    ],
)
def test_what_is_no_file_is_refused(server, sent, cause):
    problem = server.post("/train", **sent).json()
    assert problem["code"] == "missing_file"
    assert cause in problem["detail"]


def test_a_file_and_a_source_conflict(server):
    reply = server.post("/train", params={"source": "a.csv"}, content=CHURN.read_bytes())
    assert reply.json()["code"] == "conflicting_fields"
