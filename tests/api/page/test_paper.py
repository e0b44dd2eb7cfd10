"""The exported report, opened from a file in Chromium with no network."""

import re
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from browsing import SLIPS
from harness import CHURN, ROOT
from playwright.sync_api import expect

import logitd

ARE_DRAWN = """canvases => canvases.length > 1 && canvases.every(
    (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean))"""


@pytest.fixture(scope="module")
def opened(browser, tmp_path_factory):
    """Fails on a script error, a breach of the content policy, or any request but that for the file."""
    path, faults = tmp_path_factory.mktemp("paper") / "report.html", []
    with browser.new_context(offline=True, color_scheme="dark") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda note: note.type == "error" and faults.append(note.text))
        page.on(
            "request",
            lambda asked: asked.url.startswith((path.as_uri(), "data:")) or faults.append(asked.url),
        )

        @contextmanager
        def open_report(content):
            faults.clear()
            path.write_bytes(content)
            page.goto(path.as_uri())
            assert not faults
            expect(page.get_by_role("heading", name="What it learned")).to_be_visible()
            yield page
            assert not faults

        yield open_report


def export(server, summary):
    reply = server.get(f"/models/{summary['model']}/export", params={"format": "html"})
    assert reply.headers["content-type"] == "text/html; charset=utf-8", reply.text
    return reply.content


def section(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title, exact=True))


def study(n=600):
    random = np.random.default_rng(0)
    x, site = random.normal(size=n), random.choice(list("abc"), n)
    risk = x + np.abs(x) + (site == "a") + random.logistic(size=n)
    words = [
        " ".join([*random.choice(["the", "food", "was", "very"], 6), "good" if r > 1 else "bad"])
        for r in risk
    ]
    return pd.DataFrame(
        {"x": x, "site": site, "note": words, "grade": np.digitize(risk, [0, 2]), "y": risk > 1}
    )


def test_it_has_the_data_the_fields_the_figures_and_the_table(opened, server):
    summary = server.train(CHURN, name="paper", exclude="support_calls", C=0.25)
    terms = server.get("/models/paper/coefficients").json()["terms"]
    with opened(export(server, summary)) as page:
        expect(page).to_have_title("paper@1 · model report")
        expect(section(page, "Training data")).to_contain_text(summary["file"]["sha256"])
        expect(section(page, "Training data")).to_contain_text("800 for training, 200 for the test")
        expect(section(page, "Left out, and why").locator("li")).to_contain_text(
            ["customer_id", "support_calls"]
        )
        expect(section(page, "Fields")).to_contain_text("C0.25")
        expect(section(page, "Fields")).not_to_contain_text("learning_rate")  # which Newton's method lacks
        for warning in summary["warnings"]:
            expect(page.get_by_text(warning["message"])).to_have_count(1)
        aucs = [f"{figures['auc']:.3f}" for figures in (summary["fit"]["metrics"], summary["metrics"])]
        expect(page.get_by_role("row", name="AUC").get_by_role("cell")).to_have_text(aucs)
        shown = page.get_by_role("region", name="Odds ratios").locator("tbody th")
        expect(shown).to_have_text([term["term"] for term in terms[1:] if term["term"] != "plan=annual"])
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 5


@pytest.mark.parametrize("fields", [{"penalty": "none"}, {"expand": "bins"}], ids=["study", "scorecard"])
def test_without_scripts_it_has_its_tables_and_names_stay_text(browser, server, fields):
    name, level = "</td></table><img src=x>", "<script>$tables&amp;"
    rows = study().drop(columns=["note", "grade"]).rename(columns={"x": name}).replace({"a": level})
    summary = server.train(
        rows.assign(id=range(600), income=1e6 * rows[name][::-1].values), name="plain", target="y", **fields
    )
    text = export(server, summary).decode()
    assert not re.search("https?://", text)
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.set_content(text)

        def table(title):
            found = page.locator("section", has=page.get_by_role("heading", name=title, exact=True))
            head, *lines = [
                line.split("\t") for line in found.locator("table").last.locator("tr").all_inner_texts()
            ]
            return pd.DataFrame(lines, columns=head)

        expect(page.locator("img")).to_have_count(0)
        expect(page.get_by_text("'id' looks like an identifier")).to_be_visible()
        figures = table("Training against test").set_index("figure").loc["auc"].astype(float)
        assert list(figures) == pytest.approx(
            [summary["fit"]["metrics"]["auc"], summary["metrics"]["auc"]], 1e-3
        )
        if "expand" in fields:
            features = server.get(f"/models/{summary['model']}/scorecard").json()["features"]
            expected = [
                [f["name"], each["label"], str(each["points"])] for f in features for each in f["bins"]
            ]
            assert sorted(table("Bins")[["feature", "label", "points"]].to_numpy().tolist()) == sorted(
                expected
            )
        else:
            terms = pd.DataFrame(server.get(f"/models/{summary['model']}/coefficients").json()["terms"])
            shown = table("Coefficients")
            assert list(shown.term) == list(terms.term)
            assert list(shown.odds_ratio.astype(float) - 1) == pytest.approx(
                list(terms.odds_ratio - 1), 1e-2, 0
            )


