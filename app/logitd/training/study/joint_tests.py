"""Wald's test of each feature, and of each interaction, over all of its terms and classes."""

from collections import defaultdict

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.inference.chi_squared import p_value
from logitd.core.inference.wald import wald_statistic
from logitd.features.encoding import Encoding
from logitd.model.model import Model
from logitd.model.record import JointTest
from logitd.model.references import baseline_terms


def joint_tests(
    model: Model, fitted: Mask, references: dict[str, int], covariances: list[Floats]
) -> list[JointTest]:
    baselines = baseline_terms(model.encoding, references)
    is_tested = fitted & (baselines != np.arange(len(fitted)))
    is_tested[list(model.encoding.offsets)] = False
    tests = []
    for name, terms in terms_by_feature(model.encoding, is_tested):

        def contrasted(values: Floats, terms: Ints = terms) -> Floats:
            """Along the last axis: levels against their reference, and classes against the first."""
            by_output = values.reshape(-1, *model.theta.shape)
            chosen = by_output[..., terms] - by_output[..., baselines[terms]] * (baselines[terms] >= 0)
            chosen = chosen[:, 1:] - chosen[:, :1] if len(model.theta) > 1 else chosen
            return chosen.reshape(len(chosen), -1)

        (estimates,) = contrasted(model.theta)
        # A covariance is contrasted along both of its axes. Of two, the more cautious one counts.
        found = [wald_statistic(estimates, contrasted(contrasted(each).T)) for each in covariances]
        chi2 = min((each for each in found if each is not None), default=None)
        p = None if chi2 is None else p_value(chi2, len(estimates))
        tests.append(JointTest(feature=name, chi2=chi2, df=len(estimates), p_value=p))
    return tests


def terms_by_feature(encoding: Encoding, is_wanted: Mask) -> list[tuple[str, Ints]]:
    """Each feature's name and wanted terms, then each interaction's. A square or a curve goes with its feature."""
    groups: dict[tuple[int, ...], list[int]] = defaultdict(
        list, {(index,): [] for index in range(len(encoding.features))}
    )
    for term, (_, owners) in enumerate(encoding.owned_terms, 1):
        groups[owners if len(set(owners)) > 1 else owners[:1]].append(term)
    for index, span in zip(encoding.categorical_indexes, encoding.level_spans, strict=True):
        groups[index,] += range(span.start, span.stop)
    first = encoding.layout.sparse_span.start
    for index, span in zip(encoding.sparse_indexes, encoding.sparse_spans, strict=True):
        groups[index,] += range(first + span.start, first + span.stop)
    return [
        (":".join(encoding.names[owner] for owner in owners), terms)
        for owners, group in groups.items()
        if (terms := np.array(group, np.intp)[is_wanted[group]]).size
    ]
