"""A data root in a bucket."""

import pandas as pd
import pytest
from harness import serving
from obstore.store import S3Store

from logitd.datasets.placement import Resources
from logitd.datasets.sources import connect_to_root

from .shard_checks import BINARY, assert_same, dask_cluster, from_source, post_source, source_refusal

ROOT = "s3://models/data"
ODD = "odd/day=1 [é] 100%#.csv"
WORDY = pd.DataFrame({"x": range(2000), "note": "the food was cold and late " * 40, "y": [0, 1] * 1000})


@pytest.fixture(scope="module")
def homes(s3, root, tmp_path_factory):
    bucket = S3Store(
        "models",
        config={name.lower(): value for name, value in s3.env.items() if name.startswith("AWS_")},
        client_options={"allow_http": True},
    )
    for path in (root / "whole.csv", *root.glob("csv/*"), *root.glob("mixed/*")):
        bucket.put(f"data/{path.relative_to(root)}", path)
    for key in (f"data/{ODD}", "data/mixed/_temporary/1.csv", "data2/secret.csv", "secret.csv"):
        bucket.put(key, root / "whole.csv")
    bucket.put("data/words.parquet", WORDY.to_parquet())
    with (
        pytest.MonkeyPatch.context() as patch,
        dask_cluster(tmp_path_factory.mktemp("dask"), s3.env, 1) as cluster,
    ):
        for name, value in s3.env.items():
            patch.setenv(name, value)
        connect_to_root.cache_clear()
        yield {
            "memory": Resources(ROOT),
            "disk": Resources(ROOT, memory_mb=1),
            "dask": Resources(ROOT, cluster.address),
        }
    connect_to_root.cache_clear()


@pytest.mark.parametrize("home", ["memory", "disk", "dask"])
@pytest.mark.parametrize("source", [f"{ROOT}/whole.csv", "csv/", "mixed/**/*", ODD])
def test_a_bucket_gives_the_model_of_an_upload(whole, homes, home, source):
    ours = from_source(homes[home], source, **BINARY)
    assert ours["fit"]["rows_in"] == home
    assert_same(ours, whole(**BINARY))


def test_parquet_in_a_bucket_is_placed_by_what_it_unpacks_to(homes):
    for memory_mb, home in ((20, "disk"), (1000, "memory")):
        ours = from_source(Resources(ROOT, memory_mb=memory_mb), "words.parquet", features="x")
        assert (ours["fit"]["rows_in"], ours["rows"]["read"]) == (home, len(WORDY))


@pytest.mark.parametrize(
    "source",
    [
        "../secret.csv",
        "%2e%2e/secret.csv",
        "/secret.csv",
        "s3://models/secret.csv",
        f"{ROOT}2/secret.csv",
        "a\0",
    ],
    ids=ascii,
)
def test_nothing_beside_the_prefix_is_read(homes, source):
    assert source_refusal(homes["memory"], source)["code"] == "source_not_found"


def test_a_wrong_key_is_a_503_that_does_not_quote_it(s3, tmp_path):
    env = s3.env | {"LOGITD_DATA_ROOT": ROOT, "AWS_ACCESS_KEY_ID": "dummy-other"}
    with serving(tmp_path, env=env) as server:
        detail = post_source(server, "csv", 503)["detail"]
    assert "The data root answered" in detail
    assert "dummy" not in detail + server.log.read_text()
