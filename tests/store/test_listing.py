import os

import pandas as pd
from harness import CHURN
from trained import trained

from logitd.model.file import npz
from logitd.model.reports import views
from logitd.store.store import Store


def test_a_second_listing_opens_no_file_however_many_versions_there_are(tmp_path, monkeypatch):
    record = trained(pd.read_csv(CHURN), target="churned")
    (tmp_path / "a").mkdir()
    (tmp_path / "a/1.npz").touch()
    for number in range(2, 10_051):
        os.link(tmp_path / "a/1.npz", tmp_path / f"a/{number}.npz")
    # Parsing and summarising so many versions would take seconds.
    opened, summary = [], views.summary(record)
    monkeypatch.setattr(npz, "from_bytes", lambda data: opened.append(data) or record)
    monkeypatch.setattr(views, "summary", lambda record: summary)
    store = Store(str(tmp_path))
    first = store.listing()
    store.delete("a@1")
    assert store.listing() == first[1:]
    assert len(opened) == len(first) == 10_050
