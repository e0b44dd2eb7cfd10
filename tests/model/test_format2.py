"""Stored models of format 2 keep their answers."""

import json
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parent / "format2"


@pytest.mark.parametrize("kind", ["text", "sparse", "additive", "scorecard", "ordinal", "offset"])
def test_format_2_opens_with_the_same_answers(server, name, kind):
    path = FOLDER / f"{kind}.npz"
    with np.load(path) as arrays:
        assert json.loads(arrays["meta"].item())["format"] == 2
    expected = json.loads(path.with_suffix(".json").read_text())
    reply = server.upload("/models", path, name=name)
    assert reply.status_code == 201, reply.text

    answer = server.ask("/explain", reply.json(), expected["features"], interval="intervals" in expected)
    assert answer["predictions"] == expected["predictions"]
    assert answer.get("points") == expected.get("points")
    for key in expected.keys() & {"probabilities", "intervals"}:
        np.testing.assert_allclose(answer[key], expected[key], rtol=1e-10)
    for view in ("coefficients", "effects", "history", "drift", "schema", "export?format=html"):
        assert server.get(f"/models/{name}/{view}").status_code == 200
