"""The sizes past which input is refused."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 2048 * 2**20  # also once decompressed
    columns: int = 10_000
    classes: int = 100
    coefficients: int = 1_000_000  # terms times classes
    design_bytes: int = 8192 * 2**20  # the encoded training rows
