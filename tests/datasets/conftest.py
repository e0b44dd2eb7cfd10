from functools import cache

import numpy as np
import pytest
from made_data import customers
from trained import train

from logitd.datasets.placement import Resources

from .shard_checks import dask_cluster


@pytest.fixture(autouse=True)
def no_child(request, monkeypatch):
    """Reads typed formats in this process, unless a test asks for `real_child`. Dask workers still start one."""
    if "real_child" not in request.fixturenames:
        monkeypatch.setattr("logitd.table.reader.read_isolated", lambda read, *_: read())


@pytest.fixture
def real_child():
    """For a test of a damaged file, which only the child process turns into a refusal."""


@pytest.fixture(scope="package")
def frame():
    """Sorted so that the first shards hold one class, and the last has a level and gaps of its own."""
    rows = customers(12_000, 3).sort_values("outcome", kind="stable", ignore_index=True)
    rows.loc[11_950:, "region"] = "moon"
    rows.loc[11_900::3, "age"] = np.nan
    rows.loc[::500, "plan"] = rows.plan.str.upper()
    rows.insert(0, "row", range(12_000))
    rows.insert(1, "code", [f"K{n * 7919}" for n in range(12_000)])
    return rows.assign(same=1, copies=1 + rows.row % 3, rare=rows.outcome == "c")


@pytest.fixture(scope="package")
def root(tmp_path_factory, frame):
    """The same rows as one file, as twelve CSV shards, and as gzip and Parquet shards."""
    root = tmp_path_factory.mktemp("root")
    frame.to_csv(root / "whole.csv", index=False)
    for folder in ("csv", "mixed"):
        (root / folder).mkdir()
    for number in range(12):
        frame[number * 1000 : (number + 1) * 1000].to_csv(root / f"csv/part-{number}.csv", index=False)
    (root / "csv/_SUCCESS").touch()
    frame[:5000].to_csv(root / "mixed/1.csv.gz", index=False, sep=";")
    frame[5000:].iloc[:, ::-1].astype({"rare": str}).to_parquet(root / "mixed/2.parquet")
    return root


@pytest.fixture(scope="package")
def whole(root):
    """The summary of the rows as one upload, for given fields."""
    return cache(lambda **fields: train(root / "whole.csv", **fields))


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask"), {}, 2) as running:
        yield running


@pytest.fixture(scope="package")
def on_dask(root, cluster):
    return Resources(str(root), cluster.address)


@pytest.fixture(scope="package")
def on_disk(root):
    return Resources(str(root), memory_mb=1)


@pytest.fixture(scope="package")
def in_memory(root):
    return Resources(str(root))
