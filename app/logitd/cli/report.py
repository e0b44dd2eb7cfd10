"""The API's answers, laid out for a person to read."""

from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text

from logitd.cli import coefficients, findings
from logitd.cli.layout import as_metric, print_line, print_remark, print_table, stdout
from logitd.cli.terminal import print_warnings
from logitd.common.errors import listed, plural
from logitd.python.rows import Result

if TYPE_CHECKING:
    from logitd.cli.local import Local
    from logitd.python.client import Client

_ROWS = {"test": "held-out rows", "train": "training rows, which flatter it", "upload": "rows of the file"}
_MAX_CLASSES = 12  # in a confusion matrix


def model(summary: Result, backend: "Client | Local", max_terms: int | None = 30) -> None:
    rows, fit, classes = summary["rows"], summary["fit"], summary["classes"]
    state = {True: " (live)", False: " (not live)", None: ""}[summary.get("live")]
    event = f"{classes[1]} against {classes[0]}" if len(classes) == 2 else listed(classes)
    if len(classes) > 2 and summary["params"].get("order"):
        event = " < ".join(map(str, classes))
    print_line(f"{summary['model']}{state} predicts {summary['target']}: {event}", "bold")
    print_line(
        f"{plural(summary['n_features'], 'feature')}, {rows.get('refit', rows['train']):,} training rows. "
        f"{'Converged' if fit['converged'] else 'Did not converge'} in {fit['iterations']:,} iterations."
    )
    _figures(summary["metrics"], summary["evaluated_on"], rows[summary["evaluated_on"]], summary["threshold"])
    if "refit" in rows:
        print_remark(
            f"These are of a fit to the other {rows['train']:,} rows. The model was then fitted to all."
        )
    if summary["params"].get("expand") == "bins":
        findings.scorecard(backend.scorecard(summary["model"]))
    else:
        coefficients.show(backend.coefficients(summary["model"]), summary, max_terms)
    print_warnings(summary["warnings"])


def quality(metrics: Result) -> None:
    print_line(metrics["model"], "bold")
    _figures(metrics, metrics["evaluated_on"], metrics["rows"], metrics["threshold"])
    classes = metrics["classes"]
    if len(classes) <= _MAX_CLASSES:
        counts = (
            [f"is {label}", *(f"{count:,.10g}" for count in row)]
            for label, row in zip(classes, metrics["confusion"], strict=True)
        )
        print_table(["", *(f"predicted {label}" for label in classes)], counts)
    if per_class := metrics.get("per_class"):
        names = ("tpr", "fpr", "precision", "auc")
        rates = ([row["class"], *(as_metric(row[name]) for name in names)] for row in per_class)
        print_table(["Class", "TPR", "FPR", "Precision", "AUC"], rates)
    findings.of_metrics(metrics)
    print_warnings(metrics["warnings"])


def versions(listing: list[Result]) -> None:
    if listing:
        print_table(
            ["Model", "Live", "Target", "Created", "Rows", "Accuracy", "AUC"], map(_version, listing), 4
        )
    else:
        print_line("There are no models yet. Train one with: logitd train FILE")


def _version(version: Result) -> list[str]:
    head = [version["model"], "live" if version["live"] else ""]
    if "problem" in version:
        return [*head, version["problem"]]
    created = version["created"][:16].replace("T", " ") + " UTC"
    figures = (as_metric(version["metrics"][name]) for name in ("accuracy", "auc"))
    return [*head, version["target"], created, f"{version['rows']['used']:,}", *figures]


def _figures(metrics: Result, evaluated_on: str, n_rows: int, threshold: float | None) -> None:
    rule = "averaged over the classes" if threshold is None else f"at threshold {threshold:.4g}"
    baseline, auc_ci = as_metric(metrics["baseline_accuracy"]), metrics.get("auc_ci")
    interval = f"; 95% interval {auc_ci[0]:.3f} to {auc_ci[1]:.3f}" if auc_ci else ""
    table = Table.grid(padding=(0, 2), pad_edge=True)
    for label, name, note in (
        ("Accuracy", "accuracy", f"{baseline} by always answering the commonest class"),
        ("TPR", "tpr", "of the positives are found"),
        ("FPR", "fpr", "of the negatives are false alarms"),
        ("Precision", "precision", "of those predicted positive are so"),
        ("AUC", "auc", f"0.500 by chance{interval}"),
        ("Log loss", "log_loss", "lower is better"),
        ("Concordance", "concordance", "of the pairs of rows in different classes are ranked rightly"),
        ("Mean error", "mean_absolute_error", "classes between the predicted and the true one"),
        ("Kappa", "quadratic_kappa", "with quadratic weights; 0 by chance"),
    ):
        if name in metrics:
            table.add_row(label, Text(as_metric(metrics[name]), "bold"), Text(note, "dim"))
    stdout().print(f"\nOn {n_rows:,} {_ROWS[evaluated_on]}, {rule}:", table, sep="\n")
