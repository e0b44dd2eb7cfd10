import json
import os

import numpy as np
import pandas as pd
import pytest
from harness import CHURN

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported


@pytest.fixture(scope="session")
def setting():
    """Reads an environment variable that a test needs. Without it the test is skipped, except in CI."""

    def read(name):
        if name not in os.environ and not os.environ.get("CI"):
            pytest.skip(f"{name} is not set")
        return os.environ[name]

    return read


@pytest.fixture(scope="session")
def native(server):
    """The labels and probabilities that the service's own routes give for a frame."""

    def ask(summary, frame):
        cells = frame.astype(object).where(frame.notna(), None)
        rows = json.loads(json.dumps(cells.to_dict("records"), default=str))
        labels = server.ask("/predict", summary, rows)["predictions"]
        return labels, np.array(server.ask("/predict_proba", summary, rows)["probabilities"])

    return ask


@pytest.fixture(scope="session")
def churn(server):
    """A model with a text column, and rows for it with gaps and an unseen level."""
    frame = pd.read_csv(CHURN).drop(columns=["customer_id", "churned"]).head(40)
    frame.loc[1, "plan"], frame.loc[2, "plan"] = "für immer", None
    return server.train(CHURN, name="ecosystem-churn"), frame


@pytest.fixture(scope="session")
def flowers(server):
    """A model of three numeric features and three numbered classes, and rows for it with a gap."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
    summary = server.train(
        frame.assign(y=(frame + rng.gumbel(size=(200, 3))).to_numpy().argmax(1)), name="flowers"
    )
    frame.loc[3, "b"] = np.nan
    return summary, frame.head(30)
