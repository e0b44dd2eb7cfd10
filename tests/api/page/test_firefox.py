"""The page's main path in Firefox. Playwright drives only its own build of that, so this uses Selenium."""

import pandas as pd
import pytest
from harness import CHURN
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait


@pytest.fixture
def firefox(program):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    # Given both programs, Selenium downloads nothing.
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        driver.implicitly_wait(30)
        yield driver


def test_from_a_file_to_a_report_and_a_prediction(firefox, server, name, tmp_path):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def wait_for(selector, text):
        waiting = WebDriverWait(firefox, 30, 0.05, [StaleElementReferenceException])
        waiting.until(lambda _: text in find(selector).text)

    rows = pd.read_csv(CHURN).rename(columns={"churned": "has\nleft"})
    rows.to_csv(path := tmp_path / "клиенты.csv", index=False)
    firefox.get(f"{server.url}/#/train")
    find(".drop input").send_keys(str(path))
    Select(find("[aria-label='Use of support_calls']")).select_by_value("categorical")
    Select(find("[aria-label='Use of monthly_fee']")).select_by_value("out")
    find("input[required]").clear()
    find("input[required]").send_keys(name)
    find("form summary").click()
    find("[name=C]").send_keys("0.5")
    find("[name=missing]").send_keys("-999")
    find("main button.primary").click()  # which also has the file read again

    wait_for("h1", name)
    summary = server.get(f"/models/{name}").json()
    assert [feature["kind"] for feature in summary["features"]] == ["numeric", "categorical", "categorical"]
    assert (summary["target"], summary["params"]["C"], summary["params"]["missing"]) == (
        "has\nleft",
        0.5,
        ["-999"],
    )
    wait_for(".figures", f"{summary['metrics']['auc']:.3f}")
    assert firefox.execute_script("return Chart.getChart(arguments[0]).width", find("canvas")) > 100

    for tab in [link.text for link in firefox.find_elements(By.CSS_SELECTOR, ".tabs a")]:
        firefox.find_element(By.LINK_TEXT, tab).click()
        wait_for(".tabs [aria-current]", tab)
        assert "That did not work" not in find("main").text, tab
        if tab == "Predict":
            wait_for("output", "%")

    (report := tmp_path / "report.html").write_bytes(server.get(f"/models/{name}/export?format=html").content)
    firefox.get(report.as_uri())
    wait_for(".figures", f"{summary['metrics']['auc']:.3f}")
