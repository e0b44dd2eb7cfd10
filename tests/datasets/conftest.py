import numpy as np
import pytest
from harness import serving
from made_data import customers

from .shard_checks import serving_on_dask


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
def on_dask(tmp_path_factory, root):
    with serving_on_dask(tmp_path_factory.mktemp("dask"), {"LOGITD_DATA_ROOT": str(root)}) as server:
        yield server


@pytest.fixture(scope="package")
def on_disk(tmp_path_factory, root):
    settings = {"LOGITD_DATA_ROOT": str(root), "LOGITD_MEMORY_MB": "1"}
    with serving(tmp_path_factory.mktemp("disk"), env=settings) as server:
        yield server


@pytest.fixture(scope="package")
def in_memory(tmp_path_factory, root):
    with serving(tmp_path_factory.mktemp("memory"), env={"LOGITD_DATA_ROOT": str(root)}) as server:
        yield server
