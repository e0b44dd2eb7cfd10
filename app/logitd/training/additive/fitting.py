"""The additive model of all the training rows. Its lookups are chosen on a sample, if the rows are very many."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logitd.common.limits import Limits
from logitd.core.arrays import Floats
from logitd.core.data.parts import MemoryParts, Parts
from logitd.core.data.rows import Block
from logitd.core.data.threads import fitting
from logitd.core.fit import Fit, fit_posterior
from logitd.core.method import Method
from logitd.core.solvers.evidence import Posterior
from logitd.features.encoding import Encoding
from logitd.features.feature import Derived
from logitd.features.lookup import Lookup
from logitd.features.lookup_reader import LookupReader
from logitd.training.additive.search import Room, Search
from logitd.training.design import Encoded, rebalanced_block_of, row_bytes
from logitd.training.prepared import Part, Prepared
from logitd.training.profile import is_table_of_counts

_MOST_TERMS = 300_000  # of all lookups, which keeps the model's file and its exports of a usable size
_ROUNDS = 2  # of updates to the variances over all the rows, after a search on a sample


class Additive(NamedTuple):
    encoded: Encoded
    posterior: Posterior
    fit: Fit


class AdditiveLearner:
    def __init__(self, plain: Encoded, data: Prepared, method: Method, limits: Limits) -> None:
        self._plain, self._data, self._method, self._family = plain, data, method, data.target.family
        self._sample = data.draw(plain.parts, data.large_sample_rows(4 * self._family.n_outputs))
        self._are_counts = is_table_of_counts(self._sample.train, data.train_counts.sum(axis=0))
        self._room = Room(
            lookups=(limits.design_bytes // data.rows_at_once - row_bytes(plain.encoding)) // 4,
            terms=min(
                limits.coefficients // self._family.n_outputs - plain.encoding.layout.n_terms, _MOST_TERMS
            ),
        )

    @fitting()
    def fit(self) -> Additive:
        plain, sample, search = self._plain, self._sample, self._searched(self._sample)
        lookups, posterior, n_rounds = search.lookups, search.posterior, 0
        if len(sample.train.y) == self._data.n_train:
            encoded = replace(plain, parts=MemoryParts([sample._replace(codes=search.block.codes)]))
        else:
            reader, encoding = LookupReader(lookups), plain.encoding

            def with_codes(part: Part) -> tuple[Part, None]:
                return part._replace(codes=reader.with_codes(encoding, part.train.inputs)), None

            encoded, n_rounds = replace(plain, parts=plain.parts.step(with_codes)[0]), _ROUNDS
            posterior = replace(
                posterior, rows=encoded.rebalanced_rows, dispersion=self._dispersion(plain.parts)
            )
        result = fit_posterior(posterior, n_rounds, self._method)
        expanded = Encoding(features=plain.encoding.features, derived=_with_shares(lookups, encoded))
        return Additive(replace(encoded, encoding=expanded), posterior, result)

    @fitting()
    def fold_losses(self) -> Floats:
        """Each fold's share of the mean held-out log loss, for rows that are few. Each has a search of its own."""
        rows, losses = self._sample, np.zeros(self._method.folds)
        for fold in range(len(losses)):
            held_out = rows.take(np.flatnonzero(rows.fold == fold))
            search = self._searched(rows.take(np.flatnonzero(rows.fold != fold)))
            design = search.posterior.design
            search.posterior.fit(0, *self._method.stopping)
            codes = LookupReader(search.lookups).with_codes(self._plain.encoding, held_out.train.inputs)
            block = design.prepare(rebalanced_block_of(held_out._replace(codes=codes)))
            scores = design.forward(block, search.posterior.theta())
            losses[fold] = block.total(self._family.row_losses(scores, block.y))
        return np.asarray(losses / self._data.balance.fitted.sum())

    def _searched(self, rows: Part) -> Search:
        dispersion = self._dispersion(MemoryParts([rows]), len(self._sample.train.y) / self._data.n_train)
        encoding, effects = self._plain.encoding, _design_effects(self._plain.encoding, rows)
        search = Search(encoding, self._plain.scaling, self._family, rows, dispersion, effects, self._room)
        search.run()
        return search

    def _dispersion(self, parts: Parts[Part], sampled: float = 1.0) -> float:
        """The weight that is worth one independent row. `parts` were drawn from the rows at the rate `sampled`.

        It is how many times the variance of the residuals exceeds what it would be if weights were counts.
        Without it, survey weights would make noise look like a sure effect.
        """
        total, are_counts = self._data.balance.fitted.sum(), self._are_counts
        shares, unit = self._data.balance.fitted / total, total / self._data.n_train

        def spread(part: Part) -> tuple[float, float]:
            _, y, real = part.train
            weight = rebalanced_block_of(part).row_weights() / unit  # so that squares stay in range
            copies = real * sampled if are_counts and real is not None else 1.0
            squares = (weight**2 / copies) @ (1 - 2 * shares[y] + shares @ shares)
            return float(squares), float(weight.sum() * (1 - shares @ shares))

        squares, expected = parts.sum(spread)
        return float(unit * (squares / expected if squares and expected else 1.0))


def _design_effects(encoding: Encoding, rows: Part) -> Floats:
    """Per feature, how many times noisier its effect is for the rows' coming in groups.

    That is near 1 for a feature that varies within groups, and up to a group's size for one that is the group's.
    """
    effects = np.ones(len(encoding.features))
    if rows.groups is None:
        return effects
    weight, y = rebalanced_block_of(rows).row_weights(), rows.train.y
    weight = weight / weight.mean()
    is_commonest = y == np.bincount(y).argmax()
    residuals = weight * (is_commonest - np.average(is_commonest, weights=weight))
    sizes = np.bincount(rows.groups, weight)
    for index, column in enumerate(encoding.columns(rows.train.inputs)):
        ranks = np.unique(column, return_inverse=True)[1]
        scores = residuals * (ranks - ranks.mean())
        sums = np.bincount(rows.groups, scores) - sizes * scores.sum() / sizes.sum()
        effects[index] = max(1.0, sums @ sums / (scores @ scores or 1.0))
    return effects


def _with_shares(lookups: list[Lookup], encoded: Encoded) -> list[Derived]:
    first, sizes = len(encoded.encoding.categorical), [lookup.size for lookup in lookups]

    def weigh(block: Block) -> tuple[Floats, ...]:
        cells = zip(block.codes[first:], sizes, strict=True)
        return tuple(np.bincount(codes, block.weight, size).astype(np.float64) for codes, size in cells)

    weights = encoded.rows.sum(weigh, min_rows=4 * sum(sizes), width=1)
    return [
        lookup.model_copy(update={"shares": (weight / weight.sum()).tolist()})
        for lookup, weight in zip(lookups, weights, strict=True)
    ]
