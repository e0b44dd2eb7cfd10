"""A request that ends badly gives its disk space back at once, not at the next garbage collection."""

import socket
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import serving
from many_classes import table

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

WITHOUT_COLLECTOR = "import gc, runpy; gc.disable(); runpy.run_module('logitd', run_name='__main__')"
ROWS = b"a,b\n" + b"1.5,2.5\n" * 10_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    command = (sys.executable, "-c", WITHOUT_COLLECTOR)
    with serving(tmp_path_factory.mktemp("hanging-up"), command=command) as server:
        server.train(table(2000))
        server.at_rest = held(server)
        yield server


def held(server):
    """The temporary files that the worker has open or mapped, deleted or not, and those that have a name."""
    folder, process = server.models.parent / "tmp", Path(f"/proc/{server.process.pid}")
    paths = [line.split(maxsplit=5)[-1] for line in (process / "maps").read_text().splitlines()]
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            paths.append(str(descriptor.readlink()))
    paths += map(str, folder.iterdir())
    return {path for path in paths if path.startswith(str(folder))} - getattr(server, "at_rest", set())


@contextmanager
def posting(server, path, data, withheld=0):
    """A connection that has sent a form, but for its last bytes, and that hangs up afterwards."""
    body = (
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="rows"\r\n\r\n%b\r\n--b--\r\n' % data
    )
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        "Content-Type: multipart/form-data; boundary=b\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.base_url.port)) as connection:
        connection.sendall(head.encode() + body[: len(body) - withheld])
        yield connection


@pytest.mark.parametrize("path", ["/train", "/score", "/metrics"])
def test_an_upload_that_is_cut_off(server, until, path):
    with posting(server, path, ROWS * 50, withheld=1000):
        until(lambda: len(held(server)) > 1)  # the folder, and the file in it
    until(lambda: not held(server))


def test_an_answer_that_is_not_read_to_its_end(server, until):
    with posting(server, "/score", ROWS) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert held(server)
    until(lambda: not held(server))


def test_scoring_stops_when_the_client_has_gone(server, until):
    before = server.get("/models/default/drift").json()["rows"]
    with posting(server, "/score", ROWS + ROWS[4:] * 50):
        until(lambda: any(path.endswith("(deleted)") for path in held(server)))  # the answer has no name
    until(lambda: not held(server))
    assert server.get("/models/default/drift").json()["rows"] == before


@pytest.mark.parametrize("path", ["/score", "/metrics", "/preview"])
@pytest.mark.parametrize(
    ("data", "files"),
    [(ROWS + b"1,2,3,4\n", None), (b"\n" * 1000, None), (ROWS, {"unknown": ROWS * 20})],
    ids=["ragged", "blank", "extra file"],
)
def test_an_upload_that_is_refused(server, until, path, data, files):
    reply = server.upload(path, data, files)
    assert reply.status_code == 422 or path == "/preview"  # which reads only the first rows
    until(lambda: not held(server))
