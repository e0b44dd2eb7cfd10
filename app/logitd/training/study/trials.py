"""Successes out of trials. Once the rows are split, each becomes a weighted row for each of its outcomes."""

import math

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.sampling import ShardPosition, stratified_folds
from logitd.forms.training import TrainFields
from logitd.scoring.labels import Labelled
from logitd.training.split import Split


def keeping_outcomes_together(
    split: Split, used: Labelled, position: ShardPosition, fields: TrainFields
) -> Split:
    """With a fold and a group for each row, which its successes and failures will share."""
    folds, groups = split.folds, split.groups
    if folds is None and fields.cross_validates:
        folds = stratified_folds(used.y, fields.folds, fields.seed, position)
    if groups is None:
        groups = position.before.sum() + np.arange(len(used.y))
    return Split(split.is_test, folds, groups)


def outcome_shares(outcomes: Floats | None) -> Floats | None:
    """For the rows that `Labelled.by_outcome` gives, so that a row of the file can still be counted once."""
    return None if outcomes is None else (outcomes / outcomes.sum(axis=1, keepdims=True))[outcomes > 0]


def binomial_likelihoods(outcomes: Floats | None, weight: Floats | None) -> Floats:
    """The saturated log-likelihood, of predicting each row's own rate, and the log of the binomial coefficients.

    Deviance is measured from the first, and AIC includes the second, as in R. Without trials both are 0.
    """
    if outcomes is None:
        return np.zeros(2)
    trials = outcomes.sum(axis=1)
    saturated = np.vecdot(outcomes, np.log(np.maximum(outcomes, 1) / trials[:, None]))
    constant = _log_factorials(trials) - _log_factorials(outcomes).sum(axis=1)
    return np.asarray(np.array([saturated, constant]) @ (np.ones(len(trials)) if weight is None else weight))


def _log_factorials(counts: Floats) -> Floats:
    distinct = np.unique(counts)
    return np.array([math.lgamma(count + 1) for count in distinct.tolist()])[distinct.searchsorted(counts)]
