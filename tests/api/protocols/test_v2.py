"""The Open Inference Protocol on the wire."""

import json
import struct

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

LENGTH = "Inference-Header-Content-Length"
ROW = {"name": "x", "shape": [1, 3], "datatype": "FP64", "data": [1, 2, 3]}


def binary(name, array):
    """A tensor's description and its bytes."""
    if array.dtype.kind in "OU":
        datatype, data = (
            "BYTES",
            b"".join(struct.pack("<I", len(t.encode())) + t.encode() for t in array.flat),
        )
    else:
        datatype, data = array.dtype.name.replace("float", "fp").upper(), array.tobytes()
    size = {"binary_data_size": len(data)}
    return {"name": name, "shape": array.shape, "datatype": datatype, "parameters": size}, data


def infer(server, summary, *tensors, **more):
    pairs = [tensor if isinstance(tensor, tuple) else (tensor, b"") for tensor in tensors]
    head = json.dumps({"inputs": [tensor for tensor, _ in pairs], **more}).encode()
    tail = b"".join(data for _, data in pairs)
    path = f"/v2/models/{summary['name']}/versions/{summary['version']}/infer"
    return server.post(path, content=head + tail, headers={LENGTH: str(len(head))} if tail else {})


def answers(reply):
    assert reply.status_code == 200, reply.text
    labels, probabilities = reply.json()["outputs"]
    assert labels["shape"] == [len(labels["data"]), 1]
    return labels["data"], np.reshape(probabilities["data"], probabilities["shape"])


def assert_same(ours, theirs):
    assert ours[0] == theirs[0]
    assert_array_equal(ours[1], theirs[1])


def warning_codes(reply):
    return [warning["code"] for warning in json.loads(reply.json()["parameters"]["warnings"])]


def test_metadata(server, churn):
    name = churn[0]["name"]
    assert server.get("/v2").json() == server.get("/v2/").json()
    assert server.get("/v2").json()["extensions"] == ["binary_tensor_data"]
    assert server.get(f"/v2/models/{name}/ready").json() == {"name": name, "ready": True}
    metadata = server.get(f"/v2/models/{name}/versions/1").json()
    assert [(tensor["name"], tensor["datatype"], tensor["shape"]) for tensor in metadata["outputs"]] == [
        ("predict", "BYTES", [-1, 1]),
        ("predict_proba", "FP64", [-1, 2]),
    ]
    assert [tensor["datatype"] for tensor in metadata["inputs"]] == ["FP64", "FP64", "FP64", "BYTES"]


def test_versions(server):
    for flip in (0, 1):
        server.train(
            pd.DataFrame({"x": np.linspace(-1, 1, 20), "y": np.repeat([flip, 1 - flip], 10)}), name="flip"
        )
    request = {"id": "42", "inputs": [{"name": "any", "shape": [2], "datatype": "FP32", "data": [-1, 1]}]}
    assert server.get("/v2/models/flip").json()["versions"] == ["1", "2"]
    for path, version, labels in [("flip", "2", [1, 0]), ("flip/versions/1", "1", [0, 1])]:
        reply = server.post(f"/v2/models/{path}/infer", json=request)
        assert (reply.json()["id"], reply.json()["model_version"], answers(reply)[0]) == (
            "42",
            version,
            labels,
        )
    assert server.post("/v2/models/flip/versions/3/infer", json=request).status_code == 404


def test_a_matrix_flat_nested_or_binary(server, flowers, native):
    summary, frame = flowers
    matrix, head = frame.to_numpy(), {"name": "x", "shape": frame.shape, "datatype": "FP64"}
    for tensor in (
        head | {"data": matrix.tolist()},
        head | {"data": matrix.ravel().tolist()},
        binary("x", matrix),
    ):
        reply = infer(server, summary, tensor)
        assert_same(answers(reply), native(summary, frame))
        assert warning_codes(reply) == ["unexpected_missing"]
    assert_same(answers(infer(server, summary, binary("x", matrix[0]))), native(summary, frame.head(1)))


def test_a_large_matrix(server, flowers, native):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 3)), columns=["a", "b", "c"])
    assert_same(answers(infer(server, flowers[0], binary("x", frame.to_numpy()))), native(flowers[0], frame))


@pytest.mark.parametrize("dtype", "? u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8".split())  # noqa: SIM905
def test_every_datatype(server, flowers, native, dtype):
    matrix = np.array([[0, 1, 100], [7, 0, -1]]).astype(dtype)
    frame = pd.DataFrame(matrix.astype(float), columns=["a", "b", "c"])
    assert_same(answers(infer(server, flowers[0], binary("x", matrix))), native(flowers[0], frame))


def test_columns_in_any_order_binary_and_json_mixed(server, churn, native):
    summary, frame = churn
    calls = {
        "name": "Support_Calls",
        "shape": [40],
        "datatype": "INT64",
        "data": frame.support_calls.tolist(),
    }
    reply = infer(
        server,
        summary,
        binary("plan", frame.plan.fillna("").to_numpy(object)),
        calls,
        binary("spare", np.zeros(40)),
        *(binary(name, frame[[name]].to_numpy()) for name in ("monthly_fee", "months")),
    )
    assert_same(answers(reply), native(summary, frame))
    assert warning_codes(reply) == ["extra_feature", "unseen_level"]


def test_a_matrix_of_text(server, churn, native):
    summary, frame = churn
    matrix = frame.astype(object).fillna("").map(str).to_numpy(object)
    assert_same(answers(infer(server, summary, binary("rows", matrix))), native(summary, frame))


