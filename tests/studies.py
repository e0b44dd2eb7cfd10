"""Seeded studies, and the parts of a table of coefficients in a form that is easy to compare."""

import re

import numpy as np
import pandas as pd
from trained import train

from logitd.model.reports.coefficients import coefficients

GRADES = "none,mild,bad,worst"


def study(seed, n_rows=600):
    """People at sites, with a yes or no, a grade, a count of successes and an unordered kind as outcomes."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "age": random.normal(50, 12, n_rows).round(1),
            "dose": random.gamma(2, 1, n_rows).round(2),
            "smoke": random.integers(0, 2, n_rows),
            "sex": random.choice(["female", "male"], n_rows),
            "site": random.choice(["east", "north", "west"], n_rows),
            "exposure": random.normal(-1, 0.7, n_rows).round(3),
            "copies": random.integers(1, 4, n_rows),
            "clinic": random.integers(0, 60, n_rows),
            "n": random.integers(1, 12, n_rows),
        }
    )
    score = 0.04 * (rows.age - 50) * (1 + rows.smoke) + 0.3 * rows.dose - 0.6 * (rows.sex == "male")
    score += 0.5 * (rows.site == "west") + rows.exposure + 0.5
    latent = score + random.logistic(size=n_rows)
    return rows.assign(
        y=(latent > 0).astype(int),
        grade=np.array(GRADES.split(","))[np.digitize(latent, [-1, 0.3, 1.5])],
        hits=random.binomial(rows.n, 1 / (1 + np.exp(-score))),
        kind=np.array(["a", "b", "c"])[
            (random.gumbel(size=(3, n_rows)) + np.outer([0, 1, -1], score)).argmax(0)
        ],
    )


def table_of(rows, **fields):
    return coefficients(train(rows, **{"penalty": "none", "test_size": 0} | fields).record)


def column(lines, key):
    return pd.Series({line["term"]: line[key] for line in lines})


def our_names(series):
    """statsmodels' figures, under the names that our terms have."""
    return series.rename(
        lambda name: re.sub(r"\[T\.(.*?)\]", r"=\1", name).replace("Intercept", "(intercept)")
    )


def assert_same(ours, theirs, tolerance=1e-6):
    assert sorted(ours.index) == sorted(theirs.index)
    np.testing.assert_allclose(ours[theirs.index].astype(float), theirs, rtol=tolerance, atol=tolerance / 100)
