"""The shapes that the OpenAPI schema shows. Handlers read and write JSON themselves, for speed."""

from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, Field

from logitd.api.http.responses import PROBLEM_MEDIA_TYPE
from logitd.forms.base import Fields
from logitd.forms.scoring import PredictionFields
from logitd.model.names import DEFAULT
from logitd.model.record import Message, SourceFile
from logitd.model.target import Label

Reference = Annotated[
    str, Path(description="`name` for its live version, or `name@3`.", examples=["default"])
]
PerOutput = float | list[float]


class Open(BaseModel, extra="allow"):
    """Later releases may add fields."""


class BadCell(Open):
    row: int | None = Field(description="From 0. Null if the whole column is at fault.", examples=[0])
    feature: str | None = Field(description="Null if the whole row is at fault.", examples=["months"])
    code: str = Field(examples=["invalid_value"])


class Problem(Open):
    """RFC 9457 problem details."""

    status: int = Field(examples=[422])
    title: str = Field(examples=["Unprocessable Entity"])
    code: str = Field(description="Stable, for programs.", examples=["unknown_column"])
    detail: str = Field(
        description="The cause and the remedy.",
        examples=["The file has no column 'chrun'. Did you mean 'churn'?"],
    )
    errors: list[BadCell] | None = Field(
        None, description="If rows are refused: up to 100 of their bad cells."
    )


class Answer(Open):
    model: str = Field(description="The version that answered.", examples=["churn@3"])


class Warned(Answer):
    warnings: list[Message] = Field(examples=[[]])


class AboutFeature(Open):
    name: str = Field(examples=["plan"])
    kind: str = Field(
        description="`numeric`, `categorical`, `date`, `text` or `offset`.", examples=["categorical"]
    )


class FeatureView(AboutFeature):
    levels: list[str] | None = Field(None, examples=[["annual", "monthly"]])
    n_levels: int | None = Field(None, description="How many there are, if `levels` lists only the first.")


class Summary(Warned):
    name: str = Field(examples=["churn"])
    version: int = Field(examples=[3])
    live: bool
    target: str = Field(examples=["churned"])
    classes: list[Label] = Field(description="With two: negative, then positive.", examples=[["no", "yes"]])
    positive: Label | None = Field(examples=["yes"])
    threshold: float | None = Field(examples=[0.5])
    features: list[FeatureView] = Field(description="In the order that a row given as a list follows.")
    n_features: int = Field(description="Of a LIBSVM file's, `features` has up to 5,000.", examples=[4])
    rows: dict[str, int] = Field(examples=[{"read": 1000, "used": 1000, "train": 800, "test": 200}])
    intercept: PerOutput = Field(examples=[-1.2])
    coefficients: dict[str, PerOutput] = Field(
        description="In the columns' own units; with more than two classes, lists in the order of `classes`. "
        "Only the first, if there is a warning `summary_cut`.",
        examples=[{"plan=annual": -0.7, "plan=monthly": 0.7}],
    )
    fit: dict[str, Any] = Field(
        examples=[{"solver": "newton", "converged": True, "iterations": 6, "seconds": 0.01}]
    )
    params: dict[str, Any] = Field(description="The fields in force.", examples=[{"penalty": "l2", "C": 1.0}])
    cross_validation: dict[str, Any] | None = Field(description="The values of C tried, with their log loss.")
    metrics: dict[str, float | None] = Field(examples=[{"accuracy": 0.8, "auc": 0.84}])
    evaluated_on: Literal["test", "train"] = Field(description="The rows that `metrics` are of.")
    created: str = Field(examples=["2027-01-05T09:00:00+00:00"])
    file: SourceFile | None = Field(description="The file that it was trained on.")
    software: str | None = Field(description="The release that trained it.", examples=["0.1.0"])


class Decisions(Warned):
    threshold: float | None = Field(examples=[0.5])
    predictions: list[Label] = Field(examples=[["yes"]])


class Predictions(Decisions):
    classes: list[Label] | None = Field(None, description="With `probabilities`.", examples=[["no", "yes"]])
    probabilities: list[list[float]] | None = Field(
        None, description="If asked for: per row, in the order of `classes`.", examples=[[[0.2, 0.8]]]
    )


class Probabilities(Warned):
    classes: list[Label] = Field(examples=[["no", "yes"]])
    probabilities: list[list[float]] = Field(
        description="Per row, in the order of `classes`.", examples=[[[0.2, 0.8]]]
    )
    intervals: list[list[PerOutput]] | None = Field(
        None,
        description="If asked for: per row, `[low, high]` for the positive class, or with more classes for each.",
        examples=[[[0.74, 0.85]]],
    )


class Reason(Open):
    feature: str = Field(examples=["months"])
    value: float | str | None = Field(
        description="As the model read it, or null for a gap. For a text, the words that push most.",
        examples=[3],
    )
    contribution: float = Field(examples=[1.5])


