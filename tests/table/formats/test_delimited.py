import gzip
import re

import pytest

from logitd.common.errors import InvalidInput

CLEAN = "size,city,y\n1.5,Paris,1\n20,New York,0\n3,Paris,1\n"
VALUES = {"size": [1.5, 20, 3], "city": ["Paris", "New York", "Paris"], "y": [1, 0, 1]}
BODY = CLEAN.split("\n", 1)[1]
# Longer than the sample that types and layout are guessed from.
LONG = "a,b,c\n" + "".join(f"{i % 7},w{i % 3},{i % 2}\n" for i in range(500))

SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "aligned": 'size  city        y\n 1.5  Paris       1 \n  20  "New York"  0\n   3  Paris       1\n',
    "sep line": "sep=^\n" + CLEAN.replace(",", "^"),
    "padded quotes": CLEAN.replace("New York", ' "New York" '),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no final line end": CLEAN.rstrip(),
    "final blank lines": CLEAN + "\n\r\n",
    "header as a comment": "# " + CLEAN,
    "NumPy's header": '# size city y\n1.5 Paris 1\n20 "New York" 0\n3 Paris 1\n',
    "gzip": gzip.compress(CLEAN.encode()),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 LE with no mark": CLEAN.encode("utf-16-le"),
    "UTF-16 BE with no mark": CLEAN.encode("utf-16-be"),
    "DOS's end of file": CLEAN.rstrip() + "\x1a",
    "cells kept as text for Excel": re.sub(r"[^,\n]+", r'="\g<0>"', CLEAN),
    "the same in quotes": re.sub(r"[^,\n]+", r'"=""\g<0>"""', CLEAN),
}
COUNTED = {
    "title": ("Sales, by city\n\n" + CLEAN, "1 title or comment line, at line 1"),
    "padded title": ("Sales,,\n,,\nExported:,2024-01-01,\n" + CLEAN, "2 title or comment lines"),
    "comments": ("# one, two, three\n" * 150 + CLEAN, "150 title or comment lines"),
    "group names": ("Place,,Outcome\n" + CLEAN, "1 title or comment line"),
    "comment among rows": (CLEAN.replace("20,", "# checked\n20,"), "1 comment line, at line 3"),
    "empty rows": (CLEAN.replace("20,", "\n  \n20,") + ",,\n", "3 empty rows, the first at line 3"),
    "comment without a space": ("#from Ann, Bo, and Cy\n" + CLEAN, "1 title or comment line"),
    "repeated header": (CLEAN.replace("20,", "size,city,y\n20,"), "1 repeated header, at line 3"),
    "joined files with marks": (
        "\ufeff" + CLEAN.replace("20,", "\ufeffsize,city,y\n20,"),
        "1 repeated header",
    ),
    "dashes under the header": ("size,city,y\n----,----,-\n" + BODY, "1 row, at line 2"),
    "psql's dashes": (("size,city,y\n-----+-----+--\n" + BODY).replace(",", " | "), "1 row, at line 2"),
    "count of rows": (CLEAN + "(3 rows)\n", "1 note, at line 5"),
    "notes": (CLEAN + "Source: a survey,,\nAll rights reserved,,\n", "2 notes, the first at line 5"),
    "totals in the second column": (CLEAN + ",Total,2\n", "1 row of totals, at line 5"),
    "totals": (CLEAN + "Total,,2\n", "1 row of totals, at line 5"),
    "trailing delimiters": (CLEAN.replace("\n", ",\n"), "1 empty unnamed column"),
    "trailing delimiters in rows": ("size,city,y\n" + BODY.replace("\n", ",\n"), "1 empty unnamed column"),
}


@pytest.mark.parametrize("form", SAME)
def test_same_as_the_clean_file(read, values, form):
    table = read(SAME[form])
    assert (values(table), table.notices) == (VALUES, [])


@pytest.mark.parametrize("form", COUNTED)
def test_what_is_skipped_is_counted(read, values, form):
    content, counted = COUNTED[form]
    table = read(content)
    assert values(table) == VALUES
    assert [counted in notice["message"] for notice in table.notices] == [True]


def test_one_late_code_kept_as_text_for_excel(read, values):
    assert values(read(LONG + '="007",w1,0\n'))["a"][-2:] == ["2", "007"]


def test_a_first_row_of_lone_dashes_is_data(read):
    assert read("size,city,y\n-,-,-\n" + BODY).n_rows == 4


