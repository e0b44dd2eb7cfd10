import os

from harness import CHURN

from logitd.model.file import npz
from logitd.store.store import Store


def test_a_second_listing_opens_no_file_however_many_versions_there_are(server, tmp_path, monkeypatch):
    record = Store(str(server.models)).get(server.train(CHURN)["model"]).record
    (tmp_path / "a").mkdir()
    (tmp_path / "a/1.npz").touch()
    for number in range(2, 10_051):
        os.link(tmp_path / "a/1.npz", tmp_path / f"a/{number}.npz")
    opened = []
    monkeypatch.setattr(
        npz, "from_bytes", lambda data: opened.append(data) or record
    )  # parsing takes seconds
    store = Store(str(tmp_path))
    first = store.listing()
    store.delete("a@1")
    assert store.listing() == first[1:]
    assert len(opened) == len(first) == 10_050
