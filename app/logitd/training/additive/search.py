"""Grows the additive model on rows that are in memory: first lines and levels, then curves, then pairs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.design import Design, Layout, Scaling
from logitd.core.data.rows import MemoryRows, class_totals
from logitd.core.families.family import Family
from logitd.core.priors import DensePrior, LevelPrior, Prior
from logitd.core.solvers.evidence import Posterior
from logitd.features.encoding import Encoding
from logitd.features.lookup import Lookup
from logitd.training.additive.proposals import Proposer
from logitd.training.additive.screening import Proposal, Residuals
from logitd.training.design import rebalanced_block_of
from logitd.training.prepared import Part

_FIRST_VARIANCE = 0.1  # of a standardised slope or a level's effect
_FADED = 4.0  # a chi-squared, below which a lookup is dropped
_DENSE_GROUP = 64  # terms that share a block of the Hessian


class Room(NamedTuple):
    """What the service's limits leave for lookups."""

    lookups: int
    terms: int


class _Chosen(NamedTuple):
    lookup: Lookup
    prior: Prior
    codes: Ints


class Search:
    """After `run`, `posterior` is near its mode on the rows of `block`, whose codes include the lookups'."""

    def __init__(
        self,
        plain: Encoding,
        scaling: Scaling,
        family: Family,
        part: Part,
        dispersion: float,
        design_effects: Floats,
        room: Room,
    ) -> None:
        self._plain, self._scaling, self._inputs, self._room = plain, scaling, part.train.inputs, room
        self.block, self._n_outputs = rebalanced_block_of(part), family.n_outputs
        self._chosen: list[_Chosen] = []
        self._design_effects, owners = design_effects, plain.categorical_indexes
        self._levels = [LevelPrior(_FIRST_VARIANCE, span, family.n_outputs) for span in plain.level_spans]
        for prior, owner in zip(self._levels, owners, strict=True):
            prior.design_effect = design_effects[owner]
        terms = np.arange(1, 1 + plain.layout.n_dense)
        groups = (terms[start : start + _DENSE_GROUP] for start in range(0, len(terms), _DENSE_GROUP))
        self._dense = [DensePrior(_FIRST_VARIANCE, group, family.n_outputs) for group in groups]
        rows = MemoryRows(self.block)
        totals = class_totals(rows, family.n_classes)[1] + 1e-3 * dispersion  # a fold may lack a class
        intercepts = family.intercepts(totals)[:, None]
        self.posterior = Posterior(rows, Design(plain.layout, scaling), family, dispersion, intercepts, [])
        self._choose([])

    @property
    def lookups(self) -> list[Lookup]:
        return [chosen.lookup for chosen in self._chosen]

    def run(self) -> None:
        proposer = Proposer(self._plain, self._inputs, self._n_outputs, self._design_effects)
        self.posterior.fit(n_rounds=2)
        self._add(proposer.singles(self._residuals()))
        self.posterior.fit(n_rounds=3)
        self._add(proposer.pairs(self._residuals(), self._strengths()))
        self.posterior.fit(n_rounds=2)
        # Each was judged alone, so some have faded beside the others.
        # The test does not suit a curve, whose components overlap.
        self._choose(
            [each for each in self._chosen if each.lookup.is_curve or each.prior.chi_squared() > _FADED]
        )

    def _add(self, proposals: list[Proposal]) -> None:
        chosen = self._chosen.copy()
        for proposal in proposals:
            lookup = proposal.lookup()
            if self._room.lookups < 1 or self._room.terms < lookup.size:
                continue
            self._room = Room(self._room.lookups - 1, self._room.terms - lookup.size)
            prior = proposal.prior(slice(0, lookup.size), self._n_outputs)
            prior.design_effect = self._design_effects[list(lookup.owners)].min()
            chosen.append(_Chosen(lookup, prior, lookup.codes([axis.positions for axis in proposal.axes])))
        self._choose(chosen)

    def _choose(self, chosen: list[_Chosen]) -> None:
        """Makes these the model's lookups."""
        plain = self._plain
        codes = np.vstack([self._inputs.codes, *(each.codes for each in chosen)], dtype=np.intp)
        self._chosen = [
            each._replace(codes=row) for each, row in zip(chosen, codes[len(self._levels) :], strict=True)
        ]
        self.block = self.block._replace(codes=codes)
        layout = Layout(plain.layout.n_dense, (*plain.layout.n_levels, *(each.size for each in self.lookups)))
        coded = [*self._levels, *(each.prior for each in chosen)]
        for of_codes, span in zip(coded, layout.level_spans, strict=True):
            of_codes.terms = span
        design = Design(layout, self._scaling)
        self.posterior = replace(
            self.posterior, rows=MemoryRows(self.block), design=design, priors=[*self._dense, *coded]
        )

    def _residuals(self) -> Residuals:
        posterior, block = self.posterior, self.block
        scores = posterior.design.forward(posterior.design.prepare(block), posterior.theta())
        curvatures = block.weighted(posterior.family.curvatures(scores))
        slopes = posterior.family.value_and_slope(scores, block)[1]
        return Residuals(slopes / posterior.dispersion, curvatures / posterior.dispersion)

    def _strengths(self) -> Floats:
        """Per feature, about the variance of its effect over the rows."""
        plain, theta = self._plain, self.posterior.theta()
        strengths = np.zeros(len(plain.features))
        for term, (_, [owner]) in enumerate(plain.owned_terms, 1):
            strengths[owner] += np.square(theta[:, term]).sum()
        owners = plain.categorical_indexes + [lookup.owners[0] for lookup in self.lookups]
        for owner, span, codes in zip(owners, self.posterior.design.spans, self.block.codes, strict=True):
            strengths[owner] += (
                theta[:, span].take(codes[:: len(codes) // 4000 + 1], axis=1).var(axis=1).sum()
            )
        return strengths
