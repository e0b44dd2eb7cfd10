"""A study's table is the same wherever its rows live."""

import pandas as pd
import pytest
from studies import GRADES, study
from trained import train

from logitd.model.reports.coefficients import coefficients

from .shard_checks import assert_same, from_source


@pytest.fixture(scope="module")
def rows(root):
    rows = study(0, 4000).sort_values("site", kind="stable")
    (root / "study").mkdir()
    for number in range(4):
        rows[1000 * number : 1000 * (number + 1)].to_csv(root / f"study/{number}.csv", index=False)
    return rows


@pytest.mark.parametrize("home", ["on_disk", "on_dask"])
@pytest.mark.parametrize(
    "fields",
    [
        {"target": "y", "group_column": "clinic"},
        {"target": "hits", "trials_column": "n", "errors": "robust", "weight_column": "copies"},
        {"target": "grade", "order": GRADES, "errors": "robust"},
    ],
    ids=["clustered", "trials", "ordinal"],
)
def test_shards_give_the_table_of_an_upload(request, rows, home, fields):
    fields = fields | {"features": "age,smoke,site", "interactions": "age:site", "offset_column": "exposure"}
    ours = from_source(request.getfixturevalue(home), "study/*", penalty="none", **fields)
    upload = train(rows, penalty="none", **fields)
    assert home.endswith(ours["fit"]["rows_in"])
    assert_same(ours, upload)
    assert ours["metrics"] == pytest.approx(upload["metrics"], abs=1e-9)
    tables = [coefficients(summary.record) for summary in (ours, upload)]
    for part in ("terms", "tests", "marginal_effects"):
        pd.testing.assert_frame_equal(*(pd.DataFrame(table[part]) for table in tables), rtol=1e-6)
    assert tables[0]["null_deviance"] == pytest.approx(tables[1]["null_deviance"])
