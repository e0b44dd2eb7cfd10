"""Models of LIBSVM files, against scikit-learn."""

import io

import numpy as np
import pandas as pd
import pytest
from harness import codes
from made_data import libsvm_rows
from numpy.testing import assert_allclose
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from trained import refusal, train

from logitd.common.errors import InvalidInput


def optimum(file, **options):
    X, y = load_svmlight_file(io.BytesIO(file))
    return X, LogisticRegression(**{"solver": "newton-cg", "tol": 1e-11} | options).fit(X, y)


@pytest.mark.parametrize(("first", "n_classes"), [(0, 2), (1, 2), (1, 3)])
def test_every_door_gives_scikit_learns_answers(tmp_path, first, n_classes):
    (tmp_path / "rows").write_bytes(file := libsvm_rows(300, n_classes, first))
    summary, (X, theirs) = train(file, test_size=0, C=0.5), optimum(file, C=0.5)
    names, wanted = [f"x{index + first}" for index in range(X.shape[1])], theirs.predict_proba(X)
    assert [feature["name"] for feature in summary["features"]] == list(summary["coefficients"]) == names
    objects = [
        {name: value for name, value in zip(names, row, strict=True) if value} for row in X.toarray().tolist()
    ]
    pd.DataFrame(X.toarray(), columns=names).to_csv(tmp_path / "table", index=False)
    for rows in (
        tmp_path / "rows",
        tmp_path / "table",
        objects,
        X.toarray(),
        pd.DataFrame(X.toarray(), columns=names),
    ):
        assert_allclose(summary.saved.predict_proba(rows), wanted, atol=1e-6)
    answer = summary.saved.explain(objects[:20])
    assert [set(parts) for parts in answer["contributions"]] == list(map(set, objects[:20]))
    sums = [np.sum([answer["baseline"], *parts.values()], axis=0) for parts in answer["contributions"]]
    assert_allclose(sums, answer["log_odds"], atol=1e-10)


def test_an_index_that_training_lacked_has_no_effect(tmp_path):
    summary = train(libsvm_rows(300), b"1 3:1 99999999:4\n0 3:1 777:0\n")
    assert "unseen_index" in codes(summary)
    answer = summary.saved.explain([{"x3": 1}, {"X3": "1", "x777": 4, "x5": None, "id": 7}])
    assert answer["log_odds"][0] == answer["log_odds"][1]
    assert codes(answer) == ["extra_feature", "unseen_index"]


def test_a_long_rows_explanation_is_cut_and_adds_up():
    summary = train(libsvm_rows(300, n_columns=150), test_size=0)
    answer = summary.saved.explain({f"x{index}": 1 for index in range(1, 151)})
    [parts] = answer["contributions"]
    assert (len(parts), list(parts)[-1]) == (101, "(others)")
    assert answer["baseline"] + sum(parts.values()) == pytest.approx(answer["log_odds"][0])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([{"x1": 1}, {"x2": "many"}], "Row 1 of features has 'many' for 'x2'"),
        ([{"x2": 1e200}], "finite number"),
        ([{"age": 3}], "none of the model's features"),
        ([[1, 2]], "a list of 30 numbers"),
        ([{"x1": 1, "X1": 2}], "twice"),
    ],
)
def test_bad_rows_are_refused(rows, words):
    with pytest.raises(InvalidInput, match=words):
        train(libsvm_rows(100)).saved.predict(rows)


def test_kinds_that_cannot_apply_are_refused():
    assert "LIBSVM" in refusal(libsvm_rows(100), columns={"x": "text"})["detail"]
    assert "LIBSVM" in refusal("x,y\n1,0\n2,1\n3,0\n", columns={"x": "sparse"})["detail"]


def test_through_a_server(server, name):
    summary = server.train(file := libsvm_rows(300), name=name, test_size=0)
    X, theirs = optimum(file)
    scored = pd.read_csv(io.BytesIO(server.upload("/score", file, model=name).content))
    assert_allclose(scored.probability_1, theirs.predict_proba(X)[:, 1], atol=1e-6)
    assert server.upload("/metrics", file, model=name).json()["auc"] == summary["metrics"]["auc"]
    [shape] = (tensor["shape"] for tensor in server.get(f"/v2/models/{name}").json()["inputs"])
    tensor = {"name": "x", "shape": [2, shape[1]], "datatype": "FP64", "data": X[:2].toarray().tolist()}
    answer = server.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}).json()
    assert answer["outputs"][0]["data"] == theirs.predict(X[:2]).tolist()
    assert server.get(f"/models/{name}/export?format=sql").json()["code"] == "not_exportable"
    assert (
        server.upload("/models", server.get(f"/models/{name}/export").content, name=name).status_code == 201
    )
    assert server.upload("/score", "a,b\n1,2\n", model=name).json()["code"] == "needs_libsvm"


@pytest.mark.parametrize("file", ["a9a", "heart_scale"])
def test_real_files_reach_scikit_learns_optimum(real_data, file):
    _, theirs = optimum((real_data / "sparse" / file).read_bytes(), solver="newton-cholesky")
    summary = train(real_data / "sparse" / file, test_size=0)
    assert_allclose(list(summary["coefficients"].values()), theirs.coef_[0], atol=1e-6)
