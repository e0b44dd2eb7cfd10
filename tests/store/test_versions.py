import asyncio
import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from weakref import ref

import pytest
from harness import CHURN, codes

from logitd import __version__
from logitd.api.runtime.version_cache import VersionCache
from logitd.common.settings import Settings
from logitd.store.store import Store


def listed(server, name):
    return {e["version"]: e["live"] for e in server.get("/models").json()["models"] if e["name"] == name}


def test_a_challenger_is_promoted_and_rolled_back(served, server, name):
    server.train(CHURN, name=name)
    assert not server.train(CHURN, name=name, activate=False)["live"]
    assert (served(server, name), served(server, f"{name}@2")) == (f"{name}@1", f"{name}@2")
    for version in (2, 2, 1):
        assert server.put(f"/models/{name}/live", json={"version": version}).json()["live"]
        assert served(server, name) == f"{name}@{version}"
    assert listed(server, name) == {1: True, 2: False}


def test_a_first_version_can_be_held_back(server, name):
    server.train(CHURN, name=name, activate=False)
    reply = server.get(f"/models/{name}")
    assert reply.status_code == 404
    assert f"PUT /models/{name}/live" in reply.json()["detail"]


def test_the_live_version_goes_last_and_no_number_is_used_twice(served, server, name):
    for _ in range(3):
        server.train(CHURN, name=name)
    assert served(server, f"{name}@2") == f"{name}@2"
    for reference in (name, f"{name}@3"):
        assert server.delete(f"/models/{reference}").json()["code"] == "version_is_live"
    assert [server.delete(f"/models/{name}@{n}").status_code for n in (2, 2, 1, 3)] == [204, 404, 204, 204]
    assert (served(server, name), served(server, f"{name}@2"), listed(server, name)) == (404, 404, {})
    assert not list((server.models / name).glob("*.npz"))
    assert server.train(CHURN, name=name)["version"] == 4


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"version": 9}, 404),
        ({"version": 0}, 422),
        ({"version": True}, 422),
        ({"version": 10**30}, 422),
        ([], 422),
    ],
)
def test_a_bad_promotion_changes_nothing(served, server, name, body, status):
    server.train(CHURN, name=name)
    assert server.put(f"/models/{name}/live", json=body).status_code == status
    assert served(server, name) == f"{name}@1"


def test_a_summary_records_its_origin(server, name):
    summary = server.train(CHURN, name=name, C=0.5)
    assert summary["file"] == {
        "sha256": hashlib.sha256(CHURN.read_bytes()).hexdigest(),
        "bytes": CHURN.stat().st_size,
    }
    assert (summary["software"], summary["params"]["C"]) == (__version__, 0.5)
    assert server.get(f"/models/{name}").json() == summary


def test_a_version_that_would_break_clients_is_held_back(served, server, name):
    server.train(CHURN, name=name, exclude="plan")
    summary = server.train(CHURN, name=name)
    assert "not_activated" in codes(summary)
    assert served(server, name) == f"{name}@1"
    imported = server.upload("/models", server.models / name / "2.npz", name=f"{name}-2").json()
    assert imported["live"]
    assert "not_activated" not in codes(imported)


@pytest.mark.parametrize("bad", ["..", "../outside", "a/b", ".jobs", "a\\b", "a\0", "x" * 65, "a@1"])
def test_names_cannot_leave_the_store(server, name, bad):
    server.train(CHURN, name=name)
    before = sorted(server.models.parent.glob("*")) + sorted(server.models.glob("*"))
    assert server.upload("/train", CHURN, name=bad).status_code == 422
    assert server.upload("/models", server.models / name / "1.npz", name=bad).status_code == 422
    escaped = "".join(f"%{byte:02x}" for byte in bad.encode())
    assert server.delete(f"/models/{escaped}").status_code in (404, 422)
    assert server.put(f"/models/{escaped}/live", json={"version": 1}).status_code in (404, 422)
    assert sorted(server.models.parent.glob("*")) + sorted(server.models.glob("*")) == before