def test_dialect_says_what_was_used(read):
    table = read("1,5;süß\n2,5;süß\n".encode("cp1252"), encoding="windows-1252")
    assert table.dialect == {
        "format": "csv", "header": False, "delimiter": ";", "decimal": ",", "encoding": "cp1252",
        "quoting": "double", "skip_rows": 0,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["qualité", "très bon", "médiocre"]),
        ("cp1252", ["Größe", "München", "Köln"]),
        ("gb18030", ["城市", "北京", "上海"]),
        ("cp932", ["都道府県", "東京です", "おおさか"]),
    ],
)
def test_encodings(read, values, encoding, words):
    name, *levels = words
    text = f"x,{name}\n" + "".join(f"{i},{levels[i % 2]}\n" for i in range(20))
    table = read(text.encode(encoding))
    assert values(table)[name] == levels * 10
    assert name in table.notices[0]["message"]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("gb18030", "浙江省"),
        ("cp932", "東京"),
        ("utf-8", "é"),
        ("utf-8-sig", "é"),
        ("utf-16", "東京" * 900),
        ("utf-32", "é"),
    ]
    + [("cp1252", word) for word in ("Zürich", "niño", "José", "Malmö", "España", "Genève", "µg", "°C", "é")],
    ids=lambda value: value[:9],
)
def test_one_foreign_cell_in_an_ascii_file(read, values, encoding, word):
    assert values(read(f"{LONG}1,{word},0\n".encode(encoding)))["b"][-1] == word


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1251", "Москва"),
        ("cp1250", "Łódź Gdańsk Wrocław"),
        ("euc_kr", "서울 부산 대구"),
        ("big5", "台北 高雄 客戶"),
    ],
)
def test_rarer_encodings_are_found_or_can_be_named(read, values, encoding, word):
    content = f"{LONG}1,{word},0\n".encode(encoding)
    assert values(table := read(content))["b"][-1] == word
    assert word in table.notices[0]["message"]
    assert values(read(content, encoding=encoding))["b"][-1] == word


def test_a_comment_as_wide_as_the_table(read, values):
    content = "# by hand\n# second, line\n1.5,1\n2.5,0\n"
    with pytest.raises(InvalidInput, match=r"Line 2 .* column names or a comment"):
        read(content)
    assert values(read(content, header=False)) == {"x1": [1.5, 2.5], "x2": [1, 0]}
    assert values(read(content, known_names=("x1", "x2"))) == {"x1": [1.5, 2.5], "x2": [1, 0]}
    assert values(read(content, header=True)) == {"second": [1.5, 2.5], "line": [1, 0]}


def test_a_comment_among_rows_split_at_spaces(read, values):
    assert values(read("a b\n1 2\n# not checked\n3 4\n")) == {"a": [1, 3], "b": [2, 4]}


def test_a_row_like_the_header_is_data_where_names_are_levels(read):
    assert read("tea,milk\ntea,no\nno,milk\ntea,milk\nno,no\n", header=True).n_rows == 4


@pytest.mark.parametrize("text", ["01234", "2024-01-02 09:05", "a", " 01", "a  01", '"a, 01"'])
@pytest.mark.parametrize("code", ["007", '"007"', " 007", "  007"])
def test_one_late_code_beside_other_leading_zeros(read, values, text, code):
    content = "a,b\n" + f"{text},7\n" * 200
    assert values(read(content))["b"][-1] == 7
    assert values(read(f"{content}{text},{code}\n"))["b"][-2:] == ["7", "007"]


@pytest.mark.parametrize(
    ("last", "n", "word"),
    [
        (b"007,b", "007", "b"),
        (b"7,caf\xe9 cr\xe8me", "7", "café crème"),
        (b'7,5" nail', "7", '5" nail'),
        (b'7,"two\nlines"', "7", "two\nlines"),
    ],
)
def test_the_last_row_of_a_large_file_is_checked_too(read, last, n, word):
    table = read(b"n,word\n" + (b"1," + b"a" * 500 + b"\n") * 20_000 + last)
    assert (table.n_rows, str(table.cells("n")[-1]), table.cells("word")[-1]) == (20_001, n, word)


def test_a_padded_quote_late_in_the_file(read, values):
    assert values(read(LONG + '1, "w",1\n'))["b"][-1] == "w"


@pytest.mark.parametrize("typed", ["tab", "\\t", "\t"])
def test_names_for_a_delimiter(read, typed):
    assert read("a,b\tc\n1,2\t3\n", delimiter=typed).names == ["a,b", "c"]


