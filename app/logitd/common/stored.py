"""The base of whatever a model file holds as JSON."""

from collections.abc import Sequence
from itertools import pairwise

from pydantic import BaseModel, ConfigDict


class Stored(BaseModel):
    """Validated whenever a file is opened. A subclass checks in `model_post_init` what types cannot say."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def ensure(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def rises(values: Sequence[float]) -> bool:
    return all(low < high for low, high in pairwise(values))


def are_shares(shares: Sequence[float], count: int) -> bool:
    return len(shares) == count and min(shares) >= 0 and abs(sum(shares) - 1) < 1e-4
