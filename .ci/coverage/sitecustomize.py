"""Makes a service's child processes write their coverage as they go. Python imports it from PYTHONPATH.

coverage.py writes at exit, but helper processes end by SIGKILL, and workers by SIGTERM's default action.
"""

import sys
import threading
import time

_CHILD_ARGUMENTS = {"logitd.processes", "--multiprocessing-fork"}


def _keep_writing(measurement):
    while True:
        time.sleep(0.5)
        measurement.get_data()  # which moves what has been collected into the data file


if _CHILD_ARGUMENTS & set(sys.orig_argv) and "coverage" in sys.modules:
    from coverage import Coverage

    if measurement := Coverage.current():
        threading.Thread(target=_keep_writing, args=[measurement], daemon=True).start()
