"""Test AUC of `expand=auto` beside the plain model and scikit-learn's default gradient boosting.

    python benchmarks/accuracy.py FOLDER

FOLDER holds the public data sets that docs/benchmarks.md lists. All three see the same five splits.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit

from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.reports import views
from logitd.table.reader import read_table
from logitd.training.columns import choose_columns
from logitd.training.recipe import train

TARGETS = {
    "admissions.csv": "admit",
    "adult.data": None,
    "adult.test": None,
    "bank.csv": None,
    "default.csv": "default",
    "german.csv": None,
    "ionosphere.csv": None,
    "mammography.csv": None,
    "messy/bankloan-decimal-comma.csv": None,
    "messy/tea-latin1.csv": "sucre",
    "pima.csv": None,
    "saheart.csv": None,
    "spambase.csv": None,
    "telco.csv": None,
    "titanic.csv": "Survived",
    "wdbc.csv": "diagnosis",
}


def load(path: Path, target: str | None) -> tuple[pd.DataFrame, np.ndarray]:
    """The columns that logitd would use, so that boosting gets the same ones."""
    table = read_table(path)
    target = target or table.names[-1]
    columns = [
        table.numbers(name)
        if kind.takes == "numbers"
        else pd.Categorical(table.levels(name).codes).rename_categories("c{}".format)
        for name, kind, _ in choose_columns(table, target, TrainFields(), [])
    ]
    return pd.DataFrame({f"f{i}": column for i, column in enumerate(columns)}), table.levels(target).codes


def compare(path: Path, target: str | None, scratch: Path) -> np.ndarray:
    """Mean AUC of the plain model, `expand=auto` and boosting, and the seconds of the last two."""
    X, y = load(path, target)
    given = {"features": ",".join(X), "categorical": ",".join(X.select_dtypes("category"))}
    results = []
    for fitted, tested in StratifiedShuffleSplit(5, test_size=0.2, random_state=0).split(X, y):
        for name, rows in (("train", fitted), ("test", tested)):
            X.assign(y=y).iloc[rows].to_csv(scratch / name, index=False)
        plain, auto = (
            views.summary(
                train(scratch / "train", TrainFields.parse(given | more), Limits(), scratch / "test")
            )
            for more in ({}, {"expand": "auto"})
        )
        started = time.perf_counter()
        boosting = HistGradientBoostingClassifier(random_state=0).fit(X.iloc[fitted], y[fitted])
        seconds = [auto["fit"]["seconds"], time.perf_counter() - started]
        boosted = roc_auc_score(y[tested], boosting.predict_proba(X.iloc[tested])[:, 1])
        results.append([plain["metrics"]["auc"], auto["metrics"]["auc"], boosted, *seconds])
    return np.mean(results, axis=0)


def show(name: str, figures: np.ndarray) -> None:
    cells = [f"{auc:.3f}" for auc in figures[:3]] + [f"{seconds:.2f}" for seconds in figures[3:]]
    print("| " + " | ".join([name, *cells]) + " |", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    print("| file | plain | `expand=auto` | boosting | auto, s | boosting, s |\n| --- |" + " --: |" * 5)
    with tempfile.TemporaryDirectory() as scratch:
        table = []
        for name, target in TARGETS.items():
            table.append(compare(folder / name, target, Path(scratch)))
            show(Path(name).name, table[-1])
        show("**mean**", np.mean(table, axis=0))
        show("ex2data2.txt (not in the mean)", compare(folder / "ex2data2.txt", None, Path(scratch)))