def test_quotes(read, values):
    table = read('a,b\n1,"x, ""y""\nz"\n2,5" nail\n3,\n')
    assert values(table)["b"] == ['x, "y"\nz', '5" nail', ""]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("\ufeffA11,6,1\nA12,48,2\nA11,12,1\n", None),
        ("3+,a\n1,b\n2,a\n3+,b\n", None),
        ("?,1.5\n2,2.5\n3,1.0\n", None),
        ("red,yes\n" + "blue,no\nred,yes\n" * 3, None),
        ("#ff0000,1\n#00ff00,0\n#ff0000,1\n", None),
        ("#12 Main St,1\n#4 High St,0\n#9 Low St,1\n", None),
        ("0,1,2\n1,0,3\n2,2,1\n", None),
        ("colour,sold\n" + "blue,no\nred,yes\n" * 3, ["colour", "sold"]),
        ("0,1,2\n0.5,1.5,1\n0.1,2.5,0\n", ["0", "1", "2"]),
        ("country,2019,2020\nPeru,5,6\nChad,7,8\n", ["country", "2019", "2020"]),
        ("#,name\n1,a\n2,b\n", ["#", "name"]),
        (",y\n0,5\n1,7\n", ["unnamed_1", "y"]),
        ('"x" "y"\n"1" 5 0\n"2" 6 1\n"3" 7 0\n', ["unnamed_1", "x", "y"]),
        ("x,y,\n1,2\n3,4\n", ["x", "y"]),
    ],
)
def test_header_or_none(read, content, names):
    table = read(content)
    assert table.names == (names or [f"x{i + 1}" for i in range(len(table.names))])
    assert table.n_rows == content.count("\n") - bool(names)


def test_a_models_names_settle_the_header(read):
    assert read("b,a\nb,a\nb,a\n", known_names=("A", "B")).n_rows == 2
    assert read("red,yes\n", known_names=("colour", "sold")).n_rows == 1
    assert read("city\nNew York\nSan Jose\n", known_names=("city",)).names == ["city"]


@pytest.mark.parametrize("start", ["", "title\n\n"])
@pytest.mark.parametrize("gap", ["", "\n", ",\n"])
def test_where_is_the_physical_line(read, start, gap):
    content = f'{start}a,b\n1,"two\nlines"\n{gap}2,x\n'
    assert read(content).where(1) == f"line {content.count(chr(10))}"


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        (LONG + "1,w\n1,w,1\n", "ragged_row", "Line 502 has 2 cells where 3"),
        (LONG + '1,"w,1"\n', "ragged_row", "Line 502 has 2 cells"),
        (LONG + "1,w,1,9\n", "ragged_row", "Line 502 has 4 cells"),
        (LONG + "1,w\n1,w,w,1\n", "ragged_row", "Line 502"),
        ("a,b\n1,2,3\n4,5,6\n", "ragged_row", "Line 2"),
        ("a,b,c\n1,2\n4,5\n", "ragged_row", "Line 2"),
        (LONG + '1,"w,1\n1,"w,w",1\n', "broken_quotes", "line 502"),
        (LONG + '1,w,"1', "broken_quotes", "line 502"),
        (LONG + '1,"a, "b" c",1\n', "broken_quotes", "line 502"),
        (re.sub(r"w\d", '"w"', LONG) + '1,""b"",1\n', "broken_quotes", "line 502"),
        (("é" + LONG * 100).encode() + b"1,caf\xe9,1\n", "wrong_encoding", "Line 50101 is not 'utf-8'"),
        ("1,2 rooms\n3,4 beds\n", "ambiguous_delimiter", "Set delimiter"),
        ("9,oops,3\n4,5,6\n7,8,9\n", "ambiguous_header", "header=true"),
        ("", "empty_file", "empty"),
        (" \n\n", "empty_file", "empty"),
        ("a,b\n", "empty_file", "no rows"),
        ('[{"a": 1}]', "not_a_table", "JSON"),
        ("<!DOCTYPE html>\n<p>Sign in", "not_a_table", "HTML"),
        (bytes(range(32)) * 4, "not_a_table", "binary"),
        (b"\x89PNG" + bytes(range(256))[::-1] * 4, "unknown_encoding", "encoding="),
        (gzip.compress(CLEAN.encode())[:-9], "damaged_file", "gzip"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_refusals(read, content, code, said):
    with pytest.raises(InvalidInput, match=said) as refusal:
        read(content)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    "options", [{"delimiter": "::"}, {"decimal": ";"}, {"encoding": "klingon"}, {"encoding": "ascii"}]
)
def test_unusable_options_are_named(read, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        read("é,b\n1,2\n", **options)
