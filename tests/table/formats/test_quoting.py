"""Quotes that enclose cells, are escaped, or are only text: in a whole file and in its pieces."""

import csv
import io
import random

import pytest

from logitd.common.errors import InvalidInput

HEADER = ["score", "remark", "y"]


def table_with(remarks, n_rows=300):
    return [[f"{n}.5", remarks.get(n, f"visit {n}"), str(n % 2)] for n in range(n_rows)]


def bare(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def written(rows, **form):
    csv.writer(text := io.StringIO(), **form).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(("delimiter", "end"), [("\t", "\n"), (",", "\r\n"), (";", "\n"), ("|", "\r")])
@pytest.mark.parametrize(
    "remarks",
    [
        {10: '"will ring back', 50: 'a screen of 24"'},
        {0: '"will ring back', 299: 'a screen of 24"'},
        {200: '"will ring back', 201: 'a screen of 24"'},
        {200: '"', 202: '"'},
        {250: '"never closed'},
        {5: '"Yes" she said', 280: '"wholly quoted"'},
    ],
    ids=str,
)
def test_stray_quotes_lose_no_row(cells, delimiter, end, remarks):
    rows = table_with(remarks)
    found, grid = cells(bare([HEADER, *rows], delimiter, end))
    assert (found, grid.quoting) == (rows, "none")
    assert [notice["code"] for notice in grid.notices] == ["quotes_as_text"]


def test_stray_quotes_in_a_table_of_text_alone(cells):
    rows = [[f"message {n}", ("ham", "spam")[n % 2]] for n in range(200)]
    rows[150][0], rows[153][0] = '"hello', 'goodbye"'
    assert cells(bare([["text", "label"], *rows]))[0] == rows


def test_a_pair_of_quotes_far_apart_in_a_large_file(read):
    rows = table_with({500: '"opens', 39_000: 'closes"'}, 40_000)
    assert read(bare([HEADER, *rows], "\t")).n_rows == 40_000


@pytest.mark.parametrize("at", [3, 250])
@pytest.mark.parametrize(
    "remark",
    [
        "two\nlines",
        "one, and\ntwo, three",
        "a, b\nc, d, e\nf, g",
        'say "a"\n\nthen',
        "C:\\temp\\",
        "1,a,0\n" * 9,
        'a,0\n1,"a",0\n1,a',
    ],
)
def test_quoted_cells_stay_whole(cells, remark, at):
    rows = table_with({at: remark})
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL):
        found, grid = cells(written([HEADER, *rows], quoting=quoting))
        assert (found, grid.notices) == (rows, [])


@pytest.mark.parametrize("at", [0, 250])
@pytest.mark.parametrize("remark", ['21" screen, black', 'of 21"', '"a" , b', 'a\\b "c"\nd'])
def test_backslash_escapes(cells, remark, at):
    rows = table_with({at: remark, 7: "C:\\temp", 8: "\\N"})
    escaped = '"' + remark.replace("\\", "\\\\").replace('"', '\\"') + '"'
    found, grid = cells(bare([HEADER, *table_with({at: escaped, 7: "C:\\temp", 8: "\\N"})]))
    assert (found, grid.quoting) == (rows, "backslash")


def test_mysql_escapes_delimiters_and_line_ends_with_no_quotes(cells):
    content = bare([HEADER, *table_with({200: "a\\\tb", 210: "c\\\nd"})], "\t")
    assert cells(content)[0] == table_with({200: "a\tb", 210: "c\nd"})


def test_the_field_overrules(cells):
    content = bare([HEADER, *table_with({10: '"opens', 50: 'closes"'})], "\t")
    assert len(cells(content, quoting="double")[0]) == 260
    content = bare([HEADER, *table_with({10: '"a\\\\b"'})])
    remarks = [cells(content, quoting=quoting)[0][10][1] for quoting in ("double", "backslash", "none")]
    assert remarks == ["a\\\\b", "a\\b", '"a\\\\b"']


def test_stray_quotes_beside_needed_ones_are_refused(read):
    content = bare([HEADER, *table_with({3: '"a, b"', 10: '"opens', 50: 'closes"'})])
    with pytest.raises(InvalidInput, match=r"lines 12 to 52.*quoting=double"):
        read(content)


@pytest.mark.parametrize("seed", range(30))
def test_any_text_reads_back_in_each_quoting(cells, seed):
    rng = random.Random(seed)

    def texts(words):
        return {rng.randrange(300): " ".join(rng.choices(words, k=3)) for _ in range(rng.choice([2, 5, 200]))}

    rows = table_with(texts(['"', '"a', 'b"', "c", "d,"]) | {rng.randrange(300): '"a" b'})
    assert cells(bare([HEADER, *rows], "\t"))[0] == rows
    rows = table_with(texts(['"', '"a', 'b"', "c\nd", "e,", "f\\"]))
    assert cells(written([HEADER, *rows]))[0] == rows


@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize(
    ("header", "row", "address"),
    [
        ("age,y,addr", "{age},{y},{addr}", "Flat 1\n12, High St, Leeds"),
        ("plan,addr,y", "{plan},{addr},{y}", "1 High St, Leeds\nYorks, UK"),
    ],
)
def test_an_address_with_a_rows_commas_is_one_cell(cells, header, row, address, every):
    rows = [
        row.format(
            age=20 + n,
            plan="pq"[n % 3 % 2],
            y=("yes", "no")[n % 2],
            addr="none" if n % every else f'"{address}"',
        )
        for n in range(60)
    ]
    found, grid = cells("\n".join([header, *rows]))
    assert (found, grid.notices) == (list(csv.reader(io.StringIO("\n".join(rows)))), [])


def test_stray_quotes_among_levels_that_a_sorted_file_has_late(cells):
    rows = [[*row[:2], "abc"[n // 70]] for n, row in enumerate(table_with({190: '"a', 191: 'b"'}, 200))]
    assert cells(bare([HEADER, *rows]))[0] == rows
