"""`expand=auto` beside the plain model, gradient boosting and InterpretML's EBM.

    python benchmarks/accuracy.py FOLDER

FOLDER holds the public data sets that docs/benchmarks.md lists. All see the same five splits and columns, and may use
every core. "smooth" is the best of `none`, `splines` and `interactions` by cross-validation, which is all that
`expand=auto` did in release 0.1.0. The EBM has 2 outer bags where its default is 14, which makes it quicker.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from servers import table_head, table_row
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit

from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.table.reader import read_table
from logitd.training.columns import choose_columns
from logitd.training.recipe import train

TARGETS = {
    "admissions.csv": "admit",
    "adult.data": None,
    "adult.test": None,
    "bank.csv": None,
    "credit/hmeq.csv": "BAD",
    "credit/taiwan.csv": "Y",
    "default.csv": "default",
    "ex2data1.txt": None,
    "ex2data2.txt": None,
    "german.csv": None,
    "ionosphere.csv": None,
    "mammography.csv": None,
    "messy/bankloan-decimal-comma.csv": None,
    "messy/tea-latin1.csv": "sucre",
    "pima.csv": None,
    "saheart.csv": None,
    "sonar.csv": None,
    "spambase.csv": None,
    "telco.csv": None,
    "testset.txt": None,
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


class SmoothFields(TrainFields):
    @property
    def learns_strengths(self) -> bool:
        return False


def cross_validated_lightgbm(X: pd.DataFrame, y: np.ndarray) -> lightgbm.LGBMClassifier:
    settings = {"objective": "binary", "learning_rate": 0.05, "verbose": -1}
    stop = lightgbm.early_stopping(30, verbose=False)
    losses = lightgbm.cv(settings, lightgbm.Dataset(X, y), 2000, callbacks=[stop])[
        "valid binary_logloss-mean"
    ]
    return lightgbm.LGBMClassifier(n_estimators=len(losses), **settings).fit(X, y)


OURS = {
    "plain": (TrainFields, {}),
    "smooth": (SmoothFields, {"expand": "auto"}),
    "`auto`": (TrainFields, {"expand": "auto"}),
}
PEERS = {
    "boosting": HistGradientBoostingClassifier(random_state=0).fit,
    "LightGBM": cross_validated_lightgbm,
    "EBM": ExplainableBoostingClassifier(outer_bags=2, n_jobs=-1).fit,
}


def compare(X: pd.DataFrame, y: np.ndarray, scratch: Path) -> np.ndarray:
    """(models, 3): the mean AUC, log loss and seconds of fitting."""
    given = {"features": ",".join(X), "categorical": ",".join(X.select_dtypes("category"))}
    results = []
    for fitted, tested in StratifiedShuffleSplit(5, test_size=0.2, random_state=0).split(X, y):
        for name, rows in (("train", fitted), ("test", tested)):
            X.assign(y=y).iloc[rows].to_csv(scratch / name, index=False)
        for form, fields in OURS.values():
            record = train(scratch / "train", form.parse(given | fields), Limits(), scratch / "test")
            figures = record.evaluation.figures
            results.append([figures["auc"], figures["log_loss"], record.report.fit["seconds"]])
        for fit in PEERS.values():
            started = time.perf_counter()
            model = fit(X.iloc[fitted], y[fitted])
            seconds, shares = time.perf_counter() - started, model.predict_proba(X.iloc[tested])[:, 1]
            results.append([roc_auc_score(y[tested], shares), log_loss(y[tested], shares), seconds])
    return np.reshape(results, (5, -1, 3)).mean(axis=0)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="interpret")  # about how it would plot gaps
    table_head("AUC", *OURS, *PEERS)
    table, large = [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, target in TARGETS.items():
            X, y = load(Path(sys.argv[1], name), target)
            table.append(compare(X, y, Path(scratch)))
            table_row(Path(name).name, *(f"{auc:.4f}" for auc in table[-1][:, 0]))
            if len(X) >= 5000:
                large[Path(name).name] = table[-1][:, 2]
    for label, means in zip(("**mean**", "**mean log loss**"), np.mean(table, axis=0).T, strict=False):
        table_row(label, *(f"{mean:.4f}" for mean in means))
    print()
    table_head("seconds of fitting", *OURS, *PEERS)
    for name, seconds in (large | {"**together**": sum(large.values())}).items():
        table_row(name, *(f"{each:.2f}" for each in seconds))
