"""Rows under the header and under the table that are not data, and rows there that are."""

import io

import pytest
import xlsxwriter

from logitd.common.errors import InvalidInput

HEADER = "score,age,city,y\n"
ROWS = [
    [f"{n}.5", str(20 + n % 50), ("Paris", "New York")[n % 2], ("no", "yes")[n % 3 > 0]] for n in range(150)
]
BODY = "".join(",".join(row) + "\n" for row in ROWS)


def as_workbook(text):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"strings_to_numbers": True}) as workbook:
        sheet = workbook.add_worksheet()
        for number, line in enumerate(text.splitlines()):
            sheet.write_row(number, 0, line.split(","))
    return file.getvalue()


@pytest.mark.parametrize(
    "captions",
    [
        "points,years,,0/1",
        "cm,cm,,",
        "-,-,,",
        ",[a],-,-",
        "Punkte,Jahre,,",
        "<dbl>,<int>,<chr>,<fct>",
        "continuous,continuous,discrete,no yes\n,,meta,class",
        "c,c,d,d\n,,,class",
        'Your score,How old are you?,Where do you live?,Would you join?\n{"ImportId":"Q1"},{"ImportId":"Q2"},,',
        ",Open-Ended Response,Response,Response",
        "\npoints,years,,",
    ],
)
def test_captions_are_skipped_and_counted(cells, captions):
    found, grid = cells(f"{HEADER}{captions}\n{BODY}")
    count = captions.count("\n") + 1
    assert (found, grid.skip_rows, grid.where(0)) == (ROWS, count, f"line {count + 2}")
    assert [f"Skipped {count} row" in notice["message"] for notice in grid.notices] == [True]


def test_captions_over_text_alone(cells):
    rows = [row[2:] for row in ROWS]
    body = "".join(",".join(row) + "\n" for row in rows)
    for captions in ("Response,Response", "Where do you live?,Would you join?", "string,discrete"):
        assert cells(f"Q1,Q2\n{captions}\n{body}")[0] == rows


@pytest.mark.parametrize(
    "row",
    [
        "unknown,refused,Lyon,maybe",
        "n.d.,n.a.,,",
        "<0.5,90+,Lyon,maybe",
        "5 points,20 years,Lyon,",
        "#DIV/0!,#REF!,Lyon,",
        "high,old,Paris,",
        "points,20,,",
        ",,Lyon,maybe",
        ",twenty,Lyon,",
        "NA,NA,NA,NA",
    ],
)
def test_an_odd_first_row_is_data(cells, row):
    assert len(cells(f"{HEADER}{row}\n{BODY}")[0]) == 151


@pytest.mark.parametrize("form", [str, as_workbook])
@pytest.mark.usefixtures("no_child")
def test_skip_rows_overrules(read, form):
    content = form(f"{HEADER}points,years,,\n{BODY}")
    assert [read(content, skip_rows=n).n_rows for n in (None, 0, 140)] == [150, 151, 11]
    with pytest.raises(InvalidInput, match="skip_rows=1000000000 is more than"):
        read(content, skip_rows=10**9)


def test_skip_rows_passes_over_anything(cells):
    junk = '"two\nlines",1\n1,2,3,4,5\n' + "a remark\n\n" * 199
    found, grid = cells(HEADER + junk + BODY, skip_rows=400)
    assert (found, grid.names, grid.where(0)) == (ROWS, HEADER.strip().split(","), "line 403")
    assert cells(HEADER + BODY, header=False, skip_rows=1)[0] == ROWS


@pytest.mark.parametrize(
    "form", ['"{n}" {x} "{y}"', '"car {n}","{x}",{y}', "{n}\t{x}\t{y}", "car{n},{x},{y}", '"{n}.1";{x};{y}']
)
def test_r_names_no_column_of_row_names(read, values, form):
    delimiter = form[form.index("{x}") - 1 :].lstrip('"{x}')[0]
    lines = [form.format(n=n * 37 % 101, x=n, y=n % 2) for n in range(1, 60)]
    found = values(read("\n".join([f'"x"{delimiter}"y"', *lines])))
    assert (list(found), found["x"]) == (["unnamed_1", "x", "y"], list(range(1, 60)))


def test_decimal_commas_are_not_row_names(read):
    with pytest.raises(InvalidInput, match="Line 2 has 3 cells"):
        read("price,y\n310,25,1\n12,50,0\n99,95,1\n45,10,0\n")


