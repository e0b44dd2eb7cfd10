import polars as pl
import pytest

from logitd.table.formats.grid import Grid


@pytest.mark.parametrize(
    ("written", "names", "repeated"),
    [
        (["a", "b"], ["a", "b"], set()),
        (
            ["Other", "y", "other ", "Other"],
            ["Other", "y", "other_2", "Other_3"],
            {"other", "other_2", "other_3"},
        ),
        (["a", "a", "a_2"], ["a", "a_3", "a_2"], {"a", "a_3"}),
        (["", "", "unnamed_1"], ["unnamed_1_2", "unnamed_2", "unnamed_1"], set()),
    ],
)
def test_every_column_gets_a_name_of_its_own(written, names, repeated):
    grid = Grid(pl.DataFrame({str(i): [1] for i in range(len(written))}), written, str, "csv")
    assert (grid.column_names(), grid.repeated_names(), grid.names) == (names, repeated, written)
