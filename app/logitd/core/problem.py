"""What to fit (`Dataset`), how (`Method`), and the objectives that the two make together."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.design import Design, Layout, Scaling, moments
from logitd.core.loss import BinaryLoss, Loss, MultinomialLoss
from logitd.core.objective import FirthObjective, Objective
from logitd.core.rows import Rows

Penalty = Literal["l2", "l1", "elasticnet", "none", "firth"]
Solver = Literal["newton", "gd", "sgd"]
MultiClass = Literal["multinomial", "ovr"]
Init = Literal["zeros", "ones"]

DEFAULT_MAX_ITER: dict[Solver, int] = {"newton": 100, "gd": 10_000, "sgd": 1000}
DEFAULT_TOL: dict[Solver, float] = {"newton": 1e-10, "gd": 1e-8, "sgd": 1e-6}


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    layout: Layout
    n_classes: int
    scaling: Scaling | None = None  # the standardisation that the penalty and the learning rate see
    references: tuple[int, ...] = ()  # terms held at zero


@dataclass(frozen=True)
class Method:
    penalty: Penalty = "l2"
    C: float = 1.0
    l1_ratio: float | None = None
    fit_intercept: bool = True
    multi_class: MultiClass = "multinomial"
    solver: Solver = "newton"
    max_iter: int | None = None
    tol: float | None = None
    learning_rate: float = 0.01
    init: Init = "zeros"
    batch_size: int = 32
    seed: int = 0

    @property
    def shrinks(self) -> bool:
        """Whether `C` applies."""
        return self.penalty not in ("none", "firth")

    @property
    def l1_share(self) -> float:
        return {"l1": 1.0, "elasticnet": self.l1_ratio or 0.0}.get(self.penalty, 0.0)

    @property
    def stopping(self) -> tuple[float, int]:
        """`tol` and `max_iter`, with the solver's defaults filled in."""
        tol = DEFAULT_TOL[self.solver] if self.tol is None else self.tol
        return tol, self.max_iter or DEFAULT_MAX_ITER[self.solver]

    def conflict(self, tunes_C: bool) -> str | None:
        """What is wrong if one setting would be ignored because of another."""
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            return "penalty=elasticnet needs l1_ratio, the share of L1 between 0 and 1."
        if self.l1_ratio not in (None, self.l1_share):
            return (
                f"l1_ratio does not apply to penalty={self.penalty}. Use penalty=elasticnet, or leave it out."
            )
        if not self.shrinks and (tunes_C or self.C not in (1, np.inf)):
            return f"C does not apply to penalty={self.penalty}. Use penalty=l2, or leave C out."
        if self.penalty == "firth" and self.solver != "newton":
            return f"penalty=firth needs solver=newton, not solver={self.solver}."
        for name, solvers in (("learning_rate", "gd or sgd"), ("init", "gd or sgd"), ("batch_size", "sgd")):
            if self.solver not in solvers.split() and getattr(self, name) != getattr(Method, name):
                return (
                    f"{name} does not apply to solver={self.solver}. Use solver={solvers}, or leave it out."
                )
        return None


def make_design(data: Dataset, method: Method, sample: Rows) -> Design:
    """Newton's method gives the same answer in any coordinates, so it always gets well-scaled ones."""
    n_dense = data.layout.n_dense
    scaling = data.scaling or (
        moments(sample) if method.solver == "newton" else Scaling(np.zeros(n_dense), np.ones(n_dense))
    )
    return Design(
        data.layout, scaling if method.fit_intercept else scaling._replace(center=np.zeros(n_dense))
    )


def free_terms(data: Dataset, method: Method) -> Mask:
    free = np.ones(data.layout.n_terms, bool)
    free[0] = method.fit_intercept
    if data.references:
        free[list(data.references)] = False
    return free


def make_objectives(data: Dataset, method: Method, design: Design, terms: Mask) -> list[Objective]:
    """One objective, or one per class for one-vs-rest."""
    multinomial = data.n_classes > 2 and method.multi_class == "multinomial"
    loss: Loss = MultinomialLoss(data.n_classes) if multinomial else BinaryLoss()
    free = terms[None].repeat(loss.n_outputs, axis=0)
    if multinomial and method.solver == "newton":
        # Adding a constant to every class changes nothing, so pin what no penalty pins.
        free[0, 0 if method.shrinks else slice(None)] = False

    # The penalty is on standardised coefficients, or else on those in the columns' own units.
    unit: Floats = np.ones(free.shape)
    unit[:, 0] = 0.0
    if data.scaling is None:
        unit[:, design.dense] /= design.scale
    unit = unit[free]
    strength = 1 / method.C if method.shrinks else 0.0
    l1 = strength * method.l1_share * unit if method.l1_share else None
    kind = FirthObjective if method.penalty == "firth" else Objective
    objective = kind(data.rows, design, loss, free, strength * (1 - method.l1_share) * unit**2, l1)
    if multinomial or data.n_classes == 2:
        return [objective]
    return [replace(objective, loss=BinaryLoss(positive)) for positive in range(data.n_classes)]
