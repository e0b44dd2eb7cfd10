"""Tables that R and Stata print, to the digits that they print."""

import pandas as pd
import pytest
import statsmodels.api as sm
from studies import column, table_of
from trained import train, unpacked


def printed(text):
    return pytest.approx(float(text), abs=0.5001 * 10 ** -len(text.partition(".")[2]))


def test_housing_as_polr(real_data):
    """MASS 7.3, whose optimiser stops about 1e-7 short."""
    table = table_of(
        real_data / "inference/housing.csv",
        target="Sat",
        order="Low,Medium,High",
        weight_column="Freq",
        reference={"Infl": "Low", "Type": "Tower", "Cont": "Low"},
    )
    published = {
        "Infl=Medium": (0.5663937, "0.1047"),
        "Infl=High": (1.2888191, "0.1272"),
        "Type=Apartment": (-0.5723501, "0.1192"),
        "Type=Atrium": (-0.3661866, "0.1552"),
        "Type=Terrace": (-1.0910149, "0.1515"),
        "Cont=High": (0.3602841, "0.0955"),
        "(cut 1)": (-0.4961353, "0.125"),
        "(cut 2)": (0.6907083, "0.125"),
    }
    assert {line["term"]: (line["estimate"], line["std_error"]) for line in table["terms"]} == {
        term: (pytest.approx(estimate, abs=1e-6), printed(error))
        for term, (estimate, error) in published.items()
    }
    assert (table["deviance"], table["aic"]) == (printed("3479.149"), printed("3495.149"))


def test_graduate_school_as_ologit(real_data):
    table = table_of(
        real_data / "inference/ologit.csv", target="apply", order="unlikely,somewhat likely,very likely"
    )
    found = {}
    for line in table["terms"]:  # Stata gives an odds ratio's error by the delta method.
        ratio = line["odds_ratio"]
        found[line["term"]] = (ratio or line["estimate"], line["std_error"] * (ratio or 1))
    published = {
        "pared": ("2.850982", "0.7577601"),
        "public": ("0.9430059", "0.2808826"),
        "gpa": ("1.851037", "0.4824377"),
        "(cut 1)": ("2.203323", "0.7795353"),
        "(cut 2)": ("4.298767", "0.8043147"),
    }
    assert found == {term: tuple(map(printed, pair)) for term, pair in published.items()}
    assert -table["deviance"] / 2 == printed("-358.51244")


def test_menarche_as_glm(real_data):
    table = table_of(real_data / "inference/menarche.csv", target="Menarche", trials_column="Total")
    assert list(column(table["terms"], "estimate")) == [printed("-21.22639"), printed("1.63197")]
    # R prints 0.77068, from the weights of its last iteration but one.
    assert list(column(table["terms"], "std_error")) == [printed("0.7706859"), printed("0.05895")]
    assert [table[name] for name in ("deviance", "null_deviance", "aic", "rows")] == [
        *map(printed, ("26.703", "3693.884", "114.76")),
        25,
    ]


def test_petersens_stored_covariance_as_stata(real_data):
    summary = train(real_data / "inference/petersen.csv", penalty="none", features="x", group_column="firm")
    covariance = unpacked(summary.file)["covariance"].ravel().tolist()
    assert covariance == list(map(printed, ("0.00358954", "0.00001531", "0.00001531", "0.00275766")))


def test_spectors_marginal_effects_as_stata():
    effects = table_of(pd.DataFrame(sm.datasets.spector.load_pandas().data), target="GRADE")[
        "marginal_effects"
    ]
    published = {
        "GPA": ("0.3625808", "0.1094412"),
        "TUCE": ("0.0122084", "0.0177942"),
        "PSI": ("0.3575152", "0.1420034"),
    }
    assert {line["term"]: (line["effect"], line["std_error"]) for line in effects} == {
        term: tuple(map(printed, pair)) for term, pair in published.items()
    }
