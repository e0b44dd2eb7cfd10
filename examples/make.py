"""Writes the manual's four files. All their rows are synthetic, and each run writes the same ones."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

Rows = Iterator[list[object]]


def subscribers(random: np.random.Generator) -> Rows:
    plans = {"monthly": 0.9, "annual": -0.5, "two-year": -1.4}
    yield ["customer_id", "months", "monthly_fee", "support_calls", "plan", "churned"]
    for number in range(1000):
        months, fee, calls = random.integers(1, 61), random.uniform(20, 110), random.poisson(1.5)
        plan = random.choice(list(plans), p=[0.55, 0.3, 0.15])
        log_odds = -1.9 - 0.05 * months + 0.02 * fee + 0.45 * calls + plans[plan]
        churned = "yes" if log_odds + random.logistic() > 0 else "no"
        shown_fee = "" if random.random() < 0.03 else f"{fee:.2f}"
        yield [f"C{1001 + number}", months, shown_fee, calls, plan, churned]


def tickets(random: np.random.Generator) -> Rows:
    """One in twenty went to a team that was drawn at random."""
    problems = {
        "account": [
            "I forgot my password",
            "I cannot log in",
            "my profile shows an old email address",
            "the reset link has expired",
            "my account is locked",
        ],
        "billing": [
            "my card was charged twice",
            "the invoice shows the wrong amount",
            "my refund has not arrived",
            "the discount was not applied",
            "there is a fee that I do not know",
        ],
        "delivery": [
            "my parcel has not arrived",
            "the box was damaged",
            "the courier went to the wrong address",
            "the tracking link shows nothing",
            "one item is missing from the parcel",
        ],
    }
    openings = ["Hello,", "Hi,", "Good morning,", "Once again", "It seems that", "Sorry to say that"]
    times = ["", "", " today", " this week", " since Monday", " for the second time"]
    endings = ["", " Please help.", " Can you check?", " Thank you.", " What should I do?"]
    yield ["message", "team"]
    for _ in range(400):
        team = random.choice(list(problems))
        opening, problem, time, ending = map(random.choice, (openings, problems[team], times, endings))
        chosen = random.choice(list(problems)) if random.random() < 0.05 else team
        yield [f"{opening} {problem}{time}.{ending}", chosen]


def patients(random: np.random.Generator) -> Rows:
    """The drug lowers the odds of a relapse, though less for smokers. Each clinic has a rate of its own."""
    yield ["clinic", "age", "smoker", "arm", "relapse"]
    for clinic in range(1, 41):
        of_clinic = random.normal(0, 0.3)
        for _ in range(25):
            age, smokes, is_treated = random.integers(30, 81), random.random() < 0.35, random.random() < 0.5
            log_odds = -2.0 + 0.03 * age + 0.4 * smokes + (-1.0 + 0.8 * smokes) * is_treated + of_clinic
            relapse = "yes" if log_odds + random.logistic() > 0 else "no"
            yield [
                f"K{clinic:02}",
                age,
                "yes" if smokes else "no",
                "drug" if is_treated else "placebo",
                relapse,
            ]


def loans(random: np.random.Generator) -> Rows:
    """A `late_payments` of -1 stands for no credit history."""
    homes = {"own": -0.6, "mortgage": -0.2, "rent": 0.4}
    yield ["loan_id", "income", "late_payments", "home", "defaulted"]
    for number in range(2000):
        income, late = int(round(random.lognormal(10.7, 0.45), -2)), random.poisson(0.8)
        home = random.choice(list(homes), p=[0.2, 0.4, 0.4])
        has_history = random.random() > 0.08
        log_odds = -2.3 - 1.5 * np.log(income / 45_000) + (0.7 * late if has_history else 1.0) + homes[home]
        defaulted = "yes" if log_odds + random.logistic() > 0 else "no"
        shown_income = "" if random.random() < 0.05 else income
        yield [f"L{1001 + number}", shown_income, late if has_history else -1, home, defaulted]


if __name__ == "__main__":
    for name, rows in {"churn": subscribers, "tickets": tickets, "trial": patients, "loans": loans}.items():
        with Path(__file__).with_name(f"{name}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows(np.random.default_rng(7)))
