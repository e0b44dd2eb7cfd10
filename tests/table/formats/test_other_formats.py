"""Zip archives and JSON lines, which are read, and the formats that are refused by name."""

import gzip
import io
import json
import zipfile

import pandas as pd
import pytest

from logitd.common.errors import InvalidInput, TooLarge
from logitd.common.limits import Limits
from logitd.datasets.footprint import footprint
from logitd.datasets.sources import LocalFile

FRAME = pd.DataFrame({"x": [1.5, 2.5], "y": ["a", "b"]})
CSV = FRAME.to_csv(index=False).encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def saved(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "table",
    [
        lambda: CSV,
        lambda: gzip.compress(CSV),
        FRAME.to_parquet,
        lambda: saved(FRAME.to_excel, index=False),
        lambda: FRAME.to_json(orient="records", lines=True),
    ],
)
@pytest.mark.usefixtures("no_child")
def test_a_zip_of_one_table(read, values, table):
    extras = dict.fromkeys(["__MACOSX/data/._t", "data/.DS_Store", "README.txt"], "a,b\n1,2\n")
    assert values(read(zipped({"data/": "", **extras, "data/t": table()}))) == FRAME.to_dict("list")


def test_a_zip_counts_unpacked(read, tmp_path):
    text = b"a,b\n" + b"1,2\n" * 300_000
    with pytest.raises(TooLarge):
        read(content := zipped({"__MACOSX/._t": "x", "t": text}), Limits(upload_bytes=2**20))
    sizes = []
    for data in (text, content):
        (tmp_path / "file").write_bytes(data)
        sizes.append(footprint([LocalFile(tmp_path / "file", len(data))], 1, Limits()))
    assert sizes[1] == pytest.approx(sizes[0])


