"""The page in Chromium: the views of a model."""

import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from browsing import TABS, choose, open_tab, train, visiting
from harness import CHURN, CUSTOMER
from playwright.sync_api import expect


def test_the_slider_gives_what_the_service_gives(page, server):
    server.train(CHURN, name="slider")
    page.goto("/#/models/slider/report")
    slider = page.get_by_role("slider", name="Threshold")
    for threshold in (0.2, 0, 1, 0.735):
        slider.fill(str(threshold))
        metrics = server.get("/metrics", params={"model": "slider", "threshold": threshold}).json()
        expect(page.locator(".confusion b")).to_have_text(
            [str(n) for row in metrics["confusion"] for n in row]
        )
        point = page.get_by_label("ROC curve").evaluate(
            "canvas => Chart.getChart(canvas).data.datasets[0].data[0]"
        )
        assert point == pytest.approx({"x": metrics["fpr"], "y": metrics["tpr"]})
    slider.press("ArrowRight")
    expect(page.get_by_text("Predict yes above 0.74")).to_be_visible()


def test_the_form_its_curl_command_and_a_file(page, server, program):
    summary = server.train(CHURN, name="form")
    page.goto("/#/models/form/predict")
    for name in ("months", "monthly_fee", "support_calls"):
        page.get_by_label(name).fill(str(CUSTOMER[name]))
    page.get_by_label("plan").select_option("monthly")
    expected = server.ask("/predict_proba", summary, CUSTOMER)
    expect(page.locator("output")).to_have_text(f"{expected['probabilities'][0][1]:.1%}")
    program("curl")
    assert json.loads(subprocess.check_output(["sh", "-c", page.locator("pre").inner_text()])) == expected

    page.get_by_label("months").fill("soon")
    expect(page.get_by_role("alert")).to_contain_text("'soon' for 'months'")
    with page.expect_download() as download:
        page.get_by_label("File to score").set_input_files(CHURN)
    assert len(pd.read_csv(download.value.path())["prediction"]) == 1000
    open_tab(page, "Drift")
    expect(page.get_by_text("over 1,001 rows").or_(page.get_by_text("over 1,002 rows"))).to_be_visible()


def test_a_levels_odds_ratio_is_against_its_reference(page, server):
    terms = server.get(f"/models/{server.train(CHURN, name='odds')['model']}/coefficients").json()["terms"]
    term = next(term for term in terms if term["term"] == "plan=monthly")
    page.goto("/#/models/odds/features")
    ratio, low, high = (f"{term[key]:.3g}" for key in ("odds_ratio", "odds_ratio_low", "odds_ratio_high"))
    cells = page.get_by_role("row", name="plan=monthly").get_by_role("cell")
    expect(cells).to_have_text(["annual", "", ratio, f"{low} to {high}"])


def drawn(page, name):
    """The labels and the first dataset of a feature's chart."""
    return page.get_by_label(f"Effect of {name}", exact=True).evaluate(
        """canvas => {
            const { labels, datasets: [{ data, margins }] } = Chart.getChart(canvas).data;
            return { labels, data, margins };
        }"""
    )


