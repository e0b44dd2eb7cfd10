import gc
import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER, ROOT, example, free_port, serving
from obstore.exceptions import BaseError
from obstore.store import S3Store


def pytest_collection_modifyitems(items):
    """The tests of `table` are many quick files. Put last, they let parallel workers finish together."""
    items.sort(key=lambda item: item.path.is_relative_to(ROOT / "tests" / "table"))
    gc.freeze()  # what has been imported by now is large, and no collection needs to walk it again


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With default settings. Each file gets a new one, so that no test depends on which files ran before it."""
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which the repository does not hold."""
    if "LOGITD_TEST_DATA" not in os.environ:
        pytest.skip("LOGITD_TEST_DATA is not set")
    return Path(os.environ["LOGITD_TEST_DATA"]).absolute()


@pytest.fixture(scope="session")
def program():
    """Finds a program that a test needs. Without it the test is skipped, except in CI."""

    def find(name):
        path = shutil.which(name)
        if path is None and not os.environ.get("CI"):
            pytest.skip(f"{name} is not on PATH")
        assert path, f"{name} is not on PATH"
        return path

    return find


@pytest.fixture(scope="module")
def browser(program):
    """Per module, since Playwright keeps an event loop running in this thread."""
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def until():
    """Waits for a condition, and returns its value."""

    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture(scope="session")
def nginx(program, tmp_path_factory, until):
    """Puts nginx in front of a server, at /logitd. Yields a URL by what the proxy does with that prefix."""
    path = program("nginx")

    @contextmanager
    def proxying(server):
        folder, ports = tmp_path_factory.mktemp("nginx"), {"kept": free_port(), "stripped": free_port()}
        locations = {
            "kept": example("deployment.md", "nginx").replace("http://127.0.0.1:8000", server.url),
            # As ingress controllers do it: /logitd with no final slash reaches the service as /.
            "stripped": "location ~ ^/logitd(/|$) { rewrite ^/logitd/?(.*)$ /$1 break;"
            f" proxy_pass {server.url}; proxy_set_header Host $http_host; }}",
        }
        servers = (f"server {{ listen 127.0.0.1:{ports[way]}; {locations[way]} }}" for way in ports)
        files = (f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; events {}\n"
            f"http {{ access_log off; {' '.join([*files, *servers])} }}"
        )
        process = subprocess.Popen([path, "-p", folder, "-c", "nginx.conf", "-e", "log"])

        def listens():
            assert process.poll() is None, (folder / "log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", ports["stripped"])) == 0

        try:
            until(listens)
            yield {way: f"http://127.0.0.1:{port}/logitd" for way, port in ports.items()}
        finally:
            process.kill()
            process.wait()

    return proxying


@pytest.fixture(scope="module")
def s3(program, tmp_path_factory, until):
    """SeaweedFS on loopback, with the bucket `models`. `env` has dummy keys and its endpoint."""
    folder = tmp_path_factory.mktemp("s3")
    credentials = {"accessKey": "dummy-id", "secretKey": "dummy-secret"}
    identity = {"name": "test", "credentials": [credentials], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    options = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": folder,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 16,
        "volume.max": 64,
        "volume.minFreeSpace": "10MiB",
        "filer.localSocket": folder / "filer.sock",
        "s3.localSocket": folder / "s3.sock",
        "s3.port.iceberg": 0,
        "s3.config": folder / "s3.json",
    }
    command = [program("weed"), "server", "-s3", *(f"-{option}={value}" for option, value in options.items())]
    # By default a bucket grows by seven volumes, and a young server stalls writes for 15 seconds over that.
    (folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"

    def make_bucket():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(httpx.TransportError), httpx.Client(trust_env=False, timeout=30) as client:
            client.get(endpoint)
            url = f"http://127.0.0.1:{ports['filer.port']}/buckets/models/ready"
            return client.put(url, content=b"1").is_success

    try:
        until(make_bucket)
        env = {
            "AWS_ACCESS_KEY_ID": credentials["accessKey"],
            "AWS_SECRET_ACCESS_KEY": credentials["secretKey"],
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": "us-east-1",
            "NO_PROXY": "127.0.0.1",
        }
        store = S3Store(
            "models",
            config={k: v for k, v in env.items() if "AWS" in k},
            client_options={"allow_http": True, "timeout": "5s"},
        )

        def takes_writes():  # the first through the S3 port can stall as well
            with suppress(BaseError):
                return store.put("ready", bytes(100_000))

        until(takes_writes, 120)
        yield SimpleNamespace(process=process, env=env, takes_writes=takes_writes)
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def served():
    """The version that answers for a reference, or else the status."""

    def ask(server, reference):
        reply = server.post("/predict", json={"model": reference, "features": CUSTOMER})
        return reply.json()["model"] if reply.is_success else reply.status_code

    return ask


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"m{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def endless():
    """Fields that make a training go on until it is stopped."""
    return {"solver": "gd", "learning_rate": 1e-7, "tol": 0, "max_iter": 10_000_000}


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """A service with two workers. Every request is a new connection, so both get their share."""
    with serving(tmp_path_factory.mktemp("workers"), "--workers", "2") as server:
        server.headers["Connection"] = "close"
        yield server


@pytest.fixture(scope="module")
def both(until):
    """One kept connection to each of a service's two workers, which their request ids tell apart."""
    opened = []

    def connect(server):
        found = {}

        def try_another():
            kept = httpx.Limits(keepalive_expiry=None)  # A new connection might reach the other worker.
            client = type(server)(base_url=server.url, timeout=120, trust_env=False, limits=kept)
            opened.append(client)
            if (
                found.setdefault(client.get("/health").headers["x-request-id"].split("-")[0], client)
                is not client
            ):
                client.close()
            return len(found) == 2

        until(try_another)
        return list(found.values())

    yield connect
    for client in opened:
        client.close()


@pytest.fixture(scope="session")
def setting():
    """Reads an environment variable that a test needs. Without it the test is skipped, except in CI."""

    def read(name):
        if name not in os.environ and not os.environ.get("CI"):
            pytest.skip(f"{name} is not set")
        return os.environ[name]

    return read


@pytest.fixture(scope="module")
def native(server):
    """The labels and probabilities that the service's own routes give for a frame."""

    def ask(summary, frame):
        cells = frame.astype(object).where(frame.notna(), None)
        rows = json.loads(json.dumps(cells.to_dict("records"), default=str))
        labels = server.ask("/predict", summary, rows)["predictions"]
        return labels, np.array(server.ask("/predict_proba", summary, rows)["probabilities"])

    return ask


@pytest.fixture(scope="module")
def churn(server):
    """A model with a text column, and rows for it with gaps and an unseen level."""
    frame = pd.read_csv(CHURN).drop(columns=["customer_id", "churned"]).head(40)
    frame.loc[1, "plan"], frame.loc[2, "plan"] = "für immer", None
    return server.train(CHURN, name="ecosystem-churn"), frame


@pytest.fixture(scope="module")
def flowers(server):
    """A model of three numeric features and three numbered classes, and rows for it with a gap."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
    summary = server.train(
        frame.assign(y=(frame + rng.gumbel(size=(200, 3))).to_numpy().argmax(1)), name="flowers"
    )
    frame.loc[3, "b"] = np.nan
    return summary, frame.head(30)
