"""Text features, from a file of messages to predictions, explanations and drift."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import codes
from made_data import reviews
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from trained import Summary, refusal, train

from logitd.common.limits import Limits
from logitd.datasets.footprint import footprint
from logitd.datasets.sources import LocalFile
from logitd.features import text
from logitd.features.words import split
from logitd.forms.training import TrainFields
from logitd.model.file import npz
from logitd.model.reports.effects import effects
from logitd.training import recipe

ROWS = reviews(900)


@pytest.fixture(scope="module")
def summary():
    return train(ROWS)


def drift(summary, frame):
    record = summary.record
    inputs = record.reader.read(frame.to_dict("records"))
    shares = record.model.probabilities(record.model.scores(inputs))
    return record.drift.report(record.drift.count(inputs.values, inputs.codes, shares))


def test_a_file_of_labels_and_messages_needs_no_fields(summary):
    assert (summary["target"], summary["features"][0]["kind"], codes(summary)) == ("label", "text", [])
    assert summary["metrics"]["auc"] > 0.9
    assert summary["params"]["C"] > 3
    assert summary["coefficients"]["review=not good"] < 0 < summary["coefficients"]["review=good"]
    against, towards = effects(summary.record)["features"][0]["strongest"]
    assert ("awful" in against["terms"][:3], "good" in towards["terms"][:3]) == (True, True)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_is_scikit_learns_model_of_the_same_terms(n_classes):
    rows = reviews(500, n_classes=n_classes).assign(w=np.arange(500) % 3 + 1)
    ours = train(rows, target="label", C=7, test_size=0, weight_column="w", tol=1e-14)
    terms = TfidfVectorizer(binary=True, ngram_range=(1, 2), min_df=2).fit(rows.review.drop_duplicates())
    theirs = LogisticRegression(C=7, solver="newton-cg", tol=1e-10).fit(
        terms.transform(rows.review), rows.label, rows.w
    )
    assert {f"review={term}" for term in terms.vocabulary_} == set(ours["coefficients"])
    new = reviews(50, seed=1).review
    assert_allclose(
        ours.saved.predict_proba([[each] for each in new]),
        theirs.predict_proba(terms.transform(new)),
        atol=1e-6,
    )


def test_the_words_of_an_explanation_add_up(summary):
    answer = summary.saved.explain([{"review": "Not GOOD; zzz"}, {"review": None}, {"review": "zzz"}])
    words = {each["word"]: each["contribution"] for each in answer["words"][0]["review"]}
    assert set(words) == {"not", "good", "not good"}
    assert answer["baseline"] + sum(words.values()) == pytest.approx(answer["log_odds"][0])
    assert answer["log_odds"][1:] == [answer["baseline"]] * 2
    assert [(each["code"], "in 1 of" in each["message"]) for each in answer["warnings"]] == [
        ("unknown_words", True)
    ]


def test_chinese_is_read_by_characters_and_their_pairs():
    rng, phrases = (
        np.random.default_rng(0),
        ["送餐", "味道", "分量", "今天", "米饭", "态度", "价格", "包装", "师傅"],
    )
    label = rng.integers(2, size=400)
    texts = ["，".join(rng.choice(phrases, 4)) + ["不好吃", "很好吃"][y] for y in label]
    summary = train(pd.DataFrame({"label": label, "review": texts}))
    assert summary["coefficients"]["review=不好"] < 0 < summary["coefficients"]["review=很好"]
    assert summary.saved.predict([["这个菜不好"], ["这个菜很好"]]) == [0, 1]


@pytest.mark.parametrize("n_shards", [1, 3])
def test_copies_of_a_text_stay_on_one_side(tmp_path, n_shards):
    noise = reviews(400).assign(label=np.random.default_rng(1).integers(2, size=400))
    rows = pd.concat(
        [
            noise,
            noise.assign(review=noise.review.str.upper()),
            noise.assign(review=noise.review.str.replace(" ", ",  ")),
        ]
    )
    for shard, start in enumerate(range(0, 1200, 1200 // n_shards)):
        rows[start : start + 1200 // n_shards].to_csv(tmp_path / f"{shard}.csv", index=False)
    record = recipe.train(
        None, TrainFields(source="*.csv"), Limits(), resources=recipe.Resources(str(tmp_path))
    )
    assert record.report.rows["test"] % 3 == 0
    assert record.evaluation.figures["auc"] < 0.65
    assert record.report.params["C"] < 1  # with copies across its folds, it would be the largest tried


@pytest.mark.parametrize("n_titles", [300, 100_000], ids=["chained", "apart"])
def test_a_second_text_does_not_part_the_copies(n_titles):
    rng = np.random.default_rng(1)
    rows = pd.concat(4 * [reviews(400).assign(label=rng.integers(2, size=400))])
    titles = [f"the title of part {number} is here" for number in rng.integers(n_titles, size=1600)]
    # Unique titles have no copies, so there the bodies must link the rows although they vary less.
    assert train(rows.assign(title=titles), target="label")["metrics"]["auc"] < 0.65


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("the food was cold and late ", "utf-8"),
        ("the food was cold and late ", "utf-16"),
        ("THE FOOD WAS COLD ", "utf-8"),
        ("送餐很慢味道不好", "utf-8"),
        ("送餐很慢味道不好", "gb18030"),
        ("送餐很慢味道不好", "utf-16"),
        ("еда была холодной ", "utf-16"),
        ("еда была холодной ", "cp1251"),
    ],
)
def test_words_count_toward_the_memory_that_is_reserved(tmp_path, words, encoding):
    (path := tmp_path / "rows").write_text("review,y\n" + f"{words * 5},1\n" * 100, encoding)
    size, factor = footprint([LocalFile(path, path.stat().st_size)], 1, Limits())
    assert 1 < size * factor / (60 * 500 * len(split(words))) < 2.5


@pytest.mark.parametrize("name", ["^a$", "*"])
def test_a_name_that_is_a_pattern_to_polars_is_only_a_name(name):
    rows = pd.concat(3 * [ROWS[:300].assign(shop=[f"s{row}" for row in range(300)])])
    expected = list(train(rows, target="label")["coefficients"].values())
    for column in ("review", "shop"):
        renamed = train(rows.rename(columns={column: name}), target="label")
        assert list(renamed["coefficients"].values()) == pytest.approx(expected)


@pytest.mark.parametrize("odd", ["", "Très BON 很好", "cut \ud83d"], ids=["empty", "unicode", "half"])
def test_a_long_list_of_texts_gets_the_answers_of_a_short_one(summary, monkeypatch, odd):
    rows = [{"review": each} for each in (odd, None, *ROWS.review[:200])]
    expected = summary.saved.explain(rows)
    monkeypatch.setattr(text, "_MANY_CHARACTERS", 100)
    assert summary.saved.explain(rows) == expected


def test_a_stock_answer_is_on_both_sides():
    summary = train(ROWS.assign(review=ROWS.review.mask(ROWS.index > 350, "no comment at all")), seed=3)
    assert summary["rows"]["test"] == 180


@pytest.mark.parametrize(("n_rows", "fields"), [(8, {}), (60, {"expand": "auto"})])
def test_very_few_texts(n_rows, fields):
    assert train(ROWS.head(n_rows), **fields)["features"][0]["kind"] == "text"


def test_what_one_text_alone_has_is_not_stored():
    secret = pd.DataFrame({"label": [1] * 9, "review": "my password is hunter2 and it is good"})
    summary = train(pd.concat([ROWS, secret, secret.assign(review=secret.review + ".")]), test_size=0)
    assert "hunter2".encode("utf-32-le") not in summary.file
    assert "good".encode("utf-32-le") in summary.file


def test_the_terms_are_bounded_and_the_commonest_stay(tmp_path):
    reviews(600, n_classes=3).assign(shop=np.resize(list("abc"), 600)).to_csv(tmp_path / "rows", index=False)
    fields = TrainFields(target="label", C=3.0)
    summary = Summary(npz.to_bytes(recipe.train(tmp_path / "rows", fields, Limits(coefficients=300))))
    assert summary.record.model.theta.size == 300
    assert "review=good" in summary["coefficients"]


def test_terms_from_a_sample_and_texts_split_in_runs(monkeypatch, summary):
    monkeypatch.setattr(text, "_SAMPLE_WORDS", 5000)
    monkeypatch.setattr(text, "_RUN_BYTES", 3000)
    sampled = train(ROWS)
    assert 250 < sampled.record.model.encoding.features[0].n_texts < 400
    assert sampled["metrics"]["auc"] > summary["metrics"]["auc"] - 0.04


@pytest.mark.parametrize(
    "fields", [{}, {"expand": "auto"}, {"penalty": "l1", "threshold": "f1", "refit": True}]
)
def test_two_texts_beside_other_columns(tmp_path, fields):
    rng = np.random.default_rng(0)
    rows = ROWS.assign(
        title=reviews(900, seed=2).review.mask(rng.random(900) < 0.5), shop=rng.choice(list("ab"), 900)
    )
    rows = rows.assign(stars=(rows.label + rng.normal(size=900)).round(2))[
        ["title", "stars", "review", "shop", "label"]
    ]
    summary = train(rows, **fields)
    assert [feature["kind"] for feature in summary["features"]] == ["text", "numeric", "text", "categorical"]
    assert summary["metrics"]["auc"] > 0.9
    rows.head(60).to_csv(tmp_path / "new.csv", index=False)
    answer = summary.saved.explain(json.loads(rows.head(60).to_json(orient="records")))
    assert_allclose(summary.saved.predict_proba(tmp_path / "new.csv"), answer["probabilities"], rtol=1e-13)
    sums = [sum(parts.values()) for parts in answer["contributions"]]
    assert_allclose(answer["baseline"] + np.array(sums), answer["log_odds"], atol=1e-10)


@pytest.mark.parametrize("fields", [{}, {"test_size": 0, "C": 1}])
def test_drift_follows_length_and_unknown_words(fields):
    summary, new = train(ROWS, **fields), reviews(1500, seed=1)
    assert (
        drift(summary, new)["features"][0]["status"]
        == drift(summary, ROWS)["features"][0]["status"]
        == "stable"
    )
    assert fields or drift(summary, new)["status"] == "stable"
    for gauge, texts in (
        ("length", new.review + " " + new.review),
        ("unknown_share", new.review.str.replace("a", "x")),
    ):
        [feature] = drift(summary, new.assign(review=texts))["features"]
        assert (feature["status"], feature["gauge"]) == ("major", gauge)


def test_a_text_with_no_shared_word_is_refused():
    rows = pd.DataFrame({"note": [f"w{n}" for n in range(50)], "y": np.arange(50) % 2})
    assert refusal(rows, columns={"note": "text"})["code"] == "no_words"


def test_through_a_server(server, name):
    summary, texts = server.train(ROWS, name=name), ["so good", "not good, awful", ""]
    wanted = server.ask("/predict_proba", summary, [{"review": each} for each in texts])["probabilities"]
    tensor = {"name": "review", "shape": [3, 1], "datatype": "BYTES", "data": texts}
    v2 = server.post(
        f"/v2/models/{name}/infer", json={"inputs": [tensor], "outputs": [{"name": "predict_proba"}]}
    )
    assert v2.json()["outputs"][0]["data"] == np.ravel(wanted).tolist()
    assert server.post(f"/invocations?model={name}", json={"inputs": texts[:2]}).json()["predictions"] == [
        1,
        0,
    ]
    assert server.post(f"/invocations?model={name}", json={"inputs": []}).json()["predictions"] == []
    assert server.upload("/metrics", reviews(300, seed=1), model=name).json()["auc"] > 0.9
    for kind in ("onnx", "sql"):
        problem = server.get(f"/models/{name}/export", params={"format": kind}).json()
        assert (problem["code"], "text feature 'review'" in problem["detail"]) == ("not_exportable", True)
    assert (
        server.upload("/models", server.get(f"/models/{name}/export").content, name=name).status_code == 201
    )
    assert server.get(f"/models/{name}@1/drift").json()["features"][0]["gauges"].keys() == {
        "length",
        "unknown_share",
    }


@pytest.mark.parametrize(
    ("file", "auc"), [("sms.tsv", 0.988), ("rt-polarity.csv", 0.85), ("waimai.csv", 0.945)]
)
def test_real_texts(real_data, file, auc):
    assert train(real_data / "text" / file)["metrics"]["auc"] > auc
