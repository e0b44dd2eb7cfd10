"""Under a path prefix, behind an nginx that keeps it and one that strips it."""

import re
import subprocess
import sys

import pytest
from harness import CHURN, CUSTOMER, Server, serving
from playwright.sync_api import expect
from pydantic import ValidationError

from logitd import Client
from logitd.api.http.middleware import RootPath
from logitd.common.settings import Settings

KEY, PREDICT_KEY = "the-admin-key", "the-predict-key"
KEYS = {"LOGITD_API_KEY": KEY, "LOGITD_PREDICT_KEY": PREDICT_KEY}


@pytest.fixture(scope="module")
def prefixed(tmp_path_factory, nginx):
    env = KEYS | {"LOGITD_ROOT_PATH": "/logitd/"}
    with serving(tmp_path_factory.mktemp("prefixed"), env=env) as server, nginx(server) as server.proxies:
        server.headers["Authorization"] = f"Bearer {KEY}"
        server.train(CHURN)
        yield server


@pytest.fixture(params=["kept", "stripped"])
def url(request, prefixed):
    return prefixed.proxies[request.param]


def client(url, key=None):
    return Server(
        base_url=url, headers={"Authorization": f"Bearer {key}"} if key else {}, trust_env=False, timeout=120
    )


def test_locations_have_the_prefix_and_no_host(url):
    with client(url, KEY) as admin:
        model = admin.get("/models/default/export").content
        for reply, start in [
            (admin.upload("/train", CHURN, name="located"), "/logitd/models/located@"),
            (admin.upload("/train", CHURN, name="located", wait=False), "/logitd/jobs/2"),
            (admin.upload("/models", model, name="imported"), "/logitd/models/imported@"),
            (admin.get("/metrics/?model=default"), "/logitd/metrics?model=default"),
            (admin.get("/docs/"), "/logitd/docs"),
        ]:
            assert reply.headers["location"].startswith(start)
            assert admin.get(reply.url.join(reply.headers["location"])).status_code == 200


def test_with_no_prefix_a_redirect_has_no_host_either(server):
    assert server.post("/predict/?a=b").headers["location"] == "/predict?a=b"


def test_keys_hold_as_without_the_prefix(prefixed, url):
    for key in (None, PREDICT_KEY):
        with client(url, key) as proxied, client(prefixed.url, key) as direct:
            for template, methods in proxied.get("/openapi.json").json()["paths"].items():
                for method, operation in methods.items():
                    path = re.sub(r"{\w+}", "x", template)
                    reply, plain = (caller.request(method, path) for caller in (proxied, direct))
                    assert reply.status_code == plain.status_code
                    assert (reply.status_code == 401) == bool(operation["security"] and not key)
                    assert reply.is_success or reply.text == plain.text  # errors keep their protocol's shape


@pytest.mark.parametrize("prefix", ["/docs", "/v2"])
def test_a_prefix_that_needs_no_key_or_the_lesser_key_opens_nothing(tmp_path, prefix):
    with serving(tmp_path, env=KEYS | {"LOGITD_ROOT_PATH": prefix, "LOGITD_TRAINERS": "0"}) as server:

        def status(path, key):
            return server.get(path, headers={"Authorization": f"Bearer {key}"}).status_code

        assert [status(f"{prefix}/models", key) for key in ("none", PREDICT_KEY, KEY)] == [401, 403, 200]
        assert status(f"{prefix}{prefix}/models", KEY) == 404


@pytest.mark.parametrize(
    ("prefix", "path", "expected"),
    [
        ("/a/b", "/a/b/models", "/models"),
        ("/a/b", "/a/b", "/"),
        ("/a/b", "/a/b/nothing", "/nothing"),
        ("/mod", "/models", "/models"),
        ("/models", "/models", "/models"),
        ("/models", "/models/", "/"),
        ("/models", "/models/models", "/models"),
        ("/models", "/models/churn", "/models/churn"),
        ("/models", "/models/models/churn", "/models/churn"),
    ],
)
def test_the_prefix_is_removed_once_and_only_where_it_is_one(prefix, path, expected):
    assert RootPath(prefix, ["/", "/models", "/models/{ref}"]).removed_from(path) == expected


@pytest.mark.parametrize("given", ["https://example.com/a", "/a b", '/a"b', "/a/../b", "/a?b", "/é", "/a\n"])
def test_a_prefix_is_only_a_plain_path(given):
    with pytest.raises(ValidationError, match="such as /logitd"):
        Settings(root_path=given)
    assert [Settings(root_path=path).root_path for path in ("/", "ml/v1.0/")] == ["", "/ml/v1.0"]


def test_the_client_and_the_command_line(url):
    with Client(url, KEY, model="client") as remote:
        assert remote.train(CHURN)["name"] == "client"
        assert remote.predict([CUSTOMER]) == ["yes"]
    command = [sys.executable, "-m", "logitd", "predict", CHURN, "--url", f"{url}/", "--model", "client"]
    env = {"PYTHONPATH": ":".join(sys.path), "LOGITD_API_KEY": KEY}
    assert subprocess.check_output(command, env=env, text=True).count("\n") == 1001


def test_the_page_even_without_the_final_slash(browser, url):
    faults = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on(
            "response",
            lambda reply: (reply.status == 404 or url not in reply.url) and faults.append(reply.url),
        )
        page.goto(f"{url}#/train")
        page.get_by_label("API key").fill(KEY)
        page.get_by_role("button", name="Continue").click()
        page.locator(".drop input").set_input_files(CHURN)
        page.get_by_role("button", name="Train").click()
        expect(page.locator(".figures")).to_be_visible(timeout=60_000)
        assert page.url.startswith(f"{url}/#/models/")
        page.get_by_role("link", name="API").click()
        expect(page.locator('[data-path="/train"]')).to_be_visible(timeout=60_000)
    assert faults == []