class Explanations(Decisions, Probabilities):
    baseline: PerOutput = Field(description="The training rows' mean log-odds.", examples=[-1.0])
    contributions: list[dict[str, PerOutput]] = Field(
        description="Per row and feature. With `baseline` they add up to `log_odds`.",
        examples=[[{"months": 1.5, "plan": 0.886}]],
    )
    words: list[dict[str, list[dict[str, str | float]]]] | None = Field(
        None,
        description="Per row and text feature: each `word` that moved it most, with its `contribution`.",
        examples=[None],
    )
    log_odds: list[PerOutput] = Field(examples=[[1.386]])
    reasons: list[list[Reason]] = Field(
        description="Per row, up to four features that push most toward the positive class, or with more "
        "classes toward the predicted one."
    )
    points: list[int] | None = Field(
        None, description="Per row, if the model is a scorecard.", examples=[None]
    )


class HistoryView(Answer):
    terms: list[str] = Field(examples=[["(intercept)", "months"]])
    iterations: list[int] = Field(examples=[[0, 1]])
    loss: list[float] = Field(description="The mean objective.", examples=[[0.69, 0.51]])
    theta: list[list[PerOutput]] = Field(examples=[[[0.0, 0.0], [0.4, -0.05]]])
    thinned: bool


def answers(shape: type[BaseModel] | None, status: int = 200) -> dict[str, Any]:
    """Arguments for a route that answers with `shape`, or with a problem."""
    return {"status_code": status, "response_model": shape, "responses": errors()}


def errors(*keys: str) -> dict[int | str, dict[str, Any]]:
    """A route's error responses: problem details, or in another server's protocol, an object with `keys`."""
    schema = {"type": "object", "required": keys, "properties": {key: {"type": "string"} for key in keys}}
    problem = {PROBLEM_MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    content = {"application/json": {"schema": schema}} if keys else problem
    return {code: {"description": "The cause and the remedy.", "content": content} for code in ("4XX", "503")}


def json_body(schema: dict[str, Any], *file_types: str, **examples: Any) -> dict[str, Any]:
    """The schema of a body that is JSON, or else a file of one of these media types."""
    files = {name: {"schema": {"type": "string", "format": "binary"}} for name in file_types}
    content = {"application/json": {"schema": schema, **examples}} | files
    return {"requestBody": {"required": True, "content": content}}


def query(fields: type[Fields]) -> dict[str, Any]:
    """The schema of fields in a query string."""
    return {
        "parameters": [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in fields.model_json_schema()["properties"].items()
        ]
    }


def form_body(fields: type[Fields], files: dict[str, str]) -> dict[str, Any]:
    """A multipart form's schema. `files` are names and descriptions, and the first is required."""
    properties: dict[str, Any] = {
        name: {"type": "string", "format": "binary", "description": text} for name, text in files.items()
    }
    for name, schema in fields.model_json_schema()["properties"].items():
        # Swagger UI invents a value for a field that has no default, so those default to a blank.
        plain = "type" in schema and schema["type"] != "array" and name not in fields.matter_if_given
        default = schema["default"] if isinstance(schema["default"], str) else ""
        properties[name] = (
            schema if plain else {"type": "string", "default": default, "description": schema["description"]}
        )
    schema = {"type": "object", "properties": properties, "required": list(files)[:1]}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


_CELL = {"type": ["number", "string", "boolean", "null"]}
_ROW = {"title": "Row", "type": "object", "additionalProperties": _CELL}
CUSTOMER = {"months": 3, "monthly_fee": 79.5, "support_calls": 4, "plan": "monthly"}
_FEATURES = {
    "description": "A row or a list of rows. A row is an object by column name, or a list in the order of the "
    "summary's `features`. `null` is a missing value.",
    # Generated clients cannot tell two types of list apart, so one stands for a row and for a list of rows.
    "anyOf": [_ROW, {"type": "array", "items": {"anyOf": [_ROW, {"type": "array", "items": _CELL}, _CELL]}}],
}
_PROPERTIES = {
    "features": _FEATURES,
    "model": {"type": "string", "default": DEFAULT, "description": "`name` or `name@3`."},
    "threshold": {"type": "number", "minimum": 0, "maximum": 1},
}
_FLAGS = {
    "strict": PredictionFields.model_fields["strict"].description,
    "probabilities": "Also give each class's probability.",
    "interval": "Also give the 95% interval of the probability.",
}
_TWO_ROWS = {"features": [list(CUSTOMER.values()), [48, None, 0, "annual"]], "threshold": 0.3}


def prediction_body(*flags: str) -> dict[str, Any]:
    """`flags` are those that the route takes besides `strict`."""
    properties = _PROPERTIES | {
        name: {"type": "boolean", "default": False, "description": _FLAGS[name]}
        for name in ("strict", *flags)
    }
    return json_body(
        {"type": "object", "required": ["features"], "additionalProperties": False, "properties": properties},
        examples={
            "one row, by name": {"value": {"features": CUSTOMER}},
            "two rows, as lists": {"value": _TWO_ROWS},
        },
    )
