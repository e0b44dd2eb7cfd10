"""What a validator reads, laid out for a terminal: score bands, drift, comparisons and a scorecard."""

from logitd.cli.layout import as_metric, print_line, print_remark, print_table
from logitd.cli.terminal import print_warnings
from logitd.common.errors import quoted
from logitd.python.rows import Result

_MOST_SHIFTS = 10


def of_metrics(metrics: Result) -> None:
    """Those parts that these metrics have."""
    for name, show in (("bands", _bands), ("drift", _drift), ("comparison", _comparison)):
        if part := metrics.get(name):
            show(part)


def scorecard(card: Result) -> None:
    rows: list[list[object]] = [["(base)", "", "", "", "", "", card["base_points"]]]
    for feature in card["features"]:
        for place, line in enumerate(feature["bins"]):
            name, iv = ("", "") if place else (feature["name"], as_metric(feature["iv"]))
            counts = _count(line["rows"]), _count(line["events"])
            rows.append([name, line["label"], iv, *counts, as_metric(line["woe"]), line["points"]])
    print_table(["Feature", "Bin", "IV", "Rows", "Events", "WoE", "Points"], rows, n_left=2)
    print_remark(f"More points mean less of the class {quoted(card['positive'])}.")
    for feature in card["left_out"]:
        print_remark(f"Left out: {feature['name']}. {feature['reason']}")


def compatibility(found: Result) -> None:
    if found["against"] is None:
        print_line("No version is live, so no client can break.")
        return
    verdict = "can replace" if found["compatible"] else "would break the clients of"
    print_line(f"{found['model']} {verdict} {found['against']}.", "bold")
    for change in found["changes"]:
        print_line(f"  {change['message']}", "" if change["breaking"] else "dim")


def _bands(bands: list[Result]) -> None:
    rows = (
        [f"{band['low']:.3g} to {band['high']:.3g}", _count(band["rows"]), _count(band["events"])]
        + [f"{band[name]:#.3g}" for name in ("rate", "predicted")]
        for band in bands
    )
    print_table(["Probability", "Rows", "Events", "Rate", "Predicted"], rows)


def _drift(drift: Result) -> None:
    print_line("")
    print_line(
        f"Drift from the training rows: {drift['status']}. The score's PSI is {drift['score']['psi']:.3f}."
    )
    moved = sorted(
        (view for view in drift["features"] if view["status"] != "stable"), key=lambda view: -view["psi"]
    )
    if moved:
        rows = ([view["name"], view["status"], as_metric(view["psi"])] for view in moved[:_MOST_SHIFTS])
        print_table(["Feature", "Drift", "PSI"], rows, n_left=2)
    if len(moved) > _MOST_SHIFTS:
        print_remark(f"and {len(moved) - _MOST_SHIFTS:,} more, which --json lists")
    print_warnings(drift["warnings"])


def _comparison(comparison: Result) -> None:
    print_line("")
    print_line(f"{comparison['model']} has AUC {as_metric(comparison['auc'])} on the same rows.")
    if comparison["ci"]:
        low, high = comparison["ci"]
        print_line(
            f"This model's differs by {comparison['auc_difference']:+.4f}; 95% interval {low:+.4f} to {high:+.4f}, "
            f"p = {comparison['p_value']:.2g} by DeLong's paired test."
        )


def _count(weight: float) -> str:
    return f"{weight:,.10g}" if weight == int(weight) else f"{weight:,.1f}"
