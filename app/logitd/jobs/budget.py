"""The memory that all trainings of a service share. Each reserves what it needs, in the order of asking."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Budget:
    """For the event loop's thread only. Workers that have the same folder have the same budget."""

    def __init__(self, total_bytes: int, shared_folder: Path | None) -> None:
        self._total_bytes = total_bytes
        path = shared_folder / "budget" if shared_folder else ":memory:"
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._db.executescript(
            """
            PRAGMA synchronous = OFF;
            PRAGMA journal_mode = MEMORY;  -- so that a full disk cannot prevent a release
            CREATE TABLE IF NOT EXISTS reservations (job, worker, bytes);
            """
        )

    def request(self, job_id: str, n_bytes: int) -> None:
        """A job that needs more than the whole budget gets the whole budget.

        One that asks again gives up what it had, or else two jobs could each wait for the other's.
        """
        self._release(job_id)
        row = (job_id, os.getpid(), min(n_bytes, self._total_bytes))
        self._db.execute("INSERT INTO reservations VALUES (?, ?, ?)", row)

    def is_granted(self, job_id: str) -> bool:
        """Whether the job fits beside all that asked before it. So small jobs cannot keep a large one waiting."""
        for (worker,) in self._db.execute("SELECT DISTINCT worker FROM reservations").fetchall():
            try:
                os.kill(worker, 0)
            except (ProcessLookupError, PermissionError):  # the latter if another user has the id now
                # The worker has ended, and its trainings with it.
                self._db.execute("DELETE FROM reservations WHERE worker = ?", (worker,))
        query = "SELECT sum(bytes) FROM reservations WHERE rowid <= (SELECT rowid FROM reservations WHERE job = ?)"
        return bool(self._db.execute(query, (job_id,)).fetchone()[0] <= self._total_bytes)

    @contextmanager
    def releasing(self, job_id: str) -> Iterator[None]:
        """Whatever the job requests is released when the block ends."""
        try:
            yield
        finally:
            self._release(job_id)

    def _release(self, job_id: str) -> None:
        self._db.execute("DELETE FROM reservations WHERE job = ?", (job_id,))

    def close(self) -> None:
        self._db.close()
