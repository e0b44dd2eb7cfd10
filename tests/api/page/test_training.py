"""The page in Chromium, from a file to a model."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from browsing import choose, open_tab, pick, train, visiting
from harness import CHURN, CUSTOMER, serving
from playwright.sync_api import expect

from logitd.forms.training import ColumnSettings, TrainFields

CUSTOMERS = pd.read_csv(CHURN)


@pytest.fixture(scope="module")
def rooted(tmp_path_factory):
    """A service with a key and a data root, and at first no models."""
    folder = tmp_path_factory.mktemp("rooted")
    (folder / "data/sales").mkdir(parents=True)
    for part, rows in CUSTOMERS.groupby(CUSTOMERS.index % 2):
        rows.to_csv(folder / f"data/sales/{part}.csv", index=False)
    keys = {"LOGITD_API_KEY": "sesame", "LOGITD_PREDICT_KEY": "lesser"}
    with serving(folder, env=keys | {"LOGITD_DATA_ROOT": str(folder / "data")}) as server:
        server.headers["Authorization"] = "Bearer sesame"
        yield server


def setting(page, name):
    return page.locator(f"[name={name}]")


def set_up(page, **settings):
    page.get_by_text("More settings").click()
    for name, value in settings.items():
        control = setting(page, name)
        is_menu = control.evaluate("control => control.tagName") == "SELECT"
        (control.select_option if is_menu else control.fill)(str(value))


def press_train(page, **how):
    page.get_by_role("button", name="Train", exact=True).click(**how)


def kinds(server, name):
    return {feature["name"]: feature["kind"] for feature in server.get(f"/models/{name}").json()["features"]}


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
    with page.expect_response("**/preview"):  # the file is read again, and the choices stay
        set_up(page, missing=-999, C=0.5)
    train(page)

    summary = server.get("/models/My-clients").json()
    assert [feature["kind"] for feature in summary["features"]] == ["numeric", "categorical", "categorical"]
    assert summary["params"]["C"] == 0.5
    expect(page.locator(".figures")).to_contain_text(f"{summary['metrics']['auc']:.3f}")
    expect(page.get_by_label("ROC curve")).to_be_visible()


def test_a_first_visit_to_a_service_with_a_key(browser, rooted):
    with visiting(browser, rooted) as page:
        page.goto("/")
        for key, refusal in (("wrong", "not this service's key"), ("lesser", "only ask for predictions")):
            expect(page.get_by_label("API key")).to_be_focused()
            page.keyboard.type(key + "\n")
            expect(page.get_by_role("alert")).to_contain_text(refusal)
        page.keyboard.press("Escape")
        expect(page.locator("main")).to_contain_text("This service needs its key. Try again")
        page.get_by_role("button", name="Try again").click()
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type("sesame\n")

        # The first model answers the README's calls, which name none.
        expect(page.get_by_role("heading", name="Train a model")).to_be_visible()
        choose(page, CHURN, "My clients")
        expect(proposed := page.get_by_label("Model name")).to_have_value("default")
        pick(page, CHURN, "клиенты")
        expect(proposed).to_have_value(re.compile("^model-"))
        expect(page.get_by_text("like the README's, need the name default")).to_be_visible()
        rooted.train(CHURN, name="another")
        pick(page, CHURN, "churn")  # and so does the README's file, for as long as that name is free
        train(page)
        assert rooted.post("/predict_proba", json={"features": CUSTOMER}).json()["model"] == "default@1"
        open_tab(page, "Predict")
        expect(page.locator("pre")).to_contain_text("Bearer $LOGITD_API_KEY")
        assert "sesame" not in page.content()

        page.goto("/#/train")
        page.get_by_text("Or use files on the server").click()
        setting(page, "source").fill("sales")
        page.keyboard.press("Enter")
        expect(page.get_by_text("The first 500 rows")).to_be_visible()
        train(page)
        assert rooted.get("/models/sales").json()["rows"]["read"] == 1000
        choose(page, CHURN, "churn")  # now that `default` is in use
        expect(proposed).to_have_value("churn")

        # Every field has a control. These are the ones that have no name, and the two that the page sets itself.
        page.goto("/#/train")
        expect(page.get_by_label("Column to predict")).to_be_visible()
        named = page.locator("main [name]").evaluate_all("controls => controls.map(({ name }) => name)")
        form = rooted.get("/openapi.json").json()["paths"]["/train"]["post"]["requestBody"]["content"]
        fields = {*TrainFields.model_fields, *form["multipart/form-data"]["schema"].get("properties", ())}
        assert sorted(named) == sorted((fields | {"test_file"}) - {"file", "target", "name", "wait", "hold"})


def test_the_settings_are_out_of_the_way_until_they_are_wanted(page):
    choose(page, CHURN, "simple")
    expect(page.get_by_label("Use of plan")).to_be_visible()
    expect(page.locator("main form :is(input, select, button):visible")).to_have_count(3)
    set_up(page)
    expect(page.locator("main form [name]:not(:visible)")).to_have_count(0)
    expect(page.get_by_role("group", name="Penalty", exact=True).locator("[name=C]")).to_be_visible()
    expect(page.get_by_role("button", name="Train")).to_be_in_viewport()
    page.get_by_label("Column to set").select_option("months")
    for name in ColumnSettings.model_fields.keys() - {"kind"}:
        expect(page.get_by_label(f"{name} of months")).to_be_visible()


def test_each_file_gets_a_name_of_its_own(page):
    page.goto("/#/train")
    name, proposed = page.get_by_label("Model name"), [""]
    stems = ["клиенты", "заказы", "клиенты 2024", "заказы 2024", "default", "???", "x" * 70, "x" * 71]
    for stem in [*stems, "Crédit (v2)", "клиенты"]:
        pick(page, "a,y\n1,0\n2,1\n", stem)
        expect(name).not_to_have_value(proposed[-1])
        proposed.append(name.input_value())
        TrainFields(name=proposed[-1])
    assert proposed[-2:] == ["Credit-v2", proposed[1]]
    assert len({*proposed[1:], "default"}) == len(stems) + 2


def test_a_name_that_is_bad_or_in_use_is_explained(page, server, name):
    choose(page, CHURN, name)
    expect(field := page.get_by_label("Model name")).to_have_value(name)
    field.fill("my model!")
    press_train(page)
    expect(field).to_be_focused()
    expect(page.get_by_text("starts with a letter or a digit. Try my-model.")).to_be_visible()

    field.fill(name)
    server.train(CHURN, name=name)  # which the page cannot know of yet
    press_train(page)
    expect(page.get_by_text(f"will replace version 1 of {name}, which is live")).to_be_in_viewport()
    set_up(page, activate="false")
    expect(page.get_by_text("will be stored beside version 1")).to_be_visible()
    train(page)
    assert [server.get(f"/models/{name}{ref}").json()["version"] for ref in ("", "@2")] == [1, 2]


def test_bringing_a_column_back_changes_nothing_for_the_others(page, server, name):
    rows = CUSTOMERS.assign(customer_id=range(1000), shop=CUSTOMERS.index % 40, w=1 + CUSTOMERS.index % 3)
    choose(page, rows.to_csv(index=False), name)
    page.get_by_label("Column to predict").select_option("churned")
    page.get_by_label("Use of shop").select_option("categorical")  # which its role then overrules
    set_up(page, group_column="shop", weight_column="w", exclude="Plan")
    page.keyboard.press("Tab")
    expect(page.locator(".preview .fixed:visible")).to_have_text(
        ["In exclude", "Predict this", "group_column", "weight_column"]
    )
    expect(page.get_by_label("Use of customer_id")).to_have_value("out")
    page.get_by_label("Use of customer_id").select_option("numeric")
    page.get_by_label("Use of monthly_fee").select_option("out")
    setting(page, "columns").fill('{"support_calls": "categorical"}')
    train(page)
    assert kinds(server, name) == {
        "customer_id": "numeric",
        "months": "numeric",
        "support_calls": "categorical",
    }


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_a_header_with_a_line_break_can_be_named_anywhere(page, server, name, line_break):
    fee, calls, plan, left, weight = (f'{word},{line_break}"as told"' for word in ("a", "b", "c", "d", "e"))
    names = {"monthly_fee": fee, "support_calls": calls, "plan": plan, "churned": left}
    choose(page, CUSTOMERS.rename(columns=names).assign(**{weight: 2}).to_csv(index=False), name)
    page.get_by_label("Column to predict").select_option(value=left)
    page.get_by_label("Use of a,").select_option("out")
    page.get_by_label("Use of b,").select_option("categorical")
    set_up(page, exclude='"c, ""as told"""')
    setting(page, "weight_column").select_option(value=weight)
    train(page)
    summary = server.get(f"/models/{name}").json()
    assert (summary["target"], summary["params"]["weight_column"]) == (left, weight)
    assert kinds(server, name) == {"months": "numeric", calls: "categorical"}


