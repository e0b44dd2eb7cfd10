"""Writes churn.csv: a thousand invented subscribers."""

import csv
from pathlib import Path

import numpy as np

PLANS = {"monthly": 0.9, "annual": -0.5, "two-year": -1.4}

random = np.random.default_rng(7)
with Path(__file__).with_name("churn.csv").open("w", newline="") as file:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["customer_id", "months", "monthly_fee", "support_calls", "plan", "churned"])
    for number in range(1000):
        months, fee, calls = random.integers(1, 61), random.uniform(20, 110), random.poisson(1.5)
        plan = random.choice(list(PLANS), p=[0.55, 0.3, 0.15])
        log_odds = -1.9 - 0.05 * months + 0.02 * fee + 0.45 * calls + PLANS[plan]
        churned = "yes" if log_odds + random.logistic() > 0 else "no"
        shown_fee = "" if random.random() < 0.03 else f"{fee:.2f}"
        writer.writerow([f"C{1001 + number}", months, shown_fee, calls, plan, churned])
