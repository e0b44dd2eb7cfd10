"""The page in Chromium: the views of a model."""

import csv
import io
import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from browsing import SLIPS, TABS, choose, open_tab, train, visiting
from harness import CHURN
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


def test_a_levels_odds_ratio_is_against_its_reference(page, server):
    terms = server.get(f"/models/{server.train(CHURN, name='odds')['model']}/coefficients").json()["terms"]
    term = next(term for term in terms if term["term"] == "plan=monthly")
    page.goto("/#/models/odds/features")
    ratio, low, high = (f"{term[key]:#.3g}" for key in ("odds_ratio", "odds_ratio_low", "odds_ratio_high"))
    cells = page.get_by_role("row", name="plan=monthly").get_by_role("cell")
    expect(cells).to_have_text(["from annual", "", ratio, f"{low} to {high}"])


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
        {"expand": "bins"},
        {"penalty": "none", "offset_column": "support_calls", "interactions": "months:plan"},
        {"penalty": "none", "target": "plan", "order": "monthly,annual,two-year", "exclude": "churned"},
        {"expand": "interactions", "weight_column": "months"},
    ],
)
def test_every_tab_draws_other_kinds_of_model(page, server, fields):
    page.goto(f"/#/models/{server.train(CHURN, name='kinds', **fields)['model']}")
    for tab in TABS:
        open_tab(page, tab)
        expect(page.get_by_role("alert")).to_have_count(0)
        expect(page.locator("main")).not_to_contain_text(SLIPS)


def cells_of(page, table, name):
    rows = page.get_by_role("region", name=table, exact=True).get_by_role("row")
    return rows.filter(has=page.get_by_role("rowheader", name=name, exact=True)).get_by_role("cell")


def test_odds_ratios_are_per_a_step_of_the_column_and_keep_their_digits(page, server):
    random, n = np.random.default_rng(0), 4000
    rows = pd.DataFrame(
        {
            "income": random.normal(50_000, 15_000, n).round(),
            "dose": random.normal(0, 0.02, n),
            "a:b": random.integers(0, 2, n),
            "at": pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 3000, n), "D"),
        }
    )
    rows["y"] = (rows["income"] - 50_000) / 20_000 + 30 * rows["dose"] > random.logistic(size=n)
    server.train(rows, name="steps", penalty="none", columns='{"at": "date"}', interactions="income:dose")
    terms = {line["term"]: line for line in server.get("/models/steps/coefficients").json()["terms"]}
    page.goto("/#/models/steps/features")
    steps = {"income": (1e4, "10,000"), "dose": (0.01, "0.01"), "a:b": (1, "1"), "at": (365, "year")}
    for term, (size, label) in (steps | {"income:dose": (100, "10,000 × 0.01")}).items():
        expect((cells := cells_of(page, "Odds ratios", term)).first).to_have_text(f"per {label}")
        _, _, ratio, interval, *_ = cells.all_inner_texts()
        expected = np.exp([size * terms[term][key] for key in ("estimate", "ci_low", "ci_high")])
        assert np.array([ratio, *interval.split(" to ")], float) - 1 == pytest.approx(expected - 1, rel=0.1)


def test_no_number_is_rounded_into_a_wrong_reading(page):
    page.goto("/#/models")
    cases = [
        ("percent", 0.0002, "0.02%"),
        ("percent", 0.99987, "99.987%"),
        ("percent", 0.256, "25.6%"),
        ("percent", 0, "0.0%"),
        ("chance", 4e-17, "<0.0001%"),
        ("chance", 1, ">99.9999%"),
        ("nearOne", 1.0057, "1.0057"),
        ("nearOne", 0.99962, "0.99962"),
        ("score", 0.99981, "0.99981"),
        ("change", -0.0031, "-0.0031"),
        ("score", 1 - 1e-14, "1.000"),
        ("pValue", 0, "<0.001"),
        ("pValue", 0.0499, "0.0499"),
    ]
    spell = """async cases => {
        const format = await import("./static/format.js");
        return cases.map(([name, value]) => format[name](value));
    }"""
    assert page.evaluate(spell, cases) == [text for *_, text in cases]


