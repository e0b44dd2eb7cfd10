"""Whether a plain model leaves much behind, from the residuals of a sample.

Every training pays for this check, so it fits nothing, and uses the deciles that the profile has sorted rows into.
"""

from collections.abc import Iterator

import numpy as np

from logitd.common.errors import Notice, listed
from logitd.core.arrays import Floats, Ints
from logitd.features.inputs import Examples
from logitd.model.model import Model
from logitd.model.reports.drift import Profile, count_bins

_SURE = 4.5  # standard errors, since every numeric column is tried
_MUCH = 0.02  # of the log loss
_MOST_CLASSES = 3  # the commonest are checked, each against the rest
_HASH_BITS = 12  # whole numbers are told apart by a hash, which needs no sort
_HASH = np.uint64(0x9E3779B97F4A7C15)


def about_residuals(
    model: Model, sample: Examples, probabilities: Floats, profile: Profile, deciles: Ints
) -> Iterator[Notice]:
    """`deciles` has each row's bin, for each numeric feature."""
    if not (features := model.encoding.numeric):
        return
    residuals, variances, loss = _residuals(sample, probabilities)
    bends = _gains(
        *(np.hstack([count_bins(deciles, row) for row in rows]) for rows in (residuals, variances))
    )
    codes = np.zeros(len(features))
    for slot, (feature, histogram) in enumerate(zip(features, profile.numbers, strict=True)):
        is_whole = all(abs(edge - round(edge)) < 1e-6 for edge in histogram.edges)
        if is_whole and feature.takes == "numbers" and not feature.notation.is_flag:
            bits = sample.inputs.values[:, slot].view(np.uint64)
            cells = ((bits ^ (bits >> 32)) * _HASH >> (64 - _HASH_BITS)).view(np.int64)
            sums = (
                np.hstack([np.bincount(cells, row) for row in rows], dtype=float)
                for rows in (residuals, variances)
            )
            codes[slot] = _gains(*sums)
    is_code = codes > 3 * bends
    gains = np.where(is_code, codes, bends)
    if gains.sum() > _MUCH * loss:
        order, findings = np.argsort(-gains)[: np.count_nonzero(gains)], ""
        for finding, slots in (("that bend", ~is_code), ("whose values act as codes", is_code)):
            if names := [features[slot].name for slot in order if slots[slot]]:
                findings += f"Columns {finding}: {listed(names)}. "
        message = (
            "The model takes each number's effect for a straight line, and that leaves much behind. "
            f"{findings}expand=auto would fit them, and should predict better."
        )
        yield {"code": "nonlinear_effects", "message": message}


def _residuals(sample: Examples, probabilities: Floats) -> tuple[Floats, Floats, float]:
    """Per class and row, the residual and an estimate of its variance. Also the log loss, on the same scale."""
    labels = (
        np.array([1]) if len(probabilities) == 2 else np.argsort(-probabilities.sum(axis=1))[:_MOST_CLASSES]
    )
    shares = probabilities[labels]
    residuals, curvatures = (sample.y == labels[:, None]) - shares, shares * (1 - shares)
    losses = -np.log(1 - np.abs(residuals) + 1e-16)
    if (
        weight := sample.weight
    ) is not None:  # rescaled, so that residuals vary as much as their curvature says
        weight = weight * np.sum(curvatures @ weight) / (np.sum(residuals**2 @ weight**2) + 1e-300)
        residuals, curvatures, losses = residuals * weight, curvatures * weight, losses * weight
    # The square is right under any weights, and the curvature where a cell has no row of a rare class.
    return residuals, (residuals**2 + curvatures) / 2, float(losses.sum())


def _gains(sums: Floats, variances: Floats) -> Floats:
    """About what an effect for each cell, on the last axis, would take off the log loss. 0 if that could be chance."""
    shrinkage = 1 / (variances + 1)
    expected = variances * shrinkage
    excess = np.vecdot(sums**2, shrinkage) - expected.sum(axis=-1)
    return np.where(excess > _SURE * np.sqrt(2 * np.vecdot(expected, expected)) + 8, excess / 2, 0.0)