def test_joined_gzip_files_count_as_one(tmp_path):
    parts, sizes = [b"a,b\n", b"", b"1,2\n" * 300_000], []
    for data in (gzip.compress(b"".join(parts)), b"".join(map(gzip.compress, parts))):
        (tmp_path / "file").write_bytes(data)
        sizes.append(footprint([LocalFile(tmp_path / "file", len(data))], 1, Limits()))
    assert sizes[1] == pytest.approx(sizes[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.usefixtures("no_child")
def test_json_lines(read, values, encoding):
    lines = [
        '{"n": 1, "code": "007", "flag": true, "tags": null}',
        "",
        '{"code": 7, "n": 1.234, "tags": ["a"], "flag": false}',
        '{"n": NaN, "code": "é\\ud83d", "flag": true, "late": 2}',
    ]
    table = read("\r\n".join(lines).encode(encoding), decimal=",")
    assert list(values(table).items()) == [
        ("n", [1, 1.234, None]),
        ("code", ["007", "7", "é?"]),
        ("flag", ["true", "false", "true"]),
        ("late", [None, None, 2]),
    ]
    assert ("'tags'" in table.notices[0]["message"], table.dialect["format"]) == (True, "jsonl")


@pytest.mark.usefixtures("no_child")
def test_json_lines_keep_the_order_of_many_keys_in_every_piece(cells):
    rows = [{f"k{40 - i}": n + i for i in range(40)} for n in range(1, 30)]
    found, first = cells("\n".join(map(json.dumps, [*rows, {"last": 1}])))
    assert first.names == [*rows[0], "last"]
    assert found == [[*row.values(), ""] for row in rows] + [[""] * 40 + [1]]


@pytest.mark.usefixtures("no_child")
def test_the_last_json_line_may_change_any_column(read, values):
    early, late = {"n": 1, "tags": "a", "flag": True}, {"n": "x", "tags": [], "new": 2.5, "flag": False}
    table = read(f"{json.dumps(early)}\n" * 5000 + "\n" * 9000 + json.dumps(late))
    assert list(values(table).items()) == [
        ("n", ["1"] * 5000 + ["x"]),
        ("new", [None] * 5000 + [2.5]),
        ("flag", ["true"] * 5000 + ["false"]),
    ]


@pytest.mark.usefixtures("no_child")
@pytest.mark.parametrize(
    "lines",
    [
        '{"a": 1}, {"a": 2}',
        '{"a": 1\n"b": 2}',
        '{"a": 1}]',
        "[1]",
        '{"a": "x\n"}',
        '{}, {}\n{"a": 3\n"y": 1}',
    ],
)
def test_a_json_line_that_is_not_one_object_is_named(read, lines):
    with pytest.raises(InvalidInput, match="Line 5002 is not one whole JSON object"):
        read('{"a": 1}\n' * 5000 + f'\n{lines}\n{{"a": 1}}\n')


@pytest.mark.usefixtures("no_child")
@pytest.mark.parametrize("n_between", [0, 5000])
@pytest.mark.parametrize("last", [2.5, "A1"])
def test_a_json_value_reads_the_same_wherever_it_stands(read, n_between, last):
    ids = [2**53 + 1, 2**53, *[7] * n_between, 0.5, 7, *[7] * n_between, last]
    table = read("".join(json.dumps({"id": each}) + "\n" for each in ids))
    assert table.cells("id").to_list() == list(map(str, ids))


@pytest.mark.usefixtures("no_child")
def test_a_key_that_the_first_row_lacks_keeps_its_place(read):
    assert read('{"a": 1, "y": 0}\n{"a": 1, "b": 2, "y": 1}').names == ["a", "b", "y"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (zipped({"train.csv": CSV, "test.csv": CSV}), "2 files: 'train.csv', 'test.csv'"),
        (zipped({}), "empty"),
        (zipped({"t": CSV})[:-30], "damaged"),
        (zipped({"t": CSV}, zipfile.ZIP_BZIP2), "Unpack it first"),
        (zipped({"t": zipped({"t": zipped({"t": zipped({"t": CSV})})})}), "packed many times"),
        (zipped({"content.xml": "x", "META-INF/manifest.xml": "x"}), "OpenDocument"),
        ('{"a": 1}\n{"a": 2},\n', "Line 2 is not one whole JSON object"),
        ('{"rows": [{"a": 1}]}', "not one row a line"),
        ("% café\n".encode("cp1252") * 500 + b"\n@RELATION r\n@attribute x real\n@data\n1\n", "ARFF"),
        *((saved(FRAME.to_stata, version=version), "Stata") for version in (114, 117, 118, 119)),
        (saved(FRAME.to_stata, byteorder=">"), "Stata"),
        (gzip.compress(b"$FL2@(#) IBM SPSS STATISTICS" + bytes(200)), "SPSS"),
        (b"$FL3@(#) SPSS DATA FILE" + bytes(200), "SPSS"),
        (b"\xc1" * 40 + b"ASCII SPSS PORT FILE".ljust(160), "SPSS"),
        (bytes(12) + bytes.fromhex("c2ea8160b31411cf") + bytes(200), "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!000", "SAS"),
        (b"HEADER RECORD*******LIBV8   HEADER RECORD!!!!!!!000", "SAS"),
        (b"**COMPRESSED** **COMPRESSED** ", "SAS"),
        (saved(FRAME.to_feather), "Feather"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, content, said):
    with pytest.raises(InvalidInput, match=said):
        read(content)


@pytest.mark.parametrize("known_names", [(), ("x", "y")])
@pytest.mark.parametrize("field", [{"skip_rows": 1}, {"quoting": "none"}])
@pytest.mark.parametrize("content", [FRAME.to_parquet(), '{"x": 1}'], ids=["parquet", "json"])
def test_fields_that_cannot_apply(read, content, field, known_names):
    with pytest.raises(InvalidInput, match=f"{next(iter(field))} does not apply"):
        read(content, known_names=known_names, **field)


def test_json_lines_of_mostly_absent_keys_are_refused_or_planned_for(read, tmp_path):
    def lines(n_keys):
        return "".join(json.dumps({f"k{i % n_keys}": 1, "y": i // 7 % 2}) + "\n" for i in range(20_000))

    with pytest.raises(InvalidInput, match="different keys"):
        read(lines(2000))
    assert len(read(lines(60)).names) == 61
    n_bytes = (tmp_path / "rows").write_text(lines(15))
    size, factor = footprint([LocalFile(tmp_path / "rows", n_bytes)], 1, Limits())
    assert size * factor > 20_000 * 16 * 26
