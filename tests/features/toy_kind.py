"""A whole kind of feature in one file: a number whose effect may change its slope at the column's mean."""

import math

import numpy as np

from logitd.features.expressions import Centred, Clip
from logitd.features.feature import Term
from logitd.features.numeric import NumericFeature


class Hinge(NumericFeature):
    kind: str = "hinge"
    knee: float = 0.0

    @classmethod
    def statistics(cls, column, train, test, weight):
        known = train[~np.isnan(train)]
        return super().statistics(column, train, test, weight), known.sum(), len(known)

    @classmethod
    def learn(cls, name, notation, shards):
        usual, sums, counts = zip(*shards, strict=True)
        learned = super().learn(name, notation, usual)
        return learned._replace(feature=learned.feature.model_copy(update={"knee": sum(sums) / sum(counts)}))

    def terms(self, slot):
        beyond = Clip(Centred(self.factor(slot, None).expression, self.knee), 0.0, math.inf)
        return [*super().terms(slot), Term(f"{self.name}>knee", beyond, scaled_by=(beyond,))]

    def describe(self):
        return super().describe() | {"knee": self.knee}
