import numpy as np
import pytest
from studies import GRADES, study
from trained import train


@pytest.mark.filterwarnings("ignore::logitd.LogitdWarning")
@pytest.mark.parametrize(
    "fields",
    [{"target": "y", "penalty": "firth"}, {"target": "kind"}, {"target": "grade", "order": GRADES}],
    ids=["binary", "classes", "ordinal"],
)
def test_a_rows_interval_does_not_depend_on_the_levels_of_other_rows(fields, monkeypatch):
    """One unseen level brings every term into its block, so the first answer uses the whole covariance."""
    rows = study(0)
    saved = train(rows, features="age,site,clinic", categorical="clinic", **fields).saved
    rows.loc[::50, "clinic"] = 99
    together = saved.predict_proba(rows, interval=True)["intervals"]
    monkeypatch.setattr("logitd.model.reports.intervals.BLOCK_CELLS", 4000)
    np.testing.assert_allclose(saved.predict_proba(rows, interval=True)["intervals"], together, rtol=1e-9)