def test_any_column_of_a_wide_file_can_be_changed(page, server, name):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(30, 320)).round(2)).add_prefix("c").assign(y=[0, 1] * 15)
    choose(page, rows.to_csv(index=False), name)
    page.locator(".card button", has_text="Show more").click()
    page.locator("[aria-label='Use of c310']").select_option("out")
    page.locator("[type=search]").fill("C319")
    expect(page.locator(".preview th")).to_have_count(1)
    page.get_by_label("Use of c319").select_option("out")
    train(page)
    assert set(rows) - set(kinds(server, name)) == {"c310", "c319", "y"}


def test_an_error_leads_to_its_remedy_and_the_first_press_trains(page, server, name):
    rows = CUSTOMERS.astype({"months": object})
    rows.loc[7, "months"] = "soon"
    choose(page, rows.to_csv(index=False), name)
    press_train(page)
    expect(page.get_by_role("alert")).to_contain_text("'soon'")
    remedies = page.locator(".row", has_text="Go to the setting").get_by_role("button")
    expect(remedies).to_have_text(["missing", "exclude", "categorical"])
    remedies.first.click()
    page.keyboard.type("soon")
    press_train(page, delay=400)  # long enough for the file to be read again under the pointer
    expect(page.locator(".figures")).to_be_visible()
    assert kinds(server, name)["months"] == "numeric"