def test_a_study_has_its_tests_a_forest_plot_and_a_csv_of_plain_text(page, server):
    names = {"months": "=1+1", "monthly_fee": 'a,"b";@c'}
    server.train(pd.read_csv(CHURN).rename(columns=names), name="study", penalty="none")
    table = server.get("/models/study/coefficients").json()
    page.goto("/#/models/study/features")
    test = next(test for test in table["tests"] if test["feature"] == "plan")
    expect(cells_of(page, "Joint tests", "plan")).to_contain_text([f"{test['chi2']:.2f}", "2"])
    effect = next(line for line in table["marginal_effects"] if line["term"] == "plan=monthly")
    expect(cells_of(page, "Marginal effects", "plan=monthly").nth(2)).to_have_text(
        f"{100 * effect['effect']:#.3g}"
    )
    term = next(line for line in table["terms"] if line["term"] == "plan=monthly")
    expect((cells := cells_of(page, "Odds ratios", "plan=monthly")).last).to_have_text(f"{term['vif']:.2f}")
    plot, whisker = cells.nth(1).bounding_box(), cells.nth(1).locator(".whisker").bounding_box()
    low = whisker["x"] - plot["x"] - plot["width"] / 2
    expected = np.log(term["odds_ratio_low"]) / np.log(term["odds_ratio_high"])
    assert low / (low + whisker["width"]) == pytest.approx(expected, abs=0.02)

    page.context.grant_permissions(["clipboard-read"])

    def copy(index):
        page.get_by_role("button", name=re.compile("Copy as CSV|Copied")).nth(index).click()
        return pd.DataFrame(csv.DictReader(io.StringIO(page.evaluate("navigator.clipboard.readText()"))))

    assert copy(1)["chi2"].astype(float).tolist() == [line["chi2"] for line in table["tests"]]
    copied = copy(0)
    assert copied["term"].tolist()[:3] == ["(intercept)", "'=1+1", 'a,"b";\'@c']
    assert copied["estimate"].astype(float).tolist() == [line["estimate"] for line in table["terms"]]


def test_an_ordinal_model_has_one_set_of_slopes_and_its_cuts(page, server):
    x = (random := np.random.default_rng(0)).normal(size=400)
    grades = np.array(["low", "mid", "high"])[np.digitize(x + random.logistic(size=400), [-1, 1])]
    summary = server.train(
        pd.DataFrame({"x": x, "y": grades}), name="graded", order="low,mid,high", penalty="none"
    )
    page.goto("/#/models/graded/features")
    expect(page.get_by_role("region", name="Odds ratios").locator("tbody th")).to_have_text(["x"])
    cut = f"{summary['coefficients']['(cut 2)']:.4g}"
    expect(cells_of(page, "Constant terms", "(cut 2)")).to_contain_text(["mid and high", cut])
    assert (
        page.get_by_label("Effect of x").evaluate("canvas => Chart.getChart(canvas).data.datasets.length")
        == 1
    )
    open_tab(page, "Report")
    figures = [summary["metrics"][key] for key in ("mean_absolute_error", "quadratic_kappa", "concordance")]
    expect(page.locator(".figures .big")).to_contain_text([f"{figure:.3f}" for figure in figures])


def test_trials_an_offset_and_an_interaction_are_set_up_and_explained(page, server):
    random, n = np.random.default_rng(0), 200
    rows = pd.DataFrame({"dose": random.integers(0, 5, n), "site": random.choice(["a", "b"], n)})
    rows = rows.assign(prior=random.normal(size=n).round(2), tried=20)
    rows["cured"] = random.binomial(20, 1 / (1 + np.exp(1 - rows["prior"] - rows["dose"] / 2)))
    choose(page, rows.to_csv(index=False), "trial")
    page.get_by_label("Column to predict").select_option("cured")
    page.get_by_text("More settings").click()
    for field, value in {"trials_column": "tried", "offset_column": "prior", "penalty": "none"}.items():
        page.locator(f"[name={field}]").select_option(value)
    page.locator("[name=interactions]").fill("dose:site")
    train(page)
    expect(page.get_by_text("Predicts cured (successes out of tried)")).to_be_visible()
    open_tab(page, "Features")
    terms = page.get_by_role("region", name="Odds ratios").locator("tbody th")
    expect(terms).to_have_text(["dose", "site=b", "dose:site=b"])
    expect(page.get_by_text("prior is an offset")).to_be_visible()
    open_tab(page, "Predict")
    row = {"dose": 3, "site": "b", "prior": -2}
    page.get_by_role("combobox", name="site").select_option("b")
    for name in ("dose", "prior"):
        page.get_by_role("textbox", name=name).fill(str(row[name]))
    expected = server.ask("/predict_proba", {"model": "trial"}, row)["probabilities"][0][1]
    expect(page.locator("output")).to_have_text(f"{expected:.1%}")