def test_from_the_hint_to_curves_cycles_and_pairs(page, server):
    random, n = np.random.default_rng(0), 4000
    size, x, hours = random.normal(size=n), random.normal(size=n), random.integers(0, 24 * 700, n)
    kind = random.choice(["<i>a", "1..2"], n)
    score = 1.5 * size**2 - 1.5 + np.where(kind == "1..2", x, -x) + np.sin(hours * np.pi / 12)
    at = pd.Timestamp("2023-01-01") + pd.to_timedelta(hours, "h")
    columns = {"amount": np.exp(2 * size), "x": x, "kind": kind, "at": at}
    rows = pd.DataFrame(columns | {"y": score > random.logistic(size=n)})
    choose(page, rows.to_csv(index=False), "bent")
    page.get_by_label("Use of at", exact=True).select_option("date")
    train(page)
    page.get_by_role("button", name="Train again with expand=auto").click()
    expect(page.get_by_label("Version", exact=True)).to_have_value("bent@2")
    open_tab(page, "Features")
    effects = server.get("/models/bent/effects").json()
    amount, _, _, date = effects["features"]

    curve = drawn(page, "amount")  # whose long tail calls for ranks
    assert curve["data"] == [{"x": rank, "y": y} for rank, y in enumerate(amount["effects"])]
    assert curve["margins"] == pytest.approx(1.96 * np.array(amount["errors"]))
    cycle = drawn(page, "hour(at)")
    assert cycle["labels"] == [str(hour) for hour in range(24)]
    assert cycle["margins"] == pytest.approx(1.96 * np.array(date["cycles"][0]["errors"]))

    pair = effects["pairs"][0]
    assert set(pair["names"]) == {"x", "kind"}
    heat_map, values = page.locator(".heat figure").first, np.ravel(pair["effects"])
    cells = heat_map.locator("tbody td")
    expect(cells).to_have_text([f"{value:+.3f}" for value in values])
    expect(heat_map.locator("td.up")).to_have_count(int((values > 0).sum()))
    expect(heat_map.locator("th").filter(has_text=re.compile(r"^(<i>a|1\.\.2)$"))).to_have_count(2)
    cells.last.hover()
    expect(heat_map.locator(".readout")).to_contain_text(f"{values[-1]:+.3f} for")

    page.get_by_role("button", name="Show the terms").click()
    expect(page.get_by_role("region", name="Odds ratios").get_by_role("row")).to_have_count(61)
    open_tab(page, "Predict")
    page.get_by_label("In UTC").fill("2024-03-01T06:00")
    expect(page.get_by_role("row", name="at 2024-03-01T06:00")).to_be_visible()


def test_heat_maps_follow_the_chosen_class(page, server, tmp_path):
    random = np.random.default_rng(0)
    days = random.integers(0, 700, 300)
    at = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")
    rows = pd.DataFrame({"at": at, "x": random.normal(size=300), "y": random.choice(list("abc"), 300)})
    rows.to_csv(path := tmp_path / "three.csv", index=False)
    server.train(path, name="three", expand="interactions", C=1, columns='{"at": "date"}')
    (pair,) = server.get("/models/three/effects").json()["pairs"]
    page.goto("/#/models/three/features")
    page.get_by_role("combobox", name="Class").select_option(label="c")
    values = np.array(pair["effects"])[:, :, 2].ravel()
    expect(page.locator(".heat tbody td")).to_have_text([re.compile(f"{abs(value):.3f}") for value in values])
    expect(page.locator(".heat tbody th").first).to_have_text(re.compile(r"^2023-\d\d-\d\d$"))


def check_gauges_and_downloads(page, server, name, data, gauges):
    assert server.post("/score", data={"model": name}, files={"file": data.encode()}).is_success
    open_tab(page, "Drift")
    for gauge in gauges:
        expect(page.get_by_label(f"Distribution of {gauge}")).to_be_visible()
    open_tab(page, "Versions")
    expect(page.get_by_role("button", name=re.compile("NumPy|ONNX|SQL"))).to_have_text(["NumPy"])


def test_a_text_model_shows_its_words(page, server):
    random = np.random.default_rng(0)
    filler = ["the", "food", "was", "and", "we", "had", "a", "very", "table", "for", "two", "with", "wine"]
    labels = random.choice(["great", "awful"], 200)
    rows = pd.DataFrame(
        {
            "review": [" ".join(random.permutation([*random.choice(filler, 9), word])) for word in labels],
            "title": random.choice(["first visit", "second visit", "first order", "second order"], 200),
            "y": np.where(labels == "great", "<i>yes", "no"),
        }
    )
    choose(page, data := rows.to_csv(index=False), "words")
    expect(page.get_by_label("Use of review")).to_have_value("text")
    page.get_by_label("Use of title").select_option("text")
    train(page)
    assert [feature["kind"] for feature in server.get("/models/words").json()["features"]] == ["text", "text"]

    open_tab(page, "Features")
    expect(page.get_by_label("Strongest for <i>yes").first.locator("th").first).to_have_text("great")
    expect(page.get_by_role("button", name="Show the terms")).to_be_visible()
    open_tab(page, "Predict")
    page.get_by_role("textbox", name="review").fill("The wine was\nawful")
    expect(page.get_by_label("Words that moved it in review").locator("th").first).to_have_text("awful")
    check_gauges_and_downloads(page, server, "words", data, ["review: length", "review: share of unknown"])


