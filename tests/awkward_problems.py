"""Seeded problems that are hard on a solver, and checks of an answer that share no code with it."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.special import log_softmax

from logitd.core.data.design import Layout, moments
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.method import Method
from logitd.core.problem import Dataset

PENALTIES = ["l2", "l1", "elasticnet", "none", "firth"]


class Problem(NamedTuple):
    data: Dataset
    method: Method
    X: np.ndarray  # with the intercept's column, and one for each level
    y: np.ndarray
    weight: np.ndarray
    about: str


def make_problem(seed, sizes=(60, 300, 1500)):
    random = np.random.default_rng(seed)
    penalty, n_rows, n_dense = PENALTIES[seed % 5], random.choice(sizes), random.choice([1, 3, 8])
    n_classes = 2 if penalty == "firth" else random.choice([2, 2, 3, 5])
    method = Method(
        penalty,
        1.0 if penalty in ("none", "firth") else 10 ** random.uniform(-2, 2),
        0.5 if penalty == "elasticnet" else None,
        fit_intercept=bool(random.random() < 0.75),
    )

    tails, shape = random.choice(["normal", "cauchy", "lognormal"]), (n_rows, n_dense)
    dense = random.standard_cauchy(shape) if tails == "cauchy" else random.standard_normal(shape)
    dense = np.exp(3 * dense) if tails == "lognormal" else dense
    levels = tuple(random.integers(2, 4 + n_rows // 100, random.choice([0, 0, 2]) * method.shrinks).tolist())
    codes = np.array([size * random.random(n_rows) ** 2 for size in levels], np.int32).reshape(-1, n_rows)
    signal = np.arcsinh(dense) if random.random() < 0.5 else dense
    scores = signal @ random.normal(0, random.choice([0.3, 1.5]) / np.sqrt(n_dense), (n_dense, n_classes))
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    y[:n_classes] = range(n_classes)

    outliers = random.choice(["none", "none", "cell", "cells", "row"])
    far = 10.0 ** random.choice([4, 6, 9, 12])
    if outliers == "row":
        dense[random.integers(n_rows)] = far
    for _ in range({"cell": 1, "cells": 4}.get(outliers, 0)):
        dense[random.integers(n_rows), random.integers(n_dense)] = far * random.choice([-1, 1])
    standardize = random.random() < 0.5
    if scaled := random.random() < 0.4:
        dense = dense * 10 ** random.uniform(*((-12, 8) if standardize else (-4, 4)), n_dense)

    weights = random.choice(["ones", "ones", "large", "spread", "few"])
    weight = {
        "ones": np.ones(n_rows),
        "large": random.uniform(0, 1e9, n_rows),
        "spread": 10 ** random.uniform(-2, 9, n_rows),
        "few": np.where(random.random(n_rows) < 0.02, 1e9, 1.0),
    }[weights]
    rows = MemoryRows(Block(dense, codes, y, None if weights == "ones" else weight))
    data = Dataset(rows, Layout(n_dense, levels), n_classes, moments(rows) if standardize else None)
    X = np.column_stack(
        [np.ones(n_rows), dense, *(np.eye(n)[column] for n, column in zip(levels, codes, strict=True))]
    )
    about = (
        f"{seed}: {penalty} {n_rows}x{n_dense} {levels} classes={n_classes} {tails} {outliers}={far:g} {weights} "
        f"{scaled=} {standardize=} intercept={method.fit_intercept}"
    )
    return Problem(data, method, X, y, weight, about)


def imbalance(problem, theta):
    """The Karush-Kuhn-Tucker conditions: the largest gradient, as a share of the forces that add up to it."""
    data, method, X, y, weight, _ = problem
    fitted = slice(1 - method.fit_intercept, None)
    scores = X @ theta.T
    logs = log_softmax(np.column_stack([0 * scores, scores]) if len(theta) == 1 else scores, axis=1)
    shares, truth = np.exp(logs), np.eye(data.n_classes)[y]

    def on_scores(rivals):
        """A rival class pulls on its own score, and the other way on the row's class."""
        return (rivals - truth * rivals.sum(axis=1, keepdims=True))[:, -len(theta) :]

    unit = np.r_[0.0, np.ones(X.shape[1] - 1)]
    if data.scaling is not None:
        unit[1 : 1 + data.layout.n_dense] = data.scaling.scale
    strength = method.shrinks / method.C
    ridge, lasso = strength * (1 - method.l1_share) * unit**2 * theta, strength * method.l1_share * unit
    pulls = weight[:, None] * shares * (1 - truth)
    gradient = on_scores(pulls).T @ X + ridge
    total = np.abs(on_scores(pulls)).T @ np.abs(X) + np.abs(ridge) + lasso + 1e-300
    if method.penalty == "firth":
        rooted = X[:, fitted] * np.sqrt(weight * shares.prod(axis=1))[:, None]
        leverage = (np.linalg.qr(rooted)[0] ** 2).sum(axis=1)
        gradient, total = gradient + leverage * (shares[:, 1] - 0.5) @ X, total + leverage @ np.abs(X)

    # A far row pulls hard even where its loss is negligible, so no solver can tell its pull exactly.
    # It may be less, or somewhat more. It can never be a push.
    objective = -weight @ (logs * truth).sum(axis=1) + (ridge * theta / 2 + lasso * np.abs(theta)).sum()
    negligible = 1e-9 * objective * (1 - truth) * (logs > -100) * (pulls < 1e-9 * objective)
    rounding = 1e-15 * pulls * (np.abs(X) @ np.abs(theta).max(axis=0))[:, None]
    low, high = gradient.copy(), gradient.copy()
    for change in (negligible + rounding, -np.minimum(pulls, negligible + rounding)):
        effects = on_scores(change).T[:, :, None] * X
        low, high = low + effects.clip(max=0).sum(axis=1), high + effects.clip(min=0).sum(axis=1)
    sign = np.sign(theta) * (np.abs(theta) * np.abs(X).max(axis=0) > 1e-9)
    low, high = low + lasso * np.where(sign > 0, 1, -1), high + lasso * np.where(sign < 0, -1, 1)
    return float((np.maximum(low, -high) / total)[:, fitted].max())


def is_separable(problem):
    """Scaling a row or a column does not change the answer, and lets the linear program see far values."""
    X = problem.X[:, 1 - problem.method.fit_intercept :]
    X = X / np.median(np.abs(X), axis=0)
    return separating_gain(X / np.abs(X).max(axis=1, keepdims=True), problem.y) > 1e-4


def separating_gain(X, y):
    """The most that a direction can help some rows while it harms none, by linear programming (Konis, 2007)."""
    classes = np.eye(y.max() + 1)
    signed = np.einsum("irk,ij->irkj", classes[y][:, None] - classes, X).reshape(len(X) * len(classes), -1)
    return -linprog(-signed.sum(axis=0), -signed, np.zeros(len(signed)), bounds=(-1, 1)).fun
