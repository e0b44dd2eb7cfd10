"""From training rows to a model: expansions and C by cross-validation, the fit, and its threshold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from logitd.common.errors import InvalidInput, listed
from logitd.common.limits import Limits
from logitd.core.arrays import Floats
from logitd.core.cross_validation import (
    C_GRID,
    PenaltyPath,
    cross_validate,
    fold_thetas,
    posterior_fold_thetas,
    tune_quickly,
)
from logitd.core.data.rows import Block
from logitd.core.families.losses import sigmoid
from logitd.core.fit import Fit, fit
from logitd.core.method import Method
from logitd.core.metrics.evaluation import EXACT_SCORES
from logitd.core.metrics.ranking import Rounding, ScoreCounts
from logitd.core.problem import Dataset
from logitd.core.solvers.costs import MOST_FOR_HESSIAN
from logitd.core.solvers.evidence import Posterior
from logitd.features.curve import learn_curves
from logitd.features.encoding import Encoding
from logitd.features.feature import Derived
from logitd.features.interaction import Interaction, learn_interactions
from logitd.forms.training import Expansion, TrainFields
from logitd.model.model import Model
from logitd.model.references import reference_levels
from logitd.training.additive.fitting import AdditiveLearner
from logitd.training.design import Encoded, encode, held_terms, size_problem
from logitd.training.prepared import Prepared
from logitd.training.refusals import explained
from logitd.training.study.interactions import centring_of, chosen_interactions

_AUTO: tuple[Expansion, ...] = ("none", "splines", "interactions", "splines+interactions")
# With so few training rows and cells, smooth curves and products often beat the additive model, and are quick to try.
_FEW_ROWS, _FEW_CELLS = 4000, 50_000
_WIDE_TOL = 1e-8  # with no Hessian, each further digit takes many passes
_ROUGH_TOL = 1e-4  # where the strength of the penalty was learned, and is known less well than this


class Candidate(NamedTuple):
    expand: Expansion | Literal["auto"]
    encoded: Encoded
    path: PenaltyPath | None = None
    C: float | None = None  # if it was tuned
    start: Floats | None = None

    def beats(self, other: "Candidate") -> bool:
        if not self.path or not other.path:
            return False
        if self.path.fold_losses.shape[1] == 1:  # which has no standard error
            return bool(self.path.losses.min() < 0.99 * other.path.losses.min())
        return self.path.clearly_beats(other.path)


@dataclass(frozen=True)
class Learned:
    model: Model
    fit: Fit
    encoded: Encoded
    method: Method  # with the C that was chosen
    expand: Expansion | Literal["auto"]
    cross_validation: dict[str, Any] | None
    warm_terms: int | None
    posterior: Posterior | None  # of the additive model, which has no C

    @property
    def C(self) -> float | None:
        return self.method.C if self.method.shrinks and not self.posterior else None


class Learner:
    """Holds what every candidate shares: the training rows, their folds and their weights."""

    def __init__(self, data: Prepared, fields: TrainFields, limits: Limits) -> None:
        self._data, self._fields, self._limits = data, fields, limits
        self._target, self._balance, self._plain = data.target, data.balance, data.encoding
        self._references = reference_levels(self._plain, fields.reference)
        if n_cuts := self._target.family.n_cuts:
            self._plain = Encoding(features=self._plain.features, n_cuts=n_cuts)
        if fields.interactions:
            means = self._encode(self._plain).means
            chosen = chosen_interactions(fields.interactions, self._plain, means, self._references)
            self._plain = self._plain.with_derived(chosen)

    def learn(self, warm_start: Model | None) -> Learned:
        fields, data, method = self._fields, self._data, self._fields.method
        if (
            self._plain.layout.n_sparse > MOST_FOR_HESSIAN
            and fields.solver == "newton"
            and fields.tol is None
        ):
            method = replace(method, tol=_ROUGH_TOL if fields.tunes_C else _WIDE_TOL)
        shift = self._balance.intercept_shift(self._target.family)
        additive_method = replace(method, tol=_ROUGH_TOL if fields.tol is None else fields.tol)
        chosen, scores = self._choose(additive_method)
        encoded, posterior = chosen.encoded, None
        start, warm_terms = self._warm(warm_start, encoded.encoding, shift) if warm_start else (None, None)
        with explained(encoded.encoding, method, data):
            if chosen.expand == "auto":
                method = additive_method
                encoded, posterior, result = AdditiveLearner(encoded, data, method, self._limits).fit()
            else:
                method = replace(method, C=chosen.C or method.C)
                result = fit(self._dataset(encoded), method, chosen.start if start is None else start)

            def folds() -> list[Floats]:
                if posterior:
                    return posterior_fold_thetas(posterior, method)
                return fold_thetas(self._dataset(encoded), method, result.theta)

            threshold = self._threshold(encoded, folds, shift)
        theta = result.theta.copy()
        theta[:, 0] += shift
        weights = self._balance.class_weights.tolist() if fields.rebalances and threshold is None else None
        target = self._target.model_copy(update={"threshold": threshold, "class_weights": weights})
        model = Model(encoded.encoding, target, theta, encoded.means)
        return Learned(model, result, encoded, method, chosen.expand, scores, warm_terms, posterior)

    def _choose(self, additive_method: Method) -> tuple[Candidate, dict[str, Any] | None]:
        """What to fit, and the cross-validation that chose it. The additive model starts from the plain encoding."""
        fields, data = self._fields, self._data
        is_small = data.n_train < min(_FEW_ROWS, _FEW_CELLS / len(self._plain.features))
        may_be_additive = fields.learns_strengths and not self._plain.sparse
        if may_be_additive and not is_small:
            return Candidate("auto", self._encode(self._plain)), None
        best, losses = self._best_expansion()
        if not (path := best.path):
            return best, None
        scores = {
            "folds": path.fold_losses.shape[1],
            "C": path.Cs,
            "log_loss": path.losses.tolist(),
            "expand": losses,
        }
        if may_be_additive:
            plain = self._encode(self._plain)
            with explained(self._plain, additive_method, data):
                by_fold = AdditiveLearner(plain, data, additive_method, self._limits).fold_losses()
            additive = PenaltyPath([additive_method.C], by_fold[None])
            losses["auto"] = float(additive.losses[0])
            if additive.clearly_beats(path, errors=2.5):  # so few rows often flatter it by less
                return Candidate("auto", plain), scores
        return best, scores

    def _encode(self, encoding: Encoding) -> Encoded:
        if problem := self._size_problem(encoding):
            raise problem
        with explained(encoding, self._fields.method, self._data):
            return encode(encoding, self._data)

    def _best_expansion(self) -> tuple[Candidate, dict[str, float]]:
        best: Candidate | None = None
        losses: dict[str, float] = {}
        for expand, encoding in self._encodings():
            if best and self._size_problem(encoding):
                continue
            candidate = self._tried(Candidate(expand, self._encode(encoding)))
            if candidate.path:
                losses[expand] = float(candidate.path.losses.min())
            if best is None or candidate.beats(best):
                best = candidate
        assert best is not None
        return best, losses

    def _tried(self, candidate: Candidate) -> Candidate:
        """With its held-out losses, if there is anything to choose."""
        fields, data = self._fields, self._dataset(candidate.encoded)
        with explained(candidate.encoded.encoding, fields.method, self._data):
            if fields.tunes_C and self._plain.sparse:
                C, start, path = tune_quickly(data, fields.method)
                return candidate._replace(path=path, C=C, start=start if fields.solver == "newton" else None)
            if fields.tunes_C or fields.expand == "auto":
                path = cross_validate(data, fields.method, C_GRID if fields.tunes_C else [fields.method.C])
                return candidate._replace(path=path, C=path.best_C)
        return candidate

    def _encodings(self) -> Iterator[tuple[Expansion, Encoding]]:
        """The encodings to try, each only if it differs from those before it."""
        expand, plain = self._fields.expand, self._plain
        wanted = _AUTO if expand == "auto" else (expand,)
        curves, products = [], []
        if any("splines" in name for name in wanted):
            curves = learn_curves(plain, self._data.large_sample)
        if any("interactions" in name for name in wanted):
            products = self._interactions()
        tried: list[list[Derived]] = []
        for name in wanted:
            derived = [*(curves if "splines" in name else []), *(products if "interactions" in name else [])]
            if derived not in tried:
                tried.append(derived)
                yield name, plain.with_derived(derived)

    def _size_problem(self, encoding: Encoding) -> InvalidInput | None:
        return size_problem(encoding, self._data.rows_at_once, self._target.family.n_outputs, self._limits)

    def _interactions(self) -> list[Interaction]:
        """Chosen by a quick fit of the plain encoding."""
        plain, data, method = self._plain, self._data, Method(C=0.1)
        encoded = self._encode(plain)
        with explained(plain, method, data):
            theta = fit(replace(self._dataset(encoded), scaling=encoded.scaling, references=()), method).theta
        references = None if self._fields.method.shrinks else self._references
        return learn_interactions(plain, theta, encoded.scaling, data.large_sample.inputs, references)

    def _dataset(self, encoded: Encoded) -> Dataset:
        fields = self._fields
        return Dataset(
            encoded.rebalanced_rows,
            encoded.encoding.layout,
            len(self._target.classes),
            encoded.scaling if fields.standardize else None,
            ()
            if fields.method.shrinks or encoded.encoding.binnings
            else held_terms(encoded.encoding, self._references, fields.fit_intercept),
            chains=tuple(binning.chain for binning in encoded.encoding.binnings),
            offsets=encoded.encoding.offsets,
            centring=centring_of(encoded.encoding, encoded.means),
        )

    def _warm(self, other: Model, encoding: Encoding, shift: Floats) -> tuple[Floats, int]:
        """A start from the terms whose names match, and how many do."""
        ours, theirs = self._target.labels, other.target.labels
        if set(ours) != set(theirs):
            raise InvalidInput(
                "invalid_field",
                f"warm_start predicts {listed(theirs)}, but this file has {listed(ours)}. Name another model.",
            )
        if (other.cuts or encoding.n_cuts) and (ours, encoding.n_cuts) != (theirs, len(other.cuts)):
            raise InvalidInput(
                "invalid_field", "warm_start was not trained with the same order. Name another model."
            )
        theta = other.theta[[theirs.index(label) for label in ours]] if len(other.theta) > 1 else other.theta
        if len(ours) == 2 and ours != theirs:
            theta = -theta
        known = {name: index for index, name in enumerate(other.encoding.term_names)}
        sources = np.array([known.get(name, -1) for name in encoding.term_names])
        start = np.where(sources >= 0, theta[:, sources], 0.0)
        # A term that is gone leaves its average effect in the intercept.
        gone = np.setdiff1d(np.arange(1, 1 + other.encoding.layout.n_dense), sources)
        start[:, 0] += theta[:, gone] @ other.means[gone - 1] - shift
        return start, int((sources[1:] >= 0).sum())

    def _threshold(self, encoded: Encoded, folds: Callable[[], list[Floats]], shift: Floats) -> float | None:
        fields, balance = self._fields, self._balance
        match fields.threshold:
            case _ if len(self._target.classes) > 2:
                return None
            case None:
                return balance.threshold
            case "prior":
                return float(balance.real[1] / balance.real.sum())
            case "cost":
                return fields.cost_fp / (fields.cost_fp + fields.cost_fn)
            case "f1" | "youden":
                thetas = np.concatenate(folds())
                return self._held_out_counts(encoded, thetas, shift).best_threshold(fields.threshold)
        return fields.threshold

    def _held_out_counts(self, encoded: Encoded, thetas: Floats, shift: Floats) -> ScoreCounts:
        """Each training row's probability under the fit that lacked its fold."""
        score, rounding = encoded.scorer(thetas), None
        if encoded.n_rows > EXACT_SCORES:
            inputs, y, _ = self._data.sample
            sample = Block(
                encoded.encoding.dense(inputs, encoded.means),
                encoded.encoding.codes(inputs),
                y,
                sparse=inputs.sparse,
            )
            rounding = Rounding.like(sigmoid(score(sample)[0] + shift), 0.5)

        def count(block: Block) -> tuple[ScoreCounts]:
            shares = sigmoid(score(block)[block.fold, np.arange(len(block.y))] + shift)
            return (ScoreCounts.of(rounding(shares) if rounding else shares, block.y == 1, block.weight),)

        return encoded.rows.sum(count, min_rows=EXACT_SCORES)[0]
