"""The table of coefficients as a paper prints it, with a study's tests and marginal effects."""

from collections.abc import Iterable, Iterator

from logitd.cli.layout import as_number, print_remark, print_table
from logitd.python.rows import Result

Cells = dict[str, str]  # by heading

_HEADINGS = (
    "Term",
    "Class",
    "Odds ratio",
    "Marginal effect",
    "95% interval",
    "p",
    "Estimate",
    "Std. error",
    "VIF",
)


def show(table: Result, summary: Result, max_terms: int | None) -> None:
    terms, features = table["terms"], [feature["name"] for feature in summary["features"]]
    by_class = len({term["class"] for term in terms}) > 1
    if max_terms and any(feature["kind"] == "text" for feature in summary["features"]):
        terms = sorted(terms, key=lambda term: -abs(term["estimate"]))  # The commonest words say little.
    _print(_odds_ratios(terms[:max_terms], features), by_class)
    if max_terms and len(terms) > max_terms:
        print_remark(f"and {len(terms) - max_terms:,} more: logitd models show {summary['model']}")
    for remark in _remarks(table, by_class, bool(summary["params"].get("interactions"))):
        print_remark(remark)
    # The test of a single term is in its own line already.
    if tests := [test for test in table.get("tests") or () if test["df"] > 1][:max_terms]:
        rows = ([test["feature"], _chi2(test["chi2"]), test["df"], _p(test["p_value"])] for test in tests)
        print_table(["Joint test", "Wald chi-squared", "df", "p"], rows)
    if effects := table.get("marginal_effects"):
        _print(map(_marginal_effect, effects[:max_terms]), len(summary["classes"]) > 2)
        print_remark(
            "A marginal effect is the average change in probability, per unit or from the reference."
        )


def _print(lines: Iterable[Cells], by_class: bool) -> None:
    """A column that would be empty is left out."""
    rows = list(lines)
    headings = [
        name for name in _HEADINGS if any(row.get(name) for row in rows) and (by_class or name != "Class")
    ]
    print_table(headings, ([row.get(name, "") for name in headings] for row in rows), n_left=1 + by_class)


def _odds_ratios(terms: list[Result], features: list[str]) -> Iterator[Cells]:
    """A reference level gets a line even where it has no coefficient, as without a penalty."""
    seen = {(term["term"], term["class"]) for term in terms}
    for term in terms:
        line = {
            "Term": term["term"],
            "Class": term["class"],
            "Odds ratio": as_number(term["odds_ratio"]),
            "95% interval": _interval(term["odds_ratio_low"], term["odds_ratio_high"]),
            "p": _p(term["p_value"]),
            "Estimate": f"{term['estimate']:.4g}",
            "Std. error": f"{term['std_error']:.4g}" if term["std_error"] else "",
            "VIF": f"{term['vif']:.2f}" if term.get("vif") else "",
        }
        if "reference" in term:
            feature = max((name for name in features if term["term"].startswith(f"{name}=")), key=len)
            name = f"{feature}={term['reference']}"
            reference = {"Term": name, "Class": term["class"], "Odds ratio": "1", "95% interval": "reference"}
            if name == term["term"]:
                line |= reference
            elif (name, term["class"]) not in seen:
                seen.add((name, term["class"]))
                yield reference
        yield line


def _marginal_effect(line: Result) -> Cells:
    return {
        "Term": line["term"],
        "Class": line["class"],
        "Marginal effect": as_number(line["effect"]),
        "95% interval": _interval(line["ci_low"], line["ci_high"]),
        "Std. error": as_number(line["std_error"]),
    }


def _remarks(table: Result, by_class: bool, has_interactions: bool) -> Iterator[str]:
    if table["against"] == "(lower)":
        yield "The odds are those of being above any one cut. A cut lies between two neighbouring classes."
    elif by_class:
        yield f"The odds are those of each class against {table['against']}."
    if any("reference" in term for term in table["terms"]):
        yield "A level's odds ratio is against the reference level. --reference chooses another."
    if has_interactions:
        yield "For a feature in an interaction, its own line and test hold where the others are 0 or the reference."
    if table["reason"]:
        yield table["reason"]
    elif table.get("errors") == "robust":
        yield "Standard errors are robust."
    elif table.get("errors") == "clustered":
        yield f"Standard errors are clustered, in {table['clusters']:,} groups."
    if table["inference"] == "wald" and table.get("aic") is not None:
        yield f"Rows {table['rows']:,}. Deviance {table['deviance']:,.2f}. AIC {table['aic']:,.2f}."


def _interval(low: float | None, high: float | None) -> str:
    """An upper end that is too large for a number is missing."""
    return "" if low is None else f"{as_number(low)} to {as_number(high) or 'infinity'}"


def _chi2(value: float | None) -> str:
    return "too few groups" if value is None else f"{value:.2f}"


def _p(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"
