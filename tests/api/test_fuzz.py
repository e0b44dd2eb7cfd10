"""No input gives a 500."""

import random
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CHURN, serving

LINES = CHURN.read_bytes().splitlines(keepends=True)[:60]
SPLINTERS = [
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\t",
    b"-",
    b"e999",
    b"NA",
    b" ",
    b"\xef\xbb\xbf",
    b"9" * 30,
    b"#",
]
FIELDS = {
    "penalty": ["l1", "none", "firth"],
    "C": ["auto", "1e-30", "1e30"],
    "expand": ["auto", "splines", "interactions", "bins"],
    "solver": ["gd", "sgd"],
    "target": ["plan", "support_calls", "months"],
    "features": ["customer_id", "plan", "monthly_fee,customer_id"],
    "categorical": ["months", "monthly_fee"],
    "weight_column": ["support_calls", "months"],
    "group_column": ["plan", "months"],
    "time_column": ["months", "plan"],
    "clip": ["0", "0.49"],
    "threshold": ["f1", "prior", "0", "1"],
    "class_weight": ["balanced", '{"yes": 1e30}'],
    "resample": ["under", "over"],
    "test_size": ["0", "1", "0.95"],
    "missing": ["0,1,monthly", "yes"],
    "multi_class": ["ovr"],
    "interactions": ["months:plan", "months:monthly_fee,plan:support_calls"],
    "offset_column": ["support_calls", "monthly_fee"],
    "warm_start": ["default"],
    **{flag: ["true", "false"] for flag in ("fit_intercept", "standardize", "shuffle", "refit", "header")},
}
# Fields that apply only together, as a choice of single ones would seldom have them.
KINDS = [
    {},
    {},
    {"expand": "bins", "columns": '{"months": {"cuts": [12], "special": [1]}}'},
    {"target": "support_calls", "trials_column": "months"},
    {"target": "plan", "order": "monthly,annual,two-year"},
]
ON_A_FILE = [
    ("/metrics", {}),
    ("/metrics", {"against": "default@1"}),
    ("/score", {"reasons": 2}),
    ("/score", {"interval": True, "format": "jsonl"}),
]


def mutated(chooser):
    data = bytearray(b"".join(LINES[: chooser.choice([2, 4, 9, 60, 60])]))
    for _ in range(chooser.choice([0, 0, 1, 1, 2, 6])):
        start = chooser.randrange(len(data) + 1)
        data[start : start + chooser.choice([0, 1, 30])] = chooser.choice([b"", *SPLINTERS])
    return bytes(data)


@pytest.mark.parametrize("seed", range(4))
def test_mutated_files_with_random_fields(server, seed):
    chooser, trained = random.Random(seed), 0
    server.train(CHURN)
    for _ in range(100):
        data = mutated(chooser)
        fields = chooser.choice(KINDS) | {
            name: chooser.choice(FIELDS[name])
            for name in chooser.sample(sorted(FIELDS), chooser.randrange(5))
        }
        reply = server.upload("/train", data, max_iter=30, **fields)
        assert reply.status_code in (201, 422), (data, fields, reply.text)
        if reply.status_code == 201:
            trained += 1
            row = [feature.get("levels", [None])[0] for feature in reply.json()["features"]]
            assert None not in server.ask("/explain", reply.json(), row)["probabilities"][0], (data, fields)
            views = ("coefficients", "history", "schema", "export?format=html")
            for page in ("/metrics", *(f"/models/default/{view}" for view in views)):
                assert server.get(page).status_code == 200, (data, fields, page)
            route, more = chooser.choice(ON_A_FILE)
            assert server.upload(route, mutated(chooser), **more).status_code in (200, 422), (
                data,
                fields,
                more,
            )
    assert trained > 10


def test_schemathesis(tmp_path):
    with serving(tmp_path) as server:
        server.train(CHURN)
        checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
        command = [
            Path(sys.executable).with_name("st"),
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            checks,
        ]
        options = [
            "--max-examples",
            "15",
            "--seed",
            "1",
            "--exclude-method",
            "DELETE",
            "--suppress-health-check",
            "all",
        ]
        run = subprocess.run([*command, *options], capture_output=True, text=True, cwd=tmp_path, check=False)
        assert run.returncode == 0, run.stdout[-6000:]
