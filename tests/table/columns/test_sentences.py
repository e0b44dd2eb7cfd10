import csv
import io
import random

import pytest

from logitd.table.columns.kinds import Kind
from logitd.table.options import ReadOptions
from logitd.table.reader import read_table
from logitd.table.survey import Hints, Sketch, Survey

WORDS = [
    "play",
    "my",
    "card",
    "the",
    "is",
    "late",
    "where",
    "good",
    "food",
    "order",
    "cheap",
    "flights",
    "not",
    "very",
    "how",
    "to",
    "reset",
]
NAMES = [
    "Smith",
    "Garcia",
    "Owen",
    "Harris",
    "Maria",
    "Anna",
    "Lee",
    "Oak",
    "Park",
    "Global",
    "United",
    "North",
    "Pacific",
    "Stone",
    "Hill",
]
HAN, THAI = "很快好吃味道足量大没有送水太慢了难不错", "อาหารร่ยมกสงชบดี"


def made(pattern, n=200):
    """w is a word, N a name, 9 a number, and H, T and A a run of Han, Thai and Arabic."""
    rng = random.Random(0)
    parts = {
        "w": lambda: rng.choice(WORDS),
        "N": lambda: rng.choice(NAMES),
        "9": lambda: str(rng.randrange(1, 999)),
        "H": lambda: "".join(rng.choices(HAN, k=3)),
        "T": lambda: "".join(rng.choices(THAI, k=10)),
        "A": lambda: "".join(rng.choices("ابتجدرسعلم", k=4)),
    }
    return ["".join(parts[c]() if c in parts else c for c in pattern) for _ in range(n)]


def as_csv(rows):
    csv.writer(file := io.StringIO(), lineterminator="\n").writerows(rows)
    return file.getvalue()


COLUMNS = {
    Kind.TEXT: {
        "queries": made("w w w"),
        "tweets": made("@N w w #w w http://t.co/9"),
        "headlines": made("N N N N N N N N"),
        "capitals": [text.upper() for text in made("w w w w w")],
        "few": made("w w w w w", 8),
        "duplicates": made("w w w w w w", 50) * 20,
        "chinese": made("HH") * 10,
        "japanese": made("Hがとてもいい"),
        "thai": made("TT"),
        "arabic": made("A A A A"),
        "optional": [""] * 3000 + made("w w w w w", 20),
        "stock answer": ["Nothing"] * 3000 + made("w w w w w", 40),
        "with numbers": made("w w w w") + made("9", 60),
    },
    Kind.IDENTIFIER: {
        "people": made("N, Mrs. N N (N N)"),
        "particles": made("N van N"),
        "chinese people": made("H"),
        "full_name": made("w w w"),
        "firms": made("w w w ltd"),
        "chinese firms": made("HH有限公司"),
        "places": made("9 N N Street, Suite 9, N N, CA 90210"),
        "french places": made("9 rue de la N, N"),
        "chinese places": made("北京市海淀区H路9号"),
        "mail": made("w.w9@w.com"),
        "links": made("https://a.cn/HH/9"),
        "tickets": made("STON/O2. 99"),
        "records": made('{"a": "w w w w"}'),
    },
    Kind.CATEGORICAL: {
        "answers": ["Agree", "Neither agree nor disagree", "I do not know what to say"] * 50,
        "jobs": made("w w w", 60) * 10,
        "categories": made("N & N > N", 200) * 5,
    },
}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in COLUMNS for name in COLUMNS[kind]])
def test_kind_in_a_table_and_in_shards(read, kind, name):
    rows = [(cell, row % 2) for row, cell in enumerate(COLUMNS[kind][name])]
    whole, *shards = (read(as_csv([(name, "y"), *part])) for part in (rows, rows[:5], rows[5:]))
    sketches = [Sketch.of(None, shard, 100, Hints(None, frozenset({name}))) for shard in shards]
    assert (whole.kind(name), Survey(sketches, ReadOptions()).kind(name)) == (kind, kind)


def test_texts(read):
    table = read("a,b,c,d\n Hi there ,1,2.5,007\n ,,3,NA\n-,3,,x\n", missing=("-",))
    assert [table.texts(name).to_list() for name in "abcd"] == [
        [" Hi there ", None, None],
        ["1", None, "3"],
        ["2.5", "3", None],
        ["007", "NA", "x"],
    ]


def test_a_first_sentence_is_no_header(read):
    rows = [(text, f"topic_{row % 40}_x") for row, text in enumerate(made("w w w w w", 60))]
    assert read(as_csv([("where is my card now", "lost_card"), *rows])).n_rows == 61
    for header in [("text", "intent"), ("what the customer wrote", "label"), ("What went wrong?", "about")]:
        assert read(as_csv([header, *rows])).names == list(header)


@pytest.mark.parametrize(
    ("name", "text", "label", "n_rows", "n_classes"),
    [
        ("sms.tsv", "x2", "x1", 5574, 2),
        ("banking77-test.csv", "text", "category", 3080, 77),
        ("rt-polarity.csv", "text", "label", 10662, 2),
        ("waimai.csv", "review", "label", 11987, 2),
    ],
)
def test_real_texts(real_data, name, text, label, n_rows, n_classes):
    table = read_table(real_data / "text" / name)
    assert (table.kind(text), table.n_rows, table.distinct(label, 100)) == (Kind.TEXT, n_rows, n_classes)
