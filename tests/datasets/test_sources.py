import pytest

from logitd.common.errors import InvalidInput
from logitd.datasets.sources import find_files


@pytest.fixture
def data(tmp_path):
    for name in (
        "root/a/part-10.csv",
        "root/a/part-2.csv",
        "root/a/deep/x.csv",
        "root/a/_temporary/0/part-2.csv",
        "root/a/.ipynb_checkpoints/part-2.csv",
        "root/[1].csv",
        "outside/s.csv",
        "root2/s.csv",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("a,b\n")
    (tmp_path / "root/a/.part-2.csv.crc").touch()
    (tmp_path / "root/door").symlink_to(tmp_path / "outside")
    (tmp_path / "root/link.csv").symlink_to(tmp_path / "outside/s.csv")
    (tmp_path / "root/alias").symlink_to(tmp_path / "root/a")
    (tmp_path / "root/loop").symlink_to(tmp_path / "root/loop")
    return tmp_path


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("a", ["a/part-2.csv", "a/part-10.csv"]),
        ("./a/*", ["a/part-2.csv", "a/part-10.csv"]),
        ("a/**/*.csv", ["a/deep/x.csv", "a/part-2.csv", "a/part-10.csv"]),
        ("{}/root/a/deep/x.csv", ["a/deep/x.csv"]),
        ("alias/part-2.csv", ["alias/part-2.csv"]),
        ("a/_temporary/*/*", ["a/_temporary/0/part-2.csv"]),
        ("[1].csv", ["[1].csv"]),
    ],
)
def test_files_folders_and_globs(data, source, names):
    assert [file.name for file in find_files(source.format(data), str(data / "root"))] == names


@pytest.mark.parametrize(
    "source",
    [
        "../outside/s.csv",
        "a/../../outside/*",
        "{}/outside/s.csv",
        "{}/root2/s.csv",
        "{}/root/../outside/s.csv",
        "{}/root/{}/outside/s.csv",
        "file://{}/outside/s.csv",
        "s3://bucket/s.csv",
        "link.csv",
        "*.csv",
        "door",
        "door/*.csv",
        "d*/s.csv",
        "loop",
        "absent.csv",
        "a\0",
        "x" * 5000,
    ],
    ids=lambda source: ascii(source[:30]),
)
def test_nothing_outside_the_root_is_read_or_told_apart_from_what_is_absent(data, source):
    with pytest.raises(InvalidInput) as refusal:
        find_files(source.format(data, data), str(data / "root"))
    assert refusal.value.code == "source_not_found"


def test_source_is_refused_without_a_root(server):
    reply = server.post("/train", files={"source": (None, "a.csv")})
    assert (reply.status_code, reply.json()["code"]) == (422, "no_data_root")
