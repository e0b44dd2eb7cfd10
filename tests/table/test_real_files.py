"""Public data sets, which are not in the repository.

LOGITD_TEST_DATA names a folder that holds them, the csv-spectrum suite, and a MANIFEST.tsv with
the columns `file`, `rows` and `header`.
"""

import csv
import json
import os
from pathlib import Path

import pytest

from logitd.table.columns.kinds import Kind
from logitd.table.options import ReadOptions
from logitd.table.reader import read_table

DATA = Path(os.environ.get("LOGITD_TEST_DATA", ""))
pytestmark = pytest.mark.skipif("LOGITD_TEST_DATA" not in os.environ, reason="LOGITD_TEST_DATA is not set")


def test_every_file_has_its_rows_and_header():
    manifest = (DATA / "MANIFEST.tsv").read_text(encoding="utf-8").splitlines()
    for entry in csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE):
        table = read_table(DATA / entry["file"])
        found = entry["file"], table.n_rows, table.dialect["header"]
        assert found == (entry["file"], int(entry["rows"]), entry["header"] == "yes")
        for name in table.names:
            if table.kind(name) is Kind.NUMERIC:
                assert len(table.numbers(name)) == table.n_rows


def test_csv_spectrum():
    paths = list((DATA / "csv-spectrum/csvs").glob("*.csv"))
    assert paths
    for path in paths:
        table = read_table(path, ReadOptions(merge_levels=False))
        columns = {name: table.levels(name) for name in table.names}
        rows = [{name: c.labels[c.codes[row]] for name, c in columns.items()} for row in range(table.n_rows)]
        assert rows == json.loads((DATA / f"csv-spectrum/json/{path.stem}.json").read_bytes()), path.name


@pytest.mark.parametrize(
    ("file", "identifiers"),
    [
        ("titanic.csv", ["PassengerId", "Name", "Ticket", "Cabin"]),
        ("telco.csv", ["customerID"]),
        ("saheart.csv", ["row.names"]),
        ("default.csv", ["unnamed_1"]),
        ("wdbc.csv", ["id"]),
        ("messy/watermelon-gbk.csv", ["编号"]),
        ("adult.data", []),
    ],
)
def test_identifiers(file, identifiers):
    table = read_table(DATA / file)
    assert [name for name in table.names if table.kind(name) is Kind.IDENTIFIER] == identifiers
