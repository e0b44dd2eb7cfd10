"""Scoring a file a piece at a time."""

import io
import re
from unittest.mock import patch

import pytest
from harness import CHURN
from trained import train

from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.forms.scoring import ScoreFields
from logitd.scoring.file import score_file

HEADER = "months,monthly_fee,support_calls,plan"


def in_pieces(summary, folder, text, piece_bytes):
    record, path, output = summary.record, folder / "rows", io.BytesIO()
    path.write_text(text)
    with patch("logitd.scoring.reading.PIECE_BYTES", piece_bytes):
        report = score_file(record, path, output, folder, ScoreFields(), Limits())
    return output.getvalue(), report


def test_the_size_of_the_pieces_changes_nothing(tmp_path):
    churn = train(CHURN)
    text = f"{HEADER}\n" + "".join(
        f"{n if n % 7 else ''},50,1,{'weekly' if n % 5 else 'annual'}\n" for n in range(70)
    )
    output, report = in_pieces(churn, tmp_path, text, 100)
    assert (output, report) == in_pieces(churn, tmp_path, text, 10**6)
    assert [re.search(r"in (\d+) of", warning["message"])[1] for warning in report.warnings] == ["10", "56"]


def test_day_and_month_cannot_swap_between_pieces(tmp_path):
    training = "when,y\n" + "".join(f"01/{day}/2024,{day % 2}\n" for day in range(10, 30))
    summary = train(training, features="when", test_size=0)
    with pytest.raises(InvalidInput, match=r"line 2, .* month first.* line 22"):
        in_pieces(summary, tmp_path, "when\n" + "02/03/2024\n" * 20 + "25/03/2024\n", 50)


@pytest.mark.parametrize("step", [1, -1])
def test_the_decimal_mark_cannot_change_between_pieces(tmp_path, step):
    summary = train("x,y\n" + "".join(f"{n}.5,{n % 2}\n" for n in range(20)))
    rows = ["1.234;a\n", *["7;a\n"] * 200, "0,5;a\n"][::step]
    with pytest.raises(InvalidInput, match=r"'1.234' .* decimal point"):
        in_pieces(summary, tmp_path, "x;other\n" + "".join(rows), 50)
