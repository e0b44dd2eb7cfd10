"""Starts a helper process: `python -m logitd.processes NICE`."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

if __name__ == "__main__":
    # Ctrl-C and SIGTERM are for the worker, which drains first. One signal then ends this process's children too.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # The worker comes first, for the processor and for memory. Threads inherit this, so it precedes imports.
    os.nice(int(sys.argv[1]))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")

    from logitd.processes.line import main

    main()
