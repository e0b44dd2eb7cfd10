"""A report's figures as plain HTML tables, for a reader that runs no scripts, such as a mail program.

They are the API's answers under the API's own names. What explains or draws them is in the page's modules.
"""

import html
import math
from collections.abc import Iterable
from typing import Any

from logitd.model.reports.views import View

_DIGITS = 4
_ABOUT_DATA = ("target", "classes", "positive", "threshold", "rows", "file", "input", "created", "software")


def plain_report(digest: View) -> str:
    """`digest` holds only JSON's types. A part with nothing in it is left out."""
    summary, metrics = digest["summary"], digest["metrics"]
    card, fit = digest.get("scorecard", {}), digest.get("coefficients", {})
    binned = card.get("features", [])
    terms = [term | {"z": None} for term in fit.get("terms", [])]  # with it the table is wider than paper
    warnings = dict.fromkeys(warning["message"] for warning in summary["warnings"] + metrics["warnings"])
    parts = {
        "Warnings, and what was left out": _list(warnings),
        "What this report shortens": _list(digest["shortened"]),
        "Training data": _facts(_only(summary, *_ABOUT_DATA)),
        "Features": _table(summary["features"]),
        "Columns that are no features": _list(name for name in digest["unused"] if name != summary["target"]),
        "Fields": _facts(summary["params"] | dict.fromkeys(summary["input"])),
        "Training against test": _table(_training_against_test(summary)),
        "Bands": _table(metrics.get("bands") or []),
        "By class": _table([_scalars(figures) for figures in metrics.get("per_class", [])]),
        "Scorecard": _facts(_only(card, "base_points", "scale"))
        + _table([_only(feature, "name", "iv", "trend", "other_points") for feature in binned]),
        "Bins": _table(
            [
                {"feature": feature["name"]} | _only(each, "label", "points", "rows", "events", "woe")
                for feature in binned
                for each in feature["bins"]
            ]
        ),
        "Not on the scorecard": _table(card.get("left_out", [])),
        "Coefficients": _facts(_scalars(fit)) + _table(terms),
        "Joint tests": _table(fit.get("tests", [])),
        "Marginal effects": _table(fit.get("marginal_effects", [])),
    }
    return "\n".join(
        [
            _element("h1", summary["model"]),
            _element("p", "These are the report's tables. A browser that runs its scripts adds the charts."),
            *(f"<section>{_element('h2', title)}{body}</section>" for title, body in parts.items() if body),
        ]
    )


def _training_against_test(summary: View) -> list[View]:
    measured = summary["metrics"]
    if summary["evaluated_on"] != "test":
        return [{"figure": name, "training": value} for name, value in measured.items()]
    training = summary["fit"].get("metrics") or {}
    return [{"figure": name, "training": training.get(name), "test": measured[name]} for name in measured]


def _only(view: View, *keys: str) -> View:
    return {key: view.get(key) for key in keys}


def _scalars(view: View) -> View:
    return {key: value for key, value in view.items() if not isinstance(value, list | dict)}


def _list(items: Iterable[str]) -> str:
    body = "".join(_element("li", item) for item in items)
    return body and f"<ul>{body}</ul>"


def _facts(view: View) -> str:
    return _table([{"name": name, "value": value} for name, value in view.items() if _text(value)])


def _table(lines: list[View]) -> str:
    """It has a column for each key that any line has a value for."""
    keys = dict.fromkeys(key for line in lines for key, value in line.items() if _text(value))
    head = "".join(_element("th", key) for key in keys)
    body = "".join(f"<tr>{''.join(_element('td', line.get(key)) for key in keys)}</tr>\n" for line in lines)
    return head and f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table>"


def _element(tag: str, value: Any) -> str:
    """All text comes through here, so none of it can be markup."""
    return f"<{tag}>{html.escape(_text(value))}</{tag}>"


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case float() if 10**_DIGITS <= abs(value) < 1e15:
            return f"{value:.0f}"
        case float():
            # An odds ratio per unit may differ from 1 only in a late digit.
            zeros = -math.ceil(math.log10(gap)) if 0 < (gap := abs(value - 1)) < 1 else 0
            return f"{value:.{_DIGITS + zeros}g}"
        case dict():
            return "; ".join(f"{key}: {text}" for key, item in value.items() if (text := _text(item)))
        case list():  # of cuts or classes, which rounding could merge
            return ", ".join(str(item) if isinstance(item, float) else _text(item) for item in value)
        case _:
            return str(value).lower()
