"""Every benchmark, in about an hour. `make bench` runs this; docs/benchmarks.md has the results.

Needs Linux, curl, wrk and LIBLINEAR. Those on public data sets run if LOGITD_TEST_DATA names their folder.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def run(script: str, *arguments: str | Path) -> None:
    print(f"\n## {script}\n", flush=True)
    subprocess.run([sys.executable, HERE / script, *arguments], check=True)


if __name__ == "__main__":
    data = [folder] if (folder := os.environ.get("LOGITD_TEST_DATA")) else []
    with tempfile.TemporaryDirectory() as venv:  # MLServer's pins conflict with ours
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([f"{venv}/bin/pip", "install", "--quiet", "mlserver", "mlserver-sklearn"], check=True)
        run("serve.py", f"{venv}/bin/mlserver")
    run("upload.py", *data)
    run("additive.py", *data)
    for script in (
        "score.py",
        "interfaces.py",
        "read.py",
        "fit.py",
        "fit_more.py",
        "sparse_fit.py",
        "sparse_file.py",
        "memory.py",
        "scale.py",
        "soak.py",
        "crash.py",
    ):
        run(script)
    if data:
        run("text.py", *data)
        run("accuracy.py", *data)
