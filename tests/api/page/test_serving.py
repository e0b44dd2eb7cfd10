"""The page's views of a model at work, in Chromium: rows, files, drift and versions."""

import json
import re
import subprocess

import pandas as pd
from browsing import open_tab, visiting
from harness import CHURN, CUSTOMER, ROOT, serving
from playwright.sync_api import expect

from logitd.model.file import npz
from logitd.store.store import Store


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


def send(page, label, name, text):
    """The place where the file's result appears."""
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})
    return page.get_by_role("region", name=name)


def test_the_form_keeps_its_row_and_shows_its_interval_reasons_and_warnings(page, server):
    server.train(CHURN, name="kept", penalty="l1")  # which has no intervals
    summary = server.train(CHURN, name="kept", penalty="none")
    page.goto("/#/models/kept@1/predict")
    usual = page.get_by_label("months").input_value()
    for name in ("months", "monthly_fee", "support_calls"):
        page.get_by_label(name).fill(str(CUSTOMER[name]))
    page.get_by_label("plan").select_option("monthly")
    expect(page.locator("output")).to_be_visible()
    page.get_by_label("Version", exact=True).select_option("kept@2")

    low, high = server.ask("/predict_proba", summary, CUSTOMER, interval=True)["intervals"][0]
    expect(page.get_by_text(f"95% interval: {low:.1%} to {high:.1%}")).to_be_visible()
    reasons = server.ask("/explain", summary, CUSTOMER)["reasons"][0]
    expect(page.get_by_label("Reasons", exact=True).locator("li")).to_have_text(
        [f"{reason['feature']} {CUSTOMER[reason['feature']]}" for reason in reasons]
    )
    page.get_by_label("months").fill("4000")
    (warning,) = server.ask("/explain", summary, CUSTOMER | {"months": 4000})["warnings"]
    expect(page.get_by_text(warning["message"])).to_be_visible()
    expect(page.locator("output")).to_have_text("<0.0001%")
    page.get_by_role("button", name="Reset the row").click()
    expect(page.get_by_label("months")).to_have_value(usual)


def test_each_scored_file_keeps_its_result_or_its_error(page, server):
    server.train(CHURN, name="files")
    page.goto("/#/models/files/predict")
    page.get_by_label("Reasons per row").select_option("2")
    page.get_by_label("Intervals").select_option("true")
    wrong = send(page, "File to score", "wrong.csv", "months,plan\n3,monthly\n")
    with page.expect_download():
        right = send(page, "File to score", "right.csv", CHURN.read_text())
    open_tab(page, "Drift")
    open_tab(page, "Predict")
    expect(wrong.get_by_role("alert")).to_contain_text("monthly_fee")
    with page.expect_download() as download:
        right.get_by_role("button", name="Save again").click()
    assert {"reason_1", "reason_2", "probability_low"} <= set(pd.read_csv(download.value.path()))


def test_a_file_that_was_misread_is_sent_again_with_its_settings(page, server):
    server.train(CHURN, name="misread")
    page.goto("/#/models/misread/predict")
    entry = send(page, "File to score", "odd.csv", CHURN.read_text().replace(",", "~"))
    expect(entry.get_by_role("alert")).to_be_visible()
    page.locator("details", has_text="How to read the file").evaluate("details => details.open = true")
    page.locator("[name=delimiter]").fill("~")
    entry.get_by_role("button", name="Try again").click()
    expect(entry).to_contain_text("Saved 1,000 rows")


def test_a_labelled_file_is_measured_with_its_drift_and_against_another_version(page, server):
    server.train(CHURN, name="rivals", features="monthly_fee")
    server.train(CHURN, name="rivals")
    later = pd.read_csv(CHURN).eval("monthly_fee = monthly_fee + 40").to_csv(index=False)
    metrics = server.upload("/metrics", later, model="rivals@2", against="rivals@1").json()
    page.goto("/#/models/rivals@2/measure")
    expect(page.get_by_role("option", name="first@")).to_be_attached()  # another model of the same target
    page.get_by_label("Compare with").select_option("rivals@1")
    entry = send(page, "File to measure on", "later.csv", later)
    expect(entry).to_contain_text("rivals@2 ranks these rows better")
    open_tab(page, "Drift")
    expect(page.get_by_text("No predictions since")).to_be_visible()
    open_tab(page, "Measure")
    expect(entry).to_contain_text(f"{metrics['comparison']['auc_difference']:+.4f}")
    expect(entry.locator(".card", has_text="monthly_fee").locator(".badge")).to_have_text("Major drift")
    events = entry.get_by_role("region", name="Bands").locator("tbody td:nth-of-type(2)")
    expect(events).to_have_text([f"{band['events']:g}" for band in metrics["bands"]])
    expect(entry.get_by_role("row", name="KS").get_by_role("cell").last).to_have_text(f"{metrics['ks']:.3f}")
    assert entry.get_by_label("ROC curve").evaluate("canvas => Chart.getChart(canvas).width") > 200


