import json

from harness import CHURN, serving


def test_try_it_out_works_untouched_and_offline(browser, tmp_path):
    with serving(tmp_path) as server, browser.new_page() as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{server.url}/docs")

        def execute(method, path, file=None):
            block = page.locator(f".opblock-{method}", has=page.locator(f'[data-path="{path}"]'))
            block.locator(".opblock-summary-control").click()
            block.get_by_role("button", name="Try it out").click()
            if file:
                block.locator("input[type=file]").first.set_input_files(file)
                page.wait_for_timeout(500)  # Swagger UI takes a change in after a delay
            with page.expect_response(lambda reply: reply.url.startswith(server.url + path)) as caught:
                block.get_by_role("button", name="Execute").click()
            assert caught.value.ok, caught.value.text()
            return json.loads(caught.value.text())

        summary = execute("post", "/train", CHURN)
        assert execute("post", "/predict")["predictions"] == ["yes"]
        assert execute("get", "/metrics")["auc"] == summary["metrics"]["auc"]
        assert execute("post", "/metrics", CHURN)["rows"] == 1000
        assert summary["params"] == server.train(CHURN)["params"]
        assert [url for url in requested if not url.startswith((server.url, "data:", "blob:"))] == []
