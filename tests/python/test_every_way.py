"""Each kind of model is the same, and answers the same, over HTTP, in Python and on the command line."""

import io
import json

import jsonschema_rs
import numpy as np
import pandas as pd
import pytest
from studies import GRADES, study
from typer.testing import CliRunner

import logitd
from logitd.cli import app

ROWS = study(0)
KINDS = {
    "interactions": {"target": "y", "interactions": ["age:sex", "dose:site"], "penalty": "none"},
    "offset": {"target": "y", "offset_column": "exposure", "penalty": "firth"},
    "trials": {"target": "hits", "trials_column": "n", "columns": {"dose": {"missing": [0.5]}}},
    "ordinal": {"target": "grade", "order": GRADES.split(","), "weight_column": "copies"},
    "classes": {"target": "kind", "group_column": "clinic", "penalty": "none"},
    "scorecard": {
        "target": "y",
        "expand": "bins",
        "points": [500, 20, 40],
        "columns": {"age": {"cuts": [40, 60], "trend": "up"}, "dose": {"special": [1]}},
    },
}


def as_text(value):
    if isinstance(value, dict):
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, list) else value


def command(*arguments, **fields):
    options = (f"--{name.replace('_', '-')}={as_text(value)}" for name, value in fields.items())
    done = CliRunner().invoke(app, [*map(str, arguments), *options], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    ROWS.to_csv(file := tmp_path_factory.mktemp("every_way") / "study.csv", index=False)
    return file


@pytest.fixture(scope="module", params=KINDS)
def fields(request):
    return KINDS[request.param] | {"name": f"way-{request.param}", "features": ["age", "dose", "sex", "site"]}


@pytest.fixture(scope="module")
def summary(server, path, fields):
    return server.train(path, **{name: as_text(value) for name, value in fields.items()})


@pytest.fixture(params=["client", "saved"])
def predictor(request, server, summary):
    if request.param == "saved":
        yield logitd.load(summary["model"], server.models)
    else:
        with logitd.Client(server.url, model=summary["model"]) as client:
            yield client


@pytest.fixture(params=["url", "models"])
def place(request, server):
    """The option that sends a command to the service, or to its store."""
    return {request.param: getattr(server, request.param)}


@pytest.fixture(scope="module")
def explained(server, summary):
    """A scorecard has no intervals."""
    rows = ROWS[[feature["name"] for feature in summary["features"]]].to_dict("records")
    return server.ask("/explain", summary, rows, interval=summary["params"]["expand"] != "bins")


def test_training(server, path, fields, summary, tmp_path):
    with logitd.Client(server.url) as client:
        others = [client.train(ROWS, **fields)]
    for place in ({"url": server.url}, {"models": tmp_path}):
        others.append(json.loads(command("train", path, "--json", **fields, **place)))
    for other in others:
        assert (other["coefficients"], other["metrics"]) == (summary["coefficients"], summary["metrics"])


def test_openapi_declares_every_key_of_the_reports(server, path, summary):
    document, model = server.get("/openapi.json").json(), summary["model"]
    for shape in document["components"]["schemas"].values():
        if "properties" in shape:
            shape["additionalProperties"] = False
    rival = {"against": model} if len(summary["classes"]) == 2 else {}
    for shape, reply in {
        "Coefficients": server.get(f"/models/{model}/coefficients"),
        "DriftView": server.get(f"/models/{model}/drift"),
        "Metrics": server.get("/metrics", params={"model": model}),
        "FileMetrics": server.upload("/metrics", path, model=model, **rival),
    }.items():
        schema = {"$ref": f"#/components/schemas/{shape}", "components": document["components"]}
        jsonschema_rs.validate(schema, reply.json())


def test_reports_in_python(server, path, summary, predictor):
    for view in ("coefficients", "effects", "schema"):
        assert getattr(predictor, view)() == server.get(f"/models/{summary['model']}/{view}").json()
    report = server.get(f"/models/{summary['model']}/export?format=html").content
    assert predictor.exported(format="html") == report
    assert predictor.metrics(ROWS) == server.upload("/metrics", path, model=summary["model"]).json()


def test_predictions_in_python(path, predictor, explained):
    interval = "intervals" in explained
    assert predictor.explain(ROWS, interval=interval) | {"warnings": []} == explained
    for rows in (ROWS, pd.concat([ROWS] * 4), path) if interval else ():
        for name, found in predictor.predict_proba(rows, interval=True).items():
            np.testing.assert_allclose(found[: len(ROWS)], explained[name], rtol=1e-9)


def test_the_command_line(server, path, summary, explained, place):
    model, flags = summary["model"], ["--interval"] * ("intervals" in explained)
    scored = json.loads(command("predict", path, "--json", *flags, model=model, reasons=4, **place))
    assert scored["predictions"] == explained["predictions"]
    assert (scored["reasons"], scored.get("points")) == (explained["reasons"], explained.get("points"))
    np.testing.assert_allclose(scored.get("intervals", []), explained.get("intervals", []), rtol=1e-9)
    written = pd.read_csv(io.StringIO(command("predict", path, *flags, model=model, **place)))
    assert written.columns[-1].endswith("_high") == bool(flags)
    measured = server.upload("/metrics", path, model=model).json()
    assert json.loads(command("evaluate", path, "--json", model=model, **place)) == measured
    assert f"{measured['log_loss']:.3f}" in command("evaluate", path, model=model, **place)
    report = server.get(f"/models/{model}/export?format=html").text
    assert command("models", "export", model, format="html", **place) == report
    assert "age" in command("models", "show", model, **place)
