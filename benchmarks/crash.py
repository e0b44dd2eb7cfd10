"""Kill a real service again and again while it trains and saves, and audit its models after each kill.

    python benchmarks/crash.py [--kills 200] [--seed 0]

Each SIGKILL hits the worker, a training process, or all of them. Half come at a random moment, and half
at a random moment within a save. The exit status is 1 if any audit fails.
"""

import argparse
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from harness import Server, serving

ROW = [0.3, -1.2, 0.8]
FAULTS = (
    "acknowledged models lost",
    "partial files",
    "numbers used twice",
    "wrong live version",
    "stray processes",
)


def table() -> str:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3)).round(3)
    y = x.sum(axis=1) + rng.logistic(size=500) > 0
    return "a,b,c,y\n" + "".join(f"{a},{b},{c},{int(label)}\n" for (a, b, c), label in zip(x, y, strict=True))


class Trial:
    def __init__(self, seed: int) -> None:
        self.rng, self.table = random.Random(seed), table()
        self.promised: dict[int, float] = {}  # each acknowledged version's probability for ROW
        self.served: set[int] = set()
        self.counts: Counter[str] = Counter()

    def train(self, server: Server) -> None:
        """With a random C, so that no two versions are alike."""
        reply = server.upload("/train", self.table, C=10 ** self.rng.uniform(-2, 1))
        if reply.status_code != 201:
            assert reply.json()["code"] == "training_died", reply.text
            return
        summary = reply.json()
        self.counts["numbers used twice"] += summary["version"] in self.promised.keys() | self.served
        score = summary["intercept"] + np.dot(ROW, list(summary["coefficients"].values()))
        self.promised[summary["version"]] = 1 / (1 + np.exp(-score))

    def kill(self, server: Server) -> bool:
        """Whether the worker is still alive."""
        self.train(server)  # waits for a warm training process
        worker, stop = psutil.Process(server.process.pid), threading.Event()
        trainers = worker.children()
        target = self.rng.choice(["worker", "trainer", "all"])

        def keep_training() -> None:
            with suppress(httpx.TransportError):
                while not stop.is_set():
                    self.train(server)

        with ThreadPoolExecutor(1) as pool:
            training = pool.submit(keep_training)
            time.sleep(self.rng.uniform(0, 0.04))
            if self.rng.random() < 0.5:
                self.wait_for_a_save(server.models / "default")
            for process in {"worker": [worker], "trainer": trainers, "all": [*trainers, worker]}[target]:
                process.kill()
            stop.set()
            training.result()
        self.counts[f"kills of: {target}"] += 1
        if target != "trainer":
            server.process.wait()
        self.counts["stray processes"] += not all(map(ends, trainers))
        return target == "trainer"

    def wait_for_a_save(self, folder: Path) -> None:
        before = folder.stat().st_mtime_ns
        deadline = time.monotonic() + 5
        while folder.stat().st_mtime_ns == before and time.monotonic() < deadline:
            time.sleep(0.0001)
        time.sleep(self.rng.uniform(0, 0.001))

    def audit(self, server: Server, everything: bool = False) -> None:
        """Every version must be listed. The new ones, or all of them, must also predict as promised."""
        listed = {entry["version"]: entry for entry in server.get("/models").json()["models"]}
        self.counts["acknowledged models lost"] += len(self.promised.keys() - listed.keys())
        self.counts["partial files"] += sum("problem" in entry for entry in listed.values())
        self.counts["wrong live version"] += bool(listed) and not listed[max(listed)]["live"]
        for number in listed.keys() - (set() if everything else self.served):
            answer = server.ask("/predict_proba", listed[number], ROW)["probabilities"][0][1]
            self.counts["acknowledged models lost"] += abs(answer - self.promised.get(number, answer)) > 1e-12
        self.served |= listed.keys()

    def audit_files(self, folder: Path) -> None:
        files = list(folder.glob("*.npz"))
        for path in files:
            try:
                with np.load(path, allow_pickle=False) as arrays:
                    dict(arrays)
            except Exception:
                self.counts["partial files"] += 1
        self.counts["kills that cut a write short"] = len(list(folder.rglob(".partial-*")))
        self.counts["files written but not committed"] = len(files) - len(self.served)
        self.counts["versions committed but not acknowledged"] = len(self.served - self.promised.keys())
        self.counts["versions acknowledged"] = len(self.promised)


def ends(process: psutil.Process) -> bool:
    deadline = time.monotonic() + 20
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    trial, kills = Trial(arguments.seed), 0
    with TemporaryDirectory() as name:
        folder = Path(name)
        while kills < arguments.kills:
            with serving(folder) as server:
                alive = True
                while alive and kills < arguments.kills:
                    trial.audit(server)
                    alive, kills = trial.kill(server), kills + 1
        with serving(folder) as server:
            trial.audit(server, everything=True)
        trial.audit_files(folder / "models" / "default")
    print(f"| after {kills} SIGKILLs | count |\n| --- | --- |")
    for what in [*sorted(trial.counts.keys() - FAULTS), *FAULTS]:
        print(f"| {what} | {trial.counts[what]} |")
    sys.exit(any(trial.counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
