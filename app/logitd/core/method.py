"""How to fit: the penalty, the solver and their settings. Light to import, for `--help`."""

import math
from dataclasses import dataclass
from typing import Literal

Penalty = Literal["l2", "l1", "elasticnet", "none", "firth"]
Solver = Literal["newton", "gd", "sgd"]
MultiClass = Literal["multinomial", "ovr"]
Init = Literal["zeros", "ones"]

DEFAULT_MAX_ITER: dict[Solver, int] = {"newton": 100, "gd": 10_000, "sgd": 1000}
DEFAULT_TOL: dict[Solver, float] = {"newton": 1e-10, "gd": 1e-8, "sgd": 1e-6}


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
        if not self.shrinks and (tunes_C or self.C not in (1, math.inf)):
            return f"C does not apply to penalty={self.penalty}. Use penalty=l2, or leave C out."
        if self.penalty == "firth" and self.solver != "newton":
            return f"penalty=firth needs solver=newton, not solver={self.solver}."
        for name, solvers in (("learning_rate", "gd or sgd"), ("init", "gd or sgd"), ("batch_size", "sgd")):
            if self.solver not in solvers.split() and getattr(self, name) != getattr(Method, name):
                return (
                    f"{name} does not apply to solver={self.solver}. Use solver={solvers}, or leave it out."
                )
        return None
