import os
import subprocess
import sys
from contextlib import suppress

import pytest
from harness import CHURN, CUSTOMER, ROOT, serving


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("mounting a tmpfs is not allowed here")
    yield disk
    subprocess.run(["umount", disk], check=True)


def fill(disk):
    filler = disk / "filler"
    with suppress(OSError), filler.open("ab", 0) as file:
        while True:
            file.write(bytes(4096))
    return filler


def test_sigkills_lose_nothing():
    command = [sys.executable, ROOT / "benchmarks" / "crash.py", "--kills", "5"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| acknowledged models lost | 0 |" in done.stdout


def test_a_full_disk_loses_nothing(tmp_path, small_disk):
    """Space comes back a page at a time, so that each write of a save gets its turn to fail."""
    env = {"LOGITD_MODELS": str(small_disk / "models")}
    with serving(tmp_path, env=env) as server:
        first, _ = server.train(CHURN), server.train(CHURN, C=0.01)
        answer, listing = server.ask("/predict_proba", first, CUSTOMER), server.get("/models").json()
        filler = fill(small_disk)
        files = sorted(small_disk.rglob("*"))
        assert server.put("/models/default/live", json={"version": 1}).status_code == 503
        refusals = 0
        while (reply := server.upload("/train", CHURN)).status_code != 201:
            assert (reply.status_code, reply.json()["code"]) == (503, "store_unavailable")
            assert "No space left" in reply.json()["detail"]
            assert (sorted(small_disk.rglob("*")), server.get("/models").json()) == (files, listing)
            os.truncate(filler, filler.stat().st_size - 4096)
            refusals += 1
        assert refusals > 2
        assert server.upload("/train", CHURN, wait=False).status_code == 503
    with serving(tmp_path, env=env) as server:
        assert server.ask("/predict_proba", first, CUSTOMER) == answer
        assert server.get("/models/default").json() == reply.json()
        (small_disk / "models" / "default" / "2.npz").unlink()  # the way out that the manual gives
        assert server.delete("/models/default@2").status_code == 204


def test_a_full_temporary_folder_stops_only_uploads(tmp_path, small_disk, both, until):
    with serving(tmp_path, "--workers", "2", env={"TMPDIR": str(small_disk)}) as server:
        summary, clients = server.train(CHURN), both(server)
        filler = fill(small_disk)
        for path in ("/train", "/preview", "/metrics", "/score"):
            assert server.upload(path, CHURN).json()["code"] == "no_space"
        as_csv = {"content-type": "text/csv"}
        assert server.post("/invocations", content=CHURN.read_bytes(), headers=as_csv).status_code == 503
        for client in clients:
            assert client.ask("/predict", summary, CUSTOMER)["predictions"] == ["yes"]
        assert server.get("/metrics/prometheus").status_code == 200
        filler.unlink()
        assert server.train(CHURN)["version"] == 2
        until(lambda: server.get("/models/default@1/drift").json()["rows"] == 2)
