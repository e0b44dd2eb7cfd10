"""The docs' examples run, their links lead somewhere, and the table of fields is the code's."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, serving

from logitd.forms.training import TrainFields

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_runs(tmp_path, program):
    program("curl")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines()]
    with serving(tmp_path) as server:

        def run(*command):
            local = [part.replace("localhost:8000", f"localhost:{server.base_url.port}") for part in command]
            return subprocess.run(
                local, cwd=tmp_path, env=env, capture_output=True, text=True, check=True
            ).stdout

        answers = [run("sh", "-c", line) for line in lines if line.startswith(("curl", "logitd"))]
        assert json.loads(answers[0])["metrics"]["auc"] > 0.75
        assert json.loads(answers[2])["predictions"] == ["yes", "no"]
        assert [answer for answer in answers if '"detail"' in answer] == []
        for page in ("README.md", "docs/training.md"):
            run(sys.executable, "-W", "error", "-c", "\n".join(blocks(page, "python")))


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
        return "" if value in (None, ()) else f"`{str(value).lower()}`"

    rows = (
        f"| `{name}` | {default(f.default)} | {f.description} |\n"
        for name, f in TrainFields.model_fields.items()
    )
    return "| Field | Default | Meaning |\n| --- | --- | --- |\n" + "".join(rows)


def test_the_table_of_fields_is_current():
    assert field_table() in (ROOT / "docs/training.md").read_text(), f"Paste in:\n{field_table()}"
