import json

import pytest
from harness import CHURN, serving


@pytest.fixture(params=["direct", "proxied"])
def service(request, tmp_path):
    """A server, and the address at which a browser finds it."""
    if request.param == "direct":
        yield (server := request.getfixturevalue("server")), server.url
    else:
        nginx = request.getfixturevalue("nginx")
        with serving(tmp_path, env={"LOGITD_ROOT_PATH": "/logitd"}) as server, nginx(server) as urls:
            yield server, urls["stripped"]


def test_try_it_out_works_untouched_and_offline(browser, service):
    server, url = service
    with browser.new_page() as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{url}/docs")

        def execute(method, path, file=None):
            block = page.locator(f".opblock-{method}", has=page.locator(f'[data-path="{path}"]'))
            block.locator(".opblock-summary-control").click()
            block.get_by_role("button", name="Try it out").click()
            if file:
                block.locator("input[type=file]").first.set_input_files(file)
                page.wait_for_timeout(500)  # Swagger UI takes a change in after a delay
            with page.expect_response(lambda reply: reply.url.startswith(url + path)) as caught:
                block.get_by_role("button", name="Execute").click()
            assert caught.value.ok, caught.value.text()
            return json.loads(caught.value.text())

        summary = execute("post", "/train", CHURN)
        assert execute("post", "/predict")["predictions"] == ["yes"]
        assert execute("get", "/metrics")["auc"] == summary["metrics"]["auc"]
        assert execute("post", "/metrics", CHURN)["rows"] == 1000
        assert summary["params"] == server.train(CHURN)["params"]
        assert [other for other in requested if not other.startswith((url, "data:", "blob:"))] == []


def test_execute_is_near_the_file_chooser_and_every_field_is_one_click_away(browser, server, name):
    form = server.get("/openapi.json").json()["paths"]["/train"]["post"]["requestBody"]["content"]
    with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
        page.goto(f"{server.url}/docs#/train/train")
        block = page.locator(".opblock.is-open")
        block.get_by_role("button", name="Try it out").click()
        chooser, execute = (
            block.locator("input[type=file]").first,
            block.get_by_role("button", name="Execute"),
        )
        assert execute.bounding_box()["y"] - chooser.bounding_box()["y"] < 500

        chooser.set_input_files(CHURN)
        block.locator("[data-property-name=name] input[type=text]").fill(name)
        block.get_by_role("button", name="Show all").click()
        shown = block.locator("tr.parameters:visible")
        names = shown.evaluate_all("rows => rows.map(row => row.dataset.propertyName)")
        assert names == list(form["multipart/form-data"]["schema"]["properties"])
        assert all(shown.locator(".renderedMarkdown").all_inner_texts())
        block.locator("[data-property-name=test_size] input[type=text]").fill("300")
        page.wait_for_timeout(500)
        block.get_by_role("button", name="Show fewer").click()
        with page.expect_response(f"{server.url}/train") as caught:
            execute.click()
        assert (caught.value.json()["name"], caught.value.json()["rows"]["test"]) == (name, 300)
