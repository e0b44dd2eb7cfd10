"""The API's answers, laid out for a person to read."""

from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from logitd.cli.terminal import print_warnings, printable
from logitd.common.errors import listed
from logitd.python.rows import Result

_ROWS = {"test": "held-out rows", "train": "training rows, which flatter it", "upload": "rows of the file"}
_MAX_CLASSES = 12  # in a confusion matrix


def model(summary: Result, coefficients_of: Callable[[str], Result], max_terms: int | None = 30) -> None:
    coefficients = coefficients_of(summary["model"])
    rows, fit, classes = summary["rows"], summary["fit"], summary["classes"]
    state = {True: " (live)", False: " (not live)", None: ""}[summary.get("live")]
    event = f"{classes[1]} against {classes[0]}" if len(classes) == 2 else listed(classes)
    _line(f"{summary['model']}{state} predicts {summary['target']}: {event}", "bold")
    _line(
        f"{summary['n_features']:,} features, {rows.get('refit', rows['train']):,} training rows. "
        f"{'Converged' if fit['converged'] else 'Did not converge'} in {fit['iterations']:,} iterations."
    )
    _figures(summary["metrics"], summary["evaluated_on"], rows[summary["evaluated_on"]], summary["threshold"])
    if "refit" in rows:
        _remark(f"These are of a fit to the other {rows['train']:,} rows. The model was then fitted to all.")
    _terms(coefficients, summary, max_terms)
    print_warnings(summary["warnings"])


def quality(metrics: Result) -> None:
    _line(metrics["model"], "bold")
    _figures(metrics, metrics["evaluated_on"], metrics["rows"], metrics["threshold"])
    classes = metrics["classes"]
    if len(classes) <= _MAX_CLASSES:
        counts = (
            [f"is {label}", *(f"{count:,.10g}" for count in row)]
            for label, row in zip(classes, metrics["confusion"], strict=True)
        )
        _table(["", *(f"predicted {label}" for label in classes)], counts)
    if per_class := metrics.get("per_class"):
        names = ("tpr", "fpr", "precision", "auc")
        rates = ([row["class"], *(_metric(row[name]) for name in names)] for row in per_class)
        _table(["Class", "TPR", "FPR", "Precision", "AUC"], rates)
    print_warnings(metrics["warnings"])


def versions(listing: list[Result]) -> None:
    if listing:
        _table(["Model", "Live", "Target", "Created", "Rows", "Accuracy", "AUC"], map(_version, listing), 4)
    else:
        _line("There are no models yet. Train one with: logitd train FILE")


def _version(version: Result) -> list[str]:
    head = [version["model"], "live" if version["live"] else ""]
    if "problem" in version:
        return [*head, version["problem"]]
    created = version["created"][:16].replace("T", " ") + " UTC"
    figures = (_metric(version["metrics"][name]) for name in ("accuracy", "auc"))
    return [*head, version["target"], created, f"{version['rows']['used']:,}", *figures]


def _figures(metrics: Result, evaluated_on: str, n_rows: int, threshold: float | None) -> None:
    rule = "averaged over the classes" if threshold is None else f"at threshold {threshold:.4g}"
    baseline, auc_ci = _metric(metrics["baseline_accuracy"]), metrics.get("auc_ci")
    interval = f"; 95% interval {auc_ci[0]:.3f} to {auc_ci[1]:.3f}" if auc_ci else ""
    table = Table.grid(padding=(0, 2), pad_edge=True)
    for label, name, note in (
        ("Accuracy", "accuracy", f"{baseline} by always answering the commonest class"),
        ("TPR", "tpr", "of the positives are found"),
        ("FPR", "fpr", "of the negatives are false alarms"),
        ("Precision", "precision", "of those predicted positive are so"),
        ("AUC", "auc", f"0.500 by chance{interval}"),
        ("Log loss", "log_loss", "lower is better"),
    ):
        table.add_row(label, Text(_metric(metrics[name]), "bold"), Text(note, "dim"))
    _console().print(f"\nOn {n_rows:,} {_ROWS[evaluated_on]}, {rule}:", table, sep="\n")


def _terms(coefficients: Result, summary: Result, max_terms: int | None) -> None:
    terms, by_class = coefficients["terms"], len(summary["classes"]) > 2
    columns: dict[str, Callable[[Result], object]] = {"Term": lambda term: term["term"]}
    if by_class:
        columns[f"Against {coefficients['against']}"] = lambda term: term["class"]
    columns["Estimate"] = lambda term: _number(term["estimate"])
    if any("reference" in term for term in terms[:max_terms]):
        columns["Reference"] = _reference
    columns["Odds ratio"] = lambda term: _number(term["odds_ratio"])
    if coefficients["inference"] != "none":
        columns["95% from"] = lambda term: _number(term["odds_ratio_low"])
        columns["to"] = lambda term: _number(term["odds_ratio_high"])
    if coefficients["inference"] == "wald":
        columns["p"] = lambda term: _number(term["p_value"])
    rows = ([cell(term) for cell in columns.values()] for term in terms[:max_terms])
    _table(list(columns), rows, n_left=2 if by_class else 1)
    if max_terms and len(terms) > max_terms:
        _remark(f"and {len(terms) - max_terms:,} more: logitd models show {summary['model']}")
    if "Reference" in columns:
        _remark("A level's odds ratio is against the reference level. --reference chooses another.")
    if coefficients["reason"]:
        _remark(coefficients["reason"])
    elif coefficients.get("errors") == "robust":
        _remark("Standard errors are robust.")
    elif coefficients.get("errors") == "clustered":
        _remark(f"Standard errors are clustered, in {coefficients['clusters']:,} groups.")


def _reference(term: Result) -> str:
    return "(empty)" if term.get("reference") == "" else str(term.get("reference", ""))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], n_left: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 2))
    for position, name in enumerate(header):
        heading = Text(printable(name))
        table.add_column(heading, justify="left" if position < n_left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    _console().print("", table, sep="\n")


def _line(text: str, style: str = "") -> None:
    _console().print(Text(printable(text), style))


def _remark(text: str) -> None:
    _line(f"  {text}", "dim")


def _console() -> Console:
    """In a pipe, a row stays on one line."""
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000
    return console


def _metric(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def _number(value: float | None) -> str:
    if value is None:
        return ""
    # The odds ratio of a small unit, such as a cent, is so near 1 that it needs more digits.
    return f"{value:.6f}" if 0 < abs(value - 1) < 0.005 else f"{value:.4g}"
