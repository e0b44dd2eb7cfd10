"""GET /models/{ref}/export: its files, and what it refuses."""

import io
import os

import numpy as np
import pandas as pd
import pytest
from harness import serving
from runtimes import export


def test_sql_too_long_to_use_is_refused(server):
    rng = np.random.default_rng(8)
    frame = (
        pd.DataFrame(rng.normal(size=(600, 30))).add_prefix("x").assign(y=[f"c{i}" for i in range(60)] * 10)
    )
    summary = server.train(frame, name="exports", target="y")
    assert "of_class" in server.get(f"/models/{summary['model']}/export?format=sql").json()["detail"]
    assert export(server, summary, format="sql", of_class="c7").text


def test_npz_is_the_stored_file(server, flowers):
    reply = export(server, flowers[0])
    assert reply.headers["content-disposition"] == 'attachment; filename="flowers-1.npz"'
    assert reply.content == (server.models / "flowers" / "1.npz").read_bytes()
    assert np.load(io.BytesIO(reply.content), allow_pickle=False)["theta"].shape == (3, 4)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("format=pmml", "'npz', 'onnx', 'sql' or 'html'"),
        ("format=onnx&output=label", "only to format=sql"),
        ("format=sql&output=label&of_class=1", "only to output=probability"),
        ("format=sql&of_class=9", "The classes are '0', '1', '2'"),
        ("fromat=sql", "Did you mean format?"),
    ],
)
def test_refusals(server, flowers, query, words):
    reply = server.get(f"/models/flowers/export?{query}")
    assert reply.status_code == 422
    assert words in reply.json()["detail"]


def test_without_the_onnx_extra(server, flowers, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['onnx'] = None\n")
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    env = {"PYTHONPATH": os.pathsep.join(paths), "LOGITD_MODELS": str(server.models)}
    with serving(tmp_path, env=env) as bare:
        assert "onnx extra" in bare.get("/models/flowers/export?format=onnx").json()["detail"]
        assert export(bare, flowers[0], format="sql").text
