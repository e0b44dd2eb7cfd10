"""Every benchmark, in about an hour. `make bench` runs this; docs/benchmarks.md has the results.

Needs Linux, curl, wrk and LIBLINEAR. Those on public data sets run if LOGITD_TEST_DATA names their folder.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent


def run(script: str, *arguments: str | Path, python: str | Path = sys.executable) -> None:
    print(f"\n## {script}\n", flush=True)
    subprocess.run([python, HERE / script, *arguments], check=True)


@contextmanager
def installed(*packages: str | Path) -> Iterator[Path]:
    """The programs of a new virtual environment, for a peer whose pins conflict with ours."""
    with tempfile.TemporaryDirectory() as venv:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([f"{venv}/bin/pip", "install", "--quiet", *packages], check=True)
        yield Path(venv, "bin")


if __name__ == "__main__":
    data = [folder] if (folder := os.environ.get("LOGITD_TEST_DATA")) else []
    with installed("mlserver", "mlserver-sklearn") as programs:
        run("serve.py", programs / "mlserver")
    run("upload.py", *data)
    run("additive.py", *data)
    for script in (
        "score.py",
        "interfaces.py",
        "read.py",
        "fit.py",
        "fit_more.py",
        "study.py",
        "sparse_fit.py",
        "sparse_file.py",
        "memory.py",
        "training_memory.py",
        "scale.py",
        "soak.py",
        "crash.py",
    ):
        run(script)
    if data:
        run("text.py", *data)
        with installed(HERE.parent, "optbinning", "psutil") as programs:
            run("scorecard.py", *data, python=programs / "python")
        run("accuracy.py", *data)
