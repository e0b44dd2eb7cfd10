import uuid

import pytest
from harness import CUSTOMER, serving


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
