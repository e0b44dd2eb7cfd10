"""The models of a study beside statsmodels, from one CSV file to a table with standard errors.

    python benchmarks/study.py [ROWS]

A whole study is the fit with its errors, joint tests, average marginal effects, variance inflation and AUC.
statsmodels has no marginal effects with an offset, trials or an order, so there it does less. The fit alone is the
`fit.seconds` of logitd's summary, which includes building the terms. Beside it are statsmodels' `fit()` on a design
matrix that is ready, and that with its formula. Each time is the best of three runs, or a single run that takes
over five seconds. The last column is the largest difference between the two tools' estimates, in standard errors.
"""

import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from servers import table_head, table_row
from sklearn.metrics import roc_auc_score
from statsmodels.genmod.families import Binomial
from statsmodels.miscmodels.ordinal_model import OrderedModel

from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.reports.coefficients import coefficients
from logitd.training.recipe import train

FEATURES = [*(f"x{index}" for index in range(8)), "sex", "site"]
TERMS = " + ".join(FEATURES)


class Study(NamedTuple):
    fields: dict[str, str]  # for logitd
    model: Callable[[pd.DataFrame], Any]  # for statsmodels
    options: Callable[[pd.DataFrame], dict[str, Any]] = lambda rows: {"disp": False}
    has_marginal_effects: bool = False


class Result(NamedTuple):
    table: pd.DataFrame
    fit_seconds: float
    formula_seconds: float = 0.0


plain = partial(smf.logit, f"y ~ {TERMS}")
STUDIES = {
    "plain": Study({}, plain, has_marginal_effects=True),
    "interactions": Study(
        {"interactions": "x0:sex,x1:site"},
        partial(smf.logit, f"y ~ {TERMS} + x0:sex + x1:site"),
        has_marginal_effects=True,
    ),
    "offset": Study({"offset_column": "exposure"}, lambda rows: plain(rows, offset=rows.exposure)),
    "clustered errors": Study(
        {"group_column": "clinic"},
        plain,
        lambda rows: {"disp": False, "cov_type": "cluster", "cov_kwds": {"groups": rows.clinic}},
        has_marginal_effects=True,
    ),
    "trials": Study(
        {"target": "hits", "trials_column": "n"},
        partial(smf.glm, f"hits + I(n - hits) ~ {TERMS}", family=Binomial()),
    ),
    "ordinal": Study(
        {"target": "grade", "order": "0,1,2,3"},
        partial(OrderedModel.from_formula, f"grade ~ {TERMS}", distr="logit"),
        lambda rows: {
            "disp": False,
            "method": "bfgs",
        },  # its default, Nelder-Mead, stops far from the optimum
    ),
}


def make_study(n_rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(n_rows, 8)).round(3), columns=FEATURES[:8])
    score = rows @ random.normal(0, 0.4, 8)
    rows["sex"] = random.choice(["female", "male"], n_rows)
    rows["site"] = random.choice(list("abcdef"), n_rows)
    score += 0.5 * (rows.sex == "male") * (1 + rows.x0) - 0.4 * (rows.site == "c")
    latent, trials = score + random.logistic(size=n_rows), random.integers(1, 20, n_rows)
    return rows.assign(
        exposure=random.normal(0, 0.3, n_rows).round(3),
        clinic=random.integers(0, 500, n_rows),
        y=(latent > 0).astype(int),
        grade=np.digitize(latent, [-1, 0.3, 1.5]),
        n=trials,
        hits=random.binomial(trials, 1 / (1 + np.exp(-score))),
    )


def ours(path: Path, study: Study) -> Result:
    form = {"target": "y", "features": ",".join(FEATURES), "penalty": "none", "test_size": 0} | study.fields
    record = train(path, TrainFields.model_validate(form), Limits())
    return Result(pd.DataFrame(coefficients(record)["terms"]).set_index("term"), record.report.fit["seconds"])


def theirs(path: Path, study: Study) -> Result:
    rows, read = pd.read_csv(path), time.perf_counter()
    model, started = study.model(rows), time.perf_counter()
    fit = model.fit(**study.options(rows))
    fit_seconds = time.perf_counter() - started
    table = pd.DataFrame({"estimate": fit.params, "std_error": fit.bse})
    fit.wald_test(np.eye(len(table))[table.index.str.startswith("site")], scalar=True)
    np.linalg.inv(np.corrcoef(model.exog[:, model.exog.std(axis=0) > 0].T))
    roc_auc_score(rows.y, model.exog @ fit.params.to_numpy()[: model.exog.shape[1]])
    if study.has_marginal_effects:
        fit.get_margeff(dummy=True)
    return Result(
        table.rename(lambda name: re.sub(r"\[T\.(.*?)\]", r"=\1", name)), fit_seconds, started - read
    )


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    runs: list[tuple[float, Result]] = []
    while not runs or (len(runs) < 3 and runs[0][0] < 5):
        time.sleep(0.2)  # lets the last library's threads stop spinning
        started, result = time.perf_counter(), work()
        runs.append((time.perf_counter() - started, result))
    return min(runs, key=lambda run: run[0])


def beside(seconds: float, *peer_seconds: float) -> list[str]:
    return [f"{seconds:.3f}", *(f"{each:.2f} ({each / seconds:.1f}x)" for each in peer_seconds)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table_head(
        "seconds", "fit", "statsmodels' fit", "with its formula", "whole study", "statsmodels'", "difference"
    )
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "study.csv")
        make_study(int(sys.argv[1]) if sys.argv[1:] else 200_000).to_csv(path, index=False)
        for name, study in STUDIES.items():
            (seconds, one), (peer_seconds, peer) = (
                timed(partial(each, path, study)) for each in (ours, theirs)
            )
            difference = ((one.table.estimate - peer.table.estimate) / peer.table.std_error).abs().max()
            fits = beside(one.fit_seconds, peer.fit_seconds, peer.fit_seconds + peer.formula_seconds)
            table_row(name, *fits, *beside(seconds, peer_seconds), f"{difference:.0e}")
