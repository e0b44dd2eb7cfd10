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


@pytest.mark.parametrize(
    "fields",
    [
        {"target": "y"},
        {"target": "y", "penalty": "none"},
        {"target": "y", "interactions": "age:site"},
        {"target": "y", "group_column": "clinic"},
        {"target": "y", "penalty": "none", "group_column": "clinic"},
        {"target": "y", "penalty": "none", "expand": "splines"},
        {"target": "kind"},
        {"target": "kind", "penalty": "none"},
        {"target": "grade", "order": GRADES, "penalty": "none"},
    ],
    ids=str,
)
def test_intervals_do_not_depend_on_where_a_column_has_its_zero(fields):
    np.testing.assert_allclose(widths_and_errors(1.7e9, fields), widths_and_errors(0, fields), rtol=1e-3)


@pytest.mark.parametrize("origin", [2e3, 1e4, 3e4, 1e5])
def test_nor_do_they_where_its_products_are_nearly_collinear(origin):
    fields = {"target": "y", "penalty": "none", "interactions": "age:site"}
    np.testing.assert_allclose(widths_and_errors(origin, fields), widths_and_errors(0, fields), rtol=1e-4)


def widths_and_errors(origin, fields):
    """Of the rows' intervals, and of the marginal effects, where age is counted from this origin."""
    rows = study(0).assign(age=lambda rows: rows.age.round() / 8 + origin)
    saved = train(rows, features="age,site", test_size=0, **fields).saved
    effects = saved.coefficients().get("marginal_effects") or []
    assert effects or "penalty" not in fields
    intervals = saved.predict_proba(rows[["age", "site"]], interval=True)["intervals"]
    return [*np.diff(intervals).ravel(), *(each["std_error"] for each in effects)]
