"""POST /models, which takes a model's file."""

import io
import json
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER, ROOT
from trained import packed, train, unpacked


@pytest.fixture(scope="module", params=["binary", "multiclass"])
def old_file(request):
    return ROOT / "tests" / "model" / "format1" / f"{request.param}.npz"


@pytest.fixture(scope="module")
def arrays():
    return unpacked(train(CHURN, expand="splines+interactions", C=1, clip=0.01).file)


def with_meta(arrays, path, value, array="meta"):
    """With `value` at `path` in the JSON that `array` holds."""
    meta = node = json.loads(arrays[array].item())
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = value
    return arrays | {array: np.array(json.dumps(meta))}


def test_format_1_opens_with_the_same_predictions(server, name, old_file):
    expected = json.loads(old_file.with_suffix(".json").read_text())
    summary = server.upload("/models", old_file, name=name).json()
    answer = server.ask("/predict_proba", summary, expected["features"])
    np.testing.assert_allclose(answer["probabilities"], expected["probabilities"], rtol=1e-12)
    assert server.ask("/predict", summary, expected["features"])["predictions"] == expected["predictions"]
    for view in ("coefficients", "history", "drift"):
        assert server.get(f"/models/{name}/{view}").status_code == 200


@pytest.mark.parametrize("fields", [{}, {"weight_column": "support_calls"}], ids=["plain", "weighted"])
def test_an_export_comes_back_as_the_same_model(server, name, fields):
    original = server.train(CHURN, name=name, **fields)
    exported = server.get(f"/models/{name}/export", params={"format": "npz"}).content
    reply = server.upload("/models", exported, name=name, activate=False)
    assert (reply.status_code, reply.headers["location"]) == (201, f"/models/{name}@2")
    assert reply.json() == original | {"model": f"{name}@2", "version": 2, "live": False}
    row = {feature["name"]: CUSTOMER[feature["name"]] for feature in original["features"]}
    first, second = (server.ask("/predict_proba", summary, row) for summary in (original, reply.json()))
    assert first["probabilities"] == second["probabilities"]


def test_a_recompressed_file_is_accepted(server, name, arrays):
    assert server.upload("/models", packed(arrays, np.savez_compressed), name=name).status_code == 201


def boastful(arrays):
    """Its theta declares terabytes."""
    buffer = io.BytesIO(packed({key: array for key, array in arrays.items() if key != "theta"}))
    with zipfile.ZipFile(buffer, "a") as zipped, zipped.open("theta.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    return buffer.getvalue()


UNSOUND = {
    "not an .npz": lambda a: CHURN.read_bytes(),
    "cut short": lambda a: packed(a)[:-100],
    "no array meta": lambda a: packed({"theta": a["theta"]}),
    "objects other than": lambda a: packed(a | {"theta": np.array([{}], object)}),
    "not the size that it declares": boastful,
    "over the limit": lambda a: packed(a | {"padding": np.zeros(10**7)}, np.savez_compressed),
    "theta is not finite": lambda a: packed(a | {"theta": a["theta"] * np.nan}),
    "theta has the wrong shape": lambda a: packed(a | {"theta": a["theta"][1:]}),
    "scores overflow": lambda a: packed(a | {"theta": np.full_like(a["theta"], 1e308)}),
    "history_losses has the wrong": lambda a: packed(a | {"history_losses": np.zeros(0)}),
    "score counts": lambda a: packed(a | {"score_counts": -a["score_counts"]}),
    "later release": lambda a: packed(with_meta(a, ["format"], 3)),
    "omits a term": lambda a: packed(with_meta(a, ["omitted"], [-1])),
    "refers to no feature": lambda a: packed(with_meta(a, ["encoding", "products", 0, 0, "feature"], 99)),
    "knots do not rise": lambda a: packed(with_meta(a, ["encoding", "features", 0, "knots"], [1, 1])),
    "threshold": lambda a: packed(with_meta(a, ["target", "threshold"], None)),
}


@pytest.mark.parametrize("cause", UNSOUND)
def test_an_unsound_file_is_refused_with_its_cause(server, name, arrays, cause):
    reply = server.upload("/models", UNSOUND[cause](arrays), name=name)
    assert (reply.status_code, reply.json()["code"]) == (422, "invalid_model")
    assert cause in reply.json()["detail"]
    assert not (server.models / name).exists()


@pytest.mark.parametrize("baseline", [{"edges": [*range(10)], "shares": [1] + [0] * 11}, {"shares": [2, 0]}])
def test_a_malformed_baseline_for_drift_is_refused(server, name, arrays, baseline):
    def upload(changes):
        baselines = {"0": [{"rows": 1, "edges": [], "shares": [1, 0]} | changes]}
        changed = with_meta(arrays, ["report", "profile", "baselines"], baselines, "supplement")
        return server.upload("/models", packed(changed), name=name)

    assert upload({}).status_code == 201
    assert upload(baseline).json()["code"] == "invalid_model"


def places(node, path=()):
    """Of a list, only the first two items."""
    children = (
        node.items() if isinstance(node, dict) else enumerate(node[:2]) if isinstance(node, list) else ()
    )
    for step, child in children:
        yield (*path, step)
        yield from places(child, (*path, step))


def test_no_route_fails_on_a_file_that_was_accepted(server, name, old_file):
    with np.load(old_file) as file:
        arrays = dict(file)
    rows = json.loads(old_file.with_suffix(".json").read_text())["features"]
    meta, rng, accepted = json.loads(arrays["meta"].item()), random.Random(1), 0
    table = pd.DataFrame(rows).assign(**{meta["target"]["name"]: meta["target"]["classes"][0]})
    oddities = [None, -1, 0, 10**30, 1e308, "", "x\0", [], {}, [[None]], True]
    changes = [(path, value) for path in places(meta) for value in oddities]
    for path, value in rng.sample(changes, 100):
        reply = server.upload("/models", packed(with_meta(arrays, path, value)), name=name, activate=True)
        assert reply.status_code in (201, 422), (path, value, reply.text)
        if reply.status_code == 201:
            accepted += 1
            views = ("coefficients", "history", "drift", "export?format=sql", "export?format=onnx")
            replies = [
                server.post(route, json={"model": name, "features": rows})
                for route in ("/predict", "/explain")
            ]
            replies += [server.upload(route, table, model=name) for route in ("/score", "/metrics")]
            replies += [server.get(f"/models/{name}/{view}") for view in views]
            replies += [server.get(f"/metrics?model={name}"), server.get(f"/v2/models/{name}")]
            assert not [(path, value, answer.url) for answer in replies if answer.status_code == 500]
    assert accepted
