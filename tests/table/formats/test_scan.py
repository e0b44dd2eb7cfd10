"""The pass over a file's bytes, against a plain loop over them."""

import random

import pytest

from logitd.table.formats.delimited.scan import Scan


def has_stray_quotes(text):
    is_open = False
    for before, character, after in zip("\n" + text, text, text[1:] + "\n", strict=False):
        if character == '"':
            if (after if is_open else before) not in ',"\r\n':
                return True
            is_open = not is_open
    return is_open


def row_like_lines(text):
    found, start, previous = [], 0, ",,"
    for line in text.split("\n"):
        is_inside = text.count('"', 0, start) % 2
        if len(line) > 1:
            if is_inside and line.count(",") == previous.count(",") == 2 and line.count('"') < 2:
                found.append(start)
            previous = line
        start += len(line) + 1
    return found


@pytest.mark.parametrize("chunk_bytes", [70, 2**18])
def test_findings(monkeypatch, chunk_bytes):
    monkeypatch.setattr("logitd.table.formats.delimited.scan._CHUNK_BYTES", chunk_bytes)
    rng, n_row_like = random.Random(0), 0
    for _ in range(300):
        cells = ["a", "007", '""', '"b""c"', '"d\ne,f,g\nh"', '"i,\r\n"', "j" * 60, *rng.choice([[], ['k"']])]
        text = "\n".join(",".join(rng.choices(cells, k=3)) for _ in range(rng.randint(1, 9)))
        scan = Scan.of_lines(text.encode())
        found = scan.findings(",", 3, count_zeros=True)
        assert found.has_stray_quotes == has_stray_quotes(text)
        assert (scan.count(","), scan.count_lines()) == (text.count(","), text.count("\n") + 1)
        if not found.has_stray_quotes:
            assert found.n_leading_zeros == text.count("007")
            expected = row_like_lines(text)
            assert set(expected) <= set(found.row_like_lines)
            assert chunk_bytes < len(text) or list(found.row_like_lines) == expected
            n_row_like += len(expected)
    assert n_row_like
