"""Each kind of feature in a file of its own. `feature.py` says what a kind provides.

A kind is known once its class is defined, so a new one needs its file and its name in the import below.
"""

from logitd.features import (
    binning,
    categorical,
    curve,
    date,
    interaction,
    lookup,
    numeric,
    offset,
    product,
    text,
    vector,
)

__all__ = [
    "binning",
    "categorical",
    "curve",
    "date",
    "interaction",
    "lookup",
    "numeric",
    "offset",
    "product",
    "text",
    "vector",
]
