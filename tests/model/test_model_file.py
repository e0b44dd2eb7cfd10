import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER

from logitd.model.file import archive, npz

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.fixture(scope="module", params=["binary", "multiclass"])
def old_file(request):
    return FORMAT_1 / f"{request.param}.npz"


@pytest.fixture(scope="module")
def arrays(server):
    summary = server.train(CHURN, name="to-export", expand="splines+interactions", C=1, clip=0.01)
    with np.load(server.models / "to-export" / f"{summary['version']}.npz") as file:
        return dict(file)


def packed(arrays, save=np.savez):
    buffer = io.BytesIO()
    save(buffer, **arrays)
    return buffer.getvalue()


def with_meta(arrays, path, value):
    meta = node = json.loads(arrays["meta"].item())
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = value
    return arrays | {"meta": np.array(json.dumps(meta))}


def test_format_1_opens_with_the_same_predictions(server, name, old_file):
    expected = json.loads(old_file.with_suffix(".json").read_text())
    summary = server.upload("/models", old_file, name=name).json()
    answer = server.ask("/predict_proba", summary, expected["features"])
    np.testing.assert_allclose(answer["probabilities"], expected["probabilities"], rtol=1e-12)
    assert server.ask("/predict", summary, expected["features"])["predictions"] == expected["predictions"]
    for view in ("coefficients", "history", "drift"):
        assert server.get(f"/models/{name}/{view}").status_code == 200


def test_an_export_comes_back_as_the_same_model(server, name):
    original = server.train(CHURN, name=name)
    exported = server.get(f"/models/{name}/export", params={"format": "npz"}).content
    reply = server.upload("/models", exported, name=name, activate=False)
    assert (reply.status_code, reply.headers["location"]) == (201, f"/models/{name}@2")
    assert reply.json() == original | {"model": f"{name}@2", "version": 2, "live": False}
    first, second = (server.ask("/predict_proba", summary, CUSTOMER) for summary in (original, reply.json()))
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


def test_a_changed_byte_never_changes_a_model(arrays):
    data, rng = packed(arrays), random.Random(0)
    original, refused = npz.to_bytes(npz.from_bytes(data)), 0
    for position in [*rng.sample(range(len(data)), 100), *range(len(data) - 600, len(data))]:
        changed = bytearray(data)
        changed[position] ^= 1 << rng.randrange(8)
        try:
            assert npz.to_bytes(npz.from_bytes(bytes(changed))) == original
        except npz.Unsound:
            refused += 1
    assert refused > 100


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
            assert not [(path, value, own.url) for own in replies if own.status_code == 500]
    assert accepted


def test_numpy_reads_a_file_whose_text_is_written_in_pieces_and_compressed(monkeypatch, old_file):
    monkeypatch.setattr(archive, "_PIECE", 101)
    record = npz.load(old_file)
    plain = npz.to_bytes(record)
    monkeypatch.setattr(npz, "_MANY_TERMS", 1)
    compressed = npz.to_bytes(record)
    assert len(compressed) < len(plain)
    assert npz.to_bytes(npz.from_bytes(compressed)) == compressed
    with np.load(io.BytesIO(compressed)) as ours, np.load(old_file) as theirs:
        for name in ("theta", "terms", "classes"):
            np.testing.assert_array_equal(ours[name], theirs[name], strict=True)
        assert json.loads(ours["meta"].item()) == json.loads(theirs["meta"].item())
