import os
import shutil
from pathlib import Path

import pytest
from harness import serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings. Tests refer to their models by version, or by a name of their own."""
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which the repository does not hold."""
    if "LOGITD_TEST_DATA" not in os.environ:
        pytest.skip("LOGITD_TEST_DATA is not set")
    return Path(os.environ["LOGITD_TEST_DATA"]).absolute()


@pytest.fixture(scope="session")
def program():
    """Finds a program that a test needs. Without it the test is skipped, except in CI."""

    def find(name):
        path = shutil.which(name)
        if path is None and not os.environ.get("CI"):
            pytest.skip(f"{name} is not on PATH")
        assert path, f"{name} is not on PATH"
        return path

    return find


@pytest.fixture(scope="session")
def browser(program):
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()
