"""Logistic regression as a service."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logitd.common.errors import LogitdError
    from logitd.estimator import LogisticRegression
    from logitd.python.client import Client, ServiceError
    from logitd.python.predictor import LogitdWarning
    from logitd.python.saved import SavedModel, load

__version__ = "0.2.0"
__all__ = [
    "Client",
    "LogisticRegression",
    "LogitdError",
    "LogitdWarning",
    "SavedModel",
    "ServiceError",
    "__version__",
    "load",
]

_HOMES = {
    "Client": "python.client",
    "LogisticRegression": "estimator",
    "LogitdError": "common.errors",
    "LogitdWarning": "python.predictor",
    "SavedModel": "python.saved",
    "ServiceError": "python.client",
    "load": "python.saved",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'logitd' has no attribute {name!r}")
    return getattr(import_module(f"logitd.{_HOMES[name]}"), name)
