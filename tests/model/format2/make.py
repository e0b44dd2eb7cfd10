"""Writes each fixture that this folder lacks. It never replaces one, since old files are what is tested."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1]))

from harness import ROOT  # noqa: E402
from made_data import libsvm_rows, tangled  # noqa: E402
from trained import train  # noqa: E402

TICKETS, TRIAL, LOANS = (pd.read_csv(ROOT / f"examples/{name}.csv") for name in ("tickets", "trial", "loans"))
TANGLED = tangled().astype({"at": str})
PATIENTS = [
    {"age": 60, "smoker": "no", "arm": "drug"},
    {"age": 35, "smoker": "yes", "arm": "placebo"},
    {"age": None, "smoker": "yes", "arm": "never seen"},
]


def graded():
    noise = np.random.default_rng(0).logistic(size=len(TRIAL))
    grades = np.digitize(TRIAL.age / 20 - (TRIAL.arm == "drug") + noise, [1.5, 3])
    return TRIAL.drop(columns=["clinic", "relapse"]).assign(pain=np.array(["mild", "bad", "worst"])[grades])


# Each has a table, its training fields, and the rows to predict.
FIXTURES = {
    "text": (
        TICKETS,
        {"C": 10, "multi_class": "ovr"},  # which has no covariance, of 5 MB
        [
            {"message": text}
            for text in ("Why was I CHARGED twice?", "my parcel has not arrived", "zzz", None)
        ],
    ),
    "sparse": (libsvm_rows(300, n_columns=12), {}, [{"x1": 0.5, "x7": 2}, {"x12": -1, "x99": 1}, {}]),
    "additive": (
        TANGLED,
        {"expand": "auto", "target": "y", "columns": {"at": "date"}},
        [
            *json.loads(TANGLED.drop(columns="y").head(12).to_json(orient="records")),
            {"x": 90, "z": None, "gappy": None, "site": 1, "team": "never seen", "at": "2030-06-01 03:00"},
        ],
    ),
    "scorecard": (
        LOANS,
        {
            "expand": "bins",
            "columns": {"income": {"cuts": [30000, 60000]}, "late_payments": {"special": [-1]}},
        },
        [
            {"income": 29999, "late_payments": 2, "home": "own"},
            {"income": 30000, "late_payments": -1, "home": "rent"},
            {"income": None, "late_payments": None, "home": "never seen"},
        ],
    ),
    "ordinal": (graded(), {"target": "pain", "order": "mild,bad,worst", "penalty": "none"}, PATIENTS),
    "offset": (
        TRIAL.assign(prior=TRIAL.index % 7 / 7),
        {
            "target": "relapse",
            "penalty": "none",
            "offset_column": "prior",
            "interactions": "arm:smoker,age:arm,age:age",
            "group_column": "clinic",
        },
        [row | {"prior": prior} for row, prior in zip(PATIENTS, (0, 0.5, -2), strict=True)],
    ),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Some rows are unusual on purpose.
    for name, (table, fields, rows) in FIXTURES.items():
        if (path := HERE / f"{name}.npz").exists():
            continue
        summary = train(table, **fields)
        answer = summary.saved.explain(rows, interval=fields.get("penalty") == "none")
        kept = [key for key in ("predictions", "probabilities", "points", "intervals") if key in answer]
        lists = {"features": rows} | {key: answer[key] for key in kept}
        lines = (
            f'"{key}": [\n  ' + ",\n  ".join(map(json.dumps, each)) + "\n]" for key, each in lists.items()
        )
        path.write_bytes(summary.file)
        path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
