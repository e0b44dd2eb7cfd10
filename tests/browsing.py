"""What the tests of the page do in a browser."""

import re
from contextlib import contextmanager

from harness import as_bytes
from playwright.sync_api import expect

expect.set_options(timeout=30_000)
TABS = ("Report", "Features", "Predict", "Measure", "Drift", "Versions")
# What a script writes when it lacks a value. The service's own warnings say that a figure "is undefined".
SLIPS = re.compile(r"(?<! is )undefined|NaN|null|\[object")


@contextmanager
def visiting(browser, server, **options):
    """Fails on any script error, breach of the content policy, or request to another host."""
    faults = []
    with browser.new_context(base_url=server.url, **options) as context:
        page = context.new_page()
        page.faults = faults
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
        page.on("request", lambda request: server.url in request.url or faults.append(request.url))
        yield page
    assert not faults


def choose(page, table, name):
    page.goto("/#/train")
    pick(page, table, name)


def pick(page, table, name):
    page.locator(".drop input").set_input_files(
        {"name": f"{name}.csv", "mimeType": "text/csv", "buffer": as_bytes(table)}
    )


def train(page):
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".figures")).to_be_visible()


def open_tab(page, name):
    (tab := page.get_by_role("link", name=name, exact=True)).click()
    expect(tab).to_have_attribute("aria-current", "page")
