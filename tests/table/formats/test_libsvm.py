import gzip
import io
import pickle
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.datasets.footprint import footprint
from logitd.datasets.sources import LocalFile
from logitd.scoring.file import CsvOutput, Results
from logitd.table.columns.kinds import Kind
from logitd.table.options import ReadOptions
from logitd.table.reader import plan_pieces, read_as_written, read_piece, read_table
from logitd.table.survey import Hints, Sketch, Survey
from logitd.table.table import Table

SOUND = "1 1:0.5 3:2\n-1 2:1\n1 1:1 2:1 4:1\n"
FOR_MODEL = {"known_names": ("y", "x")}


def dumped(n_rows=300, **settings):
    rng, file = np.random.default_rng(0), io.BytesIO()
    x = rng.normal(size=(n_rows, 40)) * 10.0 ** rng.integers(-20, 20, 40) * (rng.random((n_rows, 40)) < 0.08)
    dump_svmlight_file(sparse.csr_matrix(x), rng.integers(-1, 2, n_rows), file, **settings)
    return file.getvalue()


def assert_as_scikit_learn(tables, content):
    x, y = load_svmlight_file(io.BytesIO(content), zero_based=True)
    starts, indexes, values = zip(*(table.entries("x") for table in tables), strict=True)
    assert (starts[0].dtype, indexes[0].dtype, values[0].dtype) == (np.int64, np.int32, np.float64)
    assert np.array_equal(np.concatenate(list(map(np.diff, starts))), np.diff(x.indptr))
    assert np.array_equal(np.concatenate(indexes), x.indices)
    assert np.array_equal(np.concatenate(values), x.data)
    assert np.array_equal(np.concatenate([table.numbers("y") for table in tables]), y)


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("train", content)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
@pytest.mark.parametrize(
    "settings", [{}, {"zero_based": False}, {"comment": "made: 12:30", "query_id": np.arange(300) // 7}]
)
def test_reads_what_scikit_learn_writes(read, monkeypatch, pack, settings):
    monkeypatch.setattr("logitd.table.formats.libsvm.parse._CHUNK_BYTES", 5000)
    table = read(pack(content := dumped(**settings)))
    assert (table.dialect["format"], table.names, table.notices) == ("libsvm", ["x", "y"], [])
    assert table.kind("x") is Kind.SPARSE
    assert_as_scikit_learn([pickle.loads(pickle.dumps(table))], content)


@pytest.mark.parametrize("name", ["a9a.t", "heart_scale"])
def test_real_files(real_data, name):
    path = real_data / "sparse" / name
    assert_as_scikit_learn([read_table(path)], path.read_bytes())


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_untidy_lines(read, end):
    lines = ["\ufeff# a: b", "+1  7:1\t2:0 ", "", "1 # nothing", " -1 qid:3 0:-.5 100000000:1e100#c", "5:1"]
    table = read(end.join(lines))
    assert [part.tolist() for part in table.entries("x")] == [
        [0, 2, 2, 4, 5],
        [7, 2, 0, 10**8, 5],
        [1, 0, -0.5, 1e100, 1],
    ]
    assert table.texts("y").to_list() == ["1", "1", "-1", None]
    assert [table.where(row) for row in range(4)] == ["line 2", "line 4", "line 5", "line 6"]
    assert [notice["code"] for notice in table.notices] == ["empty_rows"]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        *[
            (line, "invalid_entry")
            for line in [
                "1 3",
                "1 3:",
                "3: 4:1",
                "1 :3",
                "1 a:3",
                "1 3:a",
                "1 1:2:3",
                "1 1.5:2",
                "1 1:1,5",
                "2:1 1",
                "1 1 1:1",
                "a 1:1",
                "nan 1:1",
                "1 1:1\x00",
                "1 qid:a",
                '1 1:"1"',
                "1 :",
                "1 1:2:",
                "1 1:é",
            ]
        ],
        ("1 2:1 2:1", "repeated_index"),
        ("1 2:1 5:1 2:0", "repeated_index"),
        *[(f"1 2:{value}", "infinite_value") for value in ("nan", "inf", "-Infinity")],
        *[(f"1 2:{value}", "number_too_large") for value in ("-1e101", "1e999")],
        ("1,3 2:1", "several_labels"),
        *[(f"1 {index}:1", "invalid_index") for index in (-1, 10**8 + 1, 2**31, 10**30)],
    ],
)
def test_a_fault_is_refused_with_its_line(read, line, code):
    for content, number, options in [(f"{SOUND}{line}\n{SOUND}", 4, {}), (f"#\n1 1:1\n{line}", 3, FOR_MODEL)]:
        with pytest.raises(InvalidInput, match=f"Line {number} ") as caught:
            read(content, **options)
        assert caught.value.code == code


