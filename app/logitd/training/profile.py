"""The distribution of the training rows, which drift is later judged against."""

from logitd.model.drift import Profile, profile_of
from logitd.model.model import Model
from logitd.training.prepared import Prepared, inputs_of


def training_profile(model: Model, data: Prepared) -> Profile:
    return profile_of(model, inputs_of(data.sample), data.sample.weight)
