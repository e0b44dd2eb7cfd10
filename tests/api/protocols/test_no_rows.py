"""A batch of no rows gets outputs of no rows. Pipelines send such batches after a filter."""

import io

import polars as pl
import pytest
from harness import CHURN, CUSTOMER


@pytest.fixture(scope="module")
def model(server):
    return server.train(CHURN, name="no-rows")["name"]


def parquet():
    pl.DataFrame([CUSTOMER]).clear().write_parquet(file := io.BytesIO())
    return file.getvalue()


def tensor(name, shape, datatype="FP64", binary=False):
    data = {"parameters": {"binary_data_size": 0}} if binary else {"data": []}
    return {"name": name, "shape": shape, "datatype": datatype} | data


@pytest.mark.parametrize(
    "inputs",
    [
        [tensor("rows", [0, 4])],
        [tensor("rows", [0])],
        [tensor("rows", [0, 4], binary=True)],
        [tensor("rows", [0, 4], "BYTES", binary=True)],
        [tensor(name, [0, 1]) for name in CUSTOMER],
    ],
)
def test_v2(server, model, inputs):
    reply = server.post(f"/v2/models/{model}/infer", json={"inputs": inputs})
    assert reply.status_code == 200, reply.text
    assert [(output["shape"], output["data"]) for output in reply.json()["outputs"]] == [
        ([0, 1], []),
        ([0, 2], []),
    ]


@pytest.mark.parametrize("shape", [[0, 3], [4, 0]])
def test_v2_still_checks_the_width(server, model, shape):
    assert server.post(f"/v2/models/{model}/infer", json={"inputs": [tensor("x", shape)]}).status_code == 400


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize(
    "body",
    [
        {"json": {"dataframe_records": []}},
        {"json": {"dataframe_split": {"columns": list(CUSTOMER), "data": []}}},
        {"json": {"instances": []}},
        {"json": {"inputs": {name: [] for name in CUSTOMER}}},
        {"content": ",".join(CUSTOMER) + "\n", "headers": {"content-type": "text/csv"}},
        {"content": parquet(), "headers": {"content-type": "application/vnd.apache.parquet"}},
    ],
)
def test_mlflow(server, model, method, body):
    reply = server.post("/invocations", params={"model": model, "predict_method": method}, **body)
    assert (reply.status_code, reply.json()) == (200, {"predictions": []})
    assert server.get(f"/models/{model}/drift").json()["rows"] == 0