def test_a_libsvm_model_takes_a_line_of_entries(page, server):
    random = np.random.default_rng(0)
    data = "".join(
        f"{1 if a - b > random.logistic() / 4 else -1} 3:{a:.3f} 17:{b:.3f}\n"
        for a, b in random.normal(size=(200, 2))
    )
    choose(page, data, "entries")
    expect(page.get_by_label("Use of x")).to_have_value("sparse")
    train(page)
    open_tab(page, "Features")
    expect(page.get_by_label("Strongest for -1").locator("th")).to_have_text(["x17"])
    open_tab(page, "Predict")
    page.get_by_label("Entries").fill("3:0.5 17:1")
    expected = server.ask("/predict_proba", {"model": "entries"}, {"x3": 0.5, "x17": 1})
    expect(page.locator("output")).to_have_text(f"{expected['probabilities'][0][1]:.1%}")
    expect(page.get_by_label("What drove it").locator("th")).to_have_text(["x17 1", "x3 0.5"])
    page.get_by_label("Entries").fill("3:0.5 17")
    expect(page.get_by_role("alert")).to_contain_text("'17' is not an entry")
    page.get_by_label("Entries").fill("")
    expect(page.get_by_text("The row has no entry")).to_be_visible()
    check_gauges_and_downloads(page, server, "entries", data, ["x: entries", "x: share of unknown"])


def test_roll_back_and_promote(page, server):
    for rate in (0.01, 0.3):
        server.train(CHURN, name="rolled", solver="gd", learning_rate=rate, max_iter=50)
    page.goto("/#/models/rolled/versions")
    expect(page.get_by_role("row", name="learning_rate")).to_have_text(re.compile(r"0\.3\s*0\.01"))
    assert page.locator("canvas").evaluate("canvas => Chart.getChart(canvas).data.datasets.length") == 2
    page.get_by_role("button", name="Roll back: version 1").click()
    expect(page.get_by_role("button", name="Promote: version 2")).to_be_visible()
    assert server.get("/models/rolled").json()["version"] == 1
    page.get_by_role("button", name="Promote: version 2").click()
    expect(page.get_by_role("button", name="Roll back: version 1")).to_be_visible()
    assert server.get("/models/rolled").json()["version"] == 2


def test_names_and_levels_stay_text_on_a_dark_phone(browser, server, program, tmp_path):
    markup, shell = "<img src=x onerror=alert(1)>" + "W" * 60, "it's $(touch owned) `touch owned`"
    rows = pd.DataFrame(
        {
            markup: [1.5, 2, 3, 4, 5, 7] * 10,
            "__proto__": [shell, shell, markup] * 20,
            "<i>y": ["<u>a", "<u>b", markup] * 20,
        }
    )
    with visiting(browser, server, viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        choose(page, rows.to_csv(index=False), "hostile")
        page.get_by_label("Column to predict").select_option("<i>y")
        train(page)
        for tab in TABS:
            open_tab(page, tab)
            expect(page.locator("main :is(img, i, u), [role=alert]:visible")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, tab
            if tab == "Predict":
                program("curl")
                answer = json.loads(
                    subprocess.check_output(["sh", "-c", page.locator("pre").inner_text()], cwd=tmp_path)
                )
                assert answer["warnings"] == []
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 21)"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "fields",
    [
        {"penalty": "l1"},
        {"penalty": "firth", "test_size": 0},
        {"expand": "interactions", "weight_column": "months"},
    ],
)
def test_every_tab_draws_other_kinds_of_model(page, server, fields):
    page.goto(f"/#/models/{server.train(CHURN, name='kinds', **fields)['model']}")
    for tab in TABS:
        open_tab(page, tab)
        expect(page.get_by_role("alert")).to_have_count(0)
        expect(page.locator("main")).not_to_contain_text(re.compile(r"undefined|NaN|null|\[object"))