def test_drift_and_versions_can_be_refreshed(page, server):
    server.train(CHURN, name="fresh")
    page.goto("/#/models/fresh@1/drift")
    page.get_by_label("Period").select_option("1")
    assert server.upload("/score", CHURN, model="fresh").is_success
    page.get_by_role("button", name="Refresh").click()
    expect(page.get_by_text("over 1,000 rows")).to_be_visible()
    expect(page.get_by_label("Period")).to_have_value("1")
    open_tab(page, "Versions")
    server.train(CHURN, name="fresh")
    page.get_by_role("button", name="Refresh").click()
    expect(page.get_by_role("link", name="Version 2")).to_be_visible()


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


def test_a_promotion_that_would_break_clients_says_so_first(page, server, served):
    server.train(CHURN, name="breaking", exclude="plan")
    server.train(CHURN, name="breaking")
    page.goto("/#/models/breaking/versions")
    (promote := page.get_by_role("button", name="Promote: version 2")).click()
    expect(question := page.get_by_role("alertdialog")).to_contain_text("needs new features: 'plan'")
    page.keyboard.press("Enter")  # the focus is on the safe answer
    expect(question).to_have_count(0)
    assert server.get("/models/breaking").json()["version"] == 1
    promote.click()
    page.get_by_role("button", name="Promote anyway").click()
    expect(page.get_by_role("button", name="Roll back: version 1")).to_be_visible()
    assert served(server, "breaking") == "breaking@2"


def test_the_downloads_are_the_services_exports(page, server):
    server.train(CHURN, name="exported")
    page.goto("/#/models/exported/versions")
    page.get_by_label("Dialect").select_option("duckdb")
    page.get_by_label("Result").select_option(label="The predicted class")
    for label, query in {"SQL": "sql&dialect=duckdb&output=label", "HTML report": "html"}.items():
        with page.expect_download() as download:
            page.get_by_role("button", name=label).click()
        assert (
            download.value.path().read_bytes()
            == server.get(f"/models/exported/export?format={query}").content
        )


def test_a_damaged_live_version_is_named_and_can_be_replaced(browser, tmp_path):
    record, store = npz.load(ROOT / "tests/model/format1/binary.npz"), Store(str(tmp_path / "models"))
    for _ in range(2):
        store.publish("hurt", record, "true")
    max((tmp_path / "models" / "hurt").rglob("*2.npz")).write_bytes(b"not a model")
    with serving(tmp_path) as server, visiting(browser, server) as page:
        page.goto("/#/models/hurt")
        expect(page.get_by_role("link", name="See the other versions")).to_be_visible()
        page.goto("/#/models")
        page.get_by_text("Live version 2 is damaged").click()
        expect(page.get_by_text("Requests that name no version fail until")).to_be_visible()
        page.get_by_role("button", name="Roll back: version 1").click()
        expect(page.locator("h1 + .badge")).to_have_text("Live")
        assert server.get("/models/hurt").json()["version"] == 1


def test_a_promotion_on_one_replica_shows_on_another(browser, s3, served, until, tmp_path):
    env = s3.env | {"LOGITD_MODELS": "s3://models/page"}
    with (
        serving(tmp_path / "first", env=env) as first,
        serving(tmp_path / "second", env=env) as second,
        visiting(browser, first) as here,
        visiting(browser, second) as there,
    ):
        first.train(CHURN, name="shared", exclude="plan")
        second.train(CHURN, name="shared")  # held back, as it needs a new feature
        there.goto("/#/models/shared/versions")
        expect(there.get_by_role("button", name="Promote: version 2")).to_be_visible()
        here.goto("/#/models/shared/versions")
        here.get_by_role("button", name="Promote: version 2").click()
        here.get_by_role("button", name="Promote anyway").click()
        expect(here.get_by_role("button", name="Roll back: version 1")).to_be_visible()
        until(lambda: served(second, "shared") == "shared@2")

        there.get_by_role("button", name="Refresh").click()
        there.get_by_role("button", name="Roll back: version 1").click()
        there.get_by_role("alertdialog").get_by_role("button", name="Roll back").click()
        until(lambda: first.get("/models/shared").json()["version"] == 1)
