"""Starts a helper process: `python -m logitd.processes NICE`."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

if __name__ == "__main__":
    # Ctrl-C and SIGTERM are for the worker, which drains first, and then kills this whole process group.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Yield the processor and memory to the worker. Imports start threads, which must inherit the priority.
    os.nice(int(sys.argv[1]))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")

    from logitd.processes.helper import main

    main()