def test_a_scorecard_is_trained_again_with_other_cuts_in_one_step(page, server):
    choose(page, CHURN, "points")
    page.get_by_text("More settings").click()
    page.locator("[name=expand]").select_option("bins")
    train(page)
    open_tab(page, "Scorecard")
    months = next(
        f for f in server.get("/models/points/scorecard").json()["features"] if f["name"] == "months"
    )
    points = page.get_by_role("region", name="Bins of months").locator("tbody b")
    assert [int(text) for text in points.all_inner_texts()] == [each["points"] for each in months["bins"]]
    rates = page.get_by_label("Bins of months: rows").evaluate("c => Chart.getChart(c).data.datasets[0].data")
    assert rates == [each["events"] / each["rows"] for each in months["bins"]]

    page.get_by_role("form", name="Settings of support_calls").get_by_label("Trend").select_option("free")
    (cuts := page.get_by_role("form", name="Settings of months").get_by_label("Cuts")).fill("12, soon")
    cuts.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("soon")
    cuts.fill("12, 30")
    cuts.press("Enter")
    expect(page.get_by_label("Version", exact=True)).to_have_value("points@2")
    expect(cuts).to_have_value("12, 30")
    expect(page.get_by_text("Version 2 has an AUC of")).to_be_in_viewport()
    expect(page.get_by_text("Version 2 has an AUC of")).to_contain_text("It is live.")
    features = {f["name"]: f for f in server.get("/models/points@2/scorecard").json()["features"]}
    assert (features["months"]["cuts"], features["support_calls"]["trend"]) == ([12, 30], "free")

    open_tab(page, "Predict")
    row = json.loads(re.search(r"-d '(.*)'", page.locator("pre").inner_text())[1])
    expect(
        page.get_by_text(f"{server.post('/explain', json=row).json()['points'][0]} points")
    ).to_be_visible()


def test_an_old_scorecard_is_trained_again_once_and_does_not_go_live(page, server):
    rows = pd.read_csv(CHURN).eval("months = 1000 * months")
    choose(page, rows.to_csv(index=False), "older")
    page.get_by_text("More settings").click()
    page.locator("[name=expand]").select_option("bins")
    train(page)
    server.train(rows, name="older", expand="bins")
    open_tab(page, "Scorecard")
    expect(page.get_by_text("does not go live")).to_be_visible()

    held = []
    page.route("**/train", lambda route: held.append(route), times=1)
    (cuts := page.get_by_label("Settings of months").get_by_label("Cuts")).fill("10,000, 24,500")
    with page.expect_request("**/train"):
        cuts.press("Enter")
    page.get_by_label("Settings of support_calls").get_by_label("Cuts").press("Enter")
    expect(page.get_by_text("Another training of this model is under way")).to_be_visible()
    held[0].continue_()
    expect(page.get_by_text("Version 3 has an AUC of")).to_contain_text("Compare and promote")
    expect(cuts).to_have_value("10000, 24500")
    assert server.get("/models/older").json()["version"] == 2


