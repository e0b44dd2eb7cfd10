"""Trainings in this process, for tests that need many."""

from pathlib import Path
from tempfile import TemporaryDirectory

from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.file import npz
from logitd.model.reports.drift import Profile
from logitd.training import recipe


def trained(frame, **fields):
    """The record of a model of the column y, as read back from its file."""
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "rows.csv"), index=False)
        parsed = TrainFields.parse({name: str(value) for name, value in ({"target": "y"} | fields).items()})
        return npz.from_bytes(npz.to_bytes(recipe.train(path, parsed, Limits())))


def as_first_release(record):
    """Without what later releases add to the profile."""
    profile = record.report.profile
    return record.reporting(
        profile=Profile(rows=profile.rows, numbers=profile.numbers, scores=profile.scores)
    )
