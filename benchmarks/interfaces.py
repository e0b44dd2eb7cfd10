"""Each kind of model through each way in, small and large, to show what an interface or a feature adds.

    python benchmarks/interfaces.py [ROWS [KIND ...]]

curl and the command line get a file. The client and a saved model get a pandas frame, and give lists of
probabilities in place of a scored file. The command line uses no service, and its times include starting Python.
`explain` gets at most 10,000 rows, as JSON.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from servers import serving, table_head, table_row

import logitd
from logitd.python.rows import as_form

SIZES = (1000, 100_000)
WAYS = ("curl", "client", "saved model", "command line")
TABLE = [*(f"n{index}" for index in range(8)), "region", "plan", "channel"]
GRADES = ["none", "mild", "bad", "worst"]

Work = Callable[[], Any] | None


class Kind(NamedTuple):
    columns: list[str]  # the last is the target
    fields: dict[str, Any]
    also: tuple[str, ...] = ()  # what is timed besides training and scoring


KINDS = {
    "table": Kind(
        [*TABLE, "y"], {}, ("reasons", "interval", "explain", "metrics", "against", "html", "onnx")
    ),
    "messy": Kind(
        [*TABLE, "opened", "price", "shop", "y"], {"columns": {"shop": "categorical"}}, ("interval",)
    ),
    "curves": Kind([*TABLE, "y"], {"expand": "auto"}, ("reasons",)),
    "text": Kind(["review", "y"], {}, ("reasons", "explain")),
    "study": Kind(
        [*TABLE, "exposure", "shop", "y"],
        {
            "penalty": "none",
            "interactions": "n0:plan,region:channel",
            "offset_column": "exposure",
            "group_column": "shop",
        },
    ),
    "trials": Kind([*TABLE, "tries", "hits"], {"trials_column": "tries", "penalty": "none"}),
    "ordinal": Kind([*TABLE, "grade"], {"order": GRADES, "penalty": "none"}, ("interval", "metrics")),
    "classes": Kind([*TABLE, "grade"], {}, ("interval",)),
    "scorecard": Kind([*TABLE, "y"], {"expand": "bins"}, ("reasons", "sql")),
}


def make_rows(n_rows: int) -> pd.DataFrame:
    random = np.random.default_rng(n_rows)
    numbers = random.normal(size=(8, n_rows)).round(3)
    levels = {
        name: random.integers(0, size, n_rows) for name, size in (("region", 12), ("plan", 3), ("channel", 5))
    }
    score = random.normal(size=8) @ numbers / 3 + np.abs(numbers[0]) + sum(levels.values()) % 2 - 1.5
    latent, tries = score + random.logistic(size=n_rows), random.integers(1, 30, n_rows)
    vocabulary = np.array(["".join(letters) for letters in random.choice(list("aeioulmnprst"), (20_000, 6))])
    words = (random.zipf(1.3, (n_rows, 20)) + (latent > 0)[:, None] * (np.arange(20) < 2) * 50) % 20_000
    numbers[1, random.random(n_rows) < 0.05] = np.nan
    days = np.datetime64("2021-01-01") + random.integers(0, 1000, n_rows)
    return pd.DataFrame(
        dict(zip(TABLE, numbers, strict=False))
        | {name: np.char.add(name, codes.astype(str)) for name, codes in levels.items()}
        | {
            "opened": days.astype(str),
            "price": [f"${price:,.2f}" for price in random.lognormal(6, 1, n_rows)],
            "shop": np.char.add("shop", random.integers(0, 300, n_rows).astype(str)),
            "review": list(map(" ".join, vocabulary[words].tolist())),
            "exposure": random.normal(0, 0.3, n_rows).round(3),
            "tries": tries,
            "hits": random.binomial(tries, 1 / (1 + np.exp(-score))),
            "grade": np.array(GRADES)[np.digitize(latent, [-1, 0.3, 1.5])],
            "y": (latent > 0).astype(int),
        }
    )


def run(*command: Any) -> Work:
    return partial(subprocess.run, command, capture_output=True, check=True)


def tasks(server: Any, folder: Path, name: str, frame: pd.DataFrame) -> Iterator[tuple[str, list[Work]]]:
    """Each task, with its work by each of the WAYS."""
    kind, path, out = KINDS[name], folder / "rows.csv", folder / "out"
    frame = frame[kind.columns]
    frame.to_csv(path, index=False)
    client, training = logitd.Client(server.url, model=name), kind.fields | {"target": kind.columns[-1]}
    first = client.train(path, **training)["model"]
    saved, model = logitd.load(name, server.models), {"model": name}
    rows = frame[saved.features]

    def curl(route: str, **fields: Any) -> Work:
        form = (part for field in as_form(fields).items() for part in ("--form-string", "=".join(field)))
        return run("curl", "-sSf", "-o", out, "-F", f"file=@{path}", *form, server.url + route)

    def command(*words: Any, **fields: Any) -> Work:
        options = (
            f"--{key.replace('_', '-')}" + ("" if fields[key] is True else f"={text}")
            for key, text in as_form(fields).items()
        )
        return run(sys.executable, "-m", "logitd", *words, *options, "--models", server.models)

    def python(method: str, *arguments: Any, **fields: Any) -> list[Work]:
        return [partial(getattr(each, method), *arguments, **fields) for each in (client, saved)]

    def scoring(method: str, **fields: Any) -> list[Work]:
        by_command = command("predict", path, "-o", out, **model, **fields)
        return [curl("/score", **model, **fields), *python(method, rows, **fields), by_command]

    def measuring(**fields: Any) -> list[Work]:
        by_command = command("evaluate", path, **model, **fields)
        return [curl("/metrics", **model, **fields), *python("metrics", frame, **fields), by_command]

    def exporting(form: str) -> list[Work]:
        by_curl = run("curl", "-sSf", "-o", out, f"{server.url}/models/{name}/export?format={form}")
        return [by_curl, *python("exported", format=form), command("models", "export", name, format=form)]

    def explaining() -> list[Work]:
        some = rows.head(10_000)
        (body := folder / "body.json").write_text(
            json.dumps(model | {"features": json.loads(some.to_json(orient="values"))})
        )
        by_curl = run("curl", "-sSf", "-o", out, "--data-binary", f"@{body}", f"{server.url}/explain")
        return [by_curl, *python("explain", some), None]

    named = training | {"name": f"{name}-again"}
    yield (
        "train",
        [
            curl("/train", **named),
            partial(client.train, frame, **named),
            None,
            command("train", path, **named),
        ],
    )
    yield "score", scoring("predict_proba")
    yield "one row", [None, *python("predict", rows.dropna().iloc[0].to_dict()), None]
    others = {
        "reasons": partial(scoring, "score_as_lists", reasons=4),
        "interval": partial(scoring, "predict_proba", interval=True),
        "explain": explaining,
        "metrics": measuring,
        "against": partial(measuring, against=first),
    }
    for task in kind.also:
        yield task, others[task]() if task in others else exporting(task)


def milliseconds(work: Work, n_runs: int) -> str:
    """The best of so many runs, or of as many as begin within a tenth of a second."""
    times: list[float] = []
    while work and (len(times) < n_runs or sum(times) < 0.1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return f"{min(times) * 1e3:,.{2 if min(times) < 0.001 else 0}f}" if times else ""


def main(sizes: tuple[int, ...], names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch, serving(Path(scratch)) as server:
        for n_rows in sizes:
            frame = make_rows(n_rows)
            n_runs = 2 if n_rows == sizes[0] else 1  # a process's first run of a task loads modules
            table_head(f"ms, for {n_rows:,} rows", *WAYS)
            for name in names:
                for task, works in tasks(server, Path(scratch), name, frame):
                    table_row(f"{name}: {task}", *(milliseconds(work, n_runs) for work in works))
            print()


if __name__ == "__main__":
    warnings.simplefilter("ignore", logitd.LogitdWarning)  # of levels that only the test rows had
    main(tuple(map(int, sys.argv[1:2])) or SIZES, sys.argv[2:] or list(KINDS))
