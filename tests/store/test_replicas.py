import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from harness import CHURN, CUSTOMER, free_port, serving

from logitd.common.errors import Unavailable
from logitd.store.store import Store

LOCATION = "s3://models/team/a"
STATED_SECONDS = 1.5
PATIENCE_SECONDS = 1  # a store that takes longer counts as down, and the old version rightly answers


@pytest.fixture(scope="module")
def replicas(s3, tmp_path_factory):
    env = s3.env | {"LOGITD_MODELS": LOCATION}
    with (
        serving(tmp_path_factory.mktemp("first"), "--workers", "2", env=env) as first,
        serving(tmp_path_factory.mktemp("second"), env=env) as second,
    ):
        yield first, second


@pytest.fixture
def open_store(s3, monkeypatch):
    def open_with(location=LOCATION, **env):
        for variable, value in (s3.env | env).items():
            monkeypatch.setenv(variable, value)
        return Store(location)

    return open_with


@pytest.fixture
def follows(served, until):
    """Asserts that after a change, each client's next answer is the new one.

    `change` returns the answers that it should lead to, by reference. While the store is so slow that it counts
    as down, the old answer is right too. So the change is made again until the store is quick enough to tell.
    """

    def attempt(change, clients):
        def answers():
            return [{reference: served(client, reference) for reference in expected} for client in clients]

        expected = change()
        started, first = time.monotonic(), answers()
        is_conclusive = time.monotonic() - started < PATIENCE_SECONDS
        until(lambda: answers() == [expected] * len(clients))
        return (first, [expected] * len(clients)) if is_conclusive else None

    def check(change, clients):
        found, expected = until(lambda: attempt(change, clients))
        assert found == expected

    return check


def test_replicas_converge(served, replicas, follows, until, name):
    first, second = replicas

    def replace():
        old = first.train(CHURN, name=name)["model"]
        until(lambda: served(second, name) == served(second, old) == old)
        new = first.train(CHURN, name=name)["model"]
        first.delete(f"/models/{old}").raise_for_status()
        time.sleep(STATED_SECONDS)
        return {name: new, old: 404}

    first.train(CHURN, name=name)
    assert served(second, name) == served(second, f"{name}@1") == f"{name}@1"
    follows(replace, [second])
    assert second.get("/models").json() == first.get("/models").json()
    assert not first.models.exists()


def test_the_workers_of_one_replica_agree_at_once(served, replicas, both, follows, name):
    clients = both(replicas[0])

    def train(client):
        return {name: client.train(CHURN, name=name)["model"]}

    def promote_another(client):
        number = 2 if served(client, name) == f"{name}@1" else 1
        return {name: client.put(f"/models/{name}/live", json={"version": number}).json()["model"]}

    for change, times in ((train, 3), (promote_another, 6)):
        for turn in range(times):
            follows(partial(change, clients[turn % 2]), clients)


def test_racing_imports_of_one_file_get_distinct_numbers(replicas, open_store, name):
    """The bytes are equal, so reading a key back cannot tell whose write it was."""
    replicas[1].train(CHURN, name=name)
    store = open_store()
    data = store.export(store.get(name))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda i: replicas[i % 2].upload("/models", data, name=name), range(16)))
    assert [reply.text for reply in replies if reply.is_error] == []
    assert (
        sorted(reply.json()["version"] for reply in replies) == store.numbers(name)[1:] == list(range(2, 18))
    )
    assert store.live(name) == 17


@pytest.fixture
def unanswered_writes(s3):
    """The address of a relay to the store that hangs up instead of answering a write to a key named so."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            url = s3.env["AWS_ENDPOINT_URL"] + self.path
            if self.command == "PUT" and "dropped" in self.path:
                return
            reply = httpx.request(
                self.command, url, headers=self.headers.items(), content=body, trust_env=False
            )
            if self.command == "PUT" and "unanswered" in self.path:
                return
            self.send_response_only(reply.status_code)
            for header in reply.headers.items():
                self.send_header(*header)
            self.send_header("connection", "close")
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = do_PUT = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(server.serve_forever)
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_write_with_no_answer_is_settled_by_the_key(open_store, unanswered_writes):
    files = open_store("s3://models/relayed", AWS_ENDPOINT_URL=unanswered_writes).files
    assert files.create("unanswered", b"first")
    assert not files.create("unanswered", b"second")
    with pytest.raises(Unavailable):
        files.create("dropped", b"first")


def test_another_replica_follows_and_cancels_a_job(replicas, until, endless):
    first, second = replicas
    location = second.upload("/train", CHURN, wait=False, **endless).headers["location"]
    until(lambda: first.get(location).json()["stage"] == "fitting")
    assert first.delete(location).json()["status"] == "cancelled"


def test_a_lease_ends_with_its_holder(open_store):
    files = open_store().files
    with files.hold("lease"):
        assert open_store().files.is_held("lease")
    assert not files.is_held("lease")


@pytest.mark.parametrize("fault", ["secret", "bucket", "endpoint"])
def test_a_misconfigured_store_is_unavailable_not_empty(open_store, fault):
    store = {
        "secret": lambda: open_store(AWS_SECRET_ACCESS_KEY="wrong"),
        "bucket": lambda: open_store("s3://no-such-bucket"),
        "endpoint": lambda: open_store(AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}"),
    }[fault]()
    with pytest.raises(Unavailable) as caught:
        store.get("default")
    assert "dummy-id" not in caught.value.detail


def test_loaded_models_outlive_the_store(served, s3, replicas, until, name):
    """It first hangs, then comes back, then dies, which is why this test is the last."""
    first, second = replicas

    def large(model):
        return json.dumps({"features": CUSTOMER, "model": model}) + " " * 2**20

    def keeps_serving(reference):
        deadline = time.monotonic() + 2 * STATED_SECONDS
        while time.monotonic() < deadline:
            assert served(second, name) == reference
            time.sleep(0.05)

    first.train(CHURN, name=name)
    assert served(second, name) == f"{name}@1"
    s3.process.send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(1) as pool:  # a large request that waits for the store holds up no other
            stuck = pool.submit(second.post, "/predict", content=large("never-loaded"))
            keeps_serving(f"{name}@1")
            assert second.post("/predict", content=large(name)).json()["model"] == f"{name}@1"
            assert not stuck.done()
            s3.process.send_signal(signal.SIGCONT)
    finally:
        s3.process.send_signal(signal.SIGCONT)
    until(s3.takes_writes)
    first.train(CHURN, name=name)
    until(lambda: served(second, name) == f"{name}@2")
    s3.process.kill()
    keeps_serving(f"{name}@2")
    assert second.get("/health").status_code == 200
    assert served(second, "never-loaded") == 503
    assert second.upload("/train", CHURN, name=name).json()["code"] == "store_unavailable"
    assert f'logitd_store_failures_total{{model="{name}"}}' in second.get("/metrics/prometheus").text
