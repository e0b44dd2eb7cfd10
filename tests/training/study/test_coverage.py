"""In seeded simulations, 95% intervals hold the truth about 95% of the time."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from studies import column
from trained import train

from logitd.model.reports.coefficients import coefficients
from logitd.model.reports.intervals import probability_intervals

N_STUDIES, N_ROWS, N_CLUSTERS = 150, 1200, 200
SLOPES, CUTS = {"x": 0.8, "w": -0.5, "x:w": 0.4}, {"(cut 1)": -0.5, "(cut 2)": 0.7}
NEW_ROWS = pd.DataFrame({"x": [-1.0, 0.0, 1.5], "w": [1, 0, 1]})


def score(rows):
    return SLOPES["x"] * rows.x + SLOPES["w"] * rows.w + SLOPES["x:w"] * rows.x * rows.w


def simulated(random, is_clustered):
    """A cluster's rows share most of x, all of w and often their noise, which stays logistic for each row."""
    cluster = np.arange(N_ROWS) % (N_CLUSTERS if is_clustered else N_ROWS)
    x = 0.8 * random.normal(size=N_ROWS)[cluster] + 0.6 * random.normal(size=N_ROWS)
    rows = pd.DataFrame({"x": x, "w": random.integers(0, 2, N_ROWS)[cluster], "cluster": cluster})
    shared, own = random.logistic(size=(2, N_ROWS))
    latent = score(rows) + np.where(random.random(N_ROWS) < 0.6, shared[cluster], own)
    return rows.assign(y=1 * (latent > 0), grade=np.digitize(latent, list(CUTS.values())))


def hits(rows, **fields):
    """Whether the intervals of the coefficients, of the probabilities and of w's marginal effect hold the truth."""
    record = train(rows, features="x,w", interactions="x:w", penalty="none", test_size=0, **fields).record
    table, cuts = coefficients(record), np.array(list(CUTS.values()) if "order" in fields else [0.0])

    def last_class(rows):
        return expit(score(rows) - cuts[-1]).to_numpy()

    truth = pd.Series(SLOPES | (CUTS if "order" in fields else {"(intercept)": 0.0}))
    low, high = (column(table["terms"], end)[truth.index] for end in ("ci_low", "ci_high"))
    intervals = probability_intervals(record, record.reader.read(NEW_ROWS.to_dict("records")))
    bottom, top = intervals.reshape(len(NEW_ROWS), -1, 2)[:, -1].T
    line, effect = (
        table["marginal_effects"][-1],
        (last_class(rows.assign(w=1)) - last_class(rows.assign(w=0))).mean(),
    )
    return [
        ((low < truth) & (truth < high)).mean(),
        ((bottom < last_class(NEW_ROWS)) & (last_class(NEW_ROWS) < top)).mean(),
        line["ci_low"] < effect < line["ci_high"],
    ]


@pytest.mark.parametrize("groups", [{}, {"group_column": "cluster"}], ids=["independent", "clustered"])
@pytest.mark.parametrize(
    "outcome", [{"target": "y"}, {"target": "grade", "order": "0,1,2"}], ids=["binary", "ordinal"]
)
def test_intervals_cover(outcome, groups):
    random = np.random.default_rng(0)
    shares = np.mean(
        [hits(simulated(random, bool(groups)), **outcome, **groups) for _ in range(N_STUDIES)], axis=0
    )
    assert shares == pytest.approx([0.95] * 3, abs=0.04)


def test_they_would_not_if_the_clusters_were_ignored():
    random = np.random.default_rng(0)
    assert np.mean([hits(simulated(random, True), target="y") for _ in range(30)]) < 0.8
