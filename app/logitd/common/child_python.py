"""How to start another Python that imports just what this one does."""

import os
import sys


def child_python(module: str, *arguments: str, **variables: str) -> tuple[list[str], dict[str, str]]:
    """The command, and its environment with `variables` added."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables
    return [sys.executable, "-P", "-m", module, *arguments], environment