def test_a_damaged_version_harms_no_other(served, server, name):
    for _ in range(2):
        server.train(CHURN, name=name)
    path = server.models / name / "2.npz"
    path.write_bytes(path.read_bytes()[:2000])
    assert server.get(f"/models/{name}").json()["code"] == "damaged_model"
    entries = [entry for entry in server.get("/models").json()["models"] if entry["name"] == name]
    assert ["problem" in entry for entry in entries] == [False, True]
    assert server.put(f"/models/{name}/live", json={"version": 1}).status_code == 200
    assert server.put(f"/models/{name}/live", json={"version": 2}).status_code == 503
    assert served(server, name) == f"{name}@1"
    assert server.delete(f"/models/{name}@2").status_code == 204


def test_a_damaged_journal_is_named_and_can_be_undone(served, server, name):
    for _ in range(2):
        server.train(CHURN, name=name)
    entry = max((server.models / name / "journal").iterdir())
    entry.write_text("{")
    assert f"journal/{entry.name}" in server.get(f"/models/{name}").json()["detail"]
    assert listed(server, name) == {None: False}
    entry.unlink()
    assert served(server, name) == f"{name}@1"
    assert server.train(CHURN, name=name)["version"] == 3


def test_files_copied_into_a_new_folder_are_served(served, server, name):
    server.train(CHURN, name=name)
    (server.models / f"{name}-copy").mkdir()
    shutil.copy(server.models / name / "1.npz", server.models / f"{name}-copy" / "7.npz")
    assert served(server, f"{name}-copy") == f"{name}-copy@7"
    assert server.train(CHURN, name=f"{name}-copy")["version"] == 8


def test_a_change_by_another_process_is_served_at_once(served, server, name):
    server.train(CHURN, name=name)
    store = Store(str(server.models))
    for number in range(2, 6):
        assert served(server, name) == f"{name}@{number - 1}"
        store.publish(name, store.get(name).record, True)


def test_no_worker_serves_the_old_version(served, workers, both, name):
    clients = both(workers)
    for number in range(1, 5):
        clients[number % 2].train(CHURN, name=name)
        assert [served(client, name) for client in clients] == [f"{name}@{number}"] * 2
    for number in (1, 3, 2) * 5:
        clients[number % 2].put(f"/models/{name}/live", json={"version": number})
        assert [served(client, name) for client in clients] == [f"{name}@{number}"] * 2


def test_concurrent_trainings_get_distinct_numbers(served, workers, both, name):
    clients = both(workers)
    with ThreadPoolExecutor(8) as pool:
        summaries = list(
            pool.map(lambda i: (clients[i] if i < 2 else workers).train(CHURN, name=name, C=i + 1), range(12))
        )
    assert sorted(summary["version"] for summary in summaries) == list(range(1, 13))
    for summary in summaries:
        assert workers.get(f"/models/{summary['model']}").json()["params"]["C"] == summary["params"]["C"]
    assert served(workers, name) == f"{name}@12"


def test_racing_writers_never_share_a_number_or_lose_the_live_version(server, name, tmp_path):
    record = Store(str(server.models)).get(server.train(CHURN, name=name)["model"]).record
    Store(str(tmp_path)).publish("a", record, True)

    def publish_and_delete(_):
        store = Store(str(tmp_path))
        version = store.publish("a", record, False)
        assert store.get("a").number == 1
        store.delete(version.reference)
        return version.number

    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(publish_and_delete, range(80)))
    assert len(set(numbers)) == 80
    assert [path.name for path in (tmp_path / "a").glob("*.npz")] == ["1.npz"]


def test_loaded_models_stay_within_their_bound(server, name):
    for _ in range(6):
        server.train(CHURN, name=name)

    async def load_all():
        cache = VersionCache(Store(str(server.models)), Settings(cache_mb=0.2), print)
        versions = [ref(await cache.find(f"{name}@{number}")) for number in range(1, 7)]
        async with asyncio.timeout(60):
            while any(version() for version in versions[:3]):  # a thread may not have let go yet
                await asyncio.sleep(0.02)
        return [version() is not None for version in versions]

    assert asyncio.run(load_all()) == [False] * 3 + [True] * 3


def test_a_large_upload_arrives_whole_or_is_refused_whole(server, name):
    header, rows = CHURN.read_bytes().split(b"\n", 1)
    table = header + b"\n" + rows * 200
    assert server.train(table, name=name)["file"]["sha256"] == hashlib.sha256(table).hexdigest()
    assert server.refusal(table, {"other": table, "test_file": table}, name=name)["code"] == "unknown_field"
