"""Lines, tables and numbers for a terminal. Users' text is printed as text, never as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from logitd.cli.terminal import printable


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], n_left: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 2))
    for position, name in enumerate(header):
        heading = Text(printable(name))
        table.add_column(heading, justify="left" if position < n_left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    stdout().print("", table, sep="\n")


def print_line(text: str, style: str = "") -> None:
    stdout().print(Text(printable(text), style))


def print_remark(text: str) -> None:
    print_line(f"  {text}", "dim")


def stdout() -> Console:
    """In a pipe, a row stays on one line."""
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000
    return console


def as_metric(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def as_number(value: float | None) -> str:
    if value is None:
        return ""
    # The odds ratio of a small unit, such as a cent, is so near 1 that it needs more digits.
    return f"{value:.6f}" if 0 < abs(value - 1) < 0.005 else f"{value:.4g}"
