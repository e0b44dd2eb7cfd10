"""Seeded data with a known structure, and the plain formulas that results are checked against."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression as Sklearn


def correlated(n_rows, n_columns, n_classes=2, seed=0, offset=0.0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns))
    for column in range(1, n_columns):
        X[:, column] = 0.7 * X[:, column - 1] + 0.7 * X[:, column]
    scores = X @ random.normal(0, 1 / np.sqrt(n_columns), (n_columns, n_classes))
    scores[:, 1] += offset
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def customers(n_rows=600, n_classes=2, seed=0):
    """Two numeric columns on different scales, two text columns, and `outcome`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.normal(45, 12, n_rows).round(1),
            "income": random.lognormal(10.5, 0.5, n_rows).round(),
            "region": random.choice(["east", "north", "south", "west"], n_rows),
            "plan": random.choice(["basic", "plus"], n_rows, p=[0.7, 0.3]),
        }
    )
    X = standardised(frame)
    scores = X.to_numpy() @ random.normal(0, 0.6, (X.shape[1], n_classes))
    labels = np.array(["no", "yes"] if n_classes == 2 else list("abcdefgh"))
    return frame.assign(outcome=labels[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)])


def one_hot(frame, drop_first=False):
    return pd.get_dummies(frame, prefix_sep="=", drop_first=drop_first).astype(float)


def standardised(frame):
    numeric = frame.select_dtypes("number")
    return one_hot(frame.assign(**(numeric - numeric.mean()) / numeric.std(ddof=0)))


def sklearn_optimum(X, y, sample_weight=None, **params):
    solver = "saga" if params.get("l1_ratio") else "newton-cholesky"
    return Sklearn(solver=solver, tol=1e-13, max_iter=100_000, **params).fit(X, y, sample_weight)


def tangled(n_rows=5200, seed=0, n_classes=2):
    """Every kind of lookup has something to find: a curve, codes, a date's hours, a pair, and crossed codes."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(3, 60, 14))
    x, z, gappy = rng.normal(size=(3, n_rows)).round(3)
    site, team, hours = (rng.integers(size, size=n_rows) for size in (60, 14, 24 * 40))
    score = x**2 + z * gappy + effects[0, site, 0] + 2 * effects[1, site, team] + 1.5 * (hours % 24 < 8)
    return pd.DataFrame({
        "x": x,
        "z": z,
        "gappy": np.where(rng.random(n_rows) < 0.1, np.nan, gappy),
        "site": 1000 - 37 * site,
        "team": [f"t{code}" for code in team],
        "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
        "y": pd.qcut(score + rng.logistic(size=n_rows), n_classes, labels=False),
    })  # fmt: skip


def reviews(n_rows, seed=0, n_classes=2):
    """Sentences of made-up words, among which "good", "not good" and "awful" tell the label."""
    rng, syllables = np.random.default_rng(seed), ["ba", "de", "ka", "lo", "mi", "nu", "ra", "so", "ta"]
    fillers = np.random.default_rng(99).permutation(
        [a + b + c for a in syllables for b in syllables for c in syllables]
    )
    shares, label = 1 / np.arange(2, 2 + len(fillers)), rng.integers(n_classes, size=n_rows)
    cues = [["awful", "not good"], ["good", "not awful at all"], ["so so", "fair"]]
    texts = []
    for y in np.where(rng.random(n_rows) < 0.05, 0, label):
        words = rng.choice(fillers, rng.integers(5, 14), p=shares / shares.sum()).tolist()
        words.insert(rng.integers(len(words)), cues[y][int(rng.random() < 0.25)])
        texts.append(" ".join(words))
    return pd.DataFrame({"label": label, "review": texts})


def libsvm_rows(n_rows, n_classes=2, first=1, n_columns=30):
    """A LIBSVM file whose indexes start at `first`."""
    rng = np.random.default_rng(0)
    X = (rng.lognormal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.2)).round(3)
    y = (X @ rng.normal(size=(n_columns, n_classes)) + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    rows = (" ".join(f"{index}:{value}" for index, value in enumerate(row, first) if value) for row in X)
    return "".join(f"{label} {row}\n" for label, row in zip(y, rows, strict=True)).encode()
