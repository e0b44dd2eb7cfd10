"""Products of other terms, as a penalty should see them: with each factor measured from its mean.

`year:treated` moves the coefficient of `treated` by two thousand times its own. A penalty on that would forbid
the interaction. So solvers see each product less a sum of lower terms, and original units put those back.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import Block


class Centring(NamedTuple):
    products: Ints  # dense terms
    sources: Ints  # in order: the intercept, some dense terms, and all levels of some columns
    shares: Floats  # (sources, products): how much of each source is taken from each product

    def of_block(self, block: Block, level_spans: Sequence[slice]) -> Block:
        def within(span: slice) -> slice:
            return slice(*self.sources.searchsorted([span.start, span.stop]))

        dense = within(slice(1, 1 + block.dense.shape[1]))
        taken = self.shares[0] + block.dense[:, self.sources[dense] - 1] @ self.shares[dense]
        for codes, span in zip(block.codes, level_spans, strict=True):
            if len(by_level := self.shares[within(span)]):
                taken += by_level.take(codes, axis=0)
        centred = block.dense.copy("K")
        centred[:, self.products - 1] -= taken
        return block._replace(dense=centred)

    def for_plain_products(self, theta: Floats) -> None:
        """In place, from the coefficients of the centred products."""
        theta[..., self.sources] -= theta[..., self.products] @ self.shares.T

    def for_centred_products(self, theta: Floats) -> None:
        """The reverse. A product of two may itself be a source, for a product of three."""
        among = (self.products[:, None] == self.sources) @ self.shares
        centred = theta[..., self.products] @ np.linalg.inv(np.eye(len(among)) - among).T
        theta[..., self.sources] += centred @ self.shares.T
