"""Seeded: any table in any form reads back equal, and any damage is read or refused."""

import csv
import gzip
import io
import random
from contextlib import suppress

import polars as pl
import pytest

from logitd.common.errors import InvalidInput

WORDS = [
    "red",
    "New York",
    "a,b",
    "x;y|z",
    'say "hi" twice',
    "two\nlines",
    "café",
    "東京",
    "NA",
    "#1",
    "it's",
]
JUNK = [b'"', b",", b";", b"\n", b"\r", b" ", b"\t", b"\0", b"#", b"0", b"9" * 400, b"e999", b"\xff", b"inf"]


def random_table(rng):
    """The first column is fractional, so that the header and the decimal mark can be told."""
    n_rows = rng.choice([3, 17, 250])
    makers = [
        lambda: rng.randrange(-(10**6), 10**6),
        lambda: round(rng.uniform(-5000, 5000), rng.randrange(5)),
        lambda: rng.choice([None, rng.randrange(10)]),
        lambda: rng.choice([*WORDS, ""]),
        lambda: rng.choice(["007", "7", "0420"]),
    ]
    table = {"first": [rng.randrange(9000) + 0.25 for _ in range(n_rows)]}
    for i in range(rng.randint(1, 5)):
        which = rng.randrange(len(makers))
        start = [1, 1.5, 1, "red", "007"][which]
        table[rng.choice(["c{}", "größe {}", "a, b {}"]).format(i)] = [start] + [
            makers[which]() for _ in range(n_rows - 1)
        ]
    return table


def written(table, rng):
    """The table in a random form, and the names that it should then have."""
    delimiter, end = rng.choice(",;\t| "), rng.choice(["\n", "\r\n", "\r"])
    marks = str.maketrans(",.", rng.choice([",.", ".,", " ,", "'."]))
    template = rng.choice(["{}", "{}", "{:,}", "{}%", "{:,} €"])
    has_header, quote_all, padded, trailing = (rng.random() < chance for chance in (0.8, 0.3, 0.2, 0.2))

    def spelled(cell):
        if cell is None:
            cell = rng.choice(["", "NA", "?", "null"])
        text = cell if isinstance(cell, str) else template.format(cell).translate(marks)
        if quote_all or not text or any(character in text for character in f'{delimiter}"\n'):
            return '"' + text.replace('"', '""') + '"'
        return text

    rows = [list(table)] * has_header + list(zip(*table.values(), strict=True))
    lines = [(delimiter + " " * padded).join(map(spelled, row)) + delimiter * trailing for row in rows]
    if rng.random() < 0.2:
        lines.insert(rng.randrange(len(lines)), "")
    above = rng.choice([[], [], ["Report"], ["# made by hand", "# second, line"], [f"sep={delimiter}"]])
    text = end.join(above + lines) + end * rng.randrange(3)
    data = text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
    names = list(table) if has_header else [f"x{i + 1}" for i in range(len(table))]
    return gzip.compress(data) if rng.random() < 0.1 else data, names


# The seeds past 300 make tiny tables with marks in their values, and comments as wide as the table.
@pytest.mark.parametrize("seed", [*range(300), 586, 1737, 1820, 1855, 2475, 3218, 3459, 3631, 3842, 4524])
def test_any_table_in_any_text_form_reads_back_equal(read, values, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    content, names = written(table, rng)
    assert values(read(content)) == dict(zip(names, table.values(), strict=True))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_excel])
@pytest.mark.usefixtures("no_child")
def test_any_table_in_a_binary_form_reads_back_equal(read, values, seed, write):
    table = random_table(random.Random(seed))
    write(pl.DataFrame(table, strict=False), file := io.BytesIO())
    assert values(read(file.getvalue())) == table


def mutated(content, rng):
    data = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 0, 1, 9])] = rng.choice([*JUNK, b""])
    return bytes(data)


@pytest.mark.parametrize("seed", range(200))
def test_a_mutated_file_is_read_or_refused(read, seed):
    rng = random.Random(seed)
    with suppress(InvalidInput):
        table = read(mutated(written(random_table(rng), rng)[0], rng))
        for name in table.names:
            assert len(table.levels(name).codes) == table.n_rows
            for ask in (table.kind, table.numbers, table.dates):
                with suppress(InvalidInput):
                    ask(name)


@pytest.mark.parametrize("seed", range(100))
def test_a_row_of_another_width_is_never_read(read, seed):
    rng = random.Random(seed)
    table = random_table(rng)
    rows = [list(table), *map(list, zip(*table.values(), strict=True))] + [["1.5"] * len(table)] * 3
    at = rng.randrange(1, len(rows))
    rows[at] = rng.choice([rows[at][:-1], [*rows[at], "x"]])
    csv.writer(file := io.StringIO()).writerows(rows)
    with pytest.raises(InvalidInput, match="expected"):
        read(file.getvalue())
