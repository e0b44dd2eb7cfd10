"""The manual's examples run and print what it shows, its links lead somewhere, and its tables are the code's."""

import doctest
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import ROOT, serving

from logitd.forms.training import TrainFields

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"

# The blocks that are not run here, by their page and how they begin.
NOT_RUN = {
    ("README.md", "make serve"): "It installs packages. The tests start the server that it starts.",
    ("README.md", "make test"): "It runs these tests.",
    ("deployment.md", "export LOGITD_API_KEY"): "It needs a Docker engine. .ci/image runs the image.",
    ("deployment.md", "location /logitd/"): "The fixture `nginx` runs it.",
    ("deployment.md", "kubectl"): "It needs a Kubernetes cluster.",
    ("deployment.md", "apiVersion"): "api/test_platforms.py checks it against the image and a server.",
    ("deployment.md", "export LOGITD_MODELS"): "It needs the reader's bucket. The fixture `s3` stands in.",
    ("deployment.md", '{"time"'): "It is a line of the log.",
    ("input-files.md", "+1 3:0.5"): "It shows a file's format.",
    ("models.md", "models/\n"): "It shows a folder's layout.",
    ("scaling.md", "pip install"): "It needs several machines. The tests in datasets/ use a local cluster.",
    ("scaling.md", "LOGITD_DASK_SCHEDULER"): "It needs a Docker engine.",
    ("training.md", "Σ w"): "It is a formula.",
}
# Blocks that mention one of these need the environment of LOGITD_TEST_CLIENTS.
CLIENTS = ("tritonclient", "openapi-python-client")

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    shown: str  # its output, if a block of `text` follows it at once


def blocks(page):
    return [Block(*parts) for parts in _FENCED.findall(page.read_text())]


def runnable(page):
    starts = tuple(start for name, start in NOT_RUN if name == page.name)
    return [block for block in blocks(page) if not block.code.startswith(starts)]


def needs_clients(block):
    return any(client in block.code for client in CLIENTS)


class Reader:
    """Follows the manual in the folder of a running service, with the installed command on PATH."""

    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        (folder / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\nnoproxy = *\n")

    def follow(self, blocks, programs=Path(sys.executable).parent):
        names = {}  # a page's Python blocks share their variables
        with pytest.MonkeyPatch.context() as patch:
            for variable in [name for name in os.environ if name.startswith("LOGITD_")]:
                patch.delenv(variable)
            patch.setenv("PATH", str(programs), prepend=os.pathsep)
            patch.setenv("CURL_HOME", str(self.folder))
            patch.setenv("NO_PROXY", "localhost")
            patch.chdir(self.folder)
            for block in blocks:
                printed = self._run(block, names)
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                matches = doctest.OutputChecker().check_output(block.shown, printed, flags)
                assert matches or not block.shown, f"{block.code}\nprinted\n{printed}"

    def _run(self, block, names):
        code = block.code.replace("localhost:8000", f"localhost:{self.port}")
        if block.language == "python" and not needs_clients(block):
            with redirect_stdout(StringIO()) as printed:
                exec(code, names)
            return printed.getvalue()
        command = {"sh": ["bash", "-euo", "pipefail"], "python": ["python"]}[block.language]
        done = subprocess.run([*command, "-c", code], capture_output=True, text=True, timeout=120)
        is_refusal = block.shown.startswith('{"status":4')
        assert bool(done.returncode) == is_refusal, f"{block.code}\n{done.stdout[-2000:]}\n{done.stderr}"
        return done.stdout


@pytest.fixture(scope="module")
def reader(tmp_path_factory, program):
    """One who has done the tutorial, since the other pages use its models."""
    program("curl"), program("jq")
    folder = tmp_path_factory.mktemp("manual")
    (folder / "examples").symlink_to(ROOT / "examples")
    with serving(folder, env={"LOGITD_DATA_ROOT": "examples"}) as server:
        reader = Reader(folder, server.base_url.port)
        reader.follow(runnable(TUTORIAL))
        yield reader


def test_the_readme_runs_on_a_new_service(tmp_path, program):
    program("curl")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with serving(tmp_path) as server:
        Reader(tmp_path, server.base_url.port).follow(runnable(ROOT / "README.md"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if page != TUTORIAL and runnable(page)], ids=lambda page: page.name
)
def test_a_page_runs(reader, page):
    reader.follow([block for block in runnable(page) if not needs_clients(block)])


def test_the_examples_of_other_clients_run(reader, setting):
    programs = Path(setting("LOGITD_TEST_CLIENTS")).parent
    reader.follow([block for page in PAGES for block in runnable(page) if needs_clients(block)], programs)


def test_every_block_is_run_or_listed():
    for page in PAGES:
        assert [block.code for block in runnable(page) if block.language not in ("sh", "python")] == []
        assert page.read_text().count("```") == sum(4 if block.shown else 2 for block in blocks(page))
    for name, start in NOT_RUN:
        [page] = [page for page in PAGES if page.name == name]
        assert sum(block.code.startswith(start) for block in blocks(page)) == 1, start


def test_the_example_files_are_what_their_script_writes(tmp_path):
    (script := tmp_path / "make.py").write_bytes((ROOT / "examples/make.py").read_bytes())
    subprocess.run([sys.executable, script], check=True)
    ours, made = (
        {f.name: f.read_bytes() for f in each.glob("*.csv")} for each in (ROOT / "examples", tmp_path)
    )
    assert ours == made


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def field_table():
    def default(value):
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()
        return "" if value in (None, ()) else f"`{text}`"

    rows = (
        f"| `{name}` | {default(f.default)} | {f.description} |\n"
        for name, f in TrainFields.model_fields.items()
    )
    return "| Field | Default | Meaning |\n| --- | --- | --- |\n" + "".join(rows)


def test_the_table_of_fields_is_current():
    assert field_table() in (ROOT / "docs/training.md").read_text(), f"Paste in:\n{field_table()}"
