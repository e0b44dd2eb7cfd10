"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # a stage, and the share that is done


def no_progress(stage: str, share: float) -> None:
    """For a caller that shows none."""
