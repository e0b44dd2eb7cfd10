"""The hyperparameters, each declared once. The training form and the estimator take theirs from here.

This module imports no NumPy, so that the command line starts quickly.
"""

# ruff: noqa: RUF009 (`_declare` returns a dataclass field, not a shared default)

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal

PenaltyName = Literal["l2", "l1", "elasticnet", "none", "firth"]
Solver = Literal["newton", "gd", "sgd"]
MultiClass = Literal["multinomial", "ovr"]
Trend = Literal["auto", "up", "down", "peak", "valley", "free"]  # of the log-odds across a scorecard's bins
Init = Literal["zeros", "ones"]

_DEFAULT_STOPPING = {"newton": (1e-10, 100), "gd": (1e-8, 10_000), "sgd": (1e-6, 1000)}


def _declare(default: Any, description: str, **bounds: float) -> Any:
    """The description is that of the field of `/train`. The bounds are `gt`, `ge` and `le`, as in pydantic."""
    return field(default=default, metadata={"description": description, **bounds})


@dataclass(frozen=True)
class Method:
    penalty: PenaltyName = _declare("l2", "`l2`, `l1`, `elasticnet`, `none`, or `firth` for two classes.")
    C: float = _declare(
        1.0,
        "Inverse strength of the penalty, or `auto` to cross-validate it. 1, or `auto` with text or `expand`.",
        gt=0,
    )
    l1_ratio: float | None = _declare(None, "The share of L1 in `elasticnet`, between 0 and 1.", ge=0, le=1)
    folds: int = _declare(5, "Folds for whatever is cross-validated.", ge=2)
    fit_intercept: bool = _declare(True, "Without an intercept, columns are scaled but not centred.")
    multi_class: MultiClass = _declare("multinomial", "With more than two classes: `multinomial` or `ovr`.")
    solver: Solver = _declare("newton", "`newton`, gradient descent (`gd`), or mini-batch descent (`sgd`).")
    learning_rate: float = _declare(0.01, "The step of `gd` and `sgd`, on the mean objective.", gt=0)
    init: Init = _declare("zeros", "Where `gd` and `sgd` start: `zeros` or `ones`.")
    batch_size: int = _declare(32, "Rows per step of `sgd`.", ge=1)
    max_iter: int | None = _declare(
        None, "100 for `newton`, 10,000 for `gd` and 1,000 epochs for `sgd` by default.", ge=1
    )
    tol: float | None = _declare(
        None, "1e-14 for `newton`, 1e-8 for `gd` and 1e-6 for `sgd` by default.", ge=0
    )
    seed: int = _declare(0, "The same file, fields and seed give the same model.", ge=0)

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
        tol, max_iter = _DEFAULT_STOPPING[self.solver]
        return tol if self.tol is None else self.tol, self.max_iter or max_iter

    def conflict(self, tunes_C: bool) -> str | None:
        """What is wrong if one setting would be ignored because of another."""
        penalty, solver = self.penalty, self.solver
        if penalty == "elasticnet" and self.l1_ratio is None:
            return "penalty=elasticnet needs l1_ratio, the share of L1 between 0 and 1."
        if self.l1_ratio not in (None, self.l1_share):
            return f"l1_ratio does not apply to penalty={penalty}. Use penalty=elasticnet, or leave it out."
        if not self.shrinks and (tunes_C or self.C not in (1, math.inf)):
            return f"C does not apply to penalty={penalty}. Use penalty=l2, or leave C out."
        if penalty == "firth" and solver != "newton":
            return f"penalty=firth needs solver=newton, not solver={solver}."
        for name, solvers in (("learning_rate", "gd or sgd"), ("init", "gd or sgd"), ("batch_size", "sgd")):
            if getattr(self, name) != getattr(Method, name) and solver not in solvers.split():
                return f"{name} does not apply to solver={solver}. Use solver={solvers}, or leave it out."
        return None


HYPERPARAMETERS = {declared.name: declared for declared in fields(Method)}