def test_a_columns_own_markers_mend_it_alone(page, server, name):
    rows = CUSTOMERS.astype({"months": object})
    rows.loc[7, "months"] = "annual"
    choose(page, rows.to_csv(index=False), name)
    expect(problem := page.get_by_text("'annual' in line 9")).to_be_visible()
    set_up(page)
    page.get_by_label("Column to set").select_option("months")
    page.get_by_label("missing of months").fill("annual, -1")
    page.keyboard.press("Tab")
    expect(problem).to_have_count(0)
    train(page)
    summary = server.get(f"/models/{name}").json()
    assert summary["params"]["columns"]["months"]["missing"] == ["annual", "-1"]
    assert {"months=missing", "plan=annual"} <= summary["coefficients"].keys()


def test_choices_outlast_a_file_that_cannot_be_read(page, server, name):
    choose(page, CHURN, name)
    page.get_by_label("Column to predict").select_option("plan")
    page.get_by_label("Use of months").select_option("out")
    page.get_by_label("Model name").fill(f"{name}-typed")
    set_up(page, C=0.5, encoding="no-such-codec")
    page.keyboard.press("Tab")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_role("button", name="encoding").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("Delete")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Use of months")).to_have_value("out")

    pick(page, "a,b\n1,2\n3,4,5\n6,7\n", name)
    expect(page.get_by_role("alert")).to_contain_text("Line 3 has 3 cells")
    expect(page.locator(".preview")).to_have_count(0)
    expect(page.get_by_label("Column to predict")).to_be_hidden()
    setting(page, "activate").scroll_into_view_if_needed()
    press_train(page)
    expect(page.get_by_role("alert")).to_be_in_viewport()

    pick(page, CHURN, f"{name} (corrected)")
    train(page)
    summary = server.get(f"/models/{name}-typed").json()
    assert (summary["target"], summary["params"]["C"], summary["params"]["exclude"]) == (
        "plan",
        0.5,
        ["months"],
    )

    choose(page, "months,size,y\n" + "1,2,a\n3,5,b\n" * 9, "unrelated")
    expect(page.get_by_label("Model name")).to_have_value("unrelated")
    expect(page.get_by_label("Use of months")).to_have_value("numeric")
    expect(setting(page, "C")).to_have_value("")


