"""The page in Chromium, from a file to a model."""

import pytest
from browsing import choose, open_tab, train, visiting
from harness import CHURN, serving
from playwright.sync_api import expect


def test_from_a_dropped_file_to_a_report(page, server):
    page.goto("/#/train")
    dropped = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'My clients.csv')); return data }",
        CHURN.read_text(),
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.get_by_label("Use of customer_id")).to_have_value("out")
    expect(page.get_by_label("Column to predict")).to_have_value("churned")
    page.get_by_label("Use of support_calls").select_option("categorical")
    page.get_by_label("Use of monthly_fee").select_option("out")
    page.get_by_text("More settings").click()
    with page.expect_response("**/preview"):  # the file is read again, and the choices stay
        page.locator("[name=missing]").fill("-999")
        page.locator("[name=C]").fill("0.5")
    train(page)

    summary = server.get("/models/My-clients").json()
    assert [feature["kind"] for feature in summary["features"]] == ["numeric", "categorical", "categorical"]
    assert summary["params"]["C"] == 0.5
    expect(page.locator(".figures")).to_contain_text(f"{summary['metrics']['auc']:.3f}")
    expect(page.locator("canvas")).to_have_count(4)


def test_errors_appear_in_place_and_can_be_mended(page):
    choose(page, "a,b\n1,2\n3,4,5\n6,7\n", "ragged")
    expect(page.get_by_role("alert")).to_contain_text("Line 3 has 3 cells")
    choose(page, CHURN, "mended")
    page.get_by_label("Column to predict").select_option("customer_id")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("alert")).to_contain_text("The target 'customer_id'")
    page.get_by_label("Column to predict").select_option("churned")
    train(page)


def test_a_training_shows_progress_and_can_be_cancelled(page, server):
    choose(page, CHURN, "endless")
    page.get_by_text("More settings").click()
    page.locator("[name=solver]").select_option("gd")
    for name, value in {"learning_rate": "1e-9", "tol": "0", "max_iter": "10000000"}.items():
        page.locator(f"[name={name}]").fill(value)
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("status")).to_have_text("Fitting…")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Train")).to_be_focused()
    assert server.get("/models/endless").status_code == 404


def test_it_asks_for_the_key(browser, tmp_path):
    with serving(tmp_path, env={"LOGITD_API_KEY": "sesame"}) as server, visiting(browser, server) as page:
        page.goto("/")
        for key in ("wrong", "sesame"):
            expect(page.get_by_label("API key")).to_be_focused()
            page.keyboard.type(key + "\n")
            if key == "wrong":
                expect(page.get_by_role("alert")).to_contain_text("not this service's key")
        expect(page.get_by_role("heading", name="Train a model")).to_be_visible()
        choose(page, CHURN, "keyed")
        train(page)
        open_tab(page, "Predict")
        expect(page.locator("pre")).to_contain_text("Bearer $LOGITD_API_KEY")
        assert "sesame" not in page.content()


@pytest.mark.parametrize("name", ["..%2Froutes%2Fpage.py", "..", "%00", "absent.js"])
def test_only_the_pages_own_files_are_served(server, name):
    assert server.get(f"/static/{name.replace('..', '%2E%2E')}").status_code == 404