@pytest.mark.parametrize(
    ("fields", "headings"),
    [
        ({"target": "grade"}, ["By class", "Odds ratios", "Effects"]),
        ({"penalty": "none", "interactions": "x:site"}, ["Odds ratios", "Joint tests", "Marginal effects"]),
        ({"expand": "auto"}, ["Effects", "Bands"]),
        ({"expand": "interactions", "test_size": 0}, ["Pairs"]),
        ({"expand": "bins"}, ["Scorecard", "x"]),
        ({"target": "grade", "order": "0,1,2", "penalty": "none"}, ["Odds ratios", "By class"]),
        ({"features": "x,note", "columns": '{"note": "text"}'}, ["Strongest words in note"]),
        (None, ["Strongest features"]),
    ],
    ids=["classes", "study", "auto", "pairs", "scorecard", "ordinal", "text", "libsvm"],
)
def test_every_kind_of_model_has_one(opened, server, fields, headings):
    if fields is None:
        summary = server.train(
            "".join(f"{int(row.y)} 3:{row.x}\n" for row in study().itertuples()), name="sorts"
        )
    else:
        summary = server.train(study(), name="sorts", **{"target": "y", "features": "x,site"} | fields)
    with opened(export(server, summary)) as page:
        for heading in headings:
            expect(section(page, heading)).to_be_visible()
        expect(page.locator("main")).not_to_contain_text(SLIPS)
        expect(page.get_by_role("button")).to_have_count(0)
        assert page.locator("canvas").evaluate_all(ARE_DRAWN)


@pytest.mark.parametrize("name", ["binary", "multiclass"])
def test_a_file_of_the_first_release_has_one_with_no_service(opened, tmp_path, name):
    logitd.load(ROOT / "tests" / "model" / "format1" / f"{name}.npz").export(tmp_path / "report.html")
    with opened((tmp_path / "report.html").read_bytes()) as page:
        expect(page.locator("h1")).to_have_text(f"{name}.npz")
        expect(section(page, "Training against test")).to_contain_text("no figures on its training rows")
        expect(page.locator("main")).not_to_contain_text(SLIPS)


@pytest.mark.parametrize("expand", ["none", "bins"])
def test_names_stay_text(opened, server, expand):
    names = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "$data ${title} \\u003c", "W" * 200]
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.choice(names, 200) for name in names})
    if expand == "bins":
        rows[names[1]] = np.where(rows[names[0]].isin(names[:2]) ^ (rows.index % 5 == 0), *names[::3])
    summary = server.train(rows, name="markup", target=names[1], header=True, expand=expand)
    with opened(export(server, summary)) as page:
        features = page.get_by_role("region", name="Features").locator("tbody th")
        expect(features).to_have_text([feature["name"] for feature in summary["features"]])
        expect(page.locator("img")).to_have_count(0)
        assert page.evaluate(
            "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth + 1)"
        )


def test_a_huge_model_has_a_small_one_that_says_what_it_lacks(opened, server):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(300, 520))).add_prefix("x").round(2)
    rows["y"] = np.arange(300) % 30
    content = export(server, server.train(rows, name="huge", solver="gd", max_iter=2))
    assert len(content) < 800_000
    assert len(server.get("/models/huge").json()["classes"]) == 30  # the model itself was not shortened
    with opened(content) as page:
        expect(section(page, "What this report shortens").locator("li")).to_contain_text(
            ["24 of the 520", "500 of the 520", "12 of the 30 classes", "16 of the 521 terms"]
        )
        expect(page.get_by_label("Effect of")).to_have_count(24)
