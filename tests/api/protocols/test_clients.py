"""Triton's, MLServer's and MLflow's own client code gets the answers of the native routes."""

import json
import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "NO_PROXY": "127.0.0.1"}


@pytest.fixture
def check(server, setting, native, tmp_path):
    def run(summary, frame):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        script, port = Path(__file__).with_name("clients.py"), str(server.base_url.port)
        command = [setting("LOGITD_TEST_CLIENTS"), script, port, summary["name"], tmp_path / "rows.csv"]
        done = subprocess.run(command, env=os.environ | QUIET, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        answers, (labels, probabilities) = json.loads(done.stdout), native(summary, frame)
        for client, answer in answers.items():
            assert answer["labels"] == labels, client
            assert_array_equal(answer["probabilities"], probabilities, client)
        assert "'absent' is not there" in answers["triton columns"]["refusal"]
        return list(answers)

    return run


def test_a_frame_with_text_and_gaps(check, churn):
    assert len(check(*churn)) == 5


def test_a_matrix(check, flowers):
    assert len(check(*flowers)) == 8


def test_titanic(check, server, real_data):
    summary = server.train(real_data / "titanic.csv", name="clients-titanic", target="Survived")
    assert check(summary, pd.read_csv(real_data / "titanic.csv"))