def test_a_scorecard_from_elsewhere_takes_dates_special_values_and_a_feature_back(page, server):
    random, n = np.random.default_rng(0), 1500
    days, job = random.integers(0, 700, n), random.choice(["<img src=x>", "clerk"], n)
    rows = pd.DataFrame({"at": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"), "job": job})
    rows = rows.assign(debt=random.integers(-1, 30, n), noise=np.arange(n) % 2 * 10)
    rows["y"] = days / 200 + (job == "clerk") + rows["debt"] / 10 - 4 > random.logistic(size=n)
    rows = pd.concat([rows, rows.assign(noise=10 - rows["noise"])])  # so that it says nothing at all
    data, fields = rows.to_csv(index=False), {"expand": "bins", "points": "500,20,40", "test_size": 0}
    server.train(data, name="handed", columns='{"at": "date"}', **fields)
    page.goto("/#/models/handed/scorecard")

    def setting(feature, label):
        return page.get_by_role("form", name=f"Settings of {feature}").get_by_label(label)

    expect(setting("job", "Trend").locator("option")).to_have_text(["auto", "free"])
    expect(page.locator("main img")).to_have_count(0)
    setting("at", "Cuts").fill("2023-07-01, 2024-01-01")
    setting("debt", "Cuts").fill("10.0, 20.50")
    setting("debt", "Special values").fill("-1")
    setting("noise", "Cuts").fill("5")
    page.keyboard.press("Enter")
    page.get_by_label("The file that trained this model").set_input_files(
        {"name": "rows.csv", "mimeType": "text/csv", "buffer": data.encode()}
    )
    expect(page.get_by_label("Version", exact=True)).to_have_value("handed@2")
    card = server.get("/models/handed@2/scorecard").json()
    assert card["scale"] == {"points": 500, "odds": 20, "double": 40}
    assert {each["name"]: (each["cuts"], each["special"]) for each in card["features"]} == {
        "at": (["2023-07-01", "2024-01-01"], []),
        "job": (None, []),
        "debt": ([10, 20.5], [-1]),
        "noise": ([5], []),
    }


OVERPRINTED_TICKS = """() => Object.values(Chart.instances).flatMap(({ canvas, ctx, scales: { x } }) => {
    const ends = x.getLabelItems().map(({ label, font, options: { translation: [at], textAlign, rotation } }) => {
        ctx.font = font.string;
        const width = rotation ? 0 : Math.max(...[label].flat().map((text) => ctx.measureText(text).width));
        const start = at - { left: 0, center: width / 2, right: width }[textAlign];
        return [start, start + width];
    });
    return ends.some(([start], index) => index && start < ends[index - 1][1]) ? [canvas.ariaLabel] : [];
})"""


@pytest.mark.parametrize("n_classes", [12, 14])
def test_charts_of_many_classes_levels_and_dates_can_be_read(page, server, n_classes):
    random, n = np.random.default_rng(0), 900
    rows = pd.DataFrame(
        {
            "at": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, n), "D"),
            "income": random.normal(5e6, 1e6, n),
            "city": random.choice([f"city {index}" for index in range(15)], n),
            "y": np.arange(n) % n_classes,
        }
    )
    summary = server.train(rows, name="dozen", columns='{"at": "date"}', solver="gd", max_iter=101, tol=0)
    assert server.upload("/score", rows, model=summary["model"]).is_success
    legend = "canvas => Chart.getChart(canvas).legend.legendItems.map((item) => [item.text, item.fillStyle])"
    page.goto(f"/#/models/{summary['model']}/report")
    for tab, chart in (("Report", "ROC curve"), ("Features", "Effect of city"), ("Features", "Effect of at")):
        open_tab(page, tab)
        labels, colours = zip(*page.get_by_label(chart).evaluate(legend), strict=True)
        assert (labels, len(set(colours))) == (tuple(map(str, range(12))), 12)
        assert page.evaluate(OVERPRINTED_TICKS) == []
    expect(page.get_by_text("The 12 commonest of the 15 levels of city.")).to_be_visible()
    if n_classes > 12:
        page.get_by_label("Classes").select_option(label="12 to 13")
        assert [label for label, _ in page.get_by_label("Effect of at").evaluate(legend)] == ["12", "13"]
    open_tab(page, "Drift")
    bins = page.get_by_label("Distribution of at").evaluate("canvas => Chart.getChart(canvas).data.labels")
    assert len(set(bins)) == 10
    assert all(re.fullmatch(r"(to|after) 202[34]-\d\d-\d\d", label) for label in bins)
