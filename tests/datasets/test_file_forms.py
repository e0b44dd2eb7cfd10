"""Each form of file gives the clean file's model and scores, through every route."""

import io
import zipfile

import pytest
from made_data import customers
from trained import train

from .shard_checks import assert_same, from_source

ROWS = customers().assign(remark="none")
FIELDS = {"target": ROWS.columns[-2], "exclude": "remark"}
HEADER, *LINES = ROWS.to_csv(index=False, sep="\t").splitlines()


def remarked(remarks):
    return [line.removesuffix("none") + remarks.get(number, "none") for number, line in enumerate(LINES)]


def zipped(text):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows", text)
    return file.getvalue()


FORMS = {
    "stray-quotes": ("\n".join([HEADER, *remarked({200: '"a', 400: 'b"'})]).encode(), {}),
    "backslashes": ("\n".join([HEADER, *remarked({300: '"a\\"\tb"'})]).encode(), {}),
    "skipped": (
        "\n".join([HEADER, *LINES[:150], *LINES, "", "Source: a survey"]).encode(),
        {"skip_rows": 150},
    ),
    "zipped-json": (zipped(ROWS.to_json(orient="records", lines=True, double_precision=15)), {}),
}


@pytest.fixture(scope="module")
def clean(server):
    return server.train(ROWS, **FIELDS)


@pytest.mark.parametrize("home", ["on_disk", "on_dask"])
@pytest.mark.parametrize("form", FORMS)
def test_training_from_a_source(request, root, form, home):
    content, fields = FORMS[form]
    (root / form).write_bytes(content)
    expected = train(ROWS, **FIELDS) | {"warnings": train(content, **FIELDS, **fields)["warnings"]}
    assert_same(from_source(request.getfixturevalue(home), form, **FIELDS, **fields), expected)


@pytest.mark.parametrize("form", FORMS)
def test_measuring_and_scoring(server, clean, form):
    content, fields = FORMS[form]
    fields = fields | {"model": clean["model"]}
    expected = server.upload("/metrics", ROWS, model=clean["model"]).json()["auc"]
    assert server.upload("/metrics", content, **fields).json()["auc"] == pytest.approx(expected)
    assert len(server.upload("/score", content, **fields).text.splitlines()) == 1 + len(ROWS)