def test_float32_levels_and_markers(server, native):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"dose": rng.choice([0.1, 0.7, 3, np.nan], 99), "x": rng.choice([-99.9, 1, 2.5], 99)}
    )
    summary = server.train(
        frame.assign(y=rng.integers(2, size=99)), categorical="dose", missing=-99.9, name="f32"
    )
    reply = infer(server, summary, binary("m", frame.to_numpy(np.float32)))
    assert_same(answers(reply), native(summary, frame))
    assert "parameters" not in reply.json()


def test_dates_are_text(server, native):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40).astype(str)})
    summary = server.train(frame.assign(y=[0, 0, 0, 1] * 5 + [1, 1, 0, 1] * 5), features="day", name="days")
    assert_same(
        answers(infer(server, summary, binary("day", frame.to_numpy(object)))), native(summary, frame)
    )
    assert "Send a date" in infer(server, summary, binary("day", np.ones(2))).json()["error"]


def test_an_output_flag_wins_over_the_request_flag(server, flowers):
    plain = answers(infer(server, flowers[0], ROW))
    outputs = [{"name": "predict_proba"}, {"name": "predict", "parameters": {"binary_data": False}}]
    reply = infer(server, flowers[0], ROW, outputs=outputs, parameters={"binary_data_output": True})
    end = int(reply.headers[LENGTH])
    probabilities, labels = json.loads(reply.content[:end])["outputs"]
    assert (probabilities["parameters"], labels["datatype"]) == ({"binary_data_size": 24}, "INT64")
    assert_same((labels["data"], [np.frombuffer(reply.content[end:], "<f8")]), plain)


def test_threshold(server, churn):
    row = {"name": "row", "shape": [1, 4], "datatype": "BYTES", "data": [3, 79.5, 4, "monthly"]}
    labels = [answers(infer(server, churn[0], row, parameters={"threshold": t}))[0] for t in (0, 1)]
    assert labels == [["yes"], ["no"]]


def sized(datatype, data, size=None):
    parameters = {"binary_data_size": len(data) if size is None else size}
    return {"name": "x", "shape": [1, 3], "datatype": datatype, "parameters": parameters}, data


def column(name, *data):
    return {"name": name, "shape": [len(data), 1], "datatype": "FP64", "data": data}


@pytest.mark.parametrize(
    ("tensors", "more", "words"),
    [
        ([], {}, "inputs: List should have at least 1"),
        ([ROW | {"datatype": "FP8"}], {}, "inputs.0.datatype"),
        ([ROW | {"shape": [-1, 3]}], {}, "inputs.0.shape.0"),
        ([ROW | {"shape": [10**30, 3]}], {}, "has 3 elements"),
        ([ROW | {"shape": [3, 1]}], {}, "takes [rows, 3]: 'a', 'b', 'c'"),
        ([ROW | {"shape": [2, 3], "data": [[1, 2], [3, 4, 5, 6]]}], {}, "in row 0"),
        ([ROW | {"data": None}], {}, "either data or"),
        ([ROW | {"data": [1, "two", 3]}], {}, "'two' for 'b'"),
        ([ROW | {"data": [1, 2, [3]]}], {}, "nested list for 'c'"),
        ([ROW | {"data": [1, 2, 10**400]}], {}, "for 'c'"),
        ([ROW | {"data": ["{", "1", "2"], "parameters": {"content_type": "pd_json"}}], {}, "is not pd_json"),
        ([binary("x", np.array([[1, 2, 3], [4, np.inf, 6]]))], {}, "Row 1 of features has 'inf' for 'b'"),
        ([binary("x", np.array([[1e200, 2, 3]]))], {}, "for 'a'"),
        ([sized("FP64", bytes(16))], {}, "has 16 bytes"),
        ([sized("FP64", bytes(16), 24)], {}, "only 16 bytes are left"),
        ([sized("FP64", bytes(32), 24)], {}, "last 8 bytes"),
        ([sized("BYTES", b"\xff" * 12)], {}, "4-byte length"),
        ([sized("BYTES", bytes(8) + b"\1\0\0\0\xff")], {}, "UTF-8"),
        ([column("a", 1)], {}, "lacks 'b', 'c'"),
        ([column("a", 1), column("b", 1), column("c", 1, 2)], {}, "equally many rows"),
        ([column("a", 1), column("a", 1), column("b", 1), column("c", 1)], {}, "named 'a'"),
        ([ROW], {"outputs": [{"name": "logits"}]}, "'predict' or 'predict_proba'"),
        ([ROW], {"outputs": [{"name": "predict", "parameters": {"classification": 2}}]}, "classification"),
        ([ROW], {"parameters": {"threshold": 0.2}}, "applies to two classes"),
    ],
)
def test_refusals(server, flowers, tensors, more, words):
    reply = infer(server, flowers[0], *tensors, **more)
    assert (reply.status_code, list(reply.json())) == (400, ["error"])
    assert words in reply.json()["error"]


@pytest.mark.parametrize(
    ("body", "headers", "words"),
    [
        (b"[]", {}, "The body"),
        (b"\xff", {}, "as JSON"),
        (b"{}", {LENGTH: "3"}, LENGTH),
        (b"{}", {LENGTH: "-1"}, LENGTH),
        (b"{}", {"Content-Encoding": "gzip"}, "uncompressed"),
    ],
)
def test_unreadable_bodies(server, flowers, body, headers, words):
    reply = server.post("/v2/models/flowers/infer", content=body, headers=headers)
    assert reply.status_code == 400
    assert words in reply.json()["error"]
