import json
import subprocess
import time
import uuid
from contextlib import suppress
from types import SimpleNamespace

import httpx
import pytest
from harness import CUSTOMER, free_port, serving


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


@pytest.fixture(scope="session")
def workers(tmp_path_factory):
    """A service with two workers. Every request is a new connection, so both get their share."""
    with serving(tmp_path_factory.mktemp("workers"), "--workers", "2") as server:
        server.headers["Connection"] = "close"
        yield server


@pytest.fixture(scope="session")
def both(until):
    """One kept connection to each of a service's two workers, which their request ids tell apart."""
    opened = []

    def connect(server):
        found = {}

        def try_another():
            client = type(server)(base_url=server.url, timeout=120, trust_env=False)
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
        yield SimpleNamespace(process=process, env=env)
    finally:
        process.kill()
        process.wait()
