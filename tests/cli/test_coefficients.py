"""A study's table in the terminal, against statsmodels' figures."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from studies import GRADES, study
from typer.testing import CliRunner

from logitd.cli import app

ROWS = study(0)


@pytest.fixture
def report(tmp_path):
    def lines(*options, rows=ROWS, penalty="none"):
        rows.to_csv(path := tmp_path / "study.csv", index=False)
        command = ["train", str(path), "--models", str(tmp_path), "--penalty", penalty, *options]
        done = CliRunner().invoke(app, command, catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return [" ".join(line.split()) for line in done.stdout.splitlines()]

    return lines


def test_the_table_reads_as_a_papers(report):
    lines = report("--target", "y", "--features", "age,smoke,site", "--interactions", "age:smoke")
    fit = smf.logit("y ~ age * smoke + site", ROWS).fit(disp=False)
    low, high = np.exp(fit.conf_int().loc["site[T.west]"])
    ratio, p = np.exp(fit.params["site[T.west]"]), fit.pvalues["site[T.west]"]
    start = lines.index("Term Odds ratio 95% interval p Estimate Std. error VIF") + 2
    terms = ["(intercept)", "age", "smoke", "site=east", "site=north", "site=west", "age:smoke"]
    assert [line.split()[0] for line in lines[start : start + 7]] == terms
    assert lines[start + 3] == "site=east 1 reference"
    assert lines[start + 5].startswith(f"site=west {ratio:.4g} {low:.4g} to {high:.4g} {p:.3f} ")
    test = fit.wald_test_terms(scalar=True).table.loc["site"]
    assert f"site {test.statistic:.2f} 2 {test.pvalue:.3f}" in lines
    assert f"Rows 600. Deviance {-2 * fit.llf:.2f}. AIC {fit.aic:.2f}." in lines
    change = (fit.predict(ROWS.assign(smoke=1)) - fit.predict(ROWS.assign(smoke=0))).mean()
    assert any(line.startswith(f"smoke {change:.4g} ") for line in lines)


def test_an_ordinal_model_shows_its_order_its_cuts_and_its_own_metrics(report):
    lines = report("--target", "grade", "--features", "age", "--order", GRADES)
    assert lines[0].endswith("predicts grade: none < mild < bad < worst")
    for start in ("(cut 1)", "(cut 3)", "Concordance", "Kappa", "age worst"):
        assert any(line.startswith(start) for line in lines), start


def test_ordered_classes_may_be_numbers(report):
    lines = report("--target", "copies", "--features", "age", "--order", "1,2,3")
    assert lines[0].endswith("predicts copies: 1 < 2 < 3")


def test_a_joint_test_that_lacks_groups_says_so(report):
    options = "--target", "y", "--features", "age,site", "--group-column", "smoke"
    assert "site too few groups 2" in report(*options)


def test_a_text_model_shows_its_strongest_words(report):
    filler = np.random.default_rng(0).choice([f"w{number}" for number in range(50)], (len(ROWS), 12))
    rare = np.where((ROWS.y == 1) & (ROWS.index % 5 == 0), " superb", "")
    rows = ROWS[["y"]].assign(
        review=[" ".join(words) + more for words, more in zip(filler, rare, strict=True)]
    )
    lines = report("--target", "y", "--columns", '{"review": "text"}', rows=rows, penalty="l2")
    assert lines[1].startswith("1 feature, ")
    assert "superb" in lines[next(index for index, line in enumerate(lines) if line.startswith("Term")) + 2]


def test_an_equals_sign_in_a_name_does_not_mislabel_the_reference(report):
    rows = ROWS.rename(columns={"site": "a=b", "age": "a"})
    assert "a=b=east 1 reference" in report("--target", "y", "--features", "a,a=b", rows=rows)
