"""The API's answers, laid out for a person to read."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from logitd.cli.terminal import printable
from logitd.common.errors import listed

View = dict[str, Any]

_ROWS = {"test": "held-out rows", "train": "training rows, which flatter it", "upload": "rows of the file"}
_MOST_CLASSES = 12  # in a confusion matrix


def model(summary: View, coefficients: View, most_terms: int | None = 30) -> None:
    rows, fit, classes = summary["rows"], summary["fit"], summary["classes"]
    state = {True: " (live)", False: " (not live)", None: ""}[summary.get("live")]
    event = f"{classes[1]} against {classes[0]}" if len(classes) == 2 else listed(classes)
    _say(f"{summary['model']}{state} predicts {summary['target']}: {event}", "bold")
    _say(
        f"{len(summary['features']):,} features, {rows.get('refit', rows['train']):,} training rows. "
        f"{'Converged' if fit['converged'] else 'Did not converge'} in {fit['iterations']:,} iterations."
    )
    _figures(summary["metrics"], summary["evaluated_on"], rows[summary["evaluated_on"]], summary["threshold"])
    if "refit" in rows:
        _say(
            f"  These are of a fit to the other {rows['train']:,} rows. The model was then fitted to all.",
            "dim",
        )
    _terms(coefficients, summary, most_terms)


def quality(metrics: View) -> None:
    _say(metrics["model"], "bold")
    _figures(metrics, metrics["evaluated_on"], metrics["rows"], metrics["threshold"])
    classes = metrics["classes"]
    if len(classes) <= _MOST_CLASSES:
        counts = (
            [f"is {label}", *(f"{count:,.10g}" for count in row)]
            for label, row in zip(classes, metrics["confusion"], strict=True)
        )
        _table(["", *(f"predicted {label}" for label in classes)], counts)
    if per_class := metrics.get("per_class"):
        names = ("tpr", "fpr", "precision", "auc")
        rates = ([own["class"], *(_share(own[name]) for name in names)] for own in per_class)
        _table(["Class", "TPR", "FPR", "Precision", "AUC"], rates)


def versions(listing: list[View]) -> None:
    if not listing:
        return _say("There are no models yet. Train one with: logitd train FILE")
    return _table(
        ["Model", "Live", "Target", "Created", "Rows", "Accuracy", "AUC"], map(_version, listing), 4
    )


def _version(own: View) -> list[str]:
    head = [own["model"], "live" if own["live"] else ""]
    if "problem" in own:
        return [*head, own["problem"]]
    created = own["created"][:16].replace("T", " ") + " UTC"
    figures = (_share(own["metrics"][name]) for name in ("accuracy", "auc"))
    return [*head, own["target"], created, f"{own['rows']['used']:,}", *figures]


def _figures(metrics: View, evaluated_on: str, n_rows: int, threshold: float | None) -> None:
    rule = "averaged over the classes" if threshold is None else f"at threshold {threshold:.4g}"
    interval = metrics.get("auc_ci")
    notes = {
        (
            "Accuracy",
            "accuracy",
        ): f"{_share(metrics['baseline_accuracy'])} by always answering the commonest class",
        ("TPR", "tpr"): "of the positives are found",
        ("FPR", "fpr"): "of the negatives are false alarms",
        ("Precision", "precision"): "of those predicted positive are so",
        ("AUC", "auc"): "0.500 by chance"
        + (f"; 95% interval {interval[0]:.3f} to {interval[1]:.3f}" if interval else ""),
        ("Log loss", "log_loss"): "lower is better",
    }
    table = Table.grid(padding=(0, 2), pad_edge=True)
    for (label, name), note in notes.items():
        table.add_row(label, Text(_share(metrics[name]), "bold"), Text(note, "dim"))
    _console().print(f"\nOn {n_rows:,} {_ROWS[evaluated_on]}, {rule}:", table, sep="\n")


def _terms(coefficients: View, summary: View, most: int | None) -> None:
    terms, by_class = coefficients["terms"], len(summary["classes"]) > 2
    columns: dict[str, Callable[[View], object]] = {"Term": lambda term: term["term"]}
    if by_class:
        columns[f"Against {coefficients['against']}"] = lambda term: term["class"]
    columns["Estimate"] = lambda term: _number(term["estimate"])
    if any("reference" in term for term in terms[:most]):
        columns["Reference"] = _reference
    columns["Odds ratio"] = lambda term: _number(term["odds_ratio"])
    if coefficients["inference"] != "none":
        columns["95% from"] = lambda term: _number(term["odds_ratio_low"])
        columns["to"] = lambda term: _number(term["odds_ratio_high"])
    if coefficients["inference"] == "wald":
        columns["p"] = lambda term: _number(term["p_value"])
    _table(list(columns), ([cell(term) for cell in columns.values()] for term in terms[:most]), 1 + by_class)
    if most and len(terms) > most:
        _say(f"  and {len(terms) - most:,} more: logitd models show {summary['model']}", "dim")
    if "Reference" in columns:
        _say("  A level's odds ratio is against the reference level. --reference chooses another.", "dim")
    if coefficients["reason"]:
        _say(f"  {coefficients['reason']}", "dim")
    elif coefficients.get("errors") == "robust":
        _say("  Standard errors are robust.", "dim")
    elif coefficients.get("errors") == "clustered":
        _say(f"  Standard errors are clustered, in {coefficients['clusters']:,} groups.", "dim")


def _reference(term: View) -> str:
    return "(empty)" if term.get("reference") == "" else str(term.get("reference", ""))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], n_left: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 2))
    for position, name in enumerate(header):
        table.add_column(
            Text(printable(name)), justify="left" if position < n_left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    _console().print("", table, sep="\n")


def _say(text: str, style: str = "") -> None:
    _console().print(Text(printable(text), style))


def _console() -> Console:
    """In a pipe, a row stays on one line."""
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000
    return console


def _share(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.6f}" if 0 < abs(value - 1) < 0.005 else f"{value:.4g}"  # an odds ratio per cent, say
