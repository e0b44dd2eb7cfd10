"""The schema of a row, judged by a validator of JSON Schema."""

import math
from pathlib import Path

import jsonschema_rs
import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER
from trained import train

import logitd

RANDOM, N = np.random.default_rng(0), 600
X = RANDOM.normal(size=N).round(2)
TABLE = pd.DataFrame(
    {
        "id": [f"C{row}" for row in range(N)],
        "x": X,
        "debt": np.where(RANDOM.random(N) < 0.1, -1, RANDOM.lognormal(size=N).round(2)),
        "price": [f"${amount:.2f}" for amount in RANDOM.uniform(1, 90, N)],
        "flag": RANDOM.integers(0, 2, N),
        "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(0, 9000, N), "h"),
        "plan": RANDOM.choice(["annual", "monthly", ""], N),
        "zone": RANDOM.choice(["1", "2.5", "07"], N),
        "member": RANDOM.choice(["true", "false"], N),
        "note": [f"the customer is {'very' if x > 0 else 'not'} pleased with {x:.1f} of it" for x in X],
        "y": (X + RANDOM.logistic(size=N) > 0).astype(int),
    }
)
COLUMNS = {"joined": "date", "zone": "categorical", "debt": {"missing": [-1]}}
DENSE = {"target": "y", "columns": COLUMNS, "exclude": "note"}
MODELS = {
    "lines": lambda: train(TABLE, **DENSE, missing="1.5", clip=0.05).saved,
    "text": lambda: train(TABLE, columns=COLUMNS | {"note": "text"}, C=1).saved,
    "splines": lambda: train(TABLE, **DENSE, expand="splines", C=1).saved,
    "auto": lambda: train(TABLE, **DENSE, expand="auto").saved,
    "scorecard": lambda: train(TABLE, **DENSE, expand="bins").saved,
    "three classes": lambda: train(TABLE.assign(y=TABLE.index % 3), **DENSE).saved,
    "ordered": lambda: train(TABLE.assign(y=TABLE.index % 3), **DENSE, order=[0, 1, 2]).saved,
    "a study": lambda: (
        train(
            TABLE.assign(n=3), **DENSE, offset_column="x", trials_column="n", interactions="flag:plan"
        ).saved
    ),
    "libsvm": lambda: train("".join(f"{y} 1:{x} {3 + y}:1\n" for x, y in zip(X, TABLE.y, strict=True))).saved,
    "first release": lambda: logitd.load(Path(__file__).with_name("format1") / "binary.npz"),
}
VALUES = [
    *(
        None,
        True,
        False,
        0,
        1,
        -1,
        1.5,
        2.5,
        7,
        1e6,
        -1e6,
        1e100,
        1e101,
        [],
        {},
        "",
        "1",
        "7",
        "07",
        "NA",
        "anual",
    ),
    *(
        "2024-02-29",
        "2023-02-29",
        "1900-01-01",
        "9999-12-31",
        "0001-01-01",
        "0000-01-01",
        "2024-06-01T10:00:00",
    ),
    *("2024-06-01T10:00:00Z", "2024-06-01T10:00:00.123456789-03:30", "2016-12-31T23:59:60Z", "1 June 2024"),
]


@pytest.mark.parametrize("kind", MODELS)
def test_what_the_schema_accepts_is_predicted_with_no_warning(kind):
    model = MODELS[kind]()
    jsonschema_rs.meta.validate(schema := model.schema())
    validator, [example] = jsonschema_rs.validator_for(schema, validate_formats=True), schema["examples"]
    assert validator.is_valid(example)
    assert model.explain(example)["warnings"] == []
    n_accepted = 0
    for name in example:
        own = schema.get("properties", {}).get(name, {})
        limits = [own[key] for key in ("minimum", "maximum") if key in own]
        beyond = [math.nextafter(limit, limit * math.inf) for limit in limits]
        for value in [*VALUES, *own.get("enum", ()), *limits, *beyond]:
            if validator.is_valid(row := example | {name: value}):
                assert {w["code"] for w in model.explain([row])["warnings"]} <= {"unknown_words"}, (
                    name,
                    value,
                )
                n_accepted += 1
    assert n_accepted >= 2 * len(example)


def test_levels_are_accepted_in_their_own_types():
    properties = MODELS["lines"]().schema()["properties"]
    assert properties["plan"]["enum"] == ["", "annual", "monthly", None]
    assert {"2.5", 2.5, "1", 1} <= set(properties["zone"]["enum"])
    assert properties["debt"]["type"] == ["number", "null"]


def test_the_route_accepts_the_training_rows_and_not_the_usual_mistakes(server):
    summary = server.train(CHURN, name="schema", test_size=0)
    schema = server.get("/models/schema/schema").json()
    validator, frame = jsonschema_rs.validator_for(schema), pd.read_csv(CHURN)
    assert all(map(validator.is_valid, frame.replace({np.nan: None}).to_dict("records")))
    assert schema["properties"]["months"]["x-training-range"] == [frame.months.min(), frame.months.max()]
    assert server.ask("/predict", summary, schema["examples"], strict=True)["warnings"] == []
    for mistake in (
        {"months": -40},
        {"monthly_fee": 2985},
        {"plan": "montly"},
        {"months": None},
        {"MONTHS": 3},
    ):
        assert not validator.is_valid(row := CUSTOMER | mistake)
        assert (
            server.post("/predict", json={"model": "schema", "features": row, "strict": True}).status_code
            == 422
        )