def test_enter_neither_starts_a_second_training_nor_cancels_the_first(page, server, name, endless):
    choose(page, CHURN, name)
    set_up(page, **endless)
    sent = []
    page.on("request", note := lambda request: sent.append(f"{request.method} {request.url.split('/')[3]}"))
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(stage := page.locator(".progress").get_by_role("status")).to_have_text("Fitting…")
    page.get_by_label("Model name").press("Enter")
    with page.expect_response("**/jobs/*"):
        expect(stage).to_have_text("Fitting…")
    page.remove_listener("request", note)
    assert (sent.count("POST train"), sent.count("DELETE jobs")) == (1, 0)

    page.get_by_role("button", name="Cancel").press("Enter")
    expect(page.get_by_text("Nothing was stored")).to_be_visible()
    expect(page.get_by_role("button", name="Train")).to_be_focused()
    assert server.get(f"/models/{name}").status_code == 404


def test_a_cancelled_upload_stores_nothing_though_all_of_it_arrived(page, server, name, until):
    def jobs():
        found = [json.loads(path.read_text()) for path in (server.models / ".jobs").glob("*.json")]
        return [job for job in found if job["name"] == name]

    choose(page, CHURN, name)
    expect(page.get_by_label("Use of plan")).to_be_visible()
    # The answer is kept from the page. So it is on a slow link, where buffers deliver what the page gave up on.
    link = page.context.new_cdp_session(page)
    link.send("Fetch.enable", {"patterns": [{"urlPattern": "*/train", "requestStage": "Response"}]})
    try:
        press_train(page)
        expect(page.get_by_text("Uploading…")).to_be_visible()
        (job,) = until(jobs)
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("Nothing was stored")).to_be_visible()
    finally:
        link.detach()

    server.train(CHURN, name=f"{name}-later")
    assert server.get(f"/jobs/{job['id']}").json()["stage"] == "held"
    assert server.delete(f"/jobs/{job['id']}").json()["status"] == "cancelled"
    assert server.get(f"/models/{name}").status_code == 404


def test_a_training_outlasts_a_lost_answer(page, name):
    choose(page, CHURN, name)
    page.route("**/jobs/*", lambda route: route.abort(), times=2)
    train(page)


def bent_rows(n=1500):
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, n)).round(3)
    return pd.DataFrame({"x": x, "z": z, "other": z[::-1], "y": 2 * x**2 - 2 + z > random.logistic(size=n)})


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_model_from_elsewhere_is_trained_again_with_its_own_fields(page, server, name, kind):
    rows, buffer = bent_rows(), io.BytesIO()
    getattr(rows, f"to_{kind}")(buffer, index=False)
    files = {"test_file": rows.head(300)} if kind == "parquet" else {}
    fields = {"exclude": "other", "columns": '{"z": {"missing": [-7]}}', "C": "auto", "folds": 3, "seed": 5}
    first = server.train(buffer.getvalue(), files, name=name, activate=kind == "csv", **fields)
    page.goto(f"/#/models/{first['model']}/report")
    page.get_by_role("button", name="Train again").click()

    def give(label, data):
        page.get_by_label(label).set_input_files({"name": "rows", "mimeType": "text/plain", "buffer": data})

    give("The file that trained this model", b"x,y\n")
    expect(page.get_by_text("That is another file")).to_be_visible()
    give("The file that trained this model", buffer.getvalue())
    for table in files.values():
        give("The file that it was measured on", table.to_csv(index=False).encode())
    expect(page).to_have_url(re.compile(f"{name}@2/report"))

    again = server.get(f"/models/{name}@2").json()
    expected = server.train(buffer.getvalue(), files, name=f"{name}-direct", expand="auto", **fields)
    assert (again["params"], again["metrics"]) == (expected["params"], expected["metrics"])
    assert again["live"] == first["live"]

    page.goto(f"/#/models/{first['model']}/report")
    page.get_by_role("button", name="Train again").click()  # and now the page has the file
    expect(page).to_have_url(re.compile(f"{name}@3/report"))


@pytest.mark.parametrize("name", ["..%2Froutes%2Fpage.py", "..", "%00", "absent.js"])
def test_only_the_pages_own_files_are_served(server, name):
    assert server.get(f"/static/{name.replace('..', '%2E%2E')}").status_code == 404
