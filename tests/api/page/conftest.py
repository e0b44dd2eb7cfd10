import pytest
from browsing import visiting
from harness import CHURN


@pytest.fixture(scope="module")
def window(browser, server):
    """Opening a window takes longer than most tests, so they share one."""
    server.train(CHURN, name="first")  # on a service that has a model, the page names one after its file
    with visiting(browser, server) as page:
        yield page


@pytest.fixture
def page(window):
    yield window
    window.goto("about:blank")  # so that the next test loads the page afresh
    faults = window.faults.copy()
    window.faults.clear()
    assert not faults
