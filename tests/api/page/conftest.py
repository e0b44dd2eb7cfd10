import pytest
from browsing import visiting


@pytest.fixture(scope="module")
def window(browser, server):
    """Opening a window takes longer than most tests, so they share one."""
    with visiting(browser, server) as page:
        yield page


@pytest.fixture
def page(window):
    yield window
    window.goto("about:blank")  # so that the next test loads the page afresh
    faults = window.faults.copy()
    window.faults.clear()
    assert not faults
