"""A scorecard is the same wherever its rows live."""

import pytest

from .shard_checks import BINARY, assert_same, from_source


@pytest.mark.parametrize("home", ["on_disk", "on_dask"])
def test_shards_give_the_uploads_bins_and_points(request, whole, home):
    fields = BINARY | {"expand": "bins", "weight_column": "copies", "exclude": "outcome"}
    ours, upload = from_source(request.getfixturevalue(home), "mixed", **fields), whole(**fields)
    assert_same(ours, upload)
    assert ours.saved.scorecard() == upload.saved.scorecard()
