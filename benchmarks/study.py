"""The models of a study beside statsmodels, from one CSV file to a table with standard errors.

    python benchmarks/study.py [ROWS]

logitd's time is a whole training with its metrics, joint tests, marginal effects and variance inflation.
statsmodels' is pandas' reading, the formula and the fit alone. Each is the best of three runs, or a single run if
that takes over five seconds. The last column is the largest difference between the two tools' estimates, in
standard errors.
"""

import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from servers import table_head, table_row
from statsmodels.genmod.families import Binomial
from statsmodels.miscmodels.ordinal_model import OrderedModel

from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.reports.coefficients import coefficients
from logitd.training.recipe import train

FEATURES = [*(f"x{index}" for index in range(8)), "sex", "site"]
TERMS = " + ".join(FEATURES)


def logit(rows: pd.DataFrame, more: str = "", **options: Any) -> Any:
    offset = options.pop("offset", None)
    return smf.logit(f"y ~ {TERMS}{more}", rows, offset=offset).fit(disp=False, **options)


def ordered(rows: pd.DataFrame) -> Any:
    """BFGS is the fastest of its methods that reach the optimum."""
    return OrderedModel.from_formula(f"grade ~ {TERMS}", rows, distr="logit").fit(method="bfgs", disp=False)


STUDIES: dict[str, tuple[dict[str, str], Callable[[pd.DataFrame], Any]]] = {
    "plain": ({}, logit),
    "interactions": ({"interactions": "x0:sex,x1:site"}, partial(logit, more=" + x0:sex + x1:site")),
    "offset": ({"offset_column": "exposure"}, lambda rows: logit(rows, offset=rows.exposure)),
    "clustered errors": (
        {"group_column": "clinic"},
        lambda rows: logit(rows, cov_type="cluster", cov_kwds={"groups": rows.clinic}),
    ),
    "trials": (
        {"target": "hits", "trials_column": "n"},
        lambda rows: smf.glm(f"hits + I(n - hits) ~ {TERMS}", rows, family=Binomial()).fit(),
    ),
    "ordinal": ({"target": "grade", "order": "0,1,2,3"}, ordered),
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


def ours(path: Path, fields: dict[str, str]) -> Any:
    form = {"target": "y", "features": ",".join(FEATURES), "penalty": "none", "test_size": 0} | fields
    terms = coefficients(train(path, TrainFields.model_validate(form), Limits()))["terms"]
    return pd.DataFrame(terms).set_index("term")


def theirs(path: Path, fit: Callable[[pd.DataFrame], Any]) -> Any:
    result = fit(pd.read_csv(path))
    table = pd.DataFrame({"estimate": result.params, "std_error": result.bse})
    return table.rename(lambda name: re.sub(r"\[T\.(.*?)\]", r"=\1", name))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < 3 and sum(times[:1]) < 5:
        time.sleep(0.2)  # lets the last library's threads stop spinning
        started = time.perf_counter()
        table = work()
        times.append(time.perf_counter() - started)
    return min(times), table


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table_head("model", "logitd, s", "statsmodels, s", "times as fast", "difference")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "study.csv")
        make_study(int(sys.argv[1]) if sys.argv[1:] else 200_000).to_csv(path, index=False)
        for name, (fields, fit) in STUDIES.items():
            seconds, table = timed(partial(ours, path, fields))
            peer_seconds, peer_table = timed(partial(theirs, path, fit))
            difference = ((table.estimate - peer_table.estimate) / peer_table.std_error).abs().max()
            ratio = peer_seconds / seconds
            table_row(name, f"{seconds:.3f}", f"{peer_seconds:.2f}", f"{ratio:.1f}x", f"{difference:.0e}")
