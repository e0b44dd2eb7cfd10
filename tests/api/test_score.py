"""POST /score."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from harness import CHURN, NO_COVERAGE, serving

import logitd

HEADER = "months,monthly_fee,support_calls,plan"
ROW = "3,79.5,4,monthly"


@pytest.fixture(scope="module")
def churn(server):
    return server.train(CHURN, name="scored")


def scored(server, table, **fields):
    reply = server.upload("/score", table, **{"model": "scored"} | fields)
    assert reply.status_code == 200, reply.text
    return reply


def rows_of(reply, delimiter=","):
    return list(csv.reader(io.StringIO(reply.content.decode("utf-8-sig"), newline=""), delimiter=delimiter))


def test_rows_come_back_with_what_the_coefficients_give(server, churn):
    reply = scored(server, CHURN, threshold=0.3)
    given, got = pd.read_csv(CHURN), pd.read_csv(io.BytesIO(reply.content))
    assert [row[:6] for row in rows_of(reply)] == list(csv.reader(CHURN.read_text().splitlines()))
    assert list(got)[6:] == ["prediction", "probability_no", "probability_yes"]
    slopes = churn["coefficients"]
    margin = churn["intercept"] + given["plan"].map(lambda plan: slopes[f"plan={plan}"])
    margin += sum(given[name] * slopes[name] for name in ("months", "monthly_fee", "support_calls"))
    full = margin.notna()
    np.testing.assert_allclose(got["probability_yes"][full], 1 / (1 + np.exp(-margin[full])), rtol=1e-12)
    assert (got["prediction"] == np.where(got["probability_yes"] > 0.3, "yes", "no")).all()
    assert (reply.headers["logitd-model"], reply.headers["logitd-rows"]) == (churn["model"], "1000")


def test_cells_are_kept_as_written(server, churn):
    notes = ["007", "1.50", "1e3", "NA", " padded ", 'two\nlines, "quoted"', "", "12345678901234567890123"]
    rows = [["note", *HEADER.split(",")], *([note, "03", "$79.50", "4.0", "MONTHLY"] for note in notes)]
    csv.writer(text := io.StringIO()).writerows(rows)
    got = rows_of(scored(server, text.getvalue()))
    assert [row[:5] for row in got] == rows
    assert {row[-1] for row in got[1:]} == {rows_of(scored(server, f"{HEADER}\n{ROW}"))[1][-1]}


def test_formulas_stay_text_and_numbers_stay_numbers(server, churn):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", "-1+cmd|' /C calc'!A0"]
    harmless = ["-5", "+5", "-007", "+441632960961", "-1.5e-3", "-1,200.50", "-$12", "-45%", "-", "a=b"]
    rows = [
        ["=name", *HEADER.split(",")],
        *([cell, "-3", "+79.5", "4", "annual"] for cell in formulas + harmless),
    ]
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    reply = scored(server, text.getvalue())
    got = rows_of(reply)
    assert [row[0] for row in got] == [f"'{cell}" for cell in ["=name", *formulas]] + harmless
    assert {tuple(row[1:3]) for row in got[1:]} == {("-3", "+79.5")}
    assert int(reply.headers["logitd-escaped-cells"]) == 1 + len(formulas)


def test_a_predicted_label_is_no_formula_either(server):
    model = server.train("x,y\n" + "1,=a()\n2,=a()\n8,b\n9,b\n" * 5, name="labels", test_size=0)["model"]
    assert [row[1] for row in rows_of(scored(server, "x\n1\n9\n", model=model))[1:]] == ["'=a()", "b"]
    lines = scored(server, "x\n1\n9\n", model=model, format="jsonl").text.splitlines()
    assert [json.loads(line)["prediction"] for line in lines] == ["=a()", "b"]


def test_a_row_of_empty_cells_keeps_its_place_but_a_blank_line_is_no_row(server, churn):
    got = rows_of(scored(server, f"{HEADER}\n{ROW}\n\n,,,\n{ROW}\n\n"))
    nothing = server.ask("/predict_proba", churn, [None] * 4)["probabilities"][0][1]
    assert [row[0] for row in got[1:]] == ["3", "", "3"]
    assert float(got[2][-1]) == nothing


def test_a_number_kept_as_text_for_excel_is_read_and_still_escaped(server, churn):
    months, rest = ROW.split(",", 1)
    plain, wrapped = rows_of(scored(server, f'{HEADER}\n{ROW}\n="{months}",{rest}\n'))[-2:]
    assert wrapped == [f'\'="{months}"', *plain[1:]]


def test_totals_may_be_labelled_in_a_column_of_numbers(server, churn):
    reply = scored(server, f"{HEADER}\n{ROW}\n{ROW}\nTotal,159,8,\n")
    assert rows_of(reply)[-1][:4] == ["Total", "159", "8", ""]
    assert json.loads(reply.headers["logitd-warnings"])[0]["code"] == "totals_row"


def test_a_last_row_called_total_is_kept_with_a_warning(server, churn):
    reply = scored(server, f"firm,{HEADER}\n" + "".join(f"{firm},{ROW}\n" for firm in ("BP", "Eni", "Total")))
    assert rows_of(reply)[-1][0] == "Total"
    assert [warning["code"] for warning in json.loads(reply.headers["logitd-warnings"])] == ["totals_row"]


@pytest.mark.parametrize("writer", ["write_parquet", "write_excel"])
def test_other_formats_come_back_as_the_same_csv(server, churn, writer):
    getattr(pl.read_csv(io.StringIO(text := f"{HEADER}\n{ROW}\n-48,,0,annual\n")), writer)(
        data := io.BytesIO()
    )
    assert rows_of(scored(server, data.getvalue())) == rows_of(scored(server, text))


def test_a_european_file_comes_back_european(server, churn):
    text = "Straße;months;monthly_fee;support_calls;plan\nMühlenweg;3;79,5;4;monthly\n"
    reply = scored(server, text.encode("cp1252"), encoding="cp1252")
    plain = rows_of(scored(server, f"{HEADER}\n{ROW}"))[1]
    assert reply.content.startswith(b"\xef\xbb\xbf")
    assert rows_of(reply, ";")[1] == ["Mühlenweg", *(cell.replace(".", ",") for cell in plain)]


def test_scoring_twice_keeps_the_first_predictions(server, churn):
    names = rows_of(scored(server, scored(server, CHURN).content))[0]
    assert names[6:] == [
        f"{name}{n}" for n in ("", "_2") for name in ("prediction", "probability_no", "probability_yes")
    ]


@pytest.mark.parametrize(
    ("table", "code"),
    [("", "empty_file"), (f"{HEADER}\n\n", "empty_file"), ("months,plan\n3,annual\n", "unknown_column")],
)
def test_a_useless_file_is_refused(server, churn, table, code):
    reply = server.upload("/score", table, model="scored")
    assert (reply.status_code, reply.json()["code"]) == (422, code)


def test_a_bad_last_row_is_an_error_and_no_row_counts_as_served(server):
    model = server.train(CHURN, name="late")["model"]
    reply = server.upload("/score", f"{HEADER}\n" + f"{ROW}\n" * 600_000 + "soon,1,1,annual\n", model=model)
    assert reply.status_code == 422
    assert "'soon' in line 600002" in reply.json()["detail"]
    scored(server, f"{HEADER}\n{ROW}\n{ROW}\n", model=model)
    assert server.get(f"/models/{model}/drift").json()["rows"] == 2


def test_many_warnings_still_fit_a_header(server):
    names = [f"颜色{n}" for n in range(60)]
    rows = pd.DataFrame(np.random.default_rng(0).choice(["a", "b"], (60, 61)), columns=[*names, "y"])
    model = server.train(rows, name="wide")["model"]
    header = scored(server, rows.replace("a", "new\r\nline"), model=model).headers["logitd-warnings"]
    assert len(header) < 3500
    assert json.loads(header)[-1]["code"] == "more_warnings"


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak_mb_after(n_megabytes):
        with (tmp_path / "rows.csv").open("w") as file:
            file.write(f"{HEADER},note\n")
            file.writelines(f"{ROW},{'x' * 982}\n" * 1000 for _ in range(n_megabytes))
        assert client.score(tmp_path / "rows.csv", tmp_path / "scored.csv")["rows"] == 1000 * n_megabytes
        return (
            int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1])
            / 1024
        )

    with serving(tmp_path, env=NO_COVERAGE) as server, logitd.Client(server.url) as client:
        client.train(CHURN)
        small = peak_mb_after(50)
        assert peak_mb_after(400) - small < 100
