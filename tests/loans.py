"""Made loans, and a scorecard's table read as a person would read it."""

import numpy as np
import pandas as pd
from trained import train


def loans(n_rows=4000, seed=0):
    """Risk falls with income, rises with debt and with the date, and is lowest in middle age."""
    random = np.random.default_rng(seed)
    wealth, debt, age = random.normal(size=n_rows), random.random(n_rows), random.integers(18, 80, n_rows)
    home, days = random.choice(["own", "rent", "other", ""], n_rows), random.integers(0, 1500, n_rows)
    has_gap, has_no_file = random.random((2, n_rows)) < 0.06
    scores = -2 - 0.6 * wealth + 2 * (debt - 0.5) * ~has_no_file + 0.7 * (home == "rent")
    scores += ((age - 50) / 25) ** 2 + 1.2 * has_gap - has_no_file + days / 1000 - 0.75
    return pd.DataFrame(
        {
            "income": np.where(has_gap, np.nan, np.exp(10.5 + wealth / 2).round()),
            "debt": np.where(has_no_file, 999, debt.round(3)),
            "age": age,
            "home": pd.Series(home).replace("", None),
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "y": (scores + random.logistic(size=n_rows) > 0).astype(int),
        }
    )


COLUMNS = {"debt": {"special": [999]}, "age": {"trend": "valley"}, "opened": "date"}


def card_of(frame, **fields):
    return train(frame, **{"target": "y", "expand": "bins", "test_size": 0} | fields).saved.scorecard()


def by_name(card):
    return {feature["name"]: feature for feature in card["features"]}


def points_of(feature):
    return [each["points"] for each in feature["bins"]]


def bin_numbers(feature, cells):
    """-1 for a cell that is in no bin."""
    numbers = np.full(len(cells), -1)
    for number, each in enumerate(feature["bins"]):  # Special values come after the intervals that hold them.
        if each["missing"]:
            numbers[cells.isna()] = number
        elif "values" in each:
            numbers[cells.isin(each["values"])] = number
        else:
            is_within = cells.notna()
            if each["low"] is not None:
                is_within &= cells >= each["low"]
            if each["high"] is not None:
                is_within &= cells < each["high"]
            numbers[is_within] = number
    return numbers


def totals(card, frame):
    return card["base_points"] + sum(
        np.take([*points_of(feature), feature["other_points"]], bin_numbers(feature, frame[feature["name"]]))
        for feature in card["features"]
    )
