"""Training and predicting in this process, for tests to which a server adds nothing.

`train`, `refusal` and `ask` are used like the methods of `harness.Server` with the same names. Nothing is
stored, so a summary lacks the warnings that the store adds, such as `no_better_than_chance`.
"""

import io
import json
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from harness import as_bytes

from logitd import LogitdWarning, SavedModel
from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.forms.training import TrainFields
from logitd.model.file import npz
from logitd.python.rows import as_form
from logitd.training import recipe


class Summary(dict):
    """A model's summary, which also holds the model: its `file`, and the `record` and `saved` read from that."""

    def __init__(self, file):
        self.file, self.record = file, npz.from_bytes(file)
        self.saved = SavedModel("trained", self.record)
        super().__init__(json.loads(json.dumps(self.saved.summary(), allow_nan=False)))


def train(table, test_file=None, **fields):
    """The summary of a training that must succeed. A table is a path, bytes, text or a pandas frame."""
    with TemporaryDirectory() as folder:
        path, test_path = Path(folder, "rows"), None
        path.write_bytes(as_bytes(table))
        if test_file is not None:
            test_path = Path(folder, "test_rows")
            test_path.write_bytes(as_bytes(test_file))
        record = recipe.train(path, TrainFields.parse(as_form(fields)), Limits(), test_path)
    return Summary(npz.to_bytes(record))


def refusal(table, test_file=None, **fields):
    """The problem of a training that must be refused."""
    with pytest.raises(InvalidInput) as caught:
        train(table, test_file, **fields)
    return {"code": caught.value.code, "detail": caught.value.detail}


def ask(path, summary, features, **more):
    """The answer to `/predict` or `/predict_proba`. Its warnings have a message, but no code."""
    method, key = {
        "/predict": (summary.saved.predict, "predictions"),
        "/predict_proba": (summary.saved.predict_proba, "probabilities"),
    }[path]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LogitdWarning)
        entries = method(features, **more)
    return {key: entries, "warnings": [{"message": str(warning.message)} for warning in caught]}


def trained(frame, **fields):
    """The record of a model of the column y."""
    return train(frame, **{"target": "y"} | fields).record


def unpacked(file):
    """The arrays of a model's file."""
    with np.load(io.BytesIO(file)) as arrays:
        return dict(arrays)


def packed(arrays, save=np.savez):
    save(file := io.BytesIO(), **arrays)
    return file.getvalue()


def as_first_release(record):
    """Without what later releases add to the file's `meta`."""
    arrays = unpacked(npz.to_bytes(record))
    del arrays["supplement"]
    return npz.from_bytes(packed(arrays))
