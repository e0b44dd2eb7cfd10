"""Logistic regression as a service."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logitd.estimator import LogisticRegression

__version__ = "0.1.0"
__all__ = ["LogisticRegression", "__version__"]

_HOMES = {"LogisticRegression": "logitd.estimator"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'logitd' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