@pytest.mark.parametrize("first_column", [slice(None), slice(None, None, -1)], ids=["numbers", "text"])
@pytest.mark.parametrize(
    ("footer", "n_notes"),
    [
        ("\nSum lent under scheme A: 481200\nSum lent under scheme B: 0\n", 2),
        ("Source: a survey, 2024", 1),
        ("\n\nConfidential\n\nAll rights are reserved, by us.\n\n", 2),
        ("```\n", 1),
        (",,,\nMade by the office,,,\n", 1),
        ("\nRows exported:,150,,\n", 1),
    ],
)
def test_notes_under_the_table(cells, first_column, footer, n_notes):
    rows = [row[first_column] for row in [HEADER.strip().split(","), *ROWS]]
    found, grid = cells("".join(",".join(row) + "\n" for row in rows) + footer)
    assert [row for row in found if any(row)] == rows[1:]
    line = 152 + len(footer) - len(footer.lstrip(",\n")) - 3 * footer.startswith(",")
    assert f"Skipped {n_notes} note" in grid.notices[0]["message"]
    assert f"at line {line}." in grid.notices[0]["message"]


@pytest.mark.parametrize("above", ["", "\nSource: ONS\n"])
@pytest.mark.parametrize("form", ["{0},{1},{2}", "{1},{0},{2}", "{0},{0},{2}", "{0}, {1}, {2}"])
@pytest.mark.parametrize(
    "note",
    [
        "Do not cite, copy, or share.",
        "Retrieved March 3, 2024, 10:15",
        "However, figures are provisional.",
        "Of 1,200 replies, most came late",
    ],
)
def test_a_note_may_have_as_many_commas_as_a_row(read, above, form, note):
    body = "".join(form.format(n + 0.5, "ab"[n % 2], n % 2) + "\n" for n in range(40))
    table = read(f"x,g,y\n{body}{above}{note}\n")
    assert table.n_rows == 40
    assert f"Skipped {1 + bool(above)} note" in table.notices[0]["message"]


@pytest.mark.parametrize(
    "last",
    ["not known, New York, 1", "no value, Los Angeles, 1", "NA, Los Angeles, NA", "NA, San Luis Obispo, NA"],
)
@pytest.mark.parametrize("known_names", [(), ("x", "g", "y")])
def test_a_row_that_is_spaced_like_prose_is_no_note(read, last, known_names):
    content = "x,g,y\n" + "1.5,New York,0\n2.5,Paris,1\n" * 20 + last
    assert read(content, known_names=known_names).n_rows == 41


@pytest.mark.parametrize(
    "last", ["Ann Lee", "Mary Ann Lee, 3", "Ann Lee,3", "Ann Lee,3,1,9", "a sentence\nAnn Lee,3,1"]
)
def test_a_last_row_that_is_cut_short_is_no_note(read, last):
    with pytest.raises(InvalidInput, match="Line 22 has"):
        read("name,x,y\n" + "Bo Chen,1,0\n" * 20 + last)


def test_a_last_row_of_gaps_or_of_several_lines_is_no_note(read):
    assert read("name,x,y\n" + "Bo Chen,1,0\n" * 20 + "Ann Lee,,\n").n_rows == 21
    assert read("x,y,text\n" + "1,0,a\n" * 20 + '1,0,"one\n\nNote: this is its end"\n').n_rows == 21


@pytest.mark.usefixtures("no_child")
def test_captions_and_notes_in_a_workbook(read):
    table = read(as_workbook(f"{HEADER}points,years,,0/1\n{BODY}\nSource: a survey\n"))
    assert table.numbers("score").tolist() == [n + 0.5 for n in range(150)]
    assert [notice["message"][:24] for notice in table.notices[:2]] == [
        "Skipped 1 row, at row 2 ", "Skipped 1 note, at row 1",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("(not set),(none)", "red,x"),
        ("[a],(b)", "red,x"),
        ("-,", "red,x"),
        ("red,x", "Other: green,"),
        ("red,x", "some other dark colour,"),
    ],
)
def test_a_model_gets_every_row_that_it_could_score(cells, first, last):
    rows = [first, *["red,x", "blue,w"] * 20, last]
    assert cells("\n".join(["c,z", *rows]), known_names=("c", "z"))[0] == [row.split(",") for row in rows]


def test_a_model_gets_no_row_that_it_could_not_read(cells):
    content = f"{HEADER}points,years,,\n{BODY}Source: a survey,,,\n"
    assert cells(content, known_names=("score", "age", "city", "y"))[0] == ROWS


def test_levels_that_stand_for_none_are_no_captions(read):
    assert read("c,z\n(not set),(none)\n" + "red,x\nblue,w\n" * 20).n_rows == 41


def test_a_count_of_rows_is_a_note(cells):
    assert cells(f"{HEADER}{BODY}N = 150\n")[0] == ROWS
