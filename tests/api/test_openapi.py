"""A client that openapi-python-client generates is whole, is well named, and works."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import CHURN, CUSTOMER


@pytest.fixture(scope="module")
def generated(server, setting, tmp_path_factory):
    """The package's folder."""
    folder, programs = tmp_path_factory.mktemp("generated"), Path(setting("LOGITD_TEST_CLIENTS")).parent
    (folder / "openapi.json").write_bytes(server.get("/openapi.json").content)
    command = [programs / "openapi-python-client", "generate", "--path", "openapi.json", "--meta", "none"]
    env = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}  # where it finds ruff
    done = subprocess.run(
        [*command, "--fail-on-warning"], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "logitd_client"


def test_every_operation_is_there_with_a_plain_name_and_its_503(server, generated):
    paths = server.get("/openapi.json").json()["paths"]
    operations = [operation for methods in paths.values() for operation in methods.values()]
    modules = {path.stem: path.read_text() for path in generated.glob("api/*/[a-z]*.py")}
    assert sorted(modules) == sorted(operation["operationId"] for operation in operations)
    assert [name for name, code in modules.items() if "status_code == 503" not in code] == ["health"]
    names = [path.stem for path in generated.rglob("[a-z]*") if path.suffix != ".pyc"]
    assert [name for name in names if re.search(r"type_\d|response_|_(get|post|put)\b|^._", name)] == []
    assert {"predict_proba", "infer_version", "problem", "row", "train_body"} <= set(names)


def test_it_trains_and_predicts(server, generated, setting, name):
    script = Path(__file__).with_name("generated_client.py")
    env = os.environ | {"PYTHONPATH": str(generated.parent), "NO_PROXY": "127.0.0.1"}
    command = [setting("LOGITD_TEST_CLIENTS"), script, server.url, CHURN, name]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answers, wanted = json.loads(done.stdout), server.train(CHURN, name=name, activate=False)

    assert answers["first"]["coefficients"] == wanted["coefficients"]
    assert answers["job"]["result"]["params"]["expand"] == "bins"
    assert answers["one_row"]["predictions"] == answers["one_list"]["predictions"] == ["yes"]
    assert (
        answers["rows"]["probabilities"]
        == 2 * server.ask("/predict_proba", wanted, CUSTOMER)["probabilities"]
    )
    assert answers["intervals"] == server.ask("/predict_proba", answers["first"], CUSTOMER, interval=True) | {
        "class": "Probabilities"
    }
    assert answers["study"] == server.get(f"/models/{name}@3/coefficients").json() | {"class": "Coefficients"}
    assert answers["compared"]["comparison"]["model"] == f"{name}@2"
    assert answers["scored"] == server.upload("/score", CHURN, model=name).text
    assert bytes.fromhex(answers["exported"]) == server.get(f"/models/{name}/export").content
    problems = {
        key: a["code"] for key, a in answers.items() if isinstance(a, dict) and a["class"] == "Problem"
    }
    assert problems == {"refusal": "wrong_row_length"}
