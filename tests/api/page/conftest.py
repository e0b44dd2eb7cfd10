import pytest
from browsing import visiting
from harness import CHURN

LEAVE = """() => {
    history.replaceState(null, "", "#/left");
    document.querySelector("main")?.replaceChildren();
}"""


@pytest.fixture(scope="module")
def window(browser, server):
    """Opening a window takes longer than most tests, so they share one."""
    server.train(CHURN, name="first")  # on a service that has a model, the page names one after its file
    with visiting(browser, server) as page:
        yield page


@pytest.fixture
def page(window):
    """Loading the page is dear too. Its views keep their state by model, so only the training form needs that."""
    visited = []
    window.on("framenavigated", note := lambda frame: visited.append(frame.url))
    yield window
    window.remove_listener("framenavigated", note)
    if any(url.endswith("#/train") for url in visited):
        window.goto("about:blank")
    else:
        window.evaluate(LEAVE)
    faults = window.faults.copy()
    window.faults.clear()
    assert not faults
