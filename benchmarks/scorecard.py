"""`expand=bins` beside optbinning's Scorecard, on three public credit files over five splits.

    python benchmarks/scorecard.py DATA_FOLDER [SHUFFLES]

Each goes from a CSV of the training rows to a table of points. optbinning has its defaults, except that gaps get
their own rate, which raises its AUC. AUC is that of the points on the fifth that was held out. A wrong sign is a
feature in which a bin with a higher event rate has more points than one with a lower. SHUFFLES repeats the
five splits, which on german.csv decide more of the AUC than the tool does.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from optbinning import BinningProcess, Scorecard
from servers import table_head, table_row
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.reports.scorecard import scorecard
from logitd.training.recipe import train


class Result(NamedTuple):
    auc: float
    seconds: float
    cpu_seconds: float
    n_features: int
    wrong_signs: int


def data_sets(folder: Path) -> dict[str, pd.DataFrame]:
    """In each, the column y marks the bad loans."""
    german = pd.read_csv(folder / "german.csv", header=None).add_prefix("x")
    return {
        "german": german.assign(y=german.pop("x20") - 1),
        "hmeq": pd.read_csv(folder / "credit/hmeq.csv").rename(columns={"BAD": "y"}),
        "taiwan": pd.read_csv(folder / "credit/taiwan.csv").drop(columns="ID").rename(columns={"Y": "y"}),
    }


def clocks() -> Any:
    return np.array([time.perf_counter(), time.process_time()])


def has_wrong_sign(bins: Iterable[tuple[float, float, float]]) -> bool:
    """Of each bin's rows, events and points."""
    rated = [(events / rows, points) for rows, events, points in bins if rows]
    return any(one[0] > other[0] and one[1] > other[1] for one, other in permutations(rated, 2))


def ours(path: Path, test: pd.DataFrame) -> Result:
    started = clocks()
    record = train(path, TrainFields(target="y", expand="bins", test_size=0), Limits())
    features = scorecard(record.model)["features"]
    took = clocks() - started
    rows = test.astype(object).where(test.notna(), None).to_dict("records")
    points = record.model.encoding.points(record.reader.read(rows))
    wrong = sum(has_wrong_sign((b["rows"], b["events"], b["points"]) for b in f["bins"]) for f in features)
    return Result(roc_auc_score(test.y, -points), *took, len(features), wrong)


def optbinning(path: Path, test: pd.DataFrame) -> Result:
    started = clocks()
    X = pd.read_csv(path)
    y = X.pop("y")
    texts = list(X.select_dtypes(exclude="number"))
    card = Scorecard(
        BinningProcess(list(X), categorical_variables=texts),
        LogisticRegression(),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    ).fit(X.astype(dict.fromkeys(texts, object)), y, metric_missing="empirical")
    features = card.table(style="detailed").groupby("Variable")
    took = clocks() - started
    points = card.score(test[list(X)].astype(dict.fromkeys(texts, object)))
    wrong = sum(has_wrong_sign(bins[["Count", "Event", "Points"]].to_numpy()) for _, bins in features)
    return Result(roc_auc_score(test.y, -points), *took, len(features), wrong)


def compare(frame: pd.DataFrame, path: Path, n_shuffles: int) -> list[Result]:
    """The means over the splits, for logitd and for optbinning."""
    results, splits = [], RepeatedStratifiedKFold(n_splits=5, n_repeats=n_shuffles, random_state=0)
    for rows, held_out in splits.split(frame, frame.y):
        frame.iloc[rows].to_csv(path, index=False)
        for _ in range(1 if results else 2):  # The first run of all loads libraries.
            pair = [each(path, frame.iloc[held_out]) for each in (ours, optbinning)]
        results.append(pair)
    return [Result(*means) for means in np.mean(results, axis=0)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table_head("data", "", "AUC", "seconds", "CPU seconds", "features", "wrong signs", "times as fast")
    with tempfile.TemporaryDirectory() as scratch:
        for name, frame in data_sets(Path(sys.argv[1])).items():
            pair = compare(frame, Path(scratch, "train.csv"), int(sys.argv[2]) if sys.argv[2:] else 1)
            for tool, (auc, seconds, cpu, features, wrong) in zip(
                ("logitd", "optbinning"), pair, strict=True
            ):
                figures = f"{auc:.4f}", f"{seconds:.3f}", f"{cpu:.3f}", f"{features:.1f}", f"{wrong:.1f}"
                table_row(name, tool, *figures, f"{pair[1].seconds / seconds:.1f}x")
