import pandas as pd
import pytest

from .shard_checks import from_source


@pytest.mark.parametrize("home", ["in_memory", "on_disk", "on_dask"])
def test_robust_errors_of_a_refit_do_not_depend_on_where_the_rows_are(request, server, root, home):
    fields = {"target": "outcome", "features": "income,plan", "weight_column": "copies"}
    fields |= {"penalty": "none", "errors": "robust"}
    sharded = request.getfixturevalue(home)
    ours, upload = (
        where.get(f"/models/{summary['model']}/coefficients").json()
        for where, summary in (
            (sharded, from_source(sharded, "csv", **fields)),
            (server, server.train(root / "whole.csv", **fields)),
        )
    )
    assert (ours["errors"], ours["rows"]) == ("robust", 12_000)
    pd.testing.assert_frame_equal(pd.DataFrame(ours["terms"]), pd.DataFrame(upload["terms"]), rtol=1e-5)


@pytest.mark.parametrize("home", ["on_disk", "on_dask"])
def test_gaps_in_one_shard_are_named_as_the_cause_of_a_separation(request, home):
    fields = {"target": "outcome", "features": "age", "penalty": "none", "test_size": 0}
    problem = from_source(request.getfixturevalue(home), "csv", 422, **fields)
    assert problem["detail"].startswith("The gaps in 'age'")
