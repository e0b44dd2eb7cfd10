"""What no shard shows by itself."""

import gzip

import numpy as np
import pandas as pd
import pytest
from harness import serving

from .shard_checks import assert_same, from_source

HOMES = ["in_memory", "on_disk", "on_dask"]
ROW = np.arange(600)


def sharded(folder, rows, **format):
    folder.mkdir()
    for number, (start, end) in enumerate([(0, 10), (10, 300), (300, 600)]):
        rows[start:end].to_csv(folder / f"{number + 1}.csv", index=False, **format)
    return folder.name


def labelled(**columns):
    return pd.DataFrame(columns).assign(y=np.random.default_rng(0).integers(0, 2, 600))


@pytest.mark.parametrize("home", HOMES)
def test_shards_with_no_rows_are_passed_over(request, server, root, home):
    rows, folder, ours = labelled(x=ROW % 17), root / f"hollow-{home}", request.getfixturevalue(home)
    sharded(folder, rows)
    (folder / "0.csv").touch()
    rows[:0].to_csv(folder / "0-header.csv", index=False)
    rows[:0].to_parquet(folder / "0.parquet")
    assert_same(from_source(ours, folder.name), server.train(rows))
    for source in ("0*", "0.csv"):
        assert from_source(ours, f"{folder.name}/{source}", 422)["code"] == "empty_file"


@pytest.mark.parametrize("home", HOMES)
def test_one_shard_settles_the_decimal_mark_for_all(request, server, root, home):
    whole = np.random.default_rng(1).integers(1000, 9999, 600)
    rows = labelled(price=[f"{n // 1000}.{n % 1000:03}" for n in whole])
    rows.loc[599, "price"] += ",0"
    ours = from_source(request.getfixturevalue(home), sharded(root / f"marks-{home}", rows, sep="\t"))
    assert_same(ours, server.train(labelled(price=whole)))


def test_kinds_that_a_shard_would_get_wrong(server, in_memory, root):
    rows = labelled(
        zip=[f"{n:05}" for n in np.where(ROW < 10, 1000 + ROW, 10_000 + ROW % 150)],
        store_id=7 + ROW % 300,
        day=np.concatenate([np.arange(n) for n in (10, 290, 300)]),
        user_id=pd.Series(7 + ROW * 7 % 600).mask(ROW < 10),
    )
    ours = from_source(in_memory, sharded(root / "partial-views", rows))
    kinds = {feature["name"]: feature["kind"] for feature in ours["features"]}
    assert kinds == {"zip": "categorical", "store_id": "categorical", "day": "numeric"}
    assert_same(ours, server.train(rows))


def test_packed_files_count_at_their_unpacked_size(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (100_000, 3)), columns=["a", "b", "y"])
    with serving(tmp_path, env={"LOGITD_MEMORY_MB": "20"}) as server:
        for packed in (gzip.compress(rows.to_csv(index=False).encode()), rows.to_parquet()):
            assert len(packed) < 100_000
            assert server.train(packed)["fit"]["rows_in"] == "disk"
        assert server.refusal(rows.to_parquet()[:-5])["code"] == "damaged_file"


def test_one_csv_is_split_by_bytes_across_workers_and_never_inside_quotes(server, on_dask, root):
    random = np.random.default_rng(0)
    x = random.normal(size=34_000).round(4)
    note = '1,"a",0\n' * 200  # lines that would pass for rows
    rows = pd.DataFrame({"x": x, "note": note, "y": (x + random.logistic(size=len(x)) > 0).astype(int)})
    rows.to_csv(root / "large.csv", index=False)
    ours = from_source(on_dask, "large.csv", features="x")
    (root / "large.csv").unlink()
    assert (ours["fit"]["rows_in"], ours["fit"]["shards"]) == ("dask", 2)
    assert_same(ours, server.train(rows[["x", "y"]]))
