"""Text models beside scikit-learn's TF-IDF pipeline and fastText: accuracy, time to a model, and texts served.

    python benchmarks/text.py FOLDER

All train on the same rows, and are measured on the same fifth, in which no text is also a training text. logitd is
timed from upload to stored model, by curl, and the peers in this process, from the file to their test predictions.
The pipeline is saved too.
The pipeline has words and pairs of words (for Chinese, characters and pairs) that are in two texts. It chooses among
three values of C on three folds; "known C" leaves that search out. fastText has word pairs and 25 epochs.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fasttext
import joblib
import numpy as np
import pandas as pd
from serve import ONE_CORE, report, wrk
from servers import free_port, peer_service, running, serving, table_head, table_row
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline


def load(folder: Path) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
    """Training and test rows, with the columns text and label."""
    frames = {
        "sms": pd.read_csv(folder / "sms.tsv", sep="\t", names=["label", "text"], quoting=3),
        "rt-polarity": pd.read_csv(folder / "rt-polarity.csv"),
        "waimai": pd.read_csv(folder / "waimai.csv").rename(columns={"review": "text"}),
    }
    sides = {name: split(frame) for name, frame in frames.items()}
    train, test = (
        pd.read_csv(folder / f"banking77-{side}.csv", header=0, names=["text", "label"])
        for side in ("train", "test")
    )
    return sides | {"banking77": (train, test), "generated, 200,000": split(generated(200_000))}


def split(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, test = next(
        StratifiedGroupKFold(5, shuffle=True, random_state=0).split(frame, frame.label, frame.text)
    )
    return frame.iloc[train], frame.iloc[test]


def generated(n_rows: int) -> pd.DataFrame:
    """Twenty words a text, from 50,000 with Zipf's frequencies."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(10, 50_010)
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (50_000, 6))])
    chosen = rng.choice(50_000, (n_rows, 20), p=shares / shares.sum())
    score = rng.normal(0, 0.5, 50_000)[chosen].sum(axis=1) + rng.logistic(size=n_rows)
    return pd.DataFrame(
        {"text": list(map(" ".join, words[chosen].tolist())), "label": (score > 0).astype(int)}
    )


def quality(labels: pd.Series, classes: Any, shares: np.ndarray) -> float:
    """AUC, or with more than two classes, accuracy."""
    if len(classes) > 2:
        return float(np.mean(np.array(classes)[shares.argmax(axis=1)] == labels))
    return float(roc_auc_score(labels == classes[1], shares[:, 1]))


def by_pipeline(folder: Path, by_character: bool, C: float | None = None) -> tuple[float, Any]:
    train, test = (pd.read_csv(folder / side) for side in ("train", "test"))
    terms = TfidfVectorizer(
        analyzer="char" if by_character else "word", ngram_range=(1, 2), min_df=2, sublinear_tf=True
    )
    model = LogisticRegression(C=C or 1.0, solver="liblinear" if train.label.nunique() == 2 else "newton-cg")
    search = GridSearchCV(model, {"C": [1.0, 10.0, 100.0]}, scoring="neg_log_loss", cv=3, n_jobs=-1)
    pipeline = make_pipeline(terms, model if C else search).fit(train.text, train.label)
    joblib.dump(pipeline, folder / "pipeline.joblib")
    return quality(test.label, pipeline.classes_, pipeline.predict_proba(test.text)), pipeline


def by_fasttext(folder: Path, by_character: bool) -> tuple[float, None]:
    train, test = (pd.read_csv(folder / side, dtype=str) for side in ("train", "test"))
    cut = r"(.)" if by_character else r"(\W)"
    fitted, tested = (
        side.text.str.lower().str.replace(cut, r" \1 ", regex=True).str.split().str.join(" ")
        for side in (train, test)
    )
    (folder / "lines").write_text(
        "\n".join(("__label__" + train.label + " " + fitted).sample(frac=1, random_state=0))
    )
    model = fasttext.train_supervised(
        str(folder / "lines"), epoch=25, lr=0.5, wordNgrams=2, thread=2, verbose=0
    )
    names, shares = model.predict(tested.tolist(), k=-1)
    ordered = np.array([row[np.argsort(labels)] for labels, row in zip(names, shares, strict=True)])
    return quality(test.label, [name.removeprefix("__label__") for name in sorted(names[0])], ordered), None


def by_logitd(folder: Path, url: str) -> tuple[float, None]:
    files = ["-F", f"file=@{folder}/train", "-F", f"test_file=@{folder}/test", "-F", "target=label"]
    summary = json.loads(
        subprocess.run(["curl", "-sSf", *files, f"{url}/train"], capture_output=True, check=True).stdout
    )
    return summary["metrics"]["auc" if summary["positive"] is not None else "accuracy"], None


def best(work: Callable[[], tuple[float, Any]]) -> tuple[float, float, Any]:
    """The shortest of up to five runs, and their result."""
    times: list[float] = []
    while not times or (len(times) < 5 and sum(times) < 3):
        started, result = time.perf_counter(), work()
        times.append(time.perf_counter() - started)
    return min(times), *result


def served(folder: Path, pipeline: Any, text: str) -> None:
    """After the training on the files in `folder`, whose model is in its store."""
    joblib.dump(make_pipeline(pipeline[0], pipeline[1].best_estimator_), folder / "model.joblib")
    port, rates = free_port(), []
    ours = [sys.executable, "-m", "logitd", "serve", "--port", port]
    for command, path, body in (
        (ours, "predict_proba", {"features": {"text": text}}),
        (peer_service(port), "predict_text", {"text": text}),
    ):
        url = f"http://127.0.0.1:{port}/{path}"
        with running([*ONE_CORE, *command], folder, url, body, PEER_MODEL="model.joblib"):
            rates.append(
                max(float(report(wrk(folder, url, body, 16), r"Requests/sec: +(\S+)")[0]) for _ in range(2))
            )
    print()
    table_head("requests a second", "logitd", "FastAPI + the pipeline", "ratio")
    table_row(
        f"one text of {len(text.split())} words",
        *(f"{rate:,.0f}" for rate in rates),
        f"{rates[0] / rates[1]:.1f}x",
    )


def main(data: Path, folder: Path) -> None:
    table_head(
        "AUC or accuracy, seconds",
        "logitd",
        "pipeline",
        "fastText",
        "known C, s",
        "against the pipeline",
        "with known C",
    )
    sets = load(data / "text")
    with serving(folder) as server:
        for name in sorted(
            sets, key=lambda name: name == "rt-polarity"
        ):  # last, since its model is then served
            for side, frame in zip(("train", "test"), sets[name], strict=True):
                frame.to_csv(folder / side, index=False)
            pipeline = partial(by_pipeline, folder, name == "waimai")
            runs = [
                best(work)
                for work in (
                    partial(by_logitd, folder, server.url),
                    pipeline,
                    partial(by_fasttext, folder, name == "waimai"),
                )
            ]
            (ours, _, _), (peer, _, tuned), _ = runs
            known = best(partial(pipeline, tuned[1].best_params_["C"]))[0]
            cells = (f"{figure:.4f}, {seconds:.2f}" for seconds, figure, _ in runs)
            table_row(name, *cells, f"{known:.2f}", f"{peer / ours:.1f}x", f"{known / ours:.1f}x")
    served(folder, tuned, sets["rt-polarity"][1].text.iloc[0])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
