"""A data root in a bucket."""

from contextlib import ExitStack

import pytest
from harness import serving
from obstore.store import S3Store

from .shard_checks import BINARY, assert_same, from_source, serving_on_dask

ROOT = "s3://models/data"
ODD = "odd/day=1 [é] 100%#.csv"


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
    env = s3.env | {"LOGITD_DATA_ROOT": ROOT}
    with ExitStack() as stack:
        yield {
            home: stack.enter_context(start(tmp_path_factory.mktemp(home), env=env | more))
            for home, start, more in (
                ("memory", serving, {}),
                ("disk", serving, {"LOGITD_MEMORY_MB": "1"}),
                ("dask", serving_on_dask, {}),
            )
        }


@pytest.mark.parametrize("home", ["memory", "disk", "dask"])
@pytest.mark.parametrize("source", [f"{ROOT}/whole.csv", "csv/", "mixed/**/*", ODD])
def test_a_bucket_gives_the_model_of_an_upload(server, root, homes, home, source):
    ours = from_source(homes[home], source, **BINARY)
    assert ours["fit"]["rows_in"] == home
    assert_same(ours, server.train(root / "whole.csv", **BINARY))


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
    assert from_source(homes["memory"], source, 422)["code"] == "source_not_found"


def test_a_wrong_key_is_a_503_that_does_not_quote_it(s3, tmp_path):
    env = s3.env | {"LOGITD_DATA_ROOT": ROOT, "AWS_ACCESS_KEY_ID": "dummy-other"}
    with serving(tmp_path, env=env) as server:
        detail = from_source(server, "csv", 503)["detail"]
    assert "The data root answered" in detail
    assert "dummy" not in detail + server.log.read_text()
