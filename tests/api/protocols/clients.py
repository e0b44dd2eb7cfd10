"""Asks a server through other projects' own clients, and prints what they decoded as JSON.

Runs in the environment of requirements.txt: python clients.py PORT MODEL FRAME.csv
"""

import json
import sys

import numpy as np
import pandas as pd
import requests
import tritonclient.http as triton
from mlflow.pyfunc.scoring_server.client import ScoringServerClient
from mlserver.codecs import NumpyCodec, NumpyRequestCodec, PandasCodec, StringCodec
from mlserver.types import InferenceResponse, MetadataModelResponse, MetadataServerResponse
from packaging.version import Version
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


def through_triton(port, model, arrays):
    inputs = []
    for name, array in arrays.items():
        inputs.append(triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array)
    with triton.InferenceServerClient(f"127.0.0.1:{port}") as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready(model, "1")
        assert not client.is_model_ready("absent")
        assert client.get_model_metadata(model)["versions"] == ["1"]
        try:
            client.infer("absent", inputs)
        except InferenceServerException as error:
            refusal = error.message()
        result = client.infer(model, inputs)
        for algorithm in ("gzip", "deflate"):
            compressed = client.infer(model, inputs, request_compression_algorithm=algorithm)
            assert np.array_equal(compressed.as_numpy("predict_proba"), result.as_numpy("predict_proba"))
    assert "binary_data_size" in result.get_output("predict_proba")["parameters"]
    labels = [
        label.decode() if isinstance(label, bytes) else label
        for label in result.as_numpy("predict").ravel().tolist()
    ]
    return {"labels": labels, "probabilities": result.as_numpy("predict_proba").tolist(), "refusal": refusal}


def through_mlserver(port, model, request):
    url = f"http://127.0.0.1:{port}/v2"
    MetadataServerResponse.model_validate_json(requests.get(url).content)
    MetadataModelResponse.model_validate_json(requests.get(f"{url}/models/{model}").content)
    reply = requests.post(f"{url}/models/{model}/infer", json=request.model_dump())
    assert reply.status_code == 200, reply.text
    labels, probabilities = InferenceResponse.model_validate_json(reply.content).outputs
    is_text = labels.datatype == "BYTES"
    return {
        "labels": StringCodec.decode_output(labels)
        if is_text
        else NumpyCodec.decode_output(labels).ravel().tolist(),
        "probabilities": NumpyCodec.decode_output(probabilities).tolist(),
    }


def through_mlflow(port, model, data):
    client = ScoringServerClient("127.0.0.1", port)
    client.ping()
    assert Version(client.get_version()).major >= 2  # which has these payloads
    return {
        "labels": client.invoke(data, {"model": model}).get_predictions("ndarray").tolist(),
        "probabilities": client.invoke(data, {"model": model, "predict_method": "predict_proba"})[
            "predictions"
        ],
    }


def ask(port, model, frame):
    is_numeric = {name: pd.api.types.is_numeric_dtype(cells) for name, cells in frame.items()}
    columns = {
        name: cells.to_numpy() if is_numeric[name] else cells.fillna("").to_numpy(object)
        for name, cells in frame.items()
    }
    filled = pd.DataFrame(columns)  # MLServer's codec fails on a text column with NaN
    answers = {
        "triton columns": through_triton(port, model, {name: a[:, None] for name, a in columns.items()}),
        "mlserver frame": through_mlserver(port, model, PandasCodec.encode_request(filled, use_bytes=False)),
        "mlserver objects": through_mlserver(
            port, model, PandasCodec.encode_request(filled.astype(object), use_bytes=False)
        ),
        "mlflow frame": through_mlflow(port, model, frame),
        "mlflow columns": through_mlflow(port, model, columns),
    }
    if all(is_numeric.values()):
        matrix = frame.to_numpy(np.float64)
        answers["triton matrix"] = through_triton(port, model, {"input__0": matrix})
        answers["mlserver matrix"] = through_mlserver(port, model, NumpyRequestCodec.encode_request(matrix))
        answers["mlflow matrix"] = through_mlflow(port, model, matrix)
    return answers


if __name__ == "__main__":
    port, model, path = sys.argv[1:]
    json.dump(ask(port, model, pd.read_csv(path, float_precision="round_trip")), sys.stdout)