@pytest.mark.parametrize(
    "content",
    [
        "1 12:30\n0 13:45\n",
        "1 08:30 17:00\n0 9:15 18:20\n",
        "1 12:30.5 25:10.2\n0 13:01.0 27:44.9\n",
        "1 12:30:10\n0 13:45:00\n",
        "1 1:2\n0 3:1\n1 1:1.5\n",
        "1 1:10 16:9\n0 1:2 4:3\n",
        "1\t2:1\t3:1\n0\t\t1:4\n1\t5:2\t1:1\n",
        "1 1:2 3:4 7\n0 1:3 3:5 8\n",
        "1,1:2 3:4\n0,1:3 4:5\n",
        "12:30\n13:45\n",
        "y a b\n1 1:2 2:4\n0 1:3 2:5\n",
        "1\tsee you at 12:30\n0\tJohn 3:16\n",
    ],
)
def test_a_table_is_not_taken_for_libsvm(read, content):
    table = read(content)
    assert table.dialect["format"] == "csv"
    with pytest.raises(InvalidInput, match="trained on a LIBSVM file"):
        table.entries("x")


@pytest.mark.parametrize(
    "content",
    [
        "1 1:25 2:33\n0 1:41 2:50\n",
        "1 3:1 9:1\n0 2:1 7:1\n",
        "1 9:2 3:1\n0 2:4\n",
        "1 1:0.53127\n0 1:2\n",
        "1 qid:1 12:30\n0 13:45\n",
        pytest.param("1 " + " ".join(f"{i}:1e-5" for i in range(9000)) + "\n", id="long"),
    ],
)
def test_narrow_and_wide_files_are_recognised(read, content):
    assert read(content).dialect["format"] == "libsvm"


def test_a_model_settles_what_is_ambiguous(read):
    for content in ("12:30", "1 12:30\n", "1\n-1\n"):
        assert read(content, **FOR_MODEL).dialect["format"] == "libsvm"
    for content in ("# x,y\n1.5,1\n2,0\n", "# x,y\n12:30,1\n13:00,0\n", "x\n12:30\n", "# x\n1\n2\n"):
        assert read(content, **FOR_MODEL).dialect["format"] == "csv"


def test_what_cannot_apply_is_refused(read):
    for options in ({"delimiter": "space"}, {"header": False}, {"skip_rows": 1}, {"quoting": "none"}):
        with pytest.raises(InvalidInput, match="does not apply to a file in LIBSVM"):
            read(SOUND, **options)
    table = read(SOUND)
    for ask in (table.numbers, table.levels, table.texts, table.dates):
        with pytest.raises(InvalidInput, match="entries of a LIBSVM file"):
            ask("x")


def test_pieces_agree_with_the_whole(tmp_path):
    content = b"# comment\n" * 500 + dumped()
    (path := tmp_path / "file").write_bytes(content + b"1 5:1 5:1\n")
    *pieces, last = plan_pieces(path, tmp_path, ReadOptions(), Limits(), piece_bytes=3000)
    with pytest.raises(InvalidInput, match="Line 801 "):
        read_piece(last)
    tables = [table for piece in pieces if (table := read_piece(piece))]
    assert_as_scikit_learn(tables, content[: last.span.start])
    sketches = [Sketch.of(None, table, 100, Hints()) for table in tables]
    survey = Survey(sketches, ReadOptions())
    assert not any(Hints.among(sketches))
    assert (survey.kind("x"), survey.is_numeric("x"), survey.few_labels("x", 9)) == (Kind.SPARSE, False, None)
    assert sorted(survey.few_labels("y", 9)) == ["-1", "0", "1"]


def test_the_footprint_follows_the_entries(tmp_path):
    content = b"1 " + b" ".join(b"%d:1" % i for i in range(100, 200)) + b"\n"
    (path := tmp_path / "file").write_bytes(gzip.compress(content * 1000))
    size, factor = footprint([LocalFile(path, path.stat().st_size)], 9, Limits())
    assert 36 < size * factor / 100_000 < 60


def test_scores_come_without_the_entries(tmp_path):
    (path := tmp_path / "file").write_text("+1 1:1 2:1\n3:1\n")
    [piece] = plan_pieces(path, tmp_path, ReadOptions(**FOR_MODEL), Limits())
    model = SimpleNamespace(target=SimpleNamespace(labels=["-1", "1"]), encoding=SimpleNamespace(features=[]))
    grid, file, probabilities = read_as_written(piece), io.BytesIO(), np.array([[0.25, 1], [0.75, 0]])
    CsvOutput(file, model, path).write(
        grid, Table(grid, piece.options), slice(2), Results([1, 0], probabilities)
    )
    assert file.getvalue() == b"y,prediction,probability_-1,probability_1\n1,1,0.25,0.75\n,-1,1.0,0.0\n"
