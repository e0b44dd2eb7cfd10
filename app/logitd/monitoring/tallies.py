"""Vectors of counts that add up across the workers of one service, and outlive any one of them."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from logitd.core.arrays import Floats


class Tallies:
    """For the event loop's thread only."""

    def __init__(self, shared_folder: Path | None) -> None:
        self._pending: dict[tuple[str, str, int], Floats] = {}  # by family, labels and hour
        path = shared_folder / "tallies" if shared_folder else ":memory:"
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.create_function("plus", 2, lambda a, b: (np.frombuffer(a) + np.frombuffer(b)).tobytes())
        self._db.executescript(
            """
            PRAGMA synchronous = OFF;
            PRAGMA journal_mode = TRUNCATE;
            CREATE TABLE IF NOT EXISTS tallies (family, labels, hour, counts, PRIMARY KEY (family, labels, hour));
            CREATE TABLE IF NOT EXISTS start (only PRIMARY KEY, time);
            """
        )
        with self._db:  # the first worker's time stands for all, and for any that replaces one
            self._db.execute("INSERT OR IGNORE INTO start VALUES (1, ?)", (time.time(),))
        self.started: float = self._db.execute("SELECT time FROM start").fetchone()[0]

    def add(self, family: str, labels: str, counts: Floats, hour: int = 0) -> None:
        """`hour` counts from 1970, and is 0 if the family is not kept by the hour."""
        key = (family, labels, hour)
        self._pending[key] = self._pending.get(key, 0.0) + counts

    def share(self) -> None:
        """Hand what was added to the other workers. What cannot be written now is kept for the next time."""
        if not self._pending:
            return
        with suppress(sqlite3.OperationalError):
            with self._db:
                self._db.executemany(
                    "INSERT INTO tallies VALUES (?, ?, ?, ?) "
                    "ON CONFLICT (family, labels, hour) DO UPDATE SET counts = plus(counts, excluded.counts)",
                    [(*key, counts.tobytes()) for key, counts in self._pending.items()],
                )
            self._pending.clear()

    def family(self, family: str) -> dict[str, Floats]:
        query = "SELECT labels, counts FROM tallies WHERE family = ? ORDER BY labels"
        return {labels: np.frombuffer(counts) for labels, counts in self._db.execute(query, (family,))}

    def total(self, family: str, labels: str, since: int) -> Floats | None:
        query = "SELECT counts FROM tallies WHERE family = ? AND labels = ? AND hour >= ?"
        hours = [np.frombuffer(counts) for (counts,) in self._db.execute(query, (family, labels, since))]
        return np.sum(hours, axis=0) if hours else None

    def forget(self, family: str, before: int) -> None:
        with suppress(sqlite3.OperationalError), self._db:
            self._db.execute("DELETE FROM tallies WHERE family = ? AND hour < ?", (family, before))

    def close(self) -> None:
        self._db.close()
