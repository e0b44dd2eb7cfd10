"""What no shard shows by itself."""

import gzip

import numpy as np
import pandas as pd
import pytest
from trained import train

from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.datasets.footprint import footprint
from logitd.datasets.placement import Resources
from logitd.datasets.sources import LocalFile
from logitd.table.formats.parquet import count_contents

from .shard_checks import assert_same, from_source, from_upload, source_refusal

HOMES = ["in_memory", "on_disk", "on_dask"]
ROW = np.arange(600)


def sharded(folder, rows, **format):
    folder.mkdir()
    for number, (start, end) in enumerate([(0, 10), (10, 300), (300, 600)]):
        rows[start:end].to_csv(folder / f"{number + 1}.csv", index=False, **format)
    return folder.name


def estimate(path):
    return np.prod(footprint([LocalFile(path, path.stat().st_size)], 1, Limits()))


def labelled(**columns):
    return pd.DataFrame(columns).assign(y=np.random.default_rng(0).integers(0, 2, 600))


@pytest.mark.parametrize("home", HOMES)
def test_shards_with_no_rows_are_passed_over(request, root, home):
    rows, folder, ours = labelled(x=ROW % 17), root / f"hollow-{home}", request.getfixturevalue(home)
    sharded(folder, rows)
    (folder / "0.csv").touch()
    rows[:0].to_csv(folder / "0-header.csv", index=False)
    rows[:0].to_parquet(folder / "0.parquet")
    assert_same(from_source(ours, folder.name), train(rows))
    for source in ("0*", "0.csv"):
        assert source_refusal(ours, f"{folder.name}/{source}")["code"] == "empty_file"


@pytest.mark.parametrize("home", HOMES)
def test_one_shard_settles_the_decimal_mark_for_all(request, root, home):
    whole = np.random.default_rng(1).integers(1000, 9999, 600)
    rows = labelled(price=[f"{n // 1000}.{n % 1000:03}" for n in whole])
    rows.loc[599, "price"] += ",0"
    ours = from_source(request.getfixturevalue(home), sharded(root / f"marks-{home}", rows, sep="\t"))
    assert_same(ours, train(labelled(price=whole)))


def test_kinds_that_a_shard_would_get_wrong(in_memory, root):
    rows = labelled(
        zip=[f"{n:05}" for n in np.where(ROW < 10, 1000 + ROW, 10_000 + ROW % 150)],
        store_id=7 + ROW % 300,
        day=np.concatenate([np.arange(n) for n in (10, 290, 300)]),
        user_id=pd.Series(7 + ROW * 7 % 600).mask(ROW < 10),
    )
    ours = from_source(in_memory, sharded(root / "partial-views", rows))
    kinds = {feature["name"]: feature["kind"] for feature in ours["features"]}
    assert kinds == {"zip": "categorical", "store_id": "categorical", "day": "numeric"}
    assert_same(ours, train(rows))


def test_shards_and_a_table_are_judged_by_the_same_rules(in_memory, root):
    rows = labelled(
        x=ROW * 7 % 31,
        share=np.array([1, 0.99999994, 1.0000001])[ROW % 3],
        share_with_gaps=np.array([0.3, 0.1 + 0.2, np.nan])[ROW % 3],
        noise=1000 + ROW * 1e-13,
        dx=np.array(["410.1", "410.10", "250.00"])[ROW % 3],
        counter=5000 + ROW,
        nothing=np.nan,
    )
    ours = from_source(in_memory, sharded(root / "same-rules", rows))
    kinds = {feature["name"]: feature["kind"] for feature in ours["features"]}
    assert kinds == {"x": "numeric", "share_with_gaps": "numeric", "dx": "categorical"}
    assert_same(ours, train(rows))


def test_packed_files_count_at_their_unpacked_size(tmp_path, real_child):
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (100_000, 3)), columns=["a", "b", "y"])
    small = Resources(memory_mb=20)
    for packed in (gzip.compress(rows.to_csv(index=False).encode()), rows.to_parquet()):
        assert len(packed) < 100_000
        assert from_upload(small, tmp_path, packed)["fit"]["rows_in"] == "disk"
    with pytest.raises(InvalidInput) as refusal:
        from_upload(small, tmp_path, rows.to_parquet()[:-5])
    assert refusal.value.code == "damaged_file"


@pytest.mark.parametrize(
    "column",
    [
        pytest.param(
            ["the food was cold and late " * 8, "送餐很慢味道不好" * 8] * 2500, id="repeated sentences"
        ),
        pytest.param(pd.Categorical(["the food was cold and late " * 8] * 5000), id="as a categorical"),
        pytest.param(np.random.default_rng(0).normal(size=5000), id="floats, which hardly pack"),
        pytest.param(np.zeros(5000), id="one number"),
    ],
)
def test_parquet_is_given_about_the_memory_of_its_csv(tmp_path, column):
    rows = pd.DataFrame({"a": column, "b": column, "y": np.arange(5000) % 2})
    rows.to_csv(tmp_path / "csv", index=False)
    rows.to_parquet(tmp_path / "parquet")
    (tmp_path / "gzip").write_bytes(gzip.compress(rows.to_parquet()))
    of_csv, of_parquet, of_gzip = (estimate(tmp_path / name) for name in ("csv", "parquet", "gzip"))
    assert 0.7 * of_csv < of_parquet < 1.4 * of_csv  # In a CSV, each space also counts as a cell.
    assert of_gzip == pytest.approx(of_parquet)


def test_the_first_rows_of_parquet_count_no_more_than_the_others(tmp_path):
    for notes in ([None] * 2000 + ["the food was cold " * 20] * 3000, ["very " * 20_000] + ["ok"] * 4999):
        pd.DataFrame({"note": notes}).to_parquet(tmp_path / "rows")
        n_bytes, n_words = (
            sum(map(count, filter(None, notes))) for count in (len, lambda note: note.count(" "))
        )
        assert count_contents(tmp_path / "rows", Limits()) == (
            5000,
            n_bytes,
            pytest.approx(n_words, rel=0.15),
        )


def test_a_workbook_is_given_memory_by_its_cells_and_not_by_how_well_they_pack(tmp_path):
    pd.DataFrame(np.zeros((1000, 20), int)).to_excel(path := tmp_path / "zeros.xlsx", index=False)
    assert 150 < estimate(path) / 20_000 < 400  # Reading takes about 160 bytes a cell.


def test_one_csv_is_split_by_bytes_across_workers_and_never_inside_quotes(on_dask, root):
    random = np.random.default_rng(0)
    x = random.normal(size=34_000).round(4)
    note = '1,"a",0\n' * 200  # lines that would pass for rows
    rows = pd.DataFrame({"x": x, "note": note, "y": (x + random.logistic(size=len(x)) > 0).astype(int)})
    rows.to_csv(root / "large.csv", index=False)
    ours = from_source(on_dask, "large.csv", features="x")
    (root / "large.csv").unlink()
    assert (ours["fit"]["rows_in"], ours["fit"]["shards"]) == ("dask", 2)
    assert_same(ours, train(rows[["x", "y"]]))
